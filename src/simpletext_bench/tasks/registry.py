"""The lazy registry of tasks. A task consists of one `Task` subclass and one JSON Schema."""

from typing import TYPE_CHECKING

from simpletext_bench.registry import Registry

if TYPE_CHECKING:
    from simpletext_bench.tasks.base import AnyTask

TASKS: "Registry[AnyTask]" = Registry(
    "task",
    {
        "simplification": "simpletext_bench.tasks.simplification.document_task:DocumentSimplificationTask",
        "passage-simplification": "simpletext_bench.tasks.simplification.passage_task:PassageSimplificationTask",
        "complexity-spotting": "simpletext_bench.tasks.term_spotting:ComplexitySpottingTask",
        "term-spotting": "simpletext_bench.tasks.term_spotting:TermSpottingTask",
        "definitions": "simpletext_bench.tasks.explanation:DefinitionsTask",
        "abbreviations": "simpletext_bench.tasks.explanation:AbbreviationsTask",
        "lexical-simplification": "simpletext_bench.tasks.lexical:LexicalSimplificationTask",
        "spurious-sentences": "simpletext_bench.tasks.labels:SpuriousSentencesTask",
        "error-types": "simpletext_bench.tasks.labels:ErrorTypesTask",
        "overgeneration": "simpletext_bench.tasks.labels:OvergenerationTask",
        "result-extraction": "simpletext_bench.tasks.result_extraction.task:ResultExtractionTask",
        "classification": "simpletext_bench.tasks.classification.task:ClassificationTask",
        "sycophancy": "simpletext_bench.tasks.sycophancy:SycophancyTask",
        "regression": "simpletext_bench.tasks.regression:RegressionTask",
        "lexical-complexity": "simpletext_bench.tasks.lexical_complexity:LexicalComplexityTask",
        "retrieval": "simpletext_bench.tasks.retrieval.task:RetrievalTask",
    },
    create_entry=lambda task_class: task_class(),
)
