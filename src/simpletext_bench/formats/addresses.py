"""Removal of e-mail addresses from the text that participants type."""

import re
from typing import Any

# The lookbehind starts a match only at the start of a word, which keeps the search linear.
_ADDRESS = r"(?<![\w.%+'-])(?:mailto:)?[\w.%+'-]+[@＠][\w-]+(?:\.[\w-]+)*\.[^\W\d_]{2,}(?![\w-])"
_BRACKETED_ADDRESS = re.compile(rf"[(<\[]{_ADDRESS}[)>\]]|{_ADDRESS}")
# A domain has no underscore, so a match ends before the rest of a run id such as "ann@uni.example_task11_gpt".
_DOMAIN = re.compile(r"(?<=\S[@＠])(?:(?:[^\W_]|-)+\.)+[^\W\d_]{2,}")


def mask_addresses(text: str) -> str:
    """Return `text` with an ellipsis for the domain of each e-mail address, so that a name stays recognisable."""
    return _DOMAIN.sub("…", text)


def remove_addresses(value: Any) -> Any:
    """Return the JSON `value` without the e-mail addresses in its strings. A string that has none is unchanged."""
    if isinstance(value, dict):
        return {key: remove_addresses(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(remove_addresses, value))
    if not isinstance(value, str):
        return value
    text, address_count = _BRACKETED_ADDRESS.subn(" ", value)
    return " ".join(text.split()).strip(" ,;:/") if address_count else value
