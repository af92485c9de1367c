"""Every phase accepts a perfect run, and an `uploaded` phase withholds scores that would reveal references."""

import json
import random
import shutil
from dataclasses import replace

import pytest

from simpletext_bench import InvalidRunError, load_collection, score, validate
from simpletext_bench.codabench import programs
from simpletext_bench.codabench.bundle.builder import build_phase_files
from simpletext_bench.codabench.programs.phase_config import PhaseConfig, ReferenceVisibility
from simpletext_bench.codabench.programs.scoring import compute_submission_scores
from simpletext_bench.filesystem import write_files
from simpletext_bench.metrics.base import ScoreSpec
from simpletext_bench.tasks.registry import TASKS
from tests.helpers import DEMO_DATA, PROJECT_ROOT, build_rows, read_json, run_cli, write_json, write_zip

SPOTTING_TEST = load_collection(DEMO_DATA / "term-spotting/test")
PERFECT_RUN = read_json(PROJECT_ROOT / "tests/cases/perfect-spotting-run-refused/run.json")
EMPTY_ROWS = [row for row in PERFECT_RUN if not row["term"]]
TERM_ROWS = [row for row in PERFECT_RUN if row["term"]]
PROBE_RUN = TERM_ROWS[:1] + [
    EMPTY_ROWS[0] | {"snt_id": snt_id} for snt_id in SPOTTING_TEST.source_texts if snt_id != TERM_ROWS[0]["snt_id"]
]


