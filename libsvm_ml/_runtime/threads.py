"""A parallel map on threads that Ctrl-C can leave at once.

The threads are daemons, because a call into LibSVM cannot be interrupted and an executor
would wait for it. LibSVM never runs on the caller's thread, where its print hook would swallow
Ctrl-C and its OpenMP state would hang a later fork.
"""

from __future__ import annotations

import threading
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import contextmanager, suppress
from queue import Empty, SimpleQueue
from typing import Any, TypeVar

from .blas import serial_blas

Task = TypeVar("Task")
Result = TypeVar("Result")

POLL_SECONDS = 0.2
_current = threading.local()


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


class Crew:
    """Counts the threads that are at work, so that they can use the cores of those that are not."""

    def __init__(self, threads: int) -> None:
        self._threads, self._working, self._lock = threads, 0, threading.Lock()

    @property
    def threads_each(self) -> int:
        return max(1, self._threads // max(1, self._working))

    @contextmanager
    def counting(self, change: int) -> Iterator[None]:
        """+1 for a thread that works, and -1 while it waits."""
        with self._lock:
            self._working += change
        try:
            yield
        finally:
            with self._lock:
                self._working -= change


class MemoryGate:
    """Lets threads through, in their order of arrival, while their bytes fit together."""

    def __init__(self, nbytes: float, crew: Crew) -> None:
        self._nbytes, self._crew, self._held = nbytes, crew, list[float]()
        self._turn, self._change = threading.Lock(), threading.Condition()

    @contextmanager
    def holding(self, nbytes: float) -> Iterator[None]:
        with self._crew.counting(-1), self._turn, self._change:
            while self._held and sum(self._held) + nbytes > self._nbytes + 1:
                self._change.wait()
            self._held.append(nbytes)
        try:
            yield
        finally:
            with self._change:
                self._held.remove(nbytes)
                self._change.notify_all()
