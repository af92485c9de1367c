"""Tests of the help texts, from which the manual's reference is generated."""

import click

from simpletext_bench import cli
from tests.helpers import run_cli


def iterate_commands(group, path=()):
    """Yield the path and the command of everything under `group`, recursively."""
    context = click.Context(group)
    for name in group.list_commands(context):
        command = group.get_command(context, name)
        yield (*path, name), command
        if isinstance(command, click.Group):
            yield from iterate_commands(command, (*path, name))


def test_every_command_and_option_has_help():
    for path, command in iterate_commands(cli.simpletext):
        assert command.help, path
        assert all(option.help for option in command.params if isinstance(option, click.Option)), path


def test_root_help_lists_first_line_of_each_command_help():
    root_help = " ".join(run_cli("--help").stdout.split())
    for path, command in iterate_commands(cli.simpletext):
        if len(path) == 1:
            assert f"{command.name} {command.help.splitlines()[0]}" in root_help
