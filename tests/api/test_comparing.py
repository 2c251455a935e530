"""Nested folds, joined files, measures of probabilities, and `compare`."""

from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
from distributed import Client
from scipy import stats
from sklearn import metrics

import libsvm_ml as ml

SEARCH = {"C": [0.5, 8], "gamma": [0.1, 1]}


def tagged(seed=0, rows=90):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, 4))
    return X, X[:, :3] + rng.normal(size=(rows, 3)) > 0.3


@pytest.mark.parametrize("has_groups", [False, True])
def test_a_nested_run_is_a_loop_of_tune_and_evaluate(has_groups):
    X, Y = tagged()
    frame = pd.DataFrame(X, columns=list("abcd")).assign(shop=np.resize(["n", "s", "w"], len(X)))
    groups = np.arange(len(X)) // 3 if has_groups else None
    fold = ml.assign_folds(Y, 3, groups=groups)
    options = {"folds": fold, "groups": groups, "tune": True, **SEARCH}
    report, answers = (
        ml.cross_validate(frame, Y, per_fold=True, **options),
        ml.cross_predict(frame, Y, **options),
    )
    for at in range(3):
        train, test = fold != at, fold == at
        best = ml.tune(
            frame[train], Y[train], groups=groups[train] if has_groups else None, **SEARCH
        )
        assert report["params"][at] == answers.params[at] == best.params
        expected = ml.evaluate(best.model, frame[test], Y[test])
        for name in ("micro_f1", "ranking_loss"):
            assert report["per_fold"][at][name] == pytest.approx(expected[name])
        assert (answers.predicted[test] == best.model.predict(frame[test])).all()


def test_on_noise_a_nested_run_scores_chance():
    scores = []
    for seed in range(6):
        rng = np.random.default_rng(seed)
        X, y = rng.normal(size=(80, 5)), rng.permutation(80) % 2
        scores.append(ml.cross_validate(X, y, folds=4, tune=True, **SEARCH)["accuracy"])
    assert np.mean(scores) == pytest.approx(0.5, abs=0.06)


def test_a_nested_run_on_dask_gives_the_same():
    X, Y = tagged()
    options = {"folds": 2, "tune": True, **SEARCH}
    with (
        Client(processes=False, n_workers=1, dashboard_address=None),
        joblib.parallel_config("dask"),
    ):
        remote = ml.cross_validate(X, Y, **options)
    assert remote["micro_f1"] == pytest.approx(ml.cross_validate(X, Y, **options)["micro_f1"])


def test_the_command_prints_the_nested_report(cli):
    X, Y = tagged()
    pd.DataFrame(X, columns=list("abcd")).assign(y=Y[:, 0]).to_csv("t.csv", index=False)
    expected = ml.cross_validate(ml.read_dataset("t.csv", labels="y"), folds=3, tune=True)
    printed = cli("tune", "--outer-folds", 3, "--labels", "y", "t.csv", "m")
    assert f"{expected['accuracy']:.4f}" in printed.split("outer folds")[1]


def test_several_files_are_read_as_one():
    Path("a.csv").write_text("x,shop,tags\n1,north,a\n5,south,a;b\n")
    Path("b.csv").write_text("x,shop,tags\n3,west,c\n")
    Path("all.csv").write_text("x,shop,tags\n1,north,a\n5,south,a;b\n3,west,c\n")
    joined, whole = (ml.read_dataset(each, tags="tags") for each in (["a.csv", "b.csv"], "all.csv"))
    assert joined.labels == whole.labels == ("a", "b", "c")
    assert (joined.X.tolist(), joined.Y.tolist()) == (whole.X.tolist(), whole.Y.tolist())
    Path("c.csv").write_text("z,shop,tags\n3,west,c\n")
    with pytest.raises(ValueError, match=r"c\.csv"):
        ml.read_dataset(["a.csv", "c.csv"], tags="tags")


@pytest.mark.parametrize("classes", [2, 4])
def test_brier_and_log_loss_of_classes_are_scikit_learns(classes):
    rng = np.random.default_rng(classes)
    y, chances = rng.integers(classes, size=60), rng.dirichlet(np.ones(classes), 60)
    report = ml.measure(y, probabilities=chances)
    assert report["brier"] == pytest.approx(metrics.brier_score_loss(y, chances))
    assert report["log_loss"] == pytest.approx(metrics.log_loss(y, chances))


def test_brier_and_log_loss_of_label_sets_are_scikit_learns():
    X, Y = tagged()
    model = ml.train(X, Y, probability=True)
    report, cells = ml.evaluate(model, X, Y), (Y.ravel(), model.predict_proba(X).ravel())
    assert report["brier"] == pytest.approx(metrics.brier_score_loss(*cells))
    assert report["log_loss"] == pytest.approx(metrics.log_loss(*cells))
    assert "brier" in ml.cross_validate(X, Y, probability=True)
    assert "brier" not in ml.evaluate(ml.train(X, Y), X, Y)


def test_a_difference_in_accuracy_agrees_with_the_paired_t_test():
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=400)
    first, second = (np.where(rng.random(400) < share, y, 1 - y) for share in (0.7, 0.76))
    report = ml.compare(y, {"first": first, "second": second})
    test = stats.ttest_rel((second == y) * 1, (first == y) * 1)
    assert report["first"].keys() == {"score", "interval"}
    assert report["second"]["score"] == metrics.accuracy_score(y, second)
    assert report["second"]["p"] == pytest.approx(test.pvalue, abs=0.03)
    assert report["second"]["difference_interval"] == pytest.approx(
        test.confidence_interval(), abs=0.006
    )


@pytest.mark.parametrize("group_size", [1, 6])
def test_equally_good_methods_differ_in_one_trial_of_twenty(group_size):
    alarms = 0
    for seed in range(500):
        rng, groups = np.random.default_rng(seed), np.arange(180) // group_size
        y = rng.integers(2, size=180)
        methods = {}
        for name in "ab":
            skill = rng.beta(1.5, 0.5, 180)[groups]
            methods[name] = np.where(rng.random(180) < skill, y, 1 - y)
        if ml.compare(y, methods, groups=groups, seed=seed)["b"]["p"] < 0.05:
            alarms += 1
    assert 0.02 <= alarms / 500 <= 0.08


def test_results_of_cross_predict_are_compared_by_any_measure():
    X, Y = tagged()
    answers = ml.cross_predict(X, Y, probability=True)
    expected = ml.measure(
        Y, answers.predicted, answers.margins, probabilities=answers.probabilities
    )
    for metric in ("micro_f1", "macro_f1", "ranking_loss", "brier"):
        report = ml.compare(Y, {"ours": answers}, metric=metric)["ours"]
        assert report["score"] == pytest.approx(expected[metric])
        assert report["interval"][0] < report["score"] < report["interval"][1]


@pytest.mark.parametrize(
    ("truth", "predicted"),
    [(list("abab"), list("aba")), (list("abab"), list("xyxy")), (np.eye(4), np.eye(4)[:, :3])],
)
def test_other_lengths_or_labels_are_refused(truth, predicted):
    with pytest.raises(ValueError, match="the method 'odd'"):
        ml.compare(truth, {"fine": truth, "odd": predicted})
