"""Every file and frame becomes a sheet, which is an Arrow table that knows its source."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..._utils.arrays import Array
from .spellings import as_text


class Distinct(NamedTuple):
    """Holds a column's distinct values, so that Python handles each text only once."""

    values: list[str]  # a null is ""
    codes: Array  # each row's position among them

    def counts(self) -> Counter[str]:
        counts = Counter[str]()
        for value, count in zip(self.values, np.bincount(self.codes).tolist(), strict=False):
            counts[value] += count
        return +counts

    def by_row(self, results: Iterable[Any], dtype: type = float) -> Array:
        """Spread one result for each distinct value over the rows."""
        return np.asarray(np.fromiter(results, dtype, len(self.values))[self.codes])


class CellError(ValueError):
    """Reports a cell that cannot be read.

    `flags` would settle it, and the likeliest comes first.
    """

    def __init__(self, message: str, *flags: str) -> None:
        super().__init__(message)
        self.flags = flags


@dataclass(frozen=True, eq=False)
class Sheet:
    """Holds an Arrow table, and what its source says about its text."""

    table: pa.Table
    separator: str | None = None  # of a CSV file; "" for a workbook; None if text is meant as text
    locate: Callable[[int], str] = lambda row: f"row {row + 1}"
    file_rows: Array | None = None  # each row's number if empty rows, now left out, are counted
    # If this is one batch of a file, a function that reads all batches again.
    all_batches: Callable[[], Iterable[Sheet]] | None = None
    surveys: dict[Any, list[Any]] = field(default_factory=dict)  # shared by the batches
    _distinct: dict[str, Distinct] = field(default_factory=dict, init=False)

    def __len__(self) -> int:
        return int(self.table.num_rows)

    @cached_property
    def names(self) -> list[str]:
        return list(self.table.column_names)

    def survey(self, key: Any, look: Callable[[Sheet], Any], own: Any) -> list[Any]:
        """Look at every batch of the file, once for each key, so that no cut changes a reading.

        `own` is what this sheet shows, which is all if it is the whole file.
        """
        if self.all_batches is None:
            return [own]
        if key not in self.surveys:
            self.surveys[key] = [look(batch) for batch in self.all_batches()]
        return self.surveys[key]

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
        """Make an error for the first row that is in the mask, or that has this text."""
        mask = self.texts(name) == rows if isinstance(rows, str) else rows
        row = int(np.argmax(mask))
        cell = f"{self.texts(name)[row]!r:.60}"
        return CellError(f"{self.locate(row)}, column {name!r}: {cell} {cause}", *flags)


def _distinct(column: pa.ChunkedArray) -> Distinct:
    is_plain = not (
        pa.types.is_nested(column.type) or isinstance(column.type, pa.BaseExtensionType)
    )
    if not (is_plain and len(column)):
        return Distinct(list(map(as_text, column.to_pylist())), np.arange(len(column)))
    if pa.types.is_dictionary(column.type) and column.type.value_type != pa.string_view():
        column = column.cast(pa.dictionary(pa.int32(), column.type.value_type))
    coded = pc.dictionary_encode(column).combine_chunks()
    try:
        values = coded.dictionary.to_pylist()
    except (OverflowError, ValueError):  # times that Python cannot hold
        values = coded.dictionary.cast(pa.string()).to_pylist()
    texts = [as_text(each.decode() if isinstance(each, bytes) else each) for each in values]
    return Distinct([*texts, ""], coded.indices.cast(pa.int32()).fill_null(len(texts)).to_numpy())
