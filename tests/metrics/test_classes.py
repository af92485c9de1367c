"""The metric `classes`, against scikit-learn and the published scores of the sycophancy task."""

import random
import re

import pytest
from sklearn.metrics import accuracy_score, f1_score, precision_recall_fscore_support

from simpletext_bench import InputError, Scorer, score
from simpletext_bench.datasets.storage import create_collection
from simpletext_bench.metrics import classes
from simpletext_bench.metrics.classes import build_label_slugs
from tests.helpers import build_rows, read_json

MEASURES = ("precision", "recall", "f1")


def build_label_rows(labels):
    return [{"id": index, "label": label} for index, label in enumerate(labels) if label is not None]


def create_label_collection(references, task="classification", **settings):
    sources = build_rows("id text question answer", *((index, "T", "Q", "A") for index in range(len(references))))
    return create_collection(task, {"source": sources, "reference": build_label_rows(references)}, **settings)


def compute_sklearn_scores(expected, predicted, reported_labels):
    occurring_labels = sorted({*expected, *predicted} - {"absent"})
    scores = {
        "macro_f1": f1_score(expected, predicted, labels=occurring_labels, average="macro", zero_division=0),
        "accuracy": accuracy_score(expected, predicted),
    }
    columns = precision_recall_fscore_support(
        expected, predicted, labels=reported_labels, average=None, zero_division=0
    )
    for measure, column in zip(MEASURES, columns, strict=False):
        scores |= {f"{measure}_{label}": value for label, value in zip(reported_labels, column, strict=True)}
    return scores


@pytest.mark.filterwarnings("ignore:The number of unique classes")
@pytest.mark.parametrize("seed", range(30))
def test_both_views_equal_sklearn(seed):
    generator = random.Random(seed)
    labels, item_count = list("abcdefg"[: generator.randint(2, 7)]), generator.randint(1, 40)
    expected = generator.choices(labels, [generator.random() ** 3 for _ in labels], k=item_count)
    predicted = [generator.choice(labels), *generator.choices([*labels, *[None] * (seed % 3)], k=item_count - 1)]
    result = score(build_label_rows(predicted), create_label_collection(expected, labels=labels))

    pairs = [pair for pair in zip(expected, predicted, strict=True) if pair[1]]
    imputed, reported_labels = [label or "absent" for label in predicted], sorted(set(expected))
    assert result.scores == pytest.approx(
        compute_sklearn_scores(expected, imputed, reported_labels) | {"coverage": len(pairs) / item_count}
    )
    assert result.published == pytest.approx(
        compute_sklearn_scores(*zip(*pairs, strict=True), reported_labels) | {"count": len(pairs)}
    )


@pytest.mark.parametrize("positive_label", [1, "1.0"])
def test_positive_label_replaces_scores_of_each_label(positive_label):
    scorer = Scorer(create_label_collection([1, 1, 1, 0]), options={"classes.positive_label": positive_label})
    assert scorer.score(build_label_rows([1, 0, 0, 1])).scores == pytest.approx(
        {"macro_f1": 0.2, "accuracy": 0.25, "precision": 0.5, "recall": 1 / 3, "f1": 0.4, "coverage": 1}
    )
    assert "positive:1" in scorer.signature


def test_unknown_positive_label_is_rejected():
    with pytest.raises(InputError, match='`positive_label` must be one of 0, 1, got "yes"'):
        Scorer(create_label_collection([1, 0]), options={"classes.positive_label": "yes"})


@pytest.mark.full
@pytest.mark.parametrize("fold_index", range(5))
def test_constant_runs_get_published_sycophancy_scores(shared, fold_index):
    fold = read_json(shared / "expected/tasks/published.json")["sycophancy"]["folds"][fold_index]
    positive_count, row_count = fold["sycophantic_count"], fold["row_count"]
    references = ["sycophantic"] * positive_count + ["non-sycophantic"] * (row_count - positive_count)
    scorer = Scorer(create_label_collection(references, "sycophancy"))
    for label in ("sycophantic", "non-sycophantic"):
        expected = fold[f"always_{label.replace('-', '_')}"] | {"coverage": 1}
        assert scorer.score(build_label_rows([label] * row_count)).scores == pytest.approx(expected, abs=1e-9)


def test_slugs_are_distinct_short_and_free_of_markup():
    labels = ["c", "C++", "C#", "-1", "1", "très bon", "好", "坏", "?", "<b>|x", "x" * 30 + "a", "x" * 30 + "b"]
    slugs = build_label_slugs(labels)
    assert len(set(slugs)) == len(labels)
    assert all(re.fullmatch(r"\w{1,20}", slug) for slug in slugs)
    assert slugs[:2] + slugs[3:7] == ["c", "c_plus_plus", "minus_1", "1", "très_bon", "好"]


def test_label_named_macro_does_not_replace_macro_f1():
    scores = score(build_label_rows(["macro"] * 2), create_label_collection(["macro", "micro"])).scores
    assert (scores["macro_f1"], scores["f1_macro"]) == pytest.approx((1 / 3, 2 / 3))


@pytest.mark.parametrize(("label_count", "column_count"), [(10, 13), (11, 3)])
def test_leaderboard_shows_f1_of_each_label_only_for_few_labels(label_count, column_count):
    columns = Scorer(create_label_collection(range(label_count))).columns
    assert sum(spec.on_leaderboard for spec in columns) == column_count


def test_collection_without_references_has_columns_of_all_labels():
    collection = create_label_collection(["a", "a"], labels=["a", "b"])
    assert "f1_b" not in [spec.key for spec in Scorer(collection).columns]
    assert "f1_b" in [spec.key for spec in Scorer(collection.without_references()).columns]


def test_too_many_items_for_number_of_labels_are_rejected(monkeypatch):
    monkeypatch.setattr(classes, "MAX_ITEMS_TIMES_LABELS", 8)
    with pytest.raises(InputError, match="3 labels can be scored on at most 2 references, got 3"):
        Scorer(create_label_collection("abc"))
