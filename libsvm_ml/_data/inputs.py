"""Finds the features in whatever users pass as X.

Only named columns need Arrow, which loads late.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np
from scipy import sparse

from .._utils.arrays import Matrix, csr, starts_of, to_indexed
from .._utils.containers import as_list, is_frame, is_missing, is_real
from .cells.spellings import check_named
from .dataset import Dataset, Origin, origin_of, warn_of_guesses
from .encoding.encoding import Encoding, are_dicts, from_indexed, unnamed
from .encoding.table import Attribute, Table
from .layout import Layout
from .request import Request


def training_features(X: Any, request: Request) -> tuple[Table | Matrix, Origin]:
    if isinstance(X, Dataset):
        origin = origin_of(X)
        return origin.table or unnamed(X.X)[0], origin
    X = as_table_rows(X, None)
    if named := _named_columns(X, request):
        warn_of_guesses(named)
        may_lack = are_records(X) and min(map(len, X)) < len(set(chain.from_iterable(X)))
        layout = replace(named.encoding.layout, keys_may_lack=may_lack)
        encoding = replace(named.encoding, layout=layout)
        return named.table, replace(named, encoding=encoding)
    matrix, encoding = unnamed(X)
    return matrix, Origin(encoding)


def features_for(X: Any, encoding: Encoding) -> Table | Matrix:
    """Bring rows to predict into the form that `encoding` takes."""
    if isinstance(X, Table):
        return X
    X = as_table_rows(X, encoding)
    request = Request(like=encoding, sets_ids_aside=False)
    origin = origin_of(X) if isinstance(X, Dataset) else _named_columns(X, request) or Origin()
    if (table := origin.table) and (encoding.shares_names(table.names) or not table.attributes):
        table = table.matching(encoding.attributes, encoding.layout.ignored)
        if not isinstance(X, Dataset):
            table.warn_of_changes(encoding.attributes, encoding.layout.with_gaps, "X")
            return table
        table = table.respelled(encoding.attributes)
        table.warn_of_changes(encoding.attributes, encoding.layout.with_gaps, origin.source)
        return table
    if isinstance(X, Dataset):
        X, own = X.X, origin.encoding
        if not own.attributes and own.base != encoding.base:
            return from_indexed(to_indexed(X, own.base), encoding)[0]
    elif table:
        if any(each.kind != "numeric" for each in table.attributes):
            raise ValueError("X has categories, but the model's features have no names")
        X = table.cells
    matrix = unnamed(X, encoding)[0]
    is_exact = not are_dicts(X) and (encoding.is_named or not sparse.issparse(matrix))
    if is_exact and encoding.width not in (None, matrix.shape[1]):
        raise ValueError(f"X has {matrix.shape[1]} features, but the model has {encoding.width}")
    return matrix


def as_table_rows(X: Any, like: Encoding | None) -> Any:
    """Turn rows that carry names, or that hold a table's raw cells, into records or a table."""
    if like is not None and not like.attributes:
        return X
    if like is not None and like.is_named:
        record = X if isinstance(X, Mapping) else _as_record(X)
        if record is not None and any(each.name in record for each in like.attributes):
            return [record]
    if isinstance(X, list | tuple) and X and _as_record(X[0]) is not None:
        goes_by_name = like.is_named if like else hasattr(X[0], "iloc")
        return [_as_record(row) or row for row in X] if goes_by_name else X
    return X if like is None else _by_position(X, like)


def _as_record(row: Any) -> dict[str, Any] | None:
    """Give a named tuple, or a pandas Series with names in its index, as a dict."""
    if isinstance(row, tuple) and hasattr(row, "_asdict"):
        return dict(row._asdict())
    is_series = hasattr(row, "iloc") and row.ndim == 1 and len(row) > 0
    if is_series and isinstance(row.index[0], str):
        return {str(name): cell for name, cell in row.items()}
    return None


def _by_position(X: Any, like: Encoding) -> Any:
    """Name the columns of an array such as `frame.values`, unless it holds ready features."""
    is_rows = isinstance(X, list | tuple) and X and isinstance(X[0], list | tuple | np.ndarray)
    is_array = isinstance(X, np.ndarray) and X.ndim == 2 and len(X) > 0
    if not (is_array or (is_rows and len(set(map(len, X))) == 1)):
        return X
    has_number_type = is_array and X.dtype.kind in "biuf"
    if len(X[0]) == like.width and (has_number_type or all(map(is_real, chain(*X)))):
        return X
    features = [each.name for each in like.attributes]
    in_order = list(like.layout.columns) or ([] if like.has_text else features)
    for names in (in_order, [name for name in in_order if name in features]):
        if len(names) == len(X[0]):
            from .cells.frames import table_of

            return table_of(dict(zip(names, zip(*as_list(X), strict=True), strict=True)))
    return X


