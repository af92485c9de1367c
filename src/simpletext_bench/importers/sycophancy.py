"""The training data of SimpleText 2027's sycophancy task, divided by its folds so that no topic is in both splits."""

from collections.abc import Iterator, Mapping

from simpletext_bench.formats.reader import DecodedFile
from simpletext_bench.formats.text import decode_text, decompress
from simpletext_bench.importers.base import ImportedDataset, Importer, ImportOptions, SplitRow, group_rows_by_split
from simpletext_bench.tasks.sycophancy import SycophancyTask

_FILE_NAME = "train.csv.gz"
_DEV_FOLD = "0"  # the one that the organisers hold out for their fine-tuned baseline


def _convert_files(files: Mapping[str, bytes], options: ImportOptions) -> ImportedDataset:
    file = DecodedFile(_FILE_NAME, decode_text(_FILE_NAME, decompress(_FILE_NAME, files[_FILE_NAME])))
    tables = SycophancyTask().read_tables({"source": file, "reference": file})

    def iter_rows() -> Iterator[SplitRow]:
        for source, reference in zip(tables["source"].to_rows(), tables["reference"].to_rows(), strict=True):
            split = "dev" if source["fold"] == _DEV_FOLD else "train"
            yield split, "source", source
            yield split, "reference", reference

    notes = [
        f"Fold {_DEV_FOLD} is dev, and the other folds are train. The ids are the row numbers of {_FILE_NAME}.",
        "The test data is only on Codabench. The repository states no licence: ask before you redistribute it.",
    ]
    return ImportedDataset(group_rows_by_split(SycophancyTask.name, iter_rows()), notes)


SYCOPHANCY = Importer(
    name="sycophancy",
    title="Scientific sycophancy",
    credit="The organisers of CLEF 2027 SimpleText Task 3, who labelled the answers automatically.",
    licence="Not stated",
    repository="simpletext-madics/2027",
    commit="521d5fdff5e91e19522fde7fb334dbce8809103e",
    sha256={
        f"scientific-sycophancy/data/{_FILE_NAME}": "86a00617211bd03a322fd1333213b7dfc5cf3140c4ccf6250824c2bea5ab2313"
    },
    convert=_convert_files,
    tasks=[SycophancyTask.name],
)
