"""Fits one problem any number of times: on all rows, or on the training rows of splits."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from .._base import Array, Options, warn
from .._data import Problem
from .._model import Classifier, merge
from .._runtime import Progress, Resources, active_pool
from .._strategies import Strategy, Tally
from .batch import Faults
from .jobs import Job, make_job, resolved_gamma
from .scheduler import Scheduler
from .sources.source import Budget
from .splits import Features, Preparation, Split
from .tasks import solve_task, validate_task
from .workspace import Workspace


class HeldOut(NamedTuple):
    """What the fits on one split say about its test rows."""

    split: Split
    strategy: Strategy
    columns: Array  # of Y, in the order of the tallies
    tallies: list[Tally]  # for each cost
    wins: Array | None  # with `probability`: subproblems x rows, as their sigmoids have it


@contextmanager
def trainer_for(
    problem: Problem, options: Options, title: str, many_gammas: bool = False
) -> Iterator[Trainer]:
    options.warn_of_unused()
    pool, resources = active_pool(), Resources(options.n_jobs, options.memory_mb)
    threads = resources.threads(pool.cores)
    budget = Budget(nbytes=resources.budget(pool.memory), threads=threads)
    workspace = Workspace(problem, budget, many_gammas)
    with (
        closing(Progress(title, options.progress)) as progress,
        pool.sharing(workspace, threads) as run,
    ):
        scheduler = Scheduler(workspace, run, pool.processes * threads, progress)
        yield Trainer(workspace, scheduler)
    _warn_of(scheduler.faults)


def _warn_of(faults: Faults) -> None:
    if faults.capped:
        warn(
            f"LibSVM reached its iteration cap in {faults.capped} subproblem(s), which are not "
            "solved in full; scale the features (scale='minmax', --scale minmax) or lower C"
        )
    if faults.rounding:
        warn(
            "LibSVM takes row weights only as whole multiples of a unit, so they were rounded, "
            f"which moved up to {faults.rounding:.1%} of a subproblem's weight"
        )


class Trainer:
    def __init__(self, workspace: Workspace, scheduler: Scheduler) -> None:
        self.problem, self.progress = workspace.problem, scheduler.progress
        self._workspace, self._scheduler = workspace, scheduler

    def features(self, options: Options) -> Features:
        return self._workspace.features(Preparation.of(self.problem, options))

    def fit(self, options: Options) -> Classifier:
        problem, features = self.problem, self.features(options)
        job = self._job(options, Preparation.of(problem, options), None)
        vectors = job.kernel.vectors(features.X, problem.schema.base)
        parts = [part for _, part in self._scheduler.map(solve_task, [job], [options.C])]
        numbers = np.array(problem.numbers)[np.append(job.order.columns, -1)]
        return Classifier(
            strategy=job.strategy,
            functions=merge(job.strategy, parts, vectors, options.probability),
            svm_type="c_svc" if options.nu is None else "nu_svc",
            kernel=job.kernel,
            labels=job.labels(problem),
            numbers=tuple(numbers[: job.strategy.classes].tolist()),
            schema=replace(problem.schema, is_kernel=not job.kernel.has_features),
            scaler=features.scaler,
            scatter=job.order.scatter,
            min_labels=int(options.min_labels),
            resources=Resources(options.n_jobs, options.memory_mb),
        ).with_threshold(options.threshold)

    def held_out(
        self,
        options: Options,
        splits: list[Split],
        costs: Sequence[float],
        prepare_once: bool = False,
    ) -> list[HeldOut]:
        """Scaling, missing values and gamma are fitted inside each split, unless `prepare_once`.

        Splits that see the same features and kernel share their kernel values.
        """
        if prepare_once:
            gamma = resolved_gamma(options.gamma, self.features(options), self.problem.weights)
            options = replace(options, gamma=gamma)

        def preparation_of(split: Split) -> Preparation:
            return Preparation.of(self.problem, options, None if prepare_once else split)

        results = []
        for preparation, group in itertools.groupby(splits, preparation_of):
            jobs = [self._job(options, preparation, split) for split in group]
            for _, alike in itertools.groupby(jobs, lambda job: job.kernel):
                results += self._validate(list(alike), costs)
        return results

    def _validate(self, jobs: list[Job], costs: Sequence[float]) -> list[HeldOut]:
        results = []
        for job in jobs:
            assert job.split is not None
            empty = Tally.empty(len(job.split.test), job.strategy.labels)
            start = empty.lowered(
                job.strategy.thresholds(job.options.threshold, job.labels(self.problem))
            )
            shape = len(job.strategy), len(job.split.test)
            wins = np.zeros(shape) if job.options.probability else None
            results.append(
                HeldOut(job.split, job.strategy, job.order.columns, [start] * len(costs), wins)
            )
        for at, tried in self._scheduler.map(validate_task, jobs, costs):
            *_, totals, wins = results[at]
            totals[:] = [old + new for old, new in zip(totals, tried.tallies, strict=True)]
            if wins is not None:
                wins[tried.subproblems] = tried.wins
        return results

    def _job(self, options: Options, preparation: Preparation, split: Split | None) -> Job:
        features = self._workspace.features(preparation)
        return make_job(self.problem, options, features, preparation, split)
