"""Tables as people keep them: what each cell means, and how users see and overrule that."""

import json
import re
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal
from support import contents, dense, label_sets, polars, read_text, windows_lacks, write

import libsvm_ml as ml
from libsvm_ml.estimators import MulticlassSVC

pytestmark = pytest.mark.filterwarnings("ignore:.*(set aside|unknown)")


def csv(name="data.csv", **columns):
    """With a feature x, unless that is given."""
    rows = len(next(iter(columns.values())))
    pd.DataFrame({"x": np.arange(rows) + 0.5} | columns).to_csv(name, index=False)
    return name


def labels_in(*given, **options):
    data = ml.read_dataset(*given, **options)
    return label_sets(np.ma.filled(data.Y, False), data.labels)


def reloaded(data, **options):
    ml.train(data, C=100, **options).save("model")
    return ml.load_model("model")


def test_equally_long_flags_are_a_label_matrix():
    data = ml.read_dataset(csv(t=["[0, 1, 0]", "[1, 0, 0]", "[1 0 1]"]), tags="t")
    assert (data.labels, data.Y.tolist()) == ((0, 1, 2), [[0, 1, 0], [1, 0, 0], [1, 0, 1]])
    assert labels_in(csv(t=["[0, 1, 1]"]), like=reloaded(data)) == [{1, 2}]
    of_tags = reloaded(ml.read_dataset(csv(t=["[0, 1]", "[1]"]), tags="t"))
    assert labels_in(csv(t=["[0, 1]"]), like=of_tags) == [{0, 1}]


@pytest.mark.parametrize("tick", [1, "x", "X", "✓", "yes"])
def test_tick_boxes(tick):
    data = ml.read_dataset(csv(p=[tick, None, tick], q=[None, tick, "?"]), labels=-2)
    assert data.Y.tolist() == [[True, False], [False, True], [True, None]]
    later = ml.read_dataset(csv(p=[0, None], q=[tick, tick]), like=reloaded(data))
    assert later.Y.tolist() == [[False, True]] * 2


def test_beside_a_no_a_blank_is_unknown_unless_told():
    name = csv(p=[1, None, 0], q=[None, 1, 1])
    data = ml.read_dataset(name, labels=-2)
    assert data.Y.tolist() == [[True, None], [None, True], [False, True]]
    assert ml.read_dataset(name, labels=-2, blank_is_no=True).Y.tolist() == [[1, 0], [0, 1], [0, 1]]
    assert ml.read_dataset(csv(p=[1, None], q=[1, 1]), like=data).Y.tolist() == [[1, 1], [None, 1]]


@pytest.mark.parametrize("strategy", ["calibrated", "binary-relevance"])
def test_a_label_that_no_row_knows_is_never_predicted(strategy):
    data = ml.read_dataset(csv(p=[1, 1, 0, 0], q=[None] * 4, r=[0, 1, 1, 0]), labels=-3)
    with pytest.warns(UserWarning, match="'q'.*never predicted"):
        assert not reloaded(data, strategy=strategy).predict(data)[:, 1].any()


@pytest.mark.parametrize(
    ("cell", "tags"),
    [
        ("[red, green]", {"red", "green"}),
        ("{red,green}", {"red", "green"}),
        ('{"red wine",green,NULL}', {"red wine", "green"}),
        ("{'red', 'green'}", {"red", "green"}),
        ("('red',)", {"red"}),
        ("""['red' "it's"]""", {"red", "it's"}),
        ("['a, b', 'c]']", {"a, b", "c]"}),
        ("[np.str_('red'), np.str_('green')]", {"red", "green"}),
        ("[1 2]", {"1", "2"}),
        ("['red'\n 'green']", {"red", "green"}),
        ('["red", null]', {"red"}),
        ("['red', None]", {"red"}),
        ('{"choices": ["red", "green"]}', {"red", "green"}),
        ("{'choices': ['red']}", {"red"}),
        ("[red];[green]", {"[red]", "[green]"}),
        ("(none)", {"(none)"}),
        *((empty, set()) for empty in ("[]", "{}", "set()")),
    ],
)
@pytest.mark.filterwarnings("ignore:.*brackets")
def test_spellings_of_tags(cell, tags):
    assert labels_in(csv(t=["blue", cell]), tags="t") == [{"blue"}, tags]


@pytest.mark.parametrize("cell", ["[{[]}]", "[['a'], ['b']]", '{"a": 1, "b": 2}', "['a]", "{a: 1}"])
def test_other_shapes_are_refused_by_row(cell):
    with pytest.raises(ValueError, match="line 3, column 't'"):
        ml.read_dataset(csv(t=["blue", cell]), tags="t")


