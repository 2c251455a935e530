"""Seeded assignments of rows to folds."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy import sparse

from .._base import Array, check_integer, squared_norms

_SWEEPS, _MOST_TRIES, _PARTNERS = 30, 5000, 100
_SIZE_WEIGHT = 0.25  # of a fold's size, against one label's share


def fold_numbers(Y: Array, folds: Any, seed: int, groups: Array | None = None) -> Array:
    """Each row's fold, from 0."""
    if groups is None:
        return stratified_folds(Y, check_integer("folds", folds, 2, len(Y)), seed)
    members = np.unique(groups, return_inverse=True)[1]
    if check_integer("folds", folds, 2) > members.max() + 1:
        raise ValueError(f"{folds} folds need as many groups, but there are {members.max() + 1}")
    return _group_folds(Y, members, folds, seed)[members]


def _group_folds(Y: Array, members: Array, count: int, seed: int) -> Array:
    """Each group's fold, so that the folds' sizes, and their shares of each label, are near equal.

    The cost is the sum of squares of the folds' sizes, and of their rows of each label beyond its
    share, in units of chance. The largest groups are placed first, and then groups move or swap
    while that lowers the cost.
    """
    rng, groups = np.random.default_rng(seed), members.max() + 1
    belongs = sparse.csr_array((np.ones(len(Y)), (members, np.arange(len(Y)))))
    share = Y.mean(axis=0)
    excess = (Y - share) / np.maximum(4 * share * (1 - share), 1 / len(Y)) ** 0.5
    loads = belongs @ np.column_stack([excess, np.full(len(Y), _SIZE_WEIGHT)])
    fold_of, totals = np.empty(groups, dtype=int), np.zeros((count, loads.shape[1]))
    order = np.argsort(-squared_norms(loads) * rng.uniform(0.9, 1.1, groups))
    for at, group in enumerate(order):
        fold_of[group] = at if at < count else (totals @ loads[group]).argmin()
        totals[fold_of[group]] += loads[group]

    sizes = np.bincount(fold_of)
    for group in rng.integers(groups, size=min(_SWEEPS * groups, _MOST_TRIES)):
        others, home = rng.integers(groups, size=_PARTNERS), fold_of[group]
        # A move is a swap with nothing.
        targets = np.append(fold_of[others], np.arange(count))
        change = np.vstack([loads[others], np.zeros_like(totals)]) - loads[group]
        gains = -(change * (totals[home] - totals[targets] + change)).sum(axis=1)
        gains[_PARTNERS:] *= sizes[home] > 1  # no fold may be left empty
        if gains[best := gains.argmax()] > 1e-9:
            sizes[home] -= best >= _PARTNERS
            sizes[targets[best]] += best >= _PARTNERS
            totals[home] += change[best]
            totals[targets[best]] -= change[best]
            fold_of[others[best : best + 1]], fold_of[group] = home, targets[best]
    return fold_of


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
