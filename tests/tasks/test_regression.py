"""Tests of `regression`, of `lexical-complexity`, and of a task that is declared on top of them."""

import csv
import re

import numpy as np
import pytest
from scipy import stats
from sklearn.linear_model import Ridge

from simpletext_bench import InputError, InvalidRunError, Scorer, baseline, compare, load_collection, score
from simpletext_bench.baselines.anchors import compute_reference_anchor
from simpletext_bench.baselines.ridge import SparseMatrix, fit_ridge
from simpletext_bench.baselines.runner import compute_floor, create_sample_system, run_baseline
from simpletext_bench.datasets.collection import CollectionMetadata, build_collection
from simpletext_bench.formats.spreadsheets import unescape_cell
from simpletext_bench.importers.base import ImportOptions
from simpletext_bench.importers.registry import IMPORTERS, import_public_dataset
from simpletext_bench.reports.html import render_run_report
from simpletext_bench.reports.sections import build_scored_section
from simpletext_bench.scoring.floor import Floor
from simpletext_bench.scoring.result import DetailLevel
from simpletext_bench.scoring.validation import validate_run
from simpletext_bench.tasks.config import CollectionConfig
from simpletext_bench.tasks.declaration import check_task_declaration
from simpletext_bench.tasks.metadata import TaskMetadata
from simpletext_bench.tasks.regression import RegressionTask
from simpletext_bench.tasks.scatter_plot import build_scatter_plot
from tests.helpers import DEMO_DATA, build_rows, copy_project, read_json, run_cli, write_json

LCP = "lexical-complexity"
KEYS = ["pearson", "spearman", "mae", "mse", "r2"]
GOLD, GOOD = [0, 0.25, 0.25, 0.6, 0.9], [0.1, 0.2, 0.35, 0.5, 0.8]
# Recorded from evaluate.py of MMU-TDMLab/CompLex at 4b31c2b, which gives NaN for a constant run's correlations.
OFFICIAL_SCORES = {
    "good": (GOOD, [0.976362038, 0.974679434, 0.09, 0.0085, 0.914141414]),
    "tied": ([0.2, 0.2, 0.2, 0.7, 0.7], [0.908248768, 0.888523317, 0.12, 0.019, 0.808080808]),
    "constant": ([0.4] * 5, [0, 0, 0.28, 0.099, 0]),
    "scaled by 100": ([10, 20, 35, 50, 80], [0.976362038, 0.974679434, 38.6, 2078.959, -20998.585858586]),
}
TOKENS = ["id", "token", "null", "NA", "complexity"]
SOURCES = [
    {"id": item_id, "sentence": f'"So, language, the {token}; it is said', "token": token}
    for item_id, token in zip("abcde", TOKENS, strict=True)
]


def build_run(values, field="complexity"):
    return build_rows(f"id {field}", *zip("abcde", values, strict=False))


def write_text(directory, text, name="run.txt"):
    (directory / name).write_text(text, encoding="utf-8", newline="")
    return directory / name


def format_mlsp_rows(values):
    return "".join(
        "\t".join([row["id"], "english", row["sentence"], row["token"], *([] if value is None else [str(value)])])
        + "\n"
        for row, value in zip(SOURCES, values, strict=True)
    )


@pytest.fixture(scope="module")
def collection():
    return load_collection(task=LCP, sources=SOURCES, references=build_run(GOLD))


@pytest.mark.parametrize("case", OFFICIAL_SCORES)
def test_both_views_equal_official_scorer(collection, case):
    values, expected = OFFICIAL_SCORES[case]
    result = score(build_run(values), collection)
    for view in (result.scores, result.published):
        assert [view[key] for key in KEYS] == pytest.approx(expected, abs=1e-9)
    assert ["is outside 0 to 1 for 5 items" in warning for warning in result.warnings] == [True] * (max(values) > 1)


VALID_FILES = {
    "semeval": "a,0.1\nb,0.2\nc,0.35\nd,0.5\ne,0.8\n",
    "bom, crlf, quotes and spaces": '\ufeff"a", 0.1\r\n"b", .2\r\n\r\n"c", 3.5e-1\r\n"d", 0.50\r\n"e", +0.8',
    "semicolons and decimal commas": "a;0,1\nb;0,2\nc;0,35\nd;0,5\ne;0,8\n",
    "tabs and decimal commas": "a\t0,1\nb\t0,2\nc\t0,350\nd\t0,5\ne\t0,8\n",
    "quoted decimal commas": 'a,"0,1"\nb,"0,2"\nc,"0,35"\nd,"0,5"\ne,"0,8"\n',
    "title and empty columns": "Our run,,\n,,\na,0.1,\nb,0.2,\nc,0.35,\nd,0.5,\ne,0.8,\n",
    "reordered, with an equal repeat": "e,0.8\nd,0.5\nc,0.35\nb,0.2\na,0.1\na,0.10\n",
    "header": "Complexity,ID\n0.1,a\n0.2,b\n0.35,c\n0.5,d\n0.8,e\n",
}


