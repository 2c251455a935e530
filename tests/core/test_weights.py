"""A weight of m means the row m times."""

import json
import os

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
def test_other_weights_are_rounded(name, public):
    data = ml.read_dataset(public / f"data/uci/{name}.svm")
    X, y = dense(data.X), data.Y.argmax(axis=1)
    X = (X - X.mean(axis=0)) / (X.std(axis=0) + 1e-9)
    weights = np.random.default_rng(0).uniform(0.1, 3, len(X))
    model = ml.train(X, y, gamma=0.1, sample_weight=weights)
    assert (
        model.predict(X) == SVC(gamma=0.1).fit(X, y, sample_weight=weights).predict(X)
    ).mean() >= 0.99


def test_blocks_take_weights():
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
            [*ml.load_model("model").decision_values([[1.5], [3]]).ravel(), *report.values()]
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


SKEWED = {
    "log-normal 1": lambda rng, n: rng.lognormal(0, 1, n),
    "log-normal 2": lambda rng, n: rng.lognormal(0, 2, n),
    "log-normal 3": lambda rng, n: rng.lognormal(0, 3, n),
    "zipf": lambda rng, n: rng.zipf(1.7, n).astype(float),
    "one giant": lambda rng, n: np.where(np.arange(n) < 1, 1e5, 1),
    "ten giants": lambda rng, n: np.where(np.arange(n) < 10, 1e4, 1),
}


def skewed_accuracies(kind, seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(6000, 5))
    y, weights = X[:, 0] * X[:, 1] + 0.1 * rng.normal(size=6000) > 0, SKEWED[kind](rng, 3000)
    ours = ml.train(X[:3000], y[:3000] * 1, gamma=0.2, sample_weight=weights)
    svc = SVC(gamma=0.2).fit(X[:3000], y[:3000], sample_weight=weights)
    return [(each.predict(X[3000:]) == y[3000:]).mean() for each in (ours, svc)]


@pytest.mark.filterwarnings("ignore:.*median weight")
@pytest.mark.parametrize("kind", SKEWED)
@pytest.mark.parametrize("seed", range(int(os.getenv("LIBSVM_ML_SEEDS", "1"))))
def test_skewed_weights_keep_the_light_rows(kind, seed):
    ours, theirs = skewed_accuracies(kind, seed)
    assert ours > theirs - 0.01


def test_only_a_cap_that_matters_gives_a_warning(recwarn):
    X = np.linspace(-1, 1, 400)[:, None]
    y, weights = (X[:, 0] > 0) * 1, np.where(np.arange(400) == 20, 1e7, 1)
    ml.train(X, y, kernel="linear", sample_weight=weights)
    assert not recwarn
    y[20] = 1
    with pytest.warns(UserWarning, match="over 25 times the median.*squared_hinge"):
        ml.train(X, y, kernel="linear", C=0.01, class_weight={0: 50}, sample_weight=weights)


@pytest.mark.filterwarnings("ignore:.*median weight")
@pytest.mark.parametrize("kind", ["equal", "counts", "log-normal 2", "zipf"])
@pytest.mark.parametrize("factor", [1 / 60, 1234.5])
def test_a_factor_on_the_weights_is_a_factor_on_c(kind, factor):
    X, Y = multilabel()
    plain = {"equal": lambda *_: np.ones(60), "counts": lambda *_: counts_for(X)}
    weights = (SKEWED | plain)[kind](np.random.default_rng(0), 60)
    results = []
    for by in (1, factor):
        given = {"sample_weight": weights * by, "probability": True}
        model = ml.train(X, Y, C=2 / by, pair_C=[9 / by], class_weight="balanced", **given)
        best = ml.tune(X, Y, metric="macro_f1", folds=2, **given)
        held_out = ml.cross_predict(X, Y, C=2 / by, scale="standard", **given)
        results.append(
            [model.predict_proba(X), best.model.margins(X), held_out.probabilities, best.score]
        )
    for one, other in zip(*results, strict=True):
        assert_allclose(one, other, atol=1e-9)
