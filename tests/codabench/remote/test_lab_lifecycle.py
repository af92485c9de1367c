"""A lab of three subtasks, from `upload` to `archive`, in which every endpoint fails in every way in every command."""

import copy
import csv
import shutil
from collections import Counter
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

import pytest
import yaml

from simpletext_bench import baseline, load_collection
from simpletext_bench.codabench.baseline_detection import BASELINE_PREFIX
from simpletext_bench.codabench.bundle import builder
from simpletext_bench.codabench.bundle import subtask as subtask_module
from simpletext_bench.codabench.remote import lab_bundles
from simpletext_bench.datasets.storage import open_collection
from simpletext_bench.filesystem import write_files
from simpletext_bench.plugin_loading import isolate_plugins, load_plugin
from tests.codabench.conftest import REFERENCE_MARKER, add_reference_marker
from tests.codabench.remote.fake_platform import (
    PHASE_PART_TYPES,
    VERSIONS,
    get_user_address,
    read_zip_members,
    run_scoring_program,
)
from tests.codabench.remote.fake_server import FAULTS, start_fake_server
from tests.codabench.remote.lab import check_requests, invoke_remote_command, mock_libraries, submit_directly
from tests.helpers import build_rows, copy_project, edit_yaml, read_json, read_zip_recursively, run_cli, write_json
from tests.test_docs import DOCS, extract_code_blocks

PLUGIN_SOURCE = b'''\
from simpletext_bench.plugin import TaskMetadata, TextTask, item_metric, register_task


@item_metric(name="missed_words", rankable=True, lower_is_better=True)
def count_missed_words(prediction, references):
    """Number of the reference's words that the prediction lacks."""
    return len(set(references[0].split()) - set(prediction.split()))


@register_task
class HeadlineTask(TextTask):
    name = "headlines"
    metadata = TaskMetadata(title="Headlines", summary="Write a plain headline for each finding.")
    prediction_field = "headline"
    default_metrics = ("missed_words",)
'''
SETTINGS = Path("competition.yaml")
SUBTASKS = {
    "sentences": {"task": "simplification", "title": "Task 1.1", "level": "sentence"},
    "documents": {"task": "simplification", "title": "Task 1.2", "level": "document"},
    "headlines": {"title": "Task 2"},
}
UNRELEASED_MARKER = "waxwing"  # in the references of headlines, which stay sealed
HEADLINES_BY_SPLIT = {
    "dev": [("d1", "Analgesics attenuated nociception.", "the drugs ease pain"), ("d2", "Somnolence rose.", "naps")],
    "test": [
        ("t1", "Mortality declined after vaccination.", f"fewer deaths {UNRELEASED_MARKER}"),
        ("t2", "Emesis abated within two days.", "less vomiting"),
    ],
}
RESULT_RULES = {
    "teams": {"UniAlpha": ["alpha1", "alpha2"]},
    "exclude": {"gamma_oracle": "Used the test references"},
    "accept_late": ["delta_accepted"],
}
PUNCTUAL_RUNS = [  # subtask, account, run id, expected status
    ("sentences", "alpha1", "alpha_first", "ranked"),
    ("sentences", "alpha2", "alpha_second", "ranked"),
    ("sentences", "gamma", "gamma_oracle", "excluded"),
    ("documents", "alpha2", "alpha_documents", "ranked"),
    ("headlines", "beta", "beta_headlines", "ranked"),
]
LATE_RUNS = [("sentences", "delta", "delta_late", "excluded"), ("documents", "delta", "delta_accepted", "ranked")]
RUNS = PUNCTUAL_RUNS + LATE_RUNS
GUIDE_COMMANDS = "".join(extract_code_blocks("sh", DOCS / "guides/organisers.md")).splitlines()
MAX_CALL_COUNT = 40
_BUNDLE_CACHE = {}  # by the inputs that change, because every call of a command builds the bundles


