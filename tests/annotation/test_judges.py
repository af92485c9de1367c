"""Judging with several judges, from their sheets to the runs' scores. All judgements here are model-labelled."""

import json
import shutil
import subprocess
import sys
from collections import Counter
from itertools import permutations

import openpyxl
import pytest

from simpletext_bench import score
from simpletext_bench.annotation.ratings import JudgeScores
from simpletext_bench.datasets.storage import open_collection
from simpletext_bench.scoring.validation import validate_run
from tests.annotation.sheets import fill_workbook, merge_sheet_rows, read_sheet, save_as_csv
from tests.helpers import DEMO_DATA, edit_yaml, read_json, read_zip_recursively, run_cli, write_json

JUDGES = ["judge1", "judge2", "judge3"]
ASPECTS = ["meaning", "fluency", "simplicity", "errors"]


def write_judge_sheets(runs, data, name, *options):
    output = data.parent / name
    run_cli("pool", runs, "--data", data, "--judges", ",".join(JUDGES), "-o", output, *options)
    return [output.with_stem(f"{output.stem}-{judge}") for judge in JUDGES]


def rate_row(row):
    """Rate `row` by the proportion of the source that it keeps. The third judge differs on fluency."""
    fifths = round(5 * (len(row["output"].split()) - 2) / len(row["source"].split()))
    errors = "none" if fifths == 5 else "d2.1; A2"
    return {"meaning": fifths, "fluency": 2 if row["judge"] == "judge3" else 5, "simplicity": 3, "errors": errors}


def compute_judge_means(data, run):
    collection = open_collection(data)
    return JudgeScores.from_collection(collection).compute_run_means(validate_run(run, collection).run)


def test_pool_merge_adjudication_and_agreement_work_end_to_end_with_three_judges(passages, runs, tmp_path):
    sheets = write_judge_sheets(runs, passages, "pool.xlsx", "--sample", 6, "--overlap", 0.3)
    rows_by_judge = [read_sheet(sheet) for sheet in sheets]
    judge_counts = Counter((row["snt_id"], row["output_id"]) for judge_rows in rows_by_judge for row in judge_rows)
    assert Counter(judge_counts.values()) == {3: 9, 1: 21}
    assert len({item for item, _ in judge_counts}) == 6
    for sheet in sheets:
        assert not any(
            b"zebra" in part or b"finch" in part for part in read_zip_recursively(sheet.read_bytes()).values()
        )

    # Run two merges concurrently. The CSV file has lost a character of every output.
    first, second = fill_workbook(sheets[0], rate_row), fill_workbook(sheets[1], rate_row)
    third = save_as_csv(tmp_path / "third.csv", [row | rate_row(row) for row in rows_by_judge[2]], "cp1252")
    command = [sys.executable, "-m", "simpletext_bench", "pool", "--data", passages, "--merge"]
    merges = [subprocess.Popen([*command, first, "--merge", second]), subprocess.Popen([*command, third])]
    assert [process.wait() for process in merges] == [0, 0]
    stored_rows = read_json(passages / "judgements.json")
    assert sorted(
        (row["judge"], row["snt_id"], row["output_id"], row["meaning"], row["fluency"]) for row in stored_rows
    ) == sorted(
        (row["judge"], row["snt_id"], row["output_id"], rate_row(row)["meaning"], rate_row(row)["fluency"])
        for judge_rows in rows_by_judge
        for row in judge_rows
    )
    assert {row["errors"] for row in stored_rows} == {"none", "A2, D2.1"}
    assert (
        "0 rows to judge" in run_cli("pool", runs, "--data", passages, "--sample", 6, "-o", tmp_path / "0.csv").stdout
    )

    # The third judge corrects one of the nine conflicts, and the earlier row stays.
    shared_row = next(row for row in rows_by_judge[2] if judge_counts[row["snt_id"], row["output_id"]] == 3)
    output = merge_sheet_rows(passages, [shared_row | {"judge": "Judge3", "fluency": 5}]).stdout
    assert "0 new judgements, 1 corrected" in output
    assert "disagree on 8 predictions" in output
    assert read_json(passages / "judgements.json")[:-1] == stored_rows
    assert "The corrections stay" in run_cli("pool", "--merge", third, "--data", passages).stderr

    run_cli("pool", "--disagreements", "--data", passages, "-o", tmp_path / "open.xlsx")
    disputes = read_sheet(tmp_path / "open.xlsx")
    assert [row["judgements"] for row in disputes] == ["fluency: 5 (judge1), 5 (judge2), 2 (judge3)"] * 8
    fill_workbook(tmp_path / "open.xlsx", lambda row: {"fluency": 4})
    assert "disagree" not in run_cli("pool", "--merge", tmp_path / "open.xlsx", "--data", passages).stdout
    assert len(read_json(passages / "judgements.json")) == len(stored_rows) + 1 + 8

    scores = [compute_judge_means(passages, run) for run in sorted(runs.iterdir())]
    assert [means["meaning"] for means in scores] == [(fifths, 6) for fifths in range(1, 6)]
    assert [means["errors"].mean for means in scores] == [1, 1, 1, 1, 0]
    agreement = json.loads(run_cli("agreement", runs, "--data", passages, "--json").stdout)
    assert list(agreement["alpha"]) == ASPECTS
    assert (agreement["alpha"]["meaning"], agreement["alpha"]["simplicity"]) == (1, None)
    assert agreement["alpha"]["fluency"] < 0
    assert agreement["aspects"]["fluency"] == {"scale": "ordinal", "judges": 3, "answers": 30, "shared_answers": 9}
    by_item, by_run = agreement["correlations"]["meaning"]["compression"].values()
    assert (by_item["n"], by_run["n"], by_run["spearman"]) == (30, 5, pytest.approx(1))


