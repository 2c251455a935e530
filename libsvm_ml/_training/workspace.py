"""What the workers of one process share: the problem, its features, and their kernel values."""

from __future__ import annotations

import threading
from functools import partial
from typing import Any

import numpy as np

from .._base import Array
from .._data import Problem
from .._kernels import Kernel, Rows
from .jobs import Job
from .sources.choice import Workload, choose_source
from .sources.source import Budget, Source
from .sources.tables import RawTiles
from .splits import Features, Preparation


class Workspace:
    """Keeps what was last asked for. Only the problem is pickled."""

    def __init__(self, problem: Problem, budget: Budget, many_gammas: bool) -> None:
        self.problem, self._budget, self._many_gammas = problem, budget, many_gammas
        self._lock = threading.RLock()
        self._sizes: dict[tuple[str, bytes], Array] = {}
        self.shares_done: dict[int, float] = {}  # of the tasks that run in this process
        self._preparation: Preparation | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return Workspace, (self.problem, self._budget, self._many_gammas)

    def features(self, preparation: Preparation) -> Features:
        with self._lock:
            if preparation != self._preparation:
                self._rows: Rows = None
                self._source: Source | None = None
                self._raw_tiles: RawTiles = {}
                self._features = preparation.apply(self.problem)
                self._preparation = preparation
            return self._features

    def sizes(self, job: Job) -> Array:
        """2 x subproblems: the rows on each side."""
        key = job.strategy.name, job.order.columns.tobytes()
        if key not in self._sizes:
            self._sizes[key] = np.array(job.strategy.sizes(job.signs(self.problem)), dtype=float)
        return self._sizes[key]

    def source(self, job: Job, cost: float) -> Source:
        problem, repeated = self.problem, job.split is not None
        with self._lock:
            X = self.features(job.preparation).X
            if self._rows is None:
                self._rows = job.kernel.training_rows(X, problem.schema.base)
            if self._source is None or self._purpose != (job.kernel, repeated):
                self._source = None  # free the old table first
                if not repeated:
                    self._raw_tiles.clear()
                sizes = self.sizes(job)
                work = Workload(
                    sizes=sizes.sum(axis=0),
                    smaller_sides=sizes.min(axis=0),
                    sides=partial(job.strategy.sides, job.signs(problem)),
                    cost=cost,
                    may_screen=job.options.nu is None,
                    repeated=repeated or job.options.probability or bool(job.options.pair_C),
                    classes=problem.Y.argmax(axis=1) if job.strategy.is_one_against_one else None,
                    raw_tiles=self._raw_tiles if self._many_gammas and repeated else None,
                )
                copy = min(self._rows.bytes_beyond(problem.X), self._budget.nbytes / 2)
                self._source = choose_source(self._rows, job.kernel, self._budget.less(copy), work)
                self._purpose: tuple[Kernel, bool] = job.kernel, repeated
            return self._source
