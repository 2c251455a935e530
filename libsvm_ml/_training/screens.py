"""The decision values of all of a subproblem's rows, fast, and with a known error."""

from __future__ import annotations

import threading
from collections.abc import Callable
from functools import cached_property
from statistics import mode
from typing import Protocol

import numpy as np

from .._base import Array, returnable, slices
from .._kernels import Kernel, Rows
from .._libsvm import KernelTable
from .._runtime import Crew, check_cancelled, thread_each

_VECTORS, _ROWS = 256, 1024  # of a tile
_GROUP = 32  # values that are added up in single precision
_LEVELS = 2**16 - 1  # of a kept kernel value
_LARGEST_ERROR = 0.5  # with a larger error, margins would say too little
# Of the largest kernel value; distances that nearly cancel keep only 11 digits.
_SINGLE_PRECISION, _DOUBLE_PRECISION = 2.0**-23, 1e-10


class Screen(Protocol):
    is_free: bool  # it costs little beside a solve

    def sums(self, coef: Array, rows: Array) -> tuple[Array, float]:
        """sum(coef * kernel) for these rows, each with a `coef`, and how far off that may be."""

    def allows_single(self, coef: Array) -> bool:
        """Whether single precision would do for a rough solve near this solution."""


class TableScreen:
    """Reads the table of all rows."""

    is_free = True

    def __init__(self, table: KernelTable) -> None:
        self._table = table

    def sums(self, coef: Array, rows: Array) -> tuple[Array, float]:
        support = np.flatnonzero(coef)
        return self._table.weighted_sum(rows[support], coef[support], rows), 0.0

    def allows_single(self, coef: Array) -> bool:
        return False


