"""What `tune` and a new model do on a table, with no options but the labels."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.svm import SVC

import libsvm_ml as ml
from libsvm_ml._tuning import search
from libsvm_ml.estimators import MulticlassSVC


def sales(count, first_year=2000, seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"year": first_year + rng.integers(10, size=count)})
    frame = frame.assign(price=rng.uniform(size=count), shop=rng.choice(list("nsew"), count))
    return frame, np.where(frame["price"] > 0.5, "dear", "cheap")


@pytest.mark.filterwarnings("ignore:.*outside the training range")
def test_numbers_are_held_within_their_training_range():
    frame, y = sales(300)
    later, truth = sales(100, first_year=2060, seed=1)
    model = ml.train(frame, y)
    model.save("m")
    ends = frame["price"].min(), frame["price"].max()
    held = later.assign(year=2009, price=later["price"].clip(*ends))
    for each in (model, ml.load_model("m"), pickle.loads(pickle.dumps(model))):
        assert_allclose(each.decision_values(later), model.decision_values(held), atol=1e-6)
    assert np.mean(model.predict(later) == truth) > 0.9


@pytest.mark.filterwarnings("ignore:.*outside the training range")
def test_linear_models_matrices_and_svc_extrapolate():
    frame, y = sales(200)
    frame = frame.drop(columns="shop")
    later = frame.assign(price=frame["price"] + 5)
    ends = frame.assign(price=frame["price"].max())
    linear = ml.train(frame, y, kernel="linear")
    assert not np.allclose(linear.decision_values(later), linear.decision_values(ends))
    plain = ml.train(frame.to_numpy(), y)
    assert not np.allclose(*(plain.decision_values(each.to_numpy()) for each in (later, ends)))
    ours, theirs = (each(gamma=1).fit(frame, y) for each in (MulticlassSVC, SVC))
    assert_allclose(ours.decision_function(later), theirs.decision_function(later), atol=0.01)


def test_a_column_that_has_changed_is_named_once():
    model = ml.train(*sales(300))
    later, truth = sales(100, first_year=2060, seed=1)
    later.loc[:39, "shop"] = "online"
    for call in (lambda: model.predict(later), lambda: ml.evaluate(model, later, truth)):
        with pytest.warns(UserWarning, match="may not hold") as caught:
            call()
        messages = sorted(str(each.message) for each in caught)
        assert len(messages) == 2
        assert "40% of column 'shop'" in messages[0]
        assert "100% of column 'year'" in messages[1]


def test_rows_like_the_training_rows_give_no_warning():
    later, truth = sales(500, seed=1)
    assert np.mean(ml.train(*sales(100)).predict(later) == truth) > 0.9


@pytest.mark.filterwarnings("ignore:.*tune searches on about")
def test_on_large_data_the_last_fit_keeps_the_tolerance_of_the_search(monkeypatch):
    monkeypatch.setattr(search, "_SCORED_ROWS", (400, 400))
    frame, y = sales(1200)
    y = np.where(np.random.default_rng(1).random(1200) < 0.4, y[::-1], y)
    with pytest.warns(UserWarning, match="of the 1,200 rows, tune searches on about 400"):
        best = ml.tune(frame, y)
    assert all(400 <= row["rows"] < 450 for row in best.table)
    assert best.params["tol"] == 0.1
    assert_array_equal(ml.train(frame, y, **best.params).predict(frame), best.model.predict(frame))
    assert ml.tune(frame, y, tol=0.001).params["tol"] == 0.001


def test_a_constant_model_comes_with_a_metric_to_try():
    frame, _ = sales(600)
    y = np.random.default_rng(1).random(600) < 0.05 + 0.2 * frame["price"].to_numpy()
    with pytest.warns(UserWarning, match="baseline|same answer") as caught:
        best = ml.tune(frame, y, metric="accuracy")
    assert len(set(best.model.predict(frame))) == 1
    assert any("--metric balanced_accuracy" in str(each.message) for each in caught)
    assert len(set(ml.tune(frame, y, metric="balanced_accuracy").model.predict(frame))) == 2


@pytest.mark.filterwarnings("ignore:tune does no better", "ignore:the model gives all rows")
def test_a_table_gets_weights_for_its_columns():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(2000, 8)), columns=list("abcdefgh"))
    y = np.where(np.sin(4 * frame.a) + frame.b > 0, "yes", "no")
    best = ml.tune(frame[:1000], y[:1000])
    weights = best.params["column_weights"]
    assert weights["a"] > weights["b"] > 2 * max(weights[name] for name in "cdefgh")
    assert np.mean(best.model.predict(frame[1000:]) == y[1000:]) > 0.94
    assert ml.tune(frame[:1000], rng.permutation(y[:1000])).score < 0.56
