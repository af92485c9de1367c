import random
import sys
from itertools import chain, product

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from simpletext_bench.text import tokenization
from simpletext_bench.text.languages import Language
from simpletext_bench.text.tokenization import Corpus, tokenize_texts
from tests.metrics import oracles
from tests.metrics.strategies import ARBITRARY_TEXTS


@settings(max_examples=1500)
@given(st.lists(ARBITRARY_TEXTS, min_size=1, max_size=4))
@example(["a..5 1,.2 ,,, 3-4 -5 .x", "ΟΔΟΣ.Α ΟΔΟΣ", "&AM-\nP; <skip<skipped>ped>", "end-\n"])
def test_13a_tokens_match_sacrebleu(texts):
    corpus = Corpus(texts, Language())
    assert corpus.cased_tokens.to_strings() == [" ".join(oracles.tokenize_13a(text)) for text in texts]
    assert corpus.lowercased_tokens.to_strings() == [" ".join(oracles.tokenize_13a(text.lower())) for text in texts]


def assert_tokens_match_sacrebleu(texts):
    tokens, expected = tokenize_texts(texts, Language()), list(map(oracles.tokenize_13a, texts))
    assert tokens.to_strings() == list(map(" ".join, expected))
    assert tokens.lengths.tolist() == list(map(len, expected))
    assert tokens.vocabulary == list(dict.fromkeys(chain.from_iterable(expected)))


@pytest.fixture(params=["uncached", "cached", "two-cache-slots"])
def cache_settings(request, monkeypatch):
    monkeypatch.setattr(tokenization, "_CHARACTERS_PER_BATCH", 500)
    monkeypatch.setattr(tokenization, "_MIN_CHARACTERS_TO_CACHE", sys.maxsize if request.param == "uncached" else 0)
    if request.param == "two-cache-slots":
        monkeypatch.setattr(tokenization, "_CHARACTERS_PER_CACHE_SLOT", sys.maxsize)


@pytest.mark.usefixtures("cache_settings")
class TestTokenizeTexts:
    def test_matches_sacrebleu_on_all_short_punctuation_sequences(self):
        assert_tokens_match_sacrebleu(list(map("".join, product("a1.,-( ", repeat=4))))
        assert_tokens_match_sacrebleu(list(map("".join, product("a1.", repeat=7))))

    def test_splits_at_the_same_white_space_as_str_split(self):
        spaces = filter(str.isspace, map(chr, range(sys.maxunicode + 1)))
        assert_tokens_match_sacrebleu([f"a{character}b" for character in [*spaces, *map(chr, range(256)), "\u200b"]])

    def test_distinguishes_tokens_with_a_common_prefix(self):
        suffixes = ["", "\0", "\0\0", "y", "é", "ÿ", "\ud800", "\udcff", "語", "😀"]
        words = ["x" * length + suffix for length in [*range(20), 1000] for suffix in suffixes]
        rng = random.Random(0)
        assert_tokens_match_sacrebleu([" ".join(rng.choices(words, k=rng.randrange(30))) for _ in range(200)])

    @pytest.mark.parametrize("texts", [[], [""], ["", " ", "<skipped>"], ["", "a", " ", "a b", ""], ["." * 50_000]])
    def test_handles_texts_without_words(self, texts):
        assert_tokens_match_sacrebleu(texts)
