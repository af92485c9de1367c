"""The differences between a live competition and a bundle, other than data and programs. Sends no requests."""

import json
from dataclasses import dataclass, field
from datetime import UTC, datetime
from difflib import unified_diff

from simpletext_bench.codabench.dates import format_utc
from simpletext_bench.codabench.remote.bundle_archive import BundleArchive, BundlePhase
from simpletext_bench.codabench.remote.client import ApiRecord
from simpletext_bench.codabench.remote.live_competition import find_phase
from simpletext_bench.errors import format_value

# The keys that a bundle and the API have in common. A key that the bundle omits keeps its value, except `fact_sheet`.
_COMPETITION_KEYS = (
    "title",
    "description",
    "docker_image",
    "contact_email",
    "reward",
    "competition_type",
    "registration_auto_approve",
    "forum_enabled",
    "enable_detailed_results",
    "fact_sheet",
)
_PHASE_KEYS = ("name", "index", "description", "max_submissions_per_day", "execution_time_limit")
_LEADERBOARD_KEYS = ("title", "key", "submission_rule", "hidden")
_COLUMN_KEYS = ("key", "title", "index", "sorting", "precision", "hidden")
# Codabench requires these keys to create a phase.
_NEW_PHASE_DEFAULTS = {
    "status": "Next",
    "description": "",
    "hide_output": False,
    "hide_prediction_output": False,
    "hide_score_output": False,
}


@dataclass
class CompetitionDiff:
    changes: ApiRecord = field(default_factory=dict)  # the competition's keys that differ, with their new values
    summary_lines: list[str] = field(default_factory=list)  # a description of `changes` for the organiser
    notices: list[str] = field(default_factory=list)

    def add_changes(self, changes: ApiRecord, summary_lines: list[str]) -> None:
        """Record `changes`, unless `summary_lines` is empty, which means that nothing differs."""
        if summary_lines:
            self.changes |= changes
            self.summary_lines += summary_lines


def compute_competition_diff(competition: ApiRecord, bundle: BundleArchive) -> CompetitionDiff:
    """Return the changes to settings, pages, phases and leaderboard that make `competition` match `bundle`."""
    diff = CompetitionDiff()
    for key, value in _select_values({"fact_sheet": None} | bundle.manifest, _COMPETITION_KEYS).items():
        diff.add_changes({key: value}, _format_value_changes("Competition", competition, {key: value}))
    terms = bundle.read_page(bundle.manifest["terms"])
    diff.add_changes({"terms": terms}, _format_text_diff("Terms", competition["terms"] or "", terms))
    _add_page_changes(diff, competition["pages"], bundle)
    _add_phase_changes(diff, competition["phases"], bundle)
    _add_leaderboard_changes(diff, competition["leaderboards"][0], bundle.leaderboard)
    return diff


def find_primary_score_key(leaderboard: ApiRecord) -> str | None:
    keys_by_index: dict[int, str] = {column["index"]: column["key"] for column in leaderboard["columns"]}
    return keys_by_index.get(leaderboard["primary_index"])


def list_dropped_score_keys(live_leaderboard: ApiRecord, new_leaderboard: ApiRecord) -> list[str]:
    new_keys = {column["key"] for column in new_leaderboard["columns"]}
    return [column["key"] for column in live_leaderboard["columns"] if column["key"] not in new_keys]


def get_phase_datetime(phase: BundlePhase, key: str) -> datetime | None:
    """Return the date of `phase` under `key`, which is "start" or "end"."""
    value = phase.manifest_entry.get(key)
    return datetime.fromisoformat(str(value)).replace(tzinfo=UTC) if value else None


def _add_page_changes(diff: CompetitionDiff, live_pages: list[ApiRecord], bundle: BundleArchive) -> None:
    """Match pages by title, or by content if they were renamed. Live pages without a match move to the end."""
    unmatched_pages = sorted(live_pages, key=lambda page: page["index"])
    old_order = [page["id"] for page in unmatched_pages]
    new_titles = {entry["title"].strip() for entry in bundle.manifest["pages"]}
    pages, lines = [], []
    for entry in bundle.manifest["pages"]:
        title, content = entry["title"].strip(), bundle.read_page(entry["file"])
        matches = [page for page in unmatched_pages if page["title"] == title] or [
            page for page in unmatched_pages if page["content"] == content and page["title"] not in new_titles
        ]
        if matches:
            live_page = matches[0]
            unmatched_pages.remove(live_page)
            subject = f"Page {format_value(live_page['title'])}"
            lines += _format_value_changes(subject, live_page, {"title": title})
            lines += _format_text_diff(subject, live_page["content"] or "", content)
            pages.append(live_page | {"title": title, "content": content})
        else:
            lines += _format_text_diff(f"New page {format_value(title)}", "", content)
            pages.append({"title": title, "content": content})
    new_order = [page["id"] for page in pages if "id" in page]
    if new_order != [page_id for page_id in old_order if page_id in new_order]:
        lines.append("Pages: reordered")
    diff.add_changes({"pages": [page | {"index": index} for index, page in enumerate(pages + unmatched_pages)]}, lines)
    diff.notices += [
        f"The page {format_value(page['title'])} is not in the bundle. It stays until you delete it on Codabench."
        for page in unmatched_pages
    ]


