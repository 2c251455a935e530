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
from .sheet import Distinct, Sheet
from .spellings import GAPS, is_factor, is_optional, number_readings, plain_number, without_unit

_HEAD = 100  # cells that show whether Arrow can take the whole column
_GAPS_IN_LOWER_CASE = {gap.lower() for gap in GAPS}
_DOUBT = (
    "could have decimals or thousands; name the decimal mark, and use it throughout",
    "decimal",
)
_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}


class Numerals(NamedTuple):
    values: Array  # NaN for a gap or a stray
    marks: frozenset[str] = frozenset()  # the decimal marks that some cell proves
    strays: Array | None = None  # the cells that are no numbers
    by_comma: Array | None = None  # the values under a decimal comma, if any would differ
    unit_of_row: Array | None = None  # if any cell has a unit

    @property
    def units(self) -> list[str]:
        """List the units, the commonest first. Bare numbers count as "", unless all are 0."""
        has_size = np.abs(self.values) > 0
        if self.unit_of_row is None:
            return [""] if has_size.any() else []
        counts = Counter(self.unit_of_row[has_size | (self.unit_of_row != "")].tolist())
        if any(map(is_optional, counts)):
            del counts[""]
        return [unit for unit, _ in counts.most_common()]


def numerals_in(sheet: Sheet, name: str, decimal: str | None) -> Numerals:
    column, types = sheet.table[name], pa.types
    if types.is_integer(column.type) or types.is_floating(column.type) or column.type == pa.bool_():
        return Numerals(column.cast(pa.float64(), safe=False).to_numpy())
    if types.is_duration(column.type):
        return Numerals(seconds_in(column))
    if sheet.is_text(name):
        plain = _read_by_arrow(column, decimal)
        if plain:
            return plain
    return _read_by_cell(sheet.distinct(name))


def _read_by_cell(cells: Distinct) -> Numerals:
    by_point, by_comma, strays, units = [], [], [], []
    marks = set[str]()
    for text in cells.values:
        number, unit = without_unit(text)
        readings, divisor = number_readings(number), 100 if unit == "%" else 1
        by_point.append(readings.get(".", readings.get(",", np.nan)) / divisor)
        by_comma.append(readings.get(",", readings.get(".", np.nan)) / divisor)
        strays.append(not readings and text.lower() not in _GAPS_IN_LOWER_CASE)
        units.append(unit if readings else "")
        if len(readings) == 1:
            marks.update(readings)
    is_ambiguous = not np.array_equal(by_point, by_comma, equal_nan=True)
    return Numerals(
        cells.by_row(by_point),
        frozenset(marks),
        cells.by_row(strays, bool) if any(strays) else None,
        cells.by_row(by_comma) if is_ambiguous else None,
        cells.by_row(units, object) if any(units) else None,
    )


def in_other_units(
    sheet: Sheet, name: str, numerals: Numerals, known: str | None
) -> tuple[Array, str]:
    """Mark the cells that lack the column's unit, and give that unit.

    `known` is the unit of the training data, or None if the model did not record it.
    """
    if numerals.unit_of_row is None and (not known or is_optional(known)):
        return np.zeros(len(sheet), dtype=bool), known or ""
    parts = sheet.survey(
        ("units", name), lambda part: numerals_in(part, name, None).units, numerals.units
    )
    in_file = set[str]().union(*parts)
    may_be_new = [each for each in in_file if is_optional(each) or (known, each) == (None, "%")]
    unit = known or min(may_be_new, default="")
    own = np.full(len(sheet), "") if numerals.unit_of_row is None else numerals.unit_of_row
    largest_bare = np.inf
    if unit and not is_optional(unit) and (unit in in_file or is_factor(unit)):
        # A spreadsheet keeps 47% as 0.47.
        largest_bare = 1 if unit == "%" and unit not in in_file else 0
    return np.where(own == "", np.abs(numerals.values) > largest_bare, own != unit), unit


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
    given: str | None,
    of_table: Callable[[], str | None],
    of_model: str | None,
) -> Array:
    """Give the values under the decimal mark of the first that tells one.

    That is the user or the column, then the table's other columns, then the model or the format.
    """
    _refuse_a_change_of_mark(sheet, name, numerals)
    if numerals.by_comma is None:
        return numerals.values
    doubtful = np.abs(numerals.values - numerals.by_comma) > 0
    with_commas = doubtful & (np.abs(numerals.values) > np.abs(numerals.by_comma))
    proven = sheet.survey(
        ("marks", name), lambda part: numerals_in(part, name, given).marks, numerals.marks
    )
    # Between commas a point is decimal, and text in a frame is most likely Python's.
    is_usual = sheet.separator == "," or (sheet.separator is None and not of_model)
    usual = "." if is_usual and not with_commas.any() else None
    marks = {given, *frozenset[str]().union(*proven)} - {None}
    marks = marks or {of_table()} - {None}
    marks = marks or {of_model, usual} - {None}
    if len(marks) != 1:
        raise sheet.fault(name, with_commas if is_usual and not marks else doubtful, *_DOUBT)
    return numerals.values if marks == {"."} else numerals.by_comma


def marks_so_far(sheet: Sheet, name: str, numerals: Numerals) -> list[str]:
    """Add this batch's decimal marks to those that the column has proven, and give them all."""
    seen = sheet.surveys.setdefault(("marks so far", name), [])
    seen += numerals.marks.difference(seen)
    return seen


def _refuse_a_change_of_mark(sheet: Sheet, name: str, numerals: Numerals) -> None:
    """Look back once batches have proven both marks, since each settled its own doubts."""

    def refuse_doubts(part: Sheet) -> None:
        own = _read_by_cell(part.distinct(name))
        if own.by_comma is not None and part.is_text(name):
            raise part.fault(name, np.abs(own.values - own.by_comma) > 0, *_DOUBT)

    if len(marks_so_far(sheet, name, numerals)) > 1:
        sheet.survey(("doubts", name), refuse_doubts, None)
