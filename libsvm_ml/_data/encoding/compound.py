"""Columns whose cell gives many features: several categories, a vector, a date, or text."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from itertools import chain, compress
from typing import Any, ClassVar

import numpy as np

from ..._utils.arrays import (
    Array,
    Matrix,
    Sparse,
    ascending,
    column_moments,
    csr,
    entry_rows,
    starts_of,
)

_DAY = 86_400  # seconds
# From the first to the last step of each cycle: Monday to Sunday, 52 weeks, and 24 hours.
_FULL_SPANS = {"weekday": 6 * _DAY, "year": 51 * 7 * _DAY, "hour": 23 * 3600}


@dataclass(frozen=True, eq=False)
class Compound(ABC):
    """In a `Table` it has its `contents`, and a cell is a position there. A model's is `fitted`."""

    name: str
    contents: Any = field(default=(), repr=False)

    kind: ClassVar[str]
    values: ClassVar[None] = None  # those of a categorical `Attribute`

    @property
    def width(self) -> int:
        return len(self.feature_names())

    @abstractmethod
    def feature_names(self) -> list[str]: ...

    @abstractmethod
    def fitted(self, cells: Array, weights: Array) -> Compound: ...

    @abstractmethod
    def encode(self, found: Any, cells: Array) -> Matrix:
        """The features of a table's column `found`."""

    @abstractmethod
    def facts(self, cells: Array, count: int) -> dict[str, Any]:
        """Of a column without its gaps, with its `count` commonest values."""

    def fitted_facts(self) -> dict[str, Any]:
        return {"features": self.width}

    def plain(self) -> dict[str, Any]:
        return {"kind": self.kind, **{each.name: getattr(self, each.name) for each in fields(self)}}

    def _weight_of_each(self, cells: Array, weights: Array | None = None) -> Array:
        """Of the contents."""
        there = ~np.isnan(cells)
        own = None if weights is None else weights[there]
        return np.bincount(cells[there].astype(int), own, len(self.contents))


@dataclass(frozen=True, eq=False)
class Terms:
    """How often each of a column's contents holds each word, piece or category."""

    names: Sequence[str]
    counts: Sparse

    def rows_with_each(self, weights: Array) -> Array:
        return np.bincount(self.counts.indices, weights[entry_rows(self.counts)], len(self.names))

    def facts(self, weights: Array, count: int) -> dict[str, Any]:
        rows = self.rows_with_each(weights)
        order = np.argsort(-rows, kind="stable")[:count]
        return {
            "gaps": int(weights[np.diff(self.counts.indptr) == 0].sum()),
            "distinct": int(np.count_nonzero(rows)),
            "commonest": {self.names[at]: int(rows[at]) for at in order if rows[at]},
        }

    def among(self, position: Mapping[str, int], cells: Array) -> Sparse:
        """The counts of these cells, in the columns of another vocabulary."""
        counts = self.counts[cells.astype(int)]
        columns = np.array([position.get(name, -1) for name in self.names], int)[counts.indices]
        known = columns >= 0
        starts = starts_of(known)[counts.indptr]
        return ascending(csr(counts.data[known] * 1.0, columns[known], starts, len(position)))


@dataclass(frozen=True, eq=False)
class Multivalued(Compound):
    """A 0/1 feature for each category. Its contents are lists of them."""

    kind = "multivalued"
    separator: str = ";"
    categories: Sequence[str] = ()

    def feature_names(self) -> list[str]:
        return [f"{self.name}={category}" for category in self.categories]

    def fitted(self, cells: Array, weights: Array) -> Multivalued:
        rows = self.terms.rows_with_each(self._weight_of_each(cells, weights))
        return replace(self, contents=(), categories=list(compress(self.terms.names, rows)))

    def encode(self, found: Multivalued, cells: Array) -> Sparse:
        return found.terms.among(positions_of(self.categories), cells)

    def facts(self, cells: Array, count: int) -> dict[str, Any]:
        facts = self.terms.facts(self._weight_of_each(cells), count)
        return facts | {"separator": self.separator}

    def fitted_facts(self) -> dict[str, Any]:
        return {"distinct": len(self.categories), "separator": self.separator}

    @cached_property
    def terms(self) -> Terms:
        rows = [sorted(set(each)) for each in self.contents]
        position = positions_of(sorted(set(chain.from_iterable(rows))))
        columns = np.array([position[name] for row in rows for name in row], dtype=int)
        starts = starts_of(list(map(len, rows)))
        return Terms(list(position), csr(np.ones(len(columns)), columns, starts, len(position)))


@dataclass(frozen=True, eq=False)
class Vector(Compound):
    """A feature for each of its numbers. Its contents are the rows of a matrix."""

    kind = "vector"
    mean: Sequence[float] = ()  # stands in for a gap

    def feature_names(self) -> list[str]:
        return [f"{self.name}[{at}]" for at in range(len(self.mean))]

    def fitted(self, cells: Array, weights: Array) -> Vector:
        weights = self._weight_of_each(cells, weights)
        return Vector(self.name, (), (weights @ self.contents / (weights.sum() or 1)).tolist())

    def encode(self, found: Vector, cells: Array) -> Array:
        if (length := found.contents.shape[1]) != len(self.mean):
            raise ValueError(
                f"column {self.name!r} holds vectors of {length} numbers, "
                f"but those of the training data have {len(self.mean)}"
            )
        vectors, there = np.tile(self.mean, (len(cells), 1)), ~np.isnan(cells)
        vectors[there] = found.contents[cells[there].astype(int)]
        return vectors

    def facts(self, cells: Array, count: int) -> dict[str, Any]:
        return {"features": self.contents.shape[1]}


@dataclass(frozen=True, eq=False)
class Date(Compound):
    """The time as a number, and its place in the week, the year and the day as points on circles.

    It has no contents: a cell is the seconds since 1970. All features of a gap are 0.
    """

    kind = "date"
    format: str = ""  # the user's
    order: str = ""  # of day and month in the training data, such as "d.m"
    has_zone: bool | None = None  # None if that is not known
    mean: float = 0.0
    deviation: float = 1.0
    # New rows are nearly always later, so they get only features that the training rows had.
    earliest: float | None = None
    latest: float | None = None
    cycles: Sequence[str] = ()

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
            deviation=float(variance**0.5 if variance > 1 else _DAY),
            earliest=float(seconds.min()),
            latest=float(seconds.max()),
            cycles=_spanned_cycles(seconds),
        )

    def encode(self, found: Date, cells: Array) -> Array:
        self.check_zone(found)
        time = cells if self.earliest is None else cells.clip(self.earliest, self.latest)
        whole_days = np.nan_to_num(cells) // _DAY
        days = whole_days.astype(int).astype("datetime64[D]")
        turns = {
            "weekday": (whole_days + 3) % 7 / 7,  # from Monday
            "year": (days - days.astype("datetime64[Y]")).astype(int) / 365.25,
            "hour": cells % _DAY / _DAY,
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
    if "hour" in cycles and not np.ptp(seconds % _DAY):
        cycles.remove("hour")
    return cycles


def positions_of(names: Iterable[str]) -> dict[str, int]:
    return {name: at for at, name in enumerate(names)}
