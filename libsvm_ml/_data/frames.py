"""pandas, Polars and Arrow tables, and rows that name their features, as sheets."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from itertools import chain
from typing import Any

import numpy as np

from .._base import column_names, csr, starts_of
from .column_kinds import sheet_table
from .columns import Column, Sheet, Words, column_of, distinct_names
from .encoding import Encoding
from .table import Attribute, Table


def is_frame(X: Any) -> bool:
    return hasattr(type(X), "columns")


def frame_sheet(native: Any, as_text: Collection[str] = ()) -> Sheet:
    """Whole numbers in the columns `as_text` keep all their digits."""
    import narwhals.stable.v2 as nw  # slow to import, and arrays never get here

    if hasattr(type(native), "collect"):
        native = native.collect()
    names = distinct_names(column_names(native) or ())
    frame, columns = nw.from_native(native, eager_only=True), dict[str, Column]()
    for name, series in zip(names, frame.iter_columns(), strict=True):
        kind = series.dtype
        if name in as_text and kind.is_integer():
            columns[name] = Words.of(series.to_list())
        elif kind.is_numeric() or kind == nw.Boolean:
            columns[name] = np.asarray(series.cast(nw.Float64).to_numpy(), dtype=np.float64)
        elif kind in (nw.Categorical, nw.Enum):
            cells = series.to_list()
            # The categories of Polars' Categorical are those of the whole process.
            is_own = kind == nw.Enum or not frame.implementation.is_polars()
            declared = series.cat.get_categories().to_list() if is_own else Words.of(cells).values
            columns[name] = Words.of(cells, declared)
        else:
            columns[name] = column_of(series.to_list())
    return Sheet(columns=columns)


def plain_numbers(frame: Any) -> Table | None:
    """The short way, for a pandas frame that holds nothing else."""
    kinds = set(frame.dtypes) if hasattr(frame, "iloc") else {None}
    if not all(isinstance(kind, np.dtype) and kind.kind in "biuf" for kind in kinds):
        return None
    attributes = tuple(map(Attribute, distinct_names(frame.columns)))
    return Table(np.ascontiguousarray(frame.to_numpy(np.float64)), attributes, frozenset())


def are_records(X: Any) -> bool:
    """Dicts whose keys are names, not LibSVM's indices."""
    if not (isinstance(X, list | tuple) and X and all(isinstance(row, Mapping) for row in X)):
        return False
    return isinstance(next(chain.from_iterable(X), None), str)


def records_table(rows: Sequence[Mapping[str, Any]], like: Encoding | None) -> Table:
    """As with LibSVM's dicts, a number that a row leaves out is 0. None is a gap."""
    names = list(dict.fromkeys(chain.from_iterable(rows)))
    if not all(isinstance(name, str) for name in names):
        raise ValueError("the keys of X's rows must be all names or all feature indices")
    wanted = like.attributes if like and like.is_named else ()
    if like and not {attribute.name for attribute in wanted}.intersection(names):
        raise ValueError(
            f"these rows name features such as {names[0]!r}, and the model none of them"
        )
    names = [attribute.name for attribute in wanted] or names
    position = {name: at for at, name in enumerate(names)}
    entries = [[(position[k], v) for k, v in row.items() if k in position] for row in rows]
    values = column_of([value for row in entries for _, value in row])
    if isinstance(values, np.ndarray) and not any(attribute.values for attribute in wanted):
        columns = np.array([column for row in entries for column, _ in row], dtype=int)
        cells = csr(values, columns, starts_of(list(map(len, entries))), len(names))
        return Table(cells.sorted_indices(), tuple(map(Attribute, names)), frozenset())

    nominal = {attribute.name for attribute in wanted if attribute.values}
    nominal |= {name for row in rows for name, value in row.items() if isinstance(value, str)}
    cells = {
        name: [row.get(name, None if name in nominal else 0) for row in rows] for name in names
    }
    return sheet_table(
        Sheet(columns={n: column_of(each) for n, each in cells.items()}), names, like
    )
