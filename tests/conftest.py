import importlib.util
import os
import shutil
from datetime import date
from pathlib import Path
from types import SimpleNamespace

import pytest

from libsvm_ml._data.cells import dates
from libsvm_ml.cli import main, messages


def unavailable(reason):
    """CI provides everything, so there a skip is a failure."""
    (pytest.fail if os.environ.get("LIBSVM_ML_NO_SKIPS") else pytest.skip)(reason)


@pytest.fixture(scope="session")
def public(pytestconfig):
    if not os.environ.get("LIBSVM_ML_DATA"):
        unavailable("set LIBSVM_ML_DATA to the folder with the public data/ and reference/")
    return pytestconfig.invocation_params.dir / os.environ["LIBSVM_ML_DATA"]


@pytest.fixture(scope="session")
def stock_tools():
    if not shutil.which("svm-train"):
        unavailable("install libsvm-tools for svm-train, svm-predict and svm-scale")


@pytest.fixture(scope="session")
def libsvm_jar():
    jar = Path("/usr/share/java/libsvm.jar")
    if not (jar.exists() and shutil.which("javac")):
        unavailable("install libsvm-java and a JDK")
    return jar


@pytest.fixture(scope="session")
def openmp_blas():
    found = list(Path("/usr/lib").glob("*/openblas-openmp/libopenblas.so.0"))
    if not found:
        unavailable("install libopenblas0-openmp")
    return found[0]


@pytest.fixture(scope="session")
def encoder():
    if not importlib.util.find_spec("sentence_transformers"):
        unavailable("install the embed extra")
    return "sentence-transformers/all-MiniLM-L6-v2"


@pytest.fixture(autouse=True)
def _scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(autouse=True)
def _no_clock(monkeypatch):
    """A slow command would name its stages, and today's year decides the century of `35`."""
    monkeypatch.setattr(messages, "_LONG_SECONDS", 10**6)
    monkeypatch.setattr(dates, "date", SimpleNamespace(today=lambda: date(2027, 1, 1)))


@pytest.fixture(autouse=True)
def _strict_subprocesses(monkeypatch):
    monkeypatch.setenv("PYTHONWARNINGS", "error::FutureWarning,error::RuntimeWarning")


@pytest.fixture
def cli(capsys):
    """Run the command; give its standard output or, if it is to fail, its one error line."""

    def run(*words, fails=False):
        capsys.readouterr()
        try:
            status = main([str(word) for word in words])
        except SystemExit as stop:
            status = stop.code
        out, err = capsys.readouterr()
        assert bool(status) == fails, err
        assert not fails or len(err.splitlines()) == 1
        return err if fails else out

    return run
