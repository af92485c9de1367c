import pytest
import wordfreq

from simpletext_bench.text.word_frequencies import find_word_list, load_word_ranks


@pytest.mark.parametrize("language", ["en", "es", "ko"])
def test_word_ranks_match_wordfreq(language):
    assert list(load_word_ranks(find_word_list(language))) == wordfreq.top_n_list(language, 50_000)
