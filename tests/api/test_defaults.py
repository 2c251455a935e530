"""What a first call gives, with no options: useful models, honest scores, and no harm."""

import json
import re
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import GroupKFold, KFold
from sklearn.svm import SVC
from support import ROOT, multiclass, read_text, write, write_svm

import libsvm_ml as ml
from libsvm_ml.estimators import MulticlassSVC, TunedSVC

pytestmark = pytest.mark.filterwarnings("ignore:.*(missing|unseen) value")


@pytest.fixture
def tables(public):
    def read(name):
        return [pd.read_csv(public / f"data/tables/{name}-{p}.csv") for p in ("train", "test")]

    return read


def score(model, frame, metric="accuracy"):
    return ml.evaluate(model, ml.read_dataset(frame, like=model))[metric]


def named(X):
    return pd.DataFrame(X).add_prefix("x")


@pytest.mark.parametrize("command", ["train", "tune"])
def test_a_model_replaces_only_a_model_or_an_empty_file(command, cli):
    write_svm("a.svm", *multiclass())
    write("test.csv", "x,class\n1,a\n")
    assert "no model" in cli(command, "a.svm", "test.csv", fails=True)
    assert read_text("test.csv") == "x,class\n1,a\n"
    for _ in range(2):
        cli(command, "a.svm", "model.gz" if Path("model.gz").exists() else write("model.gz", ""))
    assert ml.load_model("model.gz").labels


@pytest.mark.parametrize("command", ["predict", "transform"])
def test_no_other_output_replaces_a_model(command, cli):
    write_svm("data", *multiclass())
    for name in ("first", "second"):
        cli("train", "data", name)
    assert "is a model" in cli(command, "data", "first", "second", fails=True)
    assert read_text("first") == read_text("second")


def test_a_table_is_scaled(tables):
    train, test = tables("satimage")
    assert score(ml.train(ml.read_dataset(train)), test) >= 0.87
    train, test = tables("movies")
    assert score(ml.train(ml.read_dataset(train, labels=-7)), test, "micro_f1") > 0.35


def test_who_gets_which_default(cli):
    X, y = multiclass()
    X *= [1, 100, 1, 1]
    named(X).assign(**{"class": y}).to_csv("data.csv", index=False)
    write_svm("data.svm", X, y)

    def chosen(model):
        facts = dict(re.findall(r"(?m)^(scaling|gamma): (.*)", model.describe()))
        return facts["scaling"], pytest.approx(float(facts["gamma"]), rel=1e-3)

    def by_command(*words):
        cli("train", *words, "model")
        return chosen(ml.load_model("model"))

    scaled = ml.train(named(X), y)
    assert chosen(scaled) == ("robust", 1 / (4 * scaled.transform(X).var()))
    assert by_command("data.csv")[0] == "robust"
    assert chosen(ml.train(named(X), y, gamma=0.5)) == ("none", 0.5)
    for model in (ml.train(X, y), MulticlassSVC().fit(named(X), y).model_):
        assert chosen(model) == ("none", 1 / (4 * X.var()))
    for words in (["data.svm"], ["-g", "auto", "--scale", "none", "data.csv"]):
        assert by_command(*words) == ("none", 0.25)


def test_the_estimator_is_svc(tables):
    (X, y), (test, _) = ((f.drop(columns="class"), f["class"]) for f in tables("satimage"))
    ours, svc = MulticlassSVC().fit(X, y), SVC().fit(X, y)
    assert_array_equal(ours.predict(test), svc.predict(test))
    assert_allclose(ours.intercept_, svc.intercept_, atol=2e-3)


def test_listed_gammas_leave_the_scaling_free(tables):
    train, test = tables("vehicle")
    best = ml.tune(ml.read_dataset(train), C=[1, 10, 100], gamma=[0.01, 0.1, 1])
    assert score(best.model, test) > 0.84


@pytest.mark.parametrize("form", [np.asarray, named])
def test_one_wild_cell_does_no_harm(form):
    X = np.random.default_rng(0).normal(size=(1600, 5))
    y, wild = (X[:, 0] + 0.2 * X[:, 1] > 0) * 1, X[:600].copy()
    wild[7, 0] = 99999
    clean, spoilt = (
        ml.evaluate(ml.tune(form(rows), y[:600]).model, form(X[600:]), y[600:])["accuracy"]
        for rows in (X[:600], wild)
    )
    assert spoilt > clean - 0.02 > 0.94


