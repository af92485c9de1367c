"""Replaces words of English abstracts with plainer ones, in the contexts where the meaning is the same.

Substitutions that are learnt from aligned sentences do not preserve meaning: "included" becomes "found", even for
people, and "versus" becomes "to". These rules were therefore selected, starting from the most frequent substitutions
in Cochrane-auto's training split.
"""

import re
from typing import NamedTuple


class SubstitutionRule(NamedTuple):
    """Replaces whole words that match `pattern`. It and both contexts are case-insensitive regular expressions."""

    pattern: str
    replacement: str
    left_context: str = ""  # must match at the end of the preceding text
    right_context: str = ""  # must match at the start of the following text
    omits_study_design: bool = False  # "Studies" for "trials" is wrong if the document also has other study designs.


_COUNT = r"(?:\d[\d,]*|one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|\w+teen)"
_COUNTED_STUDIES = rf"(?:only |a total of )?{_COUNT} (?:[\w-]+ ){{0,3}}(?:trials?|stud(?:y|ies)|RCTs?)\b"
_NON_RANDOMIZED_DESIGN = re.compile(
    r"observational|non-?randomi|cohort|retrospective|case[- ]|before[- ]|time series", re.IGNORECASE
)
_STUDY_MODIFIER = rf"\b(?:{_COUNT}|the|these|both|all|most|included|other|small|large|further|future|new|between)"
_STUDY_NOUN = r"\b(?:trials?|stud(?:y|ies))"
_SUBSTITUTION_RULES = [
    SubstitutionRule("included|identified", "found", r"^we", _COUNTED_STUDIES),
    SubstitutionRule("identified", "found", r"^we", r"no\b"),
    SubstitutionRule("the included", "the", right_context=r"(?:trials|studies)\b"),
    SubstitutionRule("trials|RCTs", "studies", _STUDY_MODIFIER, r"(?!\(RCT|regist)", omits_study_design=True),
    SubstitutionRule(
        "trial|RCT", "study", r"\b(?:one|this|single|other|another|each|small|large)", omits_study_design=True
    ),
    SubstitutionRule("involving", "with", r"\b(?:trials?|stud(?:y|ies)|RCTs?),?", rf"(?:a total of )?{_COUNT}\b"),
    SubstitutionRule(
        "participants", "people", rf"(?:\b(?:{_COUNT}|more|fewer)|(?:%|proportions?|percentages?|numbers?) of)"
    ),
    SubstitutionRule(
        "participants|patients|persons|individuals",
        "people",
        right_context=r"(?:with|who|receiving|treated|taking|undergoing)\b",
    ),
    # "Adverse events" is not replaced, because it does not imply a cause.
    SubstitutionRule("adverse effects", "side effects", right_context=r"(?!on\b)"),
    SubstitutionRule("mortality", "death", r"\brisk of", r"(?!rate)"),
    SubstitutionRule("proportion", "percentage", r"\bthe", r"of\b"),
    SubstitutionRule(
        "insufficient",
        "not enough",
        r"\bthere (?:is|was|are|were)(?: currently| still)?",
        r"(?:evidence|data|information)\b",
    ),
    SubstitutionRule(
        "required", "needed", r"\b(?:is|are)", r"(?:[.,]|to (?:assess|confirm|determine|establish|evaluate)\b)"
    ),
    SubstitutionRule("efficacious", "effective"),
    SubstitutionRule("conducted", "carried out", r"\b(?:was|were|been|be)", r"(?:in|between|at)\b"),
    SubstitutionRule("regarding", "about", r"\b(?:evidence|information|conclusions?|uncertain|uncertainty)"),
    SubstitutionRule("mean", "average", r"\bthe", r"(?:age|duration|number|length)\b"),
    SubstitutionRule("elective", "planned", right_context=r"(?:surgery|caesarean)\b"),
    SubstitutionRule("renal", "kidney", right_context=r"(?:disease|failure|function|transplant\w*|impairment)\b"),
    SubstitutionRule("pulmonary", "lung", right_context=r"function\b"),
    SubstitutionRule("primary", "main", r"\b(?:the|our)", r"outcomes?\b"),
    SubstitutionRule(
        "demonstrated", "showed", r"\b(?:trials?|stud(?:y|ies)|analysis|results|data)", r"(?:that|a|an|no)\b"
    ),
    SubstitutionRule("demonstrate", "show", r"\b(?:not|to)"),
    SubstitutionRule("approximately", "about", right_context=_COUNT),
    SubstitutionRule("evaluated|investigated|examined", "looked at", _STUDY_NOUN, r"(?!(?:in|by|for|as|were|was)\b)\w"),
    SubstitutionRule("associated with", "linked to", r"\b(?:is|are|was|were|be|not|probably)"),
    SubstitutionRule(
        "administered", "given", r"\b(?:is|are|was|were|be|when)", r"(?:to|before|after|orally|for|at|in)\b"
    ),
    SubstitutionRule("sufficient", "enough", r"\b(?:provided?|have|had|with|not)", r"(?:evidence|data|information)\b"),
    SubstitutionRule("additional", "more", _COUNT, r"(?:trials|studies)\b"),
    SubstitutionRule("numerous", "many", r"(?<!as)(?<!more)(?<!less)(?<!most)"),
    SubstitutionRule("primarily|predominantly", "mainly"),
    SubstitutionRule("subsequent", "later", right_context=r"(?!to\b)"),
    SubstitutionRule("utili[sz]ation", "use"),
    SubstitutionRule("duration", "length", right_context=r"of (?:follow-up|treatment|(?:hospital )?stay)\b"),
    SubstitutionRule("prior to", "before"),
    SubstitutionRule("in order to", "to"),
    SubstitutionRule(
        "the majority of", "most", right_context=r"(?:included )?(?:trials|studies|participants|people)\b"
    ),
]


def substitute_plain_words(sentence: str, document: str) -> str:
    """Apply the substitution rules to `sentence`, which is part of `document`."""
    has_other_designs = _NON_RANDOMIZED_DESIGN.search(document)
    for rule in _SUBSTITUTION_RULES:
        if not (rule.omits_study_design and has_other_designs):
            sentence = _apply_rule(sentence, rule)
    return sentence


def _apply_rule(sentence: str, rule: SubstitutionRule) -> str:
    def replace_match(match: re.Match[str]) -> str:
        before, after = sentence[: match.start()].rstrip(), sentence[match.end() :].lstrip()
        matches_left = re.search(f"(?:{rule.left_context})$", before, re.IGNORECASE)
        if not matches_left or not re.match(rule.right_context, after, re.IGNORECASE):
            return match[0]
        return rule.replacement if before else rule.replacement.capitalize()

    return re.sub(rf"(?<![\w/-])(?:{rule.pattern})(?![\w/'’-])", replace_match, sentence, flags=re.IGNORECASE)
