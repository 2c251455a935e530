"""Features and labels as they were read, and the features in whatever users pass as X."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Any

import numpy as np
from scipy import sparse

from .._compat import reduced
from .._core.utils.arrays import (
    Array,
    Matrix,
    as_matrix,
    csr,
    dense,
    indexed_rows,
    starts_of,
    stored,
    to_indexed,
)
from .._core.utils.options import Labels, as_list, is_missing
from .columns import Sheet, Words, column_of, frame_sheet, is_frame
from .description import as_prose, encoding_facts, label_facts, table_facts
from .encoding import Encoding, from_indexed
from .kinds import Refusal, check_named, check_refusals, decided_table, table_like
from .table import Attribute, Table


@dataclass(frozen=True, eq=False)
class Origin:
    """What a reader knows about a `Dataset` beyond its public fields."""

    encoding: Encoding = Encoding()  # that gives X
    table: Table | None = None  # the columns, where they have names
    ignored: dict[str, Array] = field(default_factory=dict)  # those columns' cells, as text
    weights: Array | None = None  # ARFF's
    refused: dict[str, Refusal] = field(default_factory=dict)  # only `describe` reads past them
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
        return replace(self, encoding=encoding, table=table, ignored=ignored, weights=weights)


class Dataset:
    """What `read_dataset` returns.

    `X` is a read-only array or CSR matrix, `Y` a boolean matrix of rows x labels (masked where a
    label is unknown, and None if all are), and `labels` the integer or name of each column of `Y`.
    To train on other features, pass them with `Y`.
    """

    def __init__(self, X: Matrix, Y: Any, labels: Labels, _origin: Origin | None = None) -> None:
        self.Y, self.labels, self._X = Y, labels, None
        if _origin is None or _origin.table is None:
            matrix, encoding = _unnamed(X)
            self._X, _origin = _read_only(matrix), _origin or Origin(encoding)
        self._origin = _origin

    @property
    def X(self) -> Matrix:
        """A table's is derived from its columns when first asked for."""
        if self._X is None:
            self._X = _read_only(self._origin.encoding.unscaled(self._origin.table))
        return self._X

    def __len__(self) -> int:
        return _shape(self)[0]

    def __getitem__(self, rows: Any) -> Dataset:
        """Those of a slice, of indices, or of a mask. They fill their gaps by themselves."""
        if not isinstance(rows, slice):
            rows = np.atleast_1d(np.asarray(rows))
            rows = rows if rows.size else rows.astype(int)
        rows, origin = np.arange(len(self))[rows], origin_of(self)
        Y = None if self.Y is None else self.Y[rows]
        return Dataset(None if origin.table else self.X[rows], Y, self.labels, origin[rows])

    def describe(self) -> str:
        """For people: how each column was read, and how often each label occurs."""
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
            weights=origin.weights,
            is_like=origin.is_like,
        )


def dataset_facts(data: Dataset) -> dict[str, Any]:
    origin = origin_of(data)
    columns = table_facts(origin.table) if origin.table else encoding_facts(origin.encoding)
    columns += [{"name": name, "kind": "ignored"} for name in origin.ignored]
    for name, (cause, ways) in origin.refused.items():
        columns.append(
            {"name": name, "kind": "refused", "cause": cause, "flags": [f"--{way}" for way in ways]}
        )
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
    """A view, so that the owner's array stays as it is."""
    view = stored(X).view()
    view.flags.writeable = False
    if not sparse.issparse(X):
        return view
    return sparse.csr_matrix((view, X.indices, X.indptr), X.shape)  # upstream refuses csr_array


def training_features(X: Any, declared: Mapping[str, str]) -> tuple[Table | Matrix, Origin]:
    if isinstance(X, Dataset):
        origin = origin_of(X)
        return origin.table or _unnamed(X.X)[0], origin
    if table := _table_of(X, None, declared):
        table.warn_of_stand_ins(table.attributes, "X")
        may_lack = are_records(X) and min(map(len, X)) < table.shape[1]
        return table, Origin(Encoding(keys_may_lack=may_lack))
    matrix, encoding = _unnamed(X)
    return matrix, Origin(encoding)


