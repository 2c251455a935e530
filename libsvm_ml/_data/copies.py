"""Tells rows that were repeated by accident from rows that recur by nature.

Accidental copies flatter a score unless they stay in one fold. But where a shop always has the same
category, new rows will repeat the old ones, and a test fold must do so too.
"""

from __future__ import annotations

import numpy as np
from scipy import sparse

from .._utils.arrays import Array, Matrix, first_twins, narrowed

_SAMPLE_ROWS = 2000
_FEW_VALUES = 20  # of one feature
_ROWS_TO_JUDGE_A_LABEL = 10
# Columns depend on each other, so equal rows are somewhat commoner than independence predicts.
_ALLOWANCE_FOR_DEPENDENCE = 3


def copies_in(X: Matrix, signs: Array) -> Array | None:
    """Give each row a number that its accidental copies share, or None if there are no copies."""
    rows = np.arange(X.shape[0])
    first = first_twins(X, rows)
    times_seen = np.bincount(first)[first]
    if times_seen.max() == 1 or _recur_by_nature(X, signs, times_seen):
        return None
    # Equal rows whose labels differ are separate observations.
    disputed = first[(signs != signs[:, first]).any(axis=0)]
    first = np.where(np.isin(first, disputed), rows, first)
    return None if (first == rows).all() else first


def _recur_by_nature(X: Matrix, signs: Array, times_seen: Array) -> bool:
    if _recur_in_every_label(signs, times_seen):
        return True
    rows = len(times_seen)
    chance, most_values = _coarseness(X)
    expected_pairs = chance * rows * (rows - 1) / 2
    observed_pairs = (times_seen - 1).sum() / 2
    if observed_pairs <= _ALLOWANCE_FOR_DEPENDENCE * expected_pairs:
        return True
    # A few categories that determine each other, such as a car's maker and its model.
    is_coarse = most_values <= _FEW_VALUES and expected_pairs >= 1
    return bool(is_coarse and np.median(times_seen) >= 3)


def _recur_in_every_label(signs: Array, times_seen: Array) -> bool:
    """Tell whether most rows are seen four times or more. Oversampling does that to some labels."""
    parts = [times_seen[has_label] for has_label in signs > 0]
    parts = [part for part in parts if len(part) >= _ROWS_TO_JUDGE_A_LABEL]
    without_label = times_seen[~(signs > 0).any(axis=0)]
    if len(without_label) >= _ROWS_TO_JUDGE_A_LABEL:
        parts.append(without_label)
    return bool(np.mean(times_seen >= 4) >= 0.75) and all(np.median(part) >= 4 for part in parts)


def _coarseness(X: Matrix) -> tuple[float, int]:
    """Give the chance that two rows agree in independent features, and a feature's most values."""
    sample = np.random.default_rng(0).permutation(X.shape[0])[:_SAMPLE_ROWS]
    entries = sparse.coo_array(narrowed(X[sample])[0])
    rows, width = entries.shape
    values, value_of = np.unique(entries.data, return_inverse=True)
    cells = entries.col.astype(np.int64) * len(values) + value_of
    cells, counts = np.unique(cells, return_counts=True)
    columns = cells // max(1, len(values))
    zeros = rows - np.bincount(columns, counts, width)
    equal_pairs = np.bincount(columns, counts * (counts - 1), width) + zeros * (zeros - 1)
    chance = np.prod(equal_pairs / (rows * (rows - 1)))
    return float(chance), int(np.bincount(columns).max(initial=0))
