"""Subproblems that share a solver, with their costs and their inner folds."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from .._base import Array
from .._data import Problem
from .._libsvm import Solved
from .._model import fit_sigmoid
from .._strategies import row_counts
from .copies import Copies, as_copies
from .jobs import Job
from .sources.source import Solver, Source

_PLATT_FOLDS = 5
_COST_FOLDS = 3
_ROWS_TO_CHOOSE_COST = 10  # on each side; fewer say nothing about C


@dataclass
class Faults:
    """What the user is to be warned of."""

    capped: int = 0  # solves that reached LibSVM's iteration cap
    rounding: float = 0.0  # as in `Copies`

    def add(self, other: Faults) -> None:
        self.capped, self.rounding = self.capped + other.capped, max(self.rounding, other.rounding)


class _InnerTest(NamedTuple):
    """Cross-validated values within one subproblem."""

    values: Array  # costs x observations
    positive: Array
    weights: Array


@dataclass(eq=False, kw_only=True)
class Batch:
    job: Job
    problem: Problem
    subproblems: Array
    sides: Array
    source: Source
    solver: Solver
    faults: Faults

    def solve(self, costs: Array) -> Solved:
        solved = self._solve(self._copies.counts, costs * self._copies.units)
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
            counts = self._side_totals
            weights = counts.sum(axis=1, keepdims=True) / np.where(counts, 2 * counts, 1)
        else:
            sides = self.sides if job.weights is None else self.sides * job.weights
            signs = job.signs(self.problem)
            weights = job.strategy.side_weights(job.label_weights, self.subproblems, sides, signs)
        if job.options.pair_C is None:
            return np.asarray(C * weights)
        candidates = [C, *(c for c in job.options.pair_C if c != C)]
        return np.array([self._best(at, np.outer(candidates, w)) for at, w in enumerate(weights)])

    def sigmoid(self, at: int, cost: Array) -> tuple[float, float]:
        values, positive, weights = self._inner_test(at, cost[None], _PLATT_FOLDS)
        return fit_sigmoid(np.nan_to_num(values[0], posinf=0, neginf=0), positive, weights)

    @cached_property
    def _copies(self) -> Copies:
        copies = as_copies(self.sides, self.job.weights, same_unit=self.job.options.nu is not None)
        self.faults.add(Faults(rounding=copies.rounding))
        return copies

    @cached_property
    def _side_totals(self) -> Array:
        return np.column_stack([row_counts(self.sides == s, self.job.weights) for s in (1, -1)])

    def _solve(self, counts: Array, costs: Array) -> Solved:
        solved = self.solver(counts, costs)
        self.faults.add(Faults(capped=solved.capped))
        return solved

    def _best(self, at: int, candidates: Array) -> Array:
        """The candidate with the fewest weighted errors; of equals, the first."""
        rows = min((self.sides[at] == side).sum() for side in (1, -1))
        if max(rows, self._side_totals[at].min()) < _ROWS_TO_CHOOSE_COST:
            return np.asarray(candidates[0])
        values, positive, weights = self._inner_test(at, candidates, _COST_FOLDS)
        wrong = (values > 0) != positive
        errors = np.column_stack([wrong @ (weights * positive), wrong @ (weights * ~positive)])
        return np.asarray(candidates[(errors @ candidates[0]).argmin()])

    def _inner_test(self, at: int, costs: Array, folds: int) -> _InnerTest:
        """A row that counts m times is m observations, as if it stood m times in the data."""
        counts, units, order = self._copies.counts[at], self._copies.units[at], self.problem.order
        own = np.flatnonzero(counts) if order is None else order[counts[order] != 0]
        are_counts = self.job.weights is None or ((units == 1).all() and not self._copies.rounding)
        position = np.repeat(np.arange(len(own)), np.abs(counts[own]) if are_counts else 1)
        rows = own[position]
        positive, copies = counts[rows] > 0, np.sign(counts[rows]) if are_counts else counts[rows]

        rng = np.random.default_rng([self.job.options.seed, self.subproblems[at]])
        groups = self.problem.groups
        fold_of = _binary_folds(positive, None if groups is None else groups[rows], folds, rng)
        training = np.tile(counts, (folds, 1))
        np.subtract.at(training, (fold_of, rows), copies)
        solved = self._solve(
            np.tile(training, (len(costs), 1)), np.repeat(costs * units, folds, axis=0)
        )
        values = self.source.values(solved.coef, solved.rho, own).reshape(len(costs), folds, -1)
        weights = np.abs(copies) * np.where(positive, *units)
        return _InnerTest(values[:, fold_of, position], positive, weights)


def _binary_folds(
    positive: Array, groups: Array | None, count: int, rng: np.random.Generator
) -> Array:
    """Deal out the observations, or their whole groups, so that both sides are spread evenly."""
    members = (
        np.arange(len(positive)) if groups is None else np.unique(groups, return_inverse=True)[1]
    )
    share = np.bincount(members, positive) / np.bincount(members) if len(members) else members
    fold_of = np.empty(len(share), dtype=int)
    fold_of[np.lexsort((rng.random(len(share)), share))] = np.arange(len(share)) % count
    return fold_of[members]
