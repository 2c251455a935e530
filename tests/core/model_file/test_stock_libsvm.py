"""Our model files in libsvm-official, Debian's C LibSVM and Java LibSVM."""

import ctypes
import ctypes.util

import numpy as np
import pytest
from libsvm import svm
from libsvm import svmutil as upstream
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.preprocessing import minmax_scale
from support import (
    KERNELS,
    MULTILABEL,
    ROOT,
    STRATEGIES,
    awkward,
    multiclass,
    multilabel,
    plain_loop,
    read_text,
    run,
    write,
    write_svm,
)

import libsvm_ml as ml

ROWS = multilabel(seed=9, rows=10)[0]


@pytest.fixture
def saved():
    """File name -> our decision values, for every strategy and kernel."""
    values = {}
    for seed, strategy in enumerate(STRATEGIES):
        X, y = awkward(seed) if strategy in MULTILABEL else multiclass(features=5)
        y = [{f"a {at}, \u00e9\n" for at in np.flatnonzero(r)} for r in y] if seed == 1 else y
        for kernel in KERNELS:
            model = ml.train(
                X, y, strategy=strategy, kernel=kernel, coef0=0.5, probability=seed < 3
            )
            model.save(f"{strategy}-{kernel}")
            values[f"{strategy}-{kernel}"] = model.decision_values(ROWS)
    return values


@pytest.mark.filterwarnings("ignore:every row that knows")
def test_libsvm_official_gives_our_values(saved):
    for name, expected in saved.items():
        values = upstream.svm_predict([], ROWS, upstream.svm_load_model(name), "-q")[2]
        assert_allclose(values, expected, atol=1e-9)


@pytest.mark.filterwarnings("ignore:every row that knows")
def test_debians_library_gives_our_values(saved, stock_tools):
    library = ctypes.CDLL(ctypes.util.find_library("svm"))
    library.svm_load_model.restype = ctypes.c_void_p
    for name, expected in saved.items():
        model = ctypes.c_void_p(library.svm_load_model(name.encode()))
        assert model
        for row, ours in zip(ROWS, expected, strict=True):
            values = (ctypes.c_double * len(ours))()
            library.svm_predict_values(model, svm.gen_svm_nodearray(row)[0], values)
            assert_allclose(values, ours, atol=1e-9)


@pytest.mark.filterwarnings("ignore:every row that knows")
def test_java_gives_our_values(saved, libsvm_jar):
    np.savetxt("rows", ROWS)
    printed = run("java", "-cp", libsvm_jar, ROOT / "tests/DecisionValues.java", "rows", *saved)
    expected = np.concatenate([values.ravel() for values in saved.values()])
    assert_allclose(np.array(printed.split(), dtype=float), expected, atol=1e-9)


@pytest.mark.parametrize("strategy", ["pairwise", "one-vs-rest", "tree"])
@pytest.mark.parametrize("seed", range(3))
def test_svm_predict_gives_our_labels(strategy, seed, stock_tools):
    X, y = multiclass(seed, labels=(7, -2, 5, 3, 11, 0))
    test = np.random.default_rng(seed).normal(size=(400, 4)) * 2
    model = ml.train(X, y, strategy=strategy, C=4)
    model.save("model")
    run("svm-predict", write_svm("test", test, [0] * 400), "model", "out")
    assert_array_equal(np.loadtxt("out"), model.predict(test))


@pytest.mark.parametrize("labels", [(1, 2), (7, 2, 5, 3, 9)])
def test_svm_predict_gives_our_coupled_probabilities(labels, stock_tools):
    X, y = multiclass(labels=labels)
    model = ml.train(X, y, probability=True)
    model.save("model")
    run("svm-predict", "-b", 1, write_svm("test", X, y), "model", "out")
    assert_allclose(np.loadtxt("out", skiprows=1)[:, 1:], model.predict_proba(X), atol=1e-5)


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
@pytest.mark.parametrize("scale", ["minmax", "maxabs", "standard"])
def test_the_range_file_lets_stock_libsvm_scale_alike(scale, form, stock_tools, caplog):
    X, Y = multilabel()
    X = X * [1, 10, 100, 0, 0.1] + [0, 50, 0, 7, -1]
    model = ml.train(form(X), Y, scale=scale)
    model.save("model")
    assert "model.range" in caplog.text
    write("scaled", run("svm-scale", "-r", "model.range", write_svm("test", X, [0] * 60)))
    rows = upstream.svm_read_problem("scaled")[1]
    values = upstream.svm_predict([], rows, upstream.svm_load_model("model"), "-q")[2]
    assert_allclose(values, model.decision_values(X), atol=1e-4)


def test_a_binary_relevance_file_holds_each_vector_once():
    X, Y = multilabel()
    X, Y = np.vstack([X, X[:20]]), np.vstack([Y, Y[:10], ~Y[10:20]])
    ml.train(X, Y, strategy="binary-relevance", gamma=0.2, tol=1e-8).save("model")
    stock = upstream.svm_load_model("model")
    vectors = [tuple(each.items()) for each in stock.get_SV()]
    assert len(set(vectors)) == len(vectors) == stock.nSV[Y.shape[1]]
    expected = plain_loop(X, Y, ROWS, "binary-relevance", "-g 0.2 -e 1e-8")
    assert_allclose(upstream.svm_predict([], ROWS, stock, "-q")[2], expected, atol=1e-5)


def test_a_zero_based_training_file_keeps_its_indices():
    data = ml.read_dataset(write("data", "1 0:1 2:1\n2 0:-1 1:3\n1,2 1:1\n"))
    model = ml.train(data)
    model.save("model")
    values = upstream.svm_predict([], [{0: 1, 2: 1}], upstream.svm_load_model("model"), "-q")[2]
    assert_allclose(values, model.decision_values(data.X[:1]), atol=1e-12)
    assert "\nlabel 1 2 3\n" in read_text("model")


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_a_file_that_passed_through_upstream_loads_by_its_strategy(strategy):
    X, y = multilabel() if strategy in MULTILABEL else multiclass()
    model = ml.train(X, y, strategy=strategy)
    model.save("ours")
    upstream.svm_save_model("theirs", upstream.svm_load_model("ours"))
    loaded = ml.load_model("theirs", strategy=strategy)
    assert loaded.labels == model.labels
    assert_array_equal(loaded.predict(X), model.predict(X))


@pytest.mark.parametrize("memory_mb", [None, 1e-5])
@pytest.mark.parametrize("scale", [None, "minmax"])
def test_libsvm_gets_ascending_indices_from_sparse_rows_that_we_shift(scale, memory_mb):
    """With the tiny budget, LibSVM's own kernel reads the rows in training too."""
    rng = np.random.default_rng(0)
    X = rng.random((60, 100)) * (rng.random((60, 100)) < 0.04)
    X[:, [30, 70]] = 5 + rng.random((60, 2))
    Y = multilabel()[1]
    model = ml.train(sparse.csr_array(X), Y, gamma=1, tol=1e-8, scale=scale, memory_mb=memory_mb)
    scaled = minmax_scale(X) if scale else X
    expected = plain_loop(scaled, Y, scaled, "calibrated", "-g 1 -e 1e-8")
    assert_allclose(model.decision_values(X), expected, atol=1e-5)
    model.save("model")
    values = upstream.svm_predict([], scaled, upstream.svm_load_model("model"), "-q")[2]
    assert_allclose(values, expected, atol=1e-5)
