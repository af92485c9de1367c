"""SARI's variants and D-SARI as whole processes, against EASSE and the authors' scripts.

Each tool takes part if it is on the PATH: `easse`, `SARI.py` from cocoxu/simplification, and `D_SARI.py` from
RLSNLP/Document-level-text-simplification. The scripts need not be executable.
"""

import json
import os
import shutil
from pathlib import Path

from benchmarks.simplification import read_cochrane_split, write_line_files
from benchmarks.timing import (
    PYTHON,
    SIMPLETEXT,
    Command,
    PerformanceTarget,
    compute_time_ratio,
    run_command,
    time_commands,
)

_REFERENCE_PROGRAM = Path(__file__).with_name("sari_references.py")
_TOOLS = {"easse_deletion_precision": "easse", "easse_paper": "easse", "xu": "SARI.py", "d_sari": "D_SARI.py"}


def benchmark(data_directory: Path, work_directory: Path, rounds: int) -> list[PerformanceTarget]:
    documents = read_cochrane_split(data_directory, "cochrane_{}_test.csv")
    prediction, sources, references = write_line_files(documents, work_directory / "test")
    targets = []
    for name, tool in _TOOLS.items():
        if not (tool_path := shutil.which(tool, os.F_OK)):
            print(f"\nSkipped {name}, which requires `{tool}` on PATH.")
            continue
        metric, options = ("d_sari", []) if name == "d_sari" else ("sari", ["--option", f"sari.variant={name}"])
        lines: Command = [SIMPLETEXT, "lines", prediction, "--sources", sources, "--references", *references]
        # EASSE has its own dependencies, so it runs in the environment of its command.
        python = Path(tool_path).resolve().with_name("python") if tool == "easse" else PYTHON
        commands: dict[str, Command] = {
            "lines": [*lines, "--metrics", metric, *options, "--json"],
            tool: [python, "-I", _REFERENCE_PROGRAM, name, tool_path, prediction, sources, *references],
        }
        actual, expected = (json.loads(run_command(command)) for command in commands.values())
        title = f"{len(documents)} documents: {name}"
        timings = time_commands(title, commands, max(1, rounds // 3), warm_up=[])
        targets += [
            PerformanceTarget(f"{title} / {tool}", compute_time_ratio(timings, "lines", tool), 1),
            PerformanceTarget(f"{name}: difference from {tool}", abs(actual["scores"][metric] - expected), 1e-6),
        ]
    return targets
