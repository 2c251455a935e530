"""Seeded assignments of rows to folds."""

from __future__ import annotations

from numbers import Integral
from typing import Any

import numpy as np

from .._base import Array, check_integer
from .._training import Split


def splits_of(fold_of: Array) -> list[Split]:
    held = (fold_of == fold for fold in np.unique(fold_of))
    return [Split(np.flatnonzero(~rows), np.flatnonzero(rows)) for rows in held]


def fold_numbers(Y: Array, folds: Any, seed: int) -> Array:
    """Each row's fold, from a number of folds or from the user's own fold of each row."""
    if isinstance(folds, Integral) or np.ndim(folds) == 0:
        return stratified_folds(Y, check_integer("folds", folds, 2, len(Y)), seed)
    if np.shape(folds) != (len(Y),) or len(np.unique(folds)) < 2:
        raise ValueError("folds must be a number, or name one of at least two folds for each row")
    return np.unique(folds, return_inverse=True)[1]


def stratified_folds(Y: Array, count: int, seed: int) -> Array:
    """Iterative stratification (Sechidis, Tsoumakas and Vlahavas 2011) into equal folds.

    The rows of the rarest remaining label go, one by one, to the fold that lacks it most.
    """
    rng = np.random.default_rng(seed)
    Y = np.column_stack([Y, ~Y.any(axis=1)])
    room = np.bincount(np.arange(len(Y)) % count)
    wanted = np.outer(room / len(Y), Y.sum(axis=0))
    remaining = Y.sum(axis=0)
    fold_of = np.full(len(Y), -1)
    while remaining.any():
        label = np.where(remaining > 0, remaining, len(Y) + 1).argmin()
        rows = rng.permutation(np.flatnonzero(Y[:, label] & (fold_of < 0)))
        remaining -= Y[rows].sum(axis=0)
        for row in rows:
            preference = wanted[:, label] + (room + rng.random(count)) * (1e-3 / len(Y))
            fold = fold_of[row] = np.where(room > 0, preference, -np.inf).argmax()
            wanted[fold] -= Y[row]
            room[fold] -= 1
    return fold_of
