"""LibSVM's binary trainer."""

from __future__ import annotations

import ctypes as c
import math
import threading
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from libsvm.svm import PRINT_STRING_FUN, libsvm, svm_model

from .._base import Array, csr, starts_of
from .._model import Solved
from .._runtime import check_cancelled
from .memory import KernelTable, Nodes
from .structs import new_parameter


class _Problem(c.Structure):
    _fields_ = (("l", c.c_int), ("y", c.c_void_p), ("x", c.c_void_p))


# Training releases the GIL. The short calls keep it, as handing it over costs more than they do.
_train = c.CFUNCTYPE(c.c_void_p, c.c_void_p, c.c_void_p)(("svm_train", libsvm))
_free = c.PYFUNCTYPE(None, c.POINTER(c.c_void_p))(("svm_free_and_destroy_model", libsvm))
_set_print_hook = c.PYFUNCTYPE(None, PRINT_STRING_FUN)(("svm_set_print_string_function", libsvm))
_copy = c.PYFUNCTYPE(c.c_void_p, c.c_void_p, c.c_void_p, c.c_size_t)(
    c.cast(c.memmove, c.c_void_p).value or 0
)
HAS_OPENMP = hasattr(libsvm, "omp_set_num_threads")
_LARGE_CACHE_ROWS = 6000
_heard = threading.local()


def _listen(text: bytes) -> None:
    if text.startswith(b"\noptimization finished"):
        _heard.report = text


_PRINT_HOOK = PRINT_STRING_FUN(_listen)


@dataclass(frozen=True)
class Settings:
    nu: float | None
    tol: float
    shrink_from: float  # the number of rows from which shrinking is on
    cache_bytes: float = 0
    largest_cache: float = math.inf
    rough: bool = False  # kernel values may be computed in single precision
    threads: int = 1  # that share each of LibSVM's kernel columns


def train_binary(
    source: KernelTable | Nodes, sides: Array, costs: Array, settings: Settings
) -> Solved:
    """Solve one problem for each row of `sides`, which has an entry for each row of `source`.

    Its sign is the row's side, and its size the number of pointers to that row, which is exactly
    its weight. `costs` holds C for the +1 and the -1 side. Call this from a worker thread.
    """
    count, width = sides.shape
    entries = np.flatnonzero(sides != 0)
    has_copies = sides.dtype != np.int8
    if has_copies:
        entries = np.repeat(entries, np.abs(sides.ravel()[entries]))
    starts = np.searchsorted(entries, np.arange(count + 1) * width)
    sizes = np.diff(starts)
    rows = entries - np.repeat(np.arange(count) * width, sizes)
    signs, pointers = np.sign(sides.ravel()[entries]).astype(np.float64), source.pointers[rows]
    positives = np.diff(starts_of(signs > 0)[starts])
    smaller_side = np.minimum(positives, sizes - positives)

    # LibSVM gives no rho for one class, so there the side that is present wins outright.
    rho = np.sign(sizes - 2.0 * positives)
    found, iterations = np.zeros((2, count), dtype=np.int64)
    coef, serials = np.empty(len(rows)), np.empty(len(rows), dtype=np.intc)
    coef_at, serials_at = coef.ctypes.data, serials.ctypes.data
    signs_at, pointers_at = signs.ctypes.data, pointers.ctypes.data

    param = new_parameter("c_svc" if settings.nu is None else "nu_svc", source.kernel)
    cache_bytes = min(settings.cache_bytes, settings.largest_cache, 2**50)
    param.eps, param.cache_size = settings.tol, max(1, cache_bytes / 2**20)
    weights = (c.c_double * 2)()
    param.nr_weight, param.weight_label, param.weight = 2, (c.c_int * 2)(1, -1), weights
    problem, handle = _Problem(), c.c_void_p()
    set_openmp_threads(settings.threads)
    done = 0
    solvable = np.flatnonzero(smaller_side)
    columns = (array[solvable].tolist() for array in (starts, sizes, smaller_side, costs))
    for at, start, size, smaller, cost in zip(solvable.tolist(), *columns, strict=True):
        check_cancelled()
        problem.l, problem.y, problem.x = size, signs_at + 8 * start, pointers_at + 8 * start
        weights[:] = cost
        param.shrinking = size >= settings.shrink_from
        if settings.nu is not None:
            # nu was feasible for all rows, but a fold may have lost some of the smaller side.
            limit = 2 * smaller / size
            param.nu = settings.nu if settings.nu < limit else 0.99 * limit
        _heard.report = b"= 0"
        _set_print_hook(_PRINT_HOOK)  # global, and reset by every new svm_parameter
        handle.value = address = _train(c.addressof(problem), c.addressof(param))
        model = svm_model.from_address(address)
        found[at] = vectors = model.l
        rho[at] = model.rho[0]
        _copy(coef_at + 8 * done, model.sv_coef[0], 8 * vectors)
        _copy(serials_at + 4 * done, model.sv_indices, 4 * vectors)
        _free(handle)
        done += vectors
        iterations[at] = int(_heard.report.rpartition(b"=")[2])
    if sizes.max(initial=0) >= _LARGE_CACHE_ROWS and hasattr(libsvm, "malloc_trim"):
        libsvm.malloc_trim(0)  # glibc would keep the freed cache, on top of the next table
    support = rows[np.repeat(starts[:-1], found) + serials[:done] - 1]
    solutions = csr(coef[:done].copy(), support, starts_of(found), width)
    if has_copies:
        solutions.sum_duplicates()
    capped = int((iterations >= np.maximum(10**7, 100 * sizes)).sum())
    return Solved(solutions, rho, iterations, capped)


def seed_libsvm(seed: int) -> None:
    """For the whole process. Seed 0 is the state in which svm-train starts."""
    with suppress(AttributeError):  # a library that does not pass on its C runtime
        libsvm.srand(c.c_uint((seed + 1) % 2**32))


def set_openmp_threads(count: int) -> None:
    """For the calling thread only."""
    if HAS_OPENMP:
        libsvm.omp_set_num_threads(count)
