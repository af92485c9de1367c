"""The `nlpalma` baselines: an instruction model with a cascade of fallback prompts for each step.

They follow Palma Preciado, Palma Preciado and Sidorov (2023), with our wording of the prompts. In the spotting tasks,
the language model lists terms and a fine-tuned BERT grades them 1 or 2.
"""

import logging
import re
from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial
from typing import Any, cast

from simpletext_bench.baselines.base import Baseline, BaselineJob, RequiredExtra
from simpletext_bench.baselines.checkpoint import map_with_checkpoint
from simpletext_bench.baselines.language_models import (
    MODEL_EXTRA,
    MODEL_OPTIONS,
    create_language_model,
    select_checkpoint_options,
)
from simpletext_bench.baselines.prompts import (
    NO_RESPONSE_MESSAGE,
    LanguageModel,
    Prompt,
    estimate_response_tokens,
    run_prompt_cascade,
)
from simpletext_bench.baselines.responses import (
    drop_last_entry,
    drop_last_sentence,
    parse_definition,
    parse_long_form,
    parse_simplification,
    parse_terms,
)
from simpletext_bench.baselines.simplification_runs import SourceText, build_document_run, build_passage_run
from simpletext_bench.baselines.term_grader import GradedTerm, train_term_grader
from simpletext_bench.baselines.trivial.explanation import predict_term_as_definition
from simpletext_bench.datasets.collection import Collection
from simpletext_bench.errors import format_count
from simpletext_bench.formats.records import Row
from simpletext_bench.metrics.terms import MAX_TERMS_PER_SENTENCE
from simpletext_bench.options import Option
from simpletext_bench.tasks.simplification.documents import TextLevel
from simpletext_bench.tasks.term_spotting import SpottingTask
from simpletext_bench.text.terms import normalize_term

logger = logging.getLogger(__name__)

type SentenceAndTerm = tuple[str, str]

_TERM_TEMPLATES = (
    "{sentence}\n\nWhat are the keywords of this sentence?",
    "{sentence}\n\nList up to five technical terms from the text above, separated by commas. Write nothing else.",
    "{sentence}\n\nWhich one word in this sentence is hardest to understand?",
)
# These include the sentence to disambiguate the term: "CNN" is also a news channel.
_DEFINITION_TEMPLATES = (
    'Context: {sentence}\n\nDefine "{term}" in a few plain words.',
    'Context: {sentence}\n\nWhat is the meaning of "{term}"?',
    'Context: {sentence}\n\nComplete the dictionary entry. "{term}" means',
)
_LONG_FORM_TEMPLATES = (
    '{sentence}\n\nWhat does "{term}" stand for? Give only the long form.',
    '{sentence}\n\nWhat is the full name of "{term}"?',
    'Spell out the abbreviation "{term}", as it is used here: {sentence}',
)
_SIMPLIFICATION_TEMPLATES = (
    "Rewrite this sentence in simple words. Write nothing else.\n\n{sentence}",
    "{sentence}\n\nSay the same more briefly, for a reader who is no expert.",
    "Give a short summary of this: {sentence}",
)
_WORD_PATTERN = re.compile(r"\w+(?:-\w+)*")
# The paper's grades 1 (easy) and 2 (hard), on the scale of each task's references.
_DIFFICULTIES_BY_TASK = {"term-spotting": (1, 2), "complexity-spotting": (4, 6)}
_GRADER_EXTRA = RequiredExtra("baselines", ["torch", "transformers"])

_SUMMARY = "An instruction model with a cascade of prompts"
_OPTIONS = (*MODEL_OPTIONS, Option("batch_size", 16, "The number of prompts per batch.", minimum=1))
_GRADER_OPTIONS = (
    Option(
        "grader",
        "google-bert/bert-base-multilingual-cased",
        "For spotting: the encoder to fine-tune on the training data.",
    ),
    Option("epochs", 2, "For spotting: the number of epochs of fine-tuning.", minimum=1),
)


