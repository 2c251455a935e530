"""Calls LibSVM's binary trainer and builds its structs. No other module uses ctypes."""

from __future__ import annotations

import ctypes as c
import itertools
import math
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from copy import copy as shallow_copy
from dataclasses import dataclass
from typing import Any

import numpy as np
from libsvm.svm import svm_model, svm_node, svm_parameter, svm_problem
from libsvm.svmutil import PRINT_STRING_FUN, libsvm
from scipy import sparse

from .._utils.arrays import (
    Array,
    Matrix,
    Sparse,
    ascending,
    csr,
    dense,
    entry_rows,
    returnable,
    slices,
    starts_of,
    stored,
)
from .._utils.names import KERNELS, SVM_TYPES
from .._utils.threads import check_cancelled, microsoft_openmp
from .kernels.functions import Kernel, Precomputed, kernel_named
from .merger import Solved, StockLayout

NODE = np.dtype(svm_node)
if NODE.itemsize != 16:
    raise ImportError("libsvm_ml needs a 64-bit platform")

_DOUBLE_FIELDS = ("rho", "probA", "probB", "prob_density_marks")


class _Problem(c.Structure):
    _fields_ = (("l", c.c_int), ("y", c.c_void_p), ("x", c.c_void_p))


# Training releases the GIL. The short calls keep it, as handing it over costs more than they do.
_train = c.CFUNCTYPE(c.c_void_p, c.c_void_p, c.c_void_p)(("svm_train", libsvm))
_free = c.PYFUNCTYPE(None, c.POINTER(c.c_void_p))(("svm_free_and_destroy_model", libsvm))
_set_print_hook = c.PYFUNCTYPE(None, PRINT_STRING_FUN)(("svm_set_print_string_function", libsvm))
_copy = c.PYFUNCTYPE(c.c_void_p, c.c_void_p, c.c_void_p, c.c_size_t)(
    c.cast(c.memmove, c.c_void_p).value or 0
)
_EXPORTS_OPENMP = hasattr(libsvm, "omp_set_num_threads")
_UNSEEDED = itertools.count(1, 2654435761)  # seeds that lie far apart
_ITERATION_CAP = 10**7
_LARGE_CACHE_ROWS = 6000
_heard = threading.local()


def _listen(text: bytes) -> None:
    if text.startswith(b"\noptimization finished"):
        _heard.report = text
        if hasattr(_heard, "capped") and int(text.rpartition(b"=")[2]) >= _ITERATION_CAP:
            _heard.capped.append(text)


_PRINT_HOOK = PRINT_STRING_FUN(_listen)


@dataclass(frozen=True)
class Settings:
    nu: float | None
    tol: float
    shrink_from: float  # the number of rows from which shrinking is on
    cache_bytes: float = 0
    largest_cache: float = math.inf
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
    done = 0
    solvable = np.flatnonzero(smaller_side)
    columns = (array[solvable].tolist() for array in (starts, sizes, smaller_side, costs))
    with openmp_threads(settings.threads):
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
    return Solved(solutions, rho, iterations, int((iterations >= iteration_cap(sizes)).sum()))


def iteration_cap(rows: Array | int) -> Array:
    """Give the number of iterations after which LibSVM gives up."""
    return np.asarray(np.maximum(_ITERATION_CAP, 100 * rows))


def count_capped_solves(param: Any) -> list[bytes]:
    """Silence upstream on this thread, and list each solve that hits the iteration limit."""
    param.print_func, _heard.capped = _PRINT_HOOK, []
    capped: list[bytes] = _heard.capped
    return capped


def seed_libsvm(seed: int | None) -> None:
    """Seed the `rand` of LibSVM. Seed 0 is the state in which svm-train starts.

    Without a seed it goes on. On Windows each new thread would start it again.
    """
    if sys.platform == "win32":
        c.cdll.ucrtbase.srand(c.c_uint((next(_UNSEEDED) if seed is None else seed + 1) % 2**32))
    elif seed is not None and hasattr(libsvm, "srand"):
        libsvm.srand(c.c_uint((seed + 1) % 2**32))


@contextmanager
def openmp_threads(count: int) -> Iterator[None]:
    """Set how many threads LibSVM starts for the calls that this thread makes."""
    if not _EXPORTS_OPENMP:
        with microsoft_openmp(count):
            yield
        return
    before = libsvm.omp_get_max_threads()
    libsvm.omp_set_num_threads(count)
    try:
        yield
    finally:
        libsvm.omp_set_num_threads(before)


