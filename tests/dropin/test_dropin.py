"""`svmutil` beside upstream's."""

import importlib.metadata
import inspect
import io
import pickle
import re

import numpy as np
import pytest
from libsvm import svmutil as upstream
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.metrics.pairwise import rbf_kernel
from support import CASES, multiclass, multilabel, plain_loop, plain_votes, write, write_svm

from libsvm_ml import svmutil as ours

FORMS = {
    "lists": np.ndarray.tolist,
    "dicts": lambda X: [{j: v for j, v in enumerate(row, 1) if v} for row in X.tolist()],
    "array": np.asarray,
    "csr": sparse.csr_matrix,
}


def predict(module, y, x, model, options=""):
    """Upstream's own loop overflows a buffer for nu-SVC, so it is told that it has C-SVC."""
    if module is upstream and model.param.svm_type == 1:
        model.param.svm_type = 0
    return module.svm_predict(y, x, model, options)


def assert_same_predictions(mine, theirs):
    assert [type(part) for part in mine] == [type(part) for part in theirs]
    assert type(mine[0][0]) is type(theirs[0][0])
    for part, expected in zip(mine, theirs, strict=True):
        assert np.shape(part) == np.shape(expected)
        assert_allclose(part, expected, atol=1e-4)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("kernel", range(4))
@pytest.mark.parametrize(
    "flags", ["-s 0", "-s 0 -c 3 -w5 4 -w2 0.5 -h 0", "-s 1 -n 0.62", "-s 2", "-s 3 -p 0.2", "-s 4"]
)
def test_same_answers_as_upstream(form, kernel, flags, capsys):
    X, y = multiclass(kernel)
    X = np.column_stack([X / 3 * (X > -1), np.zeros(80)])  # an empty last column moves gamma
    x, options = FORMS[form](X), f"-q -e 1e-7 -t {kernel} -r 0.2 {flags}"
    results, printed = [], []
    for module in (ours, upstream):
        results.append(predict(module, y.tolist(), x, module.svm_train(y.tolist(), x, options)))
        printed.append(re.sub(r"(\.\d\d)\d+", r"\1", capsys.readouterr().out))
    assert_same_predictions(*results)
    assert printed[0] == printed[1]


@pytest.mark.parametrize("kernel", range(4))
@pytest.mark.parametrize("seed", range(4))
def test_the_solver_takes_upstreams_path_even_at_a_loose_tolerance(kernel, seed):
    X, y = multiclass(seed, rows=200, features=12)
    options = f"-q -t {kernel} -e 0.01"
    mine, theirs = (
        m.svm_predict(y, X, m.svm_train(y, X / 4, options))[2] for m in (ours, upstream)
    )
    assert_allclose(mine, theirs, atol=1e-9)


