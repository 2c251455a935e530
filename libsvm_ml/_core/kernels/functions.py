"""Computes LibSVM's kernels as matrix products."""

from __future__ import annotations

import math
from abc import ABC
from dataclasses import dataclass
from typing import Any, ClassVar, Protocol, TypeAlias

import numpy as np
from scipy import sparse

from ..._utils.arrays import (
    Array,
    Matrix,
    Sparse,
    column_moments,
    dense,
    narrowed,
    slices,
    take_columns,
)
from ..._utils.limits import MAX_INDEX
from .products import LOWEST_EXPONENT, Coordinates, Exponents, Points, products, squared_distances

_JUDGED_ROWS = 1000


@dataclass(frozen=True)
class Kernel(ABC):
    gamma: float = 0.0
    degree: int = 3
    coef0: float = 0.0

    name: ClassVar[str]
    parameters: ClassVar[tuple[str, ...]] = ()  # those that it uses, in a model file's order
    has_features: ClassVar[bool] = True
    is_linear: ClassVar[bool] = False
    ignores_shifts: ClassVar[bool] = False  # moving all rows alike gives the same classifier
    of_distances: ClassVar[bool] = False  # else it is a function of products

    def between(self, a: Rows, b: Rows) -> Array:
        """Compute the kernel value of each row of `a` with each row of `b`."""
        return self.finish(self.raw(a, b, self.gamma))

    def raw(self, a: Rows, b: Rows, largest_gamma: float) -> Array:
        """Compute the kernel's costly part, which all gammas up to `largest_gamma` share."""
        return products(a, b)

    def finish(self, raw: Array) -> Array:
        """Turn `raw` into kernel values, in place."""
        return raw

    def in_single_precision(self, rows: Rows) -> Rows:
        """Copy the rows into a form whose kernel values come about twice as fast."""
        return rows.single()

    def diagonal(self, rows: Rows) -> Array:
        """Compute the kernel value of each row with itself, rounded as LibSVM does it.

        These are the only values that LibSVM keeps in double precision, so their last bits steer
        its solver. With equal bits it takes the very path that it takes on its own.
        """
        return self.finish(rows.norms_as_libsvm())

    def bound(self, rows: Rows) -> float:
        """Give a bound on the size of any kernel value among these rows."""
        return 1.0

    def is_convex(self, rows: Rows) -> bool:
        """Tell whether the kernel matrix of these rows is positive semidefinite."""
        return True

    def spread(self, X: Matrix, base: int, weights: Array | None) -> float:
        """Measure what gamma multiplies or, without a gamma, the kernel's distances."""
        return float(2 * column_moments(narrowed(X)[0], weights)[1].sum())

    def vectors(self, X: Matrix, base: int) -> Matrix:
        """Give training rows in the form in which a model keeps them."""
        return X

    def saved_part(self, vectors: Sparse) -> Sparse:
        """Give the part of an svm_model's vectors that a file holds."""
        return vectors

    def check_saved(self, vectors: Sparse) -> None:
        """Refuse vectors that a file with this kernel cannot hold."""

    def space(self, vectors: Matrix, base: int) -> Space:
        """Prepare the space in which other rows are compared with these vectors."""
        return Coordinates(vectors)

    def training_rows(self, X: Matrix, base: int) -> Rows:
        return self.space(X, base).reference

    def require_features(self, reason: str) -> None:
        if not self.has_features:
            raise ValueError(f"{reason}, and a {self.name} kernel has none")

    def plain(self) -> dict[str, Any]:
        return {"name": self.name, **vars(self)}


class Space(Protocol):
    columns: Array  # of a matrix that is placed, those that count
    reference: Rows

    def place(self, X: Matrix) -> Rows: ...


# Rows as one kernel reads them: `Points`, or its own kind. They have a length and can be indexed.
Rows: TypeAlias = Any


class Precomputed(Kernel):
    name = "precomputed"
    has_features = False

    def raw(self, a: _Given, b: _Given, largest_gamma: float) -> Array:
        return np.ascontiguousarray(b.values[np.ix_(b.rows, a.columns)].T)

    def diagonal(self, rows: _Given) -> Array:
        return np.asarray(rows.values[rows.rows, rows.columns])

    def bound(self, rows: _Given) -> float:
        return float(max(rows.values.max(initial=0), -rows.values.min(initial=0)))

    def is_convex(self, rows: _Given) -> bool:
        """Judge convexity on a sample, since all rows would cost more than the training."""
        sample = rows[np.random.default_rng(0).permutation(len(rows))[:_JUDGED_ROWS]]
        values = self.between(sample, sample)
        noise = 1e-6 * np.abs(values).max()  # of values that were written with few digits
        is_symmetric = np.abs(values - values.T).max() <= noise
        return bool(is_symmetric and np.linalg.eigvalsh(values)[0] >= -noise * len(sample) ** 0.5)

    def spread(self, X: Matrix, base: int, weights: Array | None) -> float:
        rows = self.training_rows(X, base)
        return float(
            2 * (self.diagonal(rows).mean() - rows.values.mean(axis=0)[rows.columns].mean())
        )

    def vectors(self, X: Matrix, base: int) -> Array:
        return serial_numbers(X, base)[:, None]

    def saved_part(self, vectors: Sparse) -> Sparse:
        return vectors[:, :1]

    def check_saved(self, vectors: Sparse) -> None:
        values = vectors.data
        in_range = (values >= 1) & (values <= MAX_INDEX) & (values % 1 == 0)
        if not (vectors.shape[1] == 1 and vectors.nnz == vectors.shape[0] and in_range.all()):
            raise ValueError(
                "under a precomputed kernel each support vector must be 0:serial_number"
            )

    def space(self, vectors: Matrix, base: int) -> Space:
        return _Columns(dense(vectors).ravel().astype(np.int64) - base)

    def training_rows(self, X: Matrix, base: int) -> Rows:
        return self.space(self.vectors(X, base), base).place(X)


