"""The start-up cost of plugins: `score` on the demo data without one, with installed ones, and with --plugin."""

from pathlib import Path

from benchmarks.timing import PYTHON, SIMPLETEXT, PerformanceTarget, run_command, time_commands
from simpletext_bench.plugin_loading import ENTRY_POINT_GROUP

_INSTALLED_PLUGIN_COUNT = 20
_MAX_TIME_RATIO = 1.05  # the margin is for noise
_PLUGIN_SOURCE = """
from simpletext_bench.plugin import item_metric

@item_metric(name="{name}")
def count_words(prediction):
    return len(prediction.split())
"""
_LAUNCHER = "import sys; sys.path.append(sys.argv[1]); from simpletext_bench.cli import main; main(sys.argv[2:])"


def benchmark(data_directory: Path, work_directory: Path, rounds: int) -> list[PerformanceTarget]:
    """The demo data is so small that start-up dominates the time."""
    run_path, site_directory = work_directory / "run.json", work_directory / "site"
    for index in range(_INSTALLED_PLUGIN_COUNT):
        _install_plugin(site_directory, f"words_{index}")
    run_command([SIMPLETEXT, "baseline", "copy", "--task", "simplification", "-o", run_path])

    def build_command(search_directory: Path, *options: str | Path) -> list[str | Path]:
        return [PYTHON, "-c", _LAUNCHER, search_directory, "score", run_path, "--task", "simplification", *options]

    plugin_option: list[str | Path] = ["--plugin", site_directory / "words_0.py"]
    commands = {
        "no plugin": build_command(work_directory, "--metrics", "sari"),
        "installed, unused": build_command(site_directory, "--metrics", "sari"),
        "--plugin": build_command(work_directory, "--metrics", "sari,words_0", *plugin_option),
        "entry point": build_command(site_directory, "--metrics", "sari,words_0"),
    }
    timings = time_commands(f"Start-up of score, with {_INSTALLED_PLUGIN_COUNT} installed plugins", commands, rounds)
    ratio = timings["installed, unused"].cpu_seconds / timings["no plugin"].cpu_seconds
    return [PerformanceTarget("score: CPU time with unused plugins / with none", ratio, _MAX_TIME_RATIO)]


def _install_plugin(site_directory: Path, name: str) -> None:
    metadata_directory = site_directory / f"{name}-1.dist-info"
    metadata_directory.mkdir(parents=True)
    (metadata_directory / "METADATA").write_text(f"Metadata-Version: 2.4\nName: {name}\nVersion: 1\n")
    (metadata_directory / "entry_points.txt").write_text(f"[{ENTRY_POINT_GROUP}]\n{name} = {name}\n")
    (site_directory / f"{name}.py").write_text(_PLUGIN_SOURCE.format(name=name))
