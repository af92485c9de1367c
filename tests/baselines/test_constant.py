import shutil

import pytest

import simpletext_bench
from simpletext_bench.baselines.registry import list_trivial_baselines
from simpletext_bench.baselines.runner import (
    create_sample_system,
    generate_sample_run,
    generate_trivial_runs,
    score_trivial_baselines,
)
from simpletext_bench.baselines.trivial.simplification import predict_first_half
from simpletext_bench.tasks.registry import TASKS
from tests.helpers import DEMO_DATA, read_json, run_cli, write_json

PREDICTION_FIELDS = {
    "simplification": "prediction",
    "passage-simplification": "simplified_snt",
    "term-spotting": "term",
    "complexity-spotting": "term",
    "definitions": "definition",
    "abbreviations": "definition",
    "lexical-simplification": "substitutes",
}


def collect_predictions(run, task):
    return {
        str(row[PREDICTION_FIELDS[task]])
        for row in run
        if row[PREDICTION_FIELDS[task]] and row.get("term_rank_snt", 1) == 1
    }


def create_definitions_collection(**texts):
    sources = [{"snt_id": term, "source_snt": f"It was {term}.", "term": term} for term in texts]
    references = [{"snt_id": term, "term": term, "definition": text} for term, text in texts.items()]
    return simpletext_bench.load_collection(task="definitions", sources=sources, references=references)


@pytest.mark.parametrize("task", PREDICTION_FIELDS)
@pytest.mark.parametrize("has_training_data", [False, True])
def test_constant_gives_every_item_same_prediction(task, has_training_data):
    run = simpletext_bench.baseline(
        "constant", DEMO_DATA / task / "dev", DEMO_DATA / task / "train" if has_training_data else None
    )
    assert simpletext_bench.validate(run, DEMO_DATA / task / "dev").coverage == 1
    assert len(collect_predictions(run, task)) == 1


@pytest.mark.parametrize("task", TASKS.values(), ids=TASKS)
def test_first_trivial_baseline_of_each_task_becomes_sample_script(task):
    sample = create_sample_system(simpletext_bench.load_collection(task=task.name))
    assert sample.baseline is list_trivial_baselines(task)[0]


def test_constant_baseline_predicts_word_shared_by_training_definitions():
    train = create_definitions_collection(
        otitis="swelling of ears", rhinitis="nasal swelling", colitis="gut swelling", scan="a picture"
    )
    (row,) = simpletext_bench.baseline("constant", create_definitions_collection(uveitis="secret"), train)
    assert "swelling" in row["definition"]


def test_constant_baseline_caches_its_text_per_set_of_training_references(tmp_path, monkeypatch):
    def search_definition(text):
        train = create_definitions_collection(**{f"term{index}": text for index in range(100)})
        return simpletext_bench.baseline("constant", create_definitions_collection(uveitis="secret"), train)[0][
            "definition"
        ]

    assert search_definition("a swelling") == "a swelling"
    (cache_path,) = (tmp_path / "cache/constants").iterdir()
    cache_path.write_bytes(cache_path.read_bytes().replace(b"swelling", b"smelling"))
    assert search_definition("a swelling") == "a swelling"
    assert search_definition("a rash") == "a rash"
    monkeypatch.setattr(
        simpletext_bench.Scorer, "score", lambda *_: pytest.fail("The cached search result was not used.")
    )
    assert search_definition("a swelling") == "a swelling"


def test_constant_baseline_selects_text_that_maximizes_primary_score():
    target, train = (
        simpletext_bench.load_collection(DEMO_DATA / "passage-simplification" / split) for split in ("dev", "train")
    )
    texts = {
        key: simpletext_bench.baseline("constant", target.with_config(primary=key), train)[0]["simplified_snt"]
        for key in ("sari", "bleu")
    }
    scores = {
        key: simpletext_bench.score(
            [row | {"simplified_snt": text} for row in generate_sample_run(train)], train
        ).scores
        for key, text in texts.items()
    }
    assert scores["sari"]["sari"] > scores["bleu"]["sari"] and scores["bleu"]["bleu"] > scores["sari"]["bleu"]


def test_constant_baseline_trains_on_sibling_train_split_and_never_on_target_references(tmp_path):
    data = shutil.copytree(DEMO_DATA / "definitions", tmp_path / "definitions")
    for split, text in [("train", "public words"), ("dev", "secret"), ("test", "secret")]:
        path = data / split / "references.json"
        write_json(path, [row | {"definition": text} for row in read_json(path)])
    test, train = simpletext_bench.load_collection(data / "test"), simpletext_bench.load_collection(data / "train")
    assert collect_predictions(generate_trivial_runs(test)["constant"], "definitions") == {"public words"}
    default_run = generate_trivial_runs(test, None)["constant"]
    assert "public" not in str(default_run) and "secret" not in str(default_run)
    assert generate_trivial_runs(test, test)["constant"] == default_run
    assert "public" not in str(generate_trivial_runs(train)["constant"])
    (data / "train/references.json").write_text("broken")
    assert generate_trivial_runs(test)["constant"] == default_run


