"""What a worker does: solve some of a job's subproblems, to keep them or to try them on a fold."""

from __future__ import annotations

from collections.abc import Generator
from contextlib import closing
from typing import NamedTuple

import numpy as np

from .._base import Array
from .._libsvm import Solved
from .._model import Solutions
from .._strategies import Tally
from .batch import Batch
from .jobs import Job
from .workspace import Workspace


class Task(NamedTuple):
    job: Job
    subproblems: Array
    costs: tuple[float, ...]


def solve_task(workspace: Workspace, task: Task) -> tuple[Solutions, int]:
    """The solutions, and how many solves reached the iteration cap."""
    parts, sigmoids, capped = [], [], 0
    with closing(_batches(workspace, task)) as batches:
        for batch in batches:
            costs = batch.costs(task.costs[0])
            parts.append(batch.solve(costs))
            if task.job.options.probability:
                sigmoids += [batch.sigmoid(at, cost) for at, cost in enumerate(costs)]
            capped += batch.capped
    coef, rho, _ = Solved.stacked(parts)
    rho[np.diff(coef.indptr) == 0] *= task.job.strategy.certainty
    return Solutions(task.subproblems, coef, rho, np.array(sigmoids) if sigmoids else None), capped


def validate_task(workspace: Workspace, task: Task) -> tuple[list[Tally], int]:
    """The tally of the test rows for each cost, and the capped solves."""
    job, count = task.job, len(task.subproblems)
    assert job.split is not None
    parts: list[list[Solved]] = [[] for _ in task.costs]
    capped = 0
    with closing(_batches(workspace, task)) as batches:
        for batch in batches:
            for solved, cost in zip(parts, task.costs, strict=True):
                solved.append(batch.solve(batch.costs(cost)))
            capped += batch.capped
    coef, rho, _ = Solved.stacked([part for solved in parts for part in solved])
    values = workspace.source(job).values(coef, rho, job.split.test)
    counter, constant = job.strategy.counter(task.subproblems), np.diff(coef.indptr)[:count] == 0
    return [counter.count(each, constant) for each in np.split(values, len(task.costs))], capped


def _batches(workspace: Workspace, task: Task) -> Generator[Batch, None, None]:
    """Close it, since a batch holds memory that other threads may be waiting for."""
    job, problem, source = task.job, workspace.problem, workspace.source(task.job)
    sides = job.strategy.sides(job.signs(problem), task.subproblems)
    if job.split is not None:
        sides[:, job.split.test] = 0
    for run, solver in source.solvers(sides, job.settings):
        yield Batch(
            job=job,
            problem=problem,
            subproblems=task.subproblems[run],
            sides=sides[run],
            source=source,
            solver=solver,
        )
