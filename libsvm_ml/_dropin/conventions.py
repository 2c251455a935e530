"""LibSVM's own conventions, which `svmutil` and the command line both keep."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from .._base import Options, is_missing, warn
from .._data import Problem
from .._selection import Conventions, splits_of, tested_on
from .._strategies import strategy_class, strategy_for
from .folds import libsvm_folds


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


def cross_validation_accuracy(data: Problem, options: Options, folds: int) -> float:
    """The percentage that `svm-train -v` prints."""
    if len(data.Y) < 2:
        raise ValueError("cross-validation needs at least two rows")
    if folds > len(data.Y):
        warn(f"{folds} folds exceed the {len(data.Y)} rows, so each row is its own fold")
    fold_of = libsvm_folds(data.Y, folds, options.seed)
    if len(np.unique(fold_of)) < 2:
        raise ValueError("every class has a single row, so there is nothing to cross-validate")
    pooled = tested_on(data, options, splits_of(fold_of)).outcome(data, Conventions())
    return 100 * round(pooled["accuracy"] * len(data)) / len(data)


def whole_sets_accuracy(report: dict[str, Any]) -> float:
    """What -v gives for multilabel data, in percent; for a ranker, how often its best is right."""
    return float(100 * report.get("subset_accuracy", 1 - report["one_error"]))


def accuracy_line(correct: int, rows: int, kind: str = "classification") -> str:
    return f"Accuracy = {100 * correct / rows:g}% ({correct}/{rows}) ({kind})"
