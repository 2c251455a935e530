import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn import preprocessing
from support import STRATEGIES, multilabel, problem_for, write

import libsvm_ml as ml


@pytest.mark.parametrize("strategy", STRATEGIES)
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"scale": "standard"},
        {"gamma": "scale"},
        {"gamma": "scale", "scale": "minmax"},
        {"memory_mb": 0.001},
        {"memory_mb": 0.055},
        {"class_weight": "balanced"},
    ],
)
def test_equals_a_loop_of_train_and_evaluate(strategy, options):
    X, y = problem_for(strategy)
    X[0] *= 30  # an outlier, which shows if scaling has seen the held-out rows
    fold_of = np.arange(len(X)) % 3
    options = {"strategy": strategy, "tol": 1e-8, **options}
    reports = [
        ml.evaluate(ml.train(X[~held], y[~held], **options), X[held], y[held])
        for held in fold_of == np.arange(3)[:, None]
    ]
    summary = ml.cross_validate(X, y, folds=fold_of, **options)
    # Pooled AUCs turn on the last bits of scores that are tied across rows.
    for name in reports[0].keys() - {"micro_auc", "macro_auc"}:
        values = [report[name] for report in reports]
        assert summary[name] == pytest.approx(np.mean(values)), name
        assert summary[f"{name}_std"] == pytest.approx(np.std(values, ddof=1)), name


def test_missing_values_are_filled_inside_each_fold():
    X, Y = multilabel(features=2)
    X[:30, 0] += 5
    header = "@relation 'r: -C -4'\n@attribute x real\n@attribute z real\n"
    header += "".join(f"@attribute {name} {{0,1}}\n" for name in "pqrs") + "@data\n"
    rows = [
        ",".join(map(str, ["?" if at % 3 == 0 else x, z, *y])) + "\n"
        for at, ((x, z), y) in enumerate(zip(X.tolist(), Y * 1, strict=True))
    ]
    losses = []
    for train, test in ((rows[:30], rows[30:]), (rows[30:], rows[:30])):
        model = ml.train(ml.read_dataset(write("train", header + "".join(train))))
        held = ml.read_dataset(write("test", header + "".join(test)), like=model)
        losses.append(ml.evaluate(model, held)["ranking_loss"])
    data, folds = ml.read_dataset(write("all", header + "".join(rows))), np.arange(60) // 30
    assert ml.cross_validate(data, folds=folds)["ranking_loss"] == pytest.approx(np.mean(losses))
    filled_once = ml.cross_validate(data.X, data.Y, folds=folds)
    assert filled_once["ranking_loss"] != pytest.approx(np.mean(losses))


def test_the_seed_decides_the_folds():
    X, Y = multilabel()
    assert ml.cross_validate(X, Y, seed=3) == ml.cross_validate(X, Y, seed=3, n_jobs=1)
    assert ml.cross_validate(X, Y, seed=3) != ml.cross_validate(X, Y, seed=4)


@pytest.mark.parametrize("seed", range(5))
def test_folds_share_out_rare_labels(seed):
    Y = np.random.default_rng(seed).random((200, 8)) < np.geomspace(0.03, 0.4, 8)
    fold_of = ml.assign_folds(Y, 5, seed=seed)
    counts = np.array([Y[fold_of == fold].sum(axis=0) for fold in range(5)])
    assert np.bincount(fold_of).tolist() == [40] * 5
    assert np.ptp(counts[:, :4], axis=0).max() <= 2


@pytest.mark.parametrize("folds", [1, 61, 2.5, [0, 1]])
def test_impossible_folds(folds):
    with pytest.raises(ValueError, match="folds"):
        ml.cross_validate(*multilabel(), folds=folds)


@pytest.mark.parametrize(
    ("scale", "theirs"),
    [("minmax", "MinMaxScaler"), ("maxabs", "MaxAbsScaler"), ("standard", "StandardScaler")],
)
def test_scaling_equals_scikit_learns(scale, theirs):
    X = multilabel()[0] * [1, 10, 100, 1e-3, 5] + [0, 1e3, -7, 0, 2]
    expected = getattr(preprocessing, theirs)().fit(X[:30]).transform(X)
    assert_allclose(ml.train(X[:30], [0, 1] * 15, scale=scale).transform(X), expected, atol=1e-9)


@pytest.mark.parametrize("scale", ["minmax", "maxabs", "standard"])
def test_scaled_sparse_data_stays_sparse_and_gives_the_same_model(scale):
    X, Y = multilabel(features=20)
    X *= np.abs(X) > 1.2
    rows = sparse.csr_array(X)
    assert ml.train(rows, Y, scale=scale).transform(rows).nnz == rows.nnz
    values = [ml.train(x, Y, scale=scale, tol=1e-8).decision_values(x) for x in (X, rows)]
    assert_allclose(*values, atol=1e-5)


def test_a_given_kernel_can_be_tuned_within_each_fold():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(90, 4))
    y, options = (X[:, 0] + rng.normal(size=90) > 0) * 1, {"tune": True, "C": [0.1, 1], "tol": 1e-8}
    given = ml.cross_predict(X @ X.T, y, kernel="precomputed", **options)
    linear = ml.cross_predict(X, y, kernel="linear", scale=None, **options)
    np.testing.assert_allclose(given.margins, linear.margins, atol=1e-4)
    report = ml.cross_validate(X @ X.T, y, kernel="precomputed", **options)
    assert report["accuracy"] == pytest.approx(np.mean(linear.predicted == y))
