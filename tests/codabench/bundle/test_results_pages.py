import pytest

from simpletext_bench import InputError, load_collection
from simpletext_bench.codabench.bundle.pages import render_page
from simpletext_bench.comparison.subtask_marker import format_page_header
from simpletext_bench.filesystem import write_files
from simpletext_bench.tasks.registry import TASKS
from tests.helpers import run_cli, write_json

SUBTASKS = {
    "sentences": {"task": "simplification", "level": "sentence"},
    "documents": {"task": "simplification", "level": "document"},
    "labels": {"task": "classification"},
}
MARKER = format_page_header(None)
HEADING = f"## {TASKS['simplification'].metadata.title}"
TABLE = "| Rank | Run | SARI |\n| ---: | :--- | ---: |\n| 1 | alpha | 40.00 |"
LEVEL_TABLE = "| Rank | Run | Level |\n| ---: | :--- | :--- |\n| 1 | alpha | sentence |"
SIGNATURE = "Signature: task:simplification &#124; references:0123456789ab &#124; version:0.1.0"
RELEASED_PAGE = f"{MARKER}\n\n{HEADING}&#58; sentences\n\n{TABLE}\n\n{SIGNATURE}\n"
MARKED_PAGE = f"{format_page_header('sentences')}\n\n## Winners\n\n{TABLE}\n\n{SIGNATURE}\n"


def list_accepting_competitions(organiser, page, **options):
    (organiser.directory / "page.md").write_text(page, encoding="utf-8")
    names = []
    for competition in organiser.plan(**options):
        try:
            render_page(organiser.directory / "page.md", competition)
            names.append(competition.name)
        except InputError as error:
            if "would show" not in str(error):
                raise
    return sorted(names)


@pytest.mark.parametrize(
    ("page", "expected"),
    [
        (MARKED_PAGE, ["sentences"]),
        (RELEASED_PAGE, ["sentences"]),
        (RELEASED_PAGE.replace("\n", "\r\n"), ["sentences"]),
        (f"# Thank you\n\n{HEADING}: sentences\n\n{TABLE}\n", ["sentences"]),
        (f"{MARKER}\n\n{HEADING}\n\n{LEVEL_TABLE}\n\n{SIGNATURE}\n", ["sentences"]),
        (f"{MARKER}\n\n{HEADING}\n\n{TABLE}\n\n{SIGNATURE}\n", []),
        (f"{TABLE}\n", []),
        (f"<!-- subtask: documents -->\n{TABLE}\n", ["documents"]),
        (f"<!-- subtask: labels -->\n{TABLE}\n\n{SIGNATURE}\n", []),
        (f"{MARKED_PAGE}\n{HEADING}: documents\n\n{TABLE}\n\n{SIGNATURE}\n", []),
        (f"{{% if task.name == 'sentences' %}}{MARKED_PAGE}{{% endif %}}", sorted(SUBTASKS)),
        ("{{ settings.directory.joinpath('included.md').read_text() }}", ["sentences"]),
        ("| Rank | Team |\n| --- | --- |\n| 1 | Last year's winner |\n", sorted(SUBTASKS)),
    ],
)
def test_results_page_is_accepted_only_in_own_competition(organiser, page, expected):
    organiser.update_settings(subtasks=SUBTASKS)
    (organiser.directory / "included.md").write_text(MARKED_PAGE)
    assert list_accepting_competitions(organiser, page) == expected


def test_unmarked_page_is_accepted_in_single_or_combined_competition(organiser):
    organiser.update_settings(subtasks={"renamed": {"task": "simplification"}})
    assert list_accepting_competitions(organiser, RELEASED_PAGE) == ["renamed"]
    organiser.update_settings(subtasks=SUBTASKS)
    assert list_accepting_competitions(organiser, TABLE, combined=True) == ["combined"]


def test_page_of_compare_without_subtask_is_attributed_by_references(organiser):
    subtasks = {"english": {"task": "simplification"}, "mixed": {"task": "simplification", "data": "multilingual"}}
    organiser.update_settings(subtasks=subtasks)
    data, output = organiser.data / "simplification/test", organiser.directory / "results"
    run = write_json(organiser.directory / "run.json", load_collection(data).references.to_run_rows())
    run_cli("compare", run, "--data", data, "-o", output)
    page = (output / "results.md").read_text(encoding="utf-8")
    assert list_accepting_competitions(organiser, page) == ["english"]
    assert list_accepting_competitions(organiser, page.removeprefix(MARKER)) == ["english"]


def list_results_page(organiser, file):
    organiser.update_settings(subtasks=SUBTASKS, pages=[{"title": "Results", "file": file}])


def test_results_page_is_omitted_until_it_exists(organiser):
    list_results_page(organiser, "results/{subtask}/results.md")
    assert organiser.build("sentences").manifest["pages"] == []
    assert any("results.md" in notice and "does not exist yet" in notice for notice in organiser.notices)
    write_files(organiser.directory, {"results/sentences/results.md": MARKED_PAGE.encode()})
    assert organiser.build("sentences").get_page("results") == MARKED_PAGE
    assert organiser.build("labels").manifest["pages"] == []


@pytest.mark.parametrize(
    "file", ["reslts/{subtask}/results.md", "results/{subtask}/result.md", "results/{subtsk}/results.md"]
)
def test_misspelt_results_page_is_rejected(organiser, file):
    list_results_page(organiser, file)
    write_files(organiser.directory, {"results/sentences/results.md": MARKED_PAGE.encode()})
    with pytest.raises(InputError, match=r"results?\.md"):
        organiser.build("sentences")