class ComputedScreen:
    """Computes kernel values, in single precision where that will do, and keeps `nbytes` of them.

    Most support vectors stay from one round to the next, and labels have many in common, so most
    values are computed once. They take 16 bits each. A sum is the same whichever of them were
    kept, so it does not depend on the other subproblems. The error that is claimed assumes that
    the errors of all computed values add up, as they do among equal rows.
    """

    is_free = False

    def __init__(self, data: Rows, kernel: Kernel, rows: Array, nbytes: float, crew: Crew) -> None:
        self._data, self._kernel, self._rows, self._crew = data, kernel, rows, crew
        self._high = max(kernel.bound(data), 1e-30)
        self._low = 0.0 if kernel.is_positive else -self._high
        self._step = (self._high - self._low) / _LEVELS
        slots = _GROUP * int(min(len(rows) / _GROUP + 1, nbytes / 2 / len(rows) / _GROUP))
        self._kept = returnable((slots, len(rows)), np.uint16)
        self._owner, self._last_use = np.full(slots, -1), np.zeros(slots)  # of each slot
        self._dither = np.random.default_rng(0).random(len(data))  # equal rows must round apart
        self._lock = threading.Lock()

    def sums(self, coef: Array, rows: Array) -> tuple[Array, float]:
        support, total = np.flatnonzero(coef), float(np.abs(coef).sum())
        vectors, weights = rows[support], coef[support]
        # By Hoeffding's bound, rounding exceeds this once in 1e21 times. A tenth covers the groups.
        rounding = self._step * (min(total, 5 * float(np.linalg.norm(weights))) + total / 10)
        error = rounding + total * self._error(self._keeps_single)
        if error > 2 * _LARGEST_ERROR or not len(self._kept):
            single = self.allows_single(coef)
            return self._computed(vectors, weights, rows, single), total * self._error(single)
        sums = np.full(len(self._rows), weights.sum() * self._low)
        with self._crew.counting(-1), self._lock, self._crew.counting(1):
            for part in slices(len(vectors), len(self._kept)):
                slots = self._slots_of(vectors[part], vectors[part.stop :])
                self._add(sums, slots, (weights[part] * self._step).astype(np.float32))
        return sums[np.searchsorted(self._rows, rows)], error

    def allows_single(self, coef: Array) -> bool:
        return self._single_error * float(np.abs(coef).sum()) < _LARGEST_ERROR

    def _computed(self, vectors: Array, weights: Array, rows: Array, single: bool) -> Array:
        sums = np.zeros(len(rows))

        def add(some: slice, part: slice, values: Array) -> None:
            sums[part] += values @ weights[some]  # in double precision

        self._each_tile(vectors, rows, single, add)
        return sums

    def _slots_of(self, vectors: Array, later: Array) -> Array:
        """Those that are missing take the slots that have been idle for longest."""
        slot_of = np.full(len(self._data) + 1, -1)
        slot_of[self._owner] = np.arange(len(self._owner))
        slots, now = slot_of[vectors], self._last_use.max() + 1
        self._last_use[np.isin(self._owner, later)] = now
        self._last_use[slots[slots >= 0]] = now + 1
        missing = np.flatnonzero(slots < 0)
        slots[missing] = np.argsort(self._last_use, kind="stable")[: len(missing)]
        self._owner[slots[missing]] = -1
        if len(missing):
            self._keep(vectors[missing], slots[missing])
        self._owner[slots], self._last_use[slots] = vectors, now + 1
        return slots

    def _keep(self, vectors: Array, slots: Array) -> None:
        """In whole tiles, of which only the places count that are rounded alike."""
        places = self._alike_places
        tiles = np.zeros((-(-len(vectors) // len(places)), _VECTORS), dtype=int)
        tiles[:, places] = np.resize(np.arange(len(vectors)), (len(tiles), len(places)))
        vectors, slots = vectors[tiles.ravel()], slots[tiles.ravel()]
        offsets = self._dither[vectors] - self._low / self._step

        def keep(some: slice, part: slice, values: Array) -> None:
            values *= 1 / self._step
            values += offsets[some].astype(values.dtype)
            levels = values.clip(0, _LEVELS, out=values).astype(np.uint16)
            self._kept[slots[some][places], part] = levels.T[places]

        self._each_tile(vectors, self._rows, self._keeps_single, keep)

    @cached_property
    def _alike_places(self) -> Array:
        """BLAS adds up in another order at some places of a tile. Equal vectors show at which."""
        parts, digests = slices(len(self._rows), _ROWS), []
        vectors = np.repeat(self._rows[:: len(self._rows) // 4 + 1], _VECTORS)

        def digest(some: slice, part: slice, values: Array) -> None:
            digests.append([hash(column.tobytes()) for column in values.T])

        for part in (parts[0], parts[-1]):  # the last has a shape of its own
            self._each_tile(vectors, self._rows[part], self._keeps_single, digest)
        ways = list(zip(*digests, strict=True))
        usual = mode(ways)
        return np.flatnonzero([way == usual for way in ways])

    def _add(self, sums: Array, slots: Array, weights: Array) -> None:
        def add(part: slice) -> None:
            for some in slices(len(slots), _GROUP):
                sums[part] += weights[some] @ self._kept[slots[some], part].astype(np.float32)

        thread_each(add, slices(len(sums), 4 * _ROWS), self._crew.threads_each)

    def _each_tile(
        self, vectors: Array, rows: Array, single: bool, use: Callable[[slice, slice, Array], None]
    ) -> None:
        """`use` gets a part of the vectors, a part of the rows, and values as rows x vectors."""

        def points(some: Array) -> Rows:
            return self._data[some].single() if single else self._data[some]

        pieces = [(some, points(vectors[some])) for some in slices(len(vectors), _VECTORS)]

        def compute(part: slice) -> None:
            own = points(rows[part])
            for some, piece in pieces:
                check_cancelled()
                use(some, part, self._kernel.between(own, piece))

        parts = slices(len(rows), _ROWS)
        for some in slices(len(parts), 8):  # cores come free as other threads start to wait
            thread_each(compute, parts[some], self._crew.threads_each)

    @property
    def _keeps_single(self) -> bool:
        return self._single_error < self._step

    def _error(self, single: bool) -> float:
        return self._single_error if single else _DOUBLE_PRECISION * self._high

    @cached_property
    def _single_error(self) -> float:
        """Of one value: twice the worst in a sample with the rows where the most digits cancel."""
        if not self._kernel.has_features:
            return self._error(single=False)
        parts = slices(len(self._data), 4096)
        longest = np.argsort(np.concatenate([self._data[p].single().norms for p in parts]))[-64:]
        sample = self._data[np.append(self._rows[:: len(self._rows) // 128 + 1], longest)]
        with np.errstate(all="ignore"):
            rough = self._kernel.between(sample.single(), sample.single())
            worst = float(np.abs(rough - self._kernel.between(sample, sample)).max())
        return 2 * worst + _SINGLE_PRECISION * self._step * _LEVELS
