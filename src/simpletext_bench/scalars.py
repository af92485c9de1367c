"""The parsers of booleans, decimals and white space that files, options and sheets share."""

import re

_BOOLEANS = {
    **dict.fromkeys(["true", "yes", "y", "on", "1"], True),
    **dict.fromkeys(["false", "no", "n", "off", "0"], False),
}
_DECIMAL = re.compile(r"[+-]?(?:[0-9]+[.,]?[0-9]*|[.,][0-9]+)(?:[eE][+-]?[0-9]+)?")
_OTHER_WHITESPACE = (  # every character other than U+0020 at which `str.split` splits
    "\t\n\v\f\r\x1c\x1d\x1e\x1f\x85\xa0\u1680\u2000\u2001\u2002\u2003\u2004\u2005\u2006\u2007\u2008\u2009\u200a"
    "\u2028\u2029\u202f\u205f\u3000"
)
_MIN_LENGTH_TO_SEARCH = 400


def parse_boolean(text: str) -> bool | None:
    """Return the boolean that `text` spells in any letter case, such as "Yes" or "0", or None if it spells none."""
    return _BOOLEANS.get(text.strip().lower())


def parse_decimal(text: str) -> float | None:
    """Return the number that `text` spells with a decimal point or comma, or None if it spells none.

    Unlike `float`, this accepts neither "nan", "inf" nor underscores. An exponent that overflows gives infinity.
    """
    text = text.strip().replace("\N{MINUS SIGN}", "-")
    return float(text.replace(",", ".")) if _DECIMAL.fullmatch(text) else None


def normalize_whitespace(text: str) -> str:
    """Return `text` stripped, with each sequence of white space replaced by one space."""
    # Skip the slow split where possible. Every white space character other than U+0020 is unprintable, but in a long
    # text it is faster to search for each of them.
    is_long = len(text) >= _MIN_LENGTH_TO_SEARCH
    needs_split = any(map(text.__contains__, _OTHER_WHITESPACE)) if is_long else not text.isprintable()
    return " ".join(text.split()) if needs_split or "  " in text else text.strip()
