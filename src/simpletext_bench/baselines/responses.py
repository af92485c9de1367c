"""Cleans and parses the responses of language models. A parser returns an empty value if a response is unusable."""

import re

from simpletext_bench.tasks.simplification.predictions import is_blank, join_normalized
from simpletext_bench.text.sentences import split_sentences
from simpletext_bench.text.terms import TermFinder, normalize_term

_ENCLOSING_CHARACTERS = " \t\"'“”‘’*`"
_LIST_SEPARATOR = re.compile(r'[,;]\s|\n|["“”]|\bare:?\s')
_LIST_MARKER = re.compile(r"^\s*(?:\d+[.)]|[-•*])\s+")
_GLOSS_SEPARATOR = re.compile(r":|\s[-–(]")  # Some models explain each term that they list.
_PREAMBLE = re.compile(r"\A(?:sure|certainly|here(?: is| are|['’]s))\b[^\n]*:\s*\n", re.IGNORECASE)
_MAX_TERM_WORDS = 4  # A longer entry is a fragment of the sentence.

_REASONING_TAG = r"(?:\w+:)?(?:think|thinking|thought|reasoning)"  # with an optional namespace, as in <seed:think>
_REASONING_START = (
    rf"[<\[◁]{_REASONING_TAG}[>\]▷]|<\|channel\|>analysis<\|message\|>|<\|channel>thought|<\|START_THINKING\|>"
)
_REASONING_END = rf"[<\[◁]/{_REASONING_TAG}[>\]▷]|<\|channel\|>final<\|message\|>|<channel\|>|<\|END_THINKING\|>"
_REASONING_BLOCK = re.compile(rf"(?:{_REASONING_START}).*?(?:{_REASONING_END}|\Z)", re.IGNORECASE | re.DOTALL)
_TRAILING_REASONING_START = re.compile(rf"(?:{_REASONING_START})\s*\Z", re.IGNORECASE)


def parse_terms(sentence: str, response: str) -> list[str]:
    """Return the normalised terms that `response` lists and `sentence` contains as whole words, in listed order."""
    entries = (_LIST_MARKER.sub("", entry) for entry in _LIST_SEPARATOR.split(response))
    raw_terms = (_GLOSS_SEPARATOR.split(entry)[0].strip(_ENCLOSING_CHARACTERS + ".,;") for entry in entries)
    terms = [
        normalize_term(term)
        for term in raw_terms
        if re.search(r"[^\W\d_]", term) and len(term.split()) <= _MAX_TERM_WORDS
    ]
    terms_in_sentence = TermFinder(terms).find_terms(sentence)
    return [term for term in dict.fromkeys(terms) if term in terms_in_sentence]


def parse_definition(term: str, response: str) -> str:
    """Return the first sentence of `response` without a lead-in such as "The term means", or "" if it is `term`."""
    first_line = _PREAMBLE.sub("", response).strip().partition("\n")[0]
    lead_in = (
        rf"^(?:in [^,]*, )?(?:the (?:term|word|abbreviation) |an? |the )?\W*{re.escape(term)}"
        r"(?: \([^)]*\)|\W+(?:or|also known as) [^,]*,)?\W*"
        r"(?:in [\w ]+? )?(?:\b(?:stands for|is short for|refers? to|means?|is|are)\b:?|:)\s+"
    )
    sentences = split_sentences(re.sub(lead_in, "", first_line, flags=re.IGNORECASE))
    definition = sentences[0].strip(_ENCLOSING_CHARACTERS + ".") if sentences else ""
    return "" if is_blank(definition) or normalize_term(definition) == normalize_term(term) else definition


def parse_long_form(abbreviation: str, response: str) -> str:
    """Return the long form in `response` if it has the letters of `abbreviation` in order, and not the word itself."""
    article_or_remark = rf'^(?:the|an?) |(?:\s*\({re.escape(abbreviation)}\)|, (?:which|an?) |["”]).*'
    long_form = re.sub(article_or_remark, "", parse_definition(abbreviation, response))
    long_form = long_form.strip(_ENCLOSING_CHARACTERS + ".,")
    remaining_characters = iter(long_form.casefold())  # `in` consumes the iterator, which tests for a subsequence.
    is_subsequence = all(letter in remaining_characters for letter in abbreviation.casefold() if letter.isalpha())
    return long_form if is_subsequence and not TermFinder([normalize_term(abbreviation)]).find_terms(long_form) else ""


def parse_simplification(response: str) -> str:
    """Return `response` on one line, without a preamble such as "Here is the text:" and enclosing quotation marks."""
    text = join_normalized([_PREAMBLE.sub("", response)])
    if quoted := re.fullmatch(r'["“]([^"“”]*)["”]', text):
        text = quoted[1]
    return "" if is_blank(text) else text


def strip_reasoning(response: str) -> str:
    """Remove the reasoning blocks from `response`.

    A block without an end tag extends to the end. One without a start tag was opened by the chat template.
    """
    return re.split(_REASONING_END, _REASONING_BLOCK.sub("", response), flags=re.IGNORECASE)[-1].strip()


def find_open_reasoning_tag(prompt: str) -> str:
    """Return the reasoning start tag that a chat template has appended to `prompt`, or ""."""
    match = _TRAILING_REASONING_START.search(prompt)
    return match[0] if match else ""


def drop_last_sentence(response: str) -> str:
    sentences = split_sentences(response)
    return response[: response.rindex(sentences[-1])].strip() if sentences else ""


def drop_last_entry(response: str) -> str:
    """Return `response` up to its last comma, semicolon or line break."""
    return response[: max(*map(response.rfind, ",;\n"), 0)]


def drop_last_line(response: str) -> str:
    return response.rpartition("\n")[0].strip()


def drop_last_word(response: str) -> str:
    return " ".join(response.split()[:-1])
