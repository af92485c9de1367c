"""The sensitivity of each simplification metric to degenerate runs, injected negations and changed numbers."""

import random
import re
from collections.abc import Callable
from pathlib import Path

import simpletext_bench as stb
from benchmarks.simplification import read_documents
from benchmarks.timing import PerformanceTarget
from simpletext_bench.text.sentences import split_sentences

_ABSTRACT_COUNT = 20
_METRICS = ["default", "semantic", "bertscore", "contradictions"]
_DECIMALS_BY_KEY = {
    "sari": 1,
    "bleu": 1,
    "fkgl": 1,
    "lexical_complexity": 2,
    "compression": 2,
    "semantic": 3,
    "bertscore_f": 3,
    "contradictions": 3,
}
_CONSTANT_TEXT = "We found a few small studies. The evidence is of low quality, and more research is needed."
_BRACKETS = re.compile(r"\s*\((?:[^()]|\([^()]*\))*\)")
_NEGATION = re.compile(r" (?:not|no)\b(?= )")
_AUXILIARY = re.compile(r"\b(?:is|are|was|were|may|might|can|could|should|will|would)\b")
_NUMBER = re.compile(r"(?<![\w.,-])\d+\b")


def benchmark(data_directory: Path, work_directory: Path, rounds: int) -> list[PerformanceTarget]:
    cochrane = data_directory / "cochrane-auto"
    documents = read_documents(cochrane / "cochraneauto_sents_test.csv", cochrane / "cochraneauto_docs_test.csv")
    sample = random.Random(0).sample(sorted(documents.values()), _ABSTRACT_COUNT)
    sources, summaries = [" ".join(sentences) for sentences, _ in sample], [summary for _, summary in sample]
    collection = stb.load_collection(
        task="passage-simplification",
        sources=_build_rows("source_snt", sources),
        references=_build_rows("simplified_snt", summaries),
    )
    scorer = stb.Scorer(collection, _METRICS, {"bertscore.model": "roberta-base"})
    print(f"\n| Run | {' | '.join(f'`{key}`' for key in _DECIMALS_BY_KEY)} |\n|---{'|--:' * len(_DECIMALS_BY_KEY)}|")
    for name, predictions in _build_runs(sources, summaries).items():
        scores = scorer.score(_build_rows("simplified_snt", predictions)).scores
        cells = [f"{scores[key]:.{decimals}f}" for key, decimals in _DECIMALS_BY_KEY.items()]
        print(f"| {name} | {' | '.join(cells)} |", flush=True)
    return []


def _build_rows(field: str, texts: list[str]) -> list[dict[str, str]]:
    return [{"snt_id": f"s{index}", field: text} for index, text in enumerate(texts)]


def _build_runs(sources: list[str], summaries: list[str]) -> dict[str, list[str]]:
    shortened = [_BRACKETS.sub("", source) for source in sources]
    rng = random.Random(0)
    return {
        "The references": summaries,
        **_inject_errors(summaries),
        "Brackets removed": shortened,
        **_inject_errors(shortened),
        "A copy": sources,
        "First sentence only": [split_sentences(source)[0] for source in sources],
        "Words shuffled": [" ".join(rng.sample(text.split(), len(text.split()))) for text in shortened],
        "Another abstract's summary": [*summaries[1:], summaries[0]],
        "One constant text": [_CONSTANT_TEXT] * len(sources),
        "One word": ["Banana."] * len(sources),
    }


def _inject_errors(texts: list[str]) -> dict[str, list[str]]:
    """Return one run per error type, with that error injected into every sentence of `texts` that allows it."""
    injectors: dict[str, Callable[[str], str]] = {"negated": _negate, "with a changed number": _change_first_number}
    sentence_lists = [split_sentences(text) for text in texts]
    sentences = [sentence for text_sentences in sentence_lists for sentence in text_sentences]
    runs = {}
    for error_name, inject in injectors.items():
        changed_count = sum(inject(sentence) != sentence for sentence in sentences)
        runs[f"... {changed_count} of {len(sentences)} sentences {error_name}"] = [
            " ".join(map(inject, text_sentences)) for text_sentences in sentence_lists
        ]
    return runs


def _negate(sentence: str) -> str:
    if _NEGATION.search(sentence):
        return _NEGATION.sub("", sentence, count=1)
    return _AUXILIARY.sub(r"\g<0> not", sentence, count=1)


def _change_first_number(sentence: str) -> str:
    return _NUMBER.sub(lambda match: str(2 * int(match[0]) + 3), sentence, count=1)
