"""Tests of simplification collections in several languages."""

import csv
from statistics import mean

import pytest

from simpletext_bench import InputError, InvalidRunError, Scorer, baseline, load_collection, score
from simpletext_bench.datasets.storage import serialize_collection
from simpletext_bench.scoring.resampling import (
    compute_bootstrap_intervals,
    compute_paired_p_values,
    find_statistics_for_score,
    group_by_document,
)
from simpletext_bench.scoring.validation import validate_run
from tests.helpers import DEMO_DATA, read_json, run_cli, write_json

DATA_DIRECTORY = DEMO_DATA / "multilingual/dev"
SOURCES, REFERENCES = read_json(DATA_DIRECTORY / "sources.json"), read_json(DATA_DIRECTORY / "references.json")
LANGUAGES = ["en", "es", "zh"]
RUN = [
    {"pair_id": row["pair_id"], "language": row["language"], "prediction": row["simple_auto"][: 30 + 9 * index]}
    for index, row in enumerate(REFERENCES)
]


def build_collection(sources=SOURCES, references=REFERENCES, **options):
    return load_collection(task="simplification", sources=sources, references=references, **options)


def filter_by_language(language, rows):
    return [row for row in rows if row["language"] == language]


def remove_language_field(rows):
    return [{field: value for field, value in row.items() if field != "language"} for row in rows]


def compute_scores(run, collection):
    return Scorer(collection, ["sari", "bleu"]).score(run).scores


def test_per_language_scores_match_monolingual_scores_and_average_to_main_keys():
    multilingual_scores = score(RUN, build_collection()).scores
    for language in LANGUAGES:
        sources, references, run = (
            remove_language_field(filter_by_language(language, rows)) for rows in (SOURCES, REFERENCES, RUN)
        )
        monolingual = score(run, build_collection(sources, references, language=language)).scores
        language_scores = {
            key.removeprefix(f"{language}_"): value
            for key, value in multilingual_scores.items()
            if key.startswith(f"{language}_")
        }
        assert language_scores | {"coverage": 1} == monolingual
    for key in ("sari", "bleu", "compression"):
        assert multilingual_scores[key] == pytest.approx(
            mean(multilingual_scores[f"{language}_{key}"] for language in LANGUAGES)
        )
    assert not multilingual_scores.keys() & {"fkgl", "reading_ease", "lexical_complexity"}


def test_mean_weights_languages_equally():
    actual = compute_scores(
        RUN,
        build_collection(references=[*filter_by_language("es", REFERENCES), filter_by_language("zh", REFERENCES)[0]]),
    )
    assert actual["sari"] == pytest.approx((actual["es_sari"] + actual["zh_sari"]) / 2)
    assert "en_sari" not in actual


def test_omitted_language_is_scored_as_unchanged():
    result, copied = (
        score(filter_by_language("es", RUN), build_collection()),
        compute_scores(baseline("copy", build_collection()), build_collection()),
    )
    assert result.scores["sari"] == pytest.approx(
        (result.scores["es_sari"] + copied["en_sari"] + copied["zh_sari"]) / 3
    )
    assert (result.published["sari"], result.published["count"]) == (result.scores["es_sari"], 3)
    assert result.scores["coverage"] == pytest.approx(1 / 3)


def test_score_keys_have_no_language_prefix_if_references_have_one_language():
    expected = compute_scores(RUN, build_collection())["zh_sari"]
    assert compute_scores(RUN, build_collection(references=filter_by_language("zh", REFERENCES)))["sari"] == expected
    monolingual = build_collection(
        filter_by_language("zh", SOURCES), remove_language_field(filter_by_language("zh", REFERENCES))
    )
    assert (
        compute_scores(RUN, monolingual)["sari"]
        == compute_scores(remove_language_field(filter_by_language("zh", RUN)), monolingual)["sari"]
        == expected
    )


def test_language_is_required_only_for_id_with_several_languages():
    with pytest.raises(InvalidRunError, match=r"`language`.*en, es.* zh.*no value"):
        score(remove_language_field(RUN), build_collection())
    sources, references, run = (
        [row | {"pair_id": row["pair_id"] + row["language"]} for row in rows] for rows in (SOURCES, REFERENCES, RUN)
    )
    assert compute_scores(
        remove_language_field(run), build_collection(sources, remove_language_field(references))
    ) == compute_scores(RUN, build_collection())


