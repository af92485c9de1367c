"""HTML reports in a real browser."""

import shutil

import pytest
from playwright.sync_api import sync_playwright

from simpletext_bench import Scorer, load_collection, validate
from simpletext_bench.baselines.runner import compute_floor, generate_sample_run
from simpletext_bench.reports.html import render_run_report
from simpletext_bench.reports.sections import build_scored_section
from simpletext_bench.scoring.result import DetailLevel
from simpletext_bench.tasks.registry import TASKS
from tests.helpers import DEMO_DATA, VALUE_TARGETS, read_json, run_cli, write_json

SCRIPT = "<script>document.title = 'ran'</script><img src=x>"


@pytest.fixture(scope="module")
def read_page(program):
    """Yield a function that opens a self-contained file in a narrow viewport and returns its undeleted text."""
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program("chromium"))

        def read_page(path):
            page, requests = browser.new_page(viewport={"width": 380, "height": 600}, offline=True), []
            page.on("request", lambda request: requests.append(request.url))
            page.goto(path.as_uri())
            assert requests == [path.as_uri()]
            assert page.locator("script, img, link, iframe").count() == 0
            assert page.evaluate("document.documentElement.scrollWidth") <= 380
            page.set_viewport_size({"width": 1000, "height": 600})
            is_clipped = "figure => figure.scrollWidth > figure.clientWidth"
            assert not any(figure.evaluate(is_clipped) for figure in page.locator("figure").all())
            page.locator("del").evaluate_all("elements => elements.forEach(element => element.remove())")
            return page.locator("body").text_content()

        yield read_page
        browser.close()


def build_run_with_markup(collection):
    fields = [
        "prediction",
        "simplified_snt",
        "definition",
        "dataset",
        *["term"] * (collection.task.prediction_target == "terms"),
    ]
    run = [row | {"run_id": SCRIPT} for row in generate_sample_run(collection)]
    return [
        row
        | {field: SCRIPT for field in fields if field in row}
        | ({"substitutes": [SCRIPT]} if "substitutes" in row else {})
        | ({"doc_id": SCRIPT} if "rel_score" in row else {})
        for row in run
    ]


def copy_collection_with_markup(task, directory):
    """Add markup to the sources of a label task, whose runs have no text of their own."""
    shutil.copytree(DEMO_DATA / task / "dev", directory)
    if TASKS[task].prediction_target in VALUE_TARGETS:
        rows = read_json(directory / "sources.json")
        for row in rows:
            row |= {
                field: f"{row[field]} {SCRIPT}"
                for field in ("sentence", "simplified sentence", "text", "answer")
                if field in row
            }
            row |= {"sentences": [f"{text} {SCRIPT}" for text in row["sentences"]]} if "sentences" in row else {}
        write_json(directory / "sources.json", rows)
    return directory


@pytest.mark.parametrize("task", TASKS)
def test_run_report_lists_best_and_worst_items_locally_but_not_on_server(read_page, tmp_path, task):
    data = copy_collection_with_markup(task, tmp_path / "data")
    collection = load_collection(data)
    run = write_json(tmp_path / "run.json", build_run_with_markup(collection))
    run_cli("score", run, "--data", data, "--report", tmp_path / "local.html")
    scorer = Scorer(collection)
    local_text = read_page(tmp_path / "local.html")
    # A deletion from the source may stand between two tokens of a prediction, and leaves its space there.
    assert local_text.replace(" ", "").count(SCRIPT.replace(" ", "")) > 2
    assert all(
        part in local_text
        for part in ("95% interval", "Best items", "Worst items", "trivial baselines", scorer.signature)
    )
    for detail in (DetailLevel.AGGREGATES, DetailLevel.SCORES):
        section = build_scored_section(validate(run, collection), scorer, compute_floor(scorer), detail)
        (tmp_path / "server.html").write_bytes(render_run_report([section]))
        server_text = read_page(tmp_path / "server.html")
        assert SCRIPT in server_text
        assert "Best items" not in server_text
        assert ("published" in server_text) == (detail is DetailLevel.AGGREGATES)


def test_comparison_reports_escape_markup(read_page, tmp_path):
    collection = load_collection(task="simplification")
    write_json(tmp_path / "runs/a.json", build_run_with_markup(collection))
    write_json(tmp_path / "runs/b.json", generate_sample_run(collection))
    write_json(tmp_path / "runs/<img src=x>.json", [])
    run_cli("compare", tmp_path / "runs", "--task", "simplification", "-o", tmp_path)
    assert all(
        part in read_page(tmp_path / "results.html") for part in (SCRIPT, "Reference", "Flag rates", "got no rows")
    )
    reports = [read_page(path) for path in (tmp_path / "team-reports").iterdir()]
    assert sorted(SCRIPT in report for report in reports) == [False, True]
