import numpy as np
import pytest

from simpletext_bench.filesystem import write_files
from simpletext_bench.metrics.neural import token_matching
from simpletext_bench.metrics.neural.loading import load_network, read_export_files
from simpletext_bench.metrics.neural.model import ModelSpec
from simpletext_bench.metrics.neural.onnx_backend import OnnxBackend
from simpletext_bench.metrics.neural.token_matching import (
    EmbeddedTexts,
    TokenMatcher,
    match_pairs,
    normalize_texts,
    pack_sentences,
)

pytestmark = pytest.mark.usefixtures("exported_models")

TOY = ModelSpec("toy", "0", "tokens")
EAST, NORTH, BETWEEN, UP = [1, 0, 0], [0, 1, 0], [0.6, 0.8, 0], [0, 0, 1]
OPENING = "Cats sleep. Cats sleep. Cats sleep. Cats sleep. "  # exceeds the toy model's maximum length


def concatenate_texts(texts):
    """Each text is a list of vectors, of which the first is the start token."""
    lengths = np.array([len(text) for text in texts])
    is_scored = np.concatenate([np.arange(length) > 0 for length in lengths])
    return EmbeddedTexts(np.concatenate(texts).astype(float), is_scored, np.cumsum(lengths) - lengths, lengths)


def match_texts(predictions, references):
    indices = np.arange(len(predictions))
    backend = load_network(TOY).backend
    return match_pairs(backend, concatenate_texts(predictions), indices, concatenate_texts(references), indices)


def score_pair(prediction, *references, **options):
    matcher = TokenMatcher(load_network(TOY), references, **options)
    return matcher.compute_scores([prediction], [references])[0].tolist()


def test_precision_averages_prediction_tokens_and_recall_reference_tokens():
    assert match_texts([[UP, BETWEEN]], [[UP, EAST, NORTH]])[0] == pytest.approx([0.8, 0.7, 2 * 0.8 * 0.7 / 1.5])


def test_start_token_can_be_matched_but_is_not_averaged():
    assert match_texts([[UP, EAST]], [[EAST, BETWEEN]])[0] == pytest.approx([1, 0.6, 0.75])


def test_empty_or_orthogonal_texts_score_zero():
    assert not match_texts([[UP], [UP, UP], [UP, EAST]], [[UP, UP], [UP], [UP, NORTH]]).any()


def test_batched_matching_equals_pairwise_definition():
    """The vectors point in opposite directions, so padding with zeros would raise every maximum."""
    random = np.random.default_rng(0)
    predictions, references = ([sign * random.random((n, 3)) for n in random.integers(2, 9, 40)] for sign in (1, -1))
    cosines = [prediction @ reference.T for prediction, reference in zip(predictions, references, strict=True)]
    expected = [[matrix.max(1)[1:].mean(), matrix.max(0)[1:].mean()] for matrix in cosines]
    assert match_texts(predictions, references)[:, :2] == pytest.approx(np.array(expected))


def test_precision_recall_and_f1_each_take_maximum_over_references():
    assert score_pair("drugs help cats", "drugs", "drugs help cats sleep not harm .", "drugs help not") == (
        pytest.approx([1, 1, 2 / 3])
    )


def test_windows_hold_whole_sentences_unless_one_is_too_long():
    windows = pack_sentences([[1, 2], [3, 4], [5, 6, 7], [8, 9], [0] * 5, [1]], 4)
    assert windows == [[1, 2, 3, 4], [5, 6, 7], [8, 9], [0, 0, 0, 0], [0, 1]]


def test_texts_over_token_limit_are_scored_in_full_unless_truncate_is_true(embedded):
    prediction, reference = OPENING + "Drugs help.", OPENING + "Drugs not harm."
    assert score_pair(prediction, reference)[:2] == pytest.approx([14 / 15, 14 / 16])
    assert max(map(len, embedded)) <= 12
    assert score_pair(prediction, reference, truncate=True) == pytest.approx([1, 1, 1])


def test_end_token_within_text_is_not_scored():
    embedded = TokenMatcher(load_network(TOY), [])._index_vectors(None, [[[0, 4, 1, 5, 1]]])
    assert embedded.is_scored.tolist() == [False, True, False, True, False]


@pytest.mark.parametrize(("leading_space", "expected"), [(True, [" nai\u0308ve", ""]), (False, ["naïve", ""])])
def test_texts_are_normalized_as_in_bert_score(leading_space, expected):
    assert normalize_texts(["  nai\u0308ve\n", " "], leading_space) == expected


@pytest.mark.parametrize("chunk_tokens", [2, 1000])
def test_each_text_is_embedded_once_and_references_are_cached(embedded, monkeypatch, chunk_tokens):
    monkeypatch.setattr(OnnxBackend, "chunk_tokens", chunk_tokens)
    references = [["drugs help", "cats sleep"], ["cats sleep"], ["drugs help"], ["cats sleep"]]
    for input_count in (4, 6):
        matcher = TokenMatcher(load_network(TOY), ["drugs help", "cats sleep"])
        scores = matcher.compute_scores(["drugs", "drugs", "drugs help", " "], references)
        assert scores == pytest.approx(np.array([[1, 1 / 2, 2 / 3], [0, 0, 0], [1, 1, 1], [0, 0, 0]]))
        assert len(embedded) == input_count


@pytest.mark.parametrize(("max_bytes", "input_count"), [(10_000, 1), (100, 2)])
def test_server_embeds_references_too_large_to_bundle(embedded, monkeypatch, tmp_path, max_bytes, input_count):
    monkeypatch.setattr(token_matching, "_MAX_BUNDLED_VECTOR_BYTES", max_bytes)
    local = TokenMatcher(load_network(TOY), ["drugs help"])
    write_files(tmp_path / "server", read_export_files(TOY) | local.serialize_references())
    seconds_without_references = TokenMatcher(load_network(TOY), []).estimate_server_seconds(["cats"])
    assert (local.estimate_server_seconds(["cats"]) > seconds_without_references) == (input_count == 2)
    embedded.clear()
    on_server = TokenMatcher(load_network(TOY, bundle_directory=tmp_path / "server"), ["drugs help"])
    assert on_server.compute_scores(["drugs"], [["drugs help"]])[0] == pytest.approx([1, 1 / 2, 2 / 3])
    assert len(embedded) == input_count
