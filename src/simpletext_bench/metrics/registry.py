"""The registry of metrics."""

from typing import TYPE_CHECKING

from simpletext_bench.registry import Registry

if TYPE_CHECKING:
    from simpletext_bench.metrics.base import AnyMetric

METRICS: "Registry[type[AnyMetric]]" = Registry(
    "metric",
    {
        "accuracy": "simpletext_bench.metrics.accuracy:Accuracy",
        "bertscore": "simpletext_bench.metrics.bertscore:BertScore",
        "bleu": "simpletext_bench.metrics.bleu:Bleu",
        "chrf": "simpletext_bench.metrics.chrf:Chrf",
        "classes": "simpletext_bench.metrics.classes:ClassScores",
        "content_f1": "simpletext_bench.metrics.content_f1:ContentF1",
        "contradictions": "simpletext_bench.metrics.contradictions:Contradictions",
        "d_sari": "simpletext_bench.metrics.d_sari:DocumentSari",
        "edits": "simpletext_bench.metrics.edits:EditStatistics",
        "error_labels": "simpletext_bench.metrics.error_labels:ErrorLabels",
        "exact": "simpletext_bench.metrics.exact:ExactMatch",
        "fkgl": "simpletext_bench.metrics.fkgl:Fkgl",
        "lexical_complexity": "simpletext_bench.metrics.lexical_complexity:LexicalComplexity",
        "model_score": "simpletext_bench.metrics.model_score:ModelScore",
        "numeric": "simpletext_bench.metrics.numeric:NumericMeasures",
        "overgeneration_labels": "simpletext_bench.metrics.overgeneration_labels:OvergenerationLabels",
        "ranking": "simpletext_bench.metrics.ranking:RankingMeasures",
        "readability": "simpletext_bench.metrics.readability:Readability",
        "reading_ease": "simpletext_bench.metrics.reading_ease:ReadingEase",
        "result_tuples": "simpletext_bench.metrics.result_extraction.metric:ResultMeasures",
        "retrieved_texts": "simpletext_bench.metrics.retrieved_texts:RetrievedTexts",
        "rouge": "simpletext_bench.metrics.rouge:Rouge",
        "rouge_l": "simpletext_bench.metrics.rouge_l:RougeL",
        "sari": "simpletext_bench.metrics.sari:Sari",
        "semantic": "simpletext_bench.metrics.semantic:Semantic",
        "source_bertscore": "simpletext_bench.metrics.source_bertscore:SourceBertScore",
        "source_bleu": "simpletext_bench.metrics.bleu:SourceBleu",
        "spurious": "simpletext_bench.metrics.spurious:SpuriousEndings",
        "spurious_labels": "simpletext_bench.metrics.spurious_labels:SpuriousLabels",
        "substitutes": "simpletext_bench.metrics.substitutes:SubstitutionMeasures",
        "terms": "simpletext_bench.metrics.terms:TermMeasures",
    },
)
