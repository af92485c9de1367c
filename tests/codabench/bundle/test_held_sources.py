import gzip
import io
import json
import shutil
import zipfile
from datetime import UTC, datetime

import pytest

from simpletext_bench import InputError, InvalidRunError, load_collection
from simpletext_bench.codabench.config import read_settings
from simpletext_bench.codabench.held_phases import get_held_splits
from simpletext_bench.codabench.programs import ingest
from simpletext_bench.codabench.validation import validate_bundle
from simpletext_bench.tasks.registry import TASKS
from simpletext_bench.text.matching import MAX_COMMON_LENGTH, normalize_for_matching
from tests.helpers import edit_yaml, read_json, write_json

START = datetime(2027, 5, 1, tzinfo=UTC)
BEFORE_START = datetime(2027, 4, 30, 23, 59, 59, tzinfo=UTC)
LATER_PHASE = {"name": "Later", "split": "test", "start": "2027-06-01"}


def read_all_text(files):
    parts = []
    for name, content in files.items():
        if zipfile.is_zipfile(io.BytesIO(content)):
            with zipfile.ZipFile(io.BytesIO(content)) as archive:
                parts.append(read_all_text({member: archive.read(member) for member in archive.namelist()}))
        else:
            parts.append(normalize_for_matching(name + content.decode(errors="ignore").replace("\\n", "")))
    return "".join(parts)


def list_exposed_texts(bundle, split_directory):
    """Return the starts of the split's source texts that occur in any file of `bundle`."""
    texts = map(normalize_for_matching, load_collection(split_directory).source_texts.values())
    bundle_text = read_all_text(bundle)
    return [text for text in texts if text[: MAX_COMMON_LENGTH + 10] in bundle_text]


@pytest.mark.parametrize(
    ("task", "references"),
    [
        *(("simplification", references) for references in ("sealed", "uploaded", "public")),
        *(pytest.param(task, "sealed", marks=pytest.mark.full) for task in TASKS if task != "simplification"),
    ],
)
def test_bundle_omits_held_sources_until_phase_starts(organiser, task, references):
    organiser.update_settings(subtasks={task: None})
    organiser.update_phase(1, references=references)
    edit_yaml(organiser.settings, lambda values: values["phases"].append(LATER_PHASE | {"references": references}))
    unheld_bundle = organiser.build(now=BEFORE_START)
    organiser.update_phase(1, hold_sources=True)
    bundle = organiser.build(now=BEFORE_START)
    assert list_exposed_texts(unheld_bundle, organiser.data / task / "test")
    assert list_exposed_texts(bundle, organiser.data / task / "test") == []
    assert ", from 2027-05-01 00:00 UTC" in bundle.get_page("data")
    assert "when it opens, at 2027-05-01 00:00 UTC" in bundle.get_page("submitting")
    assert validate_bundle(bundle) == validate_bundle(unheld_bundle)
    assert organiser.build(now=START) == unheld_bundle


@pytest.mark.parametrize("level", ["sentence", "document"])
def test_held_first_phase_takes_examples_from_training_split(organiser, level):
    organiser.update_settings(
        subtasks={"simplification": {"level": level}}, phases=[LATER_PHASE | {"hold_sources": True}]
    )
    bundle = organiser.build(now=START)
    assert list_exposed_texts(bundle, organiser.data / "simplification/test") == []
    assert b"data/train/sources.json" in bundle["starting_kit/baseline.py"]
    organiser.update_settings(training_splits=[])
    with pytest.raises(InputError, match="Add one to `training_splits`"):
        organiser.build(now=START)


def test_programs_reject_early_run_without_validating_it(organiser, tmp_path, capsys):
    organiser.update_settings(subtasks={"simplification": None, "regression": None})
    organiser.update_phase(1, hold_sources=True, references="uploaded")
    bundle = organiser.build(combined=True, now=BEFORE_START)
    assert list_exposed_texts(bundle, organiser.data / "regression/test") == []
    with pytest.raises(InvalidRunError, match="accepts no runs until"):
        bundle.compute_server_scores(2, {"regression.json": json.dumps([{"id": "a", "value": 1}])})
    (tmp_path / "submitted").mkdir()
    assert ingest(bundle.extract_part("input_data/phase_2"), tmp_path / "submitted", tmp_path / "output") == 1
    assert "from 2027-05-01 00:00 UTC" in capsys.readouterr().err