@pytest.mark.parametrize("name", ["credit", "contraceptive"])
def test_repeated_rows_do_not_flatter_the_score(name, tables):
    train, test = tables(name)
    repeated = pd.concat([train, train.sample(frac=0.3, random_state=0)])
    best = ml.tune(ml.read_dataset(repeated))
    without = ml.tune(ml.read_dataset(train))
    assert best.score == pytest.approx(without.score, abs=0.03)
    # Even without copies, contraceptive's test rows are five points harder than its training rows.
    usual_gap = without.score - score(without.model, test)
    assert best.score - score(best.model, test) == pytest.approx(usual_gap, abs=0.04)


def test_copies_of_noise_score_as_noise():
    rng = np.random.default_rng(0)
    X, y = np.tile(rng.normal(size=(300, 8)), (2, 1)), np.tile(rng.integers(2, size=300), 2)
    options = {"C": 100, "gamma": 2}
    assert ml.tune(X, y).score < 0.6
    assert ml.cross_validate(X, y, **options)["accuracy"] < 0.6
    data = ml.read_dataset(named(X).assign(**{"class": y}))
    for fold in (ml.cross_predict(X, y, **options).fold, ml.assign_folds(data)):
        assert_array_equal(fold[:300], fold[300:])
        assert np.bincount(fold).tolist() == [120] * 5
    with pytest.raises(ValueError, match="no candidate"):
        ml.tune(X, y, min_precision=0.9)


@pytest.mark.parametrize(("patterns", "noise"), [(30, 0.3), (4, 0)])
def test_a_pattern_that_recurs_is_dealt_out(patterns, noise):
    rng = np.random.default_rng(0)
    pattern = np.arange(600) % patterns
    y = (pattern % 2) ^ (rng.random(600) < noise)
    assert ml.cross_validate(np.eye(patterns)[pattern], y)["accuracy"] > 0.95 - noise


@pytest.mark.parametrize("as_weights", [False, True])
def test_copies_do_not_flatter_probabilities(as_weights):
    rng = np.random.default_rng(0)
    X, y, counts = rng.normal(size=(300, 8)), rng.integers(2, size=300), rng.integers(1, 6, 300)
    rows, weights = (slice(None), counts) if as_weights else (np.arange(300).repeat(counts), None)
    model = ml.train(X[rows], y[rows], C=10, probability=True, sample_weight=weights)
    assert model.predict_proba(rng.normal(size=(1000, 8))).max() < 0.9


def test_a_promised_precision_holds_on_new_rows(tables):
    train, test = tables("movies")
    model = ml.tune(ml.read_dataset(train[:600], labels=-7), min_precision=0.8).model
    assert score(model, test, "micro_precision") >= 0.8


@pytest.mark.filterwarnings("ignore:The groups parameter is ignored")
def test_folds_that_part_a_group_are_refused():
    (X, y), groups = multiclass(), np.arange(80) % 10
    for folds in (KFold(4), np.arange(80) % 3):
        with pytest.raises(ValueError, match="one group on both sides"):
            ml.cross_validate(X, y, groups=groups, folds=folds)
    assert ml.cross_validate(X, y, groups=groups, folds=GroupKFold(4))["accuracy"] > 0.7


@pytest.mark.filterwarnings("error")
def test_a_label_that_a_fold_lacks_is_left_out_of_its_mean():
    y = np.repeat([0, 1, 2], [30, 30, 3])
    assert ml.cross_validate(y[:, None], y, C=100)["macro_f1"] == 1


def thinned(frame, share):
    bad = frame["class"] == "cbad"
    return frame[~bad | (bad.cumsum() <= share * (~bad).sum())]


def test_a_rare_class_is_predicted(tables):
    share = 50 / (tables("credit")[0]["class"] == "cgood").sum()
    train, test = (thinned(frame, share) for frame in tables("credit"))
    best = ml.tune(ml.read_dataset(train))
    assert best.metric == "macro_f1"
    assert score(best.model, test, "macro_f1") >= 0.57
    even = ml.tune(ml.read_dataset(train), metric="balanced_accuracy").model
    assert score(even, test, "balanced_accuracy") > 0.65


