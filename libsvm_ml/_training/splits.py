"""Training and test rows, and the features as the training rows alone prepare them."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from .._base import Array, Matrix
from .._data import Problem, Scaler, fit_scaler


@dataclass(frozen=True, eq=False)
class Split:
    train: Array
    test: Array

    @property
    def fits(self) -> float:
        """About what it costs, in fits on all rows."""
        return (len(self.train) / (len(self.train) + len(self.test))) ** 2


@dataclass(frozen=True)
class Preparation:
    scale: str | None
    rows: bytes | None = None  # that scaling and missing values are fitted on; by default all

    @classmethod
    def of(cls, problem: Problem, scale: str | None, split: Split | None) -> Preparation:
        if split is None or not (scale or problem.has_missing):
            return cls(scale)
        return cls(scale, split.train.astype(np.int64).tobytes())

    def apply(self, problem: Problem) -> tuple[Matrix, Scaler | None]:
        X = fitted = problem.X
        if self.rows is not None:
            rows = np.frombuffer(self.rows, np.int64)
            X = problem.imputed_from(rows)
            fitted = X[rows]
        scaler = fit_scaler(fitted, self.scale) if self.scale else None
        return (scaler.apply(X) if scaler else X), scaler
