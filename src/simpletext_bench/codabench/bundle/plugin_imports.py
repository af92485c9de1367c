"""A static check that a plugin's source runs on the server: its syntax, and every import, executed or not."""

import ast
import sys
from collections.abc import Collection, Iterator

from simpletext_bench.codabench.bundle.package import is_runtime_module
from simpletext_bench.errors import InputError
from simpletext_bench.filesystem import FileContents

IMAGE_MODULES = frozenset({"numpy", "yaml"})  # those that every supported image has
_SERVER_PYTHON_VERSION = (3, 12)
_NEWER_STANDARD_MODULES = {"annotationlib", "compression", "profiling"}
_IMPORT_ERROR_NAMES = {"ImportError", "ModuleNotFoundError"}


def check_plugin_imports(plugin_files: FileContents, declared_modules: Collection[str]) -> None:
    """Raise InputError if a source in `plugin_files` needs a newer Python, or a module that the server lacks.

    `declared_modules` are the top-level modules of `plugin_requirements`.
    """
    available_modules = {*(sys.stdlib_module_names - _NEWER_STANDARD_MODULES), *IMAGE_MODULES, *declared_modules}
    for file_name, source in plugin_files.items():
        if not file_name.endswith(".py"):
            continue
        try:
            tree = ast.parse(source, file_name, feature_version=_SERVER_PYTHON_VERSION)
        except SyntaxError as error:
            raise InputError(
                f"{file_name}, line {error.lineno}: a plugin must be valid on the server's Python 3.12: {error.msg}."
            ) from None
        for line_number, module in _list_required_imports(tree):
            top_level_module = module.partition(".")[0]
            if top_level_module == "simpletext_bench":
                if not is_runtime_module(module):
                    raise InputError(
                        f"{file_name}, line {line_number}: the server's programs do not contain {module}. "
                        "Import from simpletext_bench.plugin instead."
                    )
            elif top_level_module not in available_modules:
                raise InputError(
                    f"{file_name}, line {line_number}: the module {top_level_module} would be missing on the server or "
                    "in the starting kit. Pin its distribution in `plugin_requirements`, or move it into the plugin's "
                    "package and use a relative import. If scoring never needs it, import it inside `try` with "
                    "`except ImportError`."
                )


def _list_required_imports(node: ast.AST) -> Iterator[tuple[int, str]]:
    """Yield the line number and module of each absolute import under `node`, except optional and type-only ones."""
    children = list(ast.iter_child_nodes(node))
    if isinstance(node, ast.Import):
        yield from ((node.lineno, alias.name) for alias in node.names)
    elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
        yield node.lineno, node.module
    elif isinstance(node, ast.If) and ast.unparse(node.test).removeprefix("typing.") == "TYPE_CHECKING":
        children = [*node.orelse]
    elif isinstance(node, ast.Try) and any(map(_handles_import_error, node.handlers)):
        children = [*node.handlers, *node.orelse, *node.finalbody]
    for child in children:
        yield from _list_required_imports(child)


def _handles_import_error(handler: ast.ExceptHandler) -> bool:
    nodes = ast.walk(handler.type) if handler.type else ()
    return any(isinstance(node, ast.Name) and node.id in _IMPORT_ERROR_NAMES for node in nodes)
