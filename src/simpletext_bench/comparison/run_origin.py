"""What Codabench records about a run's upload, as far as a comparison shows it."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any, NamedTuple

from simpletext_bench.scalars import normalize_whitespace

RUN_NAME_QUESTION_KEY = "run_id"


class RunOrigin(NamedTuple):
    """The upload of a run. The defaults describe a local file."""

    account: str | None = None
    submission_ids: tuple[int, ...] = ()  # the original, then the re-runs
    uploaded: datetime | None = None  # None unless the time of day is known
    fact_sheet: Mapping[str, Any] | None = None  # the answers by question key, if known

    @property
    def submission_id(self) -> int | None:
        return self.submission_ids[0] if self.submission_ids else None

    @property
    def run_name(self) -> str:
        """The run's name in the fact sheet, or an empty string."""
        return self.get_answer(RUN_NAME_QUESTION_KEY)

    def get_answer(self, question_key: str) -> str:
        """Return an answer as one line of text, which is empty if there is none. A checkbox gives "yes" or "no"."""
        answer = (self.fact_sheet or {}).get(question_key)
        if isinstance(answer, bool):
            return "yes" if answer else "no"
        return "" if answer is None else normalize_whitespace(str(answer))