class MultiSubtaskLab:
    """The organiser's directory, which must be the working directory, and its competitions on `server`."""

    def __init__(self, server, faults):
        self.server, self.platform, self.faults = server, server.platform, faults
        self.secret_markers = {REFERENCE_MARKER, UNRELEASED_MARKER}
        self.failure_count = 0

    def set_time(self, date):
        self.platform.now = datetime.fromisoformat(date).replace(tzinfo=UTC)

    def run_command(self, *arguments, exit_code=0):
        """Call a command of the guide, with each fault injected into each endpoint, while it fails because of one."""
        assert f"simpletext {' '.join(arguments)}" in GUIDE_COMMANDS
        self.server.inject_faults_per_endpoint(self.faults)
        for _ in range(MAX_CALL_COUNT):
            fault_count = self.server.fault_count
            result = invoke_remote_command(self.server, *arguments)
            if result.exit_code == exit_code or self.server.fault_count == fault_count:
                break
            self.failure_count += 1
        assert result.exit_code == exit_code, result.output
        check_requests(self.server, self.secret_markers)
        return result

    def list_writes(self, *arguments, exit_code=0):
        """Call the command once, without faults, and return its write requests."""
        self.server.inject_faults_per_endpoint([])
        previous_count = len(self.server.requests)
        result = invoke_remote_command(self.server, *arguments)
        assert result.exit_code == exit_code, result.output
        return [request.endpoint for request in self.server.requests[previous_count:] if request.is_write]

    def get_competition(self, subtask):
        return self.platform.competitions[read_json(Path("competitions.json"))["subtasks"][subtask]["competition_id"]]

    def get_test_phase(self, subtask):
        return self.get_competition(subtask)["phases"][1]

    def can_download_test_sources(self, subtask):
        keys = [phase[part] for phase in self.get_competition(subtask)["phases"] for part in PHASE_PART_TYPES]
        files = [read_zip_recursively(self.platform.read_dataset(key)) for key in keys if key]
        task = SUBTASKS[subtask].get("task", subtask)
        row = read_json(Path("data", task, "test/sources.json"))[0]
        source = (row.get("complex") or row["text"])[:30].encode()
        return any(source in content for contents in files for content in contents.values())

    def submit_runs(self, runs):
        for subtask, account, run_id, _ in runs:
            if subtask == "headlines":
                rows = build_rows("id headline", ("t1", "fewer deaths"), ("t2", "vomiting"))
            else:
                collection = load_collection("data/simplification/test").with_level(SUBTASKS[subtask]["level"])
                rows = [
                    row | {"prediction": row["prediction"][: 5 * len(run_id + account)]}
                    for row in baseline("copy", collection)
                ]
            run = write_json(Path("runs", f"{run_id}.json"), [row | {"run_id": run_id} for row in rows])
            submit_directly(self.platform, account, run, self.get_test_phase(subtask))

    def count_submissions(self):
        subtasks = {self.get_competition(subtask)["id"]: subtask for subtask in SUBTASKS}
        return Counter(
            (subtasks[record["competition"]], record["fact_sheet_answers"]["run_id"])
            for record in self.platform.submissions.values()
        )


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(copy_project(tmp_path))
    shutil.copytree("reference_data/simplification", "data/simplification")
    for path in Path("data").rglob("collection.yaml"):
        edit_yaml(path, lambda metadata: metadata.pop("demo"))
    add_reference_marker(Path("data/simplification/test"))
    write_files(Path("plugins"), {"headlines.py": PLUGIN_SOURCE})

    def describe_lab(settings):
        settings.update(data="data", plugins=["plugins/headlines.py"], subtasks=SUBTASKS)
        # The dates are in the past, because `results` and `archive` read the local clock.
        settings["phases"][0].update(start="2025-01-01", end="2025-04-30")
        settings["phases"][1].update(start="2025-05-01", end="2025-05-15", hold_sources=True)

    edit_yaml(SETTINGS, describe_lab)
    for split, rows in HEADLINES_BY_SPLIT.items():
        table = write_json(tmp_path / f"{split}.json", build_rows("id text headline", *rows))
        options = ["--task", "headlines", "--split", split, "--credit", "The organisers", "--licence", "CC BY 4.0"]
        run_cli("import", "files", "--sources", table, "--references", table, *options)


