"""Tests that no command loses a file or misreads the settings, through the command line."""

import errno
import json
import runpy
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
import yaml

from simpletext_bench.codabench.dates import parse_utc_datetime
from tests.helpers import (
    DEMO_DATA,
    PROJECT_ROOT,
    copy_project,
    edit_yaml,
    read_json,
    read_zip_recursively,
    run_cli,
    write_json,
    write_zip,
)

CASES = Path(__file__).parents[1] / "cases" / "writing"
DEV = DEMO_DATA / "simplification/dev"
DATA_OPTIONS = "--task simplification --sources pairs.csv --references ref.json"
IMPORT_TERMS = "import files --task term-spotting --sources src.json --references ref.json -o C"
BIBTEX = """@inproceedings{key2027,
  title     = {{Title} of the {{SimpleText}} Track},
  booktitle = {{Title}},
  author    = {M{\\"{u}}ller, A. and {{The Team}}},
  note      = {%
    50{\\%} of {#1} and {##2}},
}"""


@pytest.fixture
def enter_case(tmp_path, monkeypatch):
    """Return a function that copies the named case, and makes the copy the working directory."""
    return lambda name: monkeypatch.chdir(shutil.copytree(CASES / name, tmp_path / name))


def run_command(command, exit_code=0):
    return run_cli(*command.split(), exit_code=exit_code)


def snapshot_files():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def assert_rejected(command):
    """Assert that `command` exits with status 2 and changes no file, and return its standard error."""
    before = snapshot_files()
    message = run_command(command, exit_code=2).stderr
    assert snapshot_files() == before
    return message


def build_bundle(project, exit_code=0):
    settings = ["--settings", project / "competition.yaml"]
    return run_cli("bundle", "--task", "simplification", *settings, "-o", project / "dist", exit_code=exit_code)


@pytest.fixture(scope="module")
def bundle(tmp_path_factory):
    """Build a bundle with BibTeX on a page, and a deadline that has a UTC offset."""
    project = copy_project(tmp_path_factory.mktemp("writing"))
    (project / "pages/terms.md").write_text(f"{BIBTEX}\n\n{{% raw %}}{BIBTEX}{{% endraw %}}\n{{{{ task.name }}}}\n")
    edit_yaml(project / "competition.yaml", lambda settings: settings["phases"][1].update(end="2027-05-15-12:00"))
    build_bundle(project)
    return project / "dist/simplification.zip"


@pytest.fixture
def rows(tmp_path):
    run_cli("baseline", "copy", "--data", DEV, "-o", tmp_path / "copy.json")
    return read_json(tmp_path / "copy.json")


@pytest.mark.parametrize(
    ("command", "reason"),
    [
        (f"compare run.json {DATA_OPTIONS} -o .", "inputs"),
        ("baseline glossary --task definitions --glossary gl.json -o gl.json", "inputs"),
        ("baseline glossary --task definitions --glossary gl.json -o symbolic.json", "inputs"),
        ("baseline glossary --task definitions --glossary gl.json -o hard.json", "inputs"),
        ("baseline copy --task simplification -o run.json", "is not a run"),
        (f"score run.json {DATA_OPTIONS} --report run.json", "inputs"),
        (f"score run.json {DATA_OPTIONS} --report gl.json", "is not a report"),
        ("compare run.json --task simplification -o .", "is not a part of a comparison"),
        ("bundle --task simplification -o .", "is not a bundle"),
        (f"import files {DATA_OPTIONS} --force -o .", "is not a part of a collection"),
        ("import files --task definitions --sources sources.json --force -o .", "inputs"),
        ("init .", "would replace"),
    ],
)
def test_command_does_not_overwrite_input_or_file_it_did_not_write(enter_case, command, reason):
    enter_case("overwrite")
    Path("symbolic.json").symlink_to("gl.json")
    Path("hard.json").hardlink_to("gl.json")
    for name in ("sources.json", "simplification.zip", "logo.png"):
        shutil.copy("src.json", name)
    assert reason in assert_rejected(command)


@pytest.mark.parametrize(
    "command",
    [
        f"score run.json {DATA_OPTIONS} --report report.html",
        f"compare run.json {DATA_OPTIONS} -o out",
        "baseline copy --task simplification --run-id team_1_copy -o copy.json",
        "baseline copy --task simplification -o copy.zip",
        f"import files {DATA_OPTIONS} -o C",
        "init track",
    ],
)
def test_command_replaces_its_previous_output(enter_case, command):
    enter_case("overwrite")
    run_command(command)
    first = snapshot_files()
    run_command(command)
    assert snapshot_files() == first