@pytest.mark.filterwarnings("ignore:.*are they ids")
def test_a_measurement_is_no_class(tables, cli):
    frame = tables("credit")[0]
    frame.to_csv("credit.csv", index=False)
    assert "--categorical Price" in cli("train", "--labels", "Price", "credit.csv", fails=True)
    with pytest.raises(ValueError, match="measurement"):
        ml.train(frame[["Age"]].to_numpy(), frame["Price"])
    assert len(ml.read_dataset("credit.csv", labels="Price", categorical="Price").labels) > 500
    write_svm("few.svm", np.arange(40.0)[:, None], np.arange(40))
    cli("train", "few.svm")


def test_the_order_of_the_candidates_does_not_matter():
    X = np.random.default_rng(0).normal(size=(3300, 4))
    y, scores = (X[:, 0] * X[:, 1] > 0) * 1, []
    for nu in ([None, 0.2], [0.2, None]):
        table = ml.tune(X, y, nu=nu, C=4, gamma=0.3, scale=None, memory_mb=30).table
        scores.append({row["nu"]: row["score"] for row in table})
    assert scores[0] == scores[1]


@pytest.mark.parametrize("columns", [["country", "year"], ["size", "year"]])
def test_a_dict_needs_every_column(columns):
    frame = pd.DataFrame({"country": list("abab"), "size": [1, 2, 1, 2], "year": [1, 2, 3, 6]})
    ml.train(frame[columns], [0, 0, 1, 1], scale=None).save("model")
    model, row = ml.load_model("model"), {"country": "a", "size": 1}
    for rows in ([row], [row | {"yaer": 1}], [row | {"year": 1}, row]):
        with pytest.raises(ValueError, match="'year'"):
            model.predict(rows)
    assert_array_equal(*(model.margins([row | {"year": year}]) for year in (None, 3)))


def test_weights_and_groups_go_by_the_frames_index():
    X, y = multiclass()
    frame, numbers = named(X), pd.Series(1 + np.arange(80) % 7)
    results = []
    for series in (numbers, numbers.sample(frac=1, random_state=0)):
        model = ml.train(frame, y, sample_weight=series)
        results.append(
            [
                model.margins(frame).tolist(),
                ml.evaluate(model, frame, y, sample_weight=series),
                ml.cross_validate(frame, y, groups=series),
                MulticlassSVC().fit(frame, y, series).score(frame, y, series),
            ]
        )
    assert results[0] == results[1]
    with pytest.raises(ValueError, match="index"):
        ml.train(frame[1:], y[1:], sample_weight=numbers[1:].set_axis(range(5, 84)))


def test_a_linear_search_leaves_out_what_would_crawl(tables):
    data = ml.read_dataset(tables("credit")[0])
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        table = ml.tune(data, kernel="linear", C=[1, 10]).table
    assert {row["scale"] for row in table} == {"robust"}


@pytest.mark.filterwarnings("ignore:tune does no better")
@pytest.mark.parametrize("form", [list, pd.Series, np.array])
def test_strings_are_one_text_column(form):
    texts, y = form(["red sky", "blue sea", "red rose", "blue bird"] * 3), list("abab") * 3
    for model in (ml.train(texts, y), MulticlassSVC().fit(texts, y), TunedSVC().fit(texts, y)):
        assert model.predict(form(["a red car", "so blue"])).tolist() == ["a", "b"]


@pytest.mark.parametrize("labels", [{"labels": "kind"}, {"tags": "kind"}])
def test_the_manuals_lines_for_the_mistakes(labels):
    frame = pd.DataFrame({"x": np.arange(40) / 7, "kind": ["low"] * 20 + ["high"] * 20})
    frame.loc[3, "kind"] = "high" if "labels" in labels else "high;low"
    data = ml.read_dataset(frame, **labels)
    lines = re.search(r"(?s)held_out = ml.*?```", read_text(ROOT / "docs/evaluating.md"))[0][:-3]
    names = {"ml": ml, "np": np, "frame": frame, "data": data, "options": {}}
    exec(lines, names)
    assert names["wrong"][3]
    assert names["wrong"].sum() < 4


def test_json_keeps_every_measure(cli):
    write_svm("data", *multiclass(labels=(1, 2)))
    cli("train", "data", "model")
    assert "precision_at_5" in json.loads(cli("evaluate", "--json", "data", "model"))