@pytest.mark.parametrize("name", VALID_FILES)
def test_saved_run_scores_like_rows_in_memory(collection, name, tmp_path):
    result = score(write_text(tmp_path, VALID_FILES[name]), collection)
    assert (result.scores, result.warnings) == (score(build_run(GOOD), collection).scores, [])


def test_mlsp_files_are_read_without_header(collection, tmp_path):
    unlabelled, gold, run = (
        write_text(tmp_path, format_mlsp_rows(values), f"{index}.tsv")
        for index, values in enumerate([[None] * 5, GOLD, GOOD])
    )
    expected = score(build_run(GOOD), collection)
    for sources in (unlabelled, gold):
        imported = load_collection(task=LCP, sources=sources, references=gold)
        assert imported.sources == [row | {"language": "en"} for row in SOURCES]
        result = score(run, imported)
        assert (result.scores, result.signature, result.warnings) == (expected.scores, expected.signature, [])


INVALID_FILES_BY_MESSAGE = {
    'got none for 1 item: "e"': "a,0.1\nb,0.2\nc,0.35\nd,0.5\n",
    'line 6: .* a second value for "a"': "a,0.9\nb,0.2\nc,0.35\nd,0.5\ne,0.8\na,0.1\n",
    'line 1: `complexity` must be a number, got "nan"': "a,nan\nb,0.2\nc,0.35\nd,0.5\ne,0.8\n",
    'line 2: `complexity` must be a number, got "-inf"': "a,0\nb,-inf\nc,0.35\nd,0.5\ne,0.8\n",
    "line 3: `complexity` must be a number": "a,0\nb,0\nc,1e999\nd,0.5\ne,0.8\n",
    r"line 4: .* to 1e\+100, got 1e\+200": "a,0\nb,0\nc,0\nd,1e200\ne,0.8\n",
    "line 1: .* got no value": "a,\nb,0.2\nc,0.35\nd,0.5\ne,0.8\n",
    "line 5: got 3 cells, but the table has 2 columns": "a,0\nb,0\nc,0\nd,1\ne,0,8\n",
    "or rows of only id, complexity": "a,0,1\nb,0,2\nc,0,35\nd,0,5\ne,0,8\n",
    "the rows must have `id`": "item,complexity\na,0.1\nb,0.2\nc,0.35\nd,0.5\ne,0.8\n",
    "the rows must have `complexity`": "id,confidence\na,0.1\nb,0.2\nc,0.35\nd,0.5\ne,0.8\n",
    'line 2: .* "1,250", whose "," may separate': "a;950\nb;1,250\nc;0.5\nd;3\ne;4\n",
    r'line 2: .* "1.250", whose "\." may separate': "a;950\nb;1.250\nc;0,5\nd;3\ne;4\n",
    "`token` differs from the sources in 5 rows": "".join(f"{name}\tenglish\tSo.\tSo\t0.5\n" for name in "abcde"),
}


@pytest.mark.parametrize("message", INVALID_FILES_BY_MESSAGE)
def test_invalid_run_is_rejected_without_references(collection, message, tmp_path):
    with pytest.raises(InvalidRunError, match=message):
        validate_run(write_text(tmp_path, INVALID_FILES_BY_MESSAGE[message]), collection.without_references())


def test_training_file_without_ids_gets_row_numbers(tmp_path):
    path = write_text(tmp_path, "text,value\nOne.,4\nTwo.,2.5\nThree.,7\n", "train.csv")
    collection = load_collection(task="regression", sources=path, references=path)
    assert collection.source_texts == {"1": "One.", "2": "Two.", "3": "Three."}
    assert collection.references.values == {"1": 4, "2": 2.5, "3": 7}


def test_corrected_token_gets_warning(collection, tmp_path):
    run = write_text(tmp_path, format_mlsp_rows(GOOD).replace("\tnull\t", "\tnulls\t"))
    (warning,) = score(run, collection).warnings
    assert '"nulls" instead of "null" in line 3' in warning


