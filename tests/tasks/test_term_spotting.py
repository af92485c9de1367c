"""Tests of the term spotting and complexity spotting tasks."""

import math
import random
import re

import ir_measures
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from simpletext_bench import InputError, InvalidRunError, load_collection, score, validate
from simpletext_bench.datasets.storage import create_collection
from tests.helpers import build_rows

SOURCES = [{"snt_id": name, "source_snt": "Text.", "doc_id": 7} for name in ("s1", "s2", "s3", "s4")]


def build_collection(task, references, **config):
    return create_collection(task, {"source": SOURCES, "reference": references}, **config)


POOL_FIELDS = "snt_id term difficulty limits_ok corrected"
POOL_2023 = build_rows(
    POOL_FIELDS,
    ("s1", "Sybil attack", 2),
    ("s1", "cache", 0),
    ("s1", "hole attack", 1, "NO", "black hole attack"),
    ("s2", "qubit", None),
    ("s3", "entropy", 1),
)
RUN_2023 = build_rows(
    "snt_id term term_rank_snt difficulty",
    ("s1", "hole attack", 1, 1.0),  # judged and correctly graded, but incorrectly delimited
    ("s1", "SYBIL  attack", 2, 2),
    ("s1", "network", 3, 0),  # not judged
    ("s1", "cache", 4, 1),  # wrongly graded
    ("s1", "Cache", 5, 0),  # a duplicate
    ("s2", "qubit", 1, 0),
    ("s4", "anything", 1, 0),
)


def test_term_spotting_scores_match_manual_calculation():
    """Five terms count in judged sentences, against five gold terms. Three match, two of them graded."""
    result = score(RUN_2023, build_collection("term-spotting", POOL_2023))
    s1 = (3 / math.log2(3) + 1 / math.log2(5)) / (3 + 2 / math.log2(3) + 1 / 2)
    assert result.scores == pytest.approx(
        {
            **{"graded_f1": 4 / 10, "f1": 6 / 10, "precision": 3 / 5, "recall": 3 / 5},
            **{"ndcg_at_5": (s1 + 1 + 0) / 3, "difficulty_accuracy": 1 / 2, "judged": 4 / 5, "coverage": 3 / 4},
        }
    )
    assert result.published == {"total": 7, "evaluated": 4, "evaluated_limits": 3, "score": 2, "score_limits": 1}
    assert '"s1"/"Cache" in row 5' in result.warnings[-1]


def test_complexity_spotting_scores_match_manual_calculation():
    """Gold: qubit (7), circuit (4, by correction) and gate (2). "device" needs no explanation."""
    pool = build_rows(
        POOL_FIELDS,
        ("s1", "qubit", 7),
        ("s1", "device", 0),
        ("s1", "the circuit", 4, False, "circuit"),
        ("s2", "gate", 2),
    )
    run = build_rows(
        "snt_id term score_3 score_5",
        *[("s1", "device", 1, 1), ("s1", "qubit", 3, 4), ("s1", "the circuit", 2, 3), ("s2", "gate", 2, 2)],
    )
    result = score(run, build_collection("complexity-spotting", pool))
    s1 = (7 / math.log2(3)) / (7 + 4 / math.log2(3))
    assert result.scores == pytest.approx(
        {
            **{"graded_f1": 2 / 7, "f1": 4 / 7, "precision": 2 / 4, "recall": 2 / 3},
            **{"ndcg_at_5": (s1 + 1) / 2, "difficulty_accuracy": 1 / 2, "judged": 1, "coverage": 2 / 4},
        }
    )
    assert result.published == {
        **{"total": 4, "evaluated": 4, "evaluated_limits": 3},
        **{"score_3": 2, "score_3_limits": 1, "score_5": 2, "score_5_limits": 1},
    }
    rescaled = score(run, build_collection("complexity-spotting", pool, options={"score_3": [1, 2, 2, 2, 2, 3, 3]}))
    assert rescaled.scores["graded_f1"] == pytest.approx(4 / 7)
    assert rescaled.signature != result.signature


def test_term_in_corrected_field_of_reference_counts_as_judged():
    result = score(
        build_rows(POOL_FIELDS, ("s1", "black hole attack", 1)), build_collection("term-spotting", POOL_2023)
    )
    assert (result.scores["judged"], set(result.published.values())) == (1, {1})


def test_composed_and_decomposed_accents_match():
    pool = build_collection("term-spotting", build_rows(POOL_FIELDS, ("s1", "Ménière", 2)))
    assert score(build_rows(POOL_FIELDS, ("s1", "me\u0301nie\u0300re", 2)), pool).scores["graded_f1"] == 1


@pytest.mark.parametrize("term", ["null", "None", "NA", "007", "1.0"])
def test_terms_resembling_nulls_or_numbers_are_read_as_text(tmp_path, term):
    (tmp_path / "run.csv").write_text(f"snt_id\tterm\tdifficulty\ns1\t{term}\t1,0\ns1\t7\t1\ns1\t1\t1\n")
    scores = score(
        tmp_path / "run.csv", build_collection("term-spotting", build_rows(POOL_FIELDS, ("s1", term, 1)))
    ).scores
    assert (scores["recall"], scores["precision"]) == (1, pytest.approx(1 / 3))


