import json
import re
import shutil

import pytest

from simpletext_bench import InputError, InvalidRunError, Scorer, load_collection, score
from simpletext_bench.baselines.runner import generate_sample_run
from simpletext_bench.codabench.validation import validate_bundle
from simpletext_bench.tasks.registry import TASKS
from tests.codabench.conftest import REFERENCE_MARKER, add_reference_marker
from tests.helpers import DEMO_DATA, edit_yaml, read_json, read_zip_recursively, run_cli, write_json, write_zip
from tests.metrics.neural.toy import use_toy_models

DEV = load_collection(DEMO_DATA / "simplification/dev")
RUNS = {level: generate_sample_run(DEV.with_level(level)) for level in ("sentence", "document")}
LEVEL_SUBTASKS = {f"{level}s": {"task": "simplification", "level": level} for level in RUNS}


def build_phases(split, references, **settings):
    return [{"name": "Only", "split": split, "references": references, "start": "2027-03-01", **settings}]


def build_subtask_settings(**settings):
    return {"task": "simplification", **settings}


@pytest.mark.parametrize(("level", "other"), [("sentence", "document"), ("document", "sentence")])
def test_subtask_level_setting_applies_to_scoring_program_kit_and_pages(organiser, level, other):
    organiser.update_settings(subtasks=LEVEL_SUBTASKS)
    bundle_files = organiser.build(f"{level}s")
    expected_error = f"the run must be {level}-level .*, got a {other}-level run"
    assert (
        bundle_files.compute_server_scores(1, {"run.json": RUNS[level]})["sari"]
        == score(RUNS[level], DEV).scores["sari"]
    )
    with pytest.raises(InvalidRunError, match=expected_error):
        bundle_files.compute_server_scores(1, {"run.json": RUNS[other]})

    kit, wrong_level_run = (
        bundle_files.extract_part("starting_kit"),
        write_json(organiser.directory / "wrong.json", RUNS[other]),
    )
    assert re.search(
        expected_error, run_cli("validate", wrong_level_run, "--data", kit / "data/dev", exit_code=1).stderr
    )
    run_cli("score", kit / "sample_submission.zip", "--data", kit / "data/dev")
    for sources in ("starting_kit/data/dev/sources.json", "public_data/phase_2/sources.json"):
        assert ("sent_id" in json.loads(bundle_files[sources])[0]) == (level == "sentence")

    example = json.loads(re.search(r"```json\n(.*?)```", bundle_files.get_page("submitting"), re.S)[1])
    assert set(example[0]) == {"pair_id", "prediction", "run_id"} | ({"sent_id"} if level == "sentence" else set())
    assert max(len(row["prediction"]) for row in example) < 80
    for text in (bundle_files.get_page("submitting"), bundle_files["starting_kit/README.md"].decode()):
        assert f"Only {level}-level runs" in text


def test_subtask_overrides_data_phases_and_training_splits(organiser):
    shutil.move(organiser.data / "lexical-simplification", organiser.data / "words")
    overrides = {"data": "words", "phases": build_phases("test-es", "uploaded"), "training_splits": ["train-es"]}
    organiser.update_settings(
        subtasks={"spanish": {"task": "lexical-simplification", "title": "Español", **overrides}, **LEVEL_SUBTASKS}
    )
    bundle_files = organiser.build("spanish")
    assert [phase["name"] for phase in bundle_files.manifest["phases"]] == ["Only"]
    assert bundle_files.manifest["title"].startswith("CLEF SimpleText: Español")
    assert {name.split("/")[2] for name in bundle_files if name.startswith("starting_kit/data/")} == {
        "train-es",
        "test-es",
    }
    assert b"language: es" in bundle_files["reference_data/phase_1/collection.yaml"]
    assert organiser.notices == []
    assert [len(competition.settings.phases) for competition in organiser.plan("spanish", "sentences")] == [2, 1]


def test_training_split_in_another_language_gets_notice(organiser):
    organiser.update_settings(
        subtasks={"es": {"task": "lexical-simplification", "phases": build_phases("test-es", "sealed")}}
    )
    organiser.plan()
    assert 'the training split "train" is in en' in organiser.notices[0]


def test_only_selected_metrics_are_computed_and_shipped(organiser):
    organiser.update_settings(
        subtasks={
            "light": build_subtask_settings(metrics="sari, bleu", primary="bleu"),
            "full": build_subtask_settings(),
        }
    )
    light, full = organiser.build("light"), organiser.build("full")
    assert light.column_keys[0] == "bleu"
    assert set(light.compute_server_scores(1, {"run.json": RUNS["sentence"]})) == set(light.column_keys)
    assert "fkgl" in set(full.column_keys) - set(light.column_keys)
    assert full.libraries - light.libraries == {"rapidfuzz", "wordfreq", "msgpack"}
    assert "onnxruntime" not in full.libraries


