"""Fuzz one parser with atheris. Anything but a result or a ValueError is a finding.

python scripts/fuzz.py text|arff|table|model [libFuzzer's options, such as -max_total_time=300]
"""

import logging
import sys
import tempfile
import traceback
import warnings
from pathlib import Path

import atheris
import numpy as np

with atheris.instrument_imports(include=["libsvm_ml"]):
    from libsvm_ml import load_model, read_dataset

TESTS = Path(__file__).parent.parent / "tests"


def check_data(path, **options):
    data = read_dataset(path, **options)
    assert np.isfinite(data.X.sum())
    assert data.Y is None or data.Y.shape == (data.X.shape[0], len(data.labels))


def check_model(path):
    model = load_model(path, strategy="calibrated" if path.stat().st_size % 4 == 0 else None)
    model.save(path)
    try:
        load_model(path)
    except ValueError as error:
        raise AssertionError("a saved model must load") from error
    assert np.isfinite(model.scores([{1: 1.0, 2: -1.0}])).all()


def check_arff(path):
    check_data(path, labels=(None, -2, 1)[path.stat().st_size % 3])


def check_table(path):
    check_data(
        path, **({"labels": -1}, {"tags": "topics", "ignore": ["id"]})[path.stat().st_size % 2]
    )


def main():
    check, pattern = {
        "text": (check_data, "*.svm"),
        "arff": (check_arff, "*.arff"),
        "table": (check_table, "*.csv"),
        "model": (check_model, "*.model"),
    }[sys.argv[1]]
    warnings.simplefilter("ignore")
    logging.disable()
    scratch = Path(tempfile.mkdtemp())
    path, corpus = scratch / "input", scratch / "corpus"
    corpus.mkdir()
    for sample in TESTS.rglob(pattern):
        contents = sample.read_bytes()
        (corpus / sample.name).write_bytes(contents)
        # Without its trailer, a changed model is not stopped by the checksum.
        (corpus / sample.stem).write_bytes(contents.partition(b"#libsvm_ml")[0])

    def try_input(contents):
        path.write_bytes(contents)
        try:
            check(path)
        except ValueError as error:
            if "libsvm_ml" not in (origin := _origin(error)):
                raise AssertionError(f"an unexplained error from {origin}") from error

    atheris.Setup([sys.argv[0], str(corpus), *sys.argv[2:]], try_input)
    atheris.Fuzz()


def _origin(error):
    """The file that first raised it."""
    while error.__context__ and str(error.__context__) in str(error):
        error = error.__context__
    return traceback.extract_tb(error.__traceback__)[-1].filename


if __name__ == "__main__":
    main()
