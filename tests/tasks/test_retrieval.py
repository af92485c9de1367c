"""Tests of the retrieval task."""

import csv
import json
import math
import random
from pathlib import Path

import ir_measures
import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from ir_measures import AP, RR, Bpref, P, nDCG

from simpletext_bench import InputError, InvalidRunError, Scorer, load_collection, score, score_lines, validate
from simpletext_bench.datasets.storage import create_collection
from tests.helpers import build_rows, copy_project, read_json, run_cli, write_json, write_zip

QUERIES = build_rows(
    "query_id query_text topic_id", ("q1", "weeding robots", "T"), ("q2", "floods", "T"), ("q3", "owls", "U")
)
QRELS = build_rows(
    "query_id doc_id relevance", ("q1", "a", 2), ("q1", "b", 0), ("q1", "c", 1), ("q1", "e", 1), ("q2", "a", 1)
)
RUN = build_rows("query_id doc_id rel_score", ("q1", "c", 0.9), ("q1", "x", 0.8), ("q1", "b", 0.7), ("q1", "a", 0.25))
IR_MEASURES_BY_KEY = {
    **{"mrr": RR, "map": AP, "bpref": Bpref, "precision_at_10": P @ 10, "precision_at_20": P @ 20},
    **{f"ndcg_at_{cutoff}": nDCG @ cutoff for cutoff in (5, 10, 20)},
}
KEYS_BY_TREC_EVAL_NAME = {
    **{"recip_rank": "mrr", "map": "map", "bpref": "bpref", "P_10": "precision_at_10", "P_20": "precision_at_20"},
    **{f"ndcg_cut_{cutoff}": f"ndcg_at_{cutoff}" for cutoff in (5, 10, 20)},
}


def build_collection(references=QRELS, sources=QUERIES, corpus=None, **config):
    tables = {"source": sources, "reference": references} | ({"corpus": corpus} if corpus else {})
    return create_collection("retrieval", tables, **config)


def test_scores_match_manual_calculation():
    """q1 retrieves the grades 1, unjudged, 0 and 2; its relevant grades are 2, 1 and 1. q2 is missing."""
    # q3 is not judged, so it counts only towards coverage.
    ndcg = (1 + 2 / math.log2(5)) / (2 + 1 / math.log2(3) + 1 / 2)
    q1_scores = {
        "ndcg_at_10": ndcg,
        "mrr": 1,
        "precision_at_10": 0.2,
        "map": 1.5 / 3,
        "bpref": 1 / 3,
        "judged_at_10": 0.75,
    }
    result = score(RUN, build_collection())
    assert {key: result.published[key] for key in q1_scores} == pytest.approx(q1_scores)
    assert {key: 2 * result.scores[key] for key in q1_scores} == pytest.approx(q1_scores)
    assert (result.published["count"], result.scores["coverage"]) == (1, pytest.approx(1 / 3))


documents = st.sampled_from([*map(str, range(5, 30)), "a", "B", "é"])
# Few values make ties, and the last two are equal at 32 bits.
tied_scores = st.sampled_from([0.0, -1.5, 0.5, 2.0, 1.00000001, 1.00000002])
queries = st.sampled_from(["q1", "q2", "q3"])


@settings(max_examples=80)
@given(
    st.dictionaries(queries, st.dictionaries(documents, st.integers(0, 3), min_size=1), min_size=1),
    st.dictionaries(queries, st.dictionaries(documents, tied_scores, min_size=1), min_size=1),
    st.randoms(),
)
def test_scores_match_ir_measures(qrels, ranking, generator):
    qrels.setdefault("q1", {})["a"] = 1
    references, run = (
        build_rows(
            f"query_id doc_id {field}",
            *[(query, *pair) for query, values_by_doc_id in table.items() for pair in values_by_doc_id.items()],
        )
        for field, table in [("relevance", qrels), ("rel_score", ranking)]
    )
    generator.shuffle(run)
    expected = ir_measures.calc_aggregate(IR_MEASURES_BY_KEY.values(), qrels, ranking)
    scores = score(run, build_collection(references)).scores
    assert {key: scores[key] for key in IR_MEASURES_BY_KEY} == pytest.approx(
        {key: expected[measure] for key, measure in IR_MEASURES_BY_KEY.items()}
    )


