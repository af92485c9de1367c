"""The registration of a plugin's task class."""

from functools import partial
from pathlib import Path

from simpletext_bench.errors import InputError, SimpleTextError, format_value
from simpletext_bench.metrics.registry import METRICS
from simpletext_bench.plugin_loading import find_caller_origin, find_object_origin
from simpletext_bench.plugin_origins import PluginOrigin, get_class_origin, is_builtin_class
from simpletext_bench.tasks.base import AnyTask, Task
from simpletext_bench.tasks.declaration import check_task_declaration
from simpletext_bench.tasks.registry import TASKS


def register_task[TaskClass: type[AnyTask]](task_class: TaskClass) -> TaskClass:
    """Declare a `Task` subclass, so that its `name` selects it. This is a class decorator.

    Args:
        task_class: The class. Its constructor takes no arguments.

    Returns:
        `task_class`.

    Raises:
        PluginError: If the class is incomplete, its schema cannot be read, or its name is taken.
    """
    _declare_task(task_class, find_caller_origin())
    return task_class


def resolve_task_name(task: object) -> str:
    """Return the name of `task`, which is a name, a `Task` subclass or an instance, and make that name select it."""
    if isinstance(task, str):
        return task
    task_class = task if isinstance(task, type) else type(task)
    if not issubclass(task_class, Task):
        raise InputError(f"`task=` must be a name or a Task subclass, got {format_value(task)}.")
    if not is_builtin_class(task_class):
        _declare_task(task_class, get_class_origin(task_class) or find_object_origin(task_class))
    return task_class.name


def _declare_task(task_class: type[AnyTask], origin: PluginOrigin) -> None:
    origin.check_class(task_class, Task, ["name"])
    if get_class_origin(task_class) is None:
        with origin.convert_errors(f"the task {task_class.name}"):
            schema_path = task_class().schema_path
        if schema_path and schema_path.is_file():
            _add_schema_file(task_class, schema_path.resolve(), origin)
        # A task reports invalid data and runs with `InputError`.
        origin.guard_class(task_class, f"the task {task_class.name}", SimpleTextError)
    if origin.is_loading:
        origin.pending_checks.append(partial(_check_task, task_class, origin))
    elif set(getattr(task_class, "default_metrics", ())) <= set(METRICS):  # A metric may be declared further down.
        _check_task(task_class, origin)
    TASKS.declare(task_class.name, task_class, origin)


def _add_schema_file(task_class: type[AnyTask], schema_path: Path, origin: PluginOrigin) -> None:
    """Make the schema file a data file of the plugin, unless it is inherited from this package."""
    builtin_directory = Path(__file__).resolve().parent
    if schema_path.is_relative_to(origin.directory) and not schema_path.is_relative_to(builtin_directory):
        origin.files[schema_path.relative_to(origin.directory).as_posix()] = schema_path.read_bytes()
    elif "schema_file" in vars(task_class):
        raise origin.create_error(f"`schema_file` of the task {task_class.name} must be inside {origin.directory}.")


def _check_task(task_class: type[AnyTask], origin: PluginOrigin) -> None:
    with origin.convert_errors(f"the task {task_class.name}"):
        try:
            check_task_declaration(task_class())
        except InputError as error:
            raise origin.create_error(" ".join(error.reasons)) from None
