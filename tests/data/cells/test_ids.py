"""Which columns are ids, tried from both sides."""

import numpy as np
import pandas as pd
import pytest
from support import read_text, write

import libsvm_ml as ml
from libsvm_ml.estimators import MulticlassSVC

pytestmark = pytest.mark.filterwarnings("ignore:columns")


def kind_of(name, cells):
    frame = pd.DataFrame({name: cells, "x": np.arange(len(cells)) % 7 / 3, "class": "a"})
    frame.loc[::2, "class"] = "b"
    line = next(
        s for s in ml.read_dataset(frame).describe().splitlines() if s.startswith(f"{name} ")
    )
    return line.removeprefix(name).split()[0]


@pytest.mark.parametrize("name", ["customerid", "idno", "PID", "SEQN"])
def test_whole_numbers_that_rise_are_ids_under_any_name(name):
    rising = np.random.default_rng(0).integers(1, 9, 200).cumsum()
    assert kind_of(name, rising) == "id"
    assert kind_of(name, rising // 10) == "numeric"
    assert kind_of(name, np.random.default_rng(0).permutation(rising)) == "numeric"


@pytest.mark.parametrize("name", ["body_mass_index", "Air Quality Index", "NO"])
def test_whole_numbers_with_repeats_are_features(name):
    values = np.random.default_rng(0).integers(400, size=200)
    assert kind_of(name, values) == "numeric"
    assert kind_of("customer_id", values) == "id"


def sequences(count):
    rng = np.random.default_rng(0)
    halves = ["".join(rng.choice(list("ACG"), 12)) for _ in range(count)]
    classes = np.arange(count) % 2
    return [
        f"{h[:6]}{'TTAT' if c else 'GCCA'}{h[6:]}" for h, c in zip(halves, classes, strict=True)
    ], classes


def test_strings_that_all_differ_are_text_if_they_stand_alone():
    strings, y = sequences(300)
    frame = pd.DataFrame({"dna": strings, "id": [f"s{at}" for at in range(300)]})
    for model in (
        ml.train(frame[:200], y[:200]),
        MulticlassSVC().fit(frame[["dna"]][:200], y[:200]),
    ):
        assert (model.predict(frame[200:]) == y[200:]).mean() > 0.95


def test_no_column_is_one_category_for_nearly_each_row():
    strings = sequences(200)[0]
    assert kind_of("dna", strings + strings[:9]) == "id"
    assert kind_of("town", strings[:60] * 3) == "categorical"


@pytest.mark.filterwarnings("ignore:.*gaps fill")
@pytest.mark.parametrize(("word", "declared"), [("None", ()), ("None", "extra"), ("NA", "extra")])
def test_a_category_that_pandas_reads_as_a_gap_gives_the_same_answers(word, declared):
    rows = [f"{word},a", "some,b", "some,b", "much,c"] * 6
    write("t.csv", "\n".join(["extra,class", *rows]))
    model = ml.train(ml.read_dataset("t.csv", categorical=declared), C=10)
    for new in (ml.read_dataset("t.csv", like=model), pd.read_csv("t.csv")):
        assert model.predict(new).tolist() == list("abbc") * 6
    from_pandas = ml.train(ml.read_dataset(pd.read_csv("t.csv")), C=10)
    assert from_pandas.predict(ml.read_dataset("t.csv", like=from_pandas))[0] == "a"


def test_weights_are_read_as_features_are():
    text = "w;x;class\n1.200;1;a\n3;1;b\n3;1;b\n1;2;b\n"
    data = ml.read_dataset(write("t.csv", text), ignore="w", decimal=",")
    model = ml.train(data, sample_weight="w")
    assert ml.evaluate(model, data, sample_weight="w")["majority_accuracy"] == 1200 / 1207
    with pytest.raises(ValueError, match="--decimal"):
        ml.train(ml.read_dataset("t.csv", ignore="w"), sample_weight="w")
    frame = pd.DataFrame({"w": [1.125, 3], "x": [1, 2], "class": ["a", "b"]})
    data = ml.read_dataset(frame, ignore="w", decimal=",")
    assert ml.evaluate(model, data, sample_weight="w")["majority_accuracy"] == 3 / 4.125


@pytest.mark.filterwarnings("default:.*are unknown")
def test_suspects_count_rows_as_predict_and_pandas_do(cli):
    rows = [f"r{at},{at / 7:.2f},{'low' if at < 30 or at == 50 else 'high'}" for at in range(60)]
    write("t.csv", "\n".join(["id,x,class", *rows[:9], ",,", ",,", *rows[9:]]))
    cli("suspects", "t.csv", "out.csv")
    assert read_text("out.csv").splitlines()[1].startswith("r50,52,")
    assert pd.read_csv("t.csv")["id"][52] == "r50"
    cli("train", "t.csv", "model")
    assert cli("explain", "--row", 52, "t.csv", "model").startswith("row 52, id r50")


@pytest.mark.filterwarnings("error:.*unseen")
def test_training_again_keeps_how_the_data_was_read():
    frame = pd.DataFrame({"c": list("abab"), "note": list("pqqp"), "topics": ["x", "x;y"] * 2})
    model = ml.train(ml.read_dataset(frame, tags="topics", ignore="note"), C=9)
    more = pd.concat([frame, frame[:1].assign(c="new", topics="y")])
    data = ml.read_dataset(more, like=model)
    again = ml.train(data, **model.params)
    assert list(again.importances()) == ["c"]
    assert ml.evaluate(again, ml.read_dataset(more, like=again))["subset_accuracy"] == 1
    with pytest.raises(UserWarning, match="unseen"):
        model.predict(data)
