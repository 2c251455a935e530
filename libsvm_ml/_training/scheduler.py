"""Spreads jobs over the workers."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import closing
from typing import Any

import numpy as np

from .._base import Array
from .._data import Problem
from .._runtime import Map, Progress
from .jobs import Job
from .tasks import Task

_TASKS_PER_WORKER = 8
_FIXED_COST = 5000  # of any solve, in the units of rows squared
_MOST_CELLS = 2**22  # subproblems x rows in one task


class Scheduler:
    def __init__(self, problem: Problem, run: Map, workers: int, progress: Progress) -> None:
        self.progress, self.capped = progress, 0
        self._problem, self._run, self._workers = problem, run, workers
        self._work: dict[tuple[str, bytes], Array] = {}

    def map(
        self, function: Any, jobs: list[Job], costs: Sequence[float]
    ) -> Iterator[tuple[int, Any]]:
        """Yield (position of the job, result) for pieces of the jobs, the largest first."""
        work = self._work_of(jobs[0])
        wanted = -(-self._workers * _TASKS_PER_WORKER // len(jobs))
        pieces = _pieces(work, wanted, max(1, _MOST_CELLS // len(self._problem)))
        tasks = [Task(job, piece, tuple(costs)) for piece in pieces for job in jobs]
        fits = len(costs) * (jobs[0].split.fits if jobs[0].split else 1)
        self.progress.expect(fits * len(jobs))
        with closing(self._run(function, tasks, self.progress.advance)) as finished:
            for position, (result, capped) in finished:
                self.capped += capped
                self.progress.advance(fits * work[tasks[position].subproblems].sum() / work.sum())
                yield position % len(jobs), result

    def _work_of(self, job: Job) -> Array:
        key = job.strategy.name, job.order.columns.tobytes()
        if key not in self._work:
            sizes = np.add(*job.strategy.sizes(job.signs(self._problem)))
            self._work[key] = sizes**2.0 + _FIXED_COST
        return self._work[key]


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
