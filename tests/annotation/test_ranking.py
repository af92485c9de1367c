"""Ranking runs on judgements. The ratings are model-labelled."""

import json
import pickle
import shutil

import numpy as np
import pytest
from scipy import stats

import simpletext_bench as stb
from simpletext_bench.annotation.score_columns import add_judgement_columns
from simpletext_bench.errors import InputError
from tests.annotation.sheets import fill_workbook, merge_sheet_rows, read_sheet
from tests.helpers import DEMO_DATA, read_json, run_cli, write_json

ITEM_COUNT = 40


@pytest.fixture
def data(tmp_path):
    sources = [
        {"snt_id": f"s{index:02}", "source_snt": f"The trial had {index} adults.", "topic": "ab"[index % 2]}
        for index in range(ITEM_COUNT)
    ]
    references = [{"snt_id": row["snt_id"], "simplified_snt": "People took part."} for row in sources]
    run_cli(
        *("import", "files", "--task", "passage-simplification", "--keep", "topic", "-o", tmp_path / "data"),
        *("--sources", write_json(tmp_path / "sources.json", sources)),
        *("--references", write_json(tmp_path / "references.json", references)),
    )
    return tmp_path / "data"


def build_run(name, indices=range(ITEM_COUNT)):
    return [{"snt_id": f"s{index:02}", "simplified_snt": f"{name} text.", "run_id": name} for index in indices]


def store_ratings(data, aspect="meaning", **ratings_by_run):
    rows = [
        {"snt_id": f"s{index:02}", "output": f"{name} text.", "judge": "Zoe", aspect: rating}
        for name, ratings in ratings_by_run.items()
        for index, rating in ratings.items()
    ]
    write_json(data / "judgements.json", rows)


def test_interval_and_p_value_match_scipy_on_common_items(data):
    generator = np.random.default_rng(1)
    first, second = generator.integers(2, 6, 30).tolist(), generator.integers(1, 6, 30).tolist()
    store_ratings(data, a=dict(enumerate(first)), b=dict(enumerate(second, start=10)))

    ranking = stb.compare({name: build_run(name) for name in "ab"}, data, "sari", primary="meaning")

    row = next(row for row in ranking if row["run_id"] == "a")
    assert (row["meaning"], row["meaning_count"]) == (pytest.approx(np.mean(first)), 30)
    assert (row["meaning_low"], row["meaning_high"]) == pytest.approx(
        stats.ttest_1samp(first, 0).confidence_interval(), abs=0.05
    )
    differences = np.subtract(first[10:], second[:20])
    expected = stats.permutation_test([differences], np.mean, permutation_type="samples", random_state=1)
    assert abs(ranking.pairs[0]["difference"]) == pytest.approx(abs(differences.mean()))
    assert ranking.pairs[0]["p"] == pytest.approx(expected.pvalue, abs=0.03)
    assert "|judgements:" in ranking.signature
    assert all(anchor["meaning"] is None for anchor in ranking.anchors)


@pytest.mark.parametrize("judged_indices", [range(10, 40), range(10, 40, 2)])
def test_missing_and_blank_predictions_get_worst_rating_at_true_rate(data, judged_indices):
    store_ratings(data, a=dict.fromkeys(range(40), 4), b=dict.fromkeys(judged_indices, 5))
    partial_run = build_run("b", range(10, 40)) + [row | {"simplified_snt": ""} for row in build_run("b", range(5))]

    ranking = stb.compare({"a": build_run("a"), "b": partial_run}, data, "sari", primary="meaning")

    assert [(row["meaning"], row["judges_meaning"], row["rank"]) for row in ranking] == [(4, 4, 1), (4, 4, 1)]


def test_lower_is_better_for_errors_and_selects_best_run(data):
    store_ratings(data, "errors", t_a=dict.fromkeys(range(9), "A1"), t_b=dict.fromkeys(range(9), "none"))
    runs = {name: build_run(name) for name in ("t_a", "t_b")}
    assert [row["run_id"] for row in stb.compare(runs, data, "sari", primary="errors", max_runs=1)] == ["t_b"]


