"""Reads word complexity ratings, and fine-tunes an encoder to predict them from a word without its sentence."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from statistics import fmean
from typing import Any

from simpletext_bench.baselines.checkpoint import map_with_checkpoint
from simpletext_bench.baselines.fine_tuning import fine_tune_model
from simpletext_bench.baselines.models import WordEncoder
from simpletext_bench.cache import get_writable_cache_directory
from simpletext_bench.datasets.collection import Collection
from simpletext_bench.datasets.storage import open_collection
from simpletext_bench.errors import InputError, format_value
from simpletext_bench.formats.csv import has_header
from simpletext_bench.formats.reader import read_records
from simpletext_bench.formats.records import Records
from simpletext_bench.formats.schema import RowSchema, Schema
from simpletext_bench.formats.text import read_text, split_lines
from simpletext_bench.scalars import parse_decimal
from simpletext_bench.tasks.data import compute_fingerprint

type WordRating = tuple[str, float]  # Higher is more complex.

_TRAINING_BATCH_SIZE = 32
_PREDICTION_BATCH_SIZE = 128
# The files of CWI 2018 have no header. Their last column is the proportion of votes for "complex".
_CWI_COLUMN_COUNT = 11
_CWI_WORD_INDEX = 4


class ComplexityModel:
    """The encoder `name`, fine-tuned on construction as a regressor of `ratings`.

    A checkpoint is saved after each epoch and retained until `predict` succeeds, so that an interrupted run resumes.
    """

    def __init__(self, name: str, ratings: Mapping[str, float], epochs: int) -> None:
        import torch

        self._fingerprint = compute_fingerprint([name, epochs, ratings])
        self._checkpoint = get_writable_cache_directory("unfinished") / f"{self._fingerprint}.checkpoint"
        torch.manual_seed(0)  # for the initial weights of the regression head
        self._encoder = WordEncoder(
            name, "AutoModelForSequenceClassification", num_labels=1, ignore_mismatched_sizes=True, dtype="float32"
        )
        self._fine_tune(ratings, epochs)

    def predict(self, words: Sequence[str]) -> dict[str, float]:
        """Return the predicted complexity of each of `words`."""
        import torch

        with torch.inference_mode():
            complexities = map_with_checkpoint(
                "Complexity",
                lambda batch: self._compute_complexities(batch).tolist(),
                words,
                _PREDICTION_BATCH_SIZE,
                self._fingerprint,
            )
        self._checkpoint.unlink(missing_ok=True)
        return dict(zip(words, complexities, strict=True))

    def _compute_complexities(self, words: list[str]) -> Any:
        output, _ = self._encoder.encode_words(words)
        return output.logits[:, 0]

    def _fine_tune(self, ratings: Mapping[str, float], epochs: int) -> None:
        import torch

        model = self._encoder.model
        words = list(ratings)
        targets = torch.tensor(list(ratings.values()), device=model.device)

        def create_index_batches(epoch: int) -> Sequence[Any]:
            torch.manual_seed(epoch)
            return torch.split(torch.randperm(len(words)), _TRAINING_BATCH_SIZE)

        def compute_loss(indices: Any) -> Any:
            predictions = self._compute_complexities([words[index] for index in indices])
            return (predictions - targets[indices]).square().mean()

        fine_tune_model(model, compute_loss, create_index_batches, epochs, checkpoint=self._checkpoint)


def derive_ratings_from_substitutes(train: Collection) -> Iterator[WordRating]:
    """Yield a rating of 1 for each complex word in `train`, and of 0 for each of its substitutes."""
    for item in train.references.item_sets[0].items:
        yield item.word, 1
        yield from ((substitute, 0) for substitute in item.votes)


def read_word_ratings(path: Path) -> list[WordRating]:
    """Read the ratings in `path`, which is a table or the directory of a collection of graded terms."""
    return _read_collection_ratings(path) if path.is_dir() else _read_file_ratings(path)


def normalize_ratings(ratings: Iterable[WordRating]) -> dict[str, float]:
    """Return the mean rating of each lower-cased word, scaled to the range 0 to 1."""
    ratings_by_word = defaultdict(list)
    for word, rating in ratings:
        ratings_by_word[word.lower()].append(rating)
    means = {word: fmean(values) for word, values in sorted(ratings_by_word.items())}
    if len(set(means.values())) < 2:
        raise InputError(
            "Training the complexity model requires at least two words that differ in complexity. Add words to the "
            'training data, or set `ranking="frequency"` and omit that data.'
        )
    min_mean, max_mean = min(means.values()), max(means.values())
    return {word: (mean - min_mean) / (max_mean - min_mean) for word, mean in means.items()}


def _read_collection_ratings(directory: Path) -> list[WordRating]:
    references = open_collection(directory).records.get("reference")
    rows = [row for row in (references.to_rows() if references else []) if row.get("difficulty") is not None]
    if not rows:
        raise InputError(
            f"{directory}: the collection has no graded terms. Pass a collection of substitutes as `train=` instead."
        )
    return [(row["term"], row["difficulty"]) for row in rows]


def _read_file_ratings(path: Path) -> list[WordRating]:
    text = read_text(path)
    for word_field in ("word", "term"):
        fields: dict[str, Schema] = {
            word_field: {"type": "string", "minLength": 1},
            "complexity": {"type": ["string", "number"]},
        }
        schema = RowSchema({"type": "object", "required": list(fields), "properties": fields})
        if has_header(text, schema):
            return list(_iter_record_ratings(read_records(path, schema, "ratings"), word_field))
    return list(_iter_tab_separated_ratings(path.name, text))


def _iter_record_ratings(records: Records, word_field: str) -> Iterator[WordRating]:
    for index, (word, cell) in enumerate(zip(records[word_field], map(str, records["complexity"]), strict=True)):
        rating = _parse_rating(cell)
        if rating is None:
            raise InputError(
                f"{records.file_name}, {records.format_location(index)}: "
                f"`complexity` must be a number such as 0.5, got {format_value(cell)}."
            )
        yield word.strip(), rating


def _iter_tab_separated_ratings(file_name: str, text: str) -> Iterator[WordRating]:
    """Parse `text` as CompLex, CWI 2018 or two columns without a header. These formats do not quote cells."""
    rows = [(line_number, line.split("\t")) for line_number, line in enumerate(split_lines(text), 1) if line.strip()]
    first_row = rows[0][1] if rows else []
    if "complexity" in first_row and "token" in first_row:  # the header of CompLex
        word_index, rating_index = first_row.index("token"), first_row.index("complexity")
        rows = rows[1:]
    else:
        word_index = _CWI_WORD_INDEX if len(first_row) == _CWI_COLUMN_COUNT else 0
        rating_index = -1
    for line_number, cells in rows:
        rating = _parse_rating(cells[rating_index]) if len(cells) == max(len(first_row), 2) else None
        if rating is None:
            raise InputError(
                f"{file_name}, line {line_number}: expected a word, a tab and a number, got "
                f"{format_value(' '.join(cells))}. The file may instead have a header with `word` and `complexity`, "
                "or the columns of CompLex or CWI 2018."
            )
        yield cells[word_index].strip(), rating


def _parse_rating(cell: str) -> float | None:
    """Return the finite number in `cell`, or None."""
    rating = parse_decimal(cell)
    return rating if rating is not None and math.isfinite(rating) else None
