"""Solves large subproblems in blocks: LibSVM gets some hundred rows, while the others rest.

This is the decomposition of Osuna and Joachims. Python only chooses rows and multiplies matrices.
`_BlockSolver._solve` has the loop.
"""

from __future__ import annotations

import math
from contextlib import closing
from dataclasses import replace

import numpy as np
from scipy import sparse

from ..._utils.arrays import Array
from ..._utils.progress import advance_task
from ..._utils.threads import Cores
from ..libsvm import Settings
from ..merger import Solved
from .dual import Dual, room_for_block, solve_block
from .functions import Kernel, Rows
from .precision import Audit, working_precision
from .rows import KernelRows
from .tables import Budget, OwnTables, Solvers, Source, runs

LARGE_ROWS = 2000  # smaller subproblems are solved whole, if the budget has room for their tables
_BLOCK_ROWS, _FEWEST_BLOCK_ROWS = 384, 128
_BLOCK_BYTES = 18  # for each entry: the values, LibSVM's table and its cache
_BLOCK_SHARE = 0.15  # of the budget, where the store of kernel rows gets the rest
_BROAD_SHARE = 0.3  # of all rows; a smaller subproblem would use too little of a stored row

# Rows beside the free ones that are kept up to date within a round, early on and at the end.
_NEAR_ROWS, _NEAR_ROWS_AT_THE_END = 6000, 2500
_EARLY_GAP, _CLOSING_GAP = 1.5, 0.1
_ROUND_GAIN = 4  # the factor by which a round lowers the gap among its rows
_BLOCK_GAIN, _CLOSING_GAIN = 5, 20  # the same for one block
_FREE_ROWS_TO_CLOSE = 2  # times a block's rows; with more, one block of them all is too slow
# A problem is hard if LibSVM needs so many iterations for each row of a block, above this gap.
# With more support vectors than these it must need more, since one block of them all costs more.
_HARD_EFFORT, _HARD_GAP, _HARD_SUPPORT = 14, 0.2, 5000
_SUPPORT_PER_FREE = 8  # with more support vectors for each free one, letting them rest still pays
_SWEEPS = 8  # over a round's rows; if the gap has hardly fallen by then, the blocks are too small
_AIM = 0.8  # of the tolerance; the rest allows for the error of single precision
_EFFICIENT_BATCH = 48  # kernel rows; fewer take nearly as long to compute
_PATIENCE = 8  # rounds without progress


class Blockwise(Source):
    """Solves the large subproblems in blocks, and the small ones whole.

    `sizes` has the rows of each subproblem, by which the budget is divided.
    """

    def __init__(self, rows: Rows, kernel: Kernel, budget: Budget, sizes: Array) -> None:
        super().__init__(rows, kernel, budget)
        self.cores = Cores(budget.threads)
        self.working_rows, self.outliers = working_precision(rows, kernel)
        is_single = self.working_rows is not rows
        if is_single:
            budget = budget.less(min(self.working_rows.row_bytes * len(rows), budget.nbytes / 2))
        store_bytes = 0.0
        if is_single and self.working_rows.are_dear:
            store_bytes = (1 - _BLOCK_SHARE) * budget.nbytes
        budget = budget.less(store_bytes)
        fitting_rows = math.isqrt(int(budget.nbytes / budget.threads / _BLOCK_BYTES))
        self.largest_block = max(_FEWEST_BLOCK_ROWS, fitting_rows)
        self._large_from = int(
            np.clip(math.sqrt(budget.nbytes / _BLOCK_BYTES), _FEWEST_BLOCK_ROWS, LARGE_ROWS)
        )
        self._small = OwnTables(rows, kernel, budget, self._large_from)

        # Duels that have few of the rows each keep short kernel rows of their own.
        are_broad = sizes[sizes >= self._large_from] >= _BROAD_SHARE * len(rows)
        own_share = 0.0
        if not are_broad.all():
            own_share = 0.3 if are_broad.any() else 1.0
        self._own_bytes = own_share * store_bytes / budget.threads
        self._store = None
        if store_bytes and own_share < 1:
            shared_bytes = (1 - own_share) * store_bytes
            self._store = KernelRows(self.working_rows, kernel, None, shared_bytes)

    def solvers(self, sides: Array, settings: Settings) -> Solvers:
        is_large = np.count_nonzero(sides, axis=1) >= self._large_from
        for run in runs(is_large):
            with self.cores.working():
                if is_large[run.start]:
                    yield run, _BlockSolver(self, sides[run.start], settings).solve_each
                    continue
                with closing(self._small.solvers(sides[run], settings)) as solvers:
                    for part, solver in solvers:
                        yield slice(run.start + part.start, run.start + part.stop), solver

    def store_for(self, rows: Array) -> tuple[KernelRows, Array] | None:
        """Give the store of kernel rows for a subproblem, and its rows' places in each of them."""
        is_broad = len(rows) >= _BROAD_SHARE * len(self.rows)
        if self._store and (is_broad or not self._own_bytes):
            return self._store, rows
        if self._own_bytes:
            own = KernelRows(self.working_rows, self.kernel, rows, self._own_bytes)
            return own, np.arange(len(rows))
        return None


