"""The command `compare`."""

import json
import sys
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import click

from simpletext_bench.annotation.score_columns import add_judgement_columns
from simpletext_bench.api.comparison import run_comparison, select_test_keys, split_keys
from simpletext_bench.api.overwrite_protection import OutputType
from simpletext_bench.cli.collection_options import add_collection_options, add_eligibility_options
from simpletext_bench.cli.messages import print_message, print_notices, print_warnings
from simpletext_bench.cli.options import EXISTING_DIRECTORY, EXISTING_FILE, EXISTING_PATH, OUTPUT_DIRECTORY, json_option
from simpletext_bench.cli.output_checks import check_output_directory
from simpletext_bench.cli.scoring_options import apply_scoring_options, group_by_option
from simpletext_bench.codabench.eligibility import EligibilityCriteria
from simpletext_bench.comparison.external_columns import add_external_columns
from simpletext_bench.comparison.output import build_comparison_files, format_comparison, write_comparison_files
from simpletext_bench.comparison.output_signatures import (
    DETAILS_DIRECTORY,
    MAIN_FILES,
    TEAM_REPORTS_DIRECTORY,
    is_comparison_output,
)
from simpletext_bench.comparison.results import Comparison
from simpletext_bench.comparison.run_counts import read_counted_runs
from simpletext_bench.comparison.tables import build_comparison_json, check_column_keys
from simpletext_bench.datasets.collection import Collection
from simpletext_bench.errors import InputError, format_value
from simpletext_bench.scoring.scorer import Scorer

_COMPARISON_OUTPUT = OutputType("a part of a comparison", is_comparison_output)


def _parse_seeds(context: click.Context, option: click.Parameter, pairs: tuple[str, ...]) -> dict[str, list[str]]:
    patterns: dict[str, list[str]] = {}
    for pair in pairs:
        system, _, runs = pair.partition("=")
        if not system.strip() or not split_keys(runs):
            raise click.BadParameter(f"expected {option.metavar}, got {format_value(pair)}.")
        patterns.setdefault(system.strip(), []).extend(split_keys(runs))
    return patterns