def test_sparse_run_has_no_rank_and_participants_see_no_group(data, tmp_path):
    store_ratings(data, a={index: 3 + index % 2 for index in range(20)}, b=dict.fromkeys(range(20), 2), c={0: 5})
    for name in "abc":
        write_json(tmp_path / f"runs/{name}.json", build_run(name))
    arguments = ["compare", tmp_path / "runs", "--data", data, "--metrics", "sari", "--group-by", "topic", "--json"]

    output = json.loads(run_cli(*arguments, "--primary", "meaning", "-o", tmp_path / "out").stdout)

    assert [(run["scores"]["a_meaning"], run["scores"]["b_meaning"]) for run in output["runs"]] == [(3, 4), (2, 2)]
    assert "too few of its predictions have a value of meaning" in output["rejected"][0]["reason"]
    for path in (tmp_path / "out/results.md", *(tmp_path / "out").glob("*/a.html")):
        text = path.read_text()
        assert "3.50" in text
        assert not any(secret in text for secret in ("Zoe", "Meaning (a)", "Meaning count"))
    by_group = json.loads(run_cli(*arguments, "--primary", "b_meaning").stdout)
    assert by_group["runs"][0]["interval"] == [4, 4]


def test_source_and_floor_have_rating_once_judged(data):
    store_ratings(data, a=dict.fromkeys(range(10), 5))
    copies = [
        {"snt_id": row["snt_id"], "output": row["source_snt"], "meaning": 2} for row in read_json(data / "sources.json")
    ]
    write_json(data / "judgements.json", read_json(data / "judgements.json") + copies[:10])
    ranking = stb.compare({"a": build_run("a")}, data, "sari", primary="meaning")
    assert [anchor["meaning"] for anchor in ranking.anchors] == [2, 2, None]
    assert ranking[0]["beats_floor"] is True


@pytest.mark.parametrize(
    ("options", "message"),
    [({"primary": "fluency"}, "no judgements of"), ({"primary": "meaning", "common": True}, "cannot be combined")],
)
def test_compare_rejects_unusable_aspect(data, options, message):
    store_ratings(data, a={0: 5})
    with pytest.raises(InputError, match=message):
        stb.compare({"a": build_run("a")}, data, "sari", **options)


def test_sentences_are_pooled_merged_and_ranked(tmp_path):
    data = shutil.copytree(DEMO_DATA / "simplification/dev", tmp_path / "dev")
    sources = read_json(data / "sources.json")
    for name, changes in {"copy": {}, "cut": {1: "", 2: None}}.items():
        rows = [row | {"prediction": changes.get(row["sent_id"], row["complex"]), "run_id": name} for row in sources]
        write_json(tmp_path / f"runs/{name}.json", [row for row in rows if row["prediction"] is not None])
    run_cli("pool", tmp_path / "runs", "--data", data, "--by", "sentence", "--sample", 99, "-o", tmp_path / "pool.csv")
    rows, document_count = read_sheet(tmp_path / "pool.csv"), len({row["pair_id"] for row in sources})
    assert len(rows) == len(sources) + document_count  # only the deletions differ between the runs
    deletion = next(row for row in rows if row["output"].startswith("[Deleted"))
    assert deletion["source_before"] in deletion["output"]

    for judge in ("ana", "ben"):
        ratings = [row | {"judge": judge, "meaning": 3 if row["output"].startswith("[Del") else 5} for row in rows]
        merge_sheet_rows(data, ratings, name=f"{judge}.csv")

    ranking = stb.compare(tmp_path / "runs", data, "sari", primary="meaning")
    assert [row["meaning"] for row in ranking] == pytest.approx([5, 5 - (2 + 4) * document_count / len(sources)])
    agreement = json.loads(run_cli("agreement", tmp_path / "runs", "--data", data, "--json").stdout)
    assert agreement["alpha"]["meaning"] == 1
    assert agreement["correlations"]["meaning"]["sari"]["by_item"]["n"] > document_count

    document = next(iter(stb.load_collection(data).source_texts.items()))
    merge_sheet_rows(data, [{"pair_id": document[0], "output": document[1], "judge": "ana", "meaning": 2}])
    assert stb.compare([tmp_path / "runs/copy.json"], data, "sari", primary="meaning")[0]["meaning"] == 2
    assert stb.compare(tmp_path / "runs", data, "sari", primary="meaning", level="sentence")[0]["meaning"] == 5