class _BlockSolver:
    """Solves one subproblem, for any costs and on any part of its rows."""

    def __init__(self, source: Blockwise, sides: Array, settings: Settings) -> None:
        self._source, self._settings = source, settings
        self._rows = np.flatnonzero(sides)
        self._sides = np.sign(sides[self._rows]).astype(np.float64)
        self._working_rows, self._store = source.working_rows, source.store_for(self._rows)
        self._block_rows = min(_BLOCK_ROWS, source.largest_block)
        self._rng = np.random.default_rng(0)
        self._audit = Audit(source.rows, source.kernel, source.outliers, settings.tol)
        self._earlier: Dual | None = None
        self._effort = 0.0  # LibSVM's iterations for each row of a block, as a running mean
        self._is_hard, self._support = False, 0
        self._iterations, self._is_capped, self._shown = 0, False, 0.0

    def solve_each(self, counts: Array, costs: Array) -> Solved:
        copies = np.abs(counts[:, self._rows])
        return Solved.stacked(list(map(self._solve, copies, costs)))

    def _solve(self, copies: Array, costs: Array) -> Solved:
        dual = Dual(self._rows, self._sides, copies, costs)
        self._effort = 0.0
        self._iterations, self._is_capped, self._shown = 0, False, 0.0
        # 1. Start from an earlier fold or cost, or else pass over the rows in a random order.
        if self._earlier is not None and not copies.all():
            self._start_from(self._earlier, dual)
        elif self._store is None:
            self._pass_over(dual)
        watch, tol, is_refreshed = _ProgressWatch(), self._settings.tol, False
        while not self._is_capped:
            # 2. Stop when LibSVM's own rule holds on all rows, in double precision.
            if dual.gap() < _AIM * tol and self._audit.confirms(dual, self._threads):
                break
            if dual.gap() < 100 * tol and not (is_refreshed or self._store):
                self._audit.refresh(
                    dual,
                    _around_the_free(dual, 2 * dual.is_free.sum() + self._block_rows),
                    self._threads,
                )
                is_refreshed = True
            # 3. Without progress, try larger blocks, then double precision, and at last give up.
            if self._is_hopeless(watch.idle_rounds(dual)):
                self._is_capped = not self._audit.is_within_rounding(dual)
                break
            # 4. Improve the rows near the margin, and carry the change to all others.
            if self._is_hard and dual.gap() < _EARLY_GAP and self._suits_one_block(dual):
                self._solve_at_once(dual)
                if self._audit.is_within_rounding(dual):
                    break
            else:
                goal = max(min(dual.gap() / _ROUND_GAIN, 1), 0.9 * _AIM * tol)
                self._round(dual, self._near_rows(dual), goal)
            self._show(0.5 + 0.5 * math.log(max(tol, min(1, dual.gap()))) / math.log(min(tol, 0.5)))
        self._show(1)
        return self._solution(dual)

    def _round(self, dual: Dual, near: Array, goal: float) -> None:
        part, self._support = dual[near], int(np.count_nonzero(dual.coef))
        self._improve(part, goal)
        moved, change = dual.move(near, part.coef)
        dual.pull[near] = part.pull
        far = np.delete(np.arange(len(dual)), near)
        if len(far) and len(moved):
            values = KernelRows(self._working_rows, self._source.kernel, dual.rows[far])
            dual.pull[far] -= values.times(moved, change, self._threads)

    def _improve(self, dual: Dual, goal: float) -> None:
        """Solve block after block until the gap among these rows is below the goal."""
        values = self._values_for(dual)
        first_gap, chosen = dual.gap(), np.zeros(0, dtype=int)
        for _ in range(_SWEEPS * (1 + len(dual) // self._block_rows)):
            gap = dual.gap()
            if gap < goal or self._is_capped:
                return
            is_toiling = self._effort > _HARD_EFFORT * max(1, self._support / _HARD_SUPPORT) ** 2
            if is_toiling and _HARD_GAP < gap < 1 and not self._is_hard:
                self._is_hard = True
                return
            chosen, gain = self._next_block(dual, gap, chosen)
            self._solve_block(dual, np.sort(chosen), min(gap / gain, 0.5), *values)
            if len(dual) == len(self._rows) and gap > _EARLY_GAP:
                self._show(self._shown + (0.5 - self._shown) * len(chosen) / len(dual))
        if _CLOSING_GAP < first_gap < _EARLY_GAP and dual.gap() > 0.7 * first_gap:
            self._grow_blocks()

    def _solve_block(
        self, dual: Dual, chosen: Array, tol: float, values: KernelRows, places: Array | slice
    ) -> None:
        """Have LibSVM solve the chosen rows, and carry the change to the others of `dual`."""
        block, matrix = dual[chosen], room_for_block(len(chosen))
        values.square(block.rows, matrix[: len(block), : len(block)], self._threads)
        tol = max(tol, self._settings.tol / 2)
        settings = replace(self._settings, tol=tol, cache_bytes=1.5 * matrix.nbytes)
        coef, solved = solve_block(block, matrix, dual.level(), settings)
        self._iterations += int(solved.iterations[0])
        self._effort += (solved.iterations[0] / len(block) - self._effort) / 8
        self._is_capped = bool(solved.capped)
        moved, change = dual.move(chosen, coef)
        dual.pull -= values.times(moved, change, self._threads)[places]

    def _suits_one_block(self, dual: Dual) -> bool:
        """Tell whether a hard problem is better off with one block of all support vectors."""
        support, free = np.count_nonzero(dual.coef), np.count_nonzero(dual.is_free)
        fits = 1.1 * support <= self._source.largest_block
        few_rest = _FREE_ROWS_TO_CLOSE * _BLOCK_ROWS < free and support <= _SUPPORT_PER_FREE * free
        return bool(fits and few_rest)

    def _solve_at_once(self, dual: Dual) -> None:
        """Solve all support vectors and the rows nearest to them in one block."""
        support = np.flatnonzero(dual.coef)
        count = min(len(support) // 2, self._source.largest_block - len(support))
        chosen = np.union1d(support, dual.most_urgent(count, support, None))
        # With a large C the coefficients move far, which magnifies any error of the kernel values.
        self._working_rows, self._store = self._source.rows, None
        self._audit.refresh(dual, chosen, self._threads)
        self._solve_block(dual, chosen, 0.7 * self._settings.tol, *self._values_for(dual))

    def _next_block(self, dual: Dual, gap: float, last: Array) -> tuple[Array, float]:
        """Choose a block's rows, and the factor by which LibSVM is to lower their gap."""
        size, is_free = self._block_rows, dual.is_free
        free = np.flatnonzero(is_free)
        rng = self._rng if gap > _EARLY_GAP else None
        closing_size = len(free) + max(size * 2 // 3, len(free) // 2)
        fits = (
            len(free) <= _FREE_ROWS_TO_CLOSE * size and closing_size <= self._source.largest_block
        )
        if gap < _CLOSING_GAP and fits:
            # Each block starts from zero, so the last digits are cheapest in a few large ones.
            return _around_the_free(dual, closing_size), _CLOSING_GAIN
        # The newest free rows stay for another block. Without them it takes far more blocks.
        kept = last[is_free[last]][: size // 2]
        new = self._rng.permutation(dual.most_urgent(size - len(kept), kept, rng))
        if self._store:
            self._fetch_ahead(dual, new, self._store[0])
        return np.append(new, kept), _BLOCK_GAIN

    def _fetch_ahead(self, dual: Dual, chosen: Array, store: KernelRows) -> None:
        """Fill up a small batch of kernel rows with those that are likeliest to be needed next."""
        missing = chosen[store.lacks(dual.rows[chosen])]
        if 0 < len(missing) < _EFFICIENT_BATCH:
            margins = np.where(
                store.lacks(dual.rows), dual.sides * (dual.level() - dual.pull), np.inf
            )
            margins[missing] = -np.inf
            store.fetch(dual.rows[np.argsort(margins)[:_EFFICIENT_BATCH]], self._threads)

    def _near_rows(self, dual: Dual) -> Array:
        """Choose the rows of a round. Stored kernel rows are read whole, so there it has all."""
        free, gap = np.flatnonzero(dual.is_free), dual.gap()
        wanted = _NEAR_ROWS if gap > _CLOSING_GAP else _NEAR_ROWS_AT_THE_END
        wanted = max(wanted, len(free) // 3, 2 * self._block_rows)
        if self._store or 2 * (len(free) + wanted) > len(dual):
            return np.arange(len(dual))
        return _around_the_free(dual, len(free) + wanted, self._rng if gap > _EARLY_GAP else None)

    def _pass_over(self, dual: Dual) -> None:
        """Solve random parts of the rows roughly. Unlike violators, they keep the model even."""
        rows = self._rng.permutation(np.flatnonzero(dual.copies))
        if len(rows) < 2 * _NEAR_ROWS:
            return
        parts = np.array_split(rows, len(rows) // _NEAR_ROWS)
        for done, part in enumerate(parts, 1):
            self._round(dual, np.union1d(part, np.flatnonzero(dual.is_free)), goal=1)
            self._show(0.5 * done / len(parts))

    def _start_from(self, earlier: Dual, dual: Dual) -> None:
        """Scale its coefficients to the new costs, and drop those of the rows that have left."""
        ratio = dual.costs[0] / earlier.costs[0]
        dual.coef = ratio * earlier.coef
        dual.pull = dual.sides - ratio * (earlier.sides - earlier.pull)
        coef = dual.coef.clip(dual.lowest, dual.highest)
        # The heavier side loses some more, so that the sum is 0 again.
        excess = coef.sum()
        heavier = self._rng.permutation(np.flatnonzero(coef * excess > 0))
        sizes = np.abs(coef[heavier])
        coef[heavier] = np.sign(excess) * np.clip(sizes.cumsum() - abs(excess), 0, sizes)
        moved, change = dual.move(slice(None), coef)
        values, places = self._values_for(dual)
        dual.pull -= values.times(moved, change, self._threads)[places]

    def _is_hopeless(self, idle_rounds: int) -> bool:
        if idle_rounds >= 2:
            self._grow_blocks()
        if idle_rounds >= 3:
            self._working_rows, self._store = self._source.rows, None
        return idle_rounds > _PATIENCE

    def _grow_blocks(self) -> None:
        self._is_hard |= self._block_rows > _BLOCK_ROWS  # the second time
        self._block_rows = min(2 * self._block_rows, self._source.largest_block, len(self._rows))

    def _solution(self, dual: Dual) -> Solved:
        # A solution on all rows is nearer to each fold than the folds are to each other.
        if self._earlier is None or not self._earlier.copies.all():
            self._earlier = dual
        coef = np.zeros((1, len(self._source.rows)))
        coef[0, dual.rows] = dual.coef
        rho, iterations = np.array([-dual.level()]), np.array([self._iterations])
        return Solved(sparse.csr_array(coef), rho, iterations, int(self._is_capped))

    def _values_for(self, dual: Dual) -> tuple[KernelRows, Array | slice]:
        if self._store:
            return self._store
        return KernelRows(self._working_rows, self._source.kernel, dual.rows), slice(None)

    @property
    def _threads(self) -> int:
        return self._source.cores.each

    def _show(self, share: float) -> None:
        """Move the progress bar to this share of the current solve."""
        advance_task(max(0, share - self._shown))
        self._shown = max(share, self._shown)


def _around_the_free(dual: Dual, count: int, rng: np.random.Generator | None = None) -> Array:
    """Choose all free rows, and the most urgent others up to `count` rows in all."""
    free = np.flatnonzero(dual.is_free)
    return np.union1d(free, dual.most_urgent(count - len(free), free, rng))


class _ProgressWatch:
    """Counts the rounds since the gap or the objective last improved noticeably."""

    def __init__(self) -> None:
        self._best_gap, self._best_objective, self._idle = math.inf, 0.0, 0

    def idle_rounds(self, dual: Dual) -> int:
        gap, objective = dual.gap(), dual.objective()
        self._idle += 1
        if gap < 0.9 * self._best_gap:
            self._best_gap, self._idle = gap, 0
        if objective > (1 + 1e-6) * self._best_objective:
            self._best_objective, self._idle = objective, 0
        return self._idle
