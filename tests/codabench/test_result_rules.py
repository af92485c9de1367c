"""Tests of the `results` setting: its validation, and the teams and runs that it selects."""

import random

import pytest

import simpletext_bench as stb
from simpletext_bench.codabench.config import read_settings
from simpletext_bench.codabench.eligibility import EligibilityCriteria, load_eligible_runs
from simpletext_bench.codabench.run_selection import match_collected_runs
from simpletext_bench.comparison.batch import BatchScorer
from simpletext_bench.errors import InputError
from tests.codabench.result_lab import SUBTASK, Lab, Upload, build_invalid_run, build_sparse_run

RANKED, UNOFFICIAL, EXCLUDED = "ranked", "unofficial", "excluded"


@pytest.fixture
def lab(tmp_path):
    return Lab(tmp_path)


def get_teams(comparison):
    return [run.team for run in sorted(comparison.list_runs(), key=lambda run: run.origin.submission_id)]


@pytest.mark.parametrize(
    ("rules", "message"),
    [
        ({"teams": {"A": ["x"], "B": ["X"]}}, '"X" must be in one of `teams`, got "A" and "B"'),
        ({"teams": {"Uni A": ["x"], "uni-a": ["y"]}}, "spellings of one team"),
        ({"teams": {"A": None}}, "teams"),
        ({"exclude": {"run": None}}, "the reason for excluding the run"),
        ({"exclude": ["run"]}, "a mapping from each run to the reason"),
        ({"exclude": {1077: "Why"}, "accept_late": [1077]}, "both `exclude` and `accept_late`"),
        ({"exclude": {"Run": "Why"}, "unofficial": ["run"]}, "both `exclude` and `unofficial`"),
        ({"unofficial": [1.1]}, "in quotes"),
        ({"unofficial": [False]}, "in quotes"),
        ({"max_runs": 0}, "max_runs"),
        ({"select": "method"}, "`select` must be one of last, first, best, official"),
        ({"fact_sheet_columns": ["metod"]}, "did you mean method"),
        ({"primary": {"task12": "bleu"}}, "did you mean task11"),
        ({"phase": "Final"}, "`phase` must be one of Test"),
        ({"max_run": 3}, "unknown key"),
    ],
)
def test_read_settings_rejects_invalid_results(lab, rules, message):
    lab.write_rules(rules)
    with pytest.raises(InputError, match=message):
        read_settings(lab.settings_path)


def test_team_comes_from_run_entry_then_account_entry_then_fact_sheet_then_account(lab):
    lab.write_uploads(
        Upload("alpha1", "a_t_1", fact_sheet={"team": "Other"}),
        Upload("alpha1", "a_t_2"),
        Upload("alpha2", "a_t_3", fact_sheet={"team": " uni-alpha "}),
        Upload("beta1", "b_t_1", fact_sheet={"team": "Team Beta"}),
        Upload("beta2", "b_t_2", fact_sheet={"team": "TEAM_BETA"}, status="Failed"),
        Upload("gamma", "g_t_1", fact_sheet={"team": "-"}),
        Upload("delta", "d_t_1", fact_sheet={"team": "delta@planted.example"}),
        Upload("epsilon", "alpha1"),
    )
    comparison = lab.compare_runs({"teams": {"UniAlpha": ["Alpha1"], "Guests": ["A_T_2"]}}).comparison
    expected = ["UniAlpha", "Guests", "UniAlpha", "Team Beta", "Team Beta", "gamma", "delta", "epsilon"]
    assert get_teams(comparison) == expected
    assert any('"UniAlpha" has runs from the accounts "alpha1", "alpha2"' in notice for notice in comparison.notices)


@pytest.mark.parametrize(
    ("select", "expected"),
    [
        (None, [EXCLUDED, RANKED, RANKED]),
        ("last", [EXCLUDED, RANKED, RANKED]),
        ("first", [RANKED, RANKED, EXCLUDED]),
        ("best", [RANKED, EXCLUDED, RANKED]),
    ],
)
def test_limit_counts_only_valid_punctual_official_runs_across_accounts(lab, select, expected):
    def create_uncounted_uploads(suffix):
        return [
            Upload("alpha1", f"failed{suffix}", 12, status="Failed"),
            Upload("alpha1", "invalid", rows=build_invalid_run(f"invalid{suffix}")),
            Upload("alpha2", f"late{suffix}", 12, is_late=True),
            Upload("alpha2", "oracle", 12),
            Upload("alpha2", "extra", 12),
        ]

    counted_uploads = [Upload("alpha1", "one", 11), Upload("alpha2", "two", 4), Upload("alpha1", "three", 9)]
    lab.write_uploads(*create_uncounted_uploads(1), *counted_uploads, *create_uncounted_uploads(2))
    rules = {"teams": {"A": ["alpha1", "alpha2"]}, "exclude": {"oracle": "Why"}, "unofficial": ["extra"]}
    uncounted = [EXCLUDED] * 4 + [UNOFFICIAL]
    assert lab.get_statuses(rules | {"max_runs": 2, "select": select}) == uncounted + expected + uncounted


