"""Rules that shorten English sentences, while preserving their certainty, negations and comparisons.

They remove bracketed statistics and additive connectives, and split a sentence where both clauses stand on their own.
"""

import re

_BRACKETS = re.compile(r"(?P<space>\s*)(?P<whole>\((?:[^()]|\([^()]*\))*\)|\[[^\[\]]*\])")
_CLOSING_BRACKETS = {"(": ")", "[": "]"}
_NUMBER = re.compile(r"(?<![\w-])-?\d")  # excludes digits within names, such as HbA1c or COVID-19
_ESTIMATE = re.compile(
    r"\b(?:CI|CrI|a?[ROH]R|[SW]?MD|RD|SD|IQR|NNT[BH]?|I2|I²|Chi2|df)\b|\b[PpNn] ?(?:value ?)?[=<>≤]"
    r"|(?i:\b(?:confidence interval|(?:risk|odds|hazard|rate) ratio|relative risk|(?:mean|risk) difference))"
)
_COUNT_WORD = re.compile(
    r"\b(?:stud(?:y|ies)|trials?|rcts?|participants?|people|patients|women|men|infants|children|adults|eyes|events"
    r"|one|two|three|four|five|six|seven|eight|nine|ten|with|involving|total|of|in|from|and|analy[sz]ed|randomi[sz]ed)\b",
    re.IGNORECASE,
)
_QUALIFIER = re.compile(
    r"certain|quality|\bgrade|evidence|\bbias|unclear|significan|imprecis|underpowered"
    r"|\b(?:no|not|none|neither|nor|never|without|only)\b|n't\b"
    r"|\b(?:versus|vs?|compared|than|favou?r\w*|more|less|fewer|higher|lower|better|worse|placebo|controls?|groups?)\b",
    re.IGNORECASE,
)
_HEDGE = re.compile(
    r"\b(?:no|not|neither|none|uncertain|unclear|similar|may|might|whether|inconclusive|imprecise)\b", re.IGNORECASE
)
_CONFIDENCE_INTERVAL = re.compile(r"(?:CI|interval)\)?[:,]? ?(-?\d*\.?\d+)%? ?(?:to|,|-) ?(-?\d*\.?\d+)")
_RATIO = re.compile(r"\ba?[ROH]R\b|ratio|relative risk")

_LEADING_CONNECTIVE = re.compile(r"^(?:furthermore|moreover|in addition|additionally), (?=[a-z]+\b)", re.IGNORECASE)
_SUBJECT = r"(?:there|we|it|this|these|they|the|no|none|most|all|only|one|two|three|four|five|some)\b"
_CLAUSE_BOUNDARY = re.compile(
    rf"[;,] (?P<however>however|although|though),? (?={_SUBJECT})|[;,]? (?P<but>but) (?={_SUBJECT})"
    rf"|(?:;|[;,] and) (?={_SUBJECT})"
)
_FINITE_VERB = re.compile(r"\b(?:is|are|was|were|has|have|had|do|does|did|may|might|can|could|found|showed|reported)\b")
_LIST_ANNOUNCEMENT = re.compile(r"\b(?:the following|as follows|listed below)\b", re.IGNORECASE)
_LIST_COLON = re.compile(r":(?!\d)")  # not a ratio such as 1:2
# After these, the second clause may be within the scope of a condition, hedge or reported speech in the first.
_SUBORDINATOR = re.compile(
    r"\b(?:if|whether|that|which|when|because|as|due to|since|although|though|while|whereas)\b|:", re.IGNORECASE
)


def has_balanced_brackets(text: str) -> bool:
    """Return whether every round or square bracket in `text` is matched by one of its type, properly nested."""
    expected_closers = []
    for bracket in re.findall(r"[()\[\]]", text):
        if bracket in _CLOSING_BRACKETS:
            expected_closers.append(_CLOSING_BRACKETS[bracket])
        elif not expected_closers or expected_closers.pop() != bracket:
            return False
    return not expected_closers


def remove_brackets(sentence: str) -> str:
    """Remove the brackets in `sentence`, with their content."""
    return _BRACKETS.sub("", sentence)


