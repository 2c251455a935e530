"""The columns of a file or a frame, before their kinds are known."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from decimal import Decimal
from importlib import import_module
from typing import Any, TypeAlias

import numpy as np

from .._core.utils.arrays import Array
from .._core.utils.numbers import NUMBER
from .._core.utils.options import as_list, column_names, is_missing, is_real, most_common, warn

# What stands for a gap among numbers. Among names only the first two do: NA may be Namibia.
GAPS = ("", "?", "na", "n/a", "#n/a", "nan", "null", "<na>")
_YES_NO = {"true": 1.0, "yes": 1.0, "false": 0.0, "no": 0.0}


@dataclass(frozen=True, eq=False)
class Words:
    """A column of text."""

    codes: Array  # each row's position in `values`, or -1 for a gap
    values: tuple[str, ...]
    is_declared: bool = False  # as categories, in this order
    unknown: Array | None = None  # the gaps that are a question mark

    @classmethod
    def of(cls, cells: Iterable[Any], declared: Iterable[Any] | None = None) -> Words:
        position: dict[Any, int] = {}
        raw = np.array([position.setdefault(cell, len(position)) for cell in cells], dtype=int)
        texts = ["" if is_missing(cell) else as_text(cell) for cell in position]
        listed = sorted(set(texts)) if declared is None else map(as_text, declared)
        values = tuple(value for value in dict.fromkeys(listed) if value not in GAPS[:2])
        code = {value: at for at, value in enumerate(values)}
        codes = np.array([code.get(text, -1) for text in texts], dtype=int)
        unknown = np.array([text == "?" for text in texts], dtype=bool)
        return cls(codes[raw], values, declared is not None, unknown[raw])

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: Array) -> Words:
        unknown = None if self.unknown is None else self.unknown[rows]
        return replace(self, codes=self.codes[rows], unknown=unknown)

    def cells(self) -> Array:
        return np.asarray(np.array([*self.values, ""], dtype=object)[self.codes])


@dataclass(frozen=True, eq=False)
class Others:
    """A column of neither numbers nor text: lists or dates, say."""

    cells: list[Any]

    def __len__(self) -> int:
        return len(self.cells)

    def __getitem__(self, rows: Array) -> Others:
        return Others([self.cells[row] for row in rows])


Column: TypeAlias = Array | Words | Others  # an array holds numbers, with NaN for a gap


@dataclass(frozen=True, eq=False, kw_only=True)
class Sheet:
    columns: dict[str, Column]
    is_typed: bool = True  # a CSV file is not: its text may mean numbers
    decimal_mark: str = "."
    locate: Callable[[int], str] | None = None  # a row in the file, as in "line 7"

    def __len__(self) -> int:
        return len(next(iter(self.columns.values()), ()))

    def place(self, name: str, row: Any) -> str:
        where = self.locate(int(row)) if self.locate else f"row {row + 1}"
        return f"{where}, column {name!r}"

    def number(self, text: str) -> float | None:
        """NaN for a gap, and None for what is no number."""
        if (word := text.lower()) in GAPS:
            return np.nan
        if self.decimal_mark == ",":
            text = text.translate({ord(","): ".", ord("."): ","})
        return float(text) if re.fullmatch(NUMBER, text) else _YES_NO.get(word)


def column_of(cells: list[Any], as_text: bool = False) -> Column:
    """From Python's values. `as_text` keeps all digits of whole numbers, and True as a word."""
    kinds = {type(cell): cell for cell in cells if not is_missing(cell)}.values()
    if not all(is_real(cell) or isinstance(cell, Decimal | str) for cell in kinds):
        return Others(cells)
    if as_text or any(isinstance(cell, str) for cell in kinds):
        return Words.of(cells)
    return np.array([np.nan if is_missing(cell) else float(cell) for cell in cells])


