"""Language codes, and the tokeniser that each language uses."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property
from importlib import import_module

from simpletext_bench.errors import InputError, format_choices, format_value

LANGUAGE_CODE_PATTERN = r"^[a-z]{2,3}(-[A-Za-z0-9]+)*$"
DEFAULT_TOKENIZER = "13a"
# The sacrebleu tokenisers that work offline, with their class names.
TOKENIZERS = {
    DEFAULT_TOKENIZER: "Tokenizer13a",
    "intl": "TokenizerV14International",
    "zh": "TokenizerZh",
    "char": "TokenizerChar",
    "none": "NoneTokenizer",
    "ja-mecab": "TokenizerJaMecab",
    "ko-mecab": "TokenizerKoMecab",
}
MULTIPLE_LANGUAGES_CODE = "mul"  # from ISO 639-2
_UNSPACED_LANGUAGE_TOKENIZERS = {"zh": "zh", "yue": "zh"} | dict.fromkeys(["ja", "th", "km", "lo", "my"], "char")
# Data sets often use three-letter codes.
_TWO_LETTER_CODES = {
    **{"cmn": "zh", "deu": "de", "eng": "en", "fas": "fa", "fra": "fr", "hrv": "hr", "ita": "it", "jpn": "ja"},
    **{"kor": "ko", "msa": "ms", "nld": "nl", "por": "pt", "rus": "ru", "spa": "es", "tha": "th", "zho": "zh"},
}


def normalize_language_code(code: str) -> str:
    """Return `code` in its canonical form: ZH_hans becomes zh-Hans, pt_br becomes pt-BR, and spa becomes es."""
    base, *raw_subtags = code.strip().lower().replace("_", "-").split("-")
    subtags = [subtag.title() if len(subtag) == len("Hans") else subtag.upper() for subtag in raw_subtags]
    return "-".join([_TWO_LETTER_CODES.get(base, base), *subtags])


@dataclass(frozen=True)
class Language:
    """A language code, with the tokenisation settings for its texts.

    Attributes:
        code: A code such as "en" or "pt-BR".
        tokenize: A key of `TOKENIZERS` that overrides the language's default tokeniser.
        lowercase: Lower-case the texts before tokenising them, even for the case-sensitive metrics.
    """

    code: str = "en"
    tokenize: str | None = None
    lowercase: bool = False

    def __post_init__(self) -> None:
        if not re.fullmatch(LANGUAGE_CODE_PATTERN, self.code):
            raise InputError(f"The language must be a code such as en or pt-BR, got {format_value(self.code)}.")
        if self.tokenizer not in TOKENIZERS:
            choices = format_choices(self.tokenizer, TOKENIZERS)
            raise InputError(f"Unknown tokeniser {format_value(self.tokenizer)}. Expected {choices}.")

    @cached_property
    def base_code(self) -> str:
        """The primary subtag: `pt` for `pt-BR`."""
        return normalize_language_code(self.code).partition("-")[0]

    @property
    def has_word_spaces(self) -> bool:
        """Whether the language is written with spaces between words."""
        return self.base_code not in _UNSPACED_LANGUAGE_TOKENIZERS

    @property
    def has_sentence_punctuation(self) -> bool:
        """False for Thai and Lao, which separate both sentences and phrases with a space."""
        return self.base_code not in ("th", "lo")

    @property
    def tokenizer(self) -> str:
        return self.tokenize or _UNSPACED_LANGUAGE_TOKENIZERS.get(self.base_code, DEFAULT_TOKENIZER)

    @property
    def has_word_tokens(self) -> bool:
        """Whether the tokens are words, and not characters or whole clauses."""
        if self.tokenizer.endswith("mecab"):
            return True
        return self.has_word_spaces and self.tokenizer != "char"

    def apply_tokenizer(self, text: str) -> str:
        """Return `text` with white space between its tokens, as sacrebleu's BLEU tokenises it. Case is preserved."""
        return _load_sacrebleu_tokenizer(self.tokenizer)(text.rstrip())

    def get_signature(self) -> dict[str, str]:
        return {"tok": self.tokenizer} | ({"case": "lower"} if self.lowercase else {})

    def get_bundle_libraries(self) -> dict[str, list[str]]:
        """Return the file patterns, by library, that a bundle ships for the tokeniser."""
        if self.tokenizer == DEFAULT_TOKENIZER:
            return {}
        if self.tokenizer.endswith("mecab"):
            raise InputError(f"A bundle cannot ship the dictionary of {self.tokenizer}. Remove the setting `tokenize`.")
        # Without the package's own __init__.py, the tokenisers load none of its other dependencies.
        libraries = {"sacrebleu": ["sacrebleu/tokenizers/*", "*.dist-info/*"]}
        return libraries | ({"regex": ["*"]} if self.tokenizer == "intl" else {})


@cache
def _load_sacrebleu_tokenizer(name: str) -> Callable[[str], str]:
    module = import_module(f"sacrebleu.tokenizers.tokenizer_{name.replace('-', '_')}")
    try:
        tokenizer: Callable[[str], str] = getattr(module, TOKENIZERS[name])()
    except RuntimeError:  # sacrebleu raises this if MeCab is not installed
        extra = name.partition("-")[0]
        raise InputError(
            f"The tokeniser {name} requires MeCab. Install it with pip install 'sacrebleu[{extra}]'."
        ) from None
    return tokenizer
