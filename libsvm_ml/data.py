"""Features and labels together."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from .arrays import Array, Matrix
from .features import Schema, as_matrix, conform, from_indexed, to_indexed
from .labels import Labels, as_indicator, is_single_label
from .table import Table


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """What `read_dataset` returns.

    `X` is an array or a CSR matrix, `Y` a boolean matrix of rows x labels (None if the file
    leaves labels unknown), and `labels` the integer or name of each column of `Y`.
    """

    X: Matrix
    Y: Any
    labels: Labels
    _schema: Schema = Schema(None)  # noqa: RUF009
    _table: Table | None = None  # the cells behind X, where its columns have names

    @cached_property
    def _single_label(self) -> bool:
        return is_single_label(self.Y)

    def __repr__(self) -> str:
        rows, width = self.X.shape
        return f"<Dataset: {rows} rows, {width} features, {len(self.labels)} labels>"


def training_data(X: Any, y: Any) -> Dataset:
    """Check what was given to train on."""
    Y, labels = labels_of(X, y)
    matrix, schema = as_matrix(X.X if isinstance(X, Dataset) else X)
    check_lengths(matrix, Y)
    if Y.shape[1] == 0:
        raise ValueError("no row has a label")
    labels = labels or tuple(range(Y.shape[1]))
    if isinstance(X, Dataset):
        return Dataset(matrix, Y, labels, replace(X._schema, width=schema.width), X._table)
    if schema.attributes:
        schema = replace(schema, attributes=Table(matrix, schema.attributes).fitted())
    return Dataset(matrix, Y, labels, schema)


def labels_of(X: Any, y: Any) -> tuple[Array, Labels | None]:
    if not isinstance(X, Dataset):
        if y is None:
            raise ValueError("y is missing: pass labels, or a Dataset from read_dataset as X")
        return as_indicator(y)
    if y is not None:
        raise ValueError("a Dataset brings its own labels; pass it without y, or pass its .X")
    if X.Y is None:
        raise ValueError("the data has unknown ('?' or absent) labels, so it can only be predicted")
    return as_indicator(X.Y)[0], tuple(X.labels)


def check_lengths(X: Matrix, Y: Array) -> None:
    if X.shape[0] != len(Y):
        raise ValueError(f"X has {X.shape[0]} rows, but y has {len(Y)}")
    if len(Y) == 0:
        raise ValueError("the data has no rows")


def features_of(X: Any, schema: Schema) -> Matrix:
    """Rows to predict in the columns of `schema`, even of a Dataset read without `like`."""
    if not isinstance(X, Dataset):
        return conform(X, schema)
    own = X._schema
    if X._table and schema.attributes and own.attributes != schema.attributes:
        return conform(X._table.encode(schema.attributes, schema.ignored), schema)
    if not own.attributes and own.base != schema.base:
        return conform(from_indexed(to_indexed(X.X, own.base), schema)[0], schema)
    return conform(X.X, schema)


def has_missing(data: Dataset) -> bool:
    return data._table is not None and data._table.missing > 0


def imputed_from(data: Dataset, rows: Array) -> Matrix:
    """X with its missing values filled from these rows alone."""
    if data._table is None or not data._table.missing:
        return data.X
    return as_matrix(data._table.encode(data._table.fitted(rows)))[0]


def in_libsvm_order(data: Dataset) -> Dataset:
    """Single-label data with its classes by first occurrence, but +1 before -1."""
    order = np.argsort(data.Y.argmax(axis=0), kind="stable")
    if [data.labels[at] for at in order] == [-1, 1]:
        order = order[::-1]
    return replace(data, Y=data.Y[:, order], labels=tuple(data.labels[at] for at in order))
