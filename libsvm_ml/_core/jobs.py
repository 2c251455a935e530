"""One fit: its options resolved, and each subproblem given its rows, costs and inner folds."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from .decomposition import ClassOrder, Strategy, row_counts, strategy_named
from .kernel_functions import Kernel, kernel_named
from .kernel_tables import Solver, Source
from .libsvm import Settings
from .merger import Solved
from .ranking import fit_sigmoid
from .utils.arrays import (
    Array,
    Matrix,
    Sparse,
    column_moments,
    common_unit,
    dense,
    entry_rows,
    narrowed,
    take_columns,
    weighted_rows,
)
from .utils.options import Labels, Options, by_label, has_names, warn

_SHRINK_FROM_ROWS = 300  # below this, shrinking typically costs a tenth more than it saves

_PLATT_FOLDS = 5
_COST_FOLDS = 3
_ROWS_TO_CHOOSE_COST = 10  # on each side; fewer say nothing about C

# Whole weights that add up to no more than this, for each row or in all, stand as they are.
_PLAIN_PER_ROW, _PLAIN_POINTERS = 4, 2000
# In rounding, the median row gets this many copies divided by the rows, within bounds.
_ROUNDED_POINTERS, _OF_THE_MEDIAN = 3000, (2, 20)
# Relative to the median row: the most copies of any row, and of the mean row.
HEAVIEST, _HEAVIEST_MEAN = 25, 3


class InfeasibleNuError(ValueError):
    pass


@dataclass(frozen=True, eq=False, kw_only=True)
class TrainingSet:
    """A matrix, and the labels of its rows."""

    X: Matrix
    signs: Array  # labels x rows: +1 where a label is present, -1 where it is absent, 0 if unknown
    labels: Labels
    single_label: bool
    weights: Array | None = None  # of the rows, unless all are 1; in multiples of:
    weight_unit: float = 1.0  # which goes into C, so that nothing else depends on it
    groups: Array | None = None  # rows that no inner fold may part
    base: int = 1  # LibSVM's index of the first column
    shift: Sparse | None = None  # one row that sparse rows were spared, but gamma="scale" counts

    def __len__(self) -> int:
        return int(self.X.shape[0])


def numbers_of(labels: Labels) -> tuple[int, ...]:
    """What LibSVM calls each label, and then the virtual one."""
    own = [label for label in labels if isinstance(label, int)]
    return (*own, max(own) + 1) if own else tuple(range(1, len(labels) + 2))


def rarest(signs: Array, weights: Array | None) -> int:
    """The position of the label with the fewest rows; of equals, the last."""
    return len(signs) - 1 - int(row_counts(signs > 0, weights)[::-1].argmin())


class Split(NamedTuple):
    train: Array
    test: Array

    @property
    def fits(self) -> float:
        """About what it costs, in fits on all rows."""
        return (len(self.train) / (len(self.train) + len(self.test))) ** 2

    def weights(self, rows: int, own: Array | None) -> Array:
        """For each of all rows, how much it counts in training."""
        weights: Array = np.bincount(self.train, minlength=rows) * (1.0 if own is None else own)
        if not weights.any():
            raise ValueError("all training rows of a fold have weight zero")
        return weights


@dataclass(frozen=True, eq=False, kw_only=True)
class Job:
    """Options, resolved for one fit on one set of rows."""

    options: Options
    strategy: Strategy
    kernel: Kernel
    split: Split | None  # None trains on all rows
    weights: Array | None  # 0 for a row that is left out; None if all are 1
    weight_unit: float
    order: ClassOrder
    labels: Labels  # in that order, as are:
    signs: Array
    rare: int  # the position of the rarest
    label_weights: Array | None  # and the rest's; None balances each subproblem's sides

    def cost(self, C: float) -> float:
        """That of a row of one unit, less the noise of the product."""
        return C if self.weight_unit == 1 else float(f"{C * self.weight_unit:.13g}")

    @property
    def settings(self) -> Settings:
        options = self.options
        shrink_from = {None: _SHRINK_FROM_ROWS, True: 0, False: np.inf}[options.shrinking]
        cache = (options.cache_size or np.inf) * 2**20
        return Settings(options.nu, options.tol, shrink_from, largest_cache=cache)

    @property
    def solves_each(self) -> int:
        """Count the solves of one subproblem, with those of its inner folds."""
        solves = 1
        if self.options.probability:
            solves += _PLATT_FOLDS
        if self.options.pair_C:
            solves += _COST_FOLDS * (1 + len(self.options.pair_C))
        return solves


def make_job(data: TrainingSet, options: Options, split: Split | None = None) -> Job:
    """Gamma, the order of the classes and their weights come from the split's training rows."""
    strategy = strategy_named(options.strategy, len(data.labels), data.single_label)
    strategy.thresholds(options.threshold, data.labels, 0)  # fails before any work
    if options.min_labels and not strategy.has_virtual:
        raise ValueError("a model's own min_labels needs calibrated or binary-relevance")
    if options.probability:
        strategy.probable_from()
    weights = data.weights if split is None else split.weights(len(data), data.weights)
    has_gamma = "gamma" in kernel_named(options.kernel).parameters
    gamma = _gamma(options.gamma, data, weights) if has_gamma else 0.0
    kernel = kernel_named(options.kernel, gamma, options.degree, options.coef0)
    order = strategy.arrange(data.X, data.signs, data.labels, weights, kernel)
    counts = np.zeros(0)
    if options.class_weight:
        counts = row_counts(data.signs > 0, weights if options.balances_by_weight else None)
    of_labels = _label_weights(options.class_weight, data.labels, strategy, counts)
    rare = rarest(data.signs, data.weights) if strategy.has_two_classes else 0
    job = Job(
        options=options,
        strategy=strategy,
        kernel=kernel,
        split=split,
        weights=weights,
        weight_unit=data.weight_unit,
        order=order,
        labels=tuple(data.labels[column] for column in order.columns),
        signs=data.signs if order.scatter is None else data.signs[order.columns],
        rare=int(np.argsort(order.columns)[rare]),
        label_weights=None if of_labels is None else of_labels[np.append(order.columns, -1)],
    )
    if options.nu is not None:
        _check_nu(options.nu, job, data.weights)
    return job


