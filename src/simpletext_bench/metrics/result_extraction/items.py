"""The items of result extraction. Signatures hash these fields in order, so never rename or reorder them."""

from typing import NamedTuple

NAME_ELEMENTS = ("task", "dataset", "metric")
TUPLE_ELEMENTS = (*NAME_ELEMENTS, "score")
OPTIONAL_ELEMENTS = ("model", "proposed")


class ResultTuple(NamedTuple):
    """One result of a paper. Each element is its text as submitted, without outer white space, or "" if missing."""

    task: str
    dataset: str
    metric: str
    score: str
    model: str = ""
    proposed: str = ""  # "true" or "false"


type Results = tuple[ResultTuple, ...]  # sorted, so that no score depends on the order of the rows


class PaperItem(NamedTuple):
    """A paper. The prediction is its `Results`, which may be empty, or None if the run does not mention it."""

    results: Results


def is_missing_value(text: str) -> bool:
    return text in ("", "-")
