"""Trained binary classifiers, and their values as matrix products."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .arrays import Array, Matrix, Sparse, csr, dense, density, entry_rows, slices
from .decomposition import Plan, Teller
from .kernels import DENSE_ABOVE, Frame, Kernel, Lookup, Points, Rows
from .voting import Tally, pair_index

_SLAB = 2048  # machines evaluated at once
_SMALL = 2**23  # entries of a matrix that may be made dense without a thought


@dataclass(frozen=True, eq=False)
class Machines:
    """Machine m's value is sum(coef[m, s] * kernel(x, vectors[vector_of[s]])) - rho[m].

    A slot s is a training row or, in a loaded model, a line of the file.
    """

    coef: Sparse
    rho: Array
    sigmoids: Array | None  # machines x (A, B)
    vectors: Matrix  # distinct; under a precomputed kernel, one column of serial numbers
    vector_of: Array
    slots_are_rows: bool


class Predictor:
    """Evaluates machines on one batch of rows."""

    def __init__(self, plan: Plan, machines: Machines, kernel: Kernel, base: int) -> None:
        self._plan, self._machines, self._kernel = plan, machines, kernel
        self._frame = (
            Lookup(dense(machines.vectors).ravel(), base)
            if kernel.name == "precomputed"
            else Frame(machines.vectors, kernel.name)
        )
        self._vectors = vectors = self._frame.reference
        width = len(self._frame.columns)
        # A linear machine is one weight vector, unless those would outgrow what they replace.
        self._collapsed = kernel.name == "linear" and len(plan) * width <= max(
            _SMALL, machines.coef.nnz
        )
        parts = slices(plan.duels, _SLAB)
        parts += [slice(plan.duels, len(plan))] if len(plan) > plan.duels or not parts else []
        constant = np.diff(machines.coef.indptr) == 0
        self._slabs = [
            (part, self._weights(part), Teller(plan, np.r_[part], constant[part])) for part in parts
        ]
        # How many numbers one row needs at a time.
        self.row_size = max(1, len(vectors), width * isinstance(vectors, Points), plan.labels)
        self.row_size = max(self.row_size, min(plan.duels, _SLAB))

    def values(self, X: Matrix, first: int = 0) -> Array:
        """Machines x rows, from the `first` machine on, which is 0 or follows the duels."""
        inputs = self._inputs(X)
        slabs = [slab for slab in self._slabs if slab[0].start >= first]
        return np.vstack([self._apply(part, weights, inputs) for part, weights, _ in slabs])

    def tally(self, X: Matrix, split_ties: bool) -> Tally:
        inputs = self._inputs(X)
        tallies = (
            teller.count(self._apply(part, weights, inputs), split_ties)
            for part, weights, teller in self._slabs
        )
        return sum(tallies, next(tallies))

    def tally_of(self, values: Array, split_ties: bool) -> Tally:
        tallies = (teller.count(values[part], split_ties) for part, _, teller in self._slabs)
        return sum(tallies, next(tallies))

    def walk_tree(self, X: Matrix) -> Array:
        """Each row's class. A node sees only the rows that all earlier nodes turned down."""
        rows = self._frame.place(X)
        answer = np.full(len(rows), self._plan.labels - 1)
        undecided = np.arange(len(rows))
        for node, rho in enumerate(self._machines.rho):
            entries = slice(*self._coef.indptr[node : node + 2])
            if self._collapsed:
                values = self._features(rows).T @ self._slabs[0][1][node]
            else:
                vectors = self._vectors[self._coef.indices[entries]]
                values = self._coef.data[entries] @ self._kernel.between(vectors, rows)
            yes = _finite(values) > rho
            answer[undecided[yes]] = node
            undecided, rows = undecided[~yes], rows[np.flatnonzero(~yes)]
            if not len(undecided):
                break
        return answer

    def walk_dag(self, X: Matrix) -> Array:
        """Each row's class, after the first and last candidate have duelled k - 1 times."""
        inputs = self._kernel.between(self._vectors, self._frame.place(X))
        count, classes = inputs.shape[1], self._plan.labels
        low, high = np.zeros(count, dtype=int), np.full(count, classes - 1)
        for _ in range(classes - 1):
            duels = pair_index(low, high, classes)
            coef = self._coef[duels]
            rows = entry_rows(coef)
            values = np.bincount(rows, coef.data * inputs[coef.indices, rows], count)
            first_wins = _finite(values) > self._machines.rho[duels]
            low, high = low + ~first_wins, high - first_wins
        return low

    @cached_property
    def _coef(self) -> Sparse:
        return self._by_vector(slice(0, len(self._plan)))

    def _by_vector(self, part: slice) -> Sparse:
        coef, starts = self._machines.coef, self._machines.coef.indptr[part.start : part.stop + 1]
        entries = slice(starts[0], starts[-1])
        columns = self._machines.vector_of[coef.indices[entries]]
        return csr(coef.data[entries], columns, starts - starts[0], len(self._vectors))

    def _weights(self, part: slice) -> Matrix:
        coef = self._by_vector(part)
        if self._collapsed:
            return np.asfortranarray(dense(coef @ self._features(self._vectors).T))
        affordable = part.start >= self._plan.duels or len(self._plan) * coef.shape[1] <= _SMALL
        return coef.toarray() if affordable and density(coef) > DENSE_ABOVE else coef

    def _inputs(self, X: Matrix) -> Matrix:
        rows = self._frame.place(X)
        return (
            self._features(rows) if self._collapsed else self._kernel.between(self._vectors, rows)
        )

    def _apply(self, part: slice, weights: Matrix, inputs: Matrix) -> Array:
        with np.errstate(over="ignore", invalid="ignore"):
            values = weights @ inputs
        values -= self._machines.rho[part, None]
        return _finite(values)

    @staticmethod
    def _features(rows: Rows) -> Matrix:
        assert isinstance(rows, Points)
        return rows.rows.T


def _finite(values: Array) -> Array:
    if not np.isfinite(values).all():
        raise ValueError("the kernel overflows on these rows; scale them like the training rows")
    return values
