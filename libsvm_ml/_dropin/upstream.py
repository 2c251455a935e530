"""Regression and one-class models, which upstream trains and applies itself."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from libsvm import svmutil as upstream
from scipy import sparse

from .._base import MAX_VALUE, Sparse, check_number, dense
from .._kernels import serial_numbers
from .._libsvm import copy_parameter, kernel_of, seed_libsvm, set_openmp_threads
from .._runtime import Resources, thread_map
from .objects import as_dicts

_RAND = threading.Lock()  # LibSVM draws its folds from C's one generator


def train_upstream(
    y: Any, indexed: Sparse, width: int, param: Any, *, seed: int = 0, n_jobs: int | None = None
) -> Any:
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
    if not kernel_of(param).has_features:
        serial_numbers(indexed, 0)
        rows = dense(indexed)
    problem = upstream.svm_problem(targets, rows, isKernel=True)  # which keeps the indices
    problem.n = width

    def train() -> Any:
        with _RAND:
            seed_libsvm(seed)
            return upstream.svm_train(problem, copy_parameter(param))

    trained = _off_main_thread(train, n_jobs)
    if not np.isfinite(trained if param.cross_validation else trained.rho[0]):
        raise ValueError("LibSVM found no finite solution; lower nu (-n), or scale the features")
    return trained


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
    """On one core unless asked: OpenMP stalls on a busy machine, and sums in a varying order."""

    def run(_: None) -> Any:
        if n_jobs is not None or "OMP_NUM_THREADS" not in os.environ:
            set_openmp_threads(Resources(n_jobs or 1).threads())
        return function()

    return dict(thread_map(run, [None], 1))[0]
