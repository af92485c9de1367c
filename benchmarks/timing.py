"""Times commands in interleaved rounds, so that changes in machine load affect them all equally."""

import statistics
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

type Command = Sequence[str | Path]

PYTHON = Path(sys.executable)
SIMPLETEXT = PYTHON.with_name("simpletext")
SACREBLEU = PYTHON.with_name("sacrebleu")

# A child process inherits its parent's peak RSS, so each command is started from this small launcher.
_LAUNCHER = """
import os, subprocess, sys, time
start = time.perf_counter()
_, status, usage = os.wait4(subprocess.Popen(sys.argv[1:], stdout=subprocess.DEVNULL).pid, 0)
megabytes = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
print(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, megabytes)
sys.exit(status != 0)
"""


@dataclass(frozen=True)
class Timing:
    wall_seconds: float
    cpu_seconds: float  # over all threads and child processes; less sensitive to machine load
    peak_megabytes: float = 0  # peak RSS; measured only for whole processes


@dataclass(frozen=True)
class PerformanceTarget:
    name: str
    value: float
    limit: float

    @property
    def is_met(self) -> bool:
        return self.value <= self.limit


def time_commands(
    title: str, commands: Mapping[str, Command], rounds: int, warm_up: Sequence[str] | None = None
) -> dict[str, Timing]:
    """Time `commands` as whole processes. Those named in `warm_up` (by default all) first run once untimed."""
    for name in commands if warm_up is None else warm_up:
        _time_command(commands[name])
    return time_interleaved(
        title, {name: partial(_time_command, command) for name, command in commands.items()}, rounds
    )


def time_interleaved(title: str, timers: Mapping[str, Callable[[], Timing]], rounds: int) -> dict[str, Timing]:
    """Run `timers` in turn for `rounds` rounds. Print and return their median times and peak memory.

    The printed ratios are relative to the first timer.
    """
    samples = [{name: timer() for name, timer in timers.items()} for _ in range(rounds)]
    timings = {
        name: Timing(
            statistics.median(sample[name].wall_seconds for sample in samples),
            statistics.median(sample[name].cpu_seconds for sample in samples),
            max(sample[name].peak_megabytes for sample in samples),
        )
        for name in timers
    }
    baseline = next(iter(timings.values()))
    print(f"\n{title}")
    for name, timing in timings.items():
        wall, cpu = (
            _format_seconds(timing.wall_seconds, baseline.wall_seconds),
            _format_seconds(timing.cpu_seconds, baseline.cpu_seconds),
        )
        memory = f"{timing.peak_megabytes:7.0f} MB" if timing.peak_megabytes else ""
        print(f"  {name:<32}{wall}    CPU{cpu}{memory}", flush=True)
    return timings


def compute_time_ratio(timings: Mapping[str, Timing], name: str, baseline_name: str) -> float:
    """Return the wall time of `name` divided by that of `baseline_name`."""
    return timings[name].wall_seconds / timings[baseline_name].wall_seconds


def compute_max_growth(small: Mapping[str, Timing], large: Mapping[str, Timing]) -> float:
    """Return the highest factor by which any command's wall time grows from the `small` input to the `large`."""
    return max(large[name].wall_seconds / small[name].wall_seconds for name in small)


def _format_seconds(seconds: float, baseline_seconds: float) -> str:
    return f"{seconds:10.3g} s {seconds / baseline_seconds:7.3g} x"


def run_command(command: Command) -> str:
    """Return the standard output of `command`, or exit with its standard error if it fails."""
    process = subprocess.run(command, capture_output=True, text=True)
    if process.returncode:
        sys.exit(f"A command failed:\n{process.stderr}")
    return process.stdout


def _time_command(command: Command) -> Timing:
    return Timing(*map(float, run_command([PYTHON, "-S", "-c", _LAUNCHER, *command]).split()))
