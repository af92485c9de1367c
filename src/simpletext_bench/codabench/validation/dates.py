"""Checks of the phases' dates in a manifest, as Codabench parses them."""

import re
from collections.abc import Iterator
from datetime import datetime, time
from itertools import pairwise

from dateutil.parser import parse

from simpletext_bench.codabench.validation.findings import Finding, ManifestEntry, iter_entries
from simpletext_bench.errors import format_value

UNQUOTED_DATE_PREFIX = "unquoted "  # marks a date that YAML parses as a timestamp
_DATE_WITH_OFFSET = re.compile(r"\d{4}-\d\d-\d\d ?[+-]\d\d:?\d\d")
_AMBIGUOUS_DAY_AND_MONTH = re.compile(r"(0?[1-9]|1[0-2])[./-](0?[1-9]|1[0-2])[./-]\d")


def check_phase_dates(manifest: ManifestEntry) -> Iterator[Finding]:
    """Yield findings for dates that Codabench misreads, and for phases that are empty or overlap."""
    phases = sorted(iter_entries(manifest, "phases"), key=lambda entry: _get_phase_index(entry[1]))
    # By the phase's location. A missing or invalid date defaults to a value that passes each comparison.
    starts: dict[str, datetime] = {}
    ends: dict[str, datetime] = {}
    for location, phase in phases:
        for key, timestamps in (("start", starts), ("end", ends)):
            if isinstance(text := phase.get(key), str) and (text or key == "start"):
                timestamp, findings = _parse_date(f"{location}.{key}", text)
                yield from findings
                if timestamp:
                    timestamps[location] = timestamp
        if ends.get(location, datetime.max) <= starts.get(location, datetime.min):
            yield Finding(
                f"{location}.end", f"must be after the start, or {format_value(phase.get('name'))} never opens."
            )
    for (location, phase), (next_location, next_phase) in pairwise(phases):
        name, next_name = format_value(phase.get("name")), format_value(next_phase.get("name"))
        if not phase.get("end"):
            yield Finding(location, f"`end` is missing, but the phase {next_name} follows; add it.")
        elif starts.get(next_location, datetime.max) <= ends.get(location, datetime.min):
            yield Finding(
                f"{next_location}.start",
                f"{next_name} starts before {name} is over; "
                "start it at least a second later, or make a bundle for each.",
            )
    if phases and phases[0][1].get("auto_migrate_to_this_phase"):
        message = "the first phase has no earlier phase to migrate from; remove the key."
        yield Finding(f"{phases[0][0]}.auto_migrate_to_this_phase", message)


def _get_phase_index(phase: ManifestEntry) -> int:
    index = phase.get("index")
    return index if isinstance(index, int) else 0


def _parse_date(location: str, marked_text: str) -> tuple[datetime | None, list[Finding]]:
    """Return the time that Codabench will use, and findings. They are errors only if the text cannot mean that time."""
    text = marked_text.removeprefix(UNQUOTED_DATE_PREFIX)
    try:
        # An unknown zone name gets an arbitrary non-zero offset, so that it is reported below.
        timestamp = parse(text, tzinfos=lambda name, offset: offset if offset is not None or name is None else 1)
    except (ValueError, OverflowError):
        message = f'must be a date in UTC, such as "2027-05-15 23:59:59", got {format_value(text)}.'
        return None, [Finding(location, message)]
    findings = []
    if timestamp.utcoffset():
        findings.append(
            Finding(location, f"the time zone of {format_value(text)} is discarded; write the time in UTC.")
        )
    elif _DATE_WITH_OFFSET.fullmatch(text):
        message = f"the offset of {format_value(text)} is not parsed as an offset; write the time in UTC."
        findings.append(Finding(location, message))
    if _AMBIGUOUS_DAY_AND_MONTH.match(text) and timestamp.day != timestamp.month:
        message = f"{format_value(text)} is ambiguous, and becomes {timestamp:%B} {timestamp.day}; put the year first."
        findings.append(Finding(location, message, is_error=False))
    if text != marked_text and timestamp.time() != time():
        findings.append(Finding(location, f"without quotes, {text} becomes midnight; put it in quotes."))
        timestamp = datetime.combine(timestamp, time())
    return timestamp.replace(tzinfo=None), findings
