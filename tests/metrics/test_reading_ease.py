import pytest
import textstat

from simpletext_bench.metrics.reading_ease import _FORMULAS, ReadingEase, compute_reading_ease_statistics
from simpletext_bench.text.languages import Language
from tests.metrics.test_languages import TEXTS


def compute_reading_ease(texts, language):
    return compute_reading_ease_statistics(texts, Language(language)).compute_item_scores()["reading_ease"].tolist()


def compute_textstat_reading_ease(texts, language):
    textstat.set_lang(language)
    return [textstat.flesch_reading_ease(text) for text in texts]


@pytest.mark.parametrize("language", ["de", "es", "fr"])
def test_reading_ease_matches_textstat(language):
    texts = [*TEXTS[language].split("|"), "L'enfant s'est levé - ¿5 veces? "]
    assert compute_reading_ease(texts, language) == pytest.approx(compute_textstat_reading_ease(texts, language))


def test_reading_ease_matches_textstat_on_real_sentences(shared, real_pairs):
    spanish = [
        line.split("\t")[0]
        for line in (shared / "data/tsar2022/tsar2022_es_test_gold.tsv").read_text("utf-8").splitlines()
    ]
    for language, texts in [("de", [source for source, _ in real_pairs["de"]]), ("es", spanish)]:
        single_sentences = [text for text in texts if not set(".?!") & set(text.strip()[:-1])]
        assert len(single_sentences) > 150
        assert compute_reading_ease(single_sentences, language) == pytest.approx(
            compute_textstat_reading_ease(single_sentences, language)
        )


@pytest.mark.parametrize(
    ("language", "text", "expected"),
    [
        ("it", "La cura aiuta. Il dolore cala.", 217 - 1.3 * 3 - 60 * 11 / 6),
        ("nl", "Het middel helpt.", 206.835 - 0.93 * 3 - 77 * 4 / 3),
        ("pt-BR", "O sono melhora.", 248.835 - 1.015 * 3 - 84.6 * 6 / 3),
        ("de", "Er war am 3. Tag da.", 180 - 6 - 58.5),
        ("es", "...", 0),
    ],
)
def test_reading_ease_matches_worked_examples(language, text, expected):
    assert compute_reading_ease([text], language) == pytest.approx([expected])


@pytest.mark.parametrize("language", ReadingEase.languages)
def test_reading_ease_docstring_lists_coefficients(language):
    _, a, b, c = _FORMULAS[language]
    (row,) = [line for line in ReadingEase.__doc__.splitlines() if f"| {language} |" in line]
    assert row.endswith(f"| {a} | {b} | {c} |")
