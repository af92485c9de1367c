"""The registration of a plugin's importer."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from simpletext_bench.errors import SimpleTextError, format_value
from simpletext_bench.importers.base import ImportedDataset, Importer, ImportOptions
from simpletext_bench.importers.registry import IMPORTERS
from simpletext_bench.plugin_loading import find_caller_origin
from simpletext_bench.plugin_origins import PluginOrigin

_RESERVED_NAMES = ("files", "lines")  # the other subcommands of `simpletext import`


def register_importer(name: str | Importer, **attributes: Any) -> Any:
    """Declare the importer of a data set on GitHub, so that `simpletext import NAME` runs it.

    As a decorator, it takes the importer's `convert` function, and replaces it by the `Importer`.

    Args:
        name: The importer's name. Alternatively, a complete `Importer`, with no other argument.
        **attributes: The other attributes of `Importer`, except `convert`.

    Returns:
        A decorator, or the `Importer` if one was passed.

    Raises:
        PluginError: If the name is taken.
    """
    origin = find_caller_origin()
    if isinstance(name, Importer):
        return _declare_importer(name, origin)
    if not isinstance(name, str):
        raise origin.create_error('@register_importer requires arguments, as in (name="mine", title=...).')

    def decorate_function(convert: Callable[[Mapping[str, bytes], ImportOptions], ImportedDataset]) -> Importer:
        return _declare_importer(Importer(name, convert=convert, **attributes), origin)

    return decorate_function


def _declare_importer(importer: Importer, origin: PluginOrigin) -> Importer:
    action = f"the importer {importer.name}"
    if importer.name in _RESERVED_NAMES:
        raise origin.create_error(f"the name {format_value(importer.name)} is a built-in command. Rename the importer.")

    def convert_checked(files: Mapping[str, bytes], options: ImportOptions) -> ImportedDataset:
        with origin.convert_errors(action, SimpleTextError):
            dataset: object = importer.convert(files, options)
        if not isinstance(dataset, ImportedDataset):
            raise origin.create_error(f"{action} must return an ImportedDataset, got {type(dataset).__name__}.")
        return dataset

    IMPORTERS.declare(importer.name, replace(importer, convert=convert_checked), origin)
    return importer
