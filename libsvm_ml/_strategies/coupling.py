"""Class probabilities from those of the pairs."""

from __future__ import annotations

import numpy as np

from .._base import Array


def couple(pair_probabilities: Array, classes: int) -> Array:
    """Rows x classes from rows x pairs: method 2 of Wu, Lin and Weng (2004).

    It stops where LibSVM's iteration does, row by row, so that both give the same numbers.
    """
    wins = pair_probabilities.clip(1e-7, 1 - 1e-7)
    if classes <= 2:
        return np.hstack([wins, 1 - wins]) if classes == 2 else np.ones((len(wins), 1))
    first, second = np.triu_indices(classes, 1)
    beats = np.zeros((len(wins), classes, classes))
    beats[:, first, second], beats[:, second, first] = wins, 1 - wins
    Q = -beats * beats.transpose(0, 2, 1)
    Q[:, range(classes), range(classes)] = (beats**2).sum(axis=1)

    p = np.full((len(wins), classes), 1 / classes)
    for _ in range(max(100, classes)):
        Qp = np.einsum("rij,rj->ri", Q, p)
        pQp = (p * Qp).sum(axis=1)
        unsettled = np.abs(Qp - pQp[:, None]).max(axis=1) >= 0.005 / classes
        if not unsettled.any():
            break
        for c in range(classes):
            step = unsettled * (pQp - Qp[:, c]) / Q[:, c, c]
            p[:, c] += step
            total = (1 + step)[:, None]
            p, Qp = p / total, (Qp + step[:, None] * Q[:, c]) / total
            pQp = (p * Qp).sum(axis=1)
    return p
