"""Which source of kernel values is the cheapest that fits the budget. Costs are in nanoseconds."""

from __future__ import annotations

import math

import numpy as np

from .._base import Array, stored
from .._kernels import Kernel, Rows
from .._libsvm import Settings, train_binary
from .jobs import Job
from .kernel_tables import TILE, RawTiles, TableBuilder, by_side
from .sources import TABLE_SHARE, Budget, ClassSquares, NativeKernel, OwnTables, SharedTable, Source
from .working_sets import MOST_ROWS, WorkingSets, expected_support, random_rows

_LARGEST_FLOAT32 = 1e37  # LibSVM's cache is single precision
_CHEAP_BYTES = 2**28  # a table this small always pays
_BYTE_COST = 6  # a gigabyte must save this many seconds
_TABLE_COST, _ENTRY_COST = 3e6, 10  # about what it takes us to build a table
_COLUMNS_READ = 1 / 7  # LibSVM computes only its support vectors' columns, say this share
# Smaller subproblems are solved whole. With a table of all rows at hand, rounds on scattered rows
# gain nothing below the second size, even from the margins of another fold or cost.
_SCREENED_FROM_ROWS, _SCREENED_ON_TABLE_FROM_ROWS = 2000, 8000
_PROBE_ROWS = 1000
_REPEATS = 3  # about how many fits' kernel values folds and costs need, with what they share
# Working sets keep kernel values for their checks: this share of the budget at most, and this
# much. Their tables get the rest.
_KEPT_SHARE, _KEPT_BYTES = 0.3, 3 * 2**30
_SHARED_PART = 0.8  # of those values; the rest is for the duels


def choose_source(
    rows: Rows, budget: Budget, job: Job, sizes: Array, cost: float, raw_tiles: RawTiles | None
) -> Source:
    """`sizes` is 2 x subproblems, `cost` a typical C, and `raw_tiles` for gammas to come."""
    kernel, largest = job.kernel, sizes.sum(axis=0).max(initial=0)
    if not kernel.bound(rows) < _LARGEST_FLOAT32:
        raise ValueError("kernel values would overflow in LibSVM; scale the features")
    size = 8.0 * len(rows) ** 2
    fits, is_cheap = size <= TABLE_SHARE * budget.nbytes, size <= _CHEAP_BYTES
    is_small = largest < _SCREENED_FROM_ROWS or (fits and is_cheap)
    # nu-SVC has another rule of optimality, and only a convex problem has one optimum.
    if is_small or job.options.nu is not None or not kernel.is_convex(rows):
        return _for_whole_subproblems(rows, budget, job, sizes.sum(axis=0), raw_tiles)
    shares = _support_shares(rows, job, sizes, cost)
    largest_table = 8.0 * (largest * min(1, 2 * shares.max())) ** 2 / TABLE_SHARE
    more_bytes = max(0, size - largest_table)
    if fits and _shared_table_pays(rows, job, sizes.sum(axis=0), shares, more_bytes):
        shared = _shared_table(rows, budget, job, raw_tiles)
        return WorkingSets(shared, fewest_rows=_SCREENED_ON_TABLE_FROM_ROWS)
    # Kept values save at most half of the time, and a set without a table loses far more.
    spare = budget.nbytes - largest_table if kernel.has_features else 0
    kept = float(np.clip(spare, 0, min(_KEPT_BYTES, _KEPT_SHARE * budget.nbytes)))
    own = OwnTables(rows, kernel, budget.less(kept), fewest_rows=_fewest_rows(rows, kernel))
    shared_part = _SHARED_PART * (largest >= MOST_ROWS * len(rows))
    return WorkingSets(own, fewest_rows=_SCREENED_FROM_ROWS, kept_bytes=kept, shared=shared_part)


