"""One table of all rows, which every subproblem reads."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

from ..._base import Array
from ..._kernels import Kernel, Rows
from ..._libsvm import Settings, train_binary
from .source import Budget, Solver, Source
from .tables import RawTiles, TableBuilder


class SharedTable(Source):
    def __init__(
        self,
        rows: Rows,
        kernel: Kernel,
        budget: Budget,
        *,
        order: Array,
        raw_tiles: RawTiles | None,
    ) -> None:
        super().__init__(rows, kernel, budget)
        self._table = TableBuilder(rows, kernel, raw_tiles).build([order], budget.threads)

    def solvers(self, sides: Array, settings: Settings) -> Iterator[tuple[slice, Solver]]:
        cache = (self.budget.nbytes - self._table.nbytes) / self.budget.threads
        settings = replace(settings, cache_bytes=cache)
        yield slice(None), partial(train_binary, self._table, settings=settings)

    def _reader(self, support: Array) -> Callable[[Array], Array]:
        return partial(self._table.read, support)
