"""BERTScore, and the models that it supports by name, with bert_score's layer and rescaling baselines for each."""

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, override

import numpy as np

from simpletext_bench.arrays import Array
from simpletext_bench.errors import InputError, format_choices, format_value
from simpletext_bench.filesystem import FileContents
from simpletext_bench.metrics.base import ScoreSpec
from simpletext_bench.metrics.items import ItemBatch, PredictionBatch, TextItem
from simpletext_bench.metrics.neural.model import PINNED_NAME, ModelSpec
from simpletext_bench.metrics.neural_metric import NeuralMetric, get_longest_text
from simpletext_bench.metrics.statistics import SufficientStatistics, build_mean_statistics
from simpletext_bench.options import Option

if TYPE_CHECKING:
    from simpletext_bench.metrics.neural.network import Network
    from simpletext_bench.metrics.neural.token_matching import TokenMatcher

type RescalingBaseline = tuple[float, float, float]  # the precision, recall and F of unrelated texts
type TargetGetter = Callable[[TextItem], Sequence[str]]  # returns the texts that a prediction is compared with


class Encoder(NamedTuple):
    model: ModelSpec
    baselines: Mapping[str, RescalingBaseline]  # by language; valid only for this model and layer


ENGLISH_ENCODER = "roberta-large"
MULTILINGUAL_ENCODER = "bert-base-multilingual-cased"
_BUILTIN_ENCODERS = (
    Encoder(
        ModelSpec("FacebookAI/roberta-large", "722cf37b1afa9454edce342e7895e588b6ff1d59", "tokens", 17),
        {"en": (0.83150584, 0.8314941, 0.83122575)},
    ),
    Encoder(
        ModelSpec("FacebookAI/roberta-base", "e2da8e2f811d1448a5b465c236feacd80ffbac7b", "tokens", 10),
        {"en": (0.8146725, 0.8146619, 0.814463)},
    ),
    Encoder(
        ModelSpec("distilbert/distilbert-base-uncased", "12040accade4e8a0f71eabdb258fecc2e7e948be", "tokens", 5),
        {"en": (0.6666034, 0.66660464, 0.66620487)},
    ),
    Encoder(
        ModelSpec("google-bert/bert-base-multilingual-cased", "3f076fdb1ab68d5b2880cb87a0886f315b8146f8", "tokens", 9),
        {
            "cs": (0.6044539, 0.6045382, 0.604006),
            "de": (0.61532813, 0.61528224, 0.6147353),
            "en": (0.6320527, 0.6320019, 0.63146895),
            "es": (0.63474494, 0.6346978, 0.6342529),
            "et": (0.61113626, 0.6111767, 0.6106605),
            "fi": (0.6112424, 0.6111909, 0.6107369),
            "fr": (0.62573117, 0.62573653, 0.6252499),
            "it": (0.62051994, 0.6205607, 0.62006223),
            "lv": (0.61489826, 0.6149375, 0.614489),
            "pt": (0.6314677, 0.6314837, 0.63099706),
            "zh": (0.62840384, 0.62833464, 0.62803453),
        },
    ),
)
ENCODERS = {encoder.model.short_name: encoder for encoder in _BUILTIN_ENCODERS}


class _SharedMatcher:
    """Matches predictions for all BERTScore metrics with the same items, model and tokenisation.

    A run's vectors are too large to retain, so one pass over the predictions computes the scores of all the metrics.

    Attributes:
        target_getters: For each metric's name, the function that returns the texts that it compares with.
    """

    def __init__(self, items: Sequence[TextItem], truncate: bool, pretokenize: bool) -> None:
        self._items, self._truncate, self._pretokenize = items, truncate, pretokenize
        self.target_getters: dict[str, TargetGetter] = {}
        self._matcher: TokenMatcher | None = None

    def add_metric(self, name: str, get_targets: TargetGetter) -> None:
        self.target_getters[name], self._matcher = get_targets, None

    def create_matcher(self, network: "Network") -> "TokenMatcher":
        from simpletext_bench.metrics.neural.token_matching import TokenMatcher

        targets = (text for getter in self.target_getters.values() for item in self._items for text in getter(item))
        return TokenMatcher(network, targets, self._truncate, self._pretokenize)

    def get_matcher(self, load_network: Callable[[], "Network"]) -> "TokenMatcher":
        self._matcher = self._matcher or self.create_matcher(load_network())
        return self._matcher

    def compute_scores(
        self, batch: PredictionBatch[TextItem, str], load_network: Callable[[], "Network"]
    ) -> dict[str, Array]:
        """Return the raw precision, recall and F of each prediction, by metric name."""
        getters, items = self.target_getters, batch.aligned_items
        targets = [getter(item) for getter in getters.values() for item in items]
        scores = self.get_matcher(load_network).compute_scores(list(batch.values) * len(getters), targets)
        return dict(zip(getters, np.split(scores, len(getters)), strict=True))


