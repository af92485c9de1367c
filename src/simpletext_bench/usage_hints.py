"""Errors that state the correct usage, for calls that follow the conventions of other libraries."""

from collections.abc import Callable
from functools import wraps
from inspect import signature
from typing import TYPE_CHECKING, ClassVar


class UsageHintMixin:
    """Appends `_usage_hint` to the error for an unknown attribute, subscripting, iteration or `len`."""

    _usage_hint: ClassVar[str]

    if not TYPE_CHECKING:  # A type checker must still report these operations.

        def __getattr__(self, name):
            try:  # Repeating the lookup preserves the message of an error inside a property.
                return object.__getattribute__(self, name)
            except AttributeError as error:
                raise AttributeError(f"{error}. {self._usage_hint}") from None

        def __getitem__(self, key):
            raise TypeError(f"{type(self).__name__!r} object is not subscriptable or iterable. {self._usage_hint}")

        def __len__(self):
            raise TypeError(f"{type(self).__name__!r} object has no len(). {self._usage_hint}")

        def __bool__(self):  # The default would call `__len__`.
            return True


def add_signature_hint[**Parameters, Value](function: Callable[Parameters, Value]) -> Callable[Parameters, Value]:
    """Decorate `function`, so that the `TypeError` for arguments that do not match its parameters lists them."""

    @wraps(function)
    def call_function(*args: Parameters.args, **kwargs: Parameters.kwargs) -> Value:
        try:
            return function(*args, **kwargs)
        except TypeError as error:
            if error.__traceback__ and error.__traceback__.tb_next:  # raised inside `function`
                raise
            names = [
                name if parameter.default is parameter.empty else f"{name}="
                for name, parameter in signature(function).parameters.items()
                if name != "self"
            ]
            separator = " " if str(error).endswith("?") else ". "
            raise TypeError(f"{error}{separator}Its parameters are ({', '.join(names)}).") from None

    return call_function
