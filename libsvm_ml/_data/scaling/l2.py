"""Each row gets length 1, which suits counts and text."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from ..._base import Array, Matrix, csr, entry_rows, narrowed, squared_norms
from .scaler import Scaler


@dataclass(frozen=True)
class UnitLength(Scaler):
    kind = "l2"

    def apply(self, X: Matrix) -> Matrix:
        lengths = row_lengths(X)
        lengths[lengths == 0] = 1
        if sparse.issparse(X):
            return csr(X.data / lengths[entry_rows(X)], X.indices, X.indptr, X.shape[1])
        return X / lengths[:, None]


def row_lengths(X: Matrix) -> Array:
    return np.sqrt(squared_norms(narrowed(X)[0] if sparse.issparse(X) else X))


def restore() -> UnitLength:
    return UnitLength()


def fit_l2(X: Matrix, weights: Array | None) -> UnitLength:
    return UnitLength()