@pytest.mark.parametrize(
    ("output", "qrels", "results", "options", "relevant_from"),
    [
        ("out.test.aq", "qrels.test", "results.test", {}, 1),
        ("out.test.aqc", "qrels.test", "results.trunc", {}, 1),
        ("out.test.aqcM", "qrels.test", "results.trunc", {"depth": 100}, 1),
        ("out.test.aql", "qrels.rel_level", "results.test", {}, 2),
    ],
)
def test_scores_match_trec_eval_expected_outputs(shared, output, qrels, results, options, relevant_from):
    directory = shared / "data/trec-eval"
    sources = [{"query_id": topic, "query_text": "a topic"} for topic in (301, 302, 303)]
    scorer = Scorer(
        build_collection(directory / qrels, sources, options=options), options={"ranking.relevant_from": relevant_from}
    )
    result = scorer.score(directory / results)
    actual = {item["query_id"]: item for item in result.items} | {"all": result.scores}
    lines = [line.split() for line in (directory / output).read_text().splitlines()]
    expected = {
        (KEYS_BY_TREC_EVAL_NAME[name], topic): value for name, topic, value in lines if name in KEYS_BY_TREC_EVAL_NAME
    }
    assert len(expected) == 4 * len(KEYS_BY_TREC_EVAL_NAME)
    assert {(key, topic): f"{actual[topic][key]:.4f}" for key, topic in expected} == expected


def test_csfcube_specter_run_matches_published_scores(shared, tmp_path):
    directory = shared / "data/csfcube"
    run_cli("import", "csfcube", "--from", directory, "-o", tmp_path)
    csfcube = load_collection(tmp_path / "retrieval/test")
    assert {kind: len(records) for kind, records in csfcube.records.items()} == {
        "source": 16,
        "reference": 1877,
        "corpus": 1797,
    }
    distances = read_json(directory / "test-pid2pool-csfcube-specter-background-ranked.json")
    run = [(query, doc_id, -distance) for query, pairs in distances.items() for doc_id, distance in pairs]
    scores = score(build_rows("query_id doc_id rel_score", *run), csfcube).scores
    assert [round(scores[key], 4) for key in ("ndcg_at_10", "map", "bpref")] == [0.6258, 0.7730, 0.7316]


def format_trec_run(run, separator=" "):
    lines = [[row["query_id"], "Q0", row["doc_id"], "1", str(row["rel_score"]), "a_b_c"] for row in run]
    return "".join(separator.join(line) + "\n" for line in lines)


SHUFFLED = random.Random(0).sample(RUN, len(RUN))
RUN_FILE_VARIANTS = {
    "trec": format_trec_run(SHUFFLED),
    "trec with tabs and a title": "My run\n\n" + format_trec_run(SHUFFLED, "\t").replace("\n", "\r\n"),
    "trec with a header": "qid Q0 docno rank score tag\n" + format_trec_run(SHUFFLED),
    "trec with decimal commas": format_trec_run(SHUFFLED).replace(".", ","),
    "decimal commas": "query_id;doc_id;rel_score\nq1;a;0,25\nq1;b;,7\nq1;x;8e-1\nq1;c;+0.9\n",
    "scores as text": json.dumps([row | {"rel_score": str(row["rel_score"])} for row in SHUFFLED]),
    "row order": "run_id\tmanual\ttopic_id\tquery_id\tdoc_id\tpassage\n"
    + "".join(
        f"a_b_c\t0\tT\t{query}\t{doc_id}\tA text.\n"
        for query, doc_id in [(0, "e"), *(("q1", doc_id) for doc_id in "cxcba")]
    ),
    "trec without ranks": format_trec_run(SHUFFLED).replace(" 1 ", " - "),
    "pytrec_eval": json.dumps({"q1": {row["doc_id"]: row["rel_score"] for row in SHUFFLED}}, indent=1),
    "beir table": "query-id\tcorpus-id\tscore\nq1\ta\t1\nq1\tb\t2\nq1\tx\t3\nq1\tc\t4\n",
    "pyterrier": "qid,docid,docno,rank,score\nq1,17,c,0,4\nq1,3,x,1,3\nq1,8,b,2,2\nq1,5,a,3,1\n",
    "doc_id beside an alias": "query_id,docid,doc_id\nq1,17,c\nq1,3,x\nq1,8,b\nq1,5,a\n",
    "ms marco": "q1\tb\t3\nq1\tc\t1\nq1\ta\t4\nq1\tx\t2\n",
    "ranks": "query_id,doc_id,Rank,year\nq1,b,3,2001\nq1,c,0,2002\nq1,a,10,2003\nq1,x,2,2004\n",
    "index and consistent scores": ",query_id,doc_id,bm25,n\n7,q1,c,9,1\n2,q1,x,8,2\n3,q1,b,8,3\n9,q1,a,1,4\n",
    "repeated document": json.dumps([RUN[0] | {"rel_score": 0.1}, *SHUFFLED]),
    "only the combined score": json.dumps(SHUFFLED).replace("rel_score", "comb_score"),
}


