"""Kernel values for training, within a memory budget."""

from __future__ import annotations

import threading
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ._libsvm import KernelTable, Nodes
from .arrays import Array, Sparse, narrowed, slices, starts_of, stored
from .kernels import Kernel, Points, Rows
from .threads import check_cancelled, thread_each

_TILE = 256  # rows; a tile stays in the processor's cache between passes
_LARGEST_FLOAT32 = 1e37  # LibSVM's cache is single precision
_MATRIX_SHARE = 0.8  # of a budget; the rest is for LibSVM's cache
_CHEAP_BYTES = 2**28  # a matrix this small always pays
_TABLE_NANOSECONDS, _ENTRY_NANOSECONDS = 3e6, 10  # about what it takes us to build a matrix

Tiles = dict[tuple[int, int], Array]


@dataclass(frozen=True)
class Host:
    """What one process may use. Results must not depend on `threads`, so choices use `cores`."""

    budget: int
    cores: int
    threads: int


@dataclass(frozen=True, eq=False)
class Demand:
    """How the kernel values will be used."""

    subproblems: int
    entries: float  # the sum of the subproblems' squared sizes
    repeated: bool  # by several folds or costs
    classes: Array | None  # each row's class, if every subproblem is two whole classes
    raw_tiles: Tiles | None  # carries distances or products over to the next gamma


