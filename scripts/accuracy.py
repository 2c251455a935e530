"""What one call to `tune` reaches on Mulan's test splits, and how fast, beside scikit-learn.

    python scripts/accuracy.py [table] [speed] [per_pair] [--sets scene,yeast]

Only the training split is used to choose anything.
"""

import itertools

import joblib
import numpy as np
from public_data import dense, load, print_table, run_parts
from scipy import sparse
from sklearn import metrics, preprocessing
from sklearn.model_selection import GridSearchCV, PredefinedSplit
from sklearn.multiclass import OneVsRestClassifier
from sklearn.svm import SVC
from timing import timed

import libsvm_ml as ml

SCALERS = {
    None: preprocessing.FunctionTransformer,
    "minmax": preprocessing.MinMaxScaler,
    "standard": preprocessing.StandardScaler,
}
COSTS, OFFSETS = [1, 4, 16], np.linspace(-1, 0.5, 31)


def gammas_for(X):
    return [factor / (2 * X.var(axis=0).sum()) for factor in (0.5, 1, 2, 4)]


def three_folds(rows):
    return np.random.default_rng(0).permutation(rows) % 3


def micro_f1(truth, predicted):
    return 2 * (truth & predicted).sum() / (truth.sum() + predicted.sum())


def one_vs_rest_values(kernel, Y, test_kernel, C):
    """What OneVsRestClassifier(SVC) gives; a precomputed kernel only saves time."""

    def values(label):
        if label.all() or not label.any():
            return np.full(len(test_kernel), 9.0 if label.any() else -9.0)
        return SVC(C=C, kernel="precomputed").fit(kernel, label).decision_function(test_kernel)

    return np.column_stack(joblib.Parallel(-1, "threading")(map(joblib.delayed(values), Y.T)))


def tuned_scikit_learn(train, test, scale):
    """Test micro-F1 after a 12-point search; and with one offset too, with its ranking loss."""
    scaler = SCALERS[scale]().fit(dense(train.X))
    X, rows, Y = scaler.transform(dense(train.X)), scaler.transform(dense(test.X)), train.Y
    fold_of, scores = three_folds(len(Y)), {}
    for gamma in gammas_for(X):
        kernel = metrics.pairwise.rbf_kernel(X, gamma=gamma)
        for C in COSTS:
            values = np.empty(Y.shape)
            for held in fold_of == np.arange(3)[:, None]:
                inside, across = kernel[np.ix_(~held, ~held)], kernel[np.ix_(held, ~held)]
                values[held] = one_vs_rest_values(inside, Y[~held], across, C)
            scores |= {(gamma, C, t): micro_f1(Y, values > t) for t in [0, *OFFSETS]}
    figures = []
    for tried in ([point for point in scores if point[2] == 0], scores):
        gamma, C, offset = max(tried, key=scores.get)
        kernels = (metrics.pairwise.rbf_kernel(each, X, gamma=gamma) for each in (X, rows))
        values = one_vs_rest_values(next(kernels), Y, next(kernels), C)
        figures.append(micro_f1(test.Y, values > offset))
    return *figures, metrics.label_ranking_loss(test.Y, values)


def table(names):
    def rows():
        for name in names or ("emotions", "scene", "yeast", "medical", "enron", "bibtex"):
            train, test = load(name)
            result, seconds = timed(ml.tune, train, metric="micro_f1")
            report = ml.evaluate(result.model, test)
            plain, offset, loss = tuned_scikit_learn(train, test, result.params["scale"])
            f1 = report["micro_f1"], plain, offset
            figures = (f"{figure:.3f}" for figure in (*f1, report["ranking_loss"], loss))
            yield name, result.model.strategy, f"{seconds:.1f} s", *figures

    f1 = "micro-F1: tune", "scikit-learn", "with offset"
    print_table(["set", "chosen", "time", *f1, "ranking loss: tune", "scikit-learn"], rows())


def speed(names):
    def rows():
        for name in names or ("scene", "yeast", "enron"):
            train, _ = load(name)
            gammas, fold_of = gammas_for(dense(train.X)), three_folds(len(train.Y))
            ours = [
                timed(ml.tune, train, C=COSTS, gamma=gammas, folds=fold_of, strategy=strategy)[1]
                for strategy in ("calibrated", "binary-relevance")
            ]
            svc = OneVsRestClassifier(SVC(cache_size=2000))
            forms = dense(train.X), sparse.csr_matrix(train.X)
            X = min(forms, key=lambda form: timed(svc.fit, form, train.Y[:, :4])[1])
            grid = {"estimator__C": COSTS, "estimator__gamma": gammas}
            search = GridSearchCV(
                svc, grid, scoring="f1_micro", cv=PredefinedSplit(fold_of), n_jobs=-1
            )
            theirs = timed(search.fit, X, train.Y)[1]
            yield name, f"{theirs:.0f} s", *(f"{theirs / t:.1f}x ({t:.1f} s)" for t in ours)

    print_table(["set", "GridSearchCV", "tune, calibrated", "tune, binary relevance"], rows())


def per_pair(names):
    def rows():
        for name, own in itertools.product(
            names or ("emotions", "scene", "yeast", "medical", "enron"), (False, True)
        ):
            train, test = load(name)
            result, seconds = timed(ml.tune, train, metric="micro_f1", per_pair=own)
            report = ml.evaluate(result.model, test)
            figures = (f"{report[measure]:.3f}" for measure in ("micro_f1", "ranking_loss"))
            yield name, own, f"{seconds:.1f} s", *figures

    print_table(["set", "per_pair", "time", "micro-F1", "ranking loss"], rows())


if __name__ == "__main__":
    run_parts(__doc__, [table, speed, per_pair])
