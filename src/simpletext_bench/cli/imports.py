"""The group `import`: the commands `files` and `lines`, and one command for each public data set."""

import csv
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from simpletext_bench.api.imports import import_dataset, import_files, import_lines
from simpletext_bench.cli.groups import LazyGroup
from simpletext_bench.cli.import_output import add_collection_output_options, data_root_output_option, load_lab_task
from simpletext_bench.cli.line_files import (
    MultiReferenceCommand,
    references_option,
    resolve_line_inputs,
    sources_option,
)
from simpletext_bench.cli.messages import print_warnings
from simpletext_bench.cli.options import (
    EXISTING_DIRECTORY,
    EXISTING_PATH,
    CommandDecorator,
    CommandFunction,
    apply_decorators,
    create_column_option,
    keep_option,
)
from simpletext_bench.datasets.collection import Collection
from simpletext_bench.errors import format_count
from simpletext_bench.importers.base import DIVIDED_SPLIT, SPLITS, Importer, ImportOptions
from simpletext_bench.importers.registry import IMPORTERS
from simpletext_bench.tasks.base import TableKind

_force_option = click.option(
    "--force", is_flag=True, help="Allow replacing the tables and settings of an existing collection."
)
_NEW_COLLECTION_OPTIONS: list[Callable[[CommandFunction], CommandFunction]] = [
    click.option("--title", help="The collection's title."),
    click.option("--language", metavar="CODE", help="The language of the sources, such as es.  [default: en]"),
    click.option("--credit", help="Who created the data. The competition's pages show it."),
    click.option("--licence", help="The data's licence. The competition's pages show it."),
    add_collection_output_options,
    _force_option,
]


def _add_new_collection_options(command: CommandFunction) -> CommandFunction:
    return apply_decorators(command, _NEW_COLLECTION_OPTIONS)


@click.command("files")
@click.option(
    "--task",
    callback=load_lab_task,
    metavar="TASK",
    required=True,
    help="The task. `simpletext tasks` lists the names.",
)
@click.option("--sources", type=EXISTING_PATH, help="The items that systems receive. Required for a new collection.")
@click.option("--references", type=EXISTING_PATH, help="The references. Only a sealed phase can do without them.")
@click.option(
    "--alignments", type=EXISTING_PATH, help="The reference of each source sentence, for document simplification."
)
@click.option("--corpus", type=EXISTING_PATH, help="The documents that the sources refer to, if the task has any.")
@click.option(
    "--labels",
    metavar="A,B,...",
    callback=lambda _context, _parameter, text: next(csv.reader([text], skipinitialspace=True)) if text else None,
    help="The classes that a run may predict, as one CSV row.  [default: those of the references and the other splits]",
)
@create_column_option()
@keep_option
@click.option("--group-by", metavar="FIELD", help="A field, declared or kept, whose values get scores of their own.")
@_add_new_collection_options
def import_files_command(
    task: str,
    sources: Path | None,
    references: Path | None,
    alignments: Path | None,
    corpus: Path | None,
    columns: dict[str, str],
    keep: tuple[str, ...],
    output: Path,
    force: bool,
    **settings: Any,
) -> None:
    """Validate your own tables, and store them as one collection.

    `simpletext tasks TASK` lists the fields of each table. If the output is already a collection, the tables and
    settings that you do not pass are kept.
    """
    optional_paths: dict[TableKind, Path | None] = {
        "source": sources,
        "reference": references,
        "alignment": alignments,
        "corpus": corpus,
    }
    table_paths = {kind: path for kind, path in optional_paths.items() if path is not None}
    _print_table_sizes(output, import_files(output, task, table_paths, columns, settings, force, keep))


@click.command("lines", cls=MultiReferenceCommand)
@sources_option
@references_option
@_add_new_collection_options
def import_lines_command(
    sources: Path, references: tuple[Path, ...], output: Path, force: bool, **settings: str | None
) -> None:
    """Store line-aligned text files as one collection.

    The task is passage-simplification, and the ids are the line numbers. At most one file may be -, for standard input.
    """
    source_lines, *reference_lines = resolve_line_inputs(sources, *references)
    collection, warnings = import_lines(output, source_lines, reference_lines, settings, force)
    print_warnings(warnings)
    _print_table_sizes(output, collection)


def _create_dataset_command(importer: Importer) -> click.Command:
    def import_dataset_command(
        download_directory: Path | None, output: Path, force: bool, **options: str | None
    ) -> None:
        collections = import_dataset(output, importer, ImportOptions(**options), download_directory, force)
        for directory, collection in collections.items():
            _print_table_sizes(directory, collection)
        click.echo(f"Licence: {importer.licence}\nCite: {importer.credit}")

    create_command = click.command(importer.name, help=f"Download {importer.title}, and store it as collections.")
    return create_command(apply_decorators(import_dataset_command, _create_dataset_options(importer)))


def _create_dataset_options(importer: Importer) -> list[CommandDecorator]:
    options: list[CommandDecorator] = [
        click.option(
            "--from",
            "download_directory",
            type=EXISTING_DIRECTORY,
            help="Read the authors' files from this directory instead of downloading them.",
        ),
        click.option(
            "--task",
            type=click.Choice([*importer.tasks, *importer.explicit_tasks]),
            help=f"Import only this task.  [default: {' but '.join(['all', *importer.explicit_tasks])}]",
        ),
    ]
    if len(importer.languages) > 1:
        language_help = (
            "Import only this language, as the splits dev and test.  "
            "[default: all, with languages other than English as dev-es and so on]"
        )
        options.append(click.option("--language", type=click.Choice(importer.languages), help=language_help))
    if importer.default_split:
        split_option = click.option(
            "--split",
            type=click.Choice([*SPLITS, DIVIDED_SPLIT]),
            default=importer.default_split,
            show_default=True,
            help=f"The split that receives all items. `{DIVIDED_SPLIT}` divides them among all three.",
        )
        options.append(split_option)
    return [*options, data_root_output_option, _force_option]


def _print_table_sizes(directory: Path, collection: Collection) -> None:
    sizes = [
        format_count(len(records), "document" if kind == "corpus" else kind)
        for kind, records in collection.records.items()
    ]
    click.echo(f"{directory}: {', '.join(sizes)}")


def _create_commands() -> list[click.Command]:
    return [import_files_command, import_lines_command, *map(_create_dataset_command, IMPORTERS.values())]


import_group = LazyGroup(
    "import",
    _create_commands,
    help="Create collections from your files or a public data set.\n\n"
    "A collection is a directory of validated tables, which the other commands take as --data.",
)
