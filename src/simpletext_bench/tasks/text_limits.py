"""The limits on a run's size in tasks with free text. They depend only on the sources, so they leak no references."""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import compress

from simpletext_bench.errors import InputError, format_count
from simpletext_bench.formats.records import Records
from simpletext_bench.formats.text import MAX_BYTES

SIMPLIFIED_TEXT_CHARACTERS_PER_ROW = 4_000  # about 1,000 tokens, since a token limit also applies to short sources
LONG_TEXT_CHARACTERS_PER_ROW = 20_000  # for predictions whose length does not follow from their source's

# Metrics take time and memory in proportion to the text, and a zip compresses repetition a thousandfold. The limits
# leave room for a model that repeats itself up to its token limit on some items.
_BASE_CHARACTERS = 1_500_000  # above every schema's `maxLength`, so that one odd text never rejects a run
_SOURCE_LENGTH_FACTOR = 10
_OVERLONG_TEXT_LENGTH = 200_000  # about 50,000 tokens
_BASE_FILE_BYTES = 100 * 2**20  # a file may also have other fields, such as prompts, and rows of other splits
_FILE_BYTES_PER_CHARACTER = 6  # the length of a \uXXXX escape in JSON
_HINT = "Truncate the texts that repeat themselves, or lower the model's token limit."


@dataclass(frozen=True)
class TextLimit:
    """The limit on the total length of a run's texts.

    Attributes:
        run_field: The field that holds the run's texts, or None to limit only the size of the file.
        source_field: The field that holds the sources' texts.
        characters_per_row: A further allowance for each source row.
    """

    run_field: str | None
    source_field: str
    characters_per_row: int

    def compute_max_file_bytes(self, sources: Records) -> int:
        """Return the maximum decompressed size of a run's file, which is checked before the file is parsed."""
        return min(_BASE_FILE_BYTES + _FILE_BYTES_PER_CHARACTER * self._compute_allowance(sources), MAX_BYTES)

    def check_run(self, run: Records, id_field: str, sources: Records) -> None:
        """Raise `InputError` if the texts of `run` exceed the limit. Rows with unknown ids do not count."""
        if self.run_field and any(texts := run.columns.get(self.run_field, ())):
            source_ids = set(sources.columns.get(id_field, ()))
            self.check_texts(run.file_name, compress(texts, map(source_ids.__contains__, run[id_field])), sources)

    def check_texts(self, file_name: str, texts: Iterable[str | None], sources: Records) -> None:
        """Raise `InputError` if `texts` exceed the limit for `sources`."""
        lengths = _measure_lengths(texts)
        longest_source_length = max(self._measure_sources(sources), default=0)
        overlong_length = max(_OVERLONG_TEXT_LENGTH, _SOURCE_LENGTH_FACTOR * longest_source_length)
        overlong_lengths = [length for length in lengths if length > overlong_length]
        if sum(overlong_lengths) > _BASE_CHARACTERS:
            raise InputError(
                f"{file_name}: texts of over {overlong_length:,} characters must have at most "
                f"{_BASE_CHARACTERS:,} characters in total, got {sum(overlong_lengths):,} in "
                f"{format_count(len(overlong_lengths), 'text')}. {_HINT}"
            )
        if sum(lengths) > (max_characters := _BASE_CHARACTERS + self._compute_allowance(sources)):
            raise InputError(
                f"{file_name}: for these sources, the texts must have at most {max_characters:,} characters in total, "
                f"got {sum(lengths):,}. The longest has {max(lengths):,}. {_HINT}"
            )

    def _compute_allowance(self, sources: Records) -> int:
        return _SOURCE_LENGTH_FACTOR * sum(self._measure_sources(sources)) + self.characters_per_row * len(sources)

    def _measure_sources(self, sources: Records) -> list[int]:
        return _measure_lengths(sources.columns.get(self.source_field, ()))  # a plugin's schema may lack the field


def _measure_lengths(texts: Iterable[str | None]) -> list[int]:
    return [len(text) for text in texts if isinstance(text, str)]
