"""What a model of 1,000 vectors loses and saves, beside the whole model and LightGBM.

    python scripts/benchmark_compact.py [--sets delays,letter]

The whole model is that of `tune`. Stock `svm-predict` gets 1,000 test rows.
"""

import subprocess
import tempfile
from pathlib import Path

from accuracy_in_order import large_table, metric_of
from lightgbm import LGBMClassifier
from public_data import dense, is_tiny, load, noisy_table, print_table, run_parts
from sklearn.datasets import dump_svmlight_file
from timing import timed

import libsvm_ml as ml


def data_of(name):
    if name in ("delays", "diamonds"):
        return large_table(name)
    if name == "movies":
        X, Y = noisy_table(name)
        data = ml.Dataset(X[:16_000], Y[:16_000] > 0, tuple(range(Y.shape[1])))
        return data[: len(data) * 3 // 4], data[len(data) * 3 // 4 :], "micro_f1"
    train, test = load(name)
    return train, test, metric_of(train)


def figures(model, test, metric, folder):
    path, rows = Path(folder, "model"), test[:1000]
    model.save(path)
    dump_svmlight_file(model.transform(rows), [0] * len(rows), f"{folder}/rows", zero_based=False)
    command = "svm-predict", "-q", f"{folder}/rows", path, f"{folder}/answers"
    stock = timed(subprocess.run, command, check=True, capture_output=True)[1]
    size, ours = path.stat().st_size / 1e6, timed(model.predict, rows)[1]
    score = ml.evaluate(model, test)[metric]
    return f"{score:.4f}", f"{size:.1f} MB", f"{ours:.3f} s", f"{stock:.2f} s"


def boosted(train, test):
    """Give the size and the time of 400 trees, which is the most that its search tries."""
    model = LGBMClassifier(n_estimators=400, learning_rate=0.05, verbose=-1)
    model.fit(dense(train.X), train.Y.argmax(axis=1))
    seconds = timed(model.predict, dense(test[:1000].X))[1]
    return "", "", f"{len(model.booster_.model_to_string()) / 1e6:.1f} MB", f"{seconds:.3f} s", ""


def compact(names):
    def rows():
        everything = "delays", "diamonds", "movies", "letter", "bibtex"
        for name in names or everything[-1 if is_tiny() else 0 :]:
            train, test, metric = data_of(name)
            whole = ml.tune(train, metric=metric).model
            small, seconds = timed(whole.compact, 10 if is_tiny() else 1000)
            with tempfile.TemporaryDirectory() as folder:
                yield name, "whole", "", *figures(whole, test, metric, folder)
                yield name, "compact", f"{seconds:.1f} s", *figures(small, test, metric, folder)
            if name == "delays":
                yield name, "LightGBM", *boosted(train, test)

    print_table(["set", "model", "compacting", "score", "file", "predict", "svm-predict"], rows())


if __name__ == "__main__":
    run_parts(__doc__, [compact])
