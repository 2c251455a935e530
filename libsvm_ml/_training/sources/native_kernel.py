"""LibSVM's own kernels, with the budget as their cache."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from ..._base import Array
from ..._kernels import Kernel, Rows
from ..._libsvm import Nodes, Settings, train_binary
from .source import Budget, Solver, Source


class NativeKernel(Source):
    def __init__(self, rows: Rows, kernel: Kernel, budget: Budget, *, subproblems: int) -> None:
        super().__init__(rows, kernel, budget)
        self._busy = max(1, min(budget.threads, subproblems))
        self._nodes: Nodes | None = None
        self._lock = threading.Lock()

    def solvers(self, sides: Array, settings: Settings) -> Iterator[tuple[slice, Solver]]:
        with self._lock:
            nodes = self._nodes = self._nodes or Nodes(self.rows.rows, self.kernel)
        room, threads = self.budget.nbytes, self.budget.threads // self._busy
        cache = max(room - nodes.nbytes, room / 8) / self._busy
        settings = replace(settings, cache_bytes=cache, threads=threads)
        yield slice(None), partial(train_binary, nodes, settings=settings)
