import pytest

from simpletext_bench import Scorer, load_collection


def compute_content_f1(prediction, references, term="gout", language="en"):
    item = {"snt_id": "1", "term": term}
    collection = load_collection(
        task="definitions",
        sources=[item | {"source_snt": term}],
        references=[item | {"definition": text} for text in references],
        language=language,
    )
    return Scorer(collection, ["content_f1"]).score([item | {"definition": prediction}]).scores["content_f1"]


@pytest.mark.parametrize(
    ("prediction", "references", "expected"),
    [
        ("Gout is a painful disease.", ["Gout is a painful swelling of the joints."], 2 * 1 / (2 + 3)),
        ("painful painful joints", ["a rash", "Painful joints"], 1),
        ("the a of that in to the", ["a swelling of the joints"], 0),
        ("gout", ["gout is a swelling"], 0),
        ("contagious", ["not contagious"], 2 * 1 / (1 + 2)),
        ("a gout", ["the gout"], 2 * 1 / (2 + 2)),  # the reference has no content words, so all words count
    ],
)
def test_content_f1_matches_worked_examples(prediction, references, expected):
    assert compute_content_f1(prediction, references) == pytest.approx(expected)


def test_content_f1_uses_stop_words_and_negations_of_language():
    assert compute_content_f1("no dor", ["a dor"], "gota", "pt") == 1  # Portuguese "no" means "in the"
    assert compute_content_f1("no duele", ["duele"], "gota", "es") == pytest.approx(2 / 3)
    assert compute_content_f1("痛风是关节的病", ["关节肿"], "痛风", "zh") == pytest.approx(2 * 2 / (3 + 3))
    assert compute_content_f1("the pain", ["a pain"], language="xx") == 0.5