def test_official_primary_score_applies_unless_option_overrides_it(lab):
    lab.write_uploads(Upload("alpha", "run"))
    assert lab.compare_runs({"primary": {SUBTASK: "bleu"}}).comparison.primary.key == "bleu"
    assert lab.compare_runs({}).comparison.primary.key == "sari"
    lab.write_rules({"primary": {SUBTASK: "unknown"}})
    lab.run_compare("--primary", "sari")


@pytest.mark.parametrize(
    ("marks", "max_runs", "expected"),
    [
        ([True, False, None], 2, [RANKED, EXCLUDED, EXCLUDED]),
        (["true", "false", "false"], None, [RANKED, EXCLUDED, EXCLUDED]),
        ([True, True, False], 1, [EXCLUDED, RANKED, EXCLUDED]),
        ([False, False, False], 2, [EXCLUDED, RANKED, RANKED]),
    ],
)
def test_checkbox_selects_last_marked_runs_or_last_runs_if_none_is_marked(lab, marks, max_runs, expected):
    lab.write_uploads(*(Upload("alpha", f"run{i}", fact_sheet={"official": mark}) for i, mark in enumerate(marks)))
    assert lab.get_statuses({"select": "official", "max_runs": max_runs}) == expected


def test_superseded_runs_are_not_scored_but_counted_as_valid(lab, monkeypatch):
    lab.write_uploads(*(Upload("alpha", f"run{index}", index + 3) for index in range(4)))
    scored_ids, score_file = [], BatchScorer.score_file
    monkeypatch.setattr(
        BatchScorer, "score_file", lambda batch, file: scored_ids.append(file.submitted_id) or score_file(batch, file)
    )
    assert len(lab.compare_runs({"max_runs": 1}).comparison.valid_runs) == 4
    assert scored_ids == ["run3"]


def test_same_file_counts_once_towards_limit_but_same_run_id_counts_twice(lab):
    lab.write_uploads(*(Upload("alpha", "run", word_count) for word_count in (4, 5, 6, 6)))
    assert lab.get_statuses({"max_runs": 2}) == [EXCLUDED, RANKED, EXCLUDED, RANKED]


@pytest.mark.parametrize("name", ["Late_T_1", "Sheet name", 102, "102", 900])
def test_name_is_run_id_or_fact_sheet_name_or_submission_id_or_rerun_id(lab, name):
    lab.write_uploads(
        Upload("alpha", "102", is_late=True),
        Upload("beta", "late_t_1", fact_sheet={"run_id": "sheet name"}, is_late=True, rerun_id=900),
        Upload("gamma", "other"),
    )
    assert lab.get_statuses({"accept_late": [name]}) == [EXCLUDED, RANKED, RANKED]
    assert lab.get_statuses({"unofficial": [name]}) == [EXCLUDED, UNOFFICIAL, RANKED]


@pytest.mark.parametrize("rules", [{"exclude": {"run": "Why"}}, {"unofficial": ["run"]}, {"teams": {"A": ["run"]}}])
def test_run_id_of_two_teams_is_rejected_as_ambiguous(lab, rules):
    lab.write_uploads(Upload("alpha", "run"), Upload("beta", "run"))
    with pytest.raises(InputError, match='submission 101 of "alpha", submission 102 of "beta"'):
        lab.compare_runs(rules)


def test_run_id_of_two_teams_is_unambiguous_if_rule_affects_one(lab):
    lab.write_uploads(Upload("alpha", "run"), Upload("beta", "run", is_late=True))
    assert lab.get_statuses({"accept_late": ["run"]}) == [RANKED, RANKED]


def test_exclude_overrides_other_name_of_same_run(lab):
    lab.write_uploads(Upload("alpha", "run"), Upload("alpha", "run", 5))
    assert lab.get_statuses({"unofficial": ["run"], "exclude": {101: "Why"}}) == [EXCLUDED, UNOFFICIAL]


def test_matched_names_include_failed_and_invalid_runs(lab):
    lab.write_uploads(Upload("alpha", "failed", status="Failed"), Upload("beta", "", rows=build_invalid_run("invalid")))
    rules = {
        "teams": {"A": ["Alpha", "nobody"]},
        "exclude": {"failed": "Why", "other": "Why"},
        "unofficial": ["invalid"],
    }
    matched_names = lab.compare_runs(rules).comparison.matched_names
    unmatched_names = read_settings(lab.settings_path).results.list_unmatched_names(matched_names)
    assert unmatched_names == [("teams", "nobody"), ("exclude", "other")]


