"""Describes metrics and tasks from their declarations, for the terminal, the reference pages and bundle pages."""

import inspect
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

from simpletext_bench.errors import format_examples
from simpletext_bench.metrics.base import AnyMetric, ScoreSpec
from simpletext_bench.reports.tables import (
    TableCells,
    build_field_table,
    build_score_spec_table,
    format_bullets,
    format_markdown_table,
    format_sections,
    format_text_table,
)
from simpletext_bench.scoring.scorer import COVERAGE_SPEC
from simpletext_bench.tasks.base import AnyTask, TableKind
from simpletext_bench.tasks.metric_selection import get_compatible_metrics, get_metric

type BaselineSummaries = Mapping[str, str]  # by baseline name

_MAX_LISTED_KEYS = 6
_TABLE_TITLES: dict[TableKind, str] = {
    "source": "Sources",
    "corpus": "Corpus",
    "reference": "References",
    "run": "Runs",
}
_METRIC_CONVENTIONS = (
    "Texts are in NFC, with white space collapsed. Nothing else is normalised unless a metric says so: straight and "
    "curly quotes differ.",
    "`sari`, `bleu`, `fkgl`, `edits` and `lexical_complexity` use the [language's tokeniser](languages.md), which is "
    "13a for most languages.",
    "A ratio with a denominator of 0 is 0, unless a metric says otherwise.",
    "The primary score is the one that orders runs. `--primary KEY` selects any key that is marked Can be primary.",
    "The `published` view has the figures as the SimpleText overview papers print them, over the predicted items only.",
    "Select metrics with `--metrics default,NAME`, and set an option with `--option NAME.OPTION=VALUE`.",
)


@dataclass(frozen=True)
class TaskDescription:
    """The scores and rules of a task with a selection of metrics, independent of any collection.

    Attributes:
        task: The task.
        metrics: The selected metric classes.
        level: The only run level that is accepted, or None if any of the task's levels is.
        is_multilingual: Whether the sources may be in several languages.
    """

    task: AnyTask
    metrics: Sequence[type[AnyMetric]]
    level: str | None = None
    is_multilingual: bool = True

    @classmethod
    def with_default_metrics(cls, task: AnyTask) -> Self:
        return cls(task, [get_metric(task, name) for name in task.default_metrics])

    @property
    def score_specs(self) -> list[ScoreSpec]:
        """Every score that some collection of the task may support."""
        specs = [
            variant.derive_score_spec(spec)
            for item_set in self.task.declared_item_sets
            for variant in item_set.variants
            for metric in self.metrics
            for spec in metric.score_specs
            if issubclass(item_set.item_type, metric.item_type) and variant.includes_score(spec.key)
        ]
        return [*specs, COVERAGE_SPEC]

    @property
    def run_rules(self) -> list[str]:
        levels, rules = self.task.levels, self.task.metadata.run_rules
        if self.level:
            return [f"Only {self.level}-level runs are accepted: {levels[self.level]}.", *rules]
        if levels:
            return [f"A run has one level, which its fields determine: {'; or '.join(levels.values())}.", *rules]
        return list(rules)

    @property
    def scoring_rules(self) -> list[str]:
        language_rules = self.task.metadata.language_rules if self.is_multilingual else ()
        metric_notes = [note for metric in self.metrics for note in metric.usage_notes]
        return [*self.task.metadata.scoring_rules, *language_rules, *metric_notes]

    @property
    def implementation_notes(self) -> list[str]:
        metric_notes = [note for metric in self.metrics for note in metric.implementation_notes]
        return [*self.task.metadata.implementation_notes, *metric_notes]


def format_metric_list(metrics: Iterable[type[AnyMetric]], tasks: Sequence[AnyTask]) -> str:
    """Return a short plain-text entry for each of `metrics`, naming those of `tasks` that it applies to."""
    entries = []
    for metric in metrics:
        properties = {
            "Columns": format_examples([spec.key for spec in metric.score_specs], _MAX_LISTED_KEYS),
            **_get_metric_properties(metric, tasks),
            "Options": ", ".join(option.name for option in metric.options),
        }
        rows = [[f"  {label}", value] for label, value in properties.items() if value]
        entries.append(f"{metric.name}: {metric.summary}\n{format_text_table(rows)}")
    return "\n\n".join(entries)


def format_metric_details(metric: type[AnyMetric], tasks: Sequence[AnyTask]) -> str:
    """Return the properties, definition, columns and options of `metric`, for the terminal."""
    properties = format_text_table([[label, value] for label, value in _get_metric_properties(metric, tasks).items()])
    sections = _build_metric_sections(metric, format_text_table)
    return format_sections({f"{metric.name}: {metric.summary}": properties, **sections})


