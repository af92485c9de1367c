"""Which runs `compare` ranks, on which items, and with which anchors and teams."""

import csv
import json
import random
from statistics import mean

import pytest

from tests.comparison.runs import write_collection_files, write_runs
from tests.helpers import run_cli, write_json, write_zip
from tests.metrics.neural.toy import use_toy_models

WORDS = [f"word{index}" for index in range(60)]


def generate_text(*seed):
    return " ".join(random.Random(str(seed)).choices(WORDS, k=30))


def generate_rewrite(source, *seed):
    return " ".join([*source.split()[:18], *generate_text(*seed).split()[:8]])


SOURCES = {f"d{index}": generate_text(index) for index in range(10)}
AUTO = {name: generate_rewrite(SOURCES[name], name, "auto") for name in list(SOURCES)[:4]}
ORIGINAL = {name: generate_rewrite(SOURCES[name], name, "original") for name in list(SOURCES)[2:]}


def write_document_collection(directory, **sets):
    references = {name: {key: texts[name] for key, texts in sets.items() if name in texts} for name in SOURCES}
    sources = [{"pair_id": name, "complex": source} for name, source in SOURCES.items()]
    return write_collection_files(
        directory, "simplification", sources, {name: texts for name, texts in references.items() if texts}
    )


@pytest.fixture
def data(tmp_path):
    return write_document_collection(tmp_path / "data", simple_auto=AUTO, simple_original=ORIGINAL)


def build_run(run_id, word_count=18, names=SOURCES):
    return [
        {"pair_id": name, "prediction": " ".join(SOURCES[name].split()[:word_count]), "run_id": run_id}
        for name in names
    ]


def run_compare(*arguments):
    return json.loads(run_cli("compare", *arguments, "--json").stdout)


def run_compare_to_csv(directory, *arguments):
    """Return the rows of results.csv by run id, and the standard output."""
    stdout = run_cli("compare", *arguments, "-o", directory).stdout
    with (directory / "results.csv").open(encoding="utf-8-sig") as file:
        return {row["run_id"]: row for row in csv.DictReader(file)}, stdout


def collect_run_ids(entries):
    return {entry["run_id"] for entry in entries}


def import_subset(directory, task, sources):
    run_cli(
        "import", "files", "--task", task, "--sources", write_json(directory / "p.json", sources), "-o", directory / "p"
    )
    return directory / "p"


# The id, phase and status of each submission.
SUBMISSIONS = [(1, 8, "Finished"), (2, 8, "Failed"), (3, 8, "Cancelled"), (4, 8, "Scoring"), (5, 7, "Finished")]
PHASES = {7: "Development", 8: "Test"}


@pytest.fixture
def bulk_download(tmp_path):
    zips = {
        f"{submission_id}_user_{submission_id}_PhaseId{phase}_2027-05-15:30-00_run.zip": write_zip(
            tmp_path / "run.zip", {"r.json": build_run(f"t_task1_{submission_id}", 10 + submission_id)}
        ).read_bytes()
        for submission_id, phase, _ in SUBMISSIONS
    }
    return write_zip(tmp_path / "bulk.zip", zips)


def build_submission(submission_id, phase, status, parent=None):
    return {
        **{"id": submission_id, "filename": "run.zip", "created_when": "2027-05-15T10:30:00.5Z", "status": status},
        **{"phase": phase, "phase_name": PHASES[phase], "parent": parent, "scores": [{"id": 1, "score": "1.0"}]},
    }


def write_submission_lists(directory, list_format):
    entries = [build_submission(*submission) for submission in SUBMISSIONS]
    if list_format == "json":
        return ["--submissions", write_json(directory / "list.json", entries)]
    if list_format == "pages":
        first = {"count": 5, "next": "?page=2", "previous": None, "results": entries[:3]}
        second = {"count": 5, "next": None, "previous": "?page=1", "results": entries[3:]}
        return [
            "--submissions",
            write_json(directory / "1", first),
            "--submissions",
            write_json(directory / "2", second),
        ]
    titles, cells = (",Task,Score,On Leaderboard", ",Simplify,,False") if list_format == "newer csv" else ("", "")
    lines = [f"Submission ID,File Name,Owner,Created When,Status,Phase{titles}"]
    lines += [
        f"{submission_id},run.zip,u,2027-05-15T10:30:00Z,{status},{PHASES[phase]}{cells}"
        for submission_id, phase, status in SUBMISSIONS
    ]
    (directory / "list.csv").write_text("\n".join(lines))
    return ["--submissions", directory / "list.csv"]


