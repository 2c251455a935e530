"""Where LibSVM gets its kernel values."""

from __future__ import annotations

import math
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Generator
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from typing import TypeAlias

import numpy as np

from .._base import Array, Sparse, narrowed, slices
from .._kernels import Kernel, Rows
from .._libsvm import HAS_OPENMP, KernelTable, Nodes, Settings, train_binary
from .._model import Solved
from .._runtime import Crew, MemoryGate
from .kernel_tables import RawTiles, TableBuilder, by_side
from .screens import ComputedScreen, Screen, TableScreen

# Solves each row of `sides` with the same row of `costs`.
Solver: TypeAlias = Callable[[Array, Array], Solved]
Solvers: TypeAlias = Generator[tuple[slice, Solver], None, None]
# A miss costs LibSVM only a row of the table, so more buys little.
_AMPLE_CACHE = 600 * 2**20
TABLE_SHARE = 0.8  # of a budget; the rest is for LibSVM's cache
_AMPLE_BYTES = 1.5 * 2**30  # for each thread; larger tables take turns
# On a busy machine, OpenMP's threads would stall in each other's spin-waits on shorter columns.
_OPENMP_FROM_ROWS = 5000


def runs(alone: Array) -> list[slice]:
    """Each subproblem that is to be `alone`, and the runs of others between them."""
    starts = [0, *(np.flatnonzero(alone[1:] | alone[:-1]) + 1).tolist(), len(alone)]
    return list(map(slice, starts, starts[1:]))


@dataclass(frozen=True, kw_only=True)
class Budget:
    """What one process may use."""

    nbytes: float
    threads: int

    def less(self, nbytes: float) -> Budget:
        return replace(self, nbytes=self.nbytes - nbytes)


class Source(ABC):
    def __init__(self, rows: Rows, kernel: Kernel, budget: Budget) -> None:
        self.rows, self.kernel, self.budget = rows, kernel, budget
        self.crew = Crew(budget.threads)
        self.most_rows = len(rows)  # of a subproblem that it solves at full speed

    @abstractmethod
    def solvers(self, sides: Array, settings: Settings) -> Solvers:
        """Runs of these subproblems, each with a solver for them or for parts of their rows.

        A solver may be used until the next one is asked for. Close the generator, since it may
        hold memory that other threads wait for.
        """

    def solve_one(self, sides: Array, cost: Array, settings: Settings) -> Solved:
        with closing(self.solvers(sides[None], settings)) as solvers:
            return next(solvers)[1](sides[None], cost[None])

    def screen(self, rows: Array, nbytes: float) -> Screen:
        """For the margins of these rows under one solution after another."""
        return ComputedScreen(self.rows, self.kernel, rows, nbytes, self.crew)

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


class SharedTable(Source):
    """One table of all rows, which every subproblem reads."""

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
        return TableScreen(self._table)

    def _reader(self, support: Array) -> Callable[[Array], Array]:
        return partial(self._table.read, support)


class NativeKernel(Source):
    """LibSVM's own kernels, with the budget as their cache."""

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


class OwnTables(Source):
    """A table for each subproblem, of its own rows.

    Subproblems below `fewest_rows`, or beyond the budget, use LibSVM's own kernels. A table may
    take the whole budget, and so may the cache of a large subproblem that has no table. The other
    threads then wait for it, and lend their cores.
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
        takes_all = (counts > max(self.most_rows, _OPENMP_FROM_ROWS)) & HAS_OPENMP
        for run in runs(own | takes_all):
            needed = 8.0 * counts[run].max() ** 2 / TABLE_SHARE
            if not own[run.start]:
                if not self.kernel.has_features:
                    raise ValueError(
                        f"the {self.kernel.name} kernel values of {counts[run].max():,} rows "
                        f"need memory_mb={math.ceil(needed / 2**20)} or more"
                    )
                cores = self.budget.threads if takes_all[run.start] else 1
                with self.crew.counting(cores), self._gate.holding(cores * share):
                    yield run, self._native.solver(replace(settings, threads=cores), cores * share)
                continue
            nbytes = max(needed, min(share, 1.2 * needed))  # then LibSVM can cache every row
            with self.crew.counting(1), self._gate.holding(nbytes):
                table = self._table(by_side(sides[run.start]), settings.rough)
                cached = replace(settings, cache_bytes=nbytes - table.nbytes)
                with closing(table):  # before the next one is built
                    yield run, partial(train_binary, table, settings=cached)

    def _table(self, rows: Array, rough: bool) -> KernelTable:
        return self._builder.build([rows], self.crew.threads_each, rough=rough)


class ClassSquares(OwnTables):
    """For one-against-one: a table for each duel, which keeps the values within each class.

    Those squares are all that the duels share. This is as fast as one table of all rows, in a
    fraction of its memory, and a third faster than computing the squares for each duel.
    """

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
