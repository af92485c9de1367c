"""Bounded gzip decompression."""

import gzip
import io
import zlib
from typing import NamedTuple

from simpletext_bench.errors import InputError

_CHUNK_BYTES = 2**20


class Decompression(NamedTuple):
    """The result of decompressing a file. If there is an `error`, `content` is the part that precedes it."""

    content: bytes
    error: InputError | None = None


def try_decompress(name: str, content: bytes, max_bytes: int) -> Decompression:
    """Decompress `content` if it is gzip. A damaged stream, or a result over `max_bytes`, is an error."""
    if not content.startswith(b"\x1f\x8b"):
        return Decompression(content)
    buffer, reason = io.BytesIO(), None
    try:
        with gzip.GzipFile(fileobj=io.BytesIO(content)) as file:
            while buffer.tell() <= max_bytes and (chunk := file.read1(_CHUNK_BYTES)):
                buffer.write(chunk)
    except (OSError, EOFError, zlib.error) as error:
        reason = f"the gzip file is damaged or truncated ({error}). Compress it again."
    if buffer.tell() > max_bytes:
        reason = f"the decompressed size must be at most {max_bytes // 2**20} MB."
    return Decompression(buffer.getvalue(), InputError(f"{name}: {reason}") if reason else None)
