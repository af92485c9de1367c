"""`keep=` stores further fields, in the table where they belong, and never the answer among the sources."""

import csv
import re
import shutil

import pytest
import yaml

from simpletext_bench import InputError, Scorer, load_collection, score, validate
from simpletext_bench.baselines.runner import generate_sample_run
from simpletext_bench.datasets.storage import get_demo_directory, open_collection, serialize_collection
from simpletext_bench.filesystem import write_files
from simpletext_bench.importers.base import ImportOptions
from simpletext_bench.importers.registry import IMPORTERS, import_public_dataset
from simpletext_bench.tasks.base import get_table_name
from simpletext_bench.tasks.registry import TASKS
from tests.helpers import DEMO_DATA, PROJECT_ROOT, build_rows, read_json, run_cli, write_json

CASE = PROJECT_ROOT / "tests/cases/extra-source-fields"
PASSAGES = build_rows(
    "snt_id source_snt simplified_snt level",
    ("a", "Analgesia was attained in the majority.", "Most people in the trial had less pain afterwards.", "A2"),
    ("b", "The algorithm converges asymptotically.", "The method slowly gets closer to the right answer.", "B1"),
)
SENTENCES = build_rows(
    "pair_id para_id sent_id complex domain section",
    ("d", 1, 2, "It worked.", None, "results"),
    ("d", 0, 0, "We ran a trial.", "medicine", "methods"),
    ("d", 0, 1, "It was blind.", "medicine", "methods"),
)


def select_fields(rows, fields):
    return [{field: row[field] for field in fields.split()} for row in rows]


def load_passages(sources=PASSAGES, references=PASSAGES, **arguments):
    return load_collection(task="passage-simplification", sources=sources, references=references, **arguments)


def import_case(output, *options, sources=CASE / "sources.csv", exit_code=0):
    tables = ["--sources", sources, "--references", CASE / "references.csv"]
    return run_cli("import", "files", "--task", "simplification", *tables, *options, "-o", output, exit_code=exit_code)


def test_import_stores_and_lists_kept_fields(tmp_path):
    assert import_case(tmp_path, "--keep", "Target CEFR,domain").stderr == ""
    assert yaml.safe_load((tmp_path / "collection.yaml").read_text())["source_fields"] == ["target_cefr", "domain"]
    collection = open_collection(tmp_path)
    assert collection.get_field_values("target_cefr") == {"1-a2": "A2", "1-b1": "B1", "2-a2": "A2"}
    assert collection.sources[2]["domain"] == "computing"


def test_import_stores_group_by_of_kept_field_only(tmp_path):
    assert "--keep domain" in import_case(tmp_path, "--group-by", "domain", exit_code=2).stderr
    import_case(tmp_path, "--keep", "domain", "--group-by", "domain")
    run = [row | {"prediction": row["complex"]} for row in open_collection(tmp_path).sources]
    assert {"medicine_sari", "computing_sari"} <= score(run, tmp_path).scores.keys()


def test_import_names_dropped_fields_and_option(tmp_path):
    notice = import_case(tmp_path, "--keep", "domain").stderr
    assert 'dropped the fields "target_cefr". To keep them, import with --keep sources.target_cefr.' in notice


def test_import_rejects_unknown_field(tmp_path):
    message = import_case(tmp_path / "out", "--keep", "domian", exit_code=2).stderr
    assert 'no column "domian" in sources.csv or references.csv' in message
    assert "did you mean domain?" in message
    assert not (tmp_path / "out").exists()


def test_second_import_retains_fields_and_names_lost_ones(tmp_path):
    import_case(tmp_path / "out", "--keep", "domain")
    import_case(tmp_path / "out", "--keep", "target_cefr", "--force")
    rows = select_fields(read_json(tmp_path / "out/sources.json"), "pair_id complex target_cefr")
    notice = import_case(tmp_path / "out", "--force", sources=write_json(tmp_path / "new.json", rows)).stderr
    assert 'new.json lacks the fields "domain"' in notice
    assert open_collection(tmp_path / "out").setup.source_fields == ("target_cefr",)


@pytest.mark.parametrize("references", [PASSAGES, [dict(row) for row in PASSAGES]], ids=["same", "copy"])
def test_bare_name_in_table_with_references_is_secret(references):
    collection = load_passages(references=references, keep="level")
    assert (collection.setup.source_fields, collection.setup.reference_fields) == ((), ("level",))
    assert not collection.is_source_field("level")
    assert b"level" not in b"".join(serialize_collection(collection.without_references()).values())
    assert "level" not in load_passages(references=references, keep="level", with_references=False).sources[0]
    assert load_passages(references=references, keep="sources.level").is_source_field("level")


def test_keep_accepts_iterators_and_mapped_columns():
    rows = iter(PASSAGES)
    collection = load_passages(rows, rows, keep=["sources.target"], columns={"target": "Level"})
    assert collection.get_field_values("target") == {"a": "A2", "b": "B1"}


