"""The lazy registry that tasks, metrics, baselines and importers are looked up in."""

from collections.abc import Callable, Iterator, Mapping
from importlib import import_module
from typing import Any, override

from simpletext_bench.errors import InputError, format_choices, format_value
from simpletext_bench.plugin_loading import (
    Declaration,
    add_declaration,
    find_declaration,
    list_declared_names,
    load_entry_points,
)
from simpletext_bench.plugin_origins import PluginOrigin

PLUGIN_HINT = (
    "If a plugin declares it, load that with --plugin FILE, `plugins:` in the settings, or "
    "simpletext_bench.plugin.load_plugin(FILE)."
)


class Registry[Entry](Mapping[str, Entry]):
    """A mapping from names to entries, which imports an entry's module when the entry is first looked up.

    The built-in entries come first, and then those of the loaded plugins. Listing the names imports nothing. Only the
    lookup of an unknown name loads the installed plugins, so a listing for users calls `load_entry_points` first.

    Args:
        kind: What the entries are, such as "task". Plugins declare their entries under this word.
        import_paths: The `"module:attribute"` path of each entry, by name, in listing order.
        create_entry: Creates the entry from the imported attribute, for example by instantiating a class.
            By default, the attribute is the entry.

    Example:
        >>> decoders = Registry("decoder", {"json": "json:loads"})
        >>> decoders.load("json")("[1]")
        [1]
    """

    def __init__(
        self, kind: str, import_paths: Mapping[str, str], create_entry: Callable[[Any], Entry] | None = None
    ) -> None:
        self._kind = kind
        self._import_paths = dict(import_paths)
        self._create_entry = create_entry
        self._loaded_entries: dict[str, Entry] = {}
        self._plugin_entries: dict[int, tuple[Declaration, Entry]] = {}  # by the id of the declared value

    def register(self, name: str, import_path: str) -> None:
        """Add the entry at `import_path`, of the form `"module:attribute"`, under `name`.

        Raises:
            InputError: `name` is already registered.
        """
        if name in self._import_paths:
            raise InputError(
                f"The {self._kind} {format_value(name)} is already registered, as {self._import_paths[name]}."
            )
        self._import_paths[name] = import_path

    def declare(self, name: str, value: Any, origin: PluginOrigin) -> None:
        """Add a plugin's `value` under `name`, or raise `PluginError` if the name is taken."""
        if name in self._import_paths:
            raise origin.create_error(f"the {self._kind} {format_value(name)} is built in. Choose another name.")
        add_declaration(self._kind, name, value, origin)

    def get_builtin_entries(self) -> dict[str, Entry]:
        """Return the entries that are not a plugin's, by name. This imports them all."""
        return {name: self[name] for name in self._import_paths}

    def load(self, name: str) -> Entry:
        """Return the entry for a user-supplied `name`.

        Raises:
            InputError: `name` is not registered. The message lists the names and suggests the closest.
        """
        if name not in self:
            raise InputError(
                f"Unknown {self._kind} {format_value(name)}. Expected {format_choices(name, self)}. {PLUGIN_HINT}"
            )
        return self[name]

    @override
    def __getitem__(self, name: str) -> Entry:
        if name not in self._import_paths:
            return self._get_plugin_entry(name)
        if name not in self._loaded_entries:
            module_name, _, attribute_name = self._import_paths[name].partition(":")
            attribute = getattr(import_module(module_name), attribute_name)
            self._loaded_entries.setdefault(name, self._create_entry(attribute) if self._create_entry else attribute)
        return self._loaded_entries[name]

    @override
    def __contains__(self, name: object) -> bool:
        return name in self._import_paths or (isinstance(name, str) and self._find_declaration(name) is not None)

    @override
    def __iter__(self) -> Iterator[str]:
        return iter([*self._import_paths, *list_declared_names(self._kind)])

    @override
    def __len__(self) -> int:
        return len(self._import_paths) + len(list_declared_names(self._kind))

    def _find_declaration(self, name: str) -> Declaration | None:
        if find_declaration(self._kind, name) is None:
            load_entry_points()
        return find_declaration(self._kind, name)

    def _get_plugin_entry(self, name: str) -> Entry:
        if (declaration := self._find_declaration(name)) is None:
            raise KeyError(name)
        value = declaration.value
        if id(value) not in self._plugin_entries:  # The stored declaration keeps the id in use.
            self._plugin_entries[id(value)] = declaration, self._create_entry(value) if self._create_entry else value
        return self._plugin_entries[id(value)][1]
