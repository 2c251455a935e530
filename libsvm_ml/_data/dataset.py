"""Holds features and labels as they were read."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from scipy import sparse

from .._compat import reduced
from .._utils.arrays import Array, Matrix, dense, stored
from .._utils.checks import warn
from .._utils.findings import report
from .._utils.limits import Labels
from .cells.spellings import listed
from .description import as_prose, encoding_facts, ignored_facts, label_facts, table_facts
from .encoding.encoding import Encoding, unnamed
from .encoding.table import Table
from .findings import UnknownLabels
from .labels import rearranged, warn_of_unknown
from .layout import Layout
from .request import Request
from .restated import restating


@dataclass(frozen=True, eq=False)
class Origin:
    """Holds what a reader knows about a `Dataset` beyond its public fields."""

    encoding: Encoding = Encoding()  # that gives X
    table: Table | None = None  # the columns, where they have names
    ignored: dict[str, Array] = field(default_factory=dict)  # those columns' cells, as text
    kept: dict[str, Any] = field(default_factory=dict)  # the cells to copy, as text or from Arrow
    # The ignored columns that hold numbers, such as weights, or why they were refused.
    numbers: dict[str, Array | str] = field(default_factory=dict)
    weights: Array | None = None  # ARFF's
    file_rows: Array | None = None  # each row's position in its file, if empty rows were left out
    source: str = "the data"  # for messages
    # The cause and the flags of each; only `describe` reads past them.
    refused: dict[str, tuple[str, list[str]]] = field(default_factory=dict)
    guessed: tuple[str, ...] = ()  # the columns that were taken for text
    is_like: bool = False  # the encoding is that of other data, which `like=` named

    def __getitem__(self, rows: Array) -> Origin:
        ignored = {name: cells[rows] for name, cells in self.ignored.items()}
        weights = None if self.weights is None else self.weights[rows]
        encoding, table = self.encoding, self.table and self.table[rows]
        if table and table.missing and not self.is_like:
            pairs = zip(encoding.attributes, table.fitted(), strict=True)
            alike = (
                new if new.feature_names() == old.feature_names() else old for old, new in pairs
            )
            encoding = encoding.describing(tuple(alike))
        numbers = {
            name: cells if isinstance(cells, str) else cells[rows]
            for name, cells in self.numbers.items()
        }
        file_rows = None if self.file_rows is None else self.file_rows[rows]
        return replace(
            self,
            encoding=encoding,
            table=table,
            ignored=ignored,
            numbers=numbers,
            weights=weights,
            file_rows=file_rows,
        )


class Dataset:
    """Holds the features and the labels that `read_dataset` has read.

    `X` is a read-only array or CSR matrix, `Y` a boolean matrix of rows x labels (masked where a
    label is unknown, and None if all are), and `labels` the integer or name of each column of `Y`.
    To train on other features, pass them with `Y`.
    """

    def __init__(self, X: Matrix, Y: Any, labels: Labels, _origin: Origin | None = None) -> None:
        self.Y, self.labels, self._X = Y, labels, None
        if _origin is None or _origin.table is None:
            matrix, encoding = unnamed(X)
            self._X, _origin = _read_only(matrix), _origin or Origin(encoding)
        self._origin = _origin

    @property
    def X(self) -> Matrix:
        """Give the features. Those of a table are derived from its columns when first asked for."""
        if self._X is None:
            origin = self._origin
            assert origin.table is not None
            origin.table.warn_of_unseen(origin.encoding.attributes, origin.source)
            self._X = _read_only(origin.encoding.unscaled(origin.table))
        return self._X

    def __len__(self) -> int:
        return _shape(self)[0]

    def __getitem__(self, rows: Any) -> Dataset:
        """Select rows by a slice, by indices or by a mask.

        Their gaps are filled from those rows alone.
        """
        if not isinstance(rows, slice):
            rows = np.atleast_1d(np.asarray(rows))
            rows = rows if rows.size else rows.astype(int)
        rows, origin = np.arange(len(self))[rows], origin_of(self)
        Y = None if self.Y is None else self.Y[rows]
        return Dataset(None if origin.table else self.X[rows], Y, self.labels, origin[rows])

    def describe(self) -> str:
        """Describe how each column was read, and how often each label occurs."""
        return as_prose(dataset_facts(self))

    def __repr__(self) -> str:
        rows, width = _shape(self)
        return f"<Dataset: {rows} rows, {width} features, {len(self.labels)} labels>"

    def __reduce__(self) -> tuple[Any, ...]:
        origin = origin_of(self)
        return reduced(
            "Dataset",
            X=None if origin.table else self.X,
            Y=self.Y,
            labels=self.labels,
            schema=origin.encoding.plain()["schema"],
            table=origin.table and origin.table.plain(),
            ignored=origin.ignored,
            numbers=origin.numbers,
            weights=origin.weights,
            is_like=origin.is_like,
        )


def dataset_facts(data: Dataset) -> dict[str, Any]:
    origin = origin_of(data)
    columns = table_facts(origin.table) if origin.table else encoding_facts(origin.encoding)
    columns += ignored_facts(origin.encoding, [*origin.ignored, *origin.encoding.layout.restated])
    for name, (cause, flags) in origin.refused.items():
        columns.append({"name": name, "kind": "refused", "cause": cause, "flags": flags})
    counts = [] if data.Y is None else label_facts(data.Y, data.labels)
    return {"rows": len(data), "features": _shape(data)[1], "columns": columns, "labels": counts}


def restore_dataset(
    X: Matrix, Y: Any, labels: Labels, schema: Any, table: Any, **origin: Any
) -> Dataset:
    encoding = Encoding.from_plain(schema)
    table = table and Table.from_plain(table).matching(encoding.attributes)
    if X is not None and table and not np.array_equal(dense(X), dense(encoding.unscaled(table))):
        table = None  # the first release kept both, and X could be edited
    return Dataset(X, Y, labels, Origin(encoding, table, **origin))


def origin_of(data: Any) -> Origin:
    return data._origin if isinstance(data, Dataset) else Origin()


def _shape(data: Dataset) -> tuple[int, int]:
    if table := data._origin.table:
        return table.shape[0], data._origin.encoding.width or 0
    return data.X.shape[0], data.X.shape[1]


def _read_only(X: Matrix) -> Matrix:
    """Make a read-only view, so that the owner's array stays as it is."""
    view = stored(X).view()
    view.flags.writeable = False
    if not sparse.issparse(X):
        return view
    return sparse.csr_matrix((view, X.indices, X.indptr), X.shape)  # upstream refuses csr_array


