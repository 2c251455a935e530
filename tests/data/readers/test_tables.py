"""People's own tables."""

import bz2
import csv
import gzip
import io
import json
import lzma
import pickle
import sys

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from libsvm import svmutil as upstream
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.svm import SVC
from support import ROOT, contents, dense, label_sets, multilabel, polars, read_text, write

import libsvm_ml as ml
from libsvm_ml.estimators import MultilabelSVC

CLEAN = """id,size,colour,open,topics
007,1.5,red,1,bug;ui
b2,-2,deep blue,0,
b3,30.25,green,1,ui
b4,0,red,0,bug
"""
X = [[1.5, 0, 0, 1, 1], [-2, 1, 0, 0, 0], [30.25, 0, 1, 0, 1], [0, 0, 0, 1, 0]]
TAGS = [{"bug", "ui"}, set(), {"ui"}, {"bug"}]
OPTIONS = {"tags": "topics", "ignore": ["id"]}
QUOTED = CLEAN.replace("bug;ui", '"bug;ui"')
FRAMES = {
    "pandas": lambda f: f,
    "nullable": pd.DataFrame.convert_dtypes,
    "polars": lambda frame: polars().from_pandas(frame),
    "arrow": pa.Table.from_pandas,
}


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.rstrip(),
        CLEAN.replace(",", "\t"),
        QUOTED.replace(",", ";"),
        QUOTED.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", "\t").replace(".", ","),
        "sep=;\n" + QUOTED.replace(",", ";"),
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r\n", 2),
        CLEAN.replace("b3", '"b\n3, ""x"""'),
        CLEAN.replace("\n", "\n\n") + ",,,,\n  \n",
        "Tickets\n\n" + CLEAN,
        "Tickets, May 2024,,,\n,,,,\n" + CLEAN,
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace("\n", ",\n", 1).replace("\n", ",\n").replace(",,\n", ",\n", 1),
        CLEAN.replace(",", " , ").replace(";", " ; "),
        CLEAN.replace(",1,bug", ",TRUE,bug")
        .replace(",1,ui", ",Yes,ui")
        .replace(",0,\n", ",false,\n"),
        CLEAN.replace("bug;ui", "\"['bug', 'ui']\"").replace(",0,\n", ",0,[]\n"),
    ],
)
def test_the_same_data_however_it_is_saved(text):
    assert contents(write("data [1].csv", text), **OPTIONS) == (X, TAGS)


def test_the_first_decimal_comma_may_come_late():
    text = "x;class\n" + "1;a\n" * 300 + "2,5;b\n"
    assert ml.read_dataset(write("data.csv", text)).X[-2:].tolist() == [[1], [2.5]]


def test_decimal_commas_do_not_pass_for_separators():
    text = "Title\nx;y;class\n1,5;2,5;a\n3,5;4,5;b\n"
    assert contents(write("data.csv", text)) == ([[1.5, 2.5], [3.5, 4.5]], [{"a"}, {"b"}])


@pytest.mark.parametrize(
    ("suffix", "module"), [("csv.gz", gzip), ("tsv.bz2", bz2), ("CSV.xz", lzma)]
)
def test_compressed_tables(suffix, module):
    assert contents(write(f"data.{suffix}", module.compress(CLEAN.encode())), **OPTIONS) == (
        X,
        TAGS,
    )


def test_standard_input_and_the_keyword_source(monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(CLEAN.encode())))
    assert ml.read_dataset(source="-", **OPTIONS).X.tolist() == X


def test_libsvm_text_stays_that_under_any_name():
    assert contents(write("data.csv", "1,2 1:0.5\n")) == ([[0.5]], [{1, 2}])


MANY = "id,size,note,topics\n" + "".join(f"r{n},{n}.5,a,bug\n" for n in range(400))


@pytest.mark.filterwarnings("ignore:every row that knows")
@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (CLEAN.replace("30.25", "thirty"), r"line 4, column 'size': 'thirty'"),
        (CLEAN.replace("1.5", "oops"), r"line 2.*'size': 'oops'"),
        (MANY.replace(",350.5", ",oops"), r"line 352.*'size': 'oops'"),
        ("id\tsize\ttopics\na\t1,234\tx\nb\t7\ty\n", "'size': '1,234'.*thousands"),
        (CLEAN + "Total,29.75,,2,\n", "line 6.*totals"),
        (CLEAN.replace("30.25", "inf"), "'size': 'inf'"),
        (CLEAN.replace("30.25", "1e999"), "'size'.*not finite"),
        (CLEAN.replace("30.25,", "30,25,"), "line 4: it has more cells"),
        (CLEAN.replace("30.25,", ""), "line 4: it has fewer cells"),
        (MANY + "r,1,a,bug,x,y\n", "line 402: it has more cells"),
        (CLEAN.replace("colour", "size"), "two columns are named 'size'"),
        (CLEAN.partition("\n")[2], "needs a header"),
        (CLEAN.partition("\n")[0], "no rows"),
        (CLEAN.replace("red", "r\xf8d").encode("latin-1"), "line 2: .*UTF-8"),
        (CLEAN.replace("topics", "tags"), "'topics' is not"),
    ],
    ids=lambda value: str(value)[-24:],
)
def test_a_fault_is_named(text, cause):
    with pytest.raises(ValueError, match=f"data.csv.*{cause}"):
        ml.read_dataset(write("data.csv", text), **OPTIONS)


