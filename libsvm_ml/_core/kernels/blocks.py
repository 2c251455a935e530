"""Solves large subproblems in blocks: LibSVM gets some hundred rows, while the others rest.

This is the decomposition of Osuna and Joachims. Python only chooses rows and multiplies matrices.
`_BlockSolver._solve` has the loop.
"""

from __future__ import annotations

import logging
import math
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy import sparse

from ..._utils.arrays import Array
from ..._utils.progress import advance_task
from ..._utils.threads import Cores
from ..libsvm import Settings, iteration_cap
from ..merger import Solved
from .dual import Dual
from .functions import Kernel, Rows
from .precision import Audit, Single, correct_pulls, in_single_precision
from .rows import KernelRows, memory_for
from .steps import Step, step, table_for
from .tables import Budget, Solvers, Source, WholeSolves, bytes_for, runs

_log = logging.getLogger("libsvm_ml.blocks")

# Below these rows a whole solve is as fast, and far faster on hard problems. The second number
# holds where kernel values are dear, or where a whole solve would repeat rows to weigh them.
_LARGE_ROWS, _LARGE_DEAR_ROWS = 14_000, 2000
_HUGE_ROWS = 50_000

# Memory
_BLOCK_ROWS, _FEWEST_BLOCK_ROWS = 320, 128
_BLOCK_BYTES = 72  # for each pair of its rows: the values, LibSVM's table and its cache
_STORE_SHARE = 0.85  # of the budget, for kernel rows
_BROAD_SHARE = 0.3  # of all rows; a smaller subproblem would use too little of a stored row

# The loop
_FIRST_ROWS = 1000  # of each round in the first pass
_NEAR_ROWS = 3000  # beside the free ones, that a later round keeps up to date
_ROUND_GAIN = 4  # the factor by which a round lowers the gap among its rows
_SWEEPS = 8  # over its rows, after which a round ends anyway
_LEAST_GAIN, _MOST_GAIN = 4, 50  # the factor by which a step lowers the gap within its block
_EFFICIENT_BATCH = 48  # kernel rows; fewer take nearly as long to compute
_PATIENCE = 5  # rounds without progress
_RIDGE_BLOCKS = 100  # in a sweep over very many rows; larger blocks save sweeps
_RIDGE_STORE_FROM = 600  # features times subproblems; a store of all free rows takes gigabytes
_RIDGE_GAIN = 30  # the factor by which a step lowers the gap within a random block
_RIDGE_KEPT_ROWS = 8000  # of a round; more would take gigabytes, and save little time


def fewest_rows_for_blocks(
    rows: Rows, kernel: Kernel, budget: Budget, has_copies: bool, has_ridge: bool
) -> float:
    """Give the size from which a subproblem is better solved in blocks than whole."""
    if kernel.has_features and not rows.are_dear and not has_ridge:
        return _LARGE_DEAR_ROWS if has_copies else _LARGE_ROWS
    # LibSVM's own kernel would be slow or missing, so all that has no room for a table is large.
    return float(np.clip(math.sqrt(budget.nbytes / 18), _FEWEST_BLOCK_ROWS, _LARGE_DEAR_ROWS))


