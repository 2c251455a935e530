import copy
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import SVC
from support import (
    KERNELS,
    MULTILABEL,
    STRATEGIES,
    awkward,
    multiclass,
    multilabel,
    plain_loop,
    plain_votes,
    problem_for,
)

import libsvm_ml as ml


@pytest.mark.filterwarnings("ignore:every row that knows")
@pytest.mark.parametrize("strategy", MULTILABEL)
@pytest.mark.parametrize("seed", range(12))
def test_equals_a_plain_loop_over_upstream(strategy, seed):
    X, Y = awkward(seed)
    test, k, kernel = multilabel(seed + 100, rows=15)[0], Y.shape[1], seed % 4
    weights = np.random.default_rng(seed).choice([0.5, 1, 3], k + 1).tolist()
    class_weight = dict(enumerate(weights[:k]))
    class_weight |= {} if strategy == "pairwise" else {"virtual": weights[k]}
    options = {"C": 2, "gamma": 0.05, "degree": 2, "coef0": 0.3, "tol": 1e-8}
    model = ml.train(
        X, Y, strategy=strategy, kernel=KERNELS[kernel], class_weight=class_weight, **options
    )
    flags = f"-t {kernel} -c 2 -g 0.05 -d 2 -r 0.3 -e 1e-8"
    expected = plain_loop(X, Y, test, strategy, flags, weights)
    assert_allclose(model.decision_values(test), expected, atol=1e-5)

    votes = plain_votes(expected, k + (strategy != "pairwise"))
    assert_array_equal(model.votes(test), votes)
    chosen, scores = model.predict(test), model.scores(test)
    if strategy == "calibrated":
        assert_array_equal(chosen, votes[:, :k] >= votes[:, k:])
    elif strategy == "binary-relevance":
        assert_array_equal(chosen, expected[:, np.triu_indices(k + 1, 1)[1] == k] > 0)
    else:
        assert_array_equal(chosen, np.eye(k, dtype=bool)[votes.argmax(axis=1)])
    ranked = np.take_along_axis(chosen, np.argsort(-scores), axis=1)
    assert (np.diff(ranked.astype(int)) <= 0).all(), "the set is a prefix of the ranking"
    assert (np.diff(np.sort(scores)) > 0).all(), "ties are broken"


@pytest.mark.parametrize("strategy", MULTILABEL)
def test_nu_svc_equals_the_plain_loop(strategy):
    X, Y = multilabel()
    model = ml.train(X, Y, strategy=strategy, nu=0.3, gamma=0.2, tol=1e-8)
    expected = plain_loop(X, Y, X, strategy, "-s 1 -n 0.3 -g 0.2 -e 1e-8")
    assert_allclose(model.decision_values(X), expected, atol=1e-4)


@pytest.mark.parametrize("strategy", MULTILABEL)
def test_matches_the_java_original(strategy, public):
    train = ml.read_dataset(public / "reference/emotions.train")
    test = ml.read_dataset(public / "reference/emotions.test", like=train)
    reference = np.loadtxt(public / "reference/emotions.calibrated.txt")
    virtual = np.triu_indices(7, 1)[1] == 6
    values = ml.train(train, strategy=strategy, gamma=0.25, tol=1e-6).decision_values(test.X)
    if strategy == "binary-relevance":
        values, reference = values[:, virtual], reference[:, virtual]
    assert_allclose(
        values, reference[:, ~virtual] if strategy == "pairwise" else reference, atol=1e-5
    )


@pytest.mark.parametrize("strategy", STRATEGIES[:4])
def test_a_precomputed_kernel_gives_the_same_model(strategy):
    X, y = problem_for(strategy)
    test = X[:9] + 0.3
    direct = ml.train(X, y, strategy=strategy, gamma=0.2, tol=1e-8)
    given = ml.train(rbf_kernel(X, gamma=0.2), y, strategy=strategy, kernel="precomputed", tol=1e-8)
    given.save("model")
    for model in (given, ml.load_model("model")):
        values = model.decision_values(rbf_kernel(test, X, gamma=0.2))
        assert_allclose(values, direct.decision_values(test), atol=1e-5)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("offsets", [1e6, np.tile([[1e6], [-1e6]], (30, 1))])
