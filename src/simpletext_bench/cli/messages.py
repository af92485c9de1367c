"""Prints progress, notices and warnings to standard error, with Python parameters translated into options."""

import logging
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import override

import click

from simpletext_bench.errors import format_for_command_line


def print_message(message: str) -> None:
    click.echo(format_for_command_line(message), err=True)


def print_notices(notices: Iterable[str]) -> None:
    for notice in notices:
        print_message(f"Notice: {notice}")


def print_warnings(warnings: Iterable[str]) -> None:
    for warning in warnings:
        print_message(f"Warning: {warning}")


@contextmanager
def print_log_records() -> Iterator[None]:
    """Print the package's log records until the context exits: warnings as notices, and info records as they are."""
    logger, handler = logging.getLogger("simpletext_bench"), _MessageHandler()
    previous_level = logger.level
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(previous_level)


class _MessageHandler(logging.Handler):
    @override
    def emit(self, record: logging.LogRecord) -> None:
        if record.levelno >= logging.WARNING:
            print_notices([record.getMessage()])
        else:
            print_message(record.getMessage())
