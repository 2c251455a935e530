"""Files as people save and type them give the clean file's result, or a message with the cause."""

import datetime
import io
import json
import unicodedata
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from openpyxl.styles import Font
from sklearn.feature_selection import SelectFromModel
from support import contents, dense, label_sets, polars, read_text, write

import libsvm_ml as ml
from libsvm_ml.estimators import MulticlassSVC

pytestmark = pytest.mark.filterwarnings("ignore:.*(unknown|set aside|taken for text)")
WORDS = "text,class\ngood film,pos\nbad film,neg\ngood book,pos\nbad book,neg\n"


def column(cells, separator=";", name="data.csv", classes=None):
    classes = classes or "ab" * len(cells)
    pd.DataFrame({"c": cells, "class": list(classes)[: len(cells)]}).to_csv(
        name, sep=separator, index=False
    )
    return name


def values(*given, **options):
    return dense(ml.read_dataset(*given, **options).X)[:, 0].tolist()


def tags_of(cells, **options):
    pd.DataFrame({"x": np.arange(len(cells)) + 0.5, "t": cells}).to_csv("t.csv", index=False)
    data = ml.read_dataset("t.csv", tags="t", **options)
    return label_sets(np.ma.filled(data.Y, False), data.labels)


def reloaded(data, **options):
    ml.train(data, C=100, **options).save("model")
    return ml.load_model("model")


@pytest.mark.parametrize("last", ['a screen of 15"', "a screen"])
def test_in_a_tsv_a_line_is_a_row(last):
    texts = ["plain", '"an opening quote', *["between"] * 30, last, '"quoted"']
    name = write("t.tsv", "c\tclass\n" + "".join(f"{text}\t{text[-1]}x\n" for text in texts))
    data = ml.read_dataset(name, categorical="class")
    assert len(data) == len(texts)
    assert len(np.unique(data.X, axis=0)) == 5


def test_quotes_in_a_tsv_of_one_column():
    like = ml.read_dataset(write("t.csv", WORDS), text="text")
    assert len(ml.read_dataset(write("t.tsv", 'text\n"good\n\n"bad" film\n'), like=like)) == 3
    with pytest.raises(ValueError, match="line 2: these quotes could join"):
        ml.read_dataset(write("t.tsv", 'text\n"good\nbad\nof 15"\n'), like=like)


def test_a_tsv_that_pandas_quoted():
    cells = ['say "hi"', "a\tb", "two\nlines", "plain"]
    frame = pd.read_csv(column(cells, "\t", "t.tsv"), sep="\t")
    assert contents("t.tsv") == contents(frame)


def test_a_quote_that_joins_the_rows_of_a_csv_is_refused():
    name = write("t.csv", 'c,class\n"open,a\n' + "x,b\n" * 20 + 'of 15",a\n')
    with pytest.raises(ValueError, match=r"line 2: .*quote"):
        ml.read_dataset(name)
    assert len(ml.read_dataset(write("t.csv", 'c,class\n"one, two\nthree",a\nx,b\n'))) == 2


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("text\ngood film\n\nbad film\n", ["pos", None, "neg"]),
        ("text\r\n\r\ngood, good\r\nbad\r\n\r\n", [None, "pos", "neg"]),
        ("text\ngood\nbad\nsum\n", ["pos", "neg", None]),
        ("TEXT\ngood\ntext\n", ["pos", None]),
    ],
)
def test_one_prediction_for_each_row(text, expected, cli):
    cli("train", "--text", "text", "-c", 10, write("t.csv", WORDS), "model")
    found = cli("predict", write("new.csv", text), "model", "-").splitlines()
    assert [want and got for got, want in zip(found, expected, strict=True)] == expected


@pytest.mark.parametrize(
    ("cells", "separator", "expected"),
    [
        (["950", "1.200,50", "12.500"], ";", [950, 1200.5, 12500]),
        (["950", "1,200.50", "12,500"], ",", [950, 1200.5, 12500]),
        (["950", "1.200", "12.500"], ",", [950, 1.2, 12.5]),
        (["950", "1.200", "1.200.000"], "\t", [950, 1200, 1200000]),
        (["0,5", "1,200", "NA"], ",", [0.5, 1.2, 0.85]),
        (["$30", "-$1,200.50", "4.5 $"], ",", [30, -1200.5, 4.5]),
        (["1 200,5", "1'300", "\u22122"], ";", [1200.5, 1300, -2]),
        (["12", "1e-2", " +3 "], ",", [12, 0.01, 3]),
        (["12%", "0", "3.5 %"], ",", [0.12, 0, 0.035]),
    ],
)
def test_spellings_of_numbers(cells, separator, expected):
    assert values(column(cells, separator)) == pytest.approx(expected)
    assert values("data.csv", numeric="c") == pytest.approx(expected)


