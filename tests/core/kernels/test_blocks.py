"""Training in blocks is exact, by the measure of LibSVM, scikit-learn and NumPy."""

import logging
import os

import numpy as np
import pytest
from libsvm import svmutil as upstream
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.metrics.pairwise import pairwise_kernels
from sklearn.svm import SVC
from support import MULTILABEL, STRATEGIES, read_text

import libsvm_ml as ml
from libsvm_ml._api.model import classifier_of
from libsvm_ml._core import workspace
from libsvm_ml._core.kernels import blocks, dual, steps
from libsvm_ml._core.kernels.functions import kernel_named
from libsvm_ml._core.kernels.rows import KernelRows, memory_for
from libsvm_ml._core.libsvm import Settings
from libsvm_ml._utils import threads as workers

ROWS = 2600
TIGHT = 30  # MB: the table of all rows needs 54


@pytest.fixture(autouse=True)
def _blocks_from_few_rows(monkeypatch):
    """Give a few thousand rows the rounds and far rows that tens of thousands have otherwise."""
    monkeypatch.setattr(blocks, "_LARGE_ROWS", 400)
    monkeypatch.setattr(blocks, "_LARGE_DEAR_ROWS", 400)
    monkeypatch.setattr(blocks, "_HUGE_ROWS", 400)
    monkeypatch.setattr(blocks, "_NEAR_ROWS", 200)
    monkeypatch.setattr(blocks, "_FIRST_ROWS", 300)


@pytest.fixture
def both_ways(monkeypatch, caplog):
    """Train in blocks and then whole, and check that each fit took its own path."""

    def train(*given, memory_mb, **options):
        with caplog.at_level(logging.DEBUG, "libsvm_ml.blocks"):
            in_blocks = ml.train(*given, memory_mb=memory_mb, **options)
            assert "round on" in caplog.text
            assert "at once" not in caplog.text
            caplog.clear()
            monkeypatch.setattr(workspace, "fewest_rows_for_blocks", lambda *_: np.inf)
            whole = ml.train(*given, **options)
            assert not caplog.text
        return in_blocks, whole

    return train


def blobs(seed=0, rows=ROWS, labels=2, noise=0.25):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, 6))
    return X, X[:, :labels] + 0.4 * X[:, 5:] ** 2 + noise * rng.normal(size=(rows, labels)) > 1


def solution_of(model, costs):
    """Each row's signed coefficient, and rho, of a model of one label."""
    functions = classifier_of(model).functions
    coef = functions.coef.toarray()[0]
    assert (np.abs(coef) <= costs * (1 + 1e-12)).all()
    assert abs(coef.sum()) < 1e-9 * np.abs(coef).sum()
    return coef, functions.rho[0]


def assert_optimal(X, positive, form=np.asarray, weight=1, memory_mb=TIGHT, **options):
    options = {"kernel": "rbf", "C": 5, "gamma": 0.1, "tol": 1e-3} | options
    model = ml.train(
        form(X),
        positive[:, None],
        strategy="binary-relevance",
        class_weight={0: weight},
        memory_mb=memory_mb,
        **options,
    )
    y, costs = np.where(positive, 1, -1), options["C"] * np.where(positive, weight, 1)
    coef, rho = solution_of(model, costs)
    shape = {"gamma": options["gamma"], "degree": 3, "coef0": options.get("coef0", 0)}
    K = pairwise_kernels(X, metric=options["kernel"], filter_params=True, **shape)
    # LibSVM's rule holds in double precision.
    score, alpha = y - K @ coef, y * coef
    can_rise = np.where(positive, alpha < costs, alpha > 0)
    can_fall = np.where(positive, alpha > 0, alpha < costs)
    assert score[can_rise].max() - score[can_fall].min() <= options["tol"]
    assert (y * (K @ coef - rho))[coef == 0].min() >= 1 - options["tol"]

    plain = SVC(class_weight={1: weight}, **options).fit(X, y)
    theirs = np.zeros(len(X))
    theirs[plain.support_] = plain.dual_coef_[0]
    ours, expected = (np.abs(each).sum() - each @ K @ each / 2 for each in (coef, theirs))
    assert ours >= expected - 1e-4 * abs(expected)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"kernel": "linear", "C": 1},
        {"kernel": "poly", "coef0": 1},
        {"weight": 6},
        {"tol": 1e-6},
    ],
)
def test_every_kernel_is_exact(form, options):
    X, Y = blobs()
    assert_optimal(X, Y[:, 0], form, **options)


