"""The form in which the leak checks compare texts."""

import re
import unicodedata
from functools import lru_cache

MAX_COMMON_LENGTH = 30  # normalised texts up to this length may recur by chance
_NON_ALPHANUMERIC = re.compile(r"[\W_]+")


@lru_cache(maxsize=4096)  # many outputs share an original
def normalize_for_matching(text: str) -> str:
    """Return the letters and digits of `text`, case-folded."""
    return _NON_ALPHANUMERIC.sub("", unicodedata.normalize("NFKC", text).casefold())
