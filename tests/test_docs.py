import doctest
import inspect
import re
import shlex
import tomllib
from pathlib import Path

import pytest
import yaml

import simpletext_bench
from scripts.generate_reference import REFERENCE_DIRECTORY, generate_pages
from tests.helpers import PROJECT_ROOT, build_rows, run_cli
from tests.tasks.simplification.test_plain_runs import OUTPUTS, REFERENCES, SOURCES

DOCS = PROJECT_ROOT / "docs"
PAGES = [*sorted(PROJECT_ROOT.glob("*.md")), *sorted(DOCS.rglob("*.md"))]
parametrize_pages = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(PROJECT_ROOT).as_posix())


def extract_code_blocks(language, page):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL)


def run_shell_command(command):
    """Run a `simpletext` command line in process, with glob patterns and `<` expanded as by a shell."""
    command, _, stdin_path = command.partition(" < ")
    expansions = [sorted(Path().glob(word)) if "*" in word else [word] for word in shlex.split(command)[1:]]
    stdin = Path(stdin_path).read_bytes() if stdin_path else None
    return run_cli(*(argument for expansion in expansions for argument in expansion), input=stdin)


@parametrize_pages
def test_link_targets_exist(page):
    targets = re.findall(r"\]\((?!https:)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


@parametrize_pages
def test_link_anchors_match_headings(page):
    for file_name, anchor in re.findall(r"\]\((?!https:)([^)#]*)#([^)]+)\)", page.read_text(encoding="utf-8")):
        markdown = (page.parent / (file_name or page.name)).read_text(encoding="utf-8")
        headings = [re.sub(r"[^\w -]", "", text).lower() for text in re.findall(r"^#+ (.*)", markdown, re.MULTILINE)]
        assert anchor in [heading.replace(" ", "-") for heading in headings], f"{file_name}#{anchor}"


@parametrize_pages
def test_yaml_examples_parse(page):
    for example in extract_code_blocks("yaml", page):
        assert isinstance(yaml.safe_load(example), dict | list)


def test_site_navigation_lists_every_page():
    navigation = tomllib.loads((PROJECT_ROOT / "zensical.toml").read_text(encoding="utf-8"))["project"]["nav"]
    listed_pages = re.findall(r"[\w/-]+\.md", str(navigation))
    assert sorted(listed_pages) == sorted(page.relative_to(DOCS).as_posix() for page in DOCS.rglob("*.md"))


def test_readme_examples_print_documented_output(tmp_path, monkeypatch, capsys):
    (console,) = extract_code_blocks("console", PROJECT_ROOT / "README.md")
    monkeypatch.chdir(tmp_path)
    for command, _, expected_output in (step.partition("\n") for step in console.split("$ simpletext ")[1:]):
        assert run_cli(*command.split()).output == expected_output
    (example,) = extract_code_blocks("python", PROJECT_ROOT / "README.md")
    exec(example, {})
    assert capsys.readouterr().out == example.rpartition("# ")[2]


@pytest.mark.parametrize("file_name", ["cli.md", "python.md", "tasks.md", "metrics.md"])
def test_generated_reference_is_current(file_name):
    assert (REFERENCE_DIRECTORY / file_name).read_text(encoding="utf-8") == generate_pages()[file_name], "make docs"


@pytest.mark.parametrize("name", simpletext_bench.__all__)
def test_python_reference_documents_public_name_and_parameters(name):
    public_object = getattr(simpletext_bench, name)
    reference = (REFERENCE_DIRECTORY / "python.md").read_text(encoding="utf-8")
    if inspect.isfunction(public_object) or name.endswith("Scorer"):
        section = reference.split(f"\n## {name}\n")[1].split("\n## ")[0]
        arguments = section.split("**Args:**\n\n")[1].split("\n\n")[0]
        documented_names = re.findall(r"^- `\**(\w+)`: .", arguments, re.MULTILINE)
        assert documented_names == list(inspect.signature(public_object).parameters)
    else:
        assert f"\n## {name}\n" in reference or f"`{name}`" in reference


def test_python_reference_examples_print_documented_output(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    examples, runner = extract_code_blocks("pycon", REFERENCE_DIRECTORY / "python.md"), doctest.DocTestRunner()
    assert len(examples) >= 8
    for example in examples:
        assert runner.run(doctest.DocTestParser().get_doctest(example, {}, "python.md", None, 0)).failed == 0


@pytest.mark.full
def test_researchers_guide_commands_run(tmp_path, monkeypatch, capsys):
    pandas = pytest.importorskip("pandas")
    page = DOCS / "guides/researchers.md"
    monkeypatch.chdir(tmp_path)
    Path("outputs").mkdir()
    files = {"test.orig": SOURCES, "outputs/ours.txt": OUTPUTS, "outputs/copy.txt": SOURCES}
    for file_name, lines in (files | {f"test.simp.{index}": texts for index, texts in enumerate(REFERENCES)}).items():
        Path(file_name).write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
    table = build_rows("id original gold model", *zip("abcdef", SOURCES, REFERENCES[0], OUTPUTS, strict=True))
    pandas.DataFrame(table).to_csv("test.csv", index=False)

    download_command, *commands = "".join(extract_code_blocks("sh", page)).replace("\\\n", "").splitlines()
    assert download_command == "simpletext import asset -o asset"
    offline_import_command = (
        "simpletext import lines --sources test.orig --references test.simp.* -o asset/passage-simplification/test"
    )
    for command in [offline_import_command, *commands]:
        run_shell_command(command)
    assert "ours" in Path("tables/results.tex").read_text(encoding="utf-8")
    (example,) = extract_code_blocks("python", page)
    exec(example, {})
    assert "task:passage-simplification" in capsys.readouterr().out
