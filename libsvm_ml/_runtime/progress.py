"""The progress bar."""

from __future__ import annotations

import sys
from typing import Any


class Progress:
    """Counts work in units of one fit, and appears once that has taken a second.

    `shown=None` means in a terminal or a notebook, but not in a pipe.
    """

    def __init__(self, title: str, shown: bool | None) -> None:
        self._bar: Any = None
        if shown is None:
            shown = "ipykernel" in sys.modules or bool(sys.stderr and sys.stderr.isatty())
        if shown:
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
