"""Checks each row's weight and group, as users give them."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy import sparse

from .._core.weights import common_unit
from .._utils.arrays import Array
from .._utils.containers import are_positions, as_list, is_collection, is_real
from .._utils.limits import MAX_VALUE
from .cells.spellings import BLANKS, as_text, number_readings
from .dataset import Origin


def by_index(values: Any, X: Any) -> Any:
    """Put a pandas Series in the order of the rows of a pandas X. Anything else stays as it is."""
    if not (hasattr(values, "iloc") and hasattr(X, "iloc")) or values.index.equals(X.index):
        return values
    if values.index.is_unique and X.index.isin(values.index).all():
        return values.loc[X.index]
    if are_positions(values.index) or are_positions(X.index):
        return values
    raise ValueError(
        "the index of the weights or groups does not name each row of X once; "
        "to match them by position, pass their .to_numpy()"
    )


def as_weights(given: Any, origin: Origin, rows: int) -> Array | None:
    """Check the weights of the rows, and give None if all are 1."""
    if given is None and origin.weights is None:
        return None
    if given is None:
        cells: Any = origin.weights
    elif isinstance(given, str) and given in origin.numbers:
        cells = origin.numbers[given]
    else:
        cells = _cells("sample_weight", given, origin, rows)
    if isinstance(cells, str):  # the reader's refusal
        raise ValueError(cells)
    try:
        weights = np.array(cells, dtype=np.float64)
    except (TypeError, ValueError):
        weights = np.array([_number(cell) for cell in cells])
    if weights.shape != (rows,):
        raise ValueError(f"sample_weight must hold one number for each of the {rows} rows")
    is_valid = (weights >= 0) & (weights <= MAX_VALUE)
    if not is_valid.all():
        row = int(is_valid.argmin())
        cell = origin.ignored[given][row] if isinstance(given, str) else cells[row]
        raise ValueError(
            f"the weight of row {row + 1} is {cell!r}; it must be finite and not negative"
        )
    if not weights.any():
        raise ValueError(
            "all weights are zero; sample_weight must contain at least one non-zero number"
        )
    return None if (weights == 1).all() else weights


def in_units(weights: Array | None) -> tuple[Array | None, float]:
    """Divide the weights by a unit, so that any multiple of them gives the same array."""
    if weights is None:
        return None, 1.0
    if unit := common_unit(weights[weights > 0]):
        counts = np.rint(weights / unit)
        return None if (counts == 1).all() else counts, unit
    unit = float(np.median(weights[weights > 0]))
    digits, exponents = np.frexp(weights / unit)
    return np.ldexp(np.rint(digits * 2**40), exponents - 40), unit  # less the division's noise


def as_groups(given: Any, origin: Origin, rows: int) -> Array | None:
    """Number the groups from 0."""
    if given is None:
        return None
    cells = _cells("groups", given, origin, rows)
    texts = np.array(list(map(as_text, cells)), dtype=object)
    is_blank = np.isin(texts, BLANKS)
    if is_blank.any():
        raise ValueError(
            f"row {is_blank.argmax() + 1} has no group; give each such row one of its own"
        )
    # In their own order, which scikit-learn's splitters follow.
    return np.unique(cells if all(map(is_real, cells)) else texts, return_inverse=True)[1]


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
    """Read a weight that is text. A comma that could mark thousands leaves it unreadable."""
    readings = number_readings(as_text(cell))
    if len(set(readings.values())) > 1 and "," in cell:
        return np.nan
    return readings.get(".", readings.get(",", np.nan))