def render_metric_reference(metrics: Iterable[type[AnyMetric]], tasks: Sequence[AnyTask]) -> str:
    """Return the Markdown of docs/reference/metrics.md, with one `## name` section for each of `metrics`."""
    blocks = [
        "# Metrics",
        "`simpletext metrics --markdown` generates this page from the metrics' docstrings. For all metrics:",
        format_bullets(_METRIC_CONVENTIONS),
    ]
    for metric in metrics:
        properties = " ".join(
            f"**{label}:** {value}." for label, value in _get_metric_properties(metric, tasks).items()
        )
        blocks += [f"## {metric.name}", f"{metric.summary}.", properties]
        blocks += _build_metric_sections(metric, format_markdown_table).values()
    return "\n\n".join(blocks)


def format_task_list(tasks: Iterable[AnyTask]) -> str:
    return format_text_table(_build_task_overview(tasks))


def format_task_details(task: AnyTask, baselines: BaselineSummaries) -> str:
    """Return the fields, columns, rules and `baselines` of `task`, for the terminal."""
    metadata, description = task.metadata, TaskDescription.with_default_metrics(task)
    heading = f"{task.name}: {metadata.title}" + (f" ({metadata.paper})" if metadata.paper else "")
    sections = {
        heading: metadata.summary,
        **{title: format_text_table(table) for title, table in _build_field_tables(task).items()},
        "Run rules": format_bullets(description.run_rules),
        "Metrics": _format_code_list(task.default_metrics),
        "Columns": format_text_table(build_score_spec_table(description.score_specs)),
        "Scoring rules": format_bullets(description.scoring_rules),
        "Implementation choices": format_bullets(description.implementation_notes),
        "Baselines": format_text_table([["Name", "System"], *map(list, baselines.items())]),
    }
    return format_sections({title: text for title, text in sections.items() if text})


def render_task_reference(tasks: Mapping[AnyTask, BaselineSummaries]) -> str:
    """Return the Markdown of docs/reference/tasks.md, with one `## name` section for each of `tasks`.

    The page links to metrics.md for the metrics' columns and notes. A field, rule or baseline that several tasks
    share is described only once.
    """
    task_names_by_rule: defaultdict[str, list[str]] = defaultdict(list)
    for task in tasks:
        for rules in _get_task_rules(task).values():
            for rule in rules:
                task_names_by_rule[rule].append(task.name)
    shared_rules = {rule: names for rule, names in task_names_by_rule.items() if len(names) > 1}

    blocks = [
        "# Tasks",
        "`simpletext tasks --markdown` generates this page. [Metrics](metrics.md) defines the columns. Every task also "
        f"has the column `{COVERAGE_SPEC.key}`: {COVERAGE_SPEC.meaning[0].lower()}{COVERAGE_SPEC.meaning[1:]}.",
        format_markdown_table(_build_task_overview(tasks)),
    ]
    field_renderer = _FieldTableRenderer()
    for task, baselines in tasks.items():
        blocks += _render_task_header(task, baselines)
        for title, table in _build_field_tables(task).items():
            blocks += [f"### {title}", *field_renderer.render(table, f"the {title.lower()} of {_link_task(task.name)}")]
        blocks += _render_task_rules(task, shared_rules)
    blocks += _render_shared_rules(shared_rules)

    distinct_baselines = sorted({entry for baselines in tasks.values() for entry in baselines.items()})
    blocks += ["## Baselines", format_markdown_table([["Name", "System"], *map(list, distinct_baselines)])]
    return "\n\n".join(blocks)


def _get_metric_properties(metric: type[AnyMetric], tasks: Sequence[AnyTask]) -> dict[str, str]:
    """Return the tasks, languages and requirements of `metric` by label, without the empty ones."""
    compatible_tasks = [task for task in tasks if metric.name in get_compatible_metrics(task)]
    requirements = ["a model"] if metric.needs_model else []
    if metric.extra:
        requirements.append(f"the extra `{metric.extra}`")
    properties = {
        "Default in": ", ".join(task.name for task in compatible_tasks if metric.name in task.default_metrics),
        "Optional in": ", ".join(task.name for task in compatible_tasks if metric.name not in task.default_metrics),
        "Languages": ", ".join(metric.languages) or "any",
        "Requires": " and ".join(requirements),
    }
    return {label: value for label, value in properties.items() if value}


def _build_metric_sections(metric: type[AnyMetric], format_table: Callable[[TableCells], str]) -> dict[str, str]:
    """Return the non-empty sections of the description of `metric`, by title."""
    # Not `inspect.getdoc`, which would fall back to the docstring of `Metric`.
    definition = inspect.cleandoc(metric.__doc__ or "")
    option_rows = [
        [f"{metric.name}.{option.name}", _format_default(option.default), option.help] for option in metric.options
    ]
    sections = {
        "Definition": definition,
        "Notes": "" if definition else format_bullets([*metric.usage_notes, *metric.implementation_notes]),
        "Columns": format_table(build_score_spec_table(metric.score_specs)),
        "Options": format_table([["Option", "Default", "Meaning"], *option_rows]) if option_rows else "",
    }
    return {title: text for title, text in sections.items() if text}


