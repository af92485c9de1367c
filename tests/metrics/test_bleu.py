import pytest
import sacrebleu
from hypothesis import example, given, settings
from hypothesis import strategies as st

from simpletext_bench.text.languages import Language
from tests.metrics.examples import Example, score_examples
from tests.metrics.strategies import EXAMPLE_LISTS

OFFLINE_TOKENIZERS = ["13a", "intl", "zh", "char", "none"]
MULTILINGUAL_PIECES = [
    "药",
    "痛み",
    "ยา",
    "Öl",
    "öl",
    "a",
    " ",
    " ",
    "。",
    "，",
    ".",
    ",",
    "3",
    "-",
    "’",
    "&amp;",
    "Σ",
    "\u3000",
]
MULTILINGUAL_TEXTS = (
    st.lists(st.sampled_from(MULTILINGUAL_PIECES), min_size=1, max_size=14).map("".join).filter(str.strip)
)


def assert_bleu_matches_sacrebleu(examples, tokenizer, lowercase=False):
    predictions, references = (
        [example.prediction for example in examples],
        list(zip(*(example.references for example in examples), strict=True)),
    )
    expected = sacrebleu.corpus_bleu(predictions, references, tokenize=tokenizer, lowercase=lowercase, force=True).score
    assert score_examples(examples, Language("xx", tokenizer, lowercase))["bleu"] == pytest.approx(expected, abs=1e-8)


@settings(max_examples=400)
@given(EXAMPLE_LISTS)
@example([Example("", "a b c d e", ("a b x d e", "a b c")), Example("", "f g h i-\n", ("f g h i-",))])
def test_bleu_matches_sacrebleu(items):
    _, predictions, references = zip(*items, strict=True)
    reference_streams = [[texts[index] if index < len(texts) else None for texts in references] for index in range(3)]
    expected = sacrebleu.corpus_bleu(predictions, reference_streams, force=True).score
    assert score_examples(items)["bleu"] == pytest.approx(expected, abs=1e-9)


@settings(max_examples=15)
@given(EXAMPLE_LISTS)
@example([Example("疼痛 Fell.", "疼痛减少了。 Pain «fell» a LOT, 1.5", ("疼痛减少。 pain «fell» a lot, 1.5", "Pain"))])
@pytest.mark.parametrize("lowercase", [False, True])
@pytest.mark.parametrize("tokenize", OFFLINE_TOKENIZERS)
def test_bleu_matches_sacrebleu_with_every_tokenizer(tokenize, lowercase, items):
    _, predictions, references = zip(*items, strict=True)
    reference_streams = [[texts[index] if index < len(texts) else None for texts in references] for index in range(3)]
    expected = sacrebleu.corpus_bleu(
        predictions, reference_streams, force=True, tokenize=tokenize, lowercase=lowercase
    ).score
    assert score_examples(items, Language("en", tokenize, lowercase))["bleu"] == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize("tokenizer", OFFLINE_TOKENIZERS)
@settings(max_examples=25, deadline=None, derandomize=True)
@given(
    st.lists(st.tuples(MULTILINGUAL_TEXTS, MULTILINGUAL_TEXTS, MULTILINGUAL_TEXTS), min_size=1, max_size=3),
    st.booleans(),
)
def test_bleu_matches_sacrebleu_on_mixed_scripts(tokenizer, texts, lowercase):
    examples = [Example(first, prefix + first, (prefix + second, first)) for prefix, first, second in texts]
    assert_bleu_matches_sacrebleu(examples, tokenizer, lowercase)


@pytest.mark.parametrize("tokenizer", OFFLINE_TOKENIZERS)
@pytest.mark.parametrize("language", ["ja", "de"])
def test_bleu_matches_sacrebleu_on_real_pairs(real_pairs, language, tokenizer):
    assert_bleu_matches_sacrebleu(
        [Example(source, source, (simple,)) for source, simple in real_pairs[language]], tokenizer
    )