@pytest.fixture
def cached_builds(monkeypatch):
    """Read each split once, and build each bundle once, without the libraries and the plugin's trial subprocess."""
    collections = {}

    def open_cached_collection(directory):
        if "simplification" not in directory.parts:  # Each call of a command loads the plugin's task class anew.
            return open_collection(directory)
        if directory not in collections:
            collections[directory] = open_collection(directory)
        return collections[directory]

    def write_cached_bundles(competitions, output_directory):
        for competition in competitions:
            pages = [page.read_bytes() for page in Path("results", competition.name).glob("results.md")]
            inputs = competition.name, SETTINGS.read_bytes(), *competition.held_splits, *pages
            if inputs not in _BUNDLE_CACHE:
                (bundle,) = builder.write_bundles([competition], output_directory)
                _BUNDLE_CACHE[inputs] = bundle, {path.name: path.read_bytes() for path in output_directory.iterdir()}
            bundle, files = _BUNDLE_CACHE[inputs]
            write_files(output_directory, files)
            yield replace(bundle, competition=competition, path=output_directory / competition.file_name)

    monkeypatch.setattr(lab_bundles, "write_bundles", write_cached_bundles)
    monkeypatch.setattr(subtask_module, "open_collection", open_cached_collection)
    monkeypatch.setattr(yaml, "safe_load", partial(yaml.load, Loader=yaml.CSafeLoader))  # ten times as fast
    monkeypatch.setattr(builder, "run_plugin_trial", lambda competition, modules: None)
    with mock_libraries():
        yield


def score_with_plugin(reference_data, submission):
    with isolate_plugins():
        load_plugin(Path("plugins/headlines.py"))
        return run_scoring_program(reference_data, submission)


@pytest.mark.full
@pytest.mark.usefixtures("project", "cached_builds")
@pytest.mark.parametrize("version", VERSIONS)
def test_lab_lifecycle_recovers_from_injected_faults(version):
    offset = VERSIONS.index(version) + 1  # Each version starts with another fault.
    with start_fake_server(version) as server:
        server.platform.score_submission = score_with_plugin
        lab = MultiSubtaskLab(server, FAULTS[offset:] + FAULTS[:offset])
        baselines = launch_lab(lab)
        run_test_phase(lab)
        official_runs = publish_results(lab, baselines)
        unseal_simplification_subtasks(lab, baselines, official_runs)
        archive_lab(lab)
    assert lab.failure_count > 20  # Otherwise the client's retries have absorbed the faults.
    assert len(server.platform.competitions) == len(SUBTASKS)
    assert all(record["whitelist_emails"] == ["guest@example.org"] for record in server.platform.competitions.values())


def launch_lab(lab):
    """Upload and publish the competitions, and return the subtask and run id of each baseline."""
    lab.set_time("2024-12-01")
    lab.run_command("upload")
    assert len({lab.get_competition(subtask)["id"] for subtask in SUBTASKS}) == len(lab.platform.competitions) == 3

    lab.run_command("submit", "--baselines", "--phase", "Test")
    baselines = lab.count_submissions()
    assert set(baselines.values()) == {1}
    assert {subtask for subtask, _ in baselines} == set(SUBTASKS)
    assert all(run_id.startswith(BASELINE_PREFIX) for _, run_id in baselines)
    assert all(lab.get_test_phase(subtask)["start"].startswith("2025-05-01") for subtask in SUBTASKS)

    lab.run_command("publish")
    assert lab.list_writes("publish") == []
    assert all(lab.get_competition(subtask)["published"] for subtask in SUBTASKS)
    assert not any(map(lab.can_download_test_sources, SUBTASKS))
    return set(baselines)


def run_test_phase(lab):
    lab.set_time("2025-05-01 00:05")
    assert lab.run_command("status").stdout.count("Held sources have been due") == len(SUBTASKS)
    lab.run_command("update", "--apply")
    assert all(map(lab.can_download_test_sources, SUBTASKS))
    lab.submit_runs(PUNCTUAL_RUNS)

    # From 1.31, Codabench rejects a late upload, so runs become late when the organiser corrects the deadline.
    lab.set_time("2025-05-15 12:00")
    lab.submit_runs(LATE_RUNS)
    lab.set_time("2025-05-20")
    edit_yaml(SETTINGS, lambda settings: settings["phases"][1].update(end="2025-05-14"))
    lab.run_command("update", "--apply")


