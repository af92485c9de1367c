"""Generate the manual's reference pages from the commands, docstrings, tasks and metrics."""

import inspect
import re
import textwrap
from collections import Counter
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

import click
from click.testing import CliRunner

import simpletext_bench
from simpletext_bench import cli, plugin

REFERENCE_DIRECTORY = Path(__file__).parents[1] / "docs" / "reference"
_PUBLIC_MEMBERS = {
    "Collection": ["reference_texts"],
    "Result": ["items", "to_rows", "to_pandas"],
    "Scorer": ["score", "columns", "primary", "signature"],
    "TextScorer": ["corpus", "each", "signature"],
    "Ranking": ["to_pandas", "to_latex"],
    "ItemBatch": ["get_field"],
}
_MIN_COMMANDS_FOR_SHARED_OPTION = 3
_DOCSTRING_SECTION = re.compile(
    r"^(Args|Attributes|Returns|Raises|Examples?):\n((?:(?: {4}.*)?(?:\n|$))+)", re.MULTILINE
)


@cache
def generate_pages() -> dict[str, str]:
    """Return the Markdown of each generated page, by file name."""
    return {
        "cli.md": render_cli_page(),
        "python.md": render_python_page(),
        "tasks.md": CliRunner().invoke(cli.simpletext, ["tasks", "--markdown"], catch_exceptions=False).stdout,
        "metrics.md": CliRunner().invoke(cli.simpletext, ["metrics", "--markdown"], catch_exceptions=False).stdout,
    }


def render_cli_page() -> str:
    """Return the command reference. An option that several commands share is described once, at the end."""
    contexts = list(_iter_subcommand_contexts(cli.simpletext.make_context("simpletext", [], resilient_parsing=True)))
    command_counts = Counter(record for context in contexts for record in _list_option_records(context))
    # Only the commonest record of each flag is shared, so that a flag identifies its row.
    shared_records = {
        _get_long_flag(record): record
        for record, count in reversed(command_counts.most_common())
        if count >= _MIN_COMMANDS_FOR_SHARED_OPTION
    }
    blocks = ["# Command line", "This page is generated from `simpletext --help` by `make docs`."]
    previous_shared_flags: list[str] = []
    for context in contexts:
        _, *path = context.command_path.split()
        records = _list_option_records(context)
        shared_flags = [_get_long_flag(record) for record in records if record in shared_records.values()]
        blocks += [
            f"{'#' * (len(path) + 1)} {' '.join(path)}",
            f"`{' '.join([context.command_path, *context.command.collect_usage_pieces(context)])}`",
            inspect.cleandoc(context.command.help or "").replace("\b\n", ""),
            _format_option_table([record for record in records if record not in shared_records.values()]),
        ]
        if shared_flags and shared_flags == previous_shared_flags:
            blocks.append("Shared options as above.")
        elif shared_flags:
            blocks.append(f"[Shared options](#shared-options): {', '.join(f'`{flag}`' for flag in shared_flags)}.")
        previous_shared_flags = shared_flags
    blocks += ["## Shared options", _format_option_table([record for _, record in sorted(shared_records.items())])]
    return "\n\n".join(filter(None, blocks)) + "\n"


def render_python_page() -> str:
    """Return the reference of the package's public names, and of the table that `compare` returns."""
    from simpletext_bench.comparison.output import Ranking

    public_objects = [getattr(simpletext_bench, name) for name in simpletext_bench.__all__ if name != "__version__"]
    blocks = [
        "# Python API",
        "Import these names, and `__version__`, from `simpletext_bench`; its modules may change. "
        "This page is generated from the docstrings by `make docs`.",
    ]
    for public_object in [*sorted(public_objects, key=inspect.isclass), Ranking]:
        name = public_object.__name__
        is_called_by_users = inspect.isfunction(public_object) or name.endswith("Scorer")
        blocks += [
            f"## {name}",
            _format_signature(name, public_object) if is_called_by_users else "",
            _format_docstring(public_object),
        ]
        for member_name in _PUBLIC_MEMBERS.get(name, ()):
            member = getattr(public_object, member_name)
            signature = _format_signature(member_name, member) if inspect.isfunction(member) else ""
            blocks += [f"### {name}.{member_name}", signature, _format_docstring(member)]
    return "\n\n".join(filter(None, [*blocks, *_render_plugin_section()])) + "\n"