@pytest.mark.parametrize("selected", ["holder", "other"])
@pytest.mark.parametrize("changes", [{}, {"hold_sources": True, "start": "2027-05-31"}])
def test_other_subtask_must_hold_same_sources(organiser, selected, changes):
    held_phase = LATER_PHASE | {"hold_sources": True}
    holder = {"task": "simplification", "level": "sentence", "phases": [held_phase]}
    other = {"task": "simplification", "level": "document"}
    organiser.update_settings(subtasks={"holder": holder, "other": other | {"phases": [LATER_PHASE | changes]}})
    with pytest.raises(InputError, match='`hold_sources`, but other, split "test", publishes'):
        organiser.plan(selected, now=START)
    assert organiser.plan(selected, now=datetime(2027, 6, 1, tzinfo=UTC))
    organiser.update_settings(subtasks={"holder": holder, "other": other | {"phases": [dict(held_phase)]}})
    assert organiser.plan(selected, now=START)


def test_corpus_of_other_split_must_not_contain_held_sources(organiser):
    organiser.update_settings(subtasks={"simplification": None, "retrieval": {"corpus": True}})
    organiser.update_phase(1, hold_sources=True)
    corpus_path = organiser.data / "retrieval/dev/corpus.json"
    rows = read_json(corpus_path)
    rows[0]["abstract"] = " ".join(load_collection(organiser.data / "simplification/test").source_texts.values())
    write_json(corpus_path, rows)
    with pytest.raises(InputError, match='retrieval, split "dev", publishes'):
        organiser.plan("simplification", now=BEFORE_START)


def test_page_must_not_quote_held_source(organiser):
    organiser.update_phase(1, hold_sources=True)
    (organiser.directory / "pages/data.md").write_text("{{ task.splits.test.source_texts.values() | first | text }}")
    with pytest.raises(InputError, match=r"data\.md: this public file quotes the source"):
        organiser.build("simplification", now=BEFORE_START)


def test_plugin_file_must_not_contain_held_source(organiser):
    organiser.update_phase(1, hold_sources=True)
    (competition,) = organiser.plan("result-extraction", now=BEFORE_START)
    split_files = {split: organiser.data / f"result-extraction/{split}/sources.json" for split in ("dev", "test")}
    competition.held_texts.check_file("dev.json.gz", gzip.compress(split_files["dev"].read_bytes()))
    with pytest.raises(InputError, match="quotes the source"):
        competition.held_texts.check_file("test.json.gz", gzip.compress(split_files["test"].read_bytes()))


def test_earlier_phase_must_not_publish_held_split(organiser):
    organiser.update_phase(1, hold_sources=True, split="dev")
    with pytest.raises(InputError, match='the earlier phase "Development" publishes the same split'):
        read_settings(organiser.settings)
    shutil.copytree(organiser.data / "regression/dev", organiser.data / "regression/copy")
    organiser.update_phase(1, split="copy")
    organiser.update_settings(subtasks={"regression": None})
    with pytest.raises(InputError, match='regression, split "dev", publishes'):
        organiser.plan(now=BEFORE_START)


@pytest.mark.parametrize(("now", "expected"), [(BEFORE_START, {"test": "Test"}), (START, {})])
def test_split_is_held_until_its_first_phase_starts(organiser, now, expected):
    organiser.update_phase(1, hold_sources=True)
    edit_yaml(organiser.settings, lambda values: values["phases"].append(LATER_PHASE))
    phases = read_settings(organiser.settings).phases
    assert {split: phase.name for split, phase in get_held_splits(phases, now).items()} == expected
