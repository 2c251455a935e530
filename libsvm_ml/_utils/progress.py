"""Shows the progress bar, and lets a task move it."""

from __future__ import annotations

import logging
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

STAGES = logging.getLogger("libsvm_ml.stages")
_current = threading.local()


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


def announce(stage: str) -> None:
    """Name the stage of the work that starts now, for logs that cannot show a bar."""
    STAGES.info(stage)


def is_watched() -> bool:
    return "ipykernel" in sys.modules or bool(sys.stderr and sys.stderr.isatty())


class Progress:
    """Counts work in units of one fit, and appears once that has taken a second.

    `shown=None` means in a terminal or a notebook, but not in a pipe.
    """

    def __init__(self, title: str, shown: bool | None) -> None:
        outer: Progress | None = getattr(_current, "outer", None)
        self._bar: Any = outer._bar if outer else None
        self._is_part = outer is not None
        announce(title)
        if shown is None:
            shown = is_watched()
        if shown and not self._is_part:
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
        """Announce that at least this much work is still to come."""
        if self._bar is not None:
            self._bar.total = max(self._bar.total, self._bar.n + fits)

    def advance(self, fits: float = 0) -> None:
        if self._bar is not None:
            self._bar.update(min(fits, self._bar.total - self._bar.n))

    def close(self) -> None:
        if self._bar is not None and not self._is_part:
            self._bar.close()


@contextmanager
def one_bar(title: str, shown: bool | None) -> Iterator[Progress]:
    """Have all work that this thread starts meanwhile share one bar."""
    outer = getattr(_current, "outer", None)
    progress = _current.outer = Progress(title, shown)
    try:
        yield progress
    finally:
        _current.outer = outer
        progress.close()
