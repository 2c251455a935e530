"""A row takes part only where it knows the labels, and measures count known cells only."""

import itertools

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn import metrics
from support import binary_values, multiclass, multilabel, polars, write

import libsvm_ml as ml

pytestmark = pytest.mark.filterwarnings("ignore:.*unknown")


def partly(seed=0):
    X, Y = multilabel(seed, rows=80)
    known = np.random.default_rng(seed).random(Y.shape) > 0.3
    known[0] = False
    return X, Y, known, np.where(known, Y, np.nan)


def as_file(name, X, gaps, gap):
    cells = [
        [*map(repr, x), *(gap if v != v else f"{v:.0f}" for v in y)]
        for x, y in zip(X.tolist(), gaps, strict=True)
    ]
    header = ",".join("abcdepqrs") + "\n"
    if name.endswith("arff"):
        header = "@relation r\n" + "".join(f"@attribute {c} real\n" for c in "abcde")
        header += "".join(f"@attribute {c} {{0,1}}\n" for c in "pqrs") + "@data\n"
    return ml.read_dataset(
        write(name, header + "".join(",".join(row) + "\n" for row in cells)), labels=-4
    )


FORMS = {
    "nan": lambda X, gaps: (X, gaps),
    "masked": lambda X, gaps: (X, np.ma.masked_invalid(gaps)),
    "None": lambda X, gaps: (X, np.where(np.isnan(gaps), None, gaps).tolist()),
    "NA": lambda X, gaps: (X, pd.DataFrame(gaps).astype("boolean")),
    "null": lambda X, gaps: (X, polars().DataFrame(gaps).fill_nan(None).cast(polars().Boolean)),
    "csv": lambda X, gaps: (as_file("data.csv", X, gaps, ""),),
    "arff": lambda X, gaps: (as_file("data.arff", X, gaps, "?"),),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_pair_trains_on_the_rows_that_know_it(form):
    X, Y, known, gaps = partly()
    with pytest.warns(UserWarning, match=f"{(~known).sum()} of 320 label cells") as caught:
        model = ml.train(*FORMS[form](X, gaps), gamma=0.2, tol=1e-8)
    assert len(caught) == 1
    has, lacks = (
        np.column_stack([Y & known, ~np.ones(80, bool)]),
        np.column_stack([~Y & known, np.ones(80, bool)]),
    )
    expected = [
        binary_values(
            X, has[:, i] & lacks[:, j], lacks[:, i] & (has[:, j] | (j == 4)), X, "-g 0.2 -e 1e-8"
        )
        for i, j in itertools.combinations(range(5), 2)
    ]
    assert_allclose(model.decision_values(X).T, expected, atol=1e-5)


def test_measures_count_known_cells_only():
    X, Y, known, gaps = partly()
    model = ml.train(X[::2], Y[::2])
    report, predicted, scores = ml.evaluate(model, X, gaps), model.predict(X), model.margins(X)
    assert report["micro_f1"] == pytest.approx(metrics.f1_score(Y[known], predicted[known]))
    assert report["hamming_loss"] == pytest.approx((Y != predicted)[known].mean())
    assert report["micro_auc"] == pytest.approx(metrics.roc_auc_score(Y[known], scores[known]))
    rows = [(y[k], s[k]) for y, s, k in zip(Y, scores, known, strict=True) if k.any()]
    errors = [(s[y][:, None] < s[~y]).sum() for y, s in rows]
    assert report["error_set_size"] == pytest.approx(np.mean(errors))
    assert report["one_error"] == pytest.approx(np.mean([not y[s.argmax()] for y, s in rows]))


def test_tune_and_cross_validate_take_them():
    X, _, _, gaps = partly()
    result = ml.tune(X, gaps, metric="macro_f1", probability=True)
    assert result.score > 0.7
    assert ml.cross_validate(X, gaps, **result.params)["micro_f1"] > 0.7


@pytest.mark.parametrize("strategy", ["pairwise", "one-vs-rest", "tree"])
def test_a_row_of_unknown_class_is_left_out(strategy):
    X, y = multiclass(labels=("oak", "ash", "elm"))
    options = {"strategy": strategy, "gamma": 0.25}
    model = ml.train(X, [None] * 9 + y[9:].tolist(), **options)
    assert_allclose(model.scores(X), ml.train(X[9:], y[9:], **options).scores(X), atol=1e-2)
    assert ml.evaluate(model, X, [None] * 9 + y[9:].tolist()) == pytest.approx(
        ml.evaluate(model, X[9:], y[9:])
    )


def test_without_a_known_label_data_can_only_be_predicted():
    X, _, _, gaps = partly()
    data = as_file("data.csv", X, gaps * np.nan, "")
    assert data.Y is None
    for arguments in ((data,), (X, gaps * np.nan)):
        with pytest.raises(ValueError, match="unknown"):
            ml.train(*arguments)