class Blockwise(Source):
    """Solves the subproblems of `large_from` rows or more in blocks, and the others whole."""

    def __init__(
        self,
        rows: Rows,
        kernel: Kernel,
        budget: Budget,
        sizes: Array,
        solves: int,
        large_from: float,
        has_ridge: bool,
    ) -> None:
        super().__init__(rows, kernel, budget)
        self.cores, self._large_from = Cores(budget.threads), large_from
        self.single = in_single_precision(rows, kernel)
        if self.single:
            budget = budget.less(min(self.single.rows.row_bytes * len(rows), budget.nbytes / 2))
        store_bytes = _STORE_SHARE * budget.nbytes
        fitting_rows = math.sqrt((budget.nbytes - store_bytes) / budget.threads / _BLOCK_BYTES)
        most = np.clip(len(rows) / _RIDGE_BLOCKS, _BLOCK_ROWS, 1000) if has_ridge else _BLOCK_ROWS
        self.block_rows = int(np.clip(fitting_rows, _FEWEST_BLOCK_ROWS, most))

        # Dear kernel rows are kept for good, and shared. Duels with few of the rows keep their own.
        are_broad = sizes[sizes >= large_from] >= _BROAD_SHARE * len(rows)
        self._shared, self._has_store = None, bool(self.single and rows.are_dear)
        if has_ridge and self._has_store and not sparse.issparse(rows.rows):
            self._has_store = rows.rows.shape[1] * max(1, are_broad.sum()) >= _RIDGE_STORE_FROM
        if self.single and self._has_store and are_broad.any():
            shared_bytes = store_bytes if are_broad.all() else 0.7 * store_bytes
            memory = memory_for(len(rows), shared_bytes, np.float32)
            self._shared = KernelRows(self.single.rows, kernel, None, memory)
            budget, store_bytes = budget.less(shared_bytes), store_bytes - shared_bytes
        self._own_bytes = store_bytes / min(budget.threads, len(sizes) * solves)
        small = sizes[sizes < large_from]
        self._small = WholeSolves(rows, kernel, budget, small, solves, has_ridge)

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

    def values_for(self, rows: Array, single: Single | None) -> _Values:
        """Give a subproblem its kernel values, in single precision or else in double."""
        working_rows = single.rows if single else self.rows
        is_broad = len(rows) >= _BROAD_SHARE * len(self.rows)
        if single and self._shared and (is_broad or not self._own_bytes):
            return _Values(working_rows, self.kernel, single, (self._shared, rows))
        memory = memory_for(len(rows), self._own_bytes, np.float32 if single else np.float64)
        if single and self._has_store:
            own = KernelRows(working_rows, self.kernel, rows, memory)
            return _Values(working_rows, self.kernel, single, (own, np.arange(len(rows))))
        return _Values(working_rows, self.kernel, single, None, memory)

    def is_badly_scaled(self, dual: Dual) -> bool:
        """Tell whether LibSVM's rounding of kernel values shows, as with a column of years.

        Such a problem is very slow to solve exactly, and LibSVM's rounded one often is not. Only
        with dear kernel values, or very many rows, do blocks still win.
        """
        if self.rows.are_dear or not self.kernel.has_features or dual.copies.sum() > _HUGE_ROWS:
            return False
        rounding = np.finfo(np.float32).epsneg * self.kernel.bound(self.rows)
        return bool(rounding * dual.least_cost > 0.01)

    def solve_whole(
        self, counts: Array, costs: Array, ridge: Array | None, settings: Settings
    ) -> Solved:
        """Solve one subproblem in one call of LibSVM, on this thread's share of the budget."""
        sizes = np.count_nonzero(counts, axis=1)
        source = WholeSolves(self.rows, self.kernel, self._share, sizes, 1, ridge is not None)
        with closing(source.solvers(counts, settings)) as solvers:
            _, solver = next(solvers)
            return solver(counts, costs, ridge)

    def has_room_for_table(self, rows: int) -> bool:
        return bool(bytes_for(rows) <= self._small.budget.nbytes / self._small.budget.threads)

    @property
    def _share(self) -> Budget:
        left, threads = self._small.budget, self.cores.each
        return Budget(nbytes=left.nbytes * threads / left.threads, threads=threads)


@dataclass(eq=False)
class _Values:
    """Supplies the kernel values of one subproblem."""

    rows: Rows
    kernel: Kernel
    single: Single | None
    store: tuple[KernelRows, Array] | None  # a lasting one, and the subproblem's places in it
    memory: Array | None = None  # else the room in which each round keeps its own kernel rows
    _of_round: KernelRows | None = None

    def kept(self, rows: Array, most: float = math.inf) -> tuple[KernelRows, Array | slice]:
        """Give kernel rows that are read many times, and the places of these rows in them."""
        if self.store:
            return self.store
        if len(rows) > most:
            return KernelRows(self.rows, self.kernel, rows), slice(None)
        if not (self._of_round and np.array_equal(self._of_round.columns, rows)):
            self._of_round = KernelRows(self.rows, self.kernel, rows, self.memory)
        return self._of_round, slice(None)

    def once(self, rows: Array, moved: Array, change: Array, threads: int) -> Array:
        """Compute what a change of the `moved` rows adds to the decision values of `rows`."""
        if self.store:
            store, places = self.store
            return np.asarray(store.times(moved, change, threads)[places])
        return KernelRows(self.rows, self.kernel, rows).times(moved, change, threads)


