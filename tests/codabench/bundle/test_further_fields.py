"""Further source fields reach participants, and no further field discloses a secret."""

import json

import pytest

from simpletext_bench import InputError
from simpletext_bench.datasets.storage import create_collection, serialize_collection
from simpletext_bench.filesystem import write_files
from tests.helpers import edit_yaml, read_json, write_json

TASK = "passage-simplification"
PHASES = [{"name": "Test", "split": "test", "references": "uploaded", "start": "2027-05-01"}]


def build_passages(split):
    """Return four paragraphs, each with a reference for two levels."""
    return [
        {
            "snt_id": f"{split}-{index}-{level}",
            "source_snt": f"The {split} trial number {index} enrolled ambulatory adults.",
            "simplified_snt": f"At level {level}, adults who could walk joined {split} study {index}.",
            "level": level,
            "writer": f"{split}-writer-{index % 3}",
        }
        for index in range(4)
        for level in ("A2", "B1")
    ]


def write_split(organiser, path, rows, task=TASK, source_fields=("level",), reference_fields=("writer",)):
    fields = {"source_fields": list(source_fields), "reference_fields": list(reference_fields)}
    collection = create_collection(task, {"source": rows, "reference": rows}, **fields)
    write_files(organiser.data / path, serialize_collection(collection))


@pytest.fixture
def lab(organiser):
    for split in ("train", "test"):
        write_split(organiser, f"levels/{split}", build_passages(split))
    organiser.update_settings(phases=PHASES, subtasks={"levels": {"task": TASK, "data": "levels", "metrics": ["sari"]}})
    return organiser


def test_bundle_ships_source_fields_and_hides_secret_reference_fields(lab):
    files = lab.build("levels")
    assert lab.notices == []
    (name,) = [name for name in files if name.startswith("public_data") and name.endswith("sources.json")]
    assert [row["level"] for row in json.loads(files[name])] == ["A2", "B1"] * 4
    assert "| `level` | a string |" in files.get_page("data")
    schema = json.loads(files["starting_kit/run.schema.json"])
    assert schema["$defs"]["source"]["properties"]["level"]["type"] == ["string"]
    assert b"train-writer" in files["starting_kit/data/train/references.json"]
    assert {name.partition("/")[0] for name in files if b"test-writer" in files[name]} == {"reference_data"}


def test_document_files_have_source_fields(organiser):
    for split in ("train", "dev", "test"):
        directory = organiser.data / "simplification" / split
        write_json(directory / "sources.json", [row | {"year": 2027} for row in read_json(directory / "sources.json")])
        edit_yaml(directory / "collection.yaml", lambda settings: settings.update(source_fields=["year"]))
    files = organiser.build("simplification")
    tables = [json.loads(files[name]) for name in files if name.endswith(("/sources.json", "/documents.json"))]
    assert {row.get("year") for rows in tables for row in rows} == {2027}


def test_build_names_fields_that_collection_does_not_list(lab):
    edit_yaml(lab.data / "levels/test/collection.yaml", lambda settings: settings.pop("source_fields"))
    lab.plan("levels")
    assert lab.notices == [
        'levels: split "test": sources.json has the fields "level", which the bundle omits. To keep them, list them '
        "under `source_fields` in collection.yaml.",
        'levels: split "test" lacks the source fields "level", which another split has.',
    ]


def test_source_field_with_one_reference_of_another_split_stops_build(lab):
    rows = build_passages("train")
    rows[0]["example"] = build_passages("test")[3]["simplified_snt"]
    write_split(lab, "levels/train", rows, source_fields=["example"])
    with pytest.raises(
        InputError, match='`example` of levels, split "train", reveals the secret `simplified_snt` of "test-1-B1"'
    ):
        lab.plan("levels")


def test_source_field_with_reference_of_other_level_stops_build(lab):
    rows = build_passages("test")
    for index, row in enumerate(rows):
        row["example"] = rows[index ^ 1]["simplified_snt"]
    write_split(lab, "levels/test", rows, source_fields=["example"])
    with pytest.raises(InputError, match="reveals the secret `simplified_snt`"):
        lab.plan("levels")


def test_source_field_of_other_task_with_secret_reference_field_stops_build(lab):
    rows = [
        {"gen_id": f"g{index}", "sentence": row["source_snt"], "is_spurious": True, "author": row["writer"]}
        for index, row in enumerate(build_passages("test")[::2])
    ]
    write_split(lab, "other/test", rows, "spurious-sentences", ["author"], [])
    other_subtask = {"task": "spurious-sentences", "data": "other"}
    edit_yaml(lab.settings, lambda settings: settings["subtasks"].update(other=other_subtask))
    for selected in ("levels", "other"):
        with pytest.raises(InputError, match=r"`author` of other, .* reveals the secret `writer`"):
            lab.plan(selected)


def test_draft_that_equals_few_references_gives_notice(lab):
    rows = [row | {"draft": "Adults joined."} for row in build_passages("test")]
    rows[0]["draft"] = rows[0]["simplified_snt"]
    write_split(lab, "levels/test", rows, source_fields=["level", "draft"])
    lab.plan("levels")
    assert any('reveals the secret `simplified_snt` of "test-0-A2".' in notice for notice in lab.notices)


def test_levels_of_one_paragraph_in_public_and_secret_split_stop_build(lab):
    rows = build_passages("test")
    write_split(lab, "levels/train", rows[::2])
    write_split(lab, "levels/test", rows[1::2])
    with pytest.raises(InputError, match="a starting kit would publish all of them"):
        lab.plan("levels")
