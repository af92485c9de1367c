"""The `simpletext` command. This package parses arguments, calls the library and prints the results."""

import atexit
import gc
import io
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from typing import Any, override

import click

from simpletext_bench.cli.groups import PLUGIN_OPTION, StrictGroup
from simpletext_bench.cli.messages import print_log_records
from simpletext_bench.errors import InputError, SimpleTextError
from simpletext_bench.version import __version__

# Each command's "module:attribute" in this package, and its summary, which repeats the first line of its help.
# Only the invoked command's module is imported, and none for `simpletext --help`.
_COMMANDS = {
    "tasks": ("listings:tasks_command", "List the tasks, or describe one."),
    "metrics": ("listings:metrics_command", "List the metrics, or describe one."),
    "validate": ("runs:validate_command", "Check a run as the server would."),
    "score": ("runs:score_command", "Score a run against the references."),
    "lines": ("lines:lines_command", "Score line-aligned plain text, as EASSE does."),
    "baseline": ("baselines:baseline_group", "Write the run of a baseline system."),
    "import": ("imports:import_group", "Create collections from your files or a public data set."),
    "init": ("bundles:init_command", "Create an organiser's directory: settings, pages and demo data."),
    "bundle": ("bundles:bundle_command", "Build a Codabench bundle for each subtask."),
    "check": ("bundles:check_command", "Find what Codabench would reject or mishandle in a bundle."),
    "rehearse": ("bundles:rehearse_command", "Score a run with a bundle, as Codabench's workers would."),
    "upload": ("lab:upload_command", "Create an unpublished competition for each subtask."),
    "link": ("lab:link_command", "Record competitions that already exist."),
    "status": ("lab:status_command", "Show the state of each subtask's competition."),
    "publish": ("lab:publish_command", "Publish each subtask's competition."),
    "submit": ("remote:submit_command", "Submit a run to a competition, and wait for its scores."),
    "update": ("remote:update_command", "Compare the live competitions with the settings, and update them."),
    "collect": ("remote:collect_command", "Download a phase's runs, for `compare` and `pool`."),
    "rescore": ("remote:rescore_command", "Score a phase's runs again, after a correction or unsealing."),
    "compare": ("comparison:compare_command", "Rank runs, with confidence intervals and significance tests."),
    "inspect": ("inspection:inspect_command", "Write a page for error analysis of one or more runs."),
    "results": ("results:results_command", "Write the official results and team reports of all subtasks."),
    "pool": ("annotation:pool_command", "Write sheets of predictions for judges, or merge filled ones."),
    "agreement": ("annotation:agreement_command", "Measure agreement among judges, and of metrics with judges."),
    "archive": ("archive:archive_command", "Write a lab's data, runs and results as a citable data set."),
    "reproduce": ("archive:reproduce_command", "Recompute an archive's scores, and check them."),
}
_PLUGIN_PATHS_KEY = "simpletext.plugin_paths"  # in `click.Context.meta`
# An idle OpenBLAS thread busy-waits for 2 ** n CPU cycles before it sleeps. With the default of 28, importing numpy
# occupies every other core for about 0.1 s. 20 still spans the gap between consecutive matrix products.
_OPENBLAS_THREAD_TIMEOUT = 20