def _gamma(gamma: float | str | None, data: TrainingSet, weights: Array | None) -> float:
    width = max(1, int(data.X.shape[1]))
    if gamma not in ("scale", None):
        return 1 / width if not gamma or gamma == "auto" else float(gamma)
    X, weights = weighted_rows(data.X, weights)
    X, columns = narrowed(X)
    mean, variance = column_moments(X, weights)
    if data.shift is not None:
        mean = mean + dense(take_columns(data.shift, columns)[0])[0]
    overall = mean.sum() / width
    spread = (variance + (mean - overall) ** 2).sum() + (width - len(mean)) * overall**2
    return float(1 / spread) if spread > 0 else 1.0


def _label_weights(given: Any, labels: Labels, strategy: Strategy, counts: Array) -> Array | None:
    if given == "balanced":
        balanced = strategy.balanced_weights(counts)
        return None if balanced is None else np.append(balanced, 1)
    if given and not has_names(given):
        return np.append(by_label("class_weight", given, labels, default=1), 1.0)
    weights = np.ones(strategy.labels + 1)
    position: dict[Any, int] = {
        n: at for at, n in enumerate(numbers_of(labels)[: strategy.classes])
    }
    position |= dict.fromkeys(["virtual"][: strategy.classes - strategy.labels], strategy.labels)
    position |= {label: at for at, label in enumerate(labels)}
    for label, weight in (given or {}).items():
        if label not in position:
            raise ValueError(f"a weight is given for {label!r}, but there is no such label")
        weights[position[label]] *= weight
    return weights


def _check_nu(nu: float, job: Job, weights: Array | None) -> None:
    positives, negatives = job.strategy.sizes(job.signs, weights)
    smaller = np.minimum(positives, negatives)
    limits = np.where(
        smaller > 1e-9 * (positives + negatives),
        2 * smaller / np.maximum(positives + negatives, 1e-300),
        np.inf,
    )
    # LibSVM lets the limit itself pass, and then returns NaN.
    if nu >= limits.min(initial=np.inf):
        worst = int(limits.argmin())
        raise InfeasibleNuError(
            f"nu = {nu:g} is infeasible: {job.strategy.describe(worst, job.labels)} has "
            f"{positives[worst]:g} rows against {negatives[worst]:g}, so nu must be below "
            f"{limits[worst]:.6g}"
        )