def test_out_of_range_difficulty_is_rejected():
    with pytest.raises(InvalidRunError, match="row 1: `difficulty` must be an integer from 0 to 2 or null, got 3"):
        validate(build_rows(POOL_FIELDS, ("s1", "cache", 3)), build_collection("term-spotting", POOL_2023))


def test_references_with_two_difficulties_for_one_term_are_rejected():
    with pytest.raises(InputError, match='a second value for "s1"/"cache"'):
        build_collection("term-spotting", [*POOL_2023, *build_rows(POOL_FIELDS, ("s1", "CACHE", 2))])


@pytest.mark.parametrize(
    ("paper", "task", "expected_row_count"),
    [("2022-task2-overview.txt", "complexity-spotting", 5), ("2023-task2-overview.txt", "term-spotting", 1)],
)
def test_overview_paper_examples_are_accepted(shared, tmp_path, paper, task, expected_row_count):
    text = (shared / "papers" / paper).read_text(encoding="utf-8")
    for name, heading in [("sources.json", "Input example"), ("run.json", "Output example")]:
        example = re.search(rf"{heading}[^`]*```(.*?[\]}}])\s*```", text, re.S)[1]
        (tmp_path / name).write_text(re.sub(r"\s+[↪→]|```", "", example), encoding="utf-8")  # the typesetter's marks
    sources = load_collection(task=task, sources=tmp_path / "sources.json")
    verdict = validate(tmp_path / "run.json", sources)
    assert (verdict.counts["total"], verdict.warnings) == (expected_row_count, [])


TERMS = list("abcdefghi")
graded_terms = st.lists(
    st.tuples(st.sampled_from(TERMS), st.integers(0, 2)), min_size=1, max_size=8, unique_by=lambda pair: pair[0]
)
terms_by_sentence = st.dictionaries(st.sampled_from(["s1", "s2", "s3"]), graded_terms, min_size=1)


def build_ranked_rows(terms):
    ranked = [
        (snt_id, term, grade, rank) for snt_id, pairs in terms.items() for rank, (term, grade) in enumerate(pairs)
    ]
    return build_rows("snt_id term difficulty term_rank_snt", *ranked)


def score_terms(run, gold):
    return score(build_ranked_rows(run), build_collection("term-spotting", build_ranked_rows(gold)))


@given(terms_by_sentence, terms_by_sentence)
def test_ndcg_matches_ir_measures(run, gold):
    qrels = {snt_id: {term: grade + 1 for term, grade in pairs} for snt_id, pairs in gold.items()}
    ranking = {snt_id: {term: float(-rank) for rank, (term, _) in enumerate(pairs)} for snt_id, pairs in run.items()}
    (expected,) = ir_measures.calc_aggregate([ir_measures.nDCG @ 5], qrels, ranking).values()
    assert score_terms(run, gold).scores["ndcg_at_5"] == pytest.approx(expected, abs=1e-9)


@given(terms_by_sentence, terms_by_sentence, st.integers())
def test_scores_ignore_row_order_and_duplicates(run, gold, seed):
    shuffled, pool = build_ranked_rows(run) * 2, build_ranked_rows(gold) * 2
    random.Random(seed).shuffle(shuffled)
    random.Random(seed).shuffle(pool)
    assert score(shuffled, build_collection("term-spotting", pool)) == score_terms(run, gold)


@given(terms_by_sentence, terms_by_sentence)
def test_terms_after_fifth_do_not_affect_scores(run, gold):
    assert score_terms(run, gold).scores == score_terms({key: pairs[:5] for key, pairs in run.items()}, gold).scores


@given(terms_by_sentence, terms_by_sentence, st.data())
def test_removing_correct_term_never_raises_rankable_score(run, gold, data):
    snt_id = data.draw(st.sampled_from(sorted(gold)))
    correct_term = data.draw(st.sampled_from(gold[snt_id]))
    other_terms = [pair for pair in run.get(snt_id, []) if pair[0] != correct_term[0]]
    index = data.draw(st.integers(0, len(other_terms)))
    reduced_run = run | {snt_id: other_terms}
    assume(any(reduced_run.values()))
    before, after = (
        score_terms(run | {snt_id: [*other_terms[:index], correct_term, *other_terms[index:]]}, gold),
        score_terms(reduced_run, gold),
    )
    # nDCG rises by definition if the dropped term ranked above a harder one.
    is_in_order = all(dict(gold[snt_id]).get(term, 0) <= correct_term[1] for term, _ in other_terms[index:])
    for key in ["graded_f1", "f1", "recall", *["ndcg_at_5"] * is_in_order]:
        assert after.scores[key] <= before.scores[key]


@pytest.mark.parametrize(
    ("task", "reference", "message"),
    [
        ("term-spotting", ("s1", "hole attack", 1, False), r"no gold term.*`limits_ok` true.*`corrected`\.$"),
        ("complexity-spotting", ("s1", "device", 0, True), r"no gold term.*`difficulty` other than 0\.$"),
    ],
)
def test_references_without_gold_term_are_rejected(task, reference, message):
    with pytest.raises(InputError, match=message):
        build_collection(task, build_rows(POOL_FIELDS, reference))
