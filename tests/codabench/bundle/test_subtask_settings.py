import pytest

from simpletext_bench import InputError
from simpletext_bench.codabench.config import read_settings

QUEUE = "12345678-1234-1234-1234-123456789abc"


def set_subtasks(organiser, first, second):
    subtasks = {"first": {"task": "regression", "title": "Task 1"} | first}
    organiser.update_settings(subtasks=subtasks | {"second": {"task": "classification", "title": "Task 2"} | second})


def get_pages(bundle):
    return {page["title"]: bundle[page["file"]].decode() for page in bundle.manifest["pages"]}


def test_subtask_settings_apply_only_to_own_bundle(organiser):
    (organiser.directory / "own.md").write_text("About {{ task.title }}")
    own_settings = {
        "pages": [{"title": "FAQ", "file": "own.md"}, {"title": "Data", "file": "own.md"}],
        "summary": "Predict the reading time.",
        "fact_sheet": {"size": {"title": "Size"}, "method": False},
        "queue": QUEUE,
        "docker_image": "example/own:1",
    }
    organiser.update_settings(fact_sheet={"method": {"title": "Method"}}, description="The lab.")
    set_subtasks(organiser, own_settings, {})
    first, second = organiser.build("first"), organiser.build("second")
    assert list(get_pages(first)) == ["Overview", "Data", "Evaluation", "Submitting", "FAQ"]
    assert get_pages(first)["Data"] == "About Task 1"
    assert list(get_pages(second)) == ["Overview", "Data", "Evaluation", "Submitting"]
    assert [list(bundle.manifest["fact_sheet"]) for bundle in (first, second)] == [
        ["run_id", "size"],
        ["run_id", "method"],
    ]
    assert "| Size |" in first.get_page("submitting")
    for name in ("pages/overview.md", "starting_kit/README.md", "starting_kit/notebook.ipynb"):
        assert b"Predict the reading time." in first[name]
    keys = ("description", "queue", "docker_image")
    assert [first.manifest.get(key) for key in keys] == ["Predict the reading time.", QUEUE, "example/own:1"]
    assert [second.manifest.get(key) for key in keys] == ["The lab.", None, "codalab/codalab-legacy:py312"]


def test_subtask_queue_lifts_time_limit_of_inherited_phases(organiser):
    organiser.update_phase(0, execution_time_limit=5000)
    set_subtasks(organiser, {"queue": QUEUE}, {})
    subtasks = read_settings(organiser.settings).subtasks.values()
    assert [subtask.phases[0].time_limit_seconds for subtask in subtasks] == [5000, 1200]


def test_subtask_image_is_checked_only_when_built(organiser):
    set_subtasks(organiser, {"docker_image": "codalab/codalab-legacy:py37"}, {})
    assert organiser.plan("second")
    with pytest.raises(InputError, match=r"first, docker_image: .* has Python 3\.7"):
        organiser.plan()


@pytest.mark.parametrize(
    ("first", "second", "message"),
    [
        ({"queue": QUEUE}, {}, "different values of `queue`"),
        ({}, {"docker_image": "example/own:1"}, "different values of `docker_image`"),
        ({"fact_sheet": {"a": {"title": "A"}}}, {"fact_sheet": {"a": {"title": "B"}}}, "defines it differently"),
        ({}, {"fact_sheet": {"a": {"title": "A", "required": True}}}, "first lacks it"),
    ],
)
def test_combined_bundle_rejects_conflicting_settings(organiser, first, second, message):
    set_subtasks(organiser, first, second)
    with pytest.raises(InputError, match=message):
        organiser.plan(combined=True)


def test_combined_bundle_merges_pages_and_fact_sheets(organiser):
    (organiser.directory / "faq.md").write_text("{{ tasks | map(attribute='name') | join }} {{ task.name }}")
    (organiser.directory / "other.md").write_text("{{ task.name }}")
    set_subtasks(
        organiser,
        {"pages": [{"title": "FAQ", "file": "faq.md"}], "fact_sheet": {"a": {"title": "A"}}},
        {"pages": [{"title": "FAQ", "file": "other.md"}], "fact_sheet": {"b": {"title": "B"}}},
    )
    bundle = organiser.build(combined=True)
    assert list(get_pages(bundle).items())[4:] == [("FAQ: Task 1", "first first"), ("FAQ: Task 2", "second")]
    assert list(bundle.manifest["fact_sheet"]) == ["run_id", "a", "b"]
