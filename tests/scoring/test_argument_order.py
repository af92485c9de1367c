"""Detection of swapped sources and outputs."""

import json

import pytest

import simpletext_bench as stb
from tests.helpers import run_cli

# Each row: source, system output, reference.
EXAMPLES = [
    (
        f"The {subject} demonstrated considerable improvement throughout the {period} observation period.",
        f"The {subject} got better all through that time.",
        f"The {subject} showed considerable improvement throughout the {period} observation period.",
    )
    for subject, period in [
        *[("children", "first"), ("nurses", "second"), ("adults", "final"), ("infants", "early")],
        *[("smokers", "late"), ("runners", "winter"), ("drivers", "summer"), ("farmers", "initial")],
    ]
]
SOURCES, OUTPUTS, REFERENCES = map(list, zip(*EXAMPLES, strict=True))


def test_score_lines_rejects_swapped_arguments():
    with pytest.raises(stb.InvalidRunError, match="swapped"):
        stb.score_lines(SOURCES, OUTPUTS, [REFERENCES])


@pytest.mark.parametrize("method", ["corpus", "each"])
def test_text_scorer_rejects_swapped_arguments(method):
    with pytest.raises(stb.InvalidRunError, match="swapped"):
        getattr(stb.TextScorer(OUTPUTS, REFERENCES, "sari"), method)(SOURCES)


def test_lines_command_rejects_swapped_files(tmp_path):
    for name, texts in [("orig", SOURCES), ("system", OUTPUTS), ("simple", REFERENCES)]:
        (tmp_path / name).write_text("\n".join(texts), encoding="utf-8")
    arguments = [tmp_path / "orig", "--sources", tmp_path / "system", "--references", tmp_path / "simple"]
    assert "swapped" in run_cli("lines", *arguments, exit_code=1).stderr


@pytest.mark.parametrize(
    ("sources", "outputs", "references"),
    [
        pytest.param(SOURCES, OUTPUTS, REFERENCES, id="system"),
        pytest.param(SOURCES, SOURCES, REFERENCES, id="copy"),
        pytest.param(SOURCES, REFERENCES, REFERENCES, id="perfect"),
        pytest.param(OUTPUTS, REFERENCES, REFERENCES, id="perfect with references longer than sources"),
        pytest.param(OUTPUTS, [f"{text} Unquestionably." for text in REFERENCES], REFERENCES, id="perfect and padded"),
        pytest.param(SOURCES, [""] * len(SOURCES), REFERENCES, id="blank"),
    ],
)
def test_score_lines_and_text_scorer_accept_arguments_in_correct_order(sources, outputs, references):
    scores = stb.score_lines(outputs, sources, [references], metrics="sari").scores
    assert stb.TextScorer(sources, references, "sari").corpus(outputs) == scores


def assert_only_swap_is_rejected(sources, outputs, references):
    assert stb.TextScorer(sources, references, "sari").corpus(outputs)["sari"] > 30
    with pytest.raises(stb.InvalidRunError, match="swapped"):
        stb.TextScorer(outputs, references, "sari").corpus(sources)


@pytest.mark.parametrize("system", ["ACCESS", "Dress-Ls", "PBMT-R"])
@pytest.mark.parametrize("stem", ["asset/asset.test", "turkcorpus/test.truecase.detok"])
def test_published_system_outputs_are_rejected_only_if_swapped_with_sources(shared, stem, system):
    data = shared / "data"
    paths = [data / f"{stem}.orig", data / "turkcorpus/outputs" / system, *sorted(data.glob(f"{stem}.simp.*"))]
    sources, outputs, *references = (path.read_text(encoding="utf-8").splitlines() for path in paths)
    assert_only_swap_is_rejected(sources, outputs, list(zip(*references, strict=True)))


def test_language_model_output_is_rejected_only_if_swapped_with_sources(shared):
    with (shared / "data/bless-med-easi/gpt-3.5-turbo.jsonl").open(encoding="utf-8") as file:
        records = list(map(json.loads, file))
    assert_only_swap_is_rejected(*([row[key] for row in records] for key in ("source", "model_output", "references")))
