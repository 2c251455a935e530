"""A table for each subproblem, of its own rows."""

from __future__ import annotations

import math
from contextlib import closing
from dataclasses import replace
from functools import partial

import numpy as np

from ..._base import Array
from ..._kernels import Kernel, Rows
from ..._libsvm import KernelTable, Settings, train_binary
from ..._runtime import MemoryGate
from .native_kernel import NativeKernel
from .source import Budget, Solvers, Source, runs
from .tables import TableBuilder, by_side

TABLE_SHARE = 0.8  # of a budget; the rest is for LibSVM's cache


_AMPLE_BYTES = 1.5 * 2**30  # for each thread; larger tables take turns


class OwnTables(Source):
    """Subproblems below `fewest_rows`, or beyond the budget, use LibSVM's own kernels.

    A table may take the whole budget; the other threads then wait for it, and lend their cores.
    """

    def __init__(self, rows: Rows, kernel: Kernel, budget: Budget, *, fewest_rows: int) -> None:
        super().__init__(rows, kernel, budget)
        self._fewest_rows, self._native = fewest_rows, NativeKernel(rows, kernel, budget)
        self._builder = TableBuilder(rows, kernel)
        self._gate = MemoryGate(min(budget.nbytes, _AMPLE_BYTES * budget.threads), self.crew)
        self.most_rows = int(math.sqrt(TABLE_SHARE * budget.nbytes / 8))

    def solvers(self, sides: Array, settings: Settings) -> Solvers:
        counts, share = np.count_nonzero(sides, axis=1), self.budget.nbytes / self.budget.threads
        own = (counts >= self._fewest_rows) & (counts <= self.most_rows)
        for run in runs(own):
            needed = 8.0 * counts[run].max() ** 2 / TABLE_SHARE
            if not own[run.start]:
                if not self.kernel.has_features:
                    raise ValueError(
                        f"the {self.kernel.name} kernel values of {counts[run].max():,} rows "
                        f"need memory_mb={math.ceil(needed / 2**20)} or more"
                    )
                with self.crew.counting(1), self._gate.holding(share):
                    yield run, self._native.solver(settings, share)
                continue
            nbytes = max(needed, min(share, 1.2 * needed))  # then LibSVM can cache every row
            with self.crew.counting(1), self._gate.holding(nbytes):
                table = self._table(by_side(sides[run.start]), settings.rough)
                cached = replace(settings, cache_bytes=nbytes - table.nbytes)
                with closing(table):  # before the next one is built
                    yield run, partial(train_binary, table, settings=cached)

    def _table(self, rows: Array, rough: bool) -> KernelTable:
        return self._builder.build([rows], self.crew.threads_each, rough=rough)
