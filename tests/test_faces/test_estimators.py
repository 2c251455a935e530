import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GridSearchCV, cross_val_predict
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import check_estimator
from support import multiclass, multilabel

import libsvm_ml as ml
from libsvm_ml.estimators import MulticlassSVC, MultilabelSVC


@pytest.mark.parametrize(
    "estimator",
    [
        MultilabelSVC(),
        MultilabelSVC(strategy="binary-relevance", probability=True),
        MulticlassSVC(),
        MulticlassSVC(strategy="tree"),
        MulticlassSVC(strategy="one-vs-rest"),
    ],
)
def test_scikit_learns_checks(estimator):
    reason = "as in SVC, Platt's sigmoids may put first another class than the votes do"
    expected = {"check_classifiers_train": reason} if estimator.probability else None
    results = check_estimator(estimator, expected_failed_checks=expected, on_skip=None)
    assert sum(result["status"] == "passed" for result in results) > 40


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_matrix, pd.DataFrame])
@pytest.mark.parametrize(
    ("kind", "problem"), [(MultilabelSVC, multilabel), (MulticlassSVC, multiclass)]
)
def test_in_a_pipeline_under_a_grid_search(kind, problem, form):
    X, y = problem()
    grid = {f"{kind.__name__.lower()}__C": [1e-3, 10]}
    search = GridSearchCV(make_pipeline(MaxAbsScaler(), kind()), grid, scoring="f1_micro", cv=3)
    search = pickle.loads(pickle.dumps(clone(search).fit(form(X), y)))
    assert_array_equal(search.predict(form(X)), ml.train(X, y, C=10, scale="maxabs").predict(X))


def test_binary_relevance_equals_one_vs_rest_svc():
    X, Y = multilabel()
    ours = MultilabelSVC(strategy="binary-relevance", gamma="scale", tol=1e-8).fit(X, Y)
    theirs = OneVsRestClassifier(SVC(tol=1e-8)).fit(X, Y)
    assert_allclose(ours.decision_function(X), theirs.decision_function(X), atol=1e-5)
    assert_array_equal(ours.predict(X), theirs.predict(X))


def test_named_labels_and_weights():
    X, y = multiclass(labels=("oak", "ash"))
    options = {"class_weight": {"oak": 5}, "gamma": 0.2, "tol": 1e-8}
    ours, theirs = MulticlassSVC(**options).fit(X, y), SVC(**options).fit(X, y)
    assert_allclose(ours.decision_function(X), theirs.decision_function(X), atol=1e-5)
    X, Y = multilabel()
    assert MultilabelSVC().fit(X, pd.DataFrame(Y, columns=list("dcba"))).classes_.tolist() == list(
        "dcba"
    )


def test_cross_validation_slices_a_precomputed_kernel():
    X, y = multiclass()
    given = cross_val_predict(MulticlassSVC(kernel="precomputed"), rbf_kernel(X), y)
    assert_array_equal(given, cross_val_predict(MulticlassSVC(), X, y))
