"""Where the benchmark scripts find the public data sets."""

import os
import sys
from pathlib import Path

import libsvm_ml as ml


def folder():
    if "LIBSVM_ML_DATA" not in os.environ:
        sys.exit("set LIBSVM_ML_DATA to the folder that holds data/; see docs/development.md")
    return Path(os.environ["LIBSVM_ML_DATA"]) / "data"


def files(name):
    """The training and the test file of a Mulan set, or of letter."""
    if name == "letter":
        return [folder() / f"uci/letter_{part}.svm" for part in ("train", "test")]
    home = folder() / "mulan" / name
    return [next(home.glob(f"*{part}*.arff")) for part in ("train", "test")]


def load(name):
    train_file, test_file = files(name)
    train = ml.read_dataset(train_file)
    return train, ml.read_dataset(test_file, like=train)


def print_table(header, rows):
    """Markdown, a row at a time as they are measured."""
    print("|", " | ".join(header), "|")
    print("|---" * len(header) + "|")
    for row in rows:
        print("|", " | ".join(map(str, row)), "|", flush=True)
    print()
