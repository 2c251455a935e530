"""Trains by LibSVM's own conventions. Regression and one-class models are left to upstream."""

from __future__ import annotations

import itertools
import math
import os
import threading
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from libsvm import svmutil as upstream
from scipy import sparse

from .._core.job import numbers_of
from .._core.kernels.functions import serial_numbers
from .._core.libsvm import copy_parameter, kernel_of, openmp_threads, seed_libsvm
from .._core.strategies import strategy_class
from .._data.problem import Problem, Recipe
from .._tuning.cross_validation import cross_validated, outcome_of, tested_on
from .._tuning.folds import splits_of
from .._tuning.measures import score_outcome
from .._tuning.outcomes import Conventions
from .._utils.arrays import Array, Sparse, dense
from .._utils.checks import check_number, warn
from .._utils.containers import is_missing
from .._utils.limits import MAX_VALUE
from .._utils.resources import Resources
from .._utils.threads import thread_map
from .objects import as_dicts

_RAND = threading.Lock()  # LibSVM draws its folds from C's one generator
_CALLS = itertools.count()


def whole_labels(y: Sequence[Any]) -> list[Any]:
    """Cut labels to their integer part, by which LibSVM classifies."""
    cut = [int(v) if isinstance(v, float | np.floating) and math.isfinite(v) else v for v in y]
    if any(map(is_missing, cut)):
        raise ValueError("a label is NaN or missing; libsvm_ml.train can leave such rows out")
    if cut != list(y):
        warn("labels are cut to integers, as in LibSVM; for regression use -s 3 or -s 4")
    return cut


def as_upstream(problem: Problem, options: Recipe, flat: bool) -> tuple[Problem, Recipe]:
    """Follow upstream, where a weight for an absent label only warns, and take its very steps."""
    strategy = problem.strategy(options.strategy)
    if isinstance(options.class_weight, Mapping):
        known = {*numbers_of(problem.labels)[: strategy.classes], *problem.labels}
        known |= {label for label in options.class_weight if isinstance(label, str)}  # no -wi
        for label in options.class_weight.keys() - known:
            warn(f"class label {label} specified in weight is not found")
        weights = {label: w for label, w in options.class_weight.items() if label in known}
        options = replace(options, class_weight=weights)
    if flat:
        problem = replace(problem, inner_folds_part_copies=True)
    if flat and strategy.is_one_against_one and isinstance(problem.labels[0], int):
        return _in_libsvm_order(problem), replace(options, shrinking=options.shrinking is not False)
    return problem, options


def gives_classes(strategy: str | None) -> bool:
    """Tell whether a model of flat labels predicts one of them, as svm-train's does."""
    return strategy is None or not strategy_class(strategy).has_virtual


def _in_libsvm_order(problem: Problem) -> Problem:
    """Order the classes by first occurrence, but +1 before -1, as LibSVM does."""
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


def print_cross_validation(
    problem: Problem, options: Recipe, folds: int, flat: bool, draws_anew: bool = False
) -> float:
    """Print svm-train's line for -v, and return its percentage.

    For multilabel data it counts whole sets, and for a ranker how often its best label is right.
    With `draws_anew`, each call in this process gets other folds, as from upstream's svm_train.
    """
    if draws_anew:
        options = replace(options, seed=next(_CALLS))
    if flat and gives_classes(options.strategy):
        accuracy = _accuracy_on_libsvm_folds(problem, options, folds)
    else:
        report = cross_validated(problem, options, folds, Conventions())
        accuracy = float(100 * report.get("subset_accuracy", 1 - report["one_error"]))
    print(f"Cross Validation Accuracy = {accuracy:g}%")
    return accuracy


