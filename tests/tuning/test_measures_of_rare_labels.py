"""PR-AUC, recall at k and Matthews' coefficient equal scikit-learn's, or a count by hand."""

import json

import numpy as np
import pytest
from sklearn.metrics import average_precision_score, matthews_corrcoef, roc_auc_score
from support import multiclass, multilabel, write_svm

import libsvm_ml as ml

SETS = "micro_pr_auc", "macro_pr_auc", "recall_at_2"


@pytest.mark.parametrize("seed", range(5))
def test_the_areas_of_scores_with_ties(seed):
    rng = np.random.default_rng(seed)
    Y = rng.random((50, 4)) < 0.3
    scores = rng.integers(4, size=Y.shape) + Y * 1.0
    report = ml.measure(Y, scores=scores, per_label=True)
    for average in ("micro", "macro"):
        expected = average_precision_score(Y, scores, average=average)
        assert report[f"{average}_pr_auc"] == pytest.approx(expected)
        assert report[f"{average}_auc"] == pytest.approx(roc_auc_score(Y, scores, average=average))
    by_label = [each["pr_auc"] for each in report["per_label"].values()]
    assert by_label == pytest.approx(average_precision_score(Y, scores, average=None))


def test_pr_auc_with_weights_ties_and_unknown_labels():
    rng, (X, Y) = np.random.default_rng(0), multilabel(rows=120)
    model, X = ml.train(X, Y), X.round()[np.arange(120) % 50]
    weights, known = rng.uniform(0, 3, 120).round(), rng.random(Y.shape) < 0.8
    with pytest.warns(UserWarning, match="unknown"):
        report = ml.evaluate(model, X, np.ma.array(Y, mask=~known), sample_weight=weights)
    cells = Y, model.margins(X), np.outer(weights, np.ones(4))

    def area(where):
        truth, scores, weight = (each[where] for each in cells)
        return average_precision_score(truth, scores, sample_weight=weight)

    assert report["micro_pr_auc"] == pytest.approx(area(known))
    by_label = [area(known & (np.arange(4) == at)) for at in range(4)]
    assert report["macro_pr_auc"] == pytest.approx(np.mean(by_label))


@pytest.mark.parametrize("names", [("rare", "usual"), ("z", "a")])
def test_two_classes_have_the_pr_auc_of_the_rarer_one(names):
    X, Y = multilabel(rows=150, labels=1)
    is_rare = Y[:, 0] & (X[:, 0] > -0.5)
    y = np.where(is_rare, *names)
    model = ml.train(X[:75], y[:75])
    report = ml.evaluate(model, X, y)
    expected = average_precision_score(is_rare, model.margins(X)[:, model.labels.index(names[0])])
    assert report["macro_pr_auc"] == report["micro_pr_auc"] == pytest.approx(expected)


def test_recall_at_k_by_hand():
    truth = [[1, 0, 1, 1], [0, 1, 0, 0], [0, 0, 0, 0]]
    report = ml.measure(np.array(truth), scores=[[4, 3, 2, 1], [5, 5, 5, 0], [1, 2, 3, 4]])
    assert report["recall_at_1"] == pytest.approx((1 / 3 + 1 / 3 + 0) / 3)
    assert report["recall_at_3"] == pytest.approx((2 / 3 + 1 + 0) / 3)
    assert report["recall_at_5"] == pytest.approx(2 / 3)


@pytest.mark.parametrize("labels", [(1, 0), (7, 2, 5, 3)])
def test_mcc(labels):
    X, y = multiclass(labels=labels)
    model, weights = ml.train(X[:20, :1], y[:20]), np.random.default_rng(0).uniform(0, 2, len(y))
    predicted = model.predict(X[:, :1])
    report = ml.evaluate(model, X[:, :1], y, sample_weight=weights)
    assert report["mcc"] == pytest.approx(matthews_corrcoef(y, predicted, sample_weight=weights))
    for guess in (predicted, np.roll(y, 1), np.full_like(y, y[0])):
        expected = matthews_corrcoef(y, guess)
        assert ml.measure(y, guess)["mcc"] == pytest.approx(expected)
        row = ml.compare(y, {"guess": guess}, metric="mcc")["guess"]
        assert -1 <= row["interval"][0] <= row["score"] <= row["interval"][1] <= 1
        assert row["score"] == pytest.approx(expected)


@pytest.mark.filterwarnings("default:the model predicts no label")
@pytest.mark.parametrize("metric", [*SETS, "mcc"])
def test_every_consumer_takes_them(metric, cli):
    X, y = multilabel(rows=90) if metric in SETS else multiclass(labels=(1, 2))
    weights = np.resize([1, 2, 0.5], len(y))
    best = ml.tune(X, y, metric=metric, sample_weight=weights)
    assert 0.5 < best.score <= 1
    assert 0.5 < ml.cross_validate(X, y, k=2, sample_weight=weights)[metric] <= 1
    cli("tune", "--metric", metric, write_svm("rows.svm", X, y), "tuned")
    cli("train", "-c", 0.01, "rows.svm", "plain")
    score = json.loads(cli("evaluate", "--json", "--at", 2, "rows.svm", "tuned"))[metric]
    assert f"{score:.4f}" in cli("compare", "--metric", metric, "rows.svm", "plain", "tuned")


@pytest.mark.parametrize("metric", ["pr_auc", "auprc", "average_precision"])
def test_other_names_lead_to_pr_auc(metric):
    with pytest.raises(ValueError, match="macro_pr_auc"):
        ml.tune(*multiclass(labels=(0, 1)), metric=metric)
