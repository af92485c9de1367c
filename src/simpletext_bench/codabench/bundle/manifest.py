"""A bundle's manifest, the competition.yaml that Codabench reads, and the paths that it refers to."""

from datetime import datetime
from pathlib import PurePath
from typing import Any

from simpletext_bench.codabench.bundle.competition import Competition
from simpletext_bench.codabench.bundle.page_selection import BundlePage
from simpletext_bench.codabench.config import CompetitionSettings, Phase
from simpletext_bench.codabench.programs.phase_config import MAX_COLUMN_NAME_LENGTH, ReferenceVisibility
from simpletext_bench.errors import InputError, format_value

# Without the trailing slash, Codabench zips a directory at a temporary path that all uploads share.
INGESTION_PROGRAM_DIRECTORY = "ingestion_program/"
SCORING_PROGRAM_DIRECTORY = "scoring_program/"
STARTING_KIT_DIRECTORY = "starting_kit/"


def build_manifest(competition: Competition) -> dict[str, Any]:
    """Return the manifest, in which each phase has one Codabench task with the same index."""
    settings, page_paths = competition.settings, get_page_paths(competition)
    tasks, phases = [], []
    for index, phase in enumerate(settings.phases):
        task_data = get_phase_directories(index, phase)
        public_data = {"public_data": task_data.pop("public_data")} if "public_data" in task_data else {}
        tasks.append(
            {
                "index": index,
                "name": f"{competition.subject}: {phase.name}",
                "description": competition.summary,
                "ingestion_program": INGESTION_PROGRAM_DIRECTORY,
                "scoring_program": SCORING_PROGRAM_DIRECTORY,
                **task_data,
            }
        )
        phases.append(
            {
                "index": index,
                "name": phase.name,
                "start": _format_date(phase.start),
                **({"end": _format_date(phase.end)} if phase.end else {}),
                **phase.passed_on,
                "tasks": [index],
                "starting_kit": STARTING_KIT_DIRECTORY,
                **public_data,
            }
        )
    permitted_changes = _get_permitted_changes(competition)
    return {
        "version": 2,
        "title": competition.title,
        "description": competition.summary,
        "image": get_logo_path(settings),
        "terms": page_paths[get_terms_page(competition)],
        **settings.passed_on,
        "enable_detailed_results": True,
        **({"fact_sheet": settings.fact_sheet} if settings.fact_sheet else {}),
        "pages": [{"title": page.title, "file": page_paths[page]} for page in competition.pages],
        "tasks": tasks,
        "phases": phases,
        "leaderboards": [_build_leaderboard(competition)],
        **({"agreed_changes": permitted_changes} if permitted_changes else {}),  # Codabench ignores this key
    }


def get_phase_directories(index: int, phase: Phase) -> dict[str, str]:
    """Return the directories of the phase at `index`, by their key in the manifest.

    They are numbered instead of named after the phase, because a name that contains "private" makes every run fail.
    """
    parts = ["input_data", "reference_data"]
    if phase.references is not ReferenceVisibility.PUBLIC:  # a public split is in the starting kit
        parts.append("public_data")
    return {part: f"{part}/phase_{index + 1}/" for part in parts}


def get_terms_page(competition: Competition) -> BundlePage:
    return BundlePage("Terms", competition.settings.terms, tuple(subtask.name for subtask in competition.subtasks))


def get_page_paths(competition: Competition) -> dict[BundlePage, str]:
    """Map each page and the terms to a path in the bundle. Equal file names get a subdirectory each."""
    pages = dict.fromkeys([*competition.pages, get_terms_page(competition)])
    names = [PurePath(page.file).name for page in pages]
    return {
        page: f"pages/{name}" if names.count(name) == 1 else f"pages/{index}/{name}"
        for index, (page, name) in enumerate(zip(pages, names, strict=True))
    }


def get_logo_path(settings: CompetitionSettings) -> str:
    return f"logo{PurePath(settings.image).suffix.lower()}"


def _format_date(timestamp: datetime) -> str:
    """Return a string, so that YAML quotes it: Codabench truncates an unquoted timestamp to midnight."""
    return f"{timestamp:%Y-%m-%d %H:%M:%S}"


def _get_permitted_changes(competition: Competition) -> dict[str, Any]:
    """Return the changes to a live leaderboard that the settings permit `update` to make."""
    settings, primary_key = competition.settings, competition.score_specs[0].key
    changes: dict[str, Any] = {}
    if settings.dropped_columns:
        changes["dropped_columns"] = settings.dropped_columns
    if primary_key in settings.new_primary:
        changes["new_primary"] = primary_key
    return changes


def _build_leaderboard(competition: Competition) -> dict[str, Any]:
    for spec in competition.score_specs:
        if len(spec.key) > MAX_COLUMN_NAME_LENGTH:
            raise InputError(
                f"Codabench limits a column key to {MAX_COLUMN_NAME_LENGTH} characters, got {format_value(spec.key)}. "
                "Give its subtask a shorter name."
            )
    columns = [
        {
            "index": index,
            "key": spec.key,
            "title": spec.title if len(spec.title) <= MAX_COLUMN_NAME_LENGTH else spec.key,
            "sorting": "asc" if spec.lower_is_better else "desc",
            "precision": spec.decimals,
            **({} if spec.on_leaderboard else {"hidden": True}),  # removing the column would delete its scores
        }
        for index, spec in enumerate(competition.score_specs)
    ]
    rule = competition.settings.submission_rule
    return {"title": "Results", "key": "results", "submission_rule": rule, "primary_index": 0, "columns": columns}
