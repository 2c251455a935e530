"""Runs work on threads that Ctrl-C can leave at once, and shares the cores among them.

The threads are daemons, because a call into LibSVM cannot be interrupted and an executor would wait
for it. LibSVM never runs on the caller's thread, where its print hook would swallow Ctrl-C and its
OpenMP state would hang a later fork.
"""

from __future__ import annotations

import sys
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from queue import Empty, SimpleQueue
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController

Task = TypeVar("Task")
Result = TypeVar("Result")

POLL_SECONDS = 0.2
_current = threading.local()


_BLAS_LOCK = threading.Lock()


@contextmanager
def serial_blas() -> Iterator[None]:
    """Limit BLAS to one thread, since its threads would fight ours.

    An OpenMP BLAS has a limit for each thread that enters.
    """
    blas = _controller("scipy.linalg" in sys.modules)
    with ExitStack() as limits:
        with _BLAS_LOCK:  # a limit that another fit set must never be taken for the one to restore
            unlimited = [each.filepath for each in blas.lib_controllers if each.num_threads > 1]
            if unlimited:
                limits.enter_context(blas.select(filepath=unlimited).limit(limits=1))
        yield


@cache
def _controller(has_linalg: bool) -> Any:
    """Find and remember the loaded BLAS libraries.

    scipy.linalg brings its own, so it starts a new search.
    """
    return ThreadpoolController().select(user_api="blas")


_OPENMP_LOCK = threading.Lock()
_openmp_limits: list[int] = []  # of the calls that are under way
_openmp_before = ExitStack()


@contextmanager
def microsoft_openmp(count: int) -> Iterator[None]:
    """Limit the OpenMP of LibSVM's Windows wheel, where one limit holds for the whole process."""
    with _OPENMP_LOCK:
        _openmp_limits.append(count)
        limit = _vcomp().limit(limits=min(_openmp_limits))
        if len(_openmp_limits) == 1:
            _openmp_before.enter_context(limit)
    try:
        yield
    finally:
        with _OPENMP_LOCK:
            _openmp_limits.remove(count)
            if not _openmp_limits:
                _openmp_before.close()


@cache
def _vcomp() -> Any:
    return ThreadpoolController().select(prefix="vcomp")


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
