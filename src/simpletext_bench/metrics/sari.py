"""The metric SARI, and the n-gram index on which all its variants are computed."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import override

import numpy as np

from simpletext_bench.arrays import Array
from simpletext_bench.metrics.base import Metric, ScoreSpec
from simpletext_bench.metrics.corpora import (
    build_prediction_corpus,
    build_reference_corpus,
    build_source_corpus,
    count_references,
)
from simpletext_bench.metrics.items import ItemBatch, PredictionBatch, SimplificationItem
from simpletext_bench.metrics.sari_variants import MAX_ORDER, SARI_VARIANTS, SariVariant, compute_precision_and_recall
from simpletext_bench.metrics.statistics import SufficientStatistics, build_mean_statistics
from simpletext_bench.options import Option
from simpletext_bench.text.ngrams import NgramIndex
from simpletext_bench.text.tokenization import Corpus, TokenizedTexts

_DEFAULT_VARIANT = "easse"


class Sari(Metric[SimplificationItem, str]):
    """The mean of three scores, for the n-grams that the prediction adds to, keeps from and deletes from the source.
    Each is the mean over n = 1 to 4 of an F1 against the references' own edits, on lower-cased tokens.

    The SimpleText overview papers report the default variant. Variants are not comparable with each other, and the
    signature names the one that was used.

    | `sari.variant` | Equals | Corpus score | Deletion | 0 / 0 |
    | --- | --- | --- | --- | --- |
    | `easse` | EASSE's `corpus_sari` with its defaults | From summed counts | F1 | 0 |
    | `easse_deletion_precision` | That with `use_f1_for_deletion=False` | From summed counts | Precision | 0 |
    | `easse_paper` | That with `use_paper_version=True` too | From summed counts | Precision | 0 |
    | `xu` | Xu's original `SARI.py`, on tokenised text | Mean of the items' scores | Precision | 0 |
    | `huggingface` | `evaluate.load("sari")` | Mean of the items' scores | Precision | 1 |

    - `easse_paper` averages precisions and recalls over n before it takes each F1.
    - In `xu` and `huggingface`, the precisions of keeping and deleting are means over an item's distinct n-grams. In
      `xu`, so is the recall of keeping. In both, an empty text is one empty token.
    - Xu's script only splits at spaces. To score text that is already tokenised as the script does, pass
      `--tokenize none`. The script, and so `xu`, differs slightly from the figures in Xu's paper.
    - Where 0 / 0 is 0, a correct copy of a source that needs no change gets at most 33.3.
    - An empty text beside other references is ignored here, and counts as a reference in the other tools.

    `sari.average=items` gives the mean of the items' scores in every variant, as some papers on documents report.

    SARI rewards deletion in itself: an empty or one-word prediction can outscore a copy of the source. Shuffled words
    or an unrelated text can score as well as a modest real simplification, and negating sentences need not lower it.
    Read it together with `compression`, `bleu` and a metric of meaning. A document under a tenth of its source's
    length causes a warning.
    """

    name = "sari"
    summary = "How well the prediction adds, keeps and deletes n-grams of the source, compared with the references"
    item_type = SimplificationItem
    score_specs = (
        ScoreSpec(
            "sari",
            "SARI",
            "Mean of the add, keep and delete scores, 0 to 100, as EASSE computes it",
            rankable=True,
            best_value=100,
        ),
        ScoreSpec("sari_add", "SARI add", "F1 of the n-grams added to the source", higher_is_better=True),
        ScoreSpec("sari_keep", "SARI keep", "F1 of the n-grams kept", higher_is_better=True),
        ScoreSpec("sari_delete", "SARI delete", "F1 of the n-grams deleted", higher_is_better=True),
    )
    options = (
        Option("variant", _DEFAULT_VARIANT, "The formula, from the table of variants.", list(SARI_VARIANTS)),
        Option(
            "average",
            "corpus",
            "`corpus` for the variant's own corpus score, or `items` for the mean of the items' scores.",
            ["corpus", "items"],
        ),
    )
    usage_notes = ("SARI rewards deletion in itself: read it together with the compression.",)

    @override
    def compute_statistics(self, batch: PredictionBatch[SimplificationItem, str]) -> list[SufficientStatistics]:
        statistics = get_sari_index(self.items, self._variant_name).compute_statistics(batch)
        return [build_mean_statistics(statistics.compute_item_scores()) if self._overrides_average else statistics]

    @override
    def get_supported_score_specs(self) -> Sequence[ScoreSpec]:
        total, add, keep, delete = self.score_specs
        if self._variant_name != _DEFAULT_VARIANT or self._overrides_average:
            meaning = f"Mean of the add, keep and delete scores, 0 to 100, in the variant {self._variant_name}"
            total = replace(total, meaning=meaning + (", averaged over the items" if self._overrides_average else ""))
        if not self._variant.uses_deletion_f1:
            delete = replace(delete, meaning="Precision of the n-grams deleted")
        return total, add, keep, delete

    @override
    def get_signature(self) -> dict[str, str]:
        average = "mean" if self._variant.averages_items or self._overrides_average else "corpus"
        deletion = "f1" if self._variant.uses_deletion_f1 else "precision"
        return self.items.language.get_signature() | {"sari": f"{self._variant_name}-{average}-{deletion}-lower"}

    @property
    def _variant_name(self) -> str:
        return str(self.option_values["variant"])

    @property
    def _variant(self) -> SariVariant:
        return SARI_VARIANTS[self._variant_name]

    @property
    def _overrides_average(self) -> bool:
        """Whether the option `average` replaces the variant's own corpus formula."""
        return self.option_values["average"] == "items" and not self._variant.averages_items


