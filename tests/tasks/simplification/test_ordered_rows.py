"""Tests of runs whose rows have no ids."""

import csv
import json
import shutil

import pytest

import simpletext_bench as stb
from simpletext_bench.codabench.programs.phase_config import PhaseConfig, ReferenceVisibility
from simpletext_bench.codabench.programs.submission_files import validate_submission
from simpletext_bench.codabench.run_conversion import convert_run_to_json
from tests.helpers import build_rows, run_cli, write_json, write_zip
from tests.tasks.simplification.test_plain_runs import OUTPUTS, REFERENCES, SOURCES, get_rejection_message, write_lines

NUMERIC_IDS = [1, 2, 3, 4, 5, 6]
TEXT_IDS = ["q", "b", "x", "d", "a", "f"]
SWAPPED_ORDER = [0, 1, 3, 2, 4, 5]  # too few rows for the checks of the predictions to detect


def load_passages(ids=NUMERIC_IDS, sources=SOURCES, **options):
    return stb.load_collection(
        task="passage-simplification",
        sources=build_rows("snt_id source_snt level", *zip(ids, sources, "ababab", strict=True)),
        references=build_rows("snt_id simplified_snt", *zip(ids, REFERENCES[0], strict=True)),
        **options,
    )


@pytest.fixture(scope="module")
def passages():
    return load_passages()


def build_run(predictions=OUTPUTS, **columns):
    return build_rows(" ".join(["simplified_snt", *columns]), *zip(predictions, *columns.values(), strict=True))


def swap_rows(rows):
    return [rows[index] for index in SWAPPED_ORDER]


def write_csv(path, rows):
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)
    return path


def write_json_lines(path, rows):
    return write_lines(path, map(json.dumps, rows))


@pytest.mark.parametrize("blank_index", [None, 0, 2, 5])
@pytest.mark.parametrize("columns", [{}, {"source": SOURCES}, {"run_id": ["a_b_c"] * 6}])
def test_rows_score_like_plain_text_in_every_format(tmp_path, passages, columns, blank_index):
    predictions = ["" if index == blank_index else text for index, text in enumerate(OUTPUTS)]
    rows, expected = build_run(predictions, **columns), stb.score(predictions, passages).scores
    runs = [
        rows,
        write_json(tmp_path / "array.json", rows),
        write_json(tmp_path / "texts.json", predictions),
        write_json(tmp_path / "wrapped.json", {"run_id": "a_b_c", "predictions": rows}),
        write_json_lines(tmp_path / "run.jsonl", rows),
        write_csv(tmp_path / "run.csv", rows),
        write_zip(tmp_path / "run.zip", {"run.json": rows, "README.md": "Mine"}),
    ]
    for run in runs:
        assert stb.score(run, passages).scores == expected


def test_blank_separator_rows_are_skipped(tmp_path, passages):
    run = write_lines(tmp_path / "run.csv", ["simplified_snt", "", *OUTPUTS[:2], "", *OUTPUTS[2:], "", ""])
    assert stb.validate(run, passages).run == stb.validate(OUTPUTS, passages).run


def test_model_output_is_the_prediction_unless_the_field_is_present(tmp_path, passages):
    rows = build_rows("source model_output references", *zip(SOURCES, OUTPUTS, zip(REFERENCES[0]), strict=True))
    verdict = stb.validate(write_json_lines(tmp_path / "gpt-3.5.jsonl", rows), passages)
    assert (verdict.run_id, verdict.warnings, verdict.run) == ("gpt-3.5", [], stb.validate(OUTPUTS, passages).run)
    assert stb.validate(build_run(model_output=SOURCES), passages).run == verdict.run


def test_mapped_text_column_is_read_and_converted_with_ids(tmp_path):
    run = write_csv(tmp_path / "run.csv", build_rows("answer", *zip(OUTPUTS)))
    _, content = convert_run_to_json(run, load_passages(TEXT_IDS, columns={"run.simplified_snt": "answer"}), "a_b_c")
    assert [(row["snt_id"], row["simplified_snt"]) for row in json.loads(content)] == list(
        zip(TEXT_IDS, OUTPUTS, strict=True)
    )


