"""What a worker does: solve some subproblems, to keep them or to try them on held-out rows."""

from __future__ import annotations

from collections.abc import Generator, Sequence
from contextlib import closing
from typing import NamedTuple

import numpy as np

from .._base import Array
from .._libsvm import Solved
from .._model import Solutions
from .._runtime import tracking
from .._strategies import Tally
from .batch import Batch
from .jobs import Job
from .workspace import Workspace


class Task(NamedTuple):
    number: int
    jobs: Sequence[Job]  # that differ only in their splits; each may start from the one before
    subproblems: Array
    costs: tuple[float, ...]


def solve_task(workspace: Workspace, task: Task) -> tuple[list[Solutions], int]:
    """The solutions of its one job, and how many solves reached the iteration cap."""
    (job,), parts, sigmoids, capped = task.jobs, [], [], 0
    with closing(_batches(workspace, task)) as batches:
        for _, batch in batches:
            costs = batch.costs(task.costs[0])
            parts.append(batch.solve(costs))
            if job.options.probability:
                sigmoids += [batch.sigmoid(at, cost) for at, cost in enumerate(costs)]
            capped += batch.capped
    coef, rho, *_ = Solved.stacked(parts)
    rho[np.diff(coef.indptr) == 0] *= job.strategy.certainty
    return [
        Solutions(task.subproblems, coef, rho, np.array(sigmoids) if sigmoids else None)
    ], capped


def validate_task(workspace: Workspace, task: Task) -> tuple[list[list[Tally]], int]:
    """For each job and each cost the tally of the test rows, and the capped solves."""
    parts: list[list[list[Solved]]] = [[[] for _ in task.costs] for _ in task.jobs]
    capped = 0
    with closing(_batches(workspace, task)) as batches:
        for at, batch in batches:
            for solved, cost in zip(parts[at], task.costs, strict=True):
                solved.append(batch.solve(batch.costs(cost)))
            capped += batch.capped
    tallies = []
    for job, by_cost in zip(task.jobs, parts, strict=True):
        assert job.split is not None
        coef, rho, *_ = Solved.stacked([part for solved in by_cost for part in solved])
        values = workspace.source(job, task.costs[0]).values(coef, rho, job.split.test)
        counter = job.strategy.counter(task.subproblems)
        constant = np.diff(coef.indptr)[: len(task.subproblems)] == 0
        tallies.append([counter.count(each, constant) for each in np.split(values, len(by_cost))])
    return tallies, capped


def _batches(workspace: Workspace, task: Task) -> Generator[tuple[int, Batch], None, None]:
    """With the position of their job. Close it, as `Source.solvers` demands."""
    first, problem = task.jobs[0], workspace.problem
    source = workspace.source(first, task.costs[0])
    sides = first.strategy.sides(first.signs(problem), task.subproblems)
    taking_part = [job.training_mask(problem) for job in task.jobs]
    if first.split is not None:
        sides *= np.any(taking_part, axis=0)
    with (
        tracking(workspace.shares_done, task.number, len(sides) * len(task.jobs)),
        closing(source.solvers(sides, first.settings)) as solvers,
    ):
        for run, solver in solvers:
            for at, job in enumerate(task.jobs):
                own = sides[run] * taking_part[at] if len(task.jobs) > 1 else sides[run]
                yield (
                    at,
                    Batch(
                        job=job,
                        problem=problem,
                        subproblems=task.subproblems[run],
                        sides=own,
                        source=source,
                        solver=solver,
                    ),
                )
