"""What every source of kernel values offers."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Generator
from contextlib import closing
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np

from ..._base import Array, Sparse, narrowed, slices
from ..._kernels import Kernel, Rows
from ..._libsvm import Settings, Solved
from ..._runtime import Crew
from .screens import ComputedScreen, Screen

# Solves each row of `sides` with the same row of `costs`.
Solver: TypeAlias = Callable[[Array, Array], Solved]
Solvers: TypeAlias = Generator[tuple[slice, Solver], None, None]


def runs(alone: Array) -> list[slice]:
    """Each subproblem that is to be `alone`, and the runs of others between them."""
    starts = [0, *(np.flatnonzero(alone[1:] | alone[:-1]) + 1).tolist(), len(alone)]
    return list(map(slice, starts, starts[1:]))


@dataclass(frozen=True, kw_only=True)
class Budget:
    """What one process may use. Results must not depend on `threads`, so no choice may."""

    nbytes: float
    threads: int

    def less(self, nbytes: float) -> Budget:
        return replace(self, nbytes=self.nbytes - nbytes)


class Source(ABC):
    def __init__(self, rows: Rows, kernel: Kernel, budget: Budget) -> None:
        self.rows, self.kernel, self.budget = rows, kernel, budget
        self.crew = Crew(budget.threads)
        self.most_rows = len(rows)  # of a subproblem that it solves at full speed

    @abstractmethod
    def solvers(self, sides: Array, settings: Settings) -> Solvers:
        """Runs of these subproblems, each with a solver for them or for parts of their rows.

        A solver may be used until the next one is asked for. Close the generator, since it may
        hold memory that other threads wait for.
        """

    def solve_one(self, sides: Array, cost: Array, settings: Settings) -> Solved:
        with closing(self.solvers(sides[None], settings)) as solvers:
            return next(solvers)[1](sides[None], cost[None])

    def screen(self, rows: Array, nbytes: float) -> Screen:
        """For the margins of these rows under one solution after another."""
        return ComputedScreen(self.rows, self.kernel, rows, nbytes, self.crew)

    def values(self, coef: Sparse, rho: Array, rows: Array) -> Array:
        """Subproblems x rows: the decision values of some of the training rows."""
        coef, support = narrowed(coef)
        kernel_values = self._reader(support)
        values = np.empty((len(rho), len(rows)))
        for part in slices(len(rows), max(64, 2**17 // max(1, len(support)))):
            values[:, part] = coef @ kernel_values(rows[part])
        values -= rho[:, None]
        return values

    def _reader(self, support: Array) -> Callable[[Array], Array]:
        vectors = self.rows[support]
        return lambda rows: self.kernel.between(vectors, self.rows[rows])
