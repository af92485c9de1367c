"""The readability, length and citation count of the top-ranked documents."""

from collections.abc import Sequence
from typing import override

import numpy as np

from simpletext_bench.arrays import Array, divide_or_zero
from simpletext_bench.metrics.base import Metric, ScoreSpec
from simpletext_bench.metrics.fkgl import Fkgl, compute_fkgl_statistics
from simpletext_bench.metrics.items import PredictionBatch, QueryItem, RetrievedDocuments
from simpletext_bench.metrics.statistics import SufficientStatistics
from simpletext_bench.text.tokenization import Corpus

_FKGL_SPEC = ScoreSpec("fkgl_at_10", "FKGL@10", "Mean Flesch-Kincaid grade level of the first 10", lower_is_better=True)
_LENGTH_SPEC = ScoreSpec("length_at_10", "Length@10", "Mean number of characters in the first 10", decimals=0)
_REFERENCES_SPEC = ScoreSpec(
    "references_at_10", "References@10", "Mean number of papers that the first 10 cite", decimals=1
)


class RetrievedTexts(Metric[QueryItem, RetrievedDocuments]):
    """Means over the first 10 documents of all judged queries. `fkgl_at_10` is the mean of the abstracts' own `fkgl`
    scores, so it requires English, and `references_at_10` requires `n_references` in the corpus. None can be the
    primary score.

    The values come from the corpus, so a run cannot change them by the passages that it quotes. Without a corpus they
    are omitted, and the report gives the first two for the run's passages.
    """

    name = "retrieved_texts"
    summary = "Readability, length and number of cited papers of the top-ranked documents"
    item_type = QueryItem
    score_specs = (_FKGL_SPEC, _LENGTH_SPEC, _REFERENCES_SPEC)
    implementation_notes = (
        "Length, FKGL and references are means over the first 10 documents of the judged queries, and are taken "
        "from the corpus. Without one they are omitted, and the report gives the first two for the run's passages.",
    )

    @override
    def compute_statistics(self, batch: PredictionBatch[QueryItem, RetrievedDocuments]) -> list[SufficientStatistics]:
        fkgl_by_text = self._compute_fkgl_by_text(
            [document.abstract for retrieved in batch.values for document in retrieved.top_documents]
        )
        rows = []
        for item, retrieved in batch.pair_with_items():
            documents = retrieved.top_documents[: item.depth]
            texts = [document.abstract for document in documents if document.abstract]
            citation_counts = [document.citation_count for document in documents if document.citation_count is not None]
            fkgl_sum = sum(fkgl_by_text.get(text, 0) for text in texts)
            rows.append([fkgl_sum, sum(map(len, texts)), len(texts), sum(citation_counts), len(citation_counts)])
        return [SufficientStatistics(np.array(rows, dtype=np.float64), _compute_means)]

    @override
    def get_supported_score_specs(self) -> Sequence[ScoreSpec]:
        item = self.items.values[0] if self.items.values else QueryItem({}, has_abstracts=True, has_references=True)
        is_supported = {
            _FKGL_SPEC: item.has_abstracts and Fkgl.supports_language(self.items.language),
            _LENGTH_SPEC: item.has_abstracts,
            _REFERENCES_SPEC: item.has_references,
        }
        return [spec for spec in self.score_specs if is_supported[spec]]

    @override
    def get_signature(self) -> dict[str, str]:
        return self.items.language.get_signature() if _FKGL_SPEC in self.get_supported_score_specs() else {}

    def _compute_fkgl_by_text(self, texts: list[str]) -> dict[str, float]:
        if not texts or _FKGL_SPEC not in self.get_supported_score_specs():
            return {}
        distinct_texts, language = list(dict.fromkeys(texts)), self.items.language
        statistics = compute_fkgl_statistics(Corpus(distinct_texts, language).lowercased_tokens, language)
        return dict(zip(distinct_texts, statistics.compute_item_scores()["fkgl"].tolist(), strict=True))


def _compute_means(sums: Array) -> dict[str, Array]:
    fkgl_sum, character_count, text_count, citation_count, citing_document_count = np.moveaxis(sums, -1, 0)
    return {
        _FKGL_SPEC.key: divide_or_zero(fkgl_sum, text_count),
        _LENGTH_SPEC.key: divide_or_zero(character_count, text_count),
        _REFERENCES_SPEC.key: divide_or_zero(citation_count, citing_document_count),
    }
