"""Hands small calls with flat labels to upstream, since sharing kernel values saves nothing there.

Nothing here refuses or converts input. Each function gives None for a call that is large or
unusual, and the usual way then does it, or says what is wrong.
"""

from __future__ import annotations

import threading
from collections import Counter
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from libsvm import svmutil as upstream
from scipy import sparse

from .._api.model import Model, model_of
from .._api.params import params_of
from .._core.classifier import Classifier
from .._core.job import rarest
from .._core.libsvm import copy_problem, count_capped_solves, nodes_of, openmp_threads, seed_libsvm
from .._core.options import Options
from .._core.subproblems import warn_of_faults
from .._data.dataset import Dataset, Origin
from .._data.encoding.encoding import from_indexed
from .._data.labels import from_classes
from .._data.problem import Recipe, as_problem
from .._utils.limits import MAX_INDEX, MAX_LABEL_NUMBER
from .objects import (
    TrainedModel,
    UpstreamModel,
    flags_of,
    keywords_of,
    read_problem,
    svm_problem,
    work_for_a_row,
)

# In multiplications. Beyond these, matrix products repay what it takes to set them up.
_SMALL_TRAINING, _SMALL_PREDICTION = 10**7, 10**6
_WORK_FOR_AN_ENTRY = 300  # that upstream takes to copy it out of Python
_ORDINARY = 1e6  # with values and options up to this size, no kernel overflows
_PLAIN_ROWS = (dict, list, tuple, np.ndarray)
_NUMBERS = {int, float, np.int64, np.float64}


def small_problem(y: Any, x: Any, param: Any) -> Any:
    """Give upstream's svm_problem of these rows, if they are few and in a plain container."""
    is_matrix = type(x) in (np.ndarray, sparse.csr_matrix)
    if not (_is_plain(param) and _are_numbers(y) and (is_matrix or type(x) is list)):
        return None
    rows = x.shape[0] if is_matrix and x.ndim == 2 else len(y)
    if not is_matrix and not (len(x) == rows > 0 and all(type(row) in _PLAIN_ROWS for row in x)):
        return None
    if not _is_small(rows, x.size if is_matrix else sum(map(len, x))):
        return None
    try:
        return svm_problem(y, x) if sparse.issparse(x) else upstream.svm_problem(y, x)
    except (TypeError, ValueError, IndexError, OverflowError):
        return None


def train_if_small(problem: Any, param: Any) -> Any:
    """Train or cross-validate by upstream's own call. `param` is a copy that may be changed."""
    if not _is_plain(param) or getattr(problem, "label_lists", None) is not None:
        return None
    if not (problem.l > param.nr_fold and 0 < problem.n <= MAX_INDEX and _is_small(problem.l, 0)):
        return None
    nodes, labels = nodes_of(problem), set(problem.y[: problem.l])
    if not (_is_small(problem.l, len(nodes)) and _are_ordinary(nodes, problem.l)):
        return None
    are_classes = all(abs(label) <= MAX_LABEL_NUMBER and label % 1 == 0 for label in labels)
    is_weighted_right = labels.issuperset(param.weight_label[: param.nr_weight])
    if not (are_classes and is_weighted_right and 1 < len(labels) <= problem.l / 2):
        return None
    problem = copy_problem(problem, nodes)  # the model refers to it, and the user may change it
    result, capped = _on_another_thread(problem, param)
    if capped:
        warn_of_faults(Counter(capped=capped), Options())
    return (
        result
        if param.cross_validation
        else UpstreamModel(result, partial(_finished, problem, param))
    )


