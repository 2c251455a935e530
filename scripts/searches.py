"""The searches that people would run in place of `tune`. They choose by training rows alone."""

import itertools

import joblib
import numpy as np
from public_data import dense, is_tiny
from scipy import sparse
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.multiclass import OneVsRestClassifier
from sklearn.preprocessing import normalize
from sklearn.svm import SVC, LinearSVC
from timing import timed


def micro_f1(predicted, truth):
    return 2 * (predicted & truth[:, : predicted.shape[1]]).sum() / (predicted.sum() + truth.sum())


def tuned_score(scores_of, candidates, thresholds, train, test, folds, metric=None):
    """By default accuracy, or micro-F1 for label sets. `scores_of(candidate, X, Y, rows)` fits."""
    X, Y = train.X, train.Y
    is_single = (Y.sum(axis=1) == 1).all()

    def quality(scores, truth, threshold):
        if metric == "macro_auc":
            varies = np.flatnonzero(truth.any(axis=0) & ~truth.all(axis=0))
            return roc_auc_score(truth[:, varies], scores[:, varies])
        if is_single or metric == "precision_at_1":
            return truth[np.arange(len(truth)), scores.argmax(axis=1)].mean()
        return micro_f1(scores > threshold, truth)

    def held_out(candidate):
        scores = np.zeros(Y.shape)
        for inside, outside in KFold(folds, shuffle=True, random_state=0).split(Y):
            scores[outside] = scores_of(candidate, X[inside], Y[inside], X[outside])
        return max((quality(scores, Y, each), each) for each in thresholds)

    candidates = candidates[: 1 if is_tiny() else None]
    thresholds = [0] if is_single or metric == "macro_auc" else thresholds
    results = joblib.Parallel(-1, prefer="threads")(map(joblib.delayed(held_out), candidates))
    best = max(range(len(results)), key=results.__getitem__)
    return quality(scores_of(candidates[best], X, Y, test.X), test.Y, results[best][1])


def linear_svc(train, test, metric=None):
    """One-vs-rest on rows of length 1, with C and one threshold from three folds."""

    def scores_of(C, X, Y, rows):
        model = OneVsRestClassifier(LinearSVC(C=C)).fit(normalize(X), Y)
        # A label that no training row has would get 0, which is a high value here.
        return np.where(Y.any(axis=0), model.decision_function(normalize(rows)), -9)

    costs, thresholds = [0.03, 0.1, 0.3, 1, 3], np.linspace(-1, 0.5, 31)
    return tuned_score(scores_of, costs, thresholds, train, test, 3, metric)


def random_forest(train, test, metric=None):
    """One forest for all labels, with its leaves' size and one threshold from three folds."""

    def scores_of(leaf_rows, X, Y, rows):
        trees = 200 if len(Y) == len(train) else 40  # fewer are enough to choose
        forest = RandomForestRegressor(
            trees, min_samples_leaf=leaf_rows, max_features="sqrt", n_jobs=-1, random_state=0
        )
        return forest.fit(X, Y).predict(rows)

    return tuned_score(scores_of, [1, 3], np.linspace(0.02, 0.6, 30), train, test, 3, metric)


def logistic_regression(train, test):
    """One-vs-rest, with C and one threshold from three folds."""

    def scores_of(C, X, Y, rows):
        model = OneVsRestClassifier(LogisticRegression(C=C, max_iter=500))
        return model.fit(X, Y).decision_function(rows)

    return tuned_score(scores_of, [1, 3, 10, 30], np.linspace(-3, 1, 41), train, test, 3)


def lightgbm(train, test, metric=None):
    """Leaves, rows in a leaf, the number of trees and any threshold from five folds."""
    from lightgbm import LGBMClassifier

    def scores_of(candidate, X, Y, rows):
        leaves, leaf_rows, trees = candidate
        model = LGBMClassifier(
            num_leaves=leaves,
            min_child_samples=leaf_rows,
            n_estimators=trees,
            learning_rate=0.05,
            colsample_bytree=0.7,
            subsample=0.8,
            subsample_freq=1,
            random_state=0,
            n_jobs=1,
            verbose=-1,
        )
        if not (Y.sum(axis=1) == 1).all():
            return OneVsRestClassifier(model).fit(dense(X), Y).predict_proba(dense(rows))
        scores = np.zeros((rows.shape[0], Y.shape[1]))
        model.fit(dense(X), Y.argmax(axis=1))
        scores[:, model.classes_] = model.predict_proba(dense(rows))
        return scores

    candidates = list(itertools.product((4, 12, 31), (5, 20), (60, 150, 400)))
    return tuned_score(scores_of, candidates, np.linspace(0.1, 0.6, 26), train, test, 5, metric)


def grid_search(train, test):
    """One-vs-rest SVC at 4 gammas and 3 costs on three folds, dense or sparse as is faster."""
    svc, rows = OneVsRestClassifier(SVC(cache_size=2000)), dense(train.X)
    gammas = [factor / (2 * rows.var(axis=0).sum()) for factor in (0.5, 1, 2, 4)]
    forms = dense, sparse.csr_matrix
    form = min(forms, key=lambda form: timed(svc.fit, form(train.X[:500]), train.Y[:500, :4])[1])
    grid = {"estimator__C": [1, 4, 16], "estimator__gamma": gammas}
    folds = KFold(3, shuffle=True, random_state=0)
    search = GridSearchCV(svc, grid, scoring="f1_micro", cv=folds, n_jobs=-1)
    with joblib.parallel_config("threading"):  # SVC frees the GIL, and the peak is one process's
        search.fit(form(train.X), train.Y)
    return micro_f1(search.predict(form(test.X)) > 0, test.Y)
