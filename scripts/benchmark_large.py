"""Large data: speed and memory beside scikit-learn-intelex, and how they grow.

    python scripts/benchmark_large.py [intelex] [growth] [alone] [--sets diamonds,fashion]

Every run is one process, timed once. All parts together take about an hour. To compare with
another release, run the part `alone` with that release's checkout on PYTHONPATH.
"""

import importlib.util

import joblib
import numpy as np
from public_data import dense, fashion_mnist, is_tiny, load, noisy_table, print_table, run_parts
from timing import apart, timed

import libsvm_ml as ml

RELEVANCE = {"strategy": "binary-relevance"}
# Each case has a source, its rows, and the options of `train`. For wages and flights, C and gamma
# are those that `tune` picks.
CASES = {
    "diamonds": ("diamonds", 50_000, {"C": 16, "gamma": 0.05}),
    "wages": ("wages", 50_000, {"C": 0.25, "gamma": 0.13}),
    "flights": ("flights", 50_000, {"C": 4, "gamma": 0.033}),
    "delays": ("delays", 40_000, {"C": 1, "gamma": 0.05}),
    "movies": ("movies", 50_000, {"C": 1, "gamma": 0.03} | RELEVANCE),
    "fashion": ("fashion", 60_000, {"C": 10, "gamma": 0.01} | RELEVANCE),
    "tmc2007": ("tmc2007", None, {"C": 4, "gamma": 0.05} | RELEVANCE),
    "small-budget": ("tmc2007-two", None, {"C": 4, "gamma": 0.05, "memory_mb": 300}),
    "calibrated": ("fashion", 20_000, {"C": 10, "gamma": 0.01}),
    "classes": ("fashion-classes", 60_000, {"C": 10, "gamma": 0.01}),
    "letter": ("letter", None, {"n_jobs": 1}),
    "c64": ("diamonds", 20_000, {"C": 64, "gamma": 0.05}),
    "c1000": ("diamonds", 20_000, {"C": 1000, "gamma": 0.05}),
    "probability": ("diamonds", 50_000, {"C": 16, "gamma": 0.05, "probability": True}),
    "tune": ("diamonds", 50_000, None),
}
BESIDE_INTELEX = ("diamonds", "wages", "flights", "delays", "movies", "fashion")
TEST_ROWS = 3900


def rows_of(source, rows):
    """Give X, y, the test rows and their labels."""
    if source.startswith("fashion"):
        (X, Y), (test, truth) = fashion_mnist("train", slice(rows)), fashion_mnist("t10k")
        if source == "fashion-classes":
            return X, Y[:, :10].argmax(axis=1), test, truth[:, :10].argmax(axis=1)
        return X, Y, test, truth
    if source.startswith("tmc2007"):
        train, test = load("tmc2007")
        labels = slice(2 if source == "tmc2007-two" else None)
        return train.X, train.Y[:, labels], test.X, test.Y[:, labels]
    if source == "letter":
        train, test = load("letter")
        return dense(train.X), train.Y.argmax(axis=1), dense(test.X), test.Y.argmax(axis=1)
    X, y = noisy_table(source)
    held = 20 if is_tiny() else TEST_ROWS
    return X[:-held][:rows], y[:-held][:rows], X[-held:], y[-held:]


def score(predicted, truth):
    """Give the accuracy of classes, or the micro-F1 of label sets."""
    if truth.ndim == 1:
        return np.mean(predicted == truth)
    return 2 * (predicted * truth).sum() / (predicted.sum() + truth.sum())


def ours(source, rows, options):
    X, y, test, truth = rows_of(source, rows)
    if options is None:
        best, seconds = timed(ml.tune, X, y)
        model = best.model
    else:
        model, seconds = timed(ml.train, X, y, **options)
    if model.params["probability"]:
        return seconds, score(model.predict_proba(test).argmax(axis=1), truth)
    return seconds, score(model.predict(test), truth)


def peer(source, rows, options):
    """Run intelex with a large cache, and its labels in turn or in parallel, as is faster."""
    from sklearn.multiclass import OneVsRestClassifier
    from sklearnex.svm import SVC

    X, y, test, truth = rows_of(source, rows)
    model = SVC(C=options["C"], gamma=options["gamma"], cache_size=2000)
    with joblib.parallel_config("threading"):
        if y.ndim == 2:
            ways = [OneVsRestClassifier(model, n_jobs=n_jobs) for n_jobs in (1, -1)]
            model = min(ways, key=lambda way: timed(way.fit, X[:10_000], y[:10_000, :4])[1])
        seconds = timed(model.fit, X, y)[1]
        return seconds, score(model.predict(test), truth)


def described(run):
    (seconds, test_score), peak = run
    return f"{seconds:.1f} s", f"{peak:.0f} MB", f"{test_score:.4f}"


def intelex(names):
    def row(name):
        mine = apart(ours, *CASES[name])
        if not importlib.util.find_spec("sklearnex"):
            return name, *described(mine), "", "", "", ""
        theirs = apart(peer, *CASES[name])
        return name, *described(mine), *described(theirs), f"{theirs[0][0] / mine[0][0]:.1f}"

    figures = "fit", "peak", "test score"
    header = ["case", *figures, *(f"intelex: {each}" for each in figures), "times faster"]
    print_table(header, map(row, names or BESIDE_INTELEX))


def alone(names):
    chosen = names or [name for name in CASES if name not in BESIDE_INTELEX]
    rows = ((name, *described(apart(ours, *CASES[name]))) for name in chosen)
    print_table(["case", "fit", "peak", "test score"], rows)


def linear(source, rows):
    from sklearn.svm import LinearSVC

    X, y, test, truth = rows_of(source, rows)
    model, seconds = timed(LinearSVC().fit, X, y)
    return seconds, score(model.predict(test), truth)


def growth(_):
    """Train one label on more and more flights within 1,000 MB, beside LIBLINEAR."""

    def row(rows):
        case = "flights", rows, CASES["flights"][2] | {"memory_mb": 1000}
        return f"{rows:,}", *described(apart(ours, *case)), *described(apart(linear, *case[:2]))

    figures = "fit", "peak", "test score"
    header = ["rows", *figures, *(f"LIBLINEAR: {each}" for each in figures)]
    print_table(header, map(row, (30_000, 100_000, 300_000)))


if __name__ == "__main__":
    run_parts(__doc__, [intelex, growth, alone])