def _for_whole_subproblems(
    rows: Rows, budget: Budget, job: Job, sizes: Array, raw_tiles: RawTiles | None
) -> Source:
    kernel, classes = job.kernel, job.whole_classes
    size, entries = 8.0 * len(rows) ** 2, float((sizes**2.0).sum())
    large_and_once = size > _CHEAP_BYTES and not job.is_repeated
    native = entries * _COLUMNS_READ * _native_cost(rows, kernel)
    if large_and_once and native < _ENTRY_COST * len(rows) ** 2:
        return NativeKernel(rows, kernel, budget)

    squares = size if classes is None else 8 * (np.bincount(classes) ** 2.0).sum()
    largest = 8.0 * sizes.max(initial=0) ** 2 / TABLE_SHARE
    squares_pay = not job.is_repeated and squares <= min(
        size / 3, budget.nbytes / 3, budget.nbytes - largest
    )
    duels_are_large = entries > len(sizes) * TILE**2
    if size <= TABLE_SHARE * budget.nbytes and not (
        large_and_once and squares_pay and duels_are_large
    ):
        return _shared_table(rows, budget, job, raw_tiles)
    fewest_rows = _fewest_rows(rows, kernel)
    if squares_pay and classes is not None:
        return ClassSquares(
            rows, kernel, budget.less(squares), classes=classes, fewest_rows=fewest_rows
        )
    return OwnTables(rows, kernel, budget, fewest_rows=fewest_rows)


def _shared_table(rows: Rows, budget: Budget, job: Job, raw_tiles: RawTiles | None) -> Source:
    kernel, classes = job.kernel, job.whole_classes
    size = 8.0 * len(rows) ** 2
    keeps_raw = 1.5 * size <= min(TABLE_SHARE * budget.nbytes, 8 * _CHEAP_BYTES)
    raw_tiles = raw_tiles if keeps_raw else None
    # By class, a duel reads two runs of each row: three times faster than scattered entries.
    order = np.arange(len(rows)) if classes is None else np.argsort(classes, kind="stable")
    budget = budget.less(0 if raw_tiles is None else size / 2)
    return SharedTable(rows, kernel, budget, order=order, raw_tiles=raw_tiles)


def _shared_table_pays(
    rows: Rows, job: Job, sizes: Array, shares: Array, more_bytes: float
) -> bool:
    """Against working sets that compute their own values. Single precision costs half."""
    value = 4 + rows.row_bytes / 200
    entry = value / 2 + 6
    # The checks compute a column for each support vector, and three rounds each build a table.
    screened = np.minimum(entry, 1.4 * shares * value / 2 + 3 * (1.4 * shares) ** 2 * entry).mean()
    each = np.where(sizes >= _SCREENED_FROM_ROWS, screened, entry)
    apart = (each * sizes**2.0).sum() * (_REPEATS if job.is_repeated else 1)
    return bool(apart > entry * len(rows) ** 2 + _BYTE_COST * more_bytes)


def _support_shares(rows: Rows, job: Job, sizes: Array, cost: float) -> Array:
    """The share of support vectors in a few of the large subproblems, from a few of their rows."""
    probed = min(_PROBE_ROWS, len(rows) // 8)
    large = np.flatnonzero(sizes.sum(axis=0) >= _SCREENED_FROM_ROWS)
    hardest_first = large[np.argsort(-sizes.min(axis=0)[large], kind="stable")]
    settings = Settings(None, 0.1, 0, cache_bytes=4 * _PROBE_ROWS**2)
    builder, shares = TableBuilder(rows, job.kernel), []
    for sides in job.strategy.sides(job.signs, np.sort(hardest_first[:: -(-len(large) // 6)])):
        sample, count = sides * random_rows(sides, probed), int(np.count_nonzero(sides))
        table = builder.build([by_side(sample)], threads=1)
        solved = train_binary(table, sample[None], np.full((1, 2), job.cost(cost)), settings)
        shares.append(
            expected_support(solved.coef.nnz, np.count_nonzero(sample), count) / max(1, count)
        )
    return np.array(shares)


def _fewest_rows(rows: Rows, kernel: Kernel) -> int:
    """That are worth a table of their own."""
    return math.ceil(math.sqrt(_TABLE_COST / _native_cost(rows, kernel)))


def _native_cost(rows: Rows, kernel: Kernel) -> float:
    """About what LibSVM takes for one kernel value."""
    if not kernel.has_features:
        return np.inf
    return float(15 + 2 * np.count_nonzero(stored(rows.rows)) / len(rows))
