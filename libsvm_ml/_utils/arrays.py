"""Treats dense and CSR matrices alike.

A CSR matrix may be two billion columns wide, so `used_columns` and `take_columns` allocate
nothing of that size. The others expect a matrix that those two have narrowed.
"""

from __future__ import annotations

import math
import mmap
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

Array: TypeAlias = NDArray[Any]
Sparse: TypeAlias = Any  # a CSR array
Matrix: TypeAlias = Any  # a 2-D ndarray or a CSR array


def slices(length: int, step: int) -> list[slice]:
    return [slice(start, min(start + step, length)) for start in range(0, length, step)]


def starts_of(counts: Any) -> Array:
    """Find where consecutive runs of these lengths start, and where the last one ends."""
    return np.concatenate(([0], np.cumsum(counts, dtype=np.int64)))


def csr(values: Array, columns: Array, starts: Array, width: int) -> Sparse:
    """Make a CSR array with 32-bit indices where they suffice."""
    index = np.int32 if max(width, len(values)) < 2**31 else np.int64
    parts = values, columns.astype(index, copy=False), starts.astype(index, copy=False)
    return sparse.csr_array(parts, shape=(len(starts) - 1, width))


def ascending(X: Matrix) -> Sparse:
    """Sort the indices of a CSR array.

    SciPy's products leave them unsorted, and LibSVM misreads that.
    """
    X = sparse.csr_array(X)
    return X if X.has_sorted_indices else X.sorted_indices()


def dense(X: Matrix) -> Array:
    return np.asarray(X.toarray() if sparse.issparse(X) else X)


def stored(X: Matrix) -> Array:
    """Give the values that X keeps in memory."""
    return np.asarray(X.data if sparse.issparse(X) else X)


def density(X: Matrix) -> float:
    return float(np.count_nonzero(stored(X)) / max(1, X.shape[0] * X.shape[1]))


def entry_rows(X: Sparse) -> Array:
    """Give the row of each stored entry."""
    return np.repeat(np.arange(X.shape[0]), np.diff(X.indptr))


def keep_entries(X: Sparse, keep: Array) -> Sparse:
    return csr(X.data[keep], X.indices[keep], starts_of(keep)[X.indptr], X.shape[1])


def side_by_side(pieces: Sequence[Matrix]) -> Sparse:
    return ascending(sparse.hstack(list(map(sparse.csr_array, pieces)), format="csr"))


def used_columns(X: Matrix) -> Array:
    if not sparse.issparse(X):
        return np.flatnonzero(X.any(axis=0))
    if X.shape[1] > 8 * X.nnz:
        return np.asarray(np.unique(X.indices))
    return np.flatnonzero(np.bincount(X.indices))


def take_columns(X: Matrix, columns: Array) -> tuple[Matrix, Array]:
    """Give X[:, columns], and each row's sum of squares outside them.

    `columns` is sorted. Those past the end of X are read as zeros.
    """
    rows, width = X.shape
    if len(columns) == width and (width == 0 or columns[-1] == width - 1):
        return X, np.zeros(rows)
    if not sparse.issparse(X):
        inside = columns[columns < width]
        taken = np.zeros((rows, len(columns)), X.dtype)
        taken[:, : len(inside)] = X[:, inside]
        return taken, squared_norms(np.delete(X, inside, axis=1))
    if width > 8 * X.nnz:
        position = np.searchsorted(columns, X.indices)
        position[np.append(columns.astype(np.int64), -1)[position] != X.indices] = -1
    else:
        lookup = np.full(width, -1)
        inside = columns[columns < width]
        lookup[inside] = np.arange(len(inside))
        position = lookup[X.indices]
    found = position >= 0
    if found.all():
        return csr(X.data, position, X.indptr, len(columns)), np.zeros(rows)
    taken = csr(X.data[found], position[found], starts_of(found)[X.indptr], len(columns))
    return taken, np.bincount(entry_rows(X)[~found], X.data[~found] ** 2, rows)


def narrowed(X: Matrix) -> tuple[Matrix, Array]:
    """Give X without its empty columns, and the columns that remain."""
    columns = used_columns(X)
    return take_columns(X, columns)[0], columns


