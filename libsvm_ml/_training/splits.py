"""Training and test rows, and the features as the training rows alone prepare them."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from .._base import Array, Matrix, Options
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


@dataclass(frozen=True, eq=False)
class Features:
    X: Matrix
    scaler: Scaler | None = None
    omitted: Matrix | None = None  # one row: the shift that sparse rows were spared


@dataclass(frozen=True)
class Preparation:
    scale: str | None
    may_omit_shift: bool
    rows: bytes | None = None  # that scaling and missing values are fitted on; by default all

    @classmethod
    def of(cls, problem: Problem, options: Options, split: Split | None = None) -> Preparation:
        kernel = kernel_named(options.kernel)
        if options.scale:
            kernel.require_features("scaling needs features")
        whole = cls(options.scale, kernel.ignores_shifts)
        if split is None or (not options.scale and problem.encodes_alike(split.train)):
            return whole
        return replace(whole, rows=split.train.astype(np.int64).tobytes())

    def apply(self, problem: Problem) -> Features:
        X = fitted = problem.X
        if self.rows is not None:
            rows = np.frombuffer(self.rows, np.int64)
            X = problem.encoded_from(rows)
            fitted = X[rows]
        if not self.scale:
            return Features(X)
        full = fit_scaler(fitted, self.scale)
        used = full.keeping_zeros(fitted) if self.may_omit_shift else full
        if used is full:
            return Features(full.apply(X), full)
        origin = sparse.csr_array((1, X.shape[1]))
        difference = sparse.vstack([full.apply(origin), -used.apply(origin)], format="coo")
        omitted = sparse.coo_array(
            (difference.data, (0 * difference.row, difference.col)), origin.shape
        )
        return Features(used.apply(X), used, omitted.tocsr())
