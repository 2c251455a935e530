"""Times and peak memory, each contestant in a process of its own."""

import multiprocessing
import resource
import sys
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from public_data import is_tiny


def timed(function, *arguments, **keywords):
    start = time.perf_counter()
    return function(*arguments, **keywords), time.perf_counter() - start


def best_time(function, patience=6.0):
    times = []
    while len(times) < (1 if is_tiny() else 5) and sum(times) < patience:
        times.append(timed(function)[1])
    return min(times)


def apart(function, *arguments):
    """(result, peak MB) from a fresh process."""
    if is_tiny():
        return _with_peak(function, *arguments)
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_with_peak, function, *arguments).result()


def _with_peak(function, *arguments):
    warnings.simplefilter("ignore")
    result = function(*arguments)
    if sys.platform == "linux":  # ru_maxrss would inherit the parent's peak
        status = Path("/proc/self/status").read_text()
        return result, int(status.split("VmHWM:")[1].split()[0]) / 2**10
    return result, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