@pytest.mark.full
def test_metric_options_apply_to_server_and_kit(organiser, monkeypatch, tmp_path):
    use_toy_models(monkeypatch, tmp_path / "cache")
    settings = build_subtask_settings(metrics=["sari"], options={"bertscore": {"rescale": False}})
    organiser.update_settings(subtasks={"one": settings})
    with pytest.raises(InputError, match="bertscore is not among the metrics: sari"):
        organiser.plan()
    organiser.update_settings(subtasks={"one": settings | {"metrics": ["bertscore"]}})
    bundle_files, run = organiser.build(), RUNS["sentence"]
    key = bundle_files.column_keys[0]
    expected = Scorer(DEV, "bertscore", settings["options"]).score(run).scores[key]
    assert expected != pytest.approx(Scorer(DEV, "bertscore").score(run).scores[key])
    assert bundle_files.compute_server_scores(1, {"run.json": run})[key] == pytest.approx(expected)
    assert score(run, bundle_files.extract_part("starting_kit") / "data/dev").scores[key] == pytest.approx(expected)


def test_null_subtask_entry_uses_defaults(organiser):
    organiser.update_settings(subtasks={"term-spotting": None, **LEVEL_SUBTASKS})
    assert {competition.name for competition in organiser.plan()} == {"term-spotting", *LEVEL_SUBTASKS}


def test_default_plan_has_every_task_and_no_metric_that_needs_model(organiser):
    competitions = organiser.plan()
    assert [competition.name for competition in competitions] == list(TASKS)
    assert not any(metric.needs_model for competition in competitions for metric in competition.subtasks[0].metrics)
    assert any("definitions: Excluded the metric semantic" in notice for notice in organiser.notices)


@pytest.mark.full
def test_model_ships_with_licence_only_where_used(organiser, monkeypatch, tmp_path):
    use_toy_models(monkeypatch, tmp_path / "cache")
    named = {"task": "definitions", "metrics": ["default", "semantic"]}
    organiser.update_settings(subtasks={"plain": {"task": "definitions"}, "named": named})
    plain, bundle_files = organiser.build("plain"), organiser.build("named")
    assert not [name for name in plain if "/models/" in name]
    assert "onnxruntime" in bundle_files.libraries - plain.libraries
    assert {name.split("/")[1] for name in bundle_files if "/models/" in name} == {"phase_1"}
    assert b"all-mpnet-base-v2" in bundle_files["reference_data/phase_1/LICENCES.md"]
    assert b"Apache License" in bundle_files["reference_data/phase_1/licences/Apache-2.0.txt"]
    assert b'.whl[semantic]"\npython baseline.py' in bundle_files["starting_kit/README.md"]
    assert b".whl\npython baseline.py" in plain["starting_kit/README.md"]


@pytest.mark.parametrize(
    ("is_needed", "settings", "is_shipped"), [(False, {}, False), (False, {"corpus": True}, True), (True, {}, True)]
)
def test_corpus_ships_with_sources_only_if_enabled(organiser, monkeypatch, is_needed, settings, is_shipped):
    schema = {"type": "object", "required": ["text"], "properties": {"text": {"type": "string", "description": "It"}}}
    monkeypatch.setitem(DEV.task.schema_definitions, "corpus", schema)
    monkeypatch.setattr(type(DEV.task), "needs_corpus", is_needed)
    write_json(organiser.data / "simplification/test/corpus.json", [{"text": REFERENCE_MARKER}])
    organiser.update_settings(subtasks={"one": build_subtask_settings(metrics="sari", **settings)})
    bundle_files = organiser.build()
    corpus_paths = {f"{part}/phase_2/corpus.json" for part in ("input_data", "reference_data", "public_data")}
    assert {name for name in bundle_files if REFERENCE_MARKER.encode() in bundle_files[name]} == (
        corpus_paths if is_shipped else set()
    )
    assert ("`corpus.json`" in bundle_files.get_page("data")) == is_shipped


def test_subtasks_with_shared_data_ship_no_sealed_references(organiser):
    add_reference_marker(organiser.data / "simplification/test")
    organiser.update_settings(subtasks=LEVEL_SUBTASKS)
    for bundle_files in (organiser.build("sentences"), organiser.build("documents"), organiser.build(combined=True)):
        assert not [name for name, content in bundle_files.items() if REFERENCE_MARKER.encode() in content]


