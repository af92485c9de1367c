"""Med-EASi: medical sentences for experts with their lay versions, from the copy of the test set in BLESS."""

import json
from collections.abc import Mapping

from simpletext_bench.importers.base import ImportedDataset, Importer, ImportOptions
from simpletext_bench.importers.line_files import LINES_TASK, build_line_tables
from simpletext_bench.scoring.lines import read_parallel_texts
from simpletext_bench.tasks.config import BLANK_AS_IS

_FILE_NAME = "med-easi-test.jsonl"


def _convert_files(files: Mapping[str, bytes], options: ImportOptions) -> ImportedDataset:
    rows = list(map(json.loads, files[_FILE_NAME].splitlines()))
    reference_sets = list(zip(*(row["references"] for row in rows), strict=True))
    tables = build_line_tables(read_parallel_texts([row["source"] for row in rows], reference_sets))
    return ImportedDataset(
        {(LINES_TASK, "test"): tables}, ["Ids are line numbers, from 1. There is only a test split."]
    )


MED_EASI = Importer(
    name="med-easi",
    title="Med-EASi",
    credit=(
        "Basu and others (2023), Med-EASi. The test set as published with Kew, Chi, Vásquez-Rodríguez, Agrawal, "
        "Aumiller, Alva-Manchego and Shardlow (2023). BLESS: Benchmarking Large Language Models on Sentence "
        "Simplification."
    ),
    licence="MIT (the licence of BLESS's repository)",
    repository="ZurichNLP/BLESS",
    commit="73e05772219902a7c9cfddfdd0c38b273ff65910",
    sha256={
        f"model_outputs_and_evals/ground_truth/{_FILE_NAME}": (
            "408ea171bcc0e02a2ee1b38985fe87feb85f8511fc144182a75bc17bd0a7bfab"
        )
    },
    convert=_convert_files,
    tasks=[LINES_TASK],
    blank_outputs=BLANK_AS_IS,
)
