"""The declaration and the parsing of the options of metrics and baselines."""

import math
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from numbers import Integral, Real
from typing import Any

from simpletext_bench.errors import InputError, format_choices, format_value
from simpletext_bench.scalars import parse_boolean


@dataclass(frozen=True)
class Option:
    """The declaration of an option of a metric or a baseline.

    Args:
        name: The key by which users set the option.
        default: The default value, which also determines the type: bool, int, float, str, or tuple for several strings.
        help: The description for listings and the manual.
        choices: The allowed values, if they are restricted.
        explicit_type: The type if `default` is None. `object` accepts any value.
        minimum: The inclusive lower bound of a number.
        maximum: The inclusive upper bound of a number. Infinity is accepted only if this is `math.inf`.

    Example:
        >>> parse_options("bm25", [Option("k1", 0.9, "Term frequency saturation.", minimum=0)], {"k1": "1.2"})
        {'k1': 1.2}
    """

    name: str
    default: Any
    help: str
    choices: Sequence[Any] = ()
    _: KW_ONLY
    explicit_type: type = str
    minimum: float | None = None
    maximum: float | None = None

    @property
    def value_type(self) -> type:
        return self.explicit_type if self.default is None else type(self.default)


def parse_options(owner_name: str, declared: Iterable[Option], raw_values: Mapping[str, Any]) -> dict[str, Any]:
    """Return the value of every `declared` option: its entry in `raw_values`, or else its default.

    A raw value may have the option's type, or be a string such as "false" or "10". `owner_name` is the name of the
    metric or baseline, for messages.

    Raises:
        InputError: A key of `raw_values` is not declared, or its value is invalid.
    """
    options = {option.name: option for option in declared}
    values = {name: option.default for name, option in options.items()}
    for name, raw_value in raw_values.items():
        if name not in options:
            hint = f"Expected {format_choices(name, options)}" if options else "It has no options"
            raise InputError(f"{owner_name}: unknown option {format_value(name)}. {hint}.")
        option = options[name]
        if raw_value is None and option.default is None:
            continue
        if option.value_type is tuple:
            raw_entries = raw_value if isinstance(raw_value, tuple | list) else [raw_value]
            values[name] = tuple(_parse_value(owner_name, option, entry) for entry in raw_entries)
        else:
            values[name] = _parse_value(owner_name, option, raw_value)
    return values


def _parse_value(owner_name: str, option: Option, raw_value: Any) -> Any:
    value = _convert_value(option, raw_value)
    if value is None or (option.choices and value not in option.choices):
        expected = _describe_valid_values(option, raw_value)
        raise InputError(f"{owner_name}: `{option.name}` must be {expected}, got {format_value(raw_value)}.")
    return value


def _convert_value(option: Option, raw_value: Any) -> Any:
    """Return `raw_value` in the type of `option`, or None if it has another type or is out of range."""
    if option.value_type is object:
        return raw_value
    if option.value_type is bool:
        return parse_boolean(str(raw_value))
    if option.value_type in (int, float):
        return _convert_number(option, raw_value)
    return os.fspath(raw_value) if isinstance(raw_value, str | os.PathLike) else None


def _convert_number(option: Option, raw_value: Any) -> float | None:
    number_type = Integral if option.value_type is int else Real
    if isinstance(raw_value, bool) or not isinstance(raw_value, str | number_type):
        return None
    try:
        number: float = option.value_type(raw_value)
    except (ValueError, OverflowError):
        return None
    if abs(number) == math.inf and number != option.maximum:
        return None
    minimum = -math.inf if option.minimum is None else option.minimum
    maximum = math.inf if option.maximum is None else option.maximum
    return number if minimum <= number <= maximum else None


def _describe_valid_values(option: Option, raw_value: Any) -> str:
    if option.choices:
        return format_choices(str(raw_value), map(str, option.choices))
    type_name = {bool: "true or false", int: "an integer", float: "a number"}.get(option.value_type, "a string")
    minimum, maximum = option.minimum, None if option.maximum == math.inf else option.maximum
    if minimum is None:
        return type_name if maximum is None else f"{type_name} of at most {maximum:g}"
    return f"{type_name} of at least {minimum:g}" if maximum is None else f"{type_name} from {minimum:g} to {maximum:g}"
