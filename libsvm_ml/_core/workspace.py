"""The workspace chooses where kernel values come from, and spreads the solves over the workers."""

from __future__ import annotations

import math
import threading
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from itertools import product
from typing import Any, TypeAlias

import numpy as np

from .._utils.arrays import Array, slices
from .._utils.limits import Labels
from .._utils.pools import Map, active_pool
from .._utils.progress import Progress, tracking
from .._utils.resources import Resources
from .job import Job, TrainingSet
from .kernels.blocks import Blockwise, fewest_rows_for_blocks
from .kernels.functions import Kernel, Rows
from .kernels.tables import (
    CHEAP_TABLE_ROWS,
    READINGS_TO_PAY,
    TABLE_SHARE,
    Budget,
    RawTiles,
    SharedTable,
    Source,
    WholeSolves,
)
from .options import Options

_TASKS_PER_WORKER = 8
_FIXED_COST = 5000  # of any solve, in the units of rows squared
# From this many subproblems on, each can take its folds in turn and still keep the workers busy.
_SUBPROBLEMS_TO_CHAIN, _ROWS_TO_CHAIN = 6, 3000
_MOST_CELLS = 2**22  # subproblems x rows in one task

_LARGEST_FLOAT32 = 1e37  # LibSVM's cache is single precision
_CHEAP_BYTES = 2**28  # with many features or a ridge, a table this small beats blocks

# function(source, groups, jobs, subproblems, costs, faults) gives a result for each job.
Work: TypeAlias = Callable[[Source, Any, list[Job], Array, Sequence[float], Counter[str]], Any]


@contextmanager
def workspace_for(
    data: TrainingSet, options: Options, progress: Progress, many_gammas: bool = False
) -> Iterator[Workspace]:
    pool, resources = active_pool(), Resources(options.n_jobs, options.memory_mb)
    budget = Budget(nbytes=resources.budget(pool.memory), threads=resources.threads(pool.cores))
    workspace = Workspace(data, budget, many_gammas)
    workspace.progress, workspace.workers = progress, pool.processes * budget.threads
    with pool.sharing(workspace, budget.threads) as workspace.map:
        try:
            yield workspace
        finally:
            workspace.close()


