"""How many workers of somebody else's pool share this machine, this one included."""

from __future__ import annotations

import os
import re
import sys
import threading
import time
from contextlib import suppress
from functools import lru_cache


def fellow_workers() -> int:
    return _fellow_processes(os.getpid(), int(time.monotonic())) * _fellow_threads()


def _fellow_threads() -> int:
    """Only joblib's count: the threads of a server are mostly idle."""
    if "joblib" not in sys.modules:
        return 1
    from joblib.parallel import get_active_backend

    own = threading.current_thread()
    if own is threading.main_thread() or not get_active_backend()[0].nesting_level:
        return 1
    return sum(_kind(thread.name) == _kind(own.name) for thread in threading.enumerate())


@lru_cache(maxsize=1)
def _fellow_processes(pid: int, second: int) -> int:
    """A pool's processes are started by one parent in one way."""
    module = sys.modules.get("multiprocessing")
    if module is None or module.current_process().name == "MainProcess":
        return 1
    import psutil

    own, count = psutil.Process(pid), 0
    for other in parent.children() if (parent := own.parent()) else ():
        with suppress(psutil.Error):
            count += _kind(" ".join(other.cmdline())) == _kind(" ".join(own.cmdline()))
    return max(1, count)


def _kind(name: str) -> str:
    return re.sub(r"[0-9]+", "", name)
