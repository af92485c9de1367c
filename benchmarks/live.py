"""The commands for a live competition, against the tests' fake server on loopback, with 30 and 300 submissions.

The runs use the demo data, so this measures the overhead per submission. It excludes Codabench's latency.
"""

import os
import zipfile
from datetime import UTC, datetime
from importlib import import_module
from pathlib import Path
from typing import Any
from unittest import mock

from benchmarks.timing import (
    SIMPLETEXT,
    Command,
    PerformanceTarget,
    Timing,
    compute_max_growth,
    run_command,
    time_commands,
)

_SUBMISSION_COUNTS = (30, 300)
_RUNS_PER_TEAM = 10


def benchmark(data_directory: Path, work_directory: Path, rounds: int) -> list[PerformanceTarget]:
    # Imported dynamically to hide them from mypy, because the tests have no type annotations.
    servers, platforms = (import_module(f"tests.codabench.remote.fake_{name}") for name in ("server", "platform"))
    run_command([SIMPLETEXT, "init", work_directory])
    run_command(
        [
            SIMPLETEXT,
            "bundle",
            "--task",
            "simplification",
            "--settings",
            work_directory / "competition.yaml",
            "-o",
            work_directory,
        ]
    )
    environment = {"CODABENCH_TOKEN": servers.get_user_token(platforms.ORGANIZER), "NO_PROXY": "127.0.0.1"}
    timings = []
    with mock.patch.dict(os.environ, environment), mock.patch.object(platforms, "PAGE_SIZE", 100):
        for submission_count in _SUBMISSION_COUNTS:
            with servers.start_fake_server("1.31") as server:
                timings.append(
                    _time_live_commands(
                        server,
                        work_directory / "simplification.zip",
                        submission_count,
                        work_directory / f"runs-{submission_count}",
                    )
                )
    return [PerformanceTarget("live commands: worst growth at tenfold", compute_max_growth(*timings), 11)]


def _time_live_commands(server: Any, bundle: Path, submission_count: int, directory: Path) -> dict[str, Timing]:
    """Time a single round, because a second `collect` would have nothing to download."""
    run_command([SIMPLETEXT, "upload", bundle, "--server", server.url])
    platform = server.platform
    (competition,) = platform.competitions.values()
    phase = competition["phases"][0]
    platform.now = datetime.fromisoformat(phase["start"]).astimezone(UTC)
    with zipfile.ZipFile(bundle) as archive:
        sample = archive.read("starting_kit/sample_submission.zip")
    for index in range(submission_count):
        team = f"team{index // _RUNS_PER_TEAM}"
        platform.submit(
            team, {"data": platform.store_dataset(team, "submission", "run.zip", sample), "phase": phase["id"]}
        )
    platform.finish_all()

    competition_arguments = ["--competition", str(competition["id"]), "--server", server.url]
    output_arguments: Command = ["--phase", phase["name"], "-o", directory]
    commands: dict[str, Command] = {
        "collect": [SIMPLETEXT, "collect", *competition_arguments, *output_arguments],
        "rescore, checking every score": [
            SIMPLETEXT,
            "rescore",
            *competition_arguments,
            *output_arguments,
            "--bundle",
            bundle,
        ],
        "update, finding no difference": [SIMPLETEXT, "update", bundle, *competition_arguments],
    }
    return time_commands(f"{submission_count} submissions", commands, rounds=1, warm_up=[])
