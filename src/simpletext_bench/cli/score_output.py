"""The outputs that `score` and `lines` share: the printed result, the HTML report and the item scores."""

import json
from pathlib import Path

import click

from simpletext_bench.cli.messages import print_warnings
from simpletext_bench.cli.options import OUTPUT_FILE, CommandFunction, apply_decorators, json_option
from simpletext_bench.filesystem import write_file
from simpletext_bench.reports.terminal import build_result_json, format_result
from simpletext_bench.scoring.groups import Grouping
from simpletext_bench.scoring.result import DetailLevel, Result
from simpletext_bench.scoring.scorer import Scorer
from simpletext_bench.scoring.validation import Verdict

_OUTPUT_OPTIONS = [
    json_option,
    click.option(
        "--report",
        "report_path",
        type=OUTPUT_FILE,
        help="Also write an HTML report to this file, with the trivial baselines' scores and the items.",
    ),
    click.option(
        "--items",
        "items_path",
        type=OUTPUT_FILE,
        help="Also write each item's scores, flags and texts to this .csv, .json or .xlsx file.",
    ),
]


def add_score_output_options(command: CommandFunction) -> CommandFunction:
    """Add the options that pass `as_json`, `report_path` and `items_path` to `command`."""
    return apply_decorators(command, _OUTPUT_OPTIONS)


def check_score_output_paths(report_path: Path | None, items_path: Path | None) -> None:
    if not report_path and not items_path:
        return
    from simpletext_bench.cli.output_checks import ITEM_SCORES_OUTPUT, RUN_REPORT_OUTPUT, check_output_path
    from simpletext_bench.reports.item_scores import check_item_scores_suffix

    if report_path and items_path and report_path.resolve() == items_path.resolve():
        raise click.UsageError("--report and --items name the same file.")
    if report_path:
        check_output_path(report_path, RUN_REPORT_OUTPUT)
    if items_path:
        check_item_scores_suffix(items_path.name)
        check_output_path(items_path, ITEM_SCORES_OUTPUT)


def score_and_write_report(verdict: Verdict, scorer: Scorer, floor_scorer: Scorer | None, report_path: Path) -> Result:
    """Score the run of `verdict`, and write its report. `floor_scorer`, if given, scores the trivial baselines."""
    from simpletext_bench.baselines.runner import compute_floor
    from simpletext_bench.reports.html import render_run_report
    from simpletext_bench.reports.sections import build_scored_section

    floor = compute_floor(floor_scorer) if floor_scorer else None
    section = build_scored_section(verdict, scorer, floor, DetailLevel.ITEMS)
    write_file(report_path, render_run_report([section]))
    return section.result


def write_item_scores(result: Result, items_path: Path) -> None:
    from simpletext_bench.reports.item_scores import serialize_item_scores

    write_file(items_path, serialize_item_scores(items_path.name, result.to_rows()))


def print_result(result: Result, as_json: bool, grouping: Grouping | None = None) -> None:
    print_warnings(result.warnings)
    if as_json:
        click.echo(json.dumps(build_result_json(result), indent=1, allow_nan=False))
    else:
        click.echo(format_result(result, grouping))