def solve(
    source: Source,
    groups: Array | None,
    jobs: list[Job],
    subproblems: Array,
    costs: Sequence[float],
    faults: Counter[str],
) -> list[list[Solved]]:
    """For each job and each C. The jobs differ only in their splits, so they share a solver."""
    first = jobs[0]
    sides = first.strategy.sides(first.signs, subproblems)
    if first.weights is not None:
        sides *= np.array([job.weights for job in jobs]).any(axis=0)
    parts: list[list[list[Solved]]] = [[[] for _ in costs] for _ in jobs]
    with closing(source.solvers(sides, first.settings)) as solvers:
        for run, solver in solvers:
            for job, by_cost in zip(jobs, parts, strict=True):
                own = sides[run] if job.weights is None else sides[run] * (job.weights > 0)
                batch = _Batch(job, groups, subproblems[run], own, source, solver, faults)
                for C, solutions in zip(costs, by_cost, strict=True):
                    solutions.append(batch.solve(C))
    return [list(map(Solved.stacked, by_cost)) for by_cost in parts]


def warn_of_faults(faults: Counter[str], options: Options) -> None:
    if options.nu is not None and options.class_weight:
        warn("nu-SVC ignores label weights")
    if faults["capped"]:
        warn(
            f"LibSVM reached its iteration cap, or made no progress, in {faults['capped']} "
            "subproblem(s), which are not solved in full; scale the features (scale='robust', "
            "--scale robust) or lower C"
        )
    if faults["heavy"]:
        warn(
            f"in {faults['heavy']} subproblem(s), rows with over {HEAVIEST} times the median "
            "weight count for less than that weight, and the model does not fit them; check "
            f"their labels, clip the weights at {HEAVIEST} times the median, or raise C"
        )


@dataclass(eq=False)
class _Batch:
    """Subproblems of one job that share a solver."""

    job: Job
    groups: Array | None
    subproblems: Array
    sides: Array
    source: Source
    solver: Solver
    faults: Counter[str]

    def __post_init__(self) -> None:
        weights = self.job.weights
        self._weights = None if weights is None or np.isin(weights, (0, 1)).all() else weights
        same_unit = self.job.options.nu is not None
        self._counts, self._units = as_copies(self.sides, self._weights, same_unit)

    def solve(self, C: float) -> Solved:
        strategy, costs = self.job.strategy, self._costs(C)
        solved = self._solve(self._counts, costs * self._units)
        coef, rho = solved.coef, solved.rho
        for at in np.flatnonzero(~np.isfinite(coef @ np.ones(coef.shape[1]) + rho)):
            pair = strategy.describe(self.subproblems[at], self.job.labels)
            raise ValueError(
                f"LibSVM found no finite solution for {pair}; with nu-SVC, equal rows on "
                "both sides cause that: raise nu or use C"
            )
        if self._weights is not None:
            self.faults["heavy"] += self._held_back(coef, costs, self._weights)
        rho[np.diff(coef.indptr) == 0] *= strategy.certainty
        if not self.job.options.probability:
            return solved
        return solved._replace(sigmoids=np.array(list(map(self._sigmoid, range(len(rho)), costs))))

    def _solve(self, counts: Array, costs: Array) -> Solved:
        solved = self.solver(counts, costs)
        self.faults["capped"] += solved.capped
        return solved

    def _held_back(self, coef: Sparse, costs: Array, weights: Array) -> int:
        """In how many subproblems a row with too few copies needed more than they allow."""
        at, rows, side = entry_rows(coef), coef.indices, (coef.data < 0).astype(int)
        copies, units = np.abs(self._counts[at, rows]), self._units[at, side]
        is_held = weights[rows] > (copies + 1) * units
        if self.job.options.nu is None:  # nu is a share of all weight, so there any cap matters
            is_held &= np.abs(coef.data) >= (1 - 1e-6) * copies * units * costs[at, side]
        return len(np.unique(at[is_held]))

    def _costs(self, C: float) -> Array:
        """Subproblems x 2: the C of each side."""
        job = self.job
        if job.label_weights is None:
            counts = self._side_totals
            if not job.options.balances_by_weight:
                counts = np.column_stack([row_counts(self.sides == s, None) for s in (1, -1)])
            weights = counts.sum(axis=1, keepdims=True) / np.where(counts, 2 * counts, 1)
        else:
            sides = self.sides if self._weights is None else self.sides * self._weights
            weights = job.strategy.side_weights(
                job.label_weights, self.subproblems, sides, job.signs
            )
        if job.options.pair_C is None:
            return np.asarray(job.cost(C) * weights)
        candidates = [job.cost(each) for each in dict.fromkeys([C, *job.options.pair_C])]
        return np.array([self._best(at, np.outer(candidates, w)) for at, w in enumerate(weights)])

    @cached_property
    def _side_totals(self) -> Array:
        return np.column_stack([row_counts(self.sides == s, self._weights) for s in (1, -1)])

    def _best(self, at: int, candidates: Array) -> Array:
        """The candidate with the fewest weighted errors; of equals, the first."""
        rows = min((self.sides[at] == side).sum() for side in (1, -1))
        if max(rows, self._side_totals[at].min()) < _ROWS_TO_CHOOSE_COST:
            return np.asarray(candidates[0])
        values, positive, weights = self._inner_test(at, candidates, _COST_FOLDS)
        wrong = (values > 0) != positive
        errors = np.column_stack([wrong @ (weights * positive), wrong @ (weights * ~positive)])
        return np.asarray(candidates[(errors @ candidates[0]).argmin()])

    def _sigmoid(self, at: int, cost: Array) -> tuple[float, float]:
        values, positive, weights = self._inner_test(at, cost[None], _PLATT_FOLDS)
        return fit_sigmoid(np.nan_to_num(values[0], posinf=0, neginf=0), positive, weights)

    def _inner_test(self, at: int, costs: Array, folds: int) -> tuple[Array, Array, Array]:
        """Cross-validated values as costs x rows, which rows are positive, and their weights."""
        counts, units = self._counts[at], self._units[at]
        rows = np.flatnonzero(counts)
        positive = counts[rows] > 0
        rng = np.random.default_rng([self.job.options.seed, self.subproblems[at]])
        groups = rows if self.groups is None else self.groups[rows]
        fold_of = _binary_folds(positive, groups, folds, rng)
        training = np.tile(counts, (folds, 1))
        training[fold_of, rows] = 0
        solved = self._solve(
            np.tile(training, (len(costs), 1)), np.repeat(costs * units, folds, axis=0)
        )
        values = self.source.values(solved.coef, solved.rho, rows).reshape(len(costs), folds, -1)
        weights = np.abs(counts[rows]) * np.where(positive, *units)
        return values[:, fold_of, np.arange(len(rows))], positive, weights