def test_workbook_has_dropdowns_and_instructions(passages, runs):
    workbook = openpyxl.load_workbook(write_judge_sheets(runs, passages, "pool.xlsx")[0])
    table, instructions = workbook.worksheets
    choices_by_column = {
        str(validation.sqref)[0]: validation.formula1 for validation in table.data_validations.dataValidation
    }
    assert [cell.value for cell in table[1]] == ["snt_id", "output_id", "source", "output", "judge", *ASPECTS]
    assert choices_by_column["F"] == choices_by_column["G"] == choices_by_column["H"] == '"1,2,3,4,5"'
    assert choices_by_column["I"].startswith('"none,A1,')
    assert table.freeze_panes == "A2"
    assert table["C2"].alignment.wrap_text
    assert table.row_dimensions[2].height >= 15 * len(table["C2"].value) / table.column_dimensions["C"].width
    assert ("D2.1: Loss of Informative Content",) in instructions.iter_rows(min_col=2, values_only=True)


@pytest.mark.parametrize("task", ["simplification", "passage-simplification"])
def test_sample_is_seeded_and_contained_in_larger_sample(task, tmp_path):
    run_cli("baseline", "copy", "--task", task, "-o", tmp_path / "run.json")

    def sample_output_ids(name, *options):
        run_cli("pool", tmp_path / "run.json", "--task", task, "-o", tmp_path / name, *options)
        return [row["output_id"] for row in read_sheet(tmp_path / name)]

    first = sample_output_ids("a.csv", "--sample", 2)
    assert len(first) == 2
    assert first == sample_output_ids("b.csv", "--sample", 2) != sample_output_ids("c.csv", "--sample", 2, "--seed", 1)
    assert set(first) < set(sample_output_ids("d.csv", "--sample", 3))


def test_sheet_is_independent_of_run_order(passages, runs, tmp_path):
    files = sorted(runs.iterdir())
    run_cli("pool", *files, "--data", passages, "-o", tmp_path / "a.csv")
    run_cli("pool", *files[::-1], "--data", passages, "-o", tmp_path / "b.csv")
    assert (tmp_path / "a.csv").read_bytes() == (tmp_path / "b.csv").read_bytes()
    assert len({rate_row(row)["meaning"] for row in read_sheet(tmp_path / "a.csv")[::5]}) > 1


def test_pool_writes_no_judge_sheet_if_one_output_file_already_exists(passages, runs, tmp_path):
    (tmp_path / "pool-b.csv").write_text("filled")
    run_cli("pool", runs, "--data", passages, "--judges", "a,b", "-o", tmp_path / "pool.csv", exit_code=2)
    assert [path.read_text() for path in tmp_path.glob("pool*")] == ["filled"]


def test_custom_judging_aspects_survive_forced_import_and_apply_to_sheets(passages, runs, tmp_path):
    aspects = ["meaning", {"name": "trust", "scale": [0, 100]}, {"name": "usable", "scale": "yes-no"}]
    edit_yaml(passages / "collection.yaml", lambda settings: settings.update(judging={"aspects": aspects}))
    task = ["--task", "passage-simplification", "--sources", passages / "sources.json"]
    run_cli("import", "files", *task, "--title", "New", "-o", passages, "--force")
    row = read_sheet(write_judge_sheets(runs, passages, "pool.csv")[0])[0]
    assert list(row)[-3:] == ["meaning", "trust", "usable"]
    assert "from 0 to 100" in merge_sheet_rows(passages, [row | {"trust": 101}], exit_code=2).stderr
    merge_sheet_rows(passages, [row | {"trust": 80, "usable": "No"}])
    assert read_json(passages / "judgements.json")[0].items() >= {"trust": 80, "usable": False}.items()


