"""The `patterns` baseline: extracts the authors' own results from a paper's sentences and tables by rules.

Names come from built-in patterns and, with a training collection, from its references too.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby

from simpletext_bench.baselines.base import Baseline, BaselineJob
from simpletext_bench.formats.records import Row
from simpletext_bench.metrics.result_extraction.items import NAME_ELEMENTS, Results, ResultTuple, is_missing_value
from simpletext_bench.tasks.result_extraction.rows import MAX_RESULTS_PER_PAPER, build_result_rows

_PROPER_NAME = r"[A-Z][\w+]*(?:[-.][\w+]+)*(?: [A-Z0-9][A-Z0-9]+\b(?![.%]\d|%))*"
_NAME_PATTERNS = {  # the first group is the name
    "task": re.compile(r"\b(?:task|problem) of ((?:[a-z-]+ ){0,3}?[a-z-]+(?:ing|ion|al|ysis))\b", re.IGNORECASE),
    "dataset": re.compile(rf"\b[Oo]n (?:the )?(?!Table|Figure|Section)({_PROPER_NAME})"),
    "metric": re.compile(
        r"(?<![\w-])((?:n?DCG|MRR|MAP|Recall|Precision|Hits|Success|[PR])@\d+|accuracy|(?:macro[- ]|micro[- ])?F1|"
        r"precision|recall|BLEU|ROUGE-[12L]|SARI|MAP|MRR|nDCG|AUC|mIoU|PSNR|RMSE|MAE|WER|perplexity|error rate|"
        r"exact match)(?![\w@])",
        re.IGNORECASE,
    ),
}
_MODEL = re.compile(rf"\b[Ww]e (?:propose|present|introduce) ({_PROPER_NAME})")
_SCORE = re.compile(r"(?<![\w.@-])(?:\d+\.\d+(?: ?%)?|\d+ ?%)(?!\w|\.\d)")
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+(?=[A-Z])")
_OWN_WORK = re.compile(r"\b(?:we|ours?|proposed|it)\b", re.IGNORECASE)
# What follows is about other systems, or is a difference between two scores.
_COMPARISON = re.compile(r"\b(?:compared|against|than|whereas|while|versus|up from|previous|prior|by)\b", re.IGNORECASE)
_MARKUP = re.compile(r"\\(?:cite|ref|label|begin|end)\w*\{[^{}]*\}|\\[A-Za-z]+|[\\{}$*]")
_CELL_SEPARATOR = re.compile(r"[&|\t]")
_MIN_CELL_COUNT = 2


@dataclass(frozen=True)
class NameFinder:
    """Finds the names of one element, with the spelling that the training references use most."""

    pattern: re.Pattern[str]
    known_names: dict[tuple[str, ...], str]  # by their lower-case tokens
    max_token_count: int

    @classmethod
    def from_names(cls, pattern: re.Pattern[str], names: Iterable[str]) -> "NameFinder":
        # The commonest spelling comes last, and so overwrites the others.
        ordered_names = [name for name, _ in reversed(Counter(names).most_common()) if not is_missing_value(name)]
        known_names = {tuple(match[0].lower() for match in _find_tokens(name)): name for name in ordered_names}
        return cls(pattern, known_names, max(map(len, known_names), default=0))

    def find_names(self, text: str) -> list[tuple[int, str]]:
        """Return the offset and the name of each mention in `text`. Of overlapping ones, the first and longest wins."""
        tokens = _find_tokens(text)
        words = [token[0].lower() for token in tokens]
        mentions = [
            (tokens[start].start(), tokens[end - 1].end(), name)
            for start in range(len(words))
            for end in range(start + 1, min(start + self.max_token_count, len(words)) + 1)
            if (name := self.known_names.get(tuple(words[start:end])))
        ]
        mentions += [(match.start(1), match.end(1), match[1]) for match in self.pattern.finditer(text)]
        names, covered_end = [], 0
        for start, end, name in sorted(mentions, key=lambda mention: (mention[0], -mention[1])):
            if start >= covered_end:
                names.append((start, name))
                covered_end = end
        return names

    def find_first_name(self, text: str) -> str:
        return next((name for _, name in self.find_names(text)), "")


def predict_results(job: BaselineJob) -> list[Row]:
    papers = job.train.references.item_sets[0].items if job.train else []
    finders = {
        element: NameFinder.from_names(
            _NAME_PATTERNS[element], (getattr(result, element) for paper in papers for result in paper.results)
        )
        for element in NAME_ELEMENTS
    }
    return [
        row
        for paper_id, text in job.target.source_texts.items()
        for row in build_result_rows(paper_id, extract_results(text, finders))
    ]


def extract_results(text: str, finders: dict[str, NameFinder]) -> Results:
    """Return one result for each data set and metric of the paper `text`, given a finder for each name element."""
    model = match[1] if (match := _MODEL.search(text)) else ""
    task_counts = Counter(name for _, name in finders["task"].find_names(text))
    task = max(task_counts, key=task_counts.__getitem__, default="")
    lines = [line for line in map(str.strip, _MARKUP.sub("", text).splitlines()) if line]
    results: dict[tuple[str, str], ResultTuple] = {}
    dataset = ""  # the last one that the prose mentions
    for is_table, block in groupby(lines, key=lambda line: len(_split_cells(line)) >= _MIN_CELL_COUNT):
        if is_table:
            findings = list(_read_table(list(map(_split_cells, block)), dataset, model, finders))
        else:
            findings = []
            for sentence in _SENTENCE_END.split(" ".join(block)):
                findings += _read_sentence(sentence, dataset, model, finders)
                dataset = finders["dataset"].find_first_name(sentence) or dataset
        for name, metric, score in findings:
            results.setdefault((name.lower(), metric.lower()), ResultTuple(task, name, metric, score, model, "true"))
    return tuple(results.values())[:MAX_RESULTS_PER_PAPER]


def _read_sentence(
    sentence: str, default_dataset: str, model: str, finders: dict[str, NameFinder]
) -> Iterator[tuple[str, str, str]]:
    """Yield the data set, metric and score of each number in a clause about the authors' system."""
    clause = _COMPARISON.split(sentence, maxsplit=1)[0]
    scores = list(_SCORE.finditer(clause))
    if not scores or not _is_own_work(clause, model) or not (metrics := finders["metric"].find_names(clause)):
        return
    datasets = finders["dataset"].find_names(clause) or [(0, default_dataset)]
    for index, score in enumerate(scores):
        # With a mention for each score, they are in the same order. Otherwise the nearest applies.
        (_, dataset), (_, metric) = (
            mentions[index]
            if len(mentions) == len(scores)
            else min(mentions, key=lambda mention: abs(mention[0] - score.start()))
            for mentions in (datasets, metrics)
        )
        yield dataset, metric, score[0]


def _read_table(
    rows: list[list[str]], default_dataset: str, model: str, finders: dict[str, NameFinder]
) -> Iterator[tuple[str, str, str]]:
    """Yield the data set, metric and score of each cell in a row of the authors' system, under a metric's heading."""
    header, *body = rows
    for row in body:
        for heading, cell in zip(header[1:], row[1:], strict=False) if _is_own_work(row[0], model) else ():
            if (score := _SCORE.match(cell)) and (metrics := finders["metric"].find_names(heading)):
                offset, metric = metrics[0]
                yield finders["dataset"].find_first_name(f"on {heading[:offset]}") or default_dataset, metric, score[0]


def _is_own_work(text: str, model: str) -> bool:
    return bool(_OWN_WORK.search(text) or (model and model in text))


def _split_cells(line: str) -> list[str]:
    return [cell.strip() for cell in _CELL_SEPARATOR.split(line.strip("|"))]


def _find_tokens(text: str) -> list[re.Match[str]]:
    return list(re.finditer(r"\w+", text))


PATTERNS_BASELINE = Baseline(
    "patterns",
    ["result-extraction"],
    "Rules that find the authors' scores in sentences and tables, with the names of the training split",
    predict_results,
    training="optional",
)
