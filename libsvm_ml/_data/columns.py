"""The columns of a table, from whichever file or frame."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, TypeAlias

import numpy as np

from .._base import Array, is_missing, is_real, most_common, warn

# What stands for a gap among numbers. Among names only the first two do: NA may be Namibia.
GAPS = ("", "?", "na", "n/a", "#n/a", "nan", "null", "<na>")
_YES_NO = {"true": 1.0, "yes": 1.0, "false": 0.0, "no": 0.0}
NUMBER = r"[-+]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?"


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

    def cells(self) -> Array:
        return np.asarray(np.array([*self.values, ""], dtype=object)[self.codes])


@dataclass(frozen=True, eq=False)
class Others:
    """A column that cannot be features: lists or dates, say."""

    cells: list[Any]

    def __len__(self) -> int:
        return len(self.cells)


Column: TypeAlias = Array | Words | Others  # an array holds numbers, with NaN for a gap


@dataclass(frozen=True, eq=False, kw_only=True)
class Sheet:
    columns: dict[str, Column]
    is_typed: bool = True  # a CSV file is not: its text may mean numbers
    decimal_mark: str = "."
    row_numbers: Array | None = None  # as a spreadsheet shows them

    def __len__(self) -> int:
        return len(next(iter(self.columns.values()), ()))

    def place(self, name: str, row: Any) -> str:
        where = f"row {row + 1}"
        if self.row_numbers is not None:
            where = f"row {self.row_numbers[row]} (data {where})"
        return f"{where}, column {name!r}"

    def number(self, text: str) -> float | None:
        """NaN for a gap, and None for what is no number."""
        if (word := text.lower()) in GAPS:
            return np.nan
        if self.decimal_mark == ",":
            text = text.translate({ord(","): ".", ord("."): ","})
        return float(text) if re.fullmatch(NUMBER, text) else _YES_NO.get(word)


def column_of(cells: list[Any]) -> Column:
    """From Python's values."""
    kinds = {type(cell): cell for cell in cells if not is_missing(cell)}.values()
    if all(is_real(cell) or isinstance(cell, Decimal) for cell in kinds):
        return np.array([np.nan if is_missing(cell) else float(cell) for cell in cells])
    if all(is_real(cell) or isinstance(cell, str) for cell in kinds):
        return Words.of(cells)
    return Others(cells)


def as_words(column: Column) -> Words:
    if isinstance(column, Words):
        return column
    if isinstance(column, Others):
        return Words.of(None if is_missing(cell) else str(cell) for cell in column.cells)
    values, codes = np.unique(column, return_inverse=True)
    words = Words.of(values.tolist())
    return Words(words.codes[codes], words.values)


def as_text(cell: Any) -> str:
    if isinstance(cell, float) and cell.is_integer() and abs(cell) < 1e16:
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
