"""Holds the dual problem of one subproblem."""

from __future__ import annotations

import math

import numpy as np

from ..._utils.arrays import Array


class Dual:
    """Holds some rows of a subproblem with their coefficients, which are LibSVM's y * alpha.

    A row's pull is its side minus its decision value without rho, and minus any ridge times its
    coefficient. The solution is optimal when no row that may rise has a stronger pull than any row
    that may fall.
    """

    def __init__(
        self, rows: Array, sides: Array, copies: Array, costs: Array, ridge: Array | None = None
    ) -> None:
        """Start from zero. A row without copies takes no part; `costs` has each side's C."""
        self.rows, self.sides, self.copies, self.costs = rows, sides, copies, costs
        self.ridge = ridge
        self.highest = np.where(sides > 0, copies * costs[0], 0)
        self.lowest = np.where(sides < 0, -(copies * costs[1]), 0)
        self.coef, self.pull = np.zeros(len(rows)), sides.copy()
        self.may_rise, self.may_fall = self.highest > 0, self.lowest < 0
        self.total = 0.0  # what these coefficients must add up to

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, some: Array) -> Dual:
        """Copy a part, whose solution will leave the sum of all coefficients at `total`."""
        ridge = None if self.ridge is None else self.ridge[some]
        part = Dual(self.rows[some], self.sides[some], self.copies[some], self.costs, ridge)
        part.move(slice(None), self.coef[some])
        part.pull = self.pull[some]
        part.total = self.total - self.coef.sum() + part.coef.sum()
        return part

    def move(self, some: Array | slice, coef: Array) -> tuple[Array, Array]:
        """Set some coefficients. Give the training rows that changed, and by how much.

        The caller takes the kernel's part of that change off the pulls.
        """
        change = coef - self.coef[some]
        self.coef[some] = coef
        if self.ridge is not None:
            self.pull[some] -= self.ridge[some] * change
        self.may_rise[some] = coef < self.highest[some]
        self.may_fall[some] = coef > self.lowest[some]
        return self.rows[some][change != 0], change[change != 0]

    def within_bounds(self, coef: Array, scale: float = 0) -> Array:
        """Put coefficients onto a bound that they miss only by rounding, as on this scale."""
        scales = scale if self.ridge is None else np.minimum(scale, 1 / self.ridge)
        rounding = 1e-12 * (scales + np.abs(self.coef))
        coef = np.where(coef < self.lowest + rounding, self.lowest, coef)
        return np.where(coef > self.highest - rounding, self.highest, coef)

    def aims(self) -> Array:
        """Give the decision values at which the rows would have no pull."""
        return self.sides if self.ridge is None else self.sides - self.ridge * self.coef

    @property
    def least_cost(self) -> float:
        if self.ridge is None:
            return float(self.costs.min())
        return float(0.5 / np.median(self.ridge[self.copies > 0]))

    @property
    def is_free(self) -> Array:
        return np.asarray(self.may_rise & self.may_fall)

    def extremes(self, errors: Array | None = None) -> tuple[float, float]:
        """Give the strongest pull that may rise, and the weakest that may fall."""
        high = self.pull if errors is None else self.pull + errors
        low = self.pull if errors is None else self.pull - errors
        top = high.compress(self.may_rise).max(initial=-np.inf)
        return float(top), float(low.compress(self.may_fall).min(initial=np.inf))

    def gap(self, errors: Array | None = None) -> float:
        """Give what LibSVM's stopping rule compares with its tolerance, for pulls so far off."""
        top, bottom = self.extremes(errors)
        return top - bottom

    def level(self) -> float:
        """Give the pull at which rows are in balance. This is how LibSVM finds minus rho."""
        of_free_rows = self.pull.compress(self.is_free)
        if len(of_free_rows):
            return float(of_free_rows.mean())
        return float(np.mean([each for each in self.extremes() if math.isfinite(each)] or [0]))

    def objective(self) -> float:
        return float(self.coef @ (self.sides + self.pull) / 2)

    def most_urgent(self, count: int, taken: Array) -> Array:
        """Choose the worst violators of each direction, beside the `taken` rows."""
        is_open = np.ones(len(self), dtype=bool)
        is_open[taken] = False
        chosen, half = [], count // 2
        for direction, may_move in ((1, self.may_rise), (-1, self.may_fall)):
            candidates = np.flatnonzero(may_move & is_open)
            if len(candidates) > half:
                violation = direction * self.pull[candidates]
                candidates = candidates[np.argpartition(-violation, half)[:half]]
            is_open[candidates] = False
            chosen.append(candidates)
        return np.concatenate(chosen)
