"""The frequency ranks of words, from wordfreq's lists."""

import gzip
import re
from functools import cache
from importlib.util import find_spec
from itertools import chain, islice
from pathlib import Path

from simpletext_bench.text.languages import Language

MAX_RANKED_WORDS = 50_000
_NUMBER = re.compile(r"\d[\d.,]")  # wordfreq lists longer numbers by their shape ("0000"), not as words
_WORDFREQ_CODES = {"hr": "sh", "bs": "sh", "no": "nb", "tl": "fil"}


def get_word_list_libraries(language: str) -> dict[str, list[str]]:
    """Return the file patterns, by library, that a bundle ships to read the word list of `language`."""
    return {"msgpack": ["*"], "wordfreq": ["wordfreq/__init__.py", "*.dist-info/*", *get_word_list_paths(language)]}


def get_word_list_paths(language: str) -> list[str]:
    """Return the candidate paths of the word list for a `language` such as "pt-BR", in order of preference."""
    base_code = Language(language).base_code
    return [
        f"wordfreq/data/{size}_{_WORDFREQ_CODES.get(base_code, base_code)}.msgpack.gz" for size in ("large", "small")
    ]


def find_word_list(language: str) -> Path | None:
    """Return the installed word list for `language`, or None if wordfreq has none."""
    spec = find_spec("wordfreq")
    if spec is None or spec.origin is None:
        raise ModuleNotFoundError("No module named 'wordfreq'", name="wordfreq")
    site_packages = Path(spec.origin).parents[1]
    return next(filter(Path.exists, (site_packages / name for name in get_word_list_paths(language))), None)


@cache
def load_word_ranks(word_list: Path) -> dict[str, int]:
    """Return the zero-based frequency rank of the first `MAX_RANKED_WORDS` words of `word_list`."""
    return dict(zip(read_most_frequent_words(word_list, MAX_RANKED_WORDS), range(MAX_RANKED_WORDS), strict=False))


def read_most_frequent_words(word_list: Path, count: int) -> list[str]:
    """Return the same `count` words as `wordfreq.top_n_list`, reading only the start of `word_list`.

    Importing wordfreq and loading a whole list would add about 50% to the time of scoring a run.
    """
    import msgpack

    with gzip.open(word_list) as file:
        buckets = msgpack.Unpacker(file, read_size=1 << 16)
        buckets.read_array_header()
        buckets.skip()  # the format's name and version
        # Testing the first character is several times faster than the regex.
        words = (word for word in chain.from_iterable(buckets) if not (word[:1].isdigit() and _NUMBER.match(word)))
        return list(islice(words, count))
