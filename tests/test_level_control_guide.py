"""The worked example in docs/guides/level-control.md runs as written, on the TSAR 2025 data."""

import json
import re
import shlex
import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path
from statistics import fmean

import pytest
import yaml

from tests.helpers import read_json, read_zip_recursively, run_cli
from tests.test_docs import DOCS, extract_code_blocks

PAGE = DOCS / "guides/level-control.md"


def run_command(command):
    """Run a command of the page in a new process, because a plugin stays loaded. Return its standard output."""
    arguments = [sys.executable, "-m", "simpletext_bench", *shlex.split(command)[1:]]
    process = subprocess.run(arguments, capture_output=True, encoding="utf-8")
    assert process.returncode == 0, process.stderr
    return process.stdout


@pytest.mark.full
def test_level_control_guide_builds_and_rehearses(shared, tmp_path, monkeypatch):
    download = shared / "data/tsar2025"
    run_cli("init", tmp_path / "level-lab")
    monkeypatch.chdir(tmp_path / "level-lab")
    (settings,), (code,), (commands,) = (extract_code_blocks(language, PAGE) for language in ("yaml", "python", "sh"))
    with Path("competition.yaml").open("a", encoding="utf-8") as file:
        file.write(settings)
    Path("level_gap.py").write_text(code, encoding="utf-8")
    import_command, *other_commands = commands.splitlines()
    for command in [f"{import_command} --from {shlex.quote(str(download))}", *other_commands]:
        run_command(command)

    files = read_zip_recursively(Path("dist/levels.zip").read_bytes())
    (leaderboard,) = yaml.safe_load(files["competition.yaml"])["leaderboards"]
    sorting = {column["key"]: column["sorting"] for column in leaderboard["columns"] if not column.get("hidden")}
    assert next(iter(sorting)) == "level_gap"
    assert [sorting[key] for key in ("level_gap", "a2_level_gap", "b1_level_gap")] == ["asc"] * 3
    public_names = ["starting_kit/data/dev/sources.json", "public_data/phase_2/sources.json"]
    public_tables = [json.loads(files[name]) for name in public_names]
    assert [Counter(row["target_cefr"] for row in rows) for rows in public_tables] == [
        {"A2": 20, "B1": 20},
        {"A2": 100, "B1": 100},
    ]

    # The page's function, without its decorator, is the oracle.
    namespace = {}
    exec(re.sub(r"(?m)^@item_metric.*\n", "", code), namespace)
    trial_rows = list(map(json.loads, (download / "tsar2025_trial.jsonl").read_bytes().splitlines()))
    scores = read_json("rehearsal/scores.json")
    for level, expected_lix in namespace["LIX_BY_LEVEL"].items():
        rows = [row for row in trial_rows if row["target_cefr"].upper() == level]
        assert round(fmean(namespace["compute_lix"](row["reference"]) for row in rows), 1) == expected_lix
        expected_gap = fmean(namespace["level_gap"](row["original"], level) for row in rows)
        assert scores[f"{level.lower()}_level_gap"] == pytest.approx(expected_gap)
    assert scores["level_gap"] == pytest.approx((scores["a2_level_gap"] + scores["b1_level_gap"]) / 2)

    for path in ("tsar2025_test.jsonl", "runs/EhiMeNLP/run1.jsonl"):
        shutil.copyfile(download / path, Path(path).name)
    import_command, score_command = (
        block.replace("\\\n", "").removeprefix("$ ") for block in extract_code_blocks("console", PAGE)
    )
    run_command(import_command)
    scores = json.loads(run_command(f"{score_command} --json"))["scores"]
    assert scores["level_gap"] == pytest.approx((scores["a2_level_gap"] + scores["b1_level_gap"]) / 2)
