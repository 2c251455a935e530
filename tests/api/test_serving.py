"""Rows to predict in the containers of a service, and within a memory budget."""

import tracemalloc
from functools import partial

import numpy as np
import pandas as pd
import pytest

import libsvm_ml as ml
from libsvm_ml.estimators import MulticlassSVC


@pytest.fixture
def frame():
    rng = np.random.default_rng(0)
    columns = {"a": rng.normal(size=80), "b": rng.normal(5, 3, 80)}
    return pd.DataFrame(columns | {"shop": rng.choice(["north", "south"], 80)})


@pytest.mark.parametrize("columns", [["a", "b"], ["a", "b", "shop"]])
def test_single_rows_are_matched_by_name(frame, columns):
    model = ml.train(frame[columns], frame.a > 0)
    expected, turned = model.margins(frame[columns][:1]), frame[columns[::-1]]
    row = turned.iloc[0]
    for given in ([row], row, row.to_dict(), list(turned[:1].itertuples(index=False))):
        np.testing.assert_allclose(model.margins(given), expected)


def test_the_values_of_a_mixed_frame_are_matched_by_position(frame):
    model = ml.train(frame, frame.a > 0)
    np.testing.assert_allclose(model.margins(frame.values), model.margins(frame))


def test_the_estimators_count_the_features_of_records_and_texts(frame):
    svc, y = MulticlassSVC(), frame.a > 0
    assert svc.fit(frame.to_dict("records"), y).n_features_in_ == 3
    with pytest.raises(ValueError, match="input_features"):
        svc.get_feature_names_out(["a"])
    assert not hasattr(
        svc.fit([f"the parcel {row} came late" for row in y], y), "feature_names_in_"
    )
    assert getattr(svc, "n_features_in_", 1) == 1


def peak_mb(function):
    tracemalloc.start()
    try:
        function()
        return tracemalloc.get_traced_memory()[1] / 2**20
    finally:
        tracemalloc.stop()


def test_a_small_budget_bounds_many_texts_and_one_long_document():
    rng = np.random.default_rng(0)
    words = ["".join(rng.choice(list("aeiou"), 6)) for _ in range(200)]
    texts = [" ".join(rng.choice(words, 12)) for _ in range(4000)]
    peaks = {}
    for budget in (6, 1000):
        model = ml.train(texts[:40], np.arange(40) % 2, memory_mb=budget)
        model.explain(texts[:1], column="text")
        predict = partial(model.predict, texts)
        explain = partial(model.explain, [" ".join(words)], column="text")
        peaks[budget] = np.array([peak_mb(predict), peak_mb(explain)])
    assert (peaks[6] < 8).all()  # the texts and the answers come on top
    assert (peaks[1000] > 12).all()
