"""The tables and plots of an overview paper."""

import csv
import json
import shutil
from xml.etree import ElementTree

import pytest

from simpletext_bench import Scorer, baseline, load_collection, validate
from simpletext_bench.baselines.runner import generate_sample_run
from simpletext_bench.metrics.items import AlignedSentence
from simpletext_bench.scoring.statistics import aggregate_scores
from simpletext_bench.tasks.data import ItemSet
from tests.comparison.runs import (
    build_truncated_run,
    read_csv_by_key,
    write_collection_files,
    write_passage_collection,
    write_runs,
)
from tests.helpers import DEMO_DATA, edit_yaml, read_json, run_cli, write_json, write_zip

DEV = DEMO_DATA / "simplification/dev"


def build_sentence_run(run_id, word_count, data=DEV):
    rows = read_json(data / "sources.json")
    return [row | {"prediction": " ".join(row["complex"].split()[:word_count]), "run_id": run_id} for row in rows]


def build_document_run(run_id):
    texts = load_collection(DEV).source_texts
    return [{"pair_id": pair_id, "prediction": text[:200], "run_id": run_id} for pair_id, text in texts.items()]


@pytest.fixture
def mixed_level_runs(tmp_path):
    return write_runs(
        tmp_path,
        build_sentence_run("a_task11_x", 6),
        build_sentence_run("b_task11_x", 12),
        build_document_run("A_task12_x"),
    )


def test_compare_level_option_ranks_one_level_but_counts_runs_of_both_levels(tmp_path, mixed_level_runs):
    assert "Level" in run_cli("compare", *mixed_level_runs, "--data", DEV).stdout
    result = run_cli("compare", *mixed_level_runs, "--data", DEV, "--level", "document", "-o", tmp_path / "out")
    assert "Level" not in result.stdout
    assert result.stderr.count("It is a sentence-level run") == 2
    ranked = {name: row["level"] for name, row in read_csv_by_key(tmp_path / "out/results.csv").items() if row["rank"]}
    assert ranked == {"A_task12_x": "document"}
    assert (tmp_path / "out/details/counts-by-team.csv").read_text().splitlines() == [
        "team,simplification (sentence),simplification (document),total",
        *["a,1,1,2", "b,1,,1", "Total,2,1,3"],
    ]
    assert (
        "sentence?" in run_cli("compare", *mixed_level_runs, "--data", DEV, "--level", "sentences", exit_code=2).stderr
    )


def test_compare_with_counts_option_counts_each_run_once(tmp_path):
    data, one, two = write_passage_collection(tmp_path / "data"), tmp_path / "one", tmp_path / "two"
    files = write_runs(
        tmp_path, build_truncated_run("A_t_x"), build_truncated_run("a_t_y", 5), build_truncated_run("=b_t_x", 6)
    )
    run_cli("compare", files[2], *data, "-o", one)
    run_cli("compare", *files[1:], *data, "-o", two, "--with-counts", one)
    run_cli("compare", files[0], *data, "-o", tmp_path / "all", "--with-counts", one, "--with-counts", two)
    counts = read_csv_by_key(tmp_path / "all/details/counts-by-team-all-subtasks.csv", key_column="team")
    assert {team: list(row.values())[1:] for team, row in counts.items()} == {
        "'=b": ["1", "", "", "1"],
        "a": ["", "1", "1", "2"],
        "Total": ["1", "1", "1", "3"],
    }
    result = run_cli("compare", *files, *data, "-o", one, "--with-counts", tmp_path / "runs", exit_code=2)
    assert "is not a table of run counts" in result.stderr


def test_run_scored_in_two_subtasks_counts_once_in_total(project, monkeypatch):
    monkeypatch.chdir(project)
    both = {name: {"task": "passage-simplification"} for name in ("first", "second")}
    edit_yaml(project / "competition.yaml", lambda settings: settings.update(subtasks=both))
    rows = baseline("copy", DEMO_DATA / "passage-simplification/test", run_id="a_t_x")
    files = [
        write_json(project / "run.json", rows),
        write_zip(project / "both.zip", {f"{name}.json": rows for name in both}),
    ]
    run_cli("compare", *files, "--subtask", "first", "-o", "one")
    run_cli("compare", *files, "--subtask", "second", "-o", "two", "--with-counts", "one")
    counts = read_csv_by_key(project / "two/details/counts-by-team-all-subtasks.csv", key_column="team")
    assert counts["a"] == {"team": "a", "first": "2", "second": "2", "total": "3"}