def test_without_the_extra_the_error_says_how_to_get_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "openpyxl", None)
    with pytest.raises(ImportError, match=r"pip install .*\[tables\]"):
        ml.read_dataset(write("data.xlsx", CLEAN), **OPTIONS)


@pytest.mark.parametrize(
    ("text", "options", "labels"),
    [
        ("x,p,q\n1,YES,0\n2,no,1\n", {"labels": -2}, [{"p"}, {"q"}]),
        ("p,q,x\n1,-1,1\n-1,1,2\n", {"labels": ["q", "p"]}, [{"p"}, {"q"}]),
        ("x,p\n1,1\n2,0\n", {"labels": ["p"]}, [{"p"}, set()]),
        ("x,kind\n1,oak\n2,ash\n", {"labels": ["kind"]}, [{"oak"}, {"ash"}]),
        ("x,Class\n1,3\n2,7\n", {}, [{3}, {7}]),
        ("x,t\n1,a|b\n2,b\n", {"tags": "t", "tag_separator": "|"}, [{"a", "b"}, {"b"}]),
    ],
)
def test_the_model_remembers_how_labels_are_given(text, options, labels, cli):
    data = ml.read_dataset(write("data.csv", text), **options)
    assert label_sets(data.Y, data.labels) == labels
    ml.train(data, C=100).save("model")
    assert json.loads(cli("evaluate", "--json", "data.csv", "model"))["subset_accuracy"] == 1
    assert ml.read_dataset(write("new.csv", "more,x\nz,1\n"), like=ml.load_model("model")).Y is None


def test_two_commands_from_a_table_to_predictions(cli):
    write("data.csv", CLEAN.replace("ui", "=ui"))
    cli("train", "-t", 0, "-c", 99, "--tags", "topics", "--ignore", "id", "data.csv", "model")
    write("new.csv", "open,extra,colour,id,size\n1,x,red,007,1.5\n0,y,deep blue,=1+1,-2\n")
    cli("predict", "new.csv", "model", "out.csv")
    header, *rows = csv.reader(io.StringIO(read_text("out.csv")))
    assert header == ["id", "predicted", "'=ui", "bug"]
    assert [row[:2] for row in rows] == [["007", "'=ui;bug"], ["'=1+1", ""]]
    scores = ml.load_model("model").margins(np.array(X[:2]))
    np.testing.assert_allclose([list(map(float, row[2:])) for row in rows], scores, rtol=1e-9)


def test_an_arffs_ids_reach_the_table_too(cli):
    boats = ROOT / "tests/stored/v1/boats.arff"
    cli("train", "-b", 1, "--labels", -3, "--ignore", "id", boats, "model")
    cli("predict", "-b", 1, boats, "model", "out.csv")
    table = pd.read_csv("out.csv")
    assert table["id"].tolist() == [f"b{n}" for n in range(6)]
    assert table["fast"].between(0, 1).all()


def arff_as_frame(path):
    """By SciPy's reader, with the nominal attributes as categories and the labels as numbers."""
    from scipy.io import arff

    rows, meta = arff.loadarff(path)
    frame, data = pd.DataFrame(rows), ml.read_dataset(path)
    for name in meta.names():
        if meta[name][0] == "nominal":
            words = frame[name].str.decode("ascii")
            frame[name] = words.astype(int) if len(meta[name][1]) == 2 else "v" + words
    return frame, data


@pytest.mark.parametrize("name", ["flags", "emotions"])
@pytest.mark.parametrize("form", ["csv", "tags", "parquet", "lists", *FRAMES, "categories"])
def test_every_form_gives_the_decision_values_of_the_arff(name, form, public):
    frame, data = arff_as_frame(public / f"data/mulan/{name}/{name}-train.arff")
    options = {"labels": list(data.labels)}
    if form in ("tags", "lists"):
        frame = frame.drop(columns=list(data.labels))
        frame["tags"] = [
            (sorted if form == "lists" else ";".join)(s) for s in label_sets(data.Y, data.labels)
        ]
        options = {"tags": "tags"}
    if form in ("csv", "tags"):
        frame.to_csv(source := "data.csv", index=False)
    elif form in ("parquet", "lists"):
        frame.to_parquet(source := "data.parquet")
    elif form == "categories":
        source = frame.astype({c: "category" for c in frame if frame[c].dtype.kind == "O"})
    else:
        source = FRAMES[form](frame)
    table = ml.read_dataset(source, **options)
    order = [data.labels.index(label) for label in table.labels]
    svm = {"gamma": 0.05, "scale": "minmax", "tol": 1e-8}
    expected = ml.train(data.X, data.Y[:, order], **svm).decision_values(data.X)
    model = ml.train(table, **svm)
    assert_allclose(model.decision_values(table), expected, atol=1e-5)
    assert_allclose(model.decision_values(frame[frame.columns[::-1]]), expected, atol=1e-5)


