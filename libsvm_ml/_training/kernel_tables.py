"""Fills kernel tables, tile by tile."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from functools import cache, cached_property
from typing import TypeAlias

import numpy as np

from .._base import Array, starts_of
from .._kernels import Kernel, Rows
from .._libsvm import KernelTable
from .._runtime import check_cancelled, thread_each

TILE = 256  # rows; a tile stays in the processor's cache between passes
_FEW_BYTES = 2048  # in a row

# Distances or products that are carried over to the next gamma, by their tiles' first rows.
RawTiles: TypeAlias = dict[tuple[int, int], Array]


class TableBuilder:
    def __init__(self, rows: Rows, kernel: Kernel, raw_tiles: RawTiles | None = None) -> None:
        self._rows, self._kernel, self._raw_tiles = rows, kernel, raw_tiles

    def build(
        self,
        groups: Sequence[Array],
        threads: int,
        *,
        skip: Collection[int] = (),
        rough: bool = False,
    ) -> KernelTable:
        """A table of these groups of rows. The squares within the groups `skip` stay empty."""
        # Where the products are most of the work, and the table is large, BLAS likes more.
        is_long = self._rows.row_bytes > _FEW_BYTES and sum(map(len, groups)) > 12 * TILE
        tile = 2 * TILE if is_long else TILE
        parts = [(at, part) for at, rows in enumerate(groups) for part in _even_parts(rows, tile)]
        starts = starts_of([len(part) for _, part in parts]).tolist()
        piece = self._pieces([part for _, part in parts], rough)
        order = np.concatenate([part for _, part in parts] or groups)
        table = KernelTable(order, len(self._rows))
        symmetric = self._kernel.has_features  # given values are taken as they are

        def fill(b: int) -> None:
            columns = piece(b)
            for a in range(b + 1 if symmetric else len(parts)):
                check_cancelled()
                if parts[a][0] == parts[b][0] in skip:
                    continue
                values = self._tile(piece(a), columns, (parts[a][1][0], parts[b][1][0]))
                table.write(starts[b], starts[a], values.T)
                if symmetric and a != b:
                    table.write(starts[a], starts[b], values)

        thread_each(fill, range(len(parts))[::-1], threads)
        table.finish(order, self._diagonal[order])
        return table

    def _pieces(self, parts: list[Array], rough: bool) -> Callable[[int], Rows]:
        """Rows are gathered once if that takes little beside the table, and else for each tile."""

        def gather(at: int) -> Rows:
            part = parts[at]
            is_run = (np.diff(part) == 1).all()
            rows = self._rows[slice(part[0], part[-1] + 1) if is_run else part]
            return rows.single() if rough else rows

        is_small = self._rows.row_bytes <= max(_FEW_BYTES, 2 * sum(map(len, parts)))
        return cache(gather) if is_small else gather

    def _tile(self, a: Rows, b: Rows, key: tuple[int, int]) -> Array:
        if self._raw_tiles is None:
            return self._kernel.between(a, b)
        if key not in self._raw_tiles:
            self._raw_tiles[key] = self._kernel.raw(a, b, np.inf)
        return self._kernel.finish(self._raw_tiles[key].copy())

    @cached_property
    def _diagonal(self) -> Array:
        return self._kernel.diagonal(self._rows)


def by_side(sides: Array) -> Array:
    """One subproblem's rows in the order in which LibSVM reads them."""
    return np.append(np.flatnonzero(sides > 0), np.flatnonzero(sides < 0))


def _even_parts(rows: Array, tile: int) -> list[Array]:
    """Runs of about a tile's length, each of an even count; the last row may stand twice."""
    pairs = np.append(rows, rows[-1:])[: (len(rows) + 1) // 2 * 2].reshape(-1, 2)
    parts = np.array_split(pairs, max(1, round(len(rows) / tile)))
    return [part.ravel() for part in parts if len(part)]
