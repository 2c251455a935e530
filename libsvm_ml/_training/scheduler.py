"""Spreads jobs over the workers."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import closing
from itertools import product
from typing import Any

import numpy as np

from .._base import Array, slices
from .._runtime import Map, Progress
from .batch import Faults
from .jobs import Job
from .tasks import Task
from .workspace import Workspace

_TASKS_PER_WORKER = 8
_FIXED_COST = 5000  # of any solve, in the units of rows squared

# From this many subproblems on, each can take its folds in turn and still keep the workers busy.
_SUBPROBLEMS_TO_CHAIN, _ROWS_TO_CHAIN = 6, 3000
_MOST_CELLS = 2**22  # subproblems x rows in one task


class Scheduler:
    def __init__(self, workspace: Workspace, run: Map, workers: int, progress: Progress) -> None:
        self.progress, self.faults = progress, Faults()
        self._problem, self._shares_done = workspace.problem, workspace.shares_done
        self._run, self._workers = run, workers
        self._sizes = workspace.sizes

    def map(
        self, function: Any, jobs: list[Job], costs: Sequence[float]
    ) -> Iterator[tuple[int, Any]]:
        """Yield (position of the job, result) for pieces of the jobs, the largest first."""
        work, chains = self._work_of(jobs[0]), self._chains(jobs)
        wanted = -(-self._workers * _TASKS_PER_WORKER // len(chains))
        pieces = list(
            product(_pieces(work, wanted, max(1, _MOST_CELLS // len(self._problem))), chains)
        )
        tasks = [
            Task(at, jobs[chain], piece, tuple(costs)) for at, (piece, chain) in enumerate(pieces)
        ]
        fits = len(jobs) * len(costs) * (jobs[0].split.fits if jobs[0].split else 1)
        sizes = np.array([work[task.subproblems].sum() for task in tasks])
        shown, shares = np.zeros(len(tasks)), self._shares_done
        self.progress.expect(fits)
        shares.clear()

        def show() -> None:
            done = np.zeros(len(tasks))
            for number, share in shares.copy().items():
                done[number] = share
            self.progress.advance(
                fits * float((done - shown) @ sizes / sizes.sum()) if tasks else 0
            )
            shown[:] = done

        with closing(self._run(function, tasks, show)) as finished:
            for number, (results, faults) in finished:
                self.faults.add(faults)
                shares[number] = 1.0
                yield from enumerate(results, pieces[number][1].start)
        show()

    def _chains(self, jobs: list[Job]) -> list[slice]:
        """The jobs that one task takes in turn, so that working sets carry over between folds."""
        first = jobs[0]
        is_large = len(self._problem) >= _ROWS_TO_CHAIN
        alike = all((job.order.columns == first.order.columns).all() for job in jobs)
        pays = is_large and alike and len(first.strategy) >= _SUBPROBLEMS_TO_CHAIN
        return slices(len(jobs), len(jobs) if pays else 1)

    def _work_of(self, job: Job) -> Array:
        """Rows times support vectors, which grow with the smaller side."""
        sides = self._sizes(job)
        support = 1.6 * sides.min(axis=0) + 0.2 * sides.sum(axis=0)
        return np.asarray(sides.sum(axis=0) * support + _FIXED_COST)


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
