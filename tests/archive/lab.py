"""An organiser's directory after `collect`, with planted addresses, judges' names and secret references."""

import html
import json
import shutil
import zipfile

import yaml

from simpletext_bench.codabench.lab import CompetitionRecord, CompetitionRegistry
from simpletext_bench.codabench.submission_log import CollectedRun, Submission, SubmissionLog
from simpletext_bench.filesystem import write_files
from tests.codabench.conftest import add_reference_marker
from tests.helpers import DEMO_DATA, edit_yaml, read_json, read_zip_recursively, run_cli, write_json, write_zip

TASK = "passage-simplification"
DOMAIN, JUDGE, END = "planted.example", "Wilhelmina Quist", "2025-05-15T23:59:59+00:00"
PLUGIN = '''from simpletext_bench.plugin import RowTask, TaskMetadata, declare_data_file, item_metric, register_task

WEIGHT = float(declare_data_file("weight.txt").read_text())


@register_task
class HardnessTask(RowTask):
    name = "hardness"
    metadata = TaskMetadata(title="Hard sentences", summary="Predict whether a sentence is hard.")
    prediction_field = "level"
    default_metrics = ("agreement",)


@item_metric(name="agreement", rankable=True)
def compute_agreement(prediction, reference):
    """Whether the level is right."""
    return WEIGHT * (prediction == reference)
'''
LEVELS = ["hard", "easy", "easy", "hard", "hard", "easy"]


