"""`rouge`, `chrf` and `source_bleu`. recorded/overlap.json has values from rouge-score 0.1.2 and sacrebleu 2.6.0."""

import json
import pickle
import random
import re
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
import sacrebleu
from hypothesis import example, given, settings

from simpletext_bench import Scorer, TextScorer, load_collection
from simpletext_bench.metrics.items import ItemBatch, PredictionBatch, TextItem
from simpletext_bench.metrics.registry import METRICS
from simpletext_bench.text.languages import Language
from simpletext_bench.text.sentences import split_at_terminators
from simpletext_bench.text.stemming import stem_word
from tests.codabench.bundle.test_languages import bundle_and_rehearse
from tests.helpers import DEMO_DATA, copy_project, read_json, run_cli
from tests.metrics.examples import Example
from tests.metrics.strategies import EXAMPLE_LISTS

METRIC_NAMES = "rouge,chrf,source_bleu"
ROUGE_KEYS = {"rouge_1": "rouge1", "rouge_2": "rouge2", "rouge_lsum": "rougeLsum"}
# (metric, options, the recorded key of each score key)
CONFIGURATIONS = [
    ("rouge", {"stem": False}, ROUGE_KEYS),
    ("rouge", {"stem": True}, {key: f"stemmed_{name}" for key, name in ROUGE_KEYS.items()}),
    ("chrf", {"word_order": 0}, {"chrf": "chrf"}),
    ("chrf", {"word_order": 2}, {"chrf": "chrf_plus_plus"}),
    ("source_bleu", {}, {"source_bleu": "source_bleu"}),
]
CASES = read_json(Path(__file__).parent / "recorded/overlap.json")


def compute_statistics(name, options, examples, lowercase=False):
    items = ItemBatch([TextItem(item.source, item.references) for item in examples], Language(lowercase=lowercase))
    batch = PredictionBatch(items, np.arange(len(examples)), [item.prediction for item in examples])
    (statistics,) = METRICS[name](items, options).compute_statistics(batch)
    return statistics


def replace_non_ascii_letters(text):
    """Replace each non-ASCII letter or digit with a separator, which is what it is to rouge-score."""
    return re.sub(r"[^\W\x00-\x7f]", "#", text)


def generate_text(generator, words, max_sentence_length):
    """Return up to five sentences on separate lines, so that rouge-score and `rouge` split them alike."""
    lengths = [generator.randrange(max_sentence_length + 1) for _ in range(generator.randrange(6))]
    return "".join(" ".join(generator.choices(words, k=length)) + ".\n" for length in lengths)


@pytest.mark.parametrize(("name", "options", "recorded_keys"), CONFIGURATIONS)
def test_cases_match_recorded_values(name, options, recorded_keys):
    convert = replace_non_ascii_letters if name == "rouge" else str
    examples = [
        Example(case["source"], convert(case["output"]), tuple(map(convert, case["references"]))) for case in CASES
    ]
    scores = compute_statistics(name, options, examples).compute_item_scores()
    for key, recorded_key in recorded_keys.items():
        assert scores[key] == pytest.approx([case["expected"][recorded_key] for case in CASES], abs=1e-6)


@pytest.mark.parametrize("run", ["copy", "cut", "llm"])
def test_cochrane_documents_match_recorded_values(shared, run):
    directory = shared / "expected/standard-metrics"
    rouge, chrf = read_json(directory / "rouge.json"), read_json(directory / "chrf-ibleu.json")
    rows = read_json(shared / f"expected/simplification/{run}.json")
    references = read_json(shared / "expected/simplification/references.json")
    documents = [
        (
            *(" ".join(row[field] for row in rows if row["pair_id"] == pair_id) for field in ("complex", "prediction")),
            references[pair_id]["simple_auto"],
        )
        for pair_id in read_json(directory / "cases.json")["pair_ids"]
    ]
    for name, options, recorded_keys in CONFIGURATIONS:
        convert = replace_non_ascii_letters if name == "rouge" else str
        examples = [Example(source, convert(output), (convert(reference),)) for source, output, reference in documents]
        statistics = compute_statistics(name, options, examples)
        expected = rouge["runs"][run] | chrf["runs"][run]
        for key, recorded_key in recorded_keys.items():
            if recorded_key != "rougeLsum":  # recorded only with stemming
                assert statistics.compute_corpus_scores()[key] == pytest.approx(expected[recorded_key], abs=1e-6)
            if item_scores := rouge["items"].get(run, {}).get(recorded_key):
                assert statistics.compute_item_scores()[key] == pytest.approx(item_scores, abs=1e-6)