def squared_norms(X: Matrix) -> Array:
    if sparse.issparse(X):
        return np.asarray(csr(X.data**2, X.indices, X.indptr, X.shape[1]) @ np.ones(X.shape[1]))
    return np.asarray(np.einsum("ij,ij->i", X, X, dtype=np.float64))


def column_ranges(X: Matrix) -> tuple[Array, Array]:
    if 0 in X.shape:
        return np.zeros(X.shape[1]), np.zeros(X.shape[1])
    return dense(X.min(axis=0)).ravel() * 1.0, dense(X.max(axis=0)).ravel() * 1.0


def column_moments(X: Matrix, weights: Array | None = None) -> tuple[Array, Array]:
    """Compute each column's mean and variance, accurately even far from the origin."""
    weights = np.ones(X.shape[0]) if weights is None else weights
    total, width = weights.sum(), X.shape[1]
    if not sparse.issparse(X):
        parts = slices(len(X), max(1, 2**17 // max(1, width)))
        mean = sum(weights[part] @ X[part] for part in parts) / total
        return mean, sum(weights[part] @ (X[part] - mean) ** 2 for part in parts) / total
    each = weights[entry_rows(X)]
    mean = np.bincount(X.indices, each * X.data, width) / total
    zeros = np.maximum(0, total - np.bincount(X.indices, each, width))
    squares = np.bincount(X.indices, each * (X.data - mean[X.indices]) ** 2, width)
    return mean, (squares + zeros * mean**2) / total


def weighted_rows(X: Matrix, weights: Array | None) -> tuple[Matrix, Array | None]:
    """Give the rows whose weight is not 0, and their weights unless all are 1."""
    if weights is not None and not weights.all():
        X, weights = X[np.flatnonzero(weights)], weights[weights > 0]
    return X, None if weights is None or (weights == 1).all() else weights


def shifted(X: Matrix, offset: Array) -> Matrix:
    """Subtract an offset from X. A sparse X fills up only in the columns that move."""
    if not offset.any():
        return X
    if not sparse.issparse(X):
        return X - offset
    ones = sparse.csr_array(np.ones((X.shape[0], 1)))
    return ascending(X - ones @ sparse.csr_array(offset[None]))


def format_numbers(values: Iterable[float]) -> list[str]:
    """Write numbers as the shortest texts that read back exactly."""
    return [repr(value).removesuffix(".0") for value in values]


def first_twins(X: Matrix, rows: Array) -> Array:
    """Find the position of the first equal row among these, for each of them."""

    starts = X.indptr.tolist() if sparse.issparse(X) else None

    def contents(row: int) -> bytes:
        if starts is None:
            return bytes((X[row] + 0.0).tobytes())  # -0.0 + 0.0 is 0.0
        span = slice(starts[row], starts[row + 1])
        return bytes(X.indices[span].tobytes() + X.data[span].tobytes())

    seen: dict[int, int] = {}  # by hash, since the contents would be a copy of X
    twins = np.arange(len(rows))
    for at, row in enumerate(rows.tolist()):
        first = seen.setdefault(hash(own := contents(row)), at)
        if first != at and contents(rows[first]) == own:
            twins[at] = first
    return twins


def returnable(shape: tuple[int, ...], dtype: type) -> Array:
    """Make an empty array whose memory goes back to the system when freed.

    malloc would keep it for the thread.
    """
    nbytes = math.prod(shape) * np.dtype(dtype).itemsize
    if nbytes < 2**24:
        return np.empty(shape, dtype)
    try:
        pages = mmap.mmap(-1, nbytes, access=mmap.ACCESS_COPY)
    except OSError as error:
        raise MemoryError(f"{nbytes >> 20:,} MB of kernel values; lower memory_mb") from error
    with suppress(AttributeError, OSError):  # LibSVM reads across all rows, so this saves a tenth
        pages.madvise(mmap.MADV_HUGEPAGE)
    return np.frombuffer(pages, dtype).reshape(shape)


def to_indexed(X: Matrix, base: int) -> Sparse:
    """Renumber the columns, so that column j is LibSVM's feature j."""
    X = sparse.csr_array(X)
    return csr(X.data, X.indices.astype(np.int64) + base, X.indptr, X.shape[1] + base)