def keep_random_references(path, seed):
    """Keep a random subset of the rows, so that the references cover only part of the sources."""
    references, generator = read_json(path), random.Random(seed)
    entries = list(references.items() if isinstance(references, dict) else references)
    subset = generator.sample(entries, generator.randint(2, len(entries) // 2))
    write_json(path, type(references)(subset))
    path.with_name("alignments.json").unlink(missing_ok=True)


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("seed", [None, 1, 2])
def test_every_phase_accepts_perfect_run(organiser, tmp_path, task, seed):
    directory = organiser.data / task / "test"
    if seed is not None:
        keep_random_references(directory / "references.json", f"{task} {seed}")
    collection = load_collection(directory)
    run = collection.references.to_run_rows()
    submission, expected = write_zip(tmp_path / "run.zip", {"run.json": run}), score(run, collection).scores
    for references in ReferenceVisibility:
        phase = {"name": "Test", "split": "test", "references": str(references), "start": "2027-05-01"}
        organiser.update_settings(subtasks={task: None}, phases=[phase], training_splits=[])
        (competition,) = organiser.plan()
        write_files(
            tmp_path / references, build_phase_files(competition, competition.settings.phases[0])["reference_data"]
        )
        scores = compute_submission_scores(tmp_path / references, submission)
        if references is ReferenceVisibility.SEALED:
            assert scores == {"coverage": expected["coverage"]}
        elif references is ReferenceVisibility.UPLOADED and expected["coverage"] < 0.5:
            assert scores == dict.fromkeys(scores, -1) | {"coverage": expected["coverage"]}
        else:
            assert scores == {key: expected[key] for key in scores}
        assert references is ReferenceVisibility.SEALED or competition.score_specs[0].key in scores


@pytest.mark.parametrize(("run", "coverage"), [(PERFECT_RUN, "1.0000"), (TERM_ROWS, "0.8333")])
def test_validate_accepts_reference_terms_without_warning(project, monkeypatch, run, coverage):
    monkeypatch.chdir(project)
    result = run_cli("validate", write_json(project / "run.json", run), "--subtask", "term-spotting")
    assert f"Coverage: {coverage}" in result.stdout
    assert "Warning" not in result.output


def test_rows_with_empty_term_raise_coverage_and_change_no_other_score():
    with_rows, without_rows = score(PERFECT_RUN, SPOTTING_TEST), score(TERM_ROWS, SPOTTING_TEST)
    assert with_rows.scores == without_rows.scores | {"coverage": 1}
    assert with_rows.scores["precision"] == 1


def test_rows_with_empty_term_count_towards_min_coverage():
    collection = SPOTTING_TEST.with_config(min_coverage=1)
    assert validate(PERFECT_RUN, collection).warnings == []
    with pytest.raises(InvalidRunError, match="Add a row with an empty `term`"):
        validate(TERM_ROWS, collection)


def test_run_without_any_term_scores_zero_with_warning():
    result = score(EMPTY_ROWS, SPOTTING_TEST)
    assert result.scores["graded_f1"] == 0
    assert result.warnings == ["run: `term` is empty in every row."]


def test_validate_warns_of_row_with_empty_term_for_sentence_that_has_terms():
    (warning,) = validate([*TERM_ROWS, EMPTY_ROWS[0] | {"snt_id": "TS13_1"}], SPOTTING_TEST).warnings
    assert "for a sentence that has terms" in warning


def test_sentence_without_abbreviation_counts_towards_coverage():
    sources = build_rows("snt_id source_snt", ("s1", "An MRI scan."), ("s2", "A scan."), ("s3", "A test."))
    run = build_rows("snt_id term definition run_id", ("s1", "MRI", "imaging", "a_b_c"), ("s2", "", "", "a_b_c"))
    collection = load_collection(task="abbreviations", sources=sources)
    verdict = validate(run, collection)
    assert (verdict.coverage, verdict.warnings) == (pytest.approx(2 / 3), [])
    assert validate(run, collection.with_config(min_scored_coverage=0.5)).is_withheld


def build_uploaded_bundle(organiser, combined=False, **phase_settings):
    organiser.update_settings(subtasks=dict.fromkeys(["term-spotting", *["complexity-spotting"] * combined]))
    organiser.update_phase(1, references="uploaded", **phase_settings)
    return organiser.build(combined=combined)


def test_server_output_for_run_with_withheld_scores_is_independent_of_references(organiser, tmp_path, capsys):
    inputs, outputs = tmp_path / "input", []
    write_json(inputs / "res/run.json", PROBE_RUN)
    references_path = organiser.data / "term-spotting/test/references.json"
    references = read_json(references_path)
    for variant in (references, [row for row in references if row["snt_id"] != PROBE_RUN[0]["snt_id"]]):
        write_json(references_path, variant)
        bundle_files = build_uploaded_bundle(organiser)
        shutil.copytree(bundle_files.extract_part("reference_data/phase_2"), inputs / "ref", dirs_exist_ok=True)
        assert programs.score(inputs, tmp_path / "output") == 0
        outputs.append((capsys.readouterr(), {path.name: path.read_bytes() for path in tmp_path.glob("output/*")}))
    assert outputs[0] == outputs[1]
    logs, files = outputs[0]
    scores = json.loads(files["scores.json"])
    assert scores == dict.fromkeys(scores, -1) | {"coverage": 1, bundle_files.column_keys[0]: -1}
    assert "would reveal references" in logs.err
    assert b"would reveal references" in files["detailed_results.html"]
    assert "its scores are withheld" in bundle_files.get_page("submitting")


@pytest.mark.parametrize(
    ("phase_settings", "sentence_count", "is_withheld"),
    [({}, 5, True), ({}, 6, False), ({"min_coverage": 0.9}, 5, True), ({"min_coverage": 0}, 1, False)],
)
def test_server_withholds_scores_below_coverage_threshold(organiser, phase_settings, sentence_count, is_withheld):
    ids = list(SPOTTING_TEST.source_texts)
    run = [
        {"snt_id": snt_id, "term": "x" * (index < sentence_count), "difficulty": 1} for index, snt_id in enumerate(ids)
    ]
    scores = build_uploaded_bundle(organiser, **phase_settings).compute_server_scores(2, {"run.json": run})
    assert scores["graded_f1"] == (-1 if is_withheld else 0)


def test_subtask_with_withheld_scores_counts_as_zero_in_overall_score(organiser):
    other_run = load_collection(DEMO_DATA / "complexity-spotting/test").references.to_run_rows()
    runs = {"term-spotting.json": PROBE_RUN, "complexity-spotting.json": other_run}
    scores = build_uploaded_bundle(organiser, combined=True).compute_server_scores(2, runs)
    assert (scores["overall"], scores["tspot_graded_f1"], scores["cspot_graded_f1"]) == (50, -1, 1)


def test_withheld_score_sorts_last_where_lower_is_better():
    collection = load_collection(task="simplification")
    phase_config = PhaseConfig(ReferenceVisibility.UPLOADED, {"one": "error"}, combined=False)
    spec = ScoreSpec("error", "", "", lower_is_better=True)
    assert 1e8 < phase_config.get_withheld_score(spec, collection) < 1e10
    assert replace(phase_config, combined=True).get_withheld_score(spec, collection) == -1