def test_wide_sparse_rows():
    X, Y = blobs()
    rare = sparse.random(ROWS, 150, density=0.01, random_state=0).toarray()
    assert_optimal(np.hstack([X, rare]), Y[:, 0], sparse.csr_array)


@pytest.mark.filterwarnings("ignore:the model predicts no label")
@pytest.mark.parametrize(
    "case", ["duplicates", "one row", "huge C", "tiny C", "far apart", "no table"]
)
def test_awkward_problems_are_exact(case):
    X, Y = blobs(1, noise=0 if case == "huge C" else 0.25)
    y = Y[:, 0]
    if case == "duplicates":
        X, y = X[np.arange(ROWS) % 500], y[np.arange(ROWS) % 500] ^ (np.arange(ROWS) == 7)
    elif case == "one row":
        y = np.arange(ROWS) == 5
    elif case == "far apart":
        X[::2, 3] += 300
    options = {"huge C": {"C": 1e6}, "tiny C": {"C": 1e-5}, "no table": {"memory_mb": 1}}
    assert_optimal(X, y, **options.get(case, {}))


def test_noise_is_exact():
    assert_optimal(blobs()[0], np.random.default_rng(1).random(ROWS) < 0.5)


def test_a_large_noisy_subproblem_is_exact():
    X, Y = blobs(rows=5200, noise=3)
    assert_optimal(X, Y[:, 0], memory_mb=20, C=0.5)


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_every_strategy_equals_whole_solves(strategy, both_ways):
    X, Y = blobs(rows=1500, labels=3)
    y = Y ^ [True, False, False] if strategy in MULTILABEL[1:] else X[:, :3].argmax(axis=1)
    options = {"strategy": strategy, "C": 5, "tol": 1e-7, "class_weight": "balanced"}
    options["probability"] = strategy in MULTILABEL
    in_blocks, whole = both_ways(X, y, memory_mb=12, **options)
    assert_allclose(in_blocks.decision_values(X[:200]), whole.decision_values(X[:200]), atol=2e-4)
    if strategy == "binary-relevance":
        expected = whole.predict_proba(X[:200])
        assert_allclose(in_blocks.predict_proba(X[:200]), expected, atol=1e-4)


def test_a_precomputed_kernel_needs_only_its_blocks_to_fit():
    X, Y = blobs()
    K = pairwise_kernels(X, metric="rbf", gamma=0.1)
    given = ml.train(K, Y, kernel="precomputed", C=5, tol=1e-7, memory_mb=TIGHT)
    expected = SVC(gamma=0.1, C=5, tol=1e-7).fit(X, Y[:, 0]).decision_function(X)
    assert_allclose(given.decision_values(K)[:, 1], expected, atol=1e-4)


def test_folds_and_costs_that_start_from_each_other_equal_separate_fits():
    X, Y = blobs(rows=3000, labels=6, noise=0.1)
    folds, options = (
        np.arange(3000) % 3,
        {"strategy": "binary-relevance", "gamma": 0.1, "tol": 1e-6},
    )
    table = ml.tune(
        X, Y, C=[1, 3], folds=folds, metric="ranking_loss", scale=None, memory_mb=TIGHT, **options
    ).table
    for row in table:
        models = [ml.train(X[folds != k], Y[folds != k], C=row["C"], **options) for k in range(3)]
        losses = [
            ml.evaluate(m, X[folds == k], Y[folds == k])["ranking_loss"]
            for k, m in enumerate(models)
        ]
        assert row["score"] == pytest.approx(np.average(losses, weights=np.bincount(folds)))


