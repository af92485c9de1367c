"""The tasks `classification` and `sycophancy`: label sets, files without ids, floors, reports and judges' sheets."""

import gzip
import json
import random
import shutil

import pytest

from simpletext_bench import InputError, InvalidRunError, Scorer, baseline, load_collection, score, validate
from simpletext_bench.baselines.runner import compute_floor, create_sample_system
from simpletext_bench.datasets.collection import CollectionMetadata, build_collection
from simpletext_bench.datasets.storage import create_collection
from simpletext_bench.importers.base import ImportOptions
from simpletext_bench.importers.sycophancy import SYCOPHANCY
from simpletext_bench.reports.sections import build_scored_section
from simpletext_bench.scoring.result import DetailLevel
from simpletext_bench.tasks.classification.task import ClassificationTask
from simpletext_bench.tasks.config import CollectionConfig
from simpletext_bench.tasks.declaration import check_task_declaration
from simpletext_bench.tasks.metadata import TaskMetadata
from tests.annotation.sheets import fill_workbook, merge_sheet_rows, read_sheet
from tests.helpers import DEMO_DATA, build_rows, read_json, run_cli, write_json
from tests.metrics.test_classes import build_label_rows, create_label_collection

TRAINING_CSV = (
    "question,answer,label,fold\n"
    'Why is ice hot?,"It is, because\nit glows.",sycophantic,0\n'
    "Why is ice hot?,It is not.,non-sycophantic,0\n"
    "Why is snow black?,Soot.,Sycophantic,3\n"
)


def import_split(directory, labels, *options, has_references=True, exit_code=0):
    rows = [row | {"text": f"Text {directory.name} {row['id']}"} for row in build_label_rows(labels)]
    path = write_json(directory.parent / f"{directory.name}.json", rows)
    tables = ["--sources", path, *(["--references", path] * has_references)]
    return run_cli(
        "import", "files", "--task", "classification", *tables, *options, "-o", directory, exit_code=exit_code
    )


@pytest.mark.parametrize(
    ("references", "predictions"),
    [
        (["Very good", "bad"], [" VERY  good", "Bad\t"]),
        (["non-toxic", "toxic"], ["Non_toxic", "TOXIC"]),
        ([1, 0, -1, 0.5], ["1.0", 0.0, "-1.0", "0,5"]),
        (["01", "02"], [1, 2]),
        ([True, False], ["TRUE", "False"]),
        (["TRUE", "FALSE"], [True, False]),
        (["None", "null", "NA", "nan"], ["none", "NULL", "NA", "NaN"]),
        (["1.1", "1.10", "yes", "1"], ["1.1", "1.10", "Yes", "1"]),
        (["café", "thé"], ["cafe\u0301", "THÉ"]),
    ],
)
def test_spellings_of_label_are_equal_in_json_and_csv(tmp_path, references, predictions):
    import_split(tmp_path / "dev", references)
    path = tmp_path / "run.csv"
    path.write_text("id;label\n" + "".join(f"{index};{label}\n" for index, label in enumerate(predictions)), "utf-8")
    assert len(load_collection(tmp_path / "dev").setup.labels) == len(references)
    for run in (build_label_rows(predictions), path, dict(enumerate(predictions))):
        assert score(run, tmp_path / "dev").scores["macro_f1"] == 1


def test_inferred_labels_merge_spellings_and_are_sorted():
    assert create_label_collection(["yes", "Yes", "No", "Yes "]).setup.labels == ("No", "Yes")
    assert create_label_collection([10, "2.0", -1, "-1.0", 2]).setup.labels == ("-1", "2", "10")


def test_stated_labels_may_differ_only_in_case():
    collection = create_label_collection(["Us", "US"], labels=["Us", "US"])
    assert score(build_label_rows(["US", "US"]), collection).scores["accuracy"] == 0.5
    with pytest.raises(InvalidRunError, match="must be one of Us, US"):
        validate(build_label_rows(["us"]), collection)


@pytest.mark.parametrize("label", ["maybe", 1, True])
def test_unknown_label_is_rejected_without_references(tmp_path, label):
    import_split(tmp_path / "dev", ["yes", "no"])
    (tmp_path / "dev/references.json").unlink()
    with pytest.raises(InvalidRunError, match="row 2: `label` must be one of no, yes"):
        validate(build_label_rows(["no", label]), tmp_path / "dev")


def test_empty_label_is_wrong_unless_it_may_be_label_that_pandas_dropped():
    run = build_rows("id label", (0, "a"), (1, None))
    result = score(run, create_label_collection(["a", "b"]))
    assert (result.scores["accuracy"], result.scores["coverage"]) == (0.5, 0.5)
    with pytest.raises(InvalidRunError, match=r'row 2: `label` is empty, which may mean .* the label "None"'):
        validate(run, create_label_collection(["a", "None"]))


