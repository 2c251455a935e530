"""The solved subproblems."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from .._base import Array, Matrix, Sparse


class Solutions(NamedTuple):
    """Of some subproblems, as a worker returns them."""

    subproblems: Array
    coef: Sparse  # subproblems x training rows
    rho: Array
    sigmoids: Array | None


@dataclass(frozen=True, eq=False, kw_only=True)
class DecisionFunctions:
    """Subproblem m's value is sum(coef[m, s] * kernel(x, vectors[vector_of[s]])) - rho[m].

    A slot s is a training row or, in a loaded model, a line of the file.
    """

    coef: Sparse
    rho: Array
    sigmoids: Array | None  # subproblems x (A, B)
    vectors: Matrix  # distinct, as `Kernel.vectors` gives them
    vector_of: Array
    slots_are_rows: bool

    @property
    def constant(self) -> Array:
        """Which subproblems had rows on one side at most."""
        return np.asarray(np.diff(self.coef.indptr) == 0)

    def lowered(self, by: Array, first: int) -> DecisionFunctions:
        """The trained ones from the `first` on give lower values, but the same probabilities."""
        shift = np.zeros(len(self.rho))
        shift[first:] = by
        shift[self.constant] = 0
        sigmoids = self.sigmoids
        if sigmoids is not None:
            sigmoids = np.column_stack([sigmoids[:, 0], sigmoids[:, 1] + sigmoids[:, 0] * shift])
        return replace(self, rho=self.rho + shift, sigmoids=sigmoids)
