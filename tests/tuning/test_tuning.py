import shlex

import numpy as np
import pytest
from libsvm import svmutil as upstream
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import f1_score
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import PredefinedSplit, cross_val_score
from sklearn.svm import SVC
from support import (
    STRATEGIES,
    multiclass,
    multilabel,
    problem_for,
    without_request,
    write_svm,
)

import libsvm_ml as ml


@pytest.mark.parametrize("strategy", STRATEGIES)
@pytest.mark.parametrize(
    "options", [{}, {"kernel": "linear", "per_pair": True}, {"nu": 0.3, "scale": None}]
)
def test_its_params_reproduce_its_model(strategy, options):
    X, y = problem_for(strategy)
    result = ml.tune(X, y, strategy=strategy, folds=3, **options)
    again = ml.train(X, y, **result.params)
    assert again.strategy == strategy
    assert_array_equal(again.decision_values(X), result.model.decision_values(X))


def test_scores_equal_scikit_learns_on_the_same_folds():
    X, y = multiclass(rows=90)
    folds = np.arange(90) % 3
    result = ml.tune(X, y, folds=folds, C=[0.1, 10], gamma=[0.01, 1], scale=None, tol=1e-8)
    assert len(result.table) == 4
    for row in result.table:
        svc = SVC(C=row["C"], gamma=row["gamma"], tol=1e-8)
        assert row["score"] == pytest.approx(
            cross_val_score(svc, X, y, cv=PredefinedSplit(folds)).mean()
        )
    assert result.score == max(row["score"] for row in result.table)


@pytest.mark.parametrize("units", [1e-4, 1e5])
def test_the_search_is_centred_on_the_data(units):
    X, Y = multilabel(rows=200)
    plain, stretched = (ml.tune(X * factor, Y, scale=None, folds=3) for factor in (1, units))
    assert stretched.params["gamma"] * units**2 == pytest.approx(plain.params["gamma"])
    assert stretched.score == pytest.approx(plain.score, abs=0.01)


def test_it_scales_when_one_feature_drowns_the_others():
    X, Y = multilabel(rows=400)
    X = np.column_stack([X, np.random.default_rng(5).normal(size=400) * 1e4])
    result = ml.tune(X[:200], Y[:200])
    assert result.params["scale"]
    assert ml.evaluate(result.model, X[200:], Y[200:])["micro_f1"] > 0.75


def test_it_goes_far_beyond_its_centre():
    X = np.random.default_rng(0).random((1200, 2))
    y = (X * 6).astype(int).sum(axis=1) % 2  # a chessboard needs a narrow kernel
    result = ml.tune(X[:800], y[:800], scale=None)
    assert result.params["gamma"] > 8 / (2 * X.var(axis=0).sum())
    assert (result.model.predict(X[800:]) == y[800:]).mean() > 0.85


def rare_labels():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1400, 6))
    return X, X + rng.normal(size=X.shape) > np.linspace(1.3, 2.3, 6)


@pytest.mark.parametrize("average", ["micro", "macro"])
def test_thresholds_help_on_new_rows_and_stock_libsvm_sees_them(average):
    X, Y = rare_labels()
    result = ml.tune(X[:400], Y[:400], metric=f"{average}_f1", C=1, gamma=0.1, scale=None)
    plain = ml.train(X[:400], Y[:400], gamma=0.1)
    scores = [f1_score(Y[400:], m.predict(X[400:]), average=average) for m in (plain, result.model)]
    assert scores[1] > scores[0] + 0.1
    assert [row["strategy"] for row in result.table] == ["binary-relevance", "calibrated"]
    assert np.ndim(result.params["threshold"]) == (average == "macro")
    result.model.save("model")
    stock = upstream.svm_predict([], X[:9], upstream.svm_load_model("model"), "-q")[2]
    assert_allclose(stock, result.model.decision_values(X[:9]), atol=1e-9)


@pytest.mark.parametrize("metric", ["hamming_loss", "ranking_loss", "precision_at_2", "macro_auc"])
def test_losses_are_minimised_and_gains_maximised(metric):
    result = ml.tune(
        *multilabel(),
        metric=metric,
        strategy="binary-relevance",
        scale=None,
        C=[0.01, 1, 100],
        gamma=0.1,
    )
    best = min if metric.endswith("loss") else max
    assert result.score == pytest.approx(best(row["score"] for row in result.table))


def test_each_pair_takes_its_own_cost_unless_it_is_small():
    X, y = multiclass(rows=90, labels=(0, 1, 2))
    keep = (y < 2) & (np.arange(90) > 0) | (np.arange(90) < 12)
    X, y = X[keep][6:], y[keep][6:]
    own, low, high = (
        ml.train(X, y, **options).decision_values(X)
        for options in ({"C": 1e-4, "pair_C": [1]}, {"C": 1e-4}, {"C": 1})
    )
    assert 0 < (y == 2).sum() < 10
    assert_allclose(own[:, 0], high[:, 0])
    assert_allclose(own[:, 1:], low[:, 1:])


def test_a_precomputed_kernel_has_only_c_to_tune():
    X, y = multiclass()
    result = ml.tune(rbf_kernel(X), y, kernel="precomputed")
    assert "gamma" not in result.params
    assert result.score > 0.7


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"metric": "f1"}, "unknown metric"),
        ({"metric": "accuracy"}, "single-label"),
        ({"metric": "micro_f1", "strategy": "pairwise"}, "only ranks"),
        ({"C": []}, "at least one"),
        ({"gamma": [1, -1]}, "gamma"),
        ({"costs": [1]}, "unknown option"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(ValueError, match=message):
        ml.tune(*multilabel(), **options)


def test_gamma_may_be_a_word_as_in_train():
    X, Y = multilabel()
    result = ml.tune(X * 9, Y, gamma="scale", scale=None, C=2, threshold=0, strategy="calibrated")
    assert_array_equal(result.model.scores(X), ml.train(X * 9, Y, gamma="scale", C=2).scores(X))


@pytest.mark.parametrize("unit", [1e-40, 1e40])
def test_the_unit_of_the_features_does_not_matter(unit):
    X, Y = multilabel()
    assert ml.tune(X * unit, Y).score == pytest.approx(ml.tune(X, Y).score, abs=0.01)


def test_binary_relevance_is_returned_only_where_it_scores_better():
    for seed in range(6):
        result = ml.tune(*multilabel(seed, rows=120, labels=6))
        calibrated = max(row["score"] for row in result.table if row["strategy"] == "calibrated")
        assert result.params["strategy"] == "calibrated" or result.score > calibrated


def test_the_squared_hinge_finds_a_weak_signal(cli):
    """No row's chance reaches a half, so the hinge's function is flat."""
    rng = np.random.default_rng(0)
    X = rng.random((900, 3)).round(2)
    Y = rng.random((900, 3)) < 0.45 * X**2
    assert ml.tune(X, Y).score > ml.tune(X, Y, loss="hinge").score + 0.03
    line = cli("tune", write_svm("data", X, Y), "tuned").splitlines()[-1]
    cli(*shlex.split(line)[1:-1], "again")
    assert without_request("again") == without_request("tuned")
