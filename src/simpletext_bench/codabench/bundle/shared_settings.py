"""The settings of one competition, merged from those of its subtasks."""

from collections.abc import Sequence
from dataclasses import replace

from simpletext_bench.codabench.config import CompetitionSettings, SubtaskSettings
from simpletext_bench.codabench.fact_sheet import FactSheetQuestion
from simpletext_bench.errors import InputError, format_value

_SHARED_KEYS = ("queue", "docker_image", "phases")  # Codabench has one value for a whole competition
_SEPARATE_BUNDLES_HINT = "Build a bundle for each instead."


def merge_subtask_settings(settings: CompetitionSettings, subtasks: Sequence[SubtaskSettings]) -> CompetitionSettings:
    """Return `settings` with the values of `subtasks`. Raise InputError if they cannot share a competition."""
    first, *others = subtasks
    for key in _SHARED_KEYS:
        for other in others:
            if getattr(other, key) != getattr(first, key):
                raise InputError(
                    f"{first.name} and {other.name} have different {key if key == 'phases' else f'values of `{key}`'}, "
                    f"but the subtasks of a combined competition must have the same ones. {_SEPARATE_BUNDLES_HINT}"
                )
    passed_on = settings.passed_on | {"docker_image": first.docker_image}
    if first.queue:
        passed_on["queue"] = first.queue
    if not others and first.summary != first.task.metadata.summary:  # more specific than the lab's `description`
        passed_on.pop("description", None)
    return replace(settings, phases=list(first.phases), fact_sheet=_merge_fact_sheets(subtasks), passed_on=passed_on)


def _merge_fact_sheets(subtasks: Sequence[SubtaskSettings]) -> dict[str, FactSheetQuestion]:
    """Return the union of the questions. Every submission answers one form, whichever subtasks it enters."""
    questions: dict[str, FactSheetQuestion] = {}
    for subtask in subtasks:
        for key, question in subtask.fact_sheet.items():
            for other in subtasks:
                is_conflict = other.fact_sheet.get(key, question) != question
                if is_conflict or (key not in other.fact_sheet and question["is_required"] == "true"):
                    cause = "defines it differently" if is_conflict else "lacks it, although it is required"
                    raise InputError(
                        f"{subtask.name} has the `fact_sheet` question {format_value(key)}, and {other.name} {cause}, "
                        f"but a combined competition has one upload form. {_SEPARATE_BUNDLES_HINT}"
                    )
            questions[key] = question
    return questions
