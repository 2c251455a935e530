"""The method: subproblems, solve, merge. On held-out rows, their votes take the merger's place."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import groupby

import numpy as np

from .._base import Array, Options
from .._data import Problem
from .._model import Classifier, Solved, merge
from .._runtime import Resources
from .._strategies import Tally, sigmoid
from .jobs import Job, Split, encoded, encodes_as_all, make_job
from .solving import solve
from .sources import Source
from .workspace import Workspace, workspace_for


def fit(problem: Problem, options: Options) -> Classifier:
    # 1. Fit the encoding, and cut the problem into subproblems.
    job = make_job(problem, options)
    encoding, X = encoded(problem, options)
    vectors = job.kernel.vectors(X, encoding.base)
    # 2. LibSVM solves each.
    with workspace_for(problem, options, "training") as workspace:
        solved = [(which, each[0]) for _, which, each in workspace.run(solve, [job], [options.C])]
    # 3. Merge the solutions into one model.
    numbers = np.array(problem.numbers)[np.append(job.order.columns, -1)]
    return Classifier(
        strategy=job.strategy,
        functions=merge(job.strategy, solved, vectors, options.probability),
        svm_type="c_svc" if options.nu is None else "nu_svc",
        kernel=job.kernel,
        labels=job.labels,
        numbers=tuple(numbers[: job.strategy.classes].tolist()),
        encoding=replace(encoding, is_kernel=not job.kernel.has_features),
        scatter=job.order.scatter,
        min_labels=int(options.min_labels),
        rare=job.rare,
        resources=Resources(options.n_jobs, options.memory_mb),
    ).with_threshold(options.threshold)


@dataclass(eq=False)
class HeldOut:
    """What the fit on one split says about its test rows."""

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
    workspace: Workspace,
    options: Options,
    splits: list[Split],
    costs: Sequence[float],
    encode_once: bool = False,
) -> list[list[HeldOut]]:
    """For each C and each split. Splits that see the same features share their kernel values."""
    problem = workspace.problem
    are_alike = encode_once or all(encodes_as_all(problem, options, split) for split in splits)
    results: list[list[HeldOut]] = [[] for _ in costs]
    for group in [splits] if are_alike else [[split] for split in splits]:
        all_jobs = [make_job(problem, options, split, encode_once) for split in group]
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
    problem: Problem,
    jobs: list[Job],
    subproblems: Array,
    costs: Sequence[float],
    faults: Counter[str],
) -> list[list[tuple[Tally, Array | None]]]:
    """For each job and each C: the votes on its test rows, and the sigmoids' probabilities."""
    results = []
    solutions = solve(source, problem, jobs, subproblems, costs, faults)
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
