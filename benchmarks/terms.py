"""Term spotting at the size of 2023's largest run, against a bare `json.load` of the same files."""

import json
import re
from itertools import cycle, islice, pairwise
from pathlib import Path

from benchmarks.bundles import build_scoring_commands, import_collection
from benchmarks.simplification import read_cochrane_split
from benchmarks.timing import PYTHON, Command, PerformanceTarget, compute_time_ratio, time_commands

_SENTENCE_COUNT, _ROW_COUNT, _JUDGED_SENTENCE_COUNT = 116_763, 675_090, 1_262
_LOAD_SCRIPT = "import json, sys; [json.load(open(path, 'rb')) for path in sys.argv[1:]]"


def benchmark(data_directory: Path, work_directory: Path, rounds: int) -> list[PerformanceTarget]:
    papers = [" ".join(entry["tokens"]) for entry in json.loads((data_directory / "sciad/dev.json").read_bytes())]
    documents = read_cochrane_split(data_directory, "cochraneauto_{}_train.csv").values()
    reviews = [sentence for sentences, _ in documents for sentence in sentences]  # the code was not tuned on these
    targets = []
    for task, texts in [("term-spotting", papers), ("complexity-spotting", reviews)]:
        commands = _build_commands(task, texts, work_directory / task)
        main_commands = {name: commands.pop(name) for name in ["json.load", "score"]}
        timings = time_commands(f"{task}: {_ROW_COUNT:,} rows", main_commands, rounds, warm_up=["json.load"])
        time_commands(f"{task}: the other interfaces", commands, max(1, rounds // 9), warm_up=[])
        targets += [
            PerformanceTarget(f"{task}: score / json.load", compute_time_ratio(timings, "score", "json.load"), 2.5),
            PerformanceTarget(f"{task}: peak MB", timings["score"].peak_megabytes, 1500),
        ]
    return targets


def _build_commands(task: str, texts: list[str], directory: Path) -> dict[str, Command]:
    """Cycle through `texts`. Each cycle adds a suffix to its two-word terms, for a realistic vocabulary size."""
    sources, run, references = [], [], []
    for index, text in enumerate(islice(cycle(texts), _SENTENCE_COUNT)):
        snt_id, suffix = f"G{index % 20}.1_{2_000_000_000 + index // 7}_{index % 7}", index // len(texts)
        sources.append(
            {"snt_id": snt_id, "source_snt": text, "doc_id": index // 7, "query_id": "G01.1", "query_text": "learning"}
        )
        words = sorted({*re.findall(r"\w+", text.lower()), *"abcdef"}, key=lambda word: (-len(word), word))
        terms = [*words[:3], *(f"{first} {second}{suffix}" for first, second in pairwise(words[:4]))]
        for rank, term in enumerate(terms[: 6 if index < _ROW_COUNT - 5 * _SENTENCE_COUNT else 5], start=1):
            grades = (
                {"difficulty": float(rank % 3)}
                if task == "term-spotting"
                else {"score_5": 6 - rank or 1, "score_3": 1 + rank % 3}
            )
            run.append(
                {
                    "run_id": "team_task2_idf",
                    "manual": 0,
                    "snt_id": snt_id,
                    "term": term,
                    "term_rank_snt": rank,
                    **grades,
                }
            )
        if index < _JUDGED_SENTENCE_COUNT:
            references += [{"snt_id": snt_id, "term": term, "difficulty": len(term) % 3} for term in terms[1:5]]
    collection = import_collection(task, sources, references, directory)
    (directory / "run.json").write_text(json.dumps(run))
    load_command: Command = [
        PYTHON,
        "-c",
        _LOAD_SCRIPT,
        directory / "run.json",
        collection / "sources.json",
        collection / "references.json",
    ]
    return {"json.load": load_command} | build_scoring_commands(collection, directory / "run.json")
