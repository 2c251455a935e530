"""Seeded assignments of rows to folds."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator
from numbers import Integral
from typing import Any

import numpy as np

from .arrays import Array
from .params import check_integer


def assign_folds(Y: Array, folds: Any, seed: int) -> Array:
    """Each row's fold, from a number of folds or from the user's own fold of each row."""
    if isinstance(folds, Integral) or np.ndim(folds) == 0:
        return stratified_folds(Y, check_integer("folds", folds, 2, len(Y)), seed)
    if np.shape(folds) != (len(Y),) or len(np.unique(folds)) < 2:
        raise ValueError("folds must be a number, or name one of at least two folds for each row")
    return np.unique(folds, return_inverse=True)[1]


def fits_in(draws: list[Array]) -> float:
    """About how many fits on all rows these folds cost."""
    return sum(float(((1 - np.bincount(each) / len(each)) ** 2).sum()) for each in draws)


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


def binary_folds(positive: Array, count: int, rng: np.random.Generator) -> Array:
    """Folds that share out both sides of one subproblem evenly."""
    fold_of = np.empty(len(positive), dtype=int)
    fold_of[np.lexsort((rng.random(len(positive)), positive))] = np.arange(len(positive)) % count
    return fold_of


def libsvm_folds(Y: Array, count: int, seed: int) -> Array:
    """At seed 0, the folds that `svm-train -v` draws on Linux. Classes are in LibSVM's order."""
    if count >= len(Y):
        return np.arange(len(Y))
    draws = _glibc_rand(seed + 1)
    fold_of = np.empty(len(Y), dtype=int)
    for members in Y.T:
        rows = np.flatnonzero(members).tolist()
        for at in range(len(rows)):
            other = at + next(draws) % (len(rows) - at)
            rows[at], rows[other] = rows[other], rows[at]
        ends = np.arange(1, count + 1) * len(rows) // count
        fold_of[rows] = np.searchsorted(ends, np.arange(len(rows)), "right")
    return fold_of


def _glibc_rand(seed: int) -> Iterator[int]:
    """The numbers of C's rand() after srand(seed), without its process-wide state."""
    start = [seed * pow(16807, power, 2**31 - 1) % (2**31 - 1) for power in range(31)]
    state = deque(start[3:] + start[:3], maxlen=31)
    discard = 310
    while True:
        state.append((state[0] + state[-3]) % 2**32)
        discard -= 1
        if discard < 0:
            yield state[-1] >> 1
