"""Keeps BLAS to one thread while our own threads run, since they would fight."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from threadpoolctl import ThreadpoolController

_lock = threading.Lock()
_users = 0
_original: list[int] = []  # of the libraries with one limit for the whole process


@contextmanager
def serial_blas() -> Iterator[None]:
    """Every thread that computes must enter, because an OpenMP BLAS has a limit for each."""
    global _users, _original
    shared, per_thread = _libraries()
    own = _limit(per_thread, [1] * len(per_thread))
    with _lock:
        if not _users:
            _original = _limit(shared, [1] * len(shared))
        _users += 1
    try:
        yield
    finally:
        with _lock:
            _users -= 1
            if not _users:
                _limit(shared, _original)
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
def _libraries() -> tuple[list[Any], list[Any]]:
    found = ThreadpoolController().select(user_api="blas").lib_controllers
    per_thread = [
        library
        for library in found
        if library.internal_api == "mkl" or getattr(library, "threading_layer", "") == "openmp"
    ]
    return [library for library in found if library not in per_thread], per_thread