def _accuracy_on_libsvm_folds(data: Problem, options: Recipe, folds: int) -> float:
    if len(data.Y) < 2:
        raise ValueError("cross-validation needs at least two rows")
    if folds > len(data.Y):
        warn(f"{folds} folds exceed the {len(data.Y)} rows, so each row is its own fold")
    fold_of = libsvm_folds(data.Y, folds, options.seed)
    if len(np.unique(fold_of)) < 2:
        raise ValueError("every class has a single row, so there is nothing to cross-validate")
    pooled = outcome_of(tested_on(data, options, splits_of(fold_of)), data, Conventions())
    return 100 * round(score_outcome(pooled, "accuracy") * len(data)) / len(data)


def accuracy_line(correct: int, rows: int, kind: str = "classification") -> str:
    return f"Accuracy = {100 * correct / rows:g}% ({correct}/{rows}) ({kind})"


def libsvm_folds(Y: Array, count: int, seed: int) -> Array:
    """Draw folds as `svm-train -v` does on Linux, at seed 0. The classes are in LibSVM's order."""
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
    """Yield the numbers of C's rand() after srand(seed), without its process-wide state."""
    start = [seed * pow(16807, power, 2**31 - 1) % (2**31 - 1) for power in range(31)]
    state = deque(start[3:] + start[:3], maxlen=31)
    discard = 310
    while True:
        state.append((state[0] + state[-3]) % 2**32)
        discard -= 1
        if discard < 0:
            yield state[-1] >> 1


def train_upstream(
    y: Any,
    indexed: Sparse,
    width: int,
    param: Any,
    *,
    seed: int | None = None,
    n_jobs: int | None = None,
) -> Any:
    """Let upstream train a regression or one-class model, after the checks that it lacks."""
    try:
        targets = np.asarray(y, dtype=np.float64)
    except (TypeError, ValueError):
        targets = np.full(1, np.nan)
    if targets.ndim != 1 or not (np.abs(targets) <= MAX_VALUE).all():
        raise ValueError("regression and one-class problems need one finite number in each row")
    if len(targets) != indexed.shape[0] or not len(targets):
        raise ValueError(f"x has {indexed.shape[0]} rows, and y has {len(targets)}")
    for name in ("gamma", "coef0", "cache_size", "eps", "nu", "p"):
        check_number(name, getattr(param, name))
    if param.C != math.inf:
        check_number("C", param.C)
    rows = sparse.csr_matrix(indexed, copy=True)
    if not kernel_of(param).has_features:
        serial_numbers(indexed, 0)
        rows = dense(indexed)
    problem = upstream.svm_problem(targets, rows, isKernel=True)  # which keeps the indices
    problem.n = width

    def train() -> Any:
        with _RAND:
            seed_libsvm(seed)
            return upstream.svm_train(problem, copy_parameter(param))

    model = _off_main_thread(train, n_jobs)
    if not np.isfinite(model if param.cross_validation else model.rho[0]):
        raise ValueError("LibSVM found no finite solution; lower nu (-n), or scale the features")
    return model


def predict_upstream(
    y: Any, indexed: Sparse, model: Any, options: str, n_jobs: int | None = None
) -> tuple[Any, Any, Any]:
    rows: Any
    if not kernel_of(model.param).has_features:
        needed = max((model.SV[at][0].value for at in range(model.l)), default=0)
        if needed >= indexed.shape[1] or indexed.shape[1] > 2 * indexed.nnz + needed + 1:
            raise ValueError(f"each row must list its {needed:g} or more kernel values")
        rows = dense(indexed)
    else:
        rows = as_dicts(indexed)
    return tuple(_off_main_thread(partial(upstream.svm_predict, y, rows, model, options), n_jobs))


def _off_main_thread(function: Callable[[], Any], n_jobs: int | None) -> Any:
    """Run upstream on one core unless asked, since OpenMP can stall and varies its sums."""

    def run(_: None) -> Any:
        if n_jobs is None and "OMP_NUM_THREADS" in os.environ:
            return function()
        with openmp_threads(Resources(n_jobs or 1).threads()):
            return function()

    return dict(thread_map(run, [None], 1))[0]
