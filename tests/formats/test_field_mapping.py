import json

import pytest

import simpletext_bench as stb
from simpletext_bench.codabench.run_conversion import convert_run_to_json
from simpletext_bench.formats import dataframes
from tests.helpers import build_rows, read_json, run_cli, write_json, write_zip

pandas = pytest.importorskip("pandas")

TASK = "passage-simplification"
TABLE = build_rows(
    "Id source gold système",
    (1, "Pain was attenuated, in part.", "The pain fell, in part.", "Pain fell, in part."),
    (2, "Fever persisted overnight.", "The fever stayed.", None),
)
DATA_MAPPING = {"snt_id": "Id", "source_snt": "source", "simplified_snt": "gold"}
RUN_MAPPING = {"snt_id": "Id", "simplified_snt": "système"}
RUN = build_rows("snt_id simplified_snt", (1, "Pain fell, in part."), (2, None))


def build_column_options(columns):
    return [argument for name, header in columns.items() for argument in ("--column", f"{name}={header}")]


@pytest.fixture
def table(tmp_path):
    pandas.DataFrame(TABLE).to_csv(tmp_path / "all.csv")
    return tmp_path / "all.csv"


@pytest.fixture
def data(tmp_path, table):
    tables = ["--sources", table, "--references", table]
    run_cli("import", "files", "--task", TASK, *tables, *build_column_options(DATA_MAPPING), "-o", tmp_path / "data")
    return tmp_path / "data"


def test_import_stores_field_names_instead_of_column_names(data):
    assert read_json(data / "references.json")[1] == {"snt_id": "2", "simplified_snt": "The fever stayed."}


WRITERS = {
    "csv": lambda frame, path: frame.to_csv(path, sep=";"),
    "json": lambda frame, path: frame.to_json(path),
    "split.json": lambda frame, path: frame.to_json(path, orient="split", indent=1),
    "jsonl": lambda frame, path: frame.to_json(path, orient="records", lines=True),
    "xlsx": lambda frame, path: frame.to_excel(path),
    "parquet": lambda frame, path: frame.set_index("Id").to_parquet(path),
    "zip": lambda frame, path: write_zip(path, {"run.csv": frame.to_csv(), "settings.json": {"seed": 1}}),
}


@pytest.mark.parametrize("suffix", WRITERS)
def test_field_mapping_applies_to_every_file_format(tmp_path, data, suffix):
    WRITERS[suffix](pandas.DataFrame(TABLE), path := tmp_path / f"run.{suffix}")
    process = run_cli("score", path, "--data", data, *build_column_options(RUN_MAPPING), "--json")
    assert json.loads(process.stdout)["scores"] == stb.score(RUN, data).scores


def test_field_mapping_applies_to_in_memory_tables(data):
    import pyarrow  # its tables have `to_pandas`, like Hugging Face data sets

    frame, arrow, expected = pandas.DataFrame(TABLE), pyarrow.Table.from_pylist(TABLE), stb.score(RUN, data).scores
    for run in (TABLE, frame, frame.set_index("Id"), arrow.to_pydict(), arrow):
        assert stb.score(run, data, columns=RUN_MAPPING).scores == expected
    collection = stb.load_collection(task=TASK, sources=frame, references=frame, columns=DATA_MAPPING)
    assert stb.Scorer(collection).score(frame, columns=RUN_MAPPING).scores == expected
    with pytest.raises(stb.InvalidRunError, match='expected one split of the data set, got the splits "test"'):
        stb.score({"test": pyarrow.Table.from_pylist(RUN)}, data)


def test_single_table_serves_as_sources_references_and_run(table, data):
    arguments = [
        "score",
        table,
        "--task",
        TASK,
        "--sources",
        table,
        "--references",
        table,
        *build_column_options(DATA_MAPPING),
    ]
    assert "--column run.simplified_snt=HEADER" in run_cli(*arguments, exit_code=2).stderr
    process = run_cli(*arguments, "--column", "run.simplified_snt=système", "--json")
    assert json.loads(process.stdout)["scores"] == stb.score(RUN, data).scores


def test_columns_mapping_overrides_existing_column_named_like_field():
    sources = build_rows("pair_id source complex", ("a", "Pain was attenuated.", "no"))
    collection = stb.load_collection(task="simplification", sources=sources, columns={"complex": "source"})
    assert collection.sources == [{"pair_id": "a", "complex": "Pain was attenuated."}]


