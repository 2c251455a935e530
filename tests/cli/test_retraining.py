"""The monthly round: `--like`, `--also`, and the command `compare`."""

import json
import os
import runpy
import shlex
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from libsvm import svmutil
from numpy.testing import assert_allclose
from support import run, run_python, windows_lacks, write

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


@pytest.mark.filterwarnings("default:.*unseen value", "ignore:columns .*(set aside|taken for text)")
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


@pytest.mark.filterwarnings("default:.*unseen value")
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


@pytest.mark.filterwarnings("default:the model of --like")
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


@pytest.mark.filterwarnings("default:every row that knows")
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


@pytest.mark.filterwarnings("default:tune does no better")
def test_the_line_that_tune_prints_gives_its_model_again(cli):
    for seed in range(2):
        table_of(seed=seed).to_csv(f"{seed}.csv", index=False)
    former = "-t 1 -d 2 -b 1 -e 0.1 --class-weight balanced --column-weight z=9 --pair-c 1,64"
    cli("train", "--labels", "kind", *former.split(), "0.csv", "old.model")
    out = cli(
        "tune", "--no-thorough", "--like", "old.model", "--also", "1.csv", "0.csv", "new.model"
    )
    cli(*shlex.split(out.splitlines()[-1])[1:-1], "again.model")
    assert ml.load_model("new.model").params["kernel"] == "poly"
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


@pytest.mark.filterwarnings("default:.*does not record")
@pytest.mark.parametrize("path", ["e678ef6/visits", "ce17617/sales"])
def test_a_model_of_an_earlier_release_is_trained_again(path, capsys):
    old, data = (ROOT / "tests/stored" / (path + end) for end in ("-tags.model", ".csv"))
    assert main(["train", "--like", str(old), str(data), "new.model"]) == 0
    assert "does not know" not in capsys.readouterr().err
    assert ml.load_model("new.model").params == {"loss": "hinge"} | ml.load_model(old).params


def flagged(rows=80):
    frame = table_of(rows).drop(columns="kind")
    return frame.assign(a=frame.x > 0, b=frame.z > 0, c=frame.x > frame.z)


@pytest.mark.filterwarnings("default:nu-SVC ignores")
@pytest.mark.parametrize("seed", range(25))
def test_like_on_the_same_file_gives_the_same_model_for_any_flags(cli, seed):
    rng = np.random.default_rng(seed)
    frame = flagged().assign(
        count=np.resize([1, 2, 0.5], 80),
        shop=np.resize(["Süd", "süd", "NA", "Ost", "Ost"], 80),
        day=[f"{day % 9 + 1:02}/{day % 7 + 1:02}/2024" for day in range(80)],
    )
    if seed % 2:
        path, reading = "t.csv", "--encoding cp1252 --decimal ,"
        frame.to_csv(path, index=False, encoding="cp1252", sep=";", decimal=",")
    else:
        path, reading = "t.xlsx", "--sheet later"
        with pd.ExcelWriter(path) as book:
            frame[:30].to_excel(book, sheet_name="earlier", index=False)
            frame.to_excel(book, sheet_name="later", index=False)
    choices = [
        ["--labels a,b,c", "--labels a,b --ignore c", "--labels a,b"],
        ["--date day=%d/%m/%Y", "--date day=%m/%d/%Y", "--ignore day", "--categorical day"],
        ["", "--weights count", "--groups count", "--categorical count"],
        ["", "--categorical shop", "--text shop"],
        ["", "-s 1 -n 0.2", "-c 3 --loss squared_hinge", "--pair-c 0.1,9", "-e 0.1 --seed 3"],
        ["", "-t 0", "-t 1 -d 2 -r 1", "-g 0.3", "--scale blend", "--scale none", "-b 1"],
        ["", "-w1 3", "--class-weight virtual=0.3 --class-weight b=2", "--class-weight balanced"],
        [
            "",
            "--strategy binary-relevance",
            "--min-labels 1",
            "--threshold 0.2",
            "--column-weight x=3",
        ],
    ]
    flags = " ".join([reading, *(rng.choice(each) for each in choices)])
    cli("train", *flags.split(), path, "old")
    cli("train", "--like", "old", path, "new")
    assert Path("new").read_text() == Path("old").read_text(), flags


def test_weights_go_by_name_when_the_labels_change(cli):
    flagged().to_csv("t.csv", index=False)
    cli("train", "--labels", "b,c", "-w1", 2, "-w3", 0.3, "t.csv", "old")
    cli("train", "--like", "old", "--labels", "a,b,c", "t.csv", "new")
    assert ml.load_model("new").params["class_weight"] == {"b": 2, "virtual": 0.3}
    line = cli("tune", "--like", "new", "-c", 1, "t.csv", "tuned").splitlines()[-1]
    assert "--class-weight=b=2.0 --class-weight=virtual=0.3" in line
    assert "no such label" in cli(
        "train", "--like", "new", "--class-weight=d=2", "t.csv", fails=True
    )