def mixed_frame():
    numbers, Y = multilabel()
    frame = pd.DataFrame({"x": numbers[:, 0], "flag": pd.array(numbers[:, 1] > 0, "boolean")})
    frame["word"] = np.array(["low", "mid", "top"])[np.digitize(numbers[:, 2], [-0.5, 0.3])]
    frame["kind"] = pd.Categorical(np.where(numbers[:, 3] > 0, "b", "a"))
    frame["count"] = pd.array((numbers[:, 4] * 3).astype(int), "Int64")
    for at, name in enumerate(frame):
        frame.loc[at, name] = None
    by_hand = pd.get_dummies(frame[["word", "kind"]], dummy_na=True).astype(float)
    for name in ("x", "flag", "count"):
        by_hand[name] = frame[name].astype(float).fillna(frame[name].astype(float).mean())
    return frame, by_hand.to_numpy(float), Y


@pytest.mark.parametrize(
    "form", [*FRAMES.values(), lambda f: f.astype(object), lambda f: f.to_dict("records")]
)
def test_frames_wherever_x_is_taken(form):
    frame, by_hand, Y = mixed_frame()
    expected = ml.train(by_hand, Y, tol=1e-8).decision_values(by_hand)
    estimator = MultilabelSVC(tol=1e-8).fit(form(frame), Y)
    wider = form(frame.assign(when=pd.Timestamp(0))[["when", *frame.columns[::-1]]])
    for model in (ml.train(form(frame), Y, scale=None, tol=1e-8), estimator.model_):
        assert_allclose(model.decision_values(wider), expected, atol=1e-6)
    assert_array_equal(estimator.predict(wider), estimator.model_.predict(wider))


def test_an_unseen_category_gives_one_warning():
    model = ml.train(pd.DataFrame({"a": list("xyzx"), "b": list("ppqq")}), [0, 1, 0, 1], scale=None)
    with pytest.warns(UserWarning, match="'new' in 'a', 'r' in 'b'") as caught:
        assert model.transform(
            polars().DataFrame({"a": ["new", "y"], "b": ["p", "r"]})
        ).tolist() == [
            [0, 0, 0, 0],
            [0, 1, 0, 0.5],
        ]
    assert len(caught) == 1


def test_dicts_may_name_their_features():
    model = ml.train([{"a": 1, "b": 2}, {"c": 3}], [0, 1], scale=None)
    assert dense(model.transform([{"c": 1, "other": 5, "a": 2}])).tolist() == [[2, 0, 1]]
    with pytest.raises(ValueError, match="none of them"):
        model.predict([{"other": 5}])


@pytest.mark.filterwarnings("ignore:.*unseen value")
def test_a_fold_knows_only_its_own_categories():
    frame, _, Y = mixed_frame()
    frame, folds = frame.assign(word=["rare", *frame["word"][1:]]), np.arange(60) % 2
    losses = [
        ml.evaluate(ml.train(frame[folds != k], Y[folds != k]), frame[folds == k], Y[folds == k])[
            "ranking_loss"
        ]
        for k in (0, 1)
    ]
    assert ml.cross_validate(frame, Y, folds=folds)["ranking_loss"] == pytest.approx(
        np.mean(losses)
    )


@pytest.mark.parametrize("rows", [slice(1, 3), [1, 2], np.array([False, True, True, False])])
def test_rows_of_a_dataset(rows):
    data = ml.read_dataset(write("data.csv", CLEAN), **OPTIONS)
    part = pickle.loads(pickle.dumps(data[rows]))
    assert (len(data), len(part), part.X.tolist()) == (4, 2, X[1:3])
    assert ml.evaluate(ml.train(part), data)["hamming_loss"] < 1


def test_stock_libsvm_gives_our_values_on_transformed_rows(public, cli):
    folder = public / "data/mulan/flags"
    cli("train", "--scale", "standard", folder / "flags-train.arff", "model")
    cli("transform", folder / "flags-test.arff", "model", "rows")
    model, stock = ml.load_model("model"), upstream.svm_load_model("model")
    test = ml.read_dataset(folder / "flags-test.arff", like=model)
    written = ml.read_dataset("rows")
    assert_array_equal(written.Y, test.Y)
    for rows in (model.transform(test), written.X):
        assert_allclose(
            upstream.svm_predict([], rows, stock, "-q")[2], model.decision_values(test), atol=1e-9
        )


@pytest.mark.filterwarnings("ignore:.*unknown")
def test_binary_relevance_equals_svc_on_each_labels_known_rows(public):
    data = ml.read_dataset(public / "data/mulan/yeast/yeast-train.arff")
    known = np.random.default_rng(0).random(data.Y.shape) >= 0.3
    model = ml.train(
        data.X, np.where(known, data.Y, np.nan), strategy="binary-relevance", gamma=2, tol=1e-7
    )
    for y, rows, ours in zip(data.Y.T, known.T, model.scores(data.X[:200]).T, strict=True):
        svc = SVC(gamma=2, tol=1e-7).fit(data.X[rows], y[rows])
        assert_allclose(ours, svc.decision_function(data.X[:200]), atol=1e-4)
