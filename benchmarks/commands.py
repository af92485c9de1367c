"""Every command for every task: on the demo data, on public data, and on ten copies of the public data."""

import json
from collections.abc import Iterable
from pathlib import Path

from benchmarks.bundles import Rows, build_scoring_commands, import_collection
from benchmarks.extraction import load_validation_set
from benchmarks.timing import SIMPLETEXT, Command, PerformanceTarget, compute_max_growth, run_command, time_commands
from simpletext_bench import Collection, load_collection
from simpletext_bench.baselines.registry import list_trivial_baselines
from simpletext_bench.tasks.registry import TASKS

# Splits that no other benchmark times, and that the code was not tuned on.
_PUBLIC_SPLITS = {
    "simplification": ("cochrane-auto", "dev"),
    "complexity-spotting": ("complex", "train"),
    "term-spotting": ("jebs", "test"),
    "definitions": ("jebs", "dev"),
    "abbreviations": ("ab3p", "dev"),
    "lexical-simplification": ("easier", "test"),
    "spurious-sentences": ("faithbench", "train"),
    "error-types": ("infolossqa", "train"),
    "overgeneration": ("faithbench", "train"),
    "lexical-complexity": ("complex", "test"),
    "retrieval": ("csfcube", "test"),
}
_ID_FIELDS = ("pair_id", "snt_id", "doc_id", "gen_id", "abs_id", "simp_id", "id", "query_id", "paper_id")
_PREDICTION_FIELDS = ("prediction", "simplified_snt", "definition")
_TEXT_FIELDS = (
    "complex",
    "source_snt",
    "sentence",
    "simple_auto",
    "source",
    "simplified sentence",
    "abstract",
    *_PREDICTION_FIELDS,
)


