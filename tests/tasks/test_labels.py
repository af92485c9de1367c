"""Tests of the label tasks: reading, validation and reports."""

import pytest

from simpletext_bench import InputError, InvalidRunError, load_collection, score, validate
from simpletext_bench.metrics.items import ERROR_LABELS
from simpletext_bench.tasks.registry import TASKS
from tests.helpers import DEMO_DATA, build_rows, run_cli, write_json, write_zip


def test_spurious_sentences_accepts_anon_gen_id_alias(tmp_path):
    table = tmp_path / "posthoc.csv"
    table.write_text("sentence;is_spurious;Anon_Gen_Id\nSure!;TRUE;1//2//0\nPain fell.;FALSE;1//2//1\n")
    collection = load_collection(task="spurious-sentences", sources=table, references=table)
    run = build_rows("anon_gen_id is_spurious", ("1//2//0", True), ("1//2//1", False))
    zipped = write_zip(tmp_path / "run.zip", {"mine.json": run, "settings.json": {"seed": 1}})
    assert score(zipped, collection).scores["macro_f1"] == 1


def test_run_requires_sentence_field_if_gen_id_has_several_sentences():
    table = build_rows(
        "gen_id sentence is_spurious", ("a", "Pain fell.", False), ("a", "Sure!", True), ("b", "Hi.", True)
    )
    collection = load_collection(task="spurious-sentences", sources=table, references=table)
    run = [{"gen_id": "b", "is_spurious": True}, table[1], table[0] | {"sentence": " Pain  fell."}]
    assert score(run, collection).published["count"] == 3
    assert score(run, collection).scores == score(collection.references.to_run_rows(), collection).scores
    with pytest.raises(InvalidRunError, match='several sentences with the id "a"'):
        validate(build_rows("gen_id is_spurious", ("a", True)), collection)


def test_source_with_unknown_abstract_id_is_rejected():
    sources, corpus = (
        build_rows("gen_id sentence abs_id", (1, "Hi.", "X")),
        build_rows("abs_id abstract", ("Y", "Pain fell.")),
    )
    with pytest.raises(InputError, match='row 1: `abs_id` must be an id of corpus, got "X"'):
        load_collection(task="spurious-sentences", sources=sources, corpus=corpus)


@pytest.mark.parametrize("kind", ["run", "reference"])
def test_error_types_schema_lists_metric_labels(kind):
    assert list(TASKS["error-types"].get_row_schema(kind).fields)[1:16] == list(ERROR_LABELS)


@pytest.mark.parametrize(
    ("column_name", "field"),
    [
        ("B1. Format misalignement", "B1. Format misalignment"),
        ("D1.2 Overspecification of Concepts", "D1.2. Overspecification of Concepts"),
        (" d1_1", "D1.1. Overgeneralization"),
        ("NO_ERROR", "No error"),
        ("A10", "a10"),
        ("D1", "d1"),
    ],
)
def test_misspelt_error_label_column_is_resolved_by_its_code_prefix(column_name, field):
    assert TASKS["error-types"].get_row_schema("run").resolve_field(column_name) == field


def test_error_types_reference_without_labels_is_rejected_only_if_other_rows_state_false():
    sources = [{"simp_id": index, "source sentence": "So.", "simplified sentence": "So."} for index in (1, 2)]
    with pytest.raises(InputError, match="row 2: every row must have a label"):
        load_collection(
            task="error-types", sources=sources, references=build_rows("simp_id A1 A2", (1, True, False), (2,))
        )
    only_errors = load_collection(
        task="error-types", sources=sources, references=build_rows("simp_id A1", (1, True), (2,))
    )
    assert score(build_rows("simp_id A1", (1, True), (2, True)), only_errors).scores["a1_f1"] == pytest.approx(2 / 3)


def test_error_types_run_reports_missing_contradictory_and_duplicate_labels():
    demo = load_collection(task="error-types")
    id_fields = {"simp_id": demo.sources[0]["simp_id"], "run_id": "a_b_c"}
    missing_warning, contradiction_warning = validate(
        [id_fields | {"No error": True, "A1": True, "Topic shift": True}], demo
    ).warnings
    assert missing_warning.endswith('A missing label is false. Ignored the fields "Topic shift".')
    assert contradiction_warning.startswith("No error contradicts the other labels in 1 row")
    with pytest.raises(InvalidRunError, match=r'no row has an error label.*got only the fields "label"'):
        validate([id_fields | {"label": "A1"}], demo)
    with pytest.raises(InvalidRunError, match="two spellings"):
        validate([id_fields | {"A1": True, "A1. Nonsense": False}], demo)


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (["None"], "row 1: .*got 1 label for 2 sentences"),
        (["None"] * 3, "got 3 labels for 2 sentences"),
        (["None", "LEAKED_INSTRUCTION"], "did you mean LEAKED_INSTRUCTIONS"),
        (["None", ""], 'row 1: .*got ""'),
        (["None", True], "row 1: .*got true"),
    ],
)
def test_overgeneration_rejects_wrong_label_count_or_value(labels, message):
    collection = load_collection(task="overgeneration", sources=[{"id": 1, "sentences": ["[]", "['a', 'b', 'c']"]}])
    assert validate([{"id": 1, "labels": ["None", None]}], collection).coverage == 1
    with pytest.raises(InvalidRunError, match=message):
        validate([{"id": 1, "labels": labels}], collection)


def test_confusion_matrix_has_reference_labels_as_rows():
    table = build_rows("gen_id sentence is_spurious", *((index, "So.", index < 5) for index in range(8)))
    collection = load_collection(task="spurious-sentences", sources=table, references=table)
    run = validate([row | {"is_spurious": row["gen_id"] in (0, 5, 6)} for row in table], collection).run
    matrix, scores, _ = collection.task.report_spec.build_reference_plots(run, None, collection.references)
    assert matrix.series == {"Spurious": [1, 4], "Not spurious": [2, 1]}
    assert scores.series == {"Spurious": [0.33, 0.2, 0.25], "Not spurious": [0.2, 0.33, 0.25]}


@pytest.mark.parametrize(
    ("collection_path", "expected_titles"),
    [
        ("spurious-sentences/dev", ["Confusion matrix: sentences", "<dt>Source</dt>"]),
        ("spurious-sentences/dev-posthoc", ["Confusion matrix: sentences"]),
        ("error-types/dev", ["Counts by label", "C3. Topic shift"]),
        ("overgeneration/dev", ["Confusion matrix: documents", "Confusion matrix: types"]),
    ],
)
def test_report_contains_label_tables(tmp_path, collection_path, expected_titles):
    run = write_json(tmp_path / "run.json", load_collection(DEMO_DATA / collection_path).references.to_run_rows()[1:])
    run_cli("score", run, "--data", DEMO_DATA / collection_path, "--report", tmp_path / "report.html")
    report = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert [title for title in ["Scores by label", *expected_titles] if title not in report] == []
