"""The squared hinge beside the hinge: what it gains on rare labels, and what it costs.

python scripts/benchmark_losses.py [rare] [mulan] [large] [--sets enron,jobs]
"""

import importlib.util
import math
from functools import partial

from benchmark_large import CASES, described, ours, peer
from public_data import STANDARD, load, print_table, run_parts
from timing import apart, best_time, timed

import libsvm_ml as ml
from libsvm_ml._api.model import classifier_of

LOSSES = "hinge", "squared_hinge"
MEASURES = "micro_f1", "macro_auc", "macro_pr_auc"
# The squared hinge needs a smaller C than the hinge.
SUITABLE_C = {"diamonds": 0.25, "wages": 0.03, "flights": 0.06, "delays": 0.06}


def rare(names):
    """Binary relevance, with C and the threshold chosen for micro-F1 on the training rows."""

    def row(name, loss):
        train, test = load(name)
        options = {"strategy": "binary-relevance", "loss": loss, "gamma": "scale", "tol": 1e-3}
        scale = "robust" if name in ("movies", "jobs") else None
        params = ml.tune(train, C=[0.25, 1, 4, 16], scale=scale, **options).params
        model, seconds = timed(ml.train, train, **params)
        report, vectors = ml.evaluate(model, test), classifier_of(model).functions.coef.nnz
        figures = (f"{report[measure]:.3f}" for measure in MEASURES)
        return name, loss, params["C"], *figures, f"{seconds:.2f} s", vectors // len(model.labels)

    chosen = names or ("enron", "bibtex", "movies", "jobs")
    rows = (row(name, loss) for name in chosen for loss in LOSSES)
    print_table(["set", "loss", "C", *MEASURES, "fit", "support vectors for a label"], rows)


def mulan(names):
    """The squared hinge's time over the hinge's, with the defaults of `train` and with C = 16."""

    def ratio(train, **options):
        fits = (partial(ml.train, train, loss=loss, **options) for loss in LOSSES)
        hinge, squared = (best_time(fit, patience=2) for fit in fits)
        return f"{squared / hinge:.2f}"

    ways = [(way, C) for way in ("binary-relevance", "calibrated") for C in (1, 16)]
    sets = ((name, load(name)[0]) for name in names or (*STANDARD, "bibtex"))
    rows = ((name, *(ratio(data, strategy=way, C=C) for way, C in ways)) for name, data in sets)
    print_table(["set", *(f"{way}, C = {C}" for way, C in ways)], rows)


def large(_):
    """The squared hinge, beside the hinge of scikit-learn-intelex."""

    def row(name, C):
        source, rows, options = CASES[name]
        mine = apart(ours, source, rows, options | {"loss": "squared_hinge", "C": C})
        theirs = (math.nan, math.nan), math.nan
        if importlib.util.find_spec("sklearnex"):
            theirs = apart(peer, *CASES[name])
        return name, C, *described(mine), *described(theirs), f"{mine[0][0] / theirs[0][0]:.2f}"

    figures = "fit", "peak", "test score"
    header = ["table", "C", *figures, *(f"intelex: {each}" for each in figures), "time ratio"]
    print_table(header, map(row, SUITABLE_C, SUITABLE_C.values()))


if __name__ == "__main__":
    run_parts(__doc__, [rare, mulan, large])