@pytest.mark.parametrize("separator", ["#", " "])
def test_the_likely_separator_is_named(separator):
    cells = [separator.join(tags) for tags in ("a", "b", "ab", "abc", "bc")]
    with pytest.warns(UserWarning) as caught:
        ml.read_dataset(csv(t=cells), tags="t")
    assert f"if {separator!r} separates tags" in str(caught[0].message)


@pytest.mark.parametrize(
    ("cells", "cause"),
    [([f"all;{n % 2}" for n in range(30)], "every row"), ([f"n{n}" for n in range(30)], "ids")],
)
def test_labels_that_make_no_sense(cells, cause):
    with pytest.warns(UserWarning, match=cause):
        ml.read_dataset(csv(t=cells), tags="t")


@pytest.mark.parametrize("separator", [";", "\t"])
@pytest.mark.parametrize("options", [{"tags": "t", "tag_separator": "|"}, {"labels": -1}])
@pytest.mark.filterwarnings("ignore:.*one label")
def test_bars_in_cells_are_not_the_separator(separator, options):
    name = write("data.csv", "x;t\n1;a|b|c\n2;a|b|d\n3;a|c|d\n".replace(";", separator))
    assert ml.read_dataset(name, **options).X.tolist() == [[1], [2], [3]]


@pytest.mark.parametrize(
    "classes",
    [
        ["01", "02", "5A"],
        ["042", "0042", "42"],
        ["12", "1_2"],
        [f"1234567890123456{n}" for n in "78"],
    ],
)
def test_class_names_stay_as_they_are(classes):
    model = reloaded(ml.read_dataset(csv(kind=classes), labels="kind"))
    assert set(model.labels) == set(classes)
    assert ml.evaluate(model, ml.read_dataset(csv(kind=classes[:2]), like=model))["accuracy"] == 1


@pytest.mark.parametrize("cells", [["1.0", "-1.0"], ["+1", "-1"], ["1", "-1"]])
def test_whole_numbers_are_integers(cells):
    assert labels_in(csv(**{"class": cells})) == [{1}, {-1}]


@pytest.mark.parametrize("classes", [["250.01", "401.9", "428.0"], ["NA", "EU", "AS"]])
def test_declared_classes(classes):
    data = ml.read_dataset(csv(kind=classes), labels="kind", categorical="kind")
    assert labels_in("data.csv", like=reloaded(data)) == [{each} for each in classes]


def test_true_and_false_are_the_same_classes_in_every_form():
    frame = pd.read_csv(csv(**{"class": [True, False, False]}))
    frame.to_parquet("data.parquet")
    polars().from_pandas(frame).write_csv("lower.csv")
    model = reloaded(ml.read_dataset("data.csv"))
    for source in (frame, "data.parquet", "lower.csv"):
        assert ml.evaluate(model, ml.read_dataset(source, like=model))["accuracy"] == 1


@pytest.mark.parametrize("cells", [["2", "3", "4", "5more"], ["401.9", "V10"], ["01067", "1067"]])
def test_declared_categories(cells):
    name = csv(c=cells, **{"class": list("abab")[: len(cells)]})
    data = ml.read_dataset(name, categorical=["c"])
    assert len(np.unique(data.X[:, 1:], axis=0)) == len(cells)
    assert_array_equal(ml.read_dataset(name, like=reloaded(data)).X, data.X)


def test_declared_numbers():
    name = csv(year=np.arange(1980, 2020), n=["-", *range(39)], **{"class": list("ab") * 20})
    with pytest.warns(UserWarning, match="1 cell.* of column 'n'"):
        data = ml.read_dataset(name, numeric=["year", "n"])
        assert_array_equal(ml.read_dataset(name, like=reloaded(data)).X, data.X)
    assert data.X[0].tolist() == [0.5, 1980, 19]


@pytest.mark.parametrize("as_array", [False, True])
def test_the_estimators_take_kinds(as_array):
    frame = pd.DataFrame({"code": [1, 2, 3, 1], "n": ["1", "2", "-", "3"]})
    X, (code, n) = (frame.to_numpy(), (0, 1)) if as_array else (frame, frame.columns)
    with pytest.warns(UserWarning, match="no numbers"):
        fitted = MulticlassSVC(kernel="linear", C=99, categorical=[code], numeric=[n])
        assert fitted.fit(X, [0, 1, 0, 0]).predict(X).tolist() == [0, 1, 0, 0]
    assert fitted.coef_.shape == (1, 4)


@pytest.mark.parametrize(
    ("cells", "flag"),
    [
        (["-" if n % 20 < 11 else n * 1.5 for n in range(400)], "add --numeric c,"),
        ([f"{n % 80:03}{'YM'[n % 3 == 0]}" for n in range(400)], "--categorical"),
    ],
)
def test_doubtful_columns_are_refused(cells, flag):
    with pytest.raises(ValueError, match=f"column 'c'.*{flag}"):
        ml.read_dataset(csv(c=cells, **{"class": list("ab") * 200}))


