"""The command `lines`."""

from dataclasses import replace
from pathlib import Path

import click

from simpletext_bench.cli.line_files import (
    LINE_FILE,
    MultiReferenceCommand,
    references_option,
    resolve_line_inputs,
    sources_option,
)
from simpletext_bench.cli.score_output import (
    add_score_output_options,
    check_score_output_paths,
    print_result,
    score_and_write_report,
    write_item_scores,
)
from simpletext_bench.cli.scoring_options import add_scoring_options
from simpletext_bench.datasets.collection import Collection
from simpletext_bench.metrics.neural.config import InferenceConfig, parse_device
from simpletext_bench.scoring.lines import ParallelTexts, drop_coverage, prepare_line_scoring, read_parallel_texts
from simpletext_bench.scoring.scorer import Scorer
from simpletext_bench.tasks.config import CollectionConfig
from simpletext_bench.text.languages import Language


@click.command("lines", cls=MultiReferenceCommand)
@click.argument("output", type=LINE_FILE)
@sources_option
@references_option
@click.option(
    "--language",
    default="en",
    show_default=True,
    metavar="CODE",
    help="The language of the texts, which selects the tokeniser and the readability formula.",
)
@add_scoring_options
@add_score_output_options
def lines_command(
    output: Path,
    sources: Path,
    references: tuple[Path, ...],
    language: str,
    tokenize: str | None,
    lowercase: bool | None,
    device: str | None,
    metrics: str | None,
    metric_options: dict[str, str],
    as_json: bool,
    report_path: Path | None,
    items_path: Path | None,
) -> None:
    """Score line-aligned plain text, as EASSE does.

    OUTPUT is the system's output, with one prediction for each line of --sources. At most one file may be -, for
    standard input. Without --references, only the scores that need no references are computed.
    """
    check_score_output_paths(report_path, items_path)
    Language(language, tokenize)  # Reject an invalid code before any file is read.
    prediction_lines, source_lines, *reference_lines = resolve_line_inputs(output, sources, *references)
    texts = read_parallel_texts(source_lines, reference_lines or None)
    config = CollectionConfig(
        language, tokenize=tokenize, lowercase=bool(lowercase), inference=InferenceConfig(parse_device(device))
    )
    scorer, verdict = prepare_line_scoring(prediction_lines, texts, config, metrics, metric_options)
    if report_path:
        floor_scorer = Scorer(_build_floor_collection(texts, config), metrics, metric_options) if references else None
        result = drop_coverage(score_and_write_report(verdict, scorer, floor_scorer, report_path))
    else:
        result = drop_coverage(scorer.score(verdict))
    if items_path:
        write_item_scores(result, items_path)
    # Every line has a prediction, so the published view would repeat the scores in the table.
    print_result(result if as_json else replace(result, published={}), as_json)


def _build_floor_collection(texts: ParallelTexts, config: CollectionConfig) -> Collection:
    """Return `texts` as a collection with tables and ids, which the trivial baselines require."""
    from simpletext_bench.datasets.storage import create_collection
    from simpletext_bench.importers.line_files import LINES_TASK, build_line_tables

    collection = create_collection(LINES_TASK, build_line_tables(texts), language=config.language)
    return collection.with_tokenization(config.tokenize, config.lowercase).with_device(config.inference.device)
