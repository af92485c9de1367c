"""The commands `validate` and `score`."""

from pathlib import Path

import click

from simpletext_bench.cli.collection_options import add_collection_options
from simpletext_bench.cli.messages import print_warnings
from simpletext_bench.cli.options import EXISTING_PATH
from simpletext_bench.cli.score_output import (
    add_score_output_options,
    check_score_output_paths,
    print_result,
    score_and_write_report,
    write_item_scores,
)
from simpletext_bench.cli.scoring_options import apply_scoring_options, group_by_option
from simpletext_bench.datasets.collection import Collection
from simpletext_bench.reports.terminal import format_verdict
from simpletext_bench.scoring.scorer import Scorer
from simpletext_bench.scoring.validation import validate_run


@click.command("validate")
@click.argument("run", type=EXISTING_PATH)
@add_collection_options(with_references=False, with_subtask_options=True)
def validate_command(run: Path, collection: Collection) -> None:
    """Check a run as the server would.

    RUN is a file, a zip or a directory. Select the data with --data, with --task and --sources, or with --subtask. No
    references are needed. The exit status is 1 if the run is rejected.
    """
    from simpletext_bench.codabench.run_conversion import find_conversion_reason

    verdict = validate_run(run, collection)
    print_warnings(verdict.warnings)
    if reason := find_conversion_reason(run, collection):
        hint = "Do not upload this file: `simpletext submit`, with the same options, sends it as JSON."
        print_warnings([f"{reason} {hint}"])
    click.echo(format_verdict(verdict))


@click.command("score")
@click.argument("run", type=EXISTING_PATH)
@add_collection_options(with_references=True, with_subtask_options=True)
@apply_scoring_options
@group_by_option
@add_score_output_options
def score_command(
    run: Path,
    collection: Collection,
    metrics: str | None,
    metric_options: dict[str, str],
    group_by: str | None,
    as_json: bool,
    report_path: Path | None,
    items_path: Path | None,
) -> None:
    """Score a run against the references.

    RUN is a file, a zip or a directory. For the simplification tasks, it may be plain text with one line for each
    source. Select the data with --data, with --task, --sources and --references, or with --subtask.
    """
    check_score_output_paths(report_path, items_path)
    collection.require_references()
    scorer = Scorer(collection, metrics, metric_options, group_by=group_by)
    verdict = validate_run(run, collection)
    result = score_and_write_report(verdict, scorer, scorer, report_path) if report_path else scorer.score(verdict)
    if items_path:
        write_item_scores(result, items_path)
    print_result(result, as_json, scorer.groups.grouping)
