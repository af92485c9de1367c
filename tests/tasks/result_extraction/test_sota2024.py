"""Tests of the published view against recorded values of the 2024 scorer, difflib and SciPy."""

import ast
import random
from difflib import SequenceMatcher

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linear_sum_assignment

from simpletext_bench import score
from simpletext_bench.metrics.result_extraction.items import ResultTuple
from simpletext_bench.metrics.result_extraction.sota2024 import compute_similarity, pair_tuples, serialize_tuple
from tests.helpers import read_json, write_zip
from tests.tasks.result_extraction.helpers import build_layout, build_score_rows, create_collection

# Where the 2024 scorer crashes or misreads a file: the case whose values are correct.
CORRECTED_CASES = {"json_indented": "perfect", "empty_file": "all_unanswerable", "empty_list": "all_unanswerable"}


def compute_difflib_similarity(left, right):
    return round(100 * SequenceMatcher(None, left, right).ratio())


@given(*[st.text("abc ", min_size=1, max_size=40)] * 2, st.sampled_from([1, 1, 9]))
def test_compute_similarity_equals_difflib(left, right, repeat_count):
    right *= repeat_count
    assert compute_similarity(left, right) == compute_difflib_similarity(left, right)


def test_pair_tuples_reaches_total_similarity_of_scipy():
    generator = random.Random(0)
    words = ["Seed", "Weed", "Sorting", "Set", "F1", "Top-1", "9.5", "15", "é"]
    for _ in range(60):
        references, predictions = (
            tuple(
                ResultTuple(*(" ".join(generator.choices(words, k=generator.randint(0, 3))) for _ in range(4)))
                for _ in range(generator.randint(1, 6))
            )
            for _ in range(2)
        )
        expected, actual = (list(map(serialize_tuple, results)) for results in (references, predictions))
        matrix = np.array([[compute_difflib_similarity(left, right) for right in actual] for left in expected])
        pairs = pair_tuples(references, predictions)
        assert len(pairs) == min(matrix.shape)
        assert sum(map(matrix.__getitem__, pairs)) == matrix[linear_sum_assignment(matrix, maximize=True)].sum()


def test_perfect_run_gets_100_although_rounded_similarities_tie():
    rows = [row | {"dataset": "Barley " * 12} for row in build_score_rows("91.5", "91.55", "91.555")]
    published = score(rows, create_collection(rows)).published
    assert {value for key, value in published.items() if key != "count"} == {100}


def test_published_view_equals_recorded_cases(shared, tmp_path):
    recorded = read_json(shared / "expected/tasks/sota2024.json")
    collection = create_collection(write_zip(tmp_path / "gold.zip", build_layout(*recorded["references"])))
    for name, case in recorded["cases"].items():
        published = score(write_zip(tmp_path / "run.zip", build_layout(*case["run"])), collection).published
        assert published == recorded["cases"][CORRECTED_CASES.get(name, name)]["scores"] | {"count": 2}, name


def test_published_view_equals_recorded_values_on_validation_set(shared):
    directory = shared / "data/sota2024/validation"
    texts = {path.parent.name: path.read_text(encoding="utf-8") for path in directory.glob("*/annotations.json")}
    collection = create_collection(directory, [{"paper_id": paper_id, "text": "A paper."} for paper_id in texts])
    empty_tuple = dict.fromkeys(["Task", "Dataset", "Metric", "Score"])
    run = [
        {"paper_id": paper_id} | (ast.literal_eval(text)[0]["LEADERBOARD"] if text[0] == "[" else empty_tuple)
        for paper_id, text in texts.items()
    ]
    runs = {"first_tuple_only": run, "first_tuple_with_score_0": [row | {"Score": row["Score"] and "0"} for row in run]}
    for name, expected in read_json(shared / "expected/tasks/sota2024.json")["validation"].items():
        assert score(runs[name], collection).published == expected | {"count": 100}
    assert set(score(directory, collection).scores.values()) == {1}
