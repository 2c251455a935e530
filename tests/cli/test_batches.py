"""`predict` gives the same output, warnings and errors at any size of batch."""

import json
import re
import zipfile
from datetime import date, datetime
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import parquet

import libsvm_ml as ml
from libsvm_ml._core.kernels.functions import RBF
from libsvm_ml.cli import main


def orders(count, rng):
    days = pd.date_range("2021-01-01", periods=300, freq="25h")
    return pd.DataFrame(
        {
            "price": rng.uniform(0, 9, count).round(2).astype(str),
            "weight": [f"{each} kg" for each in rng.integers(1, 30, count)],
            "q1": rng.integers(1, 6, count).astype(str),
            "q2": rng.integers(1, 6, count).astype(str),
            "day": rng.choice(days.strftime("%d/%m/%Y %H:%M"), count),
            "shop": rng.choice(["north", "south", "east"], count),
            "extras": rng.choice(["box;card", "box", "wrap;box", "card", "wrap;card"], count),
            "class": rng.choice(["a", "b", "c"], count),
        }
    )


@pytest.fixture
def model():
    orders(120, np.random.default_rng(0)).to_csv("train.csv", index=False)
    model = ml.train(ml.read_dataset("train.csv", numeric=["q1", "q2"]), probability=True)
    model.save("m")
    return model


@pytest.fixture
def outcomes(capsys):
    """Predict at several sizes of batch, and give the distinct outcomes."""

    def run(path, output="out.csv"):
        found = set()
        for budget in (0.02, 0.3, 1000):
            Path(output).unlink(missing_ok=True)
            status = main(["predict", "--memory-mb", str(budget), path, "m", output])
            written = Path(output).read_text(encoding="utf-8") if status == 0 else None
            found.add((written, *capsys.readouterr()))
        return found

    return run


HARMLESS = {
    "price": ["$4.5", "", "1.250"],
    "q1": ["none", "n.a."],
    "q2": ["many", "3 days"],
    "shop": ["West", "west", "NORTH", "up", "None"],
    "extras": ["Bow;box", "bow", "box|card"],
    "class": ["", "d"],
}
HARMFUL = {
    "price": ["€4.5", "35K", "dear", "2,5"],
    "weight": ["12", "3 lb"],
    "day": ["31/31/2021 10:00", "13/02/2021 10:00 EST", "02/13/2021 10:00"],
}


@pytest.mark.usefixtures("model")
@pytest.mark.filterwarnings("always")
@pytest.mark.parametrize("seed", range(24))
def test_any_faults_give_one_outcome(outcomes, seed):
    rng = np.random.default_rng(seed)
    frame = orders(260, rng)
    for spoilers, count in ((HARMLESS, 25), (HARMFUL, seed % 2 * rng.integers(1, 4))):
        for name in rng.choice(list(spoilers), count):
            frame.loc[rng.integers(len(frame)), name] = rng.choice(spoilers[name])
    path = ("n.csv", "n.jsonl", "n.parquet")[seed % 3]
    frame.to_csv("n.csv", index=False)
    frame.to_json("n.jsonl", orient="records", lines=True)
    frame.to_parquet("n.parquet", row_group_size=50)
    found = outcomes(path)
    assert len(found) == 1, "\n".join(errors for _, _, errors in found)


@pytest.mark.usefixtures("model")
@pytest.mark.filterwarnings("always")
def test_each_warning_comes_once_with_the_count_of_the_whole_file(outcomes):
    frame = orders(400, np.random.default_rng(1))
    frame.loc[[3, 250, 399], "q1"] = "none"
    frame.loc[[390, 391], "q2"] = "many"
    frame.loc[[5, 300], "shop"] = "west", "up"
    frame.loc[340:, "class"] = ""
    frame.to_csv("n.csv", index=False)
    ((_, _, warnings),) = outcomes("n.csv")
    assert [line.partition("warning: ")[2] for line in warnings.splitlines()] == [
        "2 cell(s) of column 'q2' are no numbers, and so gaps",
        "3 cell(s) of column 'q1' are no numbers, and so gaps",
        "n.csv: 2 unseen value(s) count as none of the known: 'up' in 'shop', 'west' in 'shop'",
        "n.csv: the labels of 60 of 400 rows are unknown, and are left out",
    ]


@pytest.mark.usefixtures("model")
def test_dollars_early_and_euros_late_are_refused(outcomes):
    frame = orders(400, np.random.default_rng(1))
    frame["price"] = np.where(np.arange(400) < 300, "$", "€") + frame["price"]
    frame.to_csv("n.csv", index=False)
    ((written, _, error),) = outcomes("n.csv")
    assert written is None
    assert "line 302" in error


