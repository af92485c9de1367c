import csv
import json
import shutil
import subprocess

import pytest

from simpletext_bench import Scorer, baseline, load_collection, score
from simpletext_bench.baselines.runner import generate_sample_run
from simpletext_bench.tasks.registry import TASKS
from tests.helpers import DEMO_DATA, PROJECT_ROOT, read_json, requires_complete_run, run_cli, write_json, write_zip

DEV = DEMO_DATA / "simplification/dev"
RUN_IDS_WITH_MARKUP = ["<script>alert(1)</script>", "=1+1", "a_b&c %#$^~\\input{x}", "[x] 神 \x1b[2J"]


def build_truncated_run(word_count, run_id=None, documents=None):
    rows = [row for row in read_json(DEV / "sources.json") if documents is None or row["pair_id"] in documents]
    return [
        row
        | {
            "prediction": " ".join(row["complex"].split()[:word_count]),
            "run_id": run_id or f"team{word_count}_task_cut",
        }
        for row in rows
    ]


def write_named_runs(directory, runs):
    return [write_json(directory / name, rows) for name, rows in runs.items()]


def run_compare(*arguments, exit_code=0):
    return json.loads(run_cli("compare", *arguments, "--data", DEV, "--json", exit_code=exit_code).stdout)


def list_run_ids(comparison):
    return [run["run_id"] for run in comparison["runs"]]


def test_compare_rejects_invalid_run_and_marks_duplicate(tmp_path):
    runs = {
        "a.zip": build_truncated_run(5),
        "b.zip": build_truncated_run(5, "other_task_same"),
        "c.zip": build_truncated_run(99),
        "d.zip": [{"pair_id": 1}],
    }
    for name, rows in runs.items():
        write_zip(tmp_path / name, {"run.json": rows})
    (tmp_path / "README.md").write_text("Our runs")
    comparison = run_compare(tmp_path)
    assert list_run_ids(comparison) == ["other_task_same", "team5_task_cut", "team99_task_cut"]
    assert comparison["runs"][2]["scores"] == score(build_truncated_run(99), DEV).scores
    assert 'duplicate of "team5_task_cut"' in comparison["runs"][0]["warnings"][0]
    assert [rejected["file"] for rejected in comparison["rejected"]] == [str(tmp_path / "d.zip")]
    assert comparison["pairs"][0] == {"a": "other_task_same", "b": "team5_task_cut", "difference": 0, "p": 1}
    assert len(comparison["pairs"]) == 3
    assert run_compare(tmp_path / "d.zip", exit_code=1)["runs"] == []


def test_compare_tests_only_best_and_adjacent_pairs_beyond_twenty_runs(tmp_path):
    comparison = run_compare(
        *write_named_runs(
            tmp_path, {f"{word_count}.json": build_truncated_run(word_count) for word_count in range(2, 24)}
        )
    )
    names = list_run_ids(comparison)
    assert {(pair["a"], pair["b"]) for pair in comparison["pairs"]} == {
        *((names[0], name) for name in names[1:]),
        *((names[rank], names[rank + 1]) for rank in range(21)),
    }
    assert all(
        run["scores"] == score(build_truncated_run(int(run["run_id"][4:].partition("_")[0])), DEV).scores
        for run in comparison["runs"]
    )


def test_equal_run_ids_get_file_name_suffix(tmp_path):
    files = write_named_runs(
        tmp_path,
        {
            "x.json": build_truncated_run(5, "a_b_c"),
            "1/y.json": build_truncated_run(6, "a_b_c"),
            "2/y.json": build_truncated_run(7, "a_b_c"),
        },
    )
    assert set(list_run_ids(run_compare(*files))) == {"a_b_c (x.json)", f"a_b_c ({files[1]})", f"a_b_c ({files[2]})"}


def test_max_runs_retains_best_runs_of_each_team(tmp_path):
    comparison = run_compare(
        *write_named_runs(
            tmp_path,
            {
                "1.json": build_truncated_run(99, "a_t_1"),
                "2.json": build_truncated_run(5, "a_t_2"),
                "3.json": build_truncated_run(98, "b_t_1"),
            },
        ),
        "--max-runs",
        1,
    )
    assert list_run_ids(comparison) == ["a_t_2", "b_t_1"]
    assert 'team "a"' in comparison["rejected"][0]["reason"]


