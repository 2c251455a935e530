"""Turns options into jobs, spreads the jobs over workers, and gathers what they return."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from typing import Any

import numpy as np

from . import solver
from .arrays import Array, Matrix, column_moments, narrowed
from .classifier import Classifier
from .data import Dataset, has_missing
from .decomposition import Plan, plan_for, scatter_ratios, tree_order
from .gram import Host
from .kernels import Kernel, serial_numbers
from .labels import Labels
from .limits import warn
from .merger import merge
from .params import Options, number_list
from .pools import Map, active_pool
from .progress import Progress
from .resources import Resources
from .solver import Job, View, Workspace
from .voting import Tally

_NO_ROWS = np.zeros(0, dtype=int)
_TASKS_PER_WORKER = 8
_FIXED_COST = 5000  # of any solve, in the units of rows squared
_MOST_CELLS = 2**22  # machines x rows in one task


def plan_of(data: Dataset, strategy: str | None) -> Plan:
    default = "pairwise" if data._single_label else "calibrated"
    plan = plan_for(strategy or default, len(data.labels))
    if plan.pair_weights is not None and not data._single_label:
        raise ValueError(
            f"{plan.name} needs exactly one label in each row; "
            "for multilabel data use calibrated or binary-relevance"
        )
    return plan


def label_numbers(labels: Labels) -> tuple[int, ...]:
    """What LibSVM calls each label, and then the virtual one."""
    own = [label for label in labels if isinstance(label, int)]
    return (*own, max(own) + 1) if own else tuple(range(1, len(labels) + 2))


@contextmanager
def fitter_for(
    data: Dataset, options: Options, title: str, many_gammas: bool = False
) -> Iterator[Fitter]:
    options.warn_of_unused()
    pool, resources = active_pool(), Resources(options.n_jobs, options.memory_mb)
    threads = resources.threads(pool.cores)
    host = Host(resources.budget(pool.memory), pool.cores, threads)
    workspace = Workspace(data, host, many_gammas)
    with (
        closing(Progress(title, options.progress)) as progress,
        pool.sharing(workspace, threads) as run,
    ):
        fitter = Fitter(workspace, run, pool.processes * threads, progress)
        yield fitter
    if fitter.capped:
        warn(
            f"LibSVM reached its iteration cap in {fitter.capped} subproblem(s), which are not "
            "solved in full; scale the features (scale='minmax', --scale minmax) or lower C"
        )


class Fitter:
    """Fits one data set any number of times."""

    def __init__(self, workspace: Workspace, run: Map, workers: int, progress: Progress) -> None:
        self.data, self.progress, self.capped = workspace.data, progress, 0
        self.numbers = label_numbers(self.data.labels)
        self._workspace, self._run, self._workers = workspace, run, workers
        self._sizes: dict[tuple[str, bytes], Array] = {}

    def features(self, scale: str | None) -> Matrix:
        return self._workspace.features(View(scale))[0]

    def fit(self, options: Options) -> Classifier:
        data = self.data
        job = self._job(options, View(options.scale), _NO_ROWS, [options.C])
        X, scaler = self._workspace.features(job.view)
        schema = replace(data._schema, is_kernel=options.kernel == "precomputed")
        vectors = serial_numbers(X, schema.base)[:, None] if schema.is_kernel else X
        threshold = _thresholds(options, job.plan)
        parts = [part for _, part in self._map(solver.fit, [job])]
        machines = merge(job.plan, parts, vectors, options.probability)
        if threshold.any():
            trained = np.diff(machines.coef.indptr)[job.plan.duels :] > 0
            machines.rho[job.plan.duels :] += threshold * trained
            if machines.sigmoids is not None:
                slope, intercept = machines.sigmoids[job.plan.duels :].T
                intercept += slope * threshold * trained
        numbers = [self.numbers[c] for c in job.order] + [self.numbers[-1]]
        return Classifier(
            job.plan,
            machines,
            "c_svc" if options.nu is None else "nu_svc",
            job.kernel,
            tuple(data.labels[c] for c in job.order),
            tuple(numbers[: job.plan.classes]),
            data._single_label and not job.plan.has_virtual,
            schema,
            scaler,
            tuple(scatter_ratios(X, data.Y)[job.order].tolist()) if job.plan.is_chain else None,
            Resources(options.n_jobs, options.memory_mb),
        )

    def held_out(
        self,
        options: Options,
        draws: list[Array],
        costs: Sequence[float],
        prepare_once: bool = False,
    ) -> list[tuple[Job, list[Tally]]]:
        """For each fold of each draw, its job and the tally of its rows at each cost.

        Scaling and missing values are fitted inside each fold, unless `prepare_once`.
        Folds that see the same features share one kernel matrix.
        """
        folds = [np.flatnonzero(each == fold) for each in draws for fold in np.unique(each)]
        if prepare_once or not (options.scale or has_missing(self.data)):
            rounds = [(View(options.scale), folds)]
        else:
            rounds = [(View(options.scale, tuple(rows.tolist())), [rows]) for rows in folds]
        results = []
        for view, held in rounds:
            jobs = [self._job(options, view, rows, costs) for rows in held]
            threshold = _thresholds(options, jobs[0].plan)
            totals = [[Tally.empty(len(rows), len(self.data.labels))] * len(costs) for rows in held]
            for at, tallies in self._map(solver.validate, jobs):
                totals[at] = [old + new for old, new in zip(totals[at], tallies, strict=True)]
            for job, tallies in zip(jobs, totals, strict=True):
                results.append((job, [tally.lowered(threshold) for tally in tallies]))
        return results

    def _job(self, options: Options, view: View, held_out: Array, costs: Sequence[float]) -> Job:
        data, plan = self.data, plan_of(self.data, options.strategy)
        if options.probability:
            plan.check_probabilities()
        X, Y = self._workspace.features(view)[0], np.delete(data.Y, held_out, axis=0)
        order = np.arange(plan.labels)
        if plan.is_chain:
            rows = np.delete(np.arange(len(data.Y)), held_out)
            if options.kernel == "precomputed":
                raise ValueError("the tree orders classes by their features; precomputed has none")
            order = tree_order(scatter_ratios(X[rows], Y), Y, data.labels)
        if options.nu is not None:
            _check_nu(options.nu, plan, data.Y[:, order], [data.labels[c] for c in order])
        weights = self._weights(options.class_weight, plan, Y)
        weights = None if weights is None else weights[np.append(order, -1)]
        kernel = Kernel(options.kernel, _gamma(options.gamma, X), options.degree, options.coef0)
        entries = float(self._squared_sizes(plan, order).sum())
        return Job(options, plan, view, kernel, order, weights, tuple(costs), held_out, entries)

    def _weights(self, class_weight: Any, plan: Plan, Y: Array) -> Array | None:
        weights = np.ones(plan.labels + 1)
        if class_weight == "balanced":
            if plan.duels < len(plan) or not self.data._single_label:
                return None
            weights[:-1] = len(Y) / (Y.any(axis=0).sum() * np.maximum(Y.sum(axis=0), 1))
        elif isinstance(class_weight, Mapping):
            position: dict[Any, int] = {n: at for at, n in enumerate(self.numbers[: plan.classes])}
            position |= {"virtual": plan.labels} if plan.has_virtual else {}
            position |= {label: at for at, label in enumerate(self.data.labels)}
            for label, weight in class_weight.items():
                if label not in position:
                    raise ValueError(f"a weight is given for {label!r}, but there is no such label")
                weights[position[label]] *= weight
        return weights

    def _squared_sizes(self, plan: Plan, order: Array) -> Array:
        key = plan.name, order.tobytes()
        if key not in self._sizes:
            self._sizes[key] = np.add(*plan.sizes(self.data.Y[:, order])) ** 2.0
        return self._sizes[key]

    def _map(self, function: Any, jobs: list[Job]) -> Iterator[tuple[int, Any]]:
        """Yield (position of the job, result) for pieces of the jobs, the largest first."""
        work = self._squared_sizes(jobs[0].plan, jobs[0].order) + _FIXED_COST
        wanted = -(-self._workers * _TASKS_PER_WORKER // len(jobs))
        pieces = _pieces(work, wanted, max(1, _MOST_CELLS // len(self.data.Y)))
        tasks = [(job, machines) for machines in pieces for job in jobs]
        fits = len(jobs[0].costs) * (1 - len(jobs[0].held_out) / len(self.data.Y)) ** 2
        self.progress.expect(fits * len(jobs))
        with closing(self._run(function, tasks, self.progress.advance)) as finished:
            for position, (result, capped) in finished:
                self.capped += capped
                self.progress.advance(fits * work[tasks[position][1]].sum() / work.sum())
                yield position % len(jobs), result


def _pieces(work: Array, wanted: int, most: int) -> list[Array]:
    """Machines in groups: large ones first and alone, small ones last and together."""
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


def _gamma(gamma: float | str | None, X: Matrix) -> float:
    width = max(1, int(X.shape[1]))
    if gamma == "scale":
        mean, variance = column_moments(narrowed(X)[0])
        overall = mean.sum() / width
        spread = (variance + (mean - overall) ** 2).sum() + (width - len(mean)) * overall**2
        return float(1 / spread) if spread > 0 else 1.0
    return 1 / width if not gamma or gamma == "auto" else float(gamma)


def _thresholds(options: Options, plan: Plan) -> Array:
    threshold = np.array(number_list("threshold", options.threshold))
    if threshold.any() and not plan.has_virtual:
        raise ValueError("a threshold needs a virtual label: use calibrated or binary-relevance")
    if len(threshold) not in (1, plan.labels):
        raise ValueError(f"threshold must be one number, or one for each of {plan.labels} labels")
    return threshold


def _check_nu(nu: float, plan: Plan, Y: Array, labels: Sequence[object]) -> None:
    positives, negatives = plan.sizes(Y)
    smaller = np.minimum(positives, negatives)
    limits = np.where(smaller > 0, 2 * smaller / np.maximum(positives + negatives, 1), np.inf)
    # LibSVM lets the limit itself pass, and then returns NaN.
    if nu >= limits.min(initial=np.inf):
        worst = int(limits.argmin())
        raise ValueError(
            f"nu = {nu:g} is infeasible: {plan.describe(worst, labels)} has {positives[worst]} "
            f"rows against {negatives[worst]}, so nu must be below {limits[worst]:.6g}"
        )
