"""Kernel values for training, within a memory budget."""

from __future__ import annotations

import threading
from dataclasses import dataclass

import numpy as np

from ._libsvm import KernelTable, Nodes
from .arrays import Array, Sparse, narrowed, slices, stored
from .kernels import Kernel, Points, Rows
from .threads import thread_each

_TILE = 256  # even; a tile stays in the processor's cache between passes
_LARGEST_FLOAT32 = 1e37  # LibSVM's cache is single precision
# Of a budget, a matrix may take this much; the rest is for LibSVM's cache.
_MATRIX_SHARE = 0.8


@dataclass(frozen=True)
class Machine:
    """What one process may use. Results must not depend on `threads`, so choices use `cores`."""

    budget: int
    cores: int
    threads: int


class Gram:
    """One matrix for all subproblems if it fits, else one for each, else LibSVM's own kernels.

    `raw_tiles`, if given, carries distances or products over to the next gamma.
    """

    def __init__(
        self,
        rows: Rows,
        kernel: Kernel,
        machine: Machine,
        raw_tiles: dict[tuple[int, int], Array] | None = None,
    ) -> None:
        if not kernel.bound(rows) < _LARGEST_FLOAT32:
            raise ValueError("kernel values would overflow in LibSVM; scale the features")
        self.rows, self.kernel, self.machine = rows, kernel, machine
        held = stored(rows.rows).nbytes if isinstance(rows, Points) else 0
        self._free = max(machine.budget - held, machine.budget // 4)
        self._nodes: Nodes | None = None
        self._lock = threading.Lock()
        self.shared: KernelTable | None = None
        entries = len(rows) ** 2
        if raw_tiles is not None and 12 * entries <= _MATRIX_SHARE * self._free:
            self._free -= 4 * entries
        else:
            raw_tiles = None
        if 8 * entries <= _MATRIX_SHARE * self._free:
            self.shared = self._table(rows, machine.threads, raw_tiles)

    def source(self, sides: Array) -> tuple[KernelTable | Nodes, float]:
        """What LibSVM reads for the rows in `sides`, and the bytes left for its cache."""
        threads = self.machine.threads
        if self.shared:
            return self.shared, (self._free - self.shared.nbytes) / threads
        members = np.flatnonzero(sides.any(axis=0))
        fits = 8 * len(members) ** 2 <= _MATRIX_SHARE * self._free / self.machine.cores
        if fits or not isinstance(self.rows, Points):
            table = self._table(self.rows[members], 1, None)
            table.pointers, own = np.zeros(len(self.rows), dtype=np.int64), table.pointers
            table.pointers[members] = own
            return table, self._free / threads - table.nbytes
        with self._lock:
            self._nodes = self._nodes or Nodes(self.rows.rows, self.kernel)
        return self._nodes, max(self._free - self._nodes.nbytes, self._free / 8) / threads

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

    def _table(
        self, rows: Rows, threads: int, raw_tiles: dict[tuple[int, int], Array] | None
    ) -> KernelTable:
        table, parts = KernelTable(len(rows)), slices(len(rows), _TILE)
        pieces = [rows[part] for part in parts]
        symmetric = isinstance(rows, Points)

        def tile(a: int, b: int) -> Array:
            if raw_tiles is None:
                return self.kernel.between(pieces[a], pieces[b])
            if (a, b) not in raw_tiles:
                raw_tiles[a, b] = self.kernel.raw(pieces[a], pieces[b], np.inf)
            return self.kernel.finish(raw_tiles[a, b].copy())

        def fill(b: int) -> None:
            for a in range(b + 1 if symmetric else len(parts)):
                values = tile(a, b)
                table.write(parts[b].start, parts[a].start, values.T)
                if symmetric and a != b:
                    table.write(parts[a].start, parts[b].start, values)

        thread_each(fill, range(len(parts))[::-1], threads)
        return table
