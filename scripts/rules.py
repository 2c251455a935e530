"""The rules of `tune(thorough=True)`, and ideas for more, by nested cross-validation.

    python scripts/rules.py [--sets scene,yeast]

Only the training splits are used. A cell is the mean micro-F1 on three outer folds.
"""

import numpy as np
from public_data import STANDARD, dense, load, print_table, run_parts

import libsvm_ml as ml

NAMES = ("strategy", "scale", "gamma", "C", "threshold", "min_labels")
MARGINS = (0, 0.003, 0.01)


def pick(rows, margin):
    """The best row of a search's table, but a plain scaling unless another wins by the margin."""
    plain, best = (
        max(some, key=lambda row: row["score"])
        for some in ([row for row in rows if row["scale"] not in ("steps", "l2")], rows)
    )
    return best if best["score"] > plain["score"] * (1 + margin) else plain


def relevance(X, Y):
    """For each feature, the root of its largest correlation with a label, over its spread."""
    spread, labels = X.std(axis=0) + 1e-9, (Y - Y.mean(axis=0)) / (Y.std(axis=0) + 1e-9)
    correlations = ((X - X.mean(axis=0)) / spread).T @ labels / len(X)
    return np.sqrt(np.abs(correlations).max(axis=1)) / np.where(np.ptp(X, axis=0) == 1, 1, spread)


def scores(train, test):
    def f1(model):
        return ml.evaluate(model, test)["micro_f1"]

    def trained(row):
        return f1(ml.train(train, **{name: row[name] for name in NAMES}))

    table = ml.tune(train, thorough=True).table
    first = [row for row in table if row["folds"] == table[0]["folds"]]
    last = [row for row in table if row["folds"] == table[-1]["folds"]]
    params = pick(last, MARGINS[1])
    fixed = {name: params[name] for name in ("scale", "gamma", "C", "min_labels")}
    other = "calibrated" if params["strategy"] == "binary-relevance" else "binary-relevance"
    by_label = ml.tune(train, metric="macro_f1", strategy=params["strategy"], **fixed).model
    X = dense(train.X)
    weights = relevance(X, train.Y)
    weighted = ml.tune(X * weights, train.Y, scale=None).model
    return {
        "plain": f1(ml.tune(train).model),
        **{f"margin {margin}": trained(pick(last, margin)) for margin in MARGINS},
        "no new folds": trained(pick(first, MARGINS[1])),
        "other strategy": f1(ml.tune(train, strategy=other, **fixed).model),
        "a threshold a label": f1(by_label),
        "plain, by relevance": ml.evaluate(weighted, dense(test.X) * weights, test.Y)["micro_f1"],
    }


def nested(names):
    means = {}
    for name in names or STANDARD:
        data = load(name)[0]
        folds = ml.assign_folds(data, 3, seed=7)
        results = [scores(data[folds != k], data[folds == k]) for k in range(3)]
        means[name] = {rule: np.mean([each[rule] for each in results]) for rule in results[0]}
    rows = ([rule, *(each[rule] for each in means.values())] for rule in results[0])
    cells = ([rule, *(f"{v:.3f}" for v in (*values, np.mean(values)))] for rule, *values in rows)
    print_table(["rule", *means, "mean"], cells)


if __name__ == "__main__":
    run_parts(__doc__, [nested])
