import json

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from support import dense

import libsvm_ml as ml

# Training rows, test rows, features, labels.
SIZES = {
    "emotions": (391, 202, 72, 6),
    "scene": (1211, 1196, 294, 6),
    "yeast": (1500, 917, 103, 14),
    "flags": (129, 65, 43, 7),  # 19 attributes, some of them nominal
    "medical": (333, 645, 1449, 45),
    "enron": (1123, 579, 1001, 53),
    "bibtex": (4880, 2515, 1836, 159),
    "corel5k": (4500, 500, 499, 374),
    "tmc2007": (21519, 7077, 500, 22),
    "delicious": (12920, 3185, 500, 983),
}


def split(public, name):
    paths = [next((public / "data/mulan" / name).glob(f"*{part}*")) for part in ("train", "test")]
    train = ml.read_dataset(paths[0])
    return train, ml.read_dataset(paths[1], like=train)


@pytest.mark.parametrize("name", SIZES)
def test_mulans_sets_have_their_published_sizes(name, public):
    train, test = split(public, name)
    assert (len(train.Y), len(test.Y), train.X.shape[1], len(train.labels)) == SIZES[name]
    assert (test.X.shape[1], test.labels) == (train.X.shape[1], train.labels)


def test_every_other_file_loads(public):
    paths = [
        path for part in ("meka", "libsvm", "uci") for path in (public / "data" / part).iterdir()
    ]
    assert len(paths) > 12
    for path in paths:
        if path.stem == "solar_flare":
            with pytest.raises(ValueError, match="label 'c-class' takes the values"):
                ml.read_dataset(path)
        else:
            assert ml.read_dataset(path).Y.any()
    delicious = ml.read_dataset(public / "data/libsvm/delicious_test.xc.txt")
    assert (delicious.X.shape, delicious.Y.shape) == ((3185, 500), (3185, 983))


def test_both_forms_of_yeast_give_the_same_figures(public, cli):
    folder = public / "data/libsvm"
    cli("train", "-c", 1, "-g", 2, folder / "yeast_train.svm", "model")
    report = json.loads(cli("evaluate", "--json", folder / "yeast_test.svm", "model"))
    assert report["hamming_loss"] == pytest.approx(0.19, abs=0.005)
    train, test = split(public, "yeast")
    assert ml.evaluate(ml.train(train, gamma=2), test) == pytest.approx(report)


def test_both_forms_of_enron_give_the_same_figures(public):
    train, test = split(public, "enron")
    meka = ml.read_dataset(next((public / "data/meka").glob("[eE]nron*")))
    rows = np.hstack([dense(meka.X), meka.Y])
    position = {row.tobytes(): at for at, row in enumerate(rows)}
    first, second = (
        [position[row.tobytes()] for row in np.hstack([dense(part.X), part.Y])]
        for part in (train, test)
    )
    assert_array_equal(meka.labels, train.labels)
    ours = ml.train(meka.X[first], meka.Y[first], C=8, gamma=0.005)
    expected = ml.evaluate(ml.train(train, C=8, gamma=0.005), test)
    assert ml.evaluate(ours, meka.X[second], meka.Y[second]) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("name", "floor"), [("emotions", 0.70), ("scene", 0.765), ("medical", 0.80)]
)
def test_one_call_is_accurate(name, floor, public):
    train, test = split(public, name)
    assert ml.evaluate(ml.tune(train, metric="micro_f1").model, test)["micro_f1"] >= floor


def test_tune_drops_duels_that_do_harm_unless_they_are_asked_for(public):
    train, _ = split(public, "medical")
    free, named = (ml.tune(train, strategy=strategy) for strategy in (None, "calibrated"))
    assert (free.model.strategy, named.model.strategy) == ("binary-relevance", "calibrated")
    assert free.score > named.score
    assert ml.tune(split(public, "emotions")[0]).model.strategy == "calibrated"
