"""The group `baseline`, whose commands are generated from the baselines' declarations."""

import os
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Any, override

import click
from click.core import ParameterSource

from simpletext_bench.baselines.base import Baseline
from simpletext_bench.baselines.registry import find_baselines, list_baselines
from simpletext_bench.baselines.runner import run_baseline, serialize_run
from simpletext_bench.cli.collection_options import add_collection_options
from simpletext_bench.cli.groups import LazyGroup
from simpletext_bench.cli.options import EXISTING_DIRECTORY, OUTPUT_FILE
from simpletext_bench.cli.output_checks import BASELINE_RUN_OUTPUT, check_output_path
from simpletext_bench.datasets.collection import Collection
from simpletext_bench.datasets.storage import open_collection
from simpletext_bench.datasets.template import SETTINGS_FILE
from simpletext_bench.errors import format_count, format_for_command_line
from simpletext_bench.filesystem import write_file
from simpletext_bench.options import Option


def _create_commands() -> list[click.Command]:
    baselines_by_name: defaultdict[str, list[Baseline]] = defaultdict(list)
    for baseline in list_baselines():
        baselines_by_name[baseline.name].append(baseline)
    return [_create_command(name, baselines) for name, baselines in baselines_by_name.items()]


def _create_command(name: str, baselines: list[Baseline]) -> click.Command:
    """Create the command for all `baselines` called `name`. The collection's task decides which of them runs."""
    summary = baselines[0].summary
    task_names = ", ".join(task for baseline in baselines for task in baseline.tasks)
    train_default = "  [default: the collection `train` beside the data]" if baselines[0].is_trivial else ""

    @click.command(name, short_help=summary, help=f"{summary}. For {task_names}.")
    @add_collection_options(with_references=False, with_subtask_options=True)
    @click.option("--run-id", metavar="ID", help="The run's id, by convention TEAM_TASK_METHOD.")
    @click.option(
        "-o", "--output", type=OUTPUT_FILE, required=True, help="The run to write: a .json file, or a .zip to submit."
    )
    @click.option(
        "--train",
        type=EXISTING_DIRECTORY,
        hidden=all(baseline.training == "none" for baseline in baselines),
        help=f"The directory of a collection to train on.{train_default}",
    )
    def baseline_command(
        collection: Collection, run_id: str | None, output: Path, train: Path | None, **options: Any
    ) -> None:
        serialize_run(collection.subtask, [], output.name)  # Reject an invalid suffix before the baseline runs.
        context = click.get_current_context()
        explicit_options = {
            key: value
            for key, value in options.items()
            if context.get_parameter_source(key) is not ParameterSource.DEFAULT
        }
        check_output_path(output, BASELINE_RUN_OUTPUT, _find_existing_paths(explicit_options.values()))
        rows = run_baseline(name, collection, open_collection(train) if train else None, run_id, **explicit_options)
        write_file(output, serialize_run(collection.subtask, rows, output.name))
        click.echo(f"{output}: {format_count(len(rows), 'row')}")

    options_by_name = {option.name: option for baseline in baselines for option in baseline.options}
    baseline_command.params += map(_create_click_option, options_by_name.values())
    return baseline_command


def _find_existing_paths(option_values: Iterable[Any]) -> list[Path]:
    """Return the `option_values` that name an existing file or directory, such as a glossary or a model."""
    scalars = [scalar for value in option_values for scalar in (value if isinstance(value, tuple) else [value])]
    # `Path.exists` raises an error for a string that is too long to be a path.
    return [Path(value) for value in scalars if isinstance(value, str | Path) and os.path.exists(value)]  # noqa: PTH110


def _create_click_option(option: Option) -> click.Option:
    flag = option.name.replace("_", "-")
    return click.Option(
        [f"--{flag}/--no-{flag}" if isinstance(option.default, bool) else f"--{flag}"],
        type=click.Choice(option.choices) if option.choices else None,
        default=option.default,
        multiple=isinstance(option.default, tuple),
        show_default=True,
        help=format_for_command_line(option.help),
    )


class _BaselineGroup(LazyGroup):
    """Reads the settings of --subtask before it looks the baseline up, because their plugins may declare it.

    Only a listing or an unknown name imports every baseline.
    """

    @override
    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if baselines := find_baselines(cmd_name):
            self.add_command(_create_command(cmd_name, baselines))
            return self.commands[cmd_name]
        return super().get_command(ctx, cmd_name)

    @override
    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        parser = click.Command(None, params=[click.Option([f"--{name}"]) for name in ("subtask", "settings")])
        trial_context = click.Context(parser, ignore_unknown_options=True, resilient_parsing=True)
        values, _, _ = parser.make_parser(trial_context).parse_args(list(args))
        settings_path = Path(values.get("settings", SETTINGS_FILE))
        if "subtask" in values and settings_path.is_file() and not ctx.resilient_parsing:
            from simpletext_bench.codabench.config import read_settings

            read_settings(settings_path)
        return super().resolve_command(ctx, args)


baseline_group = _BaselineGroup(
    "baseline",
    _create_commands,
    help="Write the run of a baseline system.\n\n`simpletext tasks TASK` lists the baselines of a task.",
)
