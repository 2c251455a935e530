"""A container never changes the meaning."""

import re

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from support import KERNELS, label_sets, multiclass, multilabel, polars

import libsvm_ml as ml


def polars_series(cells):
    return polars().Series(cells)


def objects(rows):
    array = np.empty(len(rows), dtype=object)
    array[:] = rows
    return array


TABLES = [
    np.asarray,
    np.ma.array,
    np.ndarray.tolist,
    list,
    lambda M: tuple(map(tuple, M)),
    lambda M: objects(M.tolist()),
    lambda M: pd.Series(M.tolist()),
    lambda M: pd.Series(list(M), index=np.arange(len(M))[::-1]),
    lambda M: polars().Series(M.tolist()),
    lambda M: pd.DataFrame(M),
    lambda M: pd.DataFrame(M).convert_dtypes(),
    lambda M: [pd.Series(row) for row in M],
    sparse.csr_matrix,
    sparse.coo_array,
    lambda M: sparse.csr_matrix(M).todense(),
]
COLUMNS = [list, tuple, np.array, pd.Series, polars_series, pa.array, objects, pd.Index]
NUMBERS = [
    *COLUMNS,
    lambda v: sparse.csr_array([v]),
    lambda v: pd.DataFrame([v]),
    lambda v: dict(enumerate(v)),
]


def pick(rng, choices):
    return choices[rng.integers(len(choices))]


@pytest.mark.filterwarnings("ignore:the model predicts no label")
@pytest.mark.filterwarnings("ignore:class_weight")
@pytest.mark.parametrize("seed", range(45))
def test_any_mix_of_containers_gives_one_model(seed):
    rng = np.random.default_rng(seed)
    X, Y = multilabel(seed, rows=30, labels=2 + seed % 3)
    threshold, weights = rng.uniform(0.1, 0.9, (2, Y.shape[1])).tolist()
    expected = ml.train(X, Y, threshold=threshold, class_weight=dict(enumerate(weights)), tol=1e-9)
    coded = [Y, Y * 1, Y * 2.0 - 1][seed // len(TABLES)]
    model = ml.train(
        pick(rng, TABLES)(X),
        TABLES[seed % len(TABLES)](coded),
        threshold=pick(rng, NUMBERS)(threshold),
        class_weight=pick(rng, NUMBERS)(weights),
        tol=1e-9,
    )
    assert model.labels == expected.labels
    values = model.decision_values(pick(rng, TABLES)(X))
    assert_allclose(values, expected.decision_values(X), atol=1e-6)
    report = ml.evaluate(expected, X, pick(rng, TABLES)(coded))
    assert report == ml.evaluate(expected, X, Y)


@pytest.mark.parametrize("form", [*COLUMNS, pd.Categorical, pd.DataFrame, iter])
@pytest.mark.parametrize("labels", [(7, 2, 5), ("oak", "ash", "elm")])
def test_classes_in_any_container(form, labels):
    X, y = multiclass(labels=labels)
    assert_array_equal(ml.train(X, form(y.tolist())).predict(X), ml.train(X, y).predict(X))


@pytest.mark.parametrize("form", [objects, pd.Series, polars_series, pa.array])
def test_label_lists_in_any_container(form):
    X, Y = multilabel()
    lists = [sorted(each) for each in label_sets(Y, "abcd")]
    assert_array_equal(ml.train(X, form(lists)).scores(X), ml.train(X, Y).scores(X))


@pytest.mark.parametrize("names", [[0, 1, 2, 3, 4], [7, 3, 9, 1, 2], list("vwxyz")])
def test_columns_are_matched_by_name_and_an_array_by_position(names):
    X, Y = multilabel()
    frame = pd.DataFrame(X, columns=names)
    ml.train(frame, Y, scale=None).save("model")
    model = ml.load_model("model")
    assert_allclose(model.scores(frame[names[::-1]]), ml.train(X, Y).scores(X))
    assert_array_equal(model.scores(X), model.scores(frame))


def test_a_frame_without_names_goes_by_position():
    X, Y = multilabel()
    named, bare = pd.DataFrame(X, columns=list("vwxyz")), pd.DataFrame(X)
    assert_array_equal(ml.train(named, Y, scale=None).scores(bare), ml.train(bare, Y).scores(named))


@pytest.mark.parametrize("labels", [list("dcba"), [3, 0, 2, 1], [40, 30, 20, 10]])
@pytest.mark.parametrize("form", [dict, pd.Series, lambda values: pd.DataFrame([values])])
def test_thresholds_and_weights_are_matched_by_name(labels, form):
    X, Y = multilabel()
    values = [0.1, 0.2, 0.4, 0.8]
    named = form(dict(sorted(zip(labels, values, strict=True))))
    model = ml.train(X, pd.DataFrame(Y, columns=labels), threshold=named, class_weight=named)
    expected = ml.train(X, Y, threshold=values, class_weight=values)
    assert_array_equal(model.decision_values(X), expected.decision_values(X))


def test_a_threshold_for_no_label_is_an_error():
    with pytest.raises(ValueError, match="'x', but there is no such label"):
        ml.train(*multilabel(), threshold={"x": 1})


def test_a_matrix_of_three_values_is_refused():
    with pytest.raises(ValueError, match="only -1 and 1"):
        ml.train([[0], [1]], [[1, -1], [0, 1]])


@pytest.mark.parametrize("form", [list, pd.Series])
@pytest.mark.parametrize("absent", [0, -1])
def test_svmutil_warns_of_lists_that_look_like_a_matrix(form, absent):
    from libsvm_ml import svmutil

    with pytest.warns(UserWarning, match="look like the rows of a label matrix"):
        svmutil.svm_train(form([[1, absent], [absent, 1]]), [[1], [2]], "-q")


@pytest.mark.parametrize("separator", [";", "|", ", "])
def test_joined_tags_give_a_warning(separator):
    with pytest.warns(UserWarning, match=f"'{re.escape(separator[0])}' separates tags"):
        ml.train([[0], [1], [2]], [f"a{separator}b", "b", ""])


def test_a_comma_within_one_name_gives_none():
    assert len(ml.train([[0], [1]], ["tug, small", "ferry"]).labels) == 2


def test_what_lies_under_a_mask_is_never_used():
    X, Y = multilabel()
    with pytest.warns(UserWarning, match="unknown"):
        models = [
            ml.train(X, np.ma.array(y, mask=np.eye(60, 4))) for y in (Y, Y ^ (np.eye(60, 4) > 0))
        ]
    assert_array_equal(*(model.scores(X) for model in models))
    masked = np.ma.array(X, mask=np.eye(60, 5))
    for rows in (masked, list(masked)):
        with pytest.raises(ValueError, match="masked"):
            ml.train(rows, Y)


@pytest.mark.parametrize("kind", ["m8[s]", "M8[s]"])
def test_times_in_an_array_are_no_features(kind):
    times = np.array([[1], ["NaT"]], dtype=object).astype(kind)
    for X in (times, [[times[0, 0]], [times[1, 0]]]):
        with pytest.raises(ValueError, match="real numbers"):
            ml.train(X, [0, 1])


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("scale", ["standard", "minmax", "maxabs"])
def test_dense_and_sparse_rows_give_one_model(kernel, scale):
    X, Y = multilabel(features=12)
    X *= np.abs(X) > 1.1
    options = {"kernel": kernel, "scale": scale, "gamma": "scale", "C": 0.3, "tol": 1e-9}
    values = [ml.train(x, Y, **options).decision_values(x) for x in (X, sparse.csr_array(X))]
    assert_allclose(*values, atol=1e-4)
