"""The squared hinge equals upstream's hard margin on a kernel with a ridge, and LinearSVC."""

import itertools
import logging

import numpy as np
import pytest
from libsvm import svmutil as upstream
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.metrics.pairwise import pairwise_kernels
from sklearn.svm import LinearSVC
from support import KERNELS, MULTILABEL, STRATEGIES, multiclass, multilabel, write_svm

import libsvm_ml as ml
from libsvm_ml._core.kernels import blocks
from libsvm_ml.estimators import MulticlassSVC, MultilabelSVC

SQUARED = {"loss": "squared_hinge", "tol": 1e-7, "gamma": 0.2, "C": 2}
ROWS = 330


@pytest.fixture(params=["whole", "in blocks"])
def path(request, monkeypatch, caplog):
    """Give the options that lead to one way of solving, and check afterwards that it was taken."""
    caplog.set_level(logging.DEBUG, "libsvm_ml.blocks")
    in_blocks = request.param == "in blocks"
    if in_blocks:
        monkeypatch.setattr(blocks, "_FEWEST_BLOCK_ROWS", 40)
    yield {"memory_mb": 0.2} if in_blocks else {}
    lines = [record.getMessage() for record in caplog.get_records("call")]
    assert any(line.startswith("round on") for line in lines) == in_blocks
    assert not any("at once" in line for line in lines)


def by_upstream(K, sides, costs):
    """Give one subproblem's values on all rows. A row whose side or cost is 0 takes no part."""
    rows = np.flatnonzero(sides * costs)
    table = K[np.ix_(rows, rows)] + np.diag(0.5 / costs[rows])
    numbered = np.column_stack([np.arange(1, len(rows) + 1), table]).tolist()
    problem = upstream.svm_problem(sides[rows].tolist(), numbered, isKernel=True)
    model = upstream.svm_train(problem, "-q -t 4 -c 1e9 -e 1e-8")
    vectors, coef = rows[np.array(model.get_sv_indices()) - 1], np.ravel(model.get_sv_coef())
    return model.get_labels()[0] * (K[:, vectors] @ coef - model.rho[0])


