"""Fits Platt's sigmoids, and couples their probabilities."""

from __future__ import annotations

import math

import numpy as np

from .._utils.arrays import Array

# Folds that speak against a function's values show only that those say little. Its probabilities
# then stay near the prior, and still rise with the values.
_FLATTEST_SLOPE = -1e-3


def sigmoid(values: Array, slope: Array | float, intercept: Array | float) -> Array:
    """Compute libSVM's 1 / (1 + exp(A * value + B))."""
    from scipy.special import expit  # slow to import, and most models never get here

    return np.asarray(expit(-slope * values - intercept))


def fit_sigmoid(
    values: Array, positive: Array, weights: Array | None = None
) -> tuple[float, float]:
    """Fit A and B by Newton's method on smoothed targets (Lin, Lin and Weng 2007).

    With SciPy's general minimiser, training with probabilities takes half as long again.
    """
    weights = np.ones(len(values)) if weights is None else weights
    positives, negatives = weights[positive].sum(), weights[~positive].sum()
    prior = math.log((negatives + 1) / (positives + 1))
    if not (positives and negatives):
        return 0.0, prior
    target = np.where(positive, (positives + 1) / (positives + 2), 1 / (negatives + 2))
    design = np.column_stack([values, np.ones(len(values))])

    def loss(point: Array) -> float:
        exponent = design @ point
        return float(weights @ (np.logaddexp(0, exponent) - (1 - target) * exponent))

    point = np.array([0.0, prior])
    for _ in range(100):
        fitted = sigmoid(values, *point)
        gradient = (weights * (target - fitted)) @ design
        if np.abs(gradient).max() < 1e-5:
            break
        hessian = (design.T * (weights * fitted * (1 - fitted))) @ design
        step = -np.linalg.lstsq(hessian, gradient, rcond=None)[0]
        current = loss(point)
        while np.abs(step).max() > 1e-12 and loss(point + step) > current + 1e-4 * gradient @ step:
            step /= 2
        point = point + step
    if point[0] >= 0:
        return _FLATTEST_SLOPE, prior
    return float(point[0]), float(point[1])


def couple(pair_probabilities: Array, classes: int) -> Array:
    """Turn probabilities of pairs into those of classes, by method 2 of Wu, Lin and Weng (2004).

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
            step = np.where(unsettled, (pQp - Qp[:, c]) / Q[:, c, c], 0)
            p[:, c] += step
            total = (1 + step)[:, None]
            p, Qp = p / total, (Qp + step[:, None] * Q[:, c]) / total
            pQp = (p * Qp).sum(axis=1)
    return p
