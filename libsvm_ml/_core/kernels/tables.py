"""Gives LibSVM whole tables of kernel values: one for all subproblems, or one for each."""

from __future__ import annotations

import math
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from typing import Any, TypeAlias

import numpy as np

from ..._utils.arrays import Array, Sparse, narrowed, slices, starts_of, stored
from ..._utils.threads import check_cancelled, thread_each
from ..libsvm import KernelTable, Nodes, Settings, train_binary
from ..merger import Solved
from .functions import Kernel, Rows

# Solves each row of `counts` with the same row of `costs`, and any ridge on the kernel's diagonal.
Solver: TypeAlias = Callable[[Array, Array, Array | None], Solved]
Solvers: TypeAlias = Generator[tuple[slice, Solver], None, None]
# A miss costs LibSVM only a row of the table, so more buys little.
_AMPLE_CACHE = 600 * 2**20
TABLE_SHARE = 0.8  # of a budget; the rest is for LibSVM's cache
_TABLE_NANOSECONDS = 3e6  # what a small table costs; LibSVM takes 15 + 2 an entry for one value
# LibSVM computes only the kernel rows of support vectors. So with few features, a table of more
# rows than these pays only if it is read so many times over, or if many rows are such vectors.
CHEAP_TABLE_ROWS, READINGS_TO_PAY = 4000, 3
_SUPPORT_TO_PAY, _SUPPORT_TO_PAY_A_LARGE_TABLE = 0.25, 0.65  # as shares of the rows
_SAMPLE_SHARE = 0.125  # of the rows; solving them takes about a thirtieth of the time

_TILE = 256  # rows; a tile stays in the processor's cache between passes
_FEW_BYTES = 2048  # in a row

# Distances or products that are carried over to the next gamma, by their tiles' first rows.
RawTiles: TypeAlias = dict[tuple[int, int], Array]


def runs(alone: Array) -> list[slice]:
    """Yield each subproblem that is to be `alone`, and the runs of others between them."""
    starts = [0, *(np.flatnonzero(alone[1:] | alone[:-1]) + 1).tolist(), len(alone)]
    return list(map(slice, starts, starts[1:]))


@dataclass(frozen=True, kw_only=True)
class Budget:
    """Says how much memory and how many threads one process may use."""

    nbytes: float
    threads: int

    def less(self, nbytes: float) -> Budget:
        return replace(self, nbytes=self.nbytes - nbytes)


class Source(ABC):
    def __init__(self, rows: Rows, kernel: Kernel, budget: Budget) -> None:
        self.rows, self.kernel, self.budget = rows, kernel, budget

    @abstractmethod
    def solvers(self, sides: Array, settings: Settings) -> Solvers:
        """Yield runs of these subproblems, each with a solver for them or for parts of their rows.

        A solver may be used until the next one is asked for. Close the generator, since it may
        hold memory that other threads wait for.
        """

    def values(self, coef: Sparse, rho: Array, rows: Array) -> Array:
        """Compute the decision values of some of the training rows, as subproblems by rows."""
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
    """Holds one table of kernel values for all rows, which every subproblem reads.

    Threads that want different ridges on its diagonal get copies, or wait if there is no room.
    """

    def __init__(
        self, rows: Rows, kernel: Kernel, budget: Budget, order: Array, raw_tiles: RawTiles | None
    ) -> None:
        super().__init__(rows, kernel, budget)
        builder = TableBuilder(rows, kernel, raw_tiles)
        self._table, self._diagonal = builder.build(order, budget.threads), builder.diagonal
        fitting = int(TABLE_SHARE * budget.nbytes / self._table.nbytes)
        self._most_copies = int(np.clip(fitting, 1, budget.threads))
        self._copies = [_Copy(self._table)]
        self._is_given_back = threading.Condition()

    def solvers(self, sides: Array, settings: Settings) -> Solvers:
        yield slice(None), partial(self._solve, settings)

    def _solve(
        self, settings: Settings, counts: Array, costs: Array, ridge: Array | None
    ) -> Solved:
        tables = 1 if ridge is None else self._most_copies
        cache = (self.budget.nbytes - tables * self._table.nbytes) / self.budget.threads
        settings = replace(settings, cache_bytes=min(_AMPLE_CACHE, cache))
        if ridge is None:
            return train_binary(self._table, counts, costs, settings)
        with self._is_given_back:
            while (own := self._copy_with(ridge)) is None:
                self._is_given_back.wait()
            own.readers += 1
        try:
            return train_binary(own.table, counts, costs, settings)
        finally:
            with self._is_given_back:
                own.readers -= 1
                self._is_given_back.notify_all()

    def _copy_with(self, ridge: Array) -> _Copy | None:
        for each in self._copies:
            if each.ridge is not None and np.array_equal(each.ridge, ridge):
                return each
        if all(each.readers for each in self._copies) and len(self._copies) < self._most_copies:
            self._copies.append(_Copy(self._table.copy()))
        for each in self._copies:
            if not each.readers:
                each.table.write_diagonal(np.arange(len(ridge)), self._diagonal + ridge)
                each.ridge = ridge
                return each
        return None

    def _reader(self, support: Array) -> Callable[[Array], Array]:
        def read(rows: Array) -> Array:
            values = self._table.read(support, rows)
            # A row may be tested that was also trained on, and its own value has no ridge.
            own = np.flatnonzero(np.isin(rows, support))
            values[np.searchsorted(support, rows[own]), own] = self._diagonal[rows[own]]
            return values

        return read


