"""The numbers in a table's columns, and the decimal mark that settles those such as 1.200."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..._utils.arrays import Array
from ..request import Request
from .sheet import Sheet
from .spellings import GAPS, number_readings, number_with_any_mark

_HEAD = 100  # cells that show whether Arrow can take the whole column
_GAPS = {gap.lower() for gap in GAPS}
_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}


class Numerals(NamedTuple):
    values: Array  # NaN for a gap or a stray
    marks: frozenset[str] = frozenset()  # the decimal marks that some cell proves
    strays: Array | None = None  # the cells that are no numbers
    by_comma: Array | None = None  # the values under a decimal comma, if any would differ


def numerals_in(sheet: Sheet, name: str, request: Request) -> Numerals:
    column, types = sheet.table[name], pa.types
    if any(test(column.type) for test in (types.is_integer, types.is_floating, types.is_boolean)):
        return Numerals(column.cast(pa.float64(), safe=False).to_numpy())
    if types.is_duration(column.type):
        return Numerals(seconds_in(column))
    if sheet.is_text(name) and (plain := _plain_numerals(column, request.decimal)):
        return plain
    cells = sheet.distinct(name)
    readings = list(map(number_readings, cells.values))
    if request.is_literal:  # such a model knew neither thousands nor units
        pairs = zip(cells.values, readings, strict=True)
        readings = [{} if number_with_any_mark(v) is None else each for v, each in pairs]
    by_point, by_comma = (
        [each.get(mark, each.get(other, np.nan)) for each in readings]
        for mark, other in (".,", ",.")
    )
    strays = [not r and v.lower() not in _GAPS for v, r in zip(cells.values, readings, strict=True)]
    return Numerals(
        cells.by_row(by_point),
        frozenset(next(iter(each)) for each in readings if len(each) == 1),
        cells.by_row(strays, bool) if any(strays) else None,
        None if np.array_equal(by_point, by_comma, equal_nan=True) else cells.by_row(by_comma),
    )


def _plain_numerals(column: pa.ChunkedArray, decimal: str | None) -> Numerals | None:
    """By Arrow, if an early cell shows the mark or none has any."""
    mark = ""
    for cell in column.slice(0, _HEAD):
        if (text := (cell.as_py() or "").strip()) in GAPS or text.isdecimal():
            continue
        if number_with_any_mark(text) is None or text.isalpha():
            return None
        if len(readings := number_readings(text)) == 1:
            mark = next(iter(readings))
            break
    if mark not in ("", decimal or mark) or (mark != "." and _any_holds(column, ".")):
        return None
    column = pc.replace_substring(column, ",", ".") if mark == "," else column
    with suppress(pa.ArrowInvalid):
        return Numerals(column.cast(pa.float64()).to_numpy(), frozenset(mark))
    column = pc.utf8_trim_whitespace(column)
    column = pc.if_else(pc.is_in(column, pa.array(GAPS, column.type)), None, column)
    with suppress(pa.ArrowInvalid):
        return Numerals(column.cast(pa.float64()).to_numpy(), frozenset(mark))
    return None


def _any_holds(column: pa.ChunkedArray, text: str) -> bool:
    return not pa.types.is_null(column.type) and bool(
        pc.any(pc.match_substring(column, text)).as_py()
    )


def seconds_in(column: pa.ChunkedArray) -> Array:
    """Of durations, or of timestamps since 1970 in UTC."""
    counts = column.cast(pa.int64()).cast(pa.float64(), safe=False).to_numpy()
    return np.asarray(counts / _PER_SECOND[column.type.unit])


def shown_mark(columns: Iterable[Numerals]) -> str | None:
    marks = set[str]().union(*(each.marks for each in columns))
    return marks.pop() if len(marks) == 1 else None


def settled(
    sheet: Sheet, name: str, numerals: Numerals, of_table: str | None, request: Request
) -> Array:
    """By the first that tells: the user or the column, the table, the model or the format."""
    if numerals.by_comma is None:
        return numerals.values
    doubtful = np.abs(numerals.values - numerals.by_comma) > 0
    has_points = (np.abs(numerals.values) < np.abs(numerals.by_comma))[doubtful].all()
    of_model = request.like.decimal if request.like else None
    # Between commas a point is usual, and where text is meant as text, it is Python's.
    usual = "." if has_points and (sheet.separator == "," or request.is_literal) else None
    usual = usual or ("," if request.is_literal and sheet.separator == ";" else None)
    usual = usual or ("." if has_points and sheet.separator is None and not of_model else None)
    for told in ({request.decimal, *numerals.marks}, {of_table}, {of_model, usual}):
        if len(marks := told - {None}) == 1:
            return numerals.values if marks == {"."} else numerals.by_comma
        if marks:
            break
    cause = "could have decimals or thousands; name the decimal mark, and use it throughout"
    raise sheet.fault(name, doubtful, cause, "decimal")
