"""Features and labels as they were read."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._base import Matrix, reduced
from .attributes import Table
from .features import Schema, conform, from_indexed, share_names, to_indexed
from .labels import Labels


@dataclass(frozen=True, eq=False)
class Origin:
    """What a reader knows about a `Dataset` beyond its public fields."""

    schema: Schema = Schema(None)
    table: Table | None = None  # the cells behind X, where its columns have names


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """What `read_dataset` returns.

    `X` is an array or a CSR matrix, `Y` a boolean matrix of rows x labels (None if the file
    leaves labels unknown), and `labels` the integer or name of each column of `Y`.
    """

    X: Matrix
    Y: Any
    labels: Labels
    _origin: Origin = Origin()

    def __repr__(self) -> str:
        rows, width = self.X.shape
        return f"<Dataset: {rows} rows, {width} features, {len(self.labels)} labels>"

    def __reduce__(self) -> tuple[Any, ...]:
        schema, table = self._origin.schema, self._origin.table
        plain = {"schema": schema.plain(), "table": table and table.plain()}
        return reduced("Dataset", X=self.X, Y=self.Y, labels=self.labels, **plain)


def restore_dataset(X: Matrix, Y: Any, labels: Labels, schema: Any, table: Any) -> Dataset:
    return Dataset(
        X, Y, labels, Origin(Schema.from_plain(schema), table and Table.from_plain(table))
    )


def origin_of(data: Dataset) -> Origin:
    """Nothing is known of an X that a user replaced with one of another shape."""
    origin, shape = data._origin, np.shape(data.X)
    if origin.schema.attributes and shape[1:] != (origin.schema.width,):
        return Origin()
    if origin.table is not None and shape[0] != origin.table.cells.shape[0]:
        return Origin(origin.schema)
    return origin


def features_of(X: Any, schema: Schema) -> Matrix:
    """Rows to predict in the columns of `schema`, even of a Dataset read without `like`."""
    if not isinstance(X, Dataset):
        return conform(X, schema)
    own, table = origin_of(X).schema, origin_of(X).table
    if table and share_names(own, schema) and own.attributes != schema.attributes:
        return conform(table.encode(schema.attributes, schema.ignored), schema)
    if not own.attributes and own.base != schema.base:
        return conform(from_indexed(to_indexed(X.X, own.base), schema)[0], schema)
    return conform(X.X, schema)