def benchmark(
    data_directory: Path, work_directory: Path, rounds: int, tasks: Iterable[str] = TASKS
) -> list[PerformanceTarget]:
    targets = []
    for task in tasks:
        real, timings = _import_public_collection(task, data_directory, work_directory / "imported"), {}
        for size, collection, copy_count in [
            ("demo", load_collection(task=task), 1),
            ("real", real, 1),
            ("tenfold", real, 10),
        ]:
            commands = _build_commands(collection, copy_count, work_directory / f"{task}-{size}")
            title = f"{task}, {size}: {len(collection.sources) * copy_count:,} source rows"
            timings[size] = time_commands(title, commands, max(1, rounds // 9), warm_up=["validate"])
        growth = compute_max_growth(timings["real"], timings["tenfold"])
        targets.append(PerformanceTarget(f"{task}: worst growth at tenfold", growth, 11))
    return targets


def _import_public_collection(task: str, data_directory: Path, directory: Path) -> Collection:
    if task in _PUBLIC_SPLITS:
        name, split = _PUBLIC_SPLITS[task]
        run_command([SIMPLETEXT, "import", name, "--from", data_directory / name, "--task", task, "-o", directory])
        return load_collection(directory / task / split)
    if task == "result-extraction":
        return load_validation_set(data_directory)
    if task == "regression":  # CompLex's tokens serve as texts
        rated = _import_public_collection("lexical-complexity", data_directory, directory / task)
        values = rated.references.values
        rows = [{"id": row["id"], "text": row["token"], "value": values[row["id"]]} for row in rated.sources]
        return load_collection(task=task, sources=rows, references=rows)
    if "classification" in TASKS[task].lineage:  # FaithBench's sentences serve as texts, and their passages as contexts
        judged = _import_public_collection("spurious-sentences", data_directory, directory / task)
        labels = {True: "sycophantic", False: "non-sycophantic"}
        rows = [
            {"id": item_id, "question": judged.indexed_sources.documents[item_id], "label": labels[is_spurious]}
            | dict.fromkeys(["text", "answer"], judged.source_texts[item_id])
            for item_id, is_spurious in judged.references.values.items()
        ]
        return load_collection(task=task, sources=rows, references=rows)
    # The aligned sentences of the simplification task serve as passages.
    aligned = _import_public_collection("simplification", data_directory, directory / task)
    sources = [{"snt_id": index, "source_snt": row["complex"]} for index, row in enumerate(aligned.sources)]
    simple = enumerate(aligned.records["alignment"]["simple"])
    return load_collection(
        task=task,
        sources=sources,
        references=[{"snt_id": index, "simplified_snt": text} for index, text in simple if text],
    )


def _replicate_rows(rows: Rows, copy_count: int) -> Rows:
    """Return `copy_count` copies of `rows`, made distinct by a suffix on their ids and texts."""
    suffixed_fields = (*_ID_FIELDS, *_TEXT_FIELDS)
    return [
        {
            key: f"{value} {copy}" if key in suffixed_fields and value is not None else value
            for key, value in row.items()
        }
        for copy in range(copy_count)
        for row in rows
    ]


def _build_commands(original: Collection, copy_count: int, directory: Path) -> dict[str, Command]:
    task = original.task
    sources, references = (
        _replicate_rows(original.records[kind].to_rows(), copy_count) for kind in ("source", "reference")
    )
    corpus = _replicate_rows(original.records["corpus"].to_rows(), copy_count) if "corpus" in original.records else []
    collection = import_collection(task.name, sources, references, directory, corpus)
    perfect = _replicate_rows(original.references.to_run_rows(), copy_count)
    # Alter the references slightly, so that no prediction hits a cache. Unjudged items get trivial predictions.
    near_perfect = [
        {key: f"It is {value}" if key in _PREDICTION_FIELDS else value for key, value in row.items()} for row in perfect
    ]
    data_arguments: Command = ["--data", collection]
    baseline_command: Command = [
        SIMPLETEXT,
        "baseline",
        list_trivial_baselines(task)[0].name,
        *data_arguments,
        "-o",
        directory / "trivial.json",
    ]
    run_command(baseline_command)
    predicted_ids = {row.get("snt_id") for row in near_perfect}  # {None} in tasks whose references cover every item
    trivial = json.loads((directory / "trivial.json").read_bytes())
    run_file, bundle = directory / "run.json", directory / f"{task.name}.zip"
    run_file.write_text(json.dumps(near_perfect + [row for row in trivial if row.get("snt_id") not in predicted_ids]))
    file_arguments: Command = [
        "--task",
        task.name,
        "--sources",
        directory / "sources",
        "--references",
        directory / "references",
    ]
    file_arguments = [*file_arguments, "--corpus", directory / "corpus"] if corpus else file_arguments
    compare: Command = [SIMPLETEXT, "compare", run_file, directory / "trivial.json", *data_arguments]
    commands: dict[str, Command] = {
        **build_scoring_commands(collection, run_file),
        "score --report": [SIMPLETEXT, "score", run_file, *data_arguments, "--report", directory / "report.html"],
        "score --items": [SIMPLETEXT, "score", run_file, *data_arguments, "--items", directory / "items.csv"],
        "compare, two runs": compare,
        "compare -o": [*compare, "-o", directory / "tables"],
        "baseline": baseline_command,
        "import files": [SIMPLETEXT, "import", "files", *file_arguments, "-o", directory / "again"],
        "bundle": [
            SIMPLETEXT,
            "bundle",
            "--task",
            task.name,
            "--settings",
            directory / "competition.yaml",
            "--data",
            directory,
            "-o",
            directory,
        ],
        "check": [SIMPLETEXT, "check", bundle],
        "rehearse": [SIMPLETEXT, "rehearse", bundle, run_file],
    }
    if task.annotation_spec:  # a sheet is never overwritten, so each round needs a new name
        commands["pool"] = [
            "sh",
            "-c",
            '"$@" -o "$0/$$.xlsx"',
            directory,
            SIMPLETEXT,
            "pool",
            directory / "trivial.json",
            *data_arguments,
        ]
    return commands
