"""Parsing of arguments that name line-aligned files: several after one --references, and `-` for standard input."""

import re
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import override

import click

from simpletext_bench.formats.lines import LineFile, LinesInput, decode_lines
from simpletext_bench.formats.text import MAX_BYTES, check_size

LINE_FILE = click.Path(exists=True, dir_okay=False, allow_dash=True, path_type=Path)
_REFERENCES_FLAG = "--references"
_STANDARD_INPUT_NAME = "stdin"

sources_option = click.option(
    "--sources", type=LINE_FILE, required=True, help="A text file with one source on each line."
)
references_option = click.option(
    _REFERENCES_FLAG,
    type=LINE_FILE,
    multiple=True,
    metavar="FILE...",
    help="One or more text files, each with one reference for each line of --sources.",
)


class MultiReferenceCommand(click.Command):
    """Accepts several files after one --references, as a shell glob produces them.

    If the command's positional argument is otherwise missing, the last of those files is taken for it.
    """

    @override
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        extra_indices = _find_extra_reference_indices(args)
        if extra_indices and not ctx.resilient_parsing:
            other_arguments = [argument for index, argument in enumerate(args) if index not in extra_indices]
            values, _, _ = self.make_parser(ctx).parse_args(other_arguments)
            positional_values = [
                values.get(parameter.name or "") for parameter in self.params if isinstance(parameter, click.Argument)
            ]
            if any(not isinstance(value, str) for value in positional_values):
                _check_output_not_named_like_references(ctx, args, output_index=extra_indices.pop())
            _check_references_distinct(ctx, args, extra_indices, [values.get("sources"), *positional_values])
        expanded_arguments = []
        for index, argument in enumerate(args):
            expanded_arguments += [_REFERENCES_FLAG, argument] if index in extra_indices else [argument]
        return super().parse_args(ctx, expanded_arguments)


def resolve_line_inputs(*paths: Path) -> list[LinesInput]:
    """Return `paths`, with the lines of standard input in place of `-`."""
    if [str(path) for path in paths].count("-") > 1:
        raise click.UsageError("Only one file can be -, the standard input.")
    return [_read_standard_input() if str(path) == "-" else path for path in paths]


def _read_standard_input() -> LineFile:
    content = sys.stdin.buffer.read(MAX_BYTES + 1)
    check_size(_STANDARD_INPUT_NAME, len(content))
    return decode_lines(_STANDARD_INPUT_NAME, content)


def _find_extra_reference_indices(arguments: Sequence[str]) -> list[int]:
    """Return the indices of the `arguments` that follow the first value of a --references, up to the next option."""
    indices: list[int] = []
    next_index = None  # the index at which another reference file may stand
    for index, argument in enumerate(arguments):
        if argument == _REFERENCES_FLAG:
            next_index = index + 2
        elif argument.startswith(f"{_REFERENCES_FLAG}="):
            next_index = index + 1
        elif index == next_index and (argument == "-" or not argument.startswith("-")):
            indices.append(index)
            next_index = index + 1
    return indices


def _check_output_not_named_like_references(
    context: click.Context, arguments: Sequence[str], output_index: int
) -> None:
    """Reject an output whose name differs from those of the two preceding files only in digits.

    The user has probably omitted the output, and the last reference file would be scored instead.
    """
    names = arguments[max(output_index - 2, 0) : output_index + 1]
    if len({re.sub(r"\d+", "", name) for name in names}) == 1:
        raise click.UsageError(
            f"Missing OUTPUT: {arguments[output_index]} is named like the references. "
            "If it is the output, put it first.",
            context,
        )


def _check_references_distinct(
    context: click.Context, arguments: Sequence[str], extra_indices: list[int], other_files: list[object]
) -> None:
    """Reject a reference file that is among `other_files`, as after too wide a glob. It would inflate the scores."""
    other_paths = {Path(file).resolve() for file in other_files if isinstance(file, str) and file != "-"}
    for index in {*extra_indices, *(extra_index - 1 for extra_index in extra_indices)}:
        if Path(arguments[index]).resolve() in other_paths:
            message = f"{_REFERENCES_FLAG} includes {arguments[index]}, which is the sources or the output."
            raise click.UsageError(message, context)