def as_words(column: Column) -> Words:
    if isinstance(column, Words):
        return column
    if isinstance(column, Others):
        return Words.of(None if is_missing(cell) else str(cell) for cell in column.cells)
    values, codes = np.unique(column, return_inverse=True)
    words = Words.of(values.tolist())
    return Words(words.codes[codes], words.values)


def blanks_in(column: Column) -> Array:
    """The cells that are empty, and not even a question mark."""
    if isinstance(column, np.ndarray):
        return np.asarray(np.isnan(column))
    words = as_words(column)
    return np.asarray((words.codes < 0) & (True if words.unknown is None else ~words.unknown))


def as_text(cell: Any) -> str:
    if isinstance(cell, float | Decimal) and abs(float(cell)) < 1e16 and cell % 1 == 0:
        return str(int(cell))
    return str(cell).strip()


def warn_of_look_alikes(name: str, values: Iterable[str]) -> None:
    """They stay apart, since letter case can matter."""
    first: dict[str, str] = {}
    for value in values:
        other = first.setdefault(unicodedata.normalize("NFKC", value).casefold().rstrip("."), value)
        if other != value:
            return warn(
                f"column {name!r} has both {other!a} and {value!a}, which count as different"
            )


def distinct_names(names: Iterable[Any]) -> list[str]:
    texts = list(map(str, names))
    if len(set(texts)) < len(texts):
        raise ValueError(f"two columns are named {most_common(texts)!r}")
    return texts


def is_frame(X: Any) -> bool:
    return hasattr(type(X), "columns")


def frame_sheet(frame: Any, as_text: Collection[str] = (), asked: Collection[str] = ()) -> Sheet:
    """Of a pandas, Polars or Arrow table. An index is no column, unless it is asked for."""
    frame = frame.collect() if hasattr(type(frame), "collect") else frame
    names = distinct_names(column_names(frame) or ())
    if hasattr(frame, "iloc"):
        all_series = [series for _, series in frame.items()]
    else:
        all_series = frame.get_columns() if hasattr(frame, "get_columns") else frame.columns
    # What pandas notes in Arrow and Parquet.
    notes = getattr(getattr(type(frame), "schema", None) and frame.schema, "pandas_metadata", None)
    index = [name for name in (notes or {}).get("index_columns", ()) if name not in [*asked]]
    noted = (notes or {}).get("columns", ())
    categorical = {each["field_name"] for each in noted if each["pandas_type"] == "categorical"}
    columns = {
        name: _series_column(series, name in as_text, name in categorical)
        for name, series in zip(names, all_series, strict=True)
        if name not in index and not name.startswith("__index_level_")
    }
    return Sheet(columns=columns)


def _series_column(series: Any, as_text: bool, is_categorical: bool) -> Column:
    kind = series.dtype if hasattr(series, "dtype") else series.type
    name = str(kind).lower()
    if not (as_text or is_categorical) and re.match("u?int[0-9]|float|double|bool", name):
        with suppress(TypeError, ValueError):  # pandas' NA
            return np.asarray(series, dtype=np.float64)
    if hasattr(kind, "pyarrow_dtype"):
        series, kind = series.array.__arrow_array__(), kind.pyarrow_dtype
    cells = as_list(series)
    if name.startswith("dictionary"):
        whole = series.combine_chunks() if hasattr(series, "chunks") else series
        return Words.of(cells, whole.dictionary.to_pylist())
    if name.startswith(("category", "enum")):
        return Words.of(cells, as_list(kind.categories))
    # The categories of Polars' Categorical are those of the whole process.
    if is_categorical or name.startswith("categorical"):
        return Words.of(cells, sorted({cell for cell in cells if not is_missing(cell)}))
    return column_of(cells, as_text)


def from_extra(module: str) -> Any:
    """A module of the `tables` extra."""
    try:
        return import_module(module)
    except ImportError:
        package = module.partition(".")[0]
        raise ImportError(
            f'this needs {package}, from the `tables` extra, as in pip install ".[tables]"'
        ) from None
