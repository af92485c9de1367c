"""The `Importer` interface, the download of its files, and the helpers that importers share."""

import hashlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

from simpletext_bench.cache import get_cache_directory, get_writable_cache_directory
from simpletext_bench.errors import InputError
from simpletext_bench.formats.reader import TableInput
from simpletext_bench.formats.records import Row
from simpletext_bench.formats.text import read_bytes
from simpletext_bench.tasks.base import TableKind
from simpletext_bench.text.sentences import split_sentences

SPLITS = ("train", "dev", "test")
DIVIDED_SPLIT = "divided"  # the value of `ImportOptions.split` that distributes the items over `SPLITS`
_GITHUB_RAW_URL = "https://raw.githubusercontent.com"

type CollectionTables = dict[TableKind, TableInput]
type TablesBySplit = dict[tuple[str, str], CollectionTables]  # by task and split
type SplitRow = tuple[str, TableKind, Row]  # a row with its split and its table


@dataclass(frozen=True)
class ImportOptions:
    """The user's options for an import. None selects the importer's default."""

    task: str | None = None
    language: str | None = None
    split: str | None = None  # one of `SPLITS`, or `DIVIDED_SPLIT`; only for a data set without official splits

    def assign_split(self, key: str) -> str:
        """Return the selected split, or else divide 70:10:20 by a hash of `key`, so that equal keys share a split."""
        bucket = int(compute_short_hash(key), 16) % 10
        return self.split if self.split in SPLITS else SPLITS[(bucket >= 7) + (bucket >= 8)]


@dataclass(frozen=True)
class ImportedDataset:
    """The result of `Importer.convert`."""

    splits: TablesBySplit
    notes: list[str] = field(default_factory=list)  # for the user: what was dropped or selected, and why
    languages: Mapping[str, str] = field(default_factory=dict)  # by split; the default is `Importer.languages[0]`
    settings: Mapping[str, Any] = field(default_factory=dict)  # further keys of collection.yaml, such as `group_by`


@dataclass(frozen=True)
class Importer:
    """The declaration of a public data set on GitHub.

    Attributes:
        name: The name of its `simpletext import` subcommand.
        title: Its display name.
        credit: The authors and the citation.
        licence: The licence of the data.
        repository: The GitHub repository, as "owner/name".
        commit: The commit from which the files are downloaded.
        sha256: The checksum of each file, by its path in the repository.
        convert: Converts the files, keyed by base name, to tables.
        tasks: The tasks for which it creates collections.
        explicit_tasks: Further tasks, for which `convert` creates collections only if `ImportOptions.task` names one.
        languages: The languages of the data. The first is the default.
        default_split: The default of `ImportOptions.split`, or None if the data set has official splits.
        blank_outputs: The value of that key in collection.yaml.
    """

    name: str
    title: str
    credit: str
    licence: str
    repository: str
    commit: str
    sha256: Mapping[str, str]
    convert: Callable[[Mapping[str, bytes], ImportOptions], ImportedDataset]
    tasks: Sequence[str]
    languages: Sequence[str] = ("en",)
    default_split: str | None = None
    blank_outputs: str | None = None
    explicit_tasks: Sequence[str] = ()


def compute_short_hash(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:12]


def group_rows_by_split(task: str, rows: Iterable[SplitRow]) -> TablesBySplit:
    """Group `rows` into the tables of each split of `task`, in the order of `SPLITS`."""
    tables: dict[str, dict[TableKind, list[Row]]] = {}
    for split, kind, row in rows:
        tables.setdefault(split, {}).setdefault(kind, []).append(row)
    return {(task, split): dict(tables[split]) for split in sorted(tables, key=SPLITS.index)}


def fetch_files(importer: Importer, directory: Path | None = None, base_url: str = _GITHUB_RAW_URL) -> dict[str, bytes]:
    """Return the verified files of `importer` by base name, from `directory` or else from the authors' repository."""
    files = {}
    for path, sha256 in importer.sha256.items():
        name = PurePosixPath(path).name
        if directory is None:
            url = f"{base_url}/{importer.repository}/{importer.commit}/{path}"
            local_path = _download_file(url, sha256, importer.name)
        else:  # a clone of the repository, or only the files
            local_path = directory / path if (directory / path).exists() else directory / name
        files[name] = read_bytes(local_path)
        if hashlib.sha256(files[name]).hexdigest() != sha256:
            raise InputError(
                f"{local_path}: the SHA-256 does not match. Expected {path} from commit {importer.commit} of "
                f"{importer.repository}. Replace the file with an unmodified copy of that version."
            )
    return files


def _download_file(url: str, sha256: str, importer_name: str) -> Path:
    import pooch

    name = PurePosixPath(url).name
    cached_path = get_cache_directory() / importer_name / name
    if cached_path.is_file() and pooch.file_hash(cached_path) == sha256:
        return cached_path
    try:
        return Path(pooch.retrieve(url, sha256, fname=name, path=get_writable_cache_directory(importer_name)))
    except (OSError, ValueError) as error:
        hint = f"To use a local copy of the files, run `simpletext import {importer_name} --from DIR`."
        raise InputError(f"Could not download {url}: {error}", hint) from None


class SentenceSpan(NamedTuple):
    """A sentence with its character offset in the whole text."""

    text: str
    start: int

    def overlaps_any(self, spans: Iterable[Sequence[int]]) -> bool:
        """Return whether one of the (start, end) `spans` covers a letter or a digit of the sentence."""
        overlaps = (self.text[max(0, start - self.start) : max(0, end - self.start)] for start, end in spans)
        return any(character.isalnum() for overlap in overlaps for character in overlap)


def iter_sentence_spans(text: str) -> Iterator[SentenceSpan]:
    """Yield the sentences of `text`. A line break also ends one, as after a heading or a list entry."""
    end = 0
    for line in text.splitlines():
        for sentence in split_sentences(line):
            start = text.index(sentence, end)
            end = start + len(sentence)
            yield SentenceSpan(sentence, start)
