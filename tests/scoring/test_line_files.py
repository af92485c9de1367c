"""Malformed or misaligned line files, and warnings about formatting that lowers a score."""

import json
import unicodedata
from itertools import zip_longest
from pathlib import Path

import pytest

from simpletext_bench import InputError, InvalidRunError, load_collection, score, score_lines
from tests.helpers import read_json, run_cli

CASES = Path(__file__).parents[1] / "cases"
SUBJECTS = ["Pain fell", "Sleep improved", "Costs rose", "Nausea stopped", "Wounds healed", "Fever came back"]
SUBJECTS += ["Doctors disagreed", "Children grew"]
SOURCES = [f"{subject} during the intervention." for subject in SUBJECTS]
OUTPUT = [f"{subject} during the trial." for subject in SUBJECTS]
REFERENCES = [f"{subject} in the trial." for subject in SUBJECTS]


def run_lines_command(case, output="output.txt", sources="sources.txt", references=("references.txt",), language="en"):
    directory = CASES / case
    files = [
        directory / output,
        "--sources",
        directory / sources,
        *(f"--references={directory / name}" for name in references),
    ]
    return json.loads(run_cli("lines", *files, "--language", language, "--json").stdout)


def load_case_collection(case, task):
    return load_collection(
        task=task, sources=CASES / case / "sources.json", references=CASES / case / "references.json"
    )


def test_lines_ignores_stray_carriage_return():
    assert run_lines_command("stray-carriage-return")["scores"]["bleu"] == pytest.approx(39.6935, abs=1e-4)


def test_lines_normalizes_decomposed_accents_in_files():
    assert run_lines_command("nfd", "perfect_nfd.txt", "src.txt", ["ref.txt"], "es")["scores"]["sari"] == 100


def test_score_lines_normalizes_decomposed_accents_in_lists():
    text = "El médico miró el riñón."
    assert score_lines([unicodedata.normalize("NFD", text)], ["Lo vio."], [[text]], "es").scores["bleu"] == 100


def test_blank_reference_is_dropped_beside_other_references():
    directory = CASES / "padded-references"
    first, second = ((directory / f"references{number}.txt").read_text().splitlines() for number in range(2))
    rows = [*read_json(directory / "references.json"), {"snt_id": 2, "simplified_snt": " "}]
    passages = load_collection(task="passage-simplification", sources=directory / "sources.json", references=rows)
    for scores in [
        run_lines_command("padded-references", references=["references0.txt", "references1.txt"])["scores"],
        score_lines(directory / "output.txt", directory / "sources.txt", [first, [second[0], None]]).scores,
        score(directory / "run.json", passages).scores,
    ]:
        assert (scores["bleu"], scores["sari"]) == pytest.approx((34.06, 63.05), abs=0.005)


def test_score_lines_rejects_source_without_reference():
    with pytest.raises(InputError, match="source 2 has only None"):
        score_lines(OUTPUT[:2], SOURCES[:2], [[REFERENCES[0], None]])


@pytest.mark.parametrize(
    "serialize",
    [
        lambda texts: [json.dumps({"text": text}) for text in texts],
        lambda texts: [json.dumps([text]) for text in texts],
        lambda texts: [json.dumps(text) for text in texts],
        lambda texts: [str({"generated_text": text}) for text in texts],
        lambda texts: [json.dumps(texts)],
        lambda texts: json.dumps([{"text": text} for text in texts], indent=1).splitlines(),
    ],
)
def test_score_lines_rejects_json_in_every_argument(serialize):
    with pytest.raises(
        InvalidRunError, match=r"output: expected plain text with one item per line, got (JSON|texts wrapped in quotes)"
    ):
        score_lines(serialize(OUTPUT), SOURCES, [REFERENCES])
    with pytest.raises(
        InputError, match=r"sources: expected plain text with one item per line, got (JSON|texts wrapped in quotes)"
    ):
        score_lines(OUTPUT, serialize(SOURCES), [REFERENCES])
    with pytest.raises(
        InputError,
        match=r"references 1: expected plain text with one item per line, got (JSON|texts wrapped in quotes)",
    ):
        score_lines(OUTPUT, SOURCES, [serialize(REFERENCES)])


def test_score_lines_accepts_few_bracketed_lines():
    output = ["[1] Pain fell [2]", '{"text": "Sleep improved."}', '"Costs rose."', *OUTPUT[3:]]
    assert score_lines(output, SOURCES, [REFERENCES]).warnings == []


@pytest.mark.parametrize(
    ("shifted", "expected_location"),
    [
        ([*OUTPUT[:2], *OUTPUT[3:], ""], "from line 3 on, which matches source 4"),
        (["Here they are:", *OUTPUT[:-1]], "from line 2 on, which matches source 1"),
        ([*OUTPUT[2:], *OUTPUT[:2]], "from line 1 on, which matches source 3"),
    ],
)
def test_shift_warning_names_first_shifted_line(shifted, expected_location):
    assert expected_location in score_lines(shifted, SOURCES, [REFERENCES]).warnings[0]
    assert (
        score_lines(OUTPUT, SOURCES, [shifted]).warnings[0].startswith("references 1: The text appears to be shifted")
    )


