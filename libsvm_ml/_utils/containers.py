"""Reads values from whichever container users hold: lists, arrays, series and frames."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence, Sized
from numbers import Real
from typing import Any

import numpy as np
from scipy import sparse


def is_collection(value: Any) -> bool:
    return isinstance(value, Sized) and not isinstance(value, str | bytes | Mapping)


def is_real(value: Any) -> bool:
    """Tell whether a value is a real number.

    NumPy counts a time span, and its NaT, among the integers.
    """
    return isinstance(value, Real | np.bool_) and not isinstance(value, np.timedelta64)


def is_missing(value: Any) -> bool:
    """Tell whether a value is None, NaN or pandas' NA.

    NaT is not, since it marks a column of times.
    """
    if isinstance(value, float | np.floating):
        return bool(value != value)
    return value is None or value is np.ma.masked or type(value).__name__ == "NAType"


def plain_values(name: str, value: Any) -> Any:
    """Give a dict if the values have names, and else a list.

    Anything but a container stays as it is.
    """
    if sparse.issparse(value):
        value = value.toarray()
    if isinstance(value, str | bytes | dict) or not isinstance(value, Sized):
        return value
    if isinstance(value, Mapping):
        return dict(value)
    names = column_names(value)
    if names is not None and len(value) == 1:  # one row of a table
        return _named(name, names, np.asarray(value, dtype=object).ravel().tolist())
    if np.ma.is_masked(value):
        raise ValueError(f"{name} has masked values")
    values = as_list(value)
    if len(values) == 1 and isinstance(values[0], list):
        values = values[0]
    elif all(isinstance(each, list) and len(each) == 1 for each in values):
        values = [each for (each,) in values]
    index = getattr(value, "index", None)  # pandas'; that of a list is a method
    return values if index is None or callable(index) else _named(name, list(index), values)


def as_list(values: Any) -> list[Any]:
    """List the rows of a sequence, an array, a series or a table, as Python's own types."""
    if hasattr(values, "to_pylist") and column_names(values) is None:
        return list(values.to_pylist())
    if hasattr(values, "to_list"):
        return list(values.to_list())
    if hasattr(values, "__array__"):
        return list(np.atleast_1d(np.asanyarray(values)).tolist())
    return list(values)


def column_names(table: Any) -> list[Any] | None:
    """List the column names of a pandas, Polars or Arrow table."""
    if hasattr(type(table), "column_names"):
        return list(table.column_names)
    return list(table.columns) if hasattr(type(table), "columns") else None


def is_frame(X: Any) -> bool:
    return hasattr(type(X), "columns")


def are_positions(names: Iterable[Any]) -> bool:
    """Tell whether these are the numbers that pandas gives to what has no name."""
    return all(str(name) == str(at) for at, name in enumerate(names))


def by_label(name: str, values: Any, labels: Sequence[Any], default: float) -> list[Any]:
    """Pick one of the `plain_values` for each label."""
    if isinstance(values, _Numbered) and values.keys() != set(labels):
        values = list(values.values())
    if not isinstance(values, dict):
        if len(values) != len(labels):
            raise ValueError(f"{name} must be one number, or one for each of {len(labels)} labels")
        return list(values)
    unknown = [label for label in values if label not in labels]
    if unknown:
        raise ValueError(f"a {name} is given for {unknown[0]!r}, but there is no such label")
    return [values.get(label, default) for label in labels]


class _Numbered(dict[Any, Any]):
    """Holds values whose names are positions, unless the labels are those very numbers."""


def has_names(values: Any) -> bool:
    return isinstance(values, dict) and not isinstance(values, _Numbered)


def _named(name: str, names: list[Any], values: list[Any]) -> dict[Any, Any]:
    if not len(set(names)) == len(names) == len(values):
        raise ValueError(f"{name} must give one value for each distinct name")
    return (_Numbered if are_positions(names) else dict)(zip(names, values, strict=True))


def most_common(values: Iterable[Any]) -> Any:
    return Counter(values).most_common(1)[0][0]
