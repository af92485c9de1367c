import pytest

from simpletext_bench import baseline, load_collection
from tests.helpers import build_rows

TASK = "result-extraction"
ELEMENTS = ("task", "dataset", "metric", "score")


def extract_results(text, train=None):
    collection = load_collection(task=TASK, sources=[{"paper_id": "P1", "text": text}])
    return [tuple(row[name] for name in ELEMENTS) for row in baseline("patterns", collection, train)]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            "We get 71.2 F1 on AlphaSet and 64% accuracy on Beta-2.",
            [("AlphaSet", "F1", "71.2"), ("Beta-2", "accuracy", "64%")],
        ),
        ("We propose Ram. Ram has a MAP of 0.31 on TREC DL, compared with 0.2.", [("TREC DL", "MAP", "0.31")]),
        (
            "We test on AlphaSet.\n| System | P@5 | Size |\n|--|--|--|\n| Old | 0.1 | 1.0 |\n| Ours | 0.4 | 2.0 |",
            [("AlphaSet", "P@5", "0.4")],
        ),
        ("System & Beta BLEU \\\\ \\hline\nOurs & \\textbf{30.1} \\\\", [("Beta", "BLEU", "30.1")]),
        ("Smith has 70.1 F1 on AlphaSet. We raise F1 by 2.5 points.", [("", "", "")]),
    ],
)
def test_patterns_extracts_only_scores_of_authors_system(text, expected):
    assert [result[1:] for result in extract_results(text)] == expected


def test_patterns_takes_names_and_spellings_from_training_references():
    rows = build_rows(
        "paper_id text task dataset metric score", ("T1", "A paper.", "Seed Sorting", "oat-9", "Yield", "1")
    )
    train = load_collection(task=TASK, sources=rows, references=rows)
    text = "This is about seed sorting. With OAT 9, our yield is 3.5."
    assert extract_results(text) == [("", "", "", "")]
    assert extract_results(text, train) == [("Seed Sorting", "oat-9", "Yield", "3.5")]
