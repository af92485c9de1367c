"""Removal of e-mail addresses, credentials and judges' names from the text that organisers and participants typed."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from simpletext_bench.formats.addresses import remove_addresses

# Unlike an address in prose, one in a run id or a file name may be followed by further parts.
_NAME_WITH_ADDRESS = re.compile(r"(?<!\S)(?=\S+[@\uff20][\w-]+(?:\.[\w-]+)*\.[^\W\d_]{2})\S+")
_URL_CREDENTIALS = re.compile(r"(?<=//)[^/]*@")
_MIN_JUDGE_NAME_LENGTH = 3  # a shorter name, such as "A", cannot be told from other words


@dataclass
class Redactor:
    """The replacements of one archive. They are numbered in order of appearance, so none derives from its original."""

    pseudonyms: dict[str, str] = field(default_factory=dict)  # by case-folded name of a judge
    aliases: dict[str, str] = field(default_factory=dict)  # by case-folded name that contains an address

    def redact_name(self, name: str) -> str:
        """Return an account, a run id or a team without addresses. Distinct names stay distinct."""
        return _NAME_WITH_ADDRESS.sub(
            lambda match: self.aliases.setdefault(match[0].casefold(), f"redacted-{len(self.aliases) + 1}"), name
        )

    def redact_value(self, value: Any) -> Any:
        """Return the JSON `value` without addresses."""
        return map_strings(remove_addresses(value), self.redact_name)

    def redact_prose(self, text: str) -> str:
        """Return `text` without addresses, and with the pseudonym for each judge's name."""
        text = "\n".join(map(self.redact_value, text.split("\n")))
        for name in sorted(self.pseudonyms, key=len, reverse=True):
            if len(name) >= _MIN_JUDGE_NAME_LENGTH:
                pattern = r"\s+".join(map(re.escape, name.split()))
                text = re.sub(rf"(?<![\w-]){pattern}(?![\w-])", self.pseudonyms[name], text, flags=re.IGNORECASE)
        return text


def map_strings(value: Any, convert: Callable[[str], str]) -> Any:
    """Return the JSON `value` with `convert` applied to its strings and keys."""
    if isinstance(value, dict):
        return {convert(key): map_strings(item, convert) for key, item in value.items()}
    if isinstance(value, list):
        return [map_strings(item, convert) for item in value]
    return convert(value) if isinstance(value, str) else value


def contains_address(text: str) -> bool:
    return "@" in text and remove_addresses(text) != text


def remove_url_credentials(url: str) -> str:
    return _URL_CREDENTIALS.sub("", url)
