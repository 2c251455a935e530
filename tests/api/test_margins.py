"""Values that compare between rows, and all that rests on them."""

import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import metrics
from sklearn.model_selection import GroupKFold, cross_validate
from support import MULTILABEL, STRATEGIES, awkward, multiclass, multilabel, problem_for

import libsvm_ml as ml
from libsvm_ml.estimators import MulticlassSVC, MultilabelSVC, TunedSVC


@pytest.mark.filterwarnings("ignore:every row that knows")
@pytest.mark.parametrize("strategy", STRATEGIES)
@pytest.mark.parametrize("seed", range(3))
def test_they_keep_the_ranking_and_the_predicted_set(strategy, seed):
    X, y = awkward(seed) if strategy in MULTILABEL else multiclass(seed)
    model = ml.train(X, y, strategy=strategy)
    margins = model.margins(X)
    assert_array_equal(np.argsort(margins), np.argsort(model.scores(X)))
    assert strategy not in MULTILABEL or ((margins > 0) == model.predict(X)).all()
    assert strategy != "binary-relevance" or (margins == model.scores(X)).all()


@pytest.mark.parametrize("strategy", MULTILABEL)
def test_evaluate_and_the_scorer_give_one_auc(strategy):
    X, Y = multilabel(rows=160)
    estimator = MultilabelSVC(strategy=strategy).fit(X[:80], Y[:80])
    expected = metrics.get_scorer("roc_auc")(estimator, X[80:], Y[80:])
    assert ml.evaluate(estimator.model_, X[80:], Y[80:])["macro_auc"] == pytest.approx(expected)


@pytest.mark.parametrize("strategy", ["pairwise", "one-vs-rest", "tree"])
def test_so_they_do_for_two_classes(strategy):
    X, y = multiclass(rows=160, labels=(0, 1))
    X = X + np.random.default_rng(0).normal(size=X.shape) * 2
    estimator = MulticlassSVC(strategy=strategy, tol=1e-8).fit(X[:80], y[:80])
    expected = metrics.get_scorer("roc_auc")(estimator, X[80:], y[80:])
    assert ml.evaluate(estimator.model_, X[80:], y[80:])["macro_auc"] == pytest.approx(expected)


def auc_gaps(train, test, **options):
    calibrated, plain = (
        ml.evaluate(ml.train(train, strategy=strategy, **options), test)
        for strategy in ("calibrated", "binary-relevance")
    )
    return [plain[name] - calibrated[name] for name in ("micro_auc", "macro_auc")]


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("emotions", {"C": 4, "gamma": 0.25, "scale": "minmax"}),
        ("scene", {"C": 4, "gamma": 0.125}),
        ("yeast", {"C": 1, "gamma": 2}),
        ("enron", {"C": 8, "gamma": 0.005}),
    ],
)
def test_calibrated_is_level_with_binary_relevance(name, options, public):
    train = ml.read_dataset(public / f"data/mulan/{name}/{name}-train.arff")
    test = ml.read_dataset(public / f"data/mulan/{name}/{name}-test.arff", like=train)
    micro, macro = auc_gaps(train, test, **options)
    assert micro <= 0.005 and macro <= 0.02


def test_also_on_labels_that_imply_each_other():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1200, 5))
    Y = (X[:, :1] + 0.5 * rng.normal(size=(1200, 1))) > [-1, -0.3, 0.3, 1]
    data = ml.Dataset(X, Y, (0, 1, 2, 3))
    micro, macro = auc_gaps(data[:600], data[600:])
    assert micro <= 0.005 and macro <= 0.02


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_out_of_fold_they_are_those_of_each_folds_model(strategy):
    X, y = problem_for(strategy)
    held = np.arange(len(X)) % 2 == 1
    result = ml.cross_predict(X, y, folds=held * 1, strategy=strategy, tol=1e-9)
    model = ml.train(X[~held], y[~held], strategy=strategy, tol=1e-9)
    columns = [result.labels.index(label) for label in model.labels]
    assert_allclose(result.margins[held][:, columns], model.margins(X[held]), atol=1e-5)


def test_measure_is_told_the_columns_of_a_tree():
    X, y = multiclass(labels=(2, 7, 3, 5))
    model = ml.train(X, y, strategy="tree")
    assert list(model.labels) != sorted(model.labels)
    report = ml.measure(y, model.predict(X), model.margins(X), labels=model.labels)
    assert report == pytest.approx(ml.evaluate(model, X, y))
    with pytest.raises(ValueError, match="4 columns, for 2 labels"):
        ml.measure(y, None, model.scores(X), labels=[2, 3])


def test_tuned_svc_asks_for_the_groups_that_its_splitter_needs():
    X, y = multiclass()
    with sklearn.config_context(enable_metadata_routing=True):
        search = TunedSVC(cv=GroupKFold(2), C=1, gamma=0.2)
        result = cross_validate(search, X, y, cv=2, params={"groups": np.arange(80) // 4})
    assert result["test_score"].min() > 0.7


def test_the_columns_of_coef_have_names():
    frame = pd.DataFrame({"x": [1, 2, 3, 4.0], "c": list("abca"), "d": list("ppqq")})
    estimator = MulticlassSVC(kernel="linear").fit(frame, [0, 0, 1, 1])
    assert estimator.get_feature_names_out().tolist() == ["x", "c=a", "c=b", "c=c", "d=q"]
    assert estimator.coef_.shape == (1, 5)


@pytest.mark.parametrize("strategy", ["pairwise", "tree", "one-vs-rest"])
def test_a_coin_flip_between_two_classes_has_no_margin(strategy):
    model = ml.train([[-1], [1]], ["no", "yes"], kernel="linear", C=100, strategy=strategy)
    assert_allclose(model.margins([[0.001], [50]]), [[-0.001, 0.001], [-50, 50]], atol=1e-9)


@pytest.mark.parametrize("strategy", ["pairwise", "tree"])
def test_the_winners_margin_is_its_value_in_its_closest_duel(strategy):
    X, y = multiclass()
    model, new = ml.train(X, y, strategy=strategy), 3 * multiclass(1, rows=400)[0]
    duels = np.full((400, 4, 4), np.inf)
    first, second = np.triu_indices(4, 1)
    duels[:, first, second] = model.decision_values(new)
    duels[:, second, first] = -model.decision_values(new)
    winners = model.scores(new).argmax(axis=1)
    assert_allclose(model.margins(new).max(axis=1), duels[np.arange(400), winners].min(axis=1))