def predict_if_small(y: Any, x: Any, model: TrainedModel, options: str) -> Any:
    if type(x) is np.ndarray and x.ndim == 2 and x.dtype.kind in "iuf":
        rows, entries = len(x), x.size
    elif type(x) is sparse.csr_matrix and x.dtype == np.float64 and x.has_canonical_format:
        rows, entries = x.shape[0], x.nnz
    elif type(x) is list and x and type(x[0]) in _PLAIN_ROWS:
        rows, entries = len(x), len(x) * len(x[0])
    else:
        return None
    if rows * work_for_a_row(model) + entries * _WORK_FOR_AN_ENTRY > _SMALL_PREDICTION:
        return None
    if not (rows and _are_numbers(y) and len(y) in (0, rows)):
        return None
    try:
        if not _rows_are_ordinary(x):
            return None
    except (TypeError, ValueError):
        return None
    with openmp_threads(1):  # more would hang a later fork
        return upstream.svm_predict(y, x, model, options)


def _is_plain(param: Any) -> bool:
    """Tell whether upstream gives what we would. Our probabilities are seeded, and its are not."""
    is_stock = param.svm_type == 0 and param.kernel_type < 4 and not hasattr(param, "strategy")
    positive = param.C, param.eps, param.cache_size, *param.weight[: param.nr_weight]
    return bool(
        is_stock
        and not param.probability
        and all(0 < value <= _ORDINARY for value in positive)
        and 0 <= param.gamma <= _ORDINARY
        and (param.kernel_type != 1 or (0 <= param.degree <= 3 and param.gamma <= 1))
        and abs(param.coef0) <= _ORDINARY
    )


def _are_numbers(y: Any) -> bool:
    return type(y) is list and set(map(type, y)) <= _NUMBERS


def _is_small(rows: int, entries: int) -> bool:
    return rows * (entries + 10 * rows) <= _SMALL_TRAINING


def _are_ordinary(nodes: Any, rows: int) -> bool:
    """Tell whether the values are moderate, and each row's indices ascend from 1 or more."""
    indices = nodes["index"]
    ascends = (indices[1:] > indices[:-1]) | (indices[1:] == -1)
    only_ends_are_low = np.count_nonzero(indices < 1) == rows
    values = nodes["value"][indices > 0]
    return bool(only_ends_are_low and ascends.all() and np.abs(values).max(initial=0) <= _ORDINARY)


def _rows_are_ordinary(x: Any) -> bool:
    if type(x) is not list:
        return bool(np.abs(x.data if sparse.issparse(x) else x).max(initial=0) <= _ORDINARY)
    for row in x:
        if type(row) not in _PLAIN_ROWS:
            return False
        values = row
        if type(row) is dict:
            values = row.values()
            if row and not (type(sum(row)) is int and min(row) >= 1 and max(row) <= MAX_INDEX):
                return False
        if not float(sum(map(abs, values))) <= _ORDINARY:
            return False
    return True


def _on_another_thread(problem: Any, param: Any) -> tuple[Any, int]:
    """Train where Ctrl-C can leave LibSVM. Our usual workers take too long to start for this."""
    outcome: list[Any] = []

    def train() -> None:
        try:
            seed_libsvm(None)
            capped = count_capped_solves(param)
            with openmp_threads(1):
                outcome.append((upstream.svm_train(problem, param), len(capped)))
        except BaseException as error:
            outcome.append(error)

    thread = threading.Thread(target=train, daemon=True)
    thread.start()
    thread.join()
    if isinstance(outcome[0], BaseException):
        raise outcome[0]
    result: tuple[Any, int] = outcome[0]
    return result


def _finished(problem: Any, param: Any, classifier: Classifier) -> Model:
    """Add what a model file keeps beside LibSVM's own part: the width and the options."""
    y, indexed, _ = read_problem(problem)
    X, encoding = from_indexed(indexed)
    Y, labels = from_classes(y.tolist())
    data = as_problem(Dataset(X, Y, labels, Origin(encoding)))
    if len(labels) == 2:
        in_model_order = data.signs[[labels.index(label) for label in classifier.labels]]
        classifier = replace(classifier, rare=rarest(in_model_order, None))
    params = params_of(data, Recipe(**keywords_of(flags_of(param))), classifier)
    return model_of(classifier, encoding, params)
