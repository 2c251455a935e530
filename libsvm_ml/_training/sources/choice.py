"""Which source of kernel values is the cheapest that fits the budget."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from ..._base import Array, stored
from ..._kernels import Kernel, Rows
from .class_squares import ClassSquares
from .native_kernel import NativeKernel
from .own_tables import TABLE_SHARE, OwnTables
from .shared_table import SharedTable
from .source import Budget, Source
from .tables import TILE, RawTiles

_LARGEST_FLOAT32 = 1e37  # LibSVM's cache is single precision
_CHEAP_BYTES = 2**28  # a table this small always pays
_TABLE_NANOSECONDS, _ENTRY_NANOSECONDS = 3e6, 10  # about what it takes us to build a table
_COLUMNS_READ = 1 / 7  # LibSVM computes only its support vectors' columns, say this share


@dataclass(frozen=True, eq=False, kw_only=True)
class Workload:
    """How the kernel values will be used."""

    sizes: Array  # the rows of each subproblem
    repeated: bool  # by several folds or costs
    classes: Array | None  # each row's class, if every subproblem is two whole classes
    raw_tiles: RawTiles | None  # given if other gammas will follow


def choose_source(rows: Rows, kernel: Kernel, budget: Budget, work: Workload) -> Source:
    if not kernel.bound(rows) < _LARGEST_FLOAT32:
        raise ValueError("kernel values would overflow in LibSVM; scale the features")
    size, entries = 8 * len(rows) ** 2, float((work.sizes**2.0).sum())
    native_cost = _native_nanoseconds(rows, kernel)
    large_and_once = size > _CHEAP_BYTES and not work.repeated
    if large_and_once and entries * _COLUMNS_READ * native_cost < _ENTRY_NANOSECONDS * size / 8:
        return NativeKernel(rows, kernel, budget)

    squares = size if work.classes is None else 8 * (np.bincount(work.classes) ** 2.0).sum()
    squares_pay = not work.repeated and squares <= min(size, budget.nbytes) / 3
    duels_are_large = entries > len(work.sizes) * TILE**2
    room = TABLE_SHARE * budget.nbytes
    if size <= room and not (large_and_once and squares_pay and duels_are_large):
        raw_tiles = work.raw_tiles if 1.5 * size <= room else None
        budget = budget.less(0 if raw_tiles is None else size / 2)
        # By class, a duel reads two runs of each row: three times faster than scattered entries.
        order = (
            np.arange(len(rows))
            if work.classes is None
            else np.argsort(work.classes, kind="stable")
        )
        return SharedTable(rows, kernel, budget, order=order, raw_tiles=raw_tiles)

    largest = 8.0 * work.sizes.max(initial=0) ** 2 / TABLE_SHARE
    if largest > budget.nbytes and not kernel.has_features:
        raise ValueError(
            f"the largest subproblem has {work.sizes.max():,} rows, whose {kernel.name} kernel "
            f"values need memory_mb={math.ceil(largest / 2**20)} or more"
        )
    squares_pay = squares_pay and squares + largest <= budget.nbytes
    budget = budget.less(squares * squares_pay)
    most_rows = int(math.sqrt(TABLE_SHARE * budget.nbytes / 8))
    sizes = range(math.ceil(math.sqrt(_TABLE_NANOSECONDS / native_cost)), most_rows + 1)
    if squares_pay and work.classes is not None:
        return ClassSquares(rows, kernel, budget, classes=work.classes, sizes=sizes)
    return OwnTables(rows, kernel, budget, sizes=sizes)


def _native_nanoseconds(rows: Rows, kernel: Kernel) -> float:
    """About what LibSVM takes for one kernel value."""
    if not kernel.has_features:
        return np.inf
    return float(15 + 2 * np.count_nonzero(stored(rows.rows)) / len(rows))
