import pytest

from simpletext_bench import Scorer, load_collection, validate
from simpletext_bench.metrics.spurious import find_spurious_ending
from tests.helpers import build_rows

SOURCE = "Aspirin reduced headaches in adults. Bleeding was uncommon."


@pytest.mark.parametrize(
    ("prediction", "expected_ending"),
    [
        (SOURCE, ""),
        ("", ""),
        ("Aspirin helped. It is so.", ""),
        ("Happy reading! Aspirin reduces headache.", ""),
        ("Bleeding seldom happened.", ""),  # exactly two thirds unsupported
        ("Bleeding seldom really happened.", "Bleeding seldom really happened."),
        ("Aspirin reduces headache. I hope this helps!\n", "I hope this helps!"),
        ("- Aspirin reduces headache\n- Please share", "- Please share"),
    ],
)
def test_find_spurious_ending_returns_only_unsupported_last_sentence(prediction, expected_ending):
    assert find_spurious_ending(SOURCE, prediction) == expected_ending


def test_spurious_score_is_proportion_of_unsupported_endings_and_cannot_be_ranked():
    rows = build_rows("snt_id source_snt simplified_snt", *((index, SOURCE, SOURCE) for index in range(4)))
    scorer = Scorer(load_collection(task="passage-simplification", sources=rows, references=rows), "spurious")
    verdict = validate([*rows[:3], rows[3] | {"simplified_snt": "Aspirin works. Thanks!"}], scorer.collection)
    assert scorer.score(verdict).scores["spurious"] == 0.25
    assert not any(column.rankable for column in scorer.columns)
    assert scorer.build_report_tables(verdict)[0].rows == [(3, ["3", "Thanks!"])]
