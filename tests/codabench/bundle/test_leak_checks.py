"""The leak checks match items by the text that their references are about."""

import re
import shutil

import pytest

from simpletext_bench import InputError
from simpletext_bench.codabench.bundle.competition import plan_competitions
from simpletext_bench.codabench.config import read_settings
from simpletext_bench.datasets.storage import create_collection, serialize_collection
from simpletext_bench.filesystem import write_files
from simpletext_bench.tasks.registry import TASKS
from tests.codabench.bundle.helpers import plan_project
from tests.helpers import PROJECT_ROOT, read_json, run_cli, write_json

CASE = PROJECT_ROOT / "tests/cases/posthoc-labels-leak"
ORIGINALS = [f"The randomised trial number {index} enrolled adults. It lasted {index} weeks." for index in range(6)]
OUTPUTS = [f"Adults with asthma joined the trial number {index}." for index in range(4)] + ["It worked."] * 2


def build_phases(references):
    return [{"name": "Test", "split": "test", "references": references, "start": "2027-05-01"}]


def build_tables(task, id_prefix, has_originals=True, originals=ORIGINALS, outputs=OUTPUTS):
    items = [(f"{id_prefix}{index}", *texts) for index, texts in enumerate(zip(originals, outputs, strict=True))]
    corpus = {}
    match task:
        case "overgeneration":
            rows = [
                {"id": key, "sentences": [output], "labels": ["None"], "source": original if has_originals else None}
                for key, original, output in items
            ]
        case "spurious-sentences":
            rows = [
                {"gen_id": key, "sentence": output, "is_spurious": True, "abs_id": key if has_originals else None}
                for key, _, output in items
            ]
            if has_originals:
                corpus = {"corpus": [{"abs_id": key, "abstract": original} for key, original, _ in items]}
        case "error-types":
            rows = [
                {"simp_id": key, "source sentence": original, "simplified sentence": output, "A1": True}
                for key, original, output in items
            ]
        case "retrieval":
            rows = [{"query_id": key, "query_text": text[-9:], "doc_id": "d", "relevance": 1} for key, text, _ in items]
        case "simplification":
            rows = [{"pair_id": key, "complex": original, "simple_auto": output} for key, original, output in items]
        case "passage-simplification" | "term-spotting" | "definitions":
            fields = {"simplified_snt": "Short.", "term": "trial", "definition": "A test."}
            rows = [{"snt_id": key, "source_snt": original.partition(" It")[0], **fields} for key, original, _ in items]
    return {"source": rows, "reference": rows, **corpus}


def plan_subtask_pair(organiser, secret, shipped, references="public"):
    subtasks = {}
    for name, (task, tables), visibility in [("secret", secret, "sealed"), ("shipped", shipped, references)]:
        write_files(organiser.data / name / "test", serialize_collection(create_collection(task, tables)))
        subtasks[name] = {"task": task, "data": name, "phases": build_phases(visibility)}
    organiser.update_settings(subtasks=subtasks, training_splits=[])
    organiser.plan()


def test_bundle_rejects_kit_that_has_test_labels_of_subtask_without_source_field(project):
    shutil.copy(CASE / "competition.yaml", project)
    for split in ("dev", "test"):
        sourced = read_json(CASE / f"{split}.json")
        posthoc = [{key: value for key, value in row.items() if key != "source"} for row in sourced]
        for name, rows in [("overgeneration", sourced), ("posthoc", posthoc)]:
            path = write_json(project / f"{name}-{split}.json", rows)
            options = ["--sources", path, "--references", path, "-o", project / "data" / name / split]
            run_cli("import", "files", "--task", "overgeneration", *options)
    options = ["--settings", project / "competition.yaml", "--data", project / "data", "-o", project / "dist"]
    assert "would publish all of them (that of sourced)" in run_cli("bundle", *options, exit_code=2).stderr
    assert not (project / "dist").exists()


LABEL_VARIANTS = [
    *((task, has_originals) for task in ("overgeneration", "spurious-sentences") for has_originals in (True, False)),
    ("error-types", True),
]


@pytest.mark.parametrize("secret", LABEL_VARIANTS, ids=str)
@pytest.mark.parametrize("shipped", LABEL_VARIANTS, ids=str)
def test_leak_check_matches_every_pair_of_label_variants(organiser, secret, shipped):
    pair = (secret[0], build_tables(secret[0], "a", secret[1])), (shipped[0], build_tables(shipped[0], "b", shipped[1]))
    with pytest.raises(InputError, match="would publish all of them"):
        plan_subtask_pair(organiser, *pair)
    with pytest.raises(InputError, match="another phase would upload"):
        plan_subtask_pair(organiser, *pair, references="uploaded")


@pytest.mark.parametrize(
    ("secret", "shipped"),
    [
        ("retrieval", "retrieval"),
        ("passage-simplification", "simplification"),
        ("simplification", "passage-simplification"),
        ("term-spotting", "definitions"),
    ],
)
def test_leak_check_detects_same_texts_under_other_ids_or_task(organiser, secret, shipped):
    with pytest.raises(InputError, match="would publish all of them"):
        plan_subtask_pair(organiser, (secret, build_tables(secret, "a")), (shipped, build_tables(shipped, "b")))


