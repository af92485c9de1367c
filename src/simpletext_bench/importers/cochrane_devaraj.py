"""The Cochrane test set of Devaraj and others: paragraphs of review abstracts with their plain-language versions."""

from collections.abc import Mapping

from simpletext_bench.formats.text import split_lines
from simpletext_bench.importers.base import CollectionTables, ImportedDataset, Importer, ImportOptions
from simpletext_bench.tasks.config import BLANK_AS_IS
from simpletext_bench.tasks.simplification.passage_task import PassageSimplificationTask


def _convert_files(files: Mapping[str, bytes], options: ImportOptions) -> ImportedDataset:
    columns = [split_lines(files[f"test.{suffix}"].decode()) for suffix in ("doi", "source", "target")]
    rows = list(zip(*columns, strict=True))
    tables: CollectionTables = {
        "source": [{"snt_id": doi, "source_snt": source} for doi, source, _ in rows],
        "reference": [{"snt_id": doi, "simplified_snt": reference} for doi, _, reference in rows],
    }
    notes = ["Ids are the reviews' DOIs, in the order of the authors' lines. Only the test split is imported."]
    return ImportedDataset({(PassageSimplificationTask.name, "test"): tables}, notes)


COCHRANE_DEVARAJ = Importer(
    name="cochrane-devaraj",
    title="Cochrane paragraphs",
    credit=(
        "Devaraj, Marshall, Wallace and Li (2021). Paragraph-level Simplification of Medical Texts. The texts are "
        "from the Cochrane Database of Systematic Reviews."
    ),
    licence="CC BY 4.0",
    repository="AshOlogn/Paragraph-level-Simplification-of-Medical-Texts",
    commit="edf6504ea28b2458ec6b4c172482ad15387aeeef",
    sha256={
        "data/data-1024/test.doi": "2ac652dad21bf6f69c64eda7c09a0ad6b28cf36797e7a5e8f4b8cdcd1c626150",
        "data/data-1024/test.source": "953644e1a14a484c50fc3697433d772155ce3f117843d2005ee35e94ee39814f",
        "data/data-1024/test.target": "d5a2dbac13f2a471e374b1689178d8d1259e98bfc52015559162f9f4656ac70b",
    },
    convert=_convert_files,
    tasks=[PassageSimplificationTask.name],
    blank_outputs=BLANK_AS_IS,
)
