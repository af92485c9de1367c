import pytest
import yaml

from simpletext_bench.codabench.bundle import builder
from simpletext_bench.codabench.bundle.competition import plan_competitions
from simpletext_bench.codabench.config import read_settings
from simpletext_bench.codabench.programs.scoring import compute_submission_scores
from simpletext_bench.filesystem import write_files
from tests.helpers import edit_yaml, write_zip


class Organiser:
    """An organiser's project directory, with methods to edit its settings and to build bundles in memory."""

    def __init__(self, directory):
        self.directory, self.settings, self.data = (
            directory,
            directory / "competition.yaml",
            directory / "reference_data",
        )

    def update_settings(self, **settings):
        edit_yaml(self.settings, lambda values: values.update(settings))

    def update_phase(self, index, **settings):
        edit_yaml(self.settings, lambda values: values["phases"][index].update(settings))

    def plan(self, *subtasks, **options):
        competitions, self.notices = plan_competitions(
            read_settings(self.settings), self.data, subtasks=subtasks, **options
        )
        return competitions

    def build(self, *subtasks, **options):
        (competition,) = self.plan(*subtasks, **options)
        return BundleFiles(builder.build_bundle_files(competition), self.directory)


class BundleFiles(dict):
    """The content of a bundle's files, by path."""

    def __init__(self, files, scratch_directory):
        super().__init__(files)
        self.scratch_directory, self.manifest = scratch_directory, yaml.safe_load(files["competition.yaml"])
        self.columns = self.manifest["leaderboards"][0]["columns"]
        self.column_keys = [column["key"] for column in self.columns]
        self.libraries = {name.split("/")[2] for name in files if name.startswith("scoring_program/wheels/")}

    def get_page(self, name):
        return self[f"pages/{name}.md"].decode()

    def extract_part(self, part):
        directory = self.scratch_directory / f"unpacked-{len(list(self.scratch_directory.iterdir()))}"
        write_files(directory, {name[len(part) + 1 :]: self[name] for name in self if name.startswith(f"{part}/")})
        return directory

    def compute_server_scores(self, phase_number, runs):
        return compute_submission_scores(
            self.extract_part(f"reference_data/phase_{phase_number}"),
            write_zip(self.scratch_directory / "run.zip", runs),
        )


@pytest.fixture
def organiser(project, monkeypatch):
    """For speed, its bundles have an empty file for each library and omit this package. Other tests cover those."""
    monkeypatch.setattr(
        builder, "unpack_pinned_wheels", lambda libraries: {f"wheels/{name}": b"" for name in libraries}
    )
    monkeypatch.setattr(builder, "read_package_files", dict)
    monkeypatch.setattr(builder, "build_package_wheel", lambda plugins: b"")
    return Organiser(project)