@pytest.mark.parametrize("selected", [(), ("secret",), ("open",)])
@pytest.mark.parametrize(
    ("leak", "expected"),
    [
        ({"phases": build_phases("test", "public")}, r"would publish all of them \(that of open\)"),
        ({"training_splits": ["test"]}, "would publish all of them"),
        ({"phases": build_phases("test", "uploaded")}, r"another phase would upload .* \(in open\)"),
    ],
)
def test_subtask_that_leaks_references_of_another_is_rejected(organiser, selected, leak, expected):
    if "phases" not in leak:
        leak = leak | {"phases": build_phases("dev", "public")}
    organiser.update_settings(
        subtasks={"secret": LEVEL_SUBTASKS["sentences"], "open": LEVEL_SUBTASKS["documents"] | leak}
    )
    with pytest.raises(InputError, match=f'secret, phase "Test".*{expected}'):
        organiser.plan(*selected)


def test_unselected_subtask_without_data_is_ignored(organiser):
    organiser.update_settings(subtasks=LEVEL_SUBTASKS | {"later": build_subtask_settings(data="later")})
    assert [competition.name for competition in organiser.plan("sentences")] == ["sentences"]
    with pytest.raises(InputError, match="later/dev: no such directory"):
        organiser.plan()


def test_combined_bundle_scores_each_subtask(organiser):
    organiser.update_settings(
        subtasks={"task1.1": LEVEL_SUBTASKS["sentences"], "task1.2": LEVEL_SUBTASKS["documents"] | {"primary": "bleu"}}
    )
    bundle_files, local_scores = organiser.build(combined=True), score(RUNS["sentence"], DEV).scores
    assert validate_bundle(bundle_files) == []
    scores = bundle_files.compute_server_scores(1, {"task1.1.json": RUNS["sentence"], "task1.2.json": RUNS["document"]})
    assert set(scores) == set(bundle_files.column_keys)
    assert scores["overall"] == pytest.approx((local_scores["sari"] + local_scores["bleu"]) / 2)
    assert bundle_files.compute_server_scores(1, {"task1.2.json": RUNS["document"]})["task1.1_sari"] == 0
    with pytest.raises(InvalidRunError, match=r"task1\.1: .*got a document-level run"):
        bundle_files.compute_server_scores(1, {"task1.1.json": RUNS["document"]})


def test_combined_bundle_rejects_overlong_column_key(organiser):
    organiser.update_settings(subtasks={"sentences-of-2027": LEVEL_SUBTASKS["sentences"]})
    assert validate_bundle(organiser.build(combined=True)) == []
    organiser.update_settings(subtasks={"sentences-of-the-year-2027": LEVEL_SUBTASKS["sentences"]})
    with pytest.raises(InputError, match="Give its subtask a shorter name"):
        organiser.build(combined=True)


def test_combined_bundle_requires_equal_phases(organiser):
    organiser.update_settings(
        subtasks=LEVEL_SUBTASKS | {"own": build_subtask_settings(phases=build_phases("dev", "public"))}
    )
    with pytest.raises(InputError, match="have different phases"):
        organiser.plan(combined=True)


@pytest.mark.parametrize(
    ("subtasks", "expected"),
    [
        ({"a": build_subtask_settings(level="sentences")}, "did you mean sentence"),
        ({"a": {"task": "definitions", "level": "sentence"}}, "definitions has no levels"),
        ({"a": build_subtask_settings(metrics=["sary"])}, "did you mean sari"),
        ({"a": build_subtask_settings(metrics=["sari"], primary="bleu")}, 'references support, got "bleu"'),
        ({"a": build_subtask_settings(metrics=["fkgl"])}, "none of its metrics has a rankable score"),
        ({"a": build_subtask_settings(columns=["blue"])}, 'unknown score "blue" in `columns`'),
        ({"a": build_subtask_settings(data="definitions")}, "must be simplification, got definitions"),
        ({"a": build_subtask_settings(data="../elsewhere")}, "a directory under the data root"),
        ({"a": build_subtask_settings(levels="sentence")}, "Did you mean level"),
        ({"a": {"level": "sentence"}}, "`task` is missing"),
        ({"a": "simplification"}, "settings such as `task:`"),
        ({"a/b": build_subtask_settings()}, "the name must consist of letters"),
        ({"a-b": build_subtask_settings(), "A_b": build_subtask_settings()}, "differ in more than letter case"),
    ],
)
def test_invalid_subtask_settings_are_rejected(organiser, subtasks, expected):
    organiser.update_settings(subtasks=subtasks)
    with pytest.raises(InputError) as error_info:
        organiser.plan()
    assert expected in str(error_info.value)


