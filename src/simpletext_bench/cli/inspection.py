"""The command `inspect`."""

from pathlib import Path

import click

from simpletext_bench.api.inspection import write_inspection
from simpletext_bench.cli.collection_options import add_collection_options
from simpletext_bench.cli.messages import print_warnings
from simpletext_bench.cli.options import EXISTING_PATH, OUTPUT_FILE
from simpletext_bench.cli.scoring_options import apply_scoring_options, group_by_option
from simpletext_bench.datasets.collection import Collection
from simpletext_bench.scoring.scorer import Scorer


@click.command("inspect")
@click.argument("runs", type=EXISTING_PATH, nargs=-1, required=True)
@add_collection_options(with_references=True, with_subtask_options=True)
@apply_scoring_options
@group_by_option
@click.option("-o", "--output", type=OUTPUT_FILE, required=True, help="The HTML file to write.")
def inspect_command(
    runs: tuple[Path, ...],
    collection: Collection,
    metrics: str | None,
    metric_options: dict[str, str],
    group_by: str | None,
    output: Path,
) -> None:
    """Write a page for error analysis of one or more runs.

    RUNS are files or directories of files. The page shows each item's source, references and predictions side by side,
    with scores, flags, search and filters, and where one run beats another. It loads nothing from the network. It holds
    the references, so do not give it to participants while those are secret.
    """
    print_warnings(write_inspection(runs, Scorer(collection, metrics, metric_options, group_by=group_by), output))
    click.echo(f"Wrote {output}, which holds the references.")
