"""The types that declare a baseline and describe its input."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Any, Literal, NamedTuple

from simpletext_bench.datasets.collection import Collection
from simpletext_bench.errors import InputError, format_install_hint
from simpletext_bench.formats.records import Row
from simpletext_bench.options import Option

PLACEHOLDER_BASELINE_NAME = "placeholder"  # the derived baseline of a task that has neither labels nor texts


@dataclass(frozen=True)
class BaselineJob:
    """The input of `Baseline.predict` for one run.

    Attributes:
        target: The collection to predict for, with its references removed.
        train: A collection of the same task that has references and shares no item with `target`, or None.
            It is never None if the baseline declares `training="required"`.
        options: The validated value of each option that the baseline declares, by name, with defaults filled in.

    Example:
        >>> def truncate_passages(job: BaselineJob) -> list[Row]:
        ...     max_length = job.options["max_length"]
        ...     return [row | {"simplified_snt": row["source_snt"][:max_length]} for row in job.target.sources]
    """

    target: Collection
    train: Collection | None
    options: Mapping[str, Any]


class RequiredExtra(NamedTuple):
    """An optional dependency group that a baseline requires.

    Attributes:
        name: The name of the extra in pyproject.toml, such as "classic".
        modules: The top-level modules that the baseline imports from it.
        unless_option: The name of an option that makes the extra unnecessary when it is set.
    """

    name: str
    modules: Sequence[str]
    unless_option: str = ""

    def check_installed(self, baseline_name: str, options: Mapping[str, Any]) -> None:
        """Raise InputError if one of `modules` is missing and `options` does not set `unless_option`."""
        if options.get(self.unless_option) is not None:
            return
        if missing_modules := [module for module in self.modules if find_spec(module) is None]:
            raise InputError(
                f"The baseline {baseline_name} requires the module {missing_modules[0]}, from the extra {self.name}. "
                f"{format_install_hint(self.name)}"
            )


@dataclass(frozen=True)
class Baseline:
    """The declaration of a system that generates runs.

    Pass it to `register_baseline`, or list a built-in one in `baselines.registry`. The command
    `simpletext baseline NAME`, its options and the task listings are derived from the declaration.

    Attributes:
        name: The name that users select it by. Baselines of different tasks may share a name.
        tasks: The names of the tasks that it supports.
        summary: A one-line description without a full stop, for help texts and pages.
        predict: Returns the rows of the run. The caller adds `run_id` and drops fields that the task does not declare.
        options: Keyword arguments in Python, and `--name` with hyphens on the command line.
        training: Whether it accepts or requires a training collection.
        extra: The optional dependencies, which are checked before `predict` is called.
        predict_from_sources: The same system as a function of the source rows, if it requires nothing else.
        is_trivial: Whether it counts towards the floor, the score to beat in pages and reports.
        is_random: Whether its run is a random sample. The floor then uses the expected score of the task's guesser.

    Example:
        >>> TRUNCATE_BASELINE = Baseline(
        ...     "truncate",
        ...     ["passage-simplification"],
        ...     "Keeps the first 80 characters of each passage",
        ...     lambda job: [row | {"simplified_snt": row["source_snt"][:80]} for row in job.target.sources],
        ... )
    """

    name: str
    tasks: Sequence[str]
    summary: str
    predict: Callable[[BaselineJob], list[Row]]
    options: Sequence[Option] = ()
    training: Literal["none", "optional", "required"] = "none"
    extra: RequiredExtra | None = None
    predict_from_sources: Callable[[list[Row]], list[Row]] | None = None
    is_trivial: bool = False
    is_random: bool = False


def create_trivial_baseline(
    name: str, tasks: Sequence[str], summary: str, predict_from_sources: Callable[[list[Row]], list[Row]]
) -> Baseline:
    """Declare a trivial baseline that requires only the source rows.

    Args:
        name: The name that users select it by.
        tasks: The names of the tasks that it supports.
        summary: A one-line description without a full stop.
        predict_from_sources: Returns the rows of the run, given the source rows. For a task's first trivial baseline,
            its source code becomes the starting kit's script, if it uses no global other than `re` and `Row`.

    Returns:
        The declaration, for `register_baseline`.
    """
    return Baseline(
        name,
        tasks,
        summary,
        lambda job: predict_from_sources(job.target.sources),
        predict_from_sources=predict_from_sources,
        is_trivial=True,
    )