def _render_plugin_section() -> Iterator[str]:
    """Yield the Markdown blocks for the names of `simpletext_bench.plugin`, and for the methods to implement."""
    yield "## Plugins"
    yield "Import these names from `simpletext_bench.plugin`. [The guide](../guides/plugins.md) has examples."
    public_objects = [getattr(plugin, name) for name in plugin.__all__ if name not in simpletext_bench.__all__]
    for public_object in sorted(public_objects, key=inspect.isclass):
        name = public_object.__name__
        yield f"### {name}"
        yield _format_signature(name, public_object) if inspect.isfunction(public_object) else ""
        yield _format_docstring(public_object, with_example=False)
        abstract_names = getattr(public_object, "__abstractmethods__", ())
        for member_name, member in vars(public_object).items():
            if member_name in abstract_names or member_name in _PUBLIC_MEMBERS.get(name, ()):
                yield f"#### {name}.{member_name}"
                yield _format_signature(member_name, member)
                yield _format_docstring(member)


def _iter_subcommand_contexts(context: click.Context) -> Iterator[click.Context]:
    if isinstance(group := context.command, click.Group):
        for name in group.list_commands(context):
            if command := group.get_command(context, name):
                child_context = command.make_context(name, [], parent=context, resilient_parsing=True)
                yield child_context
                yield from _iter_subcommand_contexts(child_context)


def _list_option_records(context: click.Context) -> list[tuple[str, str]]:
    """Return the name and description of each visible option of the context's command."""
    options = [parameter for parameter in context.command.params if isinstance(parameter, click.Option)]
    return [record for option in options if (record := option.get_help_record(context))]


def _get_long_flag(record: tuple[str, str]) -> str:
    return str(re.findall(r"--[\w-]+", record[0])[0])


def _format_option_table(records: list[tuple[str, str]]) -> str:
    rows = [
        f"| `{name.replace('|', ' or ')}` | {' '.join(description.split()).replace('|', r'\|').replace('[', r'\[')} |"
        for name, description in records
    ]
    return "\n".join(["| Option | Description |", "| --- | --- |", *rows]) if rows else ""


def _format_signature(name: str, function: Any) -> str:
    parameters = inspect.signature(function).parameters.values()
    unannotated = [
        parameter.replace(annotation=parameter.empty) for parameter in parameters if parameter.name != "self"
    ]
    return f"`{name}{inspect.Signature(unannotated)}`"


def _format_docstring(documented_object: Any, with_example: bool = True) -> str:
    """Return a Google-style docstring as Markdown."""
    docstring = inspect.getdoc(documented_object) or ""
    if not with_example:  # Such an example relies on the names of its own module.
        docstring = docstring.partition("\nExample:\n")[0]
    return _DOCSTRING_SECTION.sub(_format_docstring_section, docstring).strip()


def _format_docstring_section(match: re.Match[str]) -> str:
    title, body = match[1], textwrap.dedent(match[2]).strip()
    if title.startswith("Example"):
        return f"```pycon\n{body}\n```\n\n"
    if title == "Returns":
        return f"**Returns:** {' '.join(body.split())}\n\n"
    entries = (" ".join(entry.split()).partition(": ") for entry in re.split(r"\n(?! )", body))
    return f"**{title}:**\n\n" + "".join(f"- `{name}`: {description}\n" for name, _, description in entries) + "\n"


if __name__ == "__main__":
    for file_name, markdown in generate_pages().items():
        (REFERENCE_DIRECTORY / file_name).write_text(markdown, encoding="utf-8")
