"""The command `inspect`, the function `inspect_runs`, and the data that their page embeds."""

import base64
import gzip
import json
import re
from itertools import accumulate

import pytest

import simpletext_bench as stb
from simpletext_bench.baselines.runner import generate_sample_run
from simpletext_bench.codabench.bundle.package import read_package_files
from simpletext_bench.tasks.registry import TASKS
from simpletext_bench.tasks.report_spec import ReportSpec, mark_differences
from tests.helpers import DEMO_DATA, build_rows, run_cli, write_json
from tests.plugins.sources import HARDNESS_SOURCES, HARDNESS_TASK, build_hardness_rows, write_plugin


def read_blocks(path):
    blocks = re.findall(r'id="block-([\w-]+)">([^<]*)<', path.read_text(encoding="utf-8"))
    return {name: json.loads(gzip.decompress(base64.b64decode(content))) for name, content in blocks}


@pytest.fixture
def passages():
    texts = ["The death rate fell (RR 0.5).", "Analgesia was effective.", "Oedema was reduced in most adults."]
    return stb.load_collection(
        task="passage-simplification",
        sources=build_rows("snt_id source_snt topic year", *zip("123", texts, "xxy", [2001, 2002, 2003], strict=True)),
        references=build_rows(
            "snt_id simplified_snt", ("1", "The death rate fell."), ("2", "Pain fell."), ("3", "Swelling fell.")
        ),
        keep="topic,year",
    )


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        ("the rate", "the rate.", [("", "the rate"), ("added", ".")]),
        ("rate.", "rate fell.", [("", "rate"), ("", " "), ("added", "fell"), ("", ".")]),
        ("So, pain", "pain", [("deleted", "So,"), ("", " pain")]),
        ("It is pain, too", "Pain, too", [("deleted", "It is pain"), ("", " "), ("added", "Pain"), ("", ", too")]),
        ("a b c", "a x c", [("", "a"), ("", " "), ("deleted", "b"), ("", " "), ("added", "x"), ("", " c")]),
        ("(1,000.5)", "1,000.5", [("deleted", "("), ("", "1,000.5"), ("deleted", ")")]),
        ("疼痛减轻。", "疼痛。", [("", "疼痛"), ("deleted", "减轻"), ("", "。")]),
        ("ألم،", "ألم", [("", "ألم"), ("deleted", "،")]),
    ],
)
def test_mark_differences_separates_punctuation(before, after, expected):
    assert mark_differences(before, after) == expected


@pytest.mark.parametrize("task", TASKS)
def test_page_has_scores_and_texts_of_every_task(tmp_path, task):
    collection = stb.load_collection(task=task)
    run = generate_sample_run(collection)
    blocks = read_blocks(stb.inspect_runs({"sample": run}, collection, output=tmp_path / "page.html"))
    summary, result = blocks["summary"], stb.score(run, collection)
    assert result.scores.items() <= summary["runs"][0]["scores"].items()
    assert len(summary["itemIds"]) == len(collection.judged_ids)
    item_scores = summary["runs"][0]["itemScores"]
    assert summary["defaultKey"] in item_scores
    assert "pearson" not in item_scores
    if len(result.items) == len(summary["itemIds"]):
        for key in item_scores.keys() & result.items[0].keys():
            expected = sorted(item[key] for item in result.items if item[key] is not None)
            assert sorted(score for score in item_scores[key] if score is not None) == pytest.approx(expected)
    assert all(item["source"] for item in blocks["items-0"])
    assert any(item["references"][0] for item in blocks["items-0"])
    assert ("ngrams" in blocks) == (task in ("simplification", "passage-simplification"))


def test_page_has_rewriting_analyses_groups_and_p_value(tmp_path, passages):
    runs = {
        "copy": stb.baseline("copy", passages),
        "ours": ["The death rate fell.", "Pain fell a lot.", "Oedema fell."],
    }
    blocks = read_blocks(stb.inspect_runs(runs, passages, output=tmp_path / "page.html", group_by="topic"))
    summary = blocks["summary"]
    copy, ours = summary["runs"]
    assert ours["itemScores"]["inspection:length"] == [5, 5, 3]
    assert ours["scores"]["inspection:length_ratio"] == pytest.approx(13 / 11)
    assert (copy["scores"]["inspection:delete_recall"], copy["scores"]["inspection:keep_recall"]) == (0, 100)
    added = {error["tokens"][0]: list(accumulate(error["items"][1])) for error in blocks["ngrams"][0]["added"][0]}
    assert added == {"a": [1], "lot": [1]}
    topic, source_length, year = summary["facets"]
    assert topic["scores"][0][1]["sari"] == stb.score(runs["ours"], passages, group_by="topic").scores["x_sari"]
    assert [value["label"] for value in source_length["values"]] == ["4 tokens", "7 tokens", "9 tokens"]
    assert source_length["scores"][0][1]["sari"] == pytest.approx(ours["itemScores"]["sari"][1])
    assert (year["title"], summary["quantities"][-1]["values"]) == ("year", [2001, 2002, 2003])
    assert summary["pValues"] == [[1, 0, pytest.approx(2 / 2**3, abs=0.02)]]


