"""Which of a sheet's columns are numbers, which are categories, and which are neither."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import product
from typing import Any

import numpy as np

from .._base import MAX_VALUE, Array, is_missing, slices
from .columns import GAPS, Others, Sheet, Words, as_words, warn_of_look_alikes
from .encoding import Encoding
from .table import Attribute, Table

_ID_NAME = re.compile(r"(?i:(.*[-_. ])?(id|uuid|index)|unnamed.*|__index_level_\d+__)|.*[a-z]I[dD]")
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE = re.compile(
    rf"(?i)\d{{4}}[-/.]\d\d?[-/.]\d|\d\d?[-/.]\d\d?[-/.]\d\d|\d{{4}}-[01]\d$|\d\d?:\d\d"
    rf"|\d\d?\.?[- ]{_MONTH}[- ,]+\d\d|{_MONTH} \d\d?\w*,? \d{{4}}"
)
_FEW_VALUES = 30  # so many may be categories however few the rows are
_ROWS_TO_JUDGE = 8  # with fewer, values that all differ say nothing


def sheet_table(sheet: Sheet, names: Sequence[str], like: Encoding | None) -> Table:
    """Of these columns. If `like` names its features, just those are read, as it has them."""
    wanted = {}
    if like and like.shares_names(names):
        wanted = {attribute.name: attribute for attribute in like.attributes}
        names = [name for name in wanted if name in sheet.columns]
    cells, attributes, inferred = np.empty((len(sheet), len(names))), [], set()
    columns = []
    for name in names:
        column = _as_wanted(sheet, wanted[name]) if wanted else _typed(sheet, name)
        attributes.append(Attribute(name, column.values if isinstance(column, Words) else None))
        if isinstance(column, Words):
            inferred |= set() if column.is_declared else {name}
            column = np.where(column.codes < 0, np.nan, column.codes)
        for row in np.flatnonzero(np.abs(column) > MAX_VALUE):
            raise ValueError(f"{sheet.place(name, row)}: {column[row]} is not finite, or too large")
        columns.append(column)
    for part, some in product(slices(len(sheet), 4096), slices(len(names), 64)):  # in cache
        cells[part, some] = np.array([column[part] for column in columns[some]]).T
    return Table(cells, tuple(attributes), frozenset(inferred))


def refuse_row_numbers(sheet: Sheet, names: Sequence[str]) -> None:
    """Whole numbers that all differ are ids if their name says so, or if they count the rows."""
    for name in names:
        column = sheet.columns[name]
        if not isinstance(column, np.ndarray) or len(column) < 2 or (column[:9] % 1).any():
            continue
        counts_rows = len(column) > _FEW_VALUES and np.ptp(column) == len(column) - 1
        if (counts_rows or _ID_NAME.fullmatch(name)) and len(np.unique(column)) == len(column):
            raise _unusable(name, "ids")


def as_numbers(sheet: Sheet, name: str, words: Words) -> Array:
    numbers = [sheet.number(value) for value in words.values]
    strays = [at for at, number in enumerate(numbers) if number is None]
    for row in np.flatnonzero(np.isin(words.codes, strays)):
        text = words.values[words.codes[row]]
        hint = "correct or empty that cell"
        if re.fullmatch(r"[-+]?[0-9][0-9.,' ]+", text):
            mark = "comma" if sheet.decimal_mark == "," else "point"
            hint = f"write all decimals with a {mark}, and no separators of thousands"
        raise ValueError(
            f"{sheet.place(name, row)}: {text[:60]!r} is not among real numbers; {hint}"
        )
    return np.asarray(np.array([*numbers, np.nan], dtype=np.float64)[words.codes])


def _typed(sheet: Sheet, name: str) -> Array | Words:
    column = sheet.columns[name]
    if isinstance(column, Others):
        example = next(cell for cell in column.cells if not is_missing(cell))
        raise _unusable(name, f"values such as {example!r:.60}, not real numbers or categories")
    if not isinstance(column, Words) or (column.is_declared and column.values):
        return column
    counts = np.bincount(column.codes + 1, minlength=len(column.values) + 1)[1:]
    filled = {
        v: n for v, n in zip(column.values, counts.tolist(), strict=True) if v.lower() not in GAPS
    }

    def share(test: Callable[[str], Any]) -> float:
        return sum(n for value, n in filled.items() if test(value)) / max(1, sum(filled.values()))

    if share(_DATE.match) > 0.5:
        raise _unusable(name, "dates or times")
    if sheet.is_typed and filled and all(re.fullmatch("[0-9]+", value) for value in filled):
        if len(filled) > _FEW_VALUES:
            raise _unusable(name, "whole numbers as text; make them numbers or categories")
        return column
    is_numeric = (
        share(partial(re.fullmatch, r"[-+$€£]?\.?[0-9][0-9.,' ]*([eE][-+]?[0-9]+)?\s?[%$€£]?"))
        >= 0.5
    )
    if is_numeric or all(sheet.number(value) is not None for value in filled):
        return as_numbers(sheet, name, column)
    rows = sum(filled.values())
    all_differ = len(filled) == rows and (rows >= _ROWS_TO_JUDGE or _ID_NAME.fullmatch(name))
    is_prose = len(filled) > _FEW_VALUES and share(lambda value: value.count(" ") >= 5) > 0.5
    if all_differ or is_prose or len(filled) > max(_FEW_VALUES, rows / 2):
        raise _unusable(name, f"ids or free text ({len(filled):,} values in {rows:,} rows)")
    warn_of_look_alikes(name, column.values)
    return column


def _as_wanted(sheet: Sheet, wanted: Attribute) -> Array | Words:
    column = sheet.columns[wanted.name]
    if wanted.values is None:
        is_numbers = isinstance(column, np.ndarray)
        return (
            np.asarray(column) if is_numbers else as_numbers(sheet, wanted.name, as_words(column))
        )
    # A number or a flag is the same however it is written.
    words, spelling = as_words(column), {sheet.number(value): value for value in wanted.values}
    known, spelling[None] = set(wanted.values), ""
    values = [v if v in known else spelling.get(sheet.number(v)) or v for v in words.values]
    merged = Words.of(values)
    return replace(merged, codes=np.append(merged.codes, -1)[words.codes], is_declared=True)


def _unusable(name: str, contents: str) -> ValueError:
    hint = f"leave it out with ignore=[{name!r}] or --ignore"
    return ValueError(f"column {name!r} holds {contents}; {hint}")
