"""Small calls go to upstream, and keep our checks and our model files."""

import numpy as np
import pytest
from libsvm import svmutil as upstream
from sklearn.datasets import load_iris

import libsvm_ml as ml
from libsvm_ml import svmutil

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