def test_marks_that_could_be_either_need_the_user_the_file_or_the_model():
    commas = reloaded(ml.read_dataset(column(["1,5", "900"])))
    name = column(["950", "1.200", "12.500"])
    with pytest.raises(ValueError, match=r"line 3, column 'c': '1.200'.*--decimal"):
        ml.read_dataset(name)
    assert values(name, decimal=".") == [950, 1.2, 12.5]
    assert values(name, decimal=",") == values(name, like=commas) == [950, 1200, 12500]
    assert values(write("t.csv", "c;d;class\n1.200;0,5;a\n3;2;b\n")) == [1200, 3]
    with pytest.raises(ValueError, match="--decimal"):  # the format says one, the model the other
        ml.read_dataset(column(["950", "1.200"], ","), like=commas)


@pytest.mark.parametrize("tick", ["x", "1", "yes"])
def test_a_tick_box_is_a_feature(tick):
    model = reloaded(ml.read_dataset(column([tick, None] * 10)))
    assert model.predict([{"c": tick}, {"c": None}]).tolist() == ["a", "b"]


@pytest.mark.parametrize("gap", ["NA", "NULL", "#N/A", "\\N", "#REF!", "#DIV/0!", pd.NaT])
def test_one_list_of_gaps(gap):
    frame = pd.DataFrame(
        {"n": ["1.5", gap, "2.5"], "c": ["u", gap, None], "class": ["p", "q", gap]}, dtype=object
    )
    data = ml.read_dataset(frame)
    assert (data.X.tolist(), data.labels) == ([[1.5, 1], [2, 0], [2.5, 0]], ("p", "q"))
    assert tags_of(["a", gap, f"b;{gap}"]) == [{"a"}, set(), {"b"}]


@pytest.mark.parametrize("separator", [", ", "|", "\n", "\r\n"])
def test_the_separator_of_tags_is_found(separator):
    expected = [{"Dramas", "Comedies"}, {"Dramas"}]
    assert tags_of([f"Dramas{separator}Comedies", "Dramas"]) == expected
    model = reloaded(ml.read_dataset("t.csv", tags="t"))
    assert tags_of(["Dramas;Comedies", "Dramas"], like=model) == expected


def test_a_given_separator_is_the_only_one():
    with pytest.warns(UserWarning, match="one label"):
        assert tags_of(["a|b", "c"], tag_separator=";") == [{"a|b"}, {"c"}]


def test_spellings_of_one_name():
    decomposed = unicodedata.normalize("NFD", "café")
    cells = ["bug", "Bug", "bug;café", decomposed, "café", "AA", "Aa"]
    assert set().union(*tags_of(cells)) == {"bug", "café", "AA", "Aa"}
    assert set().union(*tags_of(cells[:2], categorical="t")) == {"bug", "Bug"}
    model = reloaded(ml.read_dataset(column(["Fiber", "DSL", "No"] * 2, classes=["Yes", "No"] * 3)))
    expected = model.transform(ml.read_dataset("data.csv"))
    write("lower.csv", read_text("data.csv").lower().replace("c;class", "C;CLASS"))
    for data in (ml.read_dataset("lower.csv", like=model), pd.read_csv("lower.csv", sep=";")):
        assert_array_equal(model.transform(data), expected)
    assert ml.read_dataset("lower.csv", like=model).labels == ("No", "Yes")


def test_a_name_with_a_stray_dot_is_pointed_out():
    with pytest.warns(UserWarning, match="both 'bug' and 'bug.'"):
        tags_of(["bug", "bug."])


def test_labels_that_the_model_never_saw_are_no_score():
    model = reloaded(ml.read_dataset(column([1.5, 2])))
    with pytest.raises(ValueError, match="no label here is one that the model knows"):
        ml.evaluate(model, ml.read_dataset(column([1.5, 2], classes=["a.", "b."]), like=model))


