"""Checks matrices as users pass them, and brings them into one of two forms."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import chain
from typing import Any

import numpy as np
from scipy import sparse

from .arrays import Matrix, Sparse, csr, entry_rows, starts_of, stored
from .containers import is_real
from .limits import MAX_INDEX, MAX_VALUE


def as_matrix(X: Any) -> Matrix:
    """Give X as a finite float64 array or a canonical CSR array.

    It may share memory with X, so never write to it.
    """
    matrix = _canonical(X) if sparse.issparse(X) else _numbers(X)
    check_values(matrix)
    return matrix


def indexed_rows(rows: Sequence[Mapping[Any, Any]]) -> Sparse:
    """Turn rows of {index: value} into a matrix whose column j is LibSVM's feature j."""
    if not all(isinstance(row, Mapping) for row in rows):
        raise ValueError("X mixes dicts with other rows")
    indices = np.array(list(chain.from_iterable(rows)))
    if len(indices) and not (
        indices.dtype.kind in "iu" and indices.min() >= 0 and indices.max() <= MAX_INDEX
    ):
        raise ValueError(f"feature indices must be integers from 0 to {MAX_INDEX:,}")
    values = _numbers([list(chain.from_iterable(row.values() for row in rows))])[0]
    starts = starts_of([len(row) for row in rows])
    matrix = csr(values, indices, starts, int(indices.max(initial=0)) + 1)
    matrix.sort_indices()
    check_values(matrix)
    return matrix


def check_values(X: Matrix) -> None:
    values = stored(X)
    if values.size == 0 or (values.min() >= -MAX_VALUE and values.max() <= MAX_VALUE):
        return
    at = int(np.argmin(np.abs(values) <= MAX_VALUE))
    row, column = (
        (entry_rows(X)[at], X.indices[at]) if sparse.issparse(X) else divmod(at, X.shape[1])
    )
    raise ValueError(
        f"X[{row}, {column}] is {values.flat[at]}; features must be finite (no NaN or inf) "
        f"and at most {MAX_VALUE:g} in size"
    )


def _numbers(rows: Any) -> Matrix:
    if hasattr(rows, "to_list"):  # a series of rows
        rows = rows.to_list()
    elif isinstance(rows, np.ndarray) and rows.dtype == object and rows.ndim == 1:
        rows = list(rows)
    if any(map(np.ma.is_masked, rows if isinstance(rows, list | tuple) else [rows])):
        raise ValueError("X has masked values; fill them first")
    try:
        array = np.asarray(rows)
    except ValueError:
        raise ValueError("the rows of X differ in length") from None
    if array.ndim != 2:
        raise ValueError(
            "X has no rows"
            if array.size == 0
            else f"X must be a batch of rows (2-D), not {array.ndim}-D; pass one row as [row]"
        )
    if array.dtype.kind not in "biuf":
        for value in array.flat:
            if not is_real(value):
                raise ValueError(
                    f"features must be real numbers, not {value!r}; categories need a DataFrame"
                )
    return np.ascontiguousarray(array, dtype=np.float64)


def _canonical(X: Any) -> Sparse:
    if X.ndim != 2 or X.dtype.kind not in "biuf" or X.shape[1] > MAX_INDEX + 1:
        raise ValueError(f"sparse X must be 2-D, real and at most {MAX_INDEX:,} columns wide")
    matrix = sparse.csr_array(X, dtype=np.float64)
    matrix.check_format()
    if not (matrix.has_canonical_format and matrix.data.all()):
        matrix = matrix.copy()
        matrix.sum_duplicates()
        matrix.eliminate_zeros()
    return matrix