@dataclass(frozen=True, eq=False)
class _Given:
    """Holds rows of the user's kernel matrix, and the column that stands for each."""

    values: Array
    rows: Array
    columns: Array
    row_bytes = 16
    are_dear = is_best_first = False

    def bytes_beyond(self, X: Matrix) -> int:
        return 0  # the matrix is the data

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: slice | Array) -> _Given:
        return _Given(self.values, self.rows[index], self.columns[index])


class _Columns:
    def __init__(self, columns: Array) -> None:
        self.columns = columns
        self.reference = _Given(np.empty((0, 0)), columns, columns)

    def place(self, X: Matrix) -> _Given:
        if self.columns.max(initial=-1) >= X.shape[1]:
            raise ValueError(
                f"a precomputed kernel needs {self.columns.max() + 1} columns, "
                f"one for each training row, but X has {X.shape[1]}"
            )
        return _Given(dense(X), np.arange(X.shape[0]), self.columns)


def serial_numbers(X: Matrix, base: int) -> Array:
    """Find each training row's own kernel column. LibSVM's form has that number in feature 0."""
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


class Linear(Kernel):
    name = "linear"
    is_linear = ignores_shifts = True

    def bound(self, rows: Points) -> float:
        return float(rows.norms.max(initial=0))


class RBF(Kernel):
    name = "rbf"
    parameters = ("gamma",)
    ignores_shifts = of_distances = True

    def in_single_precision(self, rows: Points) -> Rows:
        return rows.single() if rows.middle is None else Exponents.of(rows, self.gamma)

    def between(self, a: Rows, b: Rows) -> Array:
        if isinstance(a, Exponents):
            values = a.between(b)
            return np.exp(values, out=values)
        if a.norms.dtype != np.float32:
            return super().between(a, b)
        # In single precision the passes cost a fifth of the products, unless they stay in cache.
        values, columns = products(a, b), self.gamma * b.norms
        for part in slices(len(a), 128):
            strip = values[part]
            strip *= 2 * self.gamma
            strip -= self.gamma * a.norms[part, None]
            strip -= columns
            np.exp(strip.clip(LOWEST_EXPONENT, 0, out=strip), out=strip)
        return values

    def raw(self, a: Points, b: Points, largest_gamma: float) -> Array:
        return squared_distances(a, b, largest_gamma)

    def finish(self, raw: Array) -> Array:
        raw *= -self.gamma
        return np.exp(raw, out=raw)

    def diagonal(self, rows: Points) -> Array:
        return np.ones(len(rows))

    def space(self, vectors: Matrix, base: int) -> Space:
        return Coordinates(vectors, movable=True)


class _OfProducts(Kernel):
    """These kernels are functions of gamma * <a, b> + coef0."""

    def spread(self, X: Matrix, base: int, weights: Array | None) -> float:
        mean, variance = column_moments(narrowed(X)[0], weights)
        return float((variance + mean**2).sum())

    def _argument(self, raw: Array) -> Array:
        raw *= self.gamma
        raw += self.coef0
        return raw


class Polynomial(_OfProducts):
    name = "poly"
    parameters = ("degree", "gamma", "coef0")

    def finish(self, raw: Array) -> Array:
        return self._power(self._argument(raw))

    def bound(self, rows: Points) -> float:
        largest = self.gamma * rows.norms.max(initial=0) + abs(self.coef0)
        return float(self._power(np.array([largest]))[0])

    def is_convex(self, rows: Points) -> bool:
        return self.coef0 >= 0

    def _power(self, base: Array) -> Array:
        """Raise `base` to a power in place by repeated squaring, which is far faster than `**`."""
        result, degree = np.ones_like(base), self.degree
        with np.errstate(over="ignore", invalid="ignore"):
            while degree:
                if degree & 1:
                    result *= base
                degree >>= 1
                base *= base
        return result


class Sigmoid(_OfProducts):
    name = "sigmoid"
    parameters = ("gamma", "coef0")

    def is_convex(self, rows: Points) -> bool:
        return False

    def finish(self, raw: Array) -> Array:
        return np.tanh(self._argument(raw), out=raw)

    def diagonal(self, rows: Points) -> Array:
        return np.array(list(map(math.tanh, self._argument(rows.norms_as_libsvm()).tolist())))


_KINDS = {kind.name: kind for kind in (Linear, Polynomial, RBF, Sigmoid, Precomputed)}


def kernel_named(name: str, gamma: float = 0.0, degree: int = 3, coef0: float = 0.0) -> Kernel:
    return _KINDS[name](gamma, degree, coef0)
