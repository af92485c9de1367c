"""The origin of a plugin's code: its files, their hash, and the errors that name them."""

import functools
import hashlib
import inspect
import sys
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, override

from simpletext_bench.errors import PluginError, SimpleTextError

PACKAGE_INIT_NAME = "__init__.py"
ORIGIN_ATTRIBUTE = "_plugin_origin"  # set on each metric class and task class of a plugin
_FINGERPRINT_LENGTH = 12


@dataclass(frozen=True)
class Plugin:
    """A loaded plugin.

    Attributes:
        name: The file's stem, or the package directory's name.
        path: The absolute path of the file or package directory. None for code in `__main__` or a notebook.
        files: The contents of its source and data files, by POSIX path relative to `path.parent`.
        fingerprint: A hash of `files`, independent of `path` and of line endings.
        declared_names: The names that it declares, by kind: "metric", "task", "baseline" (as "task/name") and
            "data set".
    """

    name: str
    path: Path | None
    files: Mapping[str, bytes] = field(repr=False, compare=False)
    fingerprint: str
    declared_names: Mapping[str, tuple[str, ...]] = field(compare=False)


class PluginOrigin:
    """One version of a file, a package directory or `__main__` that declares plugins.

    Attributes:
        path: As in `Plugin`.
        file_name: The name by which errors refer to it.
        directory: The directory to which the keys of `files` are relative.
        files: As in `Plugin`. `declare_data_file` adds to it.
        entries: The declared objects, by (kind, name).
        pending_checks: The checks that the loader runs once all `entries` are registered.
        is_loading: Whether the loader is executing its code. Its `entries` are registered afterwards.
        is_file_loaded: Whether its module is not importable, so that another process must call `load_plugin`.
    """

    def __init__(self, path: Path | None) -> None:
        script = getattr(sys.modules.get("__main__"), "__file__", None)
        location = path or Path(script or "__main__").resolve()
        self.path, self.file_name, self.directory = path, location.name, location.parent
        self.files = read_source_files(path) if path else {}
        self.entries: dict[tuple[str, str], Any] = {}
        self.pending_checks: list[Callable[[], None]] = []
        self.is_loading = self.is_file_loaded = False

    @override
    def __getstate__(self) -> dict[str, Any]:
        """Omit `entries`, so that pickling one metric for a worker does not pickle the others."""
        return vars(self) | {"entries": {}}

    def contains_file(self, path: Path) -> bool:
        return self.path is not None and path.is_relative_to(self.path)

    def is_current(self) -> bool:
        """Return whether the files on disk still equal `files`."""
        if self.path is None:
            return True
        try:
            data_files = {name: (self.directory / name).read_bytes() for name in self.files}
            return data_files | read_source_files(self.path) == self.files
        except OSError:
            return False

    def compute_fingerprint(self, definitions: Iterable[str] = ()) -> str:
        """Hash `files` without the plugin's own name, and the `definitions` of objects that no file determines."""
        digest = hashlib.sha256()
        own_name = self.path.name if self.path else None
        contents = {
            f"./{name.partition('/')[2]}" if name.partition("/")[0] == own_name else name: content
            for name, content in self.files.items()
        }
        for name, content in sorted(contents.items()):
            digest.update(f"{name}\0".encode() + hashlib.sha256(content.replace(b"\r\n", b"\n")).digest())
        for definition in sorted(definitions):
            digest.update(hashlib.sha256(definition.encode(errors="backslashreplace")).digest())
        return digest.hexdigest()[:_FINGERPRINT_LENGTH]

    def build_plugin(self, used_classes: Iterable[type] = ()) -> Plugin:
        """Return the public record. Those of `used_classes` that are created at run time enter its fingerprint."""
        from simpletext_bench.code_description import describe_definition

        definitions = [
            describe_definition(used_class)
            for used_class in used_classes
            if self.path is None or ("<locals>" in used_class.__qualname__ and not self.is_file_loaded)
        ]
        names: dict[str, tuple[str, ...]] = {}
        for kind, name in self.entries:
            names[kind] = (*names.get(kind, ()), name)
        fingerprint = self.compute_fingerprint(definitions)
        return Plugin(self.file_name.removesuffix(".py"), self.path, dict(self.files), fingerprint, names)

    def create_error(self, message: str) -> PluginError:
        return PluginError(f"{self.path or self.file_name}: {message}", file_name=self.file_name)

    def convert_exception(self, error: BaseException, action: str, hint: str = "") -> PluginError:
        """Return `error`, which `action` raised, as an error that names the plugin's innermost line."""
        exception_type, text = type(error).__name__, str(error)
        location = self.find_error_location(error)
        if isinstance(error, SyntaxError) and error.filename and self.contains_file(Path(error.filename)):
            location, text = f"{error.filename}, line {error.lineno}", error.msg
        cause = f"{exception_type}: {text.rstrip('.')}" if text else exception_type
        return PluginError(
            f"{location or self.path or self.file_name}: {action} raised {cause}. {hint}".rstrip(),
            file_name=self.file_name,
            exception_type=exception_type,
        )

    def find_error_location(self, error: BaseException) -> str | None:
        """Return the file and line of the plugin's innermost frame in the traceback of `error`, if there is one."""
        location, traceback = None, error.__traceback__
        while traceback:
            frame = traceback.tb_frame
            if self.path is None and is_main_module(frame.f_globals):
                location = f"{self.file_name}, line {traceback.tb_lineno}"
            elif self.contains_file(path := Path(frame.f_code.co_filename).resolve()):
                location = f"{path}, line {traceback.tb_lineno}"
            traceback = traceback.tb_next
        return location

    @contextmanager
    def convert_errors(self, action: str, passed_type: type[SimpleTextError] = PluginError) -> Iterator[None]:
        """Raise `PluginError` for any exception of the block, except an instance of `passed_type`."""
        try:
            yield
        except (PluginError, passed_type):
            raise
        except (Exception, SystemExit) as error:
            raise self.convert_exception(error, action) from error

    def check_class(self, candidate: object, base_class: type, attribute_names: Iterable[str]) -> None:
        """Raise `PluginError` unless `candidate` is a concrete subclass of `base_class` with `attribute_names`."""
        if not isinstance(candidate, type) or not issubclass(candidate, base_class):
            actual = getattr(candidate, "__name__", f"an instance of {type(candidate).__name__}")
            raise self.create_error(f"expected a subclass of {base_class.__name__}, got {actual}.")
        missing_names = [name for name in attribute_names if not hasattr(candidate, name)]
        if missing_names := [*missing_names, *sorted(getattr(candidate, "__abstractmethods__", ()))]:
            raise self.create_error(f"the class {candidate.__name__} must define {', '.join(missing_names)}.")

    def _guard_function(
        self, function: Callable[..., Any], action: str, passed_type: type[SimpleTextError] = PluginError
    ) -> Callable[..., Any]:
        """Return `function` wrapped in `convert_errors`."""

        @functools.wraps(function)
        def call_guarded(*arguments: Any, **keywords: Any) -> Any:
            with self.convert_errors(action, passed_type):
                return function(*arguments, **keywords)

        return call_guarded

    def guard_class(self, plugin_class: type, action: str, passed_type: type[SimpleTextError] = PluginError) -> None:
        """Mark `plugin_class` as this plugin's, and guard each method by which it overrides a built-in class."""
        builtin_classes = [base for base in plugin_class.__mro__[:-1] if is_builtin_class(base)]
        builtin_members = {name: member for base in reversed(builtin_classes) for name, member in vars(base).items()}
        for name, builtin_member in builtin_members.items():
            member = inspect.getattr_static(plugin_class, name)
            if member is builtin_member or (name.startswith("_") and name != "__init__"):
                continue
            if isinstance(member, classmethod | staticmethod):
                setattr(plugin_class, name, type(member)(self._guard_function(member.__func__, action, passed_type)))
            elif inspect.isfunction(member):
                setattr(plugin_class, name, self._guard_function(member, action, passed_type))
        setattr(plugin_class, ORIGIN_ATTRIBUTE, self)


