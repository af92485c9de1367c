"""Result extraction at the size of SOTA-IR's 1,500 papers, against the 2024 pairing in plain difflib and SciPy."""

import json
import random
from collections import defaultdict
from itertools import cycle, islice
from pathlib import Path

from benchmarks.bundles import Rows, build_scoring_commands, import_collection
from benchmarks.timing import PYTHON, SIMPLETEXT, Command, PerformanceTarget, compute_time_ratio, time_commands
from simpletext_bench import Collection, load_collection
from simpletext_bench.formats.writers import serialize_zip

_TASK = "result-extraction"
_PAPER_COUNT, _SENTENCE_COUNT, _FLOOD_SIZE = 1_500, 500, 100
_PAIRING_SCRIPT = """
import collections, difflib, json, sys
from scipy.optimize import linear_sum_assignment
papers = collections.defaultdict(lambda: ([], []))
for side, path in enumerate(sys.argv[1:]):
    for row in json.load(open(path)):
        texts = papers[row.pop("paper_id")][side]
        if row.get("task"):
            texts.append(json.dumps(row).lower())
for gold, run in papers.values():
    if gold and run:
        ratios = [[difflib.SequenceMatcher(None, left, right).ratio() for right in run] for left in gold]
        linear_sum_assignment(ratios, maximize=True)
"""


def benchmark(data_directory: Path, work_directory: Path, rounds: int) -> list[PerformanceTarget]:
    """Every paper is judged, with the tuples of one of the 100 papers of 2024's validation set."""
    original_rows = defaultdict(list)
    for row in load_validation_set(data_directory).references.to_run_rows():
        original_rows[row["paper_id"]].append(row)
    papers = {f"P{index}": rows for index, rows in enumerate(islice(cycle(original_rows.values()), _PAPER_COUNT))}
    references = [
        row | {"paper_id": paper_id, "dataset": row["dataset"] and f"{row['dataset']} {paper_id}"}
        for paper_id, rows in papers.items()
        for row in rows
    ]
    collection = import_collection(_TASK, _build_sources(list(papers)), references, work_directory)
    generator = random.Random(0)
    run = [_perturb_row(row, generator) if row["task"] else row for row in references]
    results = [row for row in run if row["task"]]
    flood = [row | {"paper_id": paper_id} for paper_id in papers for row in generator.sample(results, _FLOOD_SIZE)]
    run_file, flood_file, layout_file = (work_directory / name for name in ("run.json", "flood.json", "layout.zip"))
    run_file.write_text(json.dumps(run))
    flood_file.write_text(json.dumps(flood))
    layout_file.write_bytes(_serialize_layout(run))
    commands: dict[str, Command] = {
        "difflib and SciPy, pairing only": [PYTHON, "-c", _PAIRING_SCRIPT, work_directory / "references", run_file],
        **build_scoring_commands(collection, run_file),
        "score, 2024 layout": [SIMPLETEXT, "score", layout_file, "--data", collection],
        f"score, {len(flood):,} tuples": [SIMPLETEXT, "score", flood_file, "--data", collection],
    }
    title = f"{_TASK}: {_PAPER_COUNT:,} papers, {len(results):,} tuples"
    timings = time_commands(title, commands, max(1, rounds // 3), warm_up=["validate"])
    ratio = compute_time_ratio(timings, "score", "difflib and SciPy, pairing only")
    return [PerformanceTarget(f"{_TASK}: score / plain pairing", ratio, 1)]


def load_validation_set(data_directory: Path) -> Collection:
    """Return the gold files of 2024's validation set, with placeholders for the papers, which it lacks."""
    directory = data_directory / "sota2024/validation"
    paper_ids = sorted(path.name for path in directory.iterdir())
    return load_collection(task=_TASK, sources=_build_sources(paper_ids), references=directory)


def _build_sources(paper_ids: list[str]) -> Rows:
    def build_text(paper_id: str) -> str:
        return " ".join(
            f"This is sentence {index} of the placeholder for {paper_id}." for index in range(_SENTENCE_COUNT)
        )

    return [{"paper_id": paper_id, "text": build_text(paper_id)} for paper_id in paper_ids]


def _perturb_row(row: dict[str, str], generator: random.Random) -> dict[str, str]:
    """Shorten a third of the names and replace a third of the scores."""
    names = {name: row[name][:-3] for name in ("task", "dataset", "metric") if generator.random() < 1 / 3}
    return row | names | ({"score": f"{generator.uniform(0, 100):.1f}"} if generator.random() < 1 / 3 else {})


def _serialize_layout(run: Rows) -> bytes:
    papers: defaultdict[object, list[object]] = defaultdict(list)
    for row in run:
        result = {name.title(): value for name, value in row.items() if name != "paper_id"}
        papers[row["paper_id"]] += [{"LEADERBOARD": result}] if row["task"] else []
    return serialize_zip({f"{paper_id}/annotations.json": repr(rows).encode() for paper_id, rows in papers.items()})
