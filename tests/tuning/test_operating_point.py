"""Moving thresholds, promising a precision, and the other things that `tune` can be asked."""

import json
import shlex
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from support import multiclass, multilabel, read_text, without_request, write_svm

import libsvm_ml as ml


@pytest.mark.parametrize("strategy", ["calibrated", "binary-relevance"])
@pytest.mark.parametrize("by", [0.3, [0.1, -0.2, 0, 0.5], {2: -0.4}])
def test_a_shift_gives_the_model_that_training_gives(strategy, by):
    X, Y = multilabel()
    plain = ml.train(X, Y, strategy=strategy, probability=True)
    plain.save("before")
    ml.load_model("before").shift_threshold(by).save("shifted")
    ml.train(X, Y, strategy=strategy, probability=True, threshold=by).save("trained")
    plain.shift_threshold(by)
    plain.save("after")
    assert read_text("shifted") == read_text("trained") != read_text("before") == read_text("after")


def test_a_model_without_thresholds_says_so():
    with pytest.raises(ValueError, match="virtual label"):
        ml.train(*multiclass()).shift_threshold(0.1)


@pytest.mark.parametrize("metric", ["micro_f1", "macro_f1", "ranking_loss"])
@pytest.mark.parametrize("strategy", [None, "calibrated", "binary-relevance"])
def test_the_returned_strategy_has_the_precision_on_held_out_rows(metric, strategy):
    X, Y = multilabel(rows=200)
    folds = np.arange(200) % 3
    result = ml.tune(
        X,
        Y,
        min_precision=0.95,
        metric=metric,
        strategy=strategy,
        folds=folds,
        scale=None,
        tol=1e-3,
        thorough=False,
    )
    pooled = ml.cross_validate(X, Y, folds=folds, per_fold=True, **result.params)["pooled"]
    assert 0.95 <= pooled["micro_precision"] < 0.99
    assert pooled[metric] == pytest.approx(result.score)


def test_a_precision_out_of_reach_names_the_best():
    X, Y = multilabel(rows=200)
    with pytest.raises(ValueError, match=r"best in reach is 0\.[3-8]"):
        ml.tune(X, Y[::-1], min_precision=0.99)


@pytest.mark.parametrize("name", ["scene", "yeast", "enron"])
def test_a_promised_precision_nearly_holds_on_the_test_split(name, public):
    train = ml.read_dataset(public / f"data/mulan/{name}/{name}-train.arff")
    test = ml.read_dataset(public / f"data/mulan/{name}/{name}-test.arff", like=train)
    report = ml.evaluate(ml.tune(train, min_precision=0.85).model, test)
    assert report["micro_precision"] >= 0.82


def test_tune_chooses_among_lists():
    X, Y = multilabel(rows=120)
    Y[:, 0] = X[:, 0] * X[:, 1] > 0
    lists = {"kernel": ["linear", "poly"], "degree": [1, 2], "class_weight": [None, {0: 2}]}
    result = ml.tune(X, Y, coef0=1, folds=3, scale=None, **lists)
    assert (result.params["kernel"], result.params["degree"]) == ("poly", 2)
    assert len({(r["kernel"], r["degree"], str(r["class_weight"])) for r in result.table}) == 6
    assert_array_equal(ml.train(X, Y, **result.params).scores(X), result.model.scores(X))


def test_an_infeasible_nu_is_passed_over():
    with pytest.warns(UserWarning, match="nu = 0.99 is infeasible"):
        assert ml.tune(*multilabel(), nu=[0.99, 0.2], folds=2).params["nu"] == 0.2


def test_tune_takes_zero_division():
    X, Y = multilabel()
    Y[:, 0] = False
    low, high = (
        ml.tune(X, Y, metric="macro_f1", C=1, gamma=0.1, scale=None, zero_division=z).score
        for z in (0, 1)
    )
    assert high == pytest.approx(low + 0.25)


def test_on_the_command_line(cli):
    X, Y = multilabel()
    write_svm("data", X, Y)
    flags = "-t 0,2 --class-weight none,balanced -v 3 --min-precision 0.9 --plot map.png"
    report = json.loads(cli("tune", *flags.split(), "--json", "data", "model"))
    assert {row["kernel"] for row in report["table"]} == {"linear", "rbf"}
    assert "*" in cli("tune", *flags.split(), "data", "model")
    cli(*shlex.split(report["command"])[1:-1], "again")
    assert without_request("again") == without_request("model")
    assert set(cli("predict", "--shift-threshold", "-99", "data", "model", "-").split()) == {
        "1,2,3,4"
    }
    assert "per_label" not in cli("evaluate", "--json", "--plot", "curve.png", "data", "model")
    assert Path("curve.png").read_bytes().startswith(b"\x89PNG")