@click.command("compare")
@click.argument("runs", type=EXISTING_PATH, nargs=-1, required=True)
@add_collection_options(with_references=True, with_subtask_options=True)
@apply_scoring_options
@group_by_option
@click.option(
    "--view",
    type=click.Choice(["scores", "published"]),
    default="scores",
    show_default=True,
    help="`scores` covers all items with references. `published` covers only those that each run has predictions for, "
    "as in the track's overview papers.",
)
@click.option("--primary", metavar="KEY", help="The column to rank and test on.  [default: the task's]")
@click.option(
    "--columns",
    "column_list",
    metavar="LIST",
    help="The columns of the results table, separated by commas: score keys, team, level, runs, interval, a tested "
    "score's KEY_interval or, with --subtask, the keys of the fact sheet.",
)
@click.option(
    "--scores",
    "score_paths",
    type=EXISTING_FILE,
    multiple=True,
    help="A table of another tool's scores by item and run. Each score becomes a column. Repeatable.",
)
@click.option(
    "--lower-is-better",
    metavar="LIST",
    multiple=True,
    help="The names of those --scores for which lower values are better, separated by commas.",
)
@click.option(
    "--allow-gaps", is_flag=True, help="Accept --scores that lack some of a run's items, and average the rest."
)
@click.option(
    "--seeds",
    metavar="SYSTEM=RUNS",
    multiple=True,
    callback=_parse_seeds,
    help="Report these runs as one system, with their mean and standard deviation. RUNS are run ids or file names, "
    "separated by commas and with wildcards, as in 'ours=ours_seed*'. Repeatable.",
)
@click.option(
    "--tests",
    metavar="LIST",
    multiple=True,
    help="The scores that get intervals and tests besides the primary one, separated by commas.  "
    "[default: those of --scores]",
)
@click.option("--level", metavar="NAME", help="Rank only the runs of this level, such as sentence.")
@click.option("--common", is_flag=True, help="Score only the items that every ranked run has predictions for.")
@click.option(
    "--within",
    type=EXISTING_DIRECTORY,
    multiple=True,
    help="Score only the items that are also in this collection. Repeatable.",
)
@click.option(
    "--without",
    type=EXISTING_DIRECTORY,
    multiple=True,
    help="Exclude the items that are also in this collection. Repeatable.",
)
@click.option(
    "--min-answered",
    type=click.FloatRange(0, 1),
    default=0.5,
    show_default=True,
    help="With --common or --view published, rank only the runs that have predictions for at least this proportion of "
    "the items with references. With judgements or --allow-gaps, values for this proportion of the items of the "
    "run with the most.",
)
@click.option(
    "--max-runs",
    type=click.IntRange(min=1),
    metavar="N",
    help="Keep only each team's best N runs, or the N that `results` in the settings of --subtask selects.",
)
@click.option(
    "--teams",
    type=EXISTING_FILE,
    help="A table with the columns run_id and team, for runs whose id does not name their team. It overrides the "
    "settings' teams.",
)
@add_eligibility_options
@click.option(
    "--with-counts",
    type=EXISTING_DIRECTORY,
    multiple=True,
    help="The output directory of another subtask's comparison, whose runs are added to the table of run counts by "
    "team. Requires -o. Repeatable.",
)
@json_option
@click.option("-o", "--output", type=OUTPUT_DIRECTORY, help="A directory for the tables, plots and teams' reports.")
def compare_command(
    runs: tuple[Path, ...],
    collection: Collection,
    metrics: str | None,
    metric_options: dict[str, str],
    group_by: str | None,
    column_list: str | None,
    score_paths: tuple[Path, ...],
    lower_is_better: tuple[str, ...],
    allow_gaps: bool,
    tests: tuple[str, ...],
    with_counts: tuple[Path, ...],
    criteria: EligibilityCriteria,
    as_json: bool,
    output: Path | None,
    **ranking_options: Any,
) -> None:
    """Rank runs, with confidence intervals and significance tests.

    RUNS are files, directories of files, the output directory of `collect`, or Codabench's bulk download. Invalid,
    failed and late runs are excluded and reported. With --subtask, `results` in the settings decides the teams and
    which runs count. The exit status is 1 if no run can be scored.
    """
    if output:
        _check_comparison_directory(output, MAIN_FILES)
    elif with_counts:
        raise click.UsageError("--with-counts requires -o, which writes the table of counts.")
    if output and output.resolve() in map(Path.resolve, with_counts):
        raise click.UsageError("--with-counts must name another subtask's output directory, got the same one as -o.")
    scorer = Scorer(collection, metrics, metric_options, group_by=group_by)
    scorer = add_external_columns(scorer, score_paths, split_keys(lower_is_better), allow_gaps)
    test_keys = select_test_keys(tests or None, scorer)
    other_subtasks_runs = read_counted_runs(with_counts)
    column_keys = list(dict.fromkeys((column_list or "").replace(",", " ").split()))
    scorer = add_judgement_columns(scorer, column_keys, ranking_options["level"])
    question_keys = list(criteria.subtask.fact_sheet) if criteria.subtask else []
    if ranking_options["view"] == "scores":  # The published view's columns are known only once a run is scored.
        check_column_keys(column_keys, [spec.key for spec in scorer.columns], scorer, question_keys, test_keys)

    comparison, public_comparison = run_comparison(
        runs,
        scorer,
        criteria,
        score_tables=score_paths,
        tests=test_keys,
        is_parallel=True,
        with_details=output is not None,
        **ranking_options,
    )
    _print_diagnostics(comparison)
    if as_json or not comparison.entries or not comparison.options.has_rules:  # Otherwise a table lists them.
        for rejected_run in comparison.rejected:
            print_message(f"Excluded {rejected_run.file}: {rejected_run.reason}")
    if comparison.entries:
        check_column_keys(column_keys, comparison.score_keys, scorer, question_keys, test_keys)
    if as_json:
        click.echo(json.dumps(build_comparison_json(comparison), indent=1, allow_nan=False))
    if not comparison.entries:
        print_message("No run could be scored.")
        sys.exit(1)
    if output:
        files = build_comparison_files(comparison, public_comparison, column_keys, other_subtasks_runs)
        _check_comparison_directory(output, files)
        write_comparison_files(output, files)
    if not as_json:
        click.echo(format_comparison(comparison, column_keys))


def _print_diagnostics(comparison: Comparison) -> None:
    """Print the notices and warnings of `comparison`. A warning that every run has is printed once."""
    print_notices(comparison.notices)
    run_counts = Counter(warning for entry in comparison.entries for warning in set(entry.result.warnings))
    common_warnings = sorted(warning for warning, count in run_counts.items() if count == len(comparison.entries) > 1)
    print_warnings(f"every run: {warning}" for warning in common_warnings)
    for entry in comparison.entries:
        print_warnings(
            f"{entry.name}: {warning}" for warning in entry.result.warnings if warning not in common_warnings
        )


def _check_comparison_directory(output_directory: Path, file_names: Iterable[str]) -> None:
    for directory in (output_directory / DETAILS_DIRECTORY, output_directory / TEAM_REPORTS_DIRECTORY):
        if directory.exists() and not directory.is_dir():
            raise InputError(f"{directory} must be a directory, but is a file. Choose another output directory.")
    check_output_directory(output_directory, dict.fromkeys(file_names, _COMPARISON_OUTPUT))
