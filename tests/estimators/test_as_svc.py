"""Code written for SVC, and for LibSVM's programs, runs on ours."""

import shutil
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import AdaBoostClassifier, BaggingClassifier
from sklearn.feature_selection import RFE
from sklearn.model_selection import GroupKFold, cross_val_score, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from support import dense, multiclass, multilabel, run, write_svm

import libsvm_ml as ml
from libsvm_ml import svmutil
from libsvm_ml.estimators import MulticlassSVC, MultilabelSVC, TunedSVC

PROGRAMS = Path(sys.executable).parent


@pytest.mark.parametrize("name", ["glass", "segment"])
@pytest.mark.parametrize("kernel", ["rbf", "linear"])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("classes", [slice(2), slice(None)])
def test_attributes_equal_svcs(name, kernel, weighted, classes, public):
    data = ml.read_dataset(public / f"data/uci/{name}.svm")
    # Equal rows may share out their coefficients in any way.
    rows = np.sort(np.unique(dense(data.X), axis=0, return_index=True)[1])
    rows = rows[data.Y[rows, classes].any(axis=1)]
    X, y = StandardScaler().fit_transform(dense(data.X)[rows]), data.Y[rows].argmax(axis=1)
    weights = np.random.default_rng(0).integers(1, 4, len(y)) if weighted else None
    options = {"kernel": kernel, "gamma": 0.1, "tol": 1e-9, "C": 0.5}
    ours, theirs = (
        kind(**options).fit(X, y, sample_weight=weights) for kind in (MulticlassSVC, SVC)
    )
    for attribute in ("support_", "n_support_", "support_vectors_"):
        assert_array_equal(getattr(ours, attribute), getattr(theirs, attribute))
    for attribute in ("dual_coef_", "intercept_", *["coef_"] * (kernel == "linear")):
        assert_allclose(getattr(ours, attribute), getattr(theirs, attribute), atol=2e-3)
    assert hasattr(ours, "coef_") == (kernel == "linear")
    for shape in ("ovr", "ovo"):
        values = [
            each.set_params(decision_function_shape=shape).decision_function(X)
            for each in (ours, theirs)
        ]
        assert_allclose(*values, atol=1e-4)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix])
@pytest.mark.parametrize("strategy", ["calibrated", "binary-relevance"])
def test_a_row_for_each_label_in_the_users_units(form, strategy):
    X, Y = multilabel()
    X = X * [1, 10, 100, 0.1, 5] + 7
    estimator = MultilabelSVC(strategy=strategy, kernel="linear", scale="standard").fit(form(X), Y)
    against_virtual = estimator.model_.decision_values(X)[:, np.triu_indices(5, 1)[1] == 4]
    assert_allclose(X @ dense(estimator.coef_).T + estimator.intercept_, against_virtual, atol=1e-9)
    assert_array_equal(dense(estimator.support_vectors_), X[estimator.support_])
    assert_array_equal(np.count_nonzero(dense(estimator.dual_coef_), axis=1), estimator.n_support_)


def test_svcs_arguments():
    X, y = multiclass(labels=range(6))
    test = np.random.default_rng(0).normal(size=(3000, 4)) * 2
    options = {
        "kernel": "linear",
        "tol": 1e-8,
        "cache_size": 50,
        "shrinking": False,
        "max_iter": -1,
    }
    for ties in (False, True):
        ours, theirs = (
            kind(break_ties=ties, **options).fit(X, y).predict(test)
            for kind in (MulticlassSVC, SVC)
        )
        assert_array_equal(ours, theirs)
    logs = [
        MulticlassSVC(probability=True, random_state=s).fit(X, y).predict_log_proba(X)
        for s in (1, 1, np.random.RandomState(0))
    ]
    assert (logs[0] == logs[1]).all() and (logs[0] != logs[2]).any()
    assert_allclose(np.exp(logs[0]).sum(axis=1), 1)
    with pytest.raises(ValueError, match="LibSVM has no such setting"):
        MulticlassSVC(max_iter=100).fit(X, y)


