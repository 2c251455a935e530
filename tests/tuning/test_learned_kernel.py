"""The kernel that `tune` learns, and the one pipeline that serves data of every kind and size."""

import json
import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.spatial.distance import pdist
from sklearn.kernel_ridge import KernelRidge
from sklearn.svm import SVC
from support import dense, multiclass, multilabel, read_text, run, write, write_svm

import libsvm_ml as ml
from libsvm_ml._data.problem import Recipe, as_problem
from libsvm_ml._tuning import grid
from libsvm_ml._tuning.learning import Learner
from libsvm_ml.estimators import TunedSVC

KERNEL = np.array([-0.3, -1, 0.5, -0.2, 0.3, -0.4, 0.1, 0.2])


def said_by(function, *given, **options):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        result = function(*given, **options)
    return result, " ".join(str(each.message) for each in caught)


def learner_of(X, y):
    return Learner(as_problem(X, y), Recipe(scale=None), np.arange(len(y)) // 10, len(y))


def test_the_loss_is_that_of_kernel_ridge_regression_on_left_out_clumps():
    X, Y = multilabel(features=4)
    rows, shares = np.arange(60), (Y.sum(axis=0) + 0.5) / 61
    loss = learner_of(X, Y)._loss_and_slope(KERNEL, rows, np.ones(60, np.float32), True)[0]
    gamma, ridge, sharpness = np.exp(KERNEL[:3])
    Z, logits = X * np.exp(KERNEL[4:]), np.zeros(Y.shape)
    peer = KernelRidge(alpha=ridge, kernel="rbf", gamma=gamma / 2 / X.var(axis=0).sum())
    for is_out in rows // 10 == np.arange(6)[:, None]:
        logits[is_out] = peer.fit(Z[~is_out], 2 * (Y - shares)[~is_out]).predict(Z[is_out])
    logits = sharpness * logits + np.log(shares / (1 - shares)) + KERNEL[3]
    assert loss == pytest.approx(np.logaddexp(0, np.where(Y, -logits, logits)).sum() / 60, rel=1e-4)


@pytest.mark.filterwarnings("ignore:y. .* label cells are unknown")
@pytest.mark.parametrize("kind", ["classes", "labels", "unknown", "sparse"])
def test_the_slope_equals_finite_differences(kind):
    rng = np.random.default_rng(0)
    X, y = multiclass(rows=60) if kind == "classes" else multilabel(features=4)
    if kind == "unknown":
        y = np.ma.array(y, mask=rng.random(y.shape) < 0.3)
    if kind == "sparse":
        X = sparse.csr_array(X * (rng.random(X.shape) < 0.07))
    learner, weights = learner_of(X, y), rng.uniform(0.3, 2, 60).astype(np.float32)

    def at(kernel):
        return learner._loss_and_slope(kernel, np.arange(60), weights, True)

    differences = [
        (at(KERNEL + step)[0] - at(KERNEL - step)[0]) / 0.04 for step in 0.02 * np.eye(8)
    ]
    assert_allclose(at(KERNEL)[1], differences, atol=1e-3, rtol=0.02)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_a_blend_has_the_mean_squared_distances_of_robust_and_ramps(form):
    rng = np.random.default_rng(0)
    X = np.column_stack(
        [rng.lognormal(size=50), rng.integers(2, size=50), rng.integers(4, size=50)]
    )
    X = form(np.column_stack([X, np.ones(50), rng.normal(size=50) * (rng.random(50) < 0.4)]))
    models = [ml.train(X, np.arange(50) % 2, scale=each) for each in ("blend", "robust", "ramps")]
    keeps_flags = X * np.array([1.5, 1, 1.5, 1.5, 1.5])
    blend, robust, ramps = (pdist(dense(each.transform(keeps_flags))) ** 2 for each in models)
    assert_allclose(blend, (robust + ramps) / 2, atol=1e-9)
    models[0].save("model")
    assert_allclose(ml.load_model("model").margins(X), models[0].margins(X), atol=1e-12)


@pytest.mark.parametrize(
    ("options", "loss"),
    [
        ({}, "squared_hinge"),
        ({"gamma": [0.1, 1]}, "squared_hinge"),
        ({"kernel": "linear"}, "squared_hinge"),
        ({"C": 1, "loss": "squared_hinge"}, "squared_hinge"),
        ({"C": [1, 4]}, "hinge"),
        ({"nu": [0.2, 0.3]}, "hinge"),
        ({"loss": "hinge"}, "hinge"),
        ({"kernel": "sigmoid"}, "hinge"),
    ],
)
def test_which_loss_it_takes(options, loss):
    assert ml.tune(*multiclass(), **options).model.params["loss"] == loss


@pytest.mark.parametrize("rows", [8000, 8001])
def test_no_size_loses_a_difference_of_correlated_features(rows):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows + 2000, 1)) + 0.03 * rng.normal(size=(rows + 2000, 6))
    y = np.digitize(X[:, 0] - X[:, 1], [-0.047, 0.047])
    best = ml.tune(X[:rows], y[:rows])
    assert np.mean(best.model.predict(X[rows:]) == y[rows:]) > 0.97