def test_with_counts_option_accepts_missing_counted_runs_json_unless_runs_may_count_twice(tmp_path, mixed_level_runs):
    data, files = (
        write_passage_collection(tmp_path / "data"),
        write_runs(tmp_path / "other", build_truncated_run("a_t_x")),
    )
    run_cli("compare", *files, *data, "-o", tmp_path / "old")
    (tmp_path / "old/details/counted-runs.json").unlink()
    options = ["-o", tmp_path / "out", "--with-counts", tmp_path / "old"]
    run_cli("compare", *mixed_level_runs, "--data", DEV, *options)
    assert (
        read_csv_by_key(tmp_path / "out/details/counts-by-team-all-subtasks.csv", key_column="team")["Total"]["total"]
        == "4"
    )
    assert "counted twice" in run_cli("compare", *files, *data, *options, exit_code=2).stderr


@pytest.mark.parametrize("deletion", ["", " ", ".", "\u200b"])
def test_deleted_sentences_do_not_enter_lexical_complexity(deletion):
    scorer, rows = Scorer(DEV, "lexical_complexity"), baseline("copy", DEV)

    def compute_sentence_scores(run):
        return scorer.compute_analyses(validate(run, DEV))["Sentence level"]

    with_deletions = compute_sentence_scores(
        [row | {"prediction": deletion} if index % 2 else row for index, row in enumerate(rows)]
    )
    assert with_deletions["lexical_complexity"] == compute_sentence_scores(rows[::2])["lexical_complexity"]
    assert with_deletions["count"] > compute_sentence_scores(rows[::2])["count"]
    items = ItemSet(AlignedSentence, ["d"], [AlignedSentence("A rare word.", ("",))])
    assert aggregate_scores(scorer.compute_item_set_statistics(items, [""]).published) == {"count": 1}


def test_sentence_level_table_has_analysis_scores_of_each_run(tmp_path, mixed_level_runs):
    run_cli("compare", *mixed_level_runs, "--data", DEV, "-o", tmp_path / "out")
    actual = {
        name: row for name, row in read_csv_by_key(tmp_path / "out/details/sentence-level.csv").items() if row["rank"]
    }
    assert actual.keys() == {"a_task11_x", "b_task11_x"}
    expected = Scorer(DEV).compute_analyses(validate(mixed_level_runs[0], DEV))["Sentence level"]
    assert {key: float(actual["a_task11_x"][key]) for key in expected} == expected


def test_two_rankings_plot_shows_sari_and_original_sari_of_each_run(tmp_path, mixed_level_runs):
    comparison = json.loads(
        run_cli("compare", *mixed_level_runs, "--data", DEV, "-o", tmp_path / "out", "--json").stdout
    )
    plot = ElementTree.parse(tmp_path / "out/details/two-rankings.svg")
    text_by_run = {element.find("{*}title").text: "".join(element.itertext()) for element in plot.findall("{*}g")}
    for run in comparison["runs"]:
        sari, original = run["scores"]["sari"], run["scores"]["original_sari"]
        other_rank = 1 + sum(other["scores"]["original_sari"] > original for other in comparison["runs"])
        assert f"{sari:.2f}{run['rank']}\n{other_rank}{original:.2f}" in text_by_run[run["run_id"]]


def test_query_table_counts_judged_sentences_and_terms(tmp_path):
    sentence_queries = [("s1", "qubit"), ("s2", "qubit"), ("s2", "attack"), ("s3", "attack"), ("s4", None)]
    sources = [
        {"snt_id": name, "source_snt": f"One two three {name}.", "query_text": query}
        for name, query in sentence_queries
    ]
    judged = [("s1", "one"), ("s2", "one"), ("s2", "two"), ("s4", "three")]
    terms = [{"snt_id": name, "term": term, "difficulty": 1} for name, term in judged]
    data = write_collection_files(tmp_path, "term-spotting", sources, terms)
    run_cli("compare", *write_runs(tmp_path, terms), *data, "-o", tmp_path / "out")
    assert (tmp_path / "out/details/counts-by-query.csv").read_text().splitlines() == [
        "query,sentences,sentence_term_pairs",
        *["qubit,2,3", "(no query),1,1", "attack,1,2", "Total,3,4"],
    ]


