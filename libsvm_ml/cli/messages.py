"""Writes the commands' lines on standard error."""

from __future__ import annotations

import logging
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from .._utils.progress import STAGES, is_watched
from .arguments import PROGRAM

_LONG_SECONDS = 3.0


def say(kind: str, message: object) -> None:
    if sys.stderr is not None:
        with suppress(OSError):  # nobody listens, but the work goes on
            print(f"{PROGRAM}: {kind}:", *str(message).splitlines(), file=sys.stderr, flush=True)


class _StageLines(logging.Handler):
    """Holds back the stages until the work has turned out to be long."""

    def __init__(self) -> None:
        super().__init__()
        self._started, self._is_long = time.time(), False
        self._held: list[logging.LogRecord] = []

    def emit(self, record: logging.LogRecord) -> None:
        self._held.append(record)
        if self._is_long:
            self.write_held()

    def write_held(self) -> None:
        self.acquire()
        self._is_long = True
        for record in self._held:
            say(f"at {record.created - self._started:.0f} s", record.getMessage())
        self._held.clear()
        self.release()


@contextmanager
def stage_lines(is_quiet: bool) -> Iterator[None]:
    """Write a line for each stage of long work, where no terminal shows the bar."""
    if is_quiet or is_watched():
        yield
        return
    handler, level = _StageLines(), STAGES.level
    timer = threading.Timer(_LONG_SECONDS, handler.write_held)
    STAGES.addHandler(handler)
    STAGES.setLevel(logging.INFO)
    timer.start()
    try:
        yield
    finally:
        timer.cancel()
        STAGES.removeHandler(handler)
        STAGES.setLevel(level)
