"""Tests of the lexical simplification task."""

import csv
import math
import unicodedata

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from simpletext_bench import InvalidRunError, Scorer, load_collection, score
from tests.helpers import run_cli, write_zip

GOLD = [
    ['[1] Dijo "es árido", sí.', "árido", "seco", "seco", "estéril", "árido", "Yermo"],
    ["Fue un óbito.", "óbito", "muerte", "deceso", "muerte", "deceso", "fin"],
]
RUN = [[*GOLD[0][:2], "árido", "yermo", "estéril", "estéril", "seco"], [*GOLD[1][:2], "deceso"]]


def build_substitution_rows(lines):
    return [
        {"sentence": sentence, "complex_word": word, "substitutes": substitutes}
        for sentence, word, *substitutes in lines
    ]


def score_run(run):
    return score(
        run,
        load_collection(
            task="lexical-simplification",
            sources=build_substitution_rows(GOLD),
            references=build_substitution_rows(GOLD),
        ),
    )


def load_tsar_collection(shared, language):
    sources, gold = (shared / f"data/tsar2022/tsar2022_{language}_test_{kind}.tsv" for kind in ("none", "gold"))
    return load_collection(task="lexical-simplification", sources=sources, references=gold, language=language)


def test_scores_match_manual_calculation():
    """The first item has yermo, estéril and seco, against three gold words. The second has one top word."""
    expected = {
        **{"acc_at_1": 1 / 2, "acc_at_2_top1": 1 / 2, "acc_at_3_top1": 1, "potential_at_2": 1},
        **{"map_at_3": ((1 / 2 + 2 / 3) / 3 + 1 / 3) / 2, "precision_at_5": (2 / 3 + 1) / 2, "recall_at_2": 1 / 3},
        **{"sg_potential": 1, "sg_precision": 3 / 4, "sg_recall": 3 / 6, "sg_f1": 6 / 10},
        **{"pipeline_precision": 1, "pipeline_accuracy": 1 / 2, "pipeline_changed": 1 / 2},
    }
    assert {key: score_run(build_substitution_rows(RUN)).scores[key] for key in expected} == pytest.approx(expected)


def test_tsar_runs_match_published_results(shared):
    runs = sorted((shared / "data/tsar2022/runs").iterdir())
    assert len(runs) == 8
    for run in runs:
        language, team, run_number = run.stem.split("_")[2:]
        with (shared / f"data/tsar2022/results/TSAR2022_test_results_extended_{language}.csv").open() as file:
            (row,) = (
                row
                for row in csv.DictReader(file)
                if (row.pop("Team"), row.pop("Run"), row.pop("Lang")) == (team, run_number, language)
            )
        expected = {
            name.lower().replace("@top", "_top").replace("@", "_at_"): float(value) for name, value in row.items()
        }
        result = score(run, load_tsar_collection(shared, language))
        assert len(expected) == 51
        for view in (result.scores, result.published):
            assert {key: math.floor(view[key] * 10_000 + 1e-6) / 10_000 for key in expected} == expected, run.name


def test_single_correct_row_scores_low_except_in_published_view(shared, tmp_path):
    first_line = (shared / "data/tsar2022/tsar2022_en_test_gold.tsv").read_text(encoding="utf-8").splitlines()[0]
    (tmp_path / "run.tsv").write_text(first_line, encoding="utf-8")
    result = score(tmp_path / "run.tsv", load_tsar_collection(shared, "en"))
    assert result.scores["acc_at_1"] == pytest.approx(1 / 373)
    assert (result.published["acc_at_1"], result.published["count"], result.warnings) == (1, 1, [])


def test_alexsis_import_reports_published_counts(shared, tmp_path):
    stderr = run_cli("import", "alexsis", "--from", shared / "data/alexsis", "-o", tmp_path).stderr
    assert "381 items with 9,524 substitutes, 3,918 of them distinct" in stderr
    assert len(load_collection(tmp_path / "lexical-simplification/test").judged_ids) == 381


@given(
    st.lists(
        st.lists(st.sampled_from(["seco", "muerte", "árido", "óbito", "otro"]), max_size=3), min_size=2, max_size=2
    ).filter(any)
)
def test_pipeline_precision_minus_accuracy_equals_unchanged_proportion(candidates):
    result = score_run(
        build_substitution_rows([*gold[:2], *words] for gold, words in zip(GOLD, candidates, strict=True) if words)
    )
    for view in (result.scores, result.published):
        assert view["pipeline_precision"] - view["pipeline_accuracy"] == pytest.approx(1 - view["pipeline_changed"])


