"""Offsets on the virtual label's duels, chosen on held-out values."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from .._base import Array
from .._strategies import Tally
from .measures.outcome import Truth, ratio

# Margins put the classes at -1 and +1.
_OFFSETS = np.linspace(-1, 1, 81).round(3)
# Neighbouring offsets are averaged, because one lucky peak will not recur on new data.
_SMOOTHING = np.maximum(0, 0.15 - np.abs(_OFFSETS[:, None] - _OFFSETS))
_SMOOTHING /= _SMOOTHING.sum(axis=1, keepdims=True)
# A label with this many rows trusts its own offset and the shared one equally.
_ROWS_FOR_EVEN_TRUST = 10


def shared_offset(tally: Tally, gain: Callable[[Tally], float]) -> float:
    """One offset for all labels that maximises `gain`."""
    return float(_peak(np.array([gain(tally.lowered(offset)) for offset in _OFFSETS]), 0.0))


def label_offsets(tally: Tally, truth: Truth, shared: float) -> Array:
    """For each label the offset with its best F1, drawn towards `shared` if the label is rare."""
    positives = truth.count(truth.Y, 0)
    f1 = np.empty((len(_OFFSETS), len(positives)))
    for at, offset in enumerate(_OFFSETS):
        chosen = truth.only_known(tally.margins > offset)
        f1[at] = ratio(2 * truth.count(chosen & truth.Y, 0), truth.count(chosen, 0) + positives)
    own = np.array([_peak(curve, shared) for curve in f1.T])
    trust = positives / (positives + _ROWS_FOR_EVEN_TRUST)
    return np.asarray((trust * own + (1 - trust) * shared).round(3))


def _peak(curve: Array, preferred: float) -> float:
    return float(_OFFSETS[(_SMOOTHING @ curve - 1e-9 * np.abs(_OFFSETS - preferred)).argmax()])
