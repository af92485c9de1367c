"""An organiser's directory with one subtask, and collected runs whose uploads a test specifies."""

import json
import shutil
from dataclasses import dataclass, field

from simpletext_bench.api.comparison import compare_subtask
from simpletext_bench.codabench.config import read_settings
from simpletext_bench.codabench.submission_log import CollectedRun, Submission, SubmissionLog
from simpletext_bench.datasets.storage import COLLECTION_CONFIG_FILE
from simpletext_bench.formats.yaml import serialize_yaml
from tests.comparison.runs import REFERENCES, SOURCES, build_run, build_truncated_run
from tests.helpers import DEMO_DATA, run_cli, write_json, write_zip

SUBTASK = "task11"
FACT_SHEET = {
    "team": {"title": "Team", "on_leaderboard": True},
    "official": {"title": "Official", "type": "checkbox"},
    "method": {"title": "Method", "on_leaderboard": True},
    "notes": {"title": "Notes"},
}


@dataclass
class Upload:
    owner: str
    run_id: str
    word_count: int = 8  # SARI rises with it, up to 12
    fact_sheet: dict = field(default_factory=dict)
    is_late: bool = False
    status: str = "Finished"
    rows: list | None = None
    file_name: str = "run"
    rerun_id: int | None = None


class Lab:
    """The uploads get the submission ids 101, 102 and so on, in their order."""

    def __init__(self, directory):
        self.directory, self.run_directory = directory, directory / "collected"
        self.settings_path = directory / "competition.yaml"
        split = directory / "data/passage-simplification/test"
        write_json(split / "sources.json", [{"snt_id": key, "source_snt": text} for key, text in SOURCES.items()])
        write_json(split / "references.json", [{"snt_id": k, "simplified_snt": v} for k, v in REFERENCES.items()])
        (split / COLLECTION_CONFIG_FILE).write_bytes(
            (DEMO_DATA / "passage-simplification/test" / COLLECTION_CONFIG_FILE).read_bytes()
        )
        self.write_rules({})

    def write_rules(self, rules, **other_settings):
        settings = {
            **{"title": "Plain Lab: {task}", "image": "logo.png", "terms": "terms.md", "pages": [], "data": "data"},
            "subtasks": {SUBTASK: {"task": "passage-simplification", "title": "Task 1.1", "metrics": ["sari", "bleu"]}},
            "phases": [{"name": "Test", "split": "test", "start": "2027-05-01", "end": "2027-05-15"}],
            "fact_sheet": FACT_SHEET,
            "results": rules,
        }
        self.settings_path.write_bytes(serialize_yaml(settings | other_settings))

    def write_uploads(self, *uploads):
        shutil.rmtree(self.run_directory, ignore_errors=True)
        self.run_directory.mkdir()
        runs = []
        for index, upload in enumerate(uploads, start=1):
            rows = upload.rows or build_truncated_run(upload.run_id, upload.word_count)
            name = f"{100 + index}_{upload.owner}_PhaseId2_{upload.file_name}.zip"
            write_zip(self.run_directory / name, {"run.json": json.dumps(rows)})
            created = f"2027-05-{20 if upload.is_late else 10}T10:{index:02}:00+00:00"
            submissions = [
                Submission(submission_id, created, upload.status, {"coverage": 1}, True)
                for submission_id in filter(None, [100 + index, upload.rerun_id])
            ]
            fields = upload.owner, created, upload.status, upload.is_late, upload.fact_sheet, name, name
            runs.append(CollectedRun(*fields, submissions))
        self.log = SubmissionLog("", "Test", 2, "2027-05-15T23:59:59+00:00", runs, "organiser")
        self.log.save(self.run_directory)

    def compare_runs(self, rules, **options):
        self.write_rules(rules)
        return compare_subtask(read_settings(self.settings_path), SUBTASK, [self.run_directory], **options)

    def get_statuses(self, rules):
        """Return the status of each run, in upload order."""
        runs = self.compare_runs(rules, with_details=False).comparison.list_runs()
        return [run.status for run in sorted(runs, key=lambda run: run.origin.submission_id)]

    def run_compare(self, *arguments, exit_code=0):
        options = ["--subtask", SUBTASK, "--settings", self.settings_path]
        return run_cli("compare", self.run_directory, *options, *arguments, exit_code=exit_code)


def build_invalid_run(run_id):
    return build_run({"unknown-item": "text"}, run_id)


def build_sparse_run(run_id):
    """Return a run that predicts too few items for participants to see its scores, all as in the references."""
    return build_run(dict(list(REFERENCES.items())[:11]), run_id)
