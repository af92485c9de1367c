"""Checks of a subtask's leaderboard columns, running time and data, before its bundle is built."""

from simpletext_bench.codabench.bundle.subtask import Subtask
from simpletext_bench.codabench.config import Phase
from simpletext_bench.codabench.programs.phase_config import ReferenceVisibility
from simpletext_bench.datasets.collection import forbids_derivatives
from simpletext_bench.datasets.field_values import require_field
from simpletext_bench.datasets.kept_fields import list_dropped_field_notices
from simpletext_bench.errors import InputError, format_choices, format_examples, format_value
from simpletext_bench.metrics.base import ScoreSpec
from simpletext_bench.scoring.group_scores import MIN_SECRET_DOCUMENTS, get_overall_spec
from simpletext_bench.scoring.scorer import Scorer
from simpletext_bench.text.labels import format_labels


def check_subtask(subtask: Subtask) -> list[str]:
    """Raise InputError if `subtask` would fail on Codabench, and otherwise return notices for the organiser."""
    _check_group_field(subtask)
    _check_labels(subtask)
    _check_primary(subtask)
    _check_columns(subtask)
    notices = [notice for phase in subtask.phases for notice in _check_time_limit(subtask, phase)]
    notices += [notice for phase in subtask.phases for notice in _check_secret_groups(subtask, phase)]
    return notices + [f"{subtask.name}: {notice}" for notice in _list_data_notices(subtask)]


def _check_group_field(subtask: Subtask) -> None:
    """Raise InputError if no phase's split has the field that the subtask's `group_by` names."""
    splits = [subtask.splits[phase.split] for phase in subtask.phases]
    if (name := subtask.settings.group_by) and not any(split.setup.group_by for split in splits):
        try:
            require_field(splits[0].records, name)
        except InputError as error:
            raise InputError(f"{subtask.name}, `group_by`: {error}") from None


def _check_secret_groups(subtask: Subtask, phase: Phase) -> list[str]:
    """Return a notice of the groups that a live leaderboard hides. Raise InputError if one has the primary score."""
    groups = subtask.get_scorer(phase).groups
    secret_groups = [group for group in groups.grouping.groups if group not in groups.public_groups]
    if phase.references is not ReferenceVisibility.UPLOADED or not secret_groups:
        return []
    location = f"{subtask.name}, phase {format_value(phase.name)}"
    rule = (
        f"Where references are secret, a group needs {MIN_SECRET_DOCUMENTS} {subtask.task.report_spec.resampling_unit}s"
        ", and so do the other items together."
    )
    primary_spec = groups.get_spec(subtask.primary)
    if primary_spec and primary_spec.reveals_judged_items:
        raise InputError(
            f"{location}: the primary score {primary_spec.key} would reveal items. {rule} Choose another `primary`, "
            "or seal the phase."
        )
    labels = format_examples([group.label for group in secret_groups], formatter=format_value)
    return [f"{location}: participants will get no scores for {groups.grouping.field_name} {labels}. {rule}"]


def _supports_score(scorer: Scorer, spec: ScoreSpec) -> bool:
    """Return whether the split of `scorer` supports `spec`, or may once it has the references with its groups."""
    if not scorer.collection.has_references and not scorer.groups.grouping.groups:
        spec = get_overall_spec(spec)
    return any(column.key == spec.key for column in scorer.columns)


def _check_labels(subtask: Subtask) -> None:
    """Require one label set, so that a system trained on one split is valid on all, locally and on the server."""
    labels_by_split = {name: collection.indexed_sources.labels for name, collection in subtask.splits.items()}
    if None in labels_by_split.values():
        return
    all_labels = list(dict.fromkeys(label for labels in labels_by_split.values() for label in labels))
    for split, labels in labels_by_split.items():
        if (missing_labels := [label for label in all_labels if label not in labels]) or not labels:
            raise InputError(
                f"{subtask.name}: every split must have the same `labels`, but {split} lacks "
                f"{format_labels(missing_labels) or 'them'}. List all labels, spelled alike, under `labels` in each "
                "split's collection.yaml, or import each with `labels=`."
            )