def test_page_shows_source_for_missing_prediction(tmp_path, passages):
    blocks = read_blocks(
        stb.inspect_runs({"part": stb.baseline("copy", passages)[:2]}, passages, output=tmp_path / "page.html")
    )
    assert blocks["summary"]["runs"][0]["flags"][-1]["items"] == [2]
    ((label, spans),) = blocks["items-0"][2]["predictions"][0]
    assert label.startswith("As scored")
    assert spans == [["", passages.source_texts["3"]]]


def test_page_shows_values_of_task_without_report_texts(tmp_path, monkeypatch):
    collection = stb.load_collection(task="classification")
    monkeypatch.setattr(type(collection.task), "report_spec", ReportSpec())
    run = generate_sample_run(collection)
    item = read_blocks(stb.inspect_runs({"sample": run}, collection, output=tmp_path / "page.html"))["items-0"][0]
    assert item["predictions"] == [[["", [["", run[0]["label"]]]]]]
    assert item["references"][0][0][1][0][1] in collection.setup.labels


def test_inspect_replaces_only_its_own_page(tmp_path):
    run = write_json(tmp_path / "runs/a.json", generate_sample_run(stb.load_collection(task="simplification")))
    arguments, page = (
        ["inspect", run.parent, "--task", "simplification", "--metrics", "sari", "-o"],
        run.with_name("page.html"),
    )
    assert "holds the references" in run_cli(*arguments, page).stdout
    content = page.read_bytes()
    assert "Excluded" not in run_cli(*arguments, page).stderr
    assert page.read_bytes() == content
    assert "is not a report" in run_cli("score", run, "--task", "simplification", "--report", page, exit_code=2).stderr
    page.write_text("notes")
    assert "is not an inspection page" in run_cli(*arguments, page, exit_code=2).stderr
    assert "must end in .html" in run_cli(*arguments, run, exit_code=2).stderr
    assert page.read_text() == "notes"


def test_inspect_rejects_named_invalid_run_and_excludes_one_in_directory(tmp_path):
    rows = generate_sample_run(stb.load_collection(task="simplification"))
    paths = [write_json(tmp_path / f"runs/{name}.json", run) for name, run in [("a", rows), ("b", rows), ("bad", [])]]
    options = ["--task", "simplification", "--metrics", "sari", "-o", tmp_path / "page.html"]
    assert "bad.json" in run_cli("inspect", *paths, *options, exit_code=1).stderr
    assert not (tmp_path / "page.html").exists()
    assert "Excluded" in run_cli("inspect", tmp_path / "runs", *options).stderr
    assert len({run["name"] for run in read_blocks(tmp_path / "page.html")["summary"]["runs"]}) == 2


def test_page_aligns_rewriting_analyses_across_languages(tmp_path):
    collection = stb.load_collection(DEMO_DATA / "multilingual/dev")
    page = stb.inspect_runs({"copy": stb.baseline("copy", collection)}, collection, output=tmp_path / "page.html")
    summary = read_blocks(page)["summary"]
    item_scores, source_lengths = summary["runs"][0]["itemScores"], summary["quantities"][0]["values"]
    assert len(set(source_lengths)) > 3
    assert item_scores["inspection:length"] == source_lengths
    assert set(item_scores["inspection:delete_recall"]) == {0}


def test_inspect_shows_plugin_metric(tmp_path):
    plugin = tmp_path / "characters.py"
    plugin.write_text(
        "from simpletext_bench.plugin import item_metric\n\n"
        "@item_metric(name='characters')\n"
        "def count_characters(prediction: str) -> float:\n"
        "    '''Characters in the prediction.'''\n"
        "    return len(prediction)\n"
    )
    task, page = "passage-simplification", tmp_path / "page.html"
    run = write_json(tmp_path / "run.json", generate_sample_run(stb.load_collection(task=task)))
    run_cli("inspect", run, "--task", task, "--plugin", plugin, "--metrics", "characters", "-o", page)
    blocks = read_blocks(page)
    assert blocks["summary"]["defaultKey"] == "characters"
    expected = [len(item["predictions"][0][0][1][0][1]) for item in blocks["items-0"]]
    assert blocks["summary"]["runs"][0]["itemScores"]["characters"] == expected


def test_inspect_shows_plugin_task_with_mapped_column(tmp_path):
    sources = write_json(tmp_path / "sources.json", HARDNESS_SOURCES)
    references = write_json(tmp_path / "references.json", build_hardness_rows("easy", "hard", "hard", "hard"))
    run = write_json(tmp_path / "run.json", [{"id": row["id"], "guess": "hard"} for row in HARDNESS_SOURCES])
    plugin, page = write_plugin(tmp_path / "hardness.py", HARDNESS_TASK), tmp_path / "page.html"
    data_options = ["--plugin", plugin, "--task", "hardness", "--sources", sources, "--references", references]
    run_cli("import", "files", *data_options, "-o", tmp_path / "data")
    run_cli("inspect", run, "--plugin", plugin, "--data", tmp_path / "data", "--column", "level=guess", "-o", page)
    blocks = read_blocks(page)
    assert blocks["summary"]["runs"][0]["itemScores"]["initial"] == [0, 1, 1, 1]
    item = blocks["items-0"][0]
    assert [lines[0][1][0][1] for lines in (item["source"], *item["references"], *item["predictions"])] == [
        "Sentence 0.",
        "easy",
        "hard",
    ]


def test_starting_kit_package_has_page_script():
    assert "simpletext_bench/comparison/inspection/assets/main.js" in read_package_files()
