"""Loading of plugins from files and entry points, and the table of what they declare, which the registries read."""

import hashlib
import os
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from importlib import import_module
from importlib.util import find_spec, module_from_spec, spec_from_file_location
from pathlib import Path
from typing import Any, NamedTuple

from simpletext_bench.errors import PluginError, format_value
from simpletext_bench.plugin_origins import PACKAGE_INIT_NAME, Plugin, PluginOrigin, is_builtin_module, is_main_module

ENTRY_POINT_GROUP = "simpletext_bench.plugins"
_IMPORT_HINT = (
    "Install the module. If it is the plugin's own, put both in a package directory and use a relative import."
)


class Declaration(NamedTuple):
    """A registered metric class, task class, baseline or importer."""

    value: Any
    origin: PluginOrigin


class _PluginTable:
    def __init__(self) -> None:
        self.declarations: dict[tuple[str, str], Declaration] = {}  # by (kind, name)
        self.origins: dict[Path | None, PluginOrigin] = {}  # the latest version at each path
        self.has_entry_points = False

    def list_active_origins(self) -> list[PluginOrigin]:
        return list(dict.fromkeys(declaration.origin for declaration in self.declarations.values()))


_table = _PluginTable()


def load_plugin(path: str | os.PathLike[str]) -> Plugin:
    """Execute a plugin and register what it declares, as `--plugin` does.

    Loading it again, or loading an identical copy, returns the loaded plugin. If it has changed, the new version
    replaces the old one.

    Args:
        path: A `.py` file, or a package directory with `__init__.py`.

    Returns:
        The plugin's `name`, `path`, `files`, `fingerprint` and `declared_names`.

    Raises:
        PluginError: If the plugin is missing, raises an exception, declares nothing, or declares a name that is taken.
    """
    resolved_path = Path(path).resolve()
    if resolved_path.name == PACKAGE_INIT_NAME:
        resolved_path = resolved_path.parent
    is_file = resolved_path.suffix == ".py" and resolved_path.is_file()
    if not is_file and not (resolved_path / PACKAGE_INIT_NAME).is_file():
        problem = "is not a plugin" if resolved_path.exists() else "does not exist"
        raise PluginError(
            f"{path}: {problem}. Expected a .py file, or a package directory with {PACKAGE_INIT_NAME}.",
            file_name=resolved_path.name,
        )
    return _load_origin(resolved_path, None).build_plugin()


def get_loaded_plugins() -> list[Plugin]:
    """Return the plugins that have a registered declaration. This does not scan the entry points."""
    return [origin.build_plugin() for origin in _table.list_active_origins()]


def find_declaring_plugin(kind: str, name: str) -> Plugin | None:
    """Return the plugin that declares `name`, or None. `kind` is a key of `Plugin.declared_names`."""
    declaration = find_declaration(kind, name)
    return declaration.origin.build_plugin() if declaration else None


def load_entry_points() -> None:
    """Load the installed plugins, once. The scan is slow, so only an unknown name or a listing calls this."""
    if _table.has_entry_points or any(origin.is_loading for origin in _table.origins.values()):
        return
    _table.has_entry_points = True  # set first, because checking a plugin can look up an unknown name
    try:
        _load_installed_plugins()
    except PluginError:
        _table.has_entry_points = False
        raise


@contextmanager
def isolate_plugins() -> Iterator[None]:
    """Run the block with no plugin loaded, and then restore the plugins that were loaded before."""
    global _table
    previous_table, _table = _table, _PluginTable()
    try:
        yield
    finally:
        _table = previous_table


def find_declaration(kind: str, name: str) -> Declaration | None:
    return _table.declarations.get((kind, name))


def list_declared_names(kind: str) -> list[str]:
    return [name for declared_kind, name in _table.declarations if declared_kind == kind]


def get_file_loaded_fingerprints() -> dict[Path, str]:
    """Return the fingerprints, by path, of the plugins that a worker process must load before it unpickles objects."""
    origins = _table.list_active_origins()
    return {origin.path: origin.compute_fingerprint() for origin in origins if origin.is_file_loaded and origin.path}


