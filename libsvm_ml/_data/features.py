"""Features as users pass them, checked and brought into a model's columns."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np
from scipy import sparse

from .._base import (
    MAX_INDEX,
    MAX_VALUE,
    Matrix,
    Sparse,
    are_positions,
    csr,
    entry_rows,
    is_real,
    starts_of,
    stored,
    warn,
)
from .attributes import Attribute


@dataclass(frozen=True)
class Schema:
    """What the columns of a feature matrix mean. Column j is LibSVM's feature j + base."""

    width: int | None  # a stock model does not record it
    base: int = 1
    attributes: tuple[Attribute, ...] = ()  # empty unless the features have names
    class_attribute: str | None = None  # of a single-label file
    ignored: tuple[str, ...] = ()
    is_kernel: bool = False  # the columns are kernel values, and feature 0 is a serial number

    tags: str | None = None  # the column that lists each row's labels
    tag_separator: str = ";"

    @cached_property
    def is_named(self) -> bool:
        return not are_positions(attribute.name for attribute in self.attributes)

    @property
    def vector_base(self) -> int:
        """LibSVM's feature index for column 0 of a support vector."""
        return 0 if self.is_kernel else self.base

    def plain(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_plain(cls, state: dict[str, Any]) -> Schema:
        objects: dict[str, Any] = {"attributes": tuple(Attribute(**a) for a in state["attributes"])}
        return cls(**state | objects)


def as_matrix(X: Any) -> tuple[Matrix, Schema]:
    """A finite float64 array or canonical CSR array. It may share memory with X: never write."""
    if _is_dicts(X):
        return from_indexed(indexed_rows(X))
    matrix = _canonical(X) if sparse.issparse(X) else _numbers(X)
    check_values(matrix)
    return matrix, Schema(matrix.shape[1])


def conform(X: Any, schema: Schema) -> Matrix:
    """Rows to predict, in the columns of `schema`. Sparse rows may be narrower or wider."""
    if _is_dicts(X):
        return from_indexed(indexed_rows(X), schema)[0]
    matrix, own = as_matrix(X)
    exact = schema.is_named or not sparse.issparse(matrix)
    if exact and schema.width not in (None, own.width):
        raise ValueError(f"X has {own.width} features, but the model has {schema.width}")
    return matrix


def share_names(one: Schema, other: Schema) -> bool:
    """Whether columns go by name. pandas' 0, 1, 2 are names only beside other numbers."""

    def is_numbered(schema: Schema) -> bool:
        return any(attribute.name.isdigit() for attribute in schema.attributes)

    return (one.is_named and other.is_named) or (is_numbered(one) and is_numbered(other))


def indexed_rows(rows: Sequence[Mapping[Any, Any]]) -> Sparse:
    """Rows of {index: value} as a matrix whose column j is LibSVM's feature j."""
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


def from_indexed(indexed: Sparse, like: Schema | None = None) -> tuple[Sparse, Schema]:
    """Turn LibSVM's feature indices into columns; `like` fixes the index base."""
    first = indexed.indices == 0
    base = like.base if like else int(not first.any())
    width = indexed.shape[1] - base
    is_kernel = like is not None and like.is_kernel
    if like and not is_kernel:
        width = max(width, like.width or 0)
    columns = indexed.indices.astype(np.int64) - base
    if base == 1 and not is_kernel and indexed.data[first].any():
        warn(
            "these rows use feature 0, but the training data counts features from 1; "
            "as in LibSVM, it is taken for a feature that the model never saw"
        )
        columns[first] = width
        width += 1
    values = np.where(columns < 0, 0.0, indexed.data)
    matrix = csr(values, columns.clip(0), indexed.indptr.copy(), width)
    matrix.eliminate_zeros()
    matrix.sort_indices()
    return matrix, like or Schema(width, base)


def to_indexed(X: Matrix, base: int) -> Sparse:
    """The reverse of `from_indexed`."""
    X = sparse.csr_array(X)
    return csr(X.data, X.indices.astype(np.int64) + base, X.indptr, X.shape[1] + base)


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


def _is_dicts(X: Any) -> bool:
    return isinstance(X, list | tuple) and len(X) > 0 and isinstance(X[0], Mapping)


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
