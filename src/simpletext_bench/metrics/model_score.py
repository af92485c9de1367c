"""The mean output of a sequence classifier or regressor that the user names."""

import math
import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import chain
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING, override

import numpy as np

from simpletext_bench.errors import InputError, format_count, format_value
from simpletext_bench.metrics.base import BundleLibraries, ScoreSpec
from simpletext_bench.metrics.items import PredictionBatch, TextItem
from simpletext_bench.metrics.neural.model import PINNED_NAME, ModelSpec
from simpletext_bench.metrics.neural_metric import NeuralMetric, get_longest_text
from simpletext_bench.metrics.statistics import SufficientStatistics, build_mean_statistics
from simpletext_bench.options import Option

if TYPE_CHECKING:
    from simpletext_bench.metrics.neural.sequence_scoring import ModelInput, SequenceScorer

_SOURCE_PAIR, _REFERENCE_PAIR = "source,prediction", "reference,prediction"
_MAX_TOKENS = 32_768  # the upper bound of the option `max_tokens`, so that one export serves all its values


class ModelScore(NeuralMetric[TextItem]):
    """The mean over items of the output of a sequence classifier or regressor of the Hugging Face hub: any model that
    transformers loads with `AutoModelForSequenceClassification`. Code in the model's repository is never run.

    | Model | `label` | An item's score |
    | --- | --- | --- |
    | One output | Not set | The logit, neither scaled nor clipped |
    | One output, or a multi-label classifier | Set | The sigmoid of that label's logit |
    | Any other classifier | Required | That label's softmax probability |
    | `problem_type` is `regression` | Required if it has several outputs | That output |

    - `model` is `NAME`, `NAME@BRANCH` or `NAME@COMMIT`. The signature always has the commit. A bundle requires
      `NAME@COMMIT`, so that every phase uses the same weights.
    - Outside a bundle, `model` may also be a directory that `save_pretrained` wrote, with the model and its tokeniser.
      The signature then has a hash of its files.
    - A pair is given to the model in the order of `input`, with token type ids if its tokeniser provides them. With
      `reference,prediction`, an item's score is the mean over its references.
    - An item is one input, and is not split into sentences. Past `max_tokens` it is truncated with a warning, the
      longer text of a pair first. An empty prediction is scored like any other, or as 0 if it has no special tokens.
    - The score can be the primary score only if `better` gives its direction.

    Two learned metrics have this form. Their published figures have not been reproduced here.

    | Metric | `model` | Other options |
    | --- | --- | --- |
    | SLE, for sentences | `liamcripwell/sle-base` | `max_tokens=128` |
    | MeaningBERT | `davebulaval/MeaningBERT` | `input=source,prediction` |
    """

    name = "model_score"
    summary = "The mean output of a sequence classifier or regressor of the Hugging Face hub"
    item_type = TextItem
    needs_references = False
    score_specs = (ScoreSpec("model_score", "Model score", "Mean output of the selected model", decimals=4),)
    options = (
        Option(
            "model", None, "Required. A model of the Hugging Face hub, as NAME or NAME@COMMIT, or a local directory."
        ),
        Option(
            "input",
            "prediction",
            "The text or pair that the model reads.",
            ("prediction", _SOURCE_PAIR, _REFERENCE_PAIR),
        ),
        Option("label", None, "The label whose probability is the score. Required if the model has several."),
        Option(
            "max_tokens",
            512,
            "Truncate an input to this many tokens, or to the model's limit if that is lower.",
            minimum=8,
            maximum=_MAX_TOKENS,
        ),
        Option("better", None, "Which scores are better. If set, the score can rank runs.", ("higher", "lower")),
    )
    usage_notes = (
        "`model_score` is the output of a learned model, and may be unreliable on texts unlike its training data.",
    )

    @property
    @override
    def model(self) -> ModelSpec:
        return self._model

    @cached_property
    def _model(self) -> ModelSpec:
        from simpletext_bench.metrics.neural.hub import compute_directory_revision, resolve_revision

        value = self.option_values["model"]
        if not value:
            raise InputError(
                "The metric model_score requires the option `model_score.model`: the name of a sequence classifier or "
                "regressor on huggingface.co."
            )
        if not PINNED_NAME.fullmatch(value) and os.path.isdir(os.path.expanduser(value)):  # noqa: PTH111, PTH112
            directory = Path(value).expanduser().resolve()
            if not (directory / "config.json").is_file():
                raise InputError(
                    f"`model_score.model` is the directory {format_value(value)}, which has no config.json. "
                    "Use a directory that `save_pretrained` wrote."
                )
            return ModelSpec(directory.as_posix(), compute_directory_revision(directory), "logits", None, _MAX_TOKENS)
        name, _, revision = value.partition("@")
        if os.path.exists(name):  # noqa: PTH110  # transformers would load it, whatever the revision in the signature
            raise InputError(
                f"`model_score.model` is {format_value(value)}, but {format_value(name)} is a local path. "
                "Give a local model as its directory, without a revision."
            )
        if not PINNED_NAME.fullmatch(value):
            revision = resolve_revision(name, revision or "main")
        return ModelSpec(name, revision, "logits", max_tokens=_MAX_TOKENS)

    @override
    def get_supported_score_specs(self) -> Sequence[ScoreSpec]:
        if (better := self.option_values["better"]) is None:
            return self.score_specs
        return [replace(self.score_specs[0], rankable=True, lower_is_better=better == "lower", best_value=math.nan)]

    @override
    def compute_statistics(self, batch: PredictionBatch[TextItem, str]) -> list[SufficientStatistics]:
        input_lists = [self._build_inputs(*pair) for pair in batch.pair_with_items()]
        scores = self._scorer.compute_scores(list(chain.from_iterable(input_lists)))
        means = [fmean(scores[model_input] for model_input in inputs) for inputs in input_lists]
        return [build_mean_statistics({"model_score": np.array(means)})]

    @override
    def get_model_signature(self) -> dict[str, str]:
        options = self.option_values
        parts = [self.model.signature, options["input"].replace(",", "+"), f"max{options['max_tokens']}"]
        return {self.name: "-".join(parts if options["label"] is None else [*parts, options["label"].lower()])}

    @override
    def get_warnings(self, batch: PredictionBatch[TextItem, str]) -> list[str]:
        if not (truncated_count := self._scorer.count_truncated(self._list_inputs(batch.pair_with_items()))):
            return []
        return [
            f"model_score truncated {format_count(truncated_count, 'input')} to {self._scorer.max_tokens} tokens, "
            "and ignored the rest."
        ]

    @override
    def get_bundle_libraries(self) -> BundleLibraries:
        model = self.model
        if Path(model.name).is_absolute():
            raise InputError(
                "A bundle requires a model of the Hugging Face hub in `model_score.model`, as NAME@COMMIT."
            )
        if not PINNED_NAME.fullmatch(self.option_values["model"]):
            raise InputError(
                f"A bundle requires the commit in `model_score.model`. Set it to {model.name}@{model.revision}."
            )
        return super().get_bundle_libraries()

    @override
    def estimate_runtime_seconds(self) -> float:
        pairs = ((item, get_longest_text(item)) for item in self.items.values)
        return self._scorer.estimate_server_seconds(self._list_inputs(pairs))

    def _build_inputs(self, item: TextItem, prediction: str) -> list["ModelInput"]:
        if self.option_values["input"] == _REFERENCE_PAIR:
            if not item.references:
                raise InputError(
                    f"The metric model_score needs references for the input {_REFERENCE_PAIR}. "
                    "Pass them with `references=`."
                )
            return [(reference, prediction) for reference in item.references]
        return [(item.source, prediction) if self.option_values["input"] == _SOURCE_PAIR else (prediction,)]

    def _list_inputs(self, pairs: Iterable[tuple[TextItem, str]]) -> list["ModelInput"]:
        return [model_input for pair in pairs for model_input in self._build_inputs(*pair)]

    @cached_property
    def _scorer(self) -> "SequenceScorer":
        from simpletext_bench.metrics.neural.sequence_scoring import SequenceScorer

        return SequenceScorer(self.load_network(), self.option_values["label"], self.option_values["max_tokens"])
