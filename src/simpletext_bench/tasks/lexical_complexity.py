"""Lexical complexity prediction, as in SemEval-2021 Task 1 and MLSP 2024."""

from typing import ClassVar

from simpletext_bench.tasks.metadata import TaskMetadata
from simpletext_bench.tasks.regression import RegressionTask


class LexicalComplexityTask(RegressionTask):
    name = "lexical-complexity"
    leaderboard_prefix = "lcp"
    family = "lexical-complexity"
    metadata = TaskMetadata(
        title="Lexical complexity",
        summary="Predict how hard a word or phrase is to understand in its sentence, from 0 (very easy) to 1.",
        paper="SemEval-2021 Task 1 and MLSP 2024",
        run_rules=(
            "Submit one row for each id. Two formats need no header: SemEval's CSV of the id and the complexity, and "
            "MLSP's TSV of the id, the language, the sentence, the token and the complexity.",
            "A complexity outside 0 to 1 gets a warning, and is scored as submitted.",
        ),
        implementation_notes=("Two different values for one id are rejected. The official scorers take the last.",),
    )
    source_field = "sentence"
    target_field = "token"
    prediction_field = "complexity"
    prediction_target = "complexities"
    expected_range = (0, 1)
    field_descriptions: ClassVar = {"sentence": "The sentence", "complexity": "The token's complexity, from 0 to 1"}
    field_aliases: ClassVar = {"sentence": ("context",)}
    headerless_layouts = (
        ("id", "language", "sentence", "token"),
        ("id", "language", "sentence", "token", "complexity"),
    )
    judging_question = (
        "How hard is the token to understand in its sentence? "
        "0 is very easy, 0.25 easy, 0.5 neutral, 0.75 difficult and 1 very difficult."
    )
