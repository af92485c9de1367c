"""The commands `pool` and `agreement`."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from simpletext_bench.cli.collection_options import add_collection_options, add_eligibility_options, find_collected_runs
from simpletext_bench.cli.options import (
    EXISTING_FILE,
    EXISTING_PATH,
    OUTPUT_FILE,
    create_column_option,
    json_option,
    parse_key_value_pairs,
)
from simpletext_bench.cli.scoring_options import add_scoring_options
from simpletext_bench.datasets.collection import Collection
from simpletext_bench.errors import escape_control_characters, format_count
from simpletext_bench.reports.tables import build_histogram_table, format_text_table

if TYPE_CHECKING:
    from simpletext_bench.annotation.coefficients import MeasurementLevel
    from simpletext_bench.api.annotation import MergeSummary
    from simpletext_bench.codabench.eligibility import EligibilityCriteria

# The options of `pool` that apply only to writing the sheets of RUNS.
_SHEET_OPTIONS = ("judges", "overlap", "sample", "seed", "again", "by", "submissions", "deadline")


@click.command("pool")
@click.argument("runs", type=EXISTING_PATH, nargs=-1)
@add_collection_options(with_references=True, with_subtask_options=True)
@add_eligibility_options
@click.option("--judges", metavar="NAMES", help="The judges' names, separated by commas. Each gets a sheet.")
@click.option(
    "--overlap",
    type=click.FloatRange(0, 1),
    default=0.2,
    show_default=True,
    help="With --judges, the proportion of the rows that all judges get.",
)
@click.option(
    "--sample",
    type=click.IntRange(min=1),
    help="The number of items to take from each run.  [default: 50 for whole texts, 10 with --by, otherwise all]",
)
@click.option(
    "--seed",
    type=int,
    default=0,
    show_default=True,
    help="The random seed for the sample, the order of the rows and their assignment to judges.",
)
@click.option("--by", type=click.Choice(["sentence"]), help="Write a row for each sentence of sentence-level runs.")
@click.option("--judged-only", is_flag=True, help="Exclude the items without references.")
@click.option("--again", is_flag=True, help="Also include the predictions that already have a judgement.")
@click.option(
    "--merge", "filled_sheets", type=EXISTING_FILE, multiple=True, help="A filled sheet to merge. Repeatable."
)
@click.option("--judge", metavar="NAME", default="", help="With --merge, the judge of the rows that name none.")
@click.option(
    "--disagreements", is_flag=True, help="Write the predictions that judges disagree on, as a sheet for adjudication."
)
@click.option(
    "-o",
    "--output",
    type=OUTPUT_FILE,
    help="The sheet to write: .xlsx, .csv or .tsv. With --merge, a new file that receives the judgements instead of "
    "the collection.",
)
def pool_command(
    runs: tuple[Path, ...],
    collection: Collection,
    filled_sheets: tuple[Path, ...],
    judge: str,
    disagreements: bool,
    output: Path | None,
    judges: str | None,
    **pool_options: Any,
) -> None:
    """Write sheets of predictions for judges, or merge filled ones.

    With RUNS and -o, write the runs' pooled predictions to a sheet. RUNS are files, directories of files, the output
    directory of `collect`, or Codabench's bulk download. With --subtask, the default is its collected runs.

    With --merge, add the judgements of filled sheets to the collection of --data or --subtask.

    With --disagreements and -o, write a sheet for adjudication.
    """
    from simpletext_bench.api.annotation import (
        merge_into_collection,
        merge_into_file,
        write_adjudication_sheet,
        write_pool_sheets,
    )

    context = click.get_current_context()
    if context.params["subtask"] and not (runs or filled_sheets or disagreements or (runs := find_collected_runs())):
        raise click.UsageError("--subtask has no collected runs. Run `simpletext collect` first, or pass RUNS.")
    if context.params["phase"] and not (runs or context.params["subtask"]):
        raise click.UsageError("--phase requires RUNS or --subtask.")
    if [bool(runs), bool(filled_sheets), disagreements].count(True) != 1 or not (filled_sheets or output):
        raise click.UsageError("Pass RUNS and -o to write a sheet, --merge to merge one, or --disagreements and -o.")
    sheet_options = [
        name for name in _SHEET_OPTIONS if context.get_parameter_source(name) is ParameterSource.COMMANDLINE
    ]
    if sheet_options and not runs:
        raise click.UsageError(f"--{sheet_options[0]} requires RUNS.")
    if judge and not filled_sheets:
        raise click.UsageError("--judge requires --merge. To assign sheets to judges, use --judges.")
    if "overlap" in sheet_options and "judges" not in sheet_options:
        raise click.UsageError("--overlap requires --judges.")

    if filled_sheets and output:
        _print_merge_summary(merge_into_file(filled_sheets, collection, output, judge))
    elif filled_sheets:
        directory = collection.setup.directory if context.params["subtask"] else context.params["data"]
        if directory is None:
            raise click.UsageError("--merge requires --data, the collection to write into, or -o.")
        _print_merge_summary(merge_into_collection(filled_sheets, directory, judge))
    elif output and disagreements:
        if row_count := write_adjudication_sheet(collection, output):
            click.echo(f"{output}: {format_count(row_count, 'row')} to adjudicate")
        else:
            click.echo("There is no open disagreement, so no sheet was written.")
    elif output:
        judge_names = [] if judges is None else judges.split(",")
        for sheet in write_pool_sheets(runs, collection, output, judges=judge_names, **pool_options):
            columns = ", ".join(sheet.aspect_names)
            click.echo(f"{sheet.path}: {format_count(sheet.row_count, 'row')} to judge, in the columns {columns}")


@click.command("agreement")
@click.argument("runs", type=EXISTING_PATH, nargs=-1)
@add_collection_options(with_references=True, is_optional=True, with_subtask_options=True, with_column_option=False)
@add_eligibility_options
@add_scoring_options
@click.option(
    "--ratings",
    "ratings_path",
    type=EXISTING_FILE,
    help="A table of external ratings, to use instead of the collection's judgements.",
)
@click.option(
    "--scores",
    "scores_path",
    type=EXISTING_FILE,
    help="A table of metric values for the predictions in --ratings, to use instead of scoring with a collection.",
)
@create_column_option(
    "Read FIELD from the column named HEADER in --ratings or --scores. FIELD is item, run, judge, source, output, "
    "aspect or rating. Repeatable."
)
@click.option(
    "--where",
    metavar="HEADER=VALUE",
    multiple=True,
    callback=parse_key_value_pairs,
    help="Read only the rows of --ratings and --scores that have VALUE in the column HEADER. Repeatable.",
)
@click.option("--aspects", metavar="LIST", help="The aspects of --ratings to use, separated by commas.  [default: all]")
@click.option(
    "--judge-columns",
    metavar="LIST",
    help="The columns of --ratings that each hold one judge's ratings, separated by commas.",
)
@click.option(
    "--levels",
    metavar="LIST",
    help="The labels of a verbal scale in --ratings, from lowest to highest, separated by commas.",
)
@click.option(
    "--scale",
    type=click.Choice(["ordinal", "interval", "nominal"]),
    help="The level of measurement for Krippendorff's alpha.  [default: ordinal for grades, otherwise nominal]",
)
@click.option(
    "--by",
    type=click.Choice(["sentence"]),
    help="Use the judgements of sentences, if the collection also has some of whole documents.",
)
@json_option
def agreement_command(
    runs: tuple[Path, ...],
    collection: Collection | None,
    criteria: "EligibilityCriteria",
    tokenize: str | None,
    lowercase: bool | None,
    device: str | None,
    metrics: str | None,
    metric_options: dict[str, str],
    ratings_path: Path | None,
    scores_path: Path | None,
    columns: dict[str, str],
    where: dict[str, str],
    aspects: str | None,
    judge_columns: str | None,
    levels: str | None,
    scale: "MeasurementLevel | None",
    by: str | None,
    as_json: bool,
) -> None:
    """Measure agreement among judges, and of metrics with judges.

    The judgements are those that `pool --merge` added to the collection, or those in --ratings. With RUNS, also
    correlate the runs' scores with their mean ratings. With --subtask, the default is its collected runs.
    """
    from simpletext_bench.annotation.agreement_report import build_agreement_json, format_agreement
    from simpletext_bench.api.agreement import ExternalRatingsConfig, evaluate_agreement

    if not ratings_path and (scores_path or columns or where or aspects or judge_columns or levels):
        raise click.UsageError(
            "--scores, --column, --where, --aspects, --judge-columns and --levels require --ratings."
        )
    if ratings_path and by:
        raise click.UsageError(
            "--by selects among the collection's judgements, so it cannot be combined with --ratings."
        )
    if not (runs or ratings_path):
        runs = find_collected_runs()
    if not collection and (runs or metric_options or tokenize or lowercase or device or (metrics and not scores_path)):
        raise click.UsageError("RUNS and the scoring options require a collection. Pass --data.")
    if not runs and (criteria.submission_lists or criteria.phase or criteria.deadline):
        raise click.UsageError("--submissions, --phase and --deadline require RUNS.")
    if collection and scores_path:
        raise click.UsageError("Metric values come from either --scores or a collection, got both.")
    external_ratings = None
    if ratings_path:
        external_ratings = ExternalRatingsConfig(
            ratings_path,
            scores_path,
            columns,
            where,
            aspects=_split_names(aspects),
            judge_columns=_split_names(judge_columns),
            levels=_split_names(levels),
        )
    agreements = evaluate_agreement(
        collection and collection.with_tokenization(tokenize, lowercase).with_device(device),
        runs,
        external=external_ratings,
        criteria=criteria,
        metrics=_split_names(metrics),
        metric_options=metric_options,
        scale=scale,
        by=by,
    )
    click.echo(json.dumps(build_agreement_json(agreements), indent=1) if as_json else format_agreement(agreements))


def _print_merge_summary(summary: "MergeSummary") -> None:
    other_counts = {
        "corrected": summary.corrected_count,
        "merged before": summary.previously_merged_count,
        "left empty": summary.empty_count,
    }
    counts = [format_count(summary.new_count, "new judgement")]
    counts += [f"{count:,} {label}" for label, count in other_counts.items() if count]
    click.echo(escape_control_characters(f"{' and '.join(map(str, summary.output_paths))}: {', '.join(counts)}"))
    if summary.disagreement_count:
        rule = f"The references aggregate them: {summary.aggregation_rule}. " if summary.aggregation_rule else ""
        click.echo(
            f"The judges disagree on {format_count(summary.disagreement_count, 'prediction')}. {rule}"
            "`pool --disagreements` writes them out for adjudication."
        )
    for title, histogram in summary.histograms.items():
        if any(histogram.values()):
            click.echo(f"\n{format_text_table(build_histogram_table(title, histogram))}")


def _split_names(comma_separated: str | None) -> list[str]:
    return [name.strip() for name in (comma_separated or "").split(",") if name.strip()]
