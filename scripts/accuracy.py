"""What one call to `tune` reaches on Mulan's test splits, and how fast, beside scikit-learn.

    python scripts/accuracy.py [table] [folds] [speed] [per_pair] [precision] [--sets scene,yeast]

Only the training split is used to choose anything.
"""

import itertools

import numpy as np
from public_data import STANDARD, dense, is_tiny, load, print_table, run_parts
from scipy import sparse
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier
from sklearn.model_selection import GridSearchCV, PredefinedSplit
from sklearn.multiclass import OneVsRestClassifier
from sklearn.svm import SVC
from timing import timed

import libsvm_ml as ml

COSTS = [1, 4, 16]
MEASURES = ("micro_f1", "macro_f1", "ranking_loss")
FORESTS = {"random forest": RandomForestClassifier, "extra trees": ExtraTreesClassifier}


def gammas_for(X):
    return [factor / (2 * X.var(axis=0).sum()) for factor in (0.5, 1, 2, 4)]


def three_folds(rows):
    return np.random.default_rng(0).permutation(rows) % 3


def forest_report(kind, train, test):
    """Its threshold, and whether each row gets a label, are chosen on out-of-bag rows."""
    forest = kind(10 if is_tiny() else 300, bootstrap=True, n_jobs=-1, random_state=0)
    forest.fit(train.X, train.Y)

    def chosen(scores, threshold, at_least_one):
        return (scores > threshold) | (at_least_one & (scores == scores.max(axis=1, keepdims=True)))

    def f1(rule):
        predicted = chosen(held_out, *rule)
        return (predicted & train.Y).sum() / (predicted.sum() + train.Y.sum())

    def present(by_label):
        """A label that training never saw has one class, absent."""
        return np.column_stack(
            [p[:, -1] * labels[-1] for p, labels in zip(by_label, forest.classes_, strict=True)]
        )

    held_out = present(out_of_bag(forest, train.X))
    rule = max(itertools.product(np.arange(0.1, 0.7, 0.01), (False, True)), key=f1)
    scores = present(forest.predict_proba(test.X))
    # Equal scores are put in a random order, so that a forest's many ties do not count against it.
    jitter = np.random.default_rng(0).random(scores.shape) * 1e-9
    return ml.measure(test.Y[:, : scores.shape[1]], chosen(scores, *rule), scores + jitter)


def out_of_bag(forest, X):
    """scikit-learn's own fails where a label has one class."""
    sums = [np.zeros((X.shape[0], len(labels))) for labels in forest.classes_]
    for tree, drawn in zip(forest.estimators_, forest.estimators_samples_, strict=True):
        rows = np.setdiff1d(np.arange(X.shape[0]), drawn)
        for total, votes in zip(sums, tree.predict_proba(X[rows]), strict=True):
            total[rows] += votes
    return [total / np.maximum(1, total.sum(axis=1, keepdims=True)) for total in sums]


def figures(report):
    return " / ".join(f"{report[name]:.3f}" for name in MEASURES)


def table(names):
    def rows():
        for name in names or STANDARD:
            train, test = load(name)
            (plain, quick), (thorough, slow) = (
                timed(ml.tune, train, thorough=t) for t in (False, True)
            )
            reports = [ml.evaluate(each.model, test) for each in (plain, thorough)]
            reports += [forest_report(kind, train, test) for kind in FORESTS.values()]
            choice = "{scale}, {min_labels}".format(**thorough.params)
            yield name, *map(figures, reports), choice, f"{quick:.1f} s, {slow / quick:.1f}x"

    print_table(["set", "tune", "thorough", *FORESTS, "its scale, min_labels", "time"], rows())


def folds(names):
    """Thorough `tune` minus each forest, over five folds of both splits together."""

    def rows():
        for name in names or STANDARD:
            parts = load(name)
            X, Y = (
                np.vstack([dense(part.X) for part in parts]),
                np.vstack([part.Y for part in parts]),
            )
            data, fold_of, gaps = ml.Dataset(X, Y, parts[0].labels), ml.assign_folds(Y), []
            for fold in range(2 if is_tiny() else 5):
                train, test = data[fold_of != fold], data[fold_of == fold]
                ours = ml.evaluate(ml.tune(train, thorough=True).model, test)
                theirs = [forest_report(kind, train, test) for kind in FORESTS.values()]
                gaps.append([[ours[m] - report[m] for m in MEASURES] for report in theirs])
            means, errors = np.mean(gaps, axis=0), np.std(gaps, axis=0, ddof=1) / np.sqrt(len(gaps))
            yield name, *map("{:+.3f} ± {:.3f}".format, means.ravel(), errors.ravel())

    print_table(["set", *(f"{kind}: {name}" for kind in FORESTS for name in MEASURES)], rows())


def precision(names):
    def rows():
        for name in names or ("scene", "yeast", "enron"):
            train, test = load(name)
            report = ml.evaluate(ml.tune(train, min_precision=0.85).model, test)
            yield name, f"{report['micro_precision']:.3f}", f"{report['micro_recall']:.3f}"

    print_table(["min_precision=0.85", "test precision", "test recall"], rows())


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
    run_parts(__doc__, [table, folds, speed, per_pair, precision])
