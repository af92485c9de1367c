"""Parsing of the cells in an external table of ratings."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from itertools import filterfalse

from simpletext_bench.scalars import parse_boolean, parse_decimal

_MISSING_VALUES = {"", "na", "n/a", "#n/a", "nan", "null", "-"}
# An abstention with a survey's code, such as "9 - N/A". The code is not a grade.
_ABSTENTION = r"(?:n/?a|not applicable|(?:cannot|can not|can['\u2019]t|unable to) (?:judge|rate|assess))"
_CODED_ABSTENTION = re.compile(rf"\W*\d+[\W_]+{_ABSTENTION}\W*|{_ABSTENTION}[\W_]+\d+\W*")
_NON_ASCII_DIGIT = re.compile(r"(?![0-9])\d")  # such as the full-width digits of Japanese input methods
_GRADE = r"(?P<grade>[+-]?\d+(?:[.,]\d+)?)"
_LABEL = r"(?P<label>[^\W\d_]\D*?)"
_LABELLED_GRADES = [
    re.compile(rf"{_GRADE}[\s:=.,)(\[_\u2013\u2014-]+{_LABEL}"),  # 4 - good, 4 (good), 4 stars
    re.compile(rf"[(\[]{_GRADE}[)\]]\s*{_LABEL}"),  # (4) good
    re.compile(rf"{_LABEL}\s*(?:[(\[:=]|\s[\u2013\u2014-]\s)\s*{_GRADE}[)\]]?"),  # good (4), good: 4
    re.compile(rf"{_GRADE}\s*(?:(?:/|out of|of)\s*(?P<maximum>\d+)|%)"),  # 4/5, 80%
]
_STARS = re.compile(r"[★⭐]+☆*")
_DEGREE_WORDS = re.compile(
    r"\b(agree|disagree|neutral|neither|very|strongly|somewhat|slightly|much|mostly|partly|partially|fully|completely"
    r"|moderately|extremely|not at all|terrible|poor|bad|fair|ok|okay|average|acceptable|good|excellent|perfect|low"
    r"|medium|moderate|high|never|rarely|sometimes|often|always|worse|same|better|easy|easier|hard|harder|difficult"
    r"|simpler|minor|major)\b"
)
_MAX_LEVEL_COUNT, _MAX_LEVEL_WORD_COUNT = 11, 6


def is_missing_value(cell: str) -> bool:
    """Return whether `cell` is empty, a marker such as "N/A", or an abstention."""
    return cell.lower() in _MISSING_VALUES or bool(_CODED_ABSTENTION.fullmatch(cell.lower()))


def is_boolean_text(cell: str) -> bool:
    """Return whether `cell` is a word such as "yes" or "false". The digits 0 and 1 are grades."""
    return not cell.isdigit() and parse_boolean(cell) is not None


def parse_rating_values(cells: Iterable[str]) -> dict[str, float]:
    """Return the value of each cell that is a number, yes or no, or a grade with a label.

    A labelled grade counts only if it is consistent with the others: no other label has its grade, and it has the
    most common maximum. Otherwise it is a typo, or a text that happens to contain a number.
    """
    numbers, labelled_grades = {}, {}
    labels_by_grade: defaultdict[float, set[str]] = defaultdict(set)
    maximum_counts: Counter[str | None] = Counter()
    for cell, count in Counter(filterfalse(is_missing_value, cells)).items():
        text = cell.casefold().replace("\N{MINUS SIGN}", "-").replace("\N{VARIATION SELECTOR-16}", "")
        if (number := _parse_number(text)) is not None:
            numbers[cell] = number
        elif match := next(filter(None, (pattern.fullmatch(text) for pattern in _LABELLED_GRADES)), None):
            grade, maximum = float(match["grade"].replace(",", ".")), match.groupdict().get("maximum")
            labelled_grades[cell] = grade, maximum
            labels_by_grade[grade].add(re.sub(r"\W", "", match.groupdict().get("label", "")))
            maximum_counts[maximum] += count
    return numbers | {
        cell: grade
        for cell, (grade, maximum) in labelled_grades.items()
        if len(labels_by_grade[grade]) == 1 and maximum == maximum_counts.most_common(1)[0][0]
    }


def is_verbal_scale(labels: Collection[str]) -> bool:
    """Return whether the distinct, lower-case `labels` express degrees, so that their order affects alpha."""
    if not 2 < len(labels) <= _MAX_LEVEL_COUNT or any(len(label.split()) > _MAX_LEVEL_WORD_COUNT for label in labels):
        return False
    return 2 * sum(bool(_DEGREE_WORDS.search(label.replace("_", " "))) for label in labels) > len(labels)


def _parse_number(text: str) -> float | None:
    """Parse a decimal, stars, or yes or no. A comma is a decimal separator, because no rating is in the thousands."""
    if _STARS.fullmatch(text):
        return float(len(text.rstrip("☆")))
    if (boolean := parse_boolean(text)) is not None:
        return float(boolean)
    number = parse_decimal(_NON_ASCII_DIGIT.sub(lambda digit: str(int(digit[0])), text))
    return number if number is not None and math.isfinite(number) else None
