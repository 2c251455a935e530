"""Labels as users pass them, turned into a boolean matrix and the label of each column."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence, Sized
from itertools import chain
from typing import Any, TypeAlias

import numpy as np
from scipy import sparse

from .._base import MAX_LABEL_NUMBER, Array, as_list, check_label_count, column_names, is_real, warn

Label: TypeAlias = int | str
Labels: TypeAlias = tuple[Label, ...]


def as_indicator(y: Any) -> tuple[Array, Labels | None]:
    """Rows x labels. A matrix without column names has no labels of its own: None."""
    if sparse.issparse(y):
        check_label_count(y.shape[-1] if y.ndim == 2 else 0)
        y = y.toarray()
    if isinstance(y, str | bytes | Mapping | set) or not isinstance(y, Iterable | Sized):
        raise ValueError("y must hold a label, or a collection of labels, for each row")
    names = column_names(y)
    if names is not None or getattr(y, "ndim", 1) != 1:
        matrix = np.asanyarray(y)
        if matrix.ndim != 2 or matrix.shape[1] != 1 or _is_among(matrix, (0, 1)):
            return _matrix(matrix), None if names is None else distinct_labels(names)
        y = np.ma.ravel(matrix)
    rows = as_list(y)
    if looks_like_matrix(rows):
        return _matrix(np.ma.array([as_list(row) for row in rows])), None
    if not any(map(is_collection, rows)):
        return _classes(rows)
    return from_collections([as_list(row) if is_collection(row) else (row,) for row in rows])


def from_collections(rows: Sequence[Any], first: Labels = ()) -> tuple[Array, Labels]:
    """Columns for the labels in `first`, then for all others in sorted order."""
    flat = list(chain.from_iterable(rows))
    try:
        label_of = {value: as_label(value) for value in set(flat)}
    except TypeError:
        raise ValueError("labels must be integers or strings, not nested collections") from None
    seen = set(label_of.values())
    if len({type(label) for label in seen}) > 1:
        raise ValueError("labels must be all integers or all strings")
    labels = (*first, *sorted(seen.difference(first)))
    check_label_count(len(labels))
    column = {label: at for at, label in enumerate(labels)}
    Y = np.zeros((len(rows), len(labels)), dtype=bool)
    column_of = {value: column[label] for value, label in label_of.items()}
    row_of = np.repeat(np.arange(len(rows)), np.fromiter(map(len, rows), int))
    Y[row_of, np.fromiter(map(column_of.__getitem__, flat), int)] = True
    return Y, labels


def as_label(value: Any) -> Label:
    if isinstance(value, str):
        return str(value)
    if not is_real(value) or value % 1 != 0:
        raise ValueError(f"label {value!r} is fractional or no number; use integers or strings")
    if abs(int(value)) > MAX_LABEL_NUMBER:
        raise ValueError(f"label {value!r} is beyond LibSVM's {MAX_LABEL_NUMBER:,}; renumber it")
    return int(value)


def rearranged(Y: Array, labels: Labels, first: Labels) -> tuple[Array, Labels]:
    """Y with the columns of `first`, followed by those of any other label that occurs."""
    if labels == first:
        return Y, labels
    known = set(first)
    others = [labels[at] for at in np.flatnonzero(Y.any(axis=0))]
    wanted = (*first, *(label for label in others if label not in known))
    column = {label: at for at, label in enumerate(labels)}
    padded = np.hstack([Y, np.zeros((len(Y), 1), dtype=bool)])
    return padded[:, [column.get(label, -1) for label in wanted]], wanted


def label_lists(Y: Array, labels: Labels) -> list[list[Label]]:
    return [[labels[column] for column in row.nonzero()[0].tolist()] for row in Y]


def is_single_label(Y: Array) -> bool:
    return bool((Y.sum(axis=1) == 1).all())


def is_collection(value: Any) -> bool:
    return isinstance(value, Sized) and not isinstance(value, str | bytes | Mapping)


def looks_like_matrix(rows: Sequence[Any]) -> bool:
    """Equally long lists of two or more flags are a matrix, not label collections."""
    if not all(is_collection(row) and not isinstance(row, set | frozenset | range) for row in rows):
        return False
    if len({len(row) for row in rows}) != 1 or len(rows[0]) < 2:
        return False
    return all(np.isscalar(value) and value in (-1, 0, 1) for row in rows for value in as_list(row))


def _classes(rows: list[Any]) -> tuple[Array, Labels]:
    Y, labels = from_collections([(row,) for row in rows])
    names = [label for label in labels if isinstance(label, str)]
    for separator in ";|,":
        parts = [part.strip() for name in names for part in set(name.split(separator))]
        # A comma is also common within one name.
        if len(parts) > len(names) and (separator != "," or len(set(parts)) < len(parts)):
            example = next(name for name in names if separator in name)
            warn(
                f"each string in y is one class, {example!r} too; if {separator!r} separates "
                f"tags, pass each row's tags as a list, from text.split({separator!r})"
            )
            break
    return Y, labels


def _is_among(y: Array, values: tuple[int, int]) -> bool:
    try:
        return not np.ma.is_masked(y) and bool(((y == values[0]) | (y == values[1])).all())
    except TypeError:  # pandas' NA refuses comparison
        return False


def _matrix(y: Array) -> Array:
    if np.ma.is_masked(y):
        raise ValueError("y has masked labels")
    if y.ndim != 2 or not (_is_among(y, (0, 1)) or _is_among(y, (-1, 1))):
        raise ValueError(
            "a label matrix must be 2-D and hold only 0 and 1, or only -1 and 1; "
            "to list each row's labels instead, pass a list of sets"
        )
    check_label_count(y.shape[1])
    return np.array(y == 1, dtype=bool)


def distinct_labels(names: Iterable[Any]) -> Labels:
    labels = tuple(map(as_label, names))
    if len(set(labels)) < len(labels) or len({type(label) for label in labels}) > 1:
        raise ValueError("label columns need distinct names, all strings or all integers")
    return labels
