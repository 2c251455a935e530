"""A weight of m means the row m times."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.svm import SVC
from support import MULTILABEL, STRATEGIES, dense, multiclass, multilabel, problem_for, write

import libsvm_ml as ml


def counts_for(X, seed=0):
    return np.random.default_rng(seed).integers(0, 4, len(X))


@pytest.mark.parametrize("strategy", STRATEGIES)
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(
    "options",
    [
        {"scale": "standard", "gamma": "scale", "class_weight": "balanced"},
        {"scale": "minmax", "class_weight": {2: 3}, "pair_C": [0.1, 9]},
        {"nu": 0.2, "memory_mb": 0.001},
    ],
)
def test_counts_equal_repeated_rows(strategy, form, options):
    X, y = problem_for(strategy)
    counts = counts_for(X)
    X[counts == 0] *= 9
    options = {"strategy": strategy, "tol": 1e-9, "probability": strategy in MULTILABEL, **options}
    weighted = ml.train(form(X), y, sample_weight=pd.Series(counts), **options)
    repeated = ml.train(X.repeat(counts, axis=0), y.repeat(counts, axis=0), **options)
    assert weighted.labels == repeated.labels
    for method in ("decision_values", *["predict_proba"] * options["probability"]):
        assert_allclose(getattr(weighted, method)(X), getattr(repeated, method)(X), atol=1e-4)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kind", ["by class", "halves", "large counts"])
def test_weights_with_a_common_unit_are_exact(kind):
    X, y = multiclass()
    weights = {
        "by class": np.sqrt(y),
        "halves": counts_for(X) / 2 + 0.5,
        "large counts": (counts_for(X) + 1) * 1000,
    }[kind]
    svc = SVC(C=0.01, gamma=0.2, tol=1e-9, decision_function_shape="ovo").fit(
        X, y, sample_weight=weights
    )
    model = ml.train(X, y, C=0.01, gamma=0.2, tol=1e-9, sample_weight=weights)
    assert_allclose(model.decision_values(X), svc.decision_function(X), atol=1e-4)


@pytest.mark.parametrize("name", ["glass", "segment"])
def test_other_weights_are_rounded_with_a_warning(name, public):
    data = ml.read_dataset(public / f"data/uci/{name}.svm")
    X, y = dense(data.X), data.Y.argmax(axis=1)
    X = (X - X.mean(axis=0)) / (X.std(axis=0) + 1e-9)
    weights = np.random.default_rng(0).uniform(0.1, 3, len(X))
    with pytest.warns(UserWarning, match="rounded"):
        model = ml.train(X, y, gamma=0.1, sample_weight=weights)
    assert (
        model.predict(X) == SVC(gamma=0.1).fit(X, y, sample_weight=weights).predict(X)
    ).mean() >= 0.99


def test_working_sets_take_weights():
    X = np.random.default_rng(0).normal(size=(3000, 4))
    y, counts = (X[:, 0] + X[:, 1] ** 2 > 1) * 1, counts_for(X)
    model = ml.train(X, y, gamma=0.2, tol=1e-7, sample_weight=counts, memory_mb=30)
    svc = SVC(gamma=0.2, tol=1e-7).fit(X, y, sample_weight=counts)
    assert_allclose(-model.decision_values(X)[:, 0], svc.decision_function(X), atol=1e-4)


def test_measures_folds_and_the_search_count_rows_by_their_weights():
    X, Y = multilabel()
    counts, folds = counts_for(X), np.arange(60) % 3
    many = X.repeat(counts, axis=0), Y.repeat(counts, axis=0)
    model = ml.train(X[:30], Y[:30])
    assert ml.evaluate(model, X, Y, sample_weight=counts) == pytest.approx(
        ml.evaluate(model, *many)
    )
    options = {"scale": "standard", "tol": 1e-9, "strategy": "binary-relevance"}
    for function, result in (
        (ml.cross_validate, lambda r: r["micro_f1"]),
        (ml.tune, lambda r: r.score),
    ):
        weighted = function(X, Y, folds=folds, sample_weight=counts, **options)
        assert result(weighted) == pytest.approx(
            result(function(*many, folds=folds.repeat(counts), **options))
        )


@pytest.mark.filterwarnings("ignore:.*missing value")
def test_weights_in_files(cli):
    rows = [("1", "a", 2), ("?", "b", 1), ("4", "b", 3), ("2", "a", 1), ("9", "b", 0)]
    header = "@relation r\n@attribute x real\n@attribute class {a,b}\n@data\n"
    write("many.arff", header + "".join(f"{x},{y}\n" * w for x, y, w in rows))
    write("weighted.arff", header + "".join(f"{x},{y},{{{w}}}\n" for x, y, w in rows))
    write("weighted.csv", "x,class,w\n" + "".join(f"{x},{y},{w}\n" for x, y, w in rows))
    results = []
    for name, flags in (
        ("many.arff", []),
        ("weighted.arff", []),
        ("weighted.csv", ["--weights", "w"]),
    ):
        cli("train", "-e", 1e-9, "--scale", "standard", *flags, name, "model")
        report = json.loads(cli("evaluate", "--json", *flags, name, "model"))
        results.append(
            [*ml.load_model("model").decision_values([[0], [3]]).ravel(), *report.values()]
        )
    assert_allclose(results[1:], [results[0]] * 2, atol=1e-6)


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ([1, -1, 1], "row 2 is -1"),
        ([1, np.nan, 1], "row 2 is nan"),
        ([0, 0, 0], "all weights are zero"),
        ([1, 1], "3 rows"),
        ("w", "must name a column"),
    ],
)
def test_bad_weights(weights, message):
    with pytest.raises(ValueError, match=message):
        ml.train([[0], [1], [2]], [0, 1, 1], sample_weight=weights)