def test_rbf_stays_accurate_far_from_the_origin(form, offsets):
    X, Y = multilabel()
    X = X + offsets
    model = ml.train(form(X), Y, gamma=0.2, tol=1e-8)
    kernel = np.exp(-0.2 * ((X[:, None] - X) ** 2).sum(axis=2))
    expected = ml.train(kernel, Y, kernel="precomputed", tol=1e-8).decision_values(kernel)
    model.save("model")
    for each in (model, ml.load_model("model")):
        assert_allclose(each.decision_values(form(X)), expected, atol=1e-5)


@pytest.mark.parametrize("strategy", STRATEGIES)
@pytest.mark.parametrize("memory_mb", [0.001, 0.6, 2.5])
@pytest.mark.parametrize("density", [1, 0.05])
def test_every_memory_budget_gives_the_same_answers(strategy, memory_mb, density):
    make = multilabel if strategy in MULTILABEL[1:] else multiclass
    X, y = make(rows=601, features=30)
    X = sparse.csr_array(X * (np.random.default_rng(0).random(X.shape) < density))
    options = {"strategy": strategy, "tol": 1e-8, "gamma": 0.05}
    expected = ml.train(X, y, **options).decision_values(X)
    values = ml.train(X, y, memory_mb=memory_mb, **options).decision_values(X)
    assert_allclose(values, expected, atol=1e-5)


@pytest.mark.parametrize("kernel", ["rbf", "precomputed"])
def test_duels_of_many_classes_under_a_budget(kernel):
    X, y = multiclass(rows=605, labels=range(1, 9))
    X = rbf_kernel(X) if kernel == "precomputed" else X
    Y = y[:, None] == np.arange(9)  # class 0 has no rows
    tight = {"kernel": kernel, "memory_mb": 1.5, "tol": 1e-8}
    roomy = tight | {"memory_mb": None}
    assert_allclose(
        *(ml.train(X, Y, **each).decision_values(X) for each in (tight, roomy)), atol=1e-5
    )
    losses = [ml.cross_validate(X, Y, **each)["ranking_loss"] for each in (tight, roomy)]
    assert losses[0] == pytest.approx(losses[1])


def test_features_in_every_form():
    X, Y = multilabel()
    X[X < -0.5] = 0
    expected = ml.train(X, Y, tol=1e-8).decision_values(X)
    dicts = [{j: v for j, v in enumerate(row, 1) if v} for row in X.tolist()]
    forms = [X.tolist(), dicts, pd.DataFrame(X), np.asfortranarray(X), sparse.coo_matrix(X)]
    for form in [*forms, sparse.csr_array(X), sparse.csc_array(X), sparse.lil_matrix(X)]:
        assert_allclose(ml.train(form, Y, tol=1e-8).decision_values(form), expected, atol=1e-6)


def test_labels_in_every_form():
    X, Y = multilabel()
    expected = ml.train(X, Y).predict(X)
    lists = [np.flatnonzero(row).tolist() for row in Y]
    named = [{"abcd"[at] for at in row} for row in lists]
    frame = pd.DataFrame(Y.astype(int), columns=list("abcd"))
    for y in (
        Y * 1.0,
        (Y * 1).tolist(),
        sparse.csr_array(Y),
        lists,
        named,
        frame,
        pd.Series(lists),
    ):
        model = ml.train(X, y)
        assert_array_equal(model.predict(X), expected)
        assert model.labels == (tuple("abcd") if y is named or y is frame else (0, 1, 2, 3))


def test_dataframe_columns_are_matched_by_name():
    X, Y = multilabel()
    frame = pd.DataFrame(X, columns=list("vwxyz"))
    model = ml.train(frame, Y)
    assert_allclose(model.scores(frame[list("zyxwv")]), model.scores(X))
    with pytest.raises(ValueError, match="'z'"):
        model.predict(frame.rename(columns={"z": "q"}))


def test_the_default_strategy_follows_the_labels():
    X, y = multiclass(labels=("oak", "ash", "elm"))
    model = ml.train(X, y)
    assert (model.strategy, model.labels) == ("pairwise", ("ash", "elm", "oak"))
    assert (model.predict(X) == y).mean() > 0.8
    assert ml.train(*multilabel()).strategy == "calibrated"


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_one_class_is_always_predicted(strategy):
    ml.train([[1.0], [2.0]], [4, 4], strategy=strategy).save("model")
    predicted = ml.load_model("model").predict([[9.0]])
    assert predicted.tolist() in ([4], [[True]])


