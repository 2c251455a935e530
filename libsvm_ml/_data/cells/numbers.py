"""Reads the numbers in a table's columns, and finds the decimal mark that settles 1.200."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..._utils.arrays import Array
from ..request import Request
from .sheet import Distinct, Sheet
from .spellings import GAPS, USUAL_UNITS, number_readings, plain_number, without_unit

_HEAD = 100  # cells that show whether Arrow can take the whole column
_GAPS_IN_LOWER_CASE = {gap.lower() for gap in GAPS}
_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}


class Numerals(NamedTuple):
    values: Array  # NaN for a gap or a stray
    marks: frozenset[str] = frozenset()  # the decimal marks that some cell proves
    strays: Array | None = None  # the cells that are no numbers
    by_comma: Array | None = None  # the values under a decimal comma, if any would differ
    units: tuple[str, ...] = ()  # that the cells have, the commonest first


def numerals_in(sheet: Sheet, name: str, request: Request) -> Numerals:
    column, types = sheet.table[name], pa.types
    if types.is_integer(column.type) or types.is_floating(column.type) or column.type == pa.bool_():
        return Numerals(column.cast(pa.float64(), safe=False).to_numpy())
    if types.is_duration(column.type):
        return Numerals(seconds_in(column))
    if sheet.is_text(name):
        plain = _read_by_arrow(column, request.decimal)
        if plain:
            return plain
    return _read_by_cell(sheet.distinct(name), request)


def _read_by_cell(cells: Distinct, request: Request) -> Numerals:
    by_point, by_comma, strays = [], [], []
    marks, units = set[str](), Counter[str]()
    for text in cells.values:
        readings, unit = _readings(text, request)
        by_point.append(readings.get(".", readings.get(",", np.nan)))
        by_comma.append(readings.get(",", readings.get(".", np.nan)))
        strays.append(not readings and text.lower() not in _GAPS_IN_LOWER_CASE)
        if len(readings) == 1:
            marks.update(readings)
        if readings and unit:
            units[unit] += 1
    is_ambiguous = not np.array_equal(by_point, by_comma, equal_nan=True)
    return Numerals(
        cells.by_row(by_point),
        frozenset(marks),
        cells.by_row(strays, bool) if any(strays) else None,
        cells.by_row(by_comma) if is_ambiguous else None,
        tuple(unit for unit, _ in units.most_common()),
    )


def _readings(text: str, request: Request) -> tuple[dict[str, float], str]:
    """Give a cell's value under each decimal mark, and its unit."""
    if request.is_literal and plain_number(text, ".,") is None:
        return {}, ""  # such a model knew neither thousands nor units
    number, unit = without_unit(text)
    if request.is_before_5 and unit and unit not in USUAL_UNITS:
        return {}, ""
    readings = number_readings(number)
    if unit == "%":
        readings = {mark: value / 100 for mark, value in readings.items()}
    return readings, unit


def _read_by_arrow(column: pa.ChunkedArray, decimal: str | None) -> Numerals | None:
    """Convert a whole column at once, if its numbers are plain and their mark is certain."""
    mark = _early_mark(column)
    if mark is None or (mark and decimal and mark != decimal):
        return None
    if mark != "." and _any_holds(column, "."):
        return None
    if mark == ",":
        column = pc.replace_substring(column, ",", ".")
    with suppress(pa.ArrowInvalid):
        return Numerals(column.cast(pa.float64()).to_numpy(), frozenset(mark))
    column = pc.utf8_trim_whitespace(column)
    column = pc.if_else(pc.is_in(column, pa.array(GAPS, column.type)), None, column)
    with suppress(pa.ArrowInvalid):
        return Numerals(column.cast(pa.float64()).to_numpy(), frozenset(mark))
    return None


def _early_mark(column: pa.ChunkedArray) -> str | None:
    """Give the mark that an early cell proves, "" if none does, or None for no plain numbers."""
    for cell in column.slice(0, _HEAD):
        text = (cell.as_py() or "").strip()
        if text in GAPS or text.isdecimal():
            continue
        if text.isalpha() or plain_number(text, ".,") is None:
            return None
        readings = number_readings(text)
        if len(readings) == 1:
            return next(iter(readings))
    return ""


def _any_holds(column: pa.ChunkedArray, text: str) -> bool:
    if pa.types.is_null(column.type):
        return False
    return bool(pc.any(pc.match_substring(column, text)).as_py())


def seconds_in(column: pa.ChunkedArray) -> Array:
    """Convert durations to seconds, and timestamps to seconds since 1970 in UTC."""
    counts = column.cast(pa.int64()).cast(pa.float64(), safe=False).to_numpy()
    return np.asarray(counts / _PER_SECOND[column.type.unit])


def shown_mark(proven: Iterable[frozenset[str]]) -> str | None:
    """Give the decimal mark on which these columns agree."""
    marks = set[str]().union(*proven)
    return marks.pop() if len(marks) == 1 else None


def settled(
    sheet: Sheet,
    name: str,
    numerals: Numerals,
    of_table: Callable[[], str | None],
    request: Request,
) -> Array:
    """Give the values under the decimal mark of the first that tells one.

    That is the user or the column, then the table's other columns, then the model or the format.
    """
    if numerals.by_comma is None:
        return numerals.values
    doubtful = np.abs(numerals.values - numerals.by_comma) > 0
    have_points = (np.abs(numerals.values) < np.abs(numerals.by_comma))[doubtful].all()
    of_model = request.layout.decimal
    proven = sheet.survey(("marks", name), lambda part: numerals_in(part, name, request).marks)
    marks = {request.decimal, *frozenset[str]().union(*proven)} - {None}
    marks = marks or {of_table()} - {None}
    marks = marks or {of_model, _usual_mark(sheet, bool(have_points), request)} - {None}
    if len(marks) != 1:
        cause = "could have decimals or thousands; name the decimal mark, and use it throughout"
        raise sheet.fault(name, doubtful, cause, "decimal")
    return numerals.values if marks == {"."} else numerals.by_comma


def _usual_mark(sheet: Sheet, have_points: bool, request: Request) -> str | None:
    if have_points and (sheet.separator == "," or request.is_literal):
        return "."
    if request.is_literal and sheet.separator == ";":
        return ","
    if have_points and sheet.separator is None and not request.layout.decimal:
        return "."  # text in a frame is most likely Python's
    return None
