"""Labels that are given twice, padded, or spelled in other scripts and markup."""

import numpy as np
import pandas as pd
import pytest
from scipy.io import savemat
from support import contents, write

import libsvm_ml as ml

NAMES = ["bug", "ui", "bill"]


def twice(rows=60):
    rng = np.random.default_rng(0)
    flags = pd.DataFrame(rng.random((rows, 3)) < 0.4, columns=NAMES).astype(int)
    topics = [";".join(np.array(NAMES)[row > 0]) for row in flags.to_numpy()]
    return flags.assign(topics=topics, x=rng.random(rows))


@pytest.mark.filterwarnings("ignore:the model predicts no label")
@pytest.mark.parametrize(
    ("options", "aside"),
    [({"tags": "topics"}, "'bug', 'ui', 'bill'"), ({"labels": NAMES}, "'topics'")],
)
def test_what_restates_the_labels_is_set_aside(options, aside):
    twice().to_csv("t.csv", index=False)
    twice()[:5].to_csv("short.csv", index=False)
    for source in ("t.csv", ["t.csv", "short.csv"]):
        with pytest.warns(UserWarning, match=f"{aside} set aside, since they restate"):
            data = ml.read_dataset(source, **options)
        assert data.X.shape[1] == 1
    assert ml.train(data).predict(twice()[["x"]]).shape == (60, 3)


def test_the_report_says_so_and_a_named_kind_overrules_it(cli):
    twice().add_prefix("is_").to_csv("t.csv", index=False)
    report = cli("train", "--tags", "is_topics", "--numeric", "is_ui", "t.csv", "m")
    assert "2 set aside as restated labels (is_bug, is_bill)" in report
    assert "restated labels" in cli("describe", "m")
    assert "restated labels" in cli("train", "--like", "m", "t.csv", "next")


def test_the_dummies_of_a_class_and_its_copy_are_set_aside():
    frame = twice()[["x"]].assign(kind=np.resize(NAMES, 60))
    frame = frame.join(pd.get_dummies(frame.kind, prefix="kind")).assign(copy=frame.kind)
    with pytest.warns(UserWarning, match="restate"):
        assert ml.read_dataset(frame, labels="kind").X.shape[1] == 1


def test_a_column_that_only_shares_names_or_predicts_well_stays():
    frame = twice()
    frame = frame.assign(bug=frame.bug ^ (np.arange(60) % 10 == 0), urgent=frame.pop("ui"))
    frame = frame.assign(bill=np.arange(60) % 7, earlier=np.roll(frame.topics, 1))
    assert ml.read_dataset(frame, tags="topics").X.shape[1] == 7


def test_several_targets_with_classes_are_no_label_sets():
    with pytest.raises(ValueError, match="no set repeats"):
        ml.train([[0], [1], [2]], [[1, 1], [1, 2], [3, 2]])
    assert ml.train([[0], [1], [2]], [[1, 3], [1, 2], [3, 2]]).labels == (1, 2, 3)


def test_padding_is_no_label():
    assert ml.train([[0], [1], [2]], [["a", "b"], ["a", ""], ["", ""]]).labels == ("a", "b")


@pytest.mark.parametrize("form", ["{}\uff0c{}", "{}\u3001{}", "{}\uff1b{}", "<{}><{}>"])
def test_other_separators(form):
    single = "<sql>" if "<" in form else "sql"
    write("t.csv", f"x,tags\n1,{form.format('sql', 'java')}\n2,{single}\n")
    assert contents("t.csv", tags="tags")[1] == [{"sql", "java"}, {"sql"}]
    pairs = [form.format(a, b) for a in "abc" for b in "abc" if a != b]
    write("classes.csv", "x,class\n" + "".join(f"1,{each}\n" for each in pairs))
    with pytest.warns(UserWarning, match="--tags"):
        ml.read_dataset("classes.csv")


@pytest.mark.parametrize(
    ("cell", "tags"),
    [
        ("R &amp; D;ui", {"R &amp; D", "ui"}),
        ("R &amp; D|ui", {"R &amp; D", "ui"}),
        ("R&D;ui", {"R&D", "ui"}),
        ("a\u3001b;<c>", {"a\u3001b", "<c>"}),
    ],
)
def test_what_is_part_of_a_name(cell, tags):
    assert contents(write("t.csv", f"x,tags\n1,{cell}\n2,ui\n"), tags="tags")[1][0] == tags


def test_each_refusal_names_its_cause_and_a_way_on():
    write("h.arff", "@relation r\n@attribute x real\n@attribute c hierarchical a,a/b\n@data\n1,a\n")
    with pytest.raises(ValueError, match=r"hierarchical.*--tags c --tag-separator @"):
        ml.read_dataset("h.arff")
    rows = write("h.csv", "x,c\n1,a@a/b\n2,a\n")
    assert contents(rows, tags="c", tag_separator="@")[1] == [{"a", "a/b"}, {"a"}]
    savemat("rows.mat", {"X": np.eye(2)})
    with pytest.raises(ValueError, match=r"MATLAB.*loadmat"):
        ml.read_dataset("rows.mat")
    with pytest.raises(ValueError, match=r"row 2 has no group.*of its own"):
        ml.assign_folds([0, 1, 0], 2, groups=["a", "", "b"])


@pytest.mark.parametrize(
    "flags",
    [
        "--labels bug --labels ui",
        "--tags topics --tags ui",
        "--labels bug -c 1 -c 2",
        "--labels bug --column-weight x=1 --column-weight x=2",
    ],
)
def test_a_flag_that_is_given_twice_is_refused(flags, cli):
    twice().to_csv("t.csv", index=False)
    assert "twice" in cli("train", *flags.split(), "t.csv", fails=True)