def test_judge_tables_show_means_and_grade_counts(tmp_path):
    data = shutil.copytree(DEMO_DATA / "passage-simplification/dev", tmp_path / "dev")
    names = [row["snt_id"] for row in read_json(data / "sources.json")]
    runs = [
        [{"snt_id": name, "simplified_snt": f"{run_id} wrote.", "run_id": run_id} for name in names[:2]]
        for run_id in "ab"
    ]
    files, sheet = write_runs(tmp_path, *runs), tmp_path / "pool.csv"
    run_cli("pool", *files, "--data", data, "-o", sheet)
    with sheet.open(encoding="utf-8-sig") as file:
        rows = [row for row in csv.DictReader(file) if "a wrote." in row.values()]
    with sheet.open("w", encoding="utf-8", newline="") as file:  # model-labelled
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(row | {"meaning": grade} for row, grade in zip(rows, [2, 3], strict=True))
    run_cli("pool", "--merge", sheet, "--data", data)
    assert "2.50" in run_cli("compare", *files, "--data", data, "-o", tmp_path / "out").stdout.split("judges'")[1]
    (row,) = read_csv_by_key(tmp_path / "out/details/judges.csv").values()
    assert (row["run_id"], row["answers"], row["meaning"]) == ("a", "2", "2.5")
    grades = read_csv_by_key(tmp_path / "out/details/counts-by-grade.csv", key_column="grade")
    assert {name: row["meaning"] for name, row in grades.items() if row["meaning"] != "0"} == {
        "2": "1",
        "3": "1",
        "Total": "2",
    }


@pytest.mark.full
def test_main_table_has_only_primary_score_of_each_language(tmp_path):
    data = DEMO_DATA / "multilingual/dev"
    files = write_runs(tmp_path, build_sentence_run("a_t_x", 5, data))
    header = run_cli("compare", *files, "--data", data, "-o", tmp_path / "out").stdout.splitlines()[0].split()
    assert [key for key in header if key.startswith(("es_", "zh_"))] == ["es_sari", "zh_sari"]
    assert all("SARI (zh)" in (tmp_path / "out" / name).read_text() for name in ("results.md", "results.tex"))
    expected = {key: score for key, score in Scorer(data).score(files[0]).scores.items() if key.startswith("es_")}
    actual = read_csv_by_key(tmp_path / "out/details/results-es.csv")["a_t_x"]
    assert {key: float(actual[key]) for key in expected} == expected


def test_columns_option_selects_and_orders_columns(tmp_path, mixed_level_runs):
    result = run_cli(
        "compare", *mixed_level_runs, "--data", DEV, "--columns", "fkgl,sari, level", "-o", tmp_path / "out"
    )
    assert result.stdout.splitlines()[0].split() == ["Run", "Level", "fkgl", "sari"]
    assert "| Rank | Run | Level | FKGL | SARI |\n" in (tmp_path / "out/results.md").read_text(encoding="utf-8")
    assert "BLEU" not in (tmp_path / "out/results.tex").read_text(encoding="utf-8")
    assert "bleu" in read_csv_by_key(tmp_path / "out/results.csv")["Source"]
    for view in ("scores", "published"):
        result = run_cli("compare", *mixed_level_runs, "--data", DEV, "--columns", "blue", "--view", view, exit_code=2)
        assert "did you mean bleu" in result.stderr


def test_columns_option_does_not_affect_count_tables(tmp_path):
    files = write_runs(tmp_path, generate_sample_run(load_collection(task="term-spotting")))
    run_cli("compare", *files, "--task", "term-spotting", "--view", "published", "--columns", "total", "-o", tmp_path)
    assert "Team" in (tmp_path / "details/counts-by-team.tex").read_text(encoding="utf-8")