def test_local_commands_give_server_scores_of_subtask(organiser, monkeypatch):
    monkeypatch.chdir(organiser.directory)
    edit_yaml(
        organiser.data / "simplification/dev/collection.yaml", lambda metadata: metadata.update(metrics="sari,bleu")
    )
    organiser.update_settings(subtasks={"docs": LEVEL_SUBTASKS["documents"] | {"primary": "bleu", "lowercase": True}})
    organiser.update_phase(1, references="uploaded")
    test = load_collection(DEMO_DATA / "simplification/test")
    rows = [row | {"prediction": row["prediction"].upper()} for row in generate_sample_run(test.with_level("document"))]
    run = write_zip(organiser.directory / "both.zip", {"docs.json": rows, "sentences.json": generate_sample_run(test)})
    server_scores = organiser.build().compute_server_scores(2, {"run.json": rows})

    for data in ([], ["--data", "reference_data"], ["--data", "reference_data/simplification/test"]):
        local_scores = json.loads(run_cli("score", run, "--subtask", "docs", "--json", *data).stdout)["scores"]
        assert {key: local_scores[key] for key in server_scores} == server_scores
        assert "fkgl" not in local_scores
    short_run = write_json(
        organiser.directory / "short.json", [row | {"prediction": "It works.", "run_id": "a_b_short"} for row in rows]
    )
    best, other = json.loads(run_cli("compare", run, short_run, "--subtask", "docs", "--json").stdout)["runs"]
    assert best["scores"]["bleu"] == server_scores["bleu"]
    assert best["scores"]["sari"] < other["scores"]["sari"]
    organiser.update_phase(1, min_coverage=0.9)
    for rejected_rows, expected in [
        (generate_sample_run(test), "must be document-level"),
        (rows[:2], "at least 90%"),
    ]:
        path = write_json(organiser.directory / "rejected.json", rejected_rows)
        for command in ("validate", "score"):
            assert expected in run_cli(command, path, "--subtask", "docs", exit_code=1).stderr


def test_bundle_warns_about_unused_imported_data(organiser, monkeypatch):
    def build(output, *options):
        return run_cli("bundle", "--subtask", "sentences", "-o", output, *options)

    monkeypatch.chdir(organiser.directory)
    organiser.update_settings(subtasks=LEVEL_SUBTASKS)
    (organiser.directory / "data/raw").mkdir(parents=True)
    assert "add --data" not in build("before").stderr
    imported_data = shutil.copytree(DEMO_DATA / "simplification", organiser.directory / "data/simplification")
    for split in imported_data.iterdir():
        edit_yaml(split / "collection.yaml", lambda metadata: metadata.pop("demo"))
    without_option, named = build("forgotten"), build("named", "--data", "data")
    assert "add --data" in without_option.stderr
    assert "(demo data)" in without_option.stdout
    assert "add --data" not in named.stderr
    assert "(demo data)" not in named.stdout


@pytest.mark.parametrize("subtask", LEVEL_SUBTASKS)
def test_baseline_writes_run_at_subtask_level(organiser, monkeypatch, subtask):
    monkeypatch.chdir(organiser.directory)
    organiser.update_settings(subtasks=LEVEL_SUBTASKS)
    run_cli("baseline", "copy", "--subtask", subtask, "-o", "run.zip")
    assert "is valid" in run_cli("validate", "run.zip", "--subtask", subtask).stdout
    assert list(read_zip_recursively((organiser.directory / "run.zip").read_bytes())) == [f"{subtask}.json"]


def test_validate_works_without_references_and_models(organiser):
    organiser.update_settings(subtasks={"docs": LEVEL_SUBTASKS["documents"] | {"metrics": ["bertscore"]}})
    for name in ("references.json", "alignments.json"):
        (organiser.data / "simplification/dev" / name).unlink()
    run = write_json(organiser.directory / "run.json", RUNS["document"])
    options = ["--subtask", "docs", "--settings", organiser.settings, "--data", organiser.data / "simplification/dev"]
    assert "is valid" in run_cli("validate", run, *options).stdout


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        (["--subtask", "sentence"], "did you mean sentences"),
        (["--subtask", "sentences", "--task", "simplification"], "Remove --task"),
        (
            ["--subtask", "sentences", "--data", DEMO_DATA / "definitions/dev"],
            "must be simplification, got definitions",
        ),
        ([], "--settings requires --subtask"),
    ],
)
def test_score_rejects_invalid_subtask_options(organiser, options, expected):
    organiser.update_settings(subtasks=LEVEL_SUBTASKS)
    run = write_json(organiser.directory / "run.json", read_json(DEMO_DATA / "simplification/dev/sources.json"))
    assert expected in run_cli("score", run, "--settings", organiser.settings, *options, exit_code=2).stderr
