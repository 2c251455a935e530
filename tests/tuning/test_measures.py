import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.ensemble import RandomForestClassifier
from support import multiclass, multilabel, problem_for

import libsvm_ml as ml

RATES = [f"{a}_{r}" for a in ("example", "micro", "macro") for r in ("precision", "recall", "f1")]
SET_MEASURES = ["hamming_loss", "subset_accuracy", "example_accuracy", *RATES]
RANKING_MEASURES = [
    "ranking_loss",
    "error_set_size",
    "is_error",
    "one_error",
    "coverage",
    "average_precision",
    "micro_auc",
    "macro_auc",
]


@pytest.mark.parametrize("seed", range(15))
def test_equal_scikit_learns(seed):
    rng = np.random.default_rng(seed)
    shape = rng.integers(20, 40), rng.integers(3, 9)
    truth, predicted = rng.random((2, *shape)) < rng.uniform(0.15, 0.6)
    truth[:2] = np.arange(shape[1]) % 2 == [[0], [1]]
    scores, labelled = rng.normal(size=shape), truth.any(axis=1)
    expected = {
        "hamming_loss": metrics.hamming_loss(truth, predicted),
        "subset_accuracy": metrics.accuracy_score(truth, predicted),
        "example_accuracy": metrics.jaccard_score(
            truth, predicted, average="samples", zero_division=0
        ),
        "ranking_loss": metrics.label_ranking_loss(truth, scores),
        "coverage": metrics.coverage_error(truth, scores) - labelled.mean(),
        "average_precision": metrics.label_ranking_average_precision_score(
            truth[labelled], scores[labelled]
        ),
        "ndcg_at_3": metrics.ndcg_score(truth, scores, k=3),
    }
    for name, average in {"example": "samples", "micro": "micro", "macro": "macro"}.items():
        rates = metrics.precision_recall_fscore_support(
            truth, predicted, average=average, zero_division=0
        )
        expected |= {
            f"{name}_{r}": v for r, v in zip(("precision", "recall", "f1"), rates, strict=False)
        }
    for average in ("micro", "macro"):
        expected[f"{average}_auc"] = metrics.roc_auc_score(truth, scores, average=average)
    measures = ml.measure(truth, predicted, scores)
    assert {name: measures[name] for name in expected} == pytest.approx(expected)


def test_by_hand_where_scikit_learn_has_no_twin():
    truth = np.array([[0, 1, 0, 1], [1, 0, 0, 0], [0, 0, 0, 0]], dtype=bool)
    predicted = np.array([[0, 1, 0, 0], [0, 0, 0, 0], [0, 0, 0, 0]], dtype=bool)
    scores = np.tile([4.0, 3, 2, 1], (3, 1))
    plain, mulan = (
        ml.measure(truth, predicted, scores, k=(1, 2, 3, 5), zero_division=zero) for zero in (0, 1)
    )
    names = ("error_set_size", "is_error", "one_error", "precision_at_2", "average_precision")
    assert [plain[name] for name in names] == pytest.approx([1, 1 / 3, 2 / 3, 1 / 3, 0.75])
    assert (plain["example_precision"], mulan["example_precision"]) == (1 / 3, 2 / 3)
    assert (plain["macro_f1"], mulan["macro_f1"]) == (1 / 4, 2 / 4)


def test_evaluate_measures_what_the_model_predicts():
    X, Y = multilabel()
    model = ml.train(X[:30], Y[:30])
    report = ml.evaluate(model, X, Y, k=2, per_label=True)
    assert set(report) == {
        *SET_MEASURES,
        *RANKING_MEASURES,
        "precision_at_2",
        "recall_at_2",
        "ndcg_at_2",
        "micro_pr_auc",
        "macro_pr_auc",
        "per_label",
    }
    assert report["ranking_loss"] == pytest.approx(metrics.label_ranking_loss(Y, model.scores(X)))
    per_label = metrics.f1_score(Y, model.predict(X), average=None)
    assert [row["f1"] for row in report["per_label"].values()] == pytest.approx(per_label)


def test_a_ranking_only_model_has_ranking_measures_only():
    X, Y = multilabel()
    report = ml.evaluate(ml.train(X, Y, strategy="pairwise"), X, Y)
    assert set(RANKING_MEASURES) <= set(report)
    assert not set(SET_MEASURES) & set(report)