@pytest.mark.parametrize("phase", ["8", "test"])
@pytest.mark.parametrize("list_format", ["csv", "newer csv", "json", "pages"])
def test_compare_ranks_only_finished_submissions_of_phase(tmp_path, data, bulk_download, list_format, phase):
    comparison = run_compare(bulk_download, *data, *write_submission_lists(tmp_path, list_format), "--phase", phase)
    assert [(run["run_id"], run["team"]) for run in comparison["runs"]] == [("t_task1_1", "user_1")]
    reasons = [rejected["reason"] for rejected in comparison["rejected"]]
    assert all(map(str.__contains__, reasons, ["Failed", "Cancelled", "Scoring", "another phase"]))
    assert len(reasons) == 4


def test_compare_rejects_mixed_phases(tmp_path, data, bulk_download):
    for options in (
        [],
        write_submission_lists(tmp_path, "csv"),
        [*write_submission_lists(tmp_path, "json"), "--deadline", "2027-06-01"],
    ):
        assert "several phases" in run_cli("compare", bulk_download, *data, *options, exit_code=2).stderr
    assert collect_run_ids(run_compare(bulk_download, *data, "--phase", 7)["runs"]) == {"t_task1_5"}
    assert '"7", "8"' in run_cli("compare", bulk_download, *data, "--phase", "Test", exit_code=2).stderr


def test_compare_rejects_incomplete_submission_list(tmp_path, data, bulk_download):
    assert (
        "3 of the list's 5"
        in run_cli("compare", bulk_download, *data, *write_submission_lists(tmp_path, "pages")[:2], exit_code=2).stderr
    )


def test_submission_that_failed_every_task_is_excluded(tmp_path, data, bulk_download):
    entries = [build_submission(1, 8, "Finished"), build_submission(2, 8, "Finished")]
    entries += [
        build_submission(11, 8, "Failed", 1),
        build_submission(12, 8, "Failed", 2),
        build_submission(13, 8, "Finished", 2),
    ]
    comparison = run_compare(bulk_download, *data, "--submissions", write_json(tmp_path / "list.json", entries))
    assert collect_run_ids(comparison["runs"]) == {"t_task1_2"}


@pytest.mark.parametrize("view", ["scores", "published"])
@pytest.mark.parametrize("score_key", ["sari", "bleu"])
def test_ranking_by_original_score_equals_collection_with_only_simple_original(tmp_path, data, view, score_key):
    files = write_runs(tmp_path, build_run("a_task1_x"), build_run("b_task1_x", 9), build_run("c_task1_x", 25))
    options = ["--view", view, "--primary", f"original_{score_key}"]
    actual, stdout = run_compare_to_csv(tmp_path / "both", *files, *data, *options)
    expected, _ = run_compare_to_csv(
        tmp_path / "one", *files, *write_document_collection(tmp_path, simple_original=ORIGINAL), *options
    )
    for results in (actual, expected):
        del results["Reference"]["sari"]
        results["Reference"].pop("coverage", None)
    assert actual == expected
    assert float(actual["Reference"][f"original_{score_key}"]) == 100
    assert "The references are simple_original" in stdout
    assert "Kendall's tau" in stdout
    assert view == "published" or "in 8 documents" in stdout


def test_compare_reference_row_has_no_original_sari_by_default(tmp_path, data):
    actual, stdout = run_compare_to_csv(tmp_path / "out", *write_runs(tmp_path, build_run("a_task1_x")), *data)
    assert (float(actual["Reference"]["sari"]), actual["Reference"]["original_sari"]) == (100, "")
    assert "in 4 documents" in stdout
    assert "simple_original, which has 8 documents" in stdout


def write_multi_reference_collection(directory, task, references):
    """Return the arguments for a collection with `references`, and a function that builds a run's row."""
    if task == "simplification":
        return write_document_collection(directory, simple_auto=references), lambda name, text: {
            "pair_id": name,
            "prediction": text,
        }
    sources = [{"snt_id": name, "source_snt": source} for name, source in SOURCES.items()]

    def build_row(name, text):
        return {"snt_id": name, "simplified_snt": text}

    return write_collection_files(
        directory, task, sources, [build_row(name, text) for name in references for text in references[name]]
    ), build_row


@pytest.mark.parametrize("task", ["simplification", "passage-simplification"])
def test_reference_row_leaves_one_out_for_any_reference_count(tmp_path, task):
    counts = {"d0": 2, "d1": 3, "d2": 5, "d3": 1}
    references = {
        name: [generate_rewrite(SOURCES[name], name, index) + " more" * index for index in range(counts[name])]
        for name in counts
    }
    data, build_row = write_multi_reference_collection(tmp_path, task, references)
    actual, stdout = run_compare_to_csv(tmp_path / "out", *write_runs(tmp_path, [build_row("d0", "Some text.")]), *data)
    assert "3 items with several references" in stdout
    assert float(actual["Reference"]["bleu"]) < 75
    lengths = [mean(map(len, references[name])) / len(SOURCES[name]) for name in ("d0", "d1", "d2")]
    assert float(actual["Reference"]["compression"]) == pytest.approx(mean(lengths))