@pytest.mark.parametrize("task", TASKS)
def test_leak_check_detects_same_texts_with_different_tokenization(organiser, task):
    shutil.copytree(organiser.data / task, organiser.data / "copy")
    for path in (organiser.data / "copy/test").glob("*.json"):
        path.write_text(re.sub(r'(?<=[a-z])\.(?=")', " .", path.read_text(encoding="utf-8")), encoding="utf-8")
    organiser.update_settings(
        subtasks={task: None, "copy": {"task": task, "data": "copy", "phases": build_phases("public")}}
    )
    with pytest.raises(InputError, match="would publish all of them"):
        organiser.plan()


def test_leak_check_rejects_kit_that_publishes_five_of_six_test_references(organiser):
    shipped = build_tables("overgeneration", "b", outputs=["Another text.", *OUTPUTS[1:]])
    with pytest.raises(InputError, match="would publish 5 of them"):
        plan_subtask_pair(
            organiser, ("overgeneration", build_tables("overgeneration", "a", False)), ("overgeneration", shipped)
        )


@pytest.mark.parametrize(
    ("secret", "shipped", "shipped_texts"),
    [
        ("term-spotting", "passage-simplification", {}),
        ("error-types", "error-types", {"originals": [text.replace("adults", "children") for text in ORIGINALS]}),
        ("spurious-sentences", "spurious-sentences", {"outputs": ["It worked."] * 6}),
    ],
    ids=["unrelated tasks", "other originals", "boilerplate sentence"],
)
@pytest.mark.parametrize("references", ["public", "uploaded"])
def test_leak_check_accepts_same_text_with_unrelated_references(organiser, secret, shipped, shipped_texts, references):
    shipped_tables = build_tables(shipped, "b", **shipped_texts)
    plan_subtask_pair(organiser, (secret, build_tables(secret, "a")), (shipped, shipped_tables), references)
    assert not [notice for notice in organiser.notices if "public references" in notice]


def test_leak_check_warns_of_one_public_test_reference_if_sealed_and_rejects_it_if_uploaded(organiser):
    outputs = [OUTPUTS[0], *(f"Another text {index}." for index in range(5))]
    posthoc = ("overgeneration", build_tables("overgeneration", "a", has_originals=False))
    sourced = ("overgeneration", build_tables("overgeneration", "b", outputs=outputs))
    plan_subtask_pair(organiser, posthoc, sourced)
    assert '1 of 6 judged items have public references: "a0"' in organiser.notices[-1]
    with pytest.raises(InputError, match='would upload those of "a0"'):
        plan_subtask_pair(organiser, posthoc, sourced, references="uploaded")


def test_leak_check_warns_if_half_of_test_items_are_also_in_dev_split(project):
    dev, test = (project / "reference_data/simplification" / split for split in ("dev", "test"))
    write_json(test / "sources.json", read_json(test / "sources.json") + read_json(dev / "sources.json"))
    write_json(test / "references.json", read_json(test / "references.json") | read_json(dev / "references.json"))
    (notice,) = plan_project(project)[1]
    assert '6 of 12 judged items have public references: "DEMO013"' in notice


def test_leak_check_rejects_dev_sources_in_test_split_that_has_no_references_yet(project):
    data = project / "reference_data/simplification"
    for name in ("references.json", "alignments.json"):
        (data / "test" / name).unlink()
    assert plan_project(project)[1] == []
    shutil.copy(data / "dev/sources.json", data / "test")
    with pytest.raises(InputError, match="would publish all of them"):
        plan_project(project)


def test_leak_check_accepts_dev_and_test_splits_with_same_ids_but_different_texts(project):
    for path in (project / "reference_data/simplification/test").glob("*.json"):
        path.write_text(re.sub(r"DEMO0(\d\d)", lambda match: f"DEMO0{int(match[1]) - 6}", path.read_text()))
    assert plan_project(project)[1] == []


def test_leak_check_rejects_definitions_sources_that_reveal_term_spotting_references(project):
    data = project / "reference_data"
    sentence = read_json(data / "term-spotting/test/references.json")[0]
    (source,) = (
        row for row in read_json(data / "term-spotting/test/sources.json") if row["snt_id"] == sentence["snt_id"]
    )
    write_json(
        data / "definitions/test/sources.json", [*read_json(data / "definitions/test/sources.json"), source | sentence]
    )
    with pytest.raises(InputError, match="another task's sources name the terms"):
        plan_competitions(read_settings(project / "competition.yaml"), data, ["definitions"])


def test_leak_check_rejects_test_split_that_copies_dev_split_under_other_ids(project):
    data = project / "reference_data/simplification"
    for path in (data / "dev").glob("*.json"):
        (data / "test" / path.name).write_text(path.read_text().replace("DEMO", "OTHER"))
    with pytest.raises(InputError, match="would publish all of them"):
        plan_project(project)
