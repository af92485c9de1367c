import csv

import pytest

from tests.metrics.neural.toy import use_toy_models


@pytest.fixture
def exported_models(monkeypatch, tmp_path):
    """Replace the neural models with toy models, and return the list of those exported so far."""
    return use_toy_models(monkeypatch, tmp_path / "cache")


@pytest.fixture(scope="module")
def sklearn_metrics():
    return pytest.importorskip("sklearn.metrics")


@pytest.fixture(scope="session")
def real_pairs(shared):
    """Return (complex, simple) sentence pairs from public data sets, by language code."""
    japanese = [(shared / f"data/matcha/matcha.{kind}").read_text("utf-8").splitlines() for kind in ("comp", "simp")]
    with (shared / "data/textcomplexityde/parallel_corpus.csv").open(encoding="cp1252", newline="") as file:
        german = [(row["Original_Sentence"], row["Simplification"]) for row in csv.DictReader(file)]
    return {"ja": list(zip(*japanese, strict=True)), "de": german}
