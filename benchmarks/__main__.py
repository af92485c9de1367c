"""Runs the benchmarks, and exits with status 1 if a target is missed."""

import compileall
import sys
import tempfile
from functools import partial
from pathlib import Path

import click

import simpletext_bench
from benchmarks import (
    abbreviations,
    bertscore,
    classification,
    commands,
    comparing,
    definitions,
    extraction,
    flags,
    gpu,
    inspection,
    judging,
    lab,
    labels,
    limits,
    live,
    meaning,
    overlap,
    plain_text,
    plugins,
    readability,
    regression,
    retrieval,
    sari,
    simplification,
    small_tasks,
    terms,
    training,
)
from simpletext_bench.tasks.registry import TASKS

SUITES = {
    "simplification": simplification.benchmark,
    "training": training.benchmark,
    "sari": sari.benchmark,
    "abbreviations": abbreviations.benchmark,
    "commands": commands.benchmark,
    "comparing": comparing.benchmark,
    "comparing-full-size": comparing.benchmark_full_size,
    "inspection": inspection.benchmark,
    "flags": flags.benchmark,
    "judging": judging.benchmark,
    "plain-text": plain_text.benchmark,
    "overlap": overlap.benchmark,
    "plugins": plugins.benchmark,
    "readability": readability.benchmark,
    "retrieval": retrieval.benchmark,
    "labels": labels.benchmark,
    "classification": classification.benchmark,
    "regression": regression.benchmark,
    "limits": limits.benchmark,
    "live": live.benchmark,
    "lab": lab.benchmark,
    "terms": terms.benchmark,
    "extraction": extraction.benchmark,
    "small-tasks": small_tasks.benchmark,
    "definitions": definitions.benchmark,
    "definitions-full-size": definitions.benchmark_full_size,
    "bertscore": bertscore.benchmark,
    "bertscore-full-size": bertscore.benchmark_full_size,
    "gpu": gpu.benchmark,
    "meaning": meaning.benchmark,
}


@click.command()
@click.argument("suites", nargs=-1, type=click.Choice(list(SUITES)))
@click.option(
    "--data",
    "data_directory",
    type=click.Path(exists=True, path_type=Path),
    default="../shared/data",
    show_default=True,
)
@click.option("--rounds", type=click.IntRange(min=1), default=9, show_default=True)
@click.option(
    "--task", "tasks", multiple=True, type=click.Choice(list(TASKS)), help="Limit the suite `commands` to this task."
)
def main(suites: tuple[str, ...], data_directory: Path, rounds: int, tasks: tuple[str, ...]) -> None:
    # pip byte-compiles the other tools, but not an editable install, so compile it for a fair comparison.
    compileall.compile_dir(Path(simpletext_bench.__file__).parent, quiet=1)
    targets = []
    benchmarks = SUITES | {"commands": partial(commands.benchmark, tasks=tasks or TASKS)}
    for name in suites or SUITES:
        with tempfile.TemporaryDirectory() as work_directory:
            targets += benchmarks[name](data_directory.resolve(), Path(work_directory), rounds)
    print("\nTargets")
    for target in targets:
        outcome = "met" if target.is_met else "MISSED"
        print(f"  {target.name:<56}{target.value:8.3g}  at most {target.limit:<8.4g}{outcome}")
    sys.exit(not all(target.is_met for target in targets))


main()
