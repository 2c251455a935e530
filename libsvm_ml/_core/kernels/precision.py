"""Decides where single precision will do for blocks, and checks their result."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..._utils.arrays import Array, slices
from .dual import Dual
from .functions import Kernel, Rows
from .rows import KernelRows

_LARGEST_ERROR = 2e-5  # of one kernel value, relative to the largest value
_LARGEST_NOISE = 5e-3  # of a pull; correcting more at the end would mean solving twice
_SAMPLE_ROWS = 64
_SAFETY = 3  # times the worst error in a sample
_AT_ONCE = 2048  # rows that are gathered in double precision


class Single(NamedTuple):
    """Holds the rows in single precision."""

    rows: Rows
    outliers: Array  # the rows that lose the most digits
    error: float  # the usual one of a kernel value

    def suffices_for(self, dual: Dual) -> bool:
        """Tell whether the coefficients are small enough, since they magnify each error."""
        return bool(self.error * np.linalg.norm(dual.coef) < _LARGEST_NOISE)


def in_single_precision(rows: Rows, kernel: Kernel) -> Single | None:
    """Copy the rows, unless that would gain no time or lose too many digits."""
    if not kernel.has_features or kernel.is_linear:
        return None
    single = kernel.in_single_precision(rows)
    outliers = single.norms.argsort()[-_SAMPLE_ROWS:]
    sample = np.append(outliers, np.arange(0, len(rows), len(rows) // _SAMPLE_ROWS + 1))
    with np.errstate(all="ignore"):
        rough = kernel.between(single[sample], single[sample])
        errors = np.abs(rough - kernel.between(rows[sample], rows[sample]))
    if not errors.max() <= _LARGEST_ERROR * kernel.bound(rows):
        return None
    of_usual_rows = errors[len(outliers) :, len(outliers) :]
    return Single(single, outliers, float(np.sqrt(np.mean(of_usual_rows**2))))


class Audit:
    """Computes the pulls of a subproblem again in double precision, wherever it matters."""

    def __init__(self, rows: Rows, kernel: Kernel, single: Single | None, tol: float) -> None:
        self._rows, self._kernel, self._tol = rows, kernel, tol
        self._outliers = single.outliers if single else np.zeros(0, dtype=int)
        self._rng = np.random.default_rng(0)
        self._error = 0.0  # how far off a pull may be; an estimate, and no proven bound
        self.aim = 0.9 * tol  # the gap to solve for, which leaves room for that error

    def confirms(self, dual: Dual, threads: int) -> bool:
        """Tell whether LibSVM's stopping rule holds on all rows, whatever their errors are."""
        outliers = np.flatnonzero(np.isin(dual.rows, self._outliers))
        sample = np.union1d(outliers, self._rng.integers(len(dual), size=2 * _SAMPLE_ROWS))
        before = dual.pull[sample]
        correct_pulls(dual, sample, self._rows, self._kernel, threads)
        self._error = max(self._error, _SAFETY * np.abs(dual.pull[sample] - before).max())
        errors = np.full(len(dual), self._error)
        errors[sample] = 0
        if dual.gap(errors) < self._tol:
            return True
        if 4 * self._error < self._tol:  # solving a little further is cheaper than correcting
            self.aim = 0.99 * self._tol - 2 * self._error
            return False
        middle = sum(dual.extremes()) / 2
        too_high = dual.may_rise & (dual.pull + errors >= middle + self._tol / 2)
        too_low = dual.may_fall & (dual.pull - errors <= middle - self._tol / 2)
        doubtful = np.flatnonzero((too_high | too_low) & (errors > 0))
        correct_pulls(dual, doubtful, self._rows, self._kernel, threads)
        errors[doubtful] = 0
        return dual.gap(errors) < self._tol


def correct_pulls(dual: Dual, some: Array, rows: Rows, kernel: Kernel, threads: int) -> None:
    """Compute some pulls anew, from rows in double precision."""
    support = np.flatnonzero(dual.coef)
    aims = dual.aims()
    for part in slices(len(some), _AT_ONCE):
        values = KernelRows(rows, kernel, dual.rows[some[part]])
        pull = aims[some[part]]
        for batch in slices(len(support), _AT_ONCE):
            vectors = support[batch]
            pull -= values.times(dual.rows[vectors], dual.coef[vectors], threads)
        dual.pull[some[part]] = pull
