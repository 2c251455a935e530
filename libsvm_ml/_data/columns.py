"""One Arrow table, from any frame or from Python's values, and its columns' distinct cells."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .._core.utils.arrays import Array
from .._core.utils.options import as_list, column_names, is_missing, is_real, most_common
from .labels import is_collection
from .spellings import GAPS, as_text, headers_as_asked, number_readings


class Distinct(NamedTuple):
    """Whatever is done to text in Python is done once for each of these values."""

    values: list[str]  # a null is ""
    codes: Array  # each row's position among them

    def counts(self) -> Counter[str]:
        counts = Counter[str]()
        for value, count in zip(self.values, np.bincount(self.codes).tolist(), strict=False):
            counts[value] += count
        return +counts

    def by_row(self, results: Iterable[Any], dtype: type = float) -> Array:
        """From one result for each value."""
        return np.asarray(np.fromiter(results, dtype, len(self.values))[self.codes])


class CellError(ValueError):
    """`flags` are those that would settle it, the likeliest first."""

    def __init__(self, message: str, *flags: str) -> None:
        super().__init__(message)
        self.flags = flags


@dataclass(frozen=True, eq=False)
class Sheet:
    """An Arrow table, and what its source says about its text."""

    table: pa.Table
    separator: str | None = None  # of a CSV file; "" for a workbook; None if text is meant as text
    locate: Callable[[int], str] = lambda row: f"row {row + 1}"
    _distinct: dict[str, Distinct] = field(default_factory=dict, init=False)

    def __len__(self) -> int:
        return int(self.table.num_rows)

    @cached_property
    def names(self) -> list[str]:
        return list(self.table.column_names)

    def is_text(self, name: str) -> bool:
        return self.table[name].type in (pa.string(), pa.large_string(), pa.null())

    def is_nested(self, name: str) -> bool:
        return bool(pa.types.is_nested(self.table[name].type))

    def distinct(self, name: str) -> Distinct:
        if name not in self._distinct:
            try:
                self._distinct[name] = _distinct(self.table[name])
            except UnicodeError:
                raise CellError(f"column {name!r} holds bytes that are no text", "ignore") from None
        return self._distinct[name]

    def texts(self, name: str) -> Array:
        cells = self.distinct(name)
        return cells.by_row(cells.values, object)

    def blanks(self, name: str) -> Array:
        cells = self.distinct(name)
        return cells.by_row((not value for value in cells.values), bool)

    def fault(self, name: str, rows: Array | str, cause: str, *flags: str) -> CellError:
        """At the first of some rows, which are a mask or the rows with this text."""
        row = int(np.argmax(self.texts(name) == rows if isinstance(rows, str) else rows))
        cell = f"{self.texts(name)[row]!r:.60}"
        return CellError(f"{self.locate(row)}, column {name!r}: {cell} {cause}", *flags)


def _distinct(column: pa.ChunkedArray) -> Distinct:
    if pa.types.is_nested(column.type) or isinstance(column.type, pa.BaseExtensionType):
        return Distinct(list(map(as_text, column.to_pylist())), np.arange(len(column)))
    coded = pc.dictionary_encode(column).combine_chunks()
    try:
        values = coded.dictionary.to_pylist()
    except (OverflowError, ValueError):  # times that Python cannot hold
        values = coded.dictionary.cast(pa.string()).to_pylist()
    texts = [as_text(each.decode() if isinstance(each, bytes) else each) for each in values]
    return Distinct([*texts, ""], coded.indices.fill_null(len(texts)).to_numpy())


def column_of(cells: Sequence[Any]) -> pa.Array:
    """Cells of several types become text, as in a CSV file."""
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
    # A fourth decimal keeps the number 1.234 from being taken for a thousand.
    return text + "0" * (isinstance(cell, float) and len(set(number_readings(text).values())) > 1)


def table_of(columns: Mapping[str, Sequence[Any]]) -> pa.Table:
    return pa.table({name: column_of(cells) for name, cells in columns.items()})


def distinct_names(names: Iterable[Any]) -> list[str]:
    texts = list(map(str, names))
    if len(set(texts)) < len(texts):
        raise ValueError(f"two columns are named {most_common(texts)!r}")
    return texts


def frame_table(frame: Any, asked: Collection[str] = (), only_asked: bool = False) -> pa.Table:
    """Of a pandas, Polars or Arrow table. An index is no column, unless it is asked for."""
    frame = frame.collect() if hasattr(type(frame), "collect") else frame
    names = headers_as_asked(distinct_names(column_names(frame) or ()), asked)
    only_asked = only_asked and set(names) >= set(asked)
    if hasattr(frame, "iloc"):
        all_series = [series for _, series in frame.items()]
    else:
        all_series = frame.get_columns() if hasattr(frame, "get_columns") else frame.columns
    notes = (isinstance(frame, pa.Table | pa.RecordBatch) and frame.schema.pandas_metadata) or {}
    index, noted = notes.get("index_columns", ()), notes.get("columns", ())
    categorical = {each["field_name"] for each in noted if each["pandas_type"] == "categorical"}
    return pa.table(
        {
            name: _series_column(series, name in categorical)
            for name, series in zip(names, all_series, strict=True)
            if name in asked or not (only_asked or name in index or name.startswith("__index_"))
        }
    )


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
    if kind.startswith("categorical") or (is_categorical and not is_coded):
        column = column.cast(column.type.value_type) if is_coded else column
        column = column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column
        values = column.drop_null().unique().sort()
        return pa.DictionaryArray.from_arrays(pc.index_in(column, values), values)
    return column
