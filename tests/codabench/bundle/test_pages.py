import inspect
import re

import pytest

from simpletext_bench import InputError, load_collection
from simpletext_bench.baselines.runner import score_trivial_baselines
from simpletext_bench.codabench.bundle.template_context import TemplateContext
from simpletext_bench.scoring.scorer import Scorer
from simpletext_bench.tasks.registry import TASKS
from tests.codabench.bundle.helpers import build_project_files, edit_phase
from tests.helpers import DEMO_DATA, PROJECT_ROOT, edit_yaml


@pytest.mark.full
@pytest.mark.parametrize("task", TASKS)
def test_data_page_and_kit_readme_list_every_file_that_participants_get(organiser, task):
    bundle_files = organiser.build(task)
    data = {name.rpartition("/")[2] for name in bundle_files if name.startswith(("starting_kit/data/", "public_data/"))}
    assert set(re.findall(r"^\| `([\w.]+\.(?:json|yaml))` \|", bundle_files.get_page("data"), re.M)) == data
    kit = {name.split("/")[1] for name in bundle_files if name.startswith("starting_kit/")} - {"README.md"}
    assert [name for name in kit | data if f"`{name}" not in bundle_files["starting_kit/README.md"].decode()] == []
    assert len(re.search(r"```json\n(.*?)```", bundle_files.get_page("submitting"), re.S)[1]) < 900


@pytest.mark.parametrize(
    ("zone", "end", "expected"),
    [
        ("UTC", "2027-05-15", "2027-05-15 23:59 UTC"),
        ("AoE", "2027-05-15", "2027-05-15 23:59 AoE (2027-05-16 11:59 UTC)"),
        ("Europe/Paris", "2027-05-15 18:00", "2027-05-15 18:00 Europe/Paris (2027-05-15 16:00 UTC)"),
        ("UTC", "2027-05-15 9:00+05:30", "2027-05-15 09:00 UTC+05:30 (2027-05-15 03:30 UTC)"),
    ],
)
def test_overview_shows_deadline_in_local_zone_and_utc(organiser, zone, end, expected):
    organiser.update_settings(timezone=zone, subtasks={"simplification": None})
    organiser.update_phase(1, end=end)
    assert f"| {expected} |" in organiser.build().get_page("overview")


def test_evaluation_page_shows_floor_only_for_unsealed_phases(organiser):
    def compute_floor(split):
        scores = score_trivial_baselines(Scorer(load_collection(DEMO_DATA / "simplification" / split)))
        return f"{max(baseline_scores['sari'] for baseline_scores in scores.values()):.2f}"

    organiser.update_settings(subtasks={"simplification": None})
    sealed_page = organiser.build().get_page("evaluation")
    assert re.findall(r"The floor is \*\*(.*?)\*\*", sealed_page) == [compute_floor("dev")]
    assert compute_floor("test") not in sealed_page
    organiser.update_phase(1, references="uploaded")
    live_page = organiser.build().get_page("evaluation")
    assert re.findall(r"The floor is \*\*(.*?)\*\*", live_page) == [compute_floor("dev"), compute_floor("test")]


@pytest.mark.parametrize(("data", "is_shown"), [("simplification", False), ("multilingual", True)])
def test_evaluation_page_shows_language_rules_only_for_multilingual_data(organiser, data, is_shown):
    organiser.update_settings(subtasks={"simplification": {"data": data}})
    assert ("in several languages" in organiser.build().get_page("evaluation")) is is_shown


def test_kit_readme_installs_baseline_extras(organiser):
    readme = organiser.build("simplification")["starting_kit/README.md"].decode()
    assert re.search(r"\| `plan-and-edit` \|.*\| required \| `classic` \|", readme)
    assert re.findall(r'pip install "\./.*\.whl\[(\w+)\]"', readme) == ["baselines", "classic"]


def test_template_context_attributes_are_documented(organiser):
    (competition,) = organiser.plan("simplification")
    names = [
        name for name, _ in inspect.getmembers(TemplateContext(competition, competition.subtasks[0])) if name[0] != "_"
    ]
    docs = (PROJECT_ROOT / "docs/reference/templates.md").read_text(encoding="utf-8")
    assert [name for name in names if not re.search(rf"`{name}[`(]", docs)] == []


def test_pages_escape_collection_metadata(project):
    edit_yaml(
        project / "reference_data/simplification/dev/collection.yaml",
        lambda metadata: metadata.update(credit="<b>$1 or $2"),
    )
    assert b"&#60;b&#62;&#36;1 or &#36;2" in build_project_files(project)["pages/data.md"]


@pytest.mark.parametrize(
    "page", ["{% include 'x' %}", "{{ settings.phases[0].start + 1 }}", "{% if %}", "{{ nothing }}"]
)
def test_pages_with_invalid_template_are_rejected(project, page):
    (project / "pages/data.md").write_text(f"## Rules {{#rules}}\n{page}")
    with pytest.raises(InputError, match=r"data\.md(, line 2)?: invalid Jinja template"):
        build_project_files(project)


@pytest.mark.parametrize(
    ("rule", "expected"), [("Add", b"only when you add it"), ("Force_Best", b"Your best run is put")]
)
def test_pages_describe_configured_settings(project, rule, expected):
    edit_yaml(project / "competition.yaml", edit_phase(1, references="uploaded", max_submissions=7, min_coverage=0.8))
    files = build_project_files(
        project, lambda settings: settings.update(leaderboard={"submission_rule": rule}, contact_email="a@example.org")
    )
    assert expected in files["pages/submitting.md"]
    assert b"| Test | 5 | 7 |" in files["pages/submitting.md"]
    assert b"at least 80% of the source items" in files["pages/evaluation.md"]
    assert b"| copy | first-half | fixed-text |" in files["pages/evaluation.md"]
    assert b"a@example.org" in files["pages/overview.md"]
    assert b"model-written and model-labelled" in files["pages/data.md"]