@pytest.mark.parametrize("variant", RUN_FILE_VARIANTS)
def test_run_file_variants_score_equally(variant, tmp_path):
    zipped = write_zip(tmp_path / "run.zip", {"run.txt": RUN_FILE_VARIANTS[variant], "notes.txt": "We ran it 3 times."})
    assert score(zipped, build_collection()).scores == score(RUN, build_collection()).scores


def test_trec_qrels_are_read_as_references(tmp_path):
    lines = [f"{row['query_id']} 0 {row['doc_id']} {row['relevance']}" for row in QRELS]
    (tmp_path / "qrels").write_text("\n".join([*lines, "q1 0 x -1"]))
    assert score(RUN, build_collection(tmp_path / "qrels")) == score(RUN, build_collection())


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            format_trec_run(RUN) + "q1 Q0 y 5\n",
            "line 5: expected query_id Q0 doc_id rank rel_score run_id, got 4 cells",
        ),
        ("q1 Q0 y 5 nan a_b_c\n" + format_trec_run(RUN), 'line 1: `rel_score` must be a number, got "nan"'),
        ("q1 0 a 2\nq1 0 b 0\n", "or lines of query_id Q0 doc_id rank rel_score run_id"),
        ("query_id,doc_id,distance\nq1,a,0.2\nq1,b,0.9\n", 'the numeric column "distance"'),
        ("q1\ta\t0.9\nq1\tb\t0.2\n", "the third column must hold ranks"),
        ("q1\ta\t9\nq1\tb\t1\n", "the third column must hold ranks"),
        ("query_id,doc_id,rel_score\nq1,a,0.2\nq1,b,\n", "a number in every row or in none"),
        ("query_id;doc_id;rel_score\nq1;a;1.234,5\n", "must be a number"),
        ("query_id,doc_id,rel_score\nq1,1.23457E+11,0.2\n", "A spreadsheet rounds long numbers"),
        ("query_id,doc_id\nq9,a\n", "no id matches the sources"),
    ],
)
def test_ambiguous_or_invalid_run_is_rejected(text, message, tmp_path):
    (tmp_path / "run.txt").write_text(text)
    with pytest.raises(InvalidRunError) as error_info:
        validate(tmp_path / "run.txt", build_collection())
    assert message in str(error_info.value)


def test_references_reject_trec_run_and_conflicting_grades(tmp_path):
    (tmp_path / "run.txt").write_text(format_trec_run(RUN))
    with pytest.raises(InputError, match="lines of query_id Q0 doc_id relevance"):
        build_collection(tmp_path / "run.txt")
    with pytest.raises(InputError, match="a second value"):
        build_collection([*QRELS, QRELS[0] | {"relevance": 0}])


def score_case(directory, run, references="qrels.txt", **config):
    directory = Path(__file__).parents[1] / "cases" / directory
    return score(
        directory / run, build_collection(directory / references, directory / "queries.csv").with_config(**config)
    )


