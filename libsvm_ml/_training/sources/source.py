"""What every source of kernel values offers."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np

from ..._base import Array, Sparse, narrowed, slices
from ..._kernels import Kernel, Rows
from ..._libsvm import Settings, Solved

# Solves each row of `sides` with the same row of `costs`.
Solver: TypeAlias = Callable[[Array, Array], Solved]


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

    @abstractmethod
    def solvers(self, sides: Array, settings: Settings) -> Iterator[tuple[slice, Solver]]:
        """Runs of these subproblems, each with a solver for them or for parts of their rows.

        A solver may be used until the next one is asked for.
        """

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
