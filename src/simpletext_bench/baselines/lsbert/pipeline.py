"""The ALEXSIS pipeline, based on LSBert: generate substitutes with masked language models, filter, and rank them."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from simpletext_bench.baselines.base import Baseline, BaselineJob, RequiredExtra
from simpletext_bench.baselines.lsbert.candidates import (
    CandidateScores,
    deduplicate_by_lemma,
    demote_candidates,
    filter_by_part_of_speech,
    intersect_candidates,
    load_tagger,
    remove_inflections,
    rescore_by_similarity,
    rescore_by_simplicity,
    select_top_candidates,
    union_candidates,
)
from simpletext_bench.baselines.lsbert.complexity import (
    ComplexityModel,
    derive_ratings_from_substitutes,
    normalize_ratings,
    read_word_ratings,
)
from simpletext_bench.baselines.lsbert.context import WordContext, locate_word
from simpletext_bench.baselines.lsbert.generation import GenerationConfig, generate_candidates
from simpletext_bench.baselines.models import DEVICE_OPTION, WordEncoder, select_fastest_dtype
from simpletext_bench.errors import InputError, format_choices, format_value
from simpletext_bench.formats.records import Row
from simpletext_bench.options import Option
from simpletext_bench.text.languages import Language

type PipelineOptions = Mapping[str, Any]


@dataclass(frozen=True)
class LanguageDefaults:
    """A supported language. The fields from `tagger` on are the defaults of the options of the same name."""

    code: str
    conjunction: str  # the translation of "or"
    tagger: str
    model: str = "FacebookAI/xlm-roberta-large"
    pieces: int = 2  # A multilingual vocabulary has few whole words.
    pos_filter: str = "off"
    ranking_weight: float = 1.0
    complexity_model: str = "google-bert/bert-base-multilingual-cased"


_LANGUAGE_DEFAULTS = [
    LanguageDefaults(
        "en",
        "or",
        "en_core_web_sm",
        model="FacebookAI/roberta-large",
        pieces=1,
        pos_filter="demote",
        ranking_weight=1.5,
        complexity_model="google-bert/bert-base-uncased",
    ),
    LanguageDefaults("es", "o", "es_core_news_md", pos_filter="demote"),
    LanguageDefaults("pt", "ou", "pt_core_news_md"),
    LanguageDefaults("ca", "o", "ca_core_news_md"),
    LanguageDefaults("fr", "ou", "fr_core_news_md"),
    LanguageDefaults("it", "o", "it_core_news_md"),
]
_LANGUAGE_DEPENDENT_OPTIONS = ("pieces", "pos_filter", "tagger", "ranking_weight", "complexity_model")
_COMBINE_FUNCTIONS = {"union": union_candidates, "intersection": intersect_candidates}
# The approximate range of the candidates' Zipf frequencies. Complexity is scaled to it, so one weight suits both.
_ZIPF_RANGE = 4
_MAX_PIECES = 4

_DEFAULT_BY_LANGUAGE = "  [default: by language]"
_OPTIONS = [
    Option(
        "model",
        (),
        f"A masked language model on Hugging Face, or its directory. Repeat for several.{_DEFAULT_BY_LANGUAGE}",
    ),
    Option("combine", "union", "How to combine the candidates of several models.", list(_COMBINE_FUNCTIONS)),
    Option("or_prompt", True, 'Use the prompt "word (or MASK)" in addition to the sentence pair.'),
    Option(
        "pieces",
        None,
        f"The maximum number of subword tokens in a candidate.{_DEFAULT_BY_LANGUAGE}",
        explicit_type=int,
        minimum=1,
        maximum=_MAX_PIECES,
    ),
    Option("candidates", 100, "The number of candidates that each model generates.", minimum=1),
    Option("morphology", True, "Remove inflections of the complex word."),
    Option("merge_forms", False, "Retain only the best inflection of each candidate."),
    Option(
        "pos_filter",
        None,
        f"How to treat candidates whose part of speech differs from the complex word's.{_DEFAULT_BY_LANGUAGE}",
        choices=["off", "demote", "drop"],
    ),
    Option("tagger", None, f"The spaCy pipeline that tags parts of speech, or its directory.{_DEFAULT_BY_LANGUAGE}"),
    Option("meaning", True, "Favour candidates whose embedding is similar to the complex word's."),
    Option(
        "meaning_model",
        "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
        "The encoder that computes those embeddings.",
    ),
    Option(
        "ranking",
        None,
        "The measure of simplicity.  [default: complexity if there is training data, else frequency]",
        choices=["none", "frequency", "complexity"],
    ),
    Option(
        "ranking_weight",
        None,
        f"The weight of simplicity relative to the model's score; inf for simplicity alone.{_DEFAULT_BY_LANGUAGE}",
        explicit_type=float,
        minimum=0.001,
        maximum=math.inf,
    ),
    Option(
        "complexity_data",
        None,
        "Word ratings to train on: a table with the fields word and complexity, or a collection of graded terms.",
    ),
    Option("complexity_model", None, f"The encoder to fine-tune on the ratings.{_DEFAULT_BY_LANGUAGE}"),
    Option("epochs", 2, "The number of epochs of fine-tuning.", minimum=1),
    Option("top_k", 50, "The maximum number of substitutes per item.", minimum=1),
    Option("batch_size", 16, "The number of sentences per batch.", minimum=1),
    Option("half", True, "Predict in bfloat16 if the hardware supports it."),
    DEVICE_OPTION,
]


def predict_substitutes(job: BaselineJob) -> list[Row]:
    """Run the stages that `job.options` enable. An item without candidates gets its complex word."""
    language = get_language_defaults(job.target.setup.language)
    options = _resolve_options(job, language)
    # Load what the later stages need first, so that an invalid option fails before the slow generation.
    ratings = _load_ratings(job) if options["ranking"] == "complexity" else None
    tagger = load_tagger(options["tagger"]) if options["pos_filter"] != "off" else None
    encoder = WordEncoder(options["meaning_model"], "AutoModel", dtype=options["dtype"]) if options["meaning"] else None
    complexity_model = ComplexityModel(options["complexity_model"], ratings, options["epochs"]) if ratings else None

    sources = job.target.sources
    contexts = [locate_word(row["sentence"], row["complex_word"]) for row in sources]
    complex_words = [context.word for context in contexts]
    scores_by_item = _generate_combined_candidates(contexts, language, options)
    if options["morphology"]:
        scores_by_item = [
            remove_inflections(word, scores, language.code)
            for word, scores in zip(complex_words, scores_by_item, strict=True)
        ]
    if tagger:
        filtered_scores = filter_by_part_of_speech(scores_by_item, contexts, tagger)
        if options["pos_filter"] == "drop":
            scores_by_item = filtered_scores
        else:
            scores_by_item = list(map(demote_candidates, scores_by_item, filtered_scores))
    if encoder:
        scores_by_item = rescore_by_similarity(scores_by_item, complex_words, encoder)
    if options["merge_forms"]:
        scores_by_item = [deduplicate_by_lemma(scores, language.code) for scores in scores_by_item]
    if options["ranking"] != "none":
        words = sorted({word for scores in scores_by_item for word in scores})
        simplicity = _compute_simplicity(words, complexity_model, language.code)
        scores_by_item = [
            rescore_by_simplicity(scores, simplicity, options["ranking_weight"]) for scores in scores_by_item
        ]
    return [
        row | {"substitutes": list(select_top_candidates(scores, options["top_k"])) or [row["complex_word"]]}
        for row, scores in zip(sources, scores_by_item, strict=True)
    ]


def get_language_defaults(code: str) -> LanguageDefaults:
    """Return the defaults for a language `code` such as "es" or "pt-BR", or raise InputError."""
    defaults_by_code = {defaults.code: defaults for defaults in _LANGUAGE_DEFAULTS}
    if defaults := defaults_by_code.get(Language(code).base_code):
        return defaults
    raise InputError(
        f"The baseline lsbert does not support the language {format_value(code)}. "
        f"Expected {format_choices(code, defaults_by_code)}."
    )


def _resolve_options(job: BaselineJob, language: LanguageDefaults) -> PipelineOptions:
    """Return `job.options` with the defaults of `language` filled in, and with `dtype` added."""
    defaults = {name: getattr(language, name) for name in _LANGUAGE_DEPENDENT_OPTIONS if job.options[name] is None}
    return {
        **job.options,
        **defaults,
        "model": list(dict.fromkeys(job.options["model"] or [language.model])),
        "ranking": _resolve_ranking(job),
        "dtype": select_fastest_dtype() if job.options["half"] else "float32",
    }


def _resolve_ranking(job: BaselineJob) -> str:
    """Return the option `ranking` or its default. Raise InputError if it contradicts the training data of `job`."""
    dataset_count = sum(dataset is not None for dataset in (job.train, job.options["complexity_data"]))
    ranking: str = job.options["ranking"] or ("complexity" if dataset_count else "frequency")
    if ranking == "complexity" and dataset_count != 1:
        raise InputError(
            "Ranking by complexity requires exactly one of `train=` and `complexity_data=`, "
            f"got {'both' if dataset_count else 'neither'}."
        )
    if ranking != "complexity" and dataset_count:
        raise InputError(f'`ranking="{ranking}"` does not use training data. Omit `train=` and `complexity_data=`.')
    return ranking


def _load_ratings(job: BaselineJob) -> dict[str, float]:
    if job.train:
        return normalize_ratings(derive_ratings_from_substitutes(job.train))
    return normalize_ratings(read_word_ratings(Path(job.options["complexity_data"])))


def _generate_combined_candidates(
    contexts: list[WordContext], language: LanguageDefaults, options: PipelineOptions
) -> list[CandidateScores]:
    """Generate candidates for `contexts` with each of the models in `options`, and combine them per item."""
    results_by_model = []
    for model_name in options["model"]:
        config = GenerationConfig(
            model=model_name,
            language=language.code,
            conjunction=language.conjunction if options["or_prompt"] else None,
            max_pieces=options["pieces"],
            max_candidates=options["candidates"],
            dtype=options["dtype"],
        )
        results_by_model.append(generate_candidates(contexts, config, options["batch_size"]))
    return list(map(_COMBINE_FUNCTIONS[options["combine"]], zip(*results_by_model, strict=True)))


def _compute_simplicity(words: list[str], complexity_model: ComplexityModel | None, language: str) -> dict[str, float]:
    """Return each word's negated complexity, or without a model its Zipf frequency (log10 per billion words)."""
    if complexity_model:
        return {word: -_ZIPF_RANGE * complexity for word, complexity in complexity_model.predict(words).items()}
    from wordfreq import zipf_frequency

    return {word: float(zipf_frequency(word, language)) for word in words}


LSBERT_BASELINE = Baseline(
    "lsbert",
    ["lexical-simplification"],
    "Substitutes from masked language models, filtered and ranked",
    predict_substitutes,
    options=_OPTIONS,
    training="optional",
    extra=RequiredExtra("baselines", ["torch", "transformers", "simplemma", "spacy"]),
)
