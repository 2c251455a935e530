"""The command `predict`: its batches, and the tables that it writes."""

import json
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest

import libsvm_ml as ml

WORDS = ["late", "parcel", "refund", "broken", "thanks", "invoice", "login", "slow", "again"]
BUDGETS = (0.01, 0.07, 1000)


def tickets(count, seed):
    rng = np.random.default_rng(seed)
    notes = [
        " ".join(rng.choice(WORDS, 7)) + rng.choice(["", '\n"sent", twice']) for _ in range(count)
    ]
    frame = pd.DataFrame(
        {
            "price": rng.uniform(0, 9, count).round(rng.integers(1, 3)),
            "day": rng.choice(pd.date_range("2021-01-01", periods=90).strftime("%d/%m/%Y"), count),
            "shop": rng.choice(["north", "south", None], count),
            "note": notes,
        }
    )
    flags = zip(frame.price > 4, frame.note.str.contains("refund"), strict=True)
    frame["tags"] = [",".join(["dear"] * dear + ["money"] * money) for dear, money in flags]
    return frame


def write(frame, path):
    if path.endswith(".parquet"):
        frame.to_parquet(path, row_group_size=70)
    elif path.endswith(".jsonl"):
        frame.to_json(path, orient="records", lines=True)
    else:
        frame.to_csv(path, sep="\t" if path.endswith(".tsv") else ";", decimal=",", index=False)


@pytest.fixture
def tagger():
    write(tickets(200, 100), "train.csv")
    model = ml.train(ml.read_dataset("train.csv", tags="tags", text="note"))
    model.save("m")
    return model


@pytest.mark.parametrize(
    ("seed", "path"), list(enumerate(["n.csv", "n.csv", "n.tsv", "n.parquet", "n.jsonl"]))
)
def test_the_size_of_the_batches_changes_no_byte(cli, tagger, seed, path):
    frame = tickets(150, seed).drop(columns="tags")
    frame.loc[np.random.default_rng(seed).choice(150, 6)] = None
    write(frame, path)
    outputs = set()
    for budget in BUDGETS:
        cli("predict", "--memory-mb", budget, "--keep", "note", path, "m", "out.csv")
        outputs.add(Path("out.csv").read_bytes())
    assert len(outputs) == 1
    table, whole = pd.read_csv("out.csv"), ml.read_dataset(path, like=tagger)
    np.testing.assert_allclose(table[["dear", "money"]], tagger.margins(whole), atol=1e-8)
    assert table.note.fillna("").tolist() == frame.note.fillna("").tolist()


def test_libsvm_text_is_the_same_in_any_batches(cli):
    X = np.random.default_rng(0).normal(size=(200, 3)).round(3)
    Path("d.svm").write_text("".join(f"{int(a > b)} 1:{a} 2:{b} 3:{c}\n" for a, b, c in X))
    cli("train", "d.svm", "m")
    results = {
        (cli("predict", "--memory-mb", budget, "d.svm", "m", "out"), Path("out").read_text())
        for budget in BUDGETS
    }
    assert len(results) == 1


@pytest.mark.usefixtures("tagger")
def test_a_late_bad_row_is_named_and_the_old_output_stays(cli):
    good = "1,5;03/02/2021;north;late parcel\n"
    Path("n.csv").write_text("price;day;shop;note\n" + good * 500 + good.replace("1,5", "dear"))
    Path("out.csv").write_text("earlier")
    assert "line 502" in cli("predict", "--memory-mb", 0.05, "n.csv", "m", "out.csv", fails=True)
    assert Path("out.csv").read_text() == "earlier"


def test_json_and_parquet_hold_lists_and_a_tagger_reports_its_f1(cli, tagger):
    data = ml.read_dataset("train.csv", like=tagger)
    expected = list(map(sorted, tagger.predict(data, names=True)))
    report = cli("predict", "train.csv", "m", "out.jsonl")
    assert f"Micro-F1 = {ml.evaluate(tagger, data)['micro_f1']:.4f}" in report
    lines = Path("out.jsonl").read_text().splitlines()
    assert [json.loads(line)["predicted"] for line in lines] == expected
    cli("predict", "train.csv", "m", "out.parquet")
    assert [list(row) for row in pd.read_parquet("out.parquet").predicted] == expected


@pytest.mark.usefixtures("tagger")
def test_a_workbook_holds_the_same_table_and_text_stays_text(cli):
    frame = tickets(4, 0).assign(note=["=1+1", "007", "#N/A", "late parcel"])
    write(frame, "n.csv")
    for output in ("out.xlsx", "out.csv"):
        cli("predict", "--keep", "note", "n.csv", "m", output)
    cells = next(openpyxl.load_workbook("out.xlsx").active.iter_cols())
    assert [(cell.value, cell.data_type) for cell in cells[1:]] == [
        (note, "s") for note in frame.note
    ]
    pd.testing.assert_frame_equal(
        pd.read_excel("out.xlsx").iloc[:, 1:], pd.read_csv("out.csv").iloc[:, 1:]
    )


def test_too_many_rows_for_a_workbook_are_refused_before_any_is_predicted(cli):
    ml.train(pd.DataFrame({"x": [0.0, 1.5, 0.2, 1.1]}), list("abab")).save("m")
    pd.DataFrame({"x": np.full(2**20, "no number")}).to_parquet("n.parquet")
    assert "1,048,575 rows" in cli("predict", "n.parquet", "m", "out.xlsx", fails=True)


@pytest.mark.filterwarnings("default:columns .*(set aside|taken for text)")
@pytest.mark.usefixtures("tagger")
def test_explain_and_suspects_keep_columns_too(cli):
    shops = tickets(200, 100).shop.fillna("").tolist()
    cli("explain", "--keep", "shop", "train.csv", "m", "why.csv")
    cli("suspects", "--keep", "shop", "--tags", "tags", "train.csv", "odd.csv")
    for path in ("why.csv", "odd.csv"):
        table = pd.read_csv(path, keep_default_na=False)
        assert table.shop.tolist() == [shops[row] for row in table.row]
    assert "'stall'" in cli("predict", "--keep", "stall", "train.csv", "m", "o.csv", fails=True)


def test_a_lone_sign_is_no_formula(cli):
    Path("t.csv").write_text("x,y\n0.5,+\n0.1,+\n5.5,-\n6.5,-\n")
    cli("train", "--labels", "y", "t.csv", "m")
    cli("predict", "t.csv", "m", "out.txt")
    assert Path("out.txt").read_text().split() == ["+", "+", "-", "-"]
    assert "'" not in cli("evaluate", "t.csv", "m")