def test_reference_row_equals_explicit_leave_one_out_scores(tmp_path):
    source, texts = SOURCES["d0"], [generate_rewrite(SOURCES["d0"], index) for index in range(3)]
    data, build_row = write_multi_reference_collection(tmp_path, "passage-simplification", {"d0": texts})
    actual, _ = run_compare_to_csv(tmp_path / "out", *write_runs(tmp_path, [build_row("d0", source)]), *data)
    # The same three folds, as three items of an ordinary collection.
    sources = [{"snt_id": f"s{index}", "source_snt": source} for index in range(3)]
    others = [build_row(f"s{index}", text) for index in range(3) for text in texts if text != texts[index]]
    expanded_data = write_collection_files(tmp_path / "turns", "passage-simplification", sources, others)
    (expected,) = run_compare(
        *write_runs(tmp_path, [build_row(f"s{index}", texts[index]) for index in range(3)]), *expanded_data
    )["runs"]
    for key in ("sari", "bleu"):
        assert float(actual["Reference"][key]) == pytest.approx(expected["scores"][key])


@pytest.mark.parametrize("view", ["scores", "published"])
@pytest.mark.parametrize("option", ["--common", "--within", "--without"])
def test_compare_omits_original_scores_if_subset_has_no_simple_original(tmp_path, data, option, view):
    files = write_runs(tmp_path, build_run("a_task1_x"), build_run("b_task1_x", 9, ["d0", "d1"]))
    names = ["d0", "d1"] if option == "--within" else ORIGINAL
    part = import_subset(tmp_path, "simplification", [{"pair_id": name, "complex": SOURCES[name]} for name in names])
    options = [*files, *data, "--view", view, option, *([] if option == "--common" else [part])]
    actual, stdout = run_compare_to_csv(tmp_path / "out", *options)
    assert "original_" not in stdout + str(actual) + json.dumps([run[view] for run in run_compare(*options)["runs"]])
    assert float(actual["a_task1_x"]["sari"]) > 0


def test_published_view_gives_all_runs_same_columns(tmp_path, data):
    files = write_runs(tmp_path, build_run("a_task1_x"), build_run("b_task1_x", 9, ["d0", "d1"]))
    first, second = (run["published"] for run in run_compare(*files, *data, "--view", "published")["runs"])
    assert first.keys() == second.keys()
    assert "original_sari" not in first
    assert "original_sari" not in json.loads(run_cli("score", files[1], *data, "--json").stdout)["published"]


@pytest.mark.parametrize("options", [["--common"], ["--view", "published"]])
def test_low_coverage_run_is_unranked(tmp_path, data, options):
    tiny = [{"pair_id": "d0", "prediction": AUTO["d0"], "run_id": "tiny_task1_x"}]
    files = write_runs(
        tmp_path, build_run("a_task1_x"), build_run("b_task1_x", 9), tiny, build_run("none_task1_x", 9, ["d9"])
    )
    comparison = run_compare(*files, *data, *options)
    assert comparison["runs"] == run_compare(*files[:2], *data, *options)["runs"]
    assert [(run["run_id"], run["answered"]) for run in comparison["unranked"]] == [
        ("tiny_task1_x", 0.25),
        ("none_task1_x", 0),
    ]
    actual, stdout = run_compare_to_csv(tmp_path / "out", *files, *data, *options)
    assert actual["tiny_task1_x"]["rank"] == ""
    assert "under 50% of the judged items" in stdout
    assert run_compare(*files, *data, *options, "--min-answered", 0.25)["runs"][0]["run_id"] == "tiny_task1_x"
    assert run_compare(*files, *data)["unranked"] == []


def test_compare_writes_results_even_if_all_runs_are_below_min_answered(tmp_path, data):
    files = write_runs(tmp_path, build_run("a_task1_x", 9, ["d0"]))
    assert run_compare_to_csv(tmp_path / "out", *files, *data, "--view", "published")[0]["a_task1_x"]["rank"] == ""
    assert "--min-answered" in run_cli("compare", *files, *data, "--common", exit_code=2).stderr


def test_compare_corrects_p_values_for_dagger_mark_over_pairs_with_best_run_only(tmp_path):
    data = write_document_collection(tmp_path, simple_auto=ORIGINAL)
    best = [{"pair_id": name, "prediction": text, "run_id": "best_task1_x"} for name, text in ORIGINAL.items()]
    files = write_runs(tmp_path, best, *(build_run(f"t{word_count}_task1_x", word_count) for word_count in range(5, 9)))
    # Better on each of 8 documents: p is 2 in 256. That is significant among 4 pairs, but not among all 10.
    pairs = [pair["p"] for pair in run_compare(*files, *data)["pairs"] if pair["a"] == "best_task1_x"]
    assert pairs == pytest.approx([4 * 2 / 256] * 4, abs=0.012)
    stdout = run_cli("compare", *files, *data).stdout
    assert stdout.count("†") == 1
    assert "† marks a run that is not shown to differ" in stdout