@pytest.mark.parametrize(
    ("keep", "columns"),
    [
        ("sources.simplified_snt", {}),
        ("sources.Simplified-Snt", {}),
        ("sources.hint", {"hint": "simplified_snt"}),
        ("sources.gold", {"simplified_snt": "gold"}),
        ("sources.gold", {"references.simplified_snt": "gold"}),
        (None, {"query_text": "simplified_snt"}),
        ("sources.gold", {}),
        ("sources.prefixed", {}),
    ],
)
@pytest.mark.parametrize("has_references", [True, False])
def test_answer_is_rejected_as_source_field(keep, columns, has_references):
    rows = [
        row | {"gold": row["simplified_snt"].upper(), "prefixed": f"Gold: {row['simplified_snt']}"} for row in PASSAGES
    ]
    with pytest.raises(InputError, match="cannot be a source field"):
        load_passages(rows, rows if has_references else None, keep=keep, columns=columns)


@pytest.mark.parametrize("values", [("no", "yes"), ("kept", "spurious")])
def test_copy_or_recoding_of_labels_is_rejected(values):
    sources = [{"gen_id": index, "sentence": f"Sentence {index}.", "code": values[index % 2]} for index in range(24)]
    references = [{"gen_id": index, "is_spurious": index % 2} for index in range(24)]
    with pytest.raises(InputError, match="a copy of the answer, `is_spurious`"):
        load_collection(task="spurious-sentences", sources=sources, references=references, keep="code")
    for row in references[:12]:
        row["is_spurious"] = False
    assert load_collection(task="spurious-sentences", sources=sources, references=references, keep="code")


def test_id_of_term_is_no_recoding_of_its_definition():
    terms = [
        ("cell", "The smallest unit of life that can divide."),
        ("gene", "A stretch of DNA that encodes one protein."),
    ]
    rows = [
        (index, f"Every {terms[index % 2][0]} counts, {index}.", terms[index % 2][0], index % 2) for index in range(24)
    ]
    sources, references = build_rows("snt_id source_snt term term_id", *rows), build_rows("term definition", *terms)
    collection = load_collection(task="definitions", sources=sources, references=references, keep="term_id")
    assert collection.setup.source_fields == ("term_id",)


def test_answer_copied_sentence_by_sentence_is_rejected():
    texts = ["The treatment did work.", "We tested a new drug.", "Nobody knew who got it."]
    rows = [row | {"simple": text, "hint": text} for row, text in zip(SENTENCES, texts, strict=True)]
    with pytest.raises(InputError, match="a copy of the answer"):
        load_collection(task="simplification", sources=rows, references=rows, keep="sources.hint")


def test_stored_collection_cannot_list_answer_as_source_field(tmp_path):
    write_json(tmp_path / "sources.json", PASSAGES)
    write_json(
        tmp_path / "collection.yaml",
        {"format": 1, "task": "passage-simplification", "source_fields": ["simplified_snt"]},
    )
    with pytest.raises(InputError, match="cannot be a source field"):
        open_collection(tmp_path)


def test_coarser_level_merges_fields_of_sentences():
    collection = load_collection(task="simplification", sources=SENTENCES, keep="domain,section")
    assert collection.get_field_values("domain") == {"d": "medicine"}
    with pytest.raises(InputError, match='the rows of "d" have several'):
        collection.get_field_values("section")
    assert [row["section"] for row in collection.with_level("paragraph").sources] == ["methods", "results"]
    (row,) = collection.with_level("document").sources
    assert (row["domain"], row["section"]) == ("medicine", ["methods", "methods", "results"])


@pytest.mark.parametrize("level", ["paragraph", "document"])
def test_coarser_level_keeps_declared_optional_field(level):
    rows = [row | {"source": "Cochrane"} for row in SENTENCES]
    collection = load_collection(task="simplification", sources=rows).with_level(level)
    assert collection.get_field_values("source") == {"d": "Cochrane"}


def test_coarser_level_omits_declared_field_that_differs_within_row():
    rows = [row | {"source": row["section"]} for row in SENTENCES]
    collection = load_collection(task="simplification", sources=rows)
    assert [row["source"] for row in collection.with_level("paragraph").sources] == ["methods", "results"]
    assert "source" not in collection.with_level("document").sources[0]


def test_sentence_references_keep_their_fields():
    rows = [row | {"simple": "Short."} for row in SENTENCES]
    collection = load_collection(task="simplification", sources=rows, references=rows, keep="domain,section")
    assert collection.get_field_values("references.domain") == {"d": "medicine"}
    assert collection.get_field_values("section") == {"d": ["methods", "methods", "results"]}


def test_lexical_tables_name_and_keep_their_further_columns(tmp_path):
    (tmp_path / "s.csv").write_text(
        "sentence,complex_word,topic\nAn arduous day.,arduous,work\nA vast sea.,vast,nature\n"
    )
    (tmp_path / "r.csv").write_text(
        "sentence,complex_word,substitutes,pos\nAn arduous day.,arduous,hard,ADJ\nA vast sea.,vast,big,ADJ\n"
    )
    command = ["import", "files", "--task", "lexical-simplification", "--sources", tmp_path / "s.csv"]
    command += ["--references", tmp_path / "r.csv", "-o", tmp_path / "out", "--force"]
    assert re.findall(r"--keep (\S+)\.", run_cli(*command).stderr) == ["sources.topic", "references.pos"]
    assert run_cli(*command, "--keep", "topic,pos").stderr == ""
    assert [row["topic"] for row in open_collection(tmp_path / "out").sources] == ["work", "nature"]


