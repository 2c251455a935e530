"""Gives each subproblem its rows, its costs and its inner folds, and has it solved."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .._utils.arrays import Array
from .._utils.checks import warn
from .job import COST_FOLDS, PLATT_FOLDS, Job
from .kernels.tables import Solver, Source
from .merger import Solved
from .options import Options
from .probabilities import fit_sigmoid
from .strategies import row_counts
from .weights import HEAVIEST

_ROWS_TO_CHOOSE_COST = 10  # on each side; fewer say nothing about C


def solve(
    source: Source,
    groups: Array | None,
    jobs: list[Job],
    subproblems: Array,
    costs: Sequence[float],
    faults: Counter[str],
) -> list[list[Solved]]:
    """Solve each job at each C. The jobs differ only in their splits, so they share a solver."""
    first = jobs[0]
    sides = first.strategy.sides(first.signs, subproblems)
    if first.weights is not None:
        sides[:, ~np.array([job.weights for job in jobs]).any(axis=0)] = 0
    parts: list[list[list[Solved]]] = [[[] for _ in costs] for _ in jobs]
    with closing(source.solvers(sides, first.settings)) as solvers:
        for run, solver in solvers:
            for job, by_cost in zip(jobs, parts, strict=True):
                own = (
                    sides[run] if job.weights is None else np.where(job.weights > 0, sides[run], 0)
                )
                batch = _Batch(job, groups, subproblems[run], own, source, solver, faults)
                for C, solutions in zip(costs, by_cost, strict=True):
                    solutions.append(batch.solve(C))
    return [list(map(Solved.stacked, by_cost)) for by_cost in parts]


def warn_of_faults(faults: Counter[str], options: Options) -> None:
    if options.nu is not None and options.class_weight:
        warn("nu-SVC ignores label weights")
    if faults["capped"]:
        warn(
            f"LibSVM reached its iteration cap in {faults['capped']} subproblem(s), which are not "
            "solved in full; scale the features (scale='robust', --scale robust) or lower C"
        )
    if faults["heavy"]:
        warn(
            f"in {faults['heavy']} subproblem(s), rows with over {HEAVIEST} times the median "
            "weight count for less than that weight, and the model does not fit them; check "
            "their labels, or use loss='squared_hinge' (--loss), which takes any weight exactly"
        )


@dataclass(eq=False)
class _Batch:
    """Holds the subproblems of one job that share a solver."""

    job: Job
    groups: Array | None
    subproblems: Array
    sides: Array
    source: Source
    solver: Solver
    faults: Counter[str]

    def __post_init__(self) -> None:
        weights = self.job.weights
        self._weights = None if weights is None or np.isin(weights, (0, 1)).all() else weights
        self._loss = self.job.loss(self.sides, self._weights, self.job.options)

    def solve(self, C: float) -> Solved:
        strategy, costs = self.job.strategy, self._costs(C)
        solved = self._solve(np.arange(len(costs)), self._loss.counts, costs)
        coef, rho = solved.coef, solved.rho
        is_finite = np.isfinite(coef @ np.ones(coef.shape[1]) + rho)
        if not is_finite.all():
            pair = strategy.describe(self.subproblems[is_finite.argmin()], self.job.labels)
            raise ValueError(
                f"LibSVM found no finite solution for {pair}; with nu-SVC, equal rows on "
                "both sides cause that: raise nu or use C"
            )
        self.faults["heavy"] += self._loss.held_back(coef, costs)
        rho[np.diff(coef.indptr) == 0] *= strategy.certainty
        if not self.job.options.probability:
            return solved
        return solved._replace(sigmoids=np.array(list(map(self._sigmoid, range(len(rho)), costs))))

    def _solve(self, which: Array, counts: Array, costs: Array) -> Solved:
        solved = self._loss.solve(self.solver, which, counts, costs)
        self.faults["capped"] += solved.capped
        return solved

    def _costs(self, C: float) -> Array:
        """Give the C of both sides of each subproblem."""
        job = self.job
        if job.label_weights is None:
            counts = self._side_totals
            if not job.options.balances_by_weight:
                counts = np.column_stack([row_counts(self.sides == s, None) for s in (1, -1)])
            weights = counts.sum(axis=1, keepdims=True) / np.where(counts, 2 * counts, 1)
        else:
            sides = self.sides if self._weights is None else self.sides * self._weights
            weights = job.strategy.side_weights(
                job.label_weights, self.subproblems, sides, job.signs
            )
        if job.options.pair_C is None:
            return np.asarray(job.cost(C) * weights)
        candidates = [job.cost(each) for each in dict.fromkeys([C, *job.options.pair_C])]
        return np.array([self._best(at, np.outer(candidates, w)) for at, w in enumerate(weights)])

    @cached_property
    def _side_totals(self) -> Array:
        return np.column_stack([row_counts(self.sides == s, self._weights) for s in (1, -1)])

    def _best(self, at: int, candidates: Array) -> Array:
        """Choose the candidate with the fewest weighted errors. Of equal ones, the first wins."""
        rows = min((self.sides[at] == side).sum() for side in (1, -1))
        if max(rows, self._side_totals[at].min()) < _ROWS_TO_CHOOSE_COST:
            return np.asarray(candidates[0])
        values, positive, weights = self._inner_test(at, candidates, COST_FOLDS)
        wrong = (values > 0) != positive
        errors = np.column_stack([wrong[:, side] @ weights[side] for side in (positive, ~positive)])
        return np.asarray(candidates[(errors @ candidates[0]).argmin()])

    def _sigmoid(self, at: int, cost: Array) -> tuple[float, float]:
        values, positive, weights = self._inner_test(at, cost[None], PLATT_FOLDS)
        return fit_sigmoid(np.nan_to_num(values[0], posinf=0, neginf=0), positive, weights)

    def _inner_test(self, at: int, costs: Array, folds: int) -> tuple[Array, Array, Array]:
        """Give the cross-validated values at each cost, the positive rows, and the weights."""
        counts = self._loss.counts[at]
        rows = np.flatnonzero(counts)
        positive = counts[rows] > 0
        rng = np.random.default_rng([self.job.options.seed, self.subproblems[at]])
        groups = rows if self.groups is None else self.groups[rows]
        fold_of = _binary_folds(positive, groups, folds, rng)
        training = np.tile(counts, (folds, 1))
        training[fold_of, rows] = 0
        training = np.tile(training, (len(costs), 1))
        solved = self._solve(np.full(len(training), at), training, np.repeat(costs, folds, axis=0))
        values = self.source.values(solved.coef, solved.rho, rows).reshape(len(costs), folds, -1)
        return values[:, fold_of, np.arange(len(rows))], positive, self._loss.weights_in(at, rows)


def _binary_folds(positive: Array, groups: Array, count: int, rng: np.random.Generator) -> Array:
    """Deal out whole groups of rows, so that both sides are spread evenly."""
    members = np.unique(groups, return_inverse=True)[1]
    share = np.bincount(members, positive) / np.bincount(members) if len(members) else members
    fold_of = np.empty(len(share), dtype=int)
    fold_of[np.lexsort((rng.random(len(share)), share))] = np.arange(len(share)) % count
    return fold_of[members]