@pytest.mark.parametrize("stem", [False, True])
@pytest.mark.parametrize(
    ("words", "max_sentence_length", "item_count"),
    [
        ("a b", 6, 200),
        ("a b c d e f g h", 12, 100),
        ("a b c", 90, 4),
        ("The the dying dies die skies sky was wa (studies) study long-term 3.5 it's generously general", 9, 60),
    ],
)
def test_rouge_matches_rouge_score(words, max_sentence_length, item_count, stem):
    oracle = pytest.importorskip("rouge_score.rouge_scorer").RougeScorer(list(ROUGE_KEYS.values()), use_stemmer=stem)
    generator = random.Random(stem)
    examples = []
    for index in range(item_count):
        texts = [generate_text(generator, words.split(), max_sentence_length) for _ in range(2 + index % 3)]
        examples.append(Example("", texts[0], tuple(texts[1:])))
    scores = compute_statistics("rouge", {"stem": stem}, examples).compute_item_scores()
    expected = [oracle.score_multi(item.references, item.prediction) for item in examples]
    for key, name in ROUGE_KEYS.items():
        assert scores[key] == pytest.approx([item_scores[name].fmeasure for item_scores in expected], abs=1e-12)


@pytest.mark.parametrize(("word_order", "lowercase"), [(0, False), (2, False), (1, True)])
@settings(max_examples=50)
@given(EXAMPLE_LISTS)
@example([Example("", "xyz", ("ab", "abcdefg")), Example("", "(hi) \ud800 .a", ("(hi ) \ud800 a",))])
def test_chrf_matches_sacrebleu(word_order, lowercase, examples):
    _, predictions, references = zip(*examples, strict=True)
    streams = [[texts[index] if index < len(texts) else None for texts in references] for index in range(3)]
    expected = sacrebleu.CHRF(word_order=word_order, lowercase=lowercase).corpus_score(predictions, streams).score
    statistics = compute_statistics("chrf", {"word_order": word_order}, examples, lowercase)
    assert statistics.compute_corpus_scores()["chrf"] == pytest.approx(expected, abs=1e-9)


@settings(max_examples=50)
@given(EXAMPLE_LISTS)
def test_source_bleu_matches_sacrebleu(examples):
    sources, predictions, _ = zip(*examples, strict=True)
    expected = sacrebleu.corpus_bleu(predictions, [sources], force=True).score
    scores = compute_statistics("source_bleu", {}, examples).compute_corpus_scores()
    assert scores == pytest.approx({"source_bleu": expected}, abs=1e-9)


def test_stem_word_matches_recorded_stems(shared):
    lines = (shared / "expected/standard-metrics/porter-stems.tsv").read_text(encoding="utf-8").splitlines()
    expected = {word: stem for word, stem, *_ in map(str.split, lines) if len(word) > 3}
    assert len(expected) > 3000
    assert {word: stem_word(word) for word in expected} == expected


def test_stem_word_does_not_import_nltk():
    script = "import sys, simpletext_bench.text.stemming as s; print(s.stem_word('dying'), 'nltk' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == ["die", "False"]


def test_split_at_terminators_ignores_decimals_and_line_breaks():
    pieces = ["It fell (by 1.5.) ", 'he said "Why?" ', "a\nb e.g. ", "疼痛。」", "好！？", "end"]
    assert split_at_terminators("".join(pieces)) == pieces


@pytest.mark.parametrize(
    ("prediction", "reference", "expected"),
    [("naïve", "na ve", [0, 0, 0]), ("好。疼痛。", "疼痛好", [1, 1 / 2, 1]), ("Боль ушла", "боль", [2 / 3, 0, 2 / 3])],
)
def test_rouge_keeps_non_ascii_letters(prediction, reference, expected):
    scores = compute_statistics("rouge", {"stem": False}, [Example("", prediction, (reference,))])
    assert list(scores.compute_corpus_scores().values()) == pytest.approx(expected)