def remove_statistics(sentence: str) -> str:
    """Remove effect estimates and counts of studies or participants from the brackets in `sentence`."""
    if not has_balanced_brackets(sentence):  # The extent of each bracket is unknown.
        return sentence.strip()
    is_hedged = bool(_HEDGE.search(remove_brackets(sentence)))

    def shorten_bracket(match: re.Match[str]) -> str:
        opening, content, closing = match["whole"][0], match["whole"][1:-1], match["whole"][-1]
        # Without a hedge, an interval that includes the null effect may be the only sign of uncertainty.
        if not _NUMBER.search(content) or (_includes_null_effect(content) and not is_hedged):
            return match[0]
        remainder = "; ".join(filter(None, map(_strip_statistics, _split_outside_brackets(content, ";"))))
        return f"{match['space']}{opening}{remainder}{closing}" if remainder else ""

    return _BRACKETS.sub(shorten_bracket, sentence).strip()


def remove_leading_connective(sentence: str) -> str:
    """Remove a connective such as "Furthermore" from `sentence`, since the previous sentence may be deleted."""
    remainder = _LEADING_CONNECTIVE.sub("", sentence)
    return sentence if remainder == sentence else _capitalize_first_letter(remainder)


def split_clauses(sentence: str) -> str:
    """Split `sentence` into separate sentences at each boundary between two independent clauses."""
    for boundary in _CLAUSE_BOUNDARY.finditer(sentence):
        first, second = sentence[: boundary.start()], sentence[boundary.end() :]
        if not has_balanced_brackets(first) or _is_in_list_lead_in(first, second):
            continue
        if not _is_clause(first) or not _is_clause(second.partition(",")[0]):
            continue
        if boundary["however"]:
            return f"{first}. However, {split_clauses(second)}"
        if _SUBORDINATOR.search(remove_brackets(first)):
            continue
        if boundary["but"]:
            return f"{first}. But {split_clauses(second)}"
        return f"{first}. {_capitalize_first_letter(split_clauses(second))}"
    return sentence


def _strip_statistics(segment: str) -> str:
    """Return a semicolon-delimited `segment` of a bracket without its estimates and counts."""
    phrases = _split_outside_brackets(segment, ",")
    if not _QUALIFIER.search(segment):
        return "" if _ESTIMATE.search(segment) or all(map(_is_count, phrases)) else segment
    if any(_QUALIFIER.search(phrase) and _NUMBER.search(phrase) for phrase in phrases):
        return segment  # as in "RR 0.5 favouring zinc, 95% CI 0.3 to 0.8", which must stay complete
    return ", ".join(phrase for phrase in phrases if not _ESTIMATE.search(phrase) and not _is_count(phrase))


def _is_count(text: str) -> bool:
    """Return whether `text` only counts studies or participants, as in "3 trials with 120 adults"."""
    return not any(map(str.isalpha, _COUNT_WORD.sub("", text)))


def _split_outside_brackets(text: str, separator: str) -> list[str]:
    """Split `text` at each `separator` that is followed by white space and is not within round brackets."""
    return [part.strip() for part in re.split(rf"{separator}\s(?![^()]*\))", text)]


def _includes_null_effect(text: str) -> bool:
    """Return whether a confidence interval in `text` includes 1 for a ratio, or 0 for a difference."""
    null_effect = 1 if _RATIO.search(text) else 0
    intervals = _CONFIDENCE_INTERVAL.findall(text.replace("\N{MINUS SIGN}", "-").replace("\N{HYPHEN}", "-"))
    return any(min(map(float, bounds)) <= null_effect <= max(map(float, bounds)) for bounds in intervals)


def _is_in_list_lead_in(first: str, second: str) -> bool:
    """Return whether a split between `first` and `second` may separate a list from the clause that announces it."""
    return bool(_LIST_ANNOUNCEMENT.search(first) or _LIST_COLON.search(remove_brackets(second)))


def _is_clause(text: str) -> bool:
    """Return whether `text` has a finite verb before any relative clause."""
    return bool(_FINITE_VERB.search(re.split(r"\b(?:that|which|who)\b", remove_brackets(text))[0]))


def _capitalize_first_letter(text: str) -> str:
    return text[:1].upper() + text[1:]
