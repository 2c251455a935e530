"""LibSVM's own kernels, with the budget as their cache."""

from __future__ import annotations

import threading
from dataclasses import replace
from functools import partial

from ..._base import Array
from ..._kernels import Kernel, Rows
from ..._libsvm import Nodes, Settings, train_binary
from .source import Budget, Solver, Solvers, Source


class NativeKernel(Source):
    def __init__(self, rows: Rows, kernel: Kernel, budget: Budget) -> None:
        super().__init__(rows, kernel, budget)
        self._nodes: Nodes | None = None
        self._lock = threading.Lock()

    def solvers(self, sides: Array, settings: Settings) -> Solvers:
        yield slice(None), self.solver(settings, self.budget.nbytes / self.budget.threads)

    def solver(self, settings: Settings, nbytes: float) -> Solver:
        with self._lock:
            nodes = self._nodes = self._nodes or Nodes(self.rows.rows, self.kernel)
        cache = max(nbytes * (1 - nodes.nbytes / self.budget.nbytes), nbytes / 8)
        return partial(train_binary, nodes, settings=replace(settings, cache_bytes=cache))
