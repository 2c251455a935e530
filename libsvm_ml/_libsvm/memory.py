"""Kernel tables and sparse vectors, laid out as LibSVM reads them."""

from __future__ import annotations

import numpy as np
from libsvm.svm import svm_node
from scipy import sparse

from .._base import Array, Matrix, ascending, csr, entry_rows, returnable, slices, starts_of, stored
from .._kernels import Kernel, Precomputed

NODE = np.dtype(svm_node)
if NODE.itemsize != 16:
    raise ImportError("libsvm_ml needs a 64-bit platform")


class KernelTable:
    """A square kernel matrix that LibSVM reads in place, at 8 bytes an entry.

    For a precomputed kernel LibSVM only reads `x[i][int(x[j][0].value)].value`, never a node's
    index. So two rows are interleaved, each lying in the index fields of the other's nodes.
    """

    kernel = Precomputed()

    def __init__(self, rows: Array, count: int) -> None:
        """Room for an even number of `rows`, in that order, out of `count` training rows."""
        # An odd number of cache lines to a row keeps the serial numbers in different cache sets.
        nodes = 4 * ((len(rows) + 4) // 4 | 1)
        self._cells = returnable((len(rows) // 2, nodes, 2), np.float64)
        self.nbytes = self._cells.nbytes
        place = np.zeros(count, dtype=np.int64)
        place[rows] = np.arange(len(rows))
        self._serials, self._heads = place + 1, (place >> 1) * (2 * nodes) + (place & 1)
        self.pointers = self._cells.ctypes.data + 8 * self._heads - svm_node.value.offset

    def write(self, row: int, column: int, values: Array) -> None:
        """Fill the block that starts at these places. It covers whole pairs of rows."""
        block = self._cells[row // 2 :, column + 1 :][: len(values) // 2, : values.shape[1]]
        values = values.astype(np.float64, copy=False)
        if values.T.flags.c_contiguous:  # both rows' values lie side by side already
            block.view(np.complex128)[..., 0] = values.T.view(np.complex128).T
        else:
            block[..., 0], block[..., 1] = values[::2], values[1::2]

    def square(self, start: int, size: int) -> Array:
        """A view of the cells among `size` rows, to copy between tables as it is."""
        return self._cells[start // 2 :, start + 1 :][: size // 2, :size]

    def close(self) -> None:
        """Give back the memory now, whoever still refers to the table."""
        del self.pointers, self._cells

    def finish(self, rows: Array, diagonal: Array) -> None:
        """Last, when the threads that filled the table have paid for touching its pages."""
        self._cells.ravel()[self._heads[rows]] = self._serials[rows]
        self._cells.ravel()[self._heads[rows] + 2 * self._serials[rows]] = diagonal

    def weighted_sum(self, rows: Array, weights: Array, columns: Array) -> Array:
        """weights @ read(rows, columns), but from whole rows, which is several times faster."""
        pairs, nodes, _ = self._cells.shape
        place = self._serials[rows] - 1
        lane = place & 1
        order = np.argsort(lane, kind="stable")
        starts = np.array([0, len(lane) - lane.sum(), len(lane)])
        lanes = csr(weights[order], place[order] >> 1, starts, pairs)
        sums = (lanes @ self._cells.reshape(pairs, -1)).reshape(2, nodes, 2)
        return np.asarray((sums[0, :, 0] + sums[1, :, 1])[self._serials[columns]])

    def read(self, rows: Array, columns: Array) -> Array:
        cells = self._heads[rows, None] + 2 * self._serials[columns]
        return np.asarray(self._cells.ravel().take(cells))


class Nodes:
    """Rows as LibSVM's sparse vectors, for its own kernels. Column j becomes feature j."""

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