def _binary_folds(positive: Array, groups: Array, count: int, rng: np.random.Generator) -> Array:
    """Deal out whole groups of rows, so that both sides are spread evenly."""
    members = np.unique(groups, return_inverse=True)[1]
    share = np.bincount(members, positive) / np.bincount(members) if len(members) else members
    fold_of = np.empty(len(share), dtype=int)
    fold_of[np.lexsort((rng.random(len(share)), share))] = np.arange(len(share)) % count
    return fold_of[members]


def as_copies(sides: Array, weights: Array | None, same_unit: bool) -> tuple[Array, Array]:
    """Subproblems x rows: the copies, with the sign of their side. And subproblems x 2: the units.

    LibSVM has only a C for each side. But a pointer to a row that stands m times is exactly weight
    m, and costs no kernel values, and the unit that a side's weights share goes into its C.
    nu-SVC has no C, so there both sides need the `same_unit`.
    """
    units = np.ones((len(sides), 2))
    if weights is None:
        return sides, units
    counts = np.zeros(sides.shape, dtype=np.int32)
    for at, own in enumerate(sides):
        rows = np.flatnonzero(own)
        are_few = weights[rows].sum() <= max(_PLAIN_PER_ROW * len(rows), _PLAIN_POINTERS)
        if are_few and not (weights[rows] % 1).any():
            counts[at, rows] = weights[rows]
            continue
        positive = own[rows] > 0
        parts = {(0, 1): rows} if same_unit else {(0,): rows[positive], (1,): rows[~positive]}
        for side, part in parts.items():
            if len(part):
                counts[at, part], units[at, side] = _multiples(weights[part], len(rows))
    return counts * sides, units


def _multiples(weights: Array, rows: int) -> tuple[Array, float]:
    """Of one side, in a subproblem of so many rows.

    A row's cost matters only up to the coefficient that it needs, so giants are capped. The running
    sum is what gets rounded, so that light rows keep their weight in all.
    """
    if unit := common_unit(weights):
        return np.rint(weights / unit), unit
    typical = int(np.clip(_ROUNDED_POINTERS / rows, *_OF_THE_MEDIAN))
    unit, most = float(np.median(weights)) / typical, HEAVIEST * typical
    while np.minimum(weights / unit, most).mean() > _HEAVIEST_MEAN * typical:
        unit *= 1.25
    return np.diff(np.rint(np.cumsum(np.minimum(weights / unit, most))), prepend=0), unit
