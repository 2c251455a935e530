"""Seeded problems, and the method written as plainly as possible over upstream."""

import ctypes.util
import importlib
import itertools
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from libsvm import svmutil as upstream
from scipy import sparse

import libsvm_ml as ml

ROOT = Path(__file__).parent.parent
CASES = ROOT / "tests/cases"
MULTILABEL = ("pairwise", "calibrated", "binary-relevance")
STRATEGIES = (*MULTILABEL, "one-vs-rest", "tree")
KERNELS = ("linear", "poly", "rbf", "sigmoid")
IS_WINE = sys.platform == "win32" and hasattr(ctypes.WinDLL("ntdll"), "wine_get_version")


def polars():
    if IS_WINE and ctypes.util.find_library("bcryptprimitives") is None:
        pytest.skip("this Wine has no bcryptprimitives.dll, which Polars needs")
    return importlib.import_module("polars")


def need_a_cluster():
    if IS_WINE:
        pytest.skip("Wine has no coarse clock, for whose tick Dask's scheduler waits forever")


def windows_lacks(feature):
    return pytest.mark.skipif(sys.platform == "win32", reason=f"Windows has no {feature}")


def dense(X):
    return X.toarray() if sparse.issparse(X) else np.asarray(X)


def multilabel(seed=0, rows=60, features=5, labels=4):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, features))
    Y = X @ rng.normal(size=(features, labels)) + rng.normal(size=(rows, labels)) > 0.5
    return X, Y


def awkward(seed):
    """Rows without labels, and labels that are absent, constant, twins, or implied."""
    X, Y = multilabel(seed, rows=40, labels=3)
    extras = [np.zeros(40, bool), np.ones(40, bool), Y[:, 0], Y[:, 1] & Y[:, 2], np.zeros(40, bool)]
    rng = np.random.default_rng(seed)
    Y = np.column_stack([Y, *(extra for extra in extras if rng.random() < 0.7)])
    return X, Y[:, rng.permutation(Y.shape[1])]


def multiclass(seed=0, rows=80, features=4, labels=(7, 2, 5, 3)):
    rng = np.random.default_rng(seed)
    codes = rng.permutation(np.arange(rows) % len(labels))
    X = 1.5 * rng.normal(size=(len(labels), features))[codes] + rng.normal(size=(rows, features))
    return X, np.array(labels)[codes]


def problem_for(strategy, seed=0):
    return multilabel(seed) if strategy in MULTILABEL else multiclass(seed)


def binary_values(X, positive, negative, test, options):
    """One subproblem's decision values, by upstream."""
    if not (positive.any() and negative.any()):
        return np.full(len(test), float(positive.any()) - float(negative.any()))
    rows = positive | negative
    model = upstream.svm_train(np.where(positive[rows], 1, -1), X[rows].tolist(), "-q " + options)
    return np.ravel(upstream.svm_predict([], test.tolist(), model, "-q")[2])


def plain_loop(X, Y, test, strategy, options, weights=None):
    """Rows x pairs, from one svm_train for each pair."""
    k = Y.shape[1]
    weights = weights or [1] * (k + 1)
    columns = []
    for i, j in itertools.combinations(range(k + (strategy != "pairwise")), 2):
        positive, negative = (
            (Y[:, i], ~Y[:, i]) if j == k else (Y[:, i] & ~Y[:, j], Y[:, j] & ~Y[:, i])
        )
        if j < k and strategy == "binary-relevance":
            positive = negative = np.zeros(len(Y), dtype=bool)
        flags = f"{options} -w1 {weights[i]} -w-1 {weights[j]}"
        columns.append(binary_values(X, positive, negative, test, flags))
    return np.column_stack(columns)


def plain_votes(values, classes):
    votes = np.zeros((len(values), classes))
    for column, (i, j) in zip(values.T, itertools.combinations(range(classes), 2), strict=True):
        votes[:, i] += (column > 0) + (column == 0) / 2
        votes[:, j] += (column < 0) + (column == 0) / 2
    return votes


def label_sets(chosen, labels):
    return [{labels[at] for at in np.flatnonzero(row)} for row in chosen]


def contents(path, **options):
    data = ml.read_dataset(path, **options)
    return dense(data.X).tolist(), label_sets(data.Y, data.labels)


def write(name, text):
    Path(name).write_bytes(text.encode() if isinstance(text, str) else text)
    return name


def write_svm(name, X, y):
    """`y` holds a label for each row, or is a boolean matrix whose labels count from 1."""
    heads = [",".join(map(str, np.flatnonzero(r) + 1)) if np.ndim(r) else str(r) for r in y]
    rows = (" ".join(f"{j}:{v!r}" for j, v in enumerate(row, 1) if v) for row in X.tolist())
    return write(name, "".join(f"{head} {row}\n" for head, row in zip(heads, rows, strict=True)))


def read_text(name):
    return Path(name).read_text(encoding="utf-8")


def without_request(name):
    """A model file, less the record of what `tune` was asked for."""
    return re.sub(r',"(asked|checksum)":.*', "", read_text(name))


def run(*words, **keywords):
    done = subprocess.run(list(map(str, words)), capture_output=True, text=True, **keywords)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def run_python(code, **keywords):
    return run(sys.executable, "-c", code, **keywords)