class Gram:
    """One matrix for all subproblems if it fits, else one for each, else LibSVM's own kernels."""

    def __init__(self, rows: Rows, kernel: Kernel, host: Host, demand: Demand) -> None:
        if not kernel.bound(rows) < _LARGEST_FLOAT32:
            raise ValueError("kernel values would overflow in LibSVM; scale the features")
        self.rows, self.kernel, self.host, self.demand = rows, kernel, host, demand
        held = 2 * stored(rows.rows).nbytes if isinstance(rows, Points) else 0
        self._free = max(host.budget - held, host.budget // 4)
        self._nodes: Nodes | None = None
        self._lock = threading.Lock()
        self._within_class: dict[int, Array] | None = None
        self.shared: KernelTable | None = None

        size = 8 * len(rows) ** 2
        large_and_once = size > _CHEAP_BYTES and not demand.repeated
        self._matrix_pays = not (large_and_once and self._libsvm_is_cheaper())
        # Duels of whole classes share only the squares within a class, so nothing else is kept.
        squares = size if demand.classes is None else 8 * (np.bincount(demand.classes) ** 2).sum()
        squares_pay = not demand.repeated and squares <= min(size, self._free) / 3
        are_large = demand.entries > demand.subproblems * _TILE**2
        if self._matrix_pays and not (large_and_once and squares_pay and are_large):
            self._share(size)
        if squares_pay and not self.shared:
            self._free -= int(squares)
            self._within_class = {}

    def batches(self, sides: Array) -> list[slice]:
        """Runs of subproblems that read the same kernel values."""
        if self.shared:
            return [slice(None)]
        alone = self._has_own_table(sides)
        starts = [0, *(np.flatnonzero(alone[1:] | alone[:-1]) + 1).tolist(), len(sides)]
        return list(map(slice, starts, starts[1:]))

    def source(self, sides: Array) -> tuple[KernelTable | Nodes, float, int]:
        """What LibSVM reads for one of the `batches`, its cache's bytes, and its threads."""
        threads = self.host.threads
        if self.shared:
            return self.shared, (self._free - self.shared.nbytes) / threads, 1
        if self._has_own_table(sides[:1])[0]:
            table = self._table(np.flatnonzero(sides[0]), self._tile, 1)
            return table, self._free / threads - table.nbytes, 1
        assert isinstance(self.rows, Points)
        with self._lock:
            self._nodes = self._nodes or Nodes(self.rows.rows, self.kernel)
        busy = max(1, min(threads, self.demand.subproblems))
        cache = max(self._free - self._nodes.nbytes, self._free / 8) / busy
        return self._nodes, cache, threads // busy

    def values(self, coef: Sparse, rho: Array, rows: Array) -> Array:
        """Machines x rows: the decision values of some of the training rows."""
        coef, support = narrowed(coef)
        values = np.empty((len(rho), len(rows)))
        vectors = None if self.shared else self.rows[support]
        for part in slices(len(rows), max(64, 2**17 // max(1, len(support)))):
            if self.shared:
                values[:, part] = coef @ self.shared.read(support, rows[part])
            elif vectors is not None:
                values[:, part] = coef @ self.kernel.between(vectors, self.rows[rows[part]])
        values -= rho[:, None]
        return values

    def _has_own_table(self, sides: Array) -> Array:
        if not isinstance(self.rows, Points):
            return np.ones(len(sides), dtype=bool)
        entries = np.count_nonzero(sides, axis=1) ** 2.0
        fits = 8 * entries <= _MATRIX_SHARE * self._free / self.host.cores
        worth_it = entries * self._native_nanoseconds > _TABLE_NANOSECONDS
        return np.asarray(fits & worth_it & self._matrix_pays)

    def _libsvm_is_cheaper(self) -> bool:
        """LibSVM computes only its support vectors' columns, say a seventh, but one by one."""
        native = self.demand.entries / 7 * self._native_nanoseconds
        return bool(native < _ENTRY_NANOSECONDS * len(self.rows) ** 2)

    @cached_property
    def _native_nanoseconds(self) -> float:
        """About what LibSVM takes for one kernel value."""
        if not isinstance(self.rows, Points):
            return np.inf
        return float(15 + 2 * np.count_nonzero(stored(self.rows.rows)) / len(self.rows))

    def _share(self, size: int) -> None:
        raw_tiles, room = self.demand.raw_tiles, _MATRIX_SHARE * self._free

        def from_raw(a: _Piece, b: _Piece) -> Array:
            assert raw_tiles is not None
            if (a.key, b.key) not in raw_tiles:
                raw_tiles[a.key, b.key] = self.kernel.raw(a.rows, b.rows, np.inf)
            return self.kernel.finish(raw_tiles[a.key, b.key].copy())

        if raw_tiles is not None and 1.5 * size <= room:
            self._free -= size // 2
            self.shared = self._table(np.arange(len(self.rows)), from_raw, self.host.threads)
        elif size <= room:
            self.shared = self._table(np.arange(len(self.rows)), self._tile, self.host.threads)

    def _tile(self, a: _Piece, b: _Piece) -> Array:
        return self.kernel.between(a.rows, b.rows)

    def _table(
        self, rows: Array, tile: Callable[[_Piece, _Piece], Array], threads: int
    ) -> KernelTable:
        groups = {0: rows}
        if self.demand.classes is not None:
            # A duel then reads two runs of each row: three times faster than scattered entries.
            classes = self.demand.classes[rows]
            groups = {0: rows[np.argsort(classes, kind="stable")]}
            if self._within_class is not None:
                groups = {each: rows[classes == each] for each in np.unique(classes).tolist()}
        parts = [(group, part) for group, own in groups.items() for part in _even_parts(own)]
        starts = starts_of([len(part) for _, part in parts]).tolist()
        pieces = [_Piece(int(part[0]), self.rows[part]) for _, part in parts]
        table = KernelTable(np.concatenate([part for _, part in parts] or [rows]), len(self.rows))
        symmetric, kept = isinstance(self.rows, Points), dict(self._within_class or {})

        def fill(b: int) -> None:
            for a in range(b + 1 if symmetric else len(pieces)):
                check_cancelled()
                if parts[a][0] == parts[b][0] in kept:
                    continue
                values = tile(pieces[a], pieces[b])
                table.write(starts[b], starts[a], values.T)
                if symmetric and a != b:
                    table.write(starts[a], starts[b], values)

        thread_each(fill, range(len(pieces))[::-1], threads)
        if symmetric:
            table.write_diagonal(rows, self._diagonal[rows])
        if self._within_class is not None:
            self._within_class |= _exchange_squares(table, groups, kept)
        return table

    @cached_property
    def _diagonal(self) -> Array:
        assert isinstance(self.rows, Points)
        return self.kernel.diagonal(self.rows)


@dataclass(frozen=True, eq=False)
class _Piece:
    key: int  # its first row
    rows: Rows


def _even_parts(rows: Array) -> list[Array]:
    """Runs of about a tile's length, each of an even count; the last row may stand twice."""
    pairs = np.append(rows, rows[-1:])[: (len(rows) + 1) // 2 * 2].reshape(-1, 2)
    parts = np.array_split(pairs, max(1, round(len(rows) / _TILE)))
    return [part.ravel() for part in parts if len(part)]


def _exchange_squares(
    table: KernelTable, groups: dict[int, Array], kept: dict[int, Array]
) -> dict[int, Array]:
    """Copy in the values within the classes that were kept, and copy out those of the others."""
    start, fresh = 0, {}
    for group, rows in groups.items():
        square = table.square(start, len(rows) + len(rows) % 2)
        start += square.shape[1]
        if group in kept:
            square[:] = kept[group]
        else:
            fresh[group] = square.copy()
    return fresh
