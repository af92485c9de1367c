"""Click groups that reject repeated options and create their commands lazily."""

from collections import Counter
from collections.abc import Callable, Iterable
from typing import override

import click

# The root group removes this option from the arguments, so the commands have it only for their help.
PLUGIN_OPTION = click.Option(
    ["--plugin"],
    metavar="FILE",
    multiple=True,
    expose_value=False,
    help="Load the metrics, tasks, baselines and importers of this Python file or package directory. Repeatable.",
)


class StrictGroup(click.Group):
    """Rejects a repeated single-value option, of which click would silently keep the last value."""

    @override
    def add_command(self, cmd: click.Command, name: str | None = None) -> None:
        if PLUGIN_OPTION not in cmd.params:
            cmd.params.append(PLUGIN_OPTION)
        super().add_command(cmd, name)

    @override
    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        name, command, arguments = super().resolve_command(ctx, args)
        if command is not None and not ctx.resilient_parsing:
            trial_context = click.Context(command, parent=ctx, info_name=name, resilient_parsing=True)
            _, _, parsed_parameters = command.make_parser(trial_context).parse_args(list(arguments))
            for option, count in Counter(parsed_parameters).items():
                if count > 1 and isinstance(option, click.Option) and not (option.multiple or option.is_flag):
                    message = f"{option.opts[-1]} takes one value, but is given {count} times."
                    raise click.UsageError(message, trial_context)
        return name, command, arguments


class LazyGroup(StrictGroup):
    """Calls `create_commands` once per invocation, after its plugins load, and lists the commands in that order."""

    def __init__(self, name: str, create_commands: Callable[[], Iterable[click.Command]], help: str) -> None:
        super().__init__(name, help=help)
        self._create_commands = create_commands

    @override
    def list_commands(self, ctx: click.Context) -> list[str]:
        self._load_commands(ctx, with_entry_points=True)
        return list(self.commands)

    @override
    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        self._load_commands(ctx, with_entry_points=False)
        if cmd_name not in self.commands:
            self._load_commands(ctx, with_entry_points=True)
        return super().get_command(ctx, cmd_name)

    @override
    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        try:
            return super().resolve_command(ctx, args)
        except click.UsageError as error:
            if args[0] in self.commands:
                raise
            hint = "If a plugin declares it, add --plugin FILE."
            raise click.UsageError(f"{error.format_message()} {hint}", ctx) from None

    def _load_commands(self, context: click.Context, with_entry_points: bool) -> None:
        from simpletext_bench.plugin_loading import load_entry_points

        loaded_states = context.meta.setdefault(f"simpletext.loaded.{self.name}", set())
        if with_entry_points not in loaded_states:
            if with_entry_points:
                load_entry_points()
            self.commands.clear()
            for command in self._create_commands():
                self.add_command(command)
            loaded_states.update([False, with_entry_points])
