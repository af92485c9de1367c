"""An in-memory model of Codabench's API, which fake_server.py serves.

Version 1.31 stands for the releases that check dates and paginate submissions, but predate the changes of 1.39 to
re-runs, bulk downloads and queues. Every account that submits is an approved participant.
"""

import base64
import contextlib
import copy
import io
import itertools
import json
import re
import tempfile
import zipfile
from datetime import UTC, datetime, timedelta
from functools import cache
from pathlib import Path

import yaml

from simpletext_bench.codabench.programs import scoring
from simpletext_bench.formats.writers import serialize_zip

VERSIONS = ("1.25", "1.31", "1.39")
TASK_PART_TYPES = ("input_data", "reference_data", "ingestion_program", "scoring_program")
PHASE_PART_TYPES = ("starting_kit", "public_data")
ORGANIZER, COLLABORATOR = "organiser", "collaborator"
PAGE_SIZE = 2  # small, so that every list is paginated
_ROUTES = []


class HttpError(Exception):
    """An error response, whose arguments are the HTTP status and the detail message."""


def route(pattern):
    """Register the decorated method for the requests that match `pattern`, in which # stands for an id."""

    def register(method):
        _ROUTES.append((re.compile(pattern.replace("#", r"(\d+)")), method))
        return method

    return register


def require(condition, status, reason="Rejected."):
    if not condition:
        raise HttpError(status, reason)


def get_user_address(user):
    return f"{user}@planted.example"


def read_zip_members(content):
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


@cache
def run_scoring_program(reference_data, submission):
    """Return the scores, or None if the program fails, and the program's log.

    The redirection affects every thread, so the client must block until this returns; see conftest.py.
    """
    log = io.StringIO()
    with tempfile.TemporaryDirectory() as directory, contextlib.redirect_stdout(log), contextlib.redirect_stderr(log):
        for name, content in {"ref": reference_data, "res": submission}.items():
            zipfile.ZipFile(io.BytesIO(content)).extractall(Path(directory, name))
        exit_status = scoring.score(Path(directory), Path(directory, "out"))
        return None if exit_status else json.loads(Path(directory, "out/scores.json").read_bytes()), log.getvalue()


