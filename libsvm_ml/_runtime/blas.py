"""Keeps BLAS to one thread while our own threads run, since they would fight."""

from __future__ import annotations

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from threadpoolctl import ThreadpoolController

_lock = threading.Lock()
_users = 0
# By their files: the libraries with one limit for the whole process, and the limits that they had.
_original: dict[str, tuple[Any, int]] = {}


@contextmanager
def serial_blas() -> Iterator[None]:
    """Every thread that computes must enter, because an OpenMP BLAS has a limit for each."""
    global _users
    shared, per_thread = _libraries("scipy.linalg" in sys.modules)
    own = _limit(per_thread, [1] * len(per_thread))
    with _lock:
        for library in shared:
            if library.filepath not in _original:
                _original[library.filepath] = library, _limit([library], [1])[0]
        _users += 1
    try:
        yield
    finally:
        with _lock:
            _users -= 1
            while _original and not _users:
                library, count = _original.popitem()[1]
                _limit([library], [count])
        _limit(per_thread, own)


def _limit(libraries: list[Any], counts: list[int]) -> list[int]:
    """Gives the counts that they had."""
    before = [library.num_threads for library in libraries]
    for library, count in zip(libraries, counts, strict=True):
        library.set_num_threads(count)
        # From threadpoolctl 3.8, OpenBLAS would now obey no thread but this one.
        getattr(library, "clear_controlling_thread", lambda: None)()
    return before


@cache
def _libraries(has_linalg: bool) -> tuple[list[Any], list[Any]]:
    """They are looked for again once scipy.linalg is there, since it brings a BLAS of its own."""
    found = ThreadpoolController().select(user_api="blas").lib_controllers
    per_thread = [
        library
        for library in found
        if library.internal_api == "mkl" or getattr(library, "threading_layer", "") == "openmp"
    ]
    return [library for library in found if library not in per_thread], per_thread
