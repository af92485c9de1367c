import inspect
import re

import pytest

from simpletext_bench.metrics.registry import METRICS
from simpletext_bench.metrics.sari import Sari
from simpletext_bench.reports.catalog import (
    TaskDescription,
    format_metric_details,
    render_metric_reference,
    render_task_reference,
)
from simpletext_bench.tasks.registry import TASKS


@pytest.fixture(scope="module")
def metric_page():
    return render_metric_reference(METRICS.values(), list(TASKS.values()))


@pytest.fixture(scope="module")
def task_page():
    return render_task_reference({task: {"constant": "The same prediction for every item"} for task in TASKS.values()})


def extract_section(page, heading):
    return page.partition(f"\n## {heading}\n")[2].partition("\n## ")[0]


def test_metric_reference_has_one_heading_per_metric(metric_page):
    assert re.findall(r"^## (.*)", metric_page, re.MULTILINE) == list(METRICS)


@pytest.mark.parametrize("metric", METRICS.values(), ids=METRICS)
def test_metric_docstring_is_printed_as_definition(metric, metric_page):
    definition = inspect.cleandoc(metric.__doc__)
    assert definition in extract_section(metric_page, metric.name)
    assert definition in format_metric_details(metric, [])


def test_metric_without_docstring_shows_its_notes_and_no_inherited_docstring():
    class Undocumented(Sari):
        usage_notes = ("Read with care.",)

    for text in (format_metric_details(Undocumented, []), render_metric_reference([Undocumented], [])):
        assert "- Read with care." in text
        assert "sari_add" in text
        assert "corpus_sari" not in text


@pytest.mark.parametrize("task", TASKS.values(), ids=TASKS)
def test_task_reference_links_to_metrics_and_states_each_rule_once(task, task_page):
    section = extract_section(task_page, task.name)
    assert re.findall(r"\(metrics\.md#(\w+)\)", section) == list(task.default_metrics)
    description = TaskDescription(task, metrics=())
    for rule in [*description.run_rules, *description.scoring_rules, *description.implementation_notes]:
        assert task_page.splitlines().count(f"- {rule}") == 1
        assert rule in section or "(#shared-rules)" in section


def test_task_reference_replaces_repeated_fields_with_cross_references(task_page):
    assert "The same fields as the runs of [definitions](#definitions)." in extract_section(task_page, "abbreviations")
    assert "`run_id`, as in the runs of [simplification](#simplification)" in extract_section(task_page, "definitions")
