import copy

import pytest
import yaml

from simpletext_bench.codabench.validation import contents, validate_bundle
from simpletext_bench.errors import InvalidBundleError
from tests.helpers import PROJECT_ROOT, run_cli, write_zip

UUID = "3f2504e0-4f89-11d3-9a0c-0305e82c3301"
QUESTION = {
    "key": "q",
    "type": "text",
    "title": "Q",
    "selection": "",
    "is_required": "true",
    "is_on_leaderboard": "false",
}
MANIFEST = {
    **{"version": 2, "title": "Someone else's", "image": "logo.png", "terms": "terms.md", "docker_image": "an/image:1"},
    "pages": [{"title": "About", "file": "./about.md"}],
    "fact_sheet": {"q": QUESTION},
    "tasks": [
        {"index": 0, "name": "T", "scoring_program": "scoring/", "reference_data": UUID},
        {"index": 1, "key": UUID},
    ],
    "phases": [
        {"name": "Dev", "start": "1-1-2027", "end": "2027-01-31 23:59:59", "tasks": [0]},
        {"name": "Final", "start": "2027-02-01 00:00:00 UTC", "tasks": [1], "description": None},
    ],
    "leaderboards": [
        {
            "title": "L",
            "key": "l",
            "columns": [{"title": "A", "key": "a", "index": 0}, {"title": "B", "key": "b", "index": 1}],
        }
    ],
}
FILES = {
    "logo.png": (PROJECT_ROOT / "logo.png").read_bytes(),
    "terms.md": b"Be fair.",
    "about.md": b"See [us](https://example.org).\n```sh\necho $a $b\n```",
    "scoring/metadata.yaml": b"command: python3 -c 'a; b > c' $input $output",
}
DELETE_KEY = object()


def build_bundle_members(changes=None, files=None):
    """Return a valid bundle's files, after applying `changes` by dotted manifest path and adding `files`."""
    manifest = copy.deepcopy(MANIFEST)
    for path, value in (changes or {}).items():
        *parents, last_step = (int(step) if step.isdigit() else step for step in path.split("."))
        parent = manifest
        for step in parents:
            parent = parent[step]
        if value is DELETE_KEY:
            del parent[last_step]
        else:
            parent[last_step] = value
    text = yaml.safe_dump(manifest).replace("unquote ", "")
    return {
        name: content
        for name, content in {"competition.yaml": text.encode(), **FILES, **(files or {})}.items()
        if content is not DELETE_KEY
    }


def get_error_reasons(files):
    with pytest.raises(InvalidBundleError) as error_info:
        validate_bundle(files)
    return error_info.value.reasons


def test_valid_bundle_passes_as_zip_and_with_zipped_program(tmp_path):
    program = write_zip(tmp_path / "program.zip", {"metadata": "command: run"}).read_bytes()
    assert (
        validate_bundle(build_bundle_members({"tasks.0.ingestion_program": "program.zip"}, {"program.zip": program}))
        == []
    )
    assert "no errors" in run_cli("check", write_zip(tmp_path / "bundle.zip", build_bundle_members())).stdout


