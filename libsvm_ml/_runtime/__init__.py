"""Cores, memory, threads or Dask, and the progress bar."""

from .blas import serial_blas
from .pools import Map, active_pool
from .progress import Progress, note_round, tracking
from .resources import Resources
from .threads import Crew, MemoryGate, check_cancelled, thread_each, thread_map
