"""Holds rows of features, and computes their products and distances as matrix products."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from ..._utils.arrays import (
    Array,
    Matrix,
    Sparse,
    column_ranges,
    csr,
    dense,
    density,
    keep_entries,
    narrowed,
    shifted,
    slices,
    squared_norms,
    stored,
    take_columns,
)

# Above this share of non-zeros, BLAS on the dense matrix beats the sparse product.
DENSE_ABOVE = 0.08
# |a|^2 + |b|^2 - 2ab keeps 11 digits while the result is at least this share of the norms.
_CANCELLATION = 1e-5
LOWEST_EXPONENT = -60  # in single precision; lower ones give subnormal numbers, which are very slow
_FEW_FEATURES = 64
_WIDE = 4000  # columns
_CLUSTER_ROWS = 8  # fewer are not worth a matrix product of their own


@dataclass(frozen=True, eq=False)
class Points:
    """Holds rows in some `Coordinates`."""

    rows: Matrix
    norms: Array  # squared, including `outside`
    outside: Array  # the sum of squares of features that the coordinates lack
    common: Array | None = None  # of sparse rows, a mask of the columns that BLAS should get
    middle: Array | None = None  # of dense rows that may move, the point where most digits stay

    def __len__(self) -> int:
        return len(self.norms)

    def __getitem__(self, index: slice | Array) -> Points:
        return Points(
            self.rows[index], self.norms[index], self.outside[index], self.common, self.middle
        )

    def single(self) -> Points:
        """Copy the rows, so that their kernel values are computed in single precision."""
        with np.errstate(over="ignore"):
            rows = self.rows.astype(np.float32, copy=False)
            return Points(rows, self.norms.astype(np.float32), self.outside, self.common)

    @cached_property
    def parts(self) -> tuple[Array, Sparse]:
        """Give the columns that are held dense, and the others."""
        assert self.common is not None
        rare = keep_entries(self.rows, ~self.common[self.rows.indices])
        return dense(self.rows[:, np.flatnonzero(self.common)]), rare

    @cached_property
    def rare_by_column(self) -> Sparse:
        return sparse.csr_array(self.parts[1].T)

    @property
    def row_bytes(self) -> float:
        values = stored(self.rows)
        return values.nbytes / max(1, len(self))

    @property
    def are_dear(self) -> bool:
        """Tell whether reading a kernel value from memory is much quicker than computing it."""
        return bool(sparse.issparse(self.rows) or self.rows.shape[1] > _FEW_FEATURES)

    @property
    def is_best_first(self) -> bool:
        """Tell whether `products` is faster with many of these rows as its first factor."""
        return sparse.issparse(self.rows) and self.common is None

    def as_dense(self) -> Points:
        """Copy sparse rows into the layout in which they are fastest as the second factor."""
        return Points(self.rows.toarray(order="F"), self.norms, self.outside)

    def bytes_beyond(self, X: Matrix) -> int:
        """Count the bytes that these rows take, unless they share their memory with X."""
        own = stored(self.rows)
        return 0 if np.may_share_memory(own, stored(X)) else own.nbytes

    def norms_as_libsvm(self) -> Array:
        """Compute squared norms, summed from left to right as LibSVM does it."""
        parts = (sparse.csr_array(self.rows[part]) for part in slices(len(self), 1024))
        return np.concatenate([squared_norms(part) for part in parts])


@dataclass(frozen=True, eq=False)
class Exponents:
    """Holds dense rows in single precision, whose products are the exponents of the RBF kernel.

    With x = sqrt(2 gamma) * row, each is (x, -|x|^2 / 2, 1). The other factor has the last two
    columns swapped.
    """

    rows: Array
    may_underflow: bool
    is_best_first = False

    @classmethod
    def of(cls, points: Points, gamma: float) -> Exponents:
        rows = np.ones((len(points), points.rows.shape[1] + 2), dtype=np.float32)
        with np.errstate(over="ignore"):
            for part in slices(len(points), 1024):
                rows[part, :-2] = (points.rows[part] - points.middle) * (2 * gamma) ** 0.5
            rows[:, -2] = -squared_norms(rows[:, :-2]) / 2
        return cls(rows, may_underflow=4 * float(rows[:, -2].min()) < LOWEST_EXPONENT)

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: slice | Array) -> Exponents:
        return Exponents(self.rows[index], self.may_underflow)

    @property
    def norms(self) -> Array:
        return -2 * self.rows[:, -2]

    @property
    def row_bytes(self) -> int:
        return int(self.rows.itemsize * self.rows.shape[1])

    @property
    def are_dear(self) -> bool:
        return self.row_bytes > 4 * _FEW_FEATURES

    @cached_property
    def _swapped(self) -> Array:
        return np.hstack([self.rows[:, :-2], self.rows[:, :-3:-1]])

    def between(self, other: Exponents) -> Array:
        exponents: Array = self._swapped @ other.rows.T
        if self.may_underflow:
            np.maximum(exponents, LOWEST_EXPONENT, out=exponents)
        return exponents


class Coordinates:
    """Prepares other rows for comparison with the rows of X, which are the `reference`.

    Only the columns that X uses are kept, dense or sparse by their density. If the rows are
    `movable`, columns that lie away from the origin go there, so that distances keep their digits.
    """

    def __init__(self, X: Matrix, movable: bool = False) -> None:
        X, self.columns = narrowed(X)
        self.is_dense = density(X) > DENSE_ABOVE
        X = self._contained(X)
        self.common = None if self.is_dense else _common_columns(X)
        self.centre = np.zeros(X.shape[1])
        if movable and (self.is_dense or _has_full_column(X)):
            low, high = column_ranges(X)
            centre = np.clip(self.centre, low, high)
            if centre @ centre > (high - low) @ (high - low):  # else not worth a copy
                self.centre = centre
        self.middle = X.mean(axis=0) - self.centre if movable and self.is_dense else None
        self.reference = self._points(X, np.zeros(X.shape[0]))

    def place(self, X: Matrix) -> Points:
        inside, outside = take_columns(X, self.columns)
        return self._points(self._contained(inside), outside)

    def _contained(self, X: Matrix) -> Matrix:
        return dense(X) if self.is_dense else sparse.csr_array(X)

    def _points(self, X: Matrix, outside: Array) -> Points:
        X = shifted(X, self.centre)
        norms = squared_norms(X)
        # Products of small integers, such as word counts, are exact in single precision.
        whole = norms.max(initial=0) < 2**23 and not (norms % 1).any()
        if whole and (np.rint(stored(X)) == stored(X)).all():
            single = stored(X).astype(np.float32)
            X = single if self.is_dense else csr(single, X.indices, X.indptr, X.shape[1])
        return Points(X, norms + outside, outside, self.common, self.middle)


def _common_columns(X: Sparse) -> Array | None:
    """Find the columns of wide rows that are worth holding dense, since they are frequent."""
    common = np.bincount(X.indices, minlength=X.shape[1]) > DENSE_ABOVE * X.shape[0]
    return common if X.shape[1] > _WIDE and common.any() else None


def _has_full_column(X: Matrix) -> bool:
    return bool(X.nnz and np.bincount(X.indices).max() == X.shape[0])


def products(a: Points, b: Points) -> Array:
    if a.common is not None and b.common is not None:
        both: Array = dense(a.parts[1] @ b.rare_by_column) + a.parts[0] @ b.parts[0].T
        return both.astype(a.norms.dtype, copy=False)
    other = b.rows.T
    if sparse.issparse(other) and other.shape[0] <= min(a.rows.nnz, 2**21 // max(1, len(b))):
        other = other.toarray(order="C")
    return dense(a.rows @ other).astype(a.norms.dtype, copy=False)


def squared_distances(a: Points, b: Points, gamma: float) -> Array:
    distances = _rough_distances(a, b)
    is_exact = np.float64 not in (a.rows.dtype, b.rows.dtype)
    if not is_exact and a.norms.max(initial=0) > 1 / _CANCELLATION / max(gamma, 1e-300):
        _mend(distances, a, b)
    return distances


def _rough_distances(a: Points, b: Points) -> Array:
    distances = products(a, b)
    distances *= -2
    distances += a.norms[:, None]
    distances += b.norms
    return distances


def _mend(distances: Array, a: Points, b: Points) -> None:
    """Compute again those between close rows that are far from the centre."""
    lost = distances < 2 * _CANCELLATION * a.norms[:, None]
    while lost.any() and (counts := lost.sum(axis=1)).max() >= _CLUSTER_ROWS:
        # A distant cluster: move it to the origin.
        anchor = int(counts.argmax())
        columns = np.flatnonzero(lost[anchor])
        rows = np.flatnonzero(lost[:, columns].any(axis=1))
        centre = dense(a.rows[[anchor]])[0].astype(np.float64)
        near_a, near_b = _moved(a[rows], centre), _moved(b[columns], centre)
        tile = np.ix_(rows, columns)
        distances[tile] = again = _rough_distances(near_a, near_b)
        lost[tile] = again < 2 * _CANCELLATION * near_a.norms[:, None]
    rows, columns = np.nonzero(lost)
    for part in slices(len(rows), max(1, 2**16 * len(a) // max(1, stored(a.rows).size))):
        i, j = rows[part], columns[part]
        difference = a.rows[i].astype(np.float64) - b.rows[j]
        distances[i, j] = squared_norms(difference) + b.outside[j]


def _moved(copy: Points, centre: Array) -> Points:
    rows = copy.rows.astype(np.float64, copy=False)
    rows = shifted(rows, centre) if sparse.issparse(rows) else np.subtract(rows, centre, out=rows)
    return Points(rows, squared_norms(rows) + copy.outside, copy.outside)