@pytest.mark.parametrize(
    ("directory", "run", "key", "expected"),
    [
        ("retrieval-rank-column-refused", "rank.csv", "ndcg_at_10", 1),
        ("retrieval-rank-column-refused", "release_year.csv", "ndcg_at_10", 1),
        ("msmarco-run-layout", "run.tsv", "mrr", 0.5),
        ("gzip-run", "run.txt.gz", "mrr", 0.5),
        ("retrieval-scores-ignored", "control.csv", "ndcg_at_10", 1),
        ("retrieval-scores-ignored", "tied.txt", "ndcg_at_10", 0.5),
        ("retrieval-changed-ids", "control.csv", "ndcg_at_10", 1),
    ],
)
def test_retrieval_run_in_supported_column_layout_gets_expected_score(directory, run, key, expected):
    result = score_case(directory, run)
    assert result.scores[key] == expected
    assert any("Equal scores override the ranks" in warning for warning in result.warnings) == (run == "tied.txt")


@pytest.mark.parametrize(
    ("directory", "run", "message"),
    [
        ("retrieval-scores-ignored", "bm25.csv", 'the numeric column "bm25"'),
        ("retrieval-scores-ignored", "misnamed_beside_comb.csv", 'the numeric column "relevance_score"'),
        ("retrieval-changed-ids", "query_id.csv", '"1.1" instead of "1.10"'),
        (
            "retrieval-changed-ids",
            "doc_id.csv",
            'line 3: `doc_id` is "2101.0002", but that id is spelled "2101.00020" in the qrels',
        ),
    ],
)
def test_retrieval_run_with_unknown_score_column_or_altered_ids_is_rejected(directory, run, message):
    with pytest.raises(InvalidRunError, match=message):
        score_case(directory, run)


def test_qrels_whose_query_id_lost_trailing_zero_are_rejected():
    with pytest.raises(InputError, match=r'qrels_saved.csv.*"1.1" instead of "1.10"'):
        score_case("retrieval-changed-ids", "control.csv", "qrels_saved.csv")


def test_qrels_whose_doc_id_lost_trailing_zero_are_rejected(tmp_path):
    path, run = tmp_path / "qrels.csv", build_rows("query_id doc_id", ("q1", "2101.00020"))
    path.write_text("query_id,doc_id,relevance\nq1,2101.00011,0\nq1,2101.0002,1\n")
    with pytest.raises(
        InputError, match=r'qrels.csv, line 3: `doc_id` is "2101.0002", but that id is spelled "2101.00020" in the run'
    ):
        score(run, build_collection(path))
    path.write_text("query_id,doc_id,relevance\nq1,2101.00011,0\nq1,2101.00020,1\n")
    assert score(run, build_collection(path)).scores["mrr"] == 1


def test_xlsx_run_without_score_column_is_rejected_if_unknown_column_has_formulas(tmp_path):
    workbook = openpyxl.Workbook()
    for row in [("query_id", "doc_id", "similarity"), ("q1", "b", "=1/4"), ("q1", "a", "=1/2")]:
        workbook.active.append(row)
    workbook.save(tmp_path / "run.xlsx")
    with pytest.raises(InvalidRunError, match='"similarity" has a formula in cell C2'):
        score(tmp_path / "run.xlsx", build_collection())


def test_phrase_queries_keep_their_quotes():
    queries = [row | {"query_text": f'"{row["query_text"]}"'} for row in QUERIES]
    assert build_collection(sources=queries).source_texts["q1"] == '"weeding robots"'


def test_server_verdict_uses_corpus_but_not_qrels(tmp_path):
    assert score_case("retrieval-changed-ids", "doc_id.csv", server_directory=tmp_path).scores["ndcg_at_10"] < 1
    run, qrels = build_rows("query_id doc_id", ("q1", "7")), build_rows("query_id doc_id relevance", ("q1", "007", 1))
    with pytest.raises(InvalidRunError, match='"7", but that id is spelled "007" in the corpus'):
        validate(run, build_collection(qrels, corpus=build_rows("doc_id abstract", ("007", "A."))))
    assert (
        score(run, build_collection(qrels, corpus=build_rows("doc_id abstract", ("007", "A."), ("7", "B.")))).scores[
            "mrr"
        ]
        == 0
    )


