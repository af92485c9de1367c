"""The text that describes a task on competition pages, in reports and in the task reference."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class TaskMetadata:
    """A task's descriptive text. It has no effect on validation or scores.

    Each rule or note is one Markdown list item.

    Args:
        title: The task's heading, such as "Lexical simplification".
        summary: What a system must do, in one or two sentences.
        paper: The publication or edition that defines the task, if any.
        run_rules: What a run must contain, for participants.
        scoring_rules: How a run is scored, for participants.
        implementation_notes: Decisions that the publication leaves open, and how this implementation makes them.
        language_rules: Further scoring rules, shown only for collections with sources in several languages.

    Example:
        >>> metadata = TaskMetadata(
        ...     title="Hard sentences",
        ...     summary="Predict whether a sentence is hard to read.",
        ...     run_rules=("Submit one row for each sentence.",),
        ... )
        >>> metadata.title
        'Hard sentences'
    """

    title: str
    summary: str
    paper: str = ""
    run_rules: Sequence[str] = ()
    scoring_rules: Sequence[str] = ()
    implementation_notes: Sequence[str] = ()
    language_rules: Sequence[str] = ()