def test_a_repeated_header_is_passed_over():
    text = "x,class\n1.5,a\n2,b\n"
    assert contents(write("t.csv", f"{text}\ufeff{text}")) == ([[1.5], [2]] * 2, [{"a"}, {"b"}] * 2)


def json_lines(*records, name="t.jsonl"):
    return write(name, "".join(json.dumps(each) + "\n" for each in records))


def test_tags_in_json():
    name = json_lines({"x": 1.5, "t": ["a"]}, {"x": 2, "t": None})
    assert ml.read_dataset(name, tags="t").Y.tolist() == [[True], [None]]
    assert ml.read_dataset(name, tags="t", blank_is_no=True).Y.tolist() == [[True], [False]]
    cats = [{"bug": 1.0, "bill": 0.0}, {"bill": True}]
    name = json_lines(*({"x": at + 0.5, "t": each} for at, each in enumerate(cats)))
    assert contents(name, tags="t")[1] == tags_of(cats) == [{"bug"}, {"bill"}]


def test_json_in_its_forms():
    records = [{"x": 1.5, "kind": "a"}, {"x": 2, "kind": "b"}]
    for name in (
        json_lines(*records, name="a.json"),
        write("b.json", json.dumps(records, indent=1)),
    ):
        assert contents(name, labels="kind") == ([[1.5], [2]], [{"a"}, {"b"}])
    with pytest.raises(ValueError, match=r"'knid' is not.*'x', 'kind'"):
        ml.read_dataset("a.json", labels="knid")
    with pytest.raises(ValueError, match=r"'x' is not.*write null"):
        ml.read_dataset(json_lines({"y": 1}), like=ml.read_dataset("a.json", labels="kind"))
    with pytest.raises(ValueError, match="20,001 keys"):
        ml.read_dataset(json_lines(*({f"k{n}": 1, "class": "a"} for n in range(20_000))))
    with pytest.raises(ValueError, match=r"line 2.*too large"):
        ml.read_dataset(json_lines({"x": 1, "class": "a"}, {"x": 10**400, "class": "b"}))


def test_fasttext_cuts_as_fasttext_does():
    name = write("t.txt", "__label__a\xa0b good\rfilm\n__label__c bad\n")
    assert contents(name)[1] == [{"a\xa0b"}, {"c"}]
    assert contents(write("t.txt", "__label__a good\r__label__c bad\r"))[1] == [{"a"}, {"c"}]
    name = write("t.txt", "__label__a,good film\n__label__b,__label__a,bad film\n")
    data = ml.read_dataset(name, tag_separator=",")
    assert contents(name, like=reloaded(data))[1] == [{"a"}, {"a", "b"}]


def test_a_file_without_a_header(cli):
    write("t.csv", "5.1,3.5,oak\n4.9,3.0,ash\n")
    assert "--no-header" in cli("train", "--labels", -1, "t.csv", fails=True)
    write("t.tsv", "a\tsome words\nb\tother words\na\tmore words")
    assert "--no-header" in cli("train", "--labels", 1, "t.tsv", fails=True)
    assert "read 3 rows" in cli("train", "--no-header", "--labels", 1, "-c", 9, "t.tsv", "model")
    assert cli("predict", write("new.tsv", "other words\n"), "model", "-") == "b\n"
    assert contents("t.tsv", header=False, labels="1")[1] == [{"a"}, {"b"}, {"a"}]


@pytest.mark.parametrize(
    ("encoding", "label"), [("cp1252", "Müller"), ("gbk", "退款"), ("utf-16", "é")]
)
def test_other_encodings(encoding, label, cli):
    write("t.csv", f"x,class\n1.5,{label}\n2,b\n".encode(encoding))
    assert "--encoding" in cli("train", "t.csv", fails=True)
    assert contents("t.csv", encoding=encoding)[1] == [{label}, {"b"}]


def test_a_replacement_character_on_standard_input(monkeypatch):
    text = "x,kind\n1.5,a\ufffd\n2,b\n"
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(text.encode())))
    assert contents("-", labels="kind")[1] == [{"a\ufffd"}, {"b"}]


DAYS = pd.to_datetime(["2021-08-14", "2020-02-03", None, "2021-12-31"])


