"""Working sets are exact. What they are compared with comes from scikit-learn and NumPy alone."""

import os

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.metrics.pairwise import pairwise_kernels
from sklearn.svm import SVC
from support import MULTILABEL, STRATEGIES, read_text

import libsvm_ml as ml
from libsvm_ml._api.model import classifier_of
from libsvm_ml._core.kernel_functions import kernel_named
from libsvm_ml._core.large_subproblems import Screen
from libsvm_ml._core.utils.workers import Crew
from libsvm_ml.estimators import MulticlassSVC

ROWS = 2600
TIGHT = 30  # MB: the table of all rows needs 54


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
    # LibSVM's rule, on the single-precision values that it works with.
    rounded = K.astype(np.float32).astype(float)
    np.fill_diagonal(rounded, np.diag(K))
    score, alpha = y - rounded @ coef, y * coef
    can_rise = np.where(positive, alpha < costs, alpha > 0)
    can_fall = np.where(positive, alpha > 0, alpha < costs)
    noise = 1e-7 * np.abs(K).max() * np.linalg.norm(coef)
    assert score[can_rise].max() - score[can_fall].min() <= options["tol"] + noise
    assert (y * (rounded @ coef - rho))[coef == 0].min() >= 1 - options["tol"] - noise

    plain = SVC(class_weight={1: weight}, **options).fit(X, y)
    theirs = np.zeros(len(X))
    theirs[plain.support_] = plain.dual_coef_[0]
    ours, expected = (np.abs(each).sum() - each @ K @ each / 2 for each in (coef, theirs))
    assert ours == pytest.approx(expected, rel=1e-4)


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


def test_a_large_subproblem_without_a_table_is_exact_on_all_cores():
    X, Y = blobs(rows=5200, noise=3)
    assert_optimal(X, Y[:, 0], memory_mb=20, C=0.5)


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_every_strategy_equals_whole_solves(strategy):
    X, Y = blobs(rows=4200, labels=3)
    y = Y ^ [True, False, False] if strategy in MULTILABEL[1:] else X[:, :3].argmax(axis=1)
    options = {"strategy": strategy, "C": 5, "tol": 1e-7, "class_weight": "balanced"}
    options["probability"] = strategy in MULTILABEL
    screened = ml.train(X, y, memory_mb=60, **options)
    whole = ml.train(X, y, **options | {"probability": False})
    assert_allclose(screened.decision_values(X[:200]), whole.decision_values(X[:200]), atol=2e-4)
    if strategy == "binary-relevance":
        expected = ml.train(X, y, **options).predict_proba(X[:200])
        assert_allclose(screened.predict_proba(X[:200]), expected, atol=1e-4)


def test_a_precomputed_kernel_needs_only_its_sets_to_fit():
    X, Y = blobs()
    K = pairwise_kernels(X, metric="rbf", gamma=0.1)
    given = ml.train(K, Y, kernel="precomputed", C=5, tol=1e-7, memory_mb=TIGHT)
    expected = ml.train(X, Y, gamma=0.1, C=5, tol=1e-7).decision_values(X)
    assert_allclose(given.decision_values(K), expected, atol=1e-4)