def add_declaration(kind: str, name: str, value: Any, origin: PluginOrigin) -> None:
    """Register `value` under `name`. It replaces an earlier declaration from the same file or notebook."""
    key = kind, name
    if not origin.is_loading:
        _check_name_is_free(key, origin)
        _table.declarations[key] = Declaration(value, origin)
    elif origin.entries.get(key, value) is not value:
        raise origin.create_error(f"declares the {kind} {format_value(name)} twice. Rename one of them.")
    origin.entries[key] = value


def find_caller_origin() -> PluginOrigin:
    """Return the origin of the innermost calling code outside this package."""
    frame = sys._getframe(1)
    while frame.f_back and is_builtin_module(frame.f_globals.get("__name__", "")):
        frame = frame.f_back
    return _find_origin(frame.f_globals, is_executing=frame.f_code.co_name == "<module>")


def find_object_origin(definition: object) -> PluginOrigin:
    """Return the origin of the module that defines the class or function `definition`."""
    module = sys.modules.get(getattr(definition, "__module__", ""))
    return _find_origin(vars(module) if module else {}, is_executing=False)


def declare_data_file(name: str) -> Path:
    """Declare a data file of the calling plugin, so that its hash covers the file and bundles ship it.

    Call this at the top level of the plugin. The files inside a package directory need no declaration.

    Args:
        name: The file's path, relative to the directory of the calling file and inside that directory.

    Returns:
        The file's absolute path, wherever the plugin is installed.

    Raises:
        PluginError: If the file is missing or outside the directory, or if a function declares it after loading.
    """
    origin, caller = find_caller_origin(), sys._getframe(1)
    directory = Path(caller.f_globals["__file__"]).resolve().parent if origin.path else origin.directory
    path = Path(os.path.normpath(directory / name))
    root = origin.path if origin.path and origin.path.is_dir() else origin.directory
    if Path(name).is_absolute() or not path.is_relative_to(root) or not path.is_file():
        raise origin.create_error(
            f"the data file {format_value(str(name))} must be a relative path to a file in {root}."
        )
    relative_path = path.relative_to(origin.directory).as_posix()
    if origin.is_loading or caller.f_code.co_name == "<module>":
        origin.files[relative_path] = path.read_bytes()
    elif relative_path not in origin.files:
        raise origin.create_error(
            f"declare_data_file({format_value(str(name))}) is called in a function. Call it at the top level, so that "
            "the file is known when the plugin loads."
        )
    return path


def convert_plugin_exception(error: Exception) -> PluginError | None:
    """Return `error` as a `PluginError` if it passed through the code of a loaded plugin, and otherwise None."""
    for origin in _table.list_active_origins():
        if origin.path and origin.find_error_location(error):
            return origin.convert_exception(error, "the plugin")
    return None


def is_runtime_only() -> bool:
    """Return whether this is the server's copy of the package, which has no baselines and no importers."""
    return find_spec(f"{__package__}.baselines") is None


def _load_installed_plugins() -> None:
    from importlib.metadata import entry_points

    from simpletext_bench.plugin_manifest import list_bundled_plugin_paths

    for path in list_bundled_plugin_paths():  # A starting kit's wheel has these.
        load_plugin(path)
    for entry_point in sorted(entry_points(group=ENTRY_POINT_GROUP), key=lambda entry_point: entry_point.value):
        try:
            _load_origin(_find_module_path(entry_point.module), entry_point.module)
        except PluginError as error:
            package_name = entry_point.dist.name if entry_point.dist else entry_point.name
            raise PluginError(
                f"{error} It is an entry point of the installed package {package_name}: fix or uninstall that.",
                file_name=error.file_name,
                exception_type=error.exception_type,
            ) from error


def _find_origin(module_globals: Mapping[str, Any], is_executing: bool) -> PluginOrigin:
    """Return the origin of a module. `is_executing` is true while its top level runs, as in a reload."""
    path = None if is_main_module(module_globals) else Path(module_globals["__file__"]).resolve()
    for origin in sorted(_table.origins.values(), key=lambda origin: not origin.is_loading):
        is_match = origin.contains_file(path) if path else origin.path is None
        if is_match and (origin.is_loading or not is_executing or origin.is_current()):
            return origin
    origin = _table.origins[path] = PluginOrigin(path if path and path.is_file() else None)
    return origin