@pytest.mark.parametrize("strategy", ["pairwise", "one-vs-rest", "tree"])
def test_accuracy_of_single_label_data(strategy):
    X, y = multiclass()
    model = ml.train(X[y != 3], y[y != 3], strategy=strategy)
    assert ml.evaluate(model, X, y)["accuracy"] == (model.predict(X) == y).mean()


@pytest.mark.parametrize("seed", range(4))
def test_measure_treats_a_forests_ties_as_scikit_learn_does(seed):
    X, Y = multilabel(seed, rows=120, labels=6)
    forest = RandomForestClassifier(4, random_state=seed).fit(X[:60], Y[:60])
    X, Y = X[60:][Y[60:].any(axis=1)], Y[60:][Y[60:].any(axis=1)]
    scores = np.column_stack([each[:, 1] for each in forest.predict_proba(X)])
    report = ml.measure(Y, forest.predict(X), forest.predict_proba(X))
    expected = {
        "micro_f1": metrics.f1_score(Y, forest.predict(X), average="micro"),
        "ranking_loss": metrics.label_ranking_loss(Y, scores),
        "coverage": metrics.coverage_error(Y, scores) - 1,
        "average_precision": metrics.label_ranking_average_precision_score(Y, scores),
        "ndcg_at_3": metrics.ndcg_score(Y, scores, k=3),
        "macro_auc": metrics.roc_auc_score(Y, scores),
        "micro_auc": metrics.roc_auc_score(Y, scores, average="micro"),
    }
    assert {name: report[name] for name in expected} == pytest.approx(expected)
    assert report == pytest.approx(
        ml.measure(Y[:, ::-1], forest.predict(X)[:, ::-1], scores[:, ::-1])
    )


@pytest.mark.parametrize("strategy", ["calibrated", "binary-relevance", "one-vs-rest", "tree"])
def test_measure_equals_evaluate_on_our_predictions(strategy):
    X, y = problem_for(strategy)
    model = ml.train(X[::2], y[::2], strategy=strategy)
    scores = pd.DataFrame(model.margins(X), columns=model.labels)
    ours, expected = (
        ml.measure(y, model.predict(X), scores, per_label=True),
        ml.evaluate(model, X, y, per_label=True),
    )
    assert ours.pop("per_label") == expected.pop("per_label")
    assert ours == pytest.approx(expected)


def test_measure_matches_names_and_needs_only_what_is_given():
    truth = pd.DataFrame({"b": [1, 0], "a": [1, 1]})
    assert ml.measure(truth, [{"a", "b"}, {"a"}])["subset_accuracy"] == 1
    report = ml.measure(truth, scores=pd.DataFrame({"a": [0, 2], "b": [1, 1]}))
    assert (report["ranking_loss"], "micro_f1" in report) == (0, False)
    assert ml.measure([0, 1, 1], [0, 1, 0], [-2, 3, -1])["macro_auc"] == 1
    with pytest.raises(ValueError, match="3 columns"):
        ml.measure(truth, scores=np.eye(2, 3))


def test_a_forest_that_saw_a_label_never_or_always():
    X, Y = multilabel()
    seen = np.column_stack([Y[:, :2], np.zeros(60, bool), np.ones(60, bool)])
    forest = RandomForestClassifier(10, random_state=0).fit(X, seen)
    given = forest.predict_proba(X)
    scores = np.column_stack([given[0][:, 1], given[1][:, 1], np.zeros(60), np.ones(60)])
    assert ml.measure(Y, forest.predict(X), given) == ml.measure(Y, forest.predict(X), scores)


def test_the_truth_decides_whether_probabilities_are_of_classes():
    rng = np.random.default_rng(0)
    y, P = rng.integers(3, size=300), rng.dirichlet([2, 2, 2], 300).round(2).clip(0.01)
    report = ml.measure(y, probabilities=P)
    assert report["brier"] == pytest.approx(((np.eye(3)[y] - P) ** 2).sum(axis=1).mean())
    assert report["log_loss"] == pytest.approx(-np.log(P[np.arange(300), y]).mean())
    Y = rng.random((300, 3)) < 0.4
    assert ml.measure(Y, probabilities=P)["brier"] == pytest.approx(((Y - P) ** 2).mean())


def test_two_classes_have_one_auc():
    from sklearn.metrics import roc_auc_score

    rng = np.random.default_rng(0)
    y = (rng.random(300) < 0.3) * 1
    p = 1 / (1 + np.exp(-3 * y - rng.normal(size=300)))
    report = ml.measure(y, scores=p)
    assert report["micro_auc"] == report["macro_auc"] == pytest.approx(roc_auc_score(y, p))
