"""Converts frames and Python's own values to Arrow tables."""

from __future__ import annotations

import json
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from itertools import chain
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from ..._utils.containers import (
    as_list,
    column_names,
    is_collection,
    is_missing,
    is_real,
    most_common,
)
from .spellings import GAPS, as_text, headers_as_asked, number_readings


def column_of(cells: Sequence[Any]) -> pa.Array:
    """Make an Arrow column of Python's values.

    Cells of several types become text, as in a CSV file.
    """
    cells = [None if is_missing(c) or type(c).__name__ == "NaTType" else c for c in cells]
    samples = {type(cell): cell for cell in cells if cell is not None}.values()
    if any(map(is_real, samples)) and all(c in GAPS for c in cells if isinstance(c, str)):
        cells = [None if isinstance(cell, str) and cell != "?" else cell for cell in cells]
        samples = {type(cell): cell for cell in cells if cell is not None}.values()
    are_lists = all(map(is_collection, samples))
    if len(samples) <= 1 or are_lists or all(map(is_real, samples)):
        with suppress(pa.ArrowException, OverflowError, TypeError, ValueError):
            if not any(isinstance(cell, Mapping) for cell in samples):  # each key would be a column
                return pa.array(cells, from_pandas=True)
    gap = "null" if any(isinstance(cell, Mapping | list) for cell in samples) else None
    return pa.array([gap if cell is None else _written(cell) for cell in cells], pa.string())


def _written(cell: Any) -> str:
    if isinstance(cell, Mapping) or is_collection(cell):
        return json.dumps(
            cell, default=lambda part: as_list(part) if is_collection(part) else str(part)
        )
    text = as_text(cell)
    if isinstance(cell, float) and len(set(number_readings(text).values())) > 1:
        return text + "0"  # a fourth decimal keeps 1.234 from being taken for a thousand
    return text


def table_of(columns: Mapping[str, Sequence[Any]]) -> pa.Table:
    return pa.table({name: column_of(cells) for name, cells in columns.items()})


def common_schema(schemas: Sequence[pa.Schema]) -> pa.Schema:
    """Find the type of each column that holds it in all files."""
    types: dict[str, set[pa.DataType]] = {}
    for field in chain.from_iterable(schemas):
        types.setdefault(field.name, set()).add(field.type)

    def widened(field: pa.Field) -> pa.Field:
        if len(types[field.name] - {pa.null()}) > 1 and pa.types.is_dictionary(field.type):
            field = field.with_type(field.type.value_type)
        if len(types[field.name] - {pa.null()}) > 1 and pa.types.is_timestamp(field.type):
            field = field.with_type(pa.timestamp("us", field.type.tz))  # nanoseconds end in 2262
        return field

    alike = [pa.schema(map(widened, schema), schema.metadata) for schema in schemas]
    try:
        return pa.unify_schemas(alike, promote_options="permissive")
    except pa.ArrowException as error:
        raise ValueError(f"the files differ in the types of their columns: {error}") from None


def in_type(column: pa.ChunkedArray, field: pa.Field) -> pa.ChunkedArray:
    """Convert one file's column to the common type, unless that would change a value."""
    try:
        if pa.types.is_timestamp(field.type):
            return column.cast(options=pc.CastOptions(field.type, allow_time_truncate=True))
        return column.cast(field.type)
    except pa.ArrowException as error:
        raise ValueError(
            f"column {field.name!r} is {column.type} in one file, and another needs {field.type}, "
            f"which cannot hold it ({error}); save it in one type"
        ) from None


def distinct_names(names: Iterable[Any]) -> list[str]:
    texts = list(map(str, names))
    if len(set(texts)) < len(texts):
        raise ValueError(f"two columns are named {most_common(texts)!r}")
    return texts


def frame_table(frame: Any, asked: Collection[str] = (), only_asked: bool = False) -> pa.Table:
    """Convert a pandas, Polars or Arrow table. An index is no column, unless it is asked for."""
    frame = frame.collect() if hasattr(type(frame), "collect") else frame
    names = headers_as_asked(distinct_names(column_names(frame) or ()), asked)
    only_asked = only_asked and set(names) >= set(asked)
    if hasattr(frame, "iloc"):
        all_series = [series for _, series in frame.items()]
    else:
        all_series = frame.get_columns() if hasattr(frame, "get_columns") else frame.columns
    notes: dict[str, Any] = {}
    if isinstance(frame, pa.Table | pa.RecordBatch):
        notes = frame.schema.pandas_metadata or {}
    index, noted = notes.get("index_columns", ()), notes.get("columns", ())
    categorical = {each["field_name"] for each in noted if each["pandas_type"] == "categorical"}
    columns = {}
    for name, series in zip(names, all_series, strict=True):
        is_index = name in index or name.startswith("__index_")
        if name in asked or not (only_asked or is_index):
            columns[name] = _series_column(series, name in categorical)
    return pa.table(columns)


def _series_column(series: Any, is_categorical: bool) -> pa.Array | pa.ChunkedArray:
    kind = str(getattr(series, "dtype", "")).lower()
    if kind == "category":
        codes, names = series.cat.codes.to_numpy(), list(map(as_text, series.cat.categories))
        return pa.DictionaryArray.from_arrays(codes, pa.array(names, pa.string()), mask=codes < 0)
    if kind.startswith(("object", "period", "interval", "sparse", "complex")):
        return column_of(as_list(series))
    column = series.to_arrow() if hasattr(series, "to_arrow") else series
    column = pa.array(column) if hasattr(column, "iloc") else column
    if column.type in (pa.string_view(), pa.null()):
        return column.cast(pa.large_string())
    # Parquet keeps only categories of text, and Polars' are those of the whole process.
    is_coded = pa.types.is_dictionary(column.type)
    if is_coded and column.type.value_type == pa.string_view():
        column = column.cast(pa.dictionary(pa.int32(), pa.large_string()))
    if kind.startswith("categorical") or (is_categorical and not is_coded):
        column = column.cast(column.type.value_type) if is_coded else column
        column = column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column
        values = column.drop_null().unique().sort()
        return pa.DictionaryArray.from_arrays(pc.index_in(column, values), values)
    return column
