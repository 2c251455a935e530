"""Training by LibSVM's own conventions, which `svmutil` and the command line both keep."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from .._base import Array, Options, is_missing, warn
from .._data import Problem
from .._selection import Conventions, cross_validated, measured, outcome_of, splits_of, tested_on
from .._strategies import strategy_class, strategy_for


def whole_labels(y: Sequence[Any]) -> list[Any]:
    """LibSVM classifies by the integer part of a label."""
    cut = [int(v) if isinstance(v, float | np.floating) and math.isfinite(v) else v for v in y]
    if any(map(is_missing, cut)):
        raise ValueError("a label is NaN or missing; libsvm_ml.train can leave such rows out")
    if cut != list(y):
        warn("labels are cut to integers, as in LibSVM; for regression use -s 3 or -s 4")
    return cut


def as_upstream(problem: Problem, options: Options, flat: bool) -> tuple[Problem, Options]:
    """A weight for an absent label only warns, and flat labels take upstream's very steps."""
    strategy = strategy_for(problem, options.strategy)
    if isinstance(options.class_weight, Mapping):
        known = {*problem.numbers[: strategy.classes], *problem.labels}
        for label in options.class_weight.keys() - known:
            warn(f"class label {label} specified in weight is not found")
        weights = {label: w for label, w in options.class_weight.items() if label in known}
        options = replace(options, class_weight=weights)
    if flat and strategy.is_one_against_one and isinstance(problem.labels[0], int):
        return _in_libsvm_order(problem), replace(options, shrinking=options.shrinking is not False)
    return problem, options


def gives_classes(strategy: str | None) -> bool:
    """Whether a model of flat labels predicts one of them, as svm-train's does."""
    return strategy is None or not strategy_class(strategy).has_virtual


def _in_libsvm_order(problem: Problem) -> Problem:
    """With the classes by first occurrence, but +1 before -1."""
    order = np.argsort(problem.Y.argmax(axis=0), kind="stable")
    if [problem.labels[at] for at in order] == [-1, 1]:
        order = order[::-1]
    labels, known = tuple(problem.labels[at] for at in order), problem.known
    return replace(
        problem,
        Y=problem.Y[:, order],
        known=None if known is None else known[:, order],
        labels=labels,
    )


def print_cross_validation(problem: Problem, options: Options, folds: int, flat: bool) -> float:
    """svm-train's line for -v, and its percentage.

    For multilabel data it counts whole sets, and for a ranker how often its best label is right.
    """
    if flat and gives_classes(options.strategy):
        accuracy = _accuracy_on_libsvm_folds(problem, options, folds)
    else:
        report = cross_validated(problem, options, folds, Conventions())
        accuracy = float(100 * report.get("subset_accuracy", 1 - report["one_error"]))
    print(f"Cross Validation Accuracy = {accuracy:g}%")
    return accuracy


def _accuracy_on_libsvm_folds(data: Problem, options: Options, folds: int) -> float:
    if len(data.Y) < 2:
        raise ValueError("cross-validation needs at least two rows")
    if folds > len(data.Y):
        warn(f"{folds} folds exceed the {len(data.Y)} rows, so each row is its own fold")
    fold_of = libsvm_folds(data.Y, folds, options.seed)
    if len(np.unique(fold_of)) < 2:
        raise ValueError("every class has a single row, so there is nothing to cross-validate")
    pooled = outcome_of(tested_on(data, options, splits_of(fold_of)), data, Conventions())
    return 100 * round(measured(pooled, "accuracy") * len(data)) / len(data)


def accuracy_line(correct: int, rows: int, kind: str = "classification") -> str:
    return f"Accuracy = {100 * correct / rows:g}% ({correct}/{rows}) ({kind})"


def libsvm_folds(Y: Array, count: int, seed: int) -> Array:
    """At seed 0, the folds that `svm-train -v` draws on Linux. Classes are in LibSVM's order."""
    if count >= len(Y):
        return np.arange(len(Y))
    draws = _glibc_rand(seed + 1)
    fold_of = np.empty(len(Y), dtype=int)
    for members in Y.T:
        rows = np.flatnonzero(members).tolist()
        for at in range(len(rows)):
            other = at + next(draws) % (len(rows) - at)
            rows[at], rows[other] = rows[other], rows[at]
        ends = np.arange(1, count + 1) * len(rows) // count
        fold_of[rows] = np.searchsorted(ends, np.arange(len(rows)), "right")
    return fold_of


def _glibc_rand(seed: int) -> Iterator[int]:
    """The numbers of C's rand() after srand(seed), without its process-wide state."""
    start = [seed * pow(16807, power, 2**31 - 1) % (2**31 - 1) for power in range(31)]
    state = deque(start[3:] + start[:3], maxlen=31)
    discard = 310
    while True:
        state.append((state[0] + state[-3]) % 2**32)
        discard -= 1
        if discard < 0:
            yield state[-1] >> 1
