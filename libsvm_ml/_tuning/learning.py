"""Learns an RBF kernel by gradient: gamma, the ridge, and one weight for each column.

Kernel ridge regression is the squared hinge's twin, and one factorisation gives its predictions
for left-out rows. Adam lowers their log loss on batches, so the data's size does not matter.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np
from scipy import sparse
from scipy.linalg import lapack
from scipy.special import expit, softmax

from .._core.kernels.functions import kernel_named
from .._data.problem import Problem, Recipe
from .._utils.arrays import Array, Matrix, column_moments, csr, dense, narrowed, squared_norms
from .._utils.threads import check_cancelled

# A kernel is one vector: the logarithms of gamma, of the ridge and of the logits' sharpness, the
# logits' offset, and then the logarithms of the columns' weights.
_WEIGHTS = slice(4, None)

_BATCH = (450, 1200)  # rows, and a tenth of all in between; an update costs their cube
_UPDATES = 30  # and twice as many where weights must average out the noise of batches
_RATE = 0.2  # the most that a logarithm moves in one update
_LEAST_RIDGE = 2e-6  # for each row of the last fit; below it LibSVM is slow, and seldom better
_PRIOR = 1.4  # over the rows, draws the weights to 1; without it, noise gets weight


class Learner:
    """Holds the encoded rows. Those of one of the `clumps` are always left out together.

    `rows` counts the rows of the last fit, of which the problem may be a sample.
    """

    def __init__(self, problem: Problem, options: Recipe, clumps: Array, rows: int) -> None:
        encoding, X = problem.encoded(options)
        space = kernel_named("rbf").space(X, encoding.base)
        X = space.reference.rows.astype(np.float64)
        self._problem, self._options, self._clumps = problem, options, clumps
        self._least_ridge = least_ridge(rows)
        weights = np.ones(len(problem)) if problem.weights is None else problem.weights
        self._weights = weights * problem.signs.any(axis=0)
        mean, variance = column_moments(X, weights)
        self._spread = float(2 * variance.sum()) or 1.0
        X = (X if sparse.issparse(X) else X - mean) / self._spread**0.5
        self._X = X.astype(np.float32)
        positions, self._columns = np.unique(
            encoding.columns_of(space.columns), return_inverse=True
        )
        self.names = [encoding.column_name(at) for at in positions.tolist()]

    def plain(self, rows: Array) -> tuple[Array, float]:
        """Learn gamma and the ridge on these rows. Give the kernel and its loss."""
        start = np.append(np.log([1, 0.3, 2, 1]), np.zeros(len(self.names)))
        kernel, loss = self._descend(start, rows, _UPDATES, has_weights=False)
        if not loss:
            return kernel, loss
        # A narrow pattern gives no slope at the usual start, and a faint one needs a long way.
        rivals = np.array([kernel, start, start, kernel])
        rivals[1:, :2] += np.log([[8.0, 1.0], [64.0, 1.0], [1.0, 0.1]])
        rivals[:, 1] = rivals[:, 1].clip(np.log(self._least_ridge))
        batch = self._batch(rows, np.random.default_rng(self._options.seed))
        losses = [self._loss_and_slope(each, *batch, False)[0] for each in rivals]
        if min(losses) < 0.95 * losses[0]:
            return self._descend(rivals[np.argmin(losses)], rows, _UPDATES, has_weights=False)
        return kernel, loss

    def weighted(self, plain: Array, rows: Array) -> Array:
        updates = 2 * _UPDATES if len(rows) > _BATCH[0] else _UPDATES
        return self._descend(plain, rows, updates, has_weights=True)[0]

    def _descend(
        self, kernel: Array, rows: Array, updates: int, has_weights: bool
    ) -> tuple[Array, float]:
        """Take Adam's updates, and give the mean kernel and the mean loss of their second half."""
        if np.count_nonzero(self._weights[rows]) < 2:
            return kernel, 0.0
        rng = np.random.default_rng(self._options.seed)
        mean, square, visited, losses = np.zeros_like(kernel), np.zeros_like(kernel), [], []
        for update in range(1, updates + 1):
            check_cancelled()
            loss, slope = self._loss_and_slope(kernel, *self._batch(rows, rng), has_weights)
            slope[_WEIGHTS] += _PRIOR / min(len(rows), 5 * _BATCH[1]) * kernel[_WEIGHTS]
            mean, square = 0.8 * mean + 0.2 * slope, 0.95 * square + 0.05 * slope**2
            size = np.sqrt(square / (1 - 0.95**update)) + 1e-8
            kernel = kernel - _RATE * mean / (1 - 0.8**update) / size
            kernel[1] = max(kernel[1], np.log(self._least_ridge))
            visited.append(kernel)
            losses.append(loss)
        return np.mean(visited[updates // 2 :], axis=0), float(np.mean(losses[updates // 2 :]))

    def options_for(self, kernel: Array) -> Recipe:
        def rounded(number: float) -> float:
            return float(f"{number:.3g}")

        gamma, ridge = np.exp(kernel[:2])
        C = rounded(0.5 / ridge / _usual(self._weights)) / self._problem.weight_unit
        options = replace(self._options, gamma=rounded(gamma / self._spread), C=C)
        if not kernel[_WEIGHTS].any():
            return options
        weights = map(rounded, np.exp(kernel[_WEIGHTS]))
        return replace(options, column_weights=dict(zip(self.names, weights, strict=True)))

    def _batch(self, rows: Array, rng: np.random.Generator) -> tuple[Array, Array]:
        """Draw rows by priority sampling, and give the weights with which they stand for all."""
        rows = rows[self._weights[rows] > 0]
        size, weights = int(np.clip(len(rows) / 10, *_BATCH)), self._weights[rows]
        if len(rows) > size:
            priorities = weights / (1 - rng.random(len(rows)))
            order = np.argpartition(-priorities, size)
            rows = rows[order[:size]]
            weights = np.maximum(weights[order[:size]], priorities[order[size]])
        order = np.argsort(self._clumps[rows], kind="stable")
        return rows[order], (weights[order] / _usual(weights)).astype(np.float32)

    def _loss_and_slope(
        self, kernel: Array, rows: Array, weights: Array, has_weights: bool
    ) -> tuple[float, Array]:
        (gamma, ridge, sharpness), offset = np.exp(kernel[:3]).tolist(), float(kernel[3])
        X, features = narrowed(self._X[rows])
        Z = _times(X, gamma**0.5 * np.exp(kernel[_WEIGHTS])[self._columns[features]])
        norms = squared_norms(Z).astype(np.float32)
        exponents = 2 * dense(Z @ Z.T) - norms - norms[:, None]
        exponents.clip(-20, 0, out=exponents)  # tiny numbers are very slow
        K, ridges = np.exp(exponents), ridge / weights.clip(1e-6)

        # 1. With P = (K + ridges)^-1 and A = P T, a left-out clump c has residuals P[c, c]^-1 A[c].
        factorise, invert = lapack.get_lapack_funcs(("potrf", "potri"), (K,))
        factor, failed = factorise(K + np.diag(ridges), lower=True)
        if failed:  # rounding has spoilt a very narrow kernel, so widen it
            return np.inf, np.append(1.0, np.zeros(len(kernel) - 1))
        P = invert(factor, lower=True, overwrite_c=True)[0]
        P += np.tril(P, -1).T
        signs = self._problem.signs[:, rows].T
        Y, counted = signs > 0, weights[:, None] * (signs != 0)
        shares = ((counted * Y).sum(axis=0) + 0.5) / (counted.sum(axis=0) + 1)
        T = 2 * (Y - shares) * (signs != 0)
        ends = np.flatnonzero(np.diff(self._clumps[rows], append=-1)) + 1
        clumps = list(map(slice, [0, *ends], ends))
        A, inverses = P @ T, [np.linalg.inv(P[c, c]) for c in clumps]
        R = np.vstack([inverse @ A[c] for c, inverse in zip(clumps, inverses, strict=True)])

        # 2. The log loss of those predictions. Each label starts from its own odds.
        logits = sharpness * (T - R)
        if self._problem.has_classes:
            chances = softmax(logits + np.log(shares), axis=1)
            right = np.where(Y, chances, 1)
        else:
            chances = expit(logits + np.log(shares / (1 - shares)) + offset)
            right = np.where(Y, chances, 1 - chances)
        counted /= weights.sum()
        loss, errors = -(counted * np.log(right.clip(1e-30))).sum(), counted * (chances - Y)

        # 3. Back through the residuals to K, and through K to the parameters.
        U, PB = np.empty_like(A), np.empty_like(P)
        for c, inverse in zip(clumps, inverses, strict=True):
            U[c] = inverse @ (-sharpness * errors[c])
            PB[:, c] = P[:, c] @ (U[c] @ R[c].T)
        by_K = PB @ P - (P @ U) @ A.T
        G, slope = by_K * K, np.zeros_like(kernel)
        by_gamma, by_ridge = np.vdot(G, exponents), by_K.diagonal() @ ridges
        slope[:4] = by_gamma, by_ridge, np.vdot(errors, logits), errors.sum()
        if has_weights:
            G += G.T
            G -= np.diag(G.sum(axis=1))
            by_feature = 2 * (Z * (G @ Z)).sum(axis=0)
            slope[_WEIGHTS] = np.bincount(self._columns[features], by_feature, len(self.names))
        return float(loss), slope


def least_ridge(rows: int) -> float:
    return _LEAST_RIDGE * max(rows, _BATCH[0])


def _usual(weights: Array) -> float:
    """Give the weight of the rows that carry the weight."""
    return float(weights @ (weights / weights.sum()))


def _times(X: Matrix, factors: Array) -> Matrix:
    factors = factors.astype(X.dtype)
    if sparse.issparse(X):
        return csr(X.data * factors[X.indices], X.indices, X.indptr, X.shape[1])
    return X * factors
