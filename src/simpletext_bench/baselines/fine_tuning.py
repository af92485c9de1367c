"""The training loop that fine-tunes an encoder."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile

from simpletext_bench.errors import InputError
from simpletext_bench.metrics.neural.backend import OUT_OF_MEMORY_HINT, is_out_of_memory

_LEARNING_RATE = 5e-5


def fine_tune_model(
    model: Any,
    compute_loss: Callable[[Any], Any],
    get_epoch_batches: Callable[[int], Sequence[Any]],
    epochs: int,
    decay_steps: int = 0,
    checkpoint: Path | None = None,
) -> None:
    """Train `model` in place with AdamW, and leave it in evaluation mode.

    Args:
        model: A transformers model. Its input embeddings are frozen.
        compute_loss: Returns the mean loss of a batch, or of a slice of one.
        get_epoch_batches: Returns the batches of the epoch with the given index.
        epochs: The number of epochs.
        decay_steps: The number of steps over which the learning rate decays linearly to 0. If 0, it is constant.
        checkpoint: A file to save the state to after each epoch. If it exists and is intact, training resumes from it.
    """
    import torch
    from tqdm import tqdm

    # Most tokens occur in no training word, so updating the embeddings of the others would only separate the two sets.
    model.get_input_embeddings().requires_grad_(False)
    optimizer = torch.optim.AdamW(model.parameters(), _LEARNING_RATE, fused=True)
    scheduler = torch.optim.lr_scheduler.LinearLR(
        optimizer, start_factor=1.0, end_factor=0.0 if decay_steps else 1.0, total_iters=decay_steps or 1
    )
    components = [model, optimizer, scheduler]
    completed_epochs = _load_checkpoint(checkpoint, components) if checkpoint and _is_intact(checkpoint) else 0
    model.train()
    for epoch in range(completed_epochs, epochs):
        for batch in tqdm(get_epoch_batches(epoch), f"Epoch {epoch + 1} of {epochs}", delay=1):
            _run_step(optimizer, compute_loss, batch)
            scheduler.step()
        if checkpoint:
            _save_checkpoint(checkpoint, components, epoch + 1)
    model.eval()


def _run_step(optimizer: Any, compute_mean_loss: Callable[[Any], Any], batch: Any) -> None:
    """Update the weights once. If `batch` does not fit in memory, accumulate the gradient over smaller parts."""
    part_size = len(batch)
    while True:
        try:
            for start in range(0, len(batch), part_size):
                part = batch[start : start + part_size]
                (compute_mean_loss(part) * (len(part) / len(batch))).backward()
            part_size = 1  # Splitting the batch does not reduce the optimizer's memory, so do not retry after this.
            optimizer.step()
            return
        except (RuntimeError, MemoryError) as error:
            if not is_out_of_memory(error):
                raise
            if part_size == 1:
                raise InputError(f"Fine-tuning ran out of memory. {OUT_OF_MEMORY_HINT}") from None
            part_size = (part_size + 1) // 2
        finally:
            optimizer.zero_grad()


def _save_checkpoint(checkpoint: Path, components: list[Any], completed_epochs: int) -> None:
    import torch

    temporary_path = checkpoint.with_suffix(".part")
    torch.save((completed_epochs, [component.state_dict() for component in components]), temporary_path)
    temporary_path.replace(checkpoint)


def _is_intact(checkpoint: Path) -> bool:
    """Return whether `checkpoint` is a zip file with valid checksums. `torch.load` does not verify them."""
    try:
        with ZipFile(checkpoint) as archive:
            return archive.testzip() is None
    except (OSError, BadZipFile, ValueError):
        return False


def _load_checkpoint(checkpoint: Path, components: list[Any]) -> int:
    """Restore the state of `components` from `checkpoint`, and return the number of completed epochs."""
    import torch

    completed_epochs, states = torch.load(checkpoint, map_location="cpu")
    for component, state in zip(components, states, strict=True):
        component.load_state_dict(state)
    return int(completed_epochs)
