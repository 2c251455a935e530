"""Training data, checked."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from .._base import Array, Matrix
from .attributes import Table
from .dataset import Dataset, origin_of
from .features import Schema, as_matrix
from .labels import Labels, as_indicator, distinct_labels, is_single_label


@dataclass(frozen=True, eq=False, kw_only=True)
class Problem:
    X: Matrix
    Y: Array  # boolean, rows x labels
    labels: Labels
    schema: Schema
    table: Table | None = None  # the cells behind X, where its columns have names

    def __len__(self) -> int:
        return len(self.Y)

    def __getitem__(self, rows: Array) -> Problem:
        return replace(self, X=self.X[rows], Y=self.Y[rows], table=self.table and self.table[rows])

    @cached_property
    def single_label(self) -> bool:
        return is_single_label(self.Y)

    @cached_property
    def signs(self) -> Array:
        """Labels x rows: +1 where a label is present, and -1 where it is absent."""
        return np.asarray(np.ascontiguousarray(self.Y.T).view(np.int8) * 2 - 1)

    @property
    def numbers(self) -> tuple[int, ...]:
        """What LibSVM calls each label, and then the virtual one."""
        own = [label for label in self.labels if isinstance(label, int)]
        return (*own, max(own) + 1) if own else tuple(range(1, len(self.labels) + 2))

    @property
    def has_missing(self) -> bool:
        return self.table is not None and self.table.missing > 0

    def imputed_from(self, rows: Array) -> Matrix:
        """X with its missing values filled from these rows alone."""
        if self.table is None or not self.table.missing:
            return self.X
        return as_matrix(self.table.encode(self.table.fitted(rows)))[0]


def as_problem(X: Any, y: Any = None) -> Problem:
    """Check what was given to train on."""
    Y, labels = labels_of(X, y)
    matrix, schema = as_matrix(X.X if isinstance(X, Dataset) else X)
    check_lengths(matrix, Y)
    if Y.shape[1] == 0:
        raise ValueError("no row has a label")
    table = None
    if isinstance(X, Dataset):
        schema, table = replace(origin_of(X).schema, width=schema.width), origin_of(X).table
    elif schema.attributes:
        schema = replace(schema, attributes=Table(matrix, schema.attributes).fitted())
    labels = labels or tuple(range(Y.shape[1]))
    return Problem(X=matrix, Y=Y, labels=labels, schema=schema, table=table)


def labels_of(X: Any, y: Any) -> tuple[Array, Labels | None]:
    if not isinstance(X, Dataset):
        if y is None:
            raise ValueError("y is missing: pass labels, or a Dataset from read_dataset as X")
        return as_indicator(y)
    if y is not None:
        raise ValueError("a Dataset brings its own labels; pass it without y, or pass its .X")
    if X.Y is None:
        raise ValueError("the data has unknown ('?' or absent) labels, so it can only be predicted")
    Y, labels = as_indicator(X.Y)[0], distinct_labels(X.labels)
    if len(labels) not in (0, Y.shape[1]):
        raise ValueError(f"the Dataset has {len(labels)} labels for {Y.shape[1]} columns of Y")
    return Y, labels


def check_lengths(X: Matrix, Y: Array) -> None:
    if X.shape[0] != len(Y):
        raise ValueError(f"X has {X.shape[0]} rows, but y has {len(Y)}")
    if len(Y) == 0:
        raise ValueError("the data has no rows")