def test_subset_restricts_ratings_and_keeps_one_signature(data, tmp_path):
    store_ratings(data, a={index: 1 + index // 10 for index in range(30)}, b=dict.fromkeys(range(5, 40), 2))
    sources = write_json(tmp_path / "part.json", read_json(data / "sources.json")[:10])
    part = stb.load_collection(task="passage-simplification", sources=sources, with_references=False)
    ranking = stb.compare({name: build_run(name) for name in "ab"}, data, "sari", primary="meaning", without=part)
    assert [(row["meaning"], row["meaning_count"]) for row in ranking] == [(2.5, 20), (2, 30)]
    assert len({result.signature for result in ranking.results.values()}) == 1


def test_scorer_with_judgements_survives_pickling(data):
    store_ratings(data, a={0: 5, 1: 4})
    scorer = pickle.loads(pickle.dumps(add_judgement_columns(stb.Scorer(data, "sari"), ["meaning"])))
    assert scorer.score(build_run("a")).scores["meaning"] == 4.5


@pytest.mark.parametrize(
    ("task", "options", "aspect", "ratings"),
    [
        ("simplification", ["--by", "sentence"], "fluency", (2, 4)),
        ("definitions", [], "difficulty", (1, 3)),
        ("result-extraction", [], "correct", ("no", "yes")),
    ],
)
def test_adjudicated_ratings_rank_in_each_task(tmp_path, task, options, aspect, ratings):
    data = shutil.copytree(DEMO_DATA / task / "dev", tmp_path / "dev")
    collection = stb.load_collection(data)
    rows = stb.baseline("copy", collection) if options else collection.references.to_run_rows()
    run = write_json(tmp_path / "run.json", [row | {"run_id": "ours"} for row in rows])
    run_cli("pool", run, "--data", data, *options, "--judges", "ana,ben", "--overlap", 1, "-o", tmp_path / "pool.xlsx")
    for judge, rating in zip(("ana", "ben"), ratings, strict=True):
        sheet = fill_workbook(tmp_path / f"pool-{judge}.xlsx", lambda row, rating=rating: {aspect: rating})
        run_cli("pool", "--data", data, "--merge", sheet)
    run_cli("pool", "--data", data, "--disagreements", "-o", tmp_path / "open.xlsx")
    assert ("source_before" in read_sheet(tmp_path / "open.xlsx")[0]) == bool(options)
    run_cli("pool", "--data", data, "--merge", fill_workbook(tmp_path / "open.xlsx", lambda row: {aspect: ratings[1]}))

    output = run_cli("compare", run, "--data", data, "--primary", aspect, "--json", "-o", tmp_path / "out").stdout

    assert json.loads(output)["runs"][0]["scores"][aspect] == (1 if ratings[1] == "yes" else ratings[1])


@pytest.mark.parametrize("wrong_paper_count", [1, 9])
def test_fully_judged_extraction_run_is_ranked_beside_run_with_many_tuples(tmp_path, wrong_paper_count):
    data = shutil.copytree(DEMO_DATA / "result-extraction/dev", tmp_path / "dev")
    paper_ids = list(stb.load_collection(data).source_texts)
    correct_row = {"paper_id": paper_ids[0], "task": "Parsing", "dataset": "PTB", "metric": "F1", "score": "90"}
    wrong_rows = [
        correct_row | {"paper_id": paper_id, "score": str(score)}
        for paper_id in paper_ids[:wrong_paper_count]
        for score in range(4)
    ]
    judgements = [correct_row | {"correct": True}, *(row | {"correct": False} for row in wrong_rows)]
    write_json(data / "judgements.json", judgements)

    ranking = stb.compare({"precise": [correct_row], "verbose": [correct_row, *wrong_rows]}, data, primary="correct")

    assert [row["run_id"] for row in ranking] == ["precise", "verbose"]
    assert [row["correct"] for row in ranking] == pytest.approx([1, 1 / len(judgements)], abs=1e-6)