class KernelTable:
    """Holds a square kernel matrix that LibSVM reads in place, at 8 bytes an entry.

    For a precomputed kernel LibSVM only reads `x[i][int(x[j][0].value)].value`, never a node's
    index. So two rows are interleaved, each lying in the index fields of the other's nodes.
    """

    kernel = Precomputed()

    def __init__(self, rows: Array, count: int) -> None:
        """Make room for an even number of `rows`, in that order, out of `count` training rows."""
        # An odd number of cache lines to a row keeps the serial numbers in different cache sets.
        nodes = 4 * ((len(rows) + 4) // 4 | 1)
        self._cells = returnable((len(rows) // 2, nodes, 2), np.float64)
        self.nbytes = self._cells.nbytes
        place = np.zeros(count, dtype=np.int64)
        place[rows] = np.arange(len(rows))
        self._serials, self._heads = place + 1, (place >> 1) * (2 * nodes) + (place & 1)
        self.pointers = self._cells.ctypes.data + 8 * self._heads - svm_node.value.offset

    def copy(self) -> KernelTable:
        twin = shallow_copy(self)
        twin._cells = returnable(self._cells.shape, np.float64)
        twin._cells[:] = self._cells
        twin.pointers = self.pointers + (twin._cells.ctypes.data - self._cells.ctypes.data)
        return twin

    def write(self, row: int, column: int, values: Array) -> None:
        """Fill the tile that starts at these places. It covers whole pairs of rows."""
        tile = self._cells[row // 2 :, column + 1 :][: len(values) // 2, : values.shape[1]]
        if values.dtype == np.float64 and values.T.flags.c_contiguous:
            # The values of both rows lie side by side already.
            tile.view(np.complex128)[..., 0] = values.T.view(np.complex128).T
        else:
            tile[..., 0], tile[..., 1] = values[::2], values[1::2]

    def close(self) -> None:
        """Give back the memory now, whoever still refers to the table."""
        del self.pointers, self._cells

    def finish(self, rows: Array, diagonal: Array) -> None:
        """Write the indices.

        This comes last, so that the filling threads are first to touch each page.
        """
        self._cells.ravel()[self._heads[rows]] = self._serials[rows]
        self.write_diagonal(rows, diagonal)

    def write_diagonal(self, rows: Array, diagonal: Array) -> None:
        self._cells.ravel()[self._heads[rows] + 2 * self._serials[rows]] = diagonal

    def read(self, rows: Array, columns: Array) -> Array:
        cells = self._heads[rows, None] + 2 * self._serials[columns]
        return np.asarray(self._cells.ravel().take(cells))


class Nodes:
    """Holds rows as LibSVM's sparse vectors, for its own kernels. Column j becomes feature j."""

    def __init__(self, X: Matrix, kernel: Kernel) -> None:
        self.kernel = kernel
        counts = np.diff(X.indptr) if sparse.issparse(X) else np.count_nonzero(X, axis=1)
        starts = starts_of(counts + 1)
        self._nodes = np.zeros(starts[-1], dtype=NODE)
        self._nodes["index"] = -1
        self.nbytes = self._nodes.nbytes
        self.pointers = self._nodes.ctypes.data + NODE.itemsize * starts[:-1]
        for part in slices(X.shape[0], max(1, 2**18 * X.shape[0] // max(1, stored(X).size))):
            rows = ascending(X[part])
            at = starts[part.start] + np.arange(rows.nnz) + entry_rows(rows)
            self._nodes["index"][at], self._nodes["value"][at] = rows.indices, rows.data


def new_parameter(svm_type: str, kernel: Kernel) -> Any:
    param = svm_parameter.__new__(svm_parameter)  # __init__ would reset the print hook
    param.svm_type, param.kernel_type = SVM_TYPES.index(svm_type), KERNELS.index(kernel.name)
    param.gamma, param.degree, param.coef0, param.C = kernel.gamma, kernel.degree, kernel.coef0, 1
    return param


def copy_parameter(param: Any) -> Any:
    """Make a plain svm_parameter with the same fields and attributes."""
    copy = svm_parameter.from_buffer_copy(param)
    copy.__dict__.update(param.__dict__)
    count = param.nr_weight
    set_weights(copy, param.weight_label[:count], param.weight[:count])
    return copy


def set_weights(param: Any, labels: Sequence[int], weights: Sequence[float]) -> None:
    param.nr_weight = count = len(labels)
    param.weight_label, param.weight = (c.c_int * count)(*labels), (c.c_double * count)(*weights)


def kernel_of(param: Any) -> Kernel:
    return kernel_named(KERNELS[param.kernel_type], param.gamma, param.degree, param.coef0)


def to_struct(stock: StockLayout, param: Any = None) -> Any:
    """Make a pointer to an svm_model, which keeps the NumPy memory behind it alive."""
    model = svm_model()
    model.param = new_parameter(stock.svm_type, stock.kernel) if param is None else param
    model.nr_class, model.l = stock.classes, len(stock.vector_of)
    nodes = Nodes(stock.vectors, stock.kernel)
    coef = np.ascontiguousarray(dense(stock.coef.T))
    rows = stock.training_rows
    fields = {
        "SV": (nodes.pointers[stock.vector_of], np.int64),
        "sv_coef": (coef.ctypes.data + 8 * model.l * np.arange(len(coef)), np.int64),
        "label": (stock.labels, np.intc),
        "nSV": (stock.sizes, np.intc),
        "sv_indices": (None if rows is None else rows + 1, np.intc),
    } | {name: (getattr(stock, name), np.float64) for name in _DOUBLE_FIELDS}
    model.memory = [nodes, coef, param]
    for name, (values, dtype) in fields.items():
        if values is not None:
            array = np.array(values, dtype=dtype)
            model.memory.append(array)
            setattr(model, name, array.ctypes.data_as(type(getattr(model, name))))
    return c.pointer(model)


def from_struct(model: Any) -> StockLayout:
    """Copy out a model that upstream trained or loaded."""
    classes, lines = model.nr_class, model.l
    pairs = classes * (classes - 1) // 2

    def copied(pointer: Any, count: int) -> Any:
        return np.array(pointer[:count]) if pointer else None

    if not classes:
        raise ValueError("this svm_model is empty")
    kernel = kernel_of(model.param)
    vectors = from_node_arrays(model.SV[:lines])
    coef = np.array([model.sv_coef[row][:lines] for row in range(classes - 1)])
    return StockLayout(
        svm_type=SVM_TYPES[model.param.svm_type],
        kernel=kernel,
        rho=np.array(model.rho[:pairs]),
        coef=sparse.csr_array(coef.reshape(classes - 1, lines).T),
        vectors=kernel.saved_part(vectors),
        vector_of=np.arange(lines),
        labels=copied(model.label, classes),
        sizes=copied(model.nSV, classes),
        probA=copied(model.probA, pairs),
        probB=copied(model.probB, pairs),
        prob_density_marks=copied(model.prob_density_marks, 10),
        training_rows=copied(model.sv_indices, lines) - 1 if model.sv_indices else None,
    )


def from_problem(problem: Any) -> tuple[Array, Sparse]:
    """Read the labels and rows of an svm_problem. Column j is feature j."""
    return np.array(problem.y[: problem.l]), _from_nodes(nodes_of(problem))


def nodes_of(problem: Any) -> Array:
    """Give all nodes of an svm_problem, with the one of index -1 that ends each row."""
    space = problem.x_space
    return space if isinstance(space, np.ndarray) else np.frombuffer(b"".join(space), NODE)


def copy_problem(problem: Any, nodes: Array) -> Any:
    """Make an svm_problem that shares no memory with this one, whose `nodes` are given."""
    copy = svm_problem.__new__(svm_problem)
    copy.l, copy.n = problem.l, problem.n
    copy.y = (c.c_double * problem.l).from_buffer_copy(c.string_at(problem.y, 8 * problem.l))
    copy.x_space = nodes = np.frombuffer(nodes.tobytes(), NODE)
    starts = np.append(0, np.flatnonzero(nodes["index"] == -1)[:-1] + 1)
    pointers = nodes.ctypes.data + NODE.itemsize * starts.astype(np.int64)
    copy.x = (c.POINTER(svm_node) * problem.l).from_buffer_copy(pointers)
    return copy


def pointer_to(model: Any) -> Any:
    return c.pointer(model)


def count_nodes(row: Any) -> int:
    count = 0
    while row[count].index != -1:
        count += 1
    return count


def is_node_array(row: Any) -> bool:
    return isinstance(row, c.Array | c.POINTER(svm_node))


def from_node_arrays(rows: Any) -> Sparse:
    """Read node arrays, or pointers to them, into a matrix whose column j is feature j."""
    pieces = [c.string_at(row, (count_nodes(row) + 1) * NODE.itemsize) for row in rows]
    return _from_nodes(np.frombuffer(b"".join(pieces), NODE))


def _from_nodes(nodes: Array) -> Sparse:
    real = nodes["index"] != -1
    ends = np.flatnonzero(~real)
    indices = nodes["index"][real]
    if indices.min(initial=0) < 0:
        raise ValueError("feature indices must not be negative")
    starts = np.append(0, ends - np.arange(len(ends)))
    return csr(nodes["value"][real], indices, starts, int(indices.max(initial=0)) + 1)
