"""Two classes: the user's own values, one threshold, and a report that fits them."""

import pickle
import shlex

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import metrics
from support import without_request, write

import libsvm_ml as ml

SINGLE_LABEL = ("pairwise", "one-vs-rest", "tree")


def passengers(values=("no", "yes"), rows=600, seed=0):
    """The second value is the rarer."""
    X = np.random.default_rng(seed).normal(size=(rows, 3))
    survived = np.array(values)[(X[:, 0] + 0.5 * X[:, 2] > 0.8) * 1]
    return pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "survived": survived})


@pytest.mark.parametrize("values", [("no", "yes"), (0, 1), ("N", "Y")])
def test_a_yes_no_column_holds_two_classes(values, cli):
    passengers(values).to_csv("data.csv", index=False)
    model = ml.train(ml.read_dataset("data.csv", labels="survived"), probability=True)
    rows = [{"a": -2, "b": 0}, {"a": 2, "b": 0}]
    assert model.predict(rows).tolist() == list(values)
    assert model.predict_proba(rows).round().tolist() == [[1, 0], [0, 1]]
    assert ml.read_dataset("data.csv", labels=["survived"]).labels == ("survived",)
    for flag, labels in (("survived", values), ("-1", values), ("survived,", ("survived",))):
        cli("train", "--labels", flag, "data.csv", "model")
        assert ml.load_model("model").labels == labels


def test_a_tick_box_stays_one_label():
    passengers(("", "x")).to_csv("data.csv", index=False)
    assert ml.read_dataset("data.csv", labels="survived").labels == ("survived",)


def test_a_numeric_attribute_of_arff_holds_two_classes():
    write("data.arff", "@relation r\n@attribute x real\n@attribute y real\n@data\n1,0\n2,1\n")
    model = ml.train(ml.read_dataset("data.arff", labels="y"))
    assert model.labels == (0, 1)
    assert ml.evaluate(model, ml.read_dataset("data.arff", like=model))["accuracy"] == 1


@pytest.mark.parametrize("strategy", SINGLE_LABEL)
@pytest.mark.parametrize("values", [("no", "yes"), ("good", "bad")])
def test_the_threshold_is_the_rarer_classs(strategy, values):
    data, (common, rare) = ml.read_dataset(passengers(values), labels="survived"), values
    ml.train(data, strategy=strategy).save("model")
    model = pickle.loads(pickle.dumps(ml.load_model("model")))
    lead = model.decision_values(data)[:, 0] * (1 if model.labels[0] == rare else -1)
    lead /= 2 if strategy == "one-vs-rest" else 1
    for by in (0.4, {rare: 0.4}, {common: -0.4}):
        assert_array_equal(model.shift_threshold(by).predict(data) == rare, lead > 0.4)

    options, fold = {"strategy": strategy, "threshold": 0.4, "tol": 1e-8}, np.arange(600) % 2
    alone = ml.train(data[fold == 1], **options).predict(data[fold == 0])
    assert_array_equal(ml.cross_predict(data, folds=fold, **options).predicted[fold == 0], alone)


@pytest.mark.parametrize("strategy", SINGLE_LABEL)
def test_tune_scores_the_threshold_that_it_returns(strategy):
    data, fold = ml.read_dataset(passengers(), labels="survived"), np.arange(600) % 3
    options = {"folds": fold, "strategy": strategy, "scale": None, "tol": 1e-6}
    best = ml.tune(data, metric="balanced_accuracy", class_weight=None, thorough=False, **options)
    assert best.params["threshold"] < -0.1
    pooled = ml.cross_validate(data, per_fold=True, **options | best.params)["pooled"]
    assert best.score == pytest.approx(pooled["balanced_accuracy"])


@pytest.mark.parametrize("values", [("no", "yes"), ("good", "bad")])
def test_min_precision_is_the_rarer_classs(values, cli):
    passengers(values, 1500).to_csv("train.csv", index=False)
    (test := passengers(values, 4000, seed=1)).to_csv("test.csv", index=False)
    printed = cli(
        "tune", "-b", 1, "--min-precision", 0.9, "--labels", "survived", "train.csv", "model"
    )
    cli(*shlex.split(printed.splitlines()[-1])[1:-1], "again")
    assert without_request("again") == without_request("model")
    for flags in ([], ["-b", 1]):
        cli("predict", *flags, "test.csv", "model", "out.csv")
        predicted = pd.read_csv("out.csv")["predicted"]
        assert metrics.precision_score(test["survived"], predicted, pos_label=values[1]) >= 0.9


def test_a_threshold_leaves_the_probabilities():
    data = ml.read_dataset(passengers(), labels="survived")
    model = ml.train(data, probability=True)
    assert_allclose(model.shift_threshold(1).predict_proba(data), model.predict_proba(data))


def test_the_report(cli):
    (frame := passengers()).to_csv("data.csv", index=False)
    truth, majority = frame["survived"], (frame["survived"] == "no").mean()
    assert f"majority, no: accuracy {majority:.4f}" in cli(
        "tune", "--labels", "survived", "data.csv", "model"
    )
    measures, matrix = cli("evaluate", "--plot", "curve.png", "data.csv", "model").split("\n\n")
    model = ml.load_model("model")
    predicted = model.predict(frame)
    rates = metrics.precision_recall_fscore_support(truth, predicted, average="macro")
    assert {
        name: float(value) for name, value in map(str.split, measures.splitlines())
    } == pytest.approx(
        {
            "accuracy": metrics.accuracy_score(truth, predicted),
            "balanced_accuracy": metrics.balanced_accuracy_score(truth, predicted),
            "majority_accuracy": majority,
            **dict(zip(("macro_precision", "macro_recall", "macro_f1"), rates, strict=False)),
            "macro_auc": metrics.roc_auc_score(truth, -model.decision_values(frame)[:, 0]),
            "macro_pr_auc": metrics.average_precision_score(
                truth == model.labels[1], -model.decision_values(frame)[:, 0]
            ),
            "mcc": metrics.matthews_corrcoef(truth, predicted),
        },
        abs=1e-4,
    )
    counts = [list(map(int, line.split()[1:])) for line in matrix.splitlines()[1:]]
    assert counts == metrics.confusion_matrix(truth, predicted).tolist()