@pytest.mark.parametrize("predictions", [OUTPUTS[:5], [*OUTPUTS, "Done."]])
def test_wrong_row_count_is_rejected(tmp_path, passages, predictions):
    for run in (build_run(predictions), write_csv(tmp_path / "run.csv", build_run(predictions))):
        message = get_rejection_message(run, passages)
        assert "unless there are 6 rows (one for each source)" in message
        assert f"Got {len(predictions)} rows" in message


def test_shifted_and_reordered_predictions_are_detected(passages):
    assert "from row 2 on" in get_rejection_message(build_run([OUTPUTS[0], *OUTPUTS[2:]]), passages)
    shifted = stb.validate(build_run([OUTPUTS[0], *OUTPUTS[2:], "Done."]), passages)
    assert "shifted by 1 row from row 2" in shifted.warnings[0]
    assert "rows are not in the order" in get_rejection_message(build_run(OUTPUTS[3:] + OUTPUTS[:3]), passages)


@pytest.mark.parametrize("name", ["source", "complex", "Eingabe"])
def test_source_column_in_another_order_is_rejected(passages, name):
    message = get_rejection_message(swap_rows(build_run(**{name: SOURCES})), passages)
    assert f'row 3: rows without ids must be in the order of the sources, but "{name}" has source 4' in message


def test_foreign_source_is_rejected(passages):
    run = build_run(source=[*SOURCES[:4], "Bees pollinate most of our crops.", SOURCES[5]])
    assert 'row 5: "source" must be source 5' in get_rejection_message(run, passages)


def test_swapped_outputs_and_sources_are_rejected(passages):
    assert "are swapped" in get_rejection_message(build_run(SOURCES, source=OUTPUTS), passages)
    assert stb.validate(build_run(SOURCES, source=SOURCES), passages).coverage == 1


CONSISTENT_COLUMNS = {
    "tokenised sources": {"source": [text.lower().replace(".", " .") for text in SOURCES]},
    "prompts": {"source": [f"simplify: {text}" for text in SOURCES]},
    "origins": {"source": ["Cochrane Library"] * 6},
    "references that mostly copy": {"gold": [*SOURCES[:5], "It wears out."]},
    "ids in order": {"item": NUMERIC_IDS},
    "row numbers": {"id": range(6)},
    "foreign ids in order": {"id": [f"test-{index}" for index in range(6)]},
    "counts": {"sentence_count": [1, 2, 1, 1, 3, 1], "milliseconds": [812, 340, 977, 120, 455, 731]},
    "scores": {"confidence": [0.4, 0.1, 0.6, 0.3, 0.2, 0.5]},
    "constant id": {"model_id": ["gpt-4"] * 6},
    "response ids beside sources": {"id": TEXT_IDS, "source": SOURCES},
}


@pytest.mark.parametrize("columns", CONSISTENT_COLUMNS.values(), ids=CONSISTENT_COLUMNS)
def test_columns_consistent_with_source_order_are_accepted(passages, columns):
    assert stb.validate(build_run(**columns), passages).run == stb.validate(OUTPUTS, passages).run


@pytest.mark.parametrize("name", ["id", "item", "Nummer"])
@pytest.mark.parametrize(
    ("source_ids", "run_ids"),
    [
        (NUMERIC_IDS, swap_rows(NUMERIC_IDS)),
        (NUMERIC_IDS, SWAPPED_ORDER),
        (NUMERIC_IDS, [2, 3, 4, 5, 6, 7]),
        (NUMERIC_IDS, [1, 2, 2, 4, 5, 6]),
        (NUMERIC_IDS, [f"s{index}" for index in SWAPPED_ORDER]),
        (TEXT_IDS, swap_rows(TEXT_IDS)),
        (swap_rows(NUMERIC_IDS), NUMERIC_IDS),
    ],
)
def test_ids_under_unknown_name_in_another_order_are_rejected(name, source_ids, run_ids):
    message = get_rejection_message(build_run(**{name: run_ids}), load_passages(source_ids))
    assert f'the column "{name}" has' in message
    assert 'columns={"snt_id": "HEADER"}' in message


