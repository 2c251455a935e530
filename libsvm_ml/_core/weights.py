"""Expresses row weights, which LibSVM lacks, as repeated pointers to a row."""

from __future__ import annotations

import numpy as np

from .._utils.arrays import Array

# Whole weights that add up to no more than this, for each row or in all, stand as they are.
_PLAIN_PER_ROW, _PLAIN_POINTERS = 4, 2000
# In rounding, the median row gets this many copies divided by the rows, within bounds.
_ROUNDED_POINTERS, _OF_THE_MEDIAN = 3000, (2, 20)
# Relative to the median row: the most copies of any row, and of the mean row.
HEAVIEST, _HEAVIEST_MEAN = 25, 3
_NEGLIGIBLE_COPIES = 0.05


def as_copies(sides: Array, weights: Array | None, same_unit: bool) -> tuple[Array, Array]:
    """Turn weights into signed numbers of copies, and give the weight of one copy on each side.

    LibSVM has only a C for each side. But a pointer to a row that stands m times is exactly weight
    m, and costs no kernel values, and the unit that a side's weights share goes into its C.
    nu-SVC has no C, so there both sides need the `same_unit`.
    """
    units = np.ones((len(sides), 2))
    if weights is None:
        return sides, units
    counts = np.zeros(sides.shape, dtype=np.int32)
    for at, own in enumerate(sides):
        rows = np.flatnonzero(own)
        are_few = weights[rows].sum() <= max(_PLAIN_PER_ROW * len(rows), _PLAIN_POINTERS)
        if are_few and not (weights[rows] % 1).any():
            counts[at, rows] = weights[rows]
            continue
        positive = own[rows] > 0
        parts = {(0, 1): rows} if same_unit else {(0,): rows[positive], (1,): rows[~positive]}
        for side, part in parts.items():
            if len(part):
                counts[at, part], units[at, side] = _multiples(weights[part], len(rows))
    return counts * sides, units


def _multiples(weights: Array, rows: int) -> tuple[Array, float]:
    """Give the copies of each row of one side, in a subproblem of so many rows.

    A row's cost matters only up to the coefficient that it needs, so giants are capped. The running
    sum is what gets rounded, so that light rows keep their weight in all.
    """
    if unit := common_unit(weights):
        return np.rint(weights / unit), unit
    typical = int(np.clip(_ROUNDED_POINTERS / rows, *_OF_THE_MEDIAN))
    unit, most = float(np.median(weights)) / typical, HEAVIEST * typical
    while np.minimum(weights / unit, most).mean() > _HEAVIEST_MEAN * typical:
        unit *= 1.25
    # Where most rows hardly count, as with weights by recency, the heavy ones are no giants.
    if np.median(weights) < _NEGLIGIBLE_COPIES * unit:
        unit = max(unit, float(np.quantile(weights, 0.999)) / most)
    copies = np.minimum(weights / unit, most)
    return np.diff(np.rint(np.cumsum(copies)), prepend=0), unit


# Weights count as multiples of one unit up to this sum, for each row or in all.
_MULTIPLES_PER_ROW, _MULTIPLES = 16, 20_000


def common_unit(weights: Array) -> float | None:
    """Find the largest unit of which all weights are small whole multiples, if any."""
    distinct, most = np.unique(weights), max(_MULTIPLES_PER_ROW * len(weights), _MULTIPLES)
    parts = np.arange(1, int(most * distinct[0] / weights.sum() + 1e-9) + 1)
    multiples = parts[:, None] * distinct / distinct[0]
    are_whole = np.isclose(multiples, np.rint(multiples), rtol=1e-10, atol=0).all(axis=1)
    return float(distinct[0] / parts[are_whole][0]) if are_whole.any() else None
