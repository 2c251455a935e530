"""Encodes a column of dates or times."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from ..._utils.arrays import Array, column_moments
from ..cells.spellings import DAY
from .compound import Compound

if TYPE_CHECKING:
    from ..cells.column import Column
    from ..cells.sheet import Sheet


# From the first to the last step of each cycle: Monday to Sunday, 52 weeks, and 24 hours.
_FULL_SPANS = {"weekday": 6 * DAY, "year": 51 * 7 * DAY, "hour": 23 * 3600}


@dataclass(frozen=True, eq=False)
class Date(Compound):
    """Encodes a time as a number, and its place in the week, year and day on circles.

    It has no contents: a cell is the seconds since 1970. All features of a gap are 0.
    """

    kind = "date"
    format: str = ""  # the user's
    order: str = ""  # of day and month in the training data, such as "d.m"
    has_zone: bool | None = None  # None if that is not known
    mean: float = 0.0  # in seconds, as are the next three
    deviation: float = 1.0
    # New rows are nearly always later, so they get only features that the training rows had.
    earliest: float | None = None
    latest: float | None = None
    cycles: Sequence[str] = ()  # those of weekday, year and hour that are features

    @classmethod
    def accepts(cls, column: Column) -> bool:
        from ..cells.dates import are_time_ranges, is_date, is_temporal

        if column.numerals is None:
            return is_temporal(column.type)
        cells = column.sample()
        return 2 * sum(map(is_date, cells)) > len(cells) and not are_time_ranges(cells)

    def read(self, sheet: Sheet) -> tuple[Date, Array]:
        from ..cells.dates import Habits, dates_in

        known = Habits(self.format, self.order, self.has_zone, self._first_year)
        seconds, shown = dates_in(sheet, self.name, known)
        found = Date(self.name, (), self.format, shown.order, shown.has_zone)
        self.check_zone(found)
        return found, seconds

    @property
    def _first_year(self) -> int | None:
        """Give the first of the hundred years that are nearest to the training dates."""
        if self.earliest is None and not self.mean:
            return None
        ends = np.array([self.mean] * 2 if self.earliest is None else [self.earliest, self.latest])
        first, last = (
            1970 + ends.astype(int).astype("datetime64[s]").astype("datetime64[Y]").astype(int)
        ).tolist()
        # Over a span of more than a century, later rows are more likely than very early ones.
        return int((first + last + 1) // 2 - 50 if last - first < 100 else last - 89)

    def feature_names(self) -> list[str]:
        circles = [f"{self.name}:{f}({cycle})" for cycle in self.cycles for f in ("sin", "cos")]
        return [self.name, *circles]

    def fitted(self, cells: Array, weights: Array) -> Date:
        counted = ~np.isnan(cells) & (weights > 0)
        if not counted.any():
            return self
        seconds = cells[counted]
        (mean,), (variance,) = column_moments(seconds[:, None], weights[counted])
        return replace(
            self,
            mean=float(mean),
            deviation=float(variance**0.5 if variance > 1 else DAY),
            earliest=float(seconds.min()),
            latest=float(seconds.max()),
            cycles=_spanned_cycles(seconds),
        )

    def encode(self, found: Date, cells: Array) -> Array:
        self.check_zone(found)
        time = cells if self.earliest is None else cells.clip(self.earliest, self.latest)
        whole_days = np.nan_to_num(cells) // DAY
        days = whole_days.astype(int).astype("datetime64[D]")
        turns = {
            "weekday": (whole_days + 3) % 7 / 7,  # from Monday
            "year": (days - days.astype("datetime64[Y]")).astype(int) / 365.25,
            "hour": cells % DAY / DAY,
        }
        features = [(time - self.mean) / self.deviation]
        for cycle in self.cycles:
            angles = 2 * np.pi * turns[cycle]
            features += [np.sin(angles), np.cos(angles)]
        return np.where(np.isnan(cells)[:, None], 0, np.column_stack(features).round(12))

    def check_zone(self, found: Date) -> None:
        """Refuse to compare local times with times in UTC."""
        if {self.has_zone, found.has_zone} == {True, False}:
            here, there = ("a", "none") if found.has_zone else ("no", "one")
            raise ValueError(
                f"the times in column {self.name!r} have {here} time zone, but those of the "
                f"training data have {there}, so their hours would not match; write them alike"
            )

    def facts(self, cells: Array, count: int) -> dict[str, Any]:
        ends = np.array([cells.min(), cells.max()] if len(cells) else [], int).astype(
            "datetime64[s]"
        )
        return {
            "distinct": len(np.unique(cells)),
            "range": " to ".join(np.datetime_as_string(ends, "auto")),
        }


def _spanned_cycles(seconds: Array) -> list[str]:
    """Name the cycles that these times run through in full. A few stray times do not count."""
    usual_span = np.ptp(np.quantile(seconds, [0.02, 0.98]))
    cycles = [
        cycle
        for cycle, span in _FULL_SPANS.items()
        if np.ptp(seconds) >= span and usual_span >= 0.75 * span
    ]
    if "hour" in cycles and not np.ptp(seconds % DAY):
        cycles.remove("hour")
    return cycles