TSV = "".join("\t".join(line) + "\n" for line in RUN)
SHEET = pd.DataFrame([dict(enumerate(line)) for line in RUN])
RUN_FILE_VARIANTS = {
    "plain": TSV,
    "decomposed accents": unicodedata.normalize("NFD", TSV),
    "title, empty cells and crlf": "My run\n\n" + TSV.replace("\n", "\t\t\r\n"),
    "header": "sentence\tcomplex_word\tsubstitutes\n" + SHEET.to_csv(sep="\t", header=False, index=False),
    "header and no quoting": "Sentence\tComplex word\tsub 1\tsub 2\n" + TSV,
    "every cell quoted": SHEET.to_csv(sep="\t", header=False, index=False, quoting=csv.QUOTE_ALL),
    "a named column among the substitutes": "sentence\tcomplex_word\trun_id\ts1\n"
    + "".join("\t".join([*line[:2], "a_b_c", *line[2:]]) + "\n" for line in RUN),
    "lists in cells": pd.DataFrame(build_substitution_rows(RUN)).to_csv(),
    **{f"spreadsheet with {sep!r}": SHEET.to_csv(sep=sep, header=False, index=False) for sep in "\t,;"},
}


@pytest.mark.parametrize("variant", RUN_FILE_VARIANTS)
def test_run_file_variants_score_equally(tmp_path, variant):
    run = write_zip(tmp_path / "run.zip", {"run.txt": RUN_FILE_VARIANTS[variant], "README.md": "Our run.\n"})
    assert score_run(run).scores == score_run(build_substitution_rows(RUN)).scores


def test_comma_joined_substitutes_are_rejected():
    with pytest.raises(InvalidRunError, match="must be a list, or one word per cell"):
        score_run(build_substitution_rows([*line[:2], ", ".join(line[2:])] for line in GOLD))


def test_run_without_substitutes_is_rejected():
    with pytest.raises(InvalidRunError, match="`substitutes` is empty in every row"):
        score_run(build_substitution_rows(line[:2] for line in GOLD))


MLSP_GOLD = [
    {
        "sentence": "The tumour was benign.",
        "complex_word": "benign",
        "substitutes": [*["benign"] * 3, *["harmless"] * 2, "mild"],
    },
    {"sentence": "Pain abated quickly.", "complex_word": "abated", "substitutes": ["eased", "eased", "fell", "abated"]},
]


def score_mlsp_run(gold, keep_complex_word):
    candidates = [["benign", "harmless", "safe"], ["fell", "eased"]]
    run = [row | {"substitutes": words} for row, words in zip(MLSP_GOLD, candidates, strict=True)]
    collection = load_collection(task="lexical-simplification", sources=gold, references=gold)
    return Scorer(collection, options={"substitutes.keep_complex_word": keep_complex_word}).score(run)


@pytest.mark.parametrize(
    ("keep_complex_word", "expected"), [(False, [0.5, 1, 0.5, 1, 0.75]), (True, [0, 0.5, 0.5, 1, 0.5])]
)
def test_keep_complex_word_selects_tsar_or_mlsp_scores(keep_complex_word, expected):
    """The values are recorded from ls_evaluate.py of MLSP2024/MLSP_Data at 83c5494."""
    result = score_mlsp_run(MLSP_GOLD, keep_complex_word)
    keys = ["acc_at_1_top1", "acc_at_2_top1", "map_at_3", "potential_at_1", "recall_at_3"]
    assert [result.scores[key] for key in keys] == expected
    assert ("keep_complex_word" in result.signature) == keep_complex_word


@pytest.mark.parametrize("keep_complex_word", [False, True])
def test_signature_covers_votes_for_complex_word_only_if_it_is_kept(keep_complex_word):
    other_gold = [MLSP_GOLD[0] | {"substitutes": MLSP_GOLD[0]["substitutes"][1:]}, MLSP_GOLD[1]]
    first, second = (score_mlsp_run(gold, keep_complex_word).signature for gold in (MLSP_GOLD, other_gold))
    assert (first != second) == keep_complex_word
