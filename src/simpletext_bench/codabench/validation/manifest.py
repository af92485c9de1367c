"""Checks of the cross-references between a manifest's tasks, phases, leaderboards and fact sheet."""

from collections.abc import Iterator

from simpletext_bench.codabench.validation.findings import Finding, ManifestEntry, get_list, iter_entries
from simpletext_bench.errors import format_value

_MULTIPLE_SUBMISSION_RULES = ("Force_Latest_Multiple", "Add_And_Delete_Multiple")


def check_cross_references(manifest: ManifestEntry) -> Iterator[Finding]:
    yield from _check_tasks(manifest)
    has_multitask_phase = any(len(get_list(phase, "tasks")) > 1 for _, phase in iter_entries(manifest, "phases"))
    for location, leaderboard in iter_entries(manifest, "leaderboards"):
        yield from _check_leaderboard(location, leaderboard)
        rule = leaderboard.get("submission_rule") or "Add"
        if has_multitask_phase and rule not in _MULTIPLE_SUBMISSION_RULES:
            valid_rules = " or ".join(_MULTIPLE_SUBMISSION_RULES)
            message = f"under {rule}, a run for one task of a phase evicts the others; use {valid_rules}."
            yield Finding(location, message, is_error=False)
    if len(get_list(manifest, "leaderboards")) > 1:
        message = "only the first leaderboard is ever shown; merge them, or make a bundle for each."
        yield Finding("leaderboards.2", message)
    if isinstance(questions := manifest.get("fact_sheet"), dict):
        for name, question in questions.items():
            if isinstance(question, dict):
                yield from _check_question(name, question)
    yield from _check_newer_features(manifest)


def _check_tasks(manifest: ManifestEntry) -> Iterator[Finding]:
    yield from _check_unique_values(manifest, "tasks", "index")
    for location, task in iter_entries(manifest, "tasks"):
        for key in ("name", "scoring_program"):
            if key not in task and "key" not in task:
                yield Finding(location, f"`{key}` is missing; add it, or give only the `key` of an uploaded task.")
        if task.get("ingestion_only_during_scoring"):
            message = "lets both programs see the references, and runs them in no fixed order; remove the key."
            yield Finding(f"{location}.ingestion_only_during_scoring", message, is_error=False)
    task_indexes = [task.get("index") for _, task in iter_entries(manifest, "tasks")]
    for location, entry in [*iter_entries(manifest, "phases"), *iter_entries(manifest, "solutions")]:
        for index in get_list(entry, "tasks"):
            if index not in task_indexes:
                message = f"must list indexes of tasks, {format_value(task_indexes)}, got {format_value(index)}."
                yield Finding(f"{location}.tasks", message)
    for location, solution in iter_entries(manifest, "solutions"):
        if not {"path", "key"} & solution.keys():
            yield Finding(location, "must have `path` or `key`, got neither.")
        message = "approved participants can download a solution, so it must not contain the references."
        yield Finding(location, message, is_error=False)


def _check_leaderboard(location: str, leaderboard: ManifestEntry) -> Iterator[Finding]:
    columns = list(iter_entries(leaderboard, "columns", f"{location}."))
    column_indexes = [index for _, column in columns if isinstance(index := column.get("index"), int)]
    for key in ("index", "key"):
        yield from _check_unique_values(leaderboard, "columns", key, f"{location}.")
    primary_index = leaderboard.get("primary_index") or 0
    if column_indexes and primary_index not in column_indexes:
        yield Finding(
            f"{location}.primary_index",
            f"must be the index of a column, {format_value(column_indexes)}, got {format_value(primary_index)}, "
            "which breaks the page.",
        )
    elif column_indexes and primary_index != min(column_indexes):
        message = '"My submissions" shows the column with the lowest index; put the primary one first.'
        yield Finding(f"{location}.primary_index", message, is_error=False)
    for column_location, column in columns:
        yield from _check_computed_column(column_location, column, column_indexes)


def _check_computed_column(location: str, column: ManifestEntry, column_indexes: list[int]) -> Iterator[Finding]:
    if bool(column.get("computation")) != bool(column.get("computation_indexes")):
        yield Finding(location, "must have both `computation` and `computation_indexes` or neither, got only one.")
    for index in get_list(column, "computation_indexes"):
        if index not in column_indexes or index == column.get("index"):
            message = f"must list the indexes of other columns, got {format_value(index)}."
            yield Finding(f"{location}.computation_indexes", message)
    if column.get("computation") in ("avg", "min"):
        message = "a missing score is excluded from the computation, not counted as 0; write every score."
        yield Finding(location, message, is_error=False)


def _check_question(name: str, question: ManifestEntry) -> Iterator[Finding]:
    location = f"fact_sheet.{name}"
    if question.get("key", name) != name:
        yield Finding(f"{location}.key", f"must equal the question's id, got {format_value(question['key'])}.")
    if question.get("type") == "select" and not isinstance(question.get("selection", []), list):
        yield Finding(f"{location}.selection", f"must be a list of choices, got {format_value(question['selection'])}.")
    for key in ("is_required", "is_on_leaderboard"):
        if (value := question.get(key, "false")) not in ("true", "false"):
            message = f'must be "true" or "false" in quotes, got {format_value(value)}, which acts as false.'
            yield Finding(f"{location}.{key}", message, is_error=str(value).lower() == "true")


def _check_newer_features(manifest: ManifestEntry) -> Iterator[Finding]:
    locations = ["tags"] if "tags" in manifest else []
    for location, phase in iter_entries(manifest, "phases"):
        if phase.get("max_submissions_scope") == "organization":
            locations.append(f"{location}.max_submissions_scope")
    for parent_location, leaderboard in iter_entries(manifest, "leaderboards"):
        for location, column in iter_entries(leaderboard, "columns", f"{parent_location}."):
            if column.get("computation") == "avg_rank":
                locations.append(f"{location}.computation (avg_rank)")
    for location in locations:
        yield Finding(location, "needs a Codabench newer than 1.25.", is_error=False)


def _check_unique_values(
    parent: ManifestEntry, list_key: str, entry_key: str, location_prefix: str = ""
) -> Iterator[Finding]:
    """Yield an error for each entry of `parent[list_key]` that repeats an earlier entry's value of `entry_key`."""
    earlier_values = []  # a list, because an invalid value may be unhashable
    for location, entry in iter_entries(parent, list_key, location_prefix):
        if entry_key in entry and entry[entry_key] in earlier_values:
            yield Finding(
                f"{location}.{entry_key}", f"must be unique, got {format_value(entry[entry_key])} a second time."
            )
        earlier_values.append(entry.get(entry_key))