def test_folds_and_costs_that_start_from_each_other_equal_separate_fits():
    X, Y = blobs(rows=3200, labels=6, noise=0.1)
    folds, options = (
        np.arange(3200) % 3,
        {"strategy": "binary-relevance", "gamma": 0.1, "tol": 1e-6},
    )
    table = ml.tune(
        X, Y, C=[8, 30], folds=folds, metric="ranking_loss", scale=None, memory_mb=TIGHT, **options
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
        ml.train(X, Y, C=5, memory_mb=TIGHT, probability=True, n_jobs=n_jobs).save(f"model{n_jobs}")
    assert read_text("model1") == read_text("model2")


def test_tune_narrows_its_candidates_on_a_sample_and_says_so():
    X, Y = blobs(rows=8500, noise=0.1)
    with pytest.warns(UserWarning, match="searches on about 4,000"):
        result = ml.tune(X, Y, scale=None)
    sizes = [row["rows"] for row in result.table]
    assert sizes[0] < 4100
    assert sizes[-3:] == [8500] * 3
    assert result.score == max(row["score"] for row in result.table[-3:]) > 0.9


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
    """Rows, their sides, their weights, a kernel's options and its matrix in double precision."""
    rng = np.random.default_rng(seed)
    rows, width = rng.integers(2050, 2400), rng.integers(3, 40)
    X = (
        rng.poisson(5, (rows, width)) * 1.0
        if rng.random() < 0.4
        else rng.normal(size=(rows, width))
    )
    rule = (X - X.mean(axis=0)) / X.std(axis=0) @ rng.normal(size=width) / width**0.5
    y = np.where(rule + rng.choice([0, 0.1, 0.3]) * rng.normal(size=rows) > rng.random(), 1, -1)
    X *= 10 ** rng.uniform(-3, 6) * 10 ** (rng.uniform(-1, 0, width) * rng.choice([0, 1, 3]))
    X[:, 0] += rng.choice([0, 0, 3, 100]) * X[:, 0].std()
    if rng.random() < 0.3:
        some = rng.integers(rows // 3, size=rows)
        X, y = X[some], y[some]
    weights = rng.integers(1, 4, rows) if rng.random() < 0.3 else np.ones(rows)
    kernel, size = rng.choice(["linear", "poly", "rbf"]), (X**2).sum(axis=1).mean()
    gamma = 10 ** rng.uniform(-1, 0.3) / (X.var(axis=0).sum() if kernel == "rbf" else size)
    C = 10 ** rng.uniform(-0.5, 1.5) / (size if kernel == "linear" else 1)
    if kernel == "rbf":
        K = np.exp(-gamma * cdist(X, X, "sqeuclidean"))
    else:
        K = X @ X.T if kernel == "linear" else (gamma * X @ X.T + 1) ** 3
    return X, y, weights, {"kernel": str(kernel), "gamma": gamma, "coef0": 1, "C": C}, K


@pytest.mark.parametrize("seed", range(int(os.getenv("LIBSVM_ML_SEEDS", "6"))))
def test_any_problem_is_optimal_and_each_check_errs_no_more_than_it_claims(seed):
    X, y, weights, options, K = random_problem(seed)
    rng = np.random.default_rng(seed)
    fitted = MulticlassSVC(memory_mb=rng.choice([3, 12, 30]), **options).fit(X, y, weights)
    coef = np.zeros(len(X))
    coef[fitted.support_] = fitted.dual_coef_[0]
    alpha, bound = y * coef, options["C"] * weights * (1 - 1e-9)
    score = y - K @ coef
    can_rise = np.where(y > 0, alpha < bound, alpha > 0)
    can_fall = np.where(y > 0, alpha > 0, alpha < bound)
    # LibSVM itself keeps kernel values in single precision.
    noise = 2.0**-23 * np.abs(K).max() * np.linalg.norm(coef) * 3
    assert score[can_rise].max() - score[can_fall].min() <= 1e-3 + noise

    kernel = kernel_named(options["kernel"], options["gamma"], 3, 1)
    screen, kept = Screen(kernel.training_rows(X, 1), kernel, Crew(1), 200 * len(X)), {}
    for share in (0.3, 0.8, 0.95, 1):  # as rounds approach the solution
        earlier = coef * (rng.random(len(X)) < share) * rng.uniform(share, 1, len(X))
        sums, claimed = screen.sums(earlier, np.arange(len(X)), kept)
        assert np.abs(sums - K @ earlier).max() <= claimed


def test_the_claimed_error_holds_beside_a_column_of_years():
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.poisson(5, (3000, 30)), rng.integers(2000, 2025, 3000)]) * 1.0
    coef, kernel = rng.choice([-1, 0, 1], 3000) * rng.random(3000), kernel_named("linear")
    screen = Screen(kernel.training_rows(X, 1), kernel, Crew(1), 2**20)
    sums, claimed = screen.sums(coef, np.arange(3000), {})
    assert np.abs(sums - X @ (X.T @ coef)).max() <= claimed
