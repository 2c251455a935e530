import pickle

import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from packaging.version import parse as parse_version
from scipy import sparse
from sklearn import metrics
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.metrics import f1_score
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GridSearchCV, TunedThresholdClassifierCV, cross_val_predict
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MaxAbsScaler
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import check_estimator
from support import MULTILABEL, awkward, label_sets, multiclass, multilabel, run_python

import libsvm_ml as ml
from libsvm_ml.estimators import MulticlassSVC, MultilabelSVC, TunedSVC

FORMS = ("dense", "sparse")


@pytest.mark.filterwarnings(
    "ignore:every row that knows",
    "ignore:tune does no better",
    "ignore:many rows have the same",
    "ignore:the model gives all rows",
)
@pytest.mark.parametrize(
    "estimator",
    [
        MultilabelSVC(),
        MultilabelSVC(strategy="binary-relevance", probability=True),
        MulticlassSVC(),
        MulticlassSVC(strategy="tree"),
        MulticlassSVC(strategy="one-vs-rest"),
        TunedSVC(C=[1, 8], gamma="scale", scale=None),
    ],
)
def test_scikit_learns_checks(estimator):
    within_tol = (
        "as in SVC, the check shuffles the rows, and LibSVM then stops elsewhere within tol"
    )
    expected = {f"check_sample_weight_equivalence_on_{form}_data": within_tol for form in FORMS}
    if hasattr(estimator, "max_iter"):
        expected["check_class_weight_classifiers"] = "it sets max_iter, which LibSVM lacks"
    if estimator.probability:
        expected["check_classifiers_train"] = "as in SVC, the sigmoids may overrule the votes"
    results = check_estimator(estimator, expected_failed_checks=expected, on_skip=None)
    assert sum(result["status"] == "passed" for result in results) > 40


@pytest.mark.filterwarnings("ignore:the model predicts no label")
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
    assert_array_equal(given, cross_val_predict(MulticlassSVC(gamma="auto"), X, y))


@pytest.mark.filterwarnings("ignore:every row that knows")
@pytest.mark.parametrize("strategy", MULTILABEL)
@pytest.mark.parametrize("counts", [{}, {"top_k": 2}, {"min_labels": 1}, {"top_k": 99}])
@pytest.mark.parametrize("seed", range(3))
def test_decision_function_is_positive_where_a_label_is_predicted(strategy, counts, seed):
    X, Y = awkward(seed)
    estimator = MultilabelSVC(strategy=strategy, **counts).fit(X, Y)
    values = estimator.decision_function(X)
    assert_array_equal(values > 0, estimator.predict(X))
    assert_array_equal(np.argsort(values), np.argsort(estimator.model_.scores(X)))


@pytest.mark.parametrize("labels", [("b", "a"), (7, 2, 5), tuple("abcdefg")])
def test_decision_function_of_classes_equals_svcs(labels):
    X, y = multiclass(labels=labels)
    ours, theirs = (kind(gamma=0.2, tol=1e-8).fit(X, y) for kind in (MulticlassSVC, SVC))
    assert_allclose(ours.decision_function(X), theirs.decision_function(X), atol=1e-5)


@pytest.mark.parametrize(
    "names", [None, ["up", "down"], [1, 0], ["up", "down", "left"], list("abcdefg")]
)
@pytest.mark.parametrize("probability", [False, True])
def test_scorers_see_every_column_as_it_is(names, probability):
    X, Y = multilabel(labels=len(names or "ab"))
    y = Y if names is None else pd.DataFrame(Y, columns=names)
    estimator = pickle.loads(pickle.dumps(MultilabelSVC(probability=probability).fit(X, y)))
    assert list(estimator.model_.labels) == (names or [0, 1])
    method = "predict_proba" if probability else "decision_function"
    values = getattr(estimator, method)(X)
    for name, function in {
        "roc_auc": metrics.roc_auc_score,
        "average_precision": metrics.average_precision_score,
    }.items():
        if (
            name == "average_precision"
            and names
            and parse_version(sklearn.__version__).release < (1, 9)
        ):
            continue  # older ones look for a class 1 among the names
        assert (
            metrics.get_scorer(name)(estimator, X, y)
            == function(Y, estimator.decision_function(X))
            > 0.8
        )
    scorer = metrics.make_scorer(metrics.label_ranking_loss, response_method=method)
    assert scorer(estimator, X, y) == metrics.label_ranking_loss(Y, values)
    assert cross_val_predict(estimator, X, y, cv=3, method=method).shape == Y.shape


@pytest.mark.parametrize("labels", [("up", "down"), (1, 0), (7, 2, 5), tuple("abcde")])
@pytest.mark.parametrize(
    "estimator",
    [
        MulticlassSVC(strategy="tree"),
        MulticlassSVC(probability=True),
        MultilabelSVC(probability=True),
    ],
)
def test_classes_through_scikit_learns_consumers(labels, estimator):
    X, y = multiclass(labels=labels, rows=100)
    calibrated = CalibratedClassifierCV(estimator, cv=3).fit(X, y)
    assert metrics.get_scorer("roc_auc_ovr")(calibrated, X, y) > 0.85
    fitted = clone(estimator).fit(X, y)
    if estimator.probability:
        assert metrics.get_scorer("neg_log_loss")(fitted, X, y) > -np.log(len(labels)) * 0.7
    if len(labels) == 2:
        assert metrics.get_scorer("roc_auc")(fitted, X, y) > 0.85
        assert TunedThresholdClassifierCV(estimator, cv=3).fit(X, y).score(X, y) > 0.8
    else:
        assert metrics.get_scorer("top_k_accuracy")(fitted, X, y) > 0.9