@pytest.mark.parametrize(
    ("aspect", "expected"),
    [
        ("meening", "did you mean meaning"),
        ({"name": "output", "scale": [1, 3]}, "already the name of a column"),
        ({"name": "a", "scale": [5, 1]}, "the lowest grade and then"),
        ({"name": "a", "scale": "1-5"}, "must be yes-no"),
        ({"name": "a", "scale": {"too long": "x"}}, "one word"),
    ],
)
def test_pool_rejects_invalid_judging_aspect_in_collection_yaml(passages, runs, tmp_path, aspect, expected):
    edit_yaml(passages / "collection.yaml", lambda settings: settings.update(judging={"aspects": [aspect]}))
    assert expected in run_cli("pool", runs, "--data", passages, "-o", tmp_path / "a.csv", exit_code=2).stderr


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({"errors": "A1, none"}, "or any of A1"),
        ({"errors": "D1"}, "or any of A1"),
        ({"meaning": "4,5"}, "from 1 to 5"),
        ({"source": "Quite another text."}, "another collection"),
    ],
)
def test_merge_rejects_sheet_with_invalid_rating_and_stores_nothing(passages, runs, change, expected):
    row = read_sheet(write_judge_sheets(runs, passages, "pool.csv")[0])[0]
    assert expected in merge_sheet_rows(passages, [row | {"fluency": 3} | change], exit_code=2).stderr
    assert not (passages / "judgements.json").exists()


def build_term_row(judge, **judgement):
    return {"snt_id": "s2", "term": "soil", "judge": judge, **judgement}


def read_reference(data, name="soil"):
    (row,) = [row for row in read_json(data / "references.json") if row["term"] == name]
    return {field: value for field, value in row.items() if field not in ("snt_id", "term")}


@pytest.mark.parametrize(
    ("rule", "judgements", "expected"),
    [
        ("median", [{"difficulty": grade} for grade in (0, 1, 2)], {"limits_ok": True, "difficulty": 1}),
        ("median", [{"difficulty": grade} for grade in (1, 2)], {"limits_ok": True, "difficulty": 1}),
        ("majority", [{"difficulty": grade} for grade in (0, 1, 2)], {"limits_ok": True, "difficulty": 0}),
        (
            "median",
            [{"corrected": "Soil salinity"}, {"difficulty": 1}, {"limits_ok": "y"}],
            {"limits_ok": True, "difficulty": 1},
        ),
        (
            "median",
            [{"corrected": "Soil salinity"}, {"limits_ok": "y"}],
            {"limits_ok": False, "corrected": "soil salinity"},
        ),
    ],
)
def test_aggregation_is_independent_of_merge_order(terms, tmp_path, rule, judgements, expected):
    edit_yaml(terms / "collection.yaml", lambda settings: settings.update(judging={"settle": rule}))
    for index, order in enumerate(permutations(zip(JUDGES, judgements, strict=False))):
        data = shutil.copytree(terms, tmp_path / str(index))
        for judge, judgement in order:
            merge_sheet_rows(data, [build_term_row(judge, **judgement)])
        assert read_reference(data) == expected


def test_merge_keeps_corrected_term_after_new_difficulty_and_removes_it_after_limits_ok_yes(terms):
    merge_sheet_rows(terms, [build_term_row("judge1", corrected="soil salinity")])
    merge_sheet_rows(terms, [build_term_row("judge1", difficulty=2)])
    assert read_reference(terms) == {"limits_ok": False, "corrected": "soil salinity", "difficulty": 2}
    merge_sheet_rows(terms, [build_term_row("judge1", limits_ok="yes")])
    assert read_reference(terms) == {"limits_ok": True, "difficulty": 2}


