"""Spreads tasks over this machine's threads, or over a Dask cluster."""

from __future__ import annotations

import sys
import uuid
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from queue import Empty, SimpleQueue
from typing import Any, TypeAlias

from .resources import worker_memory
from .threads import POLL_SECONDS, thread_map

Results: TypeAlias = Generator[tuple[int, Any], None, None]
# map(function, tasks, waiting) yields (position, function(shared, task)) as tasks finish.
Map: TypeAlias = Callable[[Callable[[Any, Any], Any], Sequence[Any], Callable[[], object]], Results]


class ThreadPool:
    processes, cores, memory = 1, None, None  # `Resources` asks this machine

    @contextmanager
    def sharing(self, shared: object, threads: int) -> Iterator[Map]:
        yield lambda function, tasks, waiting: thread_map(
            partial(function, shared), tasks, threads, waiting
        )


class DaskPool:
    """Runs tasks on a Dask cluster. `cores` and `memory` are those of the smallest worker."""

    def __init__(self, client: Any) -> None:
        self.client = client
        client.wait_for_workers(1)
        threads = client.nthreads().values()
        self.processes, self.cores = len(threads), min(threads)
        self.memory = min(client.run(worker_memory).values())

    @contextmanager
    def sharing(self, shared: object, threads: int) -> Iterator[Map]:
        # Unlike scattered data, a plugin is never dropped or moved, and also reaches workers
        # that join or restart later.
        from distributed import WorkerPlugin

        plugin, name = WorkerPlugin(), f"libsvm-ml-{uuid.uuid4().hex}"
        plugin.shared = shared
        self.client.register_plugin(plugin, name=name)
        try:
            yield partial(self._map, name)
        finally:
            with suppress(OSError):  # a worker that just died cannot answer
                self.client.unregister_worker_plugin(name)

    def _map(
        self, name: str, function: Any, tasks: Sequence[Any], waiting: Callable[[], object]
    ) -> Results:
        finished: SimpleQueue[Any] = SimpleQueue()
        pending = {}
        try:
            for position, task in enumerate(tasks):
                future = self.client.submit(_on_worker, name, function, task, pure=False)
                pending[future] = position
                future.add_done_callback(finished.put)
            while pending:
                waiting()
                with suppress(Empty):
                    future = finished.get(timeout=POLL_SECONDS)
                    yield pending.pop(future), future.result()
        finally:
            self.client.cancel(list(pending))


def active_pool() -> ThreadPool | DaskPool:
    if "distributed" in sys.modules:
        from joblib.parallel import get_active_backend

        backend = get_active_backend()[0]
        # Inside a task that joblib sent to the cluster, the cluster is busy already.
        if hasattr(backend, "client") and not backend.nesting_level:
            return DaskPool(backend.client)
    return ThreadPool()


def _on_worker(name: str, function: Any, task: Any) -> Any:
    from distributed import get_worker

    return function(get_worker().plugins[name].shared, task)
