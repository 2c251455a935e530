"""Finds the cores and the memory that this process may use."""

from __future__ import annotations

import os
import re
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, lru_cache
from itertools import product
from pathlib import Path
from typing import Any

# The default budget leaves room for the data, the model and other programs.
_DEFAULT_SHARE = 0.6
# Address space that a thread reserves for its stack, its malloc arena and BLAS's buffer.
_THREAD_RESERVE = 160 * 2**20


@dataclass(frozen=True)
class Resources:
    """Holds the limits that the user set. None stands for this worker's share of the machine."""

    n_jobs: int | None = None
    memory_mb: float | None = None

    def threads(self, cores: int | None = None) -> int:
        """Count the threads to use, out of this machine's cores or those of a cluster's worker."""
        if self.n_jobs is None:
            return cores or _own_cores()
        cores = cores or core_count()
        return max(1, min(cores, self.n_jobs if self.n_jobs > 0 else cores + 1 + self.n_jobs))

    def budget(self, available: int | None = None) -> int:
        """Give the memory budget in bytes."""
        if self.memory_mb is not None:
            return max(1, int(self.memory_mb * 2**20))
        return int(_DEFAULT_SHARE * (available or _own_memory()))


def _own_cores() -> int:
    """Count this process's cores.

    A Dask task has one, and joblib sets OMP_NUM_THREADS for its processes.
    """
    if _dask_worker():
        return 1
    multiprocessing, told = sys.modules.get("multiprocessing"), os.getenv("OMP_NUM_THREADS", "")
    if multiprocessing and multiprocessing.parent_process() and told.isdigit():
        return max(1, min(core_count(), int(told)))
    return core_count()


def _own_memory() -> int:
    if worker := _dask_worker():
        return worker_memory(worker) // int(worker.state.nthreads)
    return _available_during(int(time.monotonic())) * _own_cores() // core_count()


def _dask_worker() -> Any:
    if "distributed" in sys.modules:
        with suppress(ValueError):  # this is no task
            return sys.modules["distributed"].get_worker()
    return None


def worker_memory(dask_worker: Any) -> int:
    available = available_memory()
    return min(available, dask_worker.memory_manager.memory_limit or available)


@cache
def core_count() -> int:
    import joblib  # slow to import, and a single row's prediction never gets here

    return int(joblib.cpu_count())


@lru_cache(maxsize=1)
def _available_during(second: int) -> int:
    """Remember the available memory briefly, since asking would slow a loop of small fits."""
    return available_memory()


def available_memory(root: Path = Path("/")) -> int:
    """Count the bytes that can be allocated without swapping or hitting a process limit."""
    import psutil

    free: int = min([psutil.virtual_memory().available, *_cgroup_room(root), *_ulimit_room()])
    return max(2**24, free)


def _ulimit_room() -> Iterator[int]:
    import psutil

    process = psutil.Process()
    if hasattr(process, "rlimit"):
        used = process.memory_info()
        for kind, taken in ((psutil.RLIMIT_AS, used.vms), (psutil.RLIMIT_DATA, used.data)):
            if (limit := process.rlimit(kind)[0]) != psutil.RLIM_INFINITY:
                yield limit - taken - _THREAD_RESERVE * core_count()


def _cgroup_room(root: Path) -> Iterator[int]:
    """Find the memory that each control group above this process has left.

    Cached files count as free.
    """
    layouts = {
        "": (["memory.max", "memory.high"], "memory.current", ""),
        "memory": (["memory.limit_in_bytes"], "memory.usage_in_bytes", "total_"),
    }
    with suppress(OSError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controller, name = line.split(":", 2)
            if controller not in layouts:
                continue
            limits, usage, prefix = layouts[controller]
            own = Path(name.lstrip("/"))
            for group, limit in product((own, *own.parents), limits):
                folder = root / "sys/fs/cgroup" / controller / group
                with suppress(OSError, ValueError):  # no such group, or the limit is "max"
                    room = int((folder / limit).read_text())
                    with suppress(OSError):
                        room -= int((folder / usage).read_text())
                        stat = (folder / "memory.stat").read_text()
                        cached = re.findall(rf"(?m)^{prefix}(?:in)?active_file (\d+)", stat)
                        room += sum(map(int, cached))
                    yield room