def read_source_files(path: Path) -> dict[str, bytes]:
    """Read the file `path`, or the files of the package directory `path` except hidden ones and bytecode."""
    if not path.is_dir():
        return {path.name: path.read_bytes()}
    return {
        file.relative_to(path.parent).as_posix(): file.read_bytes()
        for file in sorted(path.rglob("*"))
        if file.is_file()
        and not any(part.startswith(".") or part == "__pycache__" for part in file.relative_to(path).parts)
    }


def is_main_module(module_globals: Mapping[str, Any]) -> bool:
    """Return whether `module_globals` are those of a script, a notebook or other code that has no module file."""
    return module_globals.get("__name__") in ("__main__", "__mp_main__") or not module_globals.get("__file__")


def is_builtin_module(module_name: str | None) -> bool:
    """Return whether `module_name` is a module of this package, other than a plugin that a bundle added to it."""
    package, _, rest = (module_name or "").partition(".")  # None for code that `exec` defines
    return package == __package__ and rest.partition(".")[0] != "bundled"


def is_builtin_class(candidate: type) -> bool:
    return is_builtin_module(candidate.__module__) and ORIGIN_ATTRIBUTE not in vars(candidate)


def get_class_origin(candidate: type) -> PluginOrigin | None:
    """Return the origin of a plugin's metric class or task class, or None for any other class."""
    origin: PluginOrigin | None = vars(candidate).get(ORIGIN_ATTRIBUTE)
    return origin


def list_class_plugins(classes: Collection[type]) -> list[Plugin]:
    """Return the plugins that declare `classes` or their base classes, ordered by fingerprint."""
    classes_by_origin: dict[PluginOrigin, set[type]] = {}
    for base in {base for used_class in classes for base in used_class.__mro__}:
        if origin := get_class_origin(base):
            classes_by_origin.setdefault(origin, set()).add(base)
    plugins = (origin.build_plugin(used_classes) for origin, used_classes in classes_by_origin.items())
    return [plugin for _, plugin in sorted({plugin.fingerprint: plugin for plugin in plugins}.items())]