@dataclass(eq=False)
class _Copy:
    table: KernelTable
    ridge: Array | None = None
    readers: int = 0


class WholeSolves(Source):
    """Solves each subproblem whole, on a table of its own rows or with LibSVM's own kernel.

    `sizes` has the rows of each subproblem, and each is to be solved `solves` times. Where there
    are few, or a table needs more than one thread's share of the budget, fewer run at once, and
    each gets more cores. LibSVM's own kernel cannot carry a ridge, so that `needs_tables`.
    """

    def __init__(
        self,
        rows: Rows,
        kernel: Kernel,
        budget: Budget,
        sizes: Array,
        solves: int,
        needs_tables: bool,
    ) -> None:
        super().__init__(rows, kernel, budget)
        self._builder = TableBuilder(rows, kernel)
        self._nodes: Nodes | None = None
        self._lock = threading.Lock()
        self._has_own_kernel = kernel.has_features and not needs_tables
        self._is_read_seldom = (
            self._has_own_kernel and not rows.are_dear and solves < READINGS_TO_PAY
        )
        self._fewest_rows = 0.0  # that repay a table
        if self._has_own_kernel:
            entries = np.count_nonzero(stored(rows.rows)) / len(rows)
            self._fewest_rows = math.sqrt(_TABLE_NANOSECONDS / (15 + 2 * entries))
        at_once = min(budget.threads, max(1, len(sizes) * solves))
        fitting = int(budget.nbytes / bytes_for(sizes.max(initial=1)))
        at_once = min(at_once, fitting or at_once)
        self._turns = threading.Semaphore(at_once)
        self._share = Budget(nbytes=budget.nbytes / at_once, threads=budget.threads // at_once)

    def solvers(self, sides: Array, settings: Settings) -> Solvers:
        sizes = np.count_nonzero(sides, axis=1)
        may_have_table = (sizes >= self._fewest_rows) & (bytes_for(sizes) <= self._share.nbytes)
        support_shares: list[float] = []
        for run in runs(may_have_table):
            with self._turns:
                if not may_have_table[run.start]:
                    yield run, self._native_solver(settings, int(sizes[run].max()))
                elif self._is_read_seldom:
                    yield run, partial(self._solve_by_support, support_shares, settings)
                else:
                    with self._table_solver(sides[run.start], settings) as solver:
                        yield run, solver

    def _solve_by_support(
        self,
        shares: list[float],
        settings: Settings,
        counts: Array,
        costs: Array,
        ridge: Array | None,
    ) -> Solved:
        """Build a table only if many rows will be support vectors.

        The share of them in the last solve tells that, and at first the share in a sample.
        """
        rows = int(np.count_nonzero(counts))
        if not shares:
            sample = counts * (np.random.default_rng(0).random(counts.shape) < _SAMPLE_SHARE)
            trial = self._native_solver(settings, 0)(sample, costs, ridge)
            shares.append(trial.coef.nnz / max(1, np.count_nonzero(sample)))
        needed = _SUPPORT_TO_PAY if rows <= CHEAP_TABLE_ROWS else _SUPPORT_TO_PAY_A_LARGE_TABLE
        if shares[-1] < needed:
            solved = self._native_solver(settings, rows)(counts, costs, ridge)
        else:
            with self._table_solver(counts[0], settings) as solver:
                solved = solver(counts, costs, ridge)
        shares.append(solved.coef.nnz / max(1, rows))
        return solved

    @contextmanager
    def _table_solver(self, sides: Array, settings: Settings) -> Iterator[Solver]:
        rows = by_side(sides)
        with closing(self._builder.build(rows, self._share.threads)) as table:
            cache = min(_AMPLE_CACHE, self._share.nbytes - table.nbytes)

            def solve(counts: Array, costs: Array, ridge: Array | None) -> Solved:
                if ridge is not None:
                    table.write_diagonal(rows, self._builder.diagonal[rows] + ridge[rows])
                return train_binary(table, counts, costs, replace(settings, cache_bytes=cache))

            yield solve

    def _native_solver(self, settings: Settings, rows: int) -> Solver:
        if not self._has_own_kernel:
            raise ValueError(
                f"the {self.kernel.name} kernel values of {rows:,} rows "
                f"need memory_mb={math.ceil(bytes_for(rows) / 2**20)} or more"
            )
        with self._lock:
            nodes = self._nodes = self._nodes or Nodes(self.rows.rows, self.kernel)
        cache = self._share.nbytes * max(1 - nodes.nbytes / self.budget.nbytes, 1 / 8)
        # On a busy machine, OpenMP's threads would stall in their spin-waits on short columns.
        threads = self._share.threads if rows > CHEAP_TABLE_ROWS else 1
        settings = replace(settings, cache_bytes=cache, threads=threads)
        return lambda counts, costs, _: train_binary(nodes, counts, costs, settings)


def bytes_for(rows: Any) -> Any:
    """Give the budget that a table of so many rows needs, with LibSVM's cache."""
    return 8.0 * rows**2 / TABLE_SHARE


class TableBuilder:
    def __init__(self, rows: Rows, kernel: Kernel, raw_tiles: RawTiles | None = None) -> None:
        self._rows, self._kernel, self._raw_tiles = rows, kernel, raw_tiles

    def build(self, rows: Array, threads: int) -> KernelTable:
        # Where the products are most of the work, and the table is large, BLAS likes more.
        is_long = self._rows.row_bytes > _FEW_BYTES and len(rows) > 12 * _TILE
        parts = _even_parts(rows, 2 * _TILE if is_long else _TILE)
        starts, piece = starts_of(list(map(len, parts))).tolist(), self._pieces(parts)
        order = np.concatenate(parts or [rows])
        table = KernelTable(order, len(self._rows))
        symmetric = self._kernel.has_features  # given values are taken as they are

        def fill(b: int) -> None:
            columns = piece(b)
            for a in range(b + 1 if symmetric else len(parts)):
                check_cancelled()
                values = self._tile(piece(a), columns, (parts[a][0], parts[b][0]))
                table.write(starts[b], starts[a], values.T)
                if symmetric and a != b:
                    table.write(starts[a], starts[b], values)

        thread_each(fill, range(len(parts))[::-1], threads)
        table.finish(order, self.diagonal[order])
        return table

    def _pieces(self, parts: list[Array]) -> Callable[[int], Rows]:
        """Gather the rows once if that takes little memory, and else anew for each tile."""

        def gather(at: int) -> Rows:
            part = parts[at]
            is_run = (np.diff(part) == 1).all()
            return self._rows[slice(part[0], part[-1] + 1) if is_run else part]

        is_small = self._rows.row_bytes <= max(_FEW_BYTES, 2 * sum(map(len, parts)))
        return cache(gather) if is_small else gather

    def _tile(self, a: Rows, b: Rows, key: tuple[int, int]) -> Array:
        if self._raw_tiles is None:
            return self._kernel.between(a, b)
        if key not in self._raw_tiles:
            self._raw_tiles[key] = self._kernel.raw(a, b, np.inf)
        return self._kernel.finish(self._raw_tiles[key].copy())

    @cached_property
    def diagonal(self) -> Array:
        return self._kernel.diagonal(self._rows)


def by_side(sides: Array) -> Array:
    """Give one subproblem's rows in the order in which LibSVM reads them."""
    return np.append(np.flatnonzero(sides > 0), np.flatnonzero(sides < 0))


def _even_parts(rows: Array, tile: int) -> list[Array]:
    """Cut the rows into runs of about a tile and of even length. The last row may stand twice."""
    pairs = np.append(rows, rows[-1:])[: (len(rows) + 1) // 2 * 2].reshape(-1, 2)
    parts = np.array_split(pairs, max(1, round(len(rows) / tile)))
    return [part.ravel() for part in parts if len(part)]
