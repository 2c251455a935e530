"""Row weights for a solver that has only a C for each side.

A pointer to a row that stands m times is exactly weight m, and costs no kernel values. The unit
that a side's weights have in common goes into its C.
"""

from __future__ import annotations

import numpy as np

from .._base import Array

# Whole weights that add up to no more than this, for each row or in all, stand as they are.
_PLAIN_PER_ROW, _PLAIN_POINTERS = 4, 2000
# Likewise for the exact multiples of a side's unit. Beyond that, a solve takes too long.
_EXACT_PER_ROW, _EXACT_POINTERS = 16, 20_000
# Rounded weights get about this many pointers in all, within these bounds for each row.
_ROUNDED_POINTERS, _ROUNDED_PER_ROW = 3000, (4, 20)
_FINEST_PART = 20  # of the smallest weight, that may be the unit


def as_copies(sides: Array, weights: Array | None, same_unit: bool) -> tuple[Array, Array, float]:
    """nu-SVC has no C, so there both sides need the `same_unit`."""
    units = np.ones((len(sides), 2))
    if weights is None:
        return sides, units, 0.0
    counts, rounding = np.zeros(sides.shape, dtype=np.int32), 0.0
    for at, own in enumerate(sides):
        rows = np.flatnonzero(own)
        if not (weights[rows] % 1).any() and weights[rows].sum() <= max(
            _PLAIN_PER_ROW * len(rows), _PLAIN_POINTERS
        ):
            counts[at, rows] = weights[rows]
            continue
        parts = (
            {(0, 1): rows} if same_unit else {(0,): rows[own[rows] > 0], (1,): rows[own[rows] < 0]}
        )
        moved = 0.0
        for side, part in parts.items():
            if len(part):
                counts[at, part], unit = _multiples(weights[part], len(rows))
                units[at, side] = unit
                moved += np.abs(counts[at, part] * unit - weights[part]).sum()
        rounding = max(rounding, moved / weights[rows].sum())
    return counts * sides, units, rounding if rounding > 1e-9 else 0.0


def _multiples(weights: Array, rows: int) -> tuple[Array, float]:
    """Of one side, in a subproblem of so many rows."""
    distinct = np.unique(weights)
    units = distinct[0] / np.arange(1, _FINEST_PART + 1)
    if not (distinct % 1).any() and distinct[-1] < 2**53:
        units = np.array([np.gcd.reduce(distinct.astype(np.int64))])
    most = max(_EXACT_PER_ROW * len(weights), _EXACT_POINTERS)
    for unit in units[weights.sum() <= most * units]:
        if np.allclose(distinct / unit, np.rint(distinct / unit), rtol=1e-10, atol=0):
            return np.rint(weights / unit), float(unit)
    counts = np.rint(
        weights / weights.mean() * np.clip(_ROUNDED_POINTERS / rows, *_ROUNDED_PER_ROW)
    )
    return counts, float(weights.sum() / counts.sum())