def test_output_path_in_collection_is_rejected_if_named_references_or_alignments_json(enter_case):
    enter_case("overwrite")
    run_command("import files --task simplification --sources pairs.csv -o C")
    assert "read as a table of the collection" in assert_rejected("baseline copy --data C -o C/references.json")
    assert "read as a table of the collection" in assert_rejected(
        f"score run.json {DATA_OPTIONS} --report C/alignments.json"
    )


def test_compare_ignores_previous_output_among_runs(enter_case):
    enter_case("overwrite")
    assert (
        run_command(f"compare . {DATA_OPTIONS} -o out").stdout == run_command(f"compare . {DATA_OPTIONS} -o out").stdout
    )


def test_rehearse_does_not_overwrite_run_named_scores_json(bundle, rows, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_json(Path("r/scores.json"), rows)
    assert "inputs" in assert_rejected(f"rehearse {bundle} r/scores.json -o r")
    assert "is not a set of scores" in assert_rejected(f"rehearse {bundle} r -o r")


def test_judging_sheet_is_never_overwritten(enter_case):
    enter_case("merge-race")
    run_command(IMPORT_TERMS)
    write_json(Path("run.json"), [{"snt_id": "G1_2", "term": "adults", "term_rank_snt": 1, "difficulty": 1}])
    run_command("pool run.json --data C -o sheet.csv")
    assert "may contain judgements" in assert_rejected("pool run.json --data C -o sheet.csv")
    assert_rejected("score run.json --data C --report sheet.csv")


@pytest.mark.parametrize(
    "command",
    [
        f"import files {DATA_OPTIONS} --sources pairs.csv -o C",
        f"score run.json {DATA_OPTIONS} --references=ref.json",
        "baseline copy --task simplification -o a.json --output b.json",
        "bundle --settings gl.json --settings ref.json",
    ],
)
def test_single_value_option_rejects_repetition(enter_case, command):
    enter_case("overwrite")
    assert "takes one value, but is given 2 times" in assert_rejected(command)


def test_bundle_script_settings_option_overrides_default(tmp_path):
    (tmp_path / "mine.yaml").write_text("titel: mine")
    command = [sys.executable, PROJECT_ROOT / "bundle.py", "--settings", "mine.yaml"]
    assert (
        'mine.yaml: unknown key "titel"' in subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stderr
    )


def read_reference_terms():
    return {row["term"] for row in read_json("C/references.json")}


def test_concurrent_merges_keep_all_judgements_and_permissions(enter_case):
    enter_case("merge-race")
    run_command(IMPORT_TERMS)
    Path("C/references.json").chmod(0o640)
    files = set(snapshot_files())
    command = [sys.executable, "-m", "simpletext_bench", "pool", "--data", "C", "--merge"]
    merges = [subprocess.Popen([*command, sheet]) for sheet in ("A.csv", "B.csv")]
    assert [merge.wait() for merge in merges] == [0, 0]
    assert read_reference_terms() >= {"zzA", "zzB"}
    assert Path("C/references.json").stat().st_mode & 0o777 == 0o640
    assert Path("C/judgements.json").stat().st_mode & 0o777 == 0o640
    assert {path.name for path in set(snapshot_files()) - files} == {"judgements.json"}


def test_merge_of_several_sheets_is_atomic(enter_case):
    enter_case("merge-race")
    run_command(IMPORT_TERMS)
    Path("other.csv").write_text(Path("A.csv").read_text().replace(",1", ",2"))
    assert "other.csv" in assert_rejected("pool --data C --merge A.csv --merge other.csv")
    assert "2 new judgements" in run_command("pool --data C --merge A.csv --merge B.csv").stdout
    assert read_reference_terms() >= {"zzA", "zzB"}


def test_forced_import_retains_other_tables_and_settings(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(DEV, "C")
    edit_yaml(Path("C/collection.yaml"), lambda config: config.update(credit="Us", min_coverage=0.5, language="de"))
    sources = read_json("C/sources.json")
    sources[0]["complex"] += " Corrected."
    write_json(Path("new.json"), sources)
    before = snapshot_files()
    command = "import files --task simplification --sources new.json --title New -o C"
    assert "add --force" in assert_rejected(command)
    run_command(f"{command} --force")
    assert {path.name for path, content in snapshot_files().items() if before[path] != content} == {
        "sources.json",
        "collection.yaml",
    }
    config = yaml.safe_load(Path("C/collection.yaml").read_text())
    assert [config[key] for key in ("title", "credit", "min_coverage", "language")] == ["New", "Us", 0.5, "de"]
    for mismatched_sources in (sources[:1], [row | {"complex": "Wholly different words."} for row in sources]):
        write_json(Path("new.json"), mismatched_sources)
        assert "Nothing in C was changed" in assert_rejected(f"{command} --force")


@pytest.mark.parametrize("limits_ok", ["yes", ""])
def test_forced_import_rejects_loss_of_merged_judgements(enter_case, limits_ok):
    enter_case("merge-race")
    run_command(IMPORT_TERMS)
    write_json(Path("ref.json"), read_json("ref.json")[1:])
    run_command(f"{IMPORT_TERMS} --force")
    assert "analgesia" not in read_reference_terms()
    Path("A.csv").write_text(Path("A.csv").read_text().replace("yes", limits_ok))
    run_command("pool --merge A.csv --data C")
    assert '1 judgement that the new references lack, of "zzA"' in assert_rejected(f"{IMPORT_TERMS} --force")


def test_forced_import_rejects_loss_of_grade_only_judgement(enter_case):
    enter_case("merge-race")
    run_command(IMPORT_TERMS)
    write_json(Path("C/references.json"), [*read_json("ref.json"), {"snt_id": "G1_1", "term": "zzA", "difficulty": 1}])
    assert '"zzA"' in assert_rejected(f"{IMPORT_TERMS} --force")


def test_forced_import_rejects_removal_of_judged_source(enter_case):
    enter_case("overwrite")
    command = "import files --task definitions --sources src.json -o C --force"
    run_command(command)
    write_json(Path("C/judgements.json"), [{"snt_id": "G1_2", "term": "a", "definition": "b", "correct": True}])
    write_json(Path("src.json"), read_json("src.json")[:1])
    assert 'judgements of "G1_2"' in assert_rejected(command)


def test_import_reports_only_columns_that_no_table_reads(enter_case):
    enter_case("merge-race")
    write_json(Path("both.json"), [row | {"term": "in", "difficulty": 1, "note": "x"} for row in read_json("src.json")])
    notices = run_command("import files --task term-spotting --sources both.json --references both.json -o C").stderr
    assert notices.startswith('Notice: both.json: dropped the fields "note". To keep them, import with --keep note. ')
    assert notices.count("\n") == 1


def test_reports_contain_no_control_characters(enter_case):
    enter_case("overwrite")
    write_json(Path("run.json"), [row | {"run_id": "a_b_\x1b[2J\x00\r\x9b"} for row in read_json("run.json")])
    run_command(f"compare run.json {DATA_OPTIONS} -o out")
    run_command(f"score run.json {DATA_OPTIONS} --report out/report.html")
    for path in filter(Path.is_file, Path("out").rglob("*")):
        assert not set(path.read_bytes().decode().replace("\r\n", "\n")) & set("\x1b\x00\r\x9b"), path


def test_bundle_rejects_exponential_yaml_aliases(enter_case):
    enter_case("yaml-alias")
    assert "alias.yaml, line 5: aliases expand to more than" in assert_rejected("bundle --settings alias.yaml")


def test_duplicate_yaml_key_is_notice_in_bundle_and_error_in_settings(enter_case):
    enter_case("repeated-yaml-key")
    assert 'Notice: competition.yaml: line 23: duplicate key "solutions"' in run_command("check bundle").stderr
    assert 'the zip has no file at "gone.md"' in run_command("check bundle-missing-page", exit_code=1).stderr
    assert 'duplicate key "solutions"' in assert_rejected("bundle --settings bundle/competition.yaml")


def test_check_rejects_version_1_bundle_in_one_line(enter_case):
    enter_case("codalab-v1-bundle")
    [line] = assert_rejected("check bundle").splitlines()
    assert "only version 2 bundles can be checked, got a version 1 bundle" in line


def test_bundle_converts_date_with_offset_and_preserves_bibtex(bundle):
    files = read_zip_recursively(bundle.read_bytes())
    assert yaml.safe_load(files["competition.yaml"])["phases"][1]["end"] == "2027-05-16 11:59:59"
    assert files["pages/terms.md"].decode() == f"{BIBTEX}\n\n{BIBTEX}simplification\n"


@pytest.mark.parametrize(
    ("text", "is_end", "expected"),
    [
        ("2027-05-15 24:00 AoE", True, "2027-05-16T11:59:59+00:00"),
        ("2027-05-15T24:00:00", True, "2027-05-15T23:59:59+00:00"),
        ("2027-05-15 24:00 AoE", False, "2027-05-16T12:00:00+00:00"),
        ("2027-12-31 24:00+02:00", False, "2027-12-31T22:00:00+00:00"),
    ],
)
def test_parse_utc_datetime_reads_hour_24_as_end_of_day(text, is_end, expected):
    assert parse_utc_datetime("end", text, is_end).isoformat() == expected


@pytest.mark.parametrize(
    "end",
    [
        "2027-05-15-18:00",
        "2027-05-15-12",
        "2027-05-15-12:00 Europe/Paris",
        "2027-05-15 18:00+02:00 AoE",
        "2027-05-15 6:00 PM",
        "2027-05-15 24:01",
        "2027-05-15 Etc/GMT+12",
        "2027-05-15 EST",
        "2027-10-31 02:30 Europe/Paris",
        "2027-W20",
        "06/07/2027",
    ],
)
def test_bundle_rejects_ambiguous_date(project, end):
    edit_yaml(project / "competition.yaml", lambda settings: settings["phases"][1].update(end=end))
    assert end in build_bundle(project, exit_code=2).stderr


@pytest.mark.parametrize("template", ["{{ task.fields('runs') }}", "{{ task.fields }}", "{{ titel }}", "{% if %}"])
def test_bundle_reports_template_error_with_line(project, template):
    (project / "pages/data.md").write_text(f"{BIBTEX}\n{template}\n")
    assert "data.md, line 8: invalid Jinja template" in build_bundle(project, exit_code=2).stderr


def test_kit_notebook_writes_edited_run_id_to_submission_zip(bundle, tmp_path, monkeypatch):
    with zipfile.ZipFile(bundle) as archive:
        archive.extractall(tmp_path, [name for name in archive.namelist() if name.startswith("starting_kit/")])
    monkeypatch.chdir(tmp_path / "starting_kit")
    monkeypatch.syspath_prepend(".")
    code = "\n".join(cell["source"] for cell in read_json("notebook.ipynb")["cells"] if cell["cell_type"] == "code")
    Path("cells.py").write_text(code.replace("myteam_", "ours_"))
    runpy.run_path("cells.py")
    del sys.modules["baseline"]
    [run] = read_zip_recursively(Path("submission.zip").read_bytes()).values()
    assert {row["run_id"] for row in json.loads(run)} == {"ours_simplification_mysystem"}


@pytest.mark.parametrize(
    ("run", "other_files", "exit_code"),
    [
        ("submission/run.json", {"scores.json": {"sari": 100}}, 0),
        ("metadata/run.json", {"submission": "", "handed-on-1/submission/a.md": "", "handed-on-2": ""}, 0),
        ("run.json", {"metadata": "{ not YAML"}, 1),
    ],
)
@pytest.mark.full
def test_rehearse_verdict_matches_validate_on_both_workers(bundle, rows, tmp_path, run, other_files, exit_code):
    submission = write_zip(tmp_path / "run.zip", {run: rows, **other_files})
    run_cli("validate", submission, "--data", DEV, exit_code=exit_code)
    result = run_cli("rehearse", bundle, submission, exit_code=exit_code)
    assert (
        "with equal results on both workers" if exit_code == 0 else "a file named metadata at its root"
    ) in result.output
    assert "differ" not in result.stderr


def test_rehearse_reports_full_disk_without_blaming_bundle(bundle, rows, tmp_path, monkeypatch):
    def raise_disk_full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(shutil, "copyfileobj", raise_disk_full)
    message = run_cli("rehearse", bundle, tmp_path / "copy.json", exit_code=2).stderr
    assert "No space left on device" in message
    assert "bundle" not in message.replace(str(tmp_path), "")


def test_compare_keeps_user_file_in_details_directory(enter_case):
    enter_case("overwrite")
    run_command(f"compare run.json {DATA_OPTIONS} -o out")
    copy = Path("out/details/my-notes.csv")
    copy.write_text("rank,run_id,note\n1,a_b_c,invite them\n")
    run_command(f"compare run.json {DATA_OPTIONS} -o out")
    assert copy.exists()


def test_compare_prints_warning_shared_by_all_runs_once(enter_case):
    enter_case("overwrite")
    write_json(Path("second.json"), [row | {"run_id": "other_task1_x"} for row in read_json("run.json")])
    result = run_command(f"compare run.json second.json {DATA_OPTIONS} --language eu").stderr
    assert result.count("Skipped lexical_complexity") == 1
