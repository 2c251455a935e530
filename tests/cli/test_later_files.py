"""Files to predict whose columns have changed, or that lie in unusual places."""

import decimal
import json
import os
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal
from pyarrow import parquet
from support import read_text, windows_lacks, write

import libsvm_ml as ml
from libsvm_ml._data.readers import records


def table(rows=40):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"x": rng.normal(size=rows), "shop": rng.choice(list("abc"), rows)})
    return frame.assign(**{"class": np.where(frame.x > 0, "p", "q")})


@pytest.mark.parametrize("cell", ["", "#REF!"])
@pytest.mark.parametrize("column", ["x", "shop"])
def test_a_column_that_has_gone_empty_is_named_unless_it_had_gaps(column, cell):
    later = table().assign(**{column: cell})
    with pytest.warns(UserWarning, match=f"gaps fill 100% of column '{column}'"):
        ml.train(ml.read_dataset(table())).predict(later)
    gappy = table().assign(**{column: table()[column].where(np.arange(40) > 9)})
    assert len(ml.train(ml.read_dataset(gappy)).predict(later)) == 40


def test_a_column_that_was_empty_is_passed_over():
    table().assign(remark="").to_csv("old.csv", index=False)
    table().assign(remark="checked").to_csv("new.csv", index=False)
    model = ml.train(ml.read_dataset("old.csv"))
    assert_array_equal(
        *(model.margins(ml.read_dataset(f, like=model)) for f in ("old.csv", "new.csv"))
    )


@windows_lacks("symbolic links for every user")
def test_a_parquet_folder_of_links_keeps_its_partitions():
    table().to_parquet("plain", partition_cols=["shop"])
    for path in Path("plain").glob("*/*"):
        link = Path("links", *path.parts[1:])
        link.parent.mkdir(parents=True)
        link.symlink_to(path.resolve())
    assert_array_equal(ml.read_dataset("links").X, ml.read_dataset("plain").X)


def test_the_year_one():
    write("t.csv", "day,class\n0001-01-01,p\n2020-03-04,q\n2020-05-06,q\n")
    assert "0001-01-01 to 2020-05-06" in ml.read_dataset("t.csv").describe()


def test_kept_columns_of_unusual_types(cli):
    table().to_csv("t.csv", index=False)
    cli("train", "t.csv", "m")
    odd = {
        "price": pa.array([decimal.Decimal("1234567.5")], pa.decimal128(38, 9)),
        "list": pa.array([[1.5, np.nan]]),
        "raw": pa.array([b"abc"]),
        "end": pa.array([3_000_000], pa.int32()).cast(pa.date32()),
    }
    parquet.write_table(pa.table({"x": [0.5], "shop": ["a"], **odd}), "new.parquet")
    cli("predict", "--keep", "price", "new.parquet", "m", "out.xlsx")
    assert openpyxl.load_workbook("out.xlsx").active["A2"].value == 1234567.5
    cli("predict", "--keep", "list", "--keep", "raw", "new.parquet", "m", "out.jsonl")
    row = json.loads(read_text("out.jsonl"))
    assert (row["list"], row["raw"]) == ([1.5, None], "abc")
    assert "'end' has a date outside" in cli(
        "predict", "--keep", "end", "new.parquet", "m", "out.jsonl", fails=True
    )


def test_json_lines_have_the_limit_on_lines(monkeypatch):
    monkeypatch.setattr(records, "MAX_LINE_LENGTH", 40)
    lines = '{"x": 1, "class": "p"}\n{"x": 2, "class": "q"}\n'
    assert len(ml.read_dataset(write("t.jsonl", lines * 3))) == 6
    with pytest.raises(ValueError, match="line 3: longer than"):
        ml.read_dataset(write("t.jsonl", lines + json.dumps({"x": "a" * 50})))


def test_a_drive_that_numbers_no_file(cli, monkeypatch):
    table().to_csv("t.csv", index=False)
    cli("train", "t.csv", "m")
    write("out.txt", "old")
    real = Path.stat

    def unnumbered(path, **options):
        mode, _, *others = real(path, **options)
        return os.stat_result((mode, 0, *others))

    monkeypatch.setattr(Path, "stat", unnumbered)
    cli("predict", "t.csv", "m", "out.txt")
    assert len(read_text("out.txt").splitlines()) == 40
    assert "also an input" in cli("predict", "t.csv", "m", "t.csv", fails=True)
