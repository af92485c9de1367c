"""Verdicts, warnings and results as the commands and the server's programs print them."""

from collections.abc import Iterable
from dataclasses import asdict
from itertools import batched
from typing import Any

from simpletext_bench.errors import escape_control_characters, format_for_command_line, format_value
from simpletext_bench.reports.tables import build_score_table, format_text_table
from simpletext_bench.scoring.groups import Grouping
from simpletext_bench.scoring.result import Result
from simpletext_bench.scoring.validation import Verdict

_MAX_GROUPS_PER_TABLE = 6


def format_verdict(verdict: Verdict) -> str:
    return f"The run {format_value(verdict.run_id)} is valid for {verdict.task}. Coverage: {verdict.coverage:.4f}"


def format_warnings(warnings: Iterable[str]) -> str:
    return "".join(f"Warning: {format_for_command_line(warning)}\n" for warning in warnings)


def build_result_json(result: Result) -> dict[str, Any]:
    """Return the object that `--json` prints for `result`. Its warnings name command-line options."""
    return asdict(result) | {"warnings": list(map(format_for_command_line, result.warnings))}


def format_result(result: Result, grouping: Grouping | None = None) -> str:
    """Format the overall scores of `result`, followed by those of the groups in `grouping`."""
    grouping = grouping or Grouping()
    overall_views = {name: grouping.split_scores(scores)[0] for name, scores in result.views.items()}
    table = format_text_table(build_score_table(overall_views), right_align=True)
    parts = [f"Run {format_value(result.run_id)}", table, *_format_group_tables(result, grouping), result.signature]
    return "\n\n".join(parts).rstrip()


def _format_group_tables(result: Result, grouping: Grouping) -> list[str]:
    """Return tables with a column per group. A published figure has a row only if it differs for some group."""
    (_, scores_by_group), (_, published_by_group) = map(grouping.split_scores, (result.scores, result.published))
    differing_keys = {
        key
        for group, scores in scores_by_group.items()
        for key, score in published_by_group.get(group, {}).items()
        if score != scores.get(key)
    }
    columns = {
        group.key: scores
        | {
            f"{key} (published)": score
            for key, score in published_by_group.get(group, {}).items()
            if key in differing_keys
        }
        for group, scores in scores_by_group.items()
    }
    tables = []
    for batch in batched(columns.items(), _MAX_GROUPS_PER_TABLE):
        cells = build_score_table(dict(batch))
        cells[0][0] = f"By {escape_control_characters(grouping.field_name)}"
        tables.append(format_text_table(cells, right_align=True))
    return tables
