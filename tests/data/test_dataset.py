"""A Dataset means one thing to every function."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from support import CASES, multilabel

import libsvm_ml as ml


def table(gaps=True):
    X, Y = multilabel(labels=3)
    frame = pd.DataFrame(X, columns=list("abcde")).assign(p=Y[:, 0], q=Y[:, 1], r=Y[:, 2])
    frame["e"] = np.where(X[:, 4] > 0, "up", "down")
    frame.loc[::7, "a"] = np.nan if gaps else 0
    return frame


def test_some_rows_are_those_rows_read_alone():
    part, alone = ml.read_dataset(table(), labels=-3)[:30], ml.read_dataset(table()[:30], labels=-3)
    assert_array_equal(part.X, alone.X)
    assert_array_equal(ml.train(part).scores(table()), ml.train(alone).scores(table()))


@pytest.mark.filterwarnings("ignore:.*outside the training range")
def test_test_rows_get_the_models_stand_ins():
    data = ml.read_dataset(table(), labels=-3)
    model = ml.train(data[:30], scale=None, kernel="linear")  # which holds no ranges
    assert model.transform(data[30:])[5, 0] == pytest.approx(table()["a"][:30].mean())
    assert_array_equal(ml.read_dataset(table(), like=model)[30:].X, model.transform(data[30:]))


@pytest.mark.parametrize("source", ["table", "sparse.arff", "base.svm"])
def test_x_is_read_only(source):
    data = (
        ml.read_dataset(table(), labels=-3)
        if source == "table"
        else ml.read_dataset(CASES / source)
    )
    with pytest.raises(AttributeError):
        data.X = data.X * 2
    with pytest.raises(ValueError, match="read-only"):
        (data.X.data if sparse.issparse(data.X) else data.X)[:] = 0


def test_a_dataset_made_by_hand_leaves_the_array_writable():
    X, Y = multilabel()
    ml.train(ml.Dataset(X, Y, np.array(list("abcd")))).save("model")
    assert ml.load_model("model").labels == tuple("abcd")
    assert X.flags.writeable
