"""Small inputs on which other tools go wrong."""

import copy
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from support import CASES, contents, dense, label_sets, read_text, run_python, write

import libsvm_ml as ml
from libsvm_ml import svmutil


@pytest.fixture(params=["calibrated", "binary-relevance"])
def train(request):
    def train(X, y=None, **options):
        X = read(X) if isinstance(X, str) else X
        return ml.train(X, y, **{"strategy": request.param, "kernel": "linear", "C": 10} | options)

    return train


def read(name, **options):
    return ml.read_dataset(CASES / name, **options)


def predicted(model, name, **options):
    return label_sets(model.predict(read(name, like=model).X, **options), model.labels)


def test_base_predicts_its_own_labels_in_every_copy(train):
    data, model = read("base.svm"), train("base.svm")
    for each in (model, pickle.loads(pickle.dumps(model)), copy.deepcopy(model)):
        assert_array_equal(each.predict(data.X), data.Y)
    model.save("model")
    rows = dense(data.X).tolist()
    printed = run_python(f"import libsvm_ml as m; print(m.load_model('model').predict({rows}))")
    assert printed.strip() == str(data.Y)


@pytest.mark.parametrize(
    ("name", "options", "sets", "X"),
    [
        ("empty-labels.svm", {}, [{0, 2}, set(), set(), {1}], [[1, 0], [2, 5], [0, 3], [0, 0]]),
        ("comma-space.svm", {}, [{0, 2}, {1}], [[1, 0], [0, 4]]),
        ("windows.svm", {}, [{0, 1}, {1}], [[1, 0], [0, 1]]),
        ("windows.arff", {"labels": -2}, [{"p"}, {"q"}], [[3], [4]]),
        ("sparse.arff", {}, [{"fast", "cheap"}, set(), {"cheap"}], [[2.5, 1], [0, 0], [0, 0]]),
        ("meka-first.arff", {}, [{"q"}, {"p"}], [[1], [0]]),
        ("meka-last.arff", {}, [{"q"}, {"p"}], [[1], [0]]),
    ],
)
def test_files_are_read_as_meant(name, options, sets, X):
    data = read(name, **options)
    assert label_sets(data.Y, data.labels) == sets
    assert dense(data.X).tolist() == X


def test_size_header():
    data = read("size-header.svm")
    assert dense(data.X).tolist() == [[1, 0, 0, 2, 0], [0, 1, 0, 0, 0], [0, 0, 7, 0, 0]]
    assert data.labels == (0, 1, 2, 3)
    assert label_sets(data.Y, data.labels) == [{0, 2}, set(), {1}]


@pytest.mark.parametrize(("name", "row"), [("narrow-test.svm", [2, 0]), ("unsorted.svm", [2, -2])])
def test_a_test_file_takes_the_training_columns(train, name, row):
    model = train("base.svm")
    assert_allclose(model.decision_values(read(name, like=model).X), model.decision_values([row]))


def test_an_unseen_feature(train):
    model = train("base.svm")
    assert predicted(model, "wide-test.svm") == [{0}]
    with pytest.raises(ValueError, match="3 features, but the model has 2"):
        model.predict([[2, -2, 1]])

    rbf = train("base.svm", kernel="rbf", gamma=0.5)
    far = rbf.decision_values([[1e3, 1e3]])
    wide = rbf.decision_values(read("wide-test.svm", like=rbf).X)
    assert_allclose(wide - far, (rbf.decision_values([[2, -2]]) - far) * np.exp(-0.5), atol=1e-12)


def test_unsorted_and_repeated_csr_entries_are_summed(train):
    X = sparse.csr_matrix(([-2.0, 0.5, 1.5], [1, 0, 0], [0, 3]), shape=(1, 2))
    model = train("base.svm")
    assert_allclose(model.decision_values(X), model.decision_values([[2, -2]]))
    assert (X.indices.tolist(), X.data.tolist()) == ([1, 0, 0], [-2, 0.5, 1.5])


@pytest.mark.parametrize(("name", "line"), [("duplicate-index.svm", 1), ("nan.svm", 2)])
def test_errors_name_file_line_and_feature(name, line):
    with pytest.raises(ValueError, match=f"{name}, line {line}: feature 1 "):
        read(name)