@pytest.mark.filterwarnings("default:.*are no numbers")
def test_all_refusals_come_at_once_and_their_flags_work(cli):
    csv(**{"a size": ["big", *range(49)], "-day": ["1/5/2024"] * 50, "class": list("ab") * 25})
    advice = re.findall(r"\(add ([^,)]*)", cli("train", "data.csv", fails=True))
    flags = shlex.split(" ".join(advice).replace("FORMAT", "%d/%m/%Y"))
    assert "2 numeric (x, a size), 1 date (-day); 1 gap(s)" in cli("train", *flags, "data.csv")


def test_a_declared_na_is_north_america():
    name = csv(c=["NA", "EU", "EU", "AS"], **{"class": list("abab")})
    later = ml.read_dataset(
        csv("new.csv", c=["NA", "N/A"]), like=ml.read_dataset(name, categorical="c")
    )
    assert later.X[:, 1:].tolist() == [[0, 0, 1], [0, 0, 1]]  # pandas makes a gap of NA too


def test_the_nearest_name_is_offered():
    with pytest.raises(ValueError, match="did you mean 'Topics'"):
        ml.read_dataset(csv(Topics=["a", "b"]), tags="topic")


@pytest.mark.parametrize("labels", ["kind", -1])
def test_a_header_of_wavelengths(labels):
    name = write("data.csv", "400.5,401.0,401.5,kind\n0.1,0.2,0.3,a\n0.3,0.2,0.1,b\n")
    assert ml.read_dataset(name, labels=labels).X.shape == (2, 3)


def test_categories_without_a_header():
    with pytest.raises(ValueError, match="needs a header"):
        ml.read_dataset(write("data.csv", "low,red,a\nhigh,red,b\nlow,blue,a\n"), labels=-1)


def test_wide_tables_and_long_lines():
    X = np.random.default_rng(0).random((4, 20_000))
    pd.DataFrame(X).add_prefix("g").assign(kind=list("abab")).to_csv("data.csv", index=False)
    assert_array_equal(ml.read_dataset("data.csv", labels="kind").X, X)
    assert len(ml.read_dataset(csv(n=["y" * 10**7, "z"], t=["a", "b"]), tags="t", ignore="n")) == 2


def test_a_frame_and_its_parquet_are_one_dataset():
    frame = pd.DataFrame(
        {"a": [1.5, 2, 3, 4], "A": pd.Categorical([10, 2, 3, 2]), "class": list("pqpq")}
    )
    for each in (
        frame[[True, False, True, True]],
        frame.set_axis(pd.Index([7, 5, 6, 1], name="n")),
    ):
        each.to_parquet("data.parquet")
        assert contents("data.parquet") == contents(each) == contents(pa.Table.from_pandas(each))
    assert ml.read_dataset("data.parquet", ignore="n").X.shape == (4, 4)


def test_arrow_in_its_other_forms():
    table = pa.table({"x": [1.5, None, 2], "c": ["u", "v", "w"], "class": list("pqp")})
    coded = table.set_column(1, "c", table["c"].dictionary_encode())
    for each in (table.to_batches()[0], coded, coded.to_pandas(types_mapper=pd.ArrowDtype)):
        assert contents(each) == contents(table)


def test_every_row_to_predict_gets_a_prediction(cli):
    cli("train", "--labels", "predicted,q", csv(y=[1, 2], predicted=[0, 1], q=[1, 0]), "model")
    cli("predict", write("new.csv", "x,y\n1,2\n,\n\n3,4\n"), "model", "out.csv")
    header, *rows = read_text("out.csv").splitlines()
    assert (header, len(rows)) == ("predicted,predicted_,q", 3)
    assert ".csv" in cli("predict", "new.csv", "model", "out.xls", fails=True)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('\n\nx,n,t\n\n1,"a\nb",p\n,,\n2,a,p\n\noops,a,q\n', "line 10, column 'x'"),
        ('x,n,t\n1,a,"p\n2,a,q\n', "line 2: .*quote"),
        ('x,n,t\n1,a,"p\n2,a,"q\n3,a,q\n', "line 2: .*quote"),
    ],
)
def test_an_error_names_the_line_of_the_file(text, cause):
    with pytest.raises(ValueError, match=cause):
        ml.read_dataset(write("data.csv", text), tags="t")


def test_rows_without_tags_are_measured():
    model = reloaded(ml.read_dataset(csv(t=["a", "a;b", "b"]), tags="t"))
    assert ml.evaluate(model, ml.read_dataset(csv(t=["", ""]), like=model))["micro_precision"] == 0