def test_text_scorer_scores_repeated_and_omitted_items():
    sources, references = ([case[key] for case in CASES] for key in ("source", "references"))
    scorer, indices = TextScorer(sources, references, METRIC_NAMES), [14, 0, 8, 0]
    scores = scorer.each([CASES[index]["output"] for index in indices], items=indices)
    for key, recorded_key in (ROUGE_KEYS | {"chrf": "chrf", "source_bleu": "source_bleu"}).items():
        assert scores[key] == pytest.approx([CASES[index]["expected"][recorded_key] for index in indices], abs=1e-6)


def test_signature_distinguishes_options_and_keeps_related_metrics():
    choices = [{}, {"rouge.stem": True}, {"chrf.word_order": 2}]
    signatures = {TextScorer(["A."], ["B."], f"rouge_l,bleu,{METRIC_NAMES}", options=o).signature for o in choices}
    assert len(signatures) == len(choices)
    assert all("|rouge:f-unstemmed-unicode|" in signature and "|bleu:" in signature for signature in signatures)


def test_lines_computes_source_bleu_without_references(tmp_path):
    for field in ("source", "output"):
        (tmp_path / f"{field}.txt").write_text(CASES[0][field], encoding="utf-8")
    arguments = [tmp_path / "output.txt", "--sources", tmp_path / "source.txt", "--metrics", "source_bleu", "--json"]
    scores = json.loads(run_cli("lines", *arguments).stdout)["scores"]
    assert scores["source_bleu"] == pytest.approx(CASES[0]["expected"]["source_bleu"])


@pytest.mark.parametrize("separator", [" ", ". "])
def test_rouge_scores_long_prediction_in_linear_time(separator):
    words = [f"w{index}" for index in range(500)]
    item = Example("", separator.join(words * 100), (" ".join(words),))
    start_time = time.process_time()
    scores = compute_statistics("rouge", {"stem": False}, [item]).compute_corpus_scores()
    assert time.process_time() - start_time < 3
    assert scores["rouge_lsum"] == pytest.approx(2 * 500 / 50_500)


def test_multilingual_scores_are_means_over_languages():
    collection = load_collection(DEMO_DATA / "multilingual/dev")
    scorer = Scorer(collection, METRIC_NAMES, {"rouge.stem": True})
    run = [row | {"prediction": row["complex"]} for row in read_json(DEMO_DATA / "multilingual/dev/sources.json")]
    scores = scorer.score(run).scores
    assert scores["zh_source_bleu"] == scores["es_source_bleu"] == pytest.approx(100)
    assert pickle.loads(pickle.dumps(scorer)).score(run).scores == scores  # as `compare` sends it to its workers
    for key in [*ROUGE_KEYS, "chrf"]:
        assert scores[key] == pytest.approx(np.mean([scores[f"{code}_{key}"] for code in ("en", "es", "zh")]))


@pytest.mark.parametrize(("name", "options", "_"), CONFIGURATIONS)
def test_statistics_can_be_pickled_and_resampled(name, options, _):
    examples = [Example(case["source"], case["output"], tuple(case["references"])) for case in CASES]
    statistics = pickle.loads(pickle.dumps(compute_statistics(name, options, examples)))
    weights = np.zeros((1, 2, len(examples)))
    weights[0, 1, [0, 7]] = 1, 2
    expected = compute_statistics(name, options, [examples[0], examples[7], examples[7]]).compute_corpus_scores()
    scores = statistics.formula(weights @ statistics.matrix)
    assert {key: values[0, 1] for key, values in scores.items()} == pytest.approx(expected)


def test_bundle_reproduces_local_scores(stock_python, tmp_path):
    options = {"rouge.stem": True, "chrf.word_order": 2}
    metrics = ["sari", *METRIC_NAMES.split(",")]
    subtask = {"task": "simplification", "data": "multilingual", "metrics": metrics, "options": options}
    score_arguments = ["--metrics", ",".join(metrics), *(f"--option={key}={value}" for key, value in options.items())]
    files, scores = bundle_and_rehearse(
        stock_python, copy_project(tmp_path), subtask, DEMO_DATA / "multilingual/dev", *score_arguments
    )
    assert scores.keys() >= {"rouge_lsum", "chrf", "source_bleu"}
    assert {name.partition("/nltk/")[2] for name in files if "/nltk/" in name} == {"stem/porter.py"}
