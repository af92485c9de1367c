"""Conversion to JSON of the runs that are readable locally but not on the server."""

from contextlib import suppress
from pathlib import Path

from simpletext_bench.datasets.collection import Collection
from simpletext_bench.errors import InputError
from simpletext_bench.formats.archives import get_run_file_stem, is_archive, open_archive
from simpletext_bench.formats.dataframes import is_parquet
from simpletext_bench.formats.field_mapping import get_table_field_mapping
from simpletext_bench.formats.reader import attach_field_mapping
from simpletext_bench.formats.text import read_bytes
from simpletext_bench.formats.writers import serialize_json_rows


def find_conversion_reason(run: Path, collection: Collection) -> str | None:
    """Return why the server cannot read `run` as `collection` does locally, or None if it can."""
    if get_table_field_mapping(collection.setup.field_mapping, "run", collection.task.table_fields["run"]):
        return "Codabench does not know the column names that `columns=` maps."
    return "Codabench cannot read Parquet." if _contains_parquet(run) else None


def convert_run_to_json(run: Path, collection: Collection, run_id: str) -> tuple[str, bytes]:
    """Return the name and content of a JSON file that has the rows of `run` under the task's field names."""
    task = collection.task
    mapped_run = attach_field_mapping(run, collection.setup.field_mapping)
    records = task.read_run(mapped_run, collection.records["source"], list).records
    # `to_rows` omits null values, but a required field must be present even if the prediction is null.
    defaults = dict.fromkeys(task.get_row_schema("run").required) | {"run_id": run_id}
    rows = [defaults | row for row in records.to_rows()]
    return f"{get_run_file_stem(collection.subtask)}.json", serialize_json_rows(rows)


def _contains_parquet(run: Path) -> bool:
    with suppress(InputError):  # Validation reports an unreadable run.
        if not is_archive(run):
            return run.is_file() and is_parquet(read_bytes(run))
        with open_archive(run) as members:
            return any(name.lower().endswith(".parquet") for name in members)
    return False
