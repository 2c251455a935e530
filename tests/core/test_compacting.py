"""Upstream gives a compact model's values, and those of a linear one are unchanged."""

import pickle

import numpy as np
import pytest
from libsvm import svmutil as upstream
from numpy.testing import assert_allclose
from scipy import sparse
from support import (
    MULTILABEL,
    ROOT,
    STRATEGIES,
    awkward,
    multiclass,
    multilabel,
    read_text,
    write_svm,
)

import libsvm_ml as ml


def problem_for(strategy, features=4):
    make = multilabel if strategy in MULTILABEL[1:] else multiclass
    return make(rows=900, features=features)


def stock_values(model, X):
    """Give the support vectors of the model's file, and upstream's values."""
    model.save("stock")
    stock = upstream.svm_load_model("stock")
    return stock.l, upstream.svm_predict([], X.tolist(), stock, "-q")[2]


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_upstream_gives_the_values_which_are_near_the_old_ones(strategy):
    X, y = problem_for(strategy)
    options = {"loss": "squared_hinge", "gamma": 0.05, "C": 0.3}
    whole = ml.train(X, y, strategy=strategy, probability=strategy in MULTILABEL, **options)
    small = whole.compact(200)
    small.save("small")
    for each in (small, pickle.loads(pickle.dumps(small)), ml.load_model("small")):
        vectors, values = stock_values(each, X)
        assert 190 < vectors <= 200
        assert_allclose(values, small.decision_values(X), atol=1e-7)
        assert "compacted_from" in each.describe()
    assert np.mean(small.predict(X) == whole.predict(X)) > 0.98
    if strategy in MULTILABEL:
        assert np.abs(small.predict_proba(X) - whole.predict_proba(X)).mean() < 0.01
    whole.compact(200).save("again")
    assert read_text("again") == read_text("small")


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("features", [2, 12])
@pytest.mark.parametrize("strategy", STRATEGIES)
def test_a_linear_model_is_exact(strategy, features, form):
    X, y = problem_for(strategy, features)
    whole = ml.train(form(X), y, strategy=strategy, kernel="linear", C=0.05)
    small = whole.compact()
    vectors, values = stock_values(small, X)
    assert_allclose(values, whole.decision_values(X), atol=1e-9)
    functions = {"pairwise": 6, "calibrated": 10, "tree": 3}.get(strategy, 4)
    assert vectors <= (2 if (strategy, features) == ("binary-relevance", 2) else functions)
    for each in (small, ml.load_model("stock")):
        assert_allclose(each.margins(X), whole.margins(X), atol=1e-9)
        shares = each.importances()
        assert shares == pytest.approx(whole.importances(), abs=0.2)
        assert each.explain(X[:1])[0] == pytest.approx(whole.explain(X[:1])[0], abs=0.4)


@pytest.mark.filterwarnings("ignore:with .* vectors", "ignore:every row that knows")
@pytest.mark.parametrize("kernel", ["linear", "rbf", "poly"])
def test_constant_labels_and_thresholds_stay(kernel):
    X, Y = awkward(0)
    whole = ml.train(X, Y, kernel=kernel, strategy="binary-relevance", threshold=0.4)
    small = whole.compact(30)
    assert_allclose(stock_values(small, X)[1], small.decision_values(X), atol=1e-6)
    assert np.mean(small.predict(X) == whole.predict(X)) > 0.9
    assert small.shift_threshold(0.5).predict(X).sum() < small.predict(X).sum()


@pytest.mark.filterwarnings("ignore:with .* vectors")
@pytest.mark.parametrize("path", sorted((ROOT / "tests/stored").glob("*/*.model")), ids=str)
def test_every_stored_model_can_be_compacted(path):
    try:
        small = ml.load_model(path).compact(15)
    except ValueError as error:
        assert any(cause in str(error) for cause in ("precomputed", "no classifier"))
        return
    small.save("small")
    assert upstream.svm_load_model("small").l <= 15
    assert ml.load_model("small").labels == small.labels


@pytest.mark.parametrize("options", ["-s 0", "-s 1 -n 0.5 -b 1"])
def test_the_command_on_a_stock_file(options, cli):
    X, y = multiclass(rows=900)
    upstream.svm_save_model("whole", upstream.svm_train(y, X.tolist(), f"-q -g 0.05 {options}"))
    out = cli("compact", "whole", "small", "--vectors", 100, "--memory-mb", 1)
    assert all(words in out for words in ("whole: ", "small: ", "bytes", "hardest", "compare"))
    whole, small = ml.load_model("whole"), ml.load_model("small")
    assert np.mean(small.predict(X) == whole.predict(X)) > 0.97
    assert "also an input" in cli("compact", "whole", "whole", fails=True)


def test_like_takes_a_compact_model(cli):
    write_svm("rows", *multiclass(rows=400))
    cli("train", "-c", 0.5, "-g", 0.05, "rows", "whole")
    cli("compact", "--vectors", 80, "whole", "small")
    cli("train", "--like", "small", "rows", "again")
    assert read_text("again") == read_text("whole")


def test_what_is_refused_returned_or_doubted():
    X, y = multiclass(rows=300)
    model = ml.train(X, y, gamma=10)
    assert model.compact() is model
    with pytest.warns(UserWarning, match="hardest rows.*compare"):
        model.compact(8)
    with pytest.raises(ValueError, match="4 sections"):
        model.compact(3)
    with pytest.raises(ValueError, match="precomputed"):
        ml.train(X @ X.T, y, kernel="precomputed").compact(10)
    with pytest.raises(ValueError, match="needs 6 vectors"):
        ml.train(X, y, kernel="linear").compact(5)
