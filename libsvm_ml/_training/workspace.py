"""What the fits of one problem share: its kernel values, the workers and the progress bar."""

from __future__ import annotations

import threading
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from itertools import product
from typing import Any, TypeAlias

import numpy as np

from .._base import Array, Options, slices
from .._data import Encoding, Labels, Problem, Table
from .._runtime import Map, Progress, Resources, active_pool, tracking
from .choice import choose_source
from .jobs import Job, encoded
from .kernel_tables import RawTiles
from .solving import warn_of_faults
from .sources import Budget, Source

_TASKS_PER_WORKER = 8
_FIXED_COST = 5000  # of any solve, in the units of rows squared
# From this many subproblems on, each can take its folds in turn and still keep the workers busy.
_SUBPROBLEMS_TO_CHAIN, _ROWS_TO_CHAIN = 6, 3000
_MOST_CELLS = 2**22  # subproblems x rows in one task

# function(source, problem, jobs, subproblems, costs, faults) gives a result for each job.
Work: TypeAlias = Callable[[Source, Problem, list[Job], Array, Sequence[float], Counter[str]], Any]


@contextmanager
def workspace_for(
    problem: Problem, options: Options, title: str, many_gammas: bool = False
) -> Iterator[Workspace]:
    options.warn_of_unused()
    pool, resources = active_pool(), Resources(options.n_jobs, options.memory_mb)
    budget = Budget(nbytes=resources.budget(pool.memory), threads=resources.threads(pool.cores))
    workspace = Workspace(problem, budget, many_gammas)
    with (
        closing(Progress(title, options.progress)) as workspace.progress,
        pool.sharing(workspace, budget.threads) as workspace.map,
    ):
        workspace.workers = pool.processes * budget.threads
        try:
            yield workspace
        finally:
            del workspace.map  # it refers back, and a cycle would keep the kernel values alive
    warn_of_faults(workspace.faults)


class Workspace:
    """Keeps the kernel values that were last asked for. A cluster's workers each get a copy."""

    # Only in the process that asked for the work.
    progress: Progress
    map: Map
    workers: int

    def __init__(self, problem: Problem, budget: Budget, many_gammas: bool) -> None:
        self.problem, self._budget, self._many_gammas = problem, budget, many_gammas
        self.faults = Counter[str]()
        self._lock = threading.Lock()
        self._sizes: dict[tuple[str, Labels], Array] = {}
        self._shares_done: dict[int, float] = {}  # of the tasks that run in this process
        self._encoding: Encoding | None = None
        self._purpose: Any = None  # the kernel and the SVM type that the source serves

    def __reduce__(self) -> tuple[Any, ...]:
        return Workspace, (self.problem, self._budget, self._many_gammas)

    def run(
        self, work: Work, jobs: list[Job], costs: Sequence[float]
    ) -> Iterator[tuple[int, Array, Any]]:
        """Spread jobs that differ only in their splits over the workers, the largest parts first.

        Yields the position of a job, some of its subproblems, and the result for them.
        """
        efforts, chains = self._efforts(jobs[0]), self._chains(jobs)
        wanted = -(-self.workers * _TASKS_PER_WORKER // len(chains))
        pieces = _pieces(efforts, wanted, max(1, _MOST_CELLS // len(self.problem)))
        parts = list(product(pieces, chains))
        tasks = [(at, work, jobs[chain], piece, costs) for at, (piece, chain) in enumerate(parts)]
        fits = len(jobs) * len(costs) * (jobs[0].split.fits if jobs[0].split else 1)
        show = self._progress_over(fits, np.array([efforts[piece].sum() for piece, _ in parts]))
        with closing(self.map(Workspace._do, tasks, show)) as finished:
            for number, (results, faults) in finished:
                self.faults += faults
                self._shares_done[number] = 1.0
                piece, chain = parts[number]
                yield from ((at, piece, each) for at, each in enumerate(results, chain.start))
        show()

    def _do(self, task: tuple[int, Work, list[Job], Array, Sequence[float]]) -> Any:
        number, work, jobs, subproblems, costs = task
        source, faults = self._source_for(jobs[0], costs[0]), Counter[str]()
        with tracking(self._shares_done, number, len(subproblems) * len(jobs)):
            return work(source, self.problem, jobs, subproblems, costs, faults), faults

    def _source_for(self, job: Job, cost: float) -> Source:
        with self._lock:
            encoding, X = encoded(self.problem, job.options, job.encoded_on)
            if encoding is not self._encoding or job.kernel.name != self._kernel_name:
                self._source: Source | None = None  # free the old table first
                self._raw_tiles: RawTiles = {}
                self._rows = job.kernel.training_rows(X, encoding.base)
                self._encoding = encoding
                self._kernel_name: str = job.kernel.name
            purpose = job.kernel, job.options.nu is None
            if self._source is None or self._purpose != purpose:
                self._source, self._purpose = None, purpose
                given = self.problem.features
                given = given.cells if isinstance(given, Table) else given
                copy = min(self._rows.bytes_beyond(given), self._budget.nbytes / 2)
                tiles = self._raw_tiles if self._many_gammas else None
                budget, sizes = self._budget.less(copy), self._sizes_of(job)
                self._source = choose_source(self._rows, budget, job, sizes, cost, tiles)
            return self._source

    def _sizes_of(self, job: Job) -> Array:
        """2 x subproblems: the rows on each side."""
        key = job.strategy.name, job.labels
        if key not in self._sizes:
            self._sizes[key] = np.array(job.strategy.sizes(job.signs), dtype=float)
        return self._sizes[key]

    def _efforts(self, job: Job) -> Array:
        """Rows times support vectors, which grow with the smaller side."""
        sides = self._sizes_of(job)
        support = 1.6 * sides.min(axis=0) + 0.2 * sides.sum(axis=0)
        return np.asarray(sides.sum(axis=0) * support + _FIXED_COST)

    def _chains(self, jobs: list[Job]) -> list[slice]:
        """The jobs that one task takes in turn, so that working sets carry over between folds."""
        alike = all(job.labels == jobs[0].labels for job in jobs)
        is_large = len(self.problem) >= _ROWS_TO_CHAIN
        pays = is_large and alike and len(jobs[0].strategy) >= _SUBPROBLEMS_TO_CHAIN
        return slices(len(jobs), len(jobs) if pays else 1)

    def _progress_over(self, fits: float, efforts: Array) -> Callable[[], None]:
        """A function that brings the bar up to date with tasks of these efforts."""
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
    """Subproblems in groups: large ones first and alone, small ones last and together."""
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
