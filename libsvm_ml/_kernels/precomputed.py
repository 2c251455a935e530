"""A kernel whose values the user gives. Its vectors are LibSVM's serial numbers."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from .._base import MAX_INDEX, Array, Matrix, Sparse, dense, take_columns
from .kernel import Kernel, Rows, Space

_JUDGED_ROWS = 1000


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
        """Judged on a sample, since all rows would cost more than the training."""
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
    """Rows of the user's matrix, and the column that stands for each."""

    values: Array
    rows: Array
    columns: Array
    row_bytes = 16

    def single(self) -> _Given:
        return self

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
