"""Writing harms no other file, leaves no model that cannot be loaded, and loses no work."""

import bz2
import gzip
import lzma
import os
import shlex
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from support import CASES, multiclass, multilabel, read_text, windows_lacks, write, write_svm

import libsvm_ml as ml

WORDS = [sys.executable, "-u", "-m", "libsvm_ml"]


def shell(line):
    return subprocess.run(
        ["bash", "-c", line.replace("ML", shlex.join(WORDS))], capture_output=True, text=True
    )


def files():
    return {path.name: path.read_bytes() for path in Path().iterdir()}


@pytest.fixture(autouse=True)
def _files(_scratch_folder):
    for name in ("base.svm", "sparse.arff", "sparse.xml"):
        shutil.copy(CASES / name, name)
    write_svm("classes", *multiclass())
    ml.train(ml.read_dataset("base.svm"), kernel="linear", C=10, scale="minmax").save("model")


@pytest.mark.parametrize("output", ["/dev/stdout", "/dev/fd/3 3>&1", "link"])
@windows_lacks("/dev/stdout")
def test_an_open_descriptor_is_appended_to(output):
    write("log", "before\n")
    Path("link").symlink_to("/dev/stdout")
    shell(f"ML predict base.svm model >> log {output}")
    assert read_text("log").split() == ["before", "0", "0", "1", "1", "0,1", "0,1", "2", "2"]


@pytest.mark.parametrize(
    "line",
    [
        "train sparse.arff sparse.xml",
        "tune --labels other.xml sparse.arff other.xml",
        "train --scale minmax data.range data",
        "train base.svm twin",
        "predict base.svm model model.range",
        "predict sparse.arff model sparse.xml",
        "tune --plot m.png base.svm m.png",
    ],
)
def test_no_input_is_overwritten(line, cli):
    shutil.copy("sparse.xml", "other.xml")
    shutil.copy("base.svm", "data.range")
    os.link("base.svm", "twin")
    before = files()
    assert "also an input" in cli(*line.split(), fails=True)
    assert files() == before


def test_nor_is_the_file_on_standard_input():
    with Path("base.svm").open("rb") as data:
        done = subprocess.run([*WORDS, "train", "-", "base.svm"], stdin=data, capture_output=True)
    assert b"also an input" in done.stderr


def test_only_the_old_models_range_file_is_removed():
    scaled, plain = ml.load_model("model"), ml.train(*multilabel())
    plain.save("model")
    assert not Path("model.range").exists()
    write("model.range", "my notes")
    plain.save("model")
    with pytest.raises(OSError, match="no range file of ours"):
        scaled.save("model")
    assert read_text("model.range") == "my notes"
    assert ml.load_model("model").labels == plain.labels


@pytest.mark.parametrize(
    "line", ["tune base.svm new", "train --strategy tree classes new", "predict base.svm model new"]
)
def test_a_closed_pipe_loses_no_work(line):
    reader, writer = os.pipe()
    os.close(reader)
    subprocess.run([*WORDS, *line.split()], stdout=writer, stderr=writer)
    os.close(writer)
    assert Path("new").stat().st_size > 10


@pytest.mark.parametrize("line", ["train --strategy tree --scale minmax", "tune", "train -s 3"])
@windows_lacks("/dev/stdout")
def test_a_model_on_standard_output_loads(line):
    from libsvm_ml.svmutil import svm_load_model

    assert svm_load_model(write("piped", shell(f"ML {line} classes /dev/stdout").stdout)).l > 0
    assert not Path("/dev/stdout.range").exists()


@pytest.mark.parametrize(("suffix", "module"), [("gz", gzip), ("bz2", bz2), ("xz", lzma)])
def test_compressed_models(suffix, module):
    ml.load_model("model").save(f"m.{suffix}")
    assert module.decompress(Path(f"m.{suffix}").read_bytes()).decode() == read_text("model")
    for name in (f"m.{suffix}", shutil.copy("model", f"plain.{suffix}")):
        assert ml.load_model(name).labels == (0, 1, 2)


def test_a_model_that_is_not_finite_is_not_saved(cli):
    assert "no finite solution" in cli(
        "train", "-q", "-s", 2, "-n", 1, "classes", "new", fails=True
    )
    assert not Path("new").exists()


def test_sigterm_while_the_program_saves_leaves_nothing_behind():
    before = files()
    code = """
import os, runpy, signal, sys
os.fsync = lambda _: signal.raise_signal(signal.SIGTERM)
sys.argv[1:] = ["train", "base.svm", "model"]
runpy.run_module("libsvm_ml", run_name="__main__")
"""
    status = 3 if sys.platform == "win32" else -signal.SIGTERM  # as each system reports a signal
    assert subprocess.run([sys.executable, "-c", code]).returncode == status
    assert files() == before


def test_the_library_leaves_signals_to_its_host(monkeypatch):
    handlers = []
    monkeypatch.setattr("os.fsync", lambda _: handlers.append(signal.getsignal(signal.SIGTERM)))
    ml.load_model("model").save("model")
    assert set(handlers) == {signal.getsignal(signal.SIGTERM)}


@pytest.mark.parametrize(
    "line",
    ["train base.svm loop", "train loop new", "train - new <&-", "predict base.svm model - >&-"],
)
@windows_lacks("POSIX shell to close a descriptor")
def test_odd_files_give_one_line(line):
    Path("loop").symlink_to("loop")
    (error,) = shell(f"ML {line}").stderr.splitlines()
    assert error.startswith("libsvm-ml: error")


@pytest.mark.filterwarnings("ignore:.*is taken for one label")
@pytest.mark.parametrize(
    ("name", "written"),
    [
        ("=1+1", "'=1+1"),
        ("@x", "'@x"),
        ("-a,b", '"\'-a,b"'),
        ("'=1", "''=1"),
        ("a;=1", '"a;=1"'),
        ("-1", "-1"),
    ],
)
def test_a_name_stays_text_in_a_spreadsheet(name, written, cli):
    ml.train([[0], [1]], [name, name]).save("named")
    assert cli("predict", write("row", "0 1:1\n"), "named", "-") == written + "\n"


def test_upstreams_folds_follow_the_seed(cli):
    from libsvm_ml.svmutil import svm_read_problem, svm_train

    y, x = svm_read_problem("classes")
    assert svm_train(y, x, "-q -s 3 -v 3") != svm_train(y, x, "-q -s 3 -v 3")
    scores = [
        cli("train", "-q", "-s", 3, "-v", 3, "--jobs", 1, "--seed", seed, "classes")
        for seed in (1, 1, 2)
    ]
    assert scores[0] == scores[1] != scores[2]


@pytest.mark.parametrize("line", ["predict base.svm model held", "tune base.svm held"])
def test_a_file_that_is_held_open_is_named_before_the_work(line, cli):
    write("held", "")
    with Path("held").open():
        if sys.platform != "win32":
            cli(*line.split())
            assert read_text("held")
            return
        Path("base.svm").unlink()  # the work would start by missing it
        assert "held: it cannot be replaced, most likely because" in cli(*line.split(), fails=True)
        with pytest.raises(PermissionError, match="such as Excel, has it open"):
            ml.load_model("model").save("held")
    assert not list(Path().glob("*.tmp"))