def _format_default(value: object) -> str:
    """Return an option's default `value` as it is typed on the command line."""
    if value is None:
        return ""
    return str(value).lower() if isinstance(value, bool) else str(value)


def _build_task_overview(tasks: Iterable[AnyTask]) -> TableCells:
    rows = [[task.name, task.primary_key, task.metadata.title, task.metadata.paper] for task in tasks]
    return [["Task", "Primary score", "Title", "From"], *rows]


def _build_field_tables(task: AnyTask) -> dict[str, TableCells]:
    """Return the field table of each kind of file that `task` has, by title."""
    return {
        title: build_field_table(task, kind) for kind, title in _TABLE_TITLES.items() if kind in task.schema_definitions
    }


def _get_task_rules(task: AnyTask) -> dict[str, list[str]]:
    """Return the rules of `task` without the notes of its metrics, by section title."""
    description = TaskDescription(task, metrics=())
    return {
        "Rules": [*description.run_rules, *description.scoring_rules],
        "Implementation choices": description.implementation_notes,
    }


def _render_task_header(task: AnyTask, baselines: BaselineSummaries) -> list[str]:
    """Return the Markdown blocks with the heading, summary, metrics, derived columns and baselines of `task`."""
    description = TaskDescription.with_default_metrics(task)
    documented_keys = {COVERAGE_SPEC.key, *(spec.key for metric in description.metrics for spec in metric.score_specs)}
    bullets = [
        "Metrics: " + ", ".join(f"[`{name}`](metrics.md#{name})" for name in task.default_metrics),
        *(f"`{spec.key}`: {spec.meaning}" for spec in description.score_specs if spec.key not in documented_keys),
        f"[Baselines](#baselines): {_format_code_list(baselines)}",
    ]
    return [f"## {task.name}", task.metadata.summary, format_bullets(bullets)]


def _render_task_rules(task: AnyTask, shared_rules: Mapping[str, Sequence[str]]) -> list[str]:
    """Return the Markdown blocks with the rules of `task` that are not among `shared_rules`."""
    rules_by_title = {
        title: [rule for rule in rules if rule not in shared_rules] for title, rules in _get_task_rules(task).items()
    }
    if any(task.name in task_names for task_names in shared_rules.values()):
        rules_by_title["Rules"].append("Some [shared rules](#shared-rules) apply too.")
    return [f"### {title}\n\n{format_bullets(rules)}" for title, rules in rules_by_title.items() if rules]


def _render_shared_rules(task_names_by_rule: Mapping[str, Sequence[str]]) -> list[str]:
    """Return the Markdown blocks that list the rules, grouped by the tasks that share them."""
    rules_by_task_names: defaultdict[tuple[str, ...], list[str]] = defaultdict(list)
    for rule, task_names in task_names_by_rule.items():
        rules_by_task_names[tuple(task_names)].append(rule)
    blocks = [
        f"For {', '.join(map(_link_task, task_names))}:\n\n{format_bullets(rules)}"
        for task_names, rules in rules_by_task_names.items()
    ]
    return ["## Shared rules", *blocks] if blocks else []


class _FieldTableRenderer:
    """Renders the field tables of one page, with a cross-reference in place of a repeated table or optional field."""

    def __init__(self) -> None:
        self._table_locations: dict[tuple[tuple[str, ...], ...], str] = {}
        self._row_locations: dict[tuple[str, ...], str] = {}

    def render(self, table: TableCells, location: str) -> list[str]:
        """Return the Markdown blocks for `table`. Later tables refer to it as `location`."""
        first_location = self._table_locations.setdefault(tuple(map(tuple, table)), location)
        if first_location != location:
            return [f"The same fields as {first_location}."]
        header, *rows = table
        new_rows = []
        repeated_fields: defaultdict[str, list[str]] = defaultdict(list)  # by first location
        for row in rows:
            first_location = self._row_locations.setdefault(tuple(row), location)
            if first_location == location or row[header.index("Required")] == "yes":
                new_rows.append(row)
            else:
                repeated_fields[first_location].append(row[0])
        references = [f"{_format_code_list(names)}, as in {other}" for other, names in repeated_fields.items()]
        blocks = [format_markdown_table([header, *new_rows])]
        return [*blocks, f"Also optional: {'; '.join(references)}."] if references else blocks


def _link_task(name: str) -> str:
    return f"[{name}](#{name})"


def _format_code_list(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)
