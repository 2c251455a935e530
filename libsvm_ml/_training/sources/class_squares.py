"""For one-against-one: a table for each duel, which keeps the values within each class.

Those squares are all that the duels share. This is as fast as one table of all rows, in a
fraction of its memory, and a third faster than computing the squares for each duel.
"""

from __future__ import annotations

import numpy as np

from ..._base import Array
from ..._kernels import Kernel, Rows
from ..._libsvm import KernelTable
from .own_tables import OwnTables
from .source import Budget


class ClassSquares(OwnTables):
    def __init__(
        self, rows: Rows, kernel: Kernel, budget: Budget, *, classes: Array, fewest_rows: int
    ) -> None:
        super().__init__(rows, kernel, budget, fewest_rows=fewest_rows)
        self._classes = classes
        self._squares: dict[int, Array] = {}

    def _table(self, rows: Array, rough: bool) -> KernelTable:
        classes = np.unique(self._classes[rows]).tolist()
        groups = [rows[self._classes[rows] == each] for each in classes]
        kept = [at for at, each in enumerate(classes) if each in self._squares]
        table, start = self._builder.build(groups or [rows], self.crew.threads_each, skip=kept), 0
        for at, (each, group) in enumerate(zip(classes, groups, strict=True)):
            square = table.square(start, len(group) + len(group) % 2)
            start += square.shape[1]
            if at in kept:
                square[:] = self._squares[each]
            else:
                self._squares[each] = square.copy()
        return table
