"""Turns each loss, with the rows' weights, into what LibSVM solves: a box and a kernel."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from typing import ClassVar

import numpy as np

from .._utils.arrays import Array, Sparse, entry_rows, slices
from .kernels.tables import Solver
from .merger import Solved
from .options import NoSolutionError, Options
from .weights import as_copies

# A smaller cost would move no value noticeably, and could make LibSVM go round in circles.
_NEGLIGIBLE = 1e-9
_LARGEST_RIDGE = 1e24  # LibSVM's cache is single precision, and blocks multiply this by 1e9


class Loss(ABC):
    """Holds some subproblems, whose `sides` are a matrix of subproblems by rows.

    `counts` has the same signs, and says how many times LibSVM gets each row.
    """

    has_ridge: ClassVar[bool]  # on the kernel's diagonal, for which LibSVM needs a table
    counts: Array

    def __init__(self, sides: Array, weights: Array | None, options: Options) -> None:
        self.counts, self._weights, self._options = sides, weights, options

    @abstractmethod
    def solve(self, solver: Solver, which: Array, counts: Array, costs: Array) -> Solved:
        """Solve subproblem `which[i]` on its rows `counts[i]`, with each side's C in `costs[i]`."""

    @abstractmethod
    def weights_in(self, subproblem: int, rows: Array) -> Array:
        """Give the weights that these rows have in a subproblem."""

    def held_back(self, coef: Sparse, costs: Array) -> int:
        """Count the subproblems in which a row could not be given its weight, and needed it."""
        return 0


class Hinge(Loss):
    """C times max(0, 1 - y f) is LibSVM's own loss, and a weight is so many copies of a row."""

    has_ridge = False

    def __init__(self, sides: Array, weights: Array | None, options: Options) -> None:
        super().__init__(sides, weights, options)
        self.counts, self._units = as_copies(sides, weights, same_unit=options.nu is not None)

    def solve(self, solver: Solver, which: Array, counts: Array, costs: Array) -> Solved:
        return solver(counts, costs * self._units[which], None)

    def weights_in(self, subproblem: int, rows: Array) -> Array:
        counts = self.counts[subproblem, rows]
        return np.asarray(np.abs(counts) * np.where(counts > 0, *self._units[subproblem]))

    def held_back(self, coef: Sparse, costs: Array) -> int:
        if self._weights is None:
            return 0
        at, rows, side = entry_rows(coef), coef.indices, (coef.data < 0).astype(int)
        copies, units = np.abs(self.counts[at, rows]), self._units[at, side]
        is_held = self._weights[rows] > (copies + 1) * units
        if self._options.nu is None:  # nu is a share of all weight, so there any cap matters
            is_held &= np.abs(coef.data) >= (1 - 1e-6) * copies * units * costs[at, side]
        return len(np.unique(at[is_held]))


class SquaredHinge(Loss):
    """C times max(0, 1 - y f)² is the hard margin, with 1 / (2 C) added to the kernel's diagonal.

    Each row has its own entry there, so any weight is exact.
    """

    has_ridge = True

    def solve(self, solver: Solver, which: Array, counts: Array, costs: Array) -> Solved:
        rows = counts.shape[1]
        weights = np.ones(rows) if self._weights is None else self._weights
        # With one C for all sides, the subproblems have one diagonal, and so can share a call.
        is_one_cost = (costs == costs[0, 0]).all()
        parts = []
        for run in slices(len(counts), len(counts) if is_one_cost else 1):
            own_costs = weights * np.where(counts[run.start] > 0, *costs[run.start])
            least = max(_NEGLIGIBLE * min(own_costs.max(), 1), 0.5 / _LARGEST_RIDGE)
            ridge = 0.5 / np.maximum(own_costs, least)
            # The optimum costs less than f = 0 does, which keeps each coefficient below this box.
            box = 2 * own_costs.max() * math.sqrt(rows)
            solved = solver(counts[run], np.full_like(costs[run], box), ridge)
            if np.abs(solved.coef.data).max(initial=0) >= box:
                raise NoSolutionError(
                    "the squared hinge has no optimum here, since the kernel is too far from "
                    "positive definite; lower C or gamma, or use the hinge"
                )
            parts.append(solved)
        return Solved.stacked(parts)

    def weights_in(self, subproblem: int, rows: Array) -> Array:
        return np.ones(len(rows)) if self._weights is None else self._weights[rows]


LOSSES: dict[str, type[Loss]] = {"hinge": Hinge, "squared_hinge": SquaredHinge}
