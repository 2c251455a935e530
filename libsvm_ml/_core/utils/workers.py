"""Cores and memory; threads that Ctrl-C can leave at once, or a Dask cluster; and their progress.

The threads are daemons, because a call into LibSVM cannot be interrupted and an executor would wait
for it. LibSVM never runs on the caller's thread, where its print hook would swallow Ctrl-C and its
OpenMP state would hang a later fork.
"""

from __future__ import annotations

import os
import re
import sys
import threading
import time
import uuid
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import cache, lru_cache, partial
from itertools import product
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any, TypeAlias, TypeVar

from threadpoolctl import ThreadpoolController

# The default budget leaves room for the data, the model and other programs.
_DEFAULT_SHARE = 0.6
# Address space that a thread reserves for its stack, its malloc arena and BLAS's buffer.
_THREAD_RESERVE = 160 * 2**20

Task = TypeVar("Task")
Result = TypeVar("Result")

POLL_SECONDS = 0.2
_current = threading.local()

Results: TypeAlias = Generator[tuple[int, Any], None, None]
# map(function, tasks, waiting) yields (position, function(shared, task)) as tasks finish.
Map: TypeAlias = Callable[[Callable[[Any, Any], Any], Sequence[Any], Callable[[], object]], Results]


@dataclass(frozen=True)
class Resources:
    """What the user allowed; None is this worker's share of the machine."""

    n_jobs: int | None = None
    memory_mb: float | None = None

    def threads(self, cores: int | None = None) -> int:
        """Of this machine's cores, or of those of a cluster's worker."""
        if self.n_jobs is None:
            return cores or _own_cores()
        cores = cores or core_count()
        return max(1, min(cores, self.n_jobs if self.n_jobs > 0 else cores + 1 + self.n_jobs))

    def budget(self, available: int | None = None) -> int:
        """In bytes."""
        if self.memory_mb is not None:
            return max(1, int(self.memory_mb * 2**20))
        return int(_DEFAULT_SHARE * (available or _own_memory()))


def _own_cores() -> int:
    """A Dask task has one core, and joblib tells its processes theirs in OMP_NUM_THREADS."""
    if _dask_worker():
        return 1
    multiprocessing, told = sys.modules.get("multiprocessing"), os.getenv("OMP_NUM_THREADS", "")
    if multiprocessing and multiprocessing.parent_process() and told.isdigit():
        return max(1, min(core_count(), int(told)))
    return core_count()


def _own_memory() -> int:
    if worker := _dask_worker():
        return worker_memory(worker) // int(worker.state.nthreads)
    return _available_during(int(time.monotonic())) * _own_cores() // core_count()


def _dask_worker() -> Any:
    if "distributed" in sys.modules:
        with suppress(ValueError):  # this is no task
            return sys.modules["distributed"].get_worker()
    return None


def worker_memory(dask_worker: Any) -> int:
    available = available_memory()
    return min(available, dask_worker.memory_manager.memory_limit or available)


@cache
def core_count() -> int:
    import joblib  # slow to import, and a single row's prediction never gets here

    return int(joblib.cpu_count())


@lru_cache(maxsize=1)
def _available_during(second: int) -> int:
    """Asking takes milliseconds, which a loop of small fits would feel."""
    return available_memory()


def available_memory(root: Path = Path("/")) -> int:
    """Bytes that can be allocated without swapping, or hitting a limit on this process."""
    import psutil

    free: int = min([psutil.virtual_memory().available, *_cgroup_room(root), *_ulimit_room()])
    return max(2**24, free)


def _ulimit_room() -> Iterator[int]:
    import psutil

    process = psutil.Process()
    if hasattr(process, "rlimit"):
        used = process.memory_info()
        for kind, taken in ((psutil.RLIMIT_AS, used.vms), (psutil.RLIMIT_DATA, used.data)):
            if (limit := process.rlimit(kind)[0]) != psutil.RLIM_INFINITY:
                yield limit - taken - _THREAD_RESERVE * core_count()