def _add_phase_changes(diff: CompetitionDiff, live_phases: list[ApiRecord], bundle: BundleArchive) -> None:
    phases, lines = [], []
    for phase in bundle.phases:
        dates = {key: get_phase_datetime(phase, key) for key in ("start", "end")}
        settings = _select_values(phase.manifest_entry, _PHASE_KEYS)
        if "max_submissions" in phase.manifest_entry:
            settings["max_submissions_per_person"] = phase.manifest_entry["max_submissions"]
            settings["has_max_submissions"] = True
        new_values = settings | {key: date.isoformat() if date else None for key, date in dates.items()}
        if live_phase := find_phase(live_phases, phase.name):
            live_dates = {key: datetime.fromisoformat(live_phase[key]) if live_phase[key] else None for key in dates}
            subject = f"Phase {format_value(live_phase['name'])}"
            lines += _format_value_changes(subject, live_phase | live_dates, dates | settings)
            phases.append(live_phase | new_values)
        else:
            lines.append(
                f"New phase {format_value(phase.name)}: start {_format_setting(dates['start'])}, "
                f"end {_format_setting(dates['end'])}, references {phase.references}"
            )
            phases.append(_NEW_PHASE_DEFAULTS | new_values)
    unmatched_phases = [live_phase for live_phase in live_phases if not find_phase(phases, live_phase["name"])]
    diff.add_changes({"phases": phases + unmatched_phases}, lines)


def _add_leaderboard_changes(diff: CompetitionDiff, live_leaderboard: ApiRecord, new_leaderboard: ApiRecord) -> None:
    settings = _select_values(new_leaderboard, _LEADERBOARD_KEYS)
    lines = _format_value_changes(
        "Leaderboard",
        live_leaderboard | {"primary": find_primary_score_key(live_leaderboard)},
        settings | {"primary": find_primary_score_key(new_leaderboard)},
    )
    live_columns = {column["key"]: column for column in live_leaderboard["columns"]}
    columns = []
    for entry in new_leaderboard["columns"]:
        new_values = {"hidden": False} | _select_values(entry, _COLUMN_KEYS)
        if live_column := live_columns.get(entry["key"]):
            lines += _format_value_changes(f"Column {entry['key']}", live_column, new_values)
            columns.append(live_column | new_values)  # Retaining the column's id retains its scores.
        else:
            lines.append(f"New column {entry['key']}")
            columns.append(new_values)
    lines += [
        f"Column {key}: dropped, with its scores" for key in list_dropped_score_keys(live_leaderboard, new_leaderboard)
    ]
    leaderboard = live_leaderboard | settings | {"primary_index": new_leaderboard["primary_index"], "columns": columns}
    diff.add_changes({"leaderboards": [leaderboard]}, lines)


def _select_values(entry: ApiRecord, keys: tuple[str, ...]) -> ApiRecord:
    """Return the items of `entry` under `keys`, with strings stripped as Codabench stores them."""
    return {key: value.strip() if isinstance(value, str) else value for key, value in entry.items() if key in keys}


def _format_value_changes(subject: str, old_values: ApiRecord, new_values: ApiRecord) -> list[str]:
    """Return a line for each key of `new_values` that differs in `old_values`. All falsy values count as equal."""
    return [
        f"{subject}, {key}: {_format_setting(old_values.get(key))} -> {_format_setting(value)}"
        for key, value in new_values.items()
        if (old_values.get(key) or None) != (value or None)
    ]


def _format_text_diff(subject: str, old_text: str, new_text: str) -> list[str]:
    """Return `subject` followed by the removed and added lines, or an empty list if no line differs."""
    hunk_lines = list(unified_diff(old_text.splitlines(), new_text.splitlines(), n=0, lineterm=""))[2:]
    changed_lines = [f"    {line}" for line in hunk_lines if not line.startswith("@@")]
    return [f"{subject}:", *changed_lines] if changed_lines else []


def _format_setting(value: object) -> str:
    if isinstance(value, datetime):
        return format_utc(value)
    return "none" if value is None else json.dumps(value, ensure_ascii=False)
