"""Huge numbers in tiny files, each tried in a process with little memory and time."""

import sys
from types import SimpleNamespace

import pytest
from support import read_text, run_python, write

import libsvm_ml as ml
from libsvm_ml._utils.resources import available_memory

CAPPED = """
import resource, scipy.io, joblib, libsvm_ml.cli.training
from libsvm_ml.cli import main
resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30))
resource.setrlimit(resource.RLIMIT_CPU, (30, 30))
import sys; sys.stderr = sys.stdout
for line in {lines!r}:
    print("status", main(line.split()))
"""


def capped(*lines):
    return run_python(
        CAPPED.format(lines=lines), env={"OPENBLAS_NUM_THREADS": "1", "MALLOC_ARENA_MAX": "2"}
    )


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's limits")
def test_huge_indices_and_labels_cost_nothing():
    write("data", "900000000 2000000000:1\n3 1:1\n3,900000000 1:1 2000000000:1\n")
    write("flat", "900000000 2000000000:1\n3 1:1\n4 7:1\n")
    lines = ["train -s 3 -q flat model", "predict flat model out", "tune data model"]
    for options in (
        "-t 0 data",
        "--scale standard -b 1 data",
        "--memory-mb 0.00001 data",
        "--strategy tree flat",
    ):
        lines += [f"train -g 1 -c 9 {options} model", "evaluate data model"]
    printed = capped(*lines, "train -t 0 -c 9 data model", "predict -q data model out")
    assert printed.count("status 0") == len(lines) + 2, printed
    assert read_text("out").split() == ["900000000", "3", "3,900000000"]


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's limits")
def test_huge_claims_are_refused_at_once():
    write("rows", "2000000000 5 2\n0 1:1\n")
    write("labels", "1 5 900000000\n0 1:1\n")
    write("kernel", "1 0:1 2000000000:1\n2 0:2 1:1\n")
    write(
        "model",
        "svm_type c_svc\nkernel_type linear\nnr_class 2\ntotal_sv 2000000000\nrho 0\n"
        "label 1 2\nnr_sv 1000000000 1000000000\nSV\n1 1:1\n",
    )
    printed = capped("train rows", "train labels", "train -t 4 kernel", "predict rows model out")
    assert printed.count("status 1") == 4
    for cause in ("claims 2,000,000,000 rows", "LIBLINEAR", "lists all", "cut short"):
        assert cause in printed


@pytest.mark.filterwarnings("ignore:.*are they ids")
def test_too_many_labels_or_pairs_say_what_to_do():
    with pytest.raises(ValueError, match=r"10,000.*LIBLINEAR"):
        ml.train([[0], [1]], [range(10_001), [0]])
    with pytest.raises(ValueError, match=r"pairs.*binary-relevance"):
        ml.train([[0], [1]], [range(5000), [0]])
    model = ml.train([[0], [1]], [range(5000), [0]], strategy="binary-relevance", C=9)
    assert model.predict([[0], [1]]).sum(axis=1).tolist() == [5000, 1]


def test_an_endless_line_is_refused():
    endless = SimpleNamespace(read=None, readline=lambda most: "1" * most)
    with pytest.raises(ValueError, match="line 1: longer than 268,435,456"):
        ml.read_dataset(endless)


@pytest.mark.parametrize(
    ("group", "folder", "names"),
    [
        ("0::/a/b", "a", ("memory.max", "memory.current", "inactive_file")),
        ("0::/a/b", "a/b", ("memory.high", "memory.current", "inactive_file")),
        (
            "4:memory:/a",
            "memory",
            ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"),
        ),
    ],
)
def test_a_containers_limit_bounds_the_default_budget(group, folder, names, tmp_path, monkeypatch):
    (tmp_path / "proc/self").mkdir(parents=True)
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(available=8 * 10**9))
    assert available_memory(tmp_path) == pytest.approx(8 * 10**9)
    write("proc/self/cgroup", group + "\n")
    home = tmp_path / "sys/fs/cgroup" / folder
    home.mkdir(parents=True)
    write(home / names[0], f"{10**9}\n")
    write(home / names[1], f"{7 * 10**8}\n")
    assert available_memory(tmp_path) == 3 * 10**8
    write(home / "memory.stat", f"{names[2]} {10**8}\n{names[2].replace('in', '')} {2 * 10**8}\n")
    assert available_memory(tmp_path) == 6 * 10**8
