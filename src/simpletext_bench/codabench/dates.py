"""Parsing and formatting of deadlines, such as "2027-05-15 AoE" or "2027-05-15 18:00 Europe/Paris"."""

import re
from datetime import UTC, date, datetime, time, timedelta, timezone, tzinfo
from difflib import get_close_matches
from zoneinfo import ZoneInfo, available_timezones

from simpletext_bench.errors import InputError, format_value

_DATETIME = re.compile(
    r"""(?P<day> \d{4}-\d\d-\d\d | \d{8} )
        (?: (?:T|\s+) (?P<time> \d\d?:\d\d (?: :\d\d (?:[.,]\d+)? )? ) )?
        (?P<zone> \s*[a-z+-]\S* )?""",
    re.VERBOSE | re.IGNORECASE,
)
_OFFSET = re.compile(r"(?:UTC|GMT)?(?P<sign>[+-])(?P<hours>\d\d?)(?::?(?P<minutes>[0-5]\d))?", re.IGNORECASE)
_HOUR_OR_OFFSET = re.compile(r"-\d+")  # ambiguous directly after a date, as in 2027-05-15-12
# `time.fromisoformat` rejects 24:00 up to Python 3.13, and reads it as 00:00 of the same day from 3.14.
_HOUR_24 = re.compile(r"24:00(:00([.,]0+)?)?")
_MIN_OFFSET, _MAX_OFFSET = timedelta(hours=-12), timedelta(hours=14)
_FIXED_ZONES = {"z": UTC, "utc": UTC, "gmt": UTC, "aoe": timezone(_MIN_OFFSET, "AoE")}  # AoE: Anywhere on Earth
_END_OF_DAY = time(23, 59, 59, fold=1)  # the second occurrence, in zones where daylight saving time ends at midnight


def parse_utc_datetime(location: str, text: str, is_end: bool, default_zone: str = "UTC") -> datetime:
    """Parse `text` as `parse_local_datetime` does, and convert the result to UTC."""
    return parse_local_datetime(location, text, is_end, default_zone).astimezone(UTC)


def parse_local_datetime(location: str, text: str, is_end: bool, default_zone: str) -> datetime:
    """Return the time in `text`, in the zone that it names or else in `default_zone`.

    A date without a time is the last second of that day if `is_end`, and otherwise its start. `location` prefixes the
    message of an InputError.
    """
    syntax_error = InputError(
        f"{location}: expected a date with at most one time zone, such as 2027-05-15, 2027-05-15 AoE, "
        f"2027-05-15+02:00, 2027-05-15 18:00 Europe/Paris or 2027-05-15 18:00+02:00, got {format_value(text)}."
    )
    match = _DATETIME.fullmatch(text.strip())
    if match is None or (not match["time"] and _HOUR_OR_OFFSET.fullmatch(match["zone"] or "")):
        raise syntax_error
    zone = _parse_timezone(f"{location}, date {format_value(text)}", (match["zone"] or default_zone).strip())
    try:
        day = date.fromisoformat(match["day"])
        is_hour_24 = bool(_HOUR_24.fullmatch(match["time"] or ""))
        if is_hour_24 and not is_end:
            day += timedelta(days=1)
        if is_hour_24 or not match["time"]:
            return datetime.combine(day, _END_OF_DAY if is_end else time(), zone).astimezone(UTC).astimezone(zone)
        hour, minutes_and_seconds = match["time"].split(":", 1)
        timestamp = datetime.combine(day, time.fromisoformat(f"{hour:0>2}:{minutes_and_seconds}"), zone)
        if timestamp.utcoffset() != timestamp.replace(fold=1).utcoffset():
            raise InputError(
                f"{location}: {format_value(text)} is skipped or repeated when the clocks change in {zone}. "
                f"Write it with an offset, such as {timestamp.isoformat(' ', 'minutes')}."
            )
        return timestamp.astimezone(UTC).astimezone(zone)  # the round trip raises OverflowError if out of range
    except (ValueError, OverflowError):
        raise syntax_error from None


def format_utc(timestamp: datetime) -> str:
    """Format `timestamp` to the second, as in "2027-05-15 23:59:59 UTC"."""
    return f"{timestamp.astimezone(UTC):%Y-%m-%d %H:%M:%S} UTC"


def format_local_and_utc(timestamp: datetime) -> str:
    """Format `timestamp` to the minute in its own zone, followed by UTC in brackets if that is another zone."""
    utc_text = f"{timestamp.astimezone(UTC):%Y-%m-%d %H:%M} UTC"
    if str(timestamp.tzinfo) == "UTC":
        return utc_text
    return f"{timestamp:%Y-%m-%d %H:%M} {timestamp.tzinfo} ({utc_text})"


def _parse_timezone(location: str, name: str) -> tzinfo:
    if name.lower() in _FIXED_ZONES:
        return _FIXED_ZONES[name.lower()]
    if match := _OFFSET.fullmatch(name):
        magnitude = timedelta(hours=int(match["hours"]), minutes=int(match["minutes"] or 0))
        offset = -magnitude if match["sign"] == "-" else magnitude
        if not _MIN_OFFSET <= offset <= _MAX_OFFSET:
            raise InputError(
                f"{location}: the offset must be from -12:00 to +14:00, got {name}. If it is a time, put a space "
                "before it."
            )
        return timezone(offset)
    # Exclude abbreviations such as "EST", which are ambiguous, and Etc/GMT+2, which is two hours behind UTC, not ahead.
    zones = {zone.lower(): zone for zone in available_timezones() if "/" in zone and not re.search(r"[+-]\d", zone)}
    if name.lower() not in zones:
        close_matches = get_close_matches(name.lower(), zones, n=1)
        example = zones[close_matches[0]] if close_matches else "Europe/Paris"
        raise InputError(
            f"{location}: the time zone must be UTC, AoE, an offset such as +02:00, or a name such as {example}, "
            f"got {format_value(name)}."
        )
    return ZoneInfo(zones[name.lower()])