def test_merged_judgements_retain_reference_fields(tmp_path):
    directory = shutil.copytree(DEMO_DATA / "term-spotting/dev", tmp_path / "dev")
    rows = [row | {"writer": "007"} for row in read_json(directory / "references.json")]
    write_json(directory / "references.json", rows)
    run_cli("import", "files", "--task", "term-spotting", "--keep", "writer", "-o", directory, "--force")
    sheet = write_json(
        tmp_path / "ann.json", build_rows("snt_id term difficulty limits_ok", (rows[0]["snt_id"], "the", 2, True))
    )
    run_cli("pool", "--merge", sheet, "--data", directory)
    assert open_collection(directory).records["reference"]["writer"] == [*["007"] * len(rows), None]


def test_field_of_term_applies_to_its_item():
    sources = build_rows(
        "snt_id source_snt term kind", ("s", "RNA in a cell.", "RNA", "x"), ("s", "RNA in a cell.", "cell", "y")
    )
    references = build_rows("term definition origin", ("RNA", "A molecule.", "p"), ("cell", "A unit.", "q"))
    collection = load_collection(task="definitions", sources=sources, references=references, keep="kind,origin")
    (item_set,) = collection.references.item_sets
    assert [collection.get_item_field_values(item_set, name) for name in ("kind", "origin")] == [["y", "x"], ["q", "p"]]


@pytest.mark.parametrize("task_name", TASKS)
def test_every_task_stores_fields_and_accepts_run_that_echoes_them(task_name, tmp_path):
    demo = open_collection(get_demo_directory(TASKS.load(task_name)))
    tables = {kind: records.to_rows() for kind, records in demo.records.items()}
    plain_tables = {get_table_name(kind): rows for kind, rows in tables.items() if kind != "alignment"}
    source_values = {"year": 2027, "code": "007"}
    collection = load_collection(
        task=task_name,
        sources=[row | source_values for row in tables["source"]],
        references=[row | {"writer": "w1"} for row in tables["reference"]],
        corpus=tables.get("corpus"),
        keep="year,code,writer",
    )
    write_files(tmp_path, serialize_collection(collection))
    stored = open_collection(tmp_path)
    assert stored.get_field_values("code") == dict.fromkeys(demo.source_texts, "007")
    assert stored.get_field_values("writer") == dict.fromkeys(demo.judged_ids, "w1")
    assert Scorer(stored).signature == Scorer(load_collection(task=task_name, **plain_tables)).signature
    run = generate_sample_run(demo)
    echoing_run = [source_values | row for row in run]
    assert validate(echoing_run, stored).warnings == validate(run, stored).warnings
    with (tmp_path / "run.csv").open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(dict.fromkeys(name for row in echoing_run for name in row)))
        writer.writeheader()
        writer.writerows(echoing_run)
    assert validate(tmp_path / "run.csv", stored).coverage == validate(run, stored).coverage


@pytest.mark.parametrize("suffix", ["csv", "xlsx", "parquet", "jsonl"])
def test_values_are_equal_in_every_format(suffix, tmp_path):
    pandas = pytest.importorskip("pandas")
    fields = {"Grade": [1, None], "Zip Code": ["007", "12"], "WEIGHT": [0.5, 2], "open": [True, False]}
    frame, path = (
        pandas.DataFrame({"snt_id": ["a", "b"], "source_snt": ["A.", "B."], **fields}),
        tmp_path / f"s.{suffix}",
    )
    if suffix == "jsonl":
        frame.to_json(path, orient="records", lines=True)
    else:
        getattr(frame, "to_excel" if suffix == "xlsx" else f"to_{suffix}")(path)
    first, second = load_passages(path, None, keep=list(fields)).sources
    assert repr(list(first.values())[2:]) == "[1, '007', 0.5, True]"
    assert repr(list(second.values())[2:]) == "['12', 2, False]"


def test_tsar2025_has_levels_and_reads_real_runs(shared):
    directory = shared / "data/tsar2025"
    collections, _ = import_public_dataset(IMPORTERS.load("tsar2025"), directory, ImportOptions())
    dev, test = collections["passage-simplification/dev"], collections["passage-simplification/test"]
    assert (len(dev.judged_ids), len(test.judged_ids)) == (40, 200)
    for collection in (dev, test):
        assert collection.get_field_values("target_cefr") == {key: key[-2:].upper() for key in collection.judged_ids}
        texts, documents = collection.source_texts, collection.indexed_sources.documents
        assert len({(documents[key], texts[key]) for key in texts}) == len(texts) // 2
    columns = {"snt_id": "text_id", "simplified_snt": "simplified"}
    runs = sorted(directory.glob("runs/*/*.jsonl"))
    assert [score(run, test, columns=columns).scores["coverage"] for run in runs] == [1, 1, 1]
