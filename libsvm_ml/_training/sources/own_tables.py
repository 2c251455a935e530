"""A table for each subproblem, of its own rows."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from ..._base import Array
from ..._kernels import Kernel, Rows
from ..._libsvm import KernelTable, Settings, train_binary
from ..._runtime import MemoryGate
from .native_kernel import NativeKernel
from .source import Budget, Solver, Source
from .tables import TableBuilder, by_side

TABLE_SHARE = 0.8  # of a budget; the rest is for LibSVM's cache


class OwnTables(Source):
    """Subproblems whose number of rows is not among `sizes` use LibSVM's own kernels.

    A table may take the whole budget; the other threads then wait for it.
    """

    def __init__(self, rows: Rows, kernel: Kernel, budget: Budget, *, sizes: range) -> None:
        super().__init__(rows, kernel, budget)
        self._sizes, self._native = sizes, NativeKernel(rows, kernel, budget)
        self._builder, self._gate = TableBuilder(rows, kernel), MemoryGate(budget.nbytes)

    def solvers(self, sides: Array, settings: Settings) -> Iterator[tuple[slice, Solver]]:
        counts, share = np.count_nonzero(sides, axis=1), self.budget.nbytes / self.budget.threads
        own = (counts >= self._sizes.start) & (counts < self._sizes.stop)
        starts = [0, *(np.flatnonzero(own[1:] | own[:-1]) + 1).tolist(), len(sides)]
        for run in map(slice, starts, starts[1:]):
            if not own[run.start]:
                with self._gate.holding(share):
                    yield run, self._native.solver(settings, share)
                continue
            nbytes = max(share, 8.0 * counts[run.start] ** 2 / TABLE_SHARE)
            with self._gate.holding(nbytes):
                table = self._table(by_side(sides[run.start]), int(nbytes / share + 0.5))
                cached = replace(settings, cache_bytes=nbytes - table.nbytes)
                yield run, partial(train_binary, table, settings=cached)
                table.free()  # before the next one is built

    def _table(self, rows: Array, threads: int) -> KernelTable:
        return self._builder.build([rows], threads)