@pytest.mark.filterwarnings("ignore:.*rounded")
@pytest.mark.parametrize(
    "wrapper",
    [
        BaggingClassifier(MulticlassSVC(), random_state=0),
        AdaBoostClassifier(MulticlassSVC(C=100), n_estimators=5),
        RFE(MulticlassSVC(kernel="linear"), n_features_to_select=3),
        CalibratedClassifierCV(MulticlassSVC()),
        make_pipeline(StandardScaler(), TunedSVC(folds=2)),
    ],
)
def test_scikit_learns_wrappers(wrapper):
    assert cross_val_score(wrapper, *multiclass(), cv=2, error_score="raise").mean() > 0.7


@pytest.mark.parametrize("problem", [multilabel, multiclass])
def test_tuned_svc_is_tune(problem):
    X, y = problem()
    estimator, result = (
        TunedSVC(folds=3, kernel=["linear", "rbf"]).fit(X, y),
        ml.tune(X, y, folds=3, kernel=["linear", "rbf"]),
    )
    assert estimator.best_score_ == result.score
    assert_array_equal(estimator.predict(X), result.model.predict(X))
    assert_array_equal(ml.train(X, y, **estimator.best_params_).scores(X), result.model.scores(X))
    assert len(pd.DataFrame(estimator.cv_results_)) == len(result.table)


def test_metadata_routing():
    X, y = multiclass()
    params = {"sample_weight": 1 + np.arange(80) % 3, "groups": np.arange(80) // 4}
    with sklearn.config_context(enable_metadata_routing=True):
        scores = []
        for estimator in (
            MulticlassSVC(gamma=0.2),
            SVC(gamma=0.2),
            TunedSVC(C=1, gamma=0.2, scale=None).set_fit_request(groups=True),
        ):
            estimator.set_fit_request(sample_weight=True).set_score_request(sample_weight=True)
            scores.append(
                cross_validate(estimator, X, y, cv=GroupKFold(3), params=params)["test_score"]
            )
    assert_allclose(scores[::2], [scores[1]] * 2)


def grid(program, data):
    options = ["-log2c", "1,5,4", "-log2g", "-3,1,4", "-gnuplot", "null", "-out", "null", "-v", 3]
    return run("svm-grid", *options, "-svmtrain", program, data).splitlines()[-1].split()


def test_libsvms_grid_runs_on_our_program(public, stock_tools):
    glass = public / "data/uci/glass.svm"
    assert grid(PROGRAMS / "libsvm-ml-train", glass) == grid(shutil.which("svm-train"), glass)
    assert (
        20 < float(grid(PROGRAMS / "libsvm-ml-train", write_svm("sets", *multilabel()))[-1]) < 100
    )


def test_decision_values_on_the_command_line(cli):
    X, Y = multilabel()
    run(PROGRAMS / "libsvm-ml-train", "-c", 2, write_svm("data", X, Y))
    run(PROGRAMS / "libsvm-ml-predict", "--decision-values", "data", "data.model", "out")
    assert_allclose(
        np.loadtxt("out"), ml.train(X, Y, C=2, gamma="auto").decision_values(X), atol=1e-9
    )
    cli("predict", "--decision-values", "data", "data.model", "out.csv")
    written = pd.read_csv("out.csv", dtype=str)["4 vs virtual"]
    assert_array_equal(list(map(float, written)), np.loadtxt("out")[:, -1])


def test_an_infinite_cost_is_a_hard_margin():
    X, y = multiclass()
    expected = SVC(C=np.inf, gamma=1).fit(X, y).decision_function(X)
    ours = MulticlassSVC(C=np.inf, gamma=1).fit(X, y)
    assert_allclose(ours.decision_function(X), expected, atol=2e-3)
    ours.model_.save("model")
    model = svmutil.svm_train(y, X, "-q -c inf -g 1")
    assert svmutil.svm_predict(y, X, model, "-q")[1][0] == 100


def test_it_takes_all_parameters_of_svc():
    X, y = multiclass()
    ours = MulticlassSVC(**SVC().get_params()).fit(X, y)
    assert (ours.predict(X) == SVC().fit(X, y).predict(X)).all()
    assert not hasattr(ours, "predict_proba")


def test_rows_of_digits_are_numbers():
    X, y = [["0.1", "0.2"], ["0.9", "0.8"]], [0, 1]
    ours, theirs = (kind().fit(X, y).decision_function(X) for kind in (MulticlassSVC, SVC))
    np.testing.assert_allclose(ours, theirs, atol=1e-6)
