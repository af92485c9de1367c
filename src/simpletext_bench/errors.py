"""The exceptions for invalid input, and the helpers that format their messages."""

import json
import math
import re
import reprlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple, override

UNKNOWN_KEY_KEYWORD = "additionalProperties"  # the `ValidationIssue.keyword` of a key that the schema does not declare
_MAX_MESSAGE_COUNT = 20
_MAX_EXAMPLE_COUNT = 3
_MAX_QUOTED_LENGTH = 60
# The first alternative consumes a user's quoted value, so that nothing inside it is taken for a keyword argument.
_KEYWORD_ARGUMENT = re.compile(r'"(?:[^"\\]|\\.)*"|`(?P<name>[a-z_]+)=(?P<value>[^`]*)`')
_OPTION_NAMES = {
    "answers": "answer",
    "bundles": "bundle",
    "columns": "column",
    "options": "option",
    "output_path": "output",
    "output_directory": "output",
}


class SimpleTextError(Exception):
    """The base class of the errors that a user can fix.

    Args:
        *reasons: One message for each cause. Control characters in them are escaped.

    Attributes:
        reasons: The messages.
        heading: The text that the command line prints before the messages.
        exit_status: The exit status of a command that fails with this error.

    Example:
        >>> import simpletext_bench as stb
        >>> try:
        ...     stb.load_collection(task="unknown")
        ... except stb.SimpleTextError as error:
        ...     len(error.reasons)
        1
    """

    heading = "Error"
    exit_status = 2

    def __init__(self, *reasons: str) -> None:
        super().__init__(*reasons)
        self.reasons = [escape_control_characters(reason) for reason in reasons]

    @override
    def __str__(self) -> str:
        return "\n".join(self.reasons)

    def format_message(self) -> str:
        """Return the heading and the reasons as the command line and the server's programs print them."""
        reasons = list(map(format_for_command_line, self.reasons))
        if len(reasons) == 1:
            return f"{self.heading}: {reasons[0]}"
        return "\n  - ".join([f"{self.heading}:", *reasons])


class InputError(SimpleTextError):
    """An argument, a data file or a setting is invalid. `reasons` lists what to fix. Commands exit with status 2."""


class UnknownFieldError(InputError):
    """A collection has no field of the requested name."""


class InvalidRunError(SimpleTextError):
    """A run is rejected, as the server would reject it. `reasons` lists what to fix. Commands exit with status 1.

    Example:
        >>> import simpletext_bench as stb
        >>> collection = stb.load_collection(task="simplification")
        >>> try:
        ...     stb.validate([{"pair_id": "A1", "prediction": 5}], collection)
        ... except stb.InvalidRunError as error:
        ...     print(error.reasons[0])
        run, row 1: `prediction` must be a string or null, got 5.
    """

    heading = "The run is rejected"
    exit_status = 1


class InvalidBundleError(SimpleTextError):
    """Codabench would not accept or run a bundle."""

    heading = "The bundle is not valid"
    exit_status = 1


class PluginError(SimpleTextError):
    """A plugin fails to load, clashes with a name, raises an exception or returns an invalid score.

    Commands exit with status 2. `reasons` may quote references, whereas the two attributes never do.

    Attributes:
        file_name: The name of the plugin's file or package directory.
        exception_type: The class name of the exception that the plugin raised, or "" if it raised none.
    """

    def __init__(self, *reasons: str, file_name: str = "", exception_type: str = "") -> None:
        super().__init__(*reasons)
        self.file_name, self.exception_type = file_name, exception_type


class ValidationIssue(NamedTuple):
    """One invalid value, which `format_issues` reports as "LOCATION: `FIELD` must be EXPECTED, got ACTUAL. HINT".

    Without a `field`, the message is "LOCATION: expected EXPECTED, got ACTUAL. HINT".
    """

    location: str  # "row 3", "line 7" or empty
    field: str
    actual: str
    expected: str
    hint: str = ""  # whole sentences that say how to fix the value
    keyword: str = ""  # the JSON Schema keyword that failed, such as "type" or "required"


def raise_for_issues(file_name: str, issues: Iterable[ValidationIssue]) -> None:
    """Raise `InputError` with the messages for `issues`, if there are any."""
    if messages := format_issues(file_name, issues):
        raise InputError(*messages)


