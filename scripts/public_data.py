"""What the measuring scripts share: the public data sets, their tables, their command line."""

import argparse
import os
import sys
import warnings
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


def run_parts(description, parts, on_request=()):
    """The command line of a script: each part is a function of the chosen sets' names."""
    named = {part.__name__: part for part in (*parts, *on_request)}
    parser = argparse.ArgumentParser(description=description.splitlines()[0])
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(named)}")
    parser.add_argument("--sets", type=lambda names: names.split(","), help="NAME,NAME,...")
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(named):
        parser.error(f"there is no part {unknown.pop()}")
    if pinned := [name for name in os.environ if name.startswith("OPENBLAS_")]:
        # Such settings can pin BLAS to an older, slower kernel, and it reads them at import.
        unpinned = {name: value for name, value in os.environ.items() if name not in pinned}
        os.execve(sys.executable, [sys.executable, *sys.argv], unpinned)
    warnings.simplefilter("ignore")
    for part in [named[name] for name in arguments.parts] or parts:
        part(arguments.sets)