@pytest.mark.parametrize("labels", [(-1, 1), (1, -1), (0, 1), (3, 1, 2), (5,)])
def test_same_methods_and_fields(labels):
    X, y = multiclass(labels=labels)
    mine, theirs = (module.svm_train(y, X, "-q -e 1e-7") for module in (ours, upstream))
    for name in ("svm_type", "nr_class", "labels", "nr_sv", "sv_indices", "SV"):
        assert getattr(mine, f"get_{name}")() == getattr(theirs, f"get_{name}")()
    assert_allclose(mine.get_sv_coef(), theirs.get_sv_coef(), atol=1e-4)
    k = len(labels)
    assert (mine.l, mine.nr_class, mine.nSV[:k]) == (theirs.l, theirs.nr_class, theirs.nSV[:k])
    assert_allclose(mine.rho[: k * (k - 1) // 2], theirs.rho[: k * (k - 1) // 2], atol=1e-4)
    assert (mine.param.gamma, mine.is_probability_model()) == (theirs.param.gamma, False)
    assert_same_predictions(ours.svm_predict(y, X, mine), upstream.svm_predict(y, X, theirs))


@pytest.mark.parametrize("svm_type", [0, 3])
@pytest.mark.parametrize("form", ["lists", "dicts", "array"])
def test_precomputed_kernels(svm_type, form):
    X, y = multiclass()
    K = np.column_stack([np.arange(1, 81), rbf_kernel(X, gamma=0.2)])
    x = [dict(enumerate(row)) for row in K.tolist()] if form == "dicts" else FORMS[form](K)
    options = f"-q -t 4 -e 1e-7 -s {svm_type}"
    mine, theirs = (module.svm_train(y, x, options) for module in (ours, upstream))
    expected = upstream.svm_predict(y, x, theirs)
    assert mine.get_SV() == theirs.get_SV()
    assert_same_predictions(ours.svm_predict(y, x, mine), expected)
    ours.svm_save_model("model", mine)
    for module in (ours, upstream):
        assert_same_predictions(module.svm_predict(y, x, module.svm_load_model("model")), expected)


@pytest.mark.parametrize(
    "flags", ["-s 0", "-s 1", "-s 2", "-s 3", "-s 4", "-b 1", "-s 3 -b 1", "-s 2 -b 1"]
)
def test_stock_models_of_every_type(flags):
    X, y = multiclass()
    fresh = upstream.svm_train(y, X, f"-q {flags}")
    upstream.svm_save_model("model", fresh)
    options = "-b 1" * ("-b" in flags)
    mine = [ours.svm_predict(y, X, m, options) for m in (ours.svm_load_model("model"), fresh)]
    ours.svm_save_model("again", ours.svm_load_model("model"))
    expected = predict(upstream, y, X, upstream.svm_load_model("again"), options)
    for result in mine:
        assert_same_predictions(result, expected)


def test_cross_validation_prints_and_returns_the_accuracy(capsys):
    X, y = multiclass(labels=(1, 2))
    expected = upstream.svm_train(y, X, "-q -v 80")  # leave-one-out has no randomness
    printed = capsys.readouterr().out
    assert ours.svm_train(y, X, "-q -v 80") == pytest.approx(expected)
    assert capsys.readouterr().out == printed


def test_every_name_and_signature():
    assert set(upstream.__all__) <= set(ours.__all__)
    for name in upstream.__all__:
        if inspect.isfunction(function := getattr(upstream, name)):
            mine = inspect.signature(getattr(ours, name)).parameters
            theirs = inspect.signature(function).parameters
            assert [(p.name, p.default) for p in mine.values()] == [
                (p.name, p.default) for p in theirs.values()
            ]


def test_the_examples_in_upstreams_readme(tmp_path, monkeypatch):
    readme = importlib.metadata.metadata("libsvm-official")["Description"]
    write_svm("heart_scale", *multiclass(rows=270, labels=(1, -1)))
    (tmp_path / "python").mkdir()
    monkeypatch.chdir(tmp_path / "python")
    write_svm("data.txt", *multiclass())
    ours.svm_save_model("model_file", ours.svm_train(*multiclass()[::-1]))
    # These lines show a signature or download data.
    not_examples = re.compile(
        r"\[ ?,|'training_options'|_file_name|idx, val|\(node|useScipy|x, param\)"
        r"|url|bz2|\(f\)|help"
    )
    lines = [line for line in re.findall(r">>> (.*)", readme) if not not_examples.search(line)]
    names = {}
    for line in lines:
        exec(re.sub(r"libsvm\.svm(util)? import", "libsvm_ml.svmutil import", line), names)
    assert len(lines) > 60
    assert names["svm_train"] is ours.svm_train
    assert names["CV_ACC"] > 90


def test_reading_equals_upstreams():
    write_svm("data", *multiclass())
    assert ours.svm_read_problem("data") == upstream.svm_read_problem("data")
    (y, x), (their_y, their_x) = (m.svm_read_problem("data", True) for m in (ours, upstream))
    assert (type(y), type(x), x.shape) == (type(their_y), type(their_x), their_x.shape)
    assert (y == their_y).all()
    assert (x != their_x).nnz == 0
    assert ours.svm_read_problem(io.StringIO("0.5 2:1\n")) == ([0.5], [{2: 1.0}])


def test_label_lists_from_file_to_prediction(capsys):
    y, x = ours.svm_read_problem(CASES / "base.svm")
    assert y[3:5] == [[1], [0, 1]]
    for model in (
        ours.svm_train(y, x, "-t 0 -c 10"),
        ours.svm_train(
            ours.svm_problem(y, x), ours.svm_parameter("-t 0 --strategy binary-relevance")
        ),
    ):
        ours.svm_save_model("model", model)
        for each in (model, ours.svm_load_model("model"), pickle.loads(pickle.dumps(model))):
            labels, (accuracy, _, _), values = ours.svm_predict(y, x, each)
            assert (labels, accuracy, np.shape(values)) == (y, 100, (8, 6))
    assert "Accuracy = 100% (8/8)" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("mode", "strategy"), list(enumerate(["pairwise", "calibrated", "binary-relevance"]))
)
def test_svm_train_multilabel(mode, strategy):
    X, Y = multilabel()
    Y[:, 3] = False
    param = ours.svm_parameter("-q -e 1e-8 -w2 3")
    indices = [np.flatnonzero(row).tolist() for row in Y]
    model = ours.svm_train_multilabel(ours.svm_problem([0] * 60, X), param, indices, 4, mode)
    expected = plain_loop(X, Y, X, strategy, "-e 1e-8", [1, 3, 1, 1, 1])
    assert param.gamma == 0
    assert model.get_labels() == [1, 2, 3, 4, 5][: 4 + bool(mode)]
    assert_allclose(ours.svm_predict_values(model, X[0]), expected[0], atol=1e-5)
    assert (
        ours.svm_predict_votevector(model, X[0])
        == plain_votes(expected, 4 + bool(mode))[0].tolist()
    )

    assert_allclose(upstream.svm_predict([], X, model, "-q")[2], expected, atol=1e-5)
    upstream.svm_save_model("model", model)
    reloaded = upstream.svm_load_model("model")
    assert_allclose(upstream.svm_predict([], X, reloaded, "-q")[2], expected, atol=1e-5)


def test_fractional_classes_and_absent_weights_only_warn_as_upstream():
    with pytest.warns(UserWarning, match="cut to integers"):
        assert ours.svm_train([1.5, 2.5], [[1], [2]]).get_labels() == [1, 2]
    with pytest.warns(UserWarning, match="label 9 specified in weight"):
        ours.svm_train([1, 2], [[1], [2]], "-w9 2")


@pytest.mark.parametrize(
    ("y", "x", "options", "message"),
    [
        ([1, 2], [[1], [2]], "-z 1", "unrecognized arguments: -z"),
        ([1, 2], [[1], [2]], "-c", "-c: expected one argument"),
        ([1, 2], [[1], [2]], "-g nan", "gamma"),
        ([1, 2], [[1], [2]], "-s 3 -c nan", "C must"),
        ([1, 2], [[1], [2]], "-w1 0", "weight"),
        ([1, 2], [[1], [2]], "-t 7", "-t: expected 0, 1, 2, 3 or 4"),
        ([1, 2], [[1], [2]], "-s 1 -n 1", "infeasible"),
        ([1, 2], [[1], [np.nan]], "-s 3", "finite"),
        ([1, 2], [{2**31: 1}, {1: 1}], "", "indices"),
        ([1, 2, 3], [[1], [2]], "", "rows"),
        ([[0.5], [1]], [[1], [2]], "", "fractional"),
        ([1, 2], [[9, 1, 0], [2, 0, 1]], "-t 4", "serial"),
        ([1, 2], [[9, 1, 0], [2, 0, 1]], "-t 4 -s 3", "serial"),
    ],
)
def test_what_upstream_lets_through_is_refused(y, x, options, message):
    with pytest.raises(ValueError, match=message):
        ours.svm_train(y, x, options)


def test_failures_to_load_or_save_are_errors():
    with pytest.raises(ValueError, match="cut short"):
        ours.svm_load_model(write("model", "svm_type c_svc\n"))
    with pytest.raises(FileNotFoundError):
        ours.svm_save_model("absent/model", ours.svm_train([1, 2], [[1], [2]]))
