"""The reader of tables that pass through pandas: DataFrames, Hugging Face data sets and Parquet files."""

import io
import json
from collections.abc import Mapping
from importlib.util import find_spec
from typing import Any, Protocol, runtime_checkable

from simpletext_bench.errors import InputError, format_examples, format_value
from simpletext_bench.formats.records import INDEX_COLUMN, Row
from simpletext_bench.formats.schema import RowSchema
from simpletext_bench.formats.text import check_row_count, check_size


@runtime_checkable
class DataFrame(Protocol):
    """The methods that identify a `pandas.DataFrame`, so that pandas need not be installed."""

    def notna(self) -> Any: ...
    def astype(self, dtype: Any) -> Any: ...


def is_dataframe(table: object) -> bool:
    if isinstance(table, list | tuple):  # The check of a protocol is slow, and runs for each item's references.
        return False
    return isinstance(table, DataFrame) and getattr(table, "ndim", 2) == 2  # a Series has the same methods


def is_parquet(content: bytes) -> bool:
    return content.startswith(b"PAR1") and b"\0" in content  # a text may start with PAR1, the name of a gene


def convert_dataset_to_dataframe(name: str, table: Any) -> Any:
    """Return `table.to_pandas()` if `table` has that method, and `table` otherwise."""
    if isinstance(table, Mapping) and table and all(hasattr(split, "to_pandas") for split in table.values()):
        splits = format_examples(list(table), formatter=format_value)
        raise InputError(f"{name}: expected one split of the data set, got the splits {splits}.")
    if isinstance(table, DataFrame) or not hasattr(table, "to_pandas"):
        return table
    _require_packages(name, "a data set", "pandas")
    return table.to_pandas()


def convert_dataframe_to_rows(name: str, table: Any, schema: RowSchema) -> list[Row]:
    """Return the rows of `table`, with None for NaN, and with its index if that is a field or may hold the ids."""
    frame = table.astype(object).where(table.notna(), None)
    schema.check_unique_columns(name, list(frame.columns))
    index_fields = schema.fields.keys() & set(map(schema.resolve_field, set(frame.index.names) - set(frame.columns)))
    rows = list((frame.reset_index() if index_fields else frame).to_dict("records"))
    if rows and schema.is_matched_by_position(rows[0]) and list(frame.index) != list(range(len(frame))):
        for level, level_name in enumerate(frame.index.names):
            for row, label in zip(rows, frame.index.get_level_values(level), strict=True):
                row.setdefault(level_name or INDEX_COLUMN, label)
    return rows


def convert_parquet_to_json(name: str, content: bytes, schema: RowSchema) -> str:
    """Return the rows of the Parquet `content` as JSON, so that they are parsed and validated like any file."""
    _require_packages(name, "a Parquet file", "pandas", "pyarrow")
    from pyarrow import ArrowException, parquet

    try:
        file = parquet.ParquetFile(io.BytesIO(content))
        check_row_count(name, file.metadata.num_rows)
        row_groups = map(file.metadata.row_group, range(file.metadata.num_row_groups))
        check_size(f"{name}, unpacked", sum(group.total_byte_size for group in row_groups))
        frame = file.read(use_threads=False).to_pandas(integer_object_nulls=True)  # floats would round long ids
    except (ArrowException, OSError, ValueError):
        raise InputError(f"{name}: the Parquet file is damaged or truncated. Write it again.") from None
    return json.dumps(convert_dataframe_to_rows(name, frame, schema), default=_convert_to_json_value)


def _convert_to_json_value(value: Any) -> Any:
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    return value.tolist() if hasattr(value, "tolist") else str(value)


def _require_packages(name: str, input_description: str, *packages: str) -> None:
    if missing := [package for package in packages if find_spec(package) is None]:
        raise InputError(
            f"{name}: reading {input_description} requires {' and '.join(missing)}. Run pip install "
            f"{' '.join(missing)}, or pass the rows as JSON or CSV, which Codabench reads too."
        )
