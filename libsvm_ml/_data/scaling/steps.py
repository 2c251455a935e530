"""Each feature becomes 0/1 steps at its training quantiles.

The squared distance of two rows is then the L1 distance of their ranks, so the RBF kernel acts as a
Laplacian kernel on ranks, which shrugs off skew and outliers.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from ..._base import (
    MAX_INDEX,
    Array,
    Matrix,
    Sparse,
    csr,
    keep_entries,
    slices,
    starts_of,
    take_columns,
    used_columns,
)
from .scaler import Scaler

_BINS = 8


@dataclass(frozen=True, eq=False)
class Steps(Scaler):
    """Step j is 1 where feature columns[j] lies beyond cuts[j], seen from 0: a zero stays zero.

    A step takes one byte, so that a row's steps take less room than its features.
    """

    kind = "steps"
    columns: Array
    cuts: Array

    def apply(self, X: Matrix) -> Matrix:
        used, position = np.unique(self.columns, return_inverse=True)
        X = take_columns(X, used)[0]
        if sparse.issparse(X):
            starts = starts_of(np.bincount(position, minlength=len(used)))
            parts = [self._of_entries(X[part], starts) for part in slices(X.shape[0], 4096)]
            return (
                sparse.vstack(parts, format="csr")
                if parts
                else sparse.csr_array((0, len(self.cuts)))
            )
        steps = np.empty((len(X), len(self.cuts)), dtype=np.uint8)
        for part in slices(len(X), max(1, 2**17 // max(1, len(self.cuts)))):
            steps[part] = _beyond(X[part][:, position], self.cuts)
        return steps

    def _of_entries(self, X: Sparse, starts: Array) -> Sparse:
        counts = np.diff(starts)[X.indices]
        ends = starts_of(counts)
        steps = np.repeat(starts[X.indices] - ends[:-1], counts) + np.arange(ends[-1])
        is_on = _beyond(np.repeat(X.data, counts), self.cuts[steps])
        return keep_entries(csr(is_on.view(np.uint8), steps, ends[X.indptr], len(self.cuts)), is_on)


def restore(columns: Array, cuts: Array) -> Steps:
    ascend = (np.diff(columns, prepend=0, append=MAX_INDEX) >= 0).all() and not (columns % 1).any()
    if not ascend or len(columns) != len(cuts):
        raise ValueError("its trailer has an impossible scaling")
    return Steps(columns.astype(np.int64), cuts)


def fit_steps(X: Matrix, weights: Array | None) -> Steps:
    weights = np.ones(X.shape[0]) if weights is None else weights
    used = used_columns(X)
    # Empty columns stay too, so that 0/1 data keeps its shape, unless they are nearly all.
    used = np.arange(X.shape[1]) if X.shape[1] <= 10 * len(used) else used
    by_column, total, cuts = take_columns(X, used)[0], weights.sum(), []
    by_column = sparse.csc_array(by_column) if sparse.issparse(X) else by_column
    for at in range(len(used)):
        if not sparse.issparse(X):
            cuts.append(_cuts(by_column[:, at], weights))
            continue
        entries = slice(*by_column.indptr[at : at + 2])
        values, own = by_column.data[entries], weights[by_column.indices[entries]]
        if len(values) < len(weights):
            values, own = np.append(values, 0), np.append(own, total - own.sum())
        cuts.append(_cuts(values, own))
    return Steps(np.repeat(used, list(map(len, cuts))), np.concatenate([np.zeros(0), *cuts]))


def _cuts(values: Array, weights: Array) -> Array:
    """Each lies halfway between two values. A feature with few values has one between all."""
    if ((values == 0) | (values == 1)).all():
        return np.array([0.5])
    distinct, position = np.unique(values, return_inverse=True)
    below = np.arange(len(distinct) - 1)
    if len(distinct) > _BINS:
        shares = np.cumsum(np.bincount(position, weights)) / weights.sum()
        below = np.unique(
            np.searchsorted(shares, np.arange(1, _BINS) / _BINS - 1e-12).clip(max=below[-1])
        )
    return np.asarray((distinct[below] + distinct[below + 1]) / 2)


def _beyond(values: Array, cuts: Array) -> Array:
    return np.where(cuts >= 0, values > cuts, values < cuts)