def test_missing_line_error_names_first_shifted_line():
    with pytest.raises(InvalidRunError, match="from line 3 on"):
        score_lines([*OUTPUT[:2], *OUTPUT[3:]], SOURCES, [REFERENCES])


def test_two_swapped_lines_give_no_shift_warning():
    assert score_lines([OUTPUT[1], OUTPUT[0], *OUTPUT[2:]], SOURCES, [REFERENCES]).warnings == []


@pytest.mark.parametrize("counts", [(2, 2), (3, 3, 3), (2, 2, 2), (3, 1, 2)])
def test_score_lines_rejects_references_grouped_by_item_and_suggests_zip_longest(counts):
    references_by_item = [
        [OUTPUT[index], REFERENCES[index], SUBJECTS[index]][:count] for index, count in enumerate(counts)
    ]
    output, sources = OUTPUT[: len(counts)], SOURCES[: len(counts)]
    with pytest.raises(InputError, match="zip_longest"):
        score_lines(output, sources, references_by_item)
    assert score_lines(output, sources, list(zip_longest(*references_by_item))).scores["bleu"] == 100


def test_score_lines_accepts_2_by_2_references_if_both_sources_are_equal():
    assert score_lines([OUTPUT[0]] * 2, [SOURCES[0]] * 2, [[OUTPUT[0]] * 2, [REFERENCES[0]] * 2]).scores["bleu"] == 100


def test_tokenised_output_is_scored_with_warning():
    result = run_lines_command("tokenised-output")
    assert result["scores"]["bleu"] == pytest.approx(33.65, abs=0.005)
    assert ["tokenised and lower-cased" in warning for warning in result["warnings"]] == [True]


def test_tokenised_output_gives_no_warning_if_sources_are_tokenised():
    assert score_lines(["pain fell ."], ["pain was attenuated ."], [["the pain fell ."]]).warnings == []


def test_headings_copied_from_source_give_no_warning():
    source = {"pair_id": "D1", "complex": "Main results\nPain fell during the trial."}
    collection = load_collection(task="simplification", sources=[source], references={"D1": {"simple_auto": "Ok."}})
    run = [{"pair_id": "D1", "prediction": source["complex"], "run_id": "team_task_copy"}]
    assert score(run, collection).warnings == []


def test_bulleted_output_is_scored_with_warning():
    collection = load_case_collection("fkgl-bullets", "simplification")
    bullets, stops = (score(CASES / "fkgl-bullets" / name, collection) for name in ["run.json", "stops.json"])
    assert (bullets.scores["fkgl"], stops.scores["fkgl"]) == pytest.approx((12.83, 0), abs=0.005)
    assert 'bullets have no final punctuation in 1 document: "D1"' in bullets.warnings[0]
    assert stops.warnings == []


@pytest.mark.parametrize(
    ("output", "warning"),
    [
        ("pain fell during the trial .", "tokenised and lower-cased"),
        ("Pain fell during the trial .", "are tokenised, and"),
        ("Findings\n- Pain fell\n- Sleep improved", "no final punctuation"),
        ("Findings - Pain fell - Sleep improved", "no final punctuation"),
        ("Findings.\n- Pain fell.\n- Sleep improved.", None),
        ("Pain fell\nduring the trial.", None),
    ],
)
def test_formatting_warnings_are_equal_across_interfaces(output, warning):
    row = {"snt_id": "1", "source_snt": SOURCES[0], "simplified_snt": output, "run_id": "a_b_c"}
    row |= {"pair_id": "1", "complex": SOURCES[0], "prediction": output, "simple_auto": output}
    results = [score_lines([output], SOURCES[:1], [REFERENCES[:1]])]
    for task in ["simplification", "passage-simplification"]:
        results.append(score([row], load_collection(task=task, sources=[row], references=[row])))
    for result in results:
        assert [warning in message for message in result.warnings] == ([True] if warning else [])


@pytest.mark.parametrize(
    ("line_format", "expected_cause"),
    [
        ("{number}\t{text}", "a table with tabs"),
        ("{text}\t{text}", "a table with tabs"),
        ("{index},{text}", "numbered lines"),
        ("{number}. {text}", "numbered lines"),
        ("'{text}'", "texts wrapped in quotes"),
        ("b'{text}'", "texts wrapped in a Python value"),
    ],
)
def test_score_lines_rejects_tables_and_printed_values(line_format, expected_cause):
    texts = ["Pain fell.", "Sleep got better.", "Nobody was harmed."]
    formatted_lines = [line_format.format(index=index, number=index + 1, text=text) for index, text in enumerate(texts)]
    with pytest.raises(
        InvalidRunError, match=f"output: expected plain text with one item per line, got {expected_cause}"
    ):
        score_lines(formatted_lines, texts, [texts])
    with pytest.raises(
        InputError, match=f"references 1: expected plain text with one item per line, got {expected_cause}"
    ):
        score_lines(texts, texts, [formatted_lines])


def test_score_lines_accepts_occasional_tabs_numbers_and_quotes():
    texts = ["1. Take the\ttablet with some water.", "'Pain fell by a half.'", "3, 4 or 5 days were enough."]
    assert score_lines(texts, texts, [texts]).scores["bleu"] == pytest.approx(100)