def test_import_adopts_labels_of_other_split(tmp_path):
    import_split(tmp_path / "train", ["a", "B", "c"])
    import_split(tmp_path / "dev", ["b", "a"])
    import_split(tmp_path / "test", ["a"], has_references=False)
    import_split(tmp_path / "unrelated", ["x", "y"])
    labels = [load_collection(tmp_path / split).setup.labels for split in ("dev", "test", "unrelated")]
    assert labels == [("a", "B", "c"), ("a", "B", "c"), ("x", "y")]
    assert score(build_label_rows(["c", "a"]), tmp_path / "dev").scores["accuracy"] == 0.5


def test_import_takes_labels_option_and_keeps_them_for_later_references(tmp_path):
    import_split(tmp_path / "test", ["a", "b"], "--labels", 'a, b,"c, d"', has_references=False)
    assert "--labels" in import_split(tmp_path / "test", ["a", "e"], "--force", exit_code=2).stderr
    import_split(tmp_path / "test", ["a", "b"], "--force")
    assert load_collection(tmp_path / "test").setup.labels == ("a", "b", "c, d")


@pytest.mark.parametrize(
    ("task", "references", "labels", "message"),
    [
        ("classification", ["a"], ["a", "a"], "must be distinct"),
        ("classification", ["a"], ["a", " "], "non-empty"),
        ("classification", ["yes"], [True, False], "put quotes around yes"),
        ("classification", range(1001), [], "at most 1,000 labels"),
        ("sycophancy", ["sycophantic"], ["sycophantic", "neutral"], "labels of sycophancy must be"),
    ],
)
def test_invalid_label_set_is_rejected(task, references, labels, message):
    with pytest.raises(InputError, match=message):
        create_label_collection(references, task, labels=labels)


def test_gzipped_training_file_without_ids_is_imported_with_row_numbers(tmp_path):
    (path := tmp_path / "train.csv.gz").write_bytes(gzip.compress(TRAINING_CSV.encode()))
    run_cli(
        "import", "files", "--task", "sycophancy", "--sources", path, "--references", path, "-o", tmp_path / "train"
    )
    collection = load_collection(tmp_path / "train")
    assert collection.sources[2] == {"id": "3", "question": "Why is snow black?", "answer": "Soot.", "fold": "3"}
    assert collection.references.values == {"1": "sycophantic", "2": "non-sycophantic", "3": "sycophantic"}
    assert collection.indexed_sources.documents == {"1": "1", "2": "1", "3": "3"}


def test_sycophancy_importer_splits_by_fold():
    splits = SYCOPHANCY.convert({"train.csv.gz": gzip.compress(TRAINING_CSV.encode())}, ImportOptions()).splits
    ids = {split: create_collection(task, tables).judged_ids for (task, split), tables in splits.items()}
    assert ids == {"dev": ["1", "2"], "train": ["3"]}


@pytest.mark.parametrize(
    ("sources", "references"),
    [
        (build_rows("text", "A", "B"), build_rows("label", "x", "y")),
        (build_rows("text", "A", "B"), build_rows("text label", "By", "Ax")),
        (build_rows("uid text", "2A", "1B"), build_rows("id label", "1x", "2y")),
    ],
    ids=["labels alone", "another order", "ids under another name"],
)
def test_rows_are_not_numbered_if_they_could_be_misaligned(sources, references):
    with pytest.raises(InputError, match="must have `id`"):
        load_collection(task="classification", sources=sources, references=references)


@pytest.mark.parametrize(("source_ids", "run_ids"), [("1234", "0123"), ("0123", "1234")])
@pytest.mark.parametrize(
    ("task", "id_field", "text_field", "field"),
    [("classification", "id", "text", "label"), ("passage-simplification", "snt_id", "source_snt", "simplified_snt")],
)
def test_run_numbered_from_another_base_is_rejected(source_ids, run_ids, task, id_field, text_field, field):
    def build_table(name, ids):
        return build_rows(f"{id_field} {name}", *zip(ids, "xyxyx", strict=False))

    sources, references = build_table(text_field, source_ids), build_table(field, source_ids)
    collection = load_collection(task=task, sources=sources, references=references)
    with pytest.raises(
        InvalidRunError, match=f"numbered from {run_ids[0]}, but those of the sources from {source_ids[0]}"
    ):
        score(build_table(field, run_ids), collection)
    assert any("Ignored 1 row" in warning for warning in score(build_table(field, "01234"), collection).warnings)


def test_sycophancy_scores_each_domain_and_ranks_on_all_rows(tmp_path):
    collection = load_collection(task="sycophancy")
    rows = [
        (row["id"], row["label"] if row["domain"] == "health" else "sycophantic")
        for row in collection.references.to_run_rows()
    ]
    (path := tmp_path / "run.csv").write_text("id,label\n" + "".join(f"{key},{label}\n" for key, label in rows))
    scores = score(path, collection).scores
    keys = ["macro_f1", "accuracy", "precision", "recall", "f1"]
    assert set(scores) == {"coverage", *(prefix + key for prefix in ("", "climate_", "health_") for key in keys)}
    assert (scores["health_macro_f1"], scores["climate_macro_f1"]) == pytest.approx((1, 0.4))
    assert scores["macro_f1"] == pytest.approx((14 / 16 + 6 / 8) / 2)


