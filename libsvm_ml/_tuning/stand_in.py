"""Proposes options by kernel ridge regression, which is a cheap stand-in for the SVM.

It ranks options much as the SVM does, with 2 / C as its ridge. One Cholesky factorisation gives
its exact leave-one-out squared error for all labels, which is smooth where a count of mistakes on
a few folds is noisy.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse
from scipy.linalg import lapack

from .._core.kernels.functions import kernel_named
from .._core.kernels.products import Points
from .._data.problem import Problem, Recipe
from .._utils.arrays import Array, Sparse, column_moments, dense, entry_rows, slices
from .._utils.threads import serial_blas
from .grid import STEPS, Grid, Step

_RIDGE_TIMES_C = 2
_WORTH_A_STEP = 1e-3  # of the error
# Weights are judged on the rows that they came from, which flatters them by about this much.
_ROUNDS, _WORTH_A_ROUND = 3, 0.015
_POWER = 0.35  # of a mean squared gradient; the whole root would overdo it
_SWEEPS, _NUDGE = 3, 1.5
_SMALLEST_RIDGE = 1e-4  # that single precision can take

_SAMPLES, _BATCH, _TILE = 1500, 100, 128


class StandIn:
    """Fits kernel ridge regression with the RBF kernel, on at most `count` of the given rows.

    The rows of one of the `groups` are left out together.
    """

    def __init__(
        self, problem: Problem, rows: Array, count: int, seed: int, groups: Array | None
    ) -> None:
        weights = np.ones(len(problem)) if problem.weights is None else problem.weights
        is_useful = (weights[rows] > 0) & problem.signs[:, rows].any(axis=0)
        self._rows = rows = np.sort(
            np.random.default_rng(seed).permutation(rows[is_useful])[:count]
        )
        self._problem, self._weights = problem, weights[rows]
        self._groups = None if groups is None else groups[rows]
        signs = problem.signs[:, rows].T
        self._known = signs != 0
        known_weight = self._weights @ self._known
        mean = self._weights @ signs / np.where(known_weight, known_weight, 1)
        self._targets = np.asfortranarray(np.where(self._known, signs - mean, 0), dtype=np.float32)
        self._encoding: Any = None  # whose distances are at hand
        self._errors: dict[Any, float] = {}

    def error(self, options: Recipe) -> float:
        """Measure the error when each row is predicted from the rows of all other groups."""
        key = options.scale, str(options.column_weights), options.gamma, options.C
        if key not in self._errors:
            self._errors[key] = self._error(options)
        return self._errors[key]

    def proposals(self, starts: list[Recipe], grid: Grid, count: int) -> list[Recipe]:
        """Climb from the best few of these options, and list the points reached, the best first."""
        best_few = sorted(starts, key=self.error)[:count]
        return sorted((self._climbed(start, grid, STEPS) for start in best_few), key=self.error)

    def weightings(self, options: Recipe, grid: Grid) -> list[Recipe]:
        """List these options, and then each round of column weights that clearly helps."""
        rounds = [options]
        while len(rounds) <= _ROUNDS:
            weighted = self._climbed(self.reweighted(rounds[-1]), grid, STEPS[:4])
            if not self.error(weighted) < (1 - _WORTH_A_ROUND) * self.error(rounds[-1]):
                break
            rounds.append(weighted)
        return rounds

    def refined(self, options: Recipe, grid: Grid) -> Recipe:
        """Learn column weights, and nudge each in turn, since gradients miss a sharp edge."""
        best = self._climbed(options, grid, STEPS)
        for _ in range(_ROUNDS - 1):
            best = self._climbed(self.reweighted(best), grid, STEPS)
        for _ in range(_SWEEPS):
            for name in best.column_weights or {}:
                for factor in (_NUDGE, 1 / _NUDGE):
                    weights = dict(best.column_weights or {})
                    weights[name] = float(f"{weights[name] * factor:.3g}")
                    other = replace(best, column_weights=weights)
                    if self.error(other) < (1 - _WORTH_A_STEP) * self.error(best):
                        best = other
                        break
            best = self._climbed(best, grid, STEPS)
        return best

    def _climbed(self, best: Recipe, grid: Grid, steps: Sequence[Step]) -> Recipe:
        for step in steps:
            other = grid.stepped(best, step)
            if self.error(other) < (1 - _WORTH_A_STEP) * self.error(best):
                return self._climbed(other, grid, [step, *(each for each in steps if each != step)])
        return best

    @serial_blas()
    def _error(self, options: Recipe) -> float:
        if (factor := self._factor(options)) is None:
            return np.inf
        coef = lapack.spotrs(factor, self._targets, lower=True)[0]
        inverse = lapack.strtri(factor, lower=True, overwrite_c=True)[0]
        residuals = coef / np.einsum("ij,ij->j", inverse, inverse)[:, None]
        if self._groups is not None:
            for group in np.flatnonzero(np.bincount(self._groups) > 1):
                own = np.flatnonzero(self._groups == group)
                columns = inverse[own[0] :, own].astype(np.float64)  # the rows above are zeros
                residuals[own] = np.linalg.solve(columns.T @ columns, coef[own])
        return float(self._weights @ (residuals**2).sum(axis=1, where=self._known))

    @serial_blas()
    def reweighted(self, options: Recipe) -> Recipe:
        """Derive column weights from the gradients of the fit. The rows keep their spread."""
        if (factor := self._factor(options)) is None:
            return options
        coef = sparse.csr_array(lapack.spotrs(factor, self._targets, lower=True)[0].T)
        variances = column_moments(self._points.rows)[1]
        squares = _squared_gradients(float(options.gamma or 0), self._points, coef)
        spreads, leanings = (
            np.bincount(self._columns, each) for each in (variances, squares * variances)
        )
        varying = np.flatnonzero(spreads > 0)
        if not leanings.any():
            return options
        names = [self._encoding.column_name(at) for at in varying.tolist()]
        earlier = options.column_weights or {}
        before = np.array([earlier.get(name, 1.0) for name in names])
        spreads = spreads[varying] / before**2
        weights = (leanings[varying] / spreads) ** _POWER
        weights *= np.sqrt((before**2 @ spreads) / (weights**2 @ spreads))
        rounded = (float(f"{weight:.3g}") for weight in weights)
        return replace(
            options, column_weights={**earlier, **dict(zip(names, rounded, strict=True))}
        )

    def _factor(self, options: Any) -> Array | None:
        """Factor the kernel matrix with its ridge, or give None if single precision fails."""
        encoding, X = self._problem.encoded(options)
        if encoding is not self._encoding:
            space = kernel_named("rbf").space(X[self._rows], encoding.base)
            self._points = rows = space.reference
            self._columns = encoding.columns_of(space.columns)
            self._unit = float(rows.norms.max(initial=0)) or 1.0  # so that no distance overflows
            self._distances = np.zeros((len(rows), len(rows)), dtype=np.float32)
            for part in slices(len(rows), _TILE):  # LAPACK reads only one triangle
                tile = kernel_named("rbf").raw(rows[part], rows[part.start :], np.inf)
                self._distances[part, part.start :] = tile / self._unit
            self._encoding = encoding
        values = self._distances * np.float32(-min(options.gamma * self._unit, 1e30))
        np.exp(values.clip(-20, 0, out=values), out=values)  # tiny numbers are very slow
        ridge = _RIDGE_TIMES_C / (options.C * self._problem.weight_unit * self._weights)
        np.fill_diagonal(values, 1 + np.maximum(ridge, _SMALLEST_RIDGE))
        factor, failed = lapack.spotrf(values.T, lower=True, overwrite_a=True)
        return None if failed else np.asarray(factor)


def _squared_gradients(gamma: float, rows: Points, coef: Sparse) -> Array:
    """Average each column's squared gradient over the functions `coef` @ RBF kernel values.

    Each function is taken at rows where it has a coefficient, or at a seeded sample of those.
    """
    entries = np.sort(np.random.default_rng(0).permutation(coef.nnz)[:_SAMPLES])
    functions, places = entry_rows(coef)[entries], coef.indices[entries]
    kernel, vectors = kernel_named("rbf", gamma), rows.rows
    total = np.zeros(vectors.shape[1])
    for part in slices(len(entries), _BATCH):
        pulls = 2 * gamma * kernel.between(rows[places[part]], rows) * dense(coef[functions[part]])
        own = pulls.sum(axis=1, keepdims=True) * dense(vectors[places[part]])
        total += ((pulls @ vectors - own) ** 2).sum(axis=0)
    return total / max(1, len(entries))
