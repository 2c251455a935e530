"""Workbooks, Parquet folders and CSV files, as other programs write them."""

from datetime import datetime
from pathlib import Path

import dask.dataframe as dd
import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import parquet
from support import polars

import libsvm_ml as ml
from libsvm_ml._data.dataset import origin_of


def classes_of(data):
    return [data.labels[at] for at in data.Y.argmax(axis=1)]


def feature_names(data):
    return origin_of(data).encoding.feature_names()


def write_workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)


LEGEND = [["column", "meaning"], ["width", "in cm"], ["height", "in cm"], ["kind", "the class"]]
ROWS = [["width", "height", "kind"], *([at % 5, at % 7, "ab"[at % 2]] for at in range(20))]


def test_the_sheet_with_the_labels_or_the_models_columns_is_read(cli):
    write_workbook("book.xlsx", Legend=LEGEND, Data=ROWS)
    data = ml.read_dataset("book.xlsx", labels="kind")
    assert data.X.tolist() == [row[:2] for row in ROWS[1:]]
    ml.train(data).save("m")
    write_workbook("new.xlsx", Legend=LEGEND, New=[row[:2] for row in ROWS[:4]])
    cli("predict", "new.xlsx", "m", "out.csv")
    assert len(pd.read_csv("out.csv")) == 3


def test_an_open_choice_of_sheets_lists_their_names(cli):
    write_workbook("book.xlsx", Spring=ROWS, Autumn=ROWS[:11])
    error = cli("describe", "--labels", "sort", "book.xlsx", fails=True)
    assert all(word in error for word in ("Spring", "Autumn", "--sheet"))
    with pytest.warns(UserWarning, match="'Spring', 'Autumn' all have these columns"):
        assert len(ml.read_dataset("book.xlsx", labels="kind")) == 20
    assert len(ml.read_dataset("book.xlsx", labels="kind", sheet="Autumn")) == 10
    error = cli("describe", "--labels", "kind", "--sheet", "Winter", "book.xlsx", fails=True)
    assert all(word in error for word in ("Winter", "Spring", "Autumn"))


def test_a_cell_that_looks_like_an_escape_is_read_as_pandas_reads_it():
    frame = pd.DataFrame({"x": [1, 2, 3, 4], "y": ["banner_x1080_v2", "plain"] * 2})
    frame.to_excel("book.xlsx", index=False)
    assert classes_of(ml.read_dataset("book.xlsx", labels="y")) == list(
        pd.read_excel("book.xlsx").y
    )


def random_rows(rng, count=120):
    return pd.DataFrame(
        {
            "x": rng.normal(size=count).round(3),
            "shop": rng.choice(["north", "south", "far west"], count),
            "day": rng.choice(pd.date_range("2021-01-01", periods=25).date, count),
            "size": rng.integers(1, 4, count),
            "y": rng.choice(["01", "02"], count),
        }
    )


def write_folder(writer, frame, key):
    keys = None if key is None else [key]
    if writer == "dask":
        dd.from_pandas(frame, npartitions=12).to_parquet("folder", partition_on=keys)
    elif key is None:
        Path("folder").mkdir()
        for number, start in enumerate(range(0, len(frame), 10)):
            part, path = frame[start : start + 10], f"folder/part-{number}.parquet"
            if writer == "pandas":
                part.to_parquet(path)
            elif writer == "polars":
                polars().from_pandas(part).write_parquet(path)
            else:
                parquet.write_table(pa.table(part.reset_index(drop=True)), path)
    elif writer == "pandas":
        frame.to_parquet("folder", partition_cols=keys)
    elif writer == "polars":
        polars().from_pandas(frame).write_parquet("folder", partition_by=key)
    else:
        parquet.write_to_dataset(pa.table(frame), "folder", partition_cols=keys)


@pytest.mark.parametrize("writer", ["pandas", "polars", "arrow", "dask"])
@pytest.mark.parametrize(("seed", "key"), list(enumerate([None, "shop", "day", "size", "y"])))
def test_a_folder_gives_the_dataset_of_one_file(writer, seed, key):
    frame = random_rows(np.random.default_rng(seed))
    frame.to_parquet("one.parquet")
    write_folder(writer, frame, key)
    one, folder = (ml.read_dataset(path, labels="y") for path in ("one.parquet", "folder"))
    assert folder.labels == one.labels == ("01", "02")
    assert sorted(feature_names(folder)) == sorted(feature_names(one))
    columns = [feature_names(folder).index(name) for name in feature_names(one)]
    expected, found = np.hstack([one.X, one.Y]), np.hstack([folder.X[:, columns], folder.Y])
    if key is not None:
        expected, found = (np.array(sorted(rows.tolist())) for rows in (expected, found))
    np.testing.assert_allclose(found, expected)