def test_constant_predicts_in_language_of_target():
    spanish = simpletext_bench.load_collection(DEMO_DATA / "lexical-simplification/dev-es")
    english = simpletext_bench.load_collection(DEMO_DATA / "lexical-simplification/train")
    training_references = str(read_json(DEMO_DATA / "lexical-simplification/train-es/references.json"))
    assert all(word in training_references for word in generate_trivial_runs(spanish)["constant"][0]["substitutes"])
    assert "de" in generate_trivial_runs(spanish, english)["constant"][0]["substitutes"]


def test_constant_predicts_one_text_per_language():
    dev = simpletext_bench.load_collection(DEMO_DATA / "multilingual/dev")
    for train, expected_origin in [("sibling", "train/references.json"), (None, "dev/sources.json")]:
        run = generate_trivial_runs(dev, train)["constant"]
        assert simpletext_bench.validate(run, dev).coverage == 1
        texts = {(row["language"], row["prediction"]) for row in run if row["prediction"]}
        assert len(texts) == len(dict(texts)) == 3
        for language, text in texts:
            origin_text = str(
                [row for row in read_json(DEMO_DATA / "multilingual" / expected_origin) if row["language"] == language]
            ).lower()
            assert all(token in origin_text for token in text.split())


def test_first_half_splits_text_without_spaces():
    sources = [{"snt_id": "a", "source_snt": "绿茶或许奏效"}, {"snt_id": "b", "source_snt": "Tea  may help."}]
    assert [row["simplified_snt"] for row in predict_first_half(sources)] == ["绿茶或", "Tea may"]


def test_trivial_baselines_have_low_content_f1_on_jebs(shared, tmp_path):
    run_cli("import", "jebs", "--from", shared / "data/jebs", "--task", "definitions", "-o", tmp_path)
    test = simpletext_bench.load_collection(tmp_path / "definitions/test")
    runs = generate_trivial_runs(test)
    runs["fixed"] = generate_trivial_runs(test, None)["constant"]
    runs["stop words"] = [row | {"definition": "the a of that in to the"} for row in test.sources]
    runs["source"] = [row | {"definition": row["source_snt"]} for row in test.sources]
    scorer = simpletext_bench.Scorer(test, ["content_f1"])
    scores = {name: scorer.score(run).scores["content_f1"] for name, run in runs.items()}
    assert max(scores.values()) <= 0.08, scores
    assert scores["constant"] > 0.04 > scores["fixed"], scores  # The search improves on the default.


def test_search_tokenizes_text_without_spaces():
    def create_chinese_collection(*texts):
        sources = [{"snt_id": text, "source_snt": text} for text in texts]
        references = [{"snt_id": text, "simplified_snt": f"{text[:2]}可能有用"} for text in texts]
        return simpletext_bench.load_collection(
            task="passage-simplification", sources=sources, references=references, language="zh"
        )

    (row,) = simpletext_bench.baseline(
        "constant", create_chinese_collection("睡眠或许奏效"), create_chinese_collection("绿茶或许奏效", "运动或许奏效")
    )
    assert "可 能 有 用" in row["simplified_snt"]


def test_constant_is_best_trivial_baseline_on_cochrane_auto(cochrane):
    scores = score_trivial_baselines(
        simpletext_bench.Scorer(simpletext_bench.load_collection(cochrane / "simplification/test"), ["sari"])
    )
    assert max(scores, key=lambda name: scores[name]["sari"]) == "constant"
    assert scores["constant"]["sari"] > 37


@pytest.mark.parametrize("task", ["abbreviations", "simplification"])
def test_constant_baseline_without_train_argument_equals_trivial_run_used_for_floor(task):
    collection = simpletext_bench.load_collection(DEMO_DATA / task / "dev")
    assert simpletext_bench.baseline("constant", collection) == generate_trivial_runs(collection)["constant"]
    assert simpletext_bench.baseline("constant", collection) != generate_trivial_runs(collection, None)["constant"]


def test_constant_command_accepts_training_data(tmp_path):
    data = DEMO_DATA / "abbreviations"
    run_cli("baseline", "constant", "--data", data / "dev", "--train", data / "train", "-o", tmp_path / "run.json")
    assert (
        read_json(tmp_path / "run.json")
        == generate_trivial_runs(simpletext_bench.load_collection(data / "dev"))["constant"]
    )
