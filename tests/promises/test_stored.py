"""What users stored with a release gives the answers that it gave then. Only ever add to it."""

import io
import json
import pickle
import sys

import joblib
import numpy as np
import pytest
from numpy.testing import assert_allclose
from stored.answers import ASK
from support import ROOT, read_text, run_python, write

import libsvm_ml as ml
from libsvm_ml import svmutil
from libsvm_ml._data.problem import Problem

STORED = ROOT / "tests/stored"
LOADERS = {
    ".pickle": lambda path: pickle.loads(path.read_bytes()),
    ".joblib": joblib.load,
    ".model": ml.load_model,
}
FILES = [
    path
    for answers in sorted(STORED.glob("*/answers.json"))
    for path in sorted(answers.parent.iterdir())
    if path.suffix in LOADERS
]

if np.__version__.startswith("1."):  # NumPy 2 wrote the arrays, and names a module that 1 lacks
    sys.modules["numpy._core.numeric"] = sys.modules["numpy.core.numeric"]

# That release took `null` and `N/A` for regions.
MISREAD_REVIEWS = [3, 5]
BY_ROW = "predict", "decision_values", "votes", "scores", "predict_proba"


def assert_frozen_answers(stored, path):
    expected = json.loads(read_text(path.with_name("answers.json")))[path.stem]
    answers = ASK[path.stem.partition("-")[0]](stored)
    assert answers.keys() == expected.keys()
    for name, value in expected.items():
        if path.stem.startswith("reviews") and name in BY_ROW:
            value = np.delete(value, MISREAD_REVIEWS, axis=0).tolist()
            answers[name] = np.delete(answers[name], MISREAD_REVIEWS, axis=0)
        if np.asarray(value).dtype.kind == "f":
            assert_allclose(answers[name], value, atol=1e-7, err_msg=name)
        else:
            assert np.asarray(answers[name]).tolist() == value, name


@pytest.mark.filterwarnings(
    "ignore:.*are unknown", "ignore:.*unseen value", "ignore:.*are no numbers"
)
@pytest.mark.parametrize("path", FILES, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_it_opens_whole_and_can_be_stored_again(path, monkeypatch):
    if path.stem.startswith("dataset"):  # its answers come from new models, trained as then
        monkeypatch.setattr(Problem, "_holds_ranges", lambda *_: False)
    stored = LOADERS[path.suffix](path)
    assert_frozen_answers(stored, path)
    assert_frozen_answers(pickle.loads(pickle.dumps(stored)), path)


@pytest.mark.filterwarnings("ignore:.*are no numbers", "ignore:.*unseen value")
def test_an_old_model_loses_its_misreadings():
    model = ml.load_model(STORED / "41715c1/reviews-tags.model")
    text = read_text(STORED / "41715c1/later.csv")
    write("clean.csv", text.replace(",null,", ",,").replace(",N/A,", ",,"))
    as_typed, clean = (
        model.decision_values(ml.read_dataset(path, like=model))
        for path in (STORED / "41715c1/later.csv", "clean.csv")
    )
    assert_allclose(as_typed, clean)


def test_a_model_that_recorded_no_unit_takes_the_usual_ones():
    model = ml.load_model(STORED / "e678ef6/visits-tags.model")
    text = read_text(STORED / "e678ef6/later.csv")
    write("later.csv", text.replace("$839.37", "35K"))
    with pytest.raises(ValueError, match="unit"):
        ml.read_dataset("later.csv", like=model)


def test_a_pickle_opens_before_anything_is_imported():
    path = STORED / "999bdbf/tuning-calibrated.pickle"
    code = f"""
import pickle
model = pickle.load(open({str(path)!r}, "rb")).model
import libsvm_ml
print(type(model) is libsvm_ml.Model)
"""
    assert run_python(code) == "True\n"


def test_pickled_references_to_public_names():
    names = "Dataset Model cross_validate evaluate load_model read_dataset train tune"
    expected = [getattr(ml, name) for name in names.split()]
    expected += [svmutil.svm_train, svmutil.svm_parameter, svmutil.svm_problem]
    assert pickle.loads((STORED / "999bdbf/functions.bin").read_bytes()) == expected


@pytest.mark.parametrize(
    "path", sorted(STORED.glob("999bdbf/*.pickle")), ids=lambda path: path.name
)
def test_a_new_pickle_names_no_private_module(path):
    class Strict(pickle.Unpickler):
        def find_class(self, module, name):
            assert not module.startswith("libsvm_ml._"), name
            return super().find_class(module, name)

    stored = pickle.loads(path.read_bytes())
    assert type(Strict(io.BytesIO(pickle.dumps(stored))).load()) is type(stored)


def test_a_pickle_of_a_later_release_is_refused():
    function, (kind, version, state) = ml.load_model(STORED / "v1/tree.model").__reduce__()
    with pytest.raises(ValueError, match="upgrade"):
        function(kind, version + 1, state)