COLUMN = "leaderboards.0.columns.1"
ERROR_CASES = [
    ({"version": DELETE_KEY}, {}, "version: must be 2, got no value"),
    ({"version": 2.0}, {}, "must be 2, with no decimals"),
    ({"title": "x" * 257}, {}, "at most 256 characters"),
    ({"pages": DELETE_KEY}, {}, "pages: must be a list, got no value"),
    ({"contact_email": "me"}, {}, "an e-mail address"),
    ({"contact_email": "<a@b.org>"}, {}, "an e-mail address"),
    ({"title": " "}, {}, "non-blank"),
    ({"docker_image": None}, {}, "docker_image: must be a non-blank string, got null"),
    ({"phases.0.start": ""}, {}, "must be a date in UTC"),
    ({"queue": "mine"}, {}, "vhost UUID"),
    ({"competition_type": "Benchmark"}, {}, "did you mean benchmark"),
    ({"fact_sheet.q.is_required": True}, {}, "in quotes, got true, which acts as false"),
    ({"fact_sheet.q.type": "select"}, {}, "must be a list of choices"),
    ({"fact_sheet.q.key": "other"}, {}, "must equal the question's id"),
    ({"fact_sheet.q.more": 1}, {}, "exactly key, type"),
    (
        {"fact_sheet.q.selection": DELETE_KEY},
        {},
        'fact_sheet.q.selection: must be a list of choices, or "", got no value',
    ),
    ({}, {"logo.png": b"<svg/>"}, "not a valid raster image"),
    ({}, {"terms.md": b""}, "is empty"),
    ({}, {"terms.md": b"caf\xe9"}, "save it as UTF-8"),
    ({}, {"about.md": DELETE_KEY, "pages/about.md": b"x"}, 'there is "pages/about.md"'),
    ({"tasks.0.scoring_program": DELETE_KEY}, {}, "`scoring_program` is missing"),
    ({"tasks.0.input_data": None}, {}, "got null; remove the key"),
    ({"tasks.0.input_data": "data/"}, {}, 'no file at "data/"'),
    ({"tasks.0.input_data": "data.csv"}, {"data.csv": b"a,b"}, "must be a zip or a directory"),
    ({"tasks.0.input_data": "private_data/"}, {"private_data/a": b""}, "makes every run fail"),
    ({"tasks.1.index": 0, "phases.1.tasks": [0]}, {}, "got 0 a second time"),
    ({}, {"scoring/metadata.yaml": DELETE_KEY, "scoring/in/metadata.yaml": b""}, 'move "in/metadata.yaml" up'),
    ({}, {"scoring/metadata.yaml": b"description: x"}, "has no command"),
    ({}, {"scoring/metadata.yaml": b"command: pip install x && python3 s.py"}, "without a shell"),
    ({}, {"scoring/metadata.yaml": b"command: python3 s.py $input_data"}, "is read as $input"),
    ({"solutions": [{"index": 0, "tasks": [0]}]}, {}, "`path` or `key`, got neither"),
    ({"phases.0.tasks": []}, {}, 'phases.1.tasks (of "Dev")'),
    ({"phases.0.tasks": [5]}, {}, "must list indexes of tasks"),
    ({"phases.0.end": DELETE_KEY}, {}, '`end` is missing, but the phase "Final" follows'),
    ({"phases.0.end": "2027-02-01"}, {}, '"Final" starts before "Dev" is over'),
    ({"phases.1.end": "2026-01-01"}, {}, "never opens"),
    ({"phases.1.end": "soon"}, {}, "must be a date in UTC"),
    ({"phases.1.end": "2027-03-01 23:59:59-12:00"}, {}, "is discarded"),
    ({"phases.1.end": "2027-03-01 23:59 CET"}, {}, "is discarded"),
    ({"phases.1.end": "unquote 2027-03-01 23:59:59"}, {}, "becomes midnight"),
    ({"phases.0.auto_migrate_to_this_phase": True}, {}, "no earlier phase to migrate from"),
    ({"leaderboards": []}, {}, "leaderboards: must be non-empty, got []"),
    ({"leaderboards": MANIFEST["leaderboards"] * 2}, {}, "only the first leaderboard"),
    ({"leaderboards.0.submission_rule": "Force Last"}, {}, "did you mean Force_Last"),
    ({"leaderboards.0.primary_index": 7}, {}, "breaks the page"),
    ({f"{COLUMN}.title": "x" * 37}, {}, 'columns.2.title (of "b")'),
    ({f"{COLUMN}.key": "x" * 37}, {}, "at most 36 characters"),
    ({f"{COLUMN}.key": "a"}, {}, 'got "a" a second time'),
    ({f"{COLUMN}.sorting": "up"}, {}, "one of desc, asc"),
    ({f"{COLUMN}.computation": "sum"}, {}, "or neither, got only one"),
    ({f"{COLUMN}.computation": "sum", f"{COLUMN}.computation_indexes": [1]}, {}, "indexes of other columns"),
    ({}, {"competition.yaml": b"title: [open"}, "invalid YAML"),
    ({}, {"competition.yaml": DELETE_KEY}, "competition.yaml is missing"),
]


@pytest.mark.parametrize(("changes", "files", "expected"), ERROR_CASES, ids=[case[2] for case in ERROR_CASES])
def test_invalid_bundle_gets_exactly_one_error(changes, files, expected):
    (error,) = (
        reason
        for reason in get_error_reasons(build_bundle_members(changes, files))
        if not reason.startswith("(notice)")
    )
    assert expected in error


