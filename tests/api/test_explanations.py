"""Explanations, importances and suspects, beside plain loops over the model's own answers."""

import json
import pickle
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.svm import SVC
from support import KERNELS, STRATEGIES, multiclass, multilabel, problem_for, write_svm

import libsvm_ml as ml
from libsvm_ml.estimators import MulticlassSVC

pytestmark = pytest.mark.filterwarnings("ignore:.*(set aside|taken for text)")


def tickets(rows=120):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"id": [f"={n}" for n in range(rows)], "wait": rng.normal(size=rows)})
    frame["plan"], late = rng.choice(list("abc"), rows), rng.random(rows) < 0.4
    fillers = [f"w{number}x" for number in range(30)]
    frame["body"] = [" ".join([*rng.choice(fillers, 4), "Overdue" if n else "fine"]) for n in late]
    tags = [
        ["late"] * int(a) + ["slow"] * int(b) for a, b in zip(late, frame.wait > 0, strict=True)
    ]
    return frame, tags


def as_matrix(explanations):
    return np.array([[each[at] for at in range(len(each))] for each in explanations])


def test_a_linear_effect_is_weight_times_distance_from_the_mean():
    X, y = multiclass(labels=(0, 1))
    svc, model = SVC(kernel="linear", tol=1e-9).fit(X, y), ml.train(X, y, kernel="linear", tol=1e-9)
    expected = svc.coef_ * (X[:5] - svc.support_vectors_.mean(axis=0))
    assert_allclose(as_matrix(model.explain(X[:5], 1)), expected, atol=1e-6)
    assert_allclose(as_matrix(model.explain(X[:5], 0)), -expected, atol=1e-6)


def own_values(model, X, at):
    """The label's value against the rest, or the mean of its pairs."""
    if model.strategy == "one-vs-rest":
        return model.scores(X)[:, at]
    classes = model.votes(X[:1]).shape[1]
    first, second = np.triu_indices(classes, 1)
    signs = (first == at) * 1.0 - (second == at)
    signs *= (second == classes - 1) if classes > len(model.labels) else 1 / (classes - 1)
    return model.decision_values(X) @ signs


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("strategy", STRATEGIES)
def test_an_effect_is_the_mean_fall_over_the_support_vectors(strategy, kernel):
    X, y = problem_for(strategy)
    ml.train(X, y, strategy=strategy, kernel=kernel, gamma=0.1).save("model")
    model = ml.load_model("model")
    lines = Path("model").read_text().partition("SV\n")[2].partition("\n\n")[0].splitlines()
    vectors = np.unique([list(map(float, re.findall(r":(\S+)", line))) for line in lines], axis=0)
    for at, label in enumerate(model.labels):
        (found,) = model.explain(sparse.csr_array(X[:1]), label)
        for column in range(X.shape[1]):
            changed = np.where(np.arange(X.shape[1]) == column, vectors, X[0])
            fall = own_values(model, X[:1], at)[0] - own_values(model, changed, at).mean()
            assert found[column] == pytest.approx(fall, abs=1e-9)
        assert sorted(found.values(), key=abs, reverse=True) == list(found.values())
    best = model.labels[model.scores(X[:1]).argmax()]
    assert model.explain(X[:1]) == model.explain(X[:1], best)


def test_a_feature_that_training_never_had():
    X, y = multiclass(labels=(0, 1))
    model = ml.train(sparse.csr_array(X), y)
    row = dict(enumerate(X[0], 1))
    fall = np.diff(model.decision_values([row, row | {10**9: 2.0}])[:, 0])[0]
    assert model.explain([row | {10**9: 2.0}], model.labels[0])[0][10**9 - 1] == pytest.approx(fall)


