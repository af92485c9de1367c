"""Deterministic serialisation to JSON and zip: equal input gives identical bytes."""

import io
import json
import re
import zipfile
import zlib
from collections.abc import Iterable, Mapping
from functools import lru_cache

from simpletext_bench.filesystem import FileContents

ZIP_TIMESTAMP = (1980, 1, 1, 0, 0, 0)
CONTROL_CHARACTER = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]")  # other than tabs and line breaks
_INCOMPRESSIBLE_SUFFIXES = (".whl", ".weights", ".npy", ".gz")
_MAX_CACHED_BYTES = 32 * 2**20


def serialize_json(value: object) -> bytes:
    return (json.dumps(value, indent=1, ensure_ascii=False, allow_nan=False) + "\n").encode()


def serialize_json_rows(rows: Iterable[Mapping[str, object]]) -> bytes:
    """Return `rows` as a JSON array with one row per line."""
    encode = json.JSONEncoder(ensure_ascii=False, allow_nan=False).encode
    return ("[\n" + ",\n".join(map(encode, rows)) + "\n]\n").encode()


def serialize_zip(files: FileContents) -> bytes:
    """Return a zip of `files` that does not depend on the time, the platform or the order of `files`."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name in sorted(files):
            entry = zipfile.ZipInfo(name, date_time=ZIP_TIMESTAMP)
            entry.create_system, entry.external_attr = 3, 0o100644 << 16  # a regular Unix file
            if name.endswith(_INCOMPRESSIBLE_SUFFIXES):
                archive.writestr(entry, files[name], zipfile.ZIP_STORED)
            elif len(files[name]) > _MAX_CACHED_BYTES:
                archive.writestr(entry, files[name], zipfile.ZIP_DEFLATED)
            else:
                _write_cached_entry(archive, buffer, entry, files[name])
    return buffer.getvalue()


def _write_cached_entry(archive: zipfile.ZipFile, buffer: io.BytesIO, entry: zipfile.ZipInfo, content: bytes) -> None:
    """Write `content` from the compression cache.

    `zipfile` accepts no precompressed data, so the deflate stream is stored as it is and the header is then patched.
    """
    archive.writestr(entry, _deflate_content(content), zipfile.ZIP_STORED)
    entry.compress_type, entry.file_size, entry.CRC = zipfile.ZIP_DEFLATED, len(content), zlib.crc32(content)
    with buffer.getbuffer() as view:
        header = entry.FileHeader()
        view[entry.header_offset : entry.header_offset + len(header)] = header


@lru_cache(maxsize=2048)
def _deflate_content(content: bytes) -> bytes:
    """Return a raw deflate stream. It is cached because both programs of a bundle hold the same package and wheels."""
    return zlib.compress(content, wbits=-zlib.MAX_WBITS)
