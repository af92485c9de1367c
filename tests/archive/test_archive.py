"""`simpletext archive` and `simpletext reproduce`."""

import hashlib
import os
import re
import shlex
import shutil
import subprocess
import sys
import zipfile

import pytest
import yaml

from simpletext_bench.api.archive import builder, layout
from simpletext_bench.api.archive.licences import find_spdx_identifier, permits_redistribution
from tests.archive.lab import DOMAIN, JUDGE, PLUGIN, TASK, PlantedLab, find_files_with, read_archived_rows, read_tree
from tests.codabench.conftest import REFERENCE_MARKER
from tests.helpers import edit_yaml, read_json, run_cli, write_json, write_zip

RELEASE = "--release-references"
SPLIT = f"data/{TASK}/test"


@pytest.fixture
def lab(tmp_path):
    return PlantedLab(tmp_path / "lab")


@pytest.fixture
def output(tmp_path, monkeypatch):
    """The path of an archive. The final check of `archive` runs in this process, to save its start-up time."""

    def run_reproduction(files):
        shutil.rmtree(tmp_path / "check", ignore_errors=True)
        layout.write_archive_files(tmp_path / "check", files)
        return run_cli("reproduce", tmp_path / "check", "--allow-unchecked").stdout

    monkeypatch.setattr(builder, "_run_reproduction", run_reproduction)
    return tmp_path / "archive"


def restore_references(lab, archive):
    shutil.copy(lab.split / "references.json", archive / SPLIT)


def update_checksums(archive):
    files = {name: content for name, content in read_tree(archive).items() if name != "SHA256SUMS"}
    (archive / "SHA256SUMS").write_bytes(layout.serialize_checksums(files))


def test_readme_command_reproduces_official_tables_in_fresh_directory(lab, tmp_path):
    lab.add_plugin_subtask()
    run_cli("results", "--offline", "--settings", lab.settings, "-o", tmp_path / "official")
    lab.run_archive(tmp_path / "lab.zip", RELEASE)
    shutil.rmtree(lab.directory)
    archive = tmp_path / "unpacked"
    shutil.unpack_archive(tmp_path / "lab.zip", archive)
    for secret in (DOMAIN, *JUDGE.split(), "signature-of-token", str(tmp_path)):
        assert find_files_with(archive, secret) == []
    for line in (archive / "SHA256SUMS").read_text().splitlines():
        assert line[:66] == hashlib.sha256((archive / line[66:]).read_bytes()).hexdigest() + "  "

    with zipfile.ZipFile(archive / (archive / "requirements.txt").read_text().strip()) as wheel:
        assert not [name for name in wheel.namelist() if "hardness" in name]
        wheel.extractall(tmp_path / "installed")
    (command,) = re.findall("^simpletext (.*)", (archive / "README.md").read_text(), re.MULTILINE)
    process = subprocess.run(
        [sys.executable, "-m", "simpletext_bench", *shlex.split(command)],
        cwd=archive,
        env=os.environ | {"PYTHONPATH": str(tmp_path / "installed")},
        capture_output=True,
        text=True,
    )
    assert process.returncode == 0, process.stderr
    assert process.stdout.splitlines() == ["levels: reproduced, 2 of 2 runs.", "texts: reproduced, 3 of 3 runs."]
    official, archived, reproduced = (
        read_tree(path) for path in (tmp_path / "official", archive / "results", archive / "reproduced")
    )
    assert official["levels/results.csv"] == archived["levels/results.csv"] == reproduced["levels/results.csv"]
    assert official["combined/best-by-team.csv"] == reproduced["combined/best-by-team.csv"]
    assert b"unknown" in archived["texts/results.csv"]  # the official reason for rejecting delta's run
    assert {row["judge"] for row in read_json(archive / SPLIT / "judgements.json")} == {"judge-1"}


