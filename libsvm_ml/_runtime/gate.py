"""Threads that share memory and cores."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import contextmanager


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