def test_merge_assigns_row_without_judge_to_judge_option_or_only_judge_of_sheet(terms):
    other = {"snt_id": "s1", "term": "feeds", "difficulty": 0}
    assert (
        "if the sheet has several judges"
        in merge_sheet_rows(
            terms, [build_term_row("a", difficulty=1), build_term_row("b", difficulty=1), other], exit_code=2
        ).stderr
    )
    assert (
        "--judge applies only to rows"
        in merge_sheet_rows(terms, [build_term_row("a", difficulty=1)], "--judge", "b", exit_code=2).stderr
    )
    assert (
        "one judgement by each judge"
        in merge_sheet_rows(
            terms, [build_term_row("a", difficulty=1), build_term_row("a", difficulty=2)], exit_code=2
        ).stderr
    )
    merge_sheet_rows(terms, [build_term_row("a", difficulty=1), other])
    merge_sheet_rows(terms, [other], "--judge", "b")
    assert [row["judge"] for row in read_json(terms / "judgements.json")] == ["a", "a", "b"]


def test_merge_preserves_manual_edit_of_references_json_as_adjudication(terms):
    merge_sheet_rows(terms, [build_term_row("judge1", difficulty=1)])
    *others, edited = read_json(terms / "references.json")
    write_json(terms / "references.json", [*others, edited | {"difficulty": 2}])
    assert "adjudicator's judgement" in merge_sheet_rows(terms, [build_term_row("judge2", difficulty=1)]).stderr
    assert read_reference(terms)["difficulty"] == 2


def test_merge_with_output_option_writes_references_and_judgements_outside_collection(terms, tmp_path):
    before = (terms / "references.json").read_bytes()
    merge_sheet_rows(terms, [build_term_row("judge1", difficulty=1)], "-o", tmp_path / "new.json")
    assert read_json(tmp_path / "new.json")[:-1] == json.loads(before)
    assert read_json(tmp_path / "new-judgements.json")[0]["judge"] == "judge1"
    assert (terms / "references.json").read_bytes() == before


def test_format_1_references_load_and_can_be_corrected(terms):
    run = [
        {"snt_id": snt_id, "term": name, "difficulty": 1}
        for snt_id, name in [("s1", "lithium battery"), ("s2", "barley"), ("s2", "soil")]
    ]
    scores = score(run, terms).scores
    assert [scores[key] for key in ("graded_f1", "f1", "recall")] == [0.25, 0.5, 0.4]  # as 0.1.0 gave them
    before = read_json(terms / "references.json")
    barley = {"snt_id": "s2", "term": "barley", "difficulty": 1}
    assert "--judge" in merge_sheet_rows(terms, [barley], exit_code=2).stderr
    merge_sheet_rows(terms, [barley], "--judge", "adjudicator")
    assert read_json(terms / "references.json") == [*before[:3], barley | {"limits_ok": True}, before[4]]
    assert [(row.get("judge"), row["difficulty"]) for row in read_json(terms / "judgements.json")] == [
        (None, 0),
        ("adjudicator", 1),
    ]


def test_format_1_judged_definitions_load(released_collections, tmp_path):
    data = released_collections / "definitions"
    before = read_json(data / "judgements.json")
    run = write_json(tmp_path / "run.json", before[1:])
    assert compute_judge_means(data, run) == {"correct": (0, 1)}
    assert "0 rows to judge" in run_cli("pool", run, "--data", data, "-o", tmp_path / "a.csv").stdout
    assert "2 rows to judge" in run_cli("pool", run, "--data", data, "--again", "-o", tmp_path / "b.csv").stdout
    merge_sheet_rows(data, before, "--judge", "judge2")
    assert read_json(data / "judgements.json")[:2] == before
    assert json.loads(run_cli("agreement", "--data", data, "--json").stdout)["alpha"]["correct"] == 1


@pytest.mark.full
@pytest.mark.parametrize(
    ("task", "judgement"),
    [("term-spotting", {"term": "a", "difficulty": 1}), ("passage-simplification", {"output": "quokka", "meaning": 1})],
)
def test_bundle_contains_no_judgements_or_judge_names(project, tmp_path, task, judgement):
    for split in ("train", "dev", "test"):
        snt_id = read_json(DEMO_DATA / task / split / "references.json")[0]["snt_id"]
        sheet = write_json(tmp_path / "sheet.json", [{"snt_id": snt_id, "judge": "quokka", **judgement}])
        run_cli("pool", "--merge", sheet, "--data", project / "reference_data" / task / split)
    edit_yaml(project / "competition.yaml", lambda settings: settings["phases"][1].update(references="uploaded"))
    run_cli("bundle", "--settings", project / "competition.yaml", "--task", task, "-o", tmp_path / "dist")
    files = read_zip_recursively((tmp_path / "dist" / f"{task}.zip").read_bytes())
    assert any(name.endswith("references.json") for name in files)
    assert [name for name, content in files.items() if b"quokka" in content or "judgements.json" in name] == []
