"""Reading, decompressing and decoding bytes, and the size limits of all formats."""

import math
import re
import unicodedata
from functools import partial
from pathlib import Path

import numpy as np

from simpletext_bench.errors import InputError
from simpletext_bench.formats.compression import try_decompress

MAX_BYTES = 512 * 2**20  # of a file, or of all files in a zip or directory
MAX_ROWS = 5_000_000
MAX_CELLS = 50_000_000
MAX_WORKBOOK_CELLS = 20_000_000  # including empty ones: a few distant cells span a huge grid
_BLOCK_LENGTH = 2**16  # characters that fit in the CPU cache

# Byte sequences that are garbled text in Windows-1252.
_GARBLED_BYTES = re.compile(
    rb"[\xc2-\xc5\xcc\xce-\xd0][\x80-\xbf]|[\xef\xf0][\x80-\xbf]{2}|([\xd1-\xed][\x80-\xbf]{1,2}){2}"  # UTF-8: Ã©
    rb"|\xe2[\x80-\x89]|\xe2[\x80-\xbf]{2}|(?<![A-Z])[\xc2\xc3](?![A-Za-z])|[\xce\xe2]\Z"  # UTF-8, or part of it: â€
    rb"|[a-z][\x87-\x89\x8e\xc0-\xd6][a-z]|[\xc0-\xff]{5}"  # another code page: an old Mac's donÕt, or Cyrillic
)
_UTF_8_PREFIX = re.compile(
    rb"(?:[\0-\x7f]++|[\xc2-\xdf][\x80-\xbf]|[\xe0-\xef][\x80-\xbf]{2}|[\xf0-\xf4][\x80-\xbf]{3})*+"
)


def check_row_count(name: str, row_count: int) -> None:
    if row_count > MAX_ROWS:
        raise InputError(f"{name}: expected at most {MAX_ROWS:,} rows or lists, got about {row_count:,}.")


def check_cell_count(name: str, text: str, separators: str, min_cell_length: int) -> None:
    """Raise `InputError` if `text` has more than `MAX_CELLS` of the characters in `separators`.

    Call this before parsing, because small cells take many times their size in memory. `min_cell_length` includes the
    separator, and rules out a short `text` without counting.
    """
    if len(text) > MAX_CELLS * min_cell_length and sum(map(partial(count_occurrences, text), separators)) > MAX_CELLS:
        raise InputError(f"{name}: has more than {MAX_CELLS:,} separators. Remove the columns that are not needed.")


def check_size(name: str, size: int) -> None:
    if size > MAX_BYTES:
        raise InputError(f"{name}: the size must be at most {MAX_BYTES // 2**20} MB, got {size / 2**20:,.0f} MB.")


def read_bytes(path: Path) -> bytes:
    """Return the content of `path`. Raise `InputError` if it is unreadable or larger than `MAX_BYTES`."""
    try:
        check_size(path.name, path.stat().st_size)
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)  # a pipe reports no size
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}.") from None
    check_size(path.name, len(content))
    return content


def decompress(name: str, content: bytes, max_bytes: int = MAX_BYTES) -> bytes:
    """Return `content`, decompressed if it is gzip. `max_bytes` applies to the result."""
    content, error = try_decompress(name, content, max_bytes)
    if error:
        raise error
    return content


def strip_gzip_suffix(name: str) -> str:
    return re.sub(r"(?i)(?<=.)\.gz$", "", name)


def decode_text(name: str, content: bytes) -> str:
    """Return the text of `content`, which may be gzip. Raise `InputError` if it is binary or comes out garbled."""
    from charset_normalizer import from_bytes

    content = decompress(name, content)
    # With a one-byte sample, the first encoding that decodes all bytes is selected. The library's own
    # heuristics mistake valid UTF-8 with a few Greek letters or no-break spaces for Windows-1252.
    options = {"steps": 1, "chunk_size": 1, "threshold": math.inf, "preemptive_behaviour": False}
    match = from_bytes(content, cp_isolation=["utf_8", "utf_16", "cp1252"], **options).best()  # type: ignore[arg-type]
    text = "" if match is None else str(match)
    is_garbled = match is None or (match.encoding == "cp1252" and _GARBLED_BYTES.search(content))
    if (is_garbled and b"\0" in content) or 10 * count_occurrences(text, "\0") > len(text):
        raise InputError(f"{name}: expected text in UTF-8, UTF-16 with a BOM, or Windows-1252, got binary content.")
    if is_garbled:
        offset = min(_UTF_8_PREFIX.match(content).end(), len(content) - 1)  # type: ignore[union-attr]
        line_number = len(content[: offset + 1].splitlines())
        raise InputError(
            f"{name}, line {line_number}: the byte 0x{content[offset]:02X} is not UTF-8, and the file is not "
            "Windows-1252 either. Fix that character, and save the file as UTF-8."
        )
    return text


def count_occurrences(text: str, substring: str) -> int:
    """Return `text.count(substring)`, in a third of the time if `text` is large and ASCII.

    `substring` must be one character, or two different ones.
    """
    if substring[0] not in text:
        return 0
    if not text.isascii():
        return text.count(substring)
    count = 0
    for start in range(0, len(text), _BLOCK_LENGTH):
        block = np.frombuffer(text[start : start + _BLOCK_LENGTH + len(substring) - 1].encode(), dtype=np.uint8)
        is_match = block == ord(substring[0])
        count += int(np.count_nonzero(is_match[:-1] & (block[1:] == ord(substring[1])) if substring[1:] else is_match))
    return count


def normalize_nfc(text: str) -> str:
    """Return `text` in Unicode NFC, so that composed and decomposed accents compare equal."""
    return unicodedata.normalize("NFC", text)


def read_text(path: Path) -> str:
    return normalize_nfc(decode_text(path.name, read_bytes(path)))


def split_lines(text: str) -> list[str]:
    """Split `text` at LF or CRLF, or at CR if it has no LF.

    `str.splitlines` would also split at characters that occur inside sentences.
    """
    if "\n" not in text:
        text = text.replace("\r", "\n")
    elif "\r" in text:  # on Windows, Python's csv module may write two CRs before the LF
        text = text.replace("\r\r\n", "\n").replace("\r\n", "\n")
    return text.removesuffix("\n").split("\n") if text else []
