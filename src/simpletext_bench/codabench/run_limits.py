"""The limit on each team's runs, as far as it needs no scores. Ranking applies `select: best`."""

from collections import defaultdict
from collections.abc import Mapping

from simpletext_bench.codabench.result_rules import SELECT_BEST, SELECT_FIRST, ResultRules, normalize_name
from simpletext_bench.codabench.run_discovery import compute_content_digest
from simpletext_bench.comparison.batch import RunFile
from simpletext_bench.errors import InputError, format_count, format_value
from simpletext_bench.scalars import parse_boolean

type IndexedFiles = Mapping[int, RunFile]


def find_superseded_runs(files: IndexedFiles, rules: ResultRules, subtask: str) -> dict[int, str]:
    """Return the reason why each of `files` does not count, by index. `files` are valid, eligible and official."""
    files_by_team: defaultdict[str | None, dict[int, RunFile]] = defaultdict(dict)
    for index, file in files.items():
        files_by_team[file.team][index] = file
    return {
        index: reason
        for team_files in files_by_team.values()
        for index, reason in _limit_team_runs(team_files, rules, subtask).items()
    }


def _limit_team_runs(files: IndexedFiles, rules: ResultRules, subtask: str) -> dict[int, str]:
    reasons, candidates, qualifier = {}, dict(files), ""
    if rules.checkbox_key and (marked_files := _select_marked_runs(files, rules.checkbox_key)):
        reasons = dict.fromkeys(files.keys() - marked_files.keys(), "The team marked other runs as those that count.")
        candidates, qualifier = marked_files, "marked "
    if rules.max_runs is None or len(candidates) == 1:
        return reasons

    upload_order = _sort_by_upload(candidates)
    is_first_preferred = rules.select in (SELECT_FIRST, SELECT_BEST)
    indices_by_content: dict[tuple[str, str], int] = {}
    for index in (upload_order or list(candidates))[:: 1 if is_first_preferred else -1]:
        file = files[index]
        content_key = compute_content_digest(file.path, subtask), normalize_name(file.origin.run_name)
        if (original_index := indices_by_content.setdefault(content_key, index)) != index:
            original_id = files[original_index].origin.submission_id
            reasons[index] = (
                f"The team sent the same file {f'as submission {original_id}' if original_id else 'twice'}."
            )

    surplus_indices = list(indices_by_content.values())[rules.max_runs :]
    if rules.select == SELECT_BEST or not surplus_indices:
        return reasons
    if upload_order is None:
        raise InputError(
            f"`results.select` is {rules.select}, which requires the upload time of each run of the team "
            f"{format_value(files[surplus_indices[0]].team)}. Pass the output of `simpletext collect`, or "
            "`submissions=`."
        )
    run_description = f"{'earlier' if is_first_preferred else 'later'} {qualifier}run"
    reason = f"The team has {format_count(rules.max_runs, run_description)}, which is the limit."
    return reasons | dict.fromkeys(surplus_indices, reason)


def _select_marked_runs(files: IndexedFiles, checkbox_key: str) -> dict[int, RunFile]:
    for file in files.values():
        if file.origin.fact_sheet is None and len(files) > 1:
            raise InputError(
                f"`results.select` is {checkbox_key}, which requires the fact sheet of {file.name}. "
                "Pass the output of `simpletext collect`."
            )
    return {index: file for index, file in files.items() if parse_boolean(file.origin.get_answer(checkbox_key))}


def _sort_by_upload(files: IndexedFiles) -> list[int] | None:
    """Return the indices of `files`, the earliest upload first, or None if that order is unknown.

    Codabench's ids ascend, so they order the runs of one second, and those of a bulk download, which has no times.
    """
    origins = {index: file.origin for index, file in files.items()}
    if all(origin.uploaded for origin in origins.values()):
        return sorted(origins, key=lambda index: (origins[index].uploaded, origins[index].submission_id or 0))
    if all(origin.submission_ids for origin in origins.values()):
        return sorted(origins, key=lambda index: origins[index].submission_ids)
    return None
