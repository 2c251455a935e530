"""LibSVM's kernels."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from .._base import Array, Matrix, column_moments, narrowed, slices
from .kernel import Kernel, Space
from .points import Coordinates, Points, products, squared_distances
from .precomputed import Precomputed


class Linear(Kernel):
    name = "linear"
    is_linear = ignores_shifts = True

    def bound(self, rows: Points) -> float:
        return float(rows.norms.max(initial=0))


class RBF(Kernel):
    name = "rbf"
    parameters = ("gamma",)
    ignores_shifts = is_positive = of_distances = True

    def between(self, a: Points, b: Points) -> Array:
        if a.norms.dtype != np.float32:
            return super().between(a, b)
        # In single precision the passes cost a fifth of the products, unless they stay in cache.
        values, columns = products(a, b), self.gamma * b.norms
        for part in slices(len(a), 128):
            strip = values[part]
            strip *= 2 * self.gamma
            strip -= self.gamma * a.norms[part, None]
            strip -= columns
            np.exp(strip.clip(-60, 0, out=strip), out=strip)  # subnormal numbers are very slow
        return values

    def raw(self, a: Points, b: Points, largest_gamma: float) -> Array:
        return squared_distances(a, b, largest_gamma)

    def finish(self, raw: Array) -> Array:
        raw *= -self.gamma
        return np.exp(raw, out=raw)

    def slopes(self, a: Points, b: Points) -> Array:
        return 2 * self.gamma * self.between(a, b)

    def diagonal(self, rows: Points) -> Array:
        return np.ones(len(rows))

    def space(self, vectors: Matrix, base: int) -> Space:
        return Coordinates(vectors, movable=True)


class _OfProducts(Kernel):
    """A function of gamma * <a, b> + coef0."""

    def spread(self, X: Matrix, base: int, weights: Array | None) -> float:
        mean, variance = column_moments(narrowed(X)[0], weights)
        return float((variance + mean**2).sum())

    def _argument(self, raw: Array) -> Array:
        raw *= self.gamma
        raw += self.coef0
        return raw


class Polynomial(_OfProducts):
    name = "poly"
    parameters = ("degree", "gamma", "coef0")

    def finish(self, raw: Array) -> Array:
        return self._power(self._argument(raw))

    def slopes(self, a: Points, b: Points) -> Array:
        return (
            self.degree * self.gamma * replace(self, degree=max(0, self.degree - 1)).between(a, b)
        )

    def bound(self, rows: Points) -> float:
        largest = self.gamma * rows.norms.max(initial=0) + abs(self.coef0)
        return float(self._power(np.array([largest]))[0])

    def is_convex(self, rows: Points) -> bool:
        return self.coef0 >= 0

    def _power(self, base: Array) -> Array:
        """By repeated squaring, many times faster than `base ** degree`. Overwrites `base`."""
        result, degree = np.ones_like(base), self.degree
        with np.errstate(over="ignore", invalid="ignore"):
            while degree:
                if degree & 1:
                    result *= base
                degree >>= 1
                base *= base
        return result


class Sigmoid(_OfProducts):
    name = "sigmoid"
    parameters = ("gamma", "coef0")

    def is_convex(self, rows: Points) -> bool:
        return False

    def finish(self, raw: Array) -> Array:
        return np.tanh(self._argument(raw), out=raw)

    def slopes(self, a: Points, b: Points) -> Array:
        return np.asarray(self.gamma * (1 - self.between(a, b) ** 2))

    def diagonal(self, rows: Points) -> Array:
        return np.array(list(map(math.tanh, self._argument(rows.norms_as_libsvm()).tolist())))


_KINDS = {kind.name: kind for kind in (Linear, Polynomial, RBF, Sigmoid, Precomputed)}


def kernel_named(name: str, gamma: float = 0.0, degree: int = 3, coef0: float = 0.0) -> Kernel:
    return _KINDS[name](gamma, degree, coef0)
