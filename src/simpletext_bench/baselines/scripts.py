"""The source code of the function `predict` that a starting kit's script and notebook contain."""

import ast
import builtins
import inspect
import symtable
import textwrap
from collections.abc import Callable, Iterator

from simpletext_bench.datasets.collection import Collection
from simpletext_bench.formats.records import Row

_AVAILABLE_NAMES = {"re", "Row", *dir(builtins)}  # the globals that the kit's templates provide


def read_predict_source(function: Callable[[list[Row]], list[Row]] | None) -> str | None:
    """Return the source of `function`, renamed to `predict`, or None unless it is a function that stands alone."""
    if not inspect.isfunction(function) or function.__closure__ or not function.__name__.isidentifier():
        return None
    try:
        source = textwrap.dedent(inspect.getsource(function))
    except OSError:  # defined interactively
        return None
    lines = source.splitlines(keepends=True)[ast.parse(source).body[0].lineno - 1 :]  # without the decorators
    source = "".join(lines).replace(f"def {function.__code__.co_name}", "def predict", 1)
    return source if set(_iter_global_names(symtable.symtable(source, "", "exec"))) <= _AVAILABLE_NAMES else None


def infer_predict_source(run: list[Row], collection: Collection) -> str | None:
    """Return a `predict` that reproduces `run`, or None unless each field is constant or copied from the sources."""
    sources, task = collection.sources, collection.task
    if len(run) != len(sources):
        return None
    entries = []
    for name in task.get_row_schema("run").fields:
        column = [row.get(name) for row in run]
        if name == "run_id" or not any(name in row for row in run):
            continue
        candidates = [name, *task.get_row_schema("source").required[1:]]
        if copied := [field for field in candidates if column == [row.get(field, ...) for row in sources]]:
            entries.append(f"{name!r}: row[{copied[0]!r}]")
        elif column.count(column[0]) == len(column):
            entries.append(f"{name!r}: {column[0]!r}")
        else:
            return None
    return f"def predict(sources: list[Row]) -> list[Row]:\n    return [{{{', '.join(entries)}}} for row in sources]\n"


def _iter_global_names(table: symtable.SymbolTable) -> Iterator[str]:
    """Yield the global names that the scope `table` and its nested scopes read."""
    for symbol in table.get_symbols():
        if symbol.is_global() and symbol.is_referenced() and not symbol.get_name().startswith((".", "__")):
            yield symbol.get_name()
    for child in table.get_children():
        yield from _iter_global_names(child)