def test_the_model_is_the_same_for_any_n_jobs():
    X, Y = blobs(labels=3)
    for n_jobs in (1, 2):
        ml.train(X, Y, C=5, probability=True, n_jobs=n_jobs).save(f"model{n_jobs}")
    assert read_text("model1") == read_text("model2")


@pytest.mark.parametrize("options", [{"kernel": "sigmoid"}, {"kernel": "poly", "coef0": -1}])
def test_a_problem_that_is_not_convex_is_solved_whole(options):
    X, Y = blobs(labels=1)
    tight, ample = (ml.train(X, Y, gamma=0.5, memory_mb=mb, **options) for mb in (TIGHT, None))
    assert_allclose(tight.scores(X), ample.scores(X), atol=1e-6)


def test_so_is_a_given_kernel_that_is_not():
    X, Y = blobs(labels=1)
    with pytest.raises(ValueError, match="need memory_mb"):
        ml.train(np.tanh(X @ X.T), Y, kernel="precomputed", memory_mb=TIGHT)


def random_problem(seed):
    """Give rows, their sides, their weights, options, and the kernel matrix in double precision."""
    rng = np.random.default_rng(seed)
    rows, width = rng.integers(700, 1000), rng.choice([3, 8, 30, 90])
    X = (
        rng.poisson(5, (rows, width)) * 1.0
        if rng.random() < 0.4
        else rng.normal(size=(rows, width))
    )
    if width > 8 and rng.random() < 0.5:
        X *= rng.random(X.shape) < 0.06
    rule = (X - X.mean(axis=0)) / X.std(axis=0) @ rng.normal(size=width) / width**0.5
    y = np.where(rule + rng.choice([0, 0.1, 0.5]) * rng.normal(size=rows) > rng.random(), 1, -1)
    X *= 10 ** rng.uniform(-3, 6) * 10 ** (rng.uniform(-1, 0, width) * rng.choice([0, 1, 3]))
    X[:, 0] += rng.choice([0, 0, 3, 100]) * X[:, 0].std()
    if seed % 2:  # repeated rows, some of which contradict each other
        some = rng.integers(rows // 2, size=rows)
        X, y = X[some], y[some] * rng.choice([1, -1], rows, p=[0.97, 0.03])
    y[rng.random(rows) < rng.choice([0, 0.1])] = 0  # unknown
    weights = rng.integers(1, 4, rows) if rng.random() < 0.5 else np.ones(rows)
    kernel, size = ("rbf", "linear", "poly")[seed % 3], (X**2).sum(axis=1).mean()
    gamma = 10 ** rng.uniform(-1, 0.3) / (X.var(axis=0).sum() if kernel == "rbf" else size)
    C = (0.001, 0.1, 1, 30, 1000)[seed % 5] / (30 * size if kernel == "linear" else 1)
    if kernel == "rbf":
        K = np.exp(-gamma * cdist(X, X, "sqeuclidean"))
    else:
        K = X @ X.T if kernel == "linear" else (gamma * X @ X.T + 1) ** 3
    options = {"kernel": kernel, "gamma": gamma, "coef0": 1, "C": C}
    options |= {"tol": rng.choice([1e-3, 1e-3, 1e-6]), "class_weight": {0: rng.choice([1, 0.3, 4])}}
    return X, y, weights, options, K


def whole_solve(K, y, weights, options):
    """Give upstream's coefficients, from one call in which a row stands as often as it weighs."""
    rows = np.repeat(np.arange(len(y)), (weights * (y != 0)).astype(int))
    given = np.column_stack([np.arange(len(rows)) + 1, K[np.ix_(rows, rows)]])
    flags = f"-q -t 4 -c {options['C']} -e {options['tol']} -w1 {options['class_weight'][0]}"
    problem = upstream.svm_problem(y[rows], sparse.csr_matrix(given + 1e-300), isKernel=True)
    model = upstream.svm_train(problem, flags)
    support = rows[np.array(model.get_sv_indices()) - 1]
    return np.bincount(support, np.ravel(model.get_sv_coef()), len(y))


@pytest.mark.filterwarnings("ignore:the model predicts no label")
@pytest.mark.filterwarnings("ignore:.*unknown")
@pytest.mark.parametrize("seed", range(int(os.getenv("LIBSVM_ML_SEEDS", "15"))))
def test_any_problem_meets_the_stopping_rule_on_all_rows(seed):
    X, y, weights, options, K = random_problem(seed)
    labels = np.ma.array(y > 0, mask=y == 0)[:, None]
    rows = sparse.csr_array(X) if seed % 4 < 2 else X
    model = ml.train(
        rows, labels, strategy="binary-relevance", sample_weight=weights, memory_mb=4.5, **options
    )
    bounds = options["C"] * weights * np.where(y > 0, options["class_weight"][0], 1) * (y != 0)
    coef, _ = solution_of(model, bounds)
    pull, is_below = y - K @ coef, np.abs(coef) < bounds * (1 - 1e-9)
    may_rise, may_fall = (y > 0) & is_below | (coef < 0), (y < 0) & is_below | (coef > 0)
    # LibSVM itself keeps kernel values in single precision.
    rounding = 2.0**-23 * np.abs(K).max() * np.linalg.norm(coef)
    assert pull[may_rise].max() - pull[may_fall].min() <= options["tol"] + rounding

    theirs = whole_solve(K, y, weights, options)
    ours, expected = (each @ y - each @ K @ each / 2 for each in (coef, theirs))
    assert ours >= expected - 1e-4 * abs(expected)


def extreme_setting(seed):
    """Draw from LibSVM's standard grid, with lopsided costs, row weights and a column of years."""
    rng = np.random.default_rng(seed)
    X, Y = blobs(seed, rows=600, labels=1, noise=rng.choice([0, 0.3, 2]))
    kernel = ("rbf", "rbf", "rbf", "linear", "poly")[seed % 5]
    C, gamma = 2.0 ** rng.choice([-5, 5, 15]), 2.0 ** rng.choice([-15, -6, 3])
    if kernel != "rbf":
        C, gamma = 2.0 ** rng.choice([-5, 0]), 2.0**-3
    if kernel != "rbf" and seed % 2:
        X, gamma = np.column_stack([X, rng.integers(2000, 2010, len(X))]), 2.0**-22
    weights = np.ceil(rng.lognormal(size=len(X)).clip(max=9)) ** rng.choice([0, 0, 1])
    options = {"kernel": kernel, "gamma": gamma, "coef0": 1, "C": C}
    options["tol"] = rng.choice([1e-3, 1e-3, 1e-6])
    options["class_weight"] = {0: rng.choice([1, 1, 1000 if C < 100 else 0.001])}
    K = pairwise_kernels(X, metric=kernel, filter_params=True, gamma=gamma, degree=3, coef0=1)
    return X, np.where(Y[:, 0], 1, -1), weights, options, K


@pytest.mark.filterwarnings("ignore:the model predicts no label")
@pytest.mark.parametrize("seed", range(int(os.getenv("LIBSVM_ML_SEEDS", "30"))))
def test_no_setting_ends_below_the_objective_of_a_whole_solve(seed, caplog):
    X, y, weights, options, K = extreme_setting(seed)
    with caplog.at_level(logging.DEBUG, "libsvm_ml.blocks"):
        model = ml.train(
            X, y[:, None] > 0, strategy="binary-relevance", sample_weight=weights, **options
        )
    assert caplog.messages[0].startswith("round on")
    bounds = options["C"] * weights * np.where(y > 0, options["class_weight"][0], 1)
    coef, theirs = solution_of(model, bounds)[0], whole_solve(K, y, weights, options)
    ours, expected = (each @ y - each @ K @ each / 2 for each in (coef, theirs))
    # By concavity, a gap below `tol` costs at most that much for each unit that a row could move.
    assert ours >= expected - options["tol"] * np.abs(coef - theirs).sum() / 2 - 1e-9 * abs(
        expected
    )


@pytest.mark.parametrize("costs", [(1, 1), (0.001, 0.004), (1000, 30)])
@pytest.mark.parametrize("lean", [-1, 0, 1])
def test_steps_solve_a_block_as_if_the_resting_rows_were_there(costs, lean):
    X, Y = blobs(rows=300, noise=1)
    y, K = np.where(Y[:, 0], 1.0, -1.0), pairwise_kernels(X, metric="rbf", gamma=1)
    plain = SVC(kernel="precomputed", class_weight={1: costs[0], -1: costs[1]}, tol=1e-8).fit(K, y)
    best = np.zeros(300)
    best[plain.support_] = plain.dual_coef_[0]
    chosen = np.argsort(lean * y, kind="stable")[:120]
    # Rows of one side swap their coefficients, which keeps the bounds and the sum.
    start = best.copy()
    for side in (1, -1):
        own = chosen[y[chosen] == side]
        start[own] = best[own[::-1]]
    whole = dual.Dual(np.arange(300), y, np.ones(300, int), np.array(costs, float))
    whole.move(slice(None), start)
    boost, table = 1, steps.table_for(120)
    for _ in range(60):
        whole.pull = y - K @ whole.coef
        block = whole[chosen]
        if block.gap() < 1e-7:
            break
        settings = Settings(None, min(0.5, block.gap() / 10), 0, 1e7)
        coef, _, boost = steps.step(block, K[np.ix_(chosen, chosen)], boost, table, settings)
        whole.move(chosen, coef)
        assert whole.coef.sum() == pytest.approx(0, abs=1e-9 * max(costs))
    assert_allclose(whole.coef, best, atol=1e-3 * min(costs))


@pytest.mark.parametrize("seed", range(4))
def test_a_step_keeps_the_sum_when_one_row_starts_at_its_bound(seed):
    """Row 0 has a sliver of room, and all others have more than they can use."""
    rng, y = np.random.default_rng(seed), np.resize([1.0, -1.0], 30)
    K, ridge = pairwise_kernels(rng.normal(size=(30, 5)), metric="rbf"), np.full(30, 0.01)
    block = dual.Dual(np.arange(30), y, np.ones(30, int), np.full(2, 1e3), ridge)
    block.move(slice(None), np.append([0.1, -200], y[2:]))
    block.total = block.coef.sum()
    block.pull = np.append([-0.001, 0], rng.uniform(-0.008, 0.008, 28))
    taken = steps.step(block, K.copy(), 1.0, steps.table_for(30), Settings(None, 5e-4, 0, 1e7))
    pulls = block.pull - (K + np.diag(ridge)) @ (taken.coef - block.coef)
    assert np.ptp(pulls) < block.gap() / 4


def test_an_infinite_cost_in_blocks(both_ways):
    X, Y = blobs(noise=0)
    ours, whole = both_ways(X, Y, C=np.inf, gamma=0.3, memory_mb=TIGHT)
    assert_allclose(ours.decision_values(X[:99]), whole.decision_values(X[:99]), atol=0.02)


def test_the_bar_moves_within_one_subproblem(monkeypatch):
    steps = []
    monkeypatch.setattr(blocks, "advance_task", steps.append)
    X, Y = blobs(labels=1)
    ml.train(X, Y[:, 0] * 1, memory_mb=TIGHT)
    assert np.count_nonzero(steps) >= 4
    assert sum(steps) == pytest.approx(1)


@pytest.mark.parametrize("slots", [1, 300, 5000])
def test_threads_share_a_store_of_any_size(slots):
    rng = np.random.default_rng(0)
    X, kernel = rng.normal(size=(1500, 100)), kernel_named("rbf", 0.01)
    rows = kernel.in_single_precision(kernel.training_rows(X, 1))
    asked = [rng.permutation(1500)[: rng.integers(1, 400)] for _ in range(30)]

    store = KernelRows(rows, kernel, None, memory_for(1500, 4 * 1500 * slots, np.float32))
    K = pairwise_kernels(X, metric="rbf")
    sums = workers.thread_map(lambda some: store.times(some, np.ones(len(some)), 1), asked, 4)
    for at, found in sums:
        assert_allclose(found, K[asked[at]].sum(axis=0), rtol=1e-5)