class FakePlatform:
    def __init__(self, version, storage_url):
        assert version in VERSIONS
        self.version, self.storage_url = version, storage_url
        self.now = datetime(2026, 12, 1, tzinfo=UTC)
        self.storage, self.datasets, self.tasks, self.competitions, self.submissions = {}, {}, {}, {}, {}
        self.created_competition_ids, self.queues, self.participants = {}, [], {}
        self.is_worker_running = True
        self.score_submission = run_scoring_program
        self._ids = itertools.count(1)

    def handle_request(self, user, method_and_path, query, body):
        self.now += timedelta(milliseconds=1)
        self._run_worker_step()
        for pattern, method in _ROUTES:
            if match := pattern.fullmatch(method_and_path):
                arguments = [int(group) if group.isdigit() else group for group in match.groups()]
                return copy.deepcopy(method(self, user, query | body, *arguments))
        raise HttpError(404, "Not found.")

    def get_phases_by_id(self):
        return {
            phase["id"]: (competition, phase)
            for competition in self.competitions.values()
            for phase in competition["phases"]
        }

    def read_dataset(self, key):
        return self.storage[self.datasets[key]["path"]]

    def list_leaderboard_rows(self, phase):
        return [
            record
            for record in self.submissions.values()
            if record["phase"] == phase["id"] and record["on_leaderboard"]
        ]

    def get_phase_status(self, phase):
        if datetime.fromisoformat(phase["start"]) > self.now:
            return "Next"
        return "Previous" if phase["end"] and datetime.fromisoformat(phase["end"]) < self.now else "Current"

    # Data sets

    def store_dataset(self, user, part_type, name, content, description=None, is_from_bundle=False):
        record_id = next(self._ids)
        key, path = f"key-{record_id}", f"/dataset/{record_id}/{name}"
        metadata = {"description": description, "was_created_by_competition": is_from_bundle, "created_by": user}
        self.datasets[key] = {"id": record_id, "key": key, "type": part_type, "path": path, **metadata}
        self.datasets[key] |= {"file_name": name, "competition": None, "file_size": len(content)}
        self.storage[path] = content
        return key

    def _sign_url(self, path):
        return f"{self.storage_url}{path}?signature={next(self._ids)}"

    @route("POST datasets/")
    def _create_dataset(self, user, parameters):
        require(len(parameters["file_name"]) <= 64, 400)
        key = self.store_dataset(
            user, parameters["type"], parameters["request_sassy_file_name"], b"", parameters.get("description")
        )
        return {"key": key, "sassy_url": self._sign_url(self.datasets[key]["path"])}

    @route("PUT datasets/completed/(.+)/")
    def _complete_upload(self, user, parameters, key):
        self.datasets[key]["file_size"] = len(self.read_dataset(key))
        if self.datasets[key]["type"] != "competition_bundle":
            return {"key": key}
        record_id = next(self._ids)
        self.created_competition_ids[record_id] = self.unpack_bundle(user, key)  # again, if the request is repeated
        return {"status_id": record_id}

    @route("GET datasets/")
    def _list_datasets(self, user, parameters):
        filters = {key: parameters[key] for key in ("key", "type") if key in parameters} | {"created_by": user}
        records = [record for record in reversed(self.datasets.values()) if filters.items() <= record.items()]
        return self._paginate(records, parameters)

    @route("(GET|PATCH) datasets/#/")
    def _read_or_patch_dataset(self, user, parameters, method, record_id):
        (dataset,) = [record for record in self.datasets.values() if record["id"] == record_id]
        require(dataset["created_by"] == user, 404)
        if method == "PATCH":
            dataset |= parameters
        return dataset

    @route("GET queues/")
    def _list_queues(self, user, parameters):
        return self._paginate(self.queues, parameters)

    def _paginate(self, records, parameters):
        page = int(parameters.get("page", 1))
        results = records[(page - 1) * PAGE_SIZE : page * PAGE_SIZE]
        require(results or page == 1, 404, "Invalid page.")
        next_url = f"{self.storage_url}/next-page" if page * PAGE_SIZE < len(records) else None  # not the API's host
        return {"count": len(records), "next": next_url, "results": results}

    # Tasks

    @route("POST tasks/")
    def _create_task(self, user, parameters):
        record_id = next(self._ids)
        texts = {"name": parameters["name"].strip(), "description": parameters["description"].strip()}
        parts = {part_type: parameters.get(part_type) for part_type in TASK_PART_TYPES}
        self.tasks[record_id] = {"id": record_id, "key": f"task-{record_id}", "created_by": user, **texts, **parts}
        return self.tasks[record_id]

    def _may_edit_task(self, user, task):
        return user == task["created_by"] or (user == COLLABORATOR and self.version >= "1.39")

    @route("GET tasks/#/")
    def _read_task(self, user, parameters, record_id):
        task = self.tasks[record_id]
        require(self._may_edit_task(user, task), 404)
        parts = {
            part_type: task[part_type] and {"id": self.datasets[task[part_type]]["id"], "key": task[part_type]}
            for part_type in TASK_PART_TYPES
        }
        return {key: task[key] for key in ("id", "name", "description")} | parts

    @route("PATCH tasks/#/")
    def _patch_task(self, user, parameters, record_id):
        require(self._may_edit_task(user, self.tasks[record_id]), 403)
        self.tasks[record_id] |= dict.fromkeys(TASK_PART_TYPES[:3]) | parameters  # Codabench clears omitted parts.
        return {}

    # Competitions

    def unpack_bundle(self, user, bundle_key):
        files = read_zip_members(self.read_dataset(bundle_key))
        manifest, record_id = yaml.safe_load(files["competition.yaml"]), next(self._ids)

        def store_part(entry, part_type):
            if part_type not in entry:
                return None
            part_files = {
                name.removeprefix(entry[part_type]): files[name] for name in files if name.startswith(entry[part_type])
            }
            return self.store_dataset(
                user, part_type, f"{part_type}.zip", serialize_zip(part_files), is_from_bundle=True
            )

        def create_phase(entry):
            task = manifest["tasks"][entry["tasks"][0]]
            phase_fields = {
                "id": next(self._ids),
                "tasks": [
                    self._create_task(
                        user, task | {part_type: store_part(task, part_type) for part_type in TASK_PART_TYPES}
                    )["key"]
                ],
                "has_max_submissions": True,
                "max_submissions_per_person": entry.pop("max_submissions"),
            }
            dates = {key: entry.get(key) and entry[key].replace(" ", "T") + "Z" for key in ("start", "end")}
            return (
                entry
                | phase_fields
                | dates
                | {part_type: store_part(entry, part_type) for part_type in PHASE_PART_TYPES}
            )

        pages = [
            {"title": page["title"], "content": files[page["file"]].decode().strip(), "index": index}
            for index, page in enumerate(manifest["pages"])
        ]
        leaderboard = manifest["leaderboards"][0]
        self.storage[f"/logos/{record_id}"] = files[manifest["image"]]
        self.competitions[record_id] = manifest | {
            "id": record_id,
            "created_by": user,
            "published": False,
            "bundle": bundle_key,
            "logo": f"{self.storage_url}/logos/{record_id}",
            "queue": next((queue for queue in self.queues if queue["vhost"] == manifest.get("queue")), None),
            "whitelist_emails": ["guest@example.org"],
            "terms": files[manifest["terms"]].decode().strip(),
            "pages": self._assign_ids(pages),
            "phases": list(map(create_phase, manifest["phases"])),
            "leaderboards": [
                leaderboard | {"id": next(self._ids), "columns": self._assign_ids(leaderboard["columns"])}
            ],
        }
        self.datasets[bundle_key]["competition"] = {"id": record_id, "title": manifest["title"]}
        self._register_participant(user, record_id)
        return record_id

    def _assign_ids(self, records):
        return [record if "id" in record else record | {"id": next(self._ids)} for record in records]

    @route("GET competitions/#/creation_status/")
    def _get_creation_status(self, user, parameters, record_id):
        return {"status": "Finished", "resulting_competition": self.created_competition_ids[record_id]}

    @route("GET competitions/#/get_files/")
    def _get_files(self, user, parameters, record_id):
        bundle = self.datasets.get(self.competitions[record_id]["bundle"])
        return {"dumps": []} | ({"bundle": {"url": self._sign_url(bundle["path"])}} if bundle else {})

    @route("GET competitions/")
    def _list_competitions(self, user, parameters):
        records = [
            {key: record[key] for key in ("id", "title", "created_by", "published", "description")}
            for record in reversed(self.competitions.values())
            if user in (ORGANIZER, COLLABORATOR) or (record["published"] and "mine" not in parameters)
        ]
        return self._paginate(records, parameters) if self.version >= "1.39" else records

    @route("GET competitions/#/")
    def _read_competition(self, user, parameters, record_id):
        require(record_id in self.competitions, 404)
        competition = copy.deepcopy(self.competitions[record_id])
        for phase in competition["phases"]:
            tasks = [task for task in self.tasks.values() if task["key"] in phase["tasks"]]
            phase |= {part_type: self.datasets.get(phase[part_type]) for part_type in PHASE_PART_TYPES}
            phase |= {
                "status": self.get_phase_status(phase),
                "tasks": [{"id": record["id"], "key": record["key"]} for record in tasks],
            }
        if competition["queue"] and self.version >= "1.39":
            competition["queue"] = {key: competition["queue"][key] for key in ("id", "name")}
        if user not in (ORGANIZER, COLLABORATOR):
            require(competition["published"], 404)
            del competition["whitelist_emails"]
        return competition

    @route("PATCH competitions/#/")
    def _patch_competition(self, user, parameters, record_id):
        """Replace each list in `parameters` as a whole. A column without an id is new, and has no scores."""
        require(user in (ORGANIZER, COLLABORATOR), 403)
        require("whitelist_emails" in parameters and ("leaderboards" in parameters) == ("phases" in parameters), 500)
        competition = self.competitions[record_id]
        if "pages" in parameters:
            parameters["pages"] = self._assign_ids(parameters["pages"])
        if "logo" in parameters:
            self.storage[f"/logos/{record_id}"] = base64.b64decode(json.loads(parameters.pop("logo"))["data"])
        if "queue" in parameters:
            (parameters["queue"],) = [queue for queue in self.queues if queue["id"] == parameters["queue"]]
        if "phases" in parameters:
            required_keys = {
                "status",
                "index",
                "start",
                "end",
                "name",
                "description",
                "hide_output",
                "hide_prediction_output",
                "hide_score_output",
            }
            require(all("id" in phase or required_keys <= set(phase) for phase in parameters["phases"]), 500)
            parameters["phases"] = [
                phase
                | {part_type: phase[part_type] and phase[part_type]["value"] for part_type in PHASE_PART_TYPES}
                | {"tasks": [task["task"] for task in phase["tasks"]]}
                for phase in self._assign_ids(parameters["phases"])
            ]
            (leaderboard,) = parameters["leaderboards"]
            retained_keys = {column["key"] for column in leaderboard["columns"] if "id" in column}
            leaderboard["columns"] = self._assign_ids(leaderboard["columns"])
            for record in self.submissions.values():
                if record["competition"] == record_id:
                    record["scores"] = [score for score in record["scores"] if score["column_key"] in retained_keys]
        competition |= parameters
        return {}

    @route("PATCH phases/#/")
    def _patch_phase(self, user, parameters, record_id):
        self.get_phases_by_id()[record_id][1].update(parameters)
        return {}

    @route("POST competitions/#/toggle_publish/")
    def _toggle_publish(self, user, parameters, record_id):
        require(user in (ORGANIZER, COLLABORATOR), 403)
        competition = self.competitions[record_id]
        competition["published"] = not competition["published"]
        return {"published": competition["published"]}

    # Participants

    def _register_participant(self, user, competition_id):
        if (competition_id, user) not in self.participants:
            record = {"username": user, "email": get_user_address(user), "status": "approved", "is_deleted": False}
            self.participants[competition_id, user] = record | {"id": next(self._ids)}

    @route("GET participants/")
    def _list_participants(self, user, parameters):
        records = [
            record
            for (competition_id, _), record in sorted(self.participants.items())
            if user in (ORGANIZER, COLLABORATOR) and str(competition_id) == parameters.get("competition")
        ]
        return self._paginate(records, parameters) if self.version >= "1.39" else records

    # Submissions

    @route("GET can_make_submission/#/")
    def _check_quota(self, user, parameters, phase_id):
        team_submissions = [
            record
            for record in self.submissions.values()
            if (record["owner"], record["phase"]) == (user, phase_id) and "resubmitted_from" not in record
        ]
        limit = self.get_phases_by_id()[phase_id][1]["max_submissions_per_person"]
        is_allowed = sum(record["status"] != "Failed" for record in team_submissions) < limit
        return {
            "can": is_allowed,
            "reason": None if is_allowed else "Reached maximum allowed submissions for this phase",
        }

    @route("POST submissions/")
    def submit(self, user, parameters):
        competition, phase = self.get_phases_by_id()[parameters["phase"]]
        require(self._check_quota(user, {}, phase["id"])["can"], 400 if self.version >= "1.31" else 500)
        require(self.version < "1.31" or self.get_phase_status(phase) == "Current", 400, "This phase is not open.")
        answers = parameters.get("fact_sheet_answers")
        require(not answers or set(answers) == set(competition["fact_sheet"]), 400)
        self._register_participant(user, competition["id"])
        return self._enqueue_submission(user, competition["id"], phase["id"], parameters["data"], answers)

    def _enqueue_submission(self, owner, competition, phase, dataset_key, answers):
        record_id = next(self._ids)
        self.submissions[record_id] = {
            "id": record_id,
            "owner": owner,
            "competition": competition,
            "phase": phase,
            "data": dataset_key,
            "filename": self.datasets[dataset_key]["path"].rpartition("/")[2],
            "fact_sheet_answers": answers,
            "created_when": self.now.isoformat().replace("+00:00", "Z"),
            "status": "Submitted",
            "scores": [],
            "on_leaderboard": False,
            "parent": None,
            "is_specific_task_re_run": False,
        }
        return {"id": record_id}

    @route("POST submissions/#/(re_run|resubmit)_submission/")
    def rerun(self, user, parameters, record_id, action=None):
        """Create a submission of the same zip. From 1.39 that is `resubmit`, and `re_run` resets the original."""
        require(action != "resubmit" or self.version >= "1.39", 404, "Not found.")
        original = self.submissions[record_id]
        require(user in (ORGANIZER, COLLABORATOR) and original["status"] in ("Finished", "Failed", "Cancelled"), 403)
        if action == "re_run" and self.version >= "1.39":
            original |= {"status": "Submitted", "scores": [], "on_leaderboard": False}
            return {"id": record_id}
        response = self._enqueue_submission(
            original["owner"],
            original["competition"],
            original["phase"],
            original["data"],
            original["fact_sheet_answers"],
        )
        if self.version >= "1.39":  # A resubmission is exempt from the quota.
            self.submissions[response["id"]]["resubmitted_from"] = record_id
        return response

    def _get_visible_submissions(self, user):
        is_organizer = user in (ORGANIZER, COLLABORATOR)
        return {
            record_id: record
            for record_id, record in self.submissions.items()
            if is_organizer or record["owner"] == user
        }

    @route("GET submissions/")
    def _list_submissions(self, user, parameters):
        key, record_id = (
            ("phase", parameters["phase"])
            if "phase" in parameters
            else ("competition", parameters["phase__competition"])
        )
        records = [
            record for record in reversed(self._get_visible_submissions(user).values()) if record[key] == int(record_id)
        ]
        return self._paginate(records, parameters) if self.version >= "1.31" else records

    @route("GET submissions/#/")
    def _read_submission(self, user, parameters, record_id):
        require(record_id in self._get_visible_submissions(user), 404)
        return self.submissions[record_id]

    @route("GET submissions/#/get_details/")
    def _get_submission_details(self, user, parameters, record_id):
        return {"logs": [{"name": "scoring_stderr", "data_file": self._sign_url(f"/logs/{record_id}")}]}

    @route("POST submissions/(download_many|download_many_submissions)/")
    def _download_many(self, user, parameters, action):
        supported_action, prefix = (
            ("download_many_submissions", "sub_") if self.version >= "1.39" else ("download_many", "")
        )
        require(action == supported_action, 405, 'Method "POST" not allowed.')  # The path matches submissions/<id>/.
        require(parameters["pks"], 400)
        require(set(parameters["pks"]) <= set(self._get_visible_submissions(user)), 404)
        require(all(self.submissions[record_id]["data"] for record_id in parameters["pks"]), 500)
        return [
            {
                "name": prefix + "{id}_{owner}_PhaseId{phase}_2027-01-01:00-00_{filename}".format_map(record),
                "url": self._sign_url(self.datasets[record["data"]]["path"]),
            }
            for record in reversed(self.submissions.values())
            if record["id"] in parameters["pks"]
        ]

    @route("(POST|DELETE) submissions/#/submission_leaderboard_connection/")
    def _set_leaderboard_row(self, user, parameters, method, record_id):
        submission = self.submissions[record_id]
        rule = self.competitions[submission["competition"]]["leaderboards"][0]["submission_rule"]
        require(rule.startswith("Add" if method == "POST" else "Add_And_Delete"), 403)
        if method == "POST" and rule != "Add_And_Delete_Multiple":
            self._replace_team_rows(submission)
        submission["on_leaderboard"] = method == "POST"
        return {}

    def _list_team_submissions(self, submission):
        team = submission["owner"], submission["phase"]
        return [record for record in self.submissions.values() if (record["owner"], record["phase"]) == team]

    def _replace_team_rows(self, submission):
        for record in self._list_team_submissions(submission):
            record["on_leaderboard"] = record is submission

    # The worker

    def finish_all(self):
        while self._run_worker_step():
            pass

    def _run_worker_step(self):
        """Advance the newest pending submission by one state, and return whether there was one.

        Before 1.39, a submission is Finished one step before it has scores. From 1.39 the order is the reverse.
        """
        pending = [
            record
            for record in self.submissions.values()
            if record["status"] in ("Submitted", "Running", "Scoring")
            or (record["status"] == "Finished" and "pending_scores" in record)
        ]
        if not pending or not self.is_worker_running:
            return False
        submission = pending[-1]
        competition, phase = self.get_phases_by_id()[submission["phase"]]
        if submission["status"] == "Submitted":
            submission["status"] = "Running"
        elif submission["status"] == "Running":
            (task,) = [task for task in self.tasks.values() if task["key"] in phase["tasks"]]
            scores, log = self.score_submission(
                self.read_dataset(task["reference_data"]), self.read_dataset(submission["data"])
            )
            self.storage[f"/logs/{submission['id']}"] = log.encode()
            submission |= {"status": "Finished", "pending_scores": scores} if scores else {"status": "Failed"}
            if scores and self.version >= "1.39":
                self._post_scores(submission, competition["leaderboards"][0])
                submission["status"] = "Scoring"
        elif submission["status"] == "Scoring":
            submission["status"] = "Finished"
        else:
            self._post_scores(submission, competition["leaderboards"][0])
        return True

    def _post_scores(self, submission, leaderboard):
        keys = [column["key"] for column in leaderboard["columns"]]
        scores = submission.pop("pending_scores")
        submission["scores"] = [{"column_key": key, "score": f"{scores[key]:.10f}"} for key in keys if key in scores]

        def get_primary_score(record):
            values = [float(score["score"]) for score in record["scores"] if score["column_key"] == keys[0]]
            return values[0] if values else float("-inf" if self.version >= "1.31" else "inf")

        match leaderboard["submission_rule"]:
            case "Force_Latest_Multiple":
                submission["on_leaderboard"] = True
            case "Force_Last":
                self._replace_team_rows(submission)
            case "Force_Best":
                finished = [
                    record for record in self._list_team_submissions(submission) if record["status"] == "Finished"
                ]
                self._replace_team_rows(max(finished, key=get_primary_score))