def _load_origin(path: Path, module_name: str | None) -> PluginOrigin:
    """Load the plugin at `path` by importing `module_name` or, if that is None, under a private module name."""
    previous_origin, previous_declarations = _table.origins.get(path), _table.declarations
    if previous_origin and (
        previous_origin.is_loading or (previous_origin in _table.list_active_origins() and previous_origin.is_current())
    ):
        return previous_origin
    try:
        origin = PluginOrigin(path)
    except OSError as error:
        raise PluginError(f"{error.filename}: {error.strerror}.", file_name=path.name) from None
    origin.is_file_loaded = module_name is None
    _table.origins[path] = origin
    try:
        if module_name:
            _execute_origin(origin, module_name, import_module)
        else:
            private_name = f"_simpletext_plugin_{hashlib.sha256(os.fsencode(path)).hexdigest()[:16]}"
            _execute_origin(origin, private_name, partial(_import_path, path))
        return _register_entries(origin)
    except BaseException:
        _table.declarations = previous_declarations
        _table.origins.pop(path)
        if previous_origin:
            _table.origins[path] = previous_origin
        raise


def _execute_origin(origin: PluginOrigin, module_name: str, import_plugin: Callable[[str], object]) -> None:
    for name in [name for name in sys.modules if f"{name}.".startswith(f"{module_name}.")]:
        del sys.modules[name]
    # Bytecode is validated by size and by the second of modification, so it could hide an edit from the hash.
    dont_write_bytecode, sys.dont_write_bytecode, origin.is_loading = sys.dont_write_bytecode, True, True
    try:
        import_plugin(module_name)
    except PluginError:
        raise
    except (Exception, SystemExit) as error:
        hint = _IMPORT_HINT if isinstance(error, ModuleNotFoundError) else ""
        raise origin.convert_exception(error, "loading the plugin", hint) from error
    finally:
        sys.dont_write_bytecode, origin.is_loading = dont_write_bytecode, False


def _import_path(path: Path, module_name: str) -> None:
    source_path = path / PACKAGE_INIT_NAME if path.is_dir() else path
    spec = spec_from_file_location(module_name, source_path)
    assert spec  # The suffix is .py.
    module = sys.modules[module_name] = module_from_spec(spec)
    exec(compile(source_path.read_bytes(), source_path, "exec", dont_inherit=True), vars(module))


def _find_module_path(module_name: str) -> Path:
    try:
        spec = find_spec(module_name)  # This imports the parent packages.
    except Exception as error:
        exception_type = type(error).__name__
        raise PluginError(
            f"{module_name}: loading the plugin raised {exception_type}: {error}.",
            file_name=module_name,
            exception_type=exception_type,
        ) from error
    if spec is None or spec.origin is None:
        raise PluginError(f"{module_name}: the plugin's module does not exist.", file_name=module_name)
    path = Path(spec.origin).resolve()
    return path.parent if path.name == PACKAGE_INIT_NAME else path


def _register_entries(origin: PluginOrigin) -> PluginOrigin:
    """Register the entries of `origin`. If an identical copy is registered, return that instead."""
    if not origin.entries and not is_runtime_only():
        raise origin.create_error(
            "declares no metric, task, baseline or importer. Use a decorator of simpletext_bench.plugin, such as "
            "@item_metric(...), @register_metric or @register_task."
        )
    for other in _table.list_active_origins():
        if other.path and other.compute_fingerprint() == origin.compute_fingerprint():
            if other.path == origin.path:
                break  # Only the line endings changed, but the module has been replaced.
            return other
    for key in origin.entries:
        _check_name_is_free(key, origin)
    _table.declarations = {
        key: declaration for key, declaration in _table.declarations.items() if declaration.origin.path != origin.path
    } | {key: Declaration(value, origin) for key, value in origin.entries.items()}
    while origin.pending_checks:
        origin.pending_checks.pop(0)()
    return origin


def _check_name_is_free(key: tuple[str, str], origin: PluginOrigin) -> None:
    if key not in _table.declarations:
        return
    other = _table.declarations[key].origin
    if other.path == origin.path or (
        other.path
        and origin.path
        and (
            other.contains_file(origin.path)
            or origin.contains_file(other.path)
            or other.compute_fingerprint() == origin.compute_fingerprint()
        )
    ):
        return
    kind, name = key
    raise origin.create_error(
        f"the {kind} {format_value(name)} is already declared by {other.path or other.file_name}. "
        "Rename it, or load only one of the two."
    )
