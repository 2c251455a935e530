"""A Dataset means one thing to every function, and every face trains one model."""

import pickle
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import f1_score
from support import multiclass, multilabel, run_python

import libsvm_ml as ml
from libsvm_ml.estimators import MultilabelSVC, TunedSVC

pytestmark = pytest.mark.filterwarnings("ignore:.*missing value")


def table(gaps=True):
    X, Y = multilabel(labels=3)
    frame = pd.DataFrame(X, columns=list("abcde")).assign(p=Y[:, 0], q=Y[:, 1], r=Y[:, 2])
    frame["e"] = np.where(X[:, 4] > 0, "up", "down")
    frame.loc[::7, "a"] = np.nan if gaps else 0
    return frame


@pytest.mark.parametrize("gaps", [False, True])
@pytest.mark.parametrize("how", ["in place", "set", "replace", "pickled"])
def test_an_edited_x_is_what_every_function_uses(gaps, how):
    data = ml.read_dataset(table(gaps), labels=-3)
    X = data.X * [3, 0, 1, 1, 2]
    if how == "set":
        data.X = X.copy()
    elif how == "replace":
        data = replace(data, X=X.copy())
    else:
        data.X[:] = X
    data = pickle.loads(pickle.dumps(data)) if how == "pickled" else data
    weights = 1 + np.arange(60) % 3
    assert ml.cross_validate(data) == ml.cross_validate(X, data.Y)
    assert_array_equal(
        ml.train(data, sample_weight=weights).scores(data),
        ml.train(X, data.Y, sample_weight=weights).scores(X),
    )
    assert_array_equal(data[5:9].X, X[5:9])


def test_some_rows_are_those_rows_read_alone():
    part, alone = ml.read_dataset(table(), labels=-3)[:30], ml.read_dataset(table()[:30], labels=-3)
    assert_array_equal(part.X, alone.X)
    assert_array_equal(ml.train(part).scores(table()), ml.train(alone).scores(table()))


def test_test_rows_get_the_models_stand_ins():
    data = ml.read_dataset(table(), labels=-3)
    model = ml.train(data[:30], scale=None)
    assert model.transform(data[30:])[5, 0] == pytest.approx(table()["a"][:30].mean())
    assert_array_equal(ml.read_dataset(table(), like=model)[30:].X, model.transform(data[30:]))


def test_an_estimators_saved_model_keeps_min_labels():
    X, Y = multilabel()
    estimator = MultilabelSVC(min_labels=1).fit(X, Y)
    estimator.model_.save("model")
    assert not ml.train(X, Y).predict(X).any(axis=1).all()
    assert_array_equal(ml.load_model("model").predict(X), estimator.predict(X))


def test_an_estimator_trains_what_train_trains():
    X, Y = multilabel()
    weights = 1 + np.arange(60) % 4
    assert_array_equal(
        MultilabelSVC(probability=True).fit(X, Y, sample_weight=weights).predict_proba(X),
        ml.train(X, Y, probability=True, sample_weight=weights).predict_proba(X),
    )


def test_tuned_svc_tries_scalings_beside_given_gammas():
    X, y = multiclass()
    X, options = X * [1, 1000, 1, 1], {"gamma": [0.1, 1], "scale": "auto"}
    chosen = TunedSVC(**options).fit(X, y).best_params_["scale"]
    assert chosen and chosen == ml.tune(X, y, **options).params["scale"]


@pytest.mark.parametrize("options", [{}, {"thorough": True}, {"per_pair": True}, {"nu": 0.2}])
@pytest.mark.parametrize("seed", range(2))
def test_rank_one_is_the_choice(options, seed):
    search = TunedSVC(folds=3, **options).fit(*multilabel(seed))
    (best,) = np.flatnonzero(search.cv_results_["rank_test_score"] == 1)
    assert search.cv_results_["params"][best] == search.best_params_
    assert search.cv_results_["mean_test_score"][best] == search.best_score_


def test_the_params_and_the_groups_give_the_same_probabilities():
    X, Y = multilabel()
    groups = np.arange(60) // 3
    first = ml.tune(X, Y, groups=groups, probability=True)
    again = ml.tune(X, Y, groups=groups, **first.params)
    assert_allclose(again.model.predict_proba(X), first.model.predict_proba(X))


def test_the_classes_of_two_labels_are_plain_arrays():
    X, Y = multilabel(labels=2)
    estimator = MultilabelSVC().fit(X, pd.DataFrame(Y, columns=["p", "q"]))
    taken = estimator.classes_[0][Y[:, 0] * 1]
    assert f1_score(taken, taken) == 1
    assert estimator.model_.labels == ("p", "q")


def test_the_estimators_name_their_extra():
    code = """
import sys
sys.modules["sklearn"] = None
try: import libsvm_ml.estimators
except ImportError as error: print(error)
"""
    assert "`sklearn` extra" in run_python(code)