def publish_results(lab, baselines):
    """Collect the runs, publish each subtask's page, and return the rows of runs.csv by subtask and run id."""
    lab.run_command("collect")
    zips = [read_zip_members(path.read_bytes()) for path in Path("submissions").rglob("*.zip")]
    assert len(zips) == len(RUNS) + len(baselines)
    assert all({path.name: path.read_bytes()} in zips for path in Path("runs").iterdir())

    edit_yaml(SETTINGS, lambda settings: settings.update(results=RESULT_RULES))
    lab.run_command("results", "-o", "results")
    official_runs = read_official_runs()
    participants_runs = {key: row for key, row in official_runs.items() if key not in baselines}
    assert {key: (row["team"], row["status"]) for key, row in participants_runs.items()} == {
        (subtask, run_id): ("UniAlpha" if account.startswith("alpha") else account, status)
        for subtask, account, run_id, status in RUNS
    }
    assert all(official_runs[key]["status"] != "ranked" for key in baselines)
    assert sorted(row["email"] for row in read_csv("results/private/contacts.csv")) == sorted(
        {get_user_address(account) for _, account, _, _ in RUNS}
    )

    page = {"title": "Results", "file": "results/{subtask}/results.md"}
    edit_yaml(SETTINGS, lambda settings: settings["pages"].append(page))
    lab.run_command("update", "--apply")
    for subtask in SUBTASKS:
        (content,) = [page["content"] for page in lab.get_competition(subtask)["pages"] if page["title"] == "Results"]
        assert content == Path("results", subtask, "results.md").read_text(encoding="utf-8").strip()
    return official_runs


def unseal_simplification_subtasks(lab, baselines, official_runs):
    def unseal_phase(settings):
        sealed_phases = copy.deepcopy(settings["phases"])
        settings["subtasks"]["headlines"]["phases"] = sealed_phases
        settings["phases"][1]["references"] = "uploaded"

    edit_yaml(SETTINGS, unseal_phase)
    assert lab.list_writes("update", "--apply", exit_code=2) == []
    lab.secret_markers.remove(REFERENCE_MARKER)
    lab.run_command("update", "--apply", "--release-references")
    lab.run_command("rescore", "--replace-rows")

    ranked = {key for key, row in official_runs.items() if row["status"] == "ranked"}
    rescored = {key for key in ranked | baselines if key[0] != "headlines"}
    assert lab.count_submissions() == {key: 2 if key in rescored else 1 for key in official_runs}
    for subtask in ("sentences", "documents"):
        rows = lab.platform.list_leaderboard_rows(lab.get_test_phase(subtask))
        scores = {(subtask, row["fact_sheet_answers"]["run_id"]): float(row["scores"][0]["score"]) for row in rows}
        assert len(rows) == len(scores)
        assert scores.keys() == {key for key in rescored if key[0] == subtask}
        table = {row["run_id"]: row for row in read_csv(f"results/{subtask}/results.csv")}
        assert all(scores[key] == pytest.approx(float(table[key[1]]["sari"])) for key in scores.keys() - baselines)
        assert lab.get_competition(subtask)["leaderboards"][0]["submission_rule"] == "Force_Latest_Multiple"
    assert lab.list_writes("update", "--apply") == lab.list_writes("rescore", "--replace-rows") == []

    lab.list_writes("results", "-o", "results")
    assert read_official_runs() == official_runs  # A re-run is neither a new run nor a late one.


def archive_lab(lab):
    run_cli("archive", "-o", "release.zip")
    contents = read_zip_recursively(Path("release.zip").read_bytes()).values()
    for secret in (get_user_address(""), UNRELEASED_MARKER):
        assert not any(secret.encode() in content for content in contents)
    assert any(b"alpha_documents" in content for content in contents)
    assert not any(get_user_address("").encode() in request.body for request in lab.server.requests)


def read_csv(path):
    with Path(path).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def read_official_runs():
    rows = read_csv("results/combined/runs.csv")
    rows_by_run = {(row["subtask"], row["run_id"]): row for row in rows}
    assert len(rows_by_run) == len(rows)
    return rows_by_run
