"""Hypothesis strategies for texts and for lists of `Example`."""

from hypothesis import strategies as st

from tests.metrics.examples import Example

EDGE_CASE_PIECES = [
    *"aB1209.,-' \n\t\xa0\u2028\x1c()<>&;Σİß",
    "&amp;",
    "&AMP;",
    "&lt;",
    "&quot;",
    "<skipped>",
    "<SKIPPED>",
    "-\n",
    "lt;",
]
WORDS = ["the", "The", "trial", "pain", "fell", "1.5", "(low)", ".", "naïve", "&amp;", "analgesic"]
ARBITRARY_TEXTS = st.text() | st.lists(st.sampled_from(EDGE_CASE_PIECES), max_size=25).map("".join)
PROSE_TEXTS = st.lists(st.sampled_from(WORDS), max_size=12).map(" ".join)
REPETITIVE_TEXTS = st.lists(st.sampled_from("abc"), max_size=20).map(" ".join)
TEXTS = REPETITIVE_TEXTS | PROSE_TEXTS | ARBITRARY_TEXTS
EXAMPLE_LISTS = st.lists(
    st.builds(Example, TEXTS, TEXTS, st.lists(TEXTS, min_size=1, max_size=3).map(tuple)), min_size=1, max_size=5
)