def features_for(X: Any, encoding: Encoding) -> Table | Matrix:
    """Rows to predict, as `encoding` takes them; even those of a Dataset read without `like`."""
    if isinstance(X, Table):
        return X
    origin = origin_of(X)
    table = origin.table if isinstance(X, Dataset) else _table_of(X, encoding, {})
    if table and (encoding.shares_names(table.names) or not table.attributes):
        table = table.matching(encoding.attributes, encoding.ignored)
        if not isinstance(X, Dataset):
            table.warn_of_stand_ins(encoding.attributes, "X")
        elif table.unseen(encoding.attributes) != table.unseen(origin.encoding.attributes):
            table.warn_of_stand_ins(encoding.attributes, "the data")
        return table
    if isinstance(X, Dataset):
        X, own = X.X, origin.encoding
        if not own.attributes and own.base != encoding.base:
            return from_indexed(to_indexed(X, own.base), encoding)[0]
    elif table:
        if any(each.kind != "numeric" for each in table.attributes):
            raise ValueError("X has categories, but the model's features have no names")
        X = table.cells
    matrix = _unnamed(X, encoding)[0]
    is_exact = not _are_dicts(X) and (encoding.is_named or not sparse.issparse(matrix))
    if is_exact and encoding.width not in (None, matrix.shape[1]):
        raise ValueError(f"X has {matrix.shape[1]} features, but the model has {encoding.width}")
    return matrix


def _table_of(X: Any, like: Encoding | None, declared: Mapping[str, str]) -> Table | None:
    """None for features without names."""
    wanted = like.attributes if like else ()
    as_text = {name for name, kind in declared.items() if kind != "numeric"}
    as_text |= {each.name for each in wanted if each.kind != "numeric"}
    if (like is None or [each.kind for each in wanted] == ["text"]) and are_texts(X):
        name = wanted[0].name if wanted else next(iter(declared), "text")
        sheet: Any = Sheet(columns={name: Words.of(as_list(X))})
        declared = declared or {name: "text"}
    elif are_records(X):
        sheet = _records(X, like, as_text | set(declared))
    else:
        sheet = frame_sheet(X, as_text) if is_frame(X) else X
    if not isinstance(sheet, Sheet):
        check_named(declared, (), "of X")
        return sheet if isinstance(sheet, Table) else None
    if like and like.shares_names(sheet.columns):
        return table_like(sheet, wanted)
    check_named(declared, sheet.columns, "of X")
    table, refused = decided_table(sheet, list(sheet.columns), declared, refuses_ids=False)
    check_refusals(refused)
    return table


def _unnamed(X: Any, like: Encoding | None = None) -> tuple[Matrix, Encoding]:
    if _are_dicts(X):
        return from_indexed(indexed_rows(X), like)
    matrix = as_matrix(X)
    return matrix, Encoding(matrix.shape[1])


def _are_dicts(X: Any) -> bool:
    return isinstance(X, list | tuple) and len(X) > 0 and isinstance(X[0], Mapping)


def are_texts(X: Any) -> bool:
    is_flat = isinstance(X, list | tuple) or len(getattr(X, "shape", ())) == 1
    is_flat &= not sparse.issparse(X)
    cells = as_list(X) if is_flat else []
    return bool(cells) and all(isinstance(each, str) or is_missing(each) for each in cells)


def are_records(X: Any) -> bool:
    """Dicts whose keys are names, not LibSVM's indices."""
    if not (isinstance(X, list | tuple) and X and all(isinstance(row, Mapping) for row in X)):
        return False
    return isinstance(next(chain.from_iterable(X), None), str)


def _records(
    rows: Sequence[Mapping[str, Any]], like: Encoding | None, as_text: set[str]
) -> Table | Sheet:
    """None is a gap. Among numbers alone, a key that a row leaves out is 0, as in LibSVM."""
    names = list(dict.fromkeys(chain.from_iterable(rows)))
    if not all(isinstance(name, str) for name in names):
        raise ValueError("the keys of X's rows must be all names or all feature indices")
    wanted = like.attributes if like and like.is_named else ()
    if like and not {attribute.name for attribute in wanted}.intersection(names):
        raise ValueError(
            f"these rows name features such as {names[0]!r}, and the model none of them"
        )
    names = [attribute.name for attribute in wanted] or names
    for at, row in enumerate(rows if like and not like.keys_may_lack else ()):
        check_named(names, row, f"of row {at + 1}, as it is of the training data (None is a gap)")
    position = {name: at for at, name in enumerate(names)}
    entries = [[(position[k], v) for k, v in row.items() if k in position] for row in rows]
    values = column_of([value for row in entries for _, value in row])
    if isinstance(values, np.ndarray) and not as_text:
        columns = np.array([column for row in entries for column, _ in row], dtype=int)
        cells = csr(values, columns, starts_of(list(map(len, entries))), len(names))
        return Table(cells.sorted_indices(), tuple(map(Attribute, names)), frozenset())

    cells = {name: [row.get(name) for row in rows] for name in names}
    return Sheet(columns={name: column_of(each, name in as_text) for name, each in cells.items()})
