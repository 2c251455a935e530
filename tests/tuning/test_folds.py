"""Folds in every form, out-of-fold predictions, and groups."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import model_selection
from sklearn.svm import SVC
from support import MULTILABEL, STRATEGIES, multiclass, multilabel, problem_for

import libsvm_ml as ml


def drawn_groups(rows, seed=0):
    rng = np.random.default_rng(seed)
    return np.repeat(np.arange(rows), rng.integers(1, 21, rows))[:rows]


@pytest.mark.parametrize("name", ["yeast", "enron"])
def test_groups_stay_whole_and_labels_vary_less_than_with_group_k_fold(name, public):
    data = ml.read_dataset(public / f"data/mulan/{name}/{name}-train.arff")
    groups = drawn_groups(len(data))
    ours = ml.assign_folds(data, groups=groups)
    assert len(set(zip(groups, ours, strict=True))) == len(set(groups))
    theirs = [test for _, test in model_selection.GroupKFold(5).split(data.X, groups=groups)]
    spreads = [
        np.std([data.Y[rows].mean(axis=0) for rows in folds], axis=0)
        for folds in ([ours == fold for fold in range(5)], theirs)
    ]
    # The peer breaks ties between groups differently in each version: on enron, 0.51 at worst.
    assert spreads[0].mean() < 0.6 * spreads[1].mean()
    # enron has half as many labels as groups, so chance favours the other on a few.
    assert (spreads[0] < spreads[1]).mean() >= (1 if name == "yeast" else 0.85)


@pytest.mark.parametrize("seed", range(8))
def test_no_fold_is_empty(seed):
    rng = np.random.default_rng(seed)
    groups = rng.choice(list("abcde"), 40, p=[0.6, 0.1, 0.1, 0.1, 0.1]).tolist() + list("abcde")
    assert set(
        ml.assign_folds(rng.integers(0, 3, 45), 4 + seed % 2, groups=groups, seed=seed)
    ) == set(range(4 + seed % 2))


SPLITTERS = [
    model_selection.KFold(3, shuffle=True, random_state=0),
    model_selection.TimeSeriesSplit(3),
    model_selection.GroupKFold(3),
    [(np.arange(40), np.arange(45, 60))],
]


@pytest.mark.parametrize("strategy", STRATEGIES)
@pytest.mark.parametrize("folds", SPLITTERS)
def test_cross_predict_equals_separate_fits(strategy, folds):
    X, y = problem_for(strategy)
    options = {
        "strategy": strategy,
        "tol": 1e-9,
        "scale": "standard",
        "probability": strategy in MULTILABEL,
    }
    groups = np.arange(len(X)) // 4 if isinstance(folds, model_selection.GroupKFold) else None
    result = pickle.loads(
        pickle.dumps(ml.cross_predict(X, y, folds=folds, groups=groups, **options))
    )
    splits = folds if isinstance(folds, list) else list(folds.split(X, y, groups))
    for at, (train, test) in enumerate(splits):
        model = ml.train(X[train], y[train], **options)
        columns = list(map(model.labels.index, result.labels))
        assert_array_equal(np.flatnonzero(result.fold == at), np.sort(test))
        assert_array_equal(result.predicted[test], model.predict(X[test]))
        assert_allclose(result.scores[test], model.scores(X[test])[:, columns], atol=1e-5)
        if options["probability"] and groups is None:
            assert_allclose(result.probabilities[test], model.predict_proba(X[test]), atol=1e-4)
    assert_array_equal(np.isnan(result.scores).all(axis=1), result.fold < 0)
    assert np.ma.getmaskarray(result.predicted).any() == (result.fold < 0).any()


@pytest.mark.filterwarnings("ignore:tune does no better")
@pytest.mark.parametrize(
    "folds",
    [*SPLITTERS[:2], SPLITTERS[3], model_selection.ShuffleSplit(3, test_size=0.4, random_state=0)],
)
def test_tune_and_cross_validate_take_them(folds):
    X, y = multiclass()
    splits = folds if isinstance(folds, list) else list(folds.split(X))
    right = [ml.train(X[a], y[a], gamma=0.2).predict(X[b]) == y[b] for a, b in splits]
    assert (
        ml.tune(X, y, folds=folds, C=1, gamma=0.2, scale=None, tol=1e-3).score
        == np.concatenate(right).mean()
    )
    report = ml.cross_validate(X, y, folds=iter(splits), gamma=0.2, per_fold=True)
    assert [each["accuracy"] for each in report["per_fold"]] == [each.mean() for each in right]
    assert report["pooled"]["accuracy"] == np.concatenate(right).mean()


def test_a_stratified_splitter_gets_the_classes():
    X, y = multiclass()
    result = ml.cross_predict(X, y, folds=model_selection.StratifiedKFold(4))
    assert_array_equal(result.predicted, model_selection.cross_val_predict(SVC(), X, y, cv=4))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"folds": [([0, 1], [1, 2])]}, "other rows to test"),
        ({"folds": [([0, 1], [99])]}, "some of the 60 rows"),
        ({"folds": model_selection.RepeatedKFold()}, "more than once"),
        ({"groups": [1, 2] * 30}, "5 folds need as many groups"),
        ({"groups": [None] + [1] * 59}, "row 1 has no group"),
        ({"groups": [1]}, "each of the 60 rows"),
    ],
)
def test_bad_folds_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        ml.cross_predict(*multilabel(), **options)


@pytest.mark.filterwarnings("ignore:tune does no better")
def test_inner_folds_respect_the_groups():
    """With random labels, only a twin in another fold can make the sigmoid confident."""
    rng = np.random.default_rng(0)
    groups = np.arange(300) // 5
    X, y = rng.normal(size=(60, 8))[groups], rng.integers(0, 2, 60)[groups]
    X += rng.normal(0, 1e-3, X.shape)  # exact copies would stay together anyway
    options = {"C": 10, "gamma": 0.3, "probability": True, "folds": groups % 2}
    leaky, honest = (
        ml.tune(X, y, groups=each, **options).model.predict_proba(X) for each in (None, groups)
    )
    assert (leaky[np.arange(300), y] > 0.95).all()
    assert honest[np.arange(300), y].mean() < 0.8


def test_tiny_folds_give_the_pooled_figure():
    X, Y = multilabel()
    report = ml.cross_validate(X, Y, folds=60, per_fold=True)
    result = ml.cross_predict(X, Y, folds=60)
    assert report["pooled"] == pytest.approx(ml.measure(Y, result.predicted, result.margins))
    assert report["macro_f1"] == report["pooled"]["macro_f1"]


def test_groups_on_the_command_line(cli):
    X, Y = multilabel()
    frame = (
        pd.DataFrame(np.hstack([X, Y]))
        .add_prefix("c")
        .assign(who=[f"p{n // 5}" for n in range(60)])
    )
    frame.to_csv("data.csv", index=False)
    report = json.loads(
        cli("train", "-v", 3, "--json", "--labels", -5, "--groups", "who", "data.csv")
    )
    assert report == pytest.approx(
        ml.cross_validate(frame.iloc[:, : X.shape[1]], Y, folds=3, groups=frame["who"])
    )


def test_the_params_and_the_groups_give_the_same_probabilities():
    X, Y = multilabel()
    groups = np.arange(60) // 3
    first = ml.tune(X, Y, groups=groups, probability=True)
    again = ml.tune(X, Y, groups=groups, **first.params)
    assert_allclose(again.model.predict_proba(X), first.model.predict_proba(X))
