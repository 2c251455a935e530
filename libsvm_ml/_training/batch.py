"""Subproblems that share a solver, with their costs and their inner folds."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from .._base import Array, number_list
from .._data import Problem
from .._libsvm import Solved
from .._model import fit_sigmoid
from .jobs import Job
from .sources.source import Solver, Source

_PLATT_FOLDS = 5
_COST_FOLDS = 3
_ROWS_TO_CHOOSE_COST = 10  # on each side; fewer say nothing about C


@dataclass(eq=False, kw_only=True)
class Batch:
    job: Job
    problem: Problem
    subproblems: Array
    sides: Array
    source: Source
    solver: Solver
    capped: int = 0  # solves that reached LibSVM's iteration cap

    def solve(self, costs: Array) -> Solved:
        solved = self._solve(self.sides, costs)
        coef = solved.coef
        for at in np.flatnonzero(~np.isfinite(coef @ np.ones(coef.shape[1]) + solved.rho)):
            pair = self.job.strategy.describe(self.subproblems[at], self.job.labels(self.problem))
            raise ValueError(
                f"LibSVM found no finite solution for {pair}; with nu-SVC, equal rows on "
                "both sides cause that: raise nu or use C"
            )
        return solved

    def costs(self, C: float) -> Array:
        """Subproblems x 2: the C of each side."""
        job = self.job
        if job.label_weights is None:
            counts = np.column_stack([(self.sides == side).sum(axis=1) for side in (1, -1)])
            weights = counts.sum(axis=1, keepdims=True) / np.maximum(2 * counts, 1)
        else:
            signs = job.signs(self.problem)
            weights = job.strategy.side_weights(
                job.label_weights, self.subproblems, self.sides, signs
            )
        if job.options.pair_C is None:
            return np.asarray(C * weights)
        candidates = [C, *(c for c in number_list("pair_C", job.options.pair_C) if c != C)]
        return np.array([self._best(at, np.outer(candidates, w)) for at, w in enumerate(weights)])

    def sigmoid(self, at: int, cost: Array) -> tuple[float, float]:
        values, positive = self._held_out(at, cost[None], _PLATT_FOLDS)
        return fit_sigmoid(np.nan_to_num(values[0], posinf=0, neginf=0), positive)

    def _solve(self, sides: Array, costs: Array) -> Solved:
        solved = self.solver(sides, costs)
        self.capped += solved.capped
        return solved

    def _best(self, at: int, candidates: Array) -> Array:
        """The candidate with the fewest weighted errors; of equals, the first."""
        if min((self.sides[at] == side).sum() for side in (1, -1)) < _ROWS_TO_CHOOSE_COST:
            return np.asarray(candidates[0])
        values, positive = self._held_out(at, candidates, _COST_FOLDS)
        wrong = (values > 0) != positive
        errors = np.column_stack([wrong[:, positive].sum(axis=1), wrong[:, ~positive].sum(axis=1)])
        return np.asarray(candidates[(errors @ candidates[0]).argmin()])

    def _held_out(self, at: int, costs: Array, folds: int) -> tuple[Array, Array]:
        """Costs x rows of cross-validated values within one subproblem, and which rows are +1."""
        rows = np.flatnonzero(self.sides[at])
        positive = self.sides[at, rows] > 0
        rng = np.random.default_rng([self.job.options.seed, self.subproblems[at]])
        fold_of = np.empty(len(rows), dtype=int)  # which share out both sides evenly
        fold_of[np.lexsort((rng.random(len(rows)), positive))] = np.arange(len(rows)) % folds
        sides = np.tile(self.sides[at], (folds, 1))
        sides[fold_of, rows] = 0
        solved = self._solve(np.tile(sides, (len(costs), 1)), np.repeat(costs, folds, axis=0))
        values = self.source.values(solved.coef, solved.rho, rows).reshape(len(costs), folds, -1)
        return values[:, fold_of, np.arange(len(rows))], positive
