"""A table for each subproblem, of its own rows."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from ..._base import Array
from ..._kernels import Kernel, Rows
from ..._libsvm import KernelTable, Settings, train_binary
from .source import Budget, Solver, Source
from .tables import TableBuilder, by_side


class OwnTables(Source):
    """Subproblems whose number of rows is not among `sizes` go to the `fallback`."""

    def __init__(
        self, rows: Rows, kernel: Kernel, budget: Budget, *, sizes: range, fallback: Source
    ) -> None:
        super().__init__(rows, kernel, budget)
        self._sizes, self._fallback = sizes, fallback
        self._builder = TableBuilder(rows, kernel)

    def solvers(self, sides: Array, settings: Settings) -> Iterator[tuple[slice, Solver]]:
        counts = np.count_nonzero(sides, axis=1)
        own = (counts >= self._sizes.start) & (counts < self._sizes.stop)
        starts = [0, *(np.flatnonzero(own[1:] | own[:-1]) + 1).tolist(), len(sides)]
        for run in map(slice, starts, starts[1:]):
            if not own[run.start]:
                for _, solver in self._fallback.solvers(sides[run], settings):
                    yield run, solver
                continue
            table = self._table(by_side(sides[run.start]))
            cache = self.budget.nbytes / self.budget.threads - table.nbytes
            yield run, partial(train_binary, table, settings=replace(settings, cache_bytes=cache))
            table.free()  # before the next one is built

    def _table(self, rows: Array) -> KernelTable:
        return self._builder.build([rows], threads=1)
