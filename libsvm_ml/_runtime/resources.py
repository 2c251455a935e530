"""How many cores and how much memory this process may use."""

from __future__ import annotations

import os
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path

# The default budget leaves room for the data, the model and other programs.
_DEFAULT_SHARE = 0.6
_UNKNOWN_MEMORY = 4 * 2**30


@dataclass(frozen=True)
class Resources:
    """What the user allowed; None leaves it to the machine."""

    n_jobs: int | None = None
    memory_mb: float | None = None

    def threads(self, cores: int) -> int:
        wanted = self.n_jobs or -1
        return max(1, min(cores, wanted if wanted > 0 else cores + 1 + wanted))

    def budget(self, available: int | None = None) -> int:
        """In bytes."""
        if self.memory_mb is not None:
            return int(self.memory_mb * 2**20)
        return int(_DEFAULT_SHARE * (available or recently_available_memory()))


@cache
def core_count() -> int:
    import joblib  # slow to import, and a single row's prediction never gets here

    return int(joblib.cpu_count())


def recently_available_memory() -> int:
    """At most a second old: asking takes milliseconds, which a loop of small fits would feel."""
    return _available_during(int(time.monotonic()))


@lru_cache(maxsize=1)
def _available_during(second: int) -> int:
    return available_memory()


def available_memory(root: Path = Path("/")) -> int:
    """Bytes that can be allocated without swapping or hitting a container's limit."""
    try:
        free = _fields(root / "proc/meminfo")["MemAvailable:"] * 1024
    except (OSError, KeyError):
        try:
            free = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // 2
        except (AttributeError, ValueError):
            free = _UNKNOWN_MEMORY
    return max(2**24, min([free, *_cgroup_room(root)]))


def _cgroup_room(root: Path) -> Iterator[int]:
    """What each control group above this process has left; idle page cache counts as free."""
    layouts = {
        "": ("memory.max", "memory.current", "inactive_file"),
        "memory": ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"),
    }
    with suppress(OSError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controller, name = line.split(":", 2)
            if controller not in layouts:
                continue
            limit, usage, idle = layouts[controller]
            own = Path(name.lstrip("/"))
            for group in (own, *own.parents):
                folder = root / "sys/fs/cgroup" / controller / group
                with suppress(OSError, ValueError):  # no such group, or the limit is "max"
                    room = int((folder / limit).read_text()) - int((folder / usage).read_text())
                    yield room + _fields(folder / "memory.stat").get(idle, 0)


def _fields(path: Path) -> dict[str, int]:
    return {name: int(value) for name, value, *_ in map(str.split, path.read_text().splitlines())}
