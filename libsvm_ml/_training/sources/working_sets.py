"""LibSVM solves the rows near the margin, and a check of all rows proves the others idle.

A solution depends on its support vectors alone. If every row outside the working set has a margin
of at least 1, the solution is optimal for all rows, by LibSVM's own stopping rule.
"""

from __future__ import annotations

from contextlib import closing

import numpy as np

from ..._base import Array, Sparse
from ..._libsvm import Settings
from ..._runtime import MemoryGate
from .rounds import Rounds
from .source import Solvers, Source, runs


class WorkingSets(Source):
    """`inner` solves the sets, and subproblems below `fewest_rows` whole.

    Each of the others may keep `kept_bytes` of kernel values for its checks.
    """

    def __init__(
        self, inner: Source, *, fewest_rows: int, kept_bytes: float = 0, kept_in_all: float = 0
    ) -> None:
        super().__init__(inner.rows, inner.kernel, inner.budget)
        self._inner, self._fewest_rows, self._kept_bytes = inner, fewest_rows, kept_bytes
        self._gate = MemoryGate(kept_in_all, inner.crew)

    def solvers(self, sides: Array, settings: Settings) -> Solvers:
        counts = np.count_nonzero(sides, axis=1)
        for run in runs(counts >= self._fewest_rows):
            if counts[run.start] < self._fewest_rows:
                with closing(self._inner.solvers(sides[run], settings)) as solvers:
                    for part, solver in solvers:
                        start, stop, _ = part.indices(run.stop - run.start)
                        yield slice(run.start + start, run.start + stop), solver
                continue
            nbytes = min(self._kept_bytes, counts[run.start] ** 2.0)  # half of the rows' columns
            with (
                self._inner.crew.counting(1),
                self._gate.holding(nbytes),
                closing(Rounds(self._inner, sides[run.start], settings, nbytes)) as rounds,
            ):
                yield run, rounds.solve

    def values(self, coef: Sparse, rho: Array, rows: Array) -> Array:
        return self._inner.values(coef, rho, rows)
