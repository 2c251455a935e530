"""What a worker does: solve some of a plan's machines, to keep them or to try them on a fold."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
from scipy import sparse

from ._libsvm import Settings, train_binary
from .arrays import Array, Matrix, Sparse
from .data import Dataset, imputed_from
from .decomposition import Plan, Teller
from .folds import binary_folds
from .gram import Demand, Gram, Host, Tiles
from .kernels import Frame, Kernel, Lookup, Rows, serial_numbers
from .merger import Solutions
from .params import Options, number_list
from .probability import fit_sigmoid
from .scaling import Scaler, fit_scaler
from .voting import Tally

_SHRINK_FROM_ROWS = 300  # below this, shrinking typically costs a tenth more than it saves
_PLATT_FOLDS = 5
_COST_FOLDS = 3
_ROWS_TO_CHOOSE_COST = 10  # on each side; fewer say nothing about C


@dataclass(frozen=True)
class View:
    """How the features are prepared: `scale` and missing values are fitted without `excluded`."""

    scale: str | None
    excluded: tuple[int, ...] = ()


@dataclass(frozen=True, eq=False)
class Job:
    """One fit, on all rows but `held_out`, for each of `costs`."""

    options: Options
    plan: Plan
    view: View
    kernel: Kernel
    order: Array  # the columns of Y, in the plan's order
    weights: Array | None  # of each label and the rest; None balances each machine's sides
    costs: tuple[float, ...]
    held_out: Array
    entries: float  # the sum of the machines' squared sizes


class Workspace:
    """The training data, and the kernel matrix last asked for. Only the data is pickled."""

    def __init__(self, data: Dataset, host: Host, many_gammas: bool) -> None:
        self.data, self.host, self.many_gammas = data, host, many_gammas
        self._lock = threading.RLock()
        self._view: View | None = None
        self._rows: Rows | None = None
        self._gram: Gram | None = None
        self._raw_tiles: Tiles = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return Workspace, (self.data, self.host, self.many_gammas)

    @cached_property
    def members(self) -> Array:
        return np.ascontiguousarray(self.data.Y.T)

    def features(self, view: View) -> tuple[Matrix, Scaler | None]:
        with self._lock:
            if view != self._view:
                self._rows, self._gram, self._raw_tiles = None, None, {}
                self._features, self._view = _prepare(self.data, view), view
            return self._features

    def gram(self, job: Job) -> Gram:
        kernel, Y = job.kernel, self.data.Y
        with self._lock:
            X = self.features(job.view)[0]
            if self._rows is None and kernel.name == "precomputed":
                base = self.data._schema.base
                self._rows = Lookup(serial_numbers(X, base), base).place(X)
            elif self._rows is None:
                self._rows = Frame(X, kernel.name).reference
            gram, repeated = self._gram, len(job.held_out) > 0
            if gram is None or (gram.kernel, gram.demand.repeated) != (kernel, repeated):
                gram = self._gram = None  # free the old matrix first
                if not repeated:
                    self._raw_tiles.clear()
                by_class = self.data._single_label and job.plan.duels == len(job.plan)
                demand = Demand(
                    len(job.plan),
                    job.entries,
                    repeated,
                    Y.argmax(axis=1) if by_class else None,
                    self._raw_tiles if self.many_gammas and repeated else None,
                )
                gram = self._gram = Gram(self._rows, kernel, self.host, demand)
            return gram


def _prepare(data: Dataset, view: View) -> tuple[Matrix, Scaler | None]:
    X = fitted = data.X
    if view.excluded:
        rows = np.delete(np.arange(len(data.Y)), view.excluded)
        X = imputed_from(data, rows)
        fitted = X[rows]
    scaler = fit_scaler(fitted, view.scale) if view.scale else None
    return (scaler.apply(X) if scaler else X), scaler


def fit(workspace: Workspace, task: tuple[Job, Array]) -> tuple[Solutions, int]:
    """The machines' solutions, and how many solves reached the iteration cap."""
    job, machines = task
    parts, sigmoids, capped = [], [], 0
    for batch in _batches(workspace, job, machines):
        costs = batch.costs(job.costs[0])
        parts.append(batch.solve(batch.sides, costs))
        if job.options.probability:
            sigmoids += [batch.sigmoid(at, cost) for at, cost in enumerate(costs)]
        capped += batch.capped
    coef, rho = _stacked(parts, job, machines, workspace.data)
    rho[np.diff(coef.indptr) == 0] *= job.plan.certainty
    return (machines, coef, rho, np.array(sigmoids) if sigmoids else None), capped


def validate(workspace: Workspace, task: tuple[Job, Array]) -> tuple[list[Tally], int]:
    """The machines' tally of the held-out rows for each cost, and the capped solves."""
    job, machines = task
    parts: list[list[tuple[Sparse, Array]]] = [[] for _ in job.costs]
    capped = 0
    for batch in _batches(workspace, job, machines):
        for solved, cost in zip(parts, job.costs, strict=True):
            solved.append(batch.solve(batch.sides, batch.costs(cost)))
        capped += batch.capped
    coef, rho = _stacked([p for solved in parts for p in solved], job, machines, workspace.data)
    values = workspace.gram(job).values(coef, rho, job.held_out)
    teller = Teller(job.plan, machines, np.diff(coef.indptr)[: len(machines)] == 0)
    split_ties = job.plan.has_virtual or not workspace.data._single_label
    return [teller.count(each, split_ties) for each in np.split(values, len(job.costs))], capped