@pytest.mark.parametrize("scale", [None, "ramps"])
def test_a_words_effect_is_the_fall_without_it(scale):
    frame, tags = tickets()
    model = ml.train(frame, tags, strategy="binary-relevance", scale=scale, C=4)
    row = frame[frame.body.str.contains("Overdue")][:1]
    (words,) = model.explain(row, "late", column="body")
    assert next(iter(words)) == "overdue"
    assert next(iter(model.explain(row, "late")[0])) == "body"
    for word, effect in words.items():
        without = row.assign(body=row.body.str.lower().str.replace(word, ""))
        assert effect == pytest.approx((model.margins(row) - model.margins(without))[0, 0])
    assert model.explain(row.assign(body=""), column="body") == [{}]
    speaking = model.importances("late", column="body")
    assert next(iter(speaking)) == "overdue" and "fine" not in speaking
    assert set(list(model.importances(column="body"))[:2]) == {"overdue", "fine"}


@pytest.mark.parametrize("seed", range(3))
def test_importances_follow_plain_shuffling_of_the_support_vectors(seed):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(400, 3)), columns=["x", "y", "noise"])
    frame = frame.assign(kind=rng.choice(list("pqr"), 400), random=rng.choice(list("abcde"), 400))
    y = frame.x + frame.y / 2 + (frame.kind == "p") + rng.normal(size=400) > 0
    fitted = MulticlassSVC(scale="robust").fit(frame, y)
    rows, value = frame.iloc[np.tile(fitted.support_, 10)], fitted.decision_function
    shuffled = (rows.assign(**{name: rng.permutation(rows[name])}) for name in frame)
    squares = np.array([((value(each) - value(rows)) ** 2).mean() for each in shuffled])
    shares = fitted.model_.importances()
    assert_allclose(list(map(shares.get, frame)), squares / squares.sum(), atol=0.03)
    assert set(list(shares)[3:]) == {"noise", "random"}


@pytest.mark.filterwarnings("ignore:every row that knows")
def test_what_cannot_be_explained():
    X, y = multiclass()
    with pytest.raises(ValueError, match="unknown label 9"):
        ml.train(X, y).explain(X, 9)
    with pytest.raises(ValueError, match="no text column"):
        ml.train(X, y).explain(X, column="body")
    with pytest.raises(ValueError, match="precomputed kernel has none"):
        ml.train(X @ X.T, y, kernel="precomputed").explain(X @ X.T)
    assert set(ml.train(X, [1] * len(X)).explain(X[:1])[0].values()) == {0}


def test_planted_classes_and_labels_are_the_first_suspects():
    X = np.random.default_rng(0).normal(size=(300, 2)).clip(-1.5, 1.5)
    far = np.argsort(-np.abs(X[:, 0]))[[60, 70, 80]]
    y = np.where(X[:, 0] > 0, "p", "q")
    Y = np.ma.array(X > 0)
    y[far], Y[far, 0] = np.where(y[far] == "p", "q", "p"), ~Y[far, 0]
    found = ml.find_suspects(X, y)
    assert {each["row"] for each in found[:3]} == set(far)
    assert all(
        each["label"] == each["given"] == y[each["row"]] != each["suggested"] for each in found
    )
    Y[far[2], 0] = np.ma.masked
    with pytest.warns(UserWarning, match="unknown"):
        found = ml.find_suspects(X, Y, C=1, gamma=0.5, scale=None, strategy="binary-relevance")
        margins = ml.cross_predict(
            X, Y, folds=10, C=1, gamma=0.5, strategy="binary-relevance"
        ).margins
    assert {(each["row"], each["label"]) for each in found[:2]} == {(far[0], 0), (far[1], 0)}
    assert far[2] not in {each["row"] for each in found}
    assert found[0]["margin"] == pytest.approx(-abs(margins[found[0]["row"], 0]))
    assert json.loads(json.dumps(found)) == found


@pytest.mark.parametrize(
    "options",
    [
        {"C": np.float32(2), "class_weight": {np.int64(1): 3, "virtual": 0.5}, "probability": True},
        {"column_weights": {0: 2}, "threshold": [0.1, 0, 0, -0.2], "scale": "ramps"},
        {"nu": 0.2, "kernel": "poly", "degree": np.int8(2), "min_labels": 1, "n_jobs": 1},
    ],
)
def test_params_train_the_model_again(options):
    X, Y = multilabel()
    model = ml.train(X, Y, **options)
    for each in (model, model.shift_threshold(0.3), model.shift_threshold({2: 0.5})):
        each.save("model")
        for stored in (ml.load_model("model"), pickle.loads(pickle.dumps(each))):
            assert stored.params == each.params
            assert_allclose(ml.train(X, Y, **stored.params).margins(X), each.margins(X), atol=1e-12)
    assert f"C={model.params['C']}" in model.describe()


