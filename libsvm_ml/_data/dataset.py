"""Features and labels as they were read."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from .._base import Array, Matrix, reduced
from .attributes import Table
from .column_kinds import sheet_table
from .features import Schema, as_matrix, conform, from_indexed, share_names, to_indexed
from .frames import are_records, frame_sheet, is_frame, plain_numbers, records_table
from .labels import Labels


@dataclass(frozen=True, eq=False)
class Origin:
    """What a reader knows about a `Dataset` beyond its public fields."""

    schema: Schema = Schema(None)
    table: Table | None = None  # the cells behind X, where its columns have names
    ignored: dict[str, Array] = field(default_factory=dict)  # those columns' cells, as text
    weights: Array | None = None  # ARFF's

    def __getitem__(self, rows: Array) -> Origin:
        ignored = {name: cells[rows] for name, cells in self.ignored.items()}
        weights = None if self.weights is None else self.weights[rows]
        return Origin(self.schema, self.table and self.table[rows], ignored, weights)


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """What `read_dataset` returns.

    `X` is an array or a CSR matrix, `Y` a boolean matrix of rows x labels (masked where a label
    is unknown, and None if all are), and `labels` the integer or name of each column of `Y`.
    """

    X: Matrix
    Y: Any
    labels: Labels
    _origin: Origin = Origin()

    def __len__(self) -> int:
        return int(self.X.shape[0])

    def __getitem__(self, rows: Any) -> Dataset:
        """Those of a slice, of indices, or of a mask."""
        if not isinstance(rows, slice):
            rows = np.atleast_1d(np.asarray(rows))
            rows = rows if rows.size else rows.astype(int)
        rows = np.arange(len(self))[rows]
        Y = None if self.Y is None else self.Y[rows]
        return Dataset(self.X[rows], Y, self.labels, origin_of(self)[rows])

    def __repr__(self) -> str:
        rows, width = self.X.shape
        return f"<Dataset: {rows} rows, {width} features, {len(self.labels)} labels>"

    def __reduce__(self) -> tuple[Any, ...]:
        schema, table = self._origin.schema, self._origin.table
        plain: dict[str, Any] = {"schema": schema.plain(), "table": table and table.plain()}
        plain |= {"ignored": self._origin.ignored, "weights": self._origin.weights}
        return reduced("Dataset", X=self.X, Y=self.Y, labels=self.labels, **plain)


def restore_dataset(
    X: Matrix, Y: Any, labels: Labels, schema: Any, table: Any, **origin: Any
) -> Dataset:
    table = table and Table.from_plain(table)
    return Dataset(X, Y, labels, Origin(Schema.from_plain(schema), table, **origin))


def origin_of(data: Any) -> Origin:
    """Nothing is known of other rows, or of an X that a user replaced with another shape."""
    if not isinstance(data, Dataset):
        return Origin()
    origin, shape = data._origin, np.shape(data.X)
    if origin.schema.attributes and shape[1:] != (origin.schema.width,):
        origin = replace(origin, schema=Schema(None))
    if origin.table is not None and shape[0] != origin.table.cells.shape[0]:
        return Origin(origin.schema)
    return origin if origin.schema.attributes else replace(origin, table=None)


def training_features(X: Any) -> tuple[Matrix, Origin]:
    if isinstance(X, Dataset):
        matrix, origin = as_matrix(X.X)[0], origin_of(X)
        return matrix, replace(origin, schema=replace(origin.schema, width=matrix.shape[1]))
    if (table := _table_of(X, None)) is None:
        matrix, schema = as_matrix(X)
        return matrix, Origin(schema)
    attributes = table.fitted()
    matrix = as_matrix(table.encode_aloud(attributes, (), "X"))[0]
    return matrix, Origin(Schema(matrix.shape[1], attributes=attributes), table)


def _table_of(X: Any, like: Schema | None) -> Table | None:
    if are_records(X):
        return records_table(X, like)
    if not is_frame(X):
        return None
    table = plain_numbers(X)
    if table is None or (like and any(attribute.values for attribute in like.attributes)):
        sheet = frame_sheet(X)
        table = sheet_table(sheet, list(sheet.columns), like)
    return table


def features_of(X: Any, schema: Schema) -> Matrix:
    """Rows to predict in the columns of `schema`, even of a Dataset read without `like`."""
    if not isinstance(X, Dataset):
        if (table := _table_of(X, schema)) is None:
            return conform(X, schema)
        if share_names(Schema(None, attributes=table.attributes), schema) or not table.attributes:
            return conform(table.encode_aloud(schema.attributes, schema.ignored, "X"), schema)
        if any(attribute.values for attribute in table.attributes):
            raise ValueError("X has categories, but the model's features have no names")
        return conform(table.cells, schema)
    own, table = origin_of(X).schema, origin_of(X).table
    if table and share_names(own, schema) and own.attributes != schema.attributes:
        return conform(table.encode_aloud(schema.attributes, schema.ignored, "the data"), schema)
    if not own.attributes and own.base != schema.base:
        return conform(from_indexed(to_indexed(X.X, own.base), schema)[0], schema)
    return conform(X.X, schema)
