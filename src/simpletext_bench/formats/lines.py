"""The reader of line-aligned plain text, in which line n of each file belongs to item n."""

import math
import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from simpletext_bench.errors import InputError, format_count, format_value
from simpletext_bench.formats.json import is_valid_json
from simpletext_bench.formats.text import decode_text, normalize_nfc, read_bytes, split_lines, strip_gzip_suffix
from simpletext_bench.formats.wrappers import find_wrapper

_JSON_RECORD = re.compile(r"""\{\s*["'].*["']\s*:.*\},?|\[\s*(?:["'{\[].*["'}\]]\s*)?\],?""")
_TEXT_SUFFIX = re.compile(r"(?<=.)\.(txt|text|out|hyp|pred|sys)$", re.IGNORECASE)  # others may identify the system
_LINE_NUMBER = re.compile(r"\d+(?=[\t,;|]|[.:)] |$)")


@dataclass(frozen=True)
class LineFile:
    """The lines of a file or of a list. `missing_indices` marks the texts that were None, which are empty here."""

    name: str
    texts: list[str]
    missing_indices: frozenset[int] = frozenset()

    @property
    def line_count(self) -> int:
        """The number of lines, excluding trailing blank ones."""
        return next((count for count in range(len(self.texts), 0, -1) if self.texts[count - 1].strip()), 0)

    @property
    def run_name(self) -> str:
        return _TEXT_SUFFIX.sub("", strip_gzip_suffix(Path(self.name).name))

    def matches_source_count(self, source_count: int) -> bool:
        return self.line_count <= source_count <= len(self.texts)

    def align_to_sources(self, source_count: int) -> "LineFile":
        """Return a copy with exactly `source_count` lines. Only trailing blank lines may be dropped."""
        if not self.matches_source_count(source_count):
            actual_count = max(self.line_count, min(len(self.texts), source_count))
            raise InputError(
                f"{self.name}: expected {format_count(source_count, 'line')}, one for each source, got "
                f"{actual_count:,}. An empty line counts, except at the end of a file."
            )
        return replace(self, texts=self.texts[:source_count])

    def check_plain_text(self, alternative: str = "`simpletext score` for JSON and tables") -> None:
        """Reject JSON and tables, whose keys, quotes and other cells would be scored as words."""
        lines = list(filter(None, map(str.strip, self.texts)))
        if lines and (actual := _detect_structured_format(lines)):
            raise InputError(
                f"{self.name}: expected plain text with one item per line, got {actual}, starting with "
                f"{format_value(lines[0])}. Write only the texts, or use {alternative}."
            )


type LinesInput = str | os.PathLike[str] | Iterable[str | None] | LineFile  # a path, or the lines


def read_lines(lines: LinesInput, name: str, allow_missing: bool = False) -> LineFile:
    """Read `lines` from a path or an iterable, which messages call `name`. `allow_missing` accepts None and NaN."""
    if isinstance(lines, LineFile):
        return lines
    if isinstance(lines, str | os.PathLike):
        if not os.path.exists(lines):  # noqa: PTH110 - Path.exists raises on a long text
            path = format_value(os.fspath(lines))
            raise InputError(f"{name}: there is no file named {path}. Pass a path or a list of lines.")
        return decode_lines(Path(lines).name, read_bytes(Path(lines)))
    if isinstance(lines, Mapping) or not isinstance(lines, Iterable):
        raise InputError(f"{name}: expected a path or a list of lines, got {format_value(lines)}.")
    texts, missing_indices = [], set()
    for index, text in enumerate(lines):
        if isinstance(text, str):
            texts.append(normalize_nfc(text))
        elif allow_missing and is_missing(text):
            texts.append("")
            missing_indices.add(index)
        else:
            raise InputError(f"{name}, line {index + 1}: expected a string, got {format_value(text)}.")
    return LineFile(name, texts, frozenset(missing_indices))


def decode_lines(name: str, content: bytes) -> LineFile:
    # Each line is normalised separately, because that takes no time for an ASCII line.
    return LineFile(name, list(map(normalize_nfc, split_lines(decode_text(name, content)))))


def is_missing(value: object) -> bool:
    """Return whether `value` is None or NaN."""
    return value is None or (isinstance(value, float) and math.isnan(value))


def _detect_structured_format(lines: list[str]) -> str | None:
    """Describe the format of `lines` unless it is plain text. One line never decides: a model may write anything."""
    record_count = sum(1 for line in lines if _JSON_RECORD.fullmatch(line))
    if record_count > max(1, len(lines) / 2) or is_valid_json("\n".join(lines)):
        return "JSON or JSON Lines"
    if len(lines) == 1:
        return None
    if sum("\t" in line for line in lines) > 0.8 * len(lines):  # stripping removes the tab before an empty last cell
        return "a table with tabs"
    if wrapper := find_wrapper(lines):
        return f"texts wrapped in {wrapper}"
    matches = enumerate(map(_LINE_NUMBER.match, lines), start=0 if lines[0].startswith("0") else 1)
    return "numbered lines" if all(match and match[0] == str(line_number) for line_number, match in matches) else None
