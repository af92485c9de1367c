"""Detection of a wrapper, such as quotes or a Python `repr`, that a program left around nearly every text."""

import re
from collections.abc import Sequence

LIST_WRAPPER, QUOTE_WRAPPER = "a list", "quotes"
_MIN_PROPORTION = 0.8  # exclusive; a few rows may be error messages or truncated
_SAMPLE_SIZE = 20
_WRAPPER_PATTERNS = {
    LIST_WRAPPER: r"""\[\s*+(?:["'].*["'][\s,]*+)?\]""",
    "a Python value": r"""[(\[]{0,3}(?:\(|\[\[|\{)\s*["'].*[)\]}]|b(["']).*\1|[\w.]+\((?:\w+=|["']).*\)|\w+=["'].*""",
    QUOTE_WRAPPER: r"""(["']).*\1|[“„][^“”]*[“”]|«[^«»]*»|\u2018[^\u2018]*\u2019""",
    "a code fence or tags": r"```.*```|<\w+>.*</\w+>",
}


def find_wrapper(values: Sequence[object], min_count: int = 2) -> str | None:
    """Return the name of the wrapper around nearly all non-blank strings of `values`, and at least `min_count`."""
    # An evenly spaced sample rules out most columns without a pass over them.
    sample = _strip_texts(values[:: len(values) // _SAMPLE_SIZE + 1]) or _strip_texts(list(filter(None, values)))
    if all(text[0].isalnum() and text[-1] not in "'\")" and "=" not in text[:20] for text in sample):
        return None
    for name, pattern in _WRAPPER_PATTERNS.items():
        is_wrapped = re.compile(pattern, re.DOTALL).fullmatch
        if any(map(is_wrapped, sample)):
            texts = _strip_texts(values)
            wrapped_count = sum(1 for text in texts if is_wrapped(text))
            if wrapped_count >= min_count and wrapped_count > _MIN_PROPORTION * len(texts):
                return name
    return None


def _strip_texts(values: Sequence[object]) -> list[str]:
    """Return the non-blank strings of `values`, stripped."""
    return [value.strip() for value in values if isinstance(value, str) and value.strip()]
