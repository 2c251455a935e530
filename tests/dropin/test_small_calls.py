"""Small calls go to upstream, and keep our checks and our model files."""

import array
import warnings

import numpy as np
import pandas as pd
import pytest
from libsvm import svmutil as upstream
from scipy import sparse
from sklearn.datasets import load_iris

import libsvm_ml as ml
from libsvm_ml import svmutil
from libsvm_ml._dropin import small_calls

X, Y = load_iris(return_X_y=True)


def test_repeated_cross_validation_draws_other_folds():
    noisy = np.random.default_rng(0).integers(3, size=len(Y))
    assert len({svmutil.svm_train(noisy, X, "-q -v 5") for _ in range(6)}) > 1


def test_a_small_model_is_upstreams_and_is_saved_as_ours():
    ours, theirs = (module.svm_train(Y, X, "-q -c 4") for module in (svmutil, upstream))
    expected = upstream.svm_predict(Y, X, theirs, "-q")
    assert svmutil.svm_predict(Y, X, ours, "-q") == expected
    svmutil.svm_save_model("m", ours)
    model = ml.load_model("m")
    assert model.params["C"] == 4
    np.testing.assert_allclose(model.decision_values(X), expected[2], atol=1e-9)


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_bad_values_are_still_refused(bad):
    spoiled = X.copy()
    spoiled[0, 0] = bad
    with pytest.raises(ValueError, match=r"NaN|finite"):
        svmutil.svm_train(Y, spoiled, "-q")
    with pytest.raises(ValueError, match=r"NaN|finite"):
        svmutil.svm_predict([], spoiled[:1].tolist(), svmutil.svm_train(Y, X, "-q"), "-q")


LABELS = {
    "list": list,
    "tuple": tuple,
    "array": np.array,
    "floats": lambda y: np.array(y, dtype=np.float32),
    "digits": lambda y: np.array(y).astype(str),
    "list of digits": lambda y: list(map(str, y)),
    "series": lambda y: pd.Series(y, index=np.arange(len(y))[::-1]),
    "array.array": lambda y: array.array("i", y),
    "range": lambda y: range(len(y)),
    "column": lambda y: np.array(y)[:, None],
    "too few": lambda y: y[1:],
    "gap": lambda y: [np.nan, *y[1:]],
    "none": lambda y: [None, *y[1:]],
    "fraction": lambda y: [0.5, *y[1:]],
    "set": set,
}
ROWS = {
    "array": np.array,
    "lists": list,
    "tuple": lambda x: tuple(map(tuple, x)),
    "dicts": lambda x: [dict(enumerate(row, 1)) for row in x],
    "from 0": lambda x: [dict(enumerate(row)) for row in x],
    "named": lambda x: [dict(zip("abcd", row, strict=True)) for row in x],
    "csr": sparse.csr_matrix,
    "csr_array": sparse.csr_array,
    "frame": pd.DataFrame,
    "text": lambda x: np.array(x).astype(str),
    "list of text": lambda x: np.array(x).astype(str).tolist(),
    "ragged": lambda x: [x[0][:2], *x[1:]],
    "gap": lambda x: [[None, *x[0][1:]], *x[1:]],
    "flat": lambda x: np.array(x)[:, 0],
}


def outcome(call):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        try:
            labels, measures, values = call()
        except (ValueError, TypeError) as error:
            return type(error), str(error)
    said = sorted({str(each.message) for each in caught if each.category is UserWarning})
    return repr(labels), repr(np.round(measures, 6)), np.round(values, 4).tolist(), said


@pytest.mark.parametrize(
    ("labels", "rows"), [*((name, "lists") for name in LABELS), *(("list", name) for name in ROWS)]
)
def test_small_and_large_calls_agree_in_any_container(monkeypatch, labels, rows):
    plain_y, plain_x = Y[::5].tolist(), X[::5].tolist()
    y, x, flags = LABELS[labels](plain_y), ROWS[rows](plain_x), "-q -e 1e-9"

    def outcomes():
        model = svmutil.svm_train(plain_y, plain_x, flags)
        return [
            outcome(lambda: svmutil.svm_predict([], plain_x, svmutil.svm_train(y, x, flags), "-q")),
            outcome(lambda: svmutil.svm_predict(y, x, model, "-q")),
        ]

    small = outcomes()
    monkeypatch.setattr(small_calls, "_SMALL_TRAINING", 0)
    monkeypatch.setattr(small_calls, "_SMALL_PREDICTION", 0)
    assert small == outcomes()


@pytest.mark.parametrize("rows", [X, X.tolist(), sparse.csr_matrix(X)])
def test_a_model_stays_as_it_was_trained_when_its_problem_changes(rows):
    problem = svmutil.svm_problem(Y, rows)
    model = svmutil.svm_train(problem, "-q")
    expected = svmutil.svm_predict(Y, X, model, "-q")
    for at in range(problem.l):
        problem.y[at], problem.x[at][0].value = 7, 0
    svmutil.svm_save_model("m", model)
    assert svmutil.svm_predict(Y, X, svmutil.svm_load_model("m"), "-q")[0] == expected[0]
    assert svmutil.svm_predict(Y, X, model, "-q") == expected