def predict_terms(job: BaselineJob) -> list[Row]:
    """List the terms of each sentence with the language model, and grade them with an encoder."""
    examples = _list_graded_terms(job.train) if job.train else []
    if examples:
        _GRADER_EXTRA.check_installed("nlpalma with `train=`", job.options)
    # Train only after the first responses, so that an invalid `model` fails before minutes of training.
    get_grader = cache(partial(train_term_grader, job.options["grader"], examples, job.options["epochs"]))

    def process_batch(language_model: LanguageModel, sentences: list[str]) -> list[tuple[bool, dict[str, bool]]]:
        """Return, for each of `sentences`, whether the model listed terms and whether each term is hard."""
        results = []
        for sentence, generated_terms in zip(sentences, generate_terms(language_model, sentences), strict=True):
            terms = _select_terms(generated_terms, sentence)
            grade_terms = get_grader()
            results.append((bool(generated_terms), dict(zip(terms, grade_terms(terms), strict=True))))
        return results

    task, sentences = cast(SpottingTask, job.target.task), job.target.source_texts
    easy_grades, hard_grades = (
        task.convert_difficulty(difficulty, job.target.setup) for difficulty in _DIFFICULTIES_BY_TASK[task.lineage[-1]]
    )
    results = _prompt_in_batches(job, process_batch, list(sentences.values()), examples)
    if failure_count := sum(not has_terms for has_terms, _ in results):
        logger.warning("Used the longest word of %s: %s.", format_count(failure_count, "sentence"), NO_RESPONSE_MESSAGE)
    return [
        {"snt_id": snt_id, "term": term, "term_rank_snt": rank, **(hard_grades if is_hard[term] else easy_grades)}
        for (snt_id, sentence), (_, is_hard) in zip(sentences.items(), results, strict=True)
        for rank, term in enumerate(rank_terms(sentence, is_hard), start=1)
    ]


def predict_explanations(job: BaselineJob) -> list[Row]:
    """Explain each source row's `term`. For a sentence without any, select the terms first."""
    terms_by_id = job.target.indexed_sources.terms
    rows = [row for row in job.target.sources if normalize_term(row.get("term")) or row["snt_id"] not in terms_by_id]
    items = [(row["source_snt"], row.get("term", "").strip()) for row in rows]
    results = _prompt_in_batches(job, partial(_explain_batch, "abbreviations" in job.target.task.lineage), items)
    explanations = {
        (row["snt_id"], term): explanation
        for row, explanations_by_term in zip(rows, results, strict=True)
        for term, explanation in explanations_by_term.items()
    }
    if failure_count := sum(explanation == term for (_, term), explanation in explanations.items()):
        logger.warning("Left %s unexplained: %s.", format_count(failure_count, "term"), NO_RESPONSE_MESSAGE)
    run = [{"snt_id": snt_id, "term": term, "definition": text} for (snt_id, term), text in explanations.items()]
    # The sources may contain no abbreviation, and an empty run would be rejected.
    return run or predict_term_as_definition(rows)


def predict_simplifications(job: BaselineJob) -> list[Row]:
    """Simplify each passage, or each sentence of each document."""

    def simplify(sources: list[SourceText]) -> list[str | None]:
        return _prompt_in_batches(job, generate_simplifications, [source.text for source in sources])

    if "simplification" in job.target.task.lineage:
        return build_document_run(job.target, TextLevel.SENTENCE, simplify)
    return build_passage_run(job.target, simplify)


def generate_terms(language_model: LanguageModel, sentences: Sequence[str]) -> list[list[str]]:
    term_lists = run_prompt_cascade(
        language_model,
        sentences,
        lambda sentence: _build_prompts(_TERM_TEMPLATES, 40, drop_last_entry, sentence),
        parse_terms,
    )
    return [terms or [] for terms in term_lists]


def generate_definitions(language_model: LanguageModel, items: Sequence[SentenceAndTerm]) -> list[str | None]:
    return run_prompt_cascade(
        language_model,
        items,
        lambda item: _build_prompts(_DEFINITION_TEMPLATES, 60, drop_last_sentence, *item),
        lambda item, response: parse_definition(item[1], response),
    )


def generate_long_forms(language_model: LanguageModel, items: Sequence[SentenceAndTerm]) -> list[str | None]:
    return run_prompt_cascade(
        language_model,
        items,
        lambda item: _build_prompts(_LONG_FORM_TEMPLATES, 32, drop_last_sentence, *item),
        lambda item, response: parse_long_form(item[1], response),
    )


def generate_simplifications(language_model: LanguageModel, sentences: Sequence[str]) -> list[str | None]:
    return run_prompt_cascade(
        language_model,
        sentences,
        lambda sentence: _build_prompts(_SIMPLIFICATION_TEMPLATES, estimate_response_tokens(sentence), None, sentence),
        _parse_changed_sentence,
    )


def rank_terms(sentence: str, is_hard: Mapping[str, bool]) -> list[str]:
    """Sort the terms of `is_hard`: hard ones first, then by descending length, then by offset in `sentence`."""
    return sorted(is_hard, key=lambda term: (not is_hard[term], -len(term), normalize_term(sentence).find(term)))


