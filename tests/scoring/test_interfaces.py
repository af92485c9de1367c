"""`Scorer`, `score_lines`, `TextScorer` and the scoring program give equal scores and columns."""

import random
import warnings
from itertools import zip_longest

import pytest

import simpletext_bench as stb
from simpletext_bench.codabench.programs.phase_config import PhaseConfig, ReferenceVisibility
from simpletext_bench.codabench.programs.scoring import compute_submission_scores
from simpletext_bench.datasets.storage import serialize_collection
from simpletext_bench.filesystem import write_files
from simpletext_bench.scoring.scorer import COVERAGE_SPEC
from tests.helpers import build_rows, write_json

TASK = "passage-simplification"
VOCABULARIES = {
    "en": ["the", "The", "pain", "fell.", "(1.5)", "with", "naïve", "attenuated,", "e.g."],
    "es": ["el", "Los", "dolor", "bajó.", "(1,5)", "con", "por", "una", "¿más?"],
    "zh": ["疼痛", "减轻了。", "副作用", "很少", "研究"],
}
BLANK_OUTPUTS = ["", " \n", "..."]


def generate_texts(seed, language):
    """Return sources, outputs of which two are blank, and each source's references."""
    generator = random.Random(seed)

    def generate_text():
        return " ".join(generator.choices(VOCABULARIES[language], k=generator.randint(4, 12)))

    sources, outputs = ([generate_text() for _ in range(8)] for _ in range(2))
    for index in generator.sample(range(len(outputs)), 2):
        outputs[index] = generator.choice(BLANK_OUTPUTS)
    return sources, outputs, [[generate_text() for _ in range(generator.randint(1, 3))] for _ in sources]


def run_scoring_program(directory, collection, run):
    keys = [column.key for column in stb.Scorer(collection).columns]
    phase_config = PhaseConfig(ReferenceVisibility.PUBLIC, {TASK: "sari"}, combined=False, added_columns={TASK: keys})
    write_files(directory / "ref", serialize_collection(collection) | phase_config.serialize_files())
    write_json(directory / "res/run.json", run)
    return compute_submission_scores(directory / "ref", directory / "res")


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("blank_rule", ["as-is", "unchanged"])
@pytest.mark.parametrize(("text_language", "language"), [("en", "en"), ("es", "es"), ("es", "en"), ("zh", "zh")])
def test_score_score_lines_and_text_scorer_give_equal_scores(tmp_path, seed, blank_rule, text_language, language):
    sources, outputs, references = generate_texts(seed, text_language)
    ids = [f"s{index}" for index in range(len(sources))]
    reference_rows = [(item_id, text) for item_id, texts in zip(ids, references, strict=True) for text in texts]
    collection = stb.load_collection(
        task=TASK,
        sources=build_rows("snt_id source_snt", *zip(ids, sources, strict=True)),
        references=build_rows("snt_id simplified_snt", *reference_rows),
        language=language,
    ).with_config(blank_outputs=blank_rule, lowercase=seed == 1)
    run = build_rows("snt_id simplified_snt", *zip(ids, outputs, strict=True))
    expected = stb.Scorer(collection).score(run).scores
    assert run_scoring_program(tmp_path, collection, run) == expected
    assert ("fkgl" in expected) == (text_language == "en")

    if blank_rule == "unchanged":
        outputs = [source if text in BLANK_OUTPUTS else text for source, text in zip(sources, outputs, strict=True)]
    settings = {"language": language, "lowercase": seed == 1}
    line_result = stb.score_lines(outputs, sources, list(zip_longest(*references)), **settings)
    with warnings.catch_warnings(record=True, action="always") as recorded:
        text_scorer = stb.TextScorer(sources, references, **settings)
    del expected[COVERAGE_SPEC.key]
    assert list(line_result.scores.items()) == list(text_scorer.corpus(outputs).items()) == list(expected.items())
    assert text_scorer.signature == line_result.signature
    assert ["Skipped fkgl" in str(warning.message) for warning in recorded] == [True] * (text_language != language)


def test_text_interfaces_skip_item_whose_texts_are_all_empty():
    sources, outputs, references = (
        ["Pain was attenuated.", "", "Ok."],
        ["Pain fell.", "", "Ok."],
        ["It fell.", "", "Ok."],
    )
    assert stb.TextScorer(sources, references).corpus(outputs) == stb.score_lines(outputs, sources, [references]).scores


def test_text_interfaces_skip_requested_metric_for_other_language():
    texts, settings = ["El dolor bajó."], {"metrics": "sari,fkgl", "language": "es"}
    with pytest.warns(UserWarning, match="Skipped the metric fkgl"):
        scores = stb.TextScorer(texts, texts, **settings).corpus(texts)
    assert scores == stb.score_lines(texts, texts, [texts], **settings).scores