def test_noise_in_groups_is_called_noise():
    warned = 0
    for seed in range(10):
        rng, groups = np.random.default_rng(seed), np.repeat(np.arange(30), 20)
        X = rng.normal(size=(30, 5))[groups] + 0.2 * rng.normal(size=(600, 5))
        said = said_by(ml.tune, X, rng.integers(2, size=30)[groups], groups=groups, scale=None)[1]
        warned += "no better than the baseline" in said
    assert warned >= 9


def test_a_rare_class_at_the_end_of_a_sorted_file_is_learned():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"amount": np.sort(rng.lognormal(size=1000)), "age": rng.random(1000)})
    y = np.where(np.arange(1000) >= 940, "fraud", "fine")
    assert ml.tune(frame, y).score > 0.9
    assert ml.tune(frame, y, min_precision=0.8).score > 0.9


def test_fingerprints_are_no_worse_than_untuned(public):
    train = ml.read_dataset(public / "data/libsvm/sider_train.svm")
    test = ml.read_dataset(public / "data/libsvm/sider_test.svm", like=train)
    best = ml.tune(train, metric="macro_auc")
    assert "binary-relevance" in [row["strategy"] for row in best.table]
    assert best.params["scale"] in (None, "l2")
    tuned, plain = (ml.evaluate(each, test)["macro_auc"] for each in (best.model, ml.train(train)))
    assert tuned >= plain


@pytest.mark.parametrize(
    ("options", "has_duels"),
    [({}, False), ({"metric": "ranking_loss"}, True), ({"strategy": "calibrated"}, True)],
)
def test_many_labels_get_duels_only_where_they_count(options, has_duels):
    table = ml.tune(*multilabel(labels=61), folds=2, **options).table
    assert any(row["strategy"] == "calibrated" for row in table) == has_duels


def test_tens_of_thousands_of_duels_are_announced():
    for labels, line in ((200, ""), (201, "calibrated trains 20,100 duels")):
        said = said_by(ml.train, *multilabel(rows=12, labels=labels))[1]
        assert said.startswith(line) and ("binary-relevance" in said) == bool(line)


def test_a_climb_that_always_gains_ends(monkeypatch):
    monkeypatch.setattr(grid.Trial, "beats", lambda *_: True)
    assert len(ml.tune(*multiclass(), loss="hinge", scale=None).table) == 1 + grid._MOST_MOVES


def test_the_estimator_takes_shuffle():
    X, y = multiclass()
    for shuffle in (True, False):
        assert (
            TunedSVC(shuffle=shuffle).fit(X, y).best_score_ == ml.tune(X, y, shuffle=shuffle).score
        )


@pytest.mark.filterwarnings("ignore:in . subproblem.* median weight")
def test_recency_weights_are_level_with_svc():
    rng, scores = np.random.default_rng(0), []
    for _ in range(3):
        X, angle = rng.normal(size=(6000, 4)), np.arange(6000).clip(max=3000) / 300
        y = X[:, 0] * np.cos(angle) + X[:, 1] * np.sin(angle) + 0.3 * rng.normal(size=6000) > 0
        old, weights = (X[:3000], y[:3000] * 1), 0.5 ** (np.arange(3000)[::-1] / 75)
        models = [SVC().fit(*old, weights), ml.train(*old, sample_weight=weights)]
        models.append(ml.tune(*old, sample_weight=weights).model)
        scores.append([np.mean(each.predict(X[3000:]) == y[3000:]) for each in models])
    peer, hinge, tuned = np.mean(scores, axis=0)
    assert min(hinge, tuned) > peer - 0.007


def test_the_thorough_list_is_longer():
    X, y = multiclass()
    quick, usual, thorough = (ml.tune(X, y, thorough=each).table for each in (False, None, True))
    assert len(quick) < len(usual) < len(thorough)
    assert {"steps", "l2", "blend"} <= {row["scale"] for row in thorough}
    assert not any(row.get("column_weights") for row in quick)


@pytest.mark.usefixtures("stock_tools")
def test_stock_tools_serve_a_tuned_model_of_libsvm_text(cli):
    X, y = multiclass(rows=200)
    write_svm("rows", X * [1, 1000, 0.01, 1], y)
    params = json.loads(cli("tune", "--json", "rows", "model"))["params"]
    assert (params["scale"], params["column_weights"]) == ("standard", None)
    write("scaled", run("svm-scale", "-r", "model.range", "rows"))
    run("svm-predict", "scaled", "model", "stock")
    cli("predict", "rows", "model", "ours")
    assert read_text("stock") == read_text("ours")
