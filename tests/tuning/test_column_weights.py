"""Column weights, given or learned, and the columns that a model leans on."""

import json
import pickle
import shlex

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from support import dense, multiclass, multilabel, without_request

import libsvm_ml as ml
from libsvm_ml.estimators import MulticlassSVC, TunedSVC


def five_among_fifty(seed, rows):
    X = np.random.default_rng(seed).normal(size=(rows, 55))
    return X, (np.sin(1.5 * X[:, 0]) + X[:, 1] * X[:, 2] + 0.7 * (X[:, 3] - X[:, 4]) > 0) * 1


def table(rows=200):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(rows, 3)).round(3), columns=["a=b", "size", "noise"])
    frame["colour"] = rng.choice(["red", "green", "blue"], rows)
    return frame, pd.DataFrame({"big": frame["size"] > 0, "red": frame.colour == "red"})


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
def test_weights_multiply_the_scaled_features(form):
    X, y = multiclass(labels=(0, 1))
    options = {"gamma": "scale", "tol": 1e-8}
    ours = MulticlassSVC(scale="standard", column_weights={0: 3, 2: 0}, **options).fit(form(X), y)
    weighted = StandardScaler().fit_transform(X) * [3, 1, 0, 1]
    theirs = SVC(**options).fit(weighted, y).decision_function(weighted)
    assert_allclose(ours.decision_function(form(X)), theirs, atol=1e-5)
    assert_array_equal(dense(ours.support_vectors_), X[ours.support_])


@pytest.mark.parametrize("scale", [None, "minmax", "steps", "ramps", "robust"])
def test_a_weight_of_zero_drops_all_features_of_a_column(scale, tmp_path):
    (X, Y), options = table(), {"scale": scale, "gamma": 0.2, "tol": 1e-8}
    model = ml.train(X, Y, column_weights=pd.Series({"colour": 0, "noise": 0}), **options)
    without = ml.train(X[["a=b", "size"]], Y, **options)
    assert_allclose(model.decision_values(X), without.decision_values(X), atol=1e-5)
    model.save("model")
    assert not (tmp_path / "model.range").exists()  # svm-scale would miss the weights
    for again in (ml.load_model("model"), pickle.loads(pickle.dumps(model))):
        assert_array_equal(again.margins(X), model.margins(X))
        assert again.importances()["colour"] == 0


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ({"sise": 2}, "did you mean 'size'"),
        ({"size": -1}, "negative"),
        ({"size": np.nan}, "finite"),
        ([1, 2, 3, 4], "must map"),
    ],
)
def test_bad_weights(weights, message):
    with pytest.raises(ValueError, match=message):
        ml.train(*table(), column_weights=weights)


def test_an_array_has_only_positions():
    for weights in ({5: 2}, {"size": 2}, {-1: 2}):
        with pytest.raises(ValueError, match="by position"):
            ml.train(*multilabel(), column_weights=weights)


def test_the_flag(cli):
    X, Y = table()
    X.join(Y * 1).to_csv("t.csv", index=False)
    weights = "--column-weight", "a=b=0.5", "--column-weight=colour=2"
    cli("train", "--labels", "big,red", *weights, "t.csv", "model")
    expected = ml.train(X, Y, column_weights={"a=b": 0.5, "colour": 2})
    assert_array_equal(ml.load_model("model").margins(X), expected.margins(X))
    shown = json.loads(cli("describe", "--json", "model"))["importances"]
    assert [each["column"] for each in shown] == list(expected.importances())
    assert "NAME=NUMBER" in cli("train", "--column-weight", "size", "t.csv", fails=True)


@pytest.mark.parametrize("seed", range(2))
def test_five_useful_columns_are_found_among_fifty_of_noise(seed):
    (X, y), (test, truth) = five_among_fifty(seed, 1000), five_among_fifty(99, 3000)
    best, oracle = ml.tune(X, y), ml.tune(X[:, :5], y).model
    accuracy = np.mean(best.model.predict(test) == truth)
    assert accuracy > np.mean(oracle.predict(test[:, :5]) == truth) - 0.03
    assert set(list(best.model.importances())[:5]) == set(range(5))
    assert_array_equal(ml.train(X, y, **best.params).margins(test), best.model.margins(test))


@pytest.mark.filterwarnings("ignore:tune does no better")
def test_weights_learned_from_noise_do_not_flatter_the_score():
    """Weights from all of these rows give a cross-validated accuracy far above chance."""
    scores = []
    for seed in range(4):
        rng = np.random.default_rng(seed)
        best = ml.tune(rng.normal(size=(150, 300)), np.arange(150) % 2, scale=None, folds=3)
        scores += [row["score"] for row in best.table if row.get("column_weights")]
    assert scores
    assert np.mean(scores) < 0.57


def test_given_weights_stay_and_learned_ones_are_repeated_by_the_printed_command(cli):
    X, y = five_among_fifty(0, 400)
    X = X[:, :20].round(2)
    assert ml.tune(X, y, column_weights={0: 2}).params["column_weights"] == {0: 2}
    assert len(TunedSVC().fit(X, y).best_params_["column_weights"]) == 20
    pd.DataFrame(X).add_prefix("x ").assign(kind=np.where(y, "p", "q")).to_csv("t.csv", index=False)
    out = cli("tune", "--labels", "kind", "--plot", "p.png", "t.csv", "tuned")
    assert "learned" in out
    cli(*shlex.split(out.splitlines()[-1])[1:-1], "again")
    assert without_request("again") == without_request("tuned")


@pytest.mark.filterwarnings("ignore:tune does no better")
def test_groups_keep_twins_from_flattering_a_narrow_kernel():
    rng = np.random.default_rng(0)
    centres = rng.normal(size=(100, 2))
    y = centres[:, 0] + rng.normal(size=100) > 0
    groups = np.repeat(range(100), 4)
    X = centres[groups] + 0.01 * rng.normal(size=(400, 2))
    gammas = [
        ml.tune(X, y[groups], groups=each, scale=None).params["gamma"] for each in (groups, None)
    ]
    assert 3 * gammas[0] < gammas[1]


@pytest.mark.parametrize("scale", [None, "steps", "ramps"])
def test_each_label_has_its_own_column(scale):
    model = ml.train(*table(), scale=scale, gamma="auto", C=4)
    assert [next(iter(model.importances(label))) for label in ("big", "red")] == ["size", "colour"]
    assert set(list(model.importances())[:2]) == {"size", "colour"}
    assert sum(model.importances().values()) == pytest.approx(1)
    with pytest.raises(ValueError, match="unknown label 'small'"):
        model.importances("small")
    with pytest.raises(ValueError, match="no text column"):
        model.importances(column="size")


@pytest.mark.parametrize("strategy", ["pairwise", "one-vs-rest", "tree"])
def test_every_class_has_importances(strategy):
    model = ml.train(*multiclass(), strategy=strategy)
    assert [len(model.importances(label)) for label in model.labels] == [4] * 4


@pytest.mark.parametrize("scale", [None, "steps"])
def test_the_words_that_a_label_leans_on(scale):
    rng, (X, Y) = np.random.default_rng(0), table()
    Y["late"] = rng.random(200) < 0.4
    fillers = [f"w{number}x" for number in range(40)]
    X["body"] = [" ".join([*rng.choice(fillers, 5), "overdue" * late]) for late in Y.late]
    model = ml.train(ml.read_dataset(X.join(Y), labels=list(Y), text=["body"]), C=4, scale=scale)
    words = model.importances("late", column="body")
    assert (next(iter(model.importances("late"))), next(iter(words))) == ("body", "overdue")
    assert sum(words.values()) == pytest.approx(1)