def test_tune_asks_what_was_asked_and_searches_what_was_searched(cli):
    table_of(300).to_csv("old.csv", index=False)
    table_of(300, seed=1).to_csv("new.csv", index=False)
    asked = "--no-thorough --min-precision 0.92 --metric macro_f1 -b 1 -v 3 --class-weight low=2"
    cli("tune", "--labels", "kind", *asked.split(), "old.csv", "first")
    cli("train", "--like", "first", "old.csv", "second")
    cli("tune", "--like", "second", "new.csv", "third")
    cli("tune", "--labels", "kind", *asked.split(), "new.csv", "by-hand")
    first, third, by_hand = map(ml.load_model, ("first", "third", "by-hand"))
    assert third.params == by_hand.params != first.params
    report = json.loads(cli("tune", "--json", "--like", "third", "--metric", "mcc", "new.csv", "m"))
    assert (report["metric"], report["params"]["probability"]) == ("mcc", True)


def test_flags_win_over_what_was_ignored(cli):
    flagged().to_csv("t.csv", index=False)
    cli("train", "--labels", "a,b", "--ignore", "c", "--min-labels", 1, "t.csv", "old")
    cli("train", "--like", "old", "--labels", "a,b,c", "t.csv", "new")
    assert ml.load_model("new").labels == ("a", "b", "c")
    cli("train", "--like", "old", "--numeric", "c", "--strategy", "pairwise", "t.csv", "new")
    assert ml.load_model("new").importances().keys() == {"x", "z", "c"}


@pytest.mark.filterwarnings("default:tune does no better")
def test_the_printed_line_works_without_an_ignored_column(cli):
    table_of().to_csv("t.csv", index=False)
    cli("train", "--labels", "kind", "--column-weight", "x=3", "t.csv", "old")
    line = cli("tune", "--like", "old", "--ignore", "x", "t.csv", "new").splitlines()[-1]
    cli(*shlex.split(line)[1:-1], "again")
    assert_same_model("new", "again", "t.csv")


@pytest.mark.filterwarnings("default:.*does not record")
def test_an_old_model_says_what_to_repeat(capsys):
    table_of().assign(count=1).to_csv("t.csv", index=False)
    old = ml.train(ml.read_dataset("t.csv", labels="kind", ignore=["count"]))
    restore, (kind, _, state) = old.__reduce__()
    for key in ("weights", "groups", "knows_weights"):
        del state["classifier"]["schema"][key]
    del state["classifier"]["params"]["loss"]
    restore(kind, 4, state).save("old")
    assert main(["tune", "--like", "old", "-c", "1", "t.csv", "new"]) == 0
    said = capsys.readouterr().err
    assert ("--weights and --groups; repeat" in said, "repeat any --metric" in said) == (True, True)


@windows_lacks("limits on a process's memory")
def test_a_huge_feature_index_costs_no_more_than_a_small_one():
    write("DATA", "".join(f"{at % 2} 1:{at} 2147483647:{at % 3 + 1}\n" for at in range(12)))
    run_python(
        """
import resource
from libsvm_ml.cli import main
resource.setrlimit(resource.RLIMIT_AS, (3 * 2**30, 3 * 2**30))
for words in ("train -g 1 DATA m", "train --like m DATA n", "describe m", "explain DATA m"):
    assert main([*words.split(), "--jobs", "1"]) == 0, words
""",
        env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
    )


def test_each_model_reads_a_folder_or_standard_input_in_its_own_way(cli):
    frame = table_of().assign(code=lambda rows: np.where(rows.kind == "high", 10, 20))
    frame.to_csv("t.csv", index=False)
    Path("folder").mkdir()
    frame.to_parquet("folder/part.parquet")
    cli("train", "--labels", "kind", "--ignore", "code", "t.csv", "blind")
    cli("train", "--labels", "kind", "--categorical", "code", "t.csv", "perfect")
    expected = cli("compare", "t.csv", "blind", "perfect")
    assert "perfect  1.0000" in expected
    assert cli("compare", "folder", "blind", "perfect") == expected
    words = sys.executable, "-m", "libsvm_ml", "compare", "-", "blind", "perfect"
    assert run(*words, input=Path("t.csv").read_text()) == expected


def test_models_of_different_columns_need_the_truth_named(cli):
    table_of().assign(other=np.resize(["high", "low"], 80)).to_csv("t.csv", index=False)
    cli("train", "--labels", "kind", "--ignore", "other", "t.csv", "first")
    cli("train", "--labels", "other", "--ignore", "kind", "t.csv", "second")
    assert "--labels" in cli("compare", "t.csv", "first", "second", fails=True)
    assert "worse than first" in cli("compare", "--labels", "kind", "t.csv", "first", "second")