def _cgroup_room(root: Path) -> Iterator[int]:
    """What each control group above this process has left; cached files count as free."""
    layouts = {
        "": (["memory.max", "memory.high"], "memory.current", ""),
        "memory": (["memory.limit_in_bytes"], "memory.usage_in_bytes", "total_"),
    }
    with suppress(OSError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controller, name = line.split(":", 2)
            if controller not in layouts:
                continue
            limits, usage, prefix = layouts[controller]
            own = Path(name.lstrip("/"))
            for group, limit in product((own, *own.parents), limits):
                folder = root / "sys/fs/cgroup" / controller / group
                with suppress(OSError, ValueError):  # no such group, or the limit is "max"
                    room = int((folder / limit).read_text())
                    with suppress(OSError):
                        room -= int((folder / usage).read_text())
                        stat = (folder / "memory.stat").read_text()
                        cached = re.findall(rf"(?m)^{prefix}(?:in)?active_file (\d+)", stat)
                        room += sum(map(int, cached))
                    yield room


_BLAS_LOCK = threading.Lock()


@contextmanager
def serial_blas() -> Iterator[None]:
    """BLAS's threads would fight ours. An OpenMP BLAS has a limit for each thread that enters."""
    blas = _controller("scipy.linalg" in sys.modules)
    with ExitStack() as limits:
        with _BLAS_LOCK:  # a limit that another fit set must never be taken for the one to restore
            unlimited = [each.filepath for each in blas.lib_controllers if each.num_threads > 1]
            if unlimited:
                limits.enter_context(blas.select(filepath=unlimited).limit(limits=1))
        yield


@cache
def _controller(has_linalg: bool) -> Any:
    """Looking takes milliseconds. It is done again for scipy.linalg, which brings its own BLAS."""
    return ThreadpoolController().select(user_api="blas")


def thread_map(
    function: Callable[[Task], Result],
    tasks: Sequence[Task],
    threads: int,
    waiting: Callable[[], object] = lambda: None,
) -> Generator[tuple[int, Result], None, None]:
    """Yield (position, result) as tasks finish; they start in the order given."""
    queue = deque(enumerate(tasks))
    finished: SimpleQueue[Any] = SimpleQueue()
    stop = threading.Event()
    stops = [stop, *getattr(_current, "stops", [])]

    @serial_blas()
    def work() -> None:
        _current.stops = stops
        try:
            while True:
                check_cancelled()
                try:
                    position, task = queue.popleft()
                except IndexError:
                    return
                finished.put((position, function(task)))
        except BaseException as error:
            finished.put(error)

    workers = [threading.Thread(target=work, daemon=True) for _ in range(min(threads, len(tasks)))]
    with serial_blas():
        try:
            for worker in workers:
                worker.start()
            for _ in tasks:
                outcome = None
                while outcome is None:
                    waiting()
                    with suppress(Empty):
                        outcome = finished.get(timeout=POLL_SECONDS)
                if isinstance(outcome, BaseException):
                    raise outcome
                yield outcome
            for worker in workers:
                worker.join()
        finally:
            stop.set()


def thread_each(function: Callable[[Task], object], tasks: Sequence[Task], threads: int) -> None:
    if threads == 1 and hasattr(_current, "stops"):  # already on a worker
        deque(map(function, tasks), maxlen=0)
    else:
        deque(thread_map(function, tasks, threads), maxlen=0)


def check_cancelled() -> None:
    """End a worker whose map, or any map around it, was left."""
    for stop in getattr(_current, "stops", ()):
        if stop.is_set():
            raise KeyboardInterrupt


class Cores:
    """Counts the threads that are at work, so that they can use the cores of the idle ones."""

    def __init__(self, count: int) -> None:
        self._count = count
        self._working: list[None] = []  # appending and popping are atomic

    @property
    def each(self) -> int:
        return max(1, self._count // max(1, len(self._working)))

    @contextmanager
    def working(self) -> Iterator[None]:
        self._working.append(None)
        try:
            yield
        finally:
            self._working.pop()


class ThreadPool:
    processes, cores, memory = 1, None, None  # `Resources` asks this machine

    @contextmanager
    def sharing(self, shared: object, threads: int) -> Iterator[Map]:
        yield lambda function, tasks, waiting: thread_map(
            partial(function, shared), tasks, threads, waiting
        )


class DaskPool:
    """`cores` and `memory` are those of the smallest worker."""

    def __init__(self, client: Any) -> None:
        self.client = client
        client.wait_for_workers(1)
        threads = client.nthreads().values()
        self.processes, self.cores = len(threads), min(threads)
        self.memory = min(client.run(worker_memory).values())

    @contextmanager
    def sharing(self, shared: object, threads: int) -> Iterator[Map]:
        # Unlike scattered data, a plugin is never dropped or moved, and also reaches workers
        # that join or restart later.
        from distributed import WorkerPlugin

        plugin, name = WorkerPlugin(), f"libsvm-ml-{uuid.uuid4().hex}"
        plugin.shared = shared
        self.client.register_plugin(plugin, name=name)
        try:
            yield partial(self._map, name)
        finally:
            with suppress(OSError):  # a worker that just died cannot answer
                self.client.unregister_worker_plugin(name)

    def _map(
        self, name: str, function: Any, tasks: Sequence[Any], waiting: Callable[[], object]
    ) -> Results:
        finished: SimpleQueue[Any] = SimpleQueue()
        pending = {}
        try:
            for position, task in enumerate(tasks):
                future = self.client.submit(_on_worker, name, function, task, pure=False)
                pending[future] = position
                future.add_done_callback(finished.put)
            while pending:
                waiting()
                with suppress(Empty):
                    future = finished.get(timeout=POLL_SECONDS)
                    yield pending.pop(future), future.result()
        finally:
            self.client.cancel(list(pending))


def active_pool() -> ThreadPool | DaskPool:
    if "distributed" in sys.modules:
        from joblib.parallel import get_active_backend

        backend = get_active_backend()[0]
        # Inside a task that joblib sent to the cluster, the cluster is busy already.
        if hasattr(backend, "client") and not backend.nesting_level:
            return DaskPool(backend.client)
    return ThreadPool()


def _on_worker(name: str, function: Any, task: Any) -> Any:
    from distributed import get_worker

    return function(get_worker().plugins[name].shared, task)


@contextmanager
def tracking(shares: dict[int, float], task: int, solves: int) -> Iterator[None]:
    """Keep in `shares` about how much of this thread's task is done."""
    _current.task = shares, task, solves
    try:
        yield
    finally:
        del _current.task


def advance_task(solves: float) -> None:
    """Report progress within this thread's task, as a part of one solve."""
    if hasattr(_current, "task"):
        shares, task, all_solves = _current.task
        shares[task] = min(1.0, shares.get(task, 0.0) + solves / all_solves)


def is_watched() -> bool:
    return "ipykernel" in sys.modules or bool(sys.stderr and sys.stderr.isatty())


class Progress:
    """Counts work in units of one fit, and appears once that has taken a second.

    `shown=None` means in a terminal or a notebook, but not in a pipe.
    """

    def __init__(self, title: str, shown: bool | None) -> None:
        self._bar: Any = None
        if is_watched() if shown is None else shown:
            from tqdm.auto import tqdm

            layout = "{desc}: {percentage:3.0f}%|{bar}| {elapsed}, {remaining} left"
            self._bar = tqdm(
                desc=title,
                total=1,
                delay=1,
                leave=False,
                miniters=0,
                smoothing=0,
                bar_format=layout,
            )

    def expect(self, fits: float) -> None:
        """At least this much work is still to come."""
        if self._bar is not None:
            self._bar.total = max(self._bar.total, self._bar.n + fits)

    def advance(self, fits: float = 0) -> None:
        if self._bar is not None:
            self._bar.update(min(fits, self._bar.total - self._bar.n))

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()