@pytest.mark.parametrize("flags", [["--ranking"], ["--decision-values"], ["--ranking", "-b", "1"]])
@pytest.mark.parametrize("output", ["out.txt", "out.csv"])
def test_each_kernel_value_is_computed_once(cli, model, monkeypatch, flags, output):
    between, rows = RBF.between, []
    monkeypatch.setattr(RBF, "between", lambda k, a, b: rows.append(len(b)) or between(k, a, b))
    orders(3000, np.random.default_rng(1)).to_csv("n.csv", index=False)
    cli("predict", *flags, "n.csv", "m", output)
    assert sum(rows) == 3000


def test_no_rows_give_no_predictions(cli, model):
    nothing = orders(0, np.random.default_rng(0)).drop(columns="class")
    assert model.predict(nothing).shape == (0,)
    assert model.predict_proba(nothing).shape == (0, 3)
    nothing.to_csv("n.csv", index=False)
    nothing.to_parquet("n.parquet")
    nothing.to_excel("n.xlsx", index=False)
    for path in ("n.csv", "n.parquet", "n.xlsx"):
        for output in ("out.csv", "out.parquet", "out.txt"):
            cli("predict", path, "m", output)
        assert Path("out.csv").read_text() == "predicted,a,b,c\n"
        assert parquet.read_table("out.parquet").schema.types == [pa.string(), *[pa.float64()] * 3]
        assert Path("out.txt").read_text() == ""


@pytest.fixture
def simple():
    ml.train(pd.DataFrame({"x": [0.0, 1.5, 0.2, 1.1]}), list("abab")).save("m")


COPIED = {
    "n": [1, None, 3],
    "long": [10**17 + 1, 10**17 + 2, 10**17 + 3],
    "code": ["007", "12", "13"],
    "price": [2, 12.5, None],
    "day": [None, date(2021, 3, 4), date(2021, 3, 5)],
}


@pytest.mark.usefixtures("simple")
@pytest.mark.parametrize("source", ["n.parquet", "n.csv"])
@pytest.mark.parametrize("budget", [0.001, 1000])
def test_copied_columns_keep_their_types(cli, source, budget):
    table = pa.table({"x": [0.1, 1.2, 0.3]} | COPIED)
    parquet.write_table(table, "n.parquet", row_group_size=1)
    pd.DataFrame(table.to_pydict(), dtype=object).to_csv("n.csv", index=False)
    keep = [f"--keep={name}" for name in COPIED]
    for output in ("out.parquet", "out.jsonl", "out.xlsx"):
        cli("predict", "--memory-mb", budget, *keep, source, "m", output)
    assert parquet.read_table("out.parquet").select(list(COPIED)).equals(table.drop_columns("x"))
    second = json.loads(Path("out.jsonl").read_text().splitlines()[1])
    assert [second[name] for name in COPIED] == [None, 10**17 + 2, "12", 12.5, "2021-03-04"]
    rows = list(openpyxl.load_workbook("out.xlsx").active.values)
    assert rows[1][:5] == (1, str(10**17 + 1), "007", 2, None)
    assert rows[2][:5] == (None, str(10**17 + 2), "12", 12.5, datetime(2021, 3, 4))


@pytest.mark.usefixtures("simple")
def test_a_workbook_holds_any_text_as_excel_reads_it(cli):
    notes = ["a\uffffb", "_x0041_", "bell\x07", "_x005F_"]
    pd.DataFrame({"x": 0.5, "note": notes}).to_parquet("n.parquet")
    cli("predict", "--keep", "note", "n.parquet", "m", "out.xlsx")
    with zipfile.ZipFile("out.xlsx") as book:
        parts = [ElementTree.fromstring(book.read(name)) for name in book.namelist()]
    texts = [each.text for part in parts for each in part.iter() if each.tag.endswith("}t")]
    unescaped = [re.sub("_x(....)_", lambda match: chr(int(match[1], 16)), each) for each in texts]
    assert [text for text in unescaped if text in notes] == notes


@pytest.mark.usefixtures("simple")
def test_what_no_workbook_holds_is_refused(cli):
    pd.DataFrame({"x": [0.5], "note": ["\x07" * 5000]}).to_parquet("n.parquet")
    assert "32,767" in cli("predict", "--keep", "note", "n.parquet", "m", "out.xlsx", fails=True)
    assert "compressed already" in cli("predict", "n.parquet", "m", "out.xlsx.gz", fails=True)