class SariIndex:
    """The n-gram counts of the sources and references of `items`, for scoring any number of runs with `variant`."""

    def __init__(self, items: ItemBatch[SimplificationItem], variant: SariVariant) -> None:
        self._variant = variant
        self._reference_counts = count_references(items)
        sources = self.get_tokens(items.get_cached(build_source_corpus))
        references = self.get_tokens(items.get_cached(build_reference_corpus))
        source_items = np.arange(len(items.values))
        item_indices = np.concatenate([source_items, source_items.repeat(self._reference_counts)])
        sort_order = item_indices.argsort(kind="stable")
        tokens = (sources + references).select(sort_order)
        is_reference = sort_order >= len(source_items)
        # Row 0 has each n-gram's count in the source, and row 1 its count in all the references together.
        self._ngrams = NgramIndex(tokens, item_indices[sort_order], is_reference, lambda counts: counts, MAX_ORDER)
        self._item_sums = self._ngrams.sum_over_indexed_ngrams(self._compare_references)

    def compute_statistics(self, batch: PredictionBatch[SimplificationItem, str]) -> SufficientStatistics:
        tokens = self.get_tokens(batch.get_cached(build_prediction_corpus))
        prediction_sums = self._ngrams.sum_over_prediction_ngrams(tokens, batch.item_indices, self._compare_prediction)
        return self._variant.build_statistics(self._item_sums[:, batch.item_indices], prediction_sums)

    def get_tokens(self, corpus: Corpus) -> TokenizedTexts:
        """Return the tokens of `corpus` that the variant counts."""
        tokens = corpus.lowercased_tokens
        return tokens.with_empty_tokens() if self._variant.counts_empty_text_as_token else tokens

    def _compare_references(self, is_first: Array, indexed_counts: Array, item_indices: Array) -> list[Array]:
        source, references = indexed_counts * is_first
        return self._variant.compute_item_counts(source * self._reference_counts[item_indices], references)

    def _compare_prediction(self, prediction: Array, indexed_counts: Array, item_indices: Array) -> list[Array]:
        source, references = indexed_counts
        weights = self._reference_counts[item_indices]
        return self._variant.compute_prediction_counts(prediction * weights, source * weights, references)


_INDEX_BUILDERS = {name: partial(SariIndex, variant=variant) for name, variant in SARI_VARIANTS.items()}


def get_sari_index(items: ItemBatch[SimplificationItem], variant_name: str) -> SariIndex:
    """Return the index of `items` for a key of `SARI_VARIANTS`. It is built once, and cached on `items`."""
    return items.get_cached(_INDEX_BUILDERS[variant_name])


def compute_operation_statistics(batch: PredictionBatch[SimplificationItem, str]) -> SufficientStatistics:
    """Return statistics for the precision and recall of each operation, with keys such as `add_precision`.

    Each is a percentage, and the mean over n = 1 to 4 of a ratio of the default variant's counts.
    """
    statistics = get_sari_index(batch.items, _DEFAULT_VARIANT).compute_statistics(batch)
    return replace(statistics, formula=compute_precision_and_recall)
