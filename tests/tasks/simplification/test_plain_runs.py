"""Tests of plain-text runs, and of the commands that import and score line-aligned files."""

import json
import random
import re
import shutil

import pytest

import simpletext_bench as stb
from tests.helpers import build_rows, read_json, run_cli, write_json, write_zip

SOURCES = [
    "The cohort exhibited elevated glucose concentrations after meals.",
    "Prolonged exposure to noise precipitates hearing loss in workers.",
    "Vaccination substantially attenuates the severity of winter influenza.",
    "Participants, language, and setting varied between the included trials.",
    "Coral reefs deteriorate whenever ocean temperatures remain high.",
    "Battery capacity diminishes with every additional charging cycle.",
]
OUTPUTS = [
    "The cohort had high glucose after meals.",
    "Long exposure to noise causes hearing loss in workers.",
    "Vaccination lowers the severity of winter influenza.",
    "People, language, and setting varied between the trials.",
    "Coral reefs suffer whenever ocean temperatures stay high.",
    "Battery capacity drops with every charging cycle.",
]
REFERENCES = [[text.replace("e ", "e very ", 1) for text in OUTPUTS], [*OUTPUTS[:5], ""]]


def write_lines(path, lines):
    path.write_text("\n".join(lines) + "\n", encoding="utf-8")
    return path


def run_json_command(*arguments):
    return json.loads(run_cli(*arguments, "--json").stdout)


@pytest.fixture
def file_arguments(tmp_path):
    references = [write_lines(tmp_path / f"simp.{index}", lines) for index, lines in enumerate(REFERENCES)]
    return ["--sources", write_lines(tmp_path / "orig", SOURCES), "--references", *references]


@pytest.fixture
def collection_directory(tmp_path, file_arguments):
    run_cli("import", "lines", *file_arguments, "-o", tmp_path / "data")
    return tmp_path / "data"


def get_rejection_message(run, collection_directory):
    with pytest.raises(stb.InvalidRunError) as error_info:
        stb.validate(run, collection_directory)
    return " ".join(error_info.value.reasons)


@pytest.mark.parametrize("blank_index", [None, 0, 2, 5])
def test_published_view_matches_lines_command(tmp_path, file_arguments, collection_directory, blank_index):
    run = write_lines(
        tmp_path / "mine.txt", ["" if index == blank_index else text for index, text in enumerate(OUTPUTS)]
    )
    result = run_json_command("score", run, "--data", collection_directory)
    assert result["published"] == run_json_command("lines", run, *file_arguments)["published"]
    assert result["run_id"] == "mine"
    assert (result["scores"]["coverage"] == 1) == (blank_index is None)


def test_line_empty_in_every_file_preserves_alignment(tmp_path):
    def write_with_empty_line(name, lines):
        return write_lines(tmp_path / name, [*lines[:2], "", *lines[2:]])

    file_arguments = [
        "--sources",
        write_with_empty_line("orig", SOURCES),
        "--references",
        write_with_empty_line("simp", REFERENCES[0]),
    ]
    run_cli("import", "lines", *file_arguments, "-o", tmp_path / "data")
    run = write_with_empty_line("out", OUTPUTS)
    assert (
        run_json_command("score", run, "--data", tmp_path / "data")["published"]
        == run_json_command("lines", run, *file_arguments)["published"]
    )


def test_list_series_and_zip_score_like_rows_with_ids(tmp_path, collection_directory):
    pandas = pytest.importorskip("pandas")
    expected = stb.score(build_rows("snt_id simplified_snt", *enumerate(OUTPUTS, 1)), collection_directory).scores
    zipped = write_zip(tmp_path / "run.zip", {"out/mine.txt": "\r\n".join(OUTPUTS), "README.md": "Mine"})
    for run in (OUTPUTS, iter(OUTPUTS), pandas.Series(OUTPUTS), zipped):
        assert stb.score(run, collection_directory).scores == expected


