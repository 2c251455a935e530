"""Runs the method: it builds the subproblems, has LibSVM solve them, and merges the results."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from .._utils.arrays import Array
from .._utils.progress import Progress
from .._utils.resources import Resources
from .classifier import Classifier
from .job import Job, Split, TrainingSet, make_job, numbers_of
from .kernels.tables import Source
from .merger import Solved, merge
from .options import Options
from .probabilities import sigmoid
from .subproblems import solve, warn_of_faults
from .voting import Tally
from .workspace import Workspace, workspace_for


def fit(data: TrainingSet, options: Options) -> Classifier:
    # 1. The strategy cuts the problem into binary subproblems.
    job = make_job(data, options)
    vectors = job.kernel.vectors(data.X, data.base)
    # 2. LibSVM solves each, on kernel values that all of them share.
    with (
        closing(Progress("training", options.progress)) as progress,
        workspace_for(data, options, progress) as workspace,
    ):
        solved = [(which, each[0]) for _, which, each in workspace.run(solve, [job], [options.C])]
    warn_of_faults(workspace.faults, options)
    # 3. The merger joins the solutions into one pairwise model.
    functions = merge(job.strategy, solved, vectors, options.probability)
    # 4. That model predicts by full voting.
    numbers = np.array(numbers_of(data.labels))[np.append(job.order.columns, -1)]
    return Classifier(
        strategy=job.strategy,
        functions=functions,
        svm_type="c_svc" if options.nu is None else "nu_svc",
        kernel=job.kernel,
        labels=job.labels,
        numbers=tuple(numbers[: job.strategy.classes].tolist()),
        base=data.base,
        scatter=job.order.scatter,
        min_labels=int(options.min_labels),
        rare=job.rare,
        resources=Resources(options.n_jobs, options.memory_mb),
    ).with_threshold(options.threshold)


@dataclass(eq=False)
class HeldOut:
    """Holds what the fit on one split says about its test rows."""

    job: Job
    rows: Array
    tally: Tally
    wins: Array | None  # with `probability`: subproblems x rows, as their sigmoids have it

    @classmethod
    def empty(cls, job: Job) -> HeldOut:
        assert job.split is not None
        rows, strategy = job.split.test, job.strategy
        wins = np.zeros((len(strategy), len(rows))) if job.options.probability else None
        return cls(job, rows, Tally.empty(len(rows), strategy.labels), wins)

    def add(self, subproblems: Array, tally: Tally, wins: Array | None) -> None:
        self.tally += tally
        if self.wins is not None:
            self.wins[subproblems] = wins


def held_out(
    workspace: Workspace, options: Options, splits: list[Split], costs: Sequence[float]
) -> list[list[HeldOut]]:
    """Train on each split's training rows at each C, and count the votes on its test rows."""
    results: list[list[HeldOut]] = [[] for _ in costs]
    all_jobs = [make_job(workspace.data, options, split) for split in splits]
    for _, alike in groupby(all_jobs, lambda job: job.kernel):
        jobs, start = list(alike), len(results[0])
        for by_split in results:
            by_split += map(HeldOut.empty, jobs)
        for at, which, by_cost in workspace.run(_solve_and_count, jobs, costs):
            for by_split, (tally, wins) in zip(results, by_cost, strict=True):
                by_split[start + at].add(which, tally, wins)
    return results


def _solve_and_count(
    source: Source,
    groups: Array | None,
    jobs: list[Job],
    subproblems: Array,
    costs: Sequence[float],
    faults: Counter[str],
) -> list[list[tuple[Tally, Array | None]]]:
    """Solve each job at each C, and give the votes and the probabilities of its test rows."""
    results = []
    solutions = solve(source, groups, jobs, subproblems, costs, faults)
    for job, by_cost in zip(jobs, solutions, strict=True):
        assert job.split is not None
        coef, rho, *_ = Solved.stacked(by_cost)
        counter, counted = job.strategy.counter(subproblems), []
        lower = job.strategy.thresholds(job.options.threshold, job.labels, job.rare)[subproblems]
        all_values = np.split(source.values(coef, rho, job.split.test), len(costs))
        for solved, values in zip(by_cost, all_values, strict=True):
            wins = None if solved.sigmoids is None else sigmoid(values.T, *solved.sigmoids.T).T
            constant = np.diff(solved.coef.indptr) == 0
            values -= np.where(constant, 0, lower)[:, None]
            counted.append((counter.count(values, constant), wins))
        results.append(counted)
    return results
