"""The scalings that svm-scale cannot do, and the model's own least number of labels."""

import pickle
import shlex
from pathlib import Path

import numpy as np
import pytest
from libsvm import svmutil as upstream
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.preprocessing import normalize
from sklearn.svm import SVC
from support import KERNELS, dense, multilabel, without_request, write_svm

import libsvm_ml as ml
from libsvm_ml import svmutil
from libsvm_ml.estimators import TunedSVC


def skewed(rows=64):
    X, Y = multilabel(rows=rows)
    return np.column_stack([np.exp(3 * X[:, :2]), X[:, 2] - 9, X[:, 3].round(), X[:, 4] > 0]), Y


def test_steps_by_hand():
    X = np.array([[-1, 0, 5, 0], [0, 1, 5, 0], [3, 1, 5, 0]])
    model = ml.train(X, [0, 1, 1], scale="steps")
    assert model.transform(X).tolist() == [[1, 0, 0, 0], [0, 0, 1, 0], [0, 1, 1, 0]]
    assert model.transform([[-99, 1, 7, 1]]).tolist() == [[1, 0, 1, 1]]


def test_steps_give_a_laplacian_kernel_on_ranks():
    X, Y = skewed()
    bins = np.column_stack([np.argsort(np.argsort(X[:, :3], axis=0), axis=0) // 8, X[:, 3:]])
    bins[:, 3] = np.unique(X[:, 3], return_inverse=True)[1]
    K = np.exp(-0.1 * np.abs(bins[:, None] - bins).sum(axis=2))
    model = ml.train(X, Y[:, :1], scale="steps", gamma=0.1, tol=1e-8, strategy="binary-relevance")
    svc = SVC(kernel="precomputed", tol=1e-8).fit(K, Y[:, 0])
    assert_allclose(model.scores(X)[:, 0], svc.decision_function(K), atol=1e-5)


def test_flags_stay_as_they_are_and_sparse_rows_stay_sparse():
    X = sparse.csr_array(np.random.default_rng(0).random((40, 90)) < 0.02) * 1.0
    assert (ml.train(X, np.arange(40) % 2, scale="steps").transform(X) != X).nnz == 0
    X.data = np.random.default_rng(0).normal(size=X.nnz)
    assert ml.train(X, np.arange(40) % 2, scale="steps").transform(X).nnz <= 7 * X.nnz


def test_l2_equals_scikit_learns():
    X, Y = multilabel()
    X[0] = 0
    assert_allclose(ml.train(X, Y, scale="l2").transform(X), normalize(X))


@pytest.mark.parametrize("scale", ["steps", "l2"])
@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_stock_libsvm_gives_our_values_on_transformed_rows(scale, kernel, form):
    X, Y = skewed()
    options = {"kernel": kernel, "gamma": "scale", "tol": 1e-9}
    trained = ml.train(form(X[:40]), Y[:40], scale=scale, **options)
    trained.save("model")
    assert not Path("model.range").exists()
    model, stock = ml.load_model("model"), upstream.svm_load_model("model")
    rows = model.transform(form(X))
    expected = ml.train(dense(rows)[:40], Y[:40], **options).decision_values(dense(rows))
    for values in (
        upstream.svm_predict([], rows, stock, "-q")[2],
        trained.decision_values(form(X)),
        model.decision_values(X),
    ):
        assert_allclose(values, expected, atol=1e-5)


@pytest.mark.parametrize("scale", ["steps", "l2"])
@pytest.mark.parametrize("strategy", ["calibrated", "tree"])
def test_folds_and_weights(scale, strategy):
    X, Y = skewed()
    y, folds, counts = (
        Y if strategy == "calibrated" else Y[:, :3].argmax(axis=1),
        np.arange(64) % 2,
        np.arange(64) % 3,
    )
    options = {"scale": scale, "strategy": strategy, "tol": 1e-9}
    scores = ml.cross_predict(X, y, folds=folds, sample_weight=counts, **options).scores
    model = ml.train(
        X[1::2].repeat(counts[1::2], axis=0), y[1::2].repeat(counts[1::2], axis=0), **options
    )
    assert_allclose(scores[::2], model.scores(X[::2])[:, np.argsort(model.labels)], atol=1e-5)


def test_a_models_own_min_labels_holds_until_predict_is_told(cli):
    X, Y = multilabel()
    plain = ml.train(X, Y)
    ml.train(X, Y, min_labels=1).save("model")
    model = pickle.loads(pickle.dumps(ml.load_model("model")))
    assert not plain.predict(X).any(axis=1).all()
    assert_array_equal(model.predict(X), plain.predict(X, min_labels=1))
    assert_array_equal(model.predict(X, min_labels=0), plain.predict(X))
    assert ml.evaluate(model, X, Y) == ml.evaluate(plain, X, Y, min_labels=1)
    assert all(svmutil.svm_predict([], X, model, "-q")[0])
    assert ml.cross_predict(X, Y, min_labels=1).predicted.any(axis=1).all()
    write_svm("data", X, Y)
    assert "" not in cli("predict", "data", "model", "-").splitlines()
    assert "" in cli("predict", "--min-labels", 0, "data", "model", "-").splitlines()


def test_only_a_thorough_search_finds_them(cli):
    X, Y = skewed(rows=200)
    plain, thorough = ml.tune(X, Y, folds=3), ml.tune(X, Y, folds=3, thorough=True)
    assert {row["scale"] for row in plain.table} <= {None, "standard", "robust", "blend"}
    assert thorough.params["scale"] in ("steps", "blend", "robust")
    assert thorough.score > ml.tune(X, Y, folds=3, scale="standard").score + 0.01
    assert_array_equal(ml.train(X, Y, **thorough.params).predict(X), thorough.model.predict(X))
    assert_array_equal(
        TunedSVC(folds=3, thorough=True).fit(X, Y).predict(X), thorough.model.predict(X)
    )
    line = cli(
        "tune", "--thorough", "-v", 3, "--plot", "map.png", write_svm("data", X, Y), "tuned"
    ).splitlines()[-1]
    cli(*shlex.split(line)[1:-1], "again")
    assert without_request("again") == without_request("tuned")


@pytest.mark.parametrize("scale", ["robust", "ramps"])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
def test_robust_and_ramps_by_their_formulas(scale, form):
    rng = np.random.default_rng(0)
    x, flags = rng.lognormal(size=201) - 1, rng.integers(2, size=201)
    x[0] = 1e9
    if scale == "robust":
        low, median, high = np.quantile(x, [0.25, 0.5, 0.75])
        z = (x - median) / ((high - low) / 1.35)
        expected = (z / np.sqrt(1 + (z / 3) ** 2))[:, None]
    else:
        knots = np.quantile(x, np.linspace(0, 1, 9))
        expected = np.clip((x[:, None] - knots[:-1]) / np.diff(knots), 0, 1)
    expected = np.column_stack([expected / np.sqrt(expected.var(axis=0).sum()), flags])
    X = form(np.column_stack([x, flags]))
    model = ml.train(X, x > 0, scale=scale)
    model.save("model")
    for each in (model, ml.load_model("model")):
        features = dense(each.transform(X))
        assert_allclose(features - features[0], expected - expected[0], atol=1e-9)
        assert not dense(each.transform(form(np.zeros((1, 2))))).any()
    assert np.mean(model.predict(X) == (x > 0)) > 0.95