def test_unofficial_run_changes_no_rank_or_test(lab):
    lab.write_uploads(Upload("alpha", "one", 8), Upload("beta", "two", 7), Upload("gamma", "extra", 12))
    comparison = lab.compare_runs({"unofficial": ["extra"]}).comparison
    expected = lab.compare_runs({"exclude": {"extra": "Why"}}).comparison
    assert (comparison.runs, comparison.pairs) == (expected.runs, expected.pairs)
    (entry,) = comparison.unofficial
    assert entry.rank is None
    assert entry.interval[0] > comparison.get_primary_score(comparison.runs[0])


def test_withheld_best_run_does_not_reinstate_worse_run_for_participants(lab):
    lab.write_uploads(
        Upload("alpha", "", rows=build_sparse_run("sparse")), Upload("alpha", "poor", 1), Upload("beta", "b")
    )
    comparison, public_comparison = lab.compare_runs({"max_runs": 1, "select": "best"})
    assert {entry.name for entry in comparison.runs} == {"sparse", "b"}
    assert [entry.name for entry in public_comparison.runs] == ["b"]


def test_load_eligible_runs_yields_ranked_and_unofficial_runs(lab):
    lab.write_uploads(*(Upload("alpha", name, is_late=name == "late") for name in ("old", "oracle", "extra", "late")))
    lab.write_rules({"max_runs": 1, "exclude": {"oracle": "Why"}, "unofficial": ["extra"], "accept_late": ["late"]})
    criteria = EligibilityCriteria().with_subtask(read_settings(lab.settings_path), SUBTASK)
    collection = stb.load_collection(lab.directory / "data/passage-simplification/test")
    assert [run.run_id for run in load_eligible_runs([lab.run_directory], collection, criteria)] == ["extra", "late"]


def test_bulk_download_is_ordered_by_submission_id_and_gets_notice_about_fact_sheet(lab):
    lab.write_uploads(Upload("alpha", "one"), Upload("alpha", "two"))
    (lab.run_directory / "collected.json").unlink()
    next(lab.run_directory.glob("101_*")).rename(lab.run_directory / "99_alpha_PhaseId2_run.zip")
    comparison = lab.compare_runs({"max_runs": 1}).comparison
    assert [entry.name for entry in comparison.runs] == ["two"]
    assert any("team is unknown for 2 runs" in notice for notice in comparison.notices)


def test_empty_log_gives_empty_comparison(lab):
    lab.write_uploads()
    assert lab.compare_runs({}, phase="Test").comparison.list_runs() == []


def test_match_collected_runs_reports_decisions_by_run(lab):
    lab.write_uploads(Upload("alpha", "late", is_late=True), Upload("beta", "oracle"), Upload("gamma", "other"))
    lab.write_rules({"accept_late": ["late"], "exclude": {"oracle": "Why"}})
    matches = match_collected_runs(read_settings(lab.settings_path), SUBTASK, lab.log, lab.run_directory)
    assert matches == {101: (None, False, True), 102: ("Why", False, False), 103: (None, False, False)}


def create_random_upload(generator, index):
    run_id = f"run{index}"
    return Upload(
        generator.choice(["alpha1", "alpha2", "beta", "organiser"]),
        run_id,
        generator.randint(3, 12),
        {"official": generator.random() < 0.3},
        is_late=generator.random() < 0.2,
        status=generator.choice(["Finished"] * 5 + ["Failed"]),
        rows=generator.choice([None] * 4 + [build_invalid_run(run_id), build_sparse_run(run_id)]),
        file_name=generator.choice(["run", "run", "baseline_copy"]),
    )


@pytest.mark.parametrize("seed", range(12))
def test_comparisons_partition_runs_and_keep_limit(lab, seed):
    generator = random.Random(seed)
    uploads = [create_random_upload(generator, index) for index in range(14)]
    lab.write_uploads(*uploads)
    excluded, unofficial, *accepted = generator.sample(range(101, 115), 5)
    rules = {
        "teams": {"Alpha": ["alpha1", "alpha2"]},
        "max_runs": (max_runs := generator.randint(1, 3)),
        "select": ["last", "first", "best", "official"][seed % 4],
        **{"exclude": {excluded: "Why"}, "unofficial": [unofficial], "accept_late": accepted},
    }
    ranked_ids = []
    for comparison in lab.compare_runs(rules):
        runs = comparison.list_runs()
        assert sorted(run.origin.submission_id for run in runs) == list(range(101, 115))
        assert all(bool(run.reason) == bool(run.public_reason) == (run.status == EXCLUDED) for run in runs)
        teams = [entry.team for entry in comparison.runs]
        assert all(teams.count(team) <= max_runs for team in teams)
        ranked_ids.append({entry.origin.submission_id for entry in comparison.runs})
    assert ranked_ids[1] <= ranked_ids[0]
    for submission_id in ranked_ids[0]:
        upload = uploads[submission_id - 101]
        assert submission_id not in (excluded, unofficial)
        assert upload.status == "Finished"
        assert not upload.is_late or submission_id in accepted
