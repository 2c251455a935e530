"""Decides where single precision will do for blocks, and checks their result."""

from __future__ import annotations

import numpy as np

from ..._utils.arrays import Array, slices
from .dual import Dual
from .functions import Kernel, Rows
from .rows import KernelRows

_LARGEST_ERROR = 2e-5  # of one kernel value, relative to the largest value
_SAMPLE_ROWS = 64
_SAFETY = 3  # times the worst error in a sample
_AT_ONCE = 2048  # rows that are gathered in double precision


def working_precision(rows: Rows, kernel: Kernel) -> tuple[Rows, Array]:
    """Give the rows in single precision if that will do, and those that lose the most digits."""
    if not kernel.has_features or kernel.is_linear:  # these are cheap in double precision
        return rows, np.zeros(0, dtype=int)
    single = kernel.in_single_precision(rows)
    outliers = single.norms.argsort()[-_SAMPLE_ROWS:]
    sample = np.append(outliers, np.arange(0, len(rows), len(rows) // _SAMPLE_ROWS + 1))
    with np.errstate(all="ignore"):
        rough = kernel.between(single[sample], single[sample])
        error = np.abs(rough - kernel.between(rows[sample], rows[sample])).max()
    if error <= _LARGEST_ERROR * kernel.bound(rows):
        return single, outliers
    return rows, outliers


class Audit:
    """Computes the pulls of a subproblem again in double precision, wherever it matters."""

    def __init__(self, rows: Rows, kernel: Kernel, outliers: Array, tol: float) -> None:
        self._rows, self._kernel, self._outliers, self._tol = rows, kernel, outliers, tol
        self._rng = np.random.default_rng(0)
        self._error = 0.0  # how far off a pull may be; an estimate, and no proven bound

    def refresh(self, dual: Dual, some: Array, threads: int) -> None:
        """Correct these rows if their error matters, so that the last blocks aim at the truth."""
        self._estimate_error(dual, threads)
        if self._error > self._tol / 5:
            self._correct(dual, some, threads)

    def confirms(self, dual: Dual, threads: int) -> bool:
        """Tell whether LibSVM's stopping rule holds on all rows, whatever their errors are."""
        sample = self._estimate_error(dual, threads)
        errors = np.full(len(dual), self._error)
        errors[sample] = 0
        if dual.gap(errors) < self._tol:
            return True
        middle = sum(dual.extremes()) / 2
        too_high = dual.may_rise & (dual.pull + errors >= middle + self._tol / 2)
        too_low = dual.may_fall & (dual.pull - errors <= middle - self._tol / 2)
        doubtful = np.flatnonzero((too_high | too_low) & (errors > 0))
        self._correct(dual, doubtful, threads)
        errors[doubtful] = 0
        return dual.gap(errors) < self._tol

    def is_within_rounding(self, dual: Dual) -> bool:
        """Tell whether the gap is as small as LibSVM's own rounding of kernel values allows."""
        rounding = np.finfo(np.float32).epsneg / 2 * self._kernel.bound(self._rows)
        return bool(dual.gap() < self._tol + rounding * np.linalg.norm(dual.coef))

    def _estimate_error(self, dual: Dual, threads: int) -> Array:
        """Correct a sample of the rows, and give it."""
        outliers = np.flatnonzero(np.isin(dual.rows, self._outliers))
        sample = np.union1d(outliers, self._rng.integers(len(dual), size=2 * _SAMPLE_ROWS))
        before = dual.pull[sample]
        self._correct(dual, sample, threads)
        self._error = max(self._error, _SAFETY * np.abs(dual.pull[sample] - before).max())
        return sample

    def _correct(self, dual: Dual, some: Array, threads: int) -> None:
        support = np.flatnonzero(dual.coef)
        for part in slices(len(some), _AT_ONCE):
            values = KernelRows(self._rows, self._kernel, dual.rows[some[part]])
            pull = dual.sides[some[part]]
            for batch in slices(len(support), _AT_ONCE):
                vectors = support[batch]
                pull -= values.times(dual.rows[vectors], dual.coef[vectors], threads)
            dual.pull[some[part]] = pull