def find_abbreviation_candidates(sentence: str) -> list[str]:
    """Return the words of `sentence` in which at least two letters, and at least half of them, are capitals."""
    words = dict.fromkeys(_WORD_PATTERN.findall(sentence))
    candidates = [word for word in words if sum(map(str.isupper, word)) >= max(2, sum(map(str.isalpha, word)) / 2)]
    return candidates[:MAX_TERMS_PER_SENTENCE]


def _prompt_in_batches(
    job: BaselineJob,
    process_batch: Callable[[LanguageModel, list[Any]], Sequence[Any]],
    inputs: Sequence[Any],
    *extra_settings: object,
) -> list[Any]:
    """Apply `process_batch` to `inputs` with a checkpoint, which also depends on `extra_settings`.

    `process_batch` performs all steps for a batch, so that an interruption loses only the current batch.
    """
    settings = [job.target.task.name, select_checkpoint_options(job.options), *extra_settings]
    return map_with_checkpoint(
        "nlpalma", partial(process_batch, create_language_model(job)), inputs, job.options["batch_size"], settings
    )


def _build_prompts(
    templates: Sequence[str], max_tokens: int, on_truncation: Callable[[str], str] | None, sentence: str, term: str = ""
) -> list[Prompt]:
    return [Prompt(template.format(sentence=sentence, term=term), max_tokens, on_truncation) for template in templates]


def _parse_changed_sentence(sentence: str, response: str) -> str:
    """Return the simplification in `response`, or "" if it is a copy of `sentence`."""
    simplification = parse_simplification(response)
    return "" if simplification.split() == sentence.split() else simplification


def _select_terms(terms: list[str], sentence: str) -> list[str]:
    """Return as many of `terms` as a run allows, or the longest word of `sentence` if there are none."""
    if terms:
        return terms[:MAX_TERMS_PER_SENTENCE]
    return sorted(_WORD_PATTERN.findall(normalize_term(sentence)), key=len, reverse=True)[:1]


def _explain_batch(
    is_abbreviation_task: bool, language_model: LanguageModel, items: list[SentenceAndTerm]
) -> list[dict[str, str]]:
    """Return each item's explanations by term. If an item's term is empty, its terms are selected from its sentence."""
    sentences_without_term = [sentence for sentence, term in items if not term]
    if is_abbreviation_task:
        term_lists = list(map(find_abbreviation_candidates, sentences_without_term))
    else:
        generated_terms = generate_terms(language_model, sentences_without_term)
        term_lists = list(map(_select_terms, generated_terms, sentences_without_term))
    terms_by_sentence = dict(zip(sentences_without_term, term_lists, strict=True))
    terms_by_item = [(sentence, [term] if term else terms_by_sentence[sentence]) for sentence, term in items]
    pairs = [(sentence, term) for sentence, terms in terms_by_item for term in terms]

    generate_explanations = generate_long_forms if is_abbreviation_task else generate_definitions
    explanations = []
    batch_size = len(items)  # A sentence can have five terms, which must not multiply the batch size.
    for start in range(0, len(pairs), batch_size):
        explanations += generate_explanations(language_model, pairs[start : start + batch_size])
    explanation_by_pair = dict(zip(pairs, explanations, strict=True))
    return [{term: explanation_by_pair[sentence, term] or term for term in terms} for sentence, terms in terms_by_item]


def _list_graded_terms(train: Collection) -> list[GradedTerm]:
    _, hard_difficulty = _DIFFICULTIES_BY_TASK[train.task.lineage[-1]]
    return [
        (term, judgement.difficulty >= hard_difficulty)
        for term, judgement in train.references.list_judged_terms()
        if judgement.difficulty is not None
    ]


SPOTTING_BASELINE = Baseline(
    "nlpalma",
    list(_DIFFICULTIES_BY_TASK),
    _SUMMARY,
    predict_terms,
    options=(*_OPTIONS, *_GRADER_OPTIONS),
    training="optional",
    extra=MODEL_EXTRA,
)
EXPLANATION_BASELINE = Baseline(
    "nlpalma", ["definitions", "abbreviations"], _SUMMARY, predict_explanations, options=_OPTIONS, extra=MODEL_EXTRA
)
SIMPLIFICATION_BASELINE = Baseline(
    "nlpalma",
    ["simplification", "passage-simplification"],
    _SUMMARY,
    predict_simplifications,
    options=_OPTIONS,
    extra=MODEL_EXTRA,
)
