"""Threads that share a budget of memory."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import contextmanager


class MemoryGate:
    """Lets threads through, in their order of arrival, while their bytes fit together."""

    def __init__(self, nbytes: float) -> None:
        self._nbytes, self._held = nbytes, list[float]()
        self._turn, self._change = threading.Lock(), threading.Condition()

    @contextmanager
    def holding(self, nbytes: float) -> Iterator[None]:
        with self._turn, self._change:
            while self._held and sum(self._held) + nbytes > self._nbytes + 1:
                self._change.wait()
            self._held.append(nbytes)
        try:
            yield
        finally:
            with self._change:
                self._held.remove(nbytes)
                self._change.notify_all()