class _BlockSolver:
    """Solves one subproblem, for any costs and on any part of its rows."""

    def __init__(self, source: Blockwise, sides: Array, settings: Settings) -> None:
        self._source, self._settings = source, settings
        self._rows = np.flatnonzero(sides)
        self._sides = np.sign(sides[self._rows]).astype(np.float64)
        self._values = source.values_for(self._rows, source.single)
        self._table = table_for(source.block_rows)
        self._rng = np.random.default_rng(0)
        self._earlier: Dual | None = None
        self._iterations, self._shown = 0, 0.0  # of the current solve

    def solve_each(self, counts: Array, costs: Array, ridge: Array | None) -> Solved:
        return Solved.stacked(list(map(partial(self._solve, ridge=ridge), counts, costs)))

    def _solve(self, counts: Array, costs: Array, ridge: Array | None) -> Solved:
        own_ridge = None if ridge is None else ridge[self._rows]
        dual = Dual(self._rows, self._sides, np.abs(counts[self._rows]), costs, own_ridge)
        may_go_whole = ridge is None or self._source.has_room_for_table(len(dual))
        if may_go_whole and self._source.is_badly_scaled(dual):
            _log.debug("C times the kernel values is huge, so LibSVM solves all rows at once")
            return self._source.solve_whole(counts[None], costs[None], ridge, self._settings)
        self._iterations, self._shown = 0, 0.0
        # 1. Start from an earlier fold or cost, which saves up to a third, or else pass over all.
        if self._earlier is not None:
            self._start_from(self._earlier, dual)
        elif not self._values.store and ridge is None:
            self._pass_over(dual)
        # 2. Improve the rows near the margin, round after round.
        has_converged = self._converge(dual)
        self._show(1)
        # 3. What blocks cannot finish, LibSVM solves whole.
        if may_go_whole and not has_converged:
            _log.debug("blocks make no progress, so LibSVM solves all rows at once")
            return self._source.solve_whole(counts[None], costs[None], ridge, self._settings)
        # A solution on all rows is nearer to each fold than the folds are to each other.
        if self._earlier is None or not self._earlier.copies.all():
            self._earlier = dual
        coef = np.zeros((1, len(counts)))
        coef[0, dual.rows] = dual.coef
        rho, iterations = np.array([-dual.level()]), np.array([self._iterations])
        return Solved(sparse.csr_array(coef), rho, iterations, capped=int(not has_converged))

    def _converge(self, dual: Dual) -> bool:
        """Run rounds until LibSVM's own stopping rule holds on all rows. Give False at a stall."""
        source, tol = self._source, self._settings.tol
        audit = Audit(source.rows, source.kernel, source.single, tol)
        best_gap, best_objective, idle_rounds = math.inf, -math.inf, 0
        audited_gap = math.inf
        while True:
            if dual.gap() < audit.aim:
                if audit.confirms(dual, self._threads):
                    return True
                if dual.gap() < audited_gap / 2:  # the gaps before this audit were too good
                    audited_gap, best_gap = dual.gap(), math.inf
            gap, objective = dual.gap(), dual.objective()
            idle_rounds += 1
            if gap < 0.9 * best_gap or objective - 1e-8 * abs(objective) > best_objective:
                best_gap, best_objective = min(gap, best_gap), max(objective, best_objective)
                idle_rounds = 0
            if idle_rounds >= _PATIENCE or self._is_exhausted:
                return False
            self._round(dual, self._near_rows(dual), max(min(gap / _ROUND_GAIN, 1), audit.aim))
            self._show(0.5 + 0.5 * math.log(max(tol, min(1, dual.gap()))) / math.log(min(tol, 0.5)))

    def _round(self, dual: Dual, near: Array, goal: float) -> None:
        """Improve the near rows, and then carry the change to all others in one product."""
        source, single = self._source, self._values.single
        if single and not single.suffices_for(dual):
            self._values = source.values_for(self._rows, None)
            correct_pulls(dual, np.arange(len(dual)), source.rows, source.kernel, self._threads)
        part = dual[near]
        if dual.ridge is None:
            self._improve(part, goal)
        else:
            self._sweep(part, goal)
        moved, change = dual.move(near, part.coef)
        dual.pull[near] = part.pull
        if len(near) < len(dual) and len(moved):
            far = np.delete(np.arange(len(dual)), near)
            dual.pull[far] -= self._values.once(dual.rows[far], moved, change, self._threads)
        if _log.isEnabledFor(logging.DEBUG):
            _log.debug(
                f"round on {len(near)} of {len(dual)} rows: gap {dual.gap():.3g}, objective "
                f"{dual.objective():.10g}, {dual.is_free.sum()} free rows, "
                f"{self._iterations} iterations"
            )

    def _improve(self, dual: Dual, goal: float) -> None:
        """Have LibSVM take step after step, until the gap among these rows is below the goal."""
        values, places = self._values.kept(dual.rows)
        size, chosen = self._source.block_rows, np.zeros(0, dtype=int)
        gain, boost = 10.0, 1.0
        for _ in range(_SWEEPS * (1 + len(dual) // size)):
            gap = dual.gap()
            if gap < goal or self._is_exhausted:
                return
            # The newest free rows stay for another block. Without them it takes far more blocks.
            kept = chosen[dual.is_free[chosen]][: size // 2]
            chosen = np.append(dual.most_urgent(size - len(kept), kept), kept)
            in_order = np.sort(chosen)
            block = dual[in_order]
            if self._values.store:
                self._fetch(block.rows, dual, values)
            coef, iterations, boost = self._step(block, values, gap / gain, boost)
            moved, change = dual.move(in_order, coef)
            dual.pull -= values.times(moved, change, self._threads)[places]
            # A block is worth about one iteration for each row, so easy ones are solved further.
            gain = np.clip(gain * 1.5 if iterations < size else gain / 1.5, _LEAST_GAIN, _MOST_GAIN)
            if self._values.store and gap > 1:
                self._show(self._shown + (0.5 - self._shown) * size / max(size, len(dual)))

    def _sweep(self, dual: Dual, goal: float) -> None:
        """Have LibSVM solve these rows in random blocks.

        Under a ridge most rows are free. The worst violators then lie close together, and a block
        of them would undo what the last one did.
        """
        values, places = self._values.kept(dual.rows, _RIDGE_KEPT_ROWS)
        count = math.ceil(len(dual) / self._source.block_rows)
        for _ in range(_SWEEPS):
            gap = dual.gap()
            if gap < goal or self._is_exhausted:
                return
            for chosen in map(np.sort, np.array_split(self._rng.permutation(len(dual)), count)):
                coef = self._step(dual[chosen], values, gap / _RIDGE_GAIN, 1.0).coef
                moved, change = dual.move(chosen, coef)
                dual.pull -= values.times(moved, change, self._threads)[places]

    def _step(self, block: Dual, values: KernelRows, tol: float, boost: float) -> Step:
        tol = max(min(tol, 0.5), self._settings.tol / 4)
        if block.gap() < tol:
            return Step(block.coef, 0, boost)
        settings = replace(self._settings, tol=tol, cache_bytes=self._table.nbytes)
        taken = step(block, values.square(block.rows, self._threads), boost, self._table, settings)
        self._iterations += taken.iterations
        return taken

    def _fetch(self, rows: Array, dual: Dual, store: KernelRows) -> None:
        """Fill up a small batch of missing kernel rows with the rows nearest to the margin."""
        # On wide data this saves a tenth.
        missing = rows[store.lacks(rows)]
        if 0 < len(missing) < _EFFICIENT_BATCH:
            others = np.flatnonzero(store.lacks(dual.rows))
            margins = dual.sides[others] * (dual.level() - dual.pull[others])
            count = min(_EFFICIENT_BATCH, len(others))
            nearest = dual.rows[others[np.argpartition(margins, count - 1)[:count]]]
            store.fetch(np.union1d(missing, nearest), self._threads)

    def _near_rows(self, dual: Dual) -> Array:
        """Choose the free rows and the most urgent others, or all rows if few would be left out.

        A lasting store holds each kernel row whole, so with one it costs little to take all rows.
        """
        if dual.ridge is not None and not self._values.store:
            is_near = dual.sides * (dual.pull - dual.level()) > -dual.gap() / _ROUND_GAIN
            return np.flatnonzero(dual.is_free | (is_near & (dual.copies > 0)))
        free = np.flatnonzero(dual.is_free)
        if self._values.store or 2 * (len(free) + _NEAR_ROWS) > len(dual):
            return np.arange(len(dual))
        return np.union1d(free, dual.most_urgent(_NEAR_ROWS, free))

    def _pass_over(self, dual: Dual) -> None:
        """Solve random parts of the rows roughly. Unlike violators, they keep the model even."""
        # This saves a tenth of a large fit.
        rows = self._rng.permutation(np.flatnonzero(dual.copies))
        parts = np.array_split(rows, max(1, len(rows) // _FIRST_ROWS))
        for done, part in enumerate(parts, 1):
            self._round(dual, np.sort(part), goal=1)
            self._show(0.5 * done / len(parts))

    def _start_from(self, earlier: Dual, dual: Dual) -> None:
        """Scale its coefficients to the new costs, and drop those of the rows that have left."""
        ratio = dual.costs[0] / earlier.costs[0]
        if dual.ridge is not None:
            ratio = min(ratio, 1)  # without a box, coefficients grow far more slowly than C
        dual.coef = ratio * earlier.coef
        dual.pull = dual.aims() - ratio * (earlier.aims() - earlier.pull)
        coef = dual.coef.clip(dual.lowest, dual.highest)
        # The heavier side loses some more, so that the sum is 0 again.
        excess = coef.sum()
        heavier = self._rng.permutation(np.flatnonzero(coef * excess > 0))
        sizes = np.abs(coef[heavier])
        coef[heavier] = np.sign(excess) * np.clip(sizes.cumsum() - abs(excess), 0, sizes)
        moved, change = dual.move(slice(None), dual.within_bounds(coef))
        dual.pull -= self._values.once(dual.rows, moved, change, self._threads)

    @property
    def _is_exhausted(self) -> bool:
        """Tell whether blocks have had three times the iterations that LibSVM allows itself."""
        return bool(self._iterations > 3 * iteration_cap(len(self._rows)))

    @property
    def _threads(self) -> int:
        return self._source.cores.each

    def _show(self, share: float) -> None:
        """Move the progress bar to this share of the current solve."""
        advance_task(max(0, share - self._shown))
        self._shown = max(share, self._shown)
