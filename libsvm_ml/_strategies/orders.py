"""Orders of labels by their scores."""

from __future__ import annotations

import numpy as np

from .._base import Array


def ranking(scores: Array) -> Array:
    """Columns from best to worst; of equal scores, the earlier column first."""
    return np.argsort(-scores, axis=1, kind="stable")


def break_ties(scores: Array) -> Array:
    """Lower the later of equal scores by the least amount that makes a row's scores distinct."""
    order = ranking(scores)
    bits = (np.take_along_axis(scores, order, axis=1) + 0.0).view(np.int64)
    # Neighbouring floats have neighbouring bit patterns, once negatives count downwards.
    sign_bit, steps = np.int64(-(2**63)), np.arange(scores.shape[1])
    keys = np.minimum.accumulate(np.where(bits < 0, sign_bit - bits, bits) + steps, axis=1) - steps
    distinct = np.empty(scores.shape)
    lowered = np.where(keys < 0, sign_bit - keys, keys).view(np.float64)
    np.put_along_axis(distinct, order, lowered, axis=1)
    return distinct


def top(scores: Array, count: int) -> Array:
    """A boolean matrix of each row's `count` best columns."""
    best = scores.argmax(axis=1)[:, None] if count == 1 else ranking(scores)[:, :count]
    chosen = np.zeros(scores.shape, dtype=bool)
    np.put_along_axis(chosen, best, True, axis=1)
    return chosen


def cut_at_zero(scores: Array, chosen: Array) -> Array:
    """Move rows of distinct scores, where needed, so that just their `chosen` best are positive."""
    worst_in = np.where(chosen, scores, scores.max(axis=1, keepdims=True) + 2).min(axis=1)
    best_out = np.where(chosen, scores.min(axis=1, keepdims=True) - 2, scores).max(axis=1)
    cut = np.minimum((worst_in + best_out) / 2, np.nextafter(worst_in, -np.inf))
    return break_ties(scores - (cut * ((scores > 0) != chosen).any(axis=1))[:, None])
