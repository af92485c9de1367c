"""Helpers that edit a project's settings, and plan or build its simplification bundle."""

from simpletext_bench.codabench.bundle.builder import build_bundle_files
from simpletext_bench.codabench.bundle.competition import plan_competitions
from simpletext_bench.codabench.config import read_settings
from tests.helpers import edit_yaml


def plan_project(project, change=lambda settings: None):
    edit_yaml(project / "competition.yaml", change)
    settings = read_settings(project / "competition.yaml")
    return plan_competitions(settings, project / "reference_data", ["simplification"])


def build_project_files(project, change=lambda settings: None):
    return build_bundle_files(plan_project(project, change)[0][0])


def edit_phase(index, **values):
    """Return a function that updates the phase at `index` in the settings."""
    return lambda settings: settings["phases"][index].update(values)
