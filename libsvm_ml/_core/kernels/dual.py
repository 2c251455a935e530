"""Holds the dual problem of one subproblem, and has LibSVM solve one block of it."""

from __future__ import annotations

import math

import numpy as np

from ..._utils.arrays import Array, dense
from ..libsvm import KernelTable, Settings, train_binary
from ..merger import Solved

EXTRA_ROWS = 3  # the anchor, the counterweight and the ballast
_AT_BOUND = 1 - 1e-12  # the coefficients of a row's copies add up with rounding
# A block's coefficients may grow by this factor at most, which gives an infinite C a scale.
_LARGEST_GROWTH = 1e5


class Dual:
    """Holds some rows of a subproblem with their coefficients, which are LibSVM's y * alpha.

    A row's pull is its side minus its decision value without rho. The solution is optimal when no
    row that may rise has a stronger pull than any row that may fall.
    """

    def __init__(self, rows: Array, sides: Array, copies: Array, costs: Array) -> None:
        """Start from zero. A row without copies takes no part; `costs` has each side's C."""
        self.rows, self.sides, self.copies, self.costs = rows, sides, copies, costs
        self.highest = np.where(sides > 0, copies * costs[0], 0)
        self.lowest = np.where(sides < 0, -(copies * costs[1]), 0)
        self.coef, self.pull = np.zeros(len(rows)), sides.copy()
        self.may_rise, self.may_fall = self.highest > 0, self.lowest < 0
        self.total = 0.0  # what these coefficients must add up to

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, some: Array) -> Dual:
        """Copy a part, whose solution will leave the sum of all coefficients at `total`."""
        part = Dual(self.rows[some], self.sides[some], self.copies[some], self.costs)
        part.move(slice(None), self.coef[some])
        part.pull = self.pull[some]
        part.total = self.total - self.coef.sum() + part.coef.sum()
        return part

    def move(self, some: Array | slice, coef: Array) -> tuple[Array, Array]:
        """Set some coefficients. Give the training rows that changed, and by how much."""
        change = coef - self.coef[some]
        self.coef[some] = coef
        self.may_rise[some] = coef < _AT_BOUND * self.highest[some]
        self.may_fall[some] = coef > _AT_BOUND * self.lowest[some]
        return self.rows[some][change != 0], change[change != 0]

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

    def most_urgent(self, count: int, taken: Array, rng: np.random.Generator | None) -> Array:
        """Choose up to `count` rows beside the `taken` ones: the worst violators of each direction.

        Far from the solution the worst are all alike, so with `rng` chance has a say.
        """
        is_open = np.ones(len(self), dtype=bool)
        is_open[taken] = False
        level = 0.0 if rng is None else self.level()
        chosen, half = [], count // 2
        for direction, may_move in ((1, self.may_rise), (-1, self.may_fall)):
            candidates = np.flatnonzero(may_move & is_open)
            if len(candidates) > half:
                violation = direction * (self.pull[candidates] - level)
                if rng is not None:
                    violation *= np.where(violation > 0, rng.random(len(candidates)), 1)
                candidates = candidates[np.argpartition(-violation, half)[:half]]
            is_open[candidates] = False
            chosen.append(candidates)
        return np.concatenate(chosen)


def room_for_block(rows: int) -> Array:
    """Make the matrix that `solve_block` takes. A table has an even number of rows."""
    size = rows + EXTRA_ROWS + (rows + EXTRA_ROWS) % 2
    return np.zeros((size, size), dtype=np.float32)


def solve_block(
    block: Dual, matrix: Array, level: float, settings: Settings
) -> tuple[Array, Solved]:
    """Have LibSVM solve a block while all other rows rest, and give its new coefficients.

    `matrix` has the block's kernel values in its corner. `svm_train` takes no linear term, and no
    sum other than 0, so three extra rows carry those.
    """
    count = len(block)
    # LibSVM's first step takes the last row of each side, so those two come last.
    ballast, anchor, counterweight = count, count + 1, count + 2
    kernel_values = matrix[:count, :count]
    largest_value = max(float(kernel_values.diagonal().max()), 1e-30)
    reach = _LARGEST_GROWTH * max(np.abs(block.coef).max(), abs(block.total), 1 / largest_value)
    costs = block.costs.clip(max=reach)

    # The ballast takes the load that keeps the sum at 0, and a steep parabola pins it there.
    load = -block.total - (costs[0] - costs[1])
    side = 1 if load > 0 else -1
    copies = int(1.02 * abs(load) / costs[0 if side > 0 else 1]) + 1
    stiffness = np.float32(min(1e10 * settings.tol, 1e8) / costs.min())
    matrix[ballast, ballast] = stiffness

    # The anchor adds to each row's value what the resting rows add. LibSVM keeps kernel values in
    # single precision, so the counterweight adds the digits that the anchor loses.
    added = np.zeros(len(matrix))
    own_values = np.einsum("ij,j->i", kernel_values, block.coef, dtype=np.float64)
    added[:count] = block.sides - block.pull - own_values
    added[ballast] = side - level - float(stiffness) * load
    matrix[anchor] = matrix[:, anchor] = added / costs[0]
    lost = added - costs[0] * matrix[anchor].astype(np.float64)
    matrix[counterweight] = matrix[:, counterweight] = -lost / costs[1]
    # A hugely negative diagonal sends both to their bounds at once, and holds them there.
    strongest = max(1.0, largest_value * costs.max(), np.abs(added[:count]).max())
    strongest = max(strongest, abs(added[ballast]) * copies)
    matrix[anchor, anchor] = matrix[counterweight, counterweight] = -1e9 * strongest / costs.min()

    places = np.arange(len(matrix))
    table = KernelTable(places, len(matrix))
    table.write(0, 0, matrix)
    table.finish(places, matrix.diagonal())
    counts = np.zeros((1, len(matrix)), dtype=np.int32)
    counts[0, : count + EXTRA_ROWS] = np.append(block.sides * block.copies, [side * copies, 1, -1])
    solved = train_binary(table, counts, costs[None], settings)
    coef = dense(solved.coef)[0]
    if coef[anchor] != costs[0] or coef[counterweight] != -costs[1]:
        raise RuntimeError("this version of LibSVM does not keep a block's anchor at its bound")
    return coef[:count], solved
