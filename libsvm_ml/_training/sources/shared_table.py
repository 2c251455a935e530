"""One table of all rows, which every subproblem reads."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial

from ..._base import Array
from ..._kernels import Kernel, Rows
from ..._libsvm import Settings, train_binary
from .screens import Screen, TableScreen
from .source import Budget, Solvers, Source
from .tables import RawTiles, TableBuilder

# A miss costs LibSVM only a row of the table, so more buys little.
_AMPLE_CACHE = 600 * 2**20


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

    def solvers(self, sides: Array, settings: Settings) -> Solvers:
        cache = min(_AMPLE_CACHE, (self.budget.nbytes - self._table.nbytes) / self.budget.threads)
        settings = replace(settings, cache_bytes=cache)
        yield slice(None), partial(train_binary, self._table, settings=settings)

    def screen(self, rows: Array, nbytes: float) -> Screen:
        return TableScreen(self._table, rows)

    def _reader(self, support: Array) -> Callable[[Array], Array]:
        return partial(self._table.read, support)