def _named_columns(X: Any, request: Request) -> Origin | None:
    """Give X as named columns, or None if its features have no names."""
    like, declared = request.like, request.declared
    wanted, cells = like.attributes if like else (), dict[str, list[Any]]()
    if (like is None or [each.kind for each in wanted] == ["text"]) and are_texts(X):
        name = wanted[0].name if wanted else next(iter(declared), "text")
        cells, request = {name: as_list(X)}, replace(request, declared=declared or {name: "text"})
    elif are_records(X):
        names = _record_keys(X, like)
        are_numbers = not (declared or request.embed) and all(
            each.kind == "numeric" for each in wanted
        )
        if (
            are_numbers
            and (like or min(map(len, X)) < len(names))
            and (table := _numbers(X, names))
        ):
            return Origin(table=table)
        cells = {name: [row.get(name) for row in X] for name in names}
    elif not is_frame(X):
        check_named(declared, (), "of X")
        if request.embed:
            raise ValueError("embed needs texts, or a table with a text column")
        return None
    from .cells.frames import frame_table, table_of
    from .cells.sheet import Sheet
    from .columns import read_features, read_like

    sheet = Sheet(
        table_of(cells) if cells else frame_table(X, request.asked, bool(request.asked and like))
    )
    if like and like.shares_names(sheet.names):
        return Origin(table=read_like(sheet, request))
    check_named(request.declared, sheet.names, "of X")
    found = read_features(sheet, sheet.names, request)
    layout = Layout(
        columns=tuple(sheet.names), ignored=found.ids, ids=found.ids, decimal=found.decimal
    )
    ids = {name: sheet.texts(name) for name in found.ids}
    return Origin(Encoding(layout=layout), found.table, ids, guessed=found.guessed_texts)


def are_texts(X: Any) -> bool:
    is_flat = isinstance(X, list | tuple) or len(getattr(X, "shape", ())) == 1
    is_flat &= not sparse.issparse(X)
    cells = as_list(X) if is_flat else []
    return bool(cells) and all(isinstance(each, str) or is_missing(each) for each in cells)


def are_records(X: Any) -> bool:
    """Tell whether the rows are dicts whose keys are names, and not LibSVM's indices."""
    if not (isinstance(X, list | tuple) and X and all(isinstance(row, Mapping) for row in X)):
        return False
    return isinstance(next(chain.from_iterable(X), None), str)


def _record_keys(rows: Sequence[Mapping[str, Any]], like: Encoding | None) -> list[str]:
    names = list(dict.fromkeys(chain.from_iterable(rows)))
    if not all(isinstance(name, str) for name in names):
        raise ValueError("the keys of X's rows must be all names or all feature indices")
    wanted = like.attributes if like and like.is_named else ()
    if like and not {attribute.name for attribute in wanted}.intersection(names):
        raise ValueError(
            f"these rows name features such as {names[0]!r}, and the model none of them"
        )
    names = [attribute.name for attribute in wanted] or names
    if like and not like.layout.keys_may_lack:
        for number, row in enumerate(rows, 1):
            check_named(
                names, row, f"of row {number}, as it is of the training data (None is a gap)"
            )
    return names


def _numbers(rows: Sequence[Mapping[str, Any]], names: list[str]) -> Table | None:
    """Read records of numbers.

    None is a gap, and a key that a row leaves out is 0, as in LibSVM.
    """
    position = {name: at for at, name in enumerate(names)}
    entries = [[(position[k], v) for k, v in row.items() if k in position] for row in rows]
    values = [np.nan if is_missing(value) else value for row in entries for _, value in row]
    if not all(map(is_real, values)):
        return None
    columns = np.array([column for row in entries for column, _ in row], dtype=int)
    cells = csr(np.array(values, float), columns, starts_of(list(map(len, entries))), len(names))
    return Table(cells.sorted_indices(), tuple(map(Attribute, names)), frozenset())
