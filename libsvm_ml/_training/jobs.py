"""Options, resolved for one fit on one set of rows."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._base import (
    Array,
    Options,
    by_label,
    column_moments,
    dense,
    has_names,
    narrowed,
    take_columns,
    weighted_rows,
)
from .._data import Labels, Problem
from .._kernels import Kernel, kernel_named
from .._libsvm import Settings
from .._strategies import ClassOrder, Strategy, row_counts, strategy_for
from .splits import Features, Preparation, Split, training_weights

_SHRINK_FROM_ROWS = 300  # below this, shrinking typically costs a tenth more than it saves


class InfeasibleNuError(ValueError):
    pass


@dataclass(frozen=True, eq=False, kw_only=True)
class Job:
    options: Options
    strategy: Strategy
    kernel: Kernel
    preparation: Preparation
    split: Split | None  # None trains on all rows
    taking_part: Array | None  # a mask of the rows, unless all do
    weights: Array | None  # of those rows, unless all are 1
    order: ClassOrder
    label_weights: Array | None  # and the rest's; None balances each subproblem's sides

    def settings(self, problem: Problem) -> Settings:
        shrink_from = {None: _SHRINK_FROM_ROWS, True: 0, False: np.inf}[self.options.shrinking]
        options, cache = self.options, (self.options.cache_size or np.inf) * 2**20
        return Settings(
            options.nu, options.tol, shrink_from, largest_cache=cache, order=problem.order
        )

    def signs(self, problem: Problem) -> Array:
        """`Problem.signs` in the order of the model's classes."""
        is_sorted = (np.diff(self.order.columns) > 0).all()
        return problem.signs if is_sorted else problem.signs[self.order.columns]

    def labels(self, problem: Problem) -> Labels:
        return tuple(problem.labels[column] for column in self.order.columns)


def make_job(
    problem: Problem,
    options: Options,
    features: Features,
    preparation: Preparation,
    split: Split | None,
) -> Job:
    strategy = strategy_for(problem, options.strategy)
    strategy.thresholds(options.threshold, problem.labels)
    if options.min_labels and not strategy.has_virtual:
        raise ValueError("a model's own min_labels needs calibrated or binary-relevance")
    if options.probability:
        strategy.probable_from()
    weights = training_weights(problem, split)
    if weights is not None and not weights.any():
        raise ValueError("all training rows of a fold have weight zero")
    gamma = resolved_gamma(options.gamma, features, weights)
    kernel = kernel_named(options.kernel, gamma, options.degree, options.coef0)
    order = strategy.arrange(features.X, problem, weights, kernel)
    counts = row_counts(problem.Y.T, weights) if options.class_weight else np.zeros(0)
    of_labels = _label_weights(options.class_weight, problem, strategy, counts)
    job = Job(
        options=options,
        strategy=strategy,
        kernel=kernel,
        preparation=preparation,
        split=split,
        order=order,
        taking_part=None if weights is None else weights > 0,
        weights=None if weights is None or np.isin(weights, (0, 1)).all() else weights,
        label_weights=None if of_labels is None else of_labels[np.append(order.columns, -1)],
    )
    if options.nu is not None:
        _check_nu(options.nu, job, problem)
    return job


def resolved_gamma(gamma: float | str | None, features: Features, weights: Array | None) -> float:
    width = max(1, int(features.X.shape[1]))
    if gamma == "scale":
        X, weights = weighted_rows(features.X, weights)
        X, columns = narrowed(X)
        mean, variance = column_moments(X, weights)
        if features.omitted is not None:
            mean = mean + dense(take_columns(features.omitted, columns)[0])[0]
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
    positives, negatives = job.strategy.sizes(job.signs(problem), problem.weights)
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
            f"nu = {nu:g} is infeasible: {job.strategy.describe(worst, job.labels(problem))} has "
            f"{positives[worst]:g} rows against {negatives[worst]:g}, so nu must be below "
            f"{limits[worst]:.6g}"
        )