def test_repeated_source_does_not_hide_reordered_ids_or_fields():
    sources = [*SOURCES[:3], SOURCES[2], *SOURCES[4:]]
    collection = load_passages(TEXT_IDS, sources, keep="sources.level")
    assert '"item" has "d"' in get_rejection_message(swap_rows(build_run(source=sources, item=TEXT_IDS)), collection)
    assert '"level" is "a"' in get_rejection_message(swap_rows(build_run(source=sources, level="ABABAB")), collection)
    assert stb.validate(build_run(source=sources, level="ABABAB"), collection).coverage == 1


@pytest.mark.parametrize("layout", ["frame", "csv", "columns", "split"])
def test_dataframe_index_must_not_imply_another_order(tmp_path, passages, layout):
    pandas = pytest.importorskip("pandas")

    def export_frame(frame):
        if layout == "frame":
            return frame
        path = tmp_path / ("run.csv" if layout == "csv" else "run.json")
        path.write_text(frame.to_csv() if layout == "csv" else frame.to_json(orient=layout), encoding="utf-8")
        return path

    frame, expected = pandas.DataFrame(build_run()), stb.validate(OUTPUTS, passages).run
    for index in (range(6), range(0, 12, 2), NUMERIC_IDS):
        assert stb.validate(export_frame(frame.set_axis(index)), passages).run == expected
    assert "move it into a column `snt_id`" in get_rejection_message(export_frame(frame.iloc[SWAPPED_ORDER]), passages)


def test_row_count_selects_sentence_or_document_level():
    keys = [(pair_id, index) for pair_id in "ba" for index in range(3)]
    sources = build_rows("pair_id sent_id complex", *((*key, text) for key, text in zip(keys, SOURCES, strict=True)))
    collection = stb.load_collection(task="simplification", sources=sources)
    for texts in (OUTPUTS, [" ".join(OUTPUTS[:3]), " ".join(OUTPUTS[3:])]):
        assert stb.validate(build_rows("prediction", *zip(texts)), collection) == stb.validate(texts, collection)
        assert (
            stb.validate(build_rows("prediction", *zip(texts)), collection).run == stb.validate(texts, collection).run
        )
    rows = build_rows("doc sent_id prediction", *((*key, text) for key, text in zip(keys, OUTPUTS, strict=True)))
    assert stb.validate(rows, collection).level == "sentence"
    assert '"sent_id" is 2, got 0' in get_rejection_message(swap_rows(rows), collection)
    assert '"doc" has "a"' in get_rejection_message([rows[3], *rows[1:3], rows[0], *rows[4:]], collection)


def test_server_verdict_matches_validate(tmp_path):
    phase_config = PhaseConfig(ReferenceVisibility.SEALED, {"passage-simplification": "sari"}, combined=False)
    run_cli("import", "lines", "--sources", write_lines(tmp_path / "orig", SOURCES), "-o", tmp_path / "data")
    shutil.copytree(
        tmp_path / "data", tmp_path / "server" / phase_config.get_subtask_directory("passage-simplification")
    )
    (tmp_path / "sent").mkdir()
    rows = build_rows("source model_output", *zip(SOURCES, OUTPUTS, strict=True))
    run = write_json_lines(tmp_path / "sent/mine.jsonl", rows)
    (verdict,) = validate_submission(run.parent, tmp_path / "server", phase_config).values()
    assert verdict == stb.validate(run, tmp_path / "data")
    with pytest.raises(stb.InvalidRunError) as error_info:
        validate_submission(write_json_lines(run, swap_rows(rows)).parent, tmp_path / "server", phase_config)
    assert " ".join(error_info.value.reasons) == get_rejection_message(run, tmp_path / "data")
