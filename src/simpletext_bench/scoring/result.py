"""The result of scoring a run, and the levels of detail at which it may be shown."""

from collections.abc import Mapping, Sequence
from dataclasses import InitVar, dataclass
from enum import IntEnum
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from simpletext_bench.datasets.collection import Collection
from simpletext_bench.formats.html_tables import render_html_table
from simpletext_bench.formats.records import Row
from simpletext_bench.metrics.base import ScoreSpec
from simpletext_bench.scoring.groups import Grouping
from simpletext_bench.scoring.statistics import SCORE_DECIMALS, ItemStatistics, Scores
from simpletext_bench.tasks.data import ItemKey
from simpletext_bench.usage_hints import UsageHintMixin

GROUP_COLUMN = "group"  # in a table of item scores


class ItemScores(NamedTuple):
    """The data from which `Result.items` and `Result.to_rows` are computed on demand."""

    statistics: Sequence[ItemStatistics]
    grouping: Grouping
    collection: Collection
    run: Any  # a `Verdict.run`, or None if a comparison has discarded it

    def build_detailed_rows(self) -> list[Row]:
        """Return each item's id, group and scores, followed by its flags and texts."""
        from simpletext_bench.scoring.item_details import build_item_details

        details = {} if self.run is None else build_item_details(self.collection, self.run)
        return [
            # A plugin's task may have an id field with the name of one of these columns.
            row | {f"item_{name}" if name in row else name: value for name, value in details.get(item_key, {}).items()}
            for item_key, row in self.build_score_rows().items()
        ]

    def build_score_rows(self) -> Mapping[ItemKey, Row]:
        """Return each item's id, group and scores."""
        get_id_fields = self.collection.task.get_id_fields
        item_scores = [statistics.compute_item_scores() for statistics in self.statistics]
        empty_scores = dict.fromkeys(key for scores_by_key in item_scores for key in scores_by_key)
        rows: dict[ItemKey, Row] = {}
        for statistics, unrounded in zip(self.statistics, item_scores, strict=True):
            scores_by_key = {key: np.round(scores, SCORE_DECIMALS).tolist() for key, scores in unrounded.items()}
            for item_key, *scores in zip(statistics.item_keys, *scores_by_key.values(), strict=True):
                if item_key not in rows:
                    rows[item_key] = get_id_fields(*item_key) | self._get_group_cell(item_key[0]) | empty_scores
                rows[item_key].update(zip(scores_by_key, scores, strict=True))
        return rows

    def _get_group_cell(self, item_id: str) -> Row:
        group = self.grouping.get_group(item_id)
        return {GROUP_COLUMN: group.label if group else None} if self.grouping.groups else {}


@dataclass(frozen=True)
class Result(UsageHintMixin):
    """The scores of one run. Its fields are the keys that `simpletext score --json` prints. A notebook shows a table.

    Attributes:
        task: The task's name.
        run_id: The run's name.
        signature: The task, the metrics' settings, a hash of the references and the package version.
        scores: Each score over all judged items, by key. Runs are ranked on these.
        published: The figures as the overview papers print them, over the items that the run predicts.
        warnings: The warnings of the `Verdict`, followed by those of the metrics.

    Example:
        >>> import simpletext_bench as stb
        >>> collection = stb.load_collection(task="simplification")
        >>> result = stb.score(stb.baseline("copy", collection), collection)
        >>> result.scores["coverage"]
        1.0
        >>> len(result.items) == len(collection.judged_ids)
        True
    """

    task: str
    run_id: str
    signature: str
    scores: Scores
    published: Scores
    warnings: list[str]
    per_item: InitVar[ItemScores | None] = None  # not a field, so that `asdict` cannot leak an item's score

    _usage_hint = (
        '`result.scores` is a dict of the scores, as in `result.scores["sari"]`, and `result.to_pandas()` is a table '
        "of the items."
    )

    def __post_init__(self, per_item: ItemScores | None) -> None:
        object.__setattr__(self, "per_item", per_item)

    @property
    def views(self) -> dict[str, Scores]:
        """The non-empty ones of `scores` and `published`, by name."""
        return {name: view for name, view in [("scores", self.scores), ("published", self.published)] if view}

    @cached_property
    def items(self) -> list[Row]:
        """A dict for each judged item, with its id and scores. `to_rows` adds its flags and texts.

        A score is the corpus formula applied to that item alone, or None where the item has no such score.
        With groups, `group` is the item's value. A correlation is omitted, because one item has none.
        """
        per_item: ItemScores | None = vars(self)["per_item"]
        return list(per_item.build_score_rows().values()) if per_item else []

    def to_rows(self) -> list[Row]:
        """Build the table that `--items` writes: the columns of `items`, followed by each item's flags and texts.

        | Column | Value |
        | --- | --- |
        | `flags` | A list of the names of the prediction's flags |
        | `source` | The source text |
        | `context` | If the items have one: the text that `source` derives from or replies to, or its target word |
        | `prediction` | The text, label or number as submitted, or None if the run has none |
        | `references` | A list. A second set of references has its own column, such as `original_references` |

        Terms, documents and other structured values are written as reports show them, with one line of `prediction`,
        or one element of `references`, for each. In a CSV file or workbook, a line break separates the references.

        Returns:
            A dict for each judged item.
        """
        per_item: ItemScores | None = vars(self)["per_item"]
        return per_item.build_detailed_rows() if per_item else []

    def to_pandas(self) -> Any:
        """Convert `to_rows` to a table. This requires pandas. `pandas.Series(result.scores)` has the corpus scores.

        Returns:
            A DataFrame with one row per judged item. The mean of a column is not always the corpus score.
        """
        import pandas

        return pandas.DataFrame(self.to_rows())

    def _repr_html_(self) -> str:
        views = self.views
        keys = dict.fromkeys(key for scores in views.values() for key in scores)
        rows = [[key, *(scores.get(key) for scores in views.values())] for key in keys]
        notes = [*(f"Warning: {warning}" for warning in self.warnings), self.signature]
        return render_html_table(f"Run {self.run_id}", [["", *views], *rows], notes)


class DetailLevel(IntEnum):
    """How much a report may reveal about the references."""

    SCORES = 1  # on the server, with secret references
    AGGREGATES = 2  # on the server, with public references
    ITEMS = 3  # locally

    def includes_score(self, score_spec: ScoreSpec) -> bool:
        return self > DetailLevel.SCORES or not score_spec.reveals_judged_items
