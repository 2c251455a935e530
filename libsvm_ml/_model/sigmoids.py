"""Platt's sigmoids, which turn decision values into probabilities."""

from __future__ import annotations

import math

import numpy as np

from .._base import Array


def sigmoid(values: Array, slope: Array | float, intercept: Array | float) -> Array:
    """LibSVM's 1 / (1 + exp(A * value + B))."""
    from scipy.special import expit  # slow to import, and most models never get here

    return np.asarray(expit(-slope * values - intercept))


def fit_sigmoid(
    values: Array, positive: Array, weights: Array | None = None
) -> tuple[float, float]:
    """A and B by Newton's method on smoothed targets (Lin, Lin and Weng 2007).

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
    return float(point[0]), float(point[1])