@windows_lacks("SIGTERM from another process")
def test_a_signal_while_reading_leaves_no_trace(tmp_path):
    folder = tmp_path / "job=7"
    folder.mkdir()
    words = [sys.executable, "-m", "libsvm_ml", "train", "--tags", "t", "-", "model"]
    pipes = {"stdin": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(words, env={"TMPDIR": str(folder)}, **pipes) as program:
        program.stdin.write(b"x,t\n" + b"1.5,a\n" * 10**5)  # returns once it is reading
        program.stdin.flush()
        program.terminate()
        program.stdin.close()  # a signal between two reads is handled only after the last one
        assert program.wait() == -signal.SIGTERM
        assert b"Traceback" not in program.stderr.read()
    assert not list(folder.iterdir())


def test_describe(cli):
    csv(id=["a", "b", "c"], c=["u", "u", None], t=["p;q", "p", "?"])
    facts = json.loads(cli("describe", "--json", "--tags", "t", "data.csv"))
    assert [each["kind"] for each in facts["columns"]] == ["numeric", "categorical", "id"]
    assert facts["columns"][1].items() >= {"gaps": 1, "commonest": {"u": 2}}.items()
    assert facts["labels"][0] == {"label": "p", "rows": 2, "unknown": 1}
    assert "--numeric n" in cli("describe", csv("mixed.csv", n=["1", "2", "three"]))
    data = ml.read_dataset("data.csv", tags="t", ignore="id")
    assert data.describe() + "\n" == cli("describe", "--tags", "t", "--ignore", "id", "data.csv")
    assert reloaded(data).describe() + "\n" == cli("describe", "model")
    assert "calibrated" in cli("describe", "model")


NAMES = ["a b", "ä,ö", 'say "x"', "a;b", "7", "A", "a", "日本", "x.1", "%"]
WORDS = ["red", "deep blue", "a, b c", 'q"', "日本", "it's", "two\nlines"]
CLASSES = [["01", "02", "5A"], [3, -7, 10], [True, False], ["a b", "c,d", "é"], ["042", "0042"]]
WRITERS = {
    "csv": lambda frame, name: frame.to_csv(name, index=False),
    "tsv": lambda frame, name: frame.to_csv(name, index=False, sep="\t"),
    "csv.gz": lambda frame, name: frame.to_csv(name, index=False, sep=";", decimal=","),
    "parquet": pd.DataFrame.to_parquet,
    "xlsx": lambda frame, name: frame.to_excel(name, index=False),
    "jsonl": lambda frame, name: frame.to_json(name, orient="records", lines=True),
}


def random_frame(rng, rows=30):
    makers = [
        lambda: rng.normal(size=rows).round(6) * 10.0 ** rng.integers(3),
        lambda: rng.integers(-5, 5, rows),
        lambda: rng.random(rows) < 0.5,
        lambda: rng.choice(WORDS[: rng.integers(2, 8)], rows),
    ]
    names = rng.permutation(NAMES)[: rng.integers(2, 7)]
    frame = pd.DataFrame({str(name): makers[rng.integers(4)]() for name in names}).round(6)
    frame = frame.convert_dtypes().mask(rng.random(frame.shape) < 0.1)
    form = rng.integers(3)
    if form == 0:
        return frame.assign(**{"class": rng.choice(CLASSES[rng.integers(5)], rows)}), {}
    flags = rng.random((rows, 3)) < 0.6
    if form == 1:
        return frame.assign(p=flags[:, 0], q=flags[:, 1] * 1, r=flags[:, 2]), {"labels": -3}
    tags = [sorted(each) for each in label_sets(flags, ["it's", "a, b", "日本"])]
    return frame.assign(t=tags), {"tags": "t"}


@pytest.mark.filterwarnings("ignore:.*one label")
@pytest.mark.parametrize("seed", range(15))
@pytest.mark.parametrize("suffix", WRITERS)
def test_every_format_gives_the_frames_own_dataset(seed, suffix):
    frame, options = random_frame(np.random.default_rng(seed))
    expected, name = ml.read_dataset(frame, **options), Path(f"data.{suffix}")
    WRITERS[suffix](frame, name)
    data = ml.read_dataset(name, **options)
    WRITERS[suffix](frame[4:6], name)
    for found, wanted in ((data, expected), (ml.read_dataset(name, like=data), expected[4:6])):
        assert found.labels == wanted.labels
        assert_array_equal(found.Y, wanted.Y)
    assert_array_equal(dense(data.X), dense(expected.X))
    assert_array_equal(dense(ml.read_dataset(name, like=data).X), dense(expected.X)[4:6])
