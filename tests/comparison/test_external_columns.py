import json
import math
import shlex
import sys
from pathlib import Path
from statistics import fmean
from types import SimpleNamespace

import pytest

import simpletext_bench as stb
from simpletext_bench.baselines.runner import generate_sample_run
from simpletext_bench.formats.spreadsheets import serialize_sheet
from tests.comparison.runs import JUDGED_IDS, SOURCES, build_truncated_run, read_csv_by_key, write_passage_collection
from tests.helpers import DEMO_DATA, PROJECT_ROOT, run_cli, write_json
from tests.test_docs import extract_code_blocks

RUNS = {"short": build_truncated_run("short", 6), "long": build_truncated_run("long", 12)}
ROWS = [
    {"snt_id": snt_id, "run": run, "LENS": offset + index * 1.5}
    for run, offset in [("short", 50), ("long", 40)]
    for index, snt_id in enumerate(SOURCES)
]
EXPECTED = {"short": 65, "long": 55}  # over the 21 items with references


@pytest.fixture
def data(tmp_path):
    return write_passage_collection(tmp_path)


@pytest.fixture
def collection(data):
    return stb.load_collection(task=data[1], sources=data[3], references=data[5])


def compute_means(collection, scores, key="lens", **options):
    ranking = stb.compare(RUNS, collection, "sari", scores=scores, **options)
    return {row["run_id"]: row[key] for row in ranking}


def rename_field(rows, old, new):
    return [{new if name == old else name: value for name, value in row.items()} for row in rows]


@pytest.mark.parametrize(
    "scores",
    [
        ROWS,
        ROWS + ROWS[:3],
        [ROWS[:24], ROWS[24:]],
        rename_field(rename_field(ROWS, "snt_id", "ID"), "run", "System"),
        [{"line": int(row["snt_id"][1:]) + 1, "run": row["run"].upper(), "lens": row["LENS"]} for row in ROWS],
        [row | {"metric": "LENS"} for row in rename_field(ROWS, "LENS", "value")],
        [row for row in ROWS if row["snt_id"] in JUDGED_IDS],
    ],
)
def test_layouts_give_mean_over_judged_items(collection, scores):
    assert compute_means(collection, scores) == EXPECTED


def test_table_of_rejected_run_is_not_assigned_to_sole_valid_run(tmp_path, collection):
    runs = {"short": RUNS["short"], "long": [{"snt_id": "s0"}]}
    paths = {
        run: write_json(
            tmp_path / f"{run}.json",
            [{"snt_id": row["snt_id"], "LENS": row["LENS"]} for row in ROWS if row["run"] == run],
        )
        for run in RUNS
    }
    with pytest.raises(stb.InputError, match="named after its run"):
        stb.compare(runs, collection, "sari", scores=paths["long"])
    with pytest.warns(UserWarning, match="long"):
        ranking = stb.compare(runs, collection, "sari", scores=list(paths.values()))
    assert [(row["run_id"], row["lens"]) for row in ranking] == [("short", EXPECTED["short"])]


def test_dataframe_with_index_gives_same_signature_as_rows(collection):
    frame = pytest.importorskip("pandas").DataFrame(ROWS[::-1]).set_index(["run", "snt_id"])
    changed = [ROWS[0] | {"LENS": 1}, *ROWS[1:]]
    signatures = [stb.compare(RUNS, collection, "sari", scores=scores).signature for scores in (ROWS, frame, changed)]
    assert signatures[0] == signatures[1] != signatures[2]


@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
def test_command_ranks_on_file_in_run_directory(tmp_path, data, suffix):
    for name, run in RUNS.items():
        write_json(tmp_path / f"runs/{name}_output.json", run)
    path = tmp_path / f"runs/lens.{suffix}"
    cells = [["snt_id", "file", "LENS"], *([row["snt_id"], f"{row['run']}_output.json", row["LENS"]] for row in ROWS)]
    path.write_bytes(serialize_sheet(path.name, cells))
    options = ["--scores", path, "--primary", "lens", "--lower-is-better", "LENS", "-o", tmp_path / "out", "--json"]
    output = json.loads(run_cli("compare", tmp_path / "runs", *data, "--metrics", "sari", *options).stdout)
    assert [(run["run_id"], run["scores"]["lens"]) for run in output["runs"]] == [("long", 55), ("short", 65)]
    assert output["rejected"] == []
    assert output["pairs"] == [{"a": "long", "b": "short", "difference": -10, "p": 1 / 10_001, "score": "lens"}]
    latex = (tmp_path / "out/results.tex").read_text()
    assert "LENS" in latex
    assert r"\textbf{55.00}" in latex


