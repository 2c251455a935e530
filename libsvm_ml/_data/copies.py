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
_SEVERAL_MEASUREMENTS = 3  # features with more values; a place may still recur with its two
_OVERSAMPLED = 8  # times as often as in another label do two rows of such a label agree
_ROWS_TO_JUDGE_A_LABEL = 10
# Columns depend on each other, so equal rows are somewhat commoner than independence predicts.
_ALLOWANCE_FOR_DEPENDENCE = 3


def copies_in(X: Matrix, signs: Array, text_features: int = 0) -> Array | None:
    """Give each row a number that its accidental copies share, or None if there are no copies.

    The last `text_features` of X come from text.
    """
    rows = np.arange(X.shape[0])
    first = first_twins(X, rows)
    if (first == rows).all() or _recur_by_nature(X, signs, first, text_features):
        return None
    # Equal rows whose labels differ are separate observations.
    disputed = first[(signs != signs[:, first]).any(axis=0)]
    first = np.where(np.isin(first, disputed), rows, first)
    return None if (first == rows).all() else first


def _recur_by_nature(X: Matrix, signs: Array, first: Array, text_features: int) -> bool:
    rows, times_seen = len(first), np.bincount(first)[first]
    chance, values = _coarseness(X)
    expected_pairs = chance * rows * (rows - 1) / 2
    is_by_chance = (times_seen - 1).sum() / 2 <= _ALLOWANCE_FOR_DEPENDENCE * expected_pairs
    measured = _coarseness(X[:, : X.shape[1] - text_features])[1] if text_features else values
    if np.count_nonzero(measured > _FEW_VALUES) >= _SEVERAL_MEASUREMENTS and not is_by_chance:
        return False
    if _recur_in_every_label(signs, times_seen):
        return True
    if _is_one_label_oversampled(signs, first):
        return False
    # A few categories that determine each other, such as a car's maker and its model.
    is_coarse = values.max(initial=0) <= _FEW_VALUES and expected_pairs >= 1
    return bool(is_by_chance or (is_coarse and np.median(times_seen) >= 3))


def _is_one_label_oversampled(signs: Array, first: Array) -> bool:
    """Tell whether most rows of one label have copies, while those of another seldom agree."""
    medians, rates = [], []
    for has_label in signs > 0:
        own = first[has_label]
        if len(own) >= _ROWS_TO_JUDGE_A_LABEL:
            others_alike = np.bincount(own)[own] - 1
            medians.append(np.median(others_alike))
            rates.append((others_alike.sum() + 2) / len(own) ** 2)  # at which two rows agree
    if not rates:
        return False
    high, low = np.argmax(rates), np.argmin(rates)
    return bool(rates[high] > _OVERSAMPLED * rates[low] and medians[high] >= 1 >= medians[low])


def _recur_in_every_label(signs: Array, times_seen: Array) -> bool:
    """Tell whether most rows are seen four times or more. Oversampling does that to some labels."""
    parts = [times_seen[has_label] for has_label in signs > 0]
    parts = [part for part in parts if len(part) >= _ROWS_TO_JUDGE_A_LABEL]
    without_label = times_seen[~(signs > 0).any(axis=0)]
    if len(without_label) >= _ROWS_TO_JUDGE_A_LABEL:
        parts.append(without_label)
    return bool(np.mean(times_seen >= 4) >= 0.75) and all(np.median(part) >= 4 for part in parts)


def _coarseness(X: Matrix) -> tuple[float, Array]:
    """Give the chance that two rows agree in independent features, and count each one's values."""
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
    return float(chance), np.bincount(columns)
