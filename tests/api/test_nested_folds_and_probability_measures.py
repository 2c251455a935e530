"""Nested folds, joined files, and measures of probabilities."""

from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
from distributed import Client
from sklearn import metrics
from support import need_a_cluster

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


@pytest.mark.filterwarnings("ignore:tune does no better")
def test_on_noise_a_nested_run_scores_chance():
    scores = []
    for seed in range(6):
        rng = np.random.default_rng(seed)
        X, y = rng.normal(size=(80, 5)), rng.permutation(80) % 2
        scores.append(ml.cross_validate(X, y, folds=4, tune=True, **SEARCH)["accuracy"])
    assert np.mean(scores) == pytest.approx(0.5, abs=0.06)


def test_a_nested_run_on_dask_gives_the_same():
    need_a_cluster()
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
    # Older releases of scikit-learn score only one class against the rest.
    each = [metrics.brier_score_loss(y == at, chances[:, at]) for at in range(classes)]
    assert report["brier"] == pytest.approx(each[1] if classes == 2 else sum(each))
    assert report["log_loss"] == pytest.approx(metrics.log_loss(y, chances))


def test_brier_and_log_loss_of_label_sets_are_scikit_learns():
    X, Y = tagged()
    model = ml.train(X, Y, probability=True)
    report, cells = ml.evaluate(model, X, Y), (Y.ravel(), model.predict_proba(X).ravel())
    assert report["brier"] == pytest.approx(metrics.brier_score_loss(*cells))
    assert report["log_loss"] == pytest.approx(metrics.log_loss(*cells))
    assert "brier" in ml.cross_validate(X, Y, probability=True)
    assert "brier" not in ml.evaluate(ml.train(X, Y), X, Y)