def test_weights_of_absent_classes():
    X, y = multiclass(labels=("dill", "mint"))
    with pytest.raises(ValueError, match="'dil'"):
        MulticlassSVC(class_weight={"dil": 5}).fit(X, y)
    lacking, exact = (
        MulticlassSVC(class_weight={"dill": 5, "mint": 1} | more).fit(X, y)
        for more in ({"sage": 2}, {})
    )
    assert_array_equal(lacking.decision_function(X), exact.decision_function(X))


def test_weights_that_look_like_those_of_two_sides():
    X, Y = multilabel()
    with pytest.warns(UserWarning, match="'virtual'"):
        estimator = MultilabelSVC(class_weight={0: 1, 1: 10}).fit(X, Y)
    assert_array_equal(estimator.model_.scores(X), ml.train(X, Y, class_weight={1: 10}).scores(X))


@pytest.mark.parametrize("labels", [("oak", "ash", "elm"), (7.0, 2.0), (2**40, 1)])
def test_the_saved_model_has_the_classes_names(labels):
    X, y = multiclass(labels=labels)
    estimator = MulticlassSVC(strategy="tree").fit(X, y)
    estimator.model_.save("model")
    assert estimator.score(X, y) > 0.8
    assert 2**40 in labels or (ml.load_model("model").predict(X) == estimator.predict(X)).all()


def test_score_takes_every_y_that_fit_takes():
    X, Y = multilabel()
    frame, sets = pd.DataFrame(Y, columns=list("abcd")), label_sets(Y, "abcd")
    estimator = MultilabelSVC().fit(X, sets)
    expected = metrics.accuracy_score(Y, estimator.predict(X))
    for y in (sets, pd.Series(sets), frame[list("dcba")], sparse.csr_array(Y), Y * 2 - 1):
        assert estimator.score(X, y) == expected


def test_gamma_zero_is_an_error():
    with pytest.raises(ValueError, match="gamma=0"):
        MulticlassSVC(gamma=0.0).fit(*multiclass())


def test_a_frames_columns_are_matched_by_name():
    X, Y = multilabel()
    frame = pd.DataFrame(X)
    estimator = MultilabelSVC().fit(frame, Y)
    assert_array_equal(estimator.predict(frame[[4, 3, 2, 1, 0]]), estimator.predict(X))


def test_an_estimators_saved_model_keeps_min_labels():
    X, Y = multilabel()
    estimator = MultilabelSVC(min_labels=1).fit(X, Y)
    estimator.model_.save("model")
    assert not ml.train(X, Y).predict(X).any(axis=1).all()
    assert_array_equal(ml.load_model("model").predict(X), estimator.predict(X))


def test_an_estimator_trains_what_train_trains():
    X, Y = multilabel()
    weights = 1 + np.arange(60) % 4
    assert_array_equal(
        MultilabelSVC(probability=True).fit(X, Y, sample_weight=weights).predict_proba(X),
        ml.train(X, Y, probability=True, sample_weight=weights).predict_proba(X),
    )


def test_tuned_svc_tries_scalings_beside_given_gammas():
    X, y = multiclass()
    X, options = X * [1, 1000, 1, 1], {"gamma": [0.1, 1], "scale": "auto"}
    chosen = TunedSVC(**options).fit(X, y).best_params_["scale"]
    assert chosen and chosen == ml.tune(X, y, **options).params["scale"]


@pytest.mark.parametrize("options", [{}, {"thorough": True}, {"per_pair": True}, {"nu": 0.2}])
@pytest.mark.parametrize("seed", range(2))
def test_rank_one_is_the_choice(options, seed):
    search = TunedSVC(folds=3, **options).fit(*multilabel(seed))
    (best,) = np.flatnonzero(search.cv_results_["rank_test_score"] == 1)
    assert search.cv_results_["params"][best] == search.best_params_
    assert search.cv_results_["mean_test_score"][best] == search.best_score_


def test_the_classes_of_two_labels_are_plain_arrays():
    X, Y = multilabel(labels=2)
    estimator = MultilabelSVC().fit(X, pd.DataFrame(Y, columns=["p", "q"]))
    taken = estimator.classes_[0][Y[:, 0] * 1]
    assert f1_score(taken, taken) == 1
    assert estimator.model_.labels == ("p", "q")


def test_the_estimators_name_their_extra():
    code = """
import sys
sys.modules["sklearn"] = None
try: import libsvm_ml.estimators
except ImportError as error: print(error)
"""
    assert "`sklearn` extra" in run_python(code)
