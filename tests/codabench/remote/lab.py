"""A test harness that runs the remote commands of an organiser and of participants against a fake server."""

import json
import shutil
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import cache
from unittest import mock

from click.testing import CliRunner

from simpletext_bench import baseline, cli, load_collection
from simpletext_bench.codabench.remote.client import TOKEN_VARIABLE
from simpletext_bench.filesystem import write_file
from simpletext_bench.formats.writers import serialize_zip
from tests.codabench.conftest import REFERENCE_MARKER, add_reference_marker
from tests.codabench.remote.fake_platform import ORGANIZER
from tests.codabench.remote.fake_server import get_user_token
from tests.helpers import copy_project, edit_yaml, read_json, read_zip_recursively, run_cli, write_json

BUILDER = "simpletext_bench.codabench.bundle.builder"
SUBTASKS = {
    "sentences": {"task": "simplification", "title": "Sentences", "level": "sentence"},
    "documents": {"task": "simplification", "title": "Documents", "level": "document"},
    "spanish": {"task": "lexical-simplification", "title": "Spanish", "data": "spanish"},
}
_BUNDLE_CACHE = {}  # by their inputs, because most tests build the same few


@cache
def contains_reference_marker(body, marker=REFERENCE_MARKER):
    contents = read_zip_recursively(body).values() if body.startswith(b"PK") else [body]
    return any(marker.encode() in content for content in contents)


def _serialize_library_names(libraries):
    return {"libraries.json": json.dumps(sorted(libraries)).encode()}


@contextmanager
def mock_libraries():
    """Build without the package and the wheels, which take seconds to pack and which the fake worker never uses."""
    with (
        mock.patch(f"{BUILDER}.read_package_files", lambda: {"simpletext_bench/__init__.py": b""}),
        mock.patch(f"{BUILDER}.unpack_pinned_wheels", _serialize_library_names),
        mock.patch(f"{BUILDER}.build_package_wheel", lambda plugins: serialize_zip({"wheel": b""})),
    ):
        yield


def invoke_remote_command(server, *arguments, user=ORGANIZER):
    """Run a command against `server` with the token of `user`, and return Click's result."""
    runner = CliRunner(env={TOKEN_VARIABLE: get_user_token(user)})
    command_line = [*map(str, arguments), "--server", server.url]
    result = runner.invoke(cli.simpletext, command_line, catch_exceptions=False)
    assert get_user_token(user) not in result.output
    return result


def submit_directly(platform, user, run, phase):
    """Submit `run` to the record `phase` without the client's checks, as the web page does, and return its id."""
    key = platform.store_dataset(user, "submission", f"{run.stem}.zip", serialize_zip({run.name: run.read_bytes()}))
    submission = platform.submit(user, {"data": key, "phase": phase["id"], "fact_sheet_answers": {"run_id": run.stem}})
    platform.finish_all()
    return submission["id"]


def check_requests(server, secret_markers):
    """Assert that no request leaked the token or one of `secret_markers`, deleted data or followed a `next` link."""
    for request in server.requests:
        assert request.is_api_request or "secret0" not in request.url_and_headers
        assert b"secret0" not in request.body
        for marker in secret_markers:
            assert not contains_reference_marker(request.body, marker), request.method_and_path
            assert marker not in request.url_and_headers
        assert not request.method_and_path.startswith("DELETE") or request.method_and_path.endswith(
            "leaderboard_connection/"
        )
        assert "rerun_submissions" not in request.method_and_path and "next-page" not in request.method_and_path


