"""Fits scalings of the features on training rows."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
from scipy import sparse

from ..._utils.arrays import (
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
from ..._utils.matrices import check_values

_BINS = 8
_QUARTILES_APART = 1.35  # in standard deviations of a normal distribution


class Scaler(ABC):
    """Scales features. Each subclass is a frozen dataclass of arrays."""

    kind: ClassVar[str]

    @abstractmethod
    def apply(self, X: Matrix) -> Matrix: ...

    @property
    def sources(self) -> Array | None:
        """Give the feature that each scaled one comes from, unless they keep their places."""
        return None

    def keeping_zeros(self, X: Matrix) -> Scaler:
        """Give the same scaler without its shift, if that shift would fill in the zeros of X."""
        return self

    def unscaled(self, slopes: Array) -> tuple[Array, Array]:
        """Turn linear functions of scaled features into slopes and intercepts of raw ones."""
        raise AttributeError(f"with scale={self.kind!r} the model is not linear in the features")

    def range_file(self, base: int) -> str | None:
        """Write what `svm-scale -r` needs to do the same scaling, if it can."""
        return None

    def plain(self) -> dict[str, Any]:
        return {"kind": self.kind, **vars(self)}


@dataclass(frozen=True, eq=False)
class Affine(Scaler):
    """Maps x to (x - offset) / spread. As in svm-scale, columns that are not listed become 0."""

    kind = "affine"
    columns: Array
    offset: Array
    spread: Array

    def apply(self, X: Matrix) -> Matrix:
        taken = shifted(take_columns(X, self.columns)[0], self.offset)
        return _by_feature(lambda x, at: x / self.spread[at], taken, self.columns, X.shape[1])

    def keeping_zeros(self, X: Matrix) -> Affine:
        if not sparse.issparse(X) or density(narrowed(X)[0]) >= 0.5:
            return self
        filled = np.bincount(take_columns(X, self.columns)[0].indices, minlength=len(self.columns))
        return replace(self, offset=np.where(filled == X.shape[0], self.offset, 0))

    def unscaled(self, slopes: Array) -> tuple[Array, Array]:
        raw = np.zeros_like(slopes)
        raw[:, self.columns] = slopes[:, self.columns] / self.spread
        return raw, -raw[:, self.columns] @ self.offset

    def range_file(self, base: int) -> str:
        """Write each feature's minimum and maximum, which svm-scale maps onto 0 and 1."""
        columns = self.columns + base, self.offset, self.offset + self.spread
        rows = zip(*(format_numbers(column.tolist()) for column in columns), strict=True)
        return "x\n0 1\n" + "".join(" ".join(row) + "\n" for row in rows)


