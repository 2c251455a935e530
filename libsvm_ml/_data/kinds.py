"""Each column's kind: decided once, at training, and read by that kind ever after."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa

from .._utils.arrays import Array
from .cells.dates import DATE, is_temporal
from .cells.lists import holds_lists, holds_vectors
from .cells.numbers import Numerals
from .cells.sheet import Sheet
from .cells.spellings import GAPS, number_readings

ID_NAME = re.compile(
    r"(?i:(.*[-_. ])?(id|uuid|index|key|no|nr|number|#)\.?|row.?names?|unnamed.*|id[-_. ].*)"
    r"|.*[a-z](I[dD]|No|Nr|Number|Key)"
)
_ALSO_A_QUANTITY = re.compile(r"(?i)(index|no|nr|number|#)\.?$")
_WITH_UNIT = re.compile(r"[-+]?[0-9][0-9.,]*\s?[^\W\d]{1,6}")
_WORDS = re.compile(r"\s|[^\0-\x7f]{3}")  # some scripts have no spaces
_FEW_VALUES = 30  # so many may be categories however few the rows are
_FEW_NUMBERS = 10  # so many may stand among categories
_ROWS_TO_JUDGE = 8  # with fewer, values that all differ say nothing


def are_numbers_only(numerals: Numerals | None) -> bool:
    return numerals is not None and numerals.strays is None


def kind_of(sheet: Sheet, name: str, numerals: Numerals | None) -> str:
    column = sheet.table[name]
    if is_temporal(column.type):
        return "date"
    if pa.types.is_dictionary(column.type):
        counts = sheet.distinct(name).counts()
        if counts.keys() - GAPS and (len(counts) < len(sheet) or len(counts) <= _FEW_VALUES):
            return "categorical"
    if numerals and numerals.strays is None:
        return _kind_of_numbers(sheet, name, numerals.values)
    if holds_vectors(sheet, name):
        return "vector"
    if numerals is None:
        return "multivalued"
    filled = {value: n for value, n in sheet.distinct(name).counts().items() if value not in GAPS}
    rows = sum(filled.values())

    def share(test: Callable[[str], Any]) -> float:
        return sum(count for value, count in filled.items() if test(value)) / rows

    def is_number(value: str) -> bool:
        return not value.isalpha() and bool(number_readings(value))

    if share(DATE.fullmatch) > 0.5:
        return "date"
    if holds_lists(filled):
        return "multivalued"
    are_many = len(filled) > max(_FEW_VALUES, rows / 2)
    all_differ = len(filled) == rows and (rows >= _ROWS_TO_JUDGE or bool(ID_NAME.fullmatch(name)))
    has_words, is_named_id = share(_WORDS.search) > 0.5, ID_NAME.fullmatch(name)
    numbers = sum(map(is_number, filled))
    is_mixed = share(is_number) >= 0.5 or numbers > max(_FEW_NUMBERS, len(filled) / 2)
    most_differ = all_differ or len(filled) > max(_FEW_VALUES, 0.75 * rows)
    if (is_named_id and (all_differ or are_many)) or (most_differ and not (has_words or is_mixed)):
        return "id"
    if is_mixed:
        assert numerals.strays is not None
        ways = ("numeric", "categorical", "ignore")
        ways = (
            ways if numbers > max(_FEW_NUMBERS, 0.9 * len(filled)) else (ways[1], ways[0], ways[2])
        )
        raise sheet.fault(name, numerals.strays, "is not among real numbers", *ways)
    if len(filled) > _FEW_VALUES and share(_WITH_UNIT.fullmatch) > 0.5:
        example = next(filter(_WITH_UNIT.fullmatch, filled))
        raise sheet.fault(name, example, "is a number with a unit", "ignore", "categorical")
    are_sentences = share(lambda value: value.count(" ") >= 3) > 0.5
    is_varied = len(filled) > _FEW_VALUES or len(filled) > max(_ROWS_TO_JUDGE, rows / 2)
    is_text = has_words and (are_many or all_differ or (are_sentences and is_varied))
    return "text" if is_text else "categorical"


def _kind_of_numbers(sheet: Sheet, name: str, values: Array) -> str:
    if len({value for value in values[:_FEW_VALUES].tolist() if value % 1 > 0}) > 1:
        return "numeric"  # the commonest case, decided early
    filled = values[~np.isnan(values)]
    if not (len(filled) and np.isfinite(filled).all()):
        return "numeric"
    spread = np.ptp(filled)
    if spread == 0 and len(filled) < len(values):
        return "categorical"  # a tick box, which the mean would erase
    if len(filled) > 1 and not np.modf(filled)[0].any() and _are_ids(sheet, name, filled):
        return "id"
    if sheet.separator is None and sheet.is_text(name):
        codes = sheet.distinct(name).counts().keys() - GAPS
        are_padded = any(len(code) > 1 and code[0] == "0" for code in codes)
        if all(map(str.isdecimal, codes)) and (len(codes) <= _FEW_VALUES or are_padded):
            return "categorical"
    return "numeric"


def _are_ids(sheet: Sheet, name: str, numbers: Array) -> bool:
    """Judge a column of whole numbers by their order, their count and the column's name."""
    is_named, is_long = bool(ID_NAME.fullmatch(name)), len(numbers) > _FEW_VALUES
    never_fall = bool((np.diff(numbers) >= 0).all())
    counts_rows = np.ptp(numbers) == len(numbers) - 1
    if not (is_named or (is_long and (never_fall or counts_rows))):
        return False
    # Counted in the cells, since long ids differ beyond a float's digits.
    distinct = len(sheet.distinct(name).counts().keys() - GAPS)
    if distinct == len(numbers):
        return True
    # With repeats, a name such as body_mass_index or NO is no evidence.
    has_evidence = is_named and (never_fall or not _ALSO_A_QUANTITY.search(name))
    return has_evidence and distinct > max(_FEW_VALUES, len(numbers) / 2)
