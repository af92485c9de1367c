import numpy as np
import pytest

from simpletext_bench import InputError
from simpletext_bench.metrics.neural.backend import batch_by_length, run_with_splitting
from simpletext_bench.metrics.neural.loading import load_network
from simpletext_bench.metrics.neural.model import ModelSpec
from simpletext_bench.metrics.neural.onnx_backend import OnnxBackend
from simpletext_bench.metrics.neural.similarity import compute_max_cosines

OUT_OF_MEMORY_ERRORS = [
    RuntimeError("CUDA out of memory. Tried to allocate 2.00 GiB."),
    RuntimeError("MPS backend out of memory (MPS allocated: 9.00 GB)"),
    RuntimeError("DefaultCPUAllocator: can't allocate memory: you tried to allocate 10 bytes."),
    MemoryError(),
]


def create_limited_function(max_size, error):
    def double(batch):
        if len(batch) > max_size:
            raise error
        return [2 * value for value in batch]

    return double


def test_outputs_keep_input_order_across_batches(exported_models, monkeypatch):
    monkeypatch.setattr(OnnxBackend, "batch_tokens", 6)
    random = np.random.default_rng(0)
    inputs = [random.integers(10, size=length).tolist() for length in random.integers(1, 9, size=50)]
    vectors = load_network(ModelSpec("toy", "0", "tokens")).predict(inputs, "toy")
    assert vectors.argmax(axis=1).tolist() == [token for ids in inputs for token in ids]


@pytest.mark.parametrize(
    ("allow_padding", "expected"), [(True, [[3], [1, 4], [0, 2, 5]]), (False, [[3], [1], [4], [0, 2], [5]])]
)
def test_batches_are_sorted_by_length_and_respect_token_limit(allow_padding, expected):
    batches = batch_by_length(np.array([2, 4, 2, 9, 3, 1]), 8, allow_padding)
    assert [batch.tolist() for batch in batches] == expected


@pytest.mark.parametrize("error", OUT_OF_MEMORY_ERRORS)
def test_batch_is_split_until_it_fits_in_memory(error):
    assert run_with_splitting(create_limited_function(2, error), [1, 2, 3, 4, 5]) == [[2, 4], [6, 8], [10]]
    with pytest.raises(InputError, match=r"single input.*--device cpu"):
        run_with_splitting(create_limited_function(0, error), [1, 2])


def test_other_runtime_errors_are_not_retried():
    with pytest.raises(RuntimeError, match="shape"):
        run_with_splitting(create_limited_function(1, RuntimeError("shape mismatch")), [1, 2])


def test_cosine_uses_nearest_reference_and_is_zero_for_empty_prediction():
    vectors = {"east": np.array([1, 0]), "north": np.array([0, 1]), "between": np.array([0.6, 0.8])}
    vectors["west"] = -vectors["east"]
    predictions, references = ["between", "between", "west", ""], [["east", "north"], ["east"], ["east"], ["east"]]
    assert compute_max_cosines(predictions, references, vectors) == pytest.approx([0.8, 0.6, -1, 0])
    assert compute_max_cosines(["a"], [["a"]], {"a": np.array([1.0000001])}) == 1