def test_missing_field_error_suggests_column_option(tmp_path, table, data):
    assert "--column FIELD=HEADER" in run_cli("validate", table, "--data", data, exit_code=1).stderr
    process = run_cli("import", "files", "--task", TASK, "--sources", table, "-o", tmp_path / "new", exit_code=2)
    assert "--column FIELD=HEADER" in process.stderr


def test_unknown_field_or_column_is_rejected(tmp_path, table, data):
    with pytest.raises(stb.InputError, match="did you mean simplified_snt"):
        stb.score(TABLE, data, columns={"simplified": "gold"})
    with pytest.raises(stb.InvalidRunError, match=r'there is no column "beter".*"better"'):
        stb.score([row | {"better": "Less pain."} for row in RUN], data, columns={"simplified_snt": "beter"})
    arguments = ["import", "files", "--task", TASK, "--sources", table, "-o", tmp_path / "new"]
    process = run_cli(
        *arguments, *build_column_options({"snt_id": "id", "source_snt": "source", "doc_id": "doc"}), exit_code=2
    )
    assert 'there is no column "doc"' in process.stderr
    assert not (tmp_path / "new").exists()


def test_compare_and_pool_accept_mapped_and_unmapped_runs(tmp_path, table, data):
    unmapped_run = write_json(
        tmp_path / "usual.json", build_rows("snt_id simplified_snt", (1, "Less pain."), (2, "Fever."))
    )
    process = run_cli(
        "compare",
        table,
        unmapped_run,
        "--data",
        data,
        *build_column_options(RUN_MAPPING),
        "--metrics",
        "sari",
        "--json",
    )
    assert len(json.loads(process.stdout)["runs"]) == 2
    run_cli(
        "pool", table, unmapped_run, "--data", data, *build_column_options(RUN_MAPPING), "-o", tmp_path / "sheet.csv"
    )
    sheet = (tmp_path / "sheet.csv").read_text(encoding="utf-8")
    assert "Pain fell, in part." in sheet
    assert "Less pain." in sheet


def test_field_mapping_applies_to_glossary(tmp_path):
    (tmp_path / "words.csv").write_text("meaning,word\nA high temperature,fever\n", encoding="utf-8")
    collection = stb.load_collection(
        task="definitions", sources=build_rows("snt_id source_snt term", (1, "A fever.", "fever"))
    )
    columns = {"term": "word", "definition": "meaning"}
    (row,) = stb.baseline("glossary", collection, glossary=tmp_path / "words.csv", columns=columns)
    assert row["definition"] == "A high temperature"
    with pytest.raises(stb.InputError, match='there is no column "meening"'):
        stb.baseline(
            "glossary", collection, glossary=tmp_path / "words.csv", columns=columns | {"definition": "meening"}
        )


def test_parquet_or_mapped_run_gets_codabench_warning_and_mapped_run_converts_to_json(tmp_path, table, data):
    pandas.DataFrame(RUN).to_parquet(tmp_path / "run.parquet")
    assert "Codabench cannot read Parquet" in run_cli("validate", tmp_path / "run.parquet", "--data", data).stderr
    assert (
        "Codabench does not know"
        in run_cli("validate", table, "--data", data, *build_column_options(RUN_MAPPING)).stderr
    )
    name, content = convert_run_to_json(table, stb.load_collection(data, columns=RUN_MAPPING), "a_b_c")
    assert name == f"{TASK}.json"
    assert json.loads(content) == [row | {"snt_id": str(row["snt_id"]), "run_id": "a_b_c"} for row in RUN]


def test_parquet_is_rejected_if_damaged_or_pyarrow_is_missing(tmp_path, data, monkeypatch):
    (path := tmp_path / "run.parquet").write_bytes(pandas.DataFrame(RUN).to_parquet()[:-20])
    assert "Parquet file is damaged" in run_cli("score", path, "--data", data, exit_code=1).stderr
    monkeypatch.setattr(dataframes, "find_spec", {"pandas": True}.get)
    assert "pip install pyarrow" in run_cli("score", path, "--data", data, exit_code=1).stderr
