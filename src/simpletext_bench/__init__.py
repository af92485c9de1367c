"""The CLEF SimpleText shared tasks: validate and score runs, and build Codabench competitions."""

from importlib import import_module
from typing import TYPE_CHECKING

from simpletext_bench.errors import InputError, InvalidRunError, PluginError, SimpleTextError
from simpletext_bench.version import __version__

if TYPE_CHECKING:
    from simpletext_bench.api import baseline, load_collection, score, validate
    from simpletext_bench.api.comparison import compare
    from simpletext_bench.api.inspection import inspect_runs
    from simpletext_bench.datasets.collection import Collection
    from simpletext_bench.scoring.lines import score_lines
    from simpletext_bench.scoring.result import Result
    from simpletext_bench.scoring.scorer import Scorer
    from simpletext_bench.scoring.text_scorer import TextScorer
    from simpletext_bench.scoring.validation import Verdict

__all__ = [
    "Collection",
    "InputError",
    "InvalidRunError",
    "PluginError",
    "Result",
    "Scorer",
    "SimpleTextError",
    "TextScorer",
    "Verdict",
    "__version__",
    "baseline",
    "compare",
    "inspect_runs",
    "load_collection",
    "score",
    "score_lines",
    "validate",
]

# The module of each public name that is imported on first use.
_LAZY_MODULES = {
    "Collection": "simpletext_bench.datasets.collection",
    "Result": "simpletext_bench.scoring.result",
    "Scorer": "simpletext_bench.scoring.scorer",
    "TextScorer": "simpletext_bench.scoring.text_scorer",
    "Verdict": "simpletext_bench.scoring.validation",
    "baseline": "simpletext_bench.api",
    "compare": "simpletext_bench.api.comparison",
    "inspect_runs": "simpletext_bench.api.inspection",
    "load_collection": "simpletext_bench.api",
    "score": "simpletext_bench.api",
    "score_lines": "simpletext_bench.scoring.lines",
    "validate": "simpletext_bench.api",
}


def __getattr__(name: str) -> object:
    if name not in _LAZY_MODULES:
        raise AttributeError(
            f"module {__name__!r} has no attribute {name!r}. To score texts, call "
            'score_lines(outputs, sources, [references], metrics="sari"), or score(run, load_collection(DIRECTORY)).'
        )
    value = globals()[name] = getattr(import_module(_LAZY_MODULES[name]), name)
    return value


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
