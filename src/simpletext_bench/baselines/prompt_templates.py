"""Prompt templates that users write, with placeholders such as {source}."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from simpletext_bench.errors import InputError

_PLACEHOLDER = re.compile(r"\{(?P<escaped>\{[^\W\d]\w*\})\}|\{(?P<name>[^\W\d]\w*)\}")


@dataclass(frozen=True)
class PromptTemplate:
    """A text in which `{name}` is a placeholder, and `{{name}}` is the literal `{name}`. Other braces are literal.

    Attributes:
        text: The template.
        location: The option or file that it comes from, for messages.
    """

    text: str
    location: str

    @property
    def placeholders(self) -> list[str]:
        """The distinct placeholder names, in order."""
        return list(dict.fromkeys(match["name"] for match in _PLACEHOLDER.finditer(self.text) if match["name"]))

    def require_placeholder(self, name: str, hint: str) -> None:
        """Raise InputError with `hint` if the placeholder `name` is missing."""
        if name not in self.placeholders:
            raise InputError(f"{self.location} has no placeholder {{{name}}}. {hint}")

    def get_label_before(self, name: str) -> str:
        """Return the label before the placeholder `name`, such as "Simple:", or "" if no colon precedes it."""
        preceding_text = self.text.partition(f"{{{name}}}")[0].rstrip()
        return re.split(r"[\n}]", preceding_text)[-1].strip() if preceding_text.endswith(":") else ""

    def render(self, values: Mapping[str, str]) -> str:
        """Replace each placeholder in one pass, so that braces in `values` stay literal."""
        return _PLACEHOLDER.sub(lambda match: match["escaped"] or values[match["name"]], self.text)
