import csv
import json
import os
import select
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics.pairwise import rbf_kernel
from support import (
    CASES,
    multiclass,
    multilabel,
    read_text,
    run,
    run_python,
    windows_lacks,
    without_request,
    write,
    write_svm,
)

import libsvm_ml as ml

BASE = CASES / "base.svm"


def test_train_predict_evaluate(cli):
    assert "base.svm.model" in cli("train", "-t", 0, "-c", 10, BASE)
    assert "100% (8/8)" in cli("predict", BASE, "base.svm.model", "out")
    assert read_text("out").split() == ["0", "0", "1", "1", "0,1", "0,1", "2", "2"]
    assert "hamming_loss" in cli("evaluate", BASE, "base.svm.model", "--per-label")
    report = json.loads(cli("evaluate", BASE, "base.svm.model", "--json"))
    assert report == ml.evaluate(ml.load_model("base.svm.model"), ml.read_dataset(BASE))


@pytest.mark.parametrize(
    "flags",
    [
        "",
        "-t 0 -c 2",
        "-t 1 -d 2 -r -0.5",
        "-t 3 -h 0",
        "-w5 4 -w2 0.5",
        "-s 1 -n 0.4",
        "-s 2",
        "-s 3 -p 0.2",
        "-s 4",
        "-t 4",
    ],
)
def test_same_output_as_svm_train_and_svm_predict(flags, cli, stock_tools):
    X, y = multiclass(rows=120)
    write_svm("data", X, y)
    test = "data" if flags == "-t 4" else write_svm("test", X + 0.1, y)
    if flags == "-t 4":
        lines = read_text(write_svm("data", rbf_kernel(X), y)).splitlines(keepends=True)
        write("data", "".join(line.replace(" ", f" 0:{n} ", 1) for n, line in enumerate(lines, 1)))
    flags = ["-q", "-e", "1e-7", *flags.split()]
    run("svm-train", *flags, "data", "theirs")
    assert cli("train", *flags, "data", "ours") == ""
    printed = run("svm-predict", test, "theirs", "expected")
    for model in ("ours", "theirs"):
        assert cli("predict", test, model, "out") == printed
        assert_allclose(np.loadtxt("out"), np.loadtxt("expected"), atol=1e-5)


@pytest.mark.parametrize("folds", [2, 5, 7])
def test_same_cross_validation_as_svm_train(folds, cli, stock_tools):
    write_svm("data", *multiclass(rows=150))
    assert cli("train", "-v", folds, "data") == run("svm-train", "-q", "-v", folds, "data")
    assert not Path("data.model").exists()


def test_probabilities_are_written_as_svm_predict_does(cli, stock_tools):
    cli("train", "-b", 1, write_svm("data", *multiclass()))
    printed = run("svm-predict", "-b", 1, "data", "data.model", "expected")
    assert cli("predict", "-b", 1, "data", "data.model", "out") == printed
    assert read_text("out") == read_text("expected")


def test_multilabel_cross_validation_has_mean_and_spread(cli):
    X, Y = multilabel()
    write_svm("data", X, Y)
    report = json.loads(cli("train", "-v", 3, "--scale", "minmax", "--seed", 2, "--json", "data"))
    assert report == pytest.approx(
        ml.cross_validate(X, Y, folds=3, scale="minmax", gamma="auto", seed=2)
    )
    assert "+-" in cli("train", "-v", 3, "data")


def test_rankings_and_label_counts(cli):
    cli("train", "-t", 0, "-c", 10, "--strategy=calibrated", CASES / "nothing-train.svm", "model")
    predict = "predict", CASES / "nothing-test.svm", "model", "-"
    assert cli(*predict) == "\n"
    assert cli(*predict, "--min-labels", 1) == "1\n"
    assert cli(*predict, "--top-k", 2) == "0,1\n"
    assert cli(*predict, "--ranking") == "\t1,0,2\t0.666667,0.333333,0\n"


def test_training_a_tree_shows_its_order(cli):
    data = write("data", "1 1:0\n1 1:4\n2 1:10\n2 1:12\n")  # centres 9 apart; scatter 2 and 1
    printed = cli("train", "--strategy", "tree", data).splitlines()
    assert [line.split() for line in printed[-2:]] == [["2", "9.0000"], ["1", "4.5000"]]


@pytest.mark.filterwarnings("ignore:.*is taken for one label")
def test_awkward_label_names_stay_unambiguous(cli):
    names = ["a,b", 'say "x"', "two\nlines", "back\\n", "\u65e5\u672c", " pad", "007"]
    ml.train([[0.0], [1.0]], [set(names), set(names)]).save("model")
    assert ml.load_model("model").labels == tuple(sorted(names))
    cli("predict", write("data", "0 1:1\n"), "model", "out")
    (line,) = read_text("out").splitlines()
    assert len(next(csv.reader([line]))) == len(names)
    assert line == '" pad",007,"a,b","back\\\\n","say ""x""","two\\nlines",\u65e5\u672c'


def test_arff_labels_come_out_by_name(cli):
    cli("train", "-t", 0, "-c", 10, "--labels", "p,q", CASES / "nominal-train.arff", "model")
    assert cli("predict", CASES / "unlabelled.arff", "model", "-") == "p\nq\n"
    assert "unknown" in cli("evaluate", CASES / "unlabelled.arff", "model", fails=True)


