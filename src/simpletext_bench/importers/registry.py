"""The registry of importers, and the import of a public data set."""

from pathlib import Path

from simpletext_bench.datasets.collection import Collection, forbids_derivatives
from simpletext_bench.datasets.storage import create_collection
from simpletext_bench.importers.base import DIVIDED_SPLIT, Importer, ImportOptions, fetch_files
from simpletext_bench.registry import Registry

IMPORTERS: Registry[Importer] = Registry(
    "data set",
    {
        "cochrane-auto": "simpletext_bench.importers.cochrane_auto:COCHRANE_AUTO",
        "cochrane-unaligned": "simpletext_bench.importers.cochrane_auto:COCHRANE_UNALIGNED",
        "cochrane-devaraj": "simpletext_bench.importers.cochrane_devaraj:COCHRANE_DEVARAJ",
        "med-easi": "simpletext_bench.importers.med_easi:MED_EASI",
        "asset": "simpletext_bench.importers.wikipedia:ASSET",
        "turkcorpus": "simpletext_bench.importers.wikipedia:TURKCORPUS",
        "hsplit": "simpletext_bench.importers.wikipedia:HSPLIT",
        "pwkp": "simpletext_bench.importers.wikipedia:PWKP",
        "complex": "simpletext_bench.importers.complex:COMPLEX",
        "jebs": "simpletext_bench.importers.jebs:JEBS",
        "sciad": "simpletext_bench.importers.sciad:SCIAD",
        "ab3p": "simpletext_bench.importers.ab3p:AB3P",
        "alexsis": "simpletext_bench.importers.lexical:ALEXSIS",
        "tsar2022": "simpletext_bench.importers.lexical:TSAR2022",
        "tsar2025": "simpletext_bench.importers.tsar2025:TSAR2025",
        "easier": "simpletext_bench.importers.lexical:EASIER",
        "faithbench": "simpletext_bench.importers.faithbench:FAITHBENCH",
        "infolossqa": "simpletext_bench.importers.infolossqa:INFOLOSSQA",
        "sycophancy": "simpletext_bench.importers.sycophancy:SYCOPHANCY",
        "csfcube": "simpletext_bench.importers.csfcube:CSFCUBE",
    },
)


def import_public_dataset(
    importer: Importer, directory: Path | None, options: ImportOptions
) -> tuple[dict[str, Collection], list[str]]:
    """Return the collections of `importer` by "task/split", and notes on their conversion.

    The files are read from `directory`, or downloaded if it is None.
    """
    dataset = importer.convert(fetch_files(importer, directory), options)
    credit = f"{importer.credit} https://github.com/{importer.repository}"
    collections = {
        f"{task}/{split}": create_collection(
            task,
            tables,
            title=f"{importer.title} ({split})",
            language=dataset.languages.get(split, importer.languages[0]),
            credit=credit,
            licence=importer.licence,
            blank_outputs=importer.blank_outputs,
            **dataset.settings,
        )
        for (task, split), tables in dataset.splits.items()
        if options.task in (None, task)
    }
    notes, is_divided = list(dataset.notes), options.split == DIVIDED_SPLIT
    if options.split:
        outcome = "divided 70:10:20 into train, dev and test" if is_divided else f"all put into {options.split}"
        notes.append(f"The data has no official splits, so it was {outcome}. `split=` changes this.")
    if forbids_derivatives(importer.licence):
        notes.append(
            f"The licence, {importer.licence}, forbids distributing modified data, and these collections are "
            f"converted{' and split' if is_divided else ''}. You may use them yourself, but get the authors' "
            "permission before you share them or put them into a bundle."
        )
    return collections, notes