@pytest.mark.parametrize(
    ("text", "message"), [("a,\nb,0\nc,1\nd,1\n", "line 1: .* got no value"), ("a,1\nb,5\n", "from 0 to 1, got 5")]
)
def test_invalid_references_are_rejected(text, message, tmp_path):
    with pytest.raises(InputError, match=message):
        load_collection(task=LCP, sources=SOURCES, references=write_text(tmp_path, text))


def test_signature_depends_on_values_but_not_on_order_or_number_type(collection):
    def get_signature(references):
        return Scorer(load_collection(task=LCP, sources=SOURCES[::-1], references=references)).signature

    assert get_signature(build_run([-0.0, *GOLD[1:]])[::-1]) == Scorer(collection).signature
    assert get_signature(build_run(GOLD[::-1])) != Scorer(collection).signature


def test_unjudged_items_are_required_but_not_scored():
    collection = load_collection(task=LCP, sources=SOURCES, references=build_run(GOLD[:4]))
    assert score(build_run([*GOLD[:4], 1]), collection).scores["mae"] == 0
    assert compute_reference_anchor(Scorer(collection)) is not None
    with pytest.raises(InvalidRunError, match="got none for 1 item"):
        score(build_run(GOLD[:4]), collection)


def test_item_scores_omit_correlations(collection):
    assert score(build_run(GOOD), collection).items[0] == {"id": "a", "mae": 0.1, "mse": 0.01}


def create_large_collection(**settings):
    """Return a collection whose items alternate between two languages, with its references and a run's values."""
    generator = np.random.default_rng(0)
    references = generator.uniform(size=60).round(1) + np.arange(60) % 2
    predictions = references + generator.normal(scale=0.2, size=60)
    sources = [
        {"id": index, "text": f"Text {index}", "language": ["English", "ES"][index % 2], "part": "xyz"[index % 3]}
        for index in range(60)
    ]
    rows = [build_rows("id value", *enumerate(values.tolist())) for values in (references, predictions)]
    return load_collection(task="regression", sources=sources, references=rows[0], **settings), rows[1], references


def test_languages_and_groups_are_scored_alone_and_pooled():
    collection, run, references = create_large_collection(keep=["part"])
    scores, predictions = (
        score(run, collection.with_config(group_by="part")).scores,
        np.array([row["value"] for row in run]),
    )
    for prefix, rows in {
        "": slice(None),
        "en_": slice(0, None, 2),
        "es_": slice(1, None, 2),
        "y_": slice(1, None, 3),
    }.items():
        for key, correlate in [("pearson", stats.pearsonr), ("spearman", stats.spearmanr)]:
            assert scores[prefix + key] == pytest.approx(correlate(predictions[rows], references[rows]).statistic)


@pytest.mark.parametrize("primary", ["spearman", "es_pearson", "mae"])
def test_report_tests_stored_floor_and_plots_only_public_references(primary):
    collection, run, _ = create_large_collection()
    scorer = Scorer(collection.with_config(primary=primary))
    verdict, floor = validate_run(run, collection), Floor.from_json(compute_floor(scorer).to_json())
    secret, local = (
        build_scored_section(verdict, scorer, floor, level) for level in (DetailLevel.SCORES, DetailLevel.ITEMS)
    )
    assert secret.beats_floor
    assert secret.intervals[primary][0] < secret.result.scores[primary] < secret.intervals[primary][1]
    assert b"<svg" not in render_run_report([secret])
    page = render_run_report([local]).decode()
    assert page.count('h0"/>') == 60
    assert len(re.findall("<summary>MAE 0", page)) == 6


def test_compare_ranks_on_spearman_with_tests():
    collection, run, _ = create_large_collection()
    runs = {"good": run, "noise": [row | {"value": row["id"] * 7 % 11} for row in run]}
    (pair,) = compare(runs, collection, primary="spearman").pairs
    assert pair["difference"] > 0.5
    assert pair["p"] < 0.001


def test_scatter_plot_is_bounded_and_separates_scales():
    references = 1e9 + np.arange(10_000) / 1e4
    plot = build_scatter_plot(references, -references)
    assert plot.labels[:2] == ["1000000000", "1000000001"]
    assert all(len(values) <= 2000 and (min(values), max(values)) == (0, 1) for values in plot.series.values())