def _create_matcher_cache(items: ItemBatch[TextItem]) -> dict[tuple[ModelSpec, bool, bool], _SharedMatcher]:
    return {}


def _create_score_cache(batch: PredictionBatch[TextItem, str]) -> dict[_SharedMatcher, dict[str, Array]]:
    return {}


class BertScore(NeuralMetric[TextItem]):
    """BERTScore as bert_score 0.3.13 defines it, without idf weights. Each token gets its highest cosine similarity
    with a token of the other text. P is the mean over the prediction's tokens, R the mean over the reference's, and F
    their harmonic mean. With several references, each of the three takes its own maximum. A run's score is the mean
    over items. Rescaling maps `x` to `(x - b) / (1 - b)`, where `b` is bert_score's baseline for unrelated texts.

    | Model | Layer | Size | Baselines for |
    | --- | --: | --: | --- |
    | `roberta-large` | 17 | 1,065 MB | en |
    | `roberta-base` | 10 | 440 MB | en |
    | `distilbert-base-uncased` | 5 | 238 MB | en |
    | `bert-base-multilingual-cased` | 9 | 625 MB | cs, de, en, es, et, fi, fr, it, lv, pt, zh |

    - Any other BERT-like model of the Hugging Face hub can be given as `NAME@COMMIT`, with a `layer`. Other models,
      layers and languages have no baseline, so their scores are not rescaled. A warning and the signature say so.
    - An empty text scores 0 before rescaling, as in bert_score. With roberta-large that is about -4.9 after rescaling,
      so missing definitions weigh heavily.
    - A text of over 512 tokens is embedded in windows of whole sentences, and matched over all their tokens. bert_score
      truncates it, and so gives 1 to two long texts with opposite endings. Use `cut=true` to compare with published
      figures on long texts.
    - EASSE, and so BLESS, split punctuation from words with the 13a tokeniser before the model reads a text, which
      lowers the scores. Use `pretokenize=true` to compare with their figures.
    - bert_score's default models for Chinese and Turkish are `bert-base-chinese` and `dbmdz/bert-base-turkish-cased`.
      The default here is multilingual BERT for every language but English.
    - Texts are in NFC with single spaces. With RoBERTa, bert_score gives another value on decomposed accents, tabs or
      double spaces, unless its input is normalised too.
    - The tests check raw values to within 1e-5 of bert_score's for all four models, and rescaled values to within 1e-4
      of 50 values published with Simplicity-DA. Compare with bert_score only under transformers 4 with its slow
      tokeniser: otherwise it omits the leading space that RoBERTa needs.

    BERTScore barely detects a negation or a changed number. Only F can be the primary score, because P rewards
    deletion.
    """

    name = "bertscore"
    summary = "Token similarity between the prediction and a reference, in a language model's embeddings"
    item_type = TextItem
    score_specs: ClassVar[Sequence[ScoreSpec]] = (
        ScoreSpec(
            "bertscore_p",
            "BERTScore P",
            "Similarity of the prediction's tokens to a reference",
            decimals=4,
            higher_is_better=True,
        ),
        ScoreSpec(
            "bertscore_r",
            "BERTScore R",
            "Similarity of a reference's tokens to the prediction",
            decimals=4,
            higher_is_better=True,
        ),
        ScoreSpec("bertscore_f", "BERTScore F", "Harmonic mean of P and R, at most 1", rankable=True, decimals=4),
    )
    options = (
        Option(
            "model",
            None,
            f"One of {', '.join(ENCODERS)}, or NAME@COMMIT. "
            f"By default {ENGLISH_ENCODER} for English, else {MULTILINGUAL_ENCODER}.",
        ),
        Option(
            "layer", None, "The layer whose vectors are matched. By default bert_score's.", explicit_type=int, minimum=1
        ),
        Option(
            "rescale",
            True,
            "Rescale so that unrelated texts score near 0, if bert_score has a baseline for the language.",
        ),
        Option("cut", False, "Truncate texts to 512 tokens, as bert_score does."),
        Option("pretokenize", False, "Tokenise texts with 13a before the model reads them, as EASSE does."),
    )
    usage_notes = ("BERTScore barely detects a negation or a changed number, and its P rewards deletion.",)
    implementation_notes = (
        "BERTScore embeds a text of over 512 tokens in windows of whole sentences, and does not truncate it.",
    )

    def __init__(self, items: ItemBatch[TextItem], option_values: Mapping[str, Any]) -> None:
        super().__init__(items, option_values)
        self._model, baselines = select_encoder(
            self.name, option_values["model"], option_values["layer"], items.language.base_code
        )
        self._baseline = baselines.get(items.language.base_code) if option_values["rescale"] else None
        tokenization = option_values["cut"], option_values["pretokenize"]
        self._shared_matcher = items.get_cached(_create_matcher_cache).setdefault(
            (self._model, *tokenization), _SharedMatcher(items.values, *tokenization)
        )
        self._shared_matcher.add_metric(self.name, self.get_targets)

    @staticmethod
    def get_targets(item: TextItem) -> Sequence[str]:
        """Return the texts that a prediction for `item` is compared with."""
        return item.references

    @property
    @override
    def model(self) -> ModelSpec:
        return self._model

    @override
    def compute_statistics(self, batch: PredictionBatch[TextItem, str]) -> list[SufficientStatistics]:
        scores_by_metric = batch.get_cached(_create_score_cache).setdefault(self._shared_matcher, {})
        if self.name not in scores_by_metric:
            scores_by_metric |= self._shared_matcher.compute_scores(batch, self.load_network)
        scores = scores_by_metric[self.name]
        if self._baseline:
            baseline = np.array(self._baseline)
            scores = (scores - baseline) / (1 - baseline)
        keys = [spec.key for spec in self.score_specs]
        return [build_mean_statistics(dict(zip(keys, scores.T, strict=True)))]

    @override
    def get_model_signature(self) -> dict[str, str]:
        scale, length = "rescaled" if self._baseline else "raw", "cut" if self.option_values["cut"] else "whole"
        suffix = "-13a" if self.option_values["pretokenize"] else ""
        return {self.name: f"{self._model.signature}-layer{self._model.layer_count}-{scale}-{length}{suffix}"}

    @override
    def get_warnings(self, batch: PredictionBatch[TextItem, str]) -> list[str]:
        if self._baseline or not self.option_values["rescale"]:
            return []
        return [
            f"BERTScore is not rescaled: there is no baseline for layer {self._model.layer_count} of "
            f"{self._model.short_name} in the language {self.items.language.base_code}. The raw scores are not "
            "comparable with rescaled ones."
        ]

    @override
    def serialize_references(self, network: "Network") -> FileContents:
        return self._shared_matcher.create_matcher(network).serialize_references()

    @override
    def estimate_runtime_seconds(self) -> float:
        if self.name != next(iter(self._shared_matcher.target_getters)):
            return 0  # the first metric's estimate includes this one's
        matcher = self._shared_matcher.get_matcher(self.load_network)
        return matcher.estimate_server_seconds(map(get_longest_text, self.items.values))