@pytest.mark.parametrize("file_format", ["csv", "json"])
def test_deadline_excludes_late_runs_in_bulk_download(tmp_path, file_format):
    zips = {
        f"{submission_id}_user{submission_id}_PhaseId2_2027-05-15_30-00_run.zip": write_zip(
            tmp_path / "run.zip", {"r.json": build_truncated_run(submission_id)}
        ).read_bytes()
        for submission_id in (5, 6, 7)
    }
    times = {5: "2027-05-16T11:59:59.5Z", 6: "2027-05-16T12:00:00Z"}
    submission_list = tmp_path / "list"
    if file_format == "csv":
        submission_list.write_text(
            "Submission ID,File Name,Owner,Created When\n"
            + "".join(f"{submission_id},run.zip,u,{time}\n" for submission_id, time in times.items())
        )
    else:
        write_json(
            submission_list,
            [
                {"id": submission_id, "filename": "run.zip", "created_when": time}
                for submission_id, time in times.items()
            ],
        )
    comparison = run_compare(
        write_zip(tmp_path / "bulk.zip", zips), "--submissions", submission_list, "--deadline", "2027-05-15 AoE"
    )
    assert list_run_ids(comparison) == ["team5_task_cut"]
    assert [rejected["reason"][:20] for rejected in comparison["rejected"]] == [
        "It was sent at 2027-",
        "It is not in the lis",
    ]


def test_compare_common_within_and_without_options_score_like_reduced_collection(tmp_path):
    references = read_json(DEV / "references.json")
    first, rest = list(references)[:2], list(references)[2:]
    files = write_named_runs(
        tmp_path, {"whole.json": build_truncated_run(9), "part.json": build_truncated_run(5, documents=first)}
    )
    part = tmp_path / "part"
    run_cli("import", "files", "--task", "simplification", "--sources", files[1], "-o", part)
    for options, documents in [
        (["--common", "--min-answered", 0], first),
        (["--within", part], first),
        (["--without", part], rest),
    ]:
        (whole,) = (run for run in run_compare(*files, *options)["runs"] if run["run_id"] == "team9_task_cut")
        reduced_collection = load_collection(
            task="simplification", sources=DEV / "sources.json", references={key: references[key] for key in documents}
        )
        assert (whole["scores"], whole["published"]) == (
            score(build_truncated_run(9), reduced_collection).scores,
            score(build_truncated_run(9), reduced_collection).published,
        )
        assert "|subset:" in whole["signature"]
    assert "no judged item" in run_cli("compare", *files, "--data", DEV, "--without", DEV, exit_code=2).stderr


def test_compare_published_view_scores_each_run_only_on_items_it_predicts(tmp_path):
    perfect = [
        {"pair_id": key, "prediction": texts["simple_auto"], "run_id": "few_t_1"}
        for key, texts in read_json(DEV / "references.json").items()
    ]
    files = write_named_runs(tmp_path, {"whole.json": build_truncated_run(8), "few.json": perfect[:1]})
    assert list_run_ids(run_compare(*files))[0] == "team8_task_cut"
    assert list_run_ids(run_compare(*files, "--view", "published", "--min-answered", 0))[0] == "few_t_1"


@pytest.mark.parametrize("view", ["scores", "published"])
@pytest.mark.parametrize("task", TASKS)
def test_results_table_has_reference_row_for_every_task(tmp_path, task, view):
    run = generate_sample_run(load_collection(task=task))
    files = write_named_runs(tmp_path, {"whole.json": run, "part.json": run[:6]})
    cli_output = run_cli("compare", *files, "--task", task, "--view", view, "-o", tmp_path / "out").stdout
    with (tmp_path / "out/results.csv").open(encoding="utf-8") as file:
        rows = {row["run_id"]: row for row in csv.DictReader(file)}
    assert "Reference" in cli_output
    assert len(rows) == 4 + (not TASKS[task].prediction_target) - requires_complete_run(TASKS[task])
    if "with several references" in cli_output:  # Leave-one-out scores are below the maximum.
        assert float(rows["Source"][TASKS[task].primary_key]) < float(rows["Reference"][TASKS[task].primary_key]) < 100
    elif view == "scores":
        best = Scorer(DEMO_DATA / task / "dev").primary.best_value
        assert float(rows["Reference"][TASKS[task].primary_key]) > 0.6 * best


