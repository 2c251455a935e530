"""LibSVM's own conventions, which `svmutil` and the command line both keep."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from libsvm import svmutil as upstream
from scipy import sparse

from . import _libsvm
from .arrays import Array, Sparse, dense
from .data import Dataset, in_libsvm_order
from .evaluation import fold_measures
from .fitting import label_numbers, plan_of
from .folds import libsvm_folds
from .kernels import serial_numbers
from .limits import MAX_VALUE, warn
from .params import Options, check_number
from .threads import thread_map


def whole_labels(y: Sequence[Any]) -> list[Any]:
    """LibSVM classifies by the integer part of a label."""
    cut = [int(v) if isinstance(v, float | np.floating) and math.isfinite(v) else v for v in y]
    if any(whole != value for whole, value in zip(cut, y, strict=True) if value == value):
        warn("labels are cut to integers, as in LibSVM; for regression use -s 3 or -s 4")
    return cut


def as_upstream(data: Dataset, options: Options, flat: bool) -> tuple[Dataset, Options]:
    """A weight for an absent label only warns, and flat labels take upstream's very steps."""
    plan = plan_of(data, options.strategy)
    if isinstance(options.class_weight, Mapping):
        known = {*label_numbers(data.labels)[: plan.classes], *data.labels}
        for label in options.class_weight.keys() - known:
            warn(f"class label {label} specified in weight is not found")
        weights = {label: w for label, w in options.class_weight.items() if label in known}
        options = replace(options, class_weight=weights)
    if flat and plan.duels == len(plan) and isinstance(data.labels[0], int):
        return in_libsvm_order(data), replace(options, shrinking=options.shrinking is not False)
    return data, options


def cross_validation_accuracy(data: Dataset, options: Options, folds: int) -> float:
    """The percentage that `svm-train -v` prints."""
    if len(data.Y) < 2:
        raise ValueError("cross-validation needs at least two rows")
    if folds > len(data.Y):
        warn(f"{folds} folds exceed the {len(data.Y)} rows, so each row is its own fold")
    fold_of = libsvm_folds(data.Y, folds, options.seed)
    sizes = np.unique(fold_of, return_counts=True)[1]
    if len(sizes) < 2:
        raise ValueError("every class has a single row, so there is nothing to cross-validate")
    accuracies = [measures["accuracy"] for measures in fold_measures(data, options, fold_of)]
    return 100 * round(float(sizes @ accuracies)) / len(data.Y)


def accuracy_line(correct: int, rows: int, kind: str = "classification") -> str:
    return f"Accuracy = {100 * correct / rows:g}% ({correct}/{rows}) ({kind})"


def train_upstream(y: Any, indexed: Sparse, width: int, param: Any) -> Any:
    """Regression and one-class training, after the checks that LibSVM leaves out."""
    try:
        targets = np.asarray(y, dtype=np.float64)
    except (TypeError, ValueError):
        targets = np.full(1, np.nan)
    if targets.ndim != 1 or not (np.abs(targets) <= MAX_VALUE).all():
        raise ValueError("regression and one-class problems need one finite number in each row")
    if len(targets) != indexed.shape[0] or not len(targets):
        raise ValueError(f"x has {indexed.shape[0]} rows, and y has {len(targets)}")
    for name in ("gamma", "coef0", "cache_size", "eps", "C", "nu", "p"):
        check_number(name, getattr(param, name))
    rows = sparse.csr_matrix(indexed, copy=True)
    if _libsvm.kernel_of(param).name == "precomputed":
        serial_numbers(indexed, 0)
        rows = dense(indexed)
    problem = upstream.svm_problem(targets, rows, isKernel=True)  # which keeps the indices
    problem.n = width
    return _off_main_thread(partial(upstream.svm_train, problem, _libsvm.copy_parameter(param)))


def predict_upstream(y: Any, indexed: Sparse, model: Any, options: str) -> tuple[Any, Any, Any]:
    rows: Any
    if _libsvm.kernel_of(model.param).name == "precomputed":
        needed = max((model.SV[at][0].value for at in range(model.l)), default=0)
        if needed >= indexed.shape[1] or indexed.shape[1] > 2 * indexed.nnz + needed + 1:
            raise ValueError(f"each row must list its {needed:g} or more kernel values")
        rows = dense(indexed)
    else:
        rows = as_dicts(indexed)
    return tuple(_off_main_thread(partial(upstream.svm_predict, y, rows, model, options)))


def as_dicts(indexed: Sparse) -> list[dict[int, float]]:
    indices, values, starts = (a.tolist() for a in (indexed.indices, indexed.data, indexed.indptr))
    spans = map(slice, starts, starts[1:])
    return [dict(zip(indices[span], values[span], strict=True)) for span in spans]


def largest_index(indexed: Sparse) -> int:
    """LibSVM's default gamma is one over this."""
    indices: Array = indexed.indices[indexed.data != 0]
    return int(indices.max(initial=0))


def _off_main_thread(function: Callable[[], Any]) -> Any:
    return dict(thread_map(lambda call: call(), [function], 1))[0]
