"""A TREC run of 200 queries with 1,000 documents each, against the `ir_measures` command on the same measures."""

import json
import random
from pathlib import Path

from benchmarks.timing import (
    PYTHON,
    SIMPLETEXT,
    Command,
    PerformanceTarget,
    compute_time_ratio,
    run_command,
    time_commands,
)

_QUERY_COUNT, _RETRIEVED_PER_QUERY, _JUDGED_PER_QUERY, _CORPUS_SIZE = 200, 1000, 150, 4_232_520
_MEASURES = {
    **{"RR": "mrr", "P@10": "precision_at_10", "P@20": "precision_at_20", "Bpref": "bpref", "AP": "map"},
    **{f"nDCG@{cutoff}": f"ndcg_at_{cutoff}" for cutoff in (5, 10, 20)},
}
# The work of the `ir_measures` command, whose parser of measure names needs `ast.Num`, which Python 3.14 removed.
_IR_MEASURES_SCRIPT = f"""
import sys
from ir_measures import AP, RR, Bpref, P, calc_aggregate, nDCG, read_trec_qrels, read_trec_run
scores = calc_aggregate([{", ".join(_MEASURES)}], read_trec_qrels(sys.argv[1]), read_trec_run(sys.argv[2]))
for measure, score in scores.items():
    print(measure, score, sep="\\t")
"""


def benchmark(data_directory: Path, work_directory: Path, rounds: int) -> list[PerformanceTarget]:
    targets = []
    for query_count in (2, _QUERY_COUNT, 10 * _QUERY_COUNT):
        commands = _build_commands(query_count, work_directory / str(query_count))
        _check_scores_match(commands)
        title = f"retrieval: {query_count * _RETRIEVED_PER_QUERY:,} lines"
        timings = time_commands(title, commands, rounds if query_count <= _QUERY_COUNT else max(1, rounds // 3))
        if query_count == _QUERY_COUNT:
            ratio = compute_time_ratio(timings, "score", "ir_measures")
            targets += [PerformanceTarget("retrieval: score / ir_measures", ratio, 1)]
            targets += [PerformanceTarget("retrieval: peak MB", timings["score"].peak_megabytes, 1000)]
    return targets


def _build_commands(query_count: int, directory: Path) -> dict[str, Command]:
    rng, lines, qrels = random.Random(query_count), [], []
    for query in range(query_count):
        documents = rng.sample(range(_CORPUS_SIZE), _RETRIEVED_PER_QUERY + _JUDGED_PER_QUERY)
        scores = sorted((rng.uniform(0, 30) for _ in range(_RETRIEVED_PER_QUERY)), reverse=True)
        ranked = enumerate(zip(documents, scores, strict=False), start=1)
        lines += [f"G{query} Q0 {doc_id} {rank} {score:.4f} team_task1_bm25\n" for rank, (doc_id, score) in ranked]
        judged = rng.sample(documents[:_JUDGED_PER_QUERY] + documents[_RETRIEVED_PER_QUERY:], _JUDGED_PER_QUERY)
        qrels += [f"G{query} 0 {doc_id} {rng.choice([0, 0, 1, 2])}\n" for doc_id in judged]
    directory.mkdir()
    (directory / "run.txt").write_text("".join(lines))
    (directory / "qrels.txt").write_text("".join(qrels))
    (directory / "queries.csv").write_text(
        "query_id;query_text\n" + "".join(f"G{index};query {index}\n" for index in range(query_count))
    )
    file_arguments: Command = ["--sources", directory / "queries.csv", "--references", directory / "qrels.txt"]
    return {
        "ir_measures": [PYTHON, "-c", _IR_MEASURES_SCRIPT, directory / "qrels.txt", directory / "run.txt"],
        "score": [SIMPLETEXT, "score", directory / "run.txt", "--task", "retrieval", *file_arguments, "--json"],
    }


def _check_scores_match(commands: dict[str, Command]) -> None:
    expected = dict(line.split() for line in run_command(commands["ir_measures"]).splitlines())
    actual = json.loads(run_command(commands["score"]))["scores"]
    if mismatches := [name for name, key in _MEASURES.items() if abs(actual[key] - float(expected[name])) > 1e-4]:
        raise SystemExit(f"The scores differ from those of ir_measures for {', '.join(mismatches)}.")
