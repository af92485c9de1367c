"""The options that configure scoring: metrics, tokenisation and the device."""

import functools
from typing import TYPE_CHECKING, Any

import click

from simpletext_bench.cli.options import CommandFunction, apply_decorators, parse_key_value_pairs
from simpletext_bench.metrics.neural.config import DEVICE_HELP
from simpletext_bench.text.languages import TOKENIZERS

if TYPE_CHECKING:
    from simpletext_bench.datasets.collection import Collection

_SCORING_OPTIONS = [
    click.option(
        "--metrics",
        metavar="LIST",
        help="The metrics to compute, separated by commas. `default` stands for the task's default metrics, and a "
        "score key for its metric. `simpletext metrics` lists the names.",
    ),
    click.option(
        "--option",
        "metric_options",
        metavar="METRIC.KEY=VALUE",
        multiple=True,
        callback=parse_key_value_pairs,
        help="Set an option of a metric, as in sari.variant=easse. `simpletext metrics NAME` lists them. Repeatable.",
    ),
    click.option(
        "--tokenize",
        type=click.Choice(list(TOKENIZERS)),
        help="The sacrebleu tokeniser to split texts with.  [default: depends on the language]",
    ),
    click.option(
        "--lowercase/--no-lowercase",
        default=None,
        help="Lower-case the texts for BLEU and the edit statistics too, as EASSE's command line does.",
    ),
    click.option("--device", metavar="DEVICE", help=f"{DEVICE_HELP}  [default: auto]"),
]

group_by_option = click.option(
    "--group-by",
    metavar="FIELD",
    help='Add the scores for each value of this field of the sources or references, as VALUE_KEY. "" turns the groups '
    "off.  [default: the collection's]",
)


def add_scoring_options(command: CommandFunction) -> CommandFunction:
    """Add the options that pass `metrics`, `metric_options`, `tokenize`, `lowercase` and `device` to `command`."""
    return apply_decorators(command, _SCORING_OPTIONS)


def apply_scoring_options(command: CommandFunction) -> CommandFunction:
    """Like `add_scoring_options`, but apply `tokenize`, `lowercase` and `device` to the `collection` of `command`.

    Place this decorator below `add_collection_options`.
    """

    @functools.wraps(command)
    def call_command(
        collection: "Collection", tokenize: str | None, lowercase: bool | None, device: str | None, **arguments: Any
    ) -> None:
        command(collection=collection.with_tokenization(tokenize, lowercase).with_device(device), **arguments)

    return add_scoring_options(call_command)
