import pytest

from simpletext_bench import InputError
from simpletext_bench.baselines.fine_tuning import _run_step


@pytest.mark.full
def test_run_step_splits_batch_without_changing_gradient():
    import torch

    def train_weight(max_batch_size):
        weight = torch.zeros(1, requires_grad=True)

        def compute_mean_loss(targets):
            if len(targets) > max_batch_size:
                raise torch.OutOfMemoryError("CUDA out of memory.")
            return (weight - targets).square().mean()

        _run_step(torch.optim.SGD([weight], lr=0.5), compute_mean_loss, torch.tensor([1.0, 2, 3, 4, 10]))
        return weight.item()

    assert [train_weight(5), train_weight(2)] == pytest.approx([4, 4])
    with pytest.raises(InputError, match="out of memory"):
        train_weight(0)