class _RootGroup(StrictGroup):
    """Imports commands on demand, prints the library's log records, and turns its errors into exit statuses."""

    @override
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        # Plugins add subcommands and choices, so they must be known before click parses the rest.
        ctx.meta[_PLUGIN_PATHS_KEY], other_arguments = _extract_plugin_paths(ctx, args)
        return super().parse_args(ctx, other_arguments)

    @override
    def invoke(self, ctx: click.Context) -> Any:
        try:
            with print_log_records():
                return self._invoke_with_plugins(ctx)
        except BrokenPipeError:
            raise  # Click exits silently on this error.
        except OSError as error:
            file_name = error.filename2 or error.filename or "A file"
            user_error: SimpleTextError = InputError(f"{file_name}: {error.strerror or error}.")
        except SimpleTextError as error:
            user_error = error
        click.echo(user_error.format_message(), err=True)
        raise click.exceptions.Exit(user_error.exit_status)

    def _invoke_with_plugins(self, ctx: click.Context) -> Any:
        """Load the plugins of --plugin and invoke the command. Any exception in a plugin's code is a `PluginError`."""
        from simpletext_bench.plugin_loading import convert_plugin_exception, load_plugin

        for path in ctx.meta[_PLUGIN_PATHS_KEY]:
            load_plugin(path)
        try:
            return super().invoke(ctx)
        except (SimpleTextError, BrokenPipeError):
            raise
        except Exception as error:
            if plugin_error := convert_plugin_exception(error):
                raise plugin_error from error
            raise

    @override
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    @override
    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        # For an unknown name, load every command, because click suggests the closest of the loaded ones.
        for name in [cmd_name] if cmd_name in _COMMANDS else _COMMANDS:
            import_path, _ = _COMMANDS[name]
            module_name, _, attribute_name = import_path.partition(":")
            self.add_command(getattr(import_module(f"{__name__}.{module_name}"), attribute_name))
        return super().get_command(ctx, cmd_name)

    @override
    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl([(name, summary) for name, (_, summary) in _COMMANDS.items()])


def _extract_plugin_paths(context: click.Context, arguments: Sequence[str]) -> tuple[list[str], list[str]]:
    """Return the values of --plugin, wherever it stands before "--", and the other `arguments`."""
    paths, other_arguments, remaining_arguments = [], [], iter(arguments)
    for argument in remaining_arguments:
        option, separator, value = argument.partition("=")
        if argument == "--":
            other_arguments += [argument, *remaining_arguments]
        elif option not in PLUGIN_OPTION.opts:
            other_arguments.append(argument)
        elif path := value if separator else next(remaining_arguments, ""):
            paths.append(path)
        elif not context.resilient_parsing:
            raise click.UsageError(f"Option '{option}' requires an argument.", context)
    return paths, other_arguments


simpletext = _RootGroup(
    "simpletext",
    params=[PLUGIN_OPTION],
    help="The CLEF SimpleText shared tasks: score runs, and build Codabench competitions.",
    epilog="Exit status: 0 on success, 1 if the run or bundle is invalid, 2 for invalid arguments, data or settings.",
    context_settings={"help_option_names": ["-h", "--help"]},
)
click.version_option(__version__)(simpletext)


def main(arguments: Sequence[str] | None = None) -> None:
    """Run `simpletext` with `arguments`, by default those of the process, and exit with its status."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # A Windows console cannot encode every run id.
    gc.set_threshold(200_000)  # Rows have no reference cycles, and frequent collections would traverse them in vain.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", str(_OPENBLAS_THREAD_TIMEOUT))  # read when numpy is imported
    atexit.register(_skip_final_garbage_collection)
    simpletext(arguments and _drop_overridden_settings_option(arguments), prog_name="simpletext")


def _skip_final_garbage_collection() -> None:
    """Save time at exit, unless torch has loaded triton, which would then report its objects as leaks."""
    if "triton" not in sys.modules:
        gc.freeze()


def _drop_overridden_settings_option(arguments: Sequence[str]) -> Sequence[str]:
    """Remove the default --settings that an organiser's bundle.py prepends, if `arguments` also have the user's own."""
    from simpletext_bench.datasets.template import SETTINGS_FILE

    prefix, user_arguments = list(arguments[:3]), arguments[3:]
    script_settings_path = (Path(sys.argv[0]).parent / SETTINGS_FILE).resolve()
    has_script_default = prefix[:2] == ["bundle", "--settings"] and Path(prefix[-1]).resolve() == script_settings_path
    if has_script_default and any(argument.partition("=")[0] == "--settings" for argument in user_arguments):
        return ["bundle", *user_arguments]
    return arguments