def test_labels_never_or_always_seen(train):
    X, Y = [[1], [2], [-1], [-2]], [[1, 0, 0, 1], [1, 0, 0, 1], [0, 0, 1, 1], [0, 0, 1, 1]]
    train(X, Y).save("model")
    for model in (train(X, Y), ml.load_model("model")):
        assert_array_equal(model.predict(X), Y)
        scores = model.scores([*X, [50], [-50]])
        assert {*scores.argmin(axis=1)} == {1}
        assert {*scores.argmax(axis=1)} == {3}
        if model.strategy == "calibrated":
            assert model.votes(X)[0].tolist() == [3, 0, 1, 4, 2]


def test_an_empty_prediction_still_has_a_ranking(train):
    model = train("nothing-train.svm")
    assert predicted(model, "nothing-test.svm") == [set()]
    assert predicted(model, "nothing-test.svm", min_labels=1) == [{1}]
    scores = model.scores(read("nothing-test.svm", like=model).X)
    assert np.argsort(-scores[0]).tolist() == [1, 0, 2]


def test_scaling_travels_with_the_model(train):
    train("scale-train.svm", scale="minmax").save("model")
    assert predicted(ml.load_model("model"), "scale-test.svm") == [{1}, {1}]


@pytest.mark.parametrize("seed", range(5))
def test_folds_are_seeded_and_stratified(seed):
    Y = read("folds.svm").Y
    fold_of = ml.assign_folds(Y, 3, seed=seed)
    assert_array_equal(fold_of, ml.assign_folds(Y, 3, seed=seed))
    assert np.bincount(fold_of).tolist() == [4, 4, 4]
    assert np.bincount(fold_of[Y[:, 1]]).tolist() == [1, 1, 1]


def test_a_cross_validation_result_is_no_model():
    y, x = svmutil.svm_read_problem(CASES / "base.svm")
    result = svmutil.svm_train(y, x, "-t 0 -c 10 -v 2")
    with pytest.raises(ValueError, match="-v"):
        svmutil.svm_predict(y, x, result)
    with pytest.raises(ValueError, match="-v"):
        svmutil.svm_save_model("model", result)


def test_ranking_measures_by_hand():
    truth = np.array([[0, 1, 0, 1], [1, 0, 0, 0]], dtype=bool)
    measures = ml.measure(truth, None, np.array([[4.0, 3, 2, 1], [2, 3, 1, 0]]))
    names = ("coverage", "ranking_loss", "average_precision", "one_error")
    assert [measures[name] for name in names] == pytest.approx([2, 13 / 24, 0.5, 1])


def test_unknown_labels_can_only_be_predicted(train):
    model = train("nominal-train.arff")
    assert predicted(model, "unlabelled.arff") == [{"p"}, {"q"}]
    unlabelled = read("unlabelled.arff", like=model)
    for use in (ml.train, lambda data: ml.evaluate(model, data)):
        with pytest.raises(ValueError, match="unknown"):
            use(unlabelled)


def test_a_filters_option_is_not_mekas():
    data = read("weka-filtered.arff")
    assert (data.labels, data.Y.argmax(axis=1).tolist()) == (("frog", "newt"), [0, 0, 1, 1])


@pytest.mark.parametrize(
    ("relation", "labels"),
    [
        ("ponds: -C 1-weka.filters.unsupervised.instance.Randomize-S42 -C 3", ("0", "1")),
        ("ponds:-C 1", ("0", "1")),
        ("ponds-weka.filters.AddExpression-Ea:b -C 1", ("frog", "newt")),
        ("ponds: -C 1.5", ("frog", "newt")),
    ],
)
def test_mekas_options_follow_the_colon(relation, labels):
    rest = read_text(CASES / "weka-filtered.arff").partition("\n")[2]
    assert ml.read_dataset(write("data", f"@relation '{relation}'\n{rest}")).labels == labels


def test_numbers_as_weka_reads_them():
    assert read("weka-numbers.arff").X.ravel().tolist() == [1.5, 2, 2.5]
    text = "@relation 'r: -C 1'\n@attribute p {a,b} {2}\n@attribute x real\n@data\n"
    data = ml.read_dataset(write("data", text + "a,0x1.8p1\n{1 1e2D}\n"))
    assert dense(data.X).ravel().tolist() == [3, 100]


def test_query_ids_are_no_features():
    expected = [[0.5, 1], [0, 3], [2, 0]], [{1, 2}, {2}, {1}]
    assert contents(CASES / "qid.svm") == expected
    assert contents(write("data", " qid:1 1:2\n3 qid:1\nqid:2\n")) == (
        [[2], [0], [0]],
        [set(), {3}, set()],
    )


def test_a_zero_at_index_zero_is_no_feature():
    model = ml.load_model(CASES / "zero-index.model")
    assert model.predict([[1, 0], [-1, 0]]).tolist() == [1, -1]