class _Piecewise(Scaler):
    """Each feature is cut into pieces, and piece j, a new feature, belongs to columns[j]."""

    columns: Array

    @abstractmethod
    def _of(self, values: Array, pieces: Array | slice) -> Array:
        """Compute the pieces of these values. A zero must stay zero."""

    @property
    def sources(self) -> Array:
        return self.columns

    def apply(self, X: Matrix) -> Matrix:
        used, position = np.unique(self.columns, return_inverse=True)
        X, width = take_columns(X, used)[0], len(self.columns)
        if sparse.issparse(X):
            starts = starts_of(np.bincount(position, minlength=len(used)))
            parts = [self._of_entries(X[part], starts) for part in slices(X.shape[0], 4096)]
            return sparse.vstack(parts, format="csr") if parts else sparse.csr_array((0, width))
        pieces: Array = np.empty((len(X), width))
        for part in slices(len(X), max(1, 2**17 // max(1, width))):
            pieces[part] = self._of(X[part][:, position], slice(None))
        return pieces

    def _of_entries(self, X: Sparse, starts: Array) -> Sparse:
        counts = np.diff(starts)[X.indices]
        ends = starts_of(counts)
        pieces = np.repeat(starts[X.indices] - ends[:-1], counts) + np.arange(ends[-1])
        values: Array = self._of(np.repeat(X.data, counts), pieces).astype(np.float64)
        return keep_entries(csr(values, pieces, ends[X.indptr], len(self.columns)), values != 0)


@dataclass(frozen=True, eq=False)
class Steps(_Piecewise):
    """Step j is 1 where feature columns[j] lies beyond cuts[j], seen from 0.

    The squared distance of two rows is then the L1 distance of their ranks, so the RBF kernel acts
    as a Laplacian kernel on ranks, which shrugs off skew and outliers.
    """

    kind = "steps"
    columns: Array
    cuts: Array

    def _of(self, values: Array, pieces: Array | slice) -> Array:
        cuts = self.cuts[pieces]
        return np.where(cuts >= 0, values > cuts, values < cuts)


@dataclass(frozen=True, eq=False)
class Ramps(_Piecewise):
    """Ramp j rises by height[j] as feature columns[j] goes from low[j] to high[j]: smooth steps."""

    kind = "ramps"
    columns: Array
    low: Array
    high: Array
    height: Array

    def _of(self, values: Array, pieces: Array | slice) -> Array:
        low, high = self.low[pieces], self.high[pieces]
        risen = np.clip(values, low, high) - np.clip(0, low, high)
        return np.asarray(risen / (high - low) * self.height[pieces])


@dataclass(frozen=True, eq=False)
class Robust(Scaler):
    """z = (x - median) / spread is softly clipped, so that one outlier cannot flatten the rest.

    The result is moved so that a zero stays zero, and multiplied by `height`. Columns that are not
    listed become 0.
    """

    kind = "robust"
    columns: Array
    median: Array
    spread: Array
    height: Array

    def apply(self, X: Matrix) -> Matrix:
        def scaled(values: Array, at: Array | slice) -> Array:
            own, zero = (_clipped(x - self.median[at], self.spread[at]) for x in (values, 0))
            return np.asarray((own - zero) * self.height[at])

        return _by_feature(scaled, take_columns(X, self.columns)[0], self.columns, X.shape[1])


@dataclass(frozen=True, eq=False)
class Blend(_Piecewise):
    """Piece j is the feature of `Robust` where is_soft[j], and else one of `Ramps`.

    `origin` and `width` are the median and the spread, or the ramp's start and its length.
    """

    kind = "blend"
    columns: Array
    origin: Array
    width: Array
    height: Array
    is_soft: Array

    def _of(self, values: Array, pieces: Array | slice) -> Array:
        origin, width = self.origin[pieces], self.width[pieces]
        soft = np.flatnonzero(self.is_soft[pieces])

        def shaped(distance: Array) -> Array:
            result: Array = distance.clip(0, width) / width
            result[..., soft] = _clipped(distance[..., soft], width[soft])
            return result

        return np.asarray((shaped(values - origin) - shaped(-origin)) * self.height[pieces])


def _clipped(distance: Array, spread: Array | float) -> Array:
    """Compute z / sqrt(1 + (z / 3)^2) without overflow."""
    return np.asarray(distance / np.hypot(spread, distance / 3))


def _by_feature(
    function: Callable[[Array, Any], Array], taken: Matrix, columns: Array, width: int
) -> Matrix:
    """Apply `function(values, positions in columns)` to the `taken` columns, in their places."""
    width = max(width, int(columns.max(initial=-1)) + 1)
    with np.errstate(over="ignore"):
        if sparse.issparse(taken):
            values = function(taken.data, taken.indices)
            scaled = csr(values, columns[taken.indices], taken.indptr, width)
        else:
            scaled = np.zeros((len(taken), width))
            scaled[:, columns] = function(taken, slice(None))
    check_values(scaled)
    return scaled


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
    return _fitted(columns, mean, np.where(high > low, np.sqrt(variance), 0))


def _fitted(columns: Array, offset: Array, spread: Array) -> Affine:
    varies = spread > 0
    return Affine(columns[varies], offset[varies], spread[varies])


def _distributions(X: Matrix, weights: Array | None, used: Array) -> Iterator[tuple[Array, Array]]:
    """Give each column's distinct values, and the share of the rows that has each."""
    weights = np.ones(X.shape[0]) if weights is None else weights
    by_column, total = take_columns(X, used)[0], weights.sum()
    by_column = sparse.csc_array(by_column) if sparse.issparse(X) else by_column
    for at in range(len(used)):
        if sparse.issparse(X):
            entries = slice(*by_column.indptr[at : at + 2])
            values, own = by_column.data[entries], weights[by_column.indices[entries]]
            if len(values) < len(weights):
                values, own = np.append(values, 0), np.append(own, max(0, total - own.sum()))
        else:
            values, own = by_column[:, at], weights
        distinct, position = np.unique(values, return_inverse=True)
        yield distinct, np.bincount(position, own) / total


def _quantiles(shares: Array, levels: Any) -> Array:
    """Find the positions of the quantiles among the distinct values."""
    return np.asarray(np.searchsorted(np.cumsum(shares)[:-1], np.asarray(levels) - 1e-12))


def _variance(values: Array, shares: Array) -> float:
    return float((shares @ (values - shares @ values) ** 2).sum())


def _is_flag(distinct: Array) -> bool:
    return bool(((distinct == 0) | (distinct == 1)).all())


def _fit_steps(X: Matrix, weights: Array | None) -> Steps:
    used = used_columns(X)
    # Empty columns stay too, so that 0/1 data keeps its shape, unless they are nearly all.
    used = np.arange(X.shape[1]) if X.shape[1] <= 10 * len(used) else used
    cuts = [_cuts(*each) for each in _distributions(X, weights, used)]
    return Steps(np.repeat(used, list(map(len, cuts))), np.concatenate([np.zeros(0), *cuts]))


def _cuts(distinct: Array, shares: Array) -> Array:
    """Place the cuts halfway between values. A feature with few values gets a cut in every gap."""
    if _is_flag(distinct):
        return np.array([0.5])
    below = np.arange(len(distinct) - 1)
    if len(distinct) > _BINS:
        below = np.unique(_quantiles(shares, np.arange(1, _BINS) / _BINS).clip(max=below[-1]))
    return np.asarray((distinct[below] + distinct[below + 1]) / 2)


def _fit_ramps(X: Matrix, weights: Array | None) -> Ramps:
    """Fit ramps that have unit variance together for each feature.

    0/1 features stay as they are.
    """
    used, ramps = used_columns(X), [np.zeros((4, 0))]
    for column, (distinct, shares) in zip(used, _distributions(X, weights, used), strict=True):
        knots = distinct
        if len(distinct) > _BINS:
            knots = np.unique(distinct[_quantiles(shares, np.linspace(0, 1, _BINS + 1))])
        low, high = knots[:-1], knots[1:]
        risen = (np.clip(distinct[:, None], low, high) - low) / (high - low)
        height = 1 if _is_flag(distinct) else (_variance(risen, shares) or 1) ** -0.5
        ramps.append(np.array(np.broadcast_arrays(column, low, high, height)))
    columns, *others = np.hstack(ramps)
    return Ramps(columns.astype(np.int64), *others)


def _fit_robust(X: Matrix, weights: Array | None) -> Robust:
    """Fit a scaling that gives each feature unit variance. 0/1 features stay as they are."""
    used, fits = used_columns(X), []
    for column, (distinct, shares) in zip(used, _distributions(X, weights, used), strict=True):
        low, median, high = distinct[_quantiles(shares, (0.25, 0.5, 0.75))]
        if len(distinct) > 1:
            # Where the quartiles are equal, the other values' usual distance serves.
            others = np.abs(distinct - median)[distinct != median]
            spread = (high - low) / _QUARTILES_APART or np.median(others)
            clipped = _clipped(distinct - median, spread)
            size = np.ptp(clipped) if _is_flag(distinct) else _variance(clipped, shares) ** 0.5
            fits.append((column, median, spread, 1 / (size or 1)))
    columns, *others = np.reshape(fits, (-1, 4)).T
    return Robust(columns.astype(np.int64), *others)


def _fit_blend(X: Matrix, weights: Array | None) -> Blend:
    """Give each feature its robust form and its ramps, each with half of its variance.

    Where one ramp spans all values, as for 0/1 features, that will do.
    """
    soft, ramps = _fit_robust(X, weights), _fit_ramps(X, weights)
    blended = ramps.columns[1:][np.diff(ramps.columns) == 0]
    is_kept = np.isin(soft.columns, blended) | ~np.isin(soft.columns, ramps.columns)
    of_soft = [each[is_kept] for each in (soft.columns, soft.median, soft.spread, soft.height)]
    of_ramps = ramps.columns, ramps.low, ramps.high - ramps.low, ramps.height
    columns, origin, width, height = map(np.append, of_soft, of_ramps)
    height[np.isin(columns, blended)] *= 0.5**0.5
    order = np.argsort(columns, kind="stable")
    return Blend(columns[order], origin[order], width[order], height[order], order < is_kept.sum())


def fit_scaler(X: Matrix, name: str, weights: Array | None = None) -> Scaler:
    """Fit the named scaling to the rows of X, whose `weights` are positive."""
    fits: dict[str, Callable[[Matrix, Array | None], Scaler]] = {
        "minmax": _fit_minmax,
        "maxabs": _fit_maxabs,
        "standard": _fit_standard,
        "robust": _fit_robust,
        "steps": _fit_steps,
        "ramps": _fit_ramps,
        "blend": _fit_blend,
        "l2": lambda X, weights: UnitLength(),
    }
    return fits[name](X, weights)


def restore_scaler(kind: str = "affine", **lists: Any) -> Scaler:
    """Rebuild a scaler from the result of `Scaler.plain`."""
    classes = Affine, Robust, Steps, Ramps, Blend, UnitLength
    kinds: dict[str, Any] = {each.kind: each for each in classes}
    types = {"columns": np.int64, "is_soft": bool}
    scaler: Scaler = kinds[kind](**{k: np.array(v, types.get(k, float)) for k, v in lists.items()})
    return scaler