def format_issues(file_name: str, issues: Iterable[ValidationIssue]) -> list[str]:
    """Return one message for each violated constraint, however many rows violate it."""
    issues_by_constraint: defaultdict[tuple[str, str, str], list[ValidationIssue]] = defaultdict(list)
    for issue in issues:
        issues_by_constraint[issue.field, issue.expected, issue.hint].append(issue)

    # Several fields can fail identically, as in a row with a field for each label. They share one message.
    fields_by_failure: defaultdict[tuple[ValidationIssue, str], list[str]] = defaultdict(list)
    for first_issue, *other_issues in issues_by_constraint.values():
        other_examples = format_examples(other_issues, _MAX_EXAMPLE_COUNT - 1, _format_occurrence)
        fields_by_failure[first_issue._replace(field=""), other_examples].append(first_issue.field)

    messages = [
        _format_issue(file_name, issue, field_group, other_examples)
        for (issue, other_examples), fields in fields_by_failure.items()
        for field_group in ([fields] if len(fields) > _MAX_EXAMPLE_COUNT else [[field] for field in fields])
    ]
    if (omitted_count := len(messages) - _MAX_MESSAGE_COUNT) > 0:
        messages[_MAX_MESSAGE_COUNT:] = [f"{file_name}: {format_count(omitted_count, 'more error')} not shown."]
    return messages


def _format_issue(file_name: str, issue: ValidationIssue, fields: list[str], other_examples: str) -> str:
    location = ", ".join(filter(None, [file_name, issue.location]))
    field_names = format_examples([f"`{field}`" for field in fields if field])
    if issue.keyword == UNKNOWN_KEY_KEYWORD:
        keys = ", ".join(filter(None, [issue.actual, other_examples]))
        cause = f"unknown key {keys}{field_names and f' in {field_names}'}. Expected {issue.expected}."
    else:
        requirement = f"{field_names} must be" if field_names else "expected"
        cause = f"{requirement} {issue.expected}, got {issue.actual}.{other_examples and f' Also {other_examples}.'}"
    return f"{location}: {cause} {issue.hint}".rstrip()


def _format_occurrence(issue: ValidationIssue) -> str:
    return f"{issue.actual} in {issue.location}" if issue.location else issue.actual


def format_examples(
    values: Sequence[Any], max_count: int = _MAX_EXAMPLE_COUNT, formatter: Callable[[Any], str] = str
) -> str:
    """Join the first `max_count` of `values` and count the rest, as in "a, b, c and 4 more"."""
    omitted_count = len(values) - max_count
    return ", ".join(map(formatter, values[:max_count])) + (f" and {omitted_count:,} more" if omitted_count > 0 else "")


def format_count(count: int, noun: str) -> str:
    """Return `count` with `noun` in the singular or plural, as in "1,200 rows"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def format_value(value: object) -> str:
    """Return `value` for use in a message: truncated, with scalars in JSON notation."""
    if isinstance(value, str) and len(value) > _MAX_QUOTED_LENGTH:
        value = value[:_MAX_QUOTED_LENGTH] + "..."
    if value is None or isinstance(value, str | bool) or (isinstance(value, float) and not math.isfinite(value)):
        return escape_control_characters(json.dumps(value, ensure_ascii=False))
    return escape_control_characters(reprlib.repr(value))


def escape_control_characters(text: str) -> str:
    """Replace the unprintable characters of `text` with escape sequences, so that no terminal interprets them."""
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in text)


def format_for_command_line(message: str) -> str:
    """Replace each keyword argument in a message of the library by the option that sets it.

    Messages write a parameter in backticks with an equals sign. `train=` becomes --train, `force=True` becomes --force,
    `language="es"` becomes --language es, and `columns={"FIELD": "HEADER"}` becomes --column FIELD=HEADER.
    """
    return escape_control_characters(_KEYWORD_ARGUMENT.sub(_format_option, message))


def _format_option(match: re.Match[str]) -> str:
    name, value = match["name"], match["value"]
    if name is None:
        return match[0]
    option = _OPTION_NAMES.get(name, name).replace("_", "-")
    if value in ("", "True", "False"):
        return f"--no-{option}" if value == "False" else f"--{option}"
    return f"--{option} " + value.strip("{}").replace('": "', "=").strip('"')


def format_install_hint(extra: str) -> str:
    """Return a sentence on how to install the optional dependencies of `extra`."""
    return f'Install it with pip install ".[{extra}]" in a clone, or pip install "./WHEEL[{extra}]" in a starting kit.'


def find_closest_names(name: str, names: Iterable[str]) -> list[str]:
    """Return a list with the one of `names` that is most similar to `name`, or an empty list if none is similar."""
    from difflib import get_close_matches

    return get_close_matches(name, names, n=1)


def format_choices(name: str, choices: Iterable[str]) -> str:
    """Return "one of a, b, c", and suggest the choice that is closest to the unknown `name`."""
    names = list(choices)
    closest_names = find_closest_names(name, names)
    return f"one of {', '.join(names)}" + (f" (did you mean {closest_names[0]}?)" if closest_names else "")