def test_team_is_parsed_from_run_id_ignoring_case(tmp_path, data):
    teams = {
        **{"UM_FHS_task11_a": "UM_FHS", "UM_Maastricht_Task1.1_a": "UM_Maastricht", "THM_task11_a": "THM"},
        **{"thm_Task_1.2_b": "THM", "Task_Force_task1_a": "Task_Force", "my_lab_1.1_a": "my_lab"},
        **{"A_B_simplification_a": "A_B", "plain_bart_large": "plain", "alone": "alone"},
    }
    files = write_runs(tmp_path, *(build_run(run_id, 18 - index) for index, run_id in enumerate(teams)))
    assert {run["run_id"]: run["team"] for run in run_compare(*files, *data)["runs"]} == teams
    actual, stdout = run_compare_to_csv(tmp_path / "out", *files, *data, "--max-runs", 1)
    assert teams.keys() - actual.keys() == {"thm_Task_1.2_b"}
    assert actual["UM_FHS_task11_a"]["team"] == "UM_FHS"
    assert "Team" in stdout


@pytest.mark.parametrize(
    "content", ["Run ID;Team\na_task1_x;One\n1.json;one\n", '{"a_task1_x": "One", "b_task1_x": "ONE"}']
)
def test_teams_file_overrides_run_id(tmp_path, data, content):
    write_runs(tmp_path, build_run("a_task1_x"), build_run("b_task1_x", 9), build_run("c_task1_x", 8))
    (tmp_path / "runs/teams").write_text(content)
    comparison = run_compare(tmp_path / "runs", *data, "--teams", tmp_path / "runs/teams", "--max-runs", 1)
    assert [run["team"] for run in comparison["runs"]] == ["One", "c"]
    assert [rejected["reason"] for rejected in comparison["rejected"]] == ['The team "One" has 1 better run.']


def test_teams_file_rejects_run_in_two_teams(tmp_path, data):
    (tmp_path / "teams.csv").write_text("run_id,team\na_task1_x,One\na_task1_x,Two\n")
    files = write_runs(tmp_path, build_run("a_task1_x"))
    assert "line 3" in run_cli("compare", *files, *data, "--teams", tmp_path / "teams.csv", exit_code=2).stderr


def test_submission_without_status_is_excluded(tmp_path, data, bulk_download):
    submission_list = write_json(
        tmp_path / "list.json", [build_submission(1, 8, "Finished"), build_submission(2, 8, None)]
    )
    assert collect_run_ids(run_compare(bulk_download, *data, "--submissions", submission_list)["runs"]) == {"t_task1_1"}
    write_json(submission_list, [build_submission(1, 8, None)])
    assert (
        "no submission has a status"
        in run_cli("compare", bulk_download, *data, "--submissions", submission_list, exit_code=2).stderr
    )


def test_subset_without_grades_omits_difficulty_accuracy(tmp_path):
    sources = [{"snt_id": name, "source_snt": f"{SOURCES[name]} enzyme"} for name in ("d0", "d1")]
    terms = [{"snt_id": "d0", "term": "enzyme", "difficulty": 2}, {"snt_id": "d1", "term": "enzyme"}]
    data = write_collection_files(tmp_path, "term-spotting", sources, terms)
    files, graded = (
        write_runs(tmp_path, [row | {"difficulty": 2} for row in terms]),
        import_subset(tmp_path, "term-spotting", sources[:1]),
    )
    assert run_compare(*files, *data, "--within", graded)["runs"][0]["scores"]["difficulty_accuracy"] == 1
    assert "difficulty_accuracy" not in run_compare_to_csv(tmp_path / "out", *files, *data, "--without", graded)[1]


def test_reference_row_scores_reference_definitions_of_one_term_against_each_other(tmp_path, monkeypatch):
    use_toy_models(monkeypatch, tmp_path / "cache")
    texts = ["a protein that speeds reactions", "a protein that cuts food"]
    references = [{"snt_id": "d0", "term": "enzyme", "definition": text} for text in texts]
    data = write_collection_files(
        tmp_path, "definitions", [{"snt_id": "d0", "source_snt": "An enzyme acts."}], references
    )
    actual, _ = run_compare_to_csv(tmp_path / "out", *write_runs(tmp_path, references[:1]), *data)
    assert float(actual["Reference"]["rouge_l"]) == pytest.approx(3 / 5)
