"""What a worker does: solve some subproblems, to keep them or to try them on held-out rows."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Generator, Sequence
from contextlib import closing
from typing import NamedTuple

import numpy as np
from scipy import sparse

from .._base import Array
from .._libsvm import Solved
from .._model import Solutions, sigmoid
from .._runtime import tracking
from .._strategies import Tally
from .batch import Batch, Faults
from .jobs import Job
from .workspace import Workspace


class Task(NamedTuple):
    number: int
    jobs: Sequence[Job]  # that differ only in their splits; each may start from the one before
    subproblems: Array
    costs: tuple[float, ...]


class Tried(NamedTuple):
    """What some subproblems say about one split's test rows."""

    subproblems: Array
    tallies: list[Tally]  # for each cost
    wins: Array | None  # subproblems x rows: their sigmoids' probabilities, at the first cost


def solve_task(workspace: Workspace, task: Task) -> tuple[list[Solutions], Faults]:
    faults = Faults()
    return [by_cost[0] for by_cost in _solutions(workspace, task, faults)], faults


def validate_task(workspace: Workspace, task: Task) -> tuple[list[Tried], Faults]:
    faults, results = Faults(), []
    for job, by_cost in zip(task.jobs, _solutions(workspace, task, faults), strict=True):
        assert job.split is not None
        coef = sparse.vstack([each.coef for each in by_cost], format="csr")
        rho, first = np.concatenate([each.rho for each in by_cost]), by_cost[0]
        values = workspace.source(job, task.costs[0]).values(coef, rho, job.split.test)
        values_by_cost = np.split(values, len(by_cost))
        counter, constant = job.strategy.counter(task.subproblems), np.diff(first.coef.indptr) == 0
        wins = None if first.sigmoids is None else sigmoid(values_by_cost[0].T, *first.sigmoids.T).T
        results.append(
            Tried(task.subproblems, [counter.count(v, constant) for v in values_by_cost], wins)
        )
    return results, faults


def _solutions(workspace: Workspace, task: Task, faults: Faults) -> list[list[Solutions]]:
    """For each job and each cost."""
    parts: dict[tuple[int, float], list[Solved]] = defaultdict(list)
    sigmoids: dict[tuple[int, float], list[tuple[float, float]]] = defaultdict(list)
    with closing(_batches(workspace, task, faults)) as batches:
        for at, batch in batches:
            for C in task.costs:
                costs = batch.costs(C)
                parts[at, C].append(batch.solve(costs))
                if batch.job.options.probability:
                    sigmoids[at, C] += map(batch.sigmoid, range(len(costs)), costs)

    def joined(at: int, C: float) -> Solutions:
        coef, rho, *_ = Solved.stacked(parts.pop((at, C)))
        rho[np.diff(coef.indptr) == 0] *= task.jobs[at].strategy.certainty
        return Solutions(
            task.subproblems, coef, rho, np.array(sigmoids[at, C]) if sigmoids[at, C] else None
        )

    return [[joined(at, C) for C in task.costs] for at in range(len(task.jobs))]


def _batches(
    workspace: Workspace, task: Task, faults: Faults
) -> Generator[tuple[int, Batch], None, None]:
    """With the position of their job. Close it, as `Source.solvers` demands."""
    first, problem = task.jobs[0], workspace.problem
    source = workspace.source(first, task.costs[0])
    sides = first.strategy.sides(first.signs(problem), task.subproblems)
    if first.taking_part is not None:
        sides *= np.array([job.taking_part for job in task.jobs]).any(axis=0)
    with (
        tracking(workspace.shares_done, task.number, len(sides) * len(task.jobs)),
        closing(source.solvers(sides, first.settings(problem))) as solvers,
    ):
        for run, solver in solvers:
            for at, job in enumerate(task.jobs):
                batch = Batch(
                    job=job,
                    problem=problem,
                    subproblems=task.subproblems[run],
                    sides=sides[run] * job.taking_part if len(task.jobs) > 1 else sides[run],
                    source=source,
                    solver=solver,
                    faults=faults,
                )
                yield at, batch