@pytest.mark.parametrize("language", ["Spanish", "es.", "ｅｓ"])
def test_run_with_invalid_language_code_is_rejected(language):
    run = [row | {"language": row["language"].replace("es", language)} for row in RUN]
    with pytest.raises(InvalidRunError, match=f'got "{language}"'):
        score(run, build_collection())


def test_language_codes_match_regardless_of_case_and_separator():
    sources = [row | {"language": row["language"].replace("zh", "zh_HANS")} for row in SOURCES]
    run = [row | {"language": row["language"].upper()} for row in RUN]
    assert (
        compute_scores(run, build_collection(sources))["zh_hans_sari"]
        == compute_scores(RUN, build_collection())["zh_sari"]
    )


@pytest.mark.parametrize(
    ("language", "message"), [("Spanish", 'row 1: `language` must be a code.*got "Spanish"'), (None, "in every row or")]
)
def test_sources_require_language_code_in_every_row(language, message):
    with pytest.raises(InputError, match=message):
        build_collection([SOURCES[0] | {"language": language}, *SOURCES[1:]])


def test_script_mismatch_with_language_is_rejected():
    sources = [row | {"language": row["language"].replace("zh", "de")} for row in SOURCES]
    with pytest.raises(InputError, match=r'Han script.*"de".*field `language`'):
        Scorer(build_collection(sources, filter_by_language("es", REFERENCES)))


def test_language_without_simple_auto_references_is_scored_on_simple_original():
    references = filter_by_language("en", REFERENCES) + [
        {"pair_id": row["pair_id"], "language": "zh", "simple_original": row["simple_auto"]}
        for row in filter_by_language("zh", REFERENCES)
    ]
    actual = compute_scores(RUN, build_collection(references=references))
    assert (
        actual["zh_sari"]
        == actual["original_zh_sari"]
        == actual["original_sari"]
        == compute_scores(RUN, build_collection())["zh_sari"]
    )


def test_collection_without_references_declares_per_language_scores():
    columns = Scorer(build_collection(references=None)).columns
    leaderboard_keys = {score_spec.key for score_spec in columns if score_spec.on_leaderboard}
    assert {score_spec.key for score_spec in columns} >= score(RUN, build_collection()).scores.keys()
    assert {key for key in leaderboard_keys if "zh_" in key} == {"zh_sari", "zh_bleu"}


def test_resampling_groups_translations_by_document():
    collection = build_collection()
    scorer = Scorer(collection, ["sari"])
    views = [scorer.compute_statistics(validate_run(run, collection)) for run in (RUN, baseline("copy", collection))]
    tables = [
        find_statistics_for_score("sari", group_by_document(view.scores, collection.indexed_sources.documents))
        for view in views
    ]
    assert tables[0].documents == ["DEMO104", "DEMO105", "DEMO106"]
    low, high = compute_bootstrap_intervals(tables[:1])["sari"]
    assert low < scorer.score(RUN).scores["sari"] < high
    # Of the eight ways to swap three documents, two are as far apart as the runs.
    assert compute_paired_p_values("sari", tables, [(0, 1), (0, 0)]) == pytest.approx([2 / 8, 1], abs=0.02)


def test_document_level_collection_round_trips_through_storage(tmp_path):
    for name, content in serialize_collection(build_collection().with_level("document")).items():
        (tmp_path / name).write_bytes(content)
    assert compute_scores(RUN, load_collection(tmp_path)) == compute_scores(RUN, build_collection())


def test_score_and_compare_commands_report_each_language(tmp_path):
    run, items, report = write_json(tmp_path / "run.json", RUN), tmp_path / "items.csv", tmp_path / "report.html"
    run_cli("score", run, "--data", DATA_DIRECTORY, "--items", items, "--report", report)
    row = list(csv.DictReader(items.read_text(encoding="utf-8-sig").splitlines()))[1]
    assert (row["pair_id"], row["language"], row["sari"], row["zh_sari"]) == ("DEMO104", "es", row["es_sari"], "")
    assert "Readability against the source (es)" in report.read_text(encoding="utf-8")
    copy = write_json(tmp_path / "copy.json", baseline("copy", DATA_DIRECTORY))
    run_cli("compare", run, copy, "--data", DATA_DIRECTORY, "--primary", "zh_sari", "-o", tmp_path / "tables")
    assert "es_sari" in (tmp_path / "tables/results.csv").read_text(encoding="utf-8")