def test_a_null_key_is_a_gap():
    frame = pd.DataFrame({"size": [1.0, None, 3.0, 3.0], "x": [1, 2, 3, 5], "y": list("abab")})
    polars().from_pandas(frame).write_parquet("folder", partition_by="size")
    data = ml.read_dataset("folder", labels="y")
    sizes = data.X[:, feature_names(data).index("size")]
    assert sorted(sizes) == pytest.approx([1, 7 / 3, 3, 3])


@pytest.mark.parametrize(
    ("first", "expected"), [({}, 2.0), ({"z": [None, None]}, 2.0), ({"z": [4, 4]}, 4.0)]
)
def test_the_files_of_a_folder_share_one_schema(first, expected):
    Path("folder").mkdir()
    parquet.write_table(pa.table({"x": [1, 3], **first, "y": ["a", "b"]}), "folder/0.parquet")
    later = {"x": [2, 0], "z": [1.5, 2.5], "y": ["a", "b"]}
    parquet.write_table(pa.table(later), "folder/1.parquet")
    data = ml.read_dataset("folder", labels="y")
    assert data.X[:, feature_names(data).index("z")].tolist() == [expected, expected, 1.5, 2.5]


def test_int96_timestamps_reach_the_year_9999():
    days = [datetime(2020, 1, 1), datetime(9999, 12, 31), datetime(2021, 1, 1)]
    table = pa.table({"until": days, "y": ["a", "b", "a"]})
    parquet.write_table(table, "old.parquet", use_deprecated_int96_timestamps=True)
    parquet.write_table(table, "new.parquet")
    old, new = (ml.read_dataset(f"{name}.parquet", labels="y") for name in ("old", "new"))
    assert old.X[:, 0].argmax() == 1
    assert old.X.tolist() == new.X.tolist()


def test_arrow_types_of_polars_and_a_full_dictionary_are_read():
    frame = polars().DataFrame({"shop": ["n", "s", "n"], "tags": [["a"], ["a", "b"], []]})
    data = ml.read_dataset(pa.table(frame), tags="tags")
    assert data.Y.tolist() == [[True, False], [True, True], [False, False]]
    codes = pa.array([*range(128), None] * 3, pa.int8())
    shops = pa.DictionaryArray.from_arrays(codes, [f"shop {at}" for at in range(128)])
    table = pa.table({"shop": shops, "y": ["a", "b", "c"] * 129})
    assert ml.read_dataset(table, labels="y").X.shape == (387, 129)


def test_a_repeated_header_is_passed_over_in_any_script():
    Path("t.csv").write_text("Größe,y\n1,a\n2,b\nGröße,y\n1,a\n", encoding="utf-8")
    assert classes_of(ml.read_dataset("t.csv", labels="y")) == ["a", "b", "a"]


def test_headers_that_differ_by_a_space_are_two_columns():
    Path("t.csv").write_text("q,q ,y\n1,5,a\n2,3,b\n1,4,a\n")
    assert ml.read_dataset("t.csv", labels="y").X.tolist() == [[1, 5], [2, 3], [1, 4]]


def test_a_short_row_is_reported_at_its_own_line():
    Path("t.csv").write_text("c,x,y\n" + "a,1,a\n" * 400 + "a,1\n")
    with pytest.raises(ValueError, match=r"line 402\b"):
        ml.read_dataset("t.csv", labels="y")


def test_each_error_names_its_cause(cli):
    write_workbook("book.csv", Data=ROWS)
    assert "workbook" in cli("describe", "--labels", "kind", "book.csv", fails=True)
    Path("zero.csv").write_text("x,note,y\n1,a\0b,a\n2,c,b\n")
    assert "NUL" in cli("describe", "--labels", "y", "zero.csv", fails=True)
    Path("t.csv").write_text("d,y\n01/02/2021 10:30,a\n03/02/2021 11:30,b\n")
    flags = "--labels", "y", "--date", "d=%d/%m/%Y %H:%m"
    assert "%m" in cli("describe", *flags, "t.csv", fails=True)


def test_blank_classes_are_counted_in_rows():
    y = ["a", "b"] * 120
    y[:7] = [None] * 7
    pd.DataFrame({"x": np.arange(240) % 11, "y": y}).to_csv("t.csv", index=False)
    with pytest.warns(UserWarning, match="7 of 240 rows"):
        ml.read_dataset("t.csv", labels="y")