@pytest.mark.parametrize(
    ("changes", "files", "expected"),
    [
        ({"docker_image": DELETE_KEY}, {}, "Python 3.7"),
        ({"phases.0.start": "1/2/2027"}, {}, "becomes January 2"),
        ({"phases.0.max_submissions_scope": "organization"}, {}, "newer than 1.25"),
        ({"tags": {"Domain": ["Text"]}}, {}, "newer than 1.25"),
        ({"forum_enabled": 0}, {}, "must be true or false"),
        ({"fact_sheet.q.is_required": False}, {}, "acts as false"),
        ({}, {"scoring/metadata.yaml": b"command: python3 s.py > log.txt"}, "without a shell"),
        ({"accepts_only_result_submissions": True}, {}, "Codabench ignores the unknown key"),
        ({"phases.0.max_submission": 1}, {}, "Did you mean max_submissions"),
        ({"tasks.0.scoring_program": "scoring"}, {}, "with its slash"),
        ({"tasks.0.ingestion_only_during_scoring": True}, {}, "see the references"),
        ({"solutions": [{"index": 0, "tasks": [0], "key": UUID}]}, {}, "must not contain the references"),
        ({"phases.0.tasks": [0, 1]}, {}, "evicts the others"),
        ({"leaderboards.0.primary_index": 1}, {}, "put the primary one first"),
        ({}, {"about.md": b"![a plot](plot.png)"}, 'the link to "plot.png" breaks'),
        ({"phases.0.max_submissions": "10"}, {}, "must be an integer"),
        ({"phases.0.description": "[1]: plot.png"}, {}, 'the link to "plot.png" breaks'),
        ({}, {"about.md": b"Win `$5` or `$10`"}, "is shown as LaTeX"),
    ],
)
def test_validate_bundle_gives_one_notice_for_valid_but_risky_setting(changes, files, expected):
    (notice,) = validate_bundle(build_bundle_members(changes, files))
    assert expected in notice


def test_large_bundle_gets_notice(monkeypatch):
    monkeypatch.setattr(contents, "MAX_RECOMMENDED_BYTES", 100_000)
    assert (
        'the largest file is "example.zip"'
        in validate_bundle(build_bundle_members(files={"example.zip": bytes(100_000)}))[0]
    )


def test_check_reports_all_errors_of_bundle_zipped_inside_directory(tmp_path):
    invalid_files = build_bundle_members(
        {"title": DELETE_KEY, "phases.1.end": "soon", "leaderboards.0.primary_index": 7}, {"terms.md": b""}
    )
    wrapped = write_zip(tmp_path / "bundle.zip", {f"mine/{name}": content for name, content in invalid_files.items()})
    message = run_cli("check", wrapped, exit_code=1).stderr
    assert 'inside "mine/"' in message
    assert message.count("\n  - ") == 5


def iter_key_paths(value, path=""):
    members = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else []
    for key, member in members:
        yield f"{path}{key}"
        yield from iter_key_paths(member, f"{path}{key}.")


@pytest.mark.parametrize(
    "invalid_value", [pytest.param(DELETE_KEY, id="deleted"), None, 1.5, "", [[]], {"a": {}}], ids=repr
)
def test_invalid_value_at_any_manifest_key_raises_only_invalid_bundle_error(invalid_value):
    rejected_count = 0
    for key_path in iter_key_paths(MANIFEST):
        try:
            validate_bundle(build_bundle_members({key_path: invalid_value}))
        except InvalidBundleError:
            rejected_count += 1
    assert rejected_count > 30


def test_check_rejects_zstandard_program_zip():
    program = (PROJECT_ROOT / "tests/cases/zstd-zip/zstd.zip").read_bytes()
    [reason] = get_error_reasons(
        build_bundle_members({"tasks.0.ingestion_program": "program.zip"}, {"program.zip": program})
    )
    assert "compressed with Zstandard" in reason


@pytest.mark.parametrize(
    ("case", "notice"),
    [("bundle-month-first-date", "becomes February 1"), ("codabench-average-rank", "a Codabench newer than 1.25")],
)
def test_check_accepts_ambiguous_date_or_average_rank_with_notice(case, notice):
    assert notice in run_cli("check", PROJECT_ROOT / "tests/cases" / case / "bundle").stderr


def test_check_reports_missing_version_and_misnamed_leaderboards():
    message = run_cli("check", PROJECT_ROOT / "tests/cases/bundle-taken-for-version-1/bundle", exit_code=1).stderr
    assert "  - version: must be 2, got no value" in message
    assert "  - leaderboards: must be a list, got no value" in message
    assert "Did you mean leaderboards" in message