class Workspace:
    """Holds the kernel values and the workers that the fits on one matrix share."""

    # Only in the process that asked for the work.
    progress: Progress
    map: Map
    workers: int

    def __init__(self, data: TrainingSet, budget: Budget, many_gammas: bool) -> None:
        self.data, self._budget, self._many_gammas = data, budget, many_gammas
        self.faults = Counter[str]()
        self._lock = threading.Lock()
        self._sizes: dict[tuple[str, Labels], Array] = {}
        self._shares_done: dict[int, float] = {}  # of the tasks that run in this process
        # Only the last of each is kept: by the kernel's name, and by the kernel and the problem.
        self._rows: dict[str, tuple[Rows, RawTiles]] = {}
        self._source: dict[tuple[Kernel, bool, bool], Source] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return Workspace, (self.data, self._budget, self._many_gammas)

    def close(self) -> None:
        self._rows, self._source = {}, {}
        del self.map  # it refers back

    def run(
        self, work: Work, jobs: list[Job], costs: Sequence[float]
    ) -> Iterator[tuple[int, Array, Any]]:
        """Spread jobs that differ only in their splits over the workers, the largest parts first.

        Yields the position of a job, some of its subproblems, and the result for them.
        """
        efforts, chains = self._efforts(jobs[0]), self._chains(jobs)
        wanted = math.ceil(self.workers * _TASKS_PER_WORKER / len(chains))
        pieces = _pieces(efforts, wanted, max(1, _MOST_CELLS // len(self.data)))
        parts = list(product(pieces, chains))
        solves = len(jobs) * len(costs) * jobs[0].solves_each  # of each subproblem
        tasks = [
            (at, work, jobs[chain], piece, costs, solves) for at, (piece, chain) in enumerate(parts)
        ]
        fits = len(jobs) * len(costs) * (jobs[0].split.fits if jobs[0].split else 1)
        show = self._progress_over(fits, np.array([efforts[piece].sum() for piece, _ in parts]))
        with closing(self.map(Workspace._do, tasks, show)) as finished:
            for number, (results, faults) in finished:
                self.faults += faults
                self._shares_done[number] = 1.0
                piece, chain = parts[number]
                yield from ((at, piece, each) for at, each in enumerate(results, chain.start))
        show()

    def _do(self, task: tuple[int, Work, list[Job], Array, Sequence[float], int]) -> Any:
        number, work, jobs, subproblems, costs, in_all = task
        source, faults = self._source_for(jobs[0], in_all), Counter[str]()
        solves = len(subproblems) * len(jobs) * len(costs) * jobs[0].solves_each
        with tracking(self._shares_done, number, solves):
            return work(source, self.data.groups, jobs, subproblems, costs, faults), faults

    def _source_for(self, job: Job, solves: int) -> Source:
        kernel, key = job.kernel, (job.kernel, job.options.nu is None, job.loss.has_ridge)
        with self._lock:
            if key not in self._source:
                self._source.clear()  # free the old table first
                if kernel.name not in self._rows:
                    rows = kernel.training_rows(self.data.X, self.data.base)
                    self._rows = {kernel.name: (rows, {})}
                self._source[key] = self._new_source(job, solves, *self._rows[kernel.name])
            return self._source[key]

    def _new_source(self, job: Job, solves: int, rows: Rows, raw_tiles: RawTiles) -> Source:
        """Choose between one table of all rows, blocks, and whole solves that share nothing."""
        kernel, sizes = job.kernel, self._sizes_of(job).sum(axis=0)
        if not kernel.bound(rows) < _LARGEST_FLOAT32:
            raise ValueError("kernel values would overflow in LibSVM; scale the features")
        budget = self._budget.less(min(rows.bytes_beyond(self.data.X), self._budget.nbytes / 2))
        table_bytes = 8.0 * len(rows) ** 2
        fits = table_bytes <= TABLE_SHARE * budget.nbytes
        has_ridge = job.loss.has_ridge
        has_copies = self.data.weights is not None and not has_ridge
        if fits and table_bytes <= _CHEAP_BYTES and (rows.are_dear or has_ridge) and not has_copies:
            return self._shared_table(job, rows, budget, raw_tiles)
        large_from = fewest_rows_for_blocks(rows, kernel, budget, has_copies, has_ridge)
        # nu-SVC has another rule of optimality, and only a convex problem has one optimum.
        if sizes.max(initial=0) >= large_from and not (
            job.options.nu is None and kernel.is_convex(rows)
        ):
            large_from = math.inf
        small = sizes[sizes < large_from]
        readings = solves * (small @ small) / len(rows) ** 2
        is_read_often = readings >= READINGS_TO_PAY
        if len(small) == len(sizes):
            is_read_often |= rows.are_dear or len(rows) <= CHEAP_TABLE_ROWS
        if fits and is_read_often:
            return self._shared_table(job, rows, budget, raw_tiles)
        if len(small) == len(sizes):
            return WholeSolves(rows, kernel, budget, sizes, solves, has_ridge)
        return Blockwise(rows, kernel, budget, sizes, solves, large_from, has_ridge)

    def _shared_table(self, job: Job, rows: Rows, budget: Budget, raw_tiles: RawTiles) -> Source:
        order = np.arange(len(rows))
        if job.strategy.is_one_against_one:
            # By class, a duel reads two runs of each row: three times faster than scattered ones.
            order = np.argsort(job.signs.argmax(axis=0), kind="stable")
        tile_bytes = 4.0 * len(rows) ** 2
        room = min(TABLE_SHARE * budget.nbytes, 8 * _CHEAP_BYTES)
        if self._many_gammas and rows.are_dear and 3 * tile_bytes <= room:
            return SharedTable(rows, job.kernel, budget.less(tile_bytes), order, raw_tiles)
        return SharedTable(rows, job.kernel, budget, order, None)

    def _sizes_of(self, job: Job) -> Array:
        """Count the rows on each side of each subproblem."""
        key = job.strategy.name, job.labels
        if key not in self._sizes:
            self._sizes[key] = np.array(job.strategy.sizes(job.signs), dtype=float)
        return self._sizes[key]

    def _efforts(self, job: Job) -> Array:
        """Estimate each subproblem's work from its rows and the size of its smaller side."""
        sides = self._sizes_of(job)
        support = 1.6 * sides.min(axis=0) + 0.2 * sides.sum(axis=0)
        return np.asarray(sides.sum(axis=0) * support + _FIXED_COST)

    def _chains(self, jobs: list[Job]) -> list[slice]:
        """Group the jobs that one task takes in turn, so that each fold starts from the last."""
        alike = all(job.labels == jobs[0].labels for job in jobs)
        is_large = len(self.data) >= _ROWS_TO_CHAIN
        pays = is_large and alike and len(jobs[0].strategy) >= _SUBPROBLEMS_TO_CHAIN
        return slices(len(jobs), len(jobs) if pays else 1)

    def _progress_over(self, fits: float, efforts: Array) -> Callable[[], None]:
        """Make a function that brings the bar up to date with tasks of these efforts."""
        self.progress.expect(fits)
        self._shares_done.clear()
        shown = 0.0

        def show() -> None:
            nonlocal shown
            shares = self._shares_done.copy().items()
            done = float(sum(efforts[at] * share for at, share in shares) / max(1, efforts.sum()))
            self.progress.advance(fits * (done - shown))
            shown = done

        return show


def _pieces(work: Array, wanted: int, most: int) -> list[Array]:
    """Group subproblems into tasks: large ones first and alone, small ones last and together."""
    order = np.argsort(-work, kind="stable")
    done = np.cumsum(work[order])
    pieces, start = [], 0
    while start < len(order):
        before = done[start] - work[order[start]]
        # Pieces shrink towards the end, so that all workers finish together.
        share = done[-1] / wanted * max(0.25, 2 * (1 - before / done[-1]))
        stop = min(max(int(np.searchsorted(done, before + share)), start + 1), start + most)
        pieces.append(np.sort(order[start:stop]))
        start = stop
    return pieces
