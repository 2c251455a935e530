"""Describes one fit: its data, and its options resolved for those rows."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from .._utils.arrays import (
    Array,
    Matrix,
    Sparse,
    column_moments,
    dense,
    narrowed,
    take_columns,
    weighted_rows,
)
from .._utils.checks import warn
from .._utils.containers import by_label, has_names
from .._utils.limits import Labels
from .kernels.functions import Kernel, kernel_named
from .libsvm import Settings
from .losses import LOSSES, Loss
from .options import NoSolutionError, Options
from .strategies import ClassOrder, Strategy, row_counts, strategy_named

_SHRINK_FROM_ROWS = 300  # below this, shrinking typically costs a tenth more than it saves

_MANY_DUELS = 20_000

PLATT_FOLDS = 5
COST_FOLDS = 3


@dataclass(frozen=True, eq=False, kw_only=True)
class TrainingSet:
    """Holds a matrix of features, and the labels of its rows."""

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
    """Give the number by which LibSVM knows each label, and then that of the virtual label."""
    own = [label for label in labels if isinstance(label, int)]
    return (*own, max(own) + 1) if own else tuple(range(1, len(labels) + 2))


def rarest(signs: Array, weights: Array | None) -> int:
    """Find the position of the label with the fewest rows.

    Of equally rare labels, the last is taken.
    """
    return len(signs) - 1 - int(row_counts(signs > 0, weights)[::-1].argmin())


class Split(NamedTuple):
    train: Array
    test: Array

    @property
    def fits(self) -> float:
        """Estimate the cost of the work, counted in fits on all rows."""
        return (len(self.train) / (len(self.train) + len(self.test))) ** 2

    def weights(self, rows: int, own: Array | None) -> Array:
        """Give the weight with which each row counts in training."""
        weights: Array = np.bincount(self.train, minlength=rows) * (1.0 if own is None else own)
        if not weights.any():
            raise ValueError("all training rows of a fold have weight zero")
        return weights


@dataclass(frozen=True, eq=False, kw_only=True)
class Job:
    """Holds the options of one fit, resolved for one set of rows."""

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
        """Give the C of one unit of weight, rounded to remove the noise of the product."""
        return C if self.weight_unit == 1 else float(f"{C * self.weight_unit:.13g}")

    @property
    def loss(self) -> type[Loss]:
        return LOSSES[self.options.loss]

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
            solves += PLATT_FOLDS
        if self.options.pair_C:
            solves += COST_FOLDS * (1 + len(self.options.pair_C))
        return solves


def make_job(data: TrainingSet, options: Options, split: Split | None = None) -> Job:
    """Resolve gamma, the order of the classes and their weights from a split's training rows."""
    strategy = strategy_named(options.strategy, len(data.labels), data.single_label)
    strategy.thresholds(options.threshold, data.labels, 0)  # fails before any work
    if options.min_labels and not strategy.has_virtual:
        raise ValueError("a model's own min_labels needs calibrated or binary-relevance")
    if options.probability:
        strategy.probable_from()
    if strategy.duels >= _MANY_DUELS:
        cheaper = "one-vs-rest" if strategy.single_label else "binary-relevance"
        warn(
            f"{strategy.name} trains {strategy.duels:,} duels here, which takes long; "
            f"strategy={cheaper!r} (--strategy) trains only {strategy.labels:,} subproblems"
        )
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
    if strategy.has_virtual:
        position["virtual"] = strategy.labels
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
        raise NoSolutionError(
            f"nu = {nu:g} is infeasible: {job.strategy.describe(worst, job.labels)} has "
            f"{positives[worst]:g} rows against {negatives[worst]:g}, so nu must be below "
            f"{limits[worst]:.6g}"
        )