def test_top_k_and_min_labels_follow_the_ranking():
    X, Y = multilabel()
    model = ml.train(X, Y)
    rank = np.argsort(np.argsort(-model.scores(X)))
    assert_array_equal(model.predict(X, top_k=2), rank < 2)
    assert_array_equal(model.predict(X, min_labels=2), model.predict(X) | (rank < 2))


def test_balanced_weights_equal_scikit_learns():
    X, Y = multilabel()
    model = ml.train(X, Y, strategy="binary-relevance", class_weight="balanced", tol=1e-8)
    for label, margins in zip(Y.T, model.scores(X).T, strict=True):
        svc = SVC(class_weight="balanced", tol=1e-8).fit(X, label)
        assert_allclose(margins, svc.decision_function(X), atol=1e-5)


def test_arguments_are_left_unchanged():
    X = sparse.csr_matrix(([1.0, 2, 3, 4, 0], [1, 0, 1, 1, 0], [0, 2, 4, 5]), shape=(3, 2))
    y, weights = [[0], [1], [0, 1]], {0: 2}
    before = pickle.dumps((X.data, X.indices, X.indptr, y, weights))
    ml.train(X, y, class_weight=weights, scale="standard").predict(X)
    assert pickle.dumps((X.data, X.indices, X.indptr, y, weights)) == before


def test_the_model_is_immutable_and_owns_its_vectors():
    X, Y = multilabel()
    test, model = X.copy(), ml.train(X, Y)
    expected = copy.deepcopy(model).decision_values(test)
    X[:] = 0
    assert_array_equal(model.decision_values(test), expected)
    with pytest.raises(AttributeError):
        model.labels = ()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"X": [[1, np.nan], [0, 1], [1, 1]]}, r"X\[0, 1\] is nan"),
        ({"X": [[1, 0], [0, np.inf], [1, 1]]}, "finite"),
        ({"X": [[1, 0], [0, 1e200], [1, 1]]}, "at most"),
        ({"X": [[1, 0], [0, 1]]}, "2 rows, but y has 3"),
        ({"X": [[1, 0], [0], [1, 1]]}, "differ in length"),
        ({"X": [["a", 0], [0, 1], [1, 1]]}, "real numbers"),
        ({"X": np.zeros((0, 2)), "y": []}, "no rows"),
        ({"y": [[0.5], [1], [0, 1]]}, "fractional"),
        ({"y": [["a"], [1], []]}, "all integers or all strings"),
        ({"y": [[], [], []]}, "no row has a label"),
        ({"y": None}, "y is missing"),
        ({"C": np.nan}, "C must be"),
        ({"C": 0}, "C must be"),
        ({"gamma": np.nan}, "gamma must be"),
        ({"gamma": -1}, "gamma must not"),
        ({"class_weight": {1: 0}}, "weight of label 1"),
        ({"class_weight": {9: 2}}, "no such label"),
        ({"kernel": "gauss"}, "unknown kernel"),
        ({"strategy": "rakel"}, "unknown strategy"),
        ({"cost": 3}, "unknown option 'cost'"),
        ({"strategy": "tree"}, "exactly one label"),
        ({"nu": 2 / 3}, r"pair \(0, the virtual label\).*below 0.666667"),
        ({"kernel": "precomputed"}, "square"),
        ({"kernel": "poly", "degree": 500, "gamma": 9}, "overflow"),
        ({"strategy": "pairwise", "threshold": 0.5}, "virtual label"),
    ],
)
def test_bad_input_is_named(changes, message):
    arguments = {"X": [[1, 0], [0, 1], [1, 1]], "y": [[0], [1], [0, 1]]} | changes
    with pytest.raises(ValueError, match=message):
        ml.train(**arguments)


def test_nu_svc_on_contradictory_rows_is_an_error_not_infinite_coefficients():
    with pytest.raises(ValueError, match="no finite solution"):
        ml.train([[1.0]] * 4, [0, 1, 0, 1], nu=0.5)


def test_the_iteration_cap_is_a_warning():
    rng = np.random.default_rng(0)
    with pytest.warns(UserWarning, match=r"iteration cap.*scale"):
        ml.train(rng.normal(size=(12, 2)) * 1e4, np.arange(12) % 2, kernel="linear", C=1e4)


def test_a_model_that_predicts_nothing_points_to_tune():
    X, _ = multilabel()
    with pytest.warns(UserWarning, match="tune"):
        ml.train(X, np.eye(60, 3, dtype=bool), C=0.01)