def _stacked(
    parts: list[tuple[Sparse, Array]], job: Job, machines: Array, data: Dataset
) -> tuple[Sparse, Array]:
    coefs, rhos = zip(*parts, strict=True)
    coef = coefs[0] if len(coefs) == 1 else sparse.vstack(coefs, format="csr")
    rho = np.concatenate(rhos)
    for at in np.flatnonzero(~np.isfinite(coef @ np.ones(coef.shape[1]) + rho)):
        pair = job.plan.describe(machines[at % len(machines)], [data.labels[c] for c in job.order])
        raise ValueError(
            f"LibSVM found no finite solution for {pair}; with nu-SVC, equal rows on "
            "both sides cause that: raise nu or use C"
        )
    return coef, rho


def _batches(workspace: Workspace, job: Job, machines: Array) -> Iterator[_Batch]:
    gram = workspace.gram(job)
    members = workspace.members[job.order] if job.plan.is_chain else workspace.members
    sides = job.plan.sides(members, machines)
    sides[:, job.held_out] = 0
    for part in gram.batches(sides):
        batch = _Batch(gram, job, machines[part], sides[part], members)
        yield batch
        del batch.train  # with its matrix, before the next one is built


class _Batch:
    """Machines that read the same kernel values."""

    def __init__(self, gram: Gram, job: Job, machines: Array, sides: Array, members: Array) -> None:
        self.gram, self.job, self.machines = gram, job, machines
        self.sides, self.members = sides, members
        self.capped = 0
        options = job.options
        source, cache_bytes, threads = gram.source(sides)
        shrink_from = {None: _SHRINK_FROM_ROWS, True: 0, False: np.inf}[options.shrinking]
        settings = Settings(options.nu, options.tol, cache_bytes, threads, shrink_from)
        self.train = partial(train_binary, source, settings=settings)

    def solve(self, sides: Array, costs: Array) -> tuple[Sparse, Array]:
        coef, rho, capped = self.train(sides, costs)
        self.capped += capped
        return coef, rho

    def costs(self, C: float) -> Array:
        """Machines x 2: the C of each side."""
        job = self.job
        if job.weights is None:
            counts = np.column_stack([(self.sides == side).sum(axis=1) for side in (1, -1)])
            weights = counts.sum(axis=1, keepdims=True) / np.maximum(2 * counts, 1)
        else:
            classes = job.plan.first[self.machines], job.plan.second[self.machines]
            weights = job.weights[np.column_stack(classes)]
            if job.plan.is_chain:  # or the weight of the last class would count nowhere
                rest, of_row = self.sides < 0, job.weights[self.members.argmax(axis=0)]
                weights[:, 1] = rest @ of_row / np.maximum(1, rest.sum(axis=1))
        if job.options.pair_C is None:
            return np.asarray(C * weights)
        candidates = np.array(
            [C, *(c for c in number_list("pair_C", job.options.pair_C) if c != C)]
        )
        return np.array([self._best(at, np.outer(candidates, w)) for at, w in enumerate(weights)])

    def sigmoid(self, at: int, cost: Array) -> tuple[float, float]:
        values, positive = self._held_out(at, cost[None], _PLATT_FOLDS)
        return fit_sigmoid(np.nan_to_num(values[0], posinf=0, neginf=0), positive)

    def _best(self, at: int, candidates: Array) -> Array:
        """The candidate with the fewest weighted errors; of equals, the first."""
        if min((self.sides[at] == side).sum() for side in (1, -1)) < _ROWS_TO_CHOOSE_COST:
            return np.asarray(candidates[0])
        values, positive = self._held_out(at, candidates, _COST_FOLDS)
        wrong = (values > 0) != positive
        errors = np.column_stack([wrong[:, positive].sum(axis=1), wrong[:, ~positive].sum(axis=1)])
        return np.asarray(candidates[(errors @ candidates[0]).argmin()])

    def _held_out(self, at: int, costs: Array, folds: int) -> tuple[Array, Array]:
        """Costs x rows of cross-validated values within one machine, and which rows are +1."""
        rows = np.flatnonzero(self.sides[at])
        positive = self.sides[at, rows] > 0
        rng = np.random.default_rng([self.job.options.seed, self.machines[at]])
        fold_of = binary_folds(positive, folds, rng)
        sides = np.tile(self.sides[at], (folds, 1))
        sides[fold_of, rows] = 0
        coef, rho = self.solve(np.tile(sides, (len(costs), 1)), np.repeat(costs, folds, axis=0))
        values = self.gram.values(coef, rho, rows).reshape(len(costs), folds, len(rows))
        return values[:, fold_of, np.arange(len(rows))], positive
