"""Cores, memory, threads or Dask, and the progress bar."""

from .pools import Map, active_pool
from .progress import Progress
from .resources import Resources, core_count
from .threads import check_cancelled, serial_blas, thread_each, thread_map