def by_hand(days, has_hours=False):
    seconds = (days - pd.Timestamp(0)).total_seconds().to_numpy()
    turns = [days.day_of_week / 7, (days.day_of_year - 1) / 365.25, days.hour / 24][: 2 + has_hours]
    circles = [f(2 * np.pi * each) for each in turns for f in (np.sin, np.cos)]
    time = (seconds - np.nanmean(seconds)) / np.nanstd(seconds)
    return np.nan_to_num(np.column_stack([time, *circles]))


@pytest.mark.parametrize(
    "form",
    [
        *("%Y-%m-%d", "%d.%m.%Y", "%m/%d/%Y", "%d/%m/%y", "%Y/%m/%d", "%d-%b-%y", "%B %d, %Y"),
        *("%Y-%m-%dT%H:%M:%SZ", "%a, %d %b %Y", "%m/%d/%Y %I:%M %p", "xlsx", "parquet", "date32"),
    ],
)
def test_dates_give_the_same_features_in_every_spelling(form):
    frame = pd.DataFrame({"c": DAYS, "class": list("abab")})
    if "%" in form:
        source = column(DAYS.strftime(form))
    elif form == "date32":
        source = polars().from_pandas(frame).cast({"c": polars().Date})
    else:
        (frame.to_excel if form == "xlsx" else frame.to_parquet)(source := f"t.{form}", index=False)
    assert_allclose(ml.read_dataset(source).X, by_hand(DAYS), atol=1e-9)
    model = reloaded(ml.read_dataset(frame), scale=None)
    assert_allclose(model.transform(ml.read_dataset(source, like=model)), by_hand(DAYS), atol=1e-9)


def test_hours_and_zones():
    moments = DAYS + pd.to_timedelta([7, 9, 0, 20], unit="h")
    expected = by_hand(moments, has_hours=True)
    assert_allclose(ml.read_dataset(column(moments)).X, expected, atol=1e-9)
    zoned = moments.tz_localize("UTC").tz_convert(datetime.timezone(datetime.timedelta(hours=2)))
    assert_allclose(ml.read_dataset(column(zoned)).X, expected, atol=1e-9)


def test_a_day_and_a_month_that_could_be_swapped(cli):
    proven = reloaded(ml.read_dataset(column(["14/08/2021", "01/02/2021"])))
    name = column(["03/04/2021", "01/02/2021"])
    assert "--date c=FORMAT" in cli("train", name, fails=True)
    cli("train", "--date", "c=%d/%m/%Y", name, "told")
    for model in (proven, ml.load_model("told")):
        expected = model.transform([{"c": "2021-04-03"}, {"c": datetime.date(2021, 2, 1)}])
        assert_array_equal(model.transform(ml.read_dataset(name, like=model)), expected)
    with pytest.raises(ValueError, match="swapped"):
        proven.predict([{"c": "03.04.2021"}])
    with pytest.raises(ValueError, match=r"line 3, column 'c': 'soon' is no clear date"):
        ml.read_dataset(column(["2021-01-02", "soon", "2021-01-03"]))


@pytest.mark.filterwarnings("ignore:tune does no better")
@pytest.mark.parametrize("name", ["ticket_no", "OrderNumber", "id"])
def test_ids_are_set_aside_and_named(name, cli):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({name: np.cumsum(rng.integers(1, 9, 90)), "x": rng.normal(size=90)})
    y = np.repeat(["a", "b", "c"], 30)
    with pytest.warns(UserWarning, match=f"'{name}' set aside"):
        result = ml.tune(frame, y)
    assert result.score < 0.6
    assert result.model.transform(frame).shape == (90, 1)
    assert MulticlassSVC().fit(frame, y).model_.transform(frame).shape == (90, 2)
    frame.assign(**{"class": y}).to_csv("t.csv", index=False)
    assert f"set aside as id ({name})" in cli("train", "t.csv", "model")
    cli("predict", "t.csv", "model", "out.csv")
    assert_array_equal(pd.read_csv("out.csv")[name], frame[name])


def test_what_lies_beside_a_file_and_what_its_suffix_says():
    write("orders.xml", "<orders/>")
    assert len(ml.read_dataset(column([1.5, 2], name="orders.csv"))) == 2
    assert values(write("t.tsv", "price, net\tkind\n1,5\ta\n2,5\tb\n"), labels=-1) == [1.5, 2.5]


