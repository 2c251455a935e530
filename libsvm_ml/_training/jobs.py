"""Options, resolved for one fit on one set of rows."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from .._base import (
    Array,
    Matrix,
    Options,
    by_label,
    column_moments,
    dense,
    has_names,
    is_real,
    narrowed,
    take_columns,
    weighted_rows,
)
from .._data import Encoding, Labels, Problem
from .._kernels import Kernel, kernel_named
from .._libsvm import Settings
from .._strategies import ClassOrder, Strategy, row_counts, strategy_for

_SHRINK_FROM_ROWS = 300  # below this, shrinking typically costs a tenth more than it saves


class InfeasibleNuError(ValueError):
    pass


class Split(NamedTuple):
    train: Array
    test: Array

    @property
    def fits(self) -> float:
        """About what it costs, in fits on all rows."""
        return (len(self.train) / (len(self.train) + len(self.test))) ** 2


@dataclass(frozen=True, eq=False, kw_only=True)
class Job:
    options: Options
    strategy: Strategy
    kernel: Kernel
    split: Split | None  # None trains on all rows
    weights: Array | None  # 0 for a row that is left out; None if all are 1
    weight_unit: float
    encoded_on: Array | None  # the weights for `encoded`, unless the problem's own serve
    order: ClassOrder
    labels: Labels  # in that order, as are:
    rare: int  # `Problem.rare`
    signs: Array  # `Problem.signs`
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
    def is_repeated(self) -> bool:
        """Whether several folds or costs read the same kernel values, inner ones included."""
        return bool(self.split or self.options.probability or self.options.pair_C)

    @property
    def whole_classes(self) -> Array | None:
        """Each row's class, if every subproblem is two whole classes."""
        return self.signs.argmax(axis=0) if self.strategy.is_one_against_one else None


def make_job(
    problem: Problem, options: Options, split: Split | None = None, encode_once: bool = False
) -> Job:
    """The encoding and gamma come from the split's training rows or, to `encode_once`, from all."""
    strategy = strategy_for(problem, options.strategy)
    strategy.thresholds(options.threshold, problem.labels, problem.rare)
    if options.min_labels and not strategy.has_virtual:
        raise ValueError("a model's own min_labels needs calibrated or binary-relevance")
    if options.probability:
        strategy.probable_from()
    weights = problem.weights if split is None else _training_weights(problem, split)
    as_all = split is None or encode_once or encodes_as_all(problem, options, split)
    encoded_on = None if as_all else weights
    encoding, X = encoded(problem, options, encoded_on)
    gamma = 0.0
    if "gamma" in kernel_named(options.kernel).parameters:
        gamma = _gamma(options.gamma, encoding, X, problem.weights if encode_once else weights)
    kernel = kernel_named(options.kernel, gamma, options.degree, options.coef0)
    order = strategy.arrange(X, problem, weights, kernel)
    counts = row_counts(problem.Y.T, weights) if options.class_weight else np.zeros(0)
    of_labels = _label_weights(options.class_weight, problem, strategy, counts)
    job = Job(
        options=options,
        strategy=strategy,
        kernel=kernel,
        split=split,
        weights=weights,
        weight_unit=problem.weight_unit,
        encoded_on=encoded_on,
        order=order,
        labels=tuple(problem.labels[column] for column in order.columns),
        rare=int(np.argsort(order.columns)[problem.rare]),
        signs=problem.signs if order.scatter is None else problem.signs[order.columns],
        label_weights=None if of_labels is None else of_labels[np.append(order.columns, -1)],
    )
    if options.nu is not None:
        _check_nu(options.nu, job, problem)
    return job


def encoded(
    problem: Problem, options: Options, weights: Array | None = None
) -> tuple[Encoding, Matrix]:
    kernel, scale = kernel_named(options.kernel), _scaling(problem, options)
    if scale:
        kernel.require_features("scaling needs features")
    if options.column_weights:
        kernel.require_features("column weights need features")
    return problem.encoded(scale, kernel.ignores_shifts, weights, options.column_weights)


def encodes_as_all(problem: Problem, options: Options, split: Split) -> bool:
    """Whether its training rows give the encoding that all rows give."""
    is_scaled = _scaling(problem, options)
    return not is_scaled and problem.encodes_alike(_training_weights(problem, split))


def _scaling(problem: Problem, options: Options) -> str | None:
    """A gamma that is given as a number refers to the features as they are."""
    if options.scale != "auto":
        return options.scale
    is_free = kernel_named(options.kernel).has_features and not is_real(options.gamma)
    return "robust" if is_free and problem.is_table else None


def _training_weights(problem: Problem, split: Split) -> Array:
    counts = np.bincount(split.train, minlength=len(problem))
    weights: Array = counts * (1.0 if problem.weights is None else problem.weights)
    if not weights.any():
        raise ValueError("all training rows of a fold have weight zero")
    return weights


def _gamma(
    gamma: float | str | None, encoding: Encoding, X: Matrix, weights: Array | None
) -> float:
    width = max(1, int(X.shape[1]))
    if gamma in ("scale", None):
        X, weights = weighted_rows(X, weights)
        X, columns = narrowed(X)
        mean, variance = column_moments(X, weights)
        if encoding.spared is not None:
            mean = mean + dense(take_columns(encoding.spared, columns)[0])[0]
        overall = mean.sum() / width
        spread = (variance + (mean - overall) ** 2).sum() + (width - len(mean)) * overall**2
        return float(1 / spread) if spread > 0 else 1.0
    return 1 / width if not gamma or gamma == "auto" else float(gamma)


def _label_weights(given: Any, problem: Problem, strategy: Strategy, counts: Array) -> Array | None:
    if given == "balanced":
        balanced = strategy.balanced_weights(counts)
        return None if balanced is None else np.append(balanced, 1)
    if given and not has_names(given):
        return np.append(by_label("class_weight", given, problem.labels, default=1), 1.0)
    weights = np.ones(strategy.labels + 1)
    position: dict[Any, int] = {n: at for at, n in enumerate(problem.numbers[: strategy.classes])}
    position |= dict.fromkeys(["virtual"][: strategy.classes - strategy.labels], strategy.labels)
    position |= {label: at for at, label in enumerate(problem.labels)}
    for label, weight in (given or {}).items():
        if label not in position:
            raise ValueError(f"a weight is given for {label!r}, but there is no such label")
        weights[position[label]] *= weight
    return weights


def _check_nu(nu: float, job: Job, problem: Problem) -> None:
    positives, negatives = job.strategy.sizes(job.signs, problem.weights)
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