class Lab:
    """An organiser's directory with one subtask, and its competition on a fake server."""

    def __init__(self, server, parent_directory, subtask):
        self.server, self.platform, self.subtask = server, server.platform, subtask
        self.directory = copy_project(parent_directory)
        self.settings, self.bundle = self.directory / "competition.yaml", self.directory / f"dist/{subtask}.zip"
        data, subtask_settings = self.directory / "reference_data", SUBTASKS.get(subtask, {"task": subtask})
        for split in ("train", "dev", "test"):
            shutil.copytree(data / f"lexical-simplification/{split}-es", data / "spanish" / split)
        edit_yaml(self.settings, lambda settings: settings.update(subtasks={subtask: subtask_settings}))
        self.data = data / subtask_settings.get("data", subtask_settings["task"])
        self.competition_id, self.build_options = None, []
        self.fault = None  # injected once into each endpoint, in every command
        self.may_release_references = False
        add_reference_marker(self.data / "test")

    def build_bundle(self, edit_settings=lambda settings: None):
        edit_yaml(self.settings, edit_settings)
        input_paths = [
            self.settings,
            self.directory / "logo.png",
            *self.directory.glob("*/*.md"),
            *self.directory.glob("plugins/*.py"),
            *self.data.rglob("*.json"),
        ]
        inputs = (*self.build_options, *(file.read_bytes() for file in sorted(input_paths)))
        if inputs not in _BUNDLE_CACHE:
            with mock_libraries():
                run_cli("bundle", "--settings", self.settings, *self.build_options, "-o", self.bundle.parent)
            _BUNDLE_CACHE[inputs] = self.bundle.read_bytes()
        write_file(self.bundle, _BUNDLE_CACHE[inputs])

    def set_phase(self, index, **values):
        self.build_bundle(lambda settings: settings["phases"][index].update(values))

    def upload_competition(self, edit_settings=lambda settings: None):
        self.build_bundle(edit_settings)
        self.competition_id = int(self.run_command("upload", self.bundle).stdout.split("/")[-2])
        return self

    @property
    def competition(self):
        return self.platform.competitions[self.competition_id]

    def get_phase(self, name):
        return next(phase for phase in self.competition["phases"] if phase["name"] == name)

    def set_server_time(self, date):
        self.platform.now = datetime.fromisoformat(date).replace(tzinfo=UTC)

    def run_command(self, command, *arguments, user=ORGANIZER, exit_code=0):
        """Run `command` as `user`. If `self.fault` is set, repeat it while it fails because of an injected fault."""
        competition = [] if command == "upload" else ["--competition", self.competition_id]
        if self.fault:
            self.server.inject_faults_per_endpoint([self.fault])
        for _ in range(20 if self.fault else 1):
            result = invoke_remote_command(self.server, command, *arguments, *competition, user=user)
            if result.exit_code != 2 or not ("no response" in result.stderr or "HTTP 50" in result.stderr):
                break
        assert result.exit_code == exit_code, result.output
        return result

    def update(self, *options, **keywords):
        return self.run_command("update", self.bundle, *options, **keywords)

    def collect(self, phase="Test", **keywords):
        return self.run_command("collect", "--phase", phase, "-o", self.directory / phase, **keywords)

    def rescore(self, *options, phase="Test", **keywords):
        return self.run_command(
            "rescore", "--phase", phase, "--bundle", self.bundle, "-o", self.directory / phase, *options, **keywords
        )

    def unseal_test_phase(self):
        self.set_phase(1, references="uploaded")
        self.may_release_references = True
        return self.update("--apply", "--release-references")

    def record_writes(self, command, *arguments, **keywords):
        """Call `command`, and return its result and the endpoints of its write requests."""
        previous_count = len(self.server.requests)
        result = command(*arguments, **keywords)
        return result, [request.endpoint for request in self.server.requests[previous_count:] if request.is_write]

    def write_run(self, name, variant=0, split="test"):
        """Write a run called `name`. Each value of `variant` gives different scores."""
        if self.subtask == "spanish":
            references = read_json(self.data / split / "references.json")
            rows = [row | {"substitutes": ["nada", *row["substitutes"][variant:-1]]} for row in references]
        else:
            rows = baseline("copy", load_collection(self.data / split).with_level(SUBTASKS[self.subtask]["level"]))
            rows = [row | {"prediction": row["prediction"][: 200 - 20 * variant]} for row in rows]
        return write_json(self.directory / "runs" / f"{name}.json", [row | {"run_id": name} for row in rows])

    def submit_directly(self, user, run, phase="Test"):
        return submit_directly(self.platform, user, run, self.get_phase(phase))

    def read_collected_runs(self, phase="Test"):
        return read_json(self.directory / phase / "collected.json")["runs"]

    def get_leaderboard(self, phase="Test"):
        """Return the run id and the scores of each leaderboard row, sorted by run id."""
        return sorted(
            (
                row["fact_sheet_answers"]["run_id"],
                [(score["column_key"], float(score["score"])) for score in row["scores"]],
            )
            for row in self.platform.list_leaderboard_rows(self.get_phase(phase))
        )

    def compare(self, *options, phase="Test", split="test"):
        """Return the results of `compare` on the collected runs, by run id, and its standard error."""
        result = run_cli("compare", self.directory / phase, "--data", self.data / split, "--json", *options)
        return {run["run_id"]: run for run in json.loads(result.stdout)["runs"]}, result.stderr

    def correct_reference(self, split):
        path = self.data / split / "references.json"
        references = read_json(path)
        if isinstance(references, dict):
            first_reference = next(iter(references.values()))
            first_reference |= {field: f"We found this. {text}" for field, text in first_reference.items()}
        else:
            references[0]["substitutes"] = ["corrected"]
        write_json(path, references)

    def check_requests(self):
        check_requests(self.server, [] if self.may_release_references else [REFERENCE_MARKER])