def test_run_ids_are_escaped_and_latex_compiles(tmp_path, program):
    files = write_named_runs(
        tmp_path,
        {f"{index}.json": build_truncated_run(5 + index, name) for index, name in enumerate(RUN_IDS_WITH_MARKUP)},
    )
    cli_output = run_cli("compare", *files, "--data", DEV, "-o", tmp_path)
    assert "\\x1b[2J" in cli_output.stdout
    assert "Kendall's tau" in cli_output.stdout
    assert "<script" not in (tmp_path / "results.html").read_text(encoding="utf-8")
    assert all(
        ",'=1+1," in f",{(tmp_path / name).read_text(encoding='utf-8')}".replace("\n", ",")
        for name in ("results.csv", "pairs.csv")
    )
    assert r"a\_b\&c \%\#\$\textasciicircum{}\textasciitilde{}\textbackslash{}input\{x\}" in (
        tmp_path / "results.tex"
    ).read_text(encoding="utf-8").replace(r"\nolinebreak[3]", "")
    (tmp_path / "paper.tex").write_text(
        r"\documentclass{article}\usepackage{booktabs,adjustbox,xltabular}\begin{document}\input{results}\end{document}"
    )
    subprocess.run([program("pdflatex"), "-halt-on-error", "-interaction=batchmode", "paper"], cwd=tmp_path, check=True)


def test_output_does_not_overwrite_run(tmp_path):
    (tmp_path / "results.csv").write_text(json.dumps(baseline("copy", DEV)))
    before = shutil.copy(tmp_path / "results.csv", tmp_path / ".before")
    run_cli("compare", tmp_path, "--data", DEV, "-o", tmp_path, exit_code=2)
    assert (tmp_path / "results.csv").read_bytes() == before.read_bytes()


def test_compare_does_not_mark_run_with_reordered_terms_as_duplicate(tmp_path):
    reference = read_json(DEMO_DATA / "term-spotting/dev/references.json")[0]
    rows = [reference, reference | {"term": "other"}]
    files = write_named_runs(tmp_path, {"a.json": rows, "b.json": rows[::-1]})
    assert "duplicate" not in run_cli("compare", *files, "--task", "term-spotting").stderr


def test_json_messages_name_command_line_options(tmp_path):
    text = "Los pacientes con el tratamiento tuvieron menos dolor que los del control. " * 5
    sources = write_json(tmp_path / "sources.json", [{"pair_id": "A", "complex": text}])
    references = write_json(tmp_path / "references.json", [{"pair_id": "A", "simple_auto": text}])
    runs = {"valid.json": [{"pair_id": "A", "prediction": text}], "renamed.json": [{"pair_id": "A", "salida": text}]}
    data = ["--task", "simplification", "--sources", sources, "--references", references]
    result = json.loads(run_cli("compare", *write_named_runs(tmp_path, runs), *data, "--json").stdout)
    assert "--language es" in " ".join(result["runs"][0]["warnings"])
    assert "--column FIELD=HEADER" in result["rejected"][0]["reason"]


def test_compare_excludes_run_with_altered_doc_id_and_ranks_other_runs(monkeypatch):
    monkeypatch.chdir(PROJECT_ROOT / "tests/cases/retrieval-changed-ids")
    data = ["--task", "retrieval", "--sources", "queries.csv", "--references", "qrels.txt"]
    result = json.loads(run_cli("compare", "control.csv", "doc_id.csv", *data, "--json").stdout)
    assert (len(result["runs"]), [rejected["file"] for rejected in result["rejected"]]) == (1, ["doc_id.csv"])
