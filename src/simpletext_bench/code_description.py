"""A reproducible description of code that no file determines, such as a notebook's, for a plugin's fingerprint."""

import hashlib
import inspect
from collections.abc import Iterator, Mapping, Set
from contextlib import suppress
from dataclasses import fields, is_dataclass
from functools import cached_property, partial
from numbers import Number
from pathlib import PurePath
from re import Pattern
from types import CodeType, FunctionType
from typing import Any

# Class attributes that Python or the plugin loader sets, and that differ between processes.
_IGNORED_ATTRIBUTE_PREFIXES = ("__", "_abc_", "_plugin_")


def describe_definition(definition: type) -> str:
    """Return a text that changes with the code of `definition`, and with the constants and functions that it uses.

    Code of other modules, and objects other than plain data, are described by their qualified name only.
    """
    return _describe_value(definition, definition.__module__, ())


def _describe_value(value: Any, module_name: str, ancestor_ids: tuple[int, ...]) -> str:
    if id(value) in ancestor_ids:
        return "recursion"
    describe = partial(_describe_value, module_name=module_name, ancestor_ids=(*ancestor_ids, id(value)))
    match value:
        case None | str() | bytes() | Number() | PurePath():
            return repr(value)
        case Pattern():
            return repr((value.pattern, value.flags))
        case Mapping():
            return repr(sorted((describe(key), describe(entry)) for key, entry in value.items()))
        case Set():
            return repr(sorted(map(describe, value)))
        case list() | tuple():
            return repr(list(map(describe, value)))
        case CodeType():
            return describe([value.co_code, value.co_consts, value.co_names])
        case partial():
            return describe([value.func, value.args, value.keywords])
        case property():
            return describe(value.fget)
        case cached_property():
            return describe(value.func)
        case FunctionType() if value.__module__ == module_name and not hasattr(value, "__wrapped__"):
            return describe([_get_source(value), value.__defaults__, value.__kwdefaults__, _get_variables(value)])
        case type() if value.__module__ == module_name:
            members = {
                name: member
                for name, member in vars(value).items()
                if name in ("__init__", "__call__") or not name.startswith(_IGNORED_ATTRIBUTE_PREFIXES)
            }
            return describe([value.__bases__, members])
    if (wrapped := getattr(value, "__wrapped__", None)) is not None:
        return describe(wrapped)
    if is_dataclass(value) and not isinstance(value, type):
        return describe([type(value), {field.name: getattr(value, field.name) for field in fields(value)}])
    if type(value).__module__ == module_name:
        return describe([type(value), getattr(value, "__dict__", None)])
    if type(value).__name__ == "ndarray":
        return hashlib.sha256(repr(value.tolist()).encode()).hexdigest()
    return str(getattr(value, "__qualname__", None) or getattr(value, "__name__", type(value).__qualname__))


def _get_source(function: FunctionType) -> str | CodeType:
    """Return the source of `function` or, where none is kept, its bytecode, which depends on the Python version."""
    try:
        return inspect.getsource(function)
    except OSError:
        return function.__code__


def _get_variables(function: FunctionType) -> dict[str, Any]:
    """Return the global and enclosed variables that `function` refers to."""
    global_names = set(_iterate_names(function.__code__)) & function.__globals__.keys()
    variables = {name: function.__globals__[name] for name in global_names}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # The variable is not assigned yet.
            variables[name] = cell.cell_contents
    return variables


def _iterate_names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _iterate_names(constant)
