"""Decides a column's kind from its cells. The first rule in `_RULES` that answers wins."""

from __future__ import annotations

import re

import numpy as np
import pyarrow as pa

from .._utils.arrays import Array
from .cells.column import FEW_NUMBERS, FEW_VALUES, Column, has_id_name
from .cells.spellings import is_currency
from .encoding.table import COMPOUNDS

_ALSO_A_QUANTITY = re.compile(r"(?i)(index|no|nr|number|#)\.?$")  # as in body_mass_index


def kind_of(column: Column) -> str:
    for rule in _RULES:
        kind = rule(column)
        if kind:
            return kind
    return "categorical"


def _categories_of_a_frame(column: Column) -> str | None:
    if not pa.types.is_dictionary(column.type) or not column.counts:
        return None
    distinct = len(column.sheet.distinct(column.name).counts())
    return "categorical" if distinct < len(column.sheet) or distinct <= FEW_VALUES else None


def _numbers(column: Column) -> str | None:
    if column.numerals is None or not column.are_numbers:
        return None
    values = column.numerals.values
    if len({value for value in values[:FEW_VALUES].tolist() if value % 1 > 0}) > 1:
        return "numeric"  # fractions are the commonest case, and need no further look
    filled = values[~np.isnan(values)]
    if not (len(filled) and np.isfinite(filled).all()):
        return "numeric"
    is_tick_box = np.ptp(filled) == 0 and len(filled) < len(values)  # the mean would erase it
    if is_tick_box:
        return "categorical"
    if _are_numbered_ids(column, filled):
        return "id"
    return "categorical" if _are_codes(column) else "numeric"


def _are_numbered_ids(column: Column, numbers: Array) -> bool:
    """Judge whole numbers by their order, their count and the column's name."""
    if len(numbers) < 2 or np.modf(numbers)[0].any():
        return False
    is_named, is_long = has_id_name(column.name), len(numbers) > FEW_VALUES
    steps = np.diff(numbers)
    is_sorted = bool((steps >= 0).all() or (steps <= 0).all())
    counts_rows = np.ptp(numbers) == len(numbers) - 1
    if not (is_named or (is_long and (is_sorted or counts_rows))):
        return False
    # The cells are counted, since long ids differ beyond a float's digits.
    if len(column.counts) == len(numbers):
        return True
    may_be_a_quantity = bool(_ALSO_A_QUANTITY.search(column.name))
    if is_named and (is_sorted or not may_be_a_quantity) and column.has_many_values:
        return True
    # The ids of joined files start again, but less often than a week's or a shop's number does.
    runs = 1 + min(int(np.sum(steps <= 0)), int(np.sum(steps >= 0)))
    shortest = 2 * FEW_VALUES if may_be_a_quantity else FEW_NUMBERS
    return is_named and len(numbers) / runs > max(shortest, runs)


def _are_codes(column: Column) -> bool:
    """Tell whether a frame holds digits as strings because they are codes, such as postcodes."""
    sheet = column.sheet
    if sheet.separator is not None or not sheet.is_text(column.name):
        return False
    are_padded = any(len(code) > 1 and code[0] == "0" for code in column.counts)
    are_few = len(column.counts) <= FEW_VALUES
    return all(map(str.isdecimal, column.counts)) and (are_few or are_padded)


def _refuse_mixed_units(column: Column) -> None:
    """Refuse a column of amounts in several units, or with a unit on only some.

    A few such as 1st and 2nd are categories, unless they are money.
    """
    numerals = column.numerals
    if numerals is None or numerals.strays is not None or len(numerals.units) < 2:
        return
    if has_id_name(column.name) and column.holds_ids:
        return
    usual, other = numerals.units[:2]
    are_amounts = len(column.counts) > FEW_VALUES or column.is_mostly_numbers
    if are_amounts or any(map(is_currency, numerals.units)):
        odd, rest = (other, usual) if other else (usual, other)
        others = f"the unit {rest!r}" if rest else "none"
        cause = f"is a number with a unit, but others have {others}; convert them to one"
        rows = np.asarray(numerals.unit_of_row == odd)
        raise column.sheet.fault(column.name, rows, cause, "ignore", "categorical")


def _compound(column: Column) -> str | None:
    return next((kind for kind, each in COMPOUNDS.items() if each.accepts(column)), None)


def _ids(column: Column) -> str | None:
    return "id" if column.holds_ids else None


def _refuse_words_among_numbers(column: Column) -> None:
    if not (column.is_mostly_numbers or column.has_many_amounts):
        return
    ways = ["categorical", "numeric", "ignore"]
    if len(column.numbers) > max(FEW_NUMBERS, 0.9 * len(column.counts)):
        ways = ["numeric", "categorical", "ignore"]
    assert column.numerals is not None
    strays: Array | str | None = column.numerals.strays
    if strays is None:
        numbers = set(column.numbers)
        strays = next((cell for cell in column.counts if cell not in numbers), column.numbers[0])
    raise column.sheet.fault(column.name, strays, "is not among real numbers", *ways)


_RULES = (
    _categories_of_a_frame,
    _numbers,
    _refuse_mixed_units,
    _compound,
    _ids,
    _refuse_words_among_numbers,
)
