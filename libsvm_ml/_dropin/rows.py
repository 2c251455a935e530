"""The forms of rows and labels that upstream takes and gives."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy import sparse

from .._base import Array, Sparse, column_names
from .._data import as_matrix, indexed_rows, is_collection, to_indexed
from .._libsvm import from_node_arrays, from_problem, is_node_array


def read_problem(problem: Any) -> tuple[Any, Sparse, int]:
    """Its labels, its rows with column j as feature j, and its number of features."""
    y, indexed = from_problem(problem)
    indexed.sum_duplicates()
    as_matrix(indexed)  # checks the values
    label_lists = getattr(problem, "label_lists", None)
    return y if label_lists is None else label_lists, indexed, int(problem.n)


def read_rows(x: Any, is_kernel: bool) -> tuple[Sparse, int]:
    """Rows with column j as feature j, and their number of features as upstream counts it."""
    base = int(not is_kernel)
    if isinstance(x, list | tuple):
        if not x:
            raise ValueError("x has no rows")
        indexed = indexed_rows([_as_dict(row, base) for row in x])
    else:
        indexed = to_indexed(as_matrix(x)[0], base)
    return indexed, int(x.shape[1]) if sparse.issparse(x) else largest_index(indexed)


def is_flat(y: Any) -> bool:
    if getattr(y, "ndim", 1) != 1 or column_names(y) is not None:
        return False
    return not any(map(is_collection, y))


def _as_dict(row: Any, base: int) -> Mapping[Any, Any]:
    if isinstance(row, Mapping):
        return row
    if is_node_array(row):
        return as_dicts(from_node_arrays([row]))[0]
    if sparse.issparse(row) and row.ndim == 2 and row.shape[0] == 1:
        return as_dicts(to_indexed(as_matrix(row)[0], base))[0]
    row = row.toarray() if sparse.issparse(row) else row
    if isinstance(row, tuple) and len(row) == 2 and all(isinstance(p, np.ndarray) for p in row):
        return dict(zip((row[0] + base).tolist(), row[1].tolist(), strict=True))
    if not is_collection(row):
        raise ValueError(f"a row must be a dict, list, tuple or array, not {type(row).__name__}")
    return dict(enumerate(row.tolist() if isinstance(row, np.ndarray) else row, base))


def as_dicts(indexed: Sparse) -> list[dict[int, float]]:
    indices, values, starts = (a.tolist() for a in (indexed.indices, indexed.data, indexed.indptr))
    spans = map(slice, starts, starts[1:])
    return [dict(zip(indices[span], values[span], strict=True)) for span in spans]


def largest_index(indexed: Sparse) -> int:
    """LibSVM's default gamma is one over this."""
    indices: Array = indexed.indices[indexed.data != 0]
    return int(indices.max(initial=0))
