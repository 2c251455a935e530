"""Computes rows of the kernel matrix when a block needs them, and keeps them for the next."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from ..._utils.arrays import Array, csr, dense, returnable, slices
from ..._utils.threads import check_cancelled, thread_each
from .functions import Kernel, Rows

_BATCH, _STRIP = 512, 64  # rows that are computed, and gathered, together
_TILE, _WIDE_TILE = 512, 2048  # columns; few features make a tile that stays in the cache
_DENSE_SHARE = 0.2  # of the store, which a faster, dense copy of sparse columns may take
_VALUES_FOR_THREADS = 2**20  # fewer do not repay starting a thread


def memory_for(rows: int, nbytes: float, dtype: type) -> Array:
    """Reserve room for the kernel rows of so many rows. Only the part in use takes memory."""
    values = int(nbytes / np.dtype(dtype).itemsize)
    return returnable((min(values, 2 * rows * (rows + 4 * _BATCH)),), dtype)


class KernelRows:
    """Computes the kernel values between any training rows and a fixed set of them, the `columns`.

    Rows are kept in `memory`, which is a flat array, and the least recently used make room.
    Threads may share it. A row's last bits depend on its place in the batch that computed it.
    """

    def __init__(
        self, rows: Rows, kernel: Kernel, columns: Array | None = None, memory: Array | None = None
    ) -> None:
        self._rows, self._kernel = rows, kernel
        self.columns = np.arange(len(rows)) if columns is None else columns
        own = rows if columns is None else rows[columns]
        self._width = len(own)
        self._parts = slices(len(own), _WIDE_TILE if rows.are_dear else _TILE)
        self._tiles = [own[part] for part in self._parts]
        memory = np.empty(0) if memory is None else memory
        room = len(memory)
        if rows.is_best_first and self._width * rows.rows.shape[1] < _DENSE_SHARE * room:
            self._tiles = [tile.as_dense() for tile in self._tiles]
            room -= self._width * rows.rows.shape[1]
        # Threads that ask for a row at the same time each fill a slot.
        self._capacity = min(room // self._width, self._width + 4 * _BATCH)
        self._kept = memory[: self._capacity * self._width].reshape(self._capacity, self._width)
        self._slot_of_row = np.full(len(rows) if self._capacity else 0, -1)
        self._row_in_slot = np.full(self._capacity, -1)
        self._readers = np.zeros(self._capacity, dtype=int)
        self._last_use = np.arange(-self._capacity, 0)  # so that the memory fills from its start
        self._clock = 0
        self._lock = threading.Lock()

    def square(self, rows: Array, threads: int) -> Array:
        """Give the values among these rows, which must be among the columns."""
        if not (self._capacity and self._rows.are_dear):
            own = self._rows[rows]
            return self._kernel.between(own, own)
        places = np.searchsorted(self.columns, rows)
        square = np.empty((len(rows), len(rows)), self._kept.dtype)
        with self._reading(rows, threads) as (values, slots):
            # The matrix is symmetric, so each value is fetched from memory only once.
            for strip in slices(len(rows), _STRIP):
                cells = slots[strip, None] * self._width + places[strip.start :]
                square[strip, strip.start :] = values.take(cells)
                square[strip.stop :, strip] = square[strip, strip.stop :].T
        return square

    def times(self, rows: Array, coef: Array, threads: int) -> Array:
        """Multiply the kernel rows of `rows` by their `coef`, and add them up."""
        if self._kernel.is_linear and len(rows):
            weights = dense(coef @ self._rows[rows].rows)
            return np.concatenate([tile.rows @ weights for tile in self._tiles])
        if not self._capacity:
            return self._computed_times(rows, coef, threads)
        total = np.zeros(self._width)
        for batch in slices(len(rows), _BATCH):
            with self._reading(rows[batch], threads) as (values, slots):
                weights = coef[batch].astype(values.dtype)
                # A sparse row reads the slots in place, where indexing would copy them.
                total += (csr(weights, slots, np.array([0, len(slots)]), len(values)) @ values)[0]
        return total

    def lacks(self, rows: Array) -> Array:
        """Mark the rows that could be kept, but are not."""
        if not self._capacity:
            return np.zeros(len(rows), dtype=bool)
        return np.asarray(self._slot_of_row[rows] < 0)

    def fetch(self, rows: Array, threads: int) -> None:
        """Compute and keep these rows now, since they will probably be asked for."""
        with self._reading(rows, threads):
            pass

    def _computed_times(self, rows: Array, coef: Array, threads: int) -> Array:
        total = np.zeros(self._width)
        batches = [(self._rows[rows[at]], coef[at]) for at in slices(len(rows), _BATCH // 2)]

        def add_tile(at: int) -> None:
            for vectors, weights in batches:
                check_cancelled()
                values = self._between(vectors, at)
                total[self._parts[at]] += weights.astype(values.dtype) @ values

        thread_each(add_tile, range(len(self._tiles)), self._worthwhile(threads, len(rows)))
        return total

    @contextmanager
    def _reading(self, rows: Array, threads: int) -> Iterator[tuple[Array, Array]]:
        """Give a matrix that holds these kernel rows for now, and their places in it."""
        slots, is_new = self._reserve(rows)
        if slots is None:
            values = np.empty((len(rows), self._width), self._kept.dtype)
            self._compute(rows, values, np.arange(len(rows)), threads)
            yield values, np.arange(len(rows))
            return
        try:
            if is_new.any():
                self._compute(rows[is_new], self._kept, slots[is_new], threads)
                with self._lock:
                    self._slot_of_row[rows[is_new]] = slots[is_new]
                    self._row_in_slot[slots[is_new]] = rows[is_new]
            yield self._kept, slots
        finally:
            with self._lock:
                self._readers[slots] -= 1

    def _reserve(self, rows: Array) -> tuple[Array | None, Array]:
        """Give a slot for each row, or None if too many are being read, and which are to fill."""
        with self._lock:
            slots = self._slot_of_row[rows]
            is_new = slots < 0
            count = int(is_new.sum())
            if count:
                is_idle = self._readers == 0
                is_idle[slots[~is_new]] = False
                idle = np.flatnonzero(is_idle)
                if len(idle) < count:
                    return None, is_new
                freed = idle[np.argpartition(self._last_use[idle], count - 1)[:count]]
                former = self._row_in_slot[freed]
                self._slot_of_row[former[former >= 0]] = -1
                self._row_in_slot[freed] = -1
                slots[is_new] = freed
            self._clock += 1
            self._last_use[slots] = self._clock
            self._readers[slots] += 1
            return slots, is_new

    def _compute(self, rows: Array, out: Array, slots: Array, threads: int) -> None:
        vectors = self._rows[rows]

        def fill_tile(at: int) -> None:
            check_cancelled()
            out[slots, self._parts[at]] = self._between(vectors, at)

        thread_each(fill_tile, range(len(self._tiles)), self._worthwhile(threads, 8 * len(rows)))

    def _between(self, vectors: Rows, tile: int) -> Array:
        if self._tiles[tile].is_best_first:
            return self._kernel.between(self._tiles[tile], vectors).T
        return self._kernel.between(vectors, self._tiles[tile])

    def _worthwhile(self, threads: int, rows: int) -> int:
        return threads if rows * self._width >= _VALUES_FOR_THREADS else 1
