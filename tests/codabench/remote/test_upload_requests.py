"""Tests of the requests of `upload` and `submit`, against a loopback server with scripted responses."""

import http.server
import json
import threading

import pytest

from simpletext_bench import baseline
from simpletext_bench.codabench.remote.client import CodabenchClient
from tests.codabench.test_validation import QUESTION, build_bundle_members
from tests.helpers import DEMO_DATA, read_json, read_zip_recursively, run_cli, write_json, write_zip

TOKEN = "0123secret4567"
SCORED_SUBMISSION = {
    "status": "Finished",
    "scores": [{"column_key": "bleu", "score": "9"}, {"column_key": "sari", "score": "41.5000000000"}],
    "children": [],
}


class ScriptedHandler(http.server.BaseHTTPRequestHandler):
    def send_scripted_response(self):
        endpoint, body = f"{self.command} {self.path}", self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.requests.append((endpoint, self.headers, body))
        responses = self.server.responses.get(endpoint, [(404, {"detail": "Not found."})])
        response = responses.pop(0) if len(responses) > 1 else responses[0]  # The last response repeats.
        status, content = response if isinstance(response, tuple) else (200, response)
        if "/api/" in endpoint and self.headers["Authorization"] != f"Token {TOKEN}":
            status, content = 401, {"detail": f"Invalid token: {self.headers['Authorization']}"}
        if endpoint.startswith("PUT /storage") and self.headers["Content-Type"] != "application/zip":
            status = 403  # The content type is part of the URL's signature.
        self.send_response(status)
        self.send_header("Content-Type", "text/plain" if isinstance(content, str) else "application/json")
        self.send_header("Location", "/elsewhere")
        self.end_headers()
        self.wfile.write((content if isinstance(content, str) else json.dumps(content)).encode())

    do_GET = do_POST = do_PUT = send_scripted_response

    def log_message(self, *arguments):
        pass


@pytest.fixture
def server(monkeypatch):
    with http.server.HTTPServer(("127.0.0.1", 0), ScriptedHandler) as server:
        url = f"http://127.0.0.1:{server.server_port}"
        for name, value in {"CODABENCH_URL": url, "CODABENCH_TOKEN": TOKEN, "NO_PROXY": "127.0.0.1"}.items():
            monkeypatch.setenv(name, value)
        monkeypatch.setattr(CodabenchClient, "poll_interval_seconds", 0.001)
        phases = [{"id": 1, "name": "Old", "status": "Previous"}, {"id": 2, "name": "Test", "status": "Current"}]
        pending = [{"status": status, "scores": []} for status in ("Submitted", "Scoring", "Running", "Finished")]
        server.requests = []
        server.responses = {
            "POST /api/datasets/": [(201, {"key": "k", "sassy_url": f"{url}/storage?signature=s"})],
            "PUT /storage?signature=s": [""],
            "PUT /api/datasets/completed/k/": [{"status_id": 5, "key": "k"}],
            "GET /api/competitions/5/creation_status/": [
                {"status": "Starting"},
                {"status": "Finished", "resulting_competition": 9},
            ],
            "GET /api/competitions/9/": [{"phases": phases, "fact_sheet": {"run_id": QUESTION}}],
            "GET /api/can_make_submission/2/": [{"can": True, "reason": None}],
            "POST /api/submissions/": [(201, {"id": 7})],
            "GET /api/submissions/7/": [
                *pending,
                SCORED_SUBMISSION | {"scores": [{"column_key": "bleu", "score": "9"}]},
                SCORED_SUBMISSION,
            ],
            "GET /api/submissions/7/get_details/": [
                {"logs": [{"name": "scoring_stderr", "data_file": f"{url}/storage/log"}]}
            ],
            "GET /storage/log": ["The run is rejected: \x1b[2Jno good."],
        }
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()
    assert not [
        endpoint for endpoint, headers, _ in server.requests if "/api/" not in endpoint and "Authorization" in headers
    ]


def list_request_bodies(server, endpoint):
    return [body for requested_endpoint, _, body in server.requests if requested_endpoint == endpoint]


@pytest.fixture
def submit(server, tmp_path):
    run = write_json(tmp_path / ("long" * 20 + "_private.json"), baseline("copy", DEMO_DATA / "simplification/dev"))

    def submit(*options, exit_code=0):
        result = run_cli("submit", run, "--competition", 9, *options, exit_code=exit_code)
        assert TOKEN not in result.output
        return result

    return submit


def test_upload_leaves_competition_unpublished(server, tmp_path):
    path = write_zip(tmp_path / "bundle.zip", build_bundle_members())
    server.responses["PUT /storage?signature=s"].insert(0, (503, ""))
    assert run_cli("upload", path).stdout.endswith("/competitions/9/\n")
    assert list_request_bodies(server, "PUT /storage?signature=s") == [path.read_bytes()] * 2
    assert json.loads(list_request_bodies(server, "POST /api/datasets/")[0])["type"] == "competition_bundle"
    assert not [endpoint for endpoint, _, _ in server.requests if "publish" in endpoint]


