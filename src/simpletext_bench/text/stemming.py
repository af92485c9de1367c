"""NLTK's Porter stemmer, loaded without the rest of NLTK."""

import builtins
from collections.abc import Callable
from functools import cache, lru_cache
from importlib.machinery import SourceFileLoader
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import Any

from simpletext_bench.errors import InputError

_STEMMER_PATH = "nltk/stem/porter.py"
STEMMER_LIBRARIES = {"nltk": [_STEMMER_PATH]}
# What that module imports from NLTK: an abstract base class, and two names that only its `demo` function uses.
_NLTK_PLACEHOLDER = SimpleNamespace(StemmerI=object, redos=None, safe_print=None)
_MIN_STEMMED_LENGTH = 4  # in characters


@lru_cache(maxsize=2**17)
def stem_word(word: str) -> str:
    """Return the stem of the lower-case `word` as rouge-score does, which leaves short words unchanged."""
    return _load_stemmer()(word) if len(word) >= _MIN_STEMMED_LENGTH else word


@cache
def _load_stemmer() -> Callable[[str], str]:
    """Execute only the stemmer's module: `import nltk` takes seconds if SciPy and scikit-learn are installed."""
    spec = find_spec("nltk")
    if spec is None or not spec.submodule_search_locations:
        raise InputError("Stemming requires NLTK. Install it with pip install nltk.")
    path = Path(next(iter(spec.submodule_search_locations))).parent / _STEMMER_PATH
    module = ModuleType("porter")
    vars(module)["__builtins__"] = vars(builtins) | {"__import__": _import_without_nltk}
    SourceFileLoader(module.__name__, str(path)).exec_module(module)
    stem: Callable[[str], str] = module.PorterStemmer().stem
    return stem


def _import_without_nltk(name: str, *arguments: Any) -> Any:
    return _NLTK_PLACEHOLDER if name.partition(".")[0] == "nltk" else builtins.__import__(name, *arguments)