def test_default_archive_omits_secret_references_until_holder_restores_them(lab, output):
    result = lab.run_archive(output)
    for secret in (REFERENCE_MARKER, DOMAIN, *JUDGE.split()):
        assert find_files_with(output, secret) == []
    assert sorted(read_tree(output / SPLIT)) == ["collection.yaml", "sources.json"]
    assert list(read_tree(output / "results/texts")) == ["results.md"]
    assert not any(
        run["published"] for run in read_json(output / "archive.json")["subtasks"]["texts"]["scores"]["runs"].values()
    )
    assert f"- `{SPLIT}/references.json`" in (output / "README.md").read_text()
    assert f"not reproduced, 0 of 3 runs.\n  Scoring requires {SPLIT}/references.json" in result.stdout
    restore_references(lab, output)
    assert run_cli("reproduce", output).stdout == "texts: reproduced, 3 of 3 runs.\n"
    run_cli("results", "--offline", "--settings", output / "competition.yaml", "-o", output / "tables")
    assert (output / "tables/texts/results.md").read_bytes() == (output / "results/texts/results.md").read_bytes()


@pytest.mark.parametrize("suffix", ["", " Indeed."])
def test_ranked_copy_of_secret_references_is_omitted(lab, output, suffix):
    rows = [row | {"simplified_snt": row["simplified_snt"] + suffix} for row in lab.build_copy("chair_t1_check")]
    path = lab.add_upload("chair", {"run.json": rows})
    lab.run_archive(output)
    assert find_files_with(output, REFERENCE_MARKER) == []
    restore_references(lab, output)
    assert "partly reproduced, 3 of 4 runs" in run_cli("reproduce", output).stdout
    shutil.copy(path, output / "submissions/1-test")
    assert run_cli("reproduce", output).stdout == "texts: reproduced, 4 of 4 runs.\n"


def test_reproduce_fails_if_no_score_can_be_checked(lab, tmp_path):
    lab.run_archive(tmp_path / "archive")
    assert "no score was checked" in run_cli("reproduce", tmp_path / "archive", exit_code=2).stderr


def test_training_split_with_secret_item_is_omitted(lab, output):
    train, (item_id, reference) = lab.split.with_name("train"), next(iter(lab.references.items()))
    for name, row in [("sources", {"source_snt": lab.sources[item_id]}), ("references", {"simplified_snt": reference})]:
        write_json(train / f"{name}.json", [*read_json(train / f"{name}.json"), {"snt_id": "shared", **row}])
    lab.run_archive(output)
    assert find_files_with(output, REFERENCE_MARKER) == []
    assert (output / f"data/{TASK}/train/sources.json").exists()


@pytest.mark.parametrize(
    ("phase", "message"),
    [({"start": "2025-06-01"}, "has no `end`"), ({"start": "2998-01-01", "end": "2999-01-01"}, "ends at 2999")],
)
def test_release_is_rejected_until_every_phase_on_references_has_ended(lab, output, phase, message):
    lab.edit_settings(lambda values: values["phases"].append({"name": "Later", "split": "test", **phase}))
    assert message in lab.run_archive(output, RELEASE, "--phase", "Test", exit_code=2).stderr
    assert not output.exists()


def test_release_is_rejected_while_live_phase_is_open(lab, output):
    path = lab.directory / "submissions/1-test/collected.json"
    write_json(path, read_json(path) | {"end": "2999-01-01T00:00:00+00:00"})
    assert "had not ended on Codabench" in lab.run_archive(output, RELEASE, exit_code=2).stderr


def test_held_sources_are_omitted(lab, output):
    shutil.copytree(lab.split.with_name("train"), lab.split.with_name("next"))
    phase = {"name": "Next", "split": "next", "references": "public", "start": "2999-01-01", "hold_sources": True}
    lab.edit_settings(lambda values: values["phases"].append(phase))
    lab.run_archive(output, RELEASE)
    assert list(read_tree(output / f"data/{TASK}/next")) == ["collection.yaml"]


