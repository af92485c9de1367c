"""The precision, recall and F1 of Schwartz and Hearst's algorithm on the pairs defined in Ab3P's raw abstracts."""

import time
from pathlib import Path

from benchmarks.timing import PerformanceTarget
from simpletext_bench.baselines.schwartz_hearst import iter_abbreviation_pairs
from simpletext_bench.importers.ab3p import parse_abstracts

_MIN_F1 = 0.84


def benchmark(data_directory: Path, work_directory: Path, rounds: int) -> list[PerformanceTarget]:
    """Count each pair once per abstract. Both its short and long forms must match exactly."""
    abstracts = list(parse_abstracts((data_directory / "ab3p/MED1250_labeled").read_bytes()))
    gold = {(abstract.pmid, *pair) for abstract in abstracts for pair in abstract.pairs}
    start = time.perf_counter()
    predicted = {
        (abstract.pmid, *pair)
        for abstract in abstracts
        for sentence in abstract.sentences
        for pair in iter_abbreviation_pairs(sentence)
    }
    seconds, correct_count = time.perf_counter() - start, len(predicted & gold)
    f1 = 2 * correct_count / (len(predicted) + len(gold))
    print(f"\nschwartz-hearst on {len(abstracts):,} Ab3P abstracts with {len(gold):,} pairs")
    precision, recall = correct_count / len(predicted), correct_count / len(gold)
    print(f"  precision {precision:.3f}, recall {recall:.3f}, F1 {f1:.3f}, {seconds:.2f} s")
    return [PerformanceTarget("schwartz-hearst on Ab3P: 1 - F1", 1 - f1, 1 - _MIN_F1)]
