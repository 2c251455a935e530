"""`memory_mb` and `n_jobs` hold, on awkward data and inside other people's parallel code."""

import os
import sys
from unittest import mock

import joblib
import pytest
from support import multiclass, run_python, windows_lacks, write

import libsvm_ml as ml
from libsvm_ml._utils.resources import Resources

GROWTH = """
import numpy as np, libsvm_ml as ml
from pathlib import Path
def status(key): return int(Path("/proc/self/status").read_text().split(key)[1].split()[0]) / 1024
rng = np.random.default_rng(0)
ml.train(rng.normal(size=(600, 300)), np.arange(600) % 2, memory_mb=4)
{setup}
Path("/proc/self/clear_refs").write_text("5")
before = status("VmRSS:")
{work}
print(status("VmHWM:") - before)
"""
NOISE = "X, y = rng.normal(size=({rows}, 30)), rng.integers(0, {classes}, {rows})"


def growth_mb(setup, work):
    if sys.platform != "linux":
        pytest.skip("only Linux has /proc, with a peak of memory that can be reset")
    return float(run_python(GROWTH.format(setup=setup, work=work)))


WIDE = "X = rng.normal(size=(1500, 3000)); y = X[:, 1] > 0; "
# It notes the source that the workspace takes, and whether LibSVM gets a table or the rows.
PATH = """
from libsvm_ml._core.kernels import steps, tables
taken = set()
def watch(module):
    train = module.train_binary
    def watched(source, *rest, **keywords):
        taken.add(module.__name__.rpartition(".")[2] + " " + type(source).__name__)
        return train(source, *rest, **keywords)
    module.train_binary = watched
watch(steps), watch(tables)
"""
BLOCKS, TABLE, OWN_KERNEL = "steps KernelTable", "tables KernelTable", "tables Nodes"
CASES = {
    "blocks": ("X = rng.normal(size=(15_000, 9)); y = X[:, :2] > 1.3", "C=9", BLOCKS),
    "shared table": (NOISE.format(rows=2200, classes=2), "", TABLE),
    "own tables": (NOISE.format(rows=4000, classes=4), "", TABLE),
    "many classes": (NOISE.format(rows=5000, classes=20), "", TABLE),
    "own kernel": (NOISE.format(rows=4000, classes=2), "", OWN_KERNEL),
    "store": ("X = rng.normal(size=(5000, 80)); y = X[:, 1] > 0", "", BLOCKS),
    "given": (
        NOISE.format(rows=4000, classes=2) + "; X = X @ X.T / 1e3",
        "kernel='precomputed'",
        BLOCKS,
    ),
    "far column": (WIDE + "X[::2, 0] += 1e7", "", TABLE),
    "far cluster": (WIDE + "X[::2] += 1e7", "", TABLE),
}


@pytest.mark.parametrize("case", CASES)
def test_each_source_stays_within_the_budget(case):
    setup, options, path = CASES[case]
    work = f"ml.train(X, y, memory_mb=50, n_jobs=2, {options}); assert {path!r} in taken, taken"
    # Beyond it come the model's vectors and, for each thread, a few tiles and BLAS's buffer.
    assert growth_mb(setup + PATH, work) < 50 + 30 + 35 * ("3000" in setup)


def test_a_given_kernel_that_cannot_fit_names_its_need():
    X, y = multiclass(rows=900, labels=(1, 2))
    with pytest.raises(ValueError, match="memory_mb=8 or more"):
        ml.train(X @ X.T, y, kernel="precomputed", nu=0.5, memory_mb=2)
    assert ml.train(X @ X.T, y, kernel="precomputed", nu=0.5, memory_mb=8).labels == (1, 2)


def test_an_attribute_of_many_values_stays_sparse():
    values = [f"v{at}" for at in range(12_000)]
    header = f"@relation r\n@attribute id {{{','.join(values)}}}\n@attribute class {{a,b}}\n@data\n"
    write("data", header + "".join(f"{value},a\n" for value in values))
    assert growth_mb("", "assert ml.read_dataset('data').X.nnz == 12_000") < 50


@windows_lacks("limit on processor time")
def test_a_repeated_index_is_refused_in_linear_time():
    header = "@relation r\n" + "".join(f"@attribute a{at} real\n" for at in range(60_000))
    write("data", header + "@data\n{" + "".join(f"{at} 1," for at in range(60_000)) + "7 1}\n")
    code = """
import resource, libsvm_ml as ml
resource.setrlimit(resource.RLIMIT_CPU, (20, 20))
try: ml.read_dataset("data", labels=1)
except ValueError as error: print(error)
"""
    assert "'a7' is given twice" in run_python(code)


def test_the_default_budget_respects_ulimit():
    setup = NOISE.format(rows=9000, classes=4) + "\nimport resource\n"
    setup += "resource.setrlimit(resource.RLIMIT_AS, (int(status('VmSize:') + 500) << 20,) * 2)"
    setup += "\nfrom libsvm_ml._utils import resources; resources._available_during.cache_clear()"
    assert growth_mb(setup, "ml.train(X, y, n_jobs=2)") < 500


def default_share(_):
    with mock.patch("libsvm_ml._utils.resources._available_during", return_value=10**9):
        return Resources().threads(), Resources().budget()


def test_a_worker_of_joblib_takes_its_share():
    cores, memory = default_share(0)
    shares = joblib.Parallel(2)(map(joblib.delayed(default_share), range(2)))
    for threads, budget in shares:
        assert threads == max(1, cores // 2)
        assert budget == pytest.approx(memory * threads / cores)


def test_blas_is_restored_after_fits_that_overlap():
    code = """
import concurrent.futures, numpy as np, threadpoolctl, libsvm_ml as ml
counts = lambda: [each["num_threads"] for each in threadpoolctl.threadpool_info()]
fit = lambda rows: ml.train(np.random.rand(rows, 9), np.arange(rows) % 3)
fit(9)
before = counts()
list(concurrent.futures.ThreadPoolExecutor(4).map(fit, range(100, 900, 20)))
print(counts() == before)
"""
    assert run_python(code, env=os.environ | {"OPENBLAS_NUM_THREADS": "2"}) == "True\n"


@windows_lacks("OpenBLAS that uses OpenMP")
def test_the_limit_of_an_openmp_blas_reaches_the_workers(openmp_blas):
    code = f"""
import ctypes
count = ctypes.CDLL({str(openmp_blas)!r}).omp_get_max_threads
from libsvm_ml._utils.threads import thread_map
print([n for _, n in thread_map(lambda _: count(), range(2), 2)], count())
"""
    assert run_python(code, env={"OMP_NUM_THREADS": "2"}) == "[1, 1] 2\n"


def test_libsvm_starts_no_threads_of_its_own():
    setup = (
        NOISE.format(rows=3000, classes=2)
        + """
import os, threading, time
def count(): return len(os.listdir("/proc/self/task"))
def watch():
    while True: seen.append(count()); time.sleep(0.005)
seen = []; threading.Thread(target=watch, daemon=True).start(); idle = count()"""
    )
    assert (
        growth_mb(setup, "ml.train(X, y, nu=0.5, memory_mb=5); assert max(seen) <= idle + 1") < 40
    )
