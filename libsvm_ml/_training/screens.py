"""The decision values of all of a subproblem's rows, fast, and with a known error."""

from __future__ import annotations

from functools import cached_property
from typing import Protocol

import numpy as np

from .._base import Array, returnable, slices
from .._kernels import Kernel, Rows
from .._libsvm import KernelTable
from .._runtime import Crew, check_cancelled, thread_each

_VECTORS, _ROWS = 512, 1024  # of a tile
_LEVELS = 2**16 - 1  # of a kept kernel value
_LARGEST_DRIFT = 0.5  # with a larger error, margins would say too little
# Of the largest kernel value; distances that nearly cancel keep only 11 digits.
_SINGLE_PRECISION, _DOUBLE_PRECISION = 2.0**-23, 1e-10


class Screen(Protocol):
    is_free: bool  # it costs little beside a solve

    def sums(self, coef: Array) -> tuple[Array, float]:
        """sum(coef * kernel) for each row, and how far off that may be. `coef` has every row."""

    def allows_single(self, coef: Array) -> bool:
        """Whether single precision would do for a rough solve near this solution."""


class TableScreen:
    """Reads the table of all rows."""

    is_free = True

    def __init__(self, table: KernelTable, rows: Array) -> None:
        self._table, self._rows = table, rows

    def sums(self, coef: Array) -> tuple[Array, float]:
        support = np.flatnonzero(coef)
        return self._table.weighted_sum(self._rows[support], coef[support], self._rows), 0.0

    def allows_single(self, coef: Array) -> bool:
        return False


class ComputedScreen:
    """Computes kernel values in single precision, and keeps `nbytes` of them in 16 bits.

    Most support vectors stay from one round to the next, so most values are computed once. Kept
    values are only multiplied by the change in a coefficient. The error that is claimed assumes
    that the errors of all values add up, as they do among equal rows.
    """

    is_free = False
    _owner: Array  # for each slot of `_kept`, the row whose values it has, or -1
    _coef: Array  # of each slot, as `_sums` has it
    _sums: Array
    _drift: float  # how far off `_sums` may be
    _kept_error: float  # of a value, before it was rounded to 16 bits

    def __init__(self, data: Rows, kernel: Kernel, rows: Array, nbytes: float, crew: Crew) -> None:
        self._data, self._kernel, self._rows, self._crew = data, kernel, rows, crew
        high = max(kernel.bound(data), 1e-30)
        self._low = 0.0 if kernel.is_positive else -high
        self._step = (high - self._low) / _LEVELS
        self._double_error = _DOUBLE_PRECISION * high
        slots = int(min(len(rows), nbytes / 2 / len(rows)))
        self._kept = returnable((slots, len(rows)), np.uint16)
        self._forget()

    def sums(self, coef: Array) -> tuple[Array, float]:
        self._follow(coef)
        fresh = np.setdiff1d(np.flatnonzero(coef), self._owner)
        slots = np.flatnonzero(self._owner < 0)[: len(fresh)]
        self._owner[slots], self._coef[slots] = fresh[: len(slots)], coef[fresh[: len(slots)]]
        single, others = self.allows_single(coef), np.zeros(len(self._rows))

        def rows_of(positions: Array | slice) -> Rows:
            rows = self._data[self._rows[positions]]
            return rows.single() if single else rows

        kept = [(fresh[part], slots[part]) for part in slices(len(slots), _VECTORS)]
        unkept = [
            (fresh[len(slots) :][part], None) for part in slices(len(fresh) - len(slots), _VECTORS)
        ]
        pieces = [(rows_of(vectors), coef[vectors], where) for vectors, where in [*kept, *unkept]]

        def add(part: slice) -> None:
            rows = rows_of(part)
            for vectors, weights, where in pieces:
                check_cancelled()
                values = self._kernel.between(vectors, rows)
                total = others if where is None else self._sums
                total[part] += weights @ values  # in double precision
                if where is not None:
                    values *= 1 / self._step
                    values += 0.5 - self._low / self._step
                    self._kept[where, part] = values.clip(0, _LEVELS, out=values)

        thread_each(add, slices(len(self._rows) * bool(pieces), _ROWS), self._crew.threads_each)
        error = self._single_error if single else self._double_error
        self._kept_error = max(self._kept_error, error)
        self._drift += error * float(np.abs(self._coef[slots]).sum())
        return self._sums + others, self._drift + error * float(
            np.abs(coef[fresh[len(slots) :]]).sum()
        )

    def allows_single(self, coef: Array) -> bool:
        return self._single_error * float(np.abs(coef).sum()) < _LARGEST_DRIFT

    @cached_property
    def _single_error(self) -> float:
        """Of one value: twice the worst in a sample with the rows where the most digits cancel."""
        if not self._kernel.has_features:
            return self._double_error
        longest = np.argsort(self._data.norms)[-64:]
        sample = self._data[np.append(self._rows[:: len(self._rows) // 128 + 1], longest)]
        with np.errstate(all="ignore"):
            rough = self._kernel.between(sample.single(), sample.single())
            worst = float(np.abs(rough - self._kernel.between(sample, sample)).max())
        return 2 * worst + _SINGLE_PRECISION * self._step * _LEVELS

    def _follow(self, coef: Array) -> None:
        """Apply the changes in the kept vectors' coefficients, and free the slots of those at 0."""
        now = np.where(self._owner >= 0, coef[self._owner], 0)
        change = now - self._coef
        # Half a step is the rounding to 16 bits, and a quarter covers the short sums below.
        self._drift += float(np.abs(change).sum()) * (0.75 * self._step + self._kept_error)
        if self._drift > _LARGEST_DRIFT:
            return self._forget()
        changed = np.flatnonzero(change)
        weights = (change[changed] * self._step).astype(np.float32)

        def add(part: slice) -> None:
            for some in slices(len(changed), 32):
                self._sums[part] += weights[some] @ self._kept[changed[some], part].astype(
                    np.float32
                )

        thread_each(add, slices(len(self._rows), 4096), self._crew.threads_each)
        self._sums += change.sum() * self._low
        self._coef, self._owner[now == 0] = now, -1

    def _forget(self) -> None:
        self._owner, self._coef = np.full(len(self._kept), -1), np.zeros(len(self._kept))
        self._sums, self._drift, self._kept_error = np.zeros(len(self._rows)), 0.0, 0.0
