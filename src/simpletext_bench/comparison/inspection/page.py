"""Assembly of the inspection page from its assets and its data.

The markup has no text of the user's: the data is embedded as Base64, and the script inserts it only as text nodes.
"""

import base64
import gzip
import hashlib
import json
from collections.abc import Iterable
from pathlib import Path
from string import Template
from typing import Any

_ASSET_DIRECTORY = Path(__file__).with_name("assets")
_SCRIPT_FILES = (
    "data.js",
    "dom.js",
    "state.js",
    "diff.js",
    "selection.js",
    "items.js",
    "scores.js",
    "edits.js",
    "main.js",
)
_PAGE_PREFIX = b"<!doctype html>\n<!-- Written by simpletext inspect. This file holds references. -->\n"
_COMPRESSION_LEVEL = 4  # a compromise between the time to write the page and its size


def render_inspection_page(blocks: Iterable[tuple[str, Any]]) -> bytes:
    """Return the page with `blocks`, which are JSON values with their names."""
    script = "\n".join(map(_read_asset, _SCRIPT_FILES))
    page = Template(_read_asset("page.html")).substitute(
        style=_read_asset("style.css"),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        blocks="\n".join(_serialize_block(name, value) for name, value in blocks),
    )
    return _PAGE_PREFIX + page.encode()


def is_inspection_page(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(len(_PAGE_PREFIX)) == _PAGE_PREFIX


def _read_asset(name: str) -> str:
    return (_ASSET_DIRECTORY / name).read_text(encoding="utf-8")


def _serialize_block(name: str, value: Any) -> str:
    content = json.dumps(value, separators=(",", ":"), allow_nan=False).encode()
    encoded = base64.b64encode(gzip.compress(content, _COMPRESSION_LEVEL, mtime=0)).decode()
    return f'<script type="application/gzip" id="block-{name}">{encoded}</script>'