def test_compare_names_runs_after_files(tmp_path, collection_directory):
    runs = [write_lines(tmp_path / name, lines) for name, lines in [("test.good", OUTPUTS), ("test.copy", SOURCES)]]
    cli_result = run_cli("compare", *runs, "--data", collection_directory, "--metrics", "sari")
    assert cli_result.stdout.index("test.good") < cli_result.stdout.index("test.copy")
    assert "run_id" not in cli_result.stderr


def test_wrong_line_count_is_rejected_with_shift_location(tmp_path, collection_directory):
    message = get_rejection_message(write_lines(tmp_path / "out", [OUTPUTS[0], *OUTPUTS[2:]]), collection_directory)
    assert "must have 6 lines (one for each source), got 5 lines" in message
    assert "from line 2 on" in message


def test_validate_detects_shifted_tokenised_json_or_reordered_lines_in_plain_text_run(collection_directory):
    shifted = stb.validate([OUTPUTS[0], *OUTPUTS[2:], "Done."], collection_directory)
    assert "shifted by 1 line from line 2" in shifted.warnings[0]
    assert "tokenised" in stb.validate([text.replace(".", " .") for text in OUTPUTS], collection_directory).warnings[0]
    assert "JSON Lines" in get_rejection_message([json.dumps({"text": text}) for text in OUTPUTS], collection_directory)
    assert "not in the order of the sources" in get_rejection_message(OUTPUTS[3:] + OUTPUTS[:3], collection_directory)
    assert stb.validate([OUTPUTS[0]] * 6, collection_directory).coverage == 1


@pytest.mark.parametrize("offset", [3, -3, 7, -12, 25])
@pytest.mark.parametrize("start", [70, 140])
def test_predictions_shifted_by_any_number_of_lines_give_warning(offset, start):
    generator = random.Random(0)
    vocabulary = ["".join(generator.choices("abcdefghij", k=6)) for _ in range(400)]
    sources = [" ".join(["The", *generator.sample(vocabulary, 9)]) for _ in range(200)]
    predictions = [source.rsplit(" ", 2)[0] for source in sources]
    if offset > 0:
        shifted = predictions[:start] + predictions[start + offset :] + [""] * offset
    else:
        shifted = predictions[:start] + ["Sure!"] * -offset + predictions[start:offset]
    expected = f"shifted by {abs(offset)} lines from line {start + 1 + max(0, -offset)} on"
    assert expected in stb.score_lines(shifted, sources, [predictions]).warnings[0]
    collection = stb.load_collection(
        task="passage-simplification", sources=build_rows("snt_id source_snt", *enumerate(sources))
    )
    if start > len(sources) / 2:
        assert expected in stb.validate(shifted, collection).warnings[0]
    assert not any("shifted" in warning for warning in stb.validate(predictions, collection).warnings)


INVALID_TABLES = {
    "header and missing row": ["snt_id,simplified", *(f"{index},{text}" for index, text in enumerate(OUTPUTS[:5], 1))],
    "single-column header": ["simplified_snt", *OUTPUTS[:5]],
    "other headers": [
        "source,output",
        *(f'"{source}","{prediction}"' for source, prediction in zip(SOURCES[:5], OUTPUTS, strict=False)),
    ],
    "ids": [f"{index}, {text}" for index, text in enumerate(OUTPUTS, 1)],
    "ids at the end": [f"{text};{index}" for index, text in enumerate(OUTPUTS, 1)],
    "other ids": [f'S{index},"{text}"' for index, text in enumerate(OUTPUTS)],
    "tabs": [f"{source}\t{text}" for source, text in zip(SOURCES, OUTPUTS, strict=True)],
    "one quoted column": ['"Yes, high."', *OUTPUTS[1:3], f'"{OUTPUTS[3]}"', *OUTPUTS[4:]],
    "truncated JSON": json.dumps(OUTPUTS, indent=1).splitlines()[:6],
    "JSON Lines": [json.dumps({"text": text}) for text in OUTPUTS],
    "JSON after a log": ["Loading", *json.dumps([{"id": 1, "text": "A"}], indent=1).splitlines()[:5]],
}