def assembled(
    origin: Origin, layout: Layout, Y: Array | None, labels: Labels, request: Request
) -> Dataset:
    """Give one file's data, and warn of its unknown labels."""
    data = dataset_of(origin, layout, Y, labels, request)
    if data.Y is None:  # other batches of the file may have labels
        report(UnknownLabels(origin.source, len(data), len(data), len(data.labels), 0))
    else:
        warn_of_unknown(data.Y, origin.source)
    return data


def dataset_of(
    origin: Origin, layout: Layout, Y: Array | None, labels: Labels, request: Request
) -> Dataset:
    """Join a reader's table and labels, in the columns and label order of any training data."""
    table, like, known = origin.table, request.like, request.known_labels
    assert table is not None
    if Y is not None and Y.size and np.ma.getmaskarray(Y).all():
        Y = None
    if like and known and (not labels or type(labels[0]) is type(known[0])):
        Y, labels = (None, known) if Y is None else rearranged(Y, labels, known)
    if not (like or Y is None or table.inferred is None or request.joint_kinds is not None):
        named = {*request.declared, *request.inherited}
        restated = tuple(name for name in restating(table, Y, labels) if name not in named)
        if others := [each for each in table.attributes if each.name not in restated]:
            table = table.matching(others)
            ignored, restated = layout.ignored + restated, request.layout.restated + restated
            layout = replace(layout, ignored=ignored, restated=restated)
    if like and like.attributes and (not table.attributes or like.shares_names(table.names)):
        table, attributes = table.matching(like.attributes), like.attributes
    else:
        attributes = table.fitted()
    encoding = Encoding(base=like.base if like else 1, layout=layout).describing(attributes)
    if like and like.width not in (None, encoding.width):
        raise ValueError(
            f"it has {encoding.width} features, but the training data has {like.width}"
        )
    origin = replace(origin, encoding=encoding, table=table, is_like=bool(like))
    return Dataset(None, Y, labels, origin)


def warn_of_guesses(origin: Origin) -> None:
    ids, texts, guesses = origin.encoding.layout.ids, origin.guessed, []
    if ids:
        guesses.append(f"{listed(ids, len(ids))} set aside as ids")
    if restated := origin.encoding.layout.restated:
        guesses.append(f"{listed(restated)} set aside, since they restate the labels")
    if texts:
        guesses.append(f"{listed(texts, len(texts))} taken for text")
    if guesses and not origin.is_like:
        advice = "name a column's kind, or ignore it, to settle this"
        warn(f"columns {', and '.join(guesses)}; {advice}")