def expected_pairs(K, Y, strategy, costs, label_weights):
    k, signs = Y.shape[1], np.where(Y, 1, -1)

    def duel(sides, i, j):
        return by_upstream(K, sides, costs * np.where(sides > 0, *label_weights[[i, j]]))

    for i, j in itertools.combinations(range(k + (strategy in MULTILABEL[1:])), 2):
        if strategy == "one-vs-rest":
            yield duel(signs[:, i], i, k) - duel(signs[:, j], j, k)
        elif strategy == "tree":
            yield duel(signs[:, i] * Y[:, i:].any(axis=1), i, k)
        elif j == k:
            yield duel(signs[:, i], i, k)
        elif strategy == "binary-relevance":
            yield np.zeros(len(Y))
        else:
            yield duel((signs[:, i] - signs[:, j]) // 2, i, j)


@pytest.mark.parametrize("is_weighted", [False, True])
@pytest.mark.parametrize("strategy", STRATEGIES)
def test_every_strategy_equals_upstream(strategy, is_weighted, path):
    if strategy in MULTILABEL[1:]:
        X, y = multilabel(rows=ROWS, labels=3)
    else:
        X, y = multiclass(rows=ROWS, labels=(0, 1, 2))
    weights, by_label = np.ones(ROWS), {}
    if is_weighted:
        weights = np.random.default_rng(0).lognormal(0, 2, ROWS) * (np.arange(ROWS) % 11 > 0)
        # The weight of "the rest" is the mean of its classes', so only duels are worked out here.
        by_label = {0: 3.7, 2: 0.4} if strategy in MULTILABEL else {}
    options = SQUARED | path | {"sample_weight": weights, "class_weight": by_label}
    model = ml.train(X, y, strategy=strategy, **options)
    Y = y if y.ndim == 2 else y[:, None] == np.array(model.labels)
    label_weights = np.array([by_label.get(label, 1.0) for label in (*model.labels, "virtual")])
    K = pairwise_kernels(X, metric="rbf", gamma=0.2)
    expected = np.column_stack(list(expected_pairs(K, Y, strategy, 2 * weights, label_weights)))
    assert_allclose(model.decision_values(X), expected, atol=2e-4)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("kernel", [*KERNELS, "precomputed"])
def test_every_kernel_equals_upstream(kernel, form):
    X, Y = multilabel(labels=1)
    shape = {"gamma": 0.02, "coef0": 0.1, "degree": 3}
    name = "rbf" if kernel == "precomputed" else kernel
    K = pairwise_kernels(X, metric=name, filter_params=True, **shape)
    X = form(K if kernel == "precomputed" else X)
    model = ml.train(X, Y, kernel=kernel, **SQUARED | shape)
    expected = by_upstream(K, np.where(Y[:, 0], 1, -1), np.full(len(Y), 2.0))
    assert_allclose(model.decision_values(X)[:, 0], expected, atol=1e-4)


def test_the_linear_kernel_equals_linear_svc(path):
    X, Y = multilabel(rows=ROWS)
    weights = np.random.default_rng(1).uniform(0.1, 5, ROWS)
    options = SQUARED | path | {"kernel": "linear", "C": 0.1, "sample_weight": weights}
    ours = ml.train(X, Y, strategy="binary-relevance", **options).margins(X)
    for values, y in zip(ours.T, Y.T, strict=True):
        peer = LinearSVC(C=0.1, dual=False, intercept_scaling=1000, tol=1e-14, max_iter=10**5)
        assert_allclose(values, peer.fit(X, y, weights).decision_function(X), atol=1e-3)


def test_unknown_labels_and_weights_far_apart(path):
    X, Y = multilabel(rows=ROWS, labels=2)
    is_unknown = np.random.default_rng(2).random(Y.shape) < 0.2
    weights = np.resize([1e-12, 1, 1, 20, 0.3], ROWS)
    options = SQUARED | path | {"sample_weight": weights, "strategy": "binary-relevance"}
    options["tol"] = 1e-4
    with pytest.warns(UserWarning, match="unknown"):
        values = ml.train(X, np.ma.array(Y, mask=is_unknown), **options).margins(X)
    K = pairwise_kernels(X, metric="rbf", gamma=0.2)
    for at, sides in enumerate(np.where(Y, 1, -1).T * ~is_unknown.T):
        assert_allclose(values[:, at], by_upstream(K, sides, 2 * weights), atol=1e-3)


@pytest.mark.parametrize(
    "options", [{}, {"class_weight": "balanced"}, {"probability": True}, {"pair_C": [0.05, 50]}]
)
def test_folds_that_share_a_kernel_equal_separate_fits(options, path):
    X, Y = multilabel(rows=ROWS, labels=2)
    folds, options = np.arange(ROWS) % 2, SQUARED | options | {"strategy": "binary-relevance"}
    shared = ml.cross_predict(X, Y, folds=folds, **options | path)
    for fold in range(2):
        model = ml.train(X, Y, sample_weight=folds != fold, **options)
        assert_allclose(shared.margins[folds == fold], model.margins(X[folds == fold]), atol=2e-4)
        if "probability" in options:
            expected = model.predict_proba(X[folds == fold])
            assert_allclose(shared.probabilities[folds == fold], expected, atol=2e-4)


def test_the_rounds_after_an_audit_count_as_progress(monkeypatch):
    """The audit finds errors of single precision that take many rounds to work off."""
    monkeypatch.setattr(blocks, "_FEWEST_BLOCK_ROWS", 40)
    X, Y = multilabel(rows=200, labels=1)
    options = SQUARED | {"C": 50, "tol": 1e-10, "strategy": "binary-relevance"}
    values = ml.train(X, Y, memory_mb=0.2, **options).margins(X)[:, 0]
    K = pairwise_kernels(X, metric="rbf", gamma=0.2)
    assert_allclose(values, by_upstream(K, 2 * Y[:, 0] - 1, np.full(200, 50)), atol=1e-4)


@pytest.mark.parametrize("width", [4, 200])
def test_blocks_equal_a_whole_solve_for_a_rare_label(width, monkeypatch, caplog):
    caplog.set_level(logging.DEBUG, "libsvm_ml.blocks")
    X = np.random.default_rng(0).normal(size=(2500, width))
    Y, options = X[:, :1] + X[:, 1:2] * X[:, 2:3] > 4, SQUARED | {"gamma": 1 / width, "tol": 1e-5}
    monkeypatch.setattr(blocks, "_RIDGE_KEPT_ROWS", 1000)
    in_blocks = ml.train(X, Y, memory_mb=30, **options).decision_values(X)
    assert "round on" in caplog.text
    caplog.clear()
    assert_allclose(in_blocks, ml.train(X, Y, **options).decision_values(X), atol=1e-4)
    assert not caplog.text


def test_every_face_gives_the_same_model_and_the_file_remembers(cli):
    X, y = multiclass(labels=(1, 2))
    model = ml.train(X, y, **SQUARED)
    flags = "--loss", "squared_hinge", "-c", 2, "-g", 0.2, "-e", 1e-7
    cli("train", *flags, write_svm("rows.svm", X, y), "model")
    loaded = ml.load_model("model")
    assert loaded.params["loss"] == "squared_hinge"
    order = [loaded.labels.index(label) for label in model.labels]
    assert_allclose(loaded.margins(X)[:, order], model.margins(X), atol=1e-5)
    values = upstream.svm_predict([], X.tolist(), upstream.svm_load_model("model"), "-q")[2]
    assert_allclose(values, loaded.decision_values(X), atol=1e-9)
    estimator = MulticlassSVC(**SQUARED).fit(X, y)
    assert_allclose(estimator.model_.margins(X), model.margins(X), atol=1e-9)
    X, Y = multilabel()
    expected = ml.train(X, Y, **SQUARED).margins(X)
    assert_allclose(MultilabelSVC(**SQUARED).fit(X, Y).decision_function(X), expected, atol=1e-9)


def test_what_has_no_solution_is_refused(cli):
    X, y = multiclass()
    with pytest.raises(ValueError, match="nu-SVC has no squared hinge"):
        ml.train(X, y, loss="squared_hinge", nu=0.3)
    words = "train", "--loss", "squared_hinge", write_svm("rows.svm", X, y)
    assert "nu-SVC has no squared hinge" in cli(*words, "-s", 1, fails=True)
    assert "--loss applies to classification" in cli(*words, "-s", 3, fails=True)
    with pytest.raises(ValueError, match="positive definite"):
        ml.train(X, y, loss="squared_hinge", kernel="sigmoid", gamma=5, C=100)
