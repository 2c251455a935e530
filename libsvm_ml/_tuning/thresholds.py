"""Finds the thresholds that are best for held-out values."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache

import numpy as np

from .._core.voting import Tally
from .._utils.arrays import Array
from .measures import ratio
from .outcomes import Truth

# Margins put the classes at -1 and +1. A high precision may need more.
_OFFSETS, _HIGH_OFFSETS = np.linspace(-1, 1, 81).round(3), np.linspace(-1, 2.5, 141).round(3)
_SMOOTHING = 0.15  # neighbours this near are averaged, because one lucky peak will not recur
# A label with this many rows trusts its own offset and the shared one equally.
_ROWS_FOR_EVEN_TRUST = 10


def shared_offset(gain: Callable[[float], float]) -> float:
    """Find the one offset for all labels that maximises `gain`."""
    return _peak(np.array(list(map(gain, _OFFSETS))), 0.0)


def precise_offset(
    gain_and_precision: Callable[[float], tuple[float, float]], least: float
) -> float:
    """Find the best offset that reaches this precision or, if none does, the most precise."""
    gains, precisions = np.array(list(map(gain_and_precision, _HIGH_OFFSETS))).T
    merit = (
        np.where(precisions >= least, gains, -np.inf) if precisions.max() >= least else precisions
    )
    return float(_HIGH_OFFSETS[merit.argmax()])


def label_offsets(tally: Tally, truth: Truth, shared: float) -> Array:
    """Find each label's offset with the best F1, drawn towards `shared` if the label is rare."""
    positives = truth.count(truth.Y, 0)
    f1 = np.empty((len(_OFFSETS), len(positives)))
    for at, offset in enumerate(_OFFSETS):
        chosen = truth.only_known(tally.values > offset)
        f1[at] = ratio(2 * truth.count(chosen & truth.Y, 0), truth.count(chosen, 0) + positives)
    own = np.array([_peak(curve, shared) for curve in f1.T])
    trust = positives / (positives + _ROWS_FOR_EVEN_TRUST)
    return np.asarray((trust * own + (1 - trust) * shared).round(3))


def _peak(curve: Array, preferred: float) -> float:
    return float(_OFFSETS[(_smoother() @ curve - 1e-9 * np.abs(_OFFSETS - preferred)).argmax()])


@cache
def _smoother() -> Array:
    weights = np.maximum(0, _SMOOTHING - np.abs(_OFFSETS[:, None] - _OFFSETS))
    return np.asarray(weights / weights.sum(axis=1, keepdims=True))