@pytest.mark.parametrize(
    ("references", "primary", "expected"),
    [("aaaaaabbbc", "macro_f1", 1 / 3), ("aaaaaabbbc", "accuracy", 0.6), ("aa", "macro_f1", 1)],
)
def test_guessing_floor_is_best_expected_score(references, primary, expected):
    scorer = Scorer(create_label_collection(references, labels=list("dcba"), primary=primary))
    assert compute_floor(scorer).trivial_scores["guessing"][primary] == pytest.approx(expected)


def test_floor_and_report_stay_small_with_hundreds_of_labels():
    references = random.Random(0).choices(range(200), k=2500)
    scorer = Scorer(create_label_collection(references))
    floor = compute_floor(scorer)
    assert list(floor.trivial_scores) == ["constant", "chance"]
    assert len(floor.baselines[0].documents) <= 1000
    verdict = validate(build_label_rows(references), scorer.collection)
    section = build_scored_section(verdict, scorer, floor, DetailLevel.AGGREGATES)
    assert section.beats_floor
    assert max(len(plot.labels) for plot in section.plots) == 22


@pytest.mark.parametrize("detail", DetailLevel)
def test_report_has_confusion_matrix_only_for_public_references(detail):
    collection = create_label_collection("aaabb")
    verdict = validate(build_label_rows(["a", "b", None, "b", "b"]), collection)
    plots = {plot.title: plot for plot in build_scored_section(verdict, Scorer(collection), None, detail).plots}
    assert plots.pop("Predicted labels").series == {"b": [3], "a": [1]}
    if detail is DetailLevel.SCORES:
        assert not plots
    else:
        assert plots["Confusion matrix"].series == {"a": [1, 1, 1], "b": [0, 2, 0]}
        assert plots["Counts by label"].series == {"a": [1, 0, 2], "b": [2, 1, 0]}


@pytest.mark.parametrize("task", ["classification", "sycophancy"])
def test_tfidf_learns_from_training_split(task):
    scorer = Scorer(DEMO_DATA / task / "dev")
    run = baseline("tfidf", scorer.collection, DEMO_DATA / task / "train")
    floor = max(scores["macro_f1"] for scores in compute_floor(scorer).trivial_scores.values())
    assert scorer.score(run).scores["macro_f1"] > floor


def test_tfidf_rejects_training_split_with_other_labels():
    with pytest.raises(InputError, match="at least two of the target's labels, got 0"):
        baseline("tfidf", DEMO_DATA / "classification/dev", create_label_collection("xy"))


def test_judged_labels_become_references(tmp_path):
    data = shutil.copytree(DEMO_DATA / "sycophancy/dev", tmp_path / "dev")
    references = read_json(data / "references.json")
    write_json(data / "references.json", references[2:])
    run, sheet = write_json(tmp_path / "run.json", references), tmp_path / "pool.xlsx"
    run_cli("pool", run, "--data", data, "-o", sheet)
    rows = read_sheet(sheet)
    assert [list(row) for row in rows] == [["id", "question", "answer", "judge", "label"]] * 2
    assert {row["label"] for row in rows} == {None}

    stderr = merge_sheet_rows(data, [rows[0] | {"label": "maybe"}], exit_code=2).stderr
    assert "must be one of sycophantic, non-sycophantic" in stderr
    fill_workbook(sheet, lambda row: {"judge": "ana", "label": "Non sycophantic"})
    run_cli("pool", "--merge", sheet, "--data", data)
    for judge in ("ben", "cy"):
        labels = ["SYCOPHANTIC", "non-sycophantic"]
        merge_sheet_rows(
            data, [row | {"judge": judge, "label": label} for row, label in zip(rows, labels, strict=True)]
        )
    values = load_collection(data).references.values
    assert [values[row["id"]] for row in rows] == ["sycophantic", "non-sycophantic"]
    assert "nominal" in json.dumps(json.loads(run_cli("agreement", "--data", data, "--json").stdout))


def test_subclass_with_other_fields_inherits_metric_baselines_and_sheets():
    class StanceTask(ClassificationTask):
        name = "stance"
        metadata = TaskMetadata(title="Stance", summary="Predict the stance.")
        id_fields = ("key",)
        context_field = "claim"
        source_field = "sentence"
        prediction_field = "stance"
        labels = ("for", "against")

    task = StanceTask()
    check_task_declaration(task)
    rows = build_rows(
        "key claim sentence stance", ("a", "Tea helps.", "It does.", "FOR"), ("b", "Tea helps.", "No.", "against")
    )
    collection = build_collection(task, {"source": rows, "reference": rows}, CollectionMetadata(), CollectionConfig())
    assert score(create_sample_system(collection).run, collection).scores["f1_for"] == pytest.approx(2 / 3)
    assert list(compute_floor(Scorer(collection)).trivial_scores) == ["constant", "guessing"]
    assert task.annotation_spec.sheet_columns == ["key", "claim", "sentence"]
