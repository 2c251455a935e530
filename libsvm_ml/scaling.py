"""Feature scaling, fitted on training rows."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from .arrays import (
    Array,
    Matrix,
    column_moments,
    column_ranges,
    csr,
    density,
    narrowed,
    shifted,
    take_columns,
)
from .features import check_values


@dataclass(frozen=True, eq=False)
class Scaler:
    """x -> (x - offset) / spread. As in svm-scale, columns that are not listed become 0."""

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


def fit_scaler(X: Matrix, method: str) -> Scaler:
    X, columns = narrowed(X)
    low, high = column_ranges(X)
    if method == "minmax":
        offset, spread = low, high - low
    elif method == "maxabs":
        offset, spread = np.zeros_like(low), np.maximum(-low, high)
    else:
        offset, variance = column_moments(X)
        spread = np.sqrt(variance) * (high > low)
    if sparse.issparse(X) and density(X) < 0.5:
        # Moving a column would fill in its zeros, and RBF and linear models do not need it.
        offset = offset * (np.bincount(X.indices, minlength=len(columns)) == X.shape[0])
    varies = spread > 0
    return Scaler(columns[varies], offset[varies], spread[varies])
