"""The monthly round: `--like`, `--also`, and the command `compare`."""

import json
import runpy
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from libsvm import svmutil
from numpy.testing import assert_allclose

import libsvm_ml as ml
from libsvm_ml.cli import main

ROOT = Path(__file__).parents[2]
write_tickets = runpy.run_path(str(ROOT / "scripts" / "example.py"))["write_tickets"]
RETRAIN = ["train", "--like", "v1.model", "--also", "february.csv", "january.csv", "v2.model"]


def edit(path, change):
    change(pd.read_csv(path, dtype=str, keep_default_na=False)).to_csv(path, index=False)


def with_outages(frame):
    """Give every fourth ticket a new tag, a new product and new words."""
    frame.loc[::4, ["product", "message", "topics"]] = "cloud", "Hello, the zone is down.", "outage"
    return frame


@pytest.fixture
def months(cli):
    for number, month in enumerate(("january", "february", "march"), 1):
        write_tickets(f"{month}.csv", 1000 * number, 120)
    edit("february.csv", lambda frame: with_outages(frame).iloc[:, ::-1])
    edit("march.csv", with_outages)
    cli("tune", "--tags", "topics", "--ignore", "customer", "january.csv", "v1.model")


def table_of(rows=80, seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(rows, 2)).round(3), columns=["x", "z"])
    return frame.assign(kind=np.where(frame.x + rng.normal(0, 0.5, rows) > 0.2, "high", "low"))


def assert_same_model(path, other, data):
    first, second = ml.load_model(path), ml.load_model(other)
    assert first.labels == second.labels
    assert_allclose(*(m.scores(ml.read_dataset(data, like=m)) for m in (first, second)), atol=1e-9)


def test_the_monthly_round_learns_what_is_new_and_says_that_it_is_better(cli, months):
    cli(*RETRAIN)
    old, new = ml.load_model("v1.model"), ml.load_model("v2.model")
    assert set(new.labels) == {*old.labels, "outage"}
    kept = ("C", "gamma", "scale", "strategy", "threshold")
    assert [new.params[name] for name in kept] == [old.params[name] for name in kept]
    both = ml.read_dataset(["january.csv", "february.csv"], tags="topics", ignore=["customer"])
    ml.train(both, **old.params).save("by-hand.model")
    assert_same_model("v2.model", "by-hand.model", "march.csv")

    lines = cli("compare", "march.csv", "v1.model", "v2.model").splitlines()
    assert lines[0].split()[:2] == ["model", "micro_f1"]
    assert lines[2].endswith("better than v1.model, beyond luck")
    assert "worse than v2.model" in cli("compare", "march.csv", "v2.model", "v1.model")
    words = "compare --metric hamming_loss march.csv v1.model v2.model"
    assert "better than v1.model" in cli(*words.split())
    report = json.loads(cli("compare", "--json", "march.csv", "v1.model", "v2.model"))
    in_python = ml.compare(ml.read_dataset("march.csv", like=old), {"old": old, "new": new})
    assert report["models"]["v2.model"]["p"] == in_python["new"]["p"]
    for name, row in report["models"].items():
        evaluated = json.loads(cli("evaluate", "--json", "march.csv", name))
        assert row["score"] == pytest.approx(evaluated[report["metric"]])


def test_a_difference_within_luck_is_called_so(cli, months):
    cli("train", "--like", "v1.model", "january.csv", "again.model")
    assert_same_model("v1.model", "again.model", "march.csv")
    assert "may be luck" in cli("compare", "march.csv", "v1.model", "again.model")
    cli(*RETRAIN)  # there are only four products
    assert "may be luck" in cli(
        "compare", "--groups", "product", "march.csv", "v1.model", "v2.model"
    )


@pytest.mark.parametrize("path", ["january.csv", "february.csv"])
@pytest.mark.parametrize("column", ["product", "topics"])
def test_a_file_that_lacks_a_column_is_refused_by_name(cli, months, path, column):
    edit(path, lambda frame: frame.drop(columns=column))
    assert f"{path}: '{column}' is not" in cli(*RETRAIN, fails=True)
    assert not Path("v2.model").exists()


def test_unused_columns_may_come_and_go(cli, months, capsys):
    cli(*RETRAIN[:-1], "plain.model")
    edit("february.csv", lambda frame: frame.drop(columns=["id", "customer"]).assign(mood="calm"))
    assert main(RETRAIN) == 0
    assert "does not know the columns 'mood'" in capsys.readouterr().err
    assert_same_model("v2.model", "plain.model", "march.csv")


@pytest.mark.parametrize("command", ["train", "tune"])
@pytest.mark.parametrize("target", ["v1.model", "./v1.model", "february.csv"])
def test_no_input_is_overwritten(cli, months, command, target):
    before = Path(target).read_bytes()
    assert "is also an input" in cli(command, *RETRAIN[1:-1], target, fails=True)
    assert Path(target).read_bytes() == before


def test_cells_are_read_as_the_model_read_them(cli):
    frame = table_of().assign(
        zip=np.resize(["1010", "2020", "3030"], 80),
        day=[f"{day % 28 + 1:02}/03/2024" for day in range(80)],
        size=np.resize(["Small", "Large", "Huge"], 80),
    )
    frame.to_csv("old.csv", index=False)
    cli("train", "--labels", "kind", "--categorical", "zip", "old.csv", "old.model")
    later = frame.assign(day=[f"{day % 9 + 1:02}/04/2024" for day in range(80)])
    later.to_csv("clean.csv", index=False)
    later.assign(size=later["size"].str.upper()).to_csv("new.csv", index=False)
    cli("train", "--like", "old.model", "new.csv", "new.model")
    words = "train --labels kind --categorical zip --date day=%d/%m/%Y clean.csv by-hand.model"
    cli(*words.split())
    assert_same_model("new.model", "by-hand.model", "clean.csv")


