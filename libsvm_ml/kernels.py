"""Kernel values between two sets of rows, as matrix products."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from .arrays import (
    Array,
    Matrix,
    column_ranges,
    csr,
    dense,
    density,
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


@dataclass(frozen=True)
class Kernel:
    name: str
    gamma: float = 0.0
    degree: int = 3
    coef0: float = 0.0

    def between(self, a: Rows, b: Rows) -> Array:
        """The len(a) x len(b) kernel values."""
        return self.finish(self.raw(a, b, self.gamma))

    def raw(self, a: Rows, b: Rows, largest_gamma: float) -> Array:
        """The costly part, which every gamma up to `largest_gamma` can share."""
        if isinstance(a, Precomputed):
            assert isinstance(b, Precomputed)
            return np.ascontiguousarray(b.values[np.ix_(b.rows, a.columns)].T)
        assert isinstance(b, Points)
        return _squared_distances(a, b, largest_gamma) if self.name == "rbf" else _products(a, b)

    def finish(self, raw: Array) -> Array:
        """Turn `raw` into kernel values, in place."""
        if self.name == "rbf":
            raw *= -self.gamma
            np.exp(raw, out=raw)
        elif self.name in ("poly", "sigmoid"):
            raw *= self.gamma
            raw += self.coef0
            return _power(raw, self.degree) if self.name == "poly" else np.tanh(raw, out=raw)
        return raw

    def diagonal(self, points: Points) -> Array:
        """Each row with itself, rounded as LibSVM does it.

        These are the only values that LibSVM keeps in double precision, so their last bits steer
        its solver. With equal bits it takes the very path that it takes on its own.
        """
        if self.name == "rbf":
            return np.ones(len(points))
        parts = (sparse.csr_array(points.rows[part]) for part in slices(len(points), 1024))
        norms = np.concatenate([squared_norms(part) for part in parts])  # summed left to right
        if self.name == "sigmoid":
            return np.array([math.tanh(self.gamma * norm + self.coef0) for norm in norms.tolist()])
        return self.finish(norms)

    def bound(self, rows: Rows) -> float:
        """No kernel value among these rows is larger in size."""
        if isinstance(rows, Precomputed):
            return float(max(rows.values.max(initial=0), -rows.values.min(initial=0)))
        product = float(rows.norms.max(initial=0))
        if self.name == "poly":
            base = np.array([self.gamma * product + abs(self.coef0)])
            return float(_power(base, self.degree)[0])
        return product if self.name == "linear" else 1.0


@dataclass(frozen=True, eq=False)
class Points:
    """Rows in the columns of a `Frame`."""

    rows: Matrix
    norms: Array  # squared, including `outside`
    outside: Array  # the sum of squares of features that the frame lacks

    def __len__(self) -> int:
        return len(self.norms)

    def __getitem__(self, index: slice | Array) -> Points:
        return Points(self.rows[index], self.norms[index], self.outside[index])


@dataclass(frozen=True, eq=False)
class Precomputed:
    """Rows of a kernel matrix that the user gave, and the column that stands for each."""

    values: Array
    rows: Array
    columns: Array

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: slice | Array) -> Precomputed:
        return Precomputed(self.values, self.rows[index], self.columns[index])


Rows = Points | Precomputed


class Frame:
    """The coordinates in which other rows are compared with those of X: `reference`.

    Only the columns that X uses are kept, dense or sparse by their density. For RBF, columns
    that lie away from the origin are moved there, so that distances keep their digits.
    """

    def __init__(self, X: Matrix, kernel: str) -> None:
        X, self.columns = narrowed(X)
        self.is_dense = density(X) > DENSE_ABOVE
        X = self._contained(X)
        self.centre = np.zeros(X.shape[1])
        if kernel == "rbf" and (self.is_dense or _has_full_column(X)):
            self.centre = np.clip(self.centre, *column_ranges(X))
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
        return Points(X, norms + outside, outside)


class Lookup:
    """The `Frame` of a precomputed kernel, whose vectors are LibSVM's serial numbers."""

    def __init__(self, serials: Array, base: int) -> None:
        self.columns = serials.astype(np.int64) - base
        self.reference = Precomputed(np.empty((0, 0)), self.columns, self.columns)

    def place(self, X: Matrix) -> Precomputed:
        if self.columns.max(initial=-1) >= X.shape[1]:
            raise ValueError(
                f"a precomputed kernel needs {self.columns.max() + 1} columns, "
                f"one for each training row, but X has {X.shape[1]}"
            )
        return Precomputed(dense(X), np.arange(X.shape[0]), self.columns)


def serial_numbers(X: Matrix, base: int) -> Array:
    """Which kernel column is each training row's own. LibSVM's form has that in feature 0."""
    rows, width = X.shape
    if base == 1:
        if rows != width:
            raise ValueError(f"a precomputed kernel must be square, not {rows} x {width}")
        return np.arange(1.0, rows + 1)
    serials = dense(take_columns(X, np.array([0]))[0]).ravel()
    if (serials % 1).any() or serials.min() < 1 or serials.max() >= width:
        raise ValueError(
            f"with a precomputed kernel each row starts with 0:serial_number, from 1 to {width - 1}"
        )
    if sparse.issparse(X) and width > X.nnz + rows + 1:
        raise ValueError("with a precomputed kernel each row lists all of its kernel values")
    return serials


def _has_full_column(X: Matrix) -> bool:
    return bool(X.nnz and np.bincount(X.indices).max() == X.shape[0])


def _products(a: Points, b: Points) -> Array:
    other = b.rows.T
    if sparse.issparse(other) and other.shape[0] <= min(a.rows.nnz, 2**21 // max(1, len(b))):
        other = other.toarray(order="C")
    return dense(a.rows @ other).astype(np.float64, copy=False)


def _squared_distances(a: Points, b: Points, gamma: float) -> Array:
    distances = _products(a, b)
    distances *= -2
    distances += a.norms[:, None]
    distances += b.norms
    if a.rows.dtype == b.rows.dtype == np.float32:
        return distances
    if a.norms.max(initial=0) > 1 / _CANCELLATION / max(gamma, 1e-300):
        # Close rows that are still far from the centre, as in a distant cluster.
        rows, columns = np.nonzero(distances < 2 * _CANCELLATION * a.norms[:, None])
        for part in slices(len(rows), 4096):
            i, j = rows[part], columns[part]
            difference = a.rows[i].astype(np.float64) - b.rows[j]
            distances[i, j] = squared_norms(difference) + b.outside[j]
    return distances


def _power(base: Array, degree: int) -> Array:
    """By repeated squaring, many times faster than `base ** degree`. Overwrites `base`."""
    result = np.ones_like(base)
    with np.errstate(over="ignore", invalid="ignore"):
        while degree:
            if degree & 1:
                result *= base
            degree >>= 1
            base *= base
    return result
