import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.svm import SVC
from support import binary_values, multiclass, multilabel

import libsvm_ml as ml

LABELS = (7, 2, 5, 3, 9)
TEST = np.random.default_rng(1).normal(size=(200, 4)) * 2


def plain_ratios(X, y):
    means = {label: X[y == label].mean(axis=0) for label in np.unique(y).tolist()}
    return {
        label: np.mean([np.linalg.norm(mean - means[other]) for other in means if other != label])
        / np.linalg.norm(X[y == label] - mean, axis=1).mean()
        for label, mean in means.items()
    }


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(("kernel", "flag"), [("rbf", 2), ("linear", 0)])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_the_tree_equals_a_walk_from_node_to_node(seed, kernel, flag, form):
    X, y = multiclass(seed, labels=LABELS)
    ratios = plain_ratios(X, y)
    order = sorted(ratios, key=ratios.get, reverse=True)
    expected = np.full(len(TEST), order[-1])
    for node in reversed(range(len(order) - 1)):
        sides = y == order[node], np.isin(y, order[node + 1 :])
        expected[binary_values(X, *sides, TEST, f"-t {flag} -g 0.3 -e 1e-8") > 0] = order[node]

    model = ml.train(form(X), y, strategy="tree", kernel=kernel, gamma=0.3, tol=1e-8)
    assert list(model.labels) == list(model.scatter_ratios) == order
    assert model.scatter_ratios == pytest.approx(ratios)
    assert_array_equal(model.predict(form(TEST)), expected)
    assert_array_equal(np.array(order)[model.votes(TEST).argmax(axis=1)], expected)
    assert_array_equal(np.array(order)[model.scores(TEST).argmax(axis=1)], expected)


def test_in_a_tree_the_rest_has_the_mean_weight_of_its_rows():
    X, y = multiclass(rows=90, labels=(1, 2, 3))
    first, _, last = ml.train(X, y, strategy="tree").labels
    model = ml.train(X, y, strategy="tree", class_weight={last: 5}, gamma="auto", tol=1e-8)
    expected = binary_values(X, y == first, y != first, TEST, "-w-1 3 -e 1e-8")
    assert_allclose(model.decision_values(TEST)[:, 0], expected, atol=1e-5)


def test_classes_without_scatter_come_first_by_their_label():
    model = ml.train([[0.1], [0.1], [0.1], [5], [1], [2]], [9, 9, 9, 4, 1, 1], strategy="tree")
    assert model.labels == (4, 9, 1)


@pytest.mark.parametrize(
    ("name", "order"), [("glass", (3, 1, 7, 6, 2, 5)), ("zoo", (4, 6, 5, 2, 1, 3, 7))]
)
def test_the_papers_tree_orders(name, order, public):
    data = ml.read_dataset(public / f"data/uci/{name}.svm")
    assert ml.train(data, strategy="tree").labels == order


@pytest.mark.parametrize("seed", range(3))
def test_one_vs_rest_takes_the_largest_value(seed):
    X, y = multiclass(seed, labels=LABELS)
    model = ml.train(X, y, strategy="one-vs-rest", gamma=0.3, tol=1e-8)
    f = np.array([binary_values(X, y == c, y != c, TEST, "-g 0.3 -e 1e-8") for c in model.labels])
    differences = [a - b for a, b in itertools.combinations(f, 2)]
    assert_allclose(model.decision_values(TEST).T, differences, atol=1e-5)
    assert_array_equal(model.predict(TEST), np.array(model.labels)[f.argmax(axis=0)])


@pytest.mark.parametrize("strategy", ["pairwise", "one-vs-rest", "tree"])
def test_a_class_without_rows_is_never_predicted(strategy):
    X, y = multiclass(labels=(0, 2, 3))
    model = ml.train(X, y[:, None] == np.arange(4), strategy=strategy, kernel="linear")
    assert set(model.predict(TEST * 100)) == {0, 2, 3}


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
def test_the_dag_drops_the_loser_of_each_duel(kernel):
    X, y = multiclass(labels=LABELS)
    model = ml.train(X, y, kernel=kernel)
    pairs, expected = list(itertools.combinations(model.labels, 2)), []
    for values in model.decision_values(TEST):
        left = list(model.labels)
        while len(left) > 1:
            left.pop(-1 if values[pairs.index((left[0], left[-1]))] > 0 else 0)
        expected += left
    assert model.predict(TEST, decoder="dag").tolist() == expected


@pytest.mark.parametrize("model", [(*multilabel(features=4), None), (*multiclass(), "tree")])
def test_the_dag_needs_a_single_label_pairwise_model(model):
    X, y, strategy = model
    with pytest.raises(ValueError, match="dag"):
        ml.train(X, y, strategy=strategy).predict(TEST, decoder="dag")


def test_one_against_one_equals_scikit_learn():
    X, y = multiclass(labels=LABELS)
    svc = SVC(class_weight="balanced", decision_function_shape="ovo", tol=1e-8).fit(X[9:], y[9:])
    model = ml.train(X[9:], y[9:], gamma="scale", class_weight="balanced", tol=1e-8)
    assert_allclose(model.decision_values(TEST), svc.decision_function(TEST), atol=1e-5)
    assert_array_equal(model.predict(TEST), svc.predict(TEST))