def select_encoder(metric_name: str, name: str | None, layer: int | None, language: str) -> Encoder:
    """Return the encoder for the options `model` and `layer`.

    Args:
        metric_name: The metric that has these options, for messages.
        name: A built-in model, with or without its owner; NAME@COMMIT for any other; or None for the default.
        layer: The layer whose vectors are matched, or None for bert_score's.
        language: The language code that selects the default model.
    """
    name = name or (ENGLISH_ENCODER if language == "en" else MULTILINGUAL_ENCODER)
    for encoder in _BUILTIN_ENCODERS:
        if name in (encoder.model.name, encoder.model.short_name):
            if layer in (None, encoder.model.layer_count):
                return encoder
            return Encoder(encoder.model._replace(layer_count=layer), {})
    pinned = PINNED_NAME.fullmatch(name)
    if not pinned:
        raise InputError(
            f"`{metric_name}.model` must be {format_choices(name, ENCODERS)}, or a model of the Hugging Face hub "
            f"as NAME@COMMIT with all 40 characters of the commit; got {format_value(name)}."
        )
    if layer is None:
        raise InputError(f"The model {pinned['name']} has no default layer. Set the option `{metric_name}.layer`.")
    return Encoder(ModelSpec(pinned["name"], pinned["revision"], "tokens", layer), {})