@pytest.mark.parametrize(
    ("former", "flags", "expected"),
    [
        ("-c 8 -g 0.5 -b 1", "", "-c 8 -g 0.5 -b 1"),
        ("-c 8 -g 0.5 --scale minmax", "-c 2", "-c 2 -g 0.5 --scale minmax"),
        ("-s 1 -n 0.4 -t 0", "", "-s 1 -n 0.4 -t 0"),
        ("-s 1 -n 0.4", "-n 0.6", "-s 1 -n 0.6"),
        ("-s 1 -n 0.4", "-s 0", ""),
        ("--class-weight balanced --threshold 0.3", "--class-weight none", "--threshold 0.3"),
        (
            "--column-weight z=0.2 --column-weight x=2",
            "--ignore z",
            "--column-weight x=2 --ignore z",
        ),
        ("--weights count", "", "--weights count"),
    ],
)
def test_train_takes_the_options_unless_flags_overrule_them(cli, former, flags, expected):
    table_of().assign(count=np.resize([1, 2, 5], 80)).to_csv("t.csv", index=False)
    cli("train", "--labels", "kind", *former.split(), "t.csv", "old.model")
    cli("train", "--like", "old.model", *flags.split(), "t.csv", "new.model")
    cli("train", "--labels", "kind", *expected.split(), "t.csv", "by-hand.model")
    assert_same_model("new.model", "by-hand.model", "t.csv")


def test_a_threshold_stays_with_its_class_and_goes_when_a_third_arrives(cli):
    frame = table_of()
    frame.to_csv("old.csv", index=False)
    cli("train", "--labels", "kind", "--threshold", "0.3", "old.csv", "old.model")
    frame[frame.kind == "high"].to_csv("high.csv", index=False)
    cli("train", "--like", "old.model", "--also", "high.csv", "old.csv", "new.model")
    assert ml.load_model("new.model").params["threshold"] == {"high": 0.3}
    frame[:9].assign(kind="odd").to_csv("odd.csv", index=False)
    cli("train", "--like", "old.model", "--also", "odd.csv", "old.csv", "new.model")
    assert ml.load_model("new.model").labels == ("high", "low", "odd")


def test_the_line_that_tune_prints_gives_its_model_again(cli):
    for seed in range(2):
        table_of(seed=seed).to_csv(f"{seed}.csv", index=False)
    former = "-t 1 -d 2 -b 1 -e 0.1 --class-weight balanced --column-weight z=9 --pair-c 1,64"
    cli("train", "--labels", "kind", *former.split(), "0.csv", "old.model")
    out = cli(
        "tune", "--no-thorough", "--like", "old.model", "--also", "1.csv", "0.csv", "new.model"
    )
    cli(*shlex.split(out.splitlines()[-1])[1:-1], "again.model")
    assert ml.load_model("new.model").params["kernel"] == "rbf"
    assert_same_model("new.model", "again.model", "1.csv")


def test_libsvm_text_is_joined_and_keeps_svm_trains_conventions(cli):
    frame = table_of()
    lines = [f"{1 + (kind == 'low')} 1:{x} 2:{z}\n" for x, z, kind in frame.to_numpy()]
    later = [line.replace("\n", " 3:1\n") for line in lines[40:]]
    for name, own in {"a": lines[:40], "b": later, "both": lines[:40] + later}.items():
        Path(f"{name}.svm").write_text("".join(own))
    cli("train", "-c", "4", "-g", "0.3", "a.svm", "old.model")
    cli("train", "--like", "old.model", "--also", "b.svm", "a.svm", "new.model")
    cli("train", "-c", "4", "-g", "0.3", "both.svm", "by-hand.model")
    assert Path("new.model").read_text() == Path("by-hand.model").read_text()
    assert "accuracy" in cli("compare", "both.svm", "old.model", "new.model")


def test_a_model_without_options_is_not_silently_taken_for_the_defaults(cli):
    Path("a.svm").write_text("1 1:1\n2 1:-1\n1 1:2\n")
    svmutil.svm_save_model("stock", svmutil.svm_train(*svmutil.svm_read_problem("a.svm"), "-q"))
    assert "does not record" in cli("train", "--like", "stock", "a.svm", "new", fails=True)
    cli("train", "--like", "stock", "-c", "2", "a.svm", "new")
    assert ml.load_model("new").params["C"] == 2


def test_label_columns_of_either_model_are_compared(cli):
    frame = table_of().drop(columns="kind")
    frame.assign(a=frame.x > 0, b=frame.z > 0, c=frame.x > frame.z).to_csv("t.csv", index=False)
    cli("train", "--labels", "a,b", "--ignore", "c", "t.csv", "ab")
    cli("train", "--labels", "a,b,c", "t.csv", "abc")
    for order in (["ab", "abc"], ["abc", "ab"]):
        out = cli("compare", "--json", "--metric", "macro_f1", "t.csv", *order)
        scores = {name: row["score"] for name, row in json.loads(out)["models"].items()}
        assert 0.6 < scores["ab"] <= 2 / 3 < 0.9 < scores["abc"]


@pytest.mark.parametrize("path", ["e678ef6/visits", "ce17617/sales"])
def test_a_model_of_an_earlier_release_is_trained_again(path, capsys):
    old, data = (ROOT / "tests/stored" / (path + end) for end in ("-tags.model", ".csv"))
    assert main(["train", "--like", str(old), str(data), "new.model"]) == 0
    assert "does not know" not in capsys.readouterr().err
    assert ml.load_model("new.model").params == {"loss": "hinge"} | ml.load_model(old).params
