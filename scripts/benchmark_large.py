"""Large data: speed and memory beside scikit-learn-intelex, and how they grow.

    python scripts/benchmark_large.py [intelex] [budgets] [growth] [--sets fashion,narrow]

Every run is one process, timed once. All parts together take about half an hour.
"""

import importlib.util
import itertools

import joblib
import numpy as np
from public_data import fashion_mnist, is_tiny, load, print_table, run_parts
from timing import apart, timed

import libsvm_ml as ml

# Rows, labels, and options.
FASHION = {
    "fashion": (slice(None), slice(None), {}),
    "narrow": (slice(-30_000, None), slice(None), {"gamma": 0.02, "memory_mb": 2000}),
    "classes": (slice(None), slice(10), {"strategy": "pairwise"}),
}


def problem(name, rows=None):
    """X, Y, the test rows, their labels, and the options of `train`."""
    options = {"strategy": "binary-relevance"}
    if name in FASHION:
        own_rows, labels, own = FASHION[name]
        (X, Y), (test, truth) = (
            fashion_mnist("train", slice(rows) if rows else own_rows),
            fashion_mnist("t10k"),
        )
        options |= {"C": 10, "gamma": 0.01} | own
        return X, Y[:, labels], test, truth[:, labels], options
    if name == "tmc2007":
        train, test = load(name)
        options = {"C": 4, "gamma": 0.05}
        return train.X, train.Y[:, :2], test.X, test.Y[:, :2], options
    rng, rows = np.random.default_rng(0), 100 if is_tiny() else rows
    if name == "noise":
        X, Y = rng.normal(size=(rows + 50, 50)), rng.random((rows + 50, 3)) < 0.4
    else:  # each label moves its rows along a direction of its own
        Y = rng.random((rows + 50, 3)) < 0.4
        X = rng.normal(size=(rows + 50, 20)) + 6 * Y @ np.eye(3, 20)
    return X[50:], Y[50:], X[:50], Y[:50], options


def micro_f1(predicted, truth):
    predicted = predicted if predicted.ndim == 2 else predicted[:, None] == range(truth.shape[1])
    return 2 * (predicted * truth).sum() / (predicted.sum() + truth.sum())


def ours(name, rows=None, changes=None):
    X, Y, test, truth, options = problem(name, rows)
    model, fit = timed(ml.train, X, Y, **options | (changes or {}))
    predicted, predict = timed(model.predict, test)
    vectors = int(repr(model).split(", ")[-1].split()[0])
    return fit, predict, micro_f1(predicted, truth), vectors


def peer(name):
    """With a large cache, and its labels in turn or in parallel, as is faster on a sample."""
    from sklearn.multiclass import OneVsRestClassifier
    from sklearnex.svm import SVC

    X, Y, test, truth, options = problem(name)
    svc = SVC(C=options["C"], gamma=options["gamma"], cache_size=2000)
    if name == "classes":
        model, Y = svc, Y.argmax(axis=1)
    else:
        ways = [OneVsRestClassifier(svc, n_jobs=n_jobs) for n_jobs in (1, -1)]
        with joblib.parallel_config("threading"):
            model = min(ways, key=lambda way: timed(way.fit, X[:10_000], Y[:10_000, :4])[1])
    with joblib.parallel_config("threading"):
        fit = timed(model.fit, X, Y)[1]
        predicted, predict = timed(model.predict, test)
    return fit, predict, micro_f1(predicted, truth)


def described(result):
    (fit, predict, f1, *_), peak = result
    return f"{fit:.1f} + {predict:.1f} s", f"{peak:.0f} MB", f"{f1:.4f}"


def product_time(vectors):
    test = fashion_mnist("t10k")[0]
    others = np.resize(test, (vectors, test.shape[1]))
    parts = np.array_split(test, 10)
    return timed(lambda: [(part @ others.T).shape for part in parts])[1]


def intelex(names):
    def rows():
        for name in [each for each in names or FASHION if each in FASHION] or FASHION:
            mine = apart(ours, name)
            row = [name, *described(mine), "", "", "", ""]
            if importlib.util.find_spec("sklearnex"):
                theirs = apart(peer, name)
                row[4:] = *described(theirs), f"{sum(theirs[0][:2]) / sum(mine[0][:2]):.2f}x"
            yield row
            if name == "fashion":
                ratio = mine[0][1] / apart(product_time, mine[0][3])[0]
                yield f"its prediction takes {ratio:.2f} times one matrix product", *[""] * 7
                calibrated = apart(ours, name, None, {"strategy": "calibrated"})
                yield "calibrated", *described(calibrated), *[""] * 4

    figures = "fit + predict", "peak", "micro-F1"
    print_table(["set", *figures, *(f"intelex: {each}" for each in figures), "faster"], rows())


def budgets(names):
    cases = [("fashion", 20_000, memory_mb) for memory_mb in (None, 800, 400, 200)]
    cases += [("tmc2007", None, None), ("tmc2007", None, 300)]
    cases += [("noise", 20_000, None), ("separated", 200_000, 2000)]
    cases = [case for case in cases if case[0] in (names or ())] or cases
    rows = (
        (name, count, memory_mb, *described(apart(ours, name, count, {"memory_mb": memory_mb})))
        for name, count, memory_mb in cases
    )
    print_table(["set", "rows", "memory_mb", "fit + predict", "peak", "micro-F1"], rows)


def tuned(rows):
    X, Y, test, truth, _ = problem("fashion", rows)
    result, seconds = timed(ml.tune, X, Y)
    predicted, predict = timed(result.model.predict, test)
    return seconds, predict, micro_f1(predicted, truth)


def growth(_):
    cases = itertools.product((6000, 20_000, 60_000), ("train", "tune"))
    rows = (
        (
            count,
            call,
            *described(apart(*((tuned,) if call == "tune" else (ours, "fashion")), count)),
        )
        for count, call in cases
    )
    print_table(["Fashion-MNIST rows", "call", "fit + predict", "peak", "micro-F1"], rows)


if __name__ == "__main__":
    run_parts(__doc__, [intelex, budgets, growth])
