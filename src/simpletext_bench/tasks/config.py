"""The configuration of a collection."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from simpletext_bench.metrics.neural.config import DEFAULT_INFERENCE, InferenceConfig

DEFAULT_METRICS_KEYWORD = "default"  # in a list of metric names, expands to the task's default metrics
# The values of `CollectionConfig.blank_outputs`.
BLANK_UNCHANGED = "unchanged"  # score a blank prediction as a copy of its source
BLANK_AS_IS = "as-is"  # score it as submitted, as EASSE does


@dataclass(frozen=True)
class CollectionConfig:
    """The settings that determine how runs are validated and scored.

    Attributes:
        language: The language code of the sources whose rows do not state one.
        options: The task's options.
        labels: The classes that a run may predict, in a task that has a label set. They are public.
        min_coverage: Runs with a lower coverage are rejected.
        min_scored_coverage: The server withholds the scores of a run whose non-empty predictions cover less.
        level: If set, runs of any other level are rejected.
        subtask: The name of the run's file in a zip that has several runs.
        metrics: The names of the metrics to compute.
        metric_options: Option values by "METRIC.KEY".
        primary: The score key that ranks runs. Defaults to the task's.
        group_by: The field whose values group the items for scores by group. Defaults to the task's, if any.
        source_fields: The further fields of the sources: those that the task's schema does not declare.
        reference_fields: The further fields of the references, which are as secret as the references.
        annotation_settings: Overrides of the task's annotation aspects and instructions.
        tokenize: The tokeniser's name. Defaults to the language's.
        lowercase: Whether texts are lower-cased for the case-sensitive metrics.
        blank_outputs: `BLANK_UNCHANGED` or `BLANK_AS_IS`. None, if the collection states neither, means the former.
        field_mapping: The user's column name for each field of runs and glossaries. Never stored.
        directory: The directory in which the collection is stored.
        server_directory: The directory in which a bundle stores the metrics' files.
        inference: The device and precision of models. Never stored.
    """

    language: str = "en"
    options: Mapping[str, Any] = field(default_factory=dict)
    labels: tuple[str, ...] = ()
    min_coverage: float = 0
    min_scored_coverage: float = 0
    level: str | None = None
    subtask: str | None = None
    metrics: Sequence[str] = (DEFAULT_METRICS_KEYWORD,)
    metric_options: Mapping[str, Any] = field(default_factory=dict)
    primary: str | None = None
    group_by: str | None = None
    source_fields: tuple[str, ...] = ()
    reference_fields: tuple[str, ...] = ()
    annotation_settings: Mapping[str, Any] = field(default_factory=dict)
    tokenize: str | None = None
    lowercase: bool = False
    blank_outputs: str | None = None
    field_mapping: Mapping[str, str] = field(default_factory=dict)
    directory: Path | None = None
    server_directory: Path | None = None
    inference: InferenceConfig = DEFAULT_INFERENCE

    @property
    def is_lab(self) -> bool:
        """Whether these are a competition's settings. A starting kit's are recognised by naming every metric."""
        return bool(self.server_directory or self.subtask) or DEFAULT_METRICS_KEYWORD not in self.metrics

    @property
    def keeps_blank_outputs(self) -> bool:
        return self.blank_outputs == BLANK_AS_IS