def test_mean_of_judges_becomes_reference(tmp_path):
    data, run = tmp_path / "data", write_json(tmp_path / "run.json", build_run(GOOD))
    run_cli("import", "files", "--task", LCP, "--sources", write_json(tmp_path / "sources.json", SOURCES), "-o", data)
    run_cli("pool", run, "--data", data, "-o", tmp_path / "sheet.csv")
    with (tmp_path / "sheet.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert list(rows[0]) == ["id", "sentence", "token", "judge", "complexity"]
    assert [unescape_cell(row["token"]) for row in rows] == TOKENS
    for judge, values in {"ana": ["0", "0,25", "0.5", "1", "1"], "ben": [0, 0.25, 0, 0.2, 0.8]}.items():
        filled = [row | {"judge": judge, "complexity": value} for row, value in zip(rows, values, strict=True)]
        output = run_cli("pool", "--merge", write_json(tmp_path / f"{judge}.json", filled), "--data", data).stdout
    assert "by their mean" in output
    assert read_json(data / "references.json") == build_run(GOLD)
    assert "interval" in run_cli("agreement", "--data", data, "--json").stdout
    sheet = write_json(tmp_path / "cy.json", [rows[0] | {"judge": "cy", "complexity": 3}])
    assert "from 0 to 1, got 3" in run_cli("pool", "--merge", sheet, "--data", data, exit_code=2).stderr


def test_ridge_solver_equals_sklearn():
    generator = np.random.default_rng(0)
    features, targets = generator.poisson(0.4, size=(30, 50)).astype(float), 1e6 + generator.normal(size=30)
    matrix = SparseMatrix(*features.nonzero(), features[features.nonzero()], features.shape)
    (weights, intercept), expected = fit_ridge(matrix, targets, 3), Ridge(3).fit(features, targets)
    assert [*weights, intercept] == pytest.approx([*expected.coef_, expected.intercept_], abs=1e-5)


@pytest.mark.parametrize("task", ["regression", LCP])
def test_ridge_beats_floor_on_demo_data(task):
    train, test = (load_collection(DEMO_DATA / task / split) for split in ("train", "test"))
    floor = max(scores["pearson"] for scores in compute_floor(Scorer(test)).trivial_scores.values())
    assert score(baseline("ridge", test, train=train), test).scores["pearson"] > floor


def test_subclass_gets_schema_sheets_and_baselines_from_its_declaration():
    class FixationTask(RegressionTask):
        name = "fixation"
        metadata = TaskMetadata(title="Fixation", summary="Predict how long readers look at a word.")
        id_fields = ("key",)
        target_field = "word"
        prediction_field = "milliseconds"
        expected_range = (0, 2000)
        primary_key = "mae"

    def create_collection(text):
        words = enumerate(text.split())
        rows = [{"key": index, "text": text, "word": word, "milliseconds": 40 * len(word)} for index, word in words]
        return build_collection(task, {"source": rows, "reference": rows}, CollectionMetadata(), CollectionConfig())

    check_task_declaration(task := FixationTask())
    train, test = map(create_collection, ["We saw a substantial postoperative gain", "It was an unexpectedly big loss"])
    assert task.annotation_spec.sheet_columns == ["key", "text", "word"]
    assert validate_run(create_sample_system(test).run, test).coverage == 1
    ridge, constant = (Scorer(test).score(run_baseline(name, test, train)).scores for name in ("ridge", "constant"))
    assert ridge["mae"] < constant["mae"]


def import_complex(shared, task):
    return import_public_dataset(IMPORTERS["complex"], shared / "data/complex", ImportOptions(task))[0]


def test_complex_importer_keeps_semeval_splits(shared):
    collections = import_complex(shared, LCP)
    sizes = {name.removeprefix(f"{LCP}/"): len(collection.judged_ids) for name, collection in collections.items()}
    assert sizes == {"train": 9179, "dev": 520, "test": 1101, "dev-single": 421, "test-single": 917}
    test, expected = collections[f"{LCP}/test-single"], read_json(shared / "expected/tasks/lcp.json")
    scores = score([{"id": row["id"], "complexity": len(row["token"]) / 20} for row in test.sources], test).scores
    assert {key: scores[key] for key in KEYS} == pytest.approx(expected["complex_single_test"], abs=1e-9)
    assert not any(name.startswith(LCP) for name in import_complex(shared, None))


def test_build_stops_if_complex_reveals_secret_spotting_terms(shared, tmp_path):
    project = copy_project(tmp_path)
    for task in (LCP, "term-spotting"):
        run_cli("import", "complex", "--from", shared / "data/complex", "--task", task, "-o", tmp_path / "data")
    options = ["--settings", project / "competition.yaml", "--data", tmp_path / "data", "-o", tmp_path / "dist"]
    assert "another task's sources name the terms" in run_cli("bundle", *options, exit_code=2).stderr