def test_upload_rejects_invalid_bundle_locally_and_reports_server_error(server, tmp_path):
    run_cli("upload", write_zip(tmp_path / "bundle.zip", build_bundle_members({"version": 1})), exit_code=1)
    assert server.requests == []
    server.responses["GET /api/competitions/5/creation_status/"] = [{"status": "Failed", "details": "No such queue"}]
    assert (
        "No such queue"
        in run_cli("upload", write_zip(tmp_path / "bundle.zip", build_bundle_members()), exit_code=1).stderr
    )


def test_submit_zips_run_and_polls_until_scores_are_complete(server, submit):
    server.responses["GET /api/submissions/7/"].insert(1, (502, "Bad gateway"))
    assert "41.5000" in submit("--task", "simplification").stdout
    assert json.loads(list_request_bodies(server, "POST /api/submissions/")[0]) == {
        "data": "k",
        "phase": 2,
        "fact_sheet_answers": {"run_id": "baseline_simplification_copy"},
    }
    assert len(json.loads(list_request_bodies(server, "POST /api/datasets/")[0])["file_name"]) == 64
    assert b"private" not in list_request_bodies(server, "POST /api/datasets/")[0]
    assert len(read_zip_recursively(list_request_bodies(server, "PUT /storage?signature=s")[0])) == 1


@pytest.mark.parametrize(
    ("options", "responses", "exit_code", "reason"),
    [
        (["--data", DEMO_DATA / "simplification/test"], {}, 1, "no id matches the sources"),
        (["--phase", "old"], {}, 2, 'Phase "old" is not open'),
        (["--phase", "Tset"], {}, 2, "did you mean Test"),
        (["--answer", "team=us"], {}, 2, 'unknown key "team". The fact sheet has: run_id'),
        (
            [],
            {"GET /api/can_make_submission/2/": [{"can": False, "reason": "Reached the daily limit"}]},
            2,
            "daily limit",
        ),
        ([], {"GET /api/competitions/9/": [(302, "")]}, 2, "HTTP 302 Found to /elsewhere"),
        ([], {"GET /api/competitions/9/": ["<html>"]}, 2, "a Codabench server?"),
        ([], {"GET /api/competitions/9/": [{"other": 1}]}, 2, "response has an unexpected structure"),
    ],
)
def test_submit_sends_only_gets_if_run_or_phase_is_invalid(server, submit, options, responses, exit_code, reason):
    server.responses |= responses
    assert reason in submit(*options, exit_code=exit_code).stderr
    assert all(endpoint.startswith("GET /api/") for endpoint, _, _ in server.requests)


@pytest.mark.parametrize(
    ("endpoint", "reason"),
    [
        ("POST /api/datasets/", "The run was not submitted"),
        ("PUT /api/datasets/completed/k/", "The run was not submitted"),
        ("POST /api/submissions/", "may have succeeded"),
    ],
)
def test_submit_never_retries_non_idempotent_request(server, submit, endpoint, reason):
    server.responses[endpoint].insert(0, (500, "Server error"))
    assert reason in submit(exit_code=2).stderr
    assert len(list_request_bodies(server, endpoint)) == 1


@pytest.mark.parametrize(
    ("responses", "reason"),
    [
        ({}, "  - \\x1b[2Jno good."),
        ({"GET /api/submissions/7/get_details/": [(403, {})]}, "is Failed, with no scores: non-zero return code"),
        ({"GET /api/submissions/7/": [SCORED_SUBMISSION | {"scores": []}]}, "is Finished, with no scores"),
        (
            {
                "GET /api/submissions/7/": [SCORED_SUBMISSION | {"children": [8]}],
                "GET /api/submissions/8/": [SCORED_SUBMISSION | {"status": "Failed"}],
            },
            "8 is Failed",
        ),
    ],
)
def test_submit_reports_reason_of_failed_submission(server, submit, responses, reason):
    server.responses["GET /api/submissions/7/"][-1] = {
        "status": "Failed",
        "scores": [],
        "status_details": "non-zero return code",
    }
    server.responses |= responses
    assert reason in submit(exit_code=1).stderr


def test_submit_stops_polling_at_timeout(server, submit):
    server.responses["GET /api/submissions/7/"] = [{"status": "Submitted", "scores": []}]
    assert "Timed out after 0.05 s with the status Submitted" in submit("--timeout", 0.05, exit_code=2).stderr


def test_submit_requires_token_and_never_prints_it(server, submit, monkeypatch):
    monkeypatch.setenv("CODABENCH_TOKEN", "wrong1secret")
    result = submit(exit_code=2).stderr
    assert "Invalid token" in result
    assert "wrong1secret" not in result
    monkeypatch.delenv("CODABENCH_TOKEN")
    assert "Set CODABENCH_TOKEN" in submit(exit_code=2).stderr


def test_submit_converts_mapped_columns_to_task_fields(server, tmp_path):
    run = tmp_path / "own.csv"
    pair_id = read_json(DEMO_DATA / "simplification/dev/sources.json")[0]["pair_id"]
    run.write_text(f"pair_id,output\n{pair_id},It is short.\n", encoding="utf-8")
    run_cli("submit", run, "--competition", 9, "--task", "simplification", "--column", "prediction=output")
    (uploaded_json,) = read_zip_recursively(list_request_bodies(server, "PUT /storage?signature=s")[0]).values()
    assert json.loads(uploaded_json) == [{"pair_id": pair_id, "prediction": "It is short.", "run_id": "own"}]