def test_params_of_tuned_fitted_and_old_models():
    X, y = multiclass(labels=(0, 1))
    for model in (ml.tune(X, y).model.shift_threshold({0: 0.2}), MulticlassSVC().fit(X, y).model_):
        again = ml.train(X, y, **model.params)
        assert_allclose(again.decision_values(X), model.decision_values(X), atol=1e-12)
    assert ml.load_model(Path(__file__).parents[1] / "stored/v1/tree.model").params == {}


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_names_are_the_predicted_labels_from_best_to_worst(strategy):
    X, y = problem_for(strategy)
    model = ml.train(X, y, strategy=strategy)
    order = np.array(model.labels)[np.argsort(-model.scores(X))]
    assert json.dumps(model.predict(X, top_k=2, names=True)) == json.dumps(order[:, :2].tolist())
    predicted = model.predict(X)
    counts = predicted.sum(axis=1) if predicted.ndim == 2 else [1] * len(X)
    assert model.predict(X, names=True) == [list(r[:n]) for r, n in zip(order, counts, strict=True)]


def test_the_commands(cli):
    frame, tags = tickets()
    tags[0] = [] if "late" in tags[0] else ["late"]
    frame.assign(t=list(map(";".join, tags))).to_csv("t.csv", index=False)
    cli("train", "--tags", "t", "t.csv", "model")
    model = ml.load_model("model")
    cli("explain", "t.csv", "model", "why.csv")
    table = pd.read_csv("why.csv")
    assert list(table) == ["id", "row", "label", "margin", "column", "word", "effect"]
    assert_array_equal(table["id"], "'" + frame["id"][table["row"]])
    labels = [list(own.dropna().unique()) for _, own in table.groupby("row")["label"]]
    assert labels == model.predict(frame, names=True)
    line = table.dropna().iloc[0]
    words = model.explain(frame[line["row"] :][:1], line["label"], column="body")[0]
    assert words[line["word"]] == pytest.approx(line["effect"])
    out = cli("explain", "--row", line["row"], "--plot", "why.png", "t.csv", "model")
    assert f"words: {line['word']} {line['effect']:+.2f}" in out
    assert Path("why.png").read_bytes().startswith(b"\x89PNG")
    assert "--row" in cli("explain", "--row", 120, "t.csv", "model", fails=True)
    assert "also an input" in cli("suspects", "--tags", "t", "t.csv", "t.csv", fails=True)
    cli("suspects", "--tags", "t", "t.csv", "s.jsonl")
    first = json.loads(Path("s.jsonl").read_text().partition("\n")[0])
    assert first == {"id": "=0"} | ml.find_suspects(ml.read_dataset("t.csv", tags="t"))[0]
    assert cli("suspects", "--tags", "t", "t.csv").splitlines()[1].startswith("=0")


def test_the_commands_on_libsvm_text(cli):
    cli("train", write_svm("t.svm", *multiclass()), "model")
    assert "columns: " in cli("explain", "t.svm", "model")
    assert "suspect(s) in 80 rows" in cli("suspects", "t.svm", "s.parquet")


def test_forgotten_labels_are_among_the_first_suspects(public):
    data = ml.read_dataset(public / "data/mulan/scene/scene-train.arff")
    deleted = np.random.default_rng(0).permutation(np.argwhere(data.Y))[:30]
    data.Y[tuple(deleted.T)] = False
    first = ml.find_suspects(data, C=4, gamma=0.125, scale=None)[:50]
    assert [each["suggested"] for each in first].count(True) == 25
    found = {(each["row"], data.labels.index(each["label"])) for each in first}
    assert len(found & set(map(tuple, deleted.tolist()))) >= 7
