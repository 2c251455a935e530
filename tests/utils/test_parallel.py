import ctypes
import gc
import logging
import os
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
import psutil
import pytest
from distributed import Client, LocalCluster, SchedulerPlugin
from libsvm import svmutil as upstream
from numpy.testing import assert_allclose, assert_array_equal
from support import (
    STRATEGIES,
    multilabel,
    need_a_cluster,
    problem_for,
    read_text,
    run_python,
    windows_lacks,
    write_svm,
)

import libsvm_ml as ml
from libsvm_ml._utils.resources import Resources

# Even without a dashboard, a scheduler would take port 8787, which another program may hold.
ON_ANY_PORT = {"dashboard_address": None, "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}}


def saved(model, name="model"):
    model.save(name)
    return read_text(name)


@pytest.mark.parametrize("strategy", STRATEGIES)
@pytest.mark.parametrize("memory_mb", [None, 0.05, 0.001])
def test_the_model_is_the_same_for_any_n_jobs(strategy, memory_mb):
    X, y = problem_for(strategy)
    options = {
        "strategy": strategy,
        "memory_mb": memory_mb,
        "probability": strategy in STRATEGIES[:3],
    }
    assert len({saved(ml.train(X, y, n_jobs=n, **options)) for n in (1, 2, -1)}) == 1


def test_many_threads_train_load_and_predict_at_once(capfd):
    def work(seed):
        X, Y = multilabel(seed % 4, rows=150)
        ml.train(X, Y, probability=True).save(f"model{seed}")
        return ml.load_model(f"model{seed}").predict_proba(X)

    expected = [work(seed) for seed in range(4)]
    with ThreadPoolExecutor(8) as pool:
        assert_array_equal(list(pool.map(work, range(24))), expected * 6)
    assert capfd.readouterr() == ("", "")


def test_a_new_upstream_parameter_does_not_make_us_talk(capfd):
    upstream.svm_parameter("")
    ml.train(*multilabel())
    assert capfd.readouterr() == ("", "")


@windows_lacks("fork")
def test_forking_after_training_does_not_hang():
    code = """
import multiprocessing, libsvm_ml as ml
def fit(_): return ml.train([[i] for i in range(98)], [0, 1] * 49, memory_mb=1e-4).labels
fit(0)
with multiprocessing.get_context("fork").Pool(1) as pool: print(pool.map(fit, [0]))
"""
    assert run_python(code, timeout=120) == "[(0, 1)]\n"


class MallocInfo(ctypes.Structure):
    _fields_ = [(name, ctypes.c_size_t) for name in "abcdefghij"]


@pytest.mark.skipif(sys.platform != "linux", reason="asks glibc")
def test_a_thousand_trainings_leak_nothing():
    mallinfo = ctypes.CDLL(None).mallinfo2
    mallinfo.restype = MallocInfo
    X, Y = multilabel(rows=30, labels=3)

    def held_after(count):
        for _ in range(count):
            ml.train(X, Y)
        gc.collect()
        return np.array([mallinfo().h, sys.getallocatedblocks(), threading.active_count()])

    before = held_after(100)
    # One LibSVM model left behind by each call would hold about a megabyte in all.
    assert (held_after(1000) - before <= [200_000, 900, 0]).all()


def test_libsvm_never_reads_the_index_of_a_precomputed_entry():
    """The 8-byte kernel table keeps other rows' values there."""
    X, Y = multilabel(rows=10)
    kernel = np.column_stack([np.arange(1, 11), X @ X.T])
    problem = upstream.svm_problem(Y[:, 0] * 1, kernel.tolist(), isKernel=True)
    expected = upstream.svm_train(problem, "-q -t 4").get_sv_coef()
    for row in problem.x_space:
        for node in row:
            node.index = -1
    param = upstream.svm_parameter("-q -t 4")
    model = upstream.toPyModel(upstream.libsvm.svm_train(problem, param))
    assert model.get_sv_coef() == expected


def test_prediction_in_batches_equals_row_by_row():
    X, Y = multilabel(rows=900, labels=6)
    model = ml.train(X, Y, memory_mb=8)
    by_row = np.vstack([model.decision_values(X[[at]]) for at in range(0, 900, 50)])
    assert_allclose(model.decision_values(X)[::50], by_row, atol=1e-10)


class TaskLog(SchedulerPlugin):
    name, idempotent = "log", True

    def __init__(self):
        self.sizes = []

    def transition(self, key, start, finish, *_, nbytes=0, **__):
        self.sizes += [nbytes] if finish == "memory" else []


@pytest.fixture(scope="module")
def client():
    need_a_cluster()
    options = {"n_workers": 2, "threads_per_worker": 1, **ON_ANY_PORT}
    with LocalCluster(host="127.0.0.1", **options) as cluster, Client(cluster) as client:
        client.register_plugin(TaskLog())
        yield client


def result_sizes(client):
    return client.run_on_scheduler(lambda dask_scheduler: dask_scheduler.plugins["log"].sizes)


def test_a_cluster_gives_the_same_results(client):
    X, Y = multilabel(rows=400)

    def results():
        tuned = ml.tune(X, Y, C=[1, 4], gamma=[0.1, 0.3], folds=3)
        squared = saved(ml.train(X, Y, loss="squared_hinge", class_weight="balanced"))
        hinge = saved(ml.train(X, Y, probability=True))
        return hinge, squared, ml.cross_validate(X, Y), tuned.table

    expected, before = results(), len(result_sizes(client))
    with joblib.parallel_config("dask"):
        assert results() == expected
    assert len(result_sizes(client)) > before + 20
    assert max(result_sizes(client)) < 400**2, "no kernel matrix travels"
    plugins = client.run(lambda dask_worker: list(dask_worker.plugins))
    assert not any(name.startswith("libsvm") for names in plugins.values() for name in names)


def test_blocks_on_a_cluster_give_the_same_model(client, caplog):
    X, Y = multilabel(rows=2400, labels=3)
    options = {"strategy": "binary-relevance", "sample_weight": np.arange(2400) % 3 + 1}
    with caplog.at_level(logging.DEBUG, "libsvm_ml.blocks"):
        expected = saved(ml.train(X, Y, **options))
    assert "round on" in caplog.text
    with joblib.parallel_config("dask"):
        assert saved(ml.train(X, Y, **options)) == expected


def test_the_command_line_reaches_the_cluster(client, cli):
    write_svm("data", *multilabel())
    before = len(result_sizes(client))
    cli("train", "--scheduler", client.scheduler.address, "data", "remote")
    assert len(result_sizes(client)) > before
    cli("train", "data", "local")
    assert read_text("remote") == read_text("local")


def test_a_worker_killed_mid_run_changes_nothing(client):
    X, Y = multilabel(rows=1200, labels=16)
    expected = saved(ml.train(X, Y))

    class Killer(SchedulerPlugin):
        victims = list(client.run(os.getpid).values())[:1]

        def transition(self, key, start, finish, *_, **__):
            if finish == "memory" and self.victims:
                psutil.Process(self.victims.pop()).kill()

    before = set(client.run(os.getpid).values())
    client.register_plugin(Killer())
    with joblib.parallel_config("dask"):
        assert saved(ml.train(X, Y)) == expected
    assert not before <= set(client.run(os.getpid, on_error="ignore").values())


def test_a_fit_inside_a_dask_task_takes_that_workers_share():
    need_a_cluster()

    def share():
        return Resources().threads(), Resources().budget()

    options = {"n_workers": 1, "threads_per_worker": 2, **ON_ANY_PORT}
    with Client(memory_limit="500MB", set_as_default=False, **options) as own:
        assert own.submit(share).result() == (1, 0.6 * 250e6)


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_n_jobs_bounds_the_threads_of_libsvm(n_jobs):
    """OpenMP is told of eight cores. Its threads outlive a call, so they can be counted in it."""
    code = f"""
import numpy as np, psutil, threadpoolctl, libsvm_ml as ml
from libsvm_ml._api import training
from libsvm_ml._core import libsvm
limits = lambda: [each["num_threads"] for each in threadpoolctl.threadpool_info()]
X, seen, train = np.random.default_rng(0).normal(size=(900, 4)), [], libsvm._train
def counting(*arguments):
    model = train(*arguments)
    seen.append(psutil.Process().num_threads())
    return model
libsvm._train, idle, before = counting, psutil.Process().num_threads(), limits()
ml.train(X, np.arange(900) % 4, nu=0.5, memory_mb=0.5, n_jobs={n_jobs})
print(max(seen) - idle, limits() == before)
"""
    added, is_restored = run_python(code, env=os.environ | {"OMP_NUM_THREADS": "8"}).split()
    assert int(added) <= n_jobs
    assert is_restored == "True"
