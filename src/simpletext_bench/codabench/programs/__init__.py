"""The two programs that run on the server. The entry scripts in an organiser's directory call `ingest` and `score`."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from simpletext_bench.codabench.programs.ingestion import ingest
    from simpletext_bench.codabench.programs.scoring import score

__all__ = ["ingest", "score"]

# Imported on first use, because the CLI needs only `phase_config`, and each program needs only its own module.
_LAZY_MODULES = {"ingest": "ingestion", "score": "scoring"}


def __getattr__(name: str) -> object:
    if name not in _LAZY_MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_LAZY_MODULES[name]}"), name)
