"""The scalings that shift and stretch each feature, as svm-scale can."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from ..._base import (
    MAX_INDEX,
    Array,
    Matrix,
    column_moments,
    column_ranges,
    csr,
    density,
    format_numbers,
    narrowed,
    shifted,
    take_columns,
)
from ..features import check_values
from .scaler import Scaler


@dataclass(frozen=True, eq=False)
class Affine(Scaler):
    """x -> (x - offset) / spread. As in svm-scale, columns that are not listed become 0."""

    kind = "affine"
    columns: Array
    offset: Array
    spread: Array

    def apply(self, X: Matrix) -> Matrix:
        taken = shifted(take_columns(X, self.columns)[0], self.offset)
        width = max(X.shape[1], int(self.columns.max(initial=-1)) + 1)
        with np.errstate(over="ignore"):
            if sparse.issparse(taken):
                values = taken.data / self.spread[taken.indices]
                scaled = csr(values, self.columns[taken.indices], taken.indptr, width)
            else:
                scaled = np.zeros((len(taken), width))
                scaled[:, self.columns] = taken / self.spread
        check_values(scaled)
        return scaled

    def keeping_zeros(self, X: Matrix) -> Affine:
        if not sparse.issparse(X) or density(narrowed(X)[0]) >= 0.5:
            return self
        filled = np.bincount(take_columns(X, self.columns)[0].indices, minlength=len(self.columns))
        return replace(self, offset=self.offset * (filled == X.shape[0]))

    def unscaled(self, slopes: Array) -> tuple[Array, Array]:
        raw = np.zeros_like(slopes)
        raw[:, self.columns] = slopes[:, self.columns] / self.spread
        return raw, -raw[:, self.columns] @ self.offset

    def range_file(self, base: int) -> str:
        """svm-scale maps each feature's [min, max] onto [0, 1]."""
        columns = self.columns + base, self.offset, self.offset + self.spread
        rows = zip(*(format_numbers(column.tolist()) for column in columns), strict=True)
        return "x\n0 1\n" + "".join(" ".join(row) + "\n" for row in rows)


def restore(columns: Array, offset: Array, spread: Array) -> Affine:
    ascend = (np.diff(columns, prepend=-1, append=MAX_INDEX + 1) > 0).all()
    ascend &= not (columns % 1).any()
    if not (ascend and len(columns) == len(offset) == len(spread) and (spread > 0).all()):
        raise ValueError("its trailer has an impossible scaling")
    return Affine(columns.astype(np.int64), offset, spread)


def fit_minmax(X: Matrix, weights: Array | None) -> Affine:
    X, columns = narrowed(X)
    low, high = column_ranges(X)
    return _fitted(columns, low, high - low)


def fit_maxabs(X: Matrix, weights: Array | None) -> Affine:
    X, columns = narrowed(X)
    low, high = column_ranges(X)
    return _fitted(columns, np.zeros_like(low), np.maximum(-low, high))


def fit_standard(X: Matrix, weights: Array | None) -> Affine:
    X, columns = narrowed(X)
    (low, high), (mean, variance) = column_ranges(X), column_moments(X, weights)
    return _fitted(columns, mean, np.sqrt(variance) * (high > low))


def _fitted(columns: Array, offset: Array, spread: Array) -> Affine:
    varies = spread > 0
    return Affine(columns[varies], offset[varies], spread[varies])
