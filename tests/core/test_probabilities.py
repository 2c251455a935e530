import numpy as np
import pytest
from libsvm import svmutil as upstream
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import minimize
from support import multiclass, multilabel

import libsvm_ml as ml
from libsvm_ml._core.probabilities import fit_sigmoid


@pytest.mark.parametrize("seed", range(5))
def test_the_sigmoid_minimises_platts_loss(seed):
    rng = np.random.default_rng(seed)
    positive = rng.random(80) < 0.3
    values = rng.normal(size=80) + seed * positive
    count = positive.sum()
    target = np.where(positive, (count + 1) / (count + 2), 1 / (80 - count + 2))

    def loss(point):
        p = 1 / (1 + np.exp(point[0] * values + point[1]))
        return -(target * np.log(p) + (1 - target) * np.log(1 - p)).sum()

    assert_allclose(fit_sigmoid(values, positive), minimize(loss, [0, 0]).x, atol=1e-3)


@pytest.mark.parametrize("strategy", ["calibrated", "binary-relevance"])
def test_label_probabilities_are_calibrated(strategy):
    X, Y = multilabel(rows=1500)
    model = ml.train(X[:500], Y[:500], strategy=strategy, probability=True)
    p, truth = model.predict_proba(X[500:]).ravel(), Y[500:].ravel()
    for low in (0, 0.25, 0.5, 0.75):
        inside = (low <= p) & (p < low + 0.25)
        assert truth[inside].mean() == pytest.approx(p[inside].mean(), abs=0.07)


def test_coupled_probabilities_are_near_upstreams():
    X, y = multiclass(rows=400)
    order = np.argsort(y, kind="stable")
    theirs = upstream.svm_train(y[order], X[order], "-q -b 1")
    expected = np.array(upstream.svm_predict([], X, theirs, "-q -b 1")[2])
    p = ml.train(X, y, gamma="auto", probability=True).predict_proba(X)
    assert_allclose(p.sum(axis=1), 1)
    assert np.abs(p - expected).mean() < 0.02  # the folds differ


def test_the_seed_alone_decides_the_sigmoids():
    X, Y = multilabel()

    def probabilities(**options):
        return ml.train(X, Y, probability=True, **options).predict_proba(X)

    assert_array_equal(probabilities(n_jobs=1), probabilities(n_jobs=2))
    assert (probabilities(seed=1) != probabilities()).any()


@pytest.mark.filterwarnings("ignore:every row that knows")
def test_pairs_without_data_get_the_prior():
    X, Y = multilabel(rows=18, labels=3)
    Y[:, 0], Y[:, 1] = False, True
    p = ml.train(X, Y, probability=True).predict_proba(X)
    assert_allclose(p[:, :2], [[1 / 20, 19 / 20]] * 18)


def test_a_threshold_moves_rho_but_not_the_probabilities():
    X, Y = multilabel()
    plain, moved = (ml.train(X, Y, probability=True, threshold=t) for t in (0, -0.3))
    shift = 0.3 * (np.triu_indices(5, 1)[1] == 4)
    assert_allclose(moved.decision_values(X), plain.decision_values(X) + shift, atol=1e-12)
    assert_allclose(moved.predict_proba(X), plain.predict_proba(X), atol=1e-12)


@pytest.mark.parametrize("strategy", ["one-vs-rest", "tree"])
def test_unsound_probabilities_are_refused(strategy):
    with pytest.raises(ValueError, match="no sound probabilities"):
        ml.train(*multiclass(), strategy=strategy, probability=True)


def test_probabilities_must_be_trained():
    X, Y = multilabel()
    with pytest.raises(ValueError, match="probability=True"):
        ml.train(X, Y).predict_proba(X)
