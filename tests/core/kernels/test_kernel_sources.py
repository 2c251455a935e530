"""Each source of kernel values is taken where it should be, and gives scikit-learn's answers."""

import logging
from collections import Counter

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import SVC

import libsvm_ml as ml
from libsvm_ml._core.kernels import blocks, steps, tables
from libsvm_ml._core.libsvm import Nodes

OF_SVC = "kernel", "gamma", "class_weight"


@pytest.fixture
def taken(monkeypatch):
    """Count what happens on the way to LibSVM."""
    counts = Counter()

    def watch(owner, name, describe):
        function = getattr(owner, name)

        def watched(*arguments, **keywords):
            result = function(*arguments, **keywords)
            counts[describe(result, *arguments)] += 1
            return result

        monkeypatch.setattr(owner, name, watched)

    def kind_of_values(values, source, rows, single):
        if not values.store:
            return "rounds" if single else "rounds in double precision"
        return "shared store" if len(values.store[0].columns) == len(source.rows) else "own store"

    def start(_, solver, *rest):
        return "warm start with a store" if solver._values.store else "warm start"

    watch(tables, "train_binary", lambda _, at, *rest: "own kernel" * isinstance(at, Nodes))
    watch(tables.SharedTable, "solvers", lambda *_: "shared table")
    watch(tables.WholeSolves, "_table_solver", lambda *_: "own table")
    watch(blocks.Blockwise, "values_for", kind_of_values)
    watch(blocks._BlockSolver, "_start_from", start)
    watch(blocks.Blockwise, "solve_whole", lambda *_: "whole")
    return lambda: set(counts) - {""}


def classes(rows, features, count=2, apart=2.0):
    rng = np.random.default_rng(0)
    y = np.arange(rows) % count
    X = rng.normal(size=(rows, features))
    X[np.arange(rows), y] += apart * (features / 8) ** 0.25
    return X, y


def assert_as_svc(X, y, sample_weight=None, **options):
    ours = ml.train(X, y, sample_weight=sample_weight, **options).decision_values(X[:100])
    options = {name: value for name, value in options.items() if name in OF_SVC}
    plain = SVC(decision_function_shape="ovo", **options).fit(X, y, sample_weight=sample_weight)
    expected = plain.decision_function(X[:100])
    assert_allclose(ours, expected if expected.ndim == 2 else -expected[:, None], atol=5e-3)


@pytest.mark.parametrize(
    ("shape", "options", "expected"),
    [
        ((3000, 8), {}, {"shared table"}),
        ((4500, 8, 2, 4), {}, {"own kernel"}),
        ((4500, 8, 2, 0.5), {}, {"own kernel", "own table"}),  # the first for a sample
        ((3000, 8), {"memory_mb": 30}, {"own kernel"}),
        ((4500, 8, 8, 1), {"probability": True, "memory_mb": 60}, {"own table"}),
        ((2500, 80), {}, {"shared table"}),
        ((2500, 80), {"memory_mb": 40}, {"shared store"}),
        ((4800, 80, 8), {"memory_mb": 20}, {"own store"}),
        ((14_000, 8, 2, 4), {}, {"rounds"}),
        ((14_000, 8, 2, 4), {"kernel": "linear"}, {"rounds in double precision"}),
    ],
)
def test_the_size_and_the_budget_choose_the_path(taken, shape, options, expected):
    assert_as_svc(*classes(*shape), **options)
    assert taken() == expected


def test_folds_share_a_table_where_one_fit_would_not(taken):
    ml.cross_validate(*classes(4500, 8), folds=3, gamma=0.1)
    assert taken() == {"shared table"}


def test_weighted_rows_go_to_blocks_sooner(taken):
    assert_as_svc(*classes(2500, 8), sample_weight=np.arange(2500) % 5 + 1, gamma=0.1)
    assert taken() == {"rounds"}


def test_inner_folds_start_from_the_whole_fit_with_its_store(taken):
    X, y = classes(2500, 80)
    probabilities = ml.train(X, y, probability=True, memory_mb=40).predict_proba(X)
    assert taken() == {"shared store", "warm start with a store"}
    assert_allclose(probabilities, ml.train(X, y, probability=True).predict_proba(X), atol=2e-3)


def test_large_coefficients_switch_to_double_precision(taken):
    X, y = classes(2500, 8, apart=1)
    weights = np.arange(2500) % 2 + 1
    model = ml.train(X, y, sample_weight=weights, C=2**15, gamma=2**-15)
    assert taken() == {"rounds", "rounds in double precision"}
    # Without its constant part, LibSVM's single precision holds enough digits of this kernel.
    K = rbf_kernel(X, gamma=2**-15) - 1
    exact = SVC(kernel="precomputed", C=2**15).fit(K, y, sample_weight=weights)
    assert_allclose(model.decision_values(X)[:, 0], -exact.decision_function(K), atol=0.02)


def test_blocks_that_stall_end_in_a_whole_solve(taken, monkeypatch, caplog):
    monkeypatch.setattr(blocks, "step", lambda block, *_: steps.Step(block.coef, 1, 1.0))
    with caplog.at_level(logging.DEBUG, "libsvm_ml.blocks"):
        assert_as_svc(*classes(2500, 80), memory_mb=40)
    assert taken() == {"shared store", "whole", "own kernel"}
    assert "no progress" in caplog.messages[-1]


@pytest.mark.parametrize(("offset", "is_whole"), [(2000, True), (0, False)])
def test_a_column_of_years_gets_libsvms_own_model(taken, offset, is_whole):
    X, y = classes(2500, 3, apart=3)
    X[:, 2] = np.arange(2500) % 7 + offset
    weights = np.arange(2500) % 2 + 1
    model = ml.train(X, y, sample_weight=weights, kernel="linear")
    assert ("whole" in taken()) == is_whole
    plain = SVC(kernel="linear").fit(X, y, sample_weight=weights)
    assert np.mean(model.predict(X) == y) >= plain.score(X, y) - 0.01


def test_a_few_heavy_positives_among_many_rows(taken):
    X = np.random.default_rng(0).normal(size=(15_000, 5))
    y = (np.arange(15_000) < 7) * 1
    X[:7] += 2
    assert_as_svc(X, y, class_weight={1: 100_000})
    assert taken() == {"rounds"}


def test_each_round_is_logged(caplog):
    X, y = classes(2500, 80)
    with caplog.at_level(logging.DEBUG, "libsvm_ml.blocks"):
        ml.train(X, y, memory_mb=40)
    gaps = [float(line.split("gap ")[1].split(",")[0]) for line in caplog.messages]
    assert gaps[0] > 0.1
    assert gaps[-1] < 1e-3
