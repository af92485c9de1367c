"""`status` and `results` against the tests' fake server on loopback, with 150 and 1,500 runs in one subtask.

Every run is ranked and has its own predictions. The demo data is small, so this measures the overhead per run.
"""

import json
import os
import random
from datetime import UTC, datetime
from importlib import import_module
from pathlib import Path
from typing import Any
from unittest import mock

import yaml

from benchmarks.timing import (
    SIMPLETEXT,
    Command,
    PerformanceTarget,
    Timing,
    compute_max_growth,
    run_command,
    time_commands,
)
from simpletext_bench.formats.writers import serialize_zip

_RUN_COUNTS = (150, 1500)
_RUNS_PER_TEAM = 5
_TASK = "simplification"


def benchmark(data_directory: Path, work_directory: Path, rounds: int) -> list[PerformanceTarget]:
    timings = [_time_lab_commands(run_count, work_directory / str(run_count)) for run_count in _RUN_COUNTS]
    return [PerformanceTarget("status and results: worst growth at tenfold", compute_max_growth(*timings), 11)]


def _time_lab_commands(run_count: int, directory: Path) -> dict[str, Timing]:
    """Time a single round, because a second `results` would have nothing to download."""
    # Imported dynamically to hide them from mypy, because the tests have no type annotations.
    servers, platforms = (import_module(f"tests.codabench.remote.fake_{name}") for name in ("server", "platform"))
    run_command([SIMPLETEXT, "init", directory])
    settings_path = directory / "competition.yaml"
    with settings_path.open("a", encoding="utf-8") as file:
        yaml.safe_dump({"subtasks": {_TASK: {}}}, file)
    environment = {"CODABENCH_TOKEN": servers.get_user_token(platforms.ORGANIZER), "NO_PROXY": "127.0.0.1"}
    with (
        mock.patch.dict(os.environ, environment),
        mock.patch.object(platforms, "PAGE_SIZE", 100),
        servers.start_fake_server("1.39") as server,
    ):
        options: Command = ["--settings", settings_path, "--server", server.url]
        run_command([SIMPLETEXT, "upload", *options])
        _submit_runs(server.platform, run_count, directory / "reference_data" / _TASK / "test/references.json")
        commands: dict[str, Command] = {
            "status": [SIMPLETEXT, "status", *options],
            "results": [SIMPLETEXT, "results", *options, "-o", directory / "results"],
            "results --offline": [SIMPLETEXT, "results", *options, "-o", directory / "results", "--offline"],
        }
        return time_commands(f"{run_count} runs", commands, rounds=1, warm_up=[])


def _submit_runs(platform: Any, run_count: int, references_path: Path) -> None:
    """Add finished submissions to the last phase, without the worker. Each drops other words of the references."""
    (competition,) = platform.competitions.values()
    phase = competition["phases"][-1]
    platform.now = datetime.fromisoformat(phase["start"]).astimezone(UTC)
    references = json.loads(references_path.read_bytes())
    for index in range(run_count):
        team, generator = f"team{index // _RUNS_PER_TEAM}", random.Random(index)
        rows = [
            {
                "pair_id": pair_id,
                "prediction": " ".join(word for word in texts["simple_auto"].split() if generator.random() > 0.2),
                "run_id": f"{team}_task1_{index}",
            }
            for pair_id, texts in references.items()
        ]
        content = serialize_zip({"run.json": json.dumps(rows).encode()})
        dataset_key = platform.store_dataset(team, "submission", "run.zip", content)
        submission_id = platform.submit(team, {"data": dataset_key, "phase": phase["id"]})["id"]
        platform.submissions[submission_id]["status"] = "Finished"