@pytest.mark.parametrize("licence", ["CC BY-NC-ND 4.0", ""])
def test_restricted_data_is_omitted_with_runs_that_contain_its_text(lab, output, licence):
    lab.add_plugin_subtask()
    for split in (lab.split, lab.directory / "data/hardness/test"):
        edit_yaml(split / "collection.yaml", lambda values: values.update(licence=licence))
    assert f"Omitted {TASK}/test." in lab.run_archive(output, RELEASE).stderr
    assert find_files_with(output, " ".join(next(iter(lab.sources.values())).split()[:8])) == []
    assert find_files_with(output, REFERENCE_MARKER) == []
    assert read_archived_rows(output, 201)[0]["level"] == "hard"  # labels reproduce no text
    lab.edit_settings(lambda values: values.update(archive={"redistribute": [f"{TASK}/test"]}))
    assert "texts: reproduced" in lab.run_archive(output, RELEASE).stdout


def test_combined_competition_keeps_each_subtask_file(lab, output):
    lab.add_plugin_subtask(competition_id=1)
    lab.run_archive(output, RELEASE)
    assert "levels: reproduced, 2 of 2 runs.\ntexts: reproduced, 3 of 3 runs." in run_cli("reproduce", output).stdout


def test_conversion_preserves_which_uploads_are_duplicates(lab, output):
    rows = lab.build_run("omega_t1_same", 20)
    for uploaded_rows in (rows, [row | {"note": "again"} for row in rows], rows):
        lab.add_upload("omega", {"run.json": uploaded_rows})
    lab.edit_settings(lambda values: values["results"].update(max_runs=3))
    assert "texts: reproduced, 5 of 5 runs." in lab.run_archive(output, RELEASE).stdout
    assert "same file as submission 108" in (output / "results/texts/results.md").read_text()
    lab.run_archive(output)
    for path in read_json(output / "archive.json")["omissions"]:
        if (lab.directory / path).exists():
            shutil.copy(lab.directory / path, output / path)
    assert run_cli("reproduce", output).stdout == "texts: reproduced, 5 of 5 runs.\n"


def test_runs_without_data_suffix_are_not_duplicates(lab, output):
    for word_count in (19, 20):
        lab.add_upload("omega", {"run.log": lab.build_run(f"omega_t1_{word_count}", word_count)})
    lab.edit_settings(lambda values: values["results"].update(max_runs=3))
    assert "texts: reproduced, 5 of 5 runs." in lab.run_archive(output, RELEASE).stdout


def test_prediction_with_address_is_unchanged(lab, output):
    rows = lab.build_run("omega_t1_mail", 8)
    rows[0]["simplified_snt"] = "Write to help@clinic.example today."
    lab.add_upload("omega", {"run.json": rows})
    assert "have e-mail addresses" in lab.run_archive(output).stderr
    assert read_archived_rows(output, 106) == rows


@pytest.mark.parametrize(
    ("line", "message"), [(f"# By chair@{DOMAIN}", "line 1, has an e-mail"), ("PATH = {!r}", "local directory")]
)
def test_plugin_with_address_or_local_path_is_rejected(lab, output, line, message):
    lab.add_plugin_subtask()
    (lab.directory / "code/hardness.py").write_text(f"{line.format(str(lab.directory))}\n{PLUGIN}")
    assert message in lab.run_archive(output, exit_code=2).stderr
    assert not output.exists()


def test_archive_is_not_written_if_plugin_needs_undeclared_file(lab, tmp_path, monkeypatch):
    lab.add_plugin_subtask()
    (lab.directory / "code/hardness.py").write_text(PLUGIN + "\nopen('code/weight.txt').close()\n")
    monkeypatch.chdir(lab.directory)
    assert "`simpletext reproduce` fails" in lab.run_archive(tmp_path / "out", RELEASE, exit_code=2).stderr
    assert [path.name for path in tmp_path.iterdir()] == ["lab"]