def workbook(rows=20):
    book = openpyxl.Workbook()
    book.active.append(["x", "t"])
    for at in range(rows):
        book.active.append([at + 0.5, "bug"])
    return book, book.active


def test_workbooks_as_people_keep_them():
    book, sheet = workbook()
    sheet["B2"], sheet["B5"] = "ui", "bug_x000D_"
    sheet.merge_cells("B2:B4")
    sheet["B1000"].font = sheet["Z1048576"].font = Font(bold=True)
    book.create_sheet("notes", 0).sheet_state = "hidden"
    book.active = 1
    book.save("t.xlsm")
    assert contents("t.xlsm", tags="t")[1] == [{"ui"}] * 3 + [{"bug"}] * 17
    assert len(ml.read_dataset("t.xlsm", like=ml.read_dataset("t.xlsm", tags="t"))) == 20


@pytest.mark.filterwarnings("ignore:File contains an invalid")
def test_workbooks_that_cannot_be_read():
    book, sheet = workbook()
    sheet["B3"] = '=LOWER("UI")'
    book.save("t.xlsx")
    with pytest.raises(ValueError, match="cell B3 holds a formula"):
        ml.read_dataset("t.xlsx", tags="t")
    with zipfile.ZipFile("t.xlsx") as usual, zipfile.ZipFile("strict.xlsx", "w") as strict:
        for part in usual.namelist():
            old = b"schemas.openxmlformats.org/officeDocument/2006"
            strict.writestr(
                part, usual.read(part).replace(old, b"purl.oclc.org/ooxml/officeDocument")
            )
    with pytest.raises(ValueError, match="Strict"):
        ml.read_dataset("strict.xlsx", tags="t")


def test_parquet_in_its_forms():
    table = pa.table({"c": ["café au lait", "tea"], "class": ["a", "b"]})
    expected = ml.read_dataset(table, text="c")
    odd = table.set_column(0, "c", table["c"].cast(pa.binary()))
    odd = odd.append_column("fine", pa.array([1, 2], pa.timestamp("ns")))
    odd = odd.append_column("far", pa.array([2**38, 0], pa.timestamp("s")))
    Path("folder").mkdir()
    for name in ("folder/part-0.parquet", "t.parquet.gzip"):
        pq.write_table(odd, name, compression="gzip")
    for name in ("folder", "t.parquet.gzip"):
        for options in ({"like": expected}, {"text": "c", "ignore": ["fine", "far"]}):
            assert_array_equal(dense(ml.read_dataset(name, **options).X), dense(expected.X))


def test_embeddings_that_were_cut_short():
    with pytest.raises(ValueError, match="cut short"):
        ml.read_dataset(column(list(np.random.default_rng(0).random((4, 2000)))))


@pytest.mark.parametrize("suffix", ["csv", "tsv", "parquet", "jsonl"])
def test_the_table_of_predictions(suffix, cli):
    write("t.csv", "id,x,class\n+49 30 1,1.5,Müller\n007,-2,b\n")
    cli("train", "-c", 99, "t.csv", "model")
    assert not Path("model.range").exists()
    cli("predict", "t.csv", "model", name := f"p.{suffix}")
    if is_spreadsheet := suffix in ("csv", "tsv"):
        assert Path(name).read_bytes().startswith(b"\xef\xbb\xbfid")
        table = pd.read_csv(name, sep="," if suffix == "csv" else "\t", dtype={"id": str})
    else:
        table = (polars().read_parquet if suffix == "parquet" else polars().read_ndjson)(
            name
        ).to_pandas()
    assert list(table) == ["id", "predicted", "Müller", "b"]
    assert table["id"].tolist() == ["'" * is_spreadsheet + "+49 30 1", "007"]
    assert table["predicted"].tolist() == ["Müller", "b"]
    assert_allclose(table.iloc[:, 2:], ml.load_model("model").margins(pd.read_csv("t.csv")))


def test_selecting_columns_of_which_one_is_categorical():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"noise": rng.normal(size=80), "c": rng.choice(list("pqrs"), 80)})

    def shares(fitted):
        return np.array(list(map(fitted.model_.importances().get, fitted.feature_names_in_)))

    selector = SelectFromModel(MulticlassSVC(kernel="linear"), importance_getter=shares)
    assert selector.fit(frame, frame["c"] > "q").get_feature_names_out().tolist() == ["c"]
