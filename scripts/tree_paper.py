"""Guo and Wang's (2009) comparison of multiclass strategies, on seven UCI sets.

    python scripts/tree_paper.py [--sets zoo,glass]

RBF, C = 100, unscaled features, shuffled 5-fold cross-validation. The paper writes its kernel
parameter as a width, but its figures fit LibSVM's gamma. A cell holds the accuracy in percent
and the milliseconds to classify all rows. "tuned" runs `tune` inside each fold.
"""

import time

import numpy as np
from public_data import UCI, folder, print_table, run_parts

import libsvm_ml as ml

METHODS = {
    "one-vs-rest": ("one-vs-rest", "vote"),
    "one-against-one": ("pairwise", "vote"),
    "DAG": ("pairwise", "dag"),
    "tree": ("tree", "vote"),
}


def fit(X, y, strategy, gamma):
    if gamma == "tuned":
        return ml.tune(X, y, strategy=strategy).model
    return ml.train(X, y, strategy=strategy, C=100, gamma=gamma)


def cells(X, y, gamma):
    correct, seconds = np.zeros((2, len(METHODS)))
    for held in np.random.default_rng(0).permutation(len(y)) % 5 == np.arange(5)[:, None]:
        strategies = {strategy for strategy, _ in METHODS.values()}
        models = {strategy: fit(X[~held], y[~held], strategy, gamma) for strategy in strategies}
        for at, (strategy, decoder) in enumerate(METHODS.values()):
            models[strategy].predict(X[:1], decoder=decoder)  # the first call prepares the model
            start = time.perf_counter()
            predicted = models[strategy].predict(X[held], decoder=decoder)
            seconds[at] += time.perf_counter() - start
            correct[at] += (predicted == y[held]).sum()
    return [
        f"{100 * c / len(y):.1f} ({1e3 * s:.0f})" for c, s in zip(correct, seconds, strict=True)
    ]


def comparison(names):
    def rows():
        for name in names or UCI:
            data = ml.read_dataset(folder() / f"uci/{name}.svm")
            X, y = data.X.toarray(), np.array(data.labels)[data.Y.argmax(axis=1)]
            for gamma in (0.1, 0.5, 1, "tuned"):
                yield name, gamma, *cells(X, y, gamma)

    print_table(["set", "gamma", *METHODS], rows())


if __name__ == "__main__":
    run_parts(__doc__, [comparison])
