"""Parsing and validation of competition.yaml."""

import pytest

from simpletext_bench import InputError
from simpletext_bench.codabench.config import read_settings
from tests.codabench.bundle.helpers import build_project_files, edit_phase, plan_project
from tests.helpers import edit_yaml


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        (edit_phase(1, split="dev"), "a starting kit would publish all of them"),
        (edit_phase(1, split="train", references="uploaded"), "a starting kit would publish all of them"),
        (edit_phase(0, split="test", references="uploaded"), "another phase would upload"),
        (lambda settings: settings.update(training_splits=["test"]), "a starting kit would publish all of them"),
        (edit_phase(1, split="final"), 'phase "Test" needs a collection'),
        (edit_phase(1, references="seald"), "did you mean sealed"),
        (edit_phase(1, refrences="public"), "Did you mean references"),
        (edit_phase(1, start="2027-04-30"), '"Development" must end before "Test" starts'),
        (edit_phase(1, end="2027-01-01"), "`end` must be after `start`"),
        (edit_phase(1, name="development"), "two phases named"),
        (edit_phase(1, end="2027-02-30"), 'got "2027-02-30"'),
        (edit_phase(1, end="15/05/2027"), 'got "15/05/2027"'),
        (
            lambda settings: settings["leaderboard"].update(primary={"simplification": "fkgl"}),
            "`primary` must be a rankable score",
        ),
        (lambda settings: settings["leaderboard"].update(submission_rule="Force Last"), "did you mean Force_Last"),
        (lambda settings: settings.pop("title"), "`title` must be a string, got no value"),
    ],
)
def test_competition_settings_that_leak_references_or_are_invalid_are_rejected(project, change, expected):
    with pytest.raises(InputError) as error_info:
        plan_project(project, change)
    assert expected in str(error_info.value)


def test_settings_default_to_sealed_references(project):
    files = build_project_files(project, lambda settings: settings["phases"][1].pop("references"))
    assert "reference_data/phase_2/references.json" not in files


def test_settings_with_duplicate_key_are_rejected(project):
    path = project / "competition.yaml"
    path.write_text(path.read_text().replace("    max_submissions: 10\n", "    references: uploaded\n"))
    with pytest.raises(InputError, match='duplicate key "references"'):
        read_settings(path)


@pytest.mark.parametrize(
    ("zone", "end", "expected_utc"),
    [
        ("UTC", "2027-05-15 AoE", "2027-05-16 11:59:59"),
        ("AoE", "2027-05-15+02:00", "2027-05-15 21:59:59"),
        ("UTC", "2027-05-15 -12:00", "2027-05-16 11:59:59"),
        ("UTC-12", "2027-05-15", "2027-05-16 11:59:59"),
        ("AoE", "2027-05-15 9:00 UTC+5:30", "2027-05-15 03:30:00"),
        ("aoe", "2027-05-15 12:00", "2027-05-16 00:00:00"),
        ("UTC", "2027-05-15 18:00 Europe/Paris", "2027-05-15 16:00:00"),
        ("Europe/Paris", "2027-12-15", "2027-12-15 22:59:59"),
        ("AoE", "2027-05-15T18:00:00Z", "2027-05-15 18:00:00"),
    ],
)
def test_settings_convert_time_zones_to_utc(project, zone, end, expected_utc):
    edit_yaml(project / "competition.yaml", lambda settings: settings.update(timezone=zone))
    assert f"{plan_project(project, edit_phase(1, end=end))[0][0].settings.phases[1].end:%F %T}" == expected_utc


def test_settings_with_unknown_time_zone_are_rejected(project):
    with pytest.raises(InputError, match="such as Europe/Paris"):
        plan_project(project, edit_phase(1, end="2027-05-15 Europe/Pariss"))
