"""One number for each text or pair of texts, from any sequence classifier or regressor."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from simpletext_bench.arrays import Array
from simpletext_bench.errors import InputError, format_choices, format_examples, format_value
from simpletext_bench.metrics.neural.network import Network

if TYPE_CHECKING:
    from tokenizers import Encoding

type ModelInput = tuple[str, ...]  # one text, or a pair


class SequenceScorer:
    """Returns the only output of `network`, whose model outputs "logits", or the probability of `label`.

    Inputs are truncated to `max_tokens`, or to the model's maximum length if that is lower.

    Raises:
        InputError: If the model does not have `label`, or has several outputs and `label` is None.
    """

    def __init__(self, network: Network, label: str | None, max_tokens: int) -> None:
        self._network, self._label = network, label
        self.max_tokens = min(max_tokens, network.metadata.max_tokens)
        name, labels = network.model.name, network.metadata.labels
        if label is None and len(labels) > 1:
            raise InputError(
                f"The model {name} has {len(labels)} labels: {format_examples(labels, max_count=10)}. "
                "Set the option `model_score.label` to one of them."
            )
        if label is not None and label.lower() not in labels:
            raise InputError(
                f"`model_score.label` must be {format_choices(label.lower(), labels)} for the model {name}, "
                f"got {format_value(label)}."
            )
        self._column = 0 if label is None else labels.index(label.lower())

    def compute_scores(self, inputs: Sequence[ModelInput]) -> dict[ModelInput, float]:
        """Return the score of each distinct input. One without any token, which no model accepts, scores 0."""
        encodings = {key: encoding for key, encoding in self._encode(inputs).items() if len(encoding)}
        logits = self._network.predict(
            [encoding.ids for encoding in encodings.values()],
            "model_score",
            [encoding.type_ids for encoding in encodings.values()],
        )
        scores = self._apply_activation(logits.astype(np.float64))[:, self._column]
        return dict.fromkeys(inputs, 0.0) | dict(zip(encodings, scores.tolist(), strict=True))

    def count_truncated(self, inputs: Sequence[ModelInput]) -> int:
        """Return the number of distinct `inputs` that exceed `max_tokens`."""
        return sum(len(encoding) > self.max_tokens for encoding in self._encode(inputs, extra_tokens=1).values())

    def estimate_server_seconds(self, inputs: Sequence[ModelInput]) -> float:
        """Estimate the server's time for inputs as long as these."""
        encodings = self._encode(inputs)
        return self._network.estimate_server_seconds([encodings[model_input].ids for model_input in inputs])

    def _encode(self, inputs: Sequence[ModelInput], extra_tokens: int = 0) -> dict[ModelInput, "Encoding"]:
        distinct_inputs = list(dict.fromkeys(inputs))
        texts: list[Any] = [texts[0] if len(texts) == 1 else texts for texts in distinct_inputs]
        return dict(
            zip(distinct_inputs, self._network.encode_truncated(texts, self.max_tokens + extra_tokens), strict=True)
        )

    def _apply_activation(self, logits: Array) -> Array:
        problem_type, has_one_output = self._network.metadata.problem_type, logits.shape[1] == 1
        if self._label is None or (problem_type and not problem_type.endswith("_label_classification")):
            return logits
        if has_one_output or problem_type == "multi_label_classification":
            return np.asarray(np.exp(-np.logaddexp(0, -logits)))  # the sigmoid, without overflow
        return np.asarray(np.exp(logits - np.logaddexp.reduce(logits, axis=1, keepdims=True)))
