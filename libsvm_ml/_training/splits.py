"""Training and test rows, and the features as the training rows alone prepare them."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from .._base import Array, Matrix, Options, weighted_rows
from .._data import Problem, Scaler, fit_scaler
from .._kernels import kernel_named


@dataclass(frozen=True, eq=False)
class Split:
    train: Array
    test: Array

    @property
    def fits(self) -> float:
        """About what it costs, in fits on all rows."""
        return (len(self.train) / (len(self.train) + len(self.test))) ** 2


def training_weights(problem: Problem, split: Split | None) -> Array | None:
    """0 for a row that is left out. None if all are 1."""
    if split is None:
        return problem.weights
    counts = np.bincount(split.train, minlength=len(problem))
    return np.asarray(counts * (1.0 if problem.weights is None else problem.weights))


@dataclass(frozen=True, eq=False)
class Features:
    X: Matrix
    scaler: Scaler | None = None
    omitted: Matrix | None = None  # one row: the shift that sparse rows were spared


@dataclass(frozen=True)
class Preparation:
    scale: str | None
    may_omit_shift: bool
    weights: bytes | None = None  # of the rows, for scaling and encoding; by default their own

    @classmethod
    def of(cls, problem: Problem, options: Options, split: Split | None = None) -> Preparation:
        kernel = kernel_named(options.kernel)
        if options.scale:
            kernel.require_features("scaling needs features")
        whole = cls(options.scale, kernel.ignores_shifts)
        weights = training_weights(problem, split)
        if (
            split is None
            or weights is None
            or (not options.scale and problem.encodes_alike(weights))
        ):
            return whole
        return replace(whole, weights=weights.tobytes())

    def apply(self, problem: Problem) -> Features:
        X, weights = problem.X, problem.weights
        if self.weights is not None:
            weights = np.frombuffer(self.weights)
            X = problem.encoded_from(weights)[0]
        if not self.scale:
            return Features(X)
        fitted, weights = weighted_rows(X, weights)
        full = fit_scaler(fitted, self.scale, weights)
        used = full.keeping_zeros(fitted) if self.may_omit_shift else full
        if used is full:
            return Features(full.apply(X), full)
        origin = sparse.csr_array((1, X.shape[1]))
        difference = sparse.vstack([full.apply(origin), -used.apply(origin)], format="coo")
        omitted = sparse.coo_array(
            (difference.data, (0 * difference.row, difference.col)), origin.shape
        )
        return Features(used.apply(X), used, omitted.tocsr())
