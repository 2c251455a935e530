"""Warns of what was found in rows. Findings are data, so those of a file's batches add up."""

from __future__ import annotations

import threading
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from typing import Any, Protocol

from .checks import warn

_current = threading.local()


class Finding(Protocol):
    @property
    def subject(self) -> Hashable:
        """Name what it is about. Findings of one class with the same subject add up."""

    def plus(self, other: Any) -> Finding: ...

    def message(self) -> str | None:
        """Give the warning, unless there is nothing to warn of."""


def report(finding: Finding) -> None:
    totals = getattr(_current, "totals", None)
    if totals is None:
        message = finding.message()
        if message:
            warn(message)
        return
    key = type(finding), finding.subject
    totals[key] = totals[key].plus(finding) if key in totals else finding


@contextmanager
def added_up() -> Iterator[None]:
    """Hold back this thread's findings, and warn of their totals if all goes well."""
    _current.totals = totals = dict[Hashable, Finding]()
    try:
        yield
    finally:
        _current.totals = None
    for message in sorted(filter(None, (each.message() for each in totals.values()))):
        warn(message)