def _check_primary(subtask: Subtask) -> None:
    scorers = list(map(subtask.get_scorer, subtask.phases))
    rankable_keys = dict.fromkeys(
        spec.key
        for spec in subtask.score_specs
        if spec.rankable and all(_supports_score(scorer, spec) for scorer in scorers)
    )
    if not rankable_keys:
        raise InputError(
            f"{subtask.name}: none of its metrics has a rankable score, one that can be the primary score. "
            "Add such a metric to `metrics`; `simpletext metrics NAME` shows a metric's scores."
        )
    if subtask.primary not in rankable_keys:
        raise InputError(
            f"{subtask.name}: `primary` must be a rankable score that every phase's references support, "
            f"got {format_value(subtask.primary)}; expected {format_choices(subtask.primary, rankable_keys)}."
        )


def _check_columns(subtask: Subtask) -> None:
    valid_keys = dict.fromkeys(spec.key for spec in subtask.score_specs)
    for key in subtask.settings.columns or ():
        if key not in valid_keys:
            raise InputError(
                f"{subtask.name}: unknown score {format_value(key)} in `columns`; "
                f"expected {format_choices(key, valid_keys)}."
            )


def _check_time_limit(subtask: Subtask, phase: Phase) -> list[str]:
    """Raise InputError if scoring would exceed the time limit of `phase`. For a sealed phase, return a notice."""
    location, limit = f"{subtask.name}, phase {format_value(phase.name)}", phase.time_limit_seconds
    notices = []
    if phase.passed_on["execution_time_limit"] > limit:
        notices.append(
            f"{location}: the public queue stops a program after {limit:,} s, regardless of `execution_time_limit`."
        )
    estimates = [(metric.name, metric.estimate_runtime_seconds()) for metric in subtask.get_scorer(phase).metrics]
    total_seconds = sum(seconds for _, seconds in estimates)
    if total_seconds <= limit:
        return notices
    slow_metrics = " and ".join(dict.fromkeys(name for name, seconds in estimates if seconds))
    message = f"{location}: {slow_metrics} would take about {total_seconds:,.0f} s for a full run on two cores"
    if phase.references is ReferenceVisibility.SEALED:
        return [*notices, f"{message}, so the phase cannot be unsealed under its limit of {limit:,} s."]
    raise InputError(
        f"{message}, and the limit is {limit:,} s. Select a smaller model, remove the metric, seal the phase, or raise "
        "`execution_time_limit`, if necessary on your own queue."
    )


def _list_data_notices(subtask: Subtask) -> list[str]:
    notices = []
    phase_languages = {subtask.splits[phase.split].setup.language for phase in subtask.phases}
    for split in subtask.settings.training_splits:
        if split not in subtask.splits:
            notices.append(f"the training split {format_value(split)} does not exist, so the starting kit omits it.")
        elif (language := subtask.splits[split].setup.language) not in phase_languages:
            notices.append(
                f"the training split {format_value(split)} is in {language}, but no phase is. "
                "A subtask may set its own `training_splits`."
            )
    if subtask.settings.corpus and not any("corpus" in collection.records for collection in subtask.splits.values()):
        notices.append("no split has a corpus.json, so the bundle has no corpus.")
    source_fields = dict.fromkeys(name for split in subtask.splits.values() for name in split.setup.source_fields)
    for split, collection in subtask.splits.items():
        notices += [f"split {format_value(split)}: {notice}" for notice in list_dropped_field_notices(collection)]
        if missing_fields := [name for name in source_fields if name not in collection.setup.source_fields]:
            examples = format_examples(missing_fields, formatter=format_value)
            notices.append(f"split {format_value(split)} lacks the source fields {examples}, which another split has.")
    licences = dict.fromkeys(collection.about.licence for collection in subtask.splits.values())
    return notices + [
        f"the licence {format_value(licence)} forbids distributing modified data, and a bundle contains it converted "
        "and divided into splits. Get the authors' permission before you upload it."
        for licence in filter(forbids_derivatives, licences)
    ]