class PlantedLab:
    """Competition 1 is the subtask `texts`. `add_plugin_subtask` adds `levels`, which is competition 2."""

    def __init__(self, directory):
        self.directory, self.settings = directory, directory / "competition.yaml"
        self.split = directory / "data" / TASK / "test"
        for name in ("train", "test"):
            shutil.copytree(DEMO_DATA / TASK / name, self.split.with_name(name))
        add_reference_marker(self.split)
        self.sources = {row["snt_id"]: row["source_snt"] for row in read_json(self.split / "sources.json")}
        self.references = {row["snt_id"]: row["simplified_snt"] for row in read_json(self.split / "references.json")}
        settings = {
            **{"title": "Plain Lab: {task}", "image": "logo.png", "terms": "terms.md", "pages": [], "data": "data"},
            "contact_email": f"chair@{DOMAIN}",
            "description": f"Judged by {JUDGE}. Write to chair@{DOMAIN}.",
            "training_splits": ["train"],
            "phases": [{"name": "Test", "split": "test", "start": "2025-05-01", "end": "2025-05-15"}],
            "subtasks": {"texts": {"task": TASK, "title": "Task 1", "metrics": ["sari"]}},
            "fact_sheet": {"team": {"title": "Team"}, "notes": {"title": "Notes"}},
            "results": {
                "teams": {"UniAlpha": ["alpha1", f"alpha2@{DOMAIN}"]},
                "exclude": {"gamma_t1_oracle": "Copied"},
            },
        }
        self.settings.write_text(f"# Ask chair@{DOMAIN}\n{yaml.safe_dump(settings)}")
        (directory / "terms.md").write_text(f"# Terms\n\nQuestions go to <chair@{DOMAIN}>.\n")
        self.records, self.runs = {"texts": 1}, {}
        extra_files = {"README.md": f"By alpha1@{DOMAIN}", "__MACOSX/._run.json": f"alpha1@{DOMAIN}"}
        rows = [row | {"contact": f"alpha1@{DOMAIN}"} for row in self.build_run("alpha_t1_long", 12)]
        self.add_upload("alpha1", {"run.json": rows, **extra_files}, {"notes": f"Call {JUDGE}"})
        self.add_upload(f"alpha2@{DOMAIN}", {"run.json": self.build_run(f"alpha2@{DOMAIN}_t1_short", 4)})
        self.add_upload("beta", {"run.json": self.build_run("beta_t1_mid", 8)}, {"team": f"Beta (beta@{DOMAIN})"})
        self.add_upload("gamma", {"run.json": self.build_copy("gamma_t1_oracle")})
        self.add_upload("delta", {"run.json": [{"snt_id": "unknown", "simplified_snt": "x", "run_id": "delta_t1_bad"}]})
        judgements = [
            {"snt_id": row["snt_id"], "output": row["simplified_snt"], "meaning": 4, "judge": JUDGE}
            | {"sheet": f"{JUDGE}.xlsx", "mail": f"judge@{DOMAIN}"}
            for row in rows[:3]
        ]
        write_json(self.split / "judgements.json", judgements)

    def build_run(self, run_id, word_count):
        return [
            {"snt_id": key, "simplified_snt": " ".join(text.split()[:word_count]), "run_id": run_id}
            for key, text in self.sources.items()
        ]

    def build_copy(self, run_id):
        return [{"snt_id": key, "simplified_snt": text, "run_id": run_id} for key, text in self.references.items()]

    def add_upload(self, owner, files, fact_sheet=None, competition_id=1):
        """Store a submission, and return its zip's path. The ids are 101, 102 and so on in competition 1."""
        runs = self.runs.setdefault(competition_id, [])
        submission_id, directory = (
            100 * competition_id + len(runs) + 1,
            self.directory / f"submissions/{competition_id}-test",
        )
        name, created = f"{submission_id}_{owner}_PhaseId2_run.zip", f"2025-05-10T10:{len(runs):02}:00+00:00"
        submission = Submission(submission_id, created, "Finished", {}, True)
        runs.append(CollectedRun(owner, created, "Finished", False, fact_sheet or {}, name, name, [submission]))
        SubmissionLog(f"http://localhost/competitions/{competition_id}/", "Test", 2, END, runs, "chair").save(directory)
        records = {name: CompetitionRecord("http://localhost", value) for name, value in self.records.items()}
        CompetitionRegistry(self.directory, records, {}, {"http://localhost": "signature-of-token"}).save()
        return write_zip(directory / name, files)

    def add_plugin_subtask(self, competition_id=2):
        write_files(self.directory / "code", {"hardness.py": PLUGIN.encode(), "weight.txt": b"0.5"})
        split = self.directory / "data/hardness/test"
        write_json(split / "sources.json", [{"id": f"s{index}", "text": f"Sentence {index}."} for index in range(6)])
        write_json(
            split / "references.json", [{"id": f"s{index}", "level": level} for index, level in enumerate(LEVELS)]
        )
        (split / "collection.yaml").write_text("format: 1\ntask: hardness\nlicence: CC BY 4.0\n")
        self.edit_settings(lambda values: values["subtasks"].update(levels={"task": "hardness"}))
        self.edit_settings(lambda values: values.update(plugins=["code/hardness.py"]))
        self.records["levels"] = competition_id
        for owner, level_count in [("alpha1", 5), ("beta", 3)]:
            levels = [*LEVELS[:level_count], *["other"] * (6 - level_count)]
            rows = [
                {"id": f"s{index}", "level": level, "run_id": f"{owner}_t2_a"} for index, level in enumerate(levels)
            ]
            self.add_upload(owner, {"levels.json": rows}, competition_id=competition_id)

    def edit_settings(self, change):
        edit_yaml(self.settings, change)

    def run_archive(self, output, *options, exit_code=0):
        return run_cli("archive", "-o", output, "--settings", self.settings, *options, exit_code=exit_code)


def read_tree(directory):
    return {
        path.relative_to(directory).as_posix(): path.read_bytes() for path in directory.rglob("*") if path.is_file()
    }


def find_files_with(directory, text):
    """Return the files under `directory`, and in its zips, that have `text` in their name or content."""
    files = read_tree(directory)
    for name in [name for name in files if name.endswith((".zip", ".whl"))]:
        files |= {f"{name}/{inner}": content for inner, content in read_zip_recursively(files[name]).items()}
    texts = {name: html.unescape(f"{name} {content.decode(errors='replace')}") for name, content in files.items()}
    return [name for name, content in texts.items() if text.casefold() in content.casefold()]


def read_archived_rows(directory, submission_id):
    (path,) = directory.glob(f"submissions/*/{submission_id}_*.zip")
    with zipfile.ZipFile(path) as archive:
        return json.loads(archive.read(archive.namelist()[0]))
