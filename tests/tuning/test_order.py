"""Folds follow the order of the rows where neighbours are alike, and only there."""

import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from sklearn.model_selection import KFold

import libsvm_ml as ml
from libsvm_ml._tuning.order import stretches_of
from libsvm_ml.estimators import TunedSVC


def visits(customers=120, seed=0):
    """Each customer has six rows in a row, and a class that nothing but memory can tell."""
    rng = np.random.default_rng(seed)
    own = np.repeat(rng.normal(size=(customers, 4)), 6, axis=0)
    frame = pd.DataFrame(own + 0.05 * rng.normal(size=own.shape), columns=list("abcd"))
    return frame.assign(kind=np.repeat(rng.choice(["stays", "leaves"], customers), 6))


def said_of_order(function, *given, **options):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        result = function(*given, **options)
    return result, sum("neighbouring rows are alike" in str(each.message) for each in caught)


@pytest.mark.filterwarnings("ignore:neighbouring rows are alike", "ignore:tune does no better")
def test_tune_does_not_reward_remembering_the_neighbours():
    data = ml.read_dataset(visits(), labels="kind")
    best, said = said_of_order(ml.tune, data)
    assert (best.score < 0.68, said) == (True, 1)
    flattered, said = said_of_order(ml.tune, data, shuffle=True)
    assert (flattered.score > 0.9, said) == (True, 0)
    frame = visits()
    assert TunedSVC().fit(frame[list("abcd")], frame["kind"]).best_score_ < 0.68


@pytest.mark.filterwarnings("ignore:neighbouring rows are alike", "ignore:tune does no better")
@pytest.mark.parametrize("options", [{"gamma": 4, "C": 4}, {"tune": True, "thorough": False}])
def test_cross_validation_and_nested_folds_follow_the_order(options):
    data = ml.read_dataset(visits(), labels="kind")
    summary, said = said_of_order(ml.cross_validate, data, folds=3, **options)
    assert (summary["accuracy"] < 0.68, said) == (True, 1)
    assert ml.cross_validate(data, folds=3, shuffle=True, **options)["accuracy"] > 0.9
    assert_array_equal(ml.cross_predict(data, folds=3, **options).fold, np.repeat([0, 1, 2], 240))


def test_stretches_are_the_folds_of_scikit_learn_without_shuffling():
    y = np.arange(60) % 2
    folds = ml.assign_folds(y, 4, shuffle=False)
    for number, (_, rows) in enumerate(KFold(4).split(y)):
        assert_array_equal(np.flatnonzero(folds == number), rows)


@pytest.mark.parametrize("seed", range(20))
def test_stretches_keep_groups_whole_and_none_is_empty(seed):
    rng = np.random.default_rng(seed)
    units = np.repeat(np.arange(9), rng.choice([1, 2, 50], 9))
    stretches = stretches_of(len(units), units, 6)
    assert_array_equal(np.unique(stretches), np.arange(6))
    assert (np.diff(stretches) >= 0).all()
    assert not np.diff(stretches)[np.diff(units) == 0].any()


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize("order", ["random", "by class", "two files by class"])
def test_other_orders_stay_shuffled(order, seed):
    frame = visits(seed=seed)
    if order == "random":
        frame = frame.sample(frac=1, random_state=seed)
    else:
        parts = [frame] if order == "by class" else [frame[:360], frame[360:]]
        frame = pd.concat(each.sort_values("kind", kind="stable") for each in parts)
    folds, said = said_of_order(ml.assign_folds, ml.read_dataset(frame, labels="kind"))
    assert (said, set(folds[:60])) == (0, set(range(5)))


@pytest.mark.filterwarnings("default:tune does no better")
def test_the_command_says_it_once_and_names_its_choice_before_the_last_fit(capsys, monkeypatch):
    from libsvm_ml._api import training
    from libsvm_ml.cli import main

    visits().to_csv("t.csv", index=False)
    before, fit = [], training.fit
    monkeypatch.setattr(training, "fit", lambda *a: before.append(capsys.readouterr()) or fit(*a))
    assert main(["tune", "--labels", "kind", "t.csv", "m"]) == 0
    out = capsys.readouterr().out
    assert out.count("neighbouring rows are alike") == 1
    assert f"chosen: {out.splitlines()[-1]}" in before[0].err


@pytest.mark.filterwarnings("default:tune does no better", "default:neighbouring rows are alike")
def test_long_work_names_its_stages_in_a_log(capsys, monkeypatch):
    from libsvm_ml.cli import main, messages

    visits().to_csv("t.csv", index=False)
    for seconds, flags, are_named in ((0, [], True), (0, ["-q"], False), (600, [], False)):
        monkeypatch.setattr(messages, "_LONG_SECONDS", seconds)
        main(["tune", *flags, "--labels", "kind", "t.csv", "m"])
        errors = capsys.readouterr().err
        assert ("s: reading" in errors, "s: learning the kernel" in errors) == (are_named,) * 2
