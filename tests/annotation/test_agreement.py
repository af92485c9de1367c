"""Agreement on random or model-labelled ratings, and on the human ratings of ASSET and Simplicity-DA."""

import csv
import json
import shutil
from collections import defaultdict

import numpy as np
import pytest

from simpletext_bench import score
from simpletext_bench.annotation.coefficients import (
    compute_krippendorff_alpha,
)
from tests.annotation.sheets import merge_sheet_rows, read_sheet, save_as_csv
from tests.helpers import DEMO_DATA, read_json, run_cli, write_json

GRADES = {"a": [1, 2, 3, 3, 5, 4], "b": [1, 3, 3, 2, 5, None], "c": [None, 2, 4, 3, 5, 2]}
WIDE_ROWS = [
    {"item": item, "judge": judge, "ease": grade}
    for judge, grades in GRADES.items()
    for item, grade in enumerate(grades)
]


def run_agreement(*arguments):
    return json.loads(run_cli("agreement", *arguments, "--json").stdout)


def test_wide_and_long_tables_give_equal_agreement(tmp_path):
    wide = run_agreement("--ratings", save_as_csv(tmp_path / "wide.csv", WIDE_ROWS))
    long = [
        {
            "Sentence No": row["item"],
            "Rater": row["judge"],
            "What": "Ease",
            "Mark": f"{row['ease']},0" if row["ease"] else "NA",
        }
        for row in WIDE_ROWS
    ]
    columns = ["--column", "item=Sentence No", "--column", "aspect=What", "--column", "rating=Mark"]
    assert run_agreement("--ratings", save_as_csv(tmp_path / "long.csv", long), *columns) == wide
    assert wide["aspects"] == {"ease": {"scale": "ordinal", "judges": 3, "answers": 6, "shared_answers": 6}}
    assert [pair["answers"] for pair in wide["kappa"]["ease"]] == [5, 5, 4]
    units = [[grade for grade in unit if grade] for unit in zip(*GRADES.values(), strict=True)]
    assert wide["alpha"] == {"ease": compute_krippendorff_alpha(units, "ordinal")}
    assert run_agreement("--ratings", tmp_path / "wide.csv", "--scale", "nominal")["alpha"] == {
        "ease": compute_krippendorff_alpha(units, "nominal")
    }


@pytest.mark.parametrize(
    ("row", "options", "expected"),
    [
        (
            {"item": 9, "judge": "a", "ease": "3?"},
            [],
            'line 20: `ease` must be a number, or labels that --levels lists from lowest to highest, got "3?"',
        ),
        ({"item": 0, "judge": "a", "ease": 2, "round": "second"}, [], "They differ in round"),
        ({}, ["--column", "judge=Who"], 'No column "who" for --column'),
        ({}, ["--column", "jugde=ease"], "did you mean judge"),
        ({}, ["--where", "judge=z"], "no row whose judge"),
        ({}, ["--where", "judge=a"], "No prediction has two judges"),
        ({}, ["--aspects", "eas"], "did you mean ease"),
    ],
)
def test_agreement_rejects_invalid_ratings_csv_or_option(tmp_path, row, options, expected):
    table = save_as_csv(tmp_path / "ratings.csv", [*WIDE_ROWS, row])
    assert expected in run_cli("agreement", "--ratings", table, *options, exit_code=2).stderr


def test_agreement_correlates_ratings_with_per_item_sari_of_rated_texts(passages, runs, tmp_path):
    """Ratings that equal the items' SARI correlate perfectly with it, however the rated texts are located."""
    sources = {row["snt_id"]: row["source_snt"] for row in read_json(passages / "sources.json")}
    rated_rows = []
    for run in runs.iterdir():
        outputs = {row["snt_id"]: row["simplified_snt"] for row in read_json(run)}
        for item in score(run, passages).items:
            rated_rows.append(
                {"item": item["snt_id"], "run": run.stem, "text": outputs[item["snt_id"]], "ease": item["sari"]}
            )
    ids = list(dict.fromkeys(row["item"] for row in rated_rows))
    shifted_rows = [
        row | {"item": ids[ids.index(row["item"]) - 1], "original": sources[row["item"]].upper()} for row in rated_rows
    ]
    table, shifted_table = save_as_csv(tmp_path / "a.csv", rated_rows), save_as_csv(tmp_path / "b.csv", shifted_rows)
    data, texts = ["--data", passages, "--ratings"], ["--column", "output=text"]
    for arguments in (
        [*data, table, *texts],
        [runs, *data, table],
        [*data, shifted_table, *texts, "--column", "source=original"],
    ):
        actual = run_agreement(*arguments)["correlations"]["ease"]["sari"]
        assert (actual["by_item"]["n"], actual["by_item"]["pearson"]) == (len(rated_rows), pytest.approx(1))
        assert actual["by_run"]["n"] == 5
    assert (
        "the ids may differ from the collection's"
        in run_cli("agreement", *data, shifted_table, *texts, exit_code=2).stderr
    )