def test_reproduce_detects_changed_file_and_changed_score(lab, output):
    lab.run_archive(output, RELEASE)
    manifest = read_json(output / "archive.json")
    manifest["subtasks"]["texts"]["scores"]["runs"]["101"]["scores"]["sari"] += 0.001
    write_json(output / "archive.json", manifest)
    assert "different from SHA256SUMS: archive.json" in run_cli("reproduce", output, exit_code=1).stderr
    update_checksums(output)
    assert "MISMATCH in 1 value.\n  texts/runs/101/scores/sari" in run_cli("reproduce", output, exit_code=1).stdout
    assert "must not be in" in run_cli("reproduce", output, "-o", output / "results", exit_code=2).stderr


def test_archive_is_deterministic_and_replaces_only_itself(lab, output):
    lab.run_archive(output, RELEASE)
    released_files = read_tree(output)
    lab.run_archive(output)
    assert find_files_with(output, REFERENCE_MARKER) == []
    lab.run_archive(output, RELEASE)
    assert read_tree(output) == released_files
    for name in ("notes.txt", "README.md"):
        (output / name).write_text("mine")
        assert name in lab.run_archive(output, exit_code=2).stderr
        assert (output / name).read_text() == "mine"
    for path in (lab.directory, lab.split, lab.settings, write_zip(output.with_name("mine.zip"), {"a": "b"})):
        assert "Choose another output" in lab.run_archive(path, exit_code=2).stderr


def test_citation_has_settings_values(lab, output):
    citation = {"authors": ["Núñez, Ana", "The Plain Lab"], "version": "1.0", "released": "2025-09-01"}
    lab.edit_settings(lambda values: values.update(archive=citation | {"licence": "CC BY 4.0"}))
    lab.run_archive(output)
    values = yaml.safe_load((output / "CITATION.cff").read_bytes())
    assert values.pop("message")
    assert values == {
        **{"cff-version": "1.2.0", "type": "dataset", "title": "Plain Lab", "version": "1.0"},
        "authors": [{"family-names": "Núñez", "given-names": "Ana"}, {"name": "The Plain Lab"}],
        **{"date-released": "2025-09-01", "license": "CC-BY-4.0"},
    }


@pytest.mark.parametrize(
    ("licence", "is_permitted", "identifier"),
    [
        ("CC BY-NC-SA 4.0", True, "CC-BY-NC-SA-4.0"),
        ("Creative Commons Attribution 4.0 International", True, "CC-BY-4.0"),
        ("Apache License, Version 2.0", True, "Apache-2.0"),
        ("cc-by", True, None),
        ("Public domain, by the NCBI's notice", True, None),
        ("CC BY-ND 4.0", False, None),
        ("CC BY 4.0, for participants only", False, None),
        ("See the authors' terms; EASSE's repository is under GPL-3.0", False, None),
        ("Not public domain", False, None),
    ],
)
def test_licence_recognition(licence, is_permitted, identifier):
    assert (permits_redistribution(licence), find_spdx_identifier(licence)) == (is_permitted, identifier)


@pytest.mark.parametrize("options", [[], [RELEASE]])
def test_ranking_on_judgements_is_reproduced(lab, output, options):
    judgements = [
        {"snt_id": row["snt_id"], "output": row["simplified_snt"], "meaning": word_count // 4, "judge": JUDGE}
        for word_count in (4, 8, 12)
        for row in lab.build_run("", word_count)
    ]
    write_json(lab.split / "judgements.json", judgements)
    lab.edit_settings(lambda values: values["results"].update(primary={"texts": "meaning"}))
    lab.run_archive(output, *options)
    assert "meaning" in read_json(output / "archive.json")["subtasks"]["texts"]["scores"]["primary"]
    if not options:
        restore_references(lab, output)
        assert f"Scoring requires {SPLIT}/judgements.json." in run_cli("reproduce", output, exit_code=2).stdout
        shutil.copy(lab.split / "judgements.json", output / SPLIT)
    assert run_cli("reproduce", output).stdout == "texts: reproduced, 3 of 3 runs.\n"
