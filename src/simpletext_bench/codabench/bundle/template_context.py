"""The variables that describe one subtask to a page template.

Every public attribute here is documented in docs/reference/templates.md, and organisers' templates depend on its name.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

from simpletext_bench.baselines.registry import get_task_baselines
from simpletext_bench.baselines.runner import create_sample_system, generate_sample_run
from simpletext_bench.codabench.bundle.competition import Competition
from simpletext_bench.codabench.bundle.data_files import DataFile, list_data_files
from simpletext_bench.codabench.bundle.subtask import Subtask
from simpletext_bench.codabench.config import Phase
from simpletext_bench.codabench.programs.phase_config import ReferenceVisibility
from simpletext_bench.formats.records import Row
from simpletext_bench.metrics.base import ScoreSpec
from simpletext_bench.reports.catalog import TaskDescription
from simpletext_bench.reports.tables import build_field_table, escape_markdown, format_markdown_table, format_score
from simpletext_bench.scoring.group_scores import MIN_SECRET_DOCUMENTS, GroupScoreSpec
from simpletext_bench.tasks.base import TableKind

_MAX_FIELDS_FOR_TWO_EXAMPLES = 10
_MAX_EXAMPLE_TEXT_LENGTH = 70  # pages are public, but the sources may not be
_MAX_EXAMPLE_LIST_LENGTH = 3


class PhaseFloor(NamedTuple):
    """The scores of the trivial baselines in one phase."""

    phase: str
    baseline: str  # the one with the best primary score
    score: str  # that baseline's primary score
    table: str  # the scores of all trivial baselines


class TemplateContext:
    """The template variable `task`, and each entry of `tasks`. Its methods return tables as Markdown."""

    def __init__(self, competition: Competition, subtask: Subtask) -> None:
        self._competition, self._subtask, self._task = competition, subtask, subtask.task
        self._first_phase = competition.settings.phases[0]
        self._first_split = subtask.splits[self._first_phase.split]
        self.level = self._first_split.setup.level
        metric_classes = list(dict.fromkeys(type(metric) for metric in subtask.metrics))
        has_languages = any(split.indexed_sources.languages for split in subtask.splits.values())
        description = TaskDescription(subtask.task, metric_classes, self.level, has_languages)
        self.name = subtask.name
        self.title = subtask.settings.title
        self.summary = subtask.settings.summary
        self.paper = subtask.task.metadata.paper
        self.primary = subtask.primary
        self.metrics = [metric.name for metric in metric_classes]
        self.needs_model = any(metric.needs_model for metric in metric_classes)
        self.extras = sorted({metric.extra for metric in metric_classes if metric.extra})
        self.min_coverage = subtask.task.min_coverage
        self.splits = subtask.splits
        self.public_splits = subtask.public_splits
        self.sample_split = competition.get_sample_split(subtask)
        self.held_splits = {split: phase.opens for split, phase in competition.held_splits.items()}
        self.scoring_rules = [*description.scoring_rules, *self._describe_groups()]
        self.run_rules = [*description.run_rules, *self._describe_labels(), *self._describe_withholding()]
        self.run_rules += self._describe_held_sources()
        self.own_choices = description.implementation_notes

    def fields(self, kind: TableKind) -> str:
        """Return the table of the fields of a "run", "source" or "reference" row."""
        return format_markdown_table(build_field_table(self._task, kind, self.level))

    def files(self) -> list[DataFile]:
        """Return the descriptions of the data files that participants get."""
        return list_data_files(self._subtask)

    def column_table(self) -> str:
        """Return the table of the visible leaderboard columns."""
        rows = []
        for spec in self._list_visible_scores():
            cells = [spec.title, _describe_score(spec)]  # Markdown, except where they quote a group's value
            if isinstance(spec, GroupScoreSpec):
                cells = [escape_markdown(cell, strict=True) for cell in cells]
            rows.append([spec.key, *cells])
        return format_markdown_table([["Key", "Column", "Meaning"], *rows])

    def listed(self, key: str) -> str:
        """Return the leaderboard key of the score `key`, which has a prefix in a combined competition."""
        return self._competition.build_phase_config(self._first_phase).get_leaderboard_key(self._first_split, key)

    def floors(self) -> list[PhaseFloor]:
        """Return the floor of each split's first unsealed phase. Scores on a sealed split would reveal references."""
        phases_by_split: dict[str, Phase] = {}
        for phase in self._subtask.phases:
            if phase.references is not ReferenceVisibility.SEALED:
                phases_by_split.setdefault(phase.split, phase)
        return [
            self._build_floor(phase) for phase in phases_by_split.values() if self._subtask.get_trivial_scores(phase)
        ]

    def trivial_scores(self) -> str:
        """Return the table of the trivial baselines' scores in the first public phase, or "" if there is none."""
        public_phases = [phase for phase in self._subtask.phases if phase.references is ReferenceVisibility.PUBLIC]
        return self._format_trivial_scores(public_phases[0]) if public_phases else ""

    def baselines(self) -> str:
        """Return the table of the task's baselines."""
        rows = [
            [
                name,
                baseline.summary,
                baseline.training.replace("none", ""),
                f"`{baseline.extra.name}`" if baseline.extra else "",
            ]
            for name, baseline in get_task_baselines(self._task).items()
        ]
        return format_markdown_table([["Name", "System", "`--train`", "Extra"], *rows])

    def baseline_extras(self) -> list[str]:
        """Return the package extras that the task's baselines need."""
        return sorted({baseline.extra.name for baseline in get_task_baselines(self._task).values() if baseline.extra})

    def sample_system(self) -> str:
        """Return the source code of the sample run's system, as a function named `predict`."""
        return create_sample_system(self.splits[self.sample_split]).source_code

    def example_run(self) -> list[Row]:
        """Return the first two rows of the sample run, or one if it has many fields, with long values truncated."""
        field_names = [name for name, *_ in build_field_table(self._task, "run", self.level)[1:]]
        row_count = 2 if len(field_names) <= _MAX_FIELDS_FOR_TWO_EXAMPLES else 1
        collection = self.splits[self.sample_split]
        if self.level and collection.setup.level != self.level:  # training data keeps its original level
            collection = collection.with_level(self.level)
        sample_rows = generate_sample_run(collection)[:row_count]
        rows = [row | {"run_id": f"myteam_{self.name}_mysystem"} for row in sample_rows]
        return [{name: _truncate_value(row[name]) for name in field_names if name in row} for row in rows]

    def credits(self) -> list[tuple[str, str]]:
        """Return the distinct pairs of credit and licence of the subtask's splits."""
        pairs = [(collection.about.credit, collection.about.licence) for collection in self.splits.values()]
        return list(dict.fromkeys(filter(any, pairs)))

    def _describe_labels(self) -> Iterator[str]:
        if labels := self._first_split.setup.labels:
            yield f"The labels are {'; '.join(map(escape_markdown, labels))}."

    def _describe_held_sources(self) -> Iterator[str]:
        """Yield when each held split appears. This is part of `run_rules`, so that older templates display it."""
        for phase in self._competition.held_splits.values():
            location = "the starting kit" if phase.split in self.public_splits else "its public data"
            yield (
                f"The sources of the phase {escape_markdown(phase.name)} appear in {location} when it opens, at "
                f"{phase.opens}. Until they do, it rejects every run."
            )

    def _describe_withholding(self) -> Iterator[str]:
        """Yield the rules on withheld scores. They are part of `run_rules`, so that older templates display them."""
        phases_by_threshold = {
            phase.min_scored_coverage: phase for phase in self._subtask.phases if phase.min_scored_coverage
        }
        for threshold, phase in phases_by_threshold.items():
            scorer, phase_config = self._subtask.get_scorer(phase), self._competition.build_phase_config(phase)
            placeholder = phase_config.get_withheld_score(scorer.get_ranking_spec(self.primary), scorer.collection)
            yield (
                "Where the references are secret and the leaderboard is live, a run with non-empty predictions for "
                f"under {100 * threshold:g}% of the source items is accepted, but its scores are withheld, because "
                f"they would reveal references. The leaderboard shows {placeholder} as its primary score."
            )

    def _describe_groups(self) -> Iterator[str]:
        """Yield the rules on scores by group. They name no group, because one may be secret."""
        phases = [phase for phase in self._subtask.phases if self._subtask.get_scorer(phase).groups.score_specs]
        for name in dict.fromkeys(self._subtask.get_scorer(phase).groups.grouping.field_name for phase in phases):
            yield (
                f"Scores are also computed for each value of the field {escape_markdown(name, strict=True)}, on the "
                "items with that value. Their keys start with the value in lower case."
            )
        if any(phase.references is not ReferenceVisibility.PUBLIC for phase in phases):
            yield (
                f"Where the references are secret, a group is shown only if it has at least {MIN_SECRET_DOCUMENTS} "
                f"judged {self._task.report_spec.resampling_unit}s, and the scores of a smaller one cannot be derived."
            )
        for threshold in dict.fromkeys(phase.min_scored_coverage for phase in phases if phase.min_scored_coverage):
            yield (
                "Where the leaderboard is also live, all scores by group are withheld from a run with non-empty "
                f"predictions for under {100 * threshold:g}% of a group's items."
            )

    def _list_visible_scores(self) -> list[ScoreSpec]:
        return [spec for spec in self._competition.list_subtask_scores(self._subtask) if spec.on_leaderboard]

    def _build_floor(self, phase: Phase) -> PhaseFloor:
        spec = self._subtask.get_scorer(phase).get_ranking_spec(self.primary)
        primary_scores = {name: scores[spec.key] for name, scores in self._subtask.get_trivial_scores(phase).items()}
        select_best = min if spec.lower_is_better else max
        best_baseline = select_best(primary_scores, key=primary_scores.__getitem__)
        best_score = format_score(primary_scores[best_baseline], spec.decimals)
        return PhaseFloor(phase.name, best_baseline, best_score, self._format_trivial_scores(phase))

    def _format_trivial_scores(self, phase: Phase) -> str:
        """Return a table with a column for each trivial baseline, and a row for each visible score of `phase`."""
        phase_specs = self._competition.build_phase_config(phase).list_leaderboard_scores(self.splits[phase.split])
        score_keys = {self.listed(spec.key): spec.key for spec in phase_specs}  # by leaderboard key
        baseline_scores = self._subtask.get_trivial_scores(phase)
        rows = [
            [spec.key, *(format_score(scores[key], spec.decimals) for scores in baseline_scores.values())]
            for spec in self._list_visible_scores()
            if (key := score_keys.get(spec.key))
        ]
        return format_markdown_table([["", *baseline_scores], *rows])


def _describe_score(spec: ScoreSpec) -> str:
    """Return the meaning of `spec`, with its direction if lower is better and the meaning does not say so."""
    needs_direction = spec.rankable and spec.lower_is_better and "lower is" not in spec.meaning.lower()
    return f"{spec.meaning}; lower is better" if needs_direction else spec.meaning


def _truncate_value(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_truncate_value, value[:_MAX_EXAMPLE_LIST_LENGTH]))
    if isinstance(value, str) and len(value) > _MAX_EXAMPLE_TEXT_LENGTH:
        return value[:_MAX_EXAMPLE_TEXT_LENGTH].rsplit(" ", 1)[0] + " ..."
    return value
