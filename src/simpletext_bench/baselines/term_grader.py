"""Fine-tunes an encoder to classify terms as hard or not, for the spotting tasks of `nlpalma`."""

import math
import random
from collections.abc import Callable, Sequence
from typing import Any

from simpletext_bench.baselines.fine_tuning import fine_tune_model
from simpletext_bench.baselines.models import load_model

type GradedTerm = tuple[str, bool]  # a term, and whether it is hard
type TermGrader = Callable[[Sequence[str]], list[bool]]

_BATCH_SIZE = 32
_MAX_TERM_TOKENS = 32


def train_term_grader(model_name: str, examples: Sequence[GradedTerm], epochs: int) -> TermGrader:
    """Fine-tune `model_name` on `examples`. Training is seeded, so that a resumed run gets the same grader.

    If `examples` has fewer than two classes, return a constant grader without loading a model.
    """
    if len(classes := {is_hard for _, is_hard in examples}) < 2:
        return lambda terms: [any(classes)] * len(terms)
    import torch

    torch.manual_seed(0)
    tokenizer, model = load_model(
        model_name, "AutoModelForSequenceClassification", num_labels=2, ignore_mismatched_sizes=True
    )

    def compute_logits(terms: Sequence[str]) -> Any:
        inputs = tokenizer(list(terms), padding=True, truncation=True, max_length=_MAX_TERM_TOKENS, return_tensors="pt")
        return model(**inputs.to(model.device)).logits

    def compute_loss(batch: list[GradedTerm]) -> Any:
        terms, labels = zip(*batch, strict=True)
        targets = torch.tensor(labels, device=model.device).long()
        return torch.nn.functional.cross_entropy(compute_logits(terms), targets)

    def grade_terms(terms: Sequence[str]) -> list[bool]:
        with torch.no_grad():
            return list(compute_logits(terms).argmax(-1).bool().tolist()) if terms else []

    batches = _create_shuffled_batches(examples, epochs)
    steps_per_epoch = math.ceil(len(batches) / epochs)
    fine_tune_model(
        model,
        compute_loss,
        lambda epoch: batches[epoch * steps_per_epoch : (epoch + 1) * steps_per_epoch],
        epochs,
        decay_steps=len(batches),
    )
    return grade_terms


def _create_shuffled_batches(examples: Sequence[GradedTerm], epochs: int) -> list[list[GradedTerm]]:
    """Concatenate one seeded permutation of `examples` per epoch, and split the result into batches."""
    generator = random.Random(0)
    shuffled = [example for _ in range(epochs) for example in generator.sample(examples, len(examples))]
    return [shuffled[start : start + _BATCH_SIZE] for start in range(0, len(shuffled), _BATCH_SIZE)]