@pytest.mark.parametrize(
    ("problem", "flags"),
    [
        (multilabel, "--metric macro_f1 --per-pair -b 1"),
        (multilabel, "-t 0 -w2 3 --strategy binary-relevance"),
        (multiclass, "-s 1 -n 0.2"),
        (multiclass, "-c 1 -g scale,auto,0.1"),
        (multiclass, "--class-weight balanced -c 1,4 -g 0.1,1 --scale standard"),
    ],
)
def test_tune_prints_the_line_that_reproduces_it(problem, flags, cli):
    write_svm("my data", *problem())
    line = cli("tune", *flags.split(), "-v", 3, "--plot", "map.png", "my data").splitlines()[-1]
    assert Path("map.png").read_bytes().startswith(b"\x89PNG")
    tuned = Path("my data.model").rename("tuned")
    cli(*shlex.split(line)[1:])
    assert without_request("my data.model") == without_request(tuned)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["train", "absent"], "absent: No such file"),
        (["train", CASES / "nan.svm"], "nan.svm, line 2"),
        (["train", CASES / "nan.svm", "absent/model"], "absent/model: No such file"),
        (["train", "--labels", 2, os.devnull], "has no rows"),
        (["train", BASE, BASE], "also an input"),
        (["train", BASE, "."], "is a folder"),
        (["train", "-z", 1, BASE], "unrecognized"),
        (["train", "-c", "nan", BASE], "C must be"),
        (["train", "-s", 3, BASE], "one target"),
        (["predict", BASE, BASE, "out"], "this is no LibSVM model"),
        (["tune", "--plot", "map.doc", BASE], ".png"),
    ],
)
def test_an_error_is_one_line(words, message, cli):
    assert message in cli(*words, fails=True)
    assert not list(Path().iterdir())


def test_help_and_import_load_nothing_heavy(cli):
    assert "-wi WEIGHT" in cli("train", "--help")
    code = "import sys, libsvm_ml.cli; {}; print({{'numpy', 'sklearn'}} & set(sys.modules))"
    assert run_python(code.format("libsvm_ml.cli.arguments.parse(['train', 'x'])")) == "set()\n"
    assert run_python(code.format("from libsvm_ml import *")) == "{'numpy'}\n"


def test_standard_input_to_standard_output():
    command = sys.executable, "-m", "libsvm_ml"
    run(*command, "train", "-t", 0, "-c", 10, "-", "model", input=read_text(BASE))
    assert run(*command, "predict", "-", "model", "-", input="1:2 2:2\n") == "0,1\n"


def test_label_names_are_printed_in_any_locale():
    ml.train([[0.0], [1.0]], ["gr\u00f6\u00dfe", "x"], C=9).save("model")
    command = sys.executable, "-m", "libsvm_ml", "predict", "-", "model", "-"
    environment = os.environ | {"PYTHONIOENCODING": "ascii"}
    assert run(*command, input="1:0\n", env=environment, encoding="utf-8") == "gr\u00f6\u00dfe\n"


def test_ctrl_c_while_scipy_loads_is_not_lost():
    code = f"""
import sys, libsvm_ml.cli
class Interrupt:
    def find_spec(name, *_):
        if name == "scipy.sparse":
            sys.meta_path.remove(Interrupt)
            raise KeyboardInterrupt
sys.meta_path.insert(0, Interrupt)
sys.exit(libsvm_ml.cli.main(["train", {str(BASE)!r}]))
"""
    assert subprocess.run([sys.executable, "-c", code]).returncode == 130


@windows_lacks("pseudo-terminals of POSIX")
def test_ctrl_c_during_the_progress_bar_leaves_the_old_model():
    rng = np.random.default_rng(0)  # noise at a huge scale: one solve takes minutes
    write_svm("data", rng.normal(size=(2000, 3)) * 1e3, rng.integers(0, 2, 2000))
    write("model", "svm_type old")
    screen, terminal = os.openpty()
    subprocess.run(["stty", "rows", "24", "cols", "80"], stdin=terminal, check=True)
    command = [sys.executable, "-m", "libsvm_ml", "train", "-t", "0", "-c", "1e4", "data", "model"]
    with subprocess.Popen(
        command,
        stderr=terminal,
        # Run as a background job, we would pass on an ignored SIGINT.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        try:
            shown = b""
            while b"left" not in shown and process.poll() is None:
                shown += os.read(screen, 4096) if select.select([screen], [], [], 1)[0] else b""
            process.send_signal(signal.SIGINT)
            assert process.wait() == 130
        finally:
            process.kill()
    shown += os.read(screen, 65536)
    assert b"training:" in shown
    assert b"interrupted" in shown
    assert b"Traceback" not in shown
    assert sorted(path.name for path in Path().iterdir()) == ["data", "model"]
    assert read_text("model") == "svm_type old"


def test_a_libsvm_that_cannot_load_is_one_line(cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "libsvm.svm", None)
    monkeypatch.setattr(sys, "platform", "win32")
    assert "Visual C++ Redistributable" in cli("describe", "nothing", fails=True)
