"""Scalings of the features, fitted on training rows."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
from scipy import sparse

from .._base import (
    MAX_INDEX,
    Array,
    Matrix,
    Sparse,
    column_moments,
    column_ranges,
    csr,
    density,
    entry_rows,
    format_numbers,
    keep_entries,
    narrowed,
    shifted,
    slices,
    squared_norms,
    starts_of,
    take_columns,
    used_columns,
)
from .matrices import check_values

_BINS = 8


class Scaler(ABC):
    """A frozen dataclass of arrays."""

    kind: ClassVar[str]

    @abstractmethod
    def apply(self, X: Matrix) -> Matrix: ...

    def keeping_zeros(self, X: Matrix) -> Scaler:
        """The same but for a shift, if this would fill in the zeros of X."""
        return self

    def unscaled(self, slopes: Array) -> tuple[Array, Array]:
        """Linear functions of the scaled features, as slopes and intercepts over the raw ones."""
        raise AttributeError(f"with scale={self.kind!r} the model is not linear in the features")

    def range_file(self, base: int) -> str | None:
        """What `svm-scale -r` needs to do the same, if it can."""
        return None

    def is_possible(self) -> bool:
        """Whether a fit could have given these arrays."""
        return True

    def plain(self) -> dict[str, Any]:
        return {"kind": self.kind, **vars(self)}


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

    def is_possible(self) -> bool:
        fit_together = len(self.columns) == len(self.offset) == len(self.spread)
        return fit_together and _ascend(self.columns, by=1) and bool((self.spread > 0).all())


@dataclass(frozen=True, eq=False)
class Steps(Scaler):
    """Step j is 1 where feature columns[j] lies beyond cuts[j], seen from 0: a zero stays zero.

    The squared distance of two rows is then the L1 distance of their ranks, so the RBF kernel acts
    as a Laplacian kernel on ranks, which shrugs off skew and outliers.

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

    def is_possible(self) -> bool:
        return len(self.columns) == len(self.cuts) and _ascend(self.columns, by=0)


@dataclass(frozen=True)
class UnitLength(Scaler):
    """Each row gets length 1, which suits counts and text."""

    kind = "l2"

    def apply(self, X: Matrix) -> Matrix:
        lengths = row_lengths(X)
        lengths[lengths == 0] = 1
        if sparse.issparse(X):
            return csr(X.data / lengths[entry_rows(X)], X.indices, X.indptr, X.shape[1])
        return X / lengths[:, None]


def row_lengths(X: Matrix) -> Array:
    return np.sqrt(squared_norms(narrowed(X)[0] if sparse.issparse(X) else X))


def _fit_minmax(X: Matrix, weights: Array | None) -> Affine:
    X, columns = narrowed(X)
    low, high = column_ranges(X)
    return _fitted(columns, low, high - low)


def _fit_maxabs(X: Matrix, weights: Array | None) -> Affine:
    X, columns = narrowed(X)
    low, high = column_ranges(X)
    return _fitted(columns, np.zeros_like(low), np.maximum(-low, high))


def _fit_standard(X: Matrix, weights: Array | None) -> Affine:
    X, columns = narrowed(X)
    (low, high), (mean, variance) = column_ranges(X), column_moments(X, weights)
    return _fitted(columns, mean, np.sqrt(variance) * (high > low))


def _fitted(columns: Array, offset: Array, spread: Array) -> Affine:
    varies = spread > 0
    return Affine(columns[varies], offset[varies], spread[varies])


def _fit_steps(X: Matrix, weights: Array | None) -> Steps:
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


def _ascend(columns: Array, by: int) -> bool:
    return bool((np.diff(columns, prepend=-by, append=MAX_INDEX + by) >= by).all())


def fit_scaler(X: Matrix, name: str, weights: Array | None = None) -> Scaler:
    """`weights` are those of the rows, and positive."""
    fits: dict[str, Callable[[Matrix, Array | None], Scaler]] = {
        "minmax": _fit_minmax,
        "maxabs": _fit_maxabs,
        "standard": _fit_standard,
        "steps": _fit_steps,
        "l2": lambda X, weights: UnitLength(),
    }
    return fits[name](X, weights)


def restore_scaler(kind: str, **arrays: Array) -> Scaler:
    """The reverse of `Scaler.plain`."""
    kinds: dict[str, Any] = {each.kind: each for each in (Affine, Steps, UnitLength)}
    columns = arrays.get("columns", np.zeros(0))
    if (columns % 1 == 0).all() and (np.abs(columns) <= MAX_INDEX).all():
        whole = {"columns": columns.astype(np.int64)} if "columns" in arrays else {}
        scaler: Scaler = kinds[kind](**arrays | whole)
        if scaler.is_possible():
            return scaler
    raise ValueError("its trailer has an impossible scaling")