@pytest.mark.parametrize("lines", INVALID_TABLES.values(), ids=INVALID_TABLES)
def test_malformed_table_is_not_read_as_plain_text_even_if_line_count_matches(tmp_path, collection_directory, lines):
    assert len(lines) == len(SOURCES)
    assert re.search(
        "JSON|header|the rows must have|the table has 2 columns",
        get_rejection_message(write_lines(tmp_path / "run.txt", lines), collection_directory),
    )


@pytest.mark.parametrize("name", ["run.csv", "run.json", "README.md"])
def test_plain_text_run_is_rejected_if_named_csv_json_or_readme(tmp_path, collection_directory, name):
    assert "expected JSON" in get_rejection_message(write_lines(tmp_path / name, OUTPUTS), collection_directory)


@pytest.fixture
def document_collection():
    row_keys = [(pair_id, index) for pair_id in "ba" for index in range(3)]
    sources = build_rows(
        "pair_id sent_id complex", *((*key, text) for key, text in zip(row_keys, SOURCES, strict=True))
    )
    references = {"b": {"simple_auto": " ".join(OUTPUTS[:3])}, "a": {"simple_auto": " ".join(OUTPUTS[3:])}}
    return stb.load_collection(task="simplification", sources=sources, references=references)


def test_line_count_selects_sentence_or_document_level(document_collection):
    first, second = " ".join(OUTPUTS[:3]), " ".join(OUTPUTS[3:])
    for run, level in [(OUTPUTS, "sentence"), ([first, second], "document"), ([second, first], "document")]:
        assert stb.validate(run, document_collection).level == level
        assert stb.score(run, document_collection).scores["bleu"] == 100
    expected = "must have 6 lines (one for each row of the sources) or 2 lines (one for each document), got 4 lines"
    assert expected in get_rejection_message(OUTPUTS[:4], document_collection)


def test_blank_line_deletes_sentence(document_collection):
    verdict = stb.validate(["", *OUTPUTS[1:]], document_collection)
    assert (verdict.coverage, verdict.run.text_predictions["b"].imputed) == (1, " ".join(OUTPUTS[1:3]))


@pytest.mark.parametrize("position", ["first", "after the references", "standard input"])
def test_lines_command_accepts_output_file_first_last_or_on_stdin(tmp_path, file_arguments, position):
    run = write_lines(tmp_path / "out.txt", OUTPUTS)
    arguments = {
        "first": [run, *file_arguments],
        "after the references": [*file_arguments, run],
        "standard input": [*file_arguments, "-"],
    }
    cli_result = run_cli("lines", *arguments[position], "--json", input=run.read_bytes())
    assert json.loads(cli_result.stdout)["scores"] == stb.score_lines(OUTPUTS, SOURCES, REFERENCES).scores


def test_lines_command_rejects_ambiguous_file_arguments(tmp_path, file_arguments):
    run, third = write_lines(tmp_path / "out.txt", OUTPUTS), write_lines(tmp_path / "simp.2", OUTPUTS)
    assert "Missing OUTPUT" in run_cli("lines", *file_arguments, third, exit_code=2).stderr
    for other in (run, file_arguments[1]):
        assert "which is the sources or the output" in run_cli("lines", run, *file_arguments, other, exit_code=2).stderr
    assert "Only one" in run_cli("lines", "-", "--sources", "-", exit_code=2).stderr


def test_score_lines_without_references_computes_reference_free_scores():
    reference_free_scores, all_scores = (
        stb.score_lines(OUTPUTS, SOURCES).scores,
        stb.score_lines(OUTPUTS, SOURCES, REFERENCES).scores,
    )
    assert reference_free_scores == {
        key: score for key, score in all_scores.items() if not key.startswith(("sari", "bleu"))
    }
    assert stb.score_lines(OUTPUTS, SOURCES, metrics="default").scores == reference_free_scores
    with pytest.raises(stb.InputError, match="bleu needs references"):
        stb.score_lines(OUTPUTS, SOURCES, metrics="default,bleu")


