"""What users say about each row: its weight and its group. Either may name an ignored column."""

from __future__ import annotations

import re
from contextlib import suppress
from typing import Any

import numpy as np
from scipy import sparse

from .._base import MAX_VALUE, Array, as_list, is_real
from .columns import Words, column_of
from .dataset import Origin
from .labels import is_collection


def as_weights(given: Any, origin: Origin, rows: int) -> Array | None:
    """None if all are 1."""
    if given is None and origin.weights is None:
        return None
    cells: Any = origin.weights if given is None else _cells("sample_weight", given, origin, rows)
    try:
        weights = np.array(cells, dtype=np.float64)
    except (TypeError, ValueError):
        weights = np.array([_number(cell) for cell in cells])
    if weights.shape != (rows,):
        raise ValueError(f"sample_weight must hold one number for each of the {rows} rows")
    for row in np.flatnonzero(~((weights >= 0) & (weights <= MAX_VALUE))):
        raise ValueError(
            f"the weight of row {row + 1} is {cells[row]!r}; it must be finite and not negative"
        )
    if not weights.any():
        raise ValueError(
            "all weights are zero; sample_weight must contain at least one non-zero number"
        )
    return None if (weights == 1).all() else weights


def as_groups(given: Any, origin: Origin, rows: int) -> Array | None:
    """Numbered from 0."""
    if given is None:
        return None
    column = column_of(list(cells := _cells("groups", given, origin, rows)))
    codes = (column if isinstance(column, Words) else Words.of(cells)).codes
    for row in np.flatnonzero(codes < 0):
        raise ValueError(f"row {row + 1} has no group")
    # In their own order, which scikit-learn's splitters follow.
    return np.unique(cells, return_inverse=True)[1] if isinstance(column, np.ndarray) else codes


def _cells(name: str, given: Any, origin: Origin, rows: int) -> Any:
    if isinstance(given, str):
        if given not in origin.ignored:
            raise ValueError(
                f"{name}={given!r} must name a column that read_dataset was told to ignore"
            )
        return origin.ignored[given]
    if is_real(given):
        return [given] * rows
    cells = as_list(given.toarray() if sparse.issparse(given) else given)
    if len(cells) == 1 and is_collection(cells[0]):
        cells = cells[0]
    cells = [cell[0] if isinstance(cell, list) and len(cell) == 1 else cell for cell in cells]
    if len(cells) != rows or isinstance(cells[0], list):
        raise ValueError(f"{name} must hold one value for each of the {rows} rows")
    return cells


def _number(cell: Any) -> float:
    """A cell of a file may have a decimal comma, unless that could mark thousands."""
    with suppress(ValueError):
        return float(re.sub(r",(?![0-9]{3}$)", ".", str(cell)))
    return np.nan