def test_agreement_correlates_per_language_score_only_with_ratings_in_that_language(tmp_path):
    data = shutil.copytree(DEMO_DATA / "multilingual/dev", tmp_path / "dev")
    sources = read_json(data / "sources.json")
    for tenths in (3, 6, 9):
        rows = [row | {"prediction": row["complex"][: len(row["complex"]) * tenths // 10]} for row in sources]
        write_json(tmp_path / f"runs/{tenths}.json", rows)
    run_cli("pool", tmp_path / "runs", "--data", data, "--judged-only", "-o", tmp_path / "pool.csv")
    rows = read_sheet(tmp_path / "pool.csv")
    merge_sheet_rows(
        data, [row | {"meaning": round(5 * len(row["output"]) / len(row["source"]) + 0.01)} for row in rows]
    )
    actual = run_agreement(tmp_path / "runs", "--data", data)["correlations"]["meaning"]
    assert actual["compression"]["by_item"]["n"] == len(rows)
    assert actual["es_compression"]["by_item"]["n"] == sum(row["pair_id"].endswith("[es]") for row in rows)
    assert actual["es_compression"]["by_item"]["pearson"] > 0.9


def test_alpha_and_kappa_on_asset_ratings_match_libraries(shared):
    import krippendorff
    from sklearn.metrics import cohen_kappa_score

    path, grades = shared / "data/asset-ratings/human_ratings.csv", defaultdict(lambda: defaultdict(dict))
    with path.open(encoding="utf-8") as file:
        for row in csv.DictReader(file):
            grades[row["aspect"]][row["worker_id"]][row["original_sentence_id"]] = int(row["rating"])
    actual = run_agreement("--ratings", path, "--column", "item=original_sentence_id")
    assert actual["alpha"].keys() == {"meaning", "fluency", "simplicity"}
    for aspect, judges in grades.items():
        items = sorted(set().union(*judges.values()))
        matrix = [[judge_grades.get(item, np.nan) for item in items] for judge_grades in judges.values()]
        assert actual["alpha"][aspect] == pytest.approx(krippendorff.alpha(matrix, level_of_measurement="ordinal"))
        pairs = [pair for pair in actual["kappa"][aspect] if pair["kappa"] is not None]
        assert len(pairs) > 100
        for pair in pairs[::5]:
            first, second = (judges[judge] for judge in pair["judges"])
            paired_grades = list(
                zip(*((first[item], second[item]) for item in first.keys() & second.keys()), strict=True)
            )
            assert pair["kappa"] == pytest.approx(cohen_kappa_score(*paired_grades, labels=range(101)))
            assert pair["weighted_kappa"] == pytest.approx(
                cohen_kappa_score(*paired_grades, labels=range(101), weights="quadratic")
            )


def test_simplicity_da_gives_published_correlations(shared):
    directory = shared / "data/simplicity-da"
    tables = ["--ratings", directory / "simplicity_DA.csv", "--scores", directory / "metrics_simplicity_DA.csv"]
    tables += ["--column", "item=sent_id", "--metrics", "bertscore_P,bertscore_F1,bleu,sari"]
    assert "They differ in test_set" in run_cli("agreement", *tables, exit_code=2).stderr
    actual = run_agreement(*tables, "--where", "test_set=asset")["correlations"]
    published = {
        "simplicity_zscore": [0.617, 0.573, 0.496, 0.359],
        "meaning_zscore": [0.701, 0.762, 0.610, 0.510],
        "fluency_zscore": [0.654, 0.632, 0.487, 0.333],
    }
    for aspect, values in published.items():
        assert [round(metric["by_item"]["pearson"], 3) for metric in actual[aspect].values()] == values