def test_beir_collection_and_nested_run_are_read(tmp_path):
    queries = [{"_id": row["query_id"], "text": row["query_text"]} for row in QUERIES]
    lines = ["query-id\tcorpus-id\tscore", *("\t".join(map(str, row.values())) for row in QRELS)]
    (tmp_path / "test.tsv").write_text("\n".join(lines))
    run = {"q1": {row["doc_id"]: row["rel_score"] for row in RUN}, "q3": {}}
    for qrels in (tmp_path / "test.tsv", {"q1": {"a": 2, "b": 0, "c": 1, "e": 1}, "q2": {"a": 1}}):
        assert score(run, build_collection(qrels, queries)).scores == score(RUN, build_collection()).scores


def test_rel_score_and_comb_score_rank_independently():
    combined = {"a": 0.9, "c": 0.8, "b": 0.2, "x": 0.1}
    scores = score([row | {"comb_score": combined[row["doc_id"]]} for row in RUN], build_collection()).published
    assert scores["comb_ndcg_at_10"] == pytest.approx((2 + 1 / math.log2(3)) / (2 + 1 / math.log2(3) + 1 / 2))
    assert scores["ndcg_at_10"] == score(RUN, build_collection()).published["ndcg_at_10"]


def test_depth_option_truncates_ranking():
    assert score(RUN, build_collection(options={"depth": 3})).published["map"] == pytest.approx(1 / 3)


def test_fkgl_and_length_at_10_use_corpus_abstracts_instead_of_run_passages():
    texts = ["Robots pull up weeds in fields of lettuce and maize.", "Multispectral discrimination deteriorated."]
    corpus = build_rows(
        "doc_id abstract n_references", ("a", texts[0], 10), ("c", texts[1], 30), ("e", "Not found.", 99)
    )
    run = [row | {"passage": "Easy."} for row in RUN]
    result = score(run, build_collection(corpus=corpus))
    grades = [item["fkgl"] for item in score_lines(texts, texts, [texts]).items]
    assert [result.scores[key] for key in ("fkgl_at_10", "length_at_10", "references_at_10")] == pytest.approx(
        [sum(grades) / 2, sum(map(len, texts)) / 2, 20]
    )
    assert 'The corpus lacks 2 documents: "b", "x". Check the run\'s `doc_id` values.' in result.warnings

    scorer_without_corpus = Scorer(build_collection())
    assert not {"fkgl_at_10", "length_at_10", "references_at_10"} & scorer_without_corpus.score(run).scores.keys()
    assert scorer_without_corpus.compute_analyses(validate(run, build_collection())) == {
        "The run's own passages": {"count": 1, "fkgl_at_10": 0, "length_at_10": 5}
    }


def test_passages_over_token_limit_get_warning():
    run = build_rows("query_id doc_id passage", *[(query, "a", "word " * 600) for query in ("q1", "q2", "q3")])
    assert '1 topic have more than the limit of 1,000 tokens: "T"' in validate(run, build_collection()).warnings[-1]


def test_merged_pool_judgements_become_qrels(tmp_path):
    data, sheet = copy_project(tmp_path) / "reference_data/retrieval/dev", tmp_path / "pool.csv"
    run = write_json(tmp_path / "run.json", build_rows("query_id doc_id", ("G84.1", 10), ("G84.1", 19)))
    run_cli("pool", run, "--data", data, "-o", sheet)
    header, row = csv.reader(sheet.read_text(encoding="utf-8-sig").splitlines())
    assert dict(zip(header, row, strict=True))["title"] == "Forecasting floods from river sensors"
    row[header.index("relevance")] = "1"
    with sheet.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([header, row])
    assert score(run, data).published["judged_at_10"] == 0.5
    run_cli("pool", "--merge", sheet, "--data", data)
    assert [score(run, data).published[key] for key in ("judged_at_10", "precision_at_10")] == [1, 0.2]
