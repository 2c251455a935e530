"""Answers questions about one column's cells, for the rules that decide its kind."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from .numbers import Numerals
from .sheet import Sheet
from .spellings import GAPS, USUAL_UNITS, number_readings, without_unit

FEW_VALUES = 30  # so many may be categories, however few the rows are
FEW_NUMBERS = 10  # so many may stand among categories
ROWS_TO_JUDGE = 8  # with fewer, values that all differ say nothing
_SAMPLE_ROWS = 60
_ID_NAME = re.compile(
    r"(?i:(.*[-_. ])?(id|uuid|index|key|no|nr|number|#)\.?|row.?names?|unnamed.*|id[-_. ].*)"
    r"|.*[a-z](I[dD]|No|Nr|Number|Key)"
)
_WORDS = re.compile(r"\s|[^\0-\x7f]{3}")  # some scripts have no spaces


def has_id_name(name: str) -> bool:
    return bool(_ID_NAME.fullmatch(name))


@dataclass(eq=False)
class Column:
    sheet: Sheet
    name: str
    numerals: Numerals | None  # None if its type cannot hold numbers

    @property
    def type(self) -> Any:
        return self.sheet.table[self.name].type

    @cached_property
    def counts(self) -> dict[str, int]:
        """Count the rows of each value that is no gap."""
        counts = self.sheet.distinct(self.name).counts()
        return {value: count for value, count in counts.items() if value not in GAPS}

    @cached_property
    def rows(self) -> int:
        """Count the rows without a gap."""
        return sum(self.counts.values())

    def share(self, test: Callable[[str], Any]) -> float:
        """Give the share of the filled rows that pass the test."""
        passed = sum(count for value, count in self.counts.items() if test(value))
        return passed / max(1, self.rows)

    def sample(self) -> list[str]:
        """Give the cells of some evenly spaced rows, for tests that are too slow for all."""
        values, ends = list(self.counts), np.cumsum(list(self.counts.values()))
        rows = np.linspace(0, self.rows - 1, min(self.rows, _SAMPLE_ROWS))
        return [values[at] for at in np.searchsorted(ends, rows, side="right")]

    @property
    def are_numbers(self) -> bool:
        """Tell whether every cell is a number, and all have the same unit or none."""
        numerals = self.numerals
        return numerals is not None and numerals.strays is None and len(numerals.units) <= 1

    @property
    def has_many_values(self) -> bool:
        return len(self.counts) > max(FEW_VALUES, self.rows / 2)

    @property
    def all_differ(self) -> bool:
        is_telling = self.rows >= ROWS_TO_JUDGE or has_id_name(self.name)
        return is_telling and len(self.counts) == self.rows

    @cached_property
    def has_words(self) -> bool:
        return self.share(_WORDS.search) > 0.5

    @cached_property
    def numbers(self) -> list[str]:
        """List the values that are numbers, bare or with a usual unit."""
        amounts = {value: without_unit(value) for value in self.counts if not value.isalpha()}
        return [
            value
            for value, (number, unit) in amounts.items()
            if unit in ("", *USUAL_UNITS) and number_readings(number)
        ]

    @property
    def is_mostly_numbers(self) -> bool:
        rows = sum(self.counts[value] for value in self.numbers)
        are_many = len(self.numbers) > max(FEW_NUMBERS, len(self.counts) / 2)
        return 2 * rows >= self.rows or are_many

    @cached_property
    def has_many_amounts(self) -> bool:
        """Tell whether it mostly holds numbers with units, and too many to be categories."""
        if len(self.counts) <= FEW_VALUES:
            return False
        return 2 * sum(bool(without_unit(cell)[1]) for cell in self.sample()) > len(self.sample())

    @property
    def holds_ids(self) -> bool:
        """Tell whether its strings name the rows."""
        if has_id_name(self.name) and (self.all_differ or self.has_many_values):
            return True
        most_differ = self.all_differ or len(self.counts) > max(FEW_VALUES, 0.75 * self.rows)
        return most_differ and not (
            self.has_words or self.is_mostly_numbers or self.has_many_amounts
        )
