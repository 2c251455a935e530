"""Reads Parquet files and folders as sheets."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import product
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import pyarrow as pa

from ..._utils.files import COMPRESSIONS
from ..cells.frames import common_schema, frame_table, in_type
from ..cells.sheet import Sheet
from ..request import Request
from .source import DataFile

_NULL_KEY = "__HIVE_DEFAULT_PARTITION__"
_CELL_BYTES = 16  # about what a cell takes as text, by which batches are sized
_BUFFER_BYTES = 2**16  # for each column
# Such tables keep replaced files, and only their logs tell which ones count.
_LOGS = {"_delta_log": "Delta Lake", ".hoodie": "Hudi", "metadata/*.metadata.json": "Iceberg"}


def parquet_sheets(file: DataFile, request: Request) -> Iterator[Sheet]:
    path = Path(file.source)
    if path.is_dir():
        tables = _folder_tables(path, request.batch_bytes)
    elif path.suffix.lower() in COMPRESSIONS or not path.is_file():
        tables = _file_tables(pa.BufferReader(file.contents), request.batch_bytes)
    else:
        tables = _file_tables(path, request.batch_bytes)
    if request.batch_bytes is None:
        tables = iter([pa.concat_tables(tables)])
    start = 0
    for table in tables:
        yield Sheet(frame_table(table, request.asked), locate=_counting_from(start))
        start += len(table)


def _counting_from(start: int) -> Any:
    return lambda row: f"row {start + row + 1}"


def _opened(source: Any) -> Any:
    from pyarrow import parquet

    # In nanoseconds, Spark's and Hive's old timestamps would wrap around after the year 2262.
    # Without the buffer, or with `pre_buffer`, Arrow would hold whole row groups, or the file.
    return parquet.ParquetFile(
        source, coerce_int96_timestamp_unit="us", pre_buffer=False, buffer_size=_BUFFER_BYTES
    )


def _file_tables(source: Any, batch_bytes: int | None) -> Iterator[pa.Table]:
    with _opened(source) as file:
        if batch_bytes is None or not file.metadata.num_rows:
            yield file.read()
            return
        group = file.metadata.row_group(0)
        row_bytes = group.total_byte_size // max(1, group.num_rows)  # texts may be long
        rows = batch_bytes // max(1, row_bytes, _CELL_BYTES * len(file.schema_arrow))
        for batch in file.iter_batches(max(1, rows), use_threads=False):
            yield pa.Table.from_batches([batch])


def _folder_tables(folder: Path, batch_bytes: int | None) -> Iterator[pa.Table]:
    """Read the files in the order of their numbers, with one schema and their partitions' keys."""
    from pyarrow import dataset

    for (pattern, kind), home in product(_LOGS.items(), (folder, *folder.resolve().parents)):
        if any(home.glob(pattern)):
            raise ValueError(
                f"{home / pattern} shows a {kind} table, whose folder also holds deleted rows; "
                f"read it with {kind}'s own library, and pass the frame or save it as Parquet"
            )
    root = folder.resolve()  # but not its files, which may be links to elsewhere
    paths = sorted(
        dataset.dataset(root, schema=pa.schema([]), format="parquet").files, key=_natural
    )
    if not paths:
        raise ValueError("the folder holds no Parquet file")
    keys = {path: _partition_keys(Path(path).parent, root) for path in paths}
    schemas = []
    for path in paths:
        with _opened(path) as file:
            schemas.append(file.schema_arrow)
    schema = _with_keys(common_schema(schemas), list(keys.values()))
    for path in paths:
        for table in _file_tables(path, batch_bytes):
            columns = [_column(table, field, keys[path].get(field.name)) for field in schema]
            yield pa.Table.from_arrays(columns, schema=schema)


def _natural(path: str) -> list[Any]:
    """Make a sort key in which part.2 comes before part.10."""
    return [int(part) if at % 2 else part for at, part in enumerate(re.split(r"([0-9]+)", path))]


def _partition_keys(folder: Path, root: Path) -> dict[str, str | None]:
    keys: dict[str, str | None] = {}
    for part in folder.relative_to(root).parts if folder.is_relative_to(root) else ():
        name, is_key, value = map(unquote, part.partition("="))
        if is_key:
            keys[name] = None if value == _NULL_KEY else value
    return keys


def _with_keys(schema: pa.Schema, all_keys: list[dict[str, str | None]]) -> pa.Schema:
    """Add the keys that the files lack, in the places where pandas says that they stood."""
    notes = {each["field_name"]: each for each in (schema.pandas_metadata or {}).get("columns", ())}
    for name in dict.fromkeys(name for keys in all_keys for name in keys):
        if name not in schema.names:
            was_text = notes.get(name, {}).get("pandas_type") in ("unicode", "object")
            values = pa.array([keys.get(name) for keys in all_keys], pa.string())
            schema = schema.append(pa.field(name, pa.string() if was_text else _key_type(values)))
    fields = [field.with_nullable(True) for field in schema]
    if notes.keys() >= set(schema.names):
        fields.sort(key=lambda field: list(notes).index(field.name))
    return pa.schema(fields, schema.metadata)


def _key_type(values: pa.Array) -> pa.DataType:
    """Take keys for numbers unless one is padded with zeros, as the class 01 is."""
    if not any(re.match(r"0[0-9]|0[xX]", value) for value in values.drop_null().to_pylist()):
        for number_type in (pa.int64(), pa.float64()):
            with suppress(pa.ArrowInvalid):
                return values.cast(number_type).type
    return pa.string()


def _column(table: pa.Table, field: pa.Field, key: str | None) -> Any:
    if field.name in table.column_names:
        return in_type(table[field.name], field)
    if key is None:
        return pa.nulls(len(table), field.type)
    return pa.repeat(key, len(table)).cast(field.type)
