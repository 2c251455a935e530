import numpy as np
import pytest
from sklearn import metrics
from support import multiclass, multilabel

import libsvm_ml as ml
from libsvm_ml._selection import Conventions, Outcome, Truth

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
    measures = Outcome(Truth(truth), predicted, lambda: scores)
    assert {name: measures[name] for name in expected} == pytest.approx(expected)


def test_by_hand_where_scikit_learn_has_no_twin():
    truth = np.array([[0, 1, 0, 1], [1, 0, 0, 0], [0, 0, 0, 0]], dtype=bool)
    predicted = np.array([[0, 1, 0, 0], [0, 0, 0, 0], [0, 0, 0, 0]], dtype=bool)
    scores = np.tile([4.0, 3, 2, 1], (3, 1))
    plain, mulan = (
        Outcome(Truth(truth), predicted, lambda: scores, Conventions(zero_division=zero))
        for zero in (0, 1)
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
        "ndcg_at_2",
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