@pytest.mark.parametrize("with_references", [True, False])
def test_lines_command_writes_report(tmp_path, file_arguments, with_references):
    for _ in range(2):  # the second replaces the first
        arguments = [
            "-",
            *(file_arguments if with_references else file_arguments[:2]),
            "--report",
            tmp_path / "report.html",
        ]
        run_cli("lines", *arguments, input="\n".join(OUTPUTS))
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert ("Best items" if with_references else "Highest FKGL") in page
    assert ("first-half" in page) == ("SARI" in page) == with_references


def import_sentences(tmp_path, references, *options, exit_code=0):
    sources = build_rows("pair_id sent_id complex", ("a", 0, SOURCES[0]), ("a", 1, SOURCES[1]), ("a", 2, SOURCES[2]))
    tables = ["--sources", write_json(tmp_path / "s.json", sources), "--references"]
    arguments = [*tables, write_json(tmp_path / "r.json", references), "-o", tmp_path / "data", "--force", *options]
    return run_cli("import", "files", "--task", "simplification", *arguments, exit_code=exit_code)


@pytest.mark.parametrize(
    ("header", "field"), [("simple", None), ("simple_auto", None), ("Target", "simple"), ("Target", "simple_auto")]
)
def test_import_joins_sentence_references_into_documents_and_writes_alignments_json(tmp_path, header, field):
    for last in ("Old.", "Last."):  # the second import replaces the alignments too
        references = build_rows(f"pair_id sent_id {header}", ("a", 2, last), ("a", 1, None), ("a", 0, "First."))
        cli_result = import_sentences(tmp_path, references, *(["--column", f"{field}={header}"] if field else []))
    assert read_json(tmp_path / "data/references.json") == {"a": {"simple_auto": "First. Last."}}
    assert [row["simple"] for row in read_json(tmp_path / "data/alignments.json")] == ["Last.", None, "First."]
    assert "ignored" not in cli_result.stderr


def test_import_stores_document_reference_repeated_in_each_sentence_row_once(tmp_path):
    import_sentences(tmp_path, build_rows("pair_id sent_id simple_auto", *(("a", index, "All.") for index in range(3))))
    assert read_json(tmp_path / "data/references.json") == {"a": {"simple_auto": "All."}}


def test_import_rejects_sentence_references_that_omit_source_sentence(tmp_path):
    cli_result = import_sentences(
        tmp_path, build_rows("pair_id sent_id simple", ("a", 0, "A."), ("a", 2, "C.")), exit_code=2
    )
    assert "no row for 1 source sentence" in cli_result.stderr


@pytest.mark.parametrize(("name", "sari", "references"), [("turkcorpus", 41.38, 8), ("asset", 40.13, 10)])
def test_access_outputs_match_published_sari(shared, tmp_path, name, sari, references):
    cli_result = run_cli("import", name, "--from", shared / "data" / name, "-o", tmp_path)
    assert f"359 sources, {359 * references:,} references" in cli_result.stdout
    result = stb.score(shared / "data/turkcorpus/outputs/ACCESS", tmp_path / "passage-simplification/test")
    assert (result.run_id, round(result.scores["sari"], 2), result.warnings) == ("ACCESS", sari, [])


def test_server_verdict_matches_validate(tmp_path, collection_directory):
    from simpletext_bench.codabench.programs.phase_config import PhaseConfig, ReferenceVisibility
    from simpletext_bench.codabench.programs.submission_files import validate_submission

    phase_config = PhaseConfig(ReferenceVisibility.SEALED, {"passage-simplification": "sari"}, combined=False)
    shutil.copytree(
        collection_directory, tmp_path / "server" / phase_config.get_subtask_directory("passage-simplification")
    )
    (tmp_path / "sent").mkdir()
    run = write_lines(tmp_path / "sent/mine.txt", [OUTPUTS[0], *OUTPUTS[2:], "Done."])
    assert list(validate_submission(run.parent, tmp_path / "server", phase_config).values()) == [
        stb.validate(run, collection_directory)
    ]
    with pytest.raises(stb.InvalidRunError) as error_info:
        validate_submission(write_lines(run, OUTPUTS[1:]).parent, tmp_path / "server", phase_config)
    assert " ".join(error_info.value.reasons) == get_rejection_message(run, collection_directory)