@pytest.mark.parametrize(
    ("scores", "message"),
    [
        ([*ROWS, ROWS[0] | {"snt_id": "x"}], 'row 49: `snt_id` must be an item of the sources, such as "s0", got "x"'),
        ([*ROWS, ROWS[0] | {"LENS": 1}], 'row 1 and row 49 have two values of "LENS"'),
        ([ROWS, [ROWS[0] | {"LENS": 1}]], 'already has another value of lens for "s0"'),
        ([ROWS[0] | {"LENS": math.nan}, *ROWS[1:]], '"short" has no value of lens for 1 of 21 items: "s0"'),
        ([row for row in ROWS if row["snt_id"] != "s3"], 'no value of lens for 1 of 21 items: "s3"'),
        ([ROWS[0] | {"LENS": math.inf}, *ROWS[1:]], "row 1: `lens` must be a number"),
        ([ROWS[0] | {"LENS": "timeout"}, *ROWS[1:]], "row 1: `lens` must be a number"),
        ([ROWS[0] | {"LENS": "1,250"}, *ROWS[1:]], "thousands or decimals"),
        ([ROWS[0] | {"run": None}, *ROWS[1:]], "row 1: `run` must be a run's id"),
        ([row | {"run": row["run"].replace("long", "lng")} for row in ROWS], "did you mean long"),
        ([{"line": index, "run": "long", "lens": 1} for index in range(24)], "from 1 to 24"),
        ([{"snt_id": "s0", "lens": 1}], "must have a column `run`"),
        ([{"snt_id": "s0", "run": "long", "note": "fine"}], "expected a column of numbers"),
        ("missing.csv", "There is no file"),
    ],
)
def test_invalid_scores_are_rejected(collection, scores, message):
    with pytest.raises(stb.InputError, match=message):
        compute_means(collection, scores)


def test_allowed_gaps_pair_common_items(collection):
    ranking = stb.compare(RUNS, collection, "sari", scores=ROWS[2:], allow_gaps=True)
    scores = ranking.results["short"].scores
    assert (scores["lens"], scores["lens_count"]) == (66.5, 19)
    assert [pair["difference"] for pair in ranking.pairs if pair["score"] == "lens"] == [10]
    assert "lens_count" in repr(ranking)


def test_clashing_name_leaves_metric_unchanged(collection):
    scores = rename_field(ROWS, "LENS", "SARI")
    assert compute_means(collection, scores, "external_sari") == EXPECTED
    assert compute_means(collection, scores, "sari") == compute_means(collection, (), "sari")


def test_run_without_scores_gets_empty_cell_and_anchor_gets_its_own(collection):
    scores = ROWS[:24] + [row | {"run": "source"} for row in ROWS[24:]]
    with pytest.warns(UserWarning, match='no lens for "long"'):
        ranking = stb.compare(RUNS, collection, "sari", scores=scores)
    assert {row["run_id"]: row["lens"] for row in ranking} == {"short": 65, "long": None}
    assert ranking.anchors[0]["lens"] == 55


def test_shared_run_id_is_ambiguous(tmp_path, collection):
    paths = [write_json(tmp_path / f"{name}.json", RUNS["short"]) for name in "ab"]
    with pytest.raises(stb.InputError, match="must name one run"):
        stb.compare(paths, collection, "sari", scores=ROWS[:24])


@pytest.mark.parametrize("by_line", [False, True])
def test_sentence_scores_are_averaged_over_judged_sentences(by_line):
    collection = stb.load_collection(DEMO_DATA / "simplification/test")
    rows = list(enumerate(collection.sources, start=1))
    scores = [
        ({"line": line} if by_line else {"pair_id": row["pair_id"], "sent_id": row["sent_id"]}) | {"lens": line}
        for line, row in rows
    ]
    judged_ids = collection.references.item_sets[0].ids
    (row,) = stb.compare({"ours": stb.baseline("copy", collection)}, collection, "sari", scores=scores)
    assert row["lens"] == pytest.approx(fmean(line for line, source in rows if source["pair_id"] in judged_ids))


@pytest.mark.parametrize(
    "task", ["multilingual", "definitions", "lexical-simplification", "classification", "error-types", "retrieval"]
)
def test_ids_of_item_scores_are_accepted(task):
    collection = stb.load_collection(DEMO_DATA / task / "test")
    keys, run = collection.references.item_sets[0].item_keys, generate_sample_run(collection)
    scores = [collection.task.get_id_fields(*key) | {"judge": index} for index, key in enumerate(keys)]
    metrics = collection.task.default_metrics[0]
    (row,) = stb.compare({"ours": run}, collection, metrics, scores=scores, primary="judge")
    assert row["judge"] == (len(keys) - 1) / 2


def test_guide_script_and_command_run_with_mock_lens(tmp_path, monkeypatch):
    class MockLens:
        def __init__(self, path, rescale=False):
            assert (path, rescale) == ("davidheineman/lens", True)

        def score(self, complex, simplified, references, batch_size=16, devices=None):
            assert len(complex) == len(simplified) == len(references)
            assert all(isinstance(texts, list) and texts for texts in references)
            return [float(len(text.split())) for text in simplified]

    page = PROJECT_ROOT / "docs/guides/tables.md"
    monkeypatch.chdir(tmp_path)
    run_cli("import", "files", *write_passage_collection(tmp_path), "-o", "test")
    Path("outputs").mkdir()
    for name, word_count in {"ours_seed1": 10, "ours_seed2": 12, "theirs": 6}.items():
        lines = [" ".join(text.split()[:word_count]) + "\n" for text in SOURCES.values()]
        Path(f"outputs/{name}.txt").write_text("".join(lines))
    monkeypatch.setitem(sys.modules, "lens", SimpleNamespace(LENS=MockLens, download_model=str))
    monkeypatch.setattr(sys, "argv", ["score_lens.py", "test", *map(str, Path("outputs").iterdir())])
    exec(*extract_code_blocks("python", page), {})
    (command,) = extract_code_blocks("sh", page)
    run_cli(*shlex.split(command)[1:])
    rows = read_csv_by_key(Path("tables/results.csv"))
    assert [float(rows[name]["lens"]) for name in ("ours", "theirs")] == [11, 6]
    assert float(rows["ours"]["lens_sd"]) == pytest.approx(math.sqrt(2))
