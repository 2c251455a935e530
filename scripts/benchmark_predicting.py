"""Prediction from one row to millions, and the drop-in beside upstream.

    python scripts/benchmark_predicting.py [files] [dropin] [service] [--sets rows,texts]

To compare `files` with another release, run it with that release's checkout on PYTHONPATH.
"""

import contextlib
import io
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from libsvm import svmutil as upstream
from public_data import documents, folder, is_tiny, print_table, run_parts
from sklearn.datasets import load_digits, load_iris
from timing import apart, best_time, timed

import libsvm_ml as ml
from libsvm_ml import svmutil
from libsvm_ml.cli import main


def orders(count):
    """Make a table of five numbers and two columns of 30 categories each, with its classes."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(count, 5)).round(3), columns=list("abcde"))
    for name in ("shop", "item"):
        frame[name] = rng.choice([f"{name}{at}" for at in range(30)], count)
    return frame, np.where(frame.a + frame.b * frame.c > 0, "yes", "no")


def questions(count):
    """Draw from cooking's questions, each made distinct by a number, with one of their tags."""
    texts, tags = next(documents("cooking"))
    drawn = np.random.default_rng(0).integers(len(texts), size=count)
    frame = pd.DataFrame({"text": [f"{texts[at].strip()} {row}" for row, at in enumerate(drawn)]})
    return frame, np.array([min(tags[at]) == min(tags[0]) for at in drawn])


def predict_file(*paths):
    return timed(main, ["predict", "-q", *paths])[1]


def write_rows(path, make, count):
    """Write so many rows. A Parquet file gets one row group, which is hardest to read in parts."""
    if path.endswith(".parquet"):
        make(count)[0].to_parquet(path, row_group_size=count)
        return
    frame = make(min(count, 250_000))[0]
    header, body = "", frame.to_json(orient="records", lines=True)
    if path.endswith(".csv"):
        header, body = frame.to_csv(index=False).split("\n", 1)
        header += "\n"
    Path(path).write_text(header + body * (count // len(frame)), encoding="utf-8")


def files(names):
    cases = {
        "rows": (orders, 500_000, "csv"),
        "many-rows": (orders, 5_000_000, "csv"),
        "parquet": (orders, 500_000, "parquet"),
        "large-parquet": (orders, 3_000_000, "parquet"),
        "jsonl": (orders, 250_000, "jsonl"),
        "large-jsonl": (orders, 1_500_000, "jsonl"),
        "few-texts": (questions, 50_000, "csv"),
        "texts": (questions, 200_000, "csv"),
    }

    def row(name, scratch):
        make, count, form = cases[name]
        count = 100 if is_tiny() else count
        data, model, output = (f"{scratch}/{each}" for each in (f"in.{form}", "model", "out.csv"))
        ml.train(*make(min(count, 1000))).save(model)
        write_rows(data, make, count)
        seconds, peak = apart(predict_file, data, model, output)
        size = Path(data).stat().st_size / 2**20
        each = f"{seconds / count * 1e6:.1f} µs"
        return name, f"{count:,}", f"{size:.0f} MB", f"{seconds:.1f} s", each, f"{peak:.0f} MB"

    with tempfile.TemporaryDirectory() as scratch:
        rows = (row(name, scratch) for name in names or cases)
        print_table(["case", "rows", "file", "predict", "for each row", "peak"], rows)


def time_of_a_call(call):
    repeats = 1 if is_tiny() else max(1, int(0.1 / timed(call)[1]))
    return best_time(lambda: [call() for _ in range(repeats)], patience=2) / repeats


def dropin_times(module, y, x):
    model = module.svm_train(y, x, "-q")
    calls = [
        partial(module.svm_train, y, x, "-q"),
        partial(module.svm_train, y, x, "-q -v 5"),
        *(partial(module.svm_predict, y[:rows], x[:rows], model, "-q") for rows in (1, 20, None)),
    ]
    with contextlib.redirect_stdout(io.StringIO()):
        return np.array([time_of_a_call(call) for call in calls])


def dropin(_):
    """Divide our time by upstream's, on lists of dicts as `svm_read_problem` gives them."""

    def as_dicts(X, y):
        return y.tolist(), [{j: v for j, v in enumerate(row, 1) if v} for row in X.tolist()]

    digits, letters = (
        load_digits(),
        upstream.svm_read_problem(str(folder() / "uci/letter_train.svm")),
    )
    cases = [("iris", *as_dicts(*load_iris(return_X_y=True)))]
    for rows in (60,) if is_tiny() else (200, 500, 1797):
        cases.append(("digits", *as_dicts(digits.data[:rows] / 16, digits.target[:rows])))
    for rows in (300, 1000, 5000):
        cases.append(("letter", letters[0][:rows], letters[1][:rows]))

    def row(name, y, x):
        ratios = dropin_times(svmutil, y, x) / dropin_times(upstream, y, x)
        return name, len(y), *(f"{ratio:.2f}" for ratio in ratios)

    header = ["set", "rows", "svm_train", "-v 5", "predict 1 row", "20 rows", "all rows"]
    print_table(header, (row(*case) for case in cases))


def service(_):
    """Time one call of `predict` with one record, for a model of 1,000 rows."""

    def row(name, make):
        frame, y = make(100 if is_tiny() else 1000)
        model, record = ml.train(frame, y), frame.iloc[0].to_dict()
        model.predict(record)
        return name, f"{time_of_a_call(partial(model.predict, record)) * 1e3:.1f} ms"

    print_table(["record", "one call"], [row("7 columns", orders), row("a question", questions)])


if __name__ == "__main__":
    run_parts(__doc__, [files, dropin, service])
