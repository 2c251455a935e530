"""Reads the option `folds` in any of its forms, and assigns rows to folds by a seed."""

from __future__ import annotations

from collections.abc import Iterable, Sized
from typing import Any

import numpy as np
from scipy import sparse

from .._core.job import Split
from .._data.problem import Problem
from .._utils.arrays import Array, squared_norms
from .._utils.checks import check_integer
from .._utils.containers import as_list, is_collection, is_missing
from .order import stretches_of

_SWEEPS, _MOST_TRIES, _PARTNERS = 30, 5000, 100
_SIZE_WEIGHT = 0.25  # of a fold's size, against one label's share
_FEWEST_ROWS = 6  # of each label, and on each side of a split


def splits_for(problem: Problem, folds: Any, seed: int, shuffle: bool = True) -> list[Split]:
    if isinstance(folds, str) or not (
        isinstance(folds, Iterable | Sized) or hasattr(folds, "split")
    ):
        copies = problem.units if problem.groups is None else None
        return splits_of(fold_numbers(problem.Y, folds, seed, problem.groups, copies, shuffle))
    if hasattr(folds, "split"):  # scikit-learn's, whose stratified ones want classes
        y = problem.Y.argmax(axis=1) if problem.single_label else problem.Y.astype(int)
        folds = folds.split(problem.encoded()[1], y, problem.groups)
    given = as_list(folds)
    if given and all(is_collection(each) and len(each) == 2 for each in given):
        splits = [_split(train, test, len(problem)) for train, test in given]
    elif (
        np.shape(given) == (len(problem),)
        and len(set(given)) > 1
        and not any(map(is_missing, given))
    ):
        splits = splits_of(np.array(given))
    else:
        raise ValueError(
            "folds must be a number, a splitter, a list of (train, test) indices, "
            "or name one of at least two folds for each row"
        )
    groups = problem.groups
    if groups is not None and any(np.isin(groups[s.test], groups[s.train]).any() for s in splits):
        raise ValueError(
            "these folds put rows of one group on both sides of a split; give a number of "
            "folds, or a splitter that keeps groups whole, such as GroupKFold"
        )
    return splits


def splits_of(fold_of: Array) -> list[Split]:
    held = (fold_of == fold for fold in np.unique(fold_of))
    return [Split(np.flatnonzero(~rows), np.flatnonzero(rows)) for rows in held]


def _split(train: Any, test: Any, rows: int) -> Split:
    try:
        split = Split(*(np.arange(rows)[np.array(as_list(part))] for part in (train, test)))
    except (IndexError, TypeError):
        raise ValueError(
            f"each side of a split in folds must list some of the {rows} rows, by position"
        ) from None
    if not (len(split.train) and len(split.test)) or np.isin(split.test, split.train).any():
        raise ValueError("a split in folds needs training rows, and other rows to test")
    return split


def fold_numbers(
    Y: Array, folds: Any, seed: int, groups: Array | None, copies: Array | None, shuffle: bool
) -> Array:
    """Give each row's fold, from 0."""
    if not shuffle:
        count = check_integer("folds", folds, 2, len(Y))
        return stretches_of(len(Y), copies if groups is None else groups, count)
    if groups is None:
        count, first = check_integer("folds", folds, 2, len(Y)), np.arange(len(Y))
        first = first if copies is None else copies
        rows, members, sizes = np.unique(first, return_inverse=True, return_counts=True)
        return stratified_folds(Y[rows], sizes, count, seed)[members]
    members = np.unique(groups, return_inverse=True)[1]
    if check_integer("folds", folds, 2) > members.max() + 1:
        raise ValueError(f"{folds} folds need as many groups, but there are {members.max() + 1}")
    return _group_folds(Y, members, folds, seed)[members]


def _group_folds(Y: Array, members: Array, count: int, seed: int) -> Array:
    """Give each group a fold, so that the folds are alike in size and in their labels.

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
        if sizes[home] == 1:
            gains[_PARTNERS:] = 0  # no fold may be left empty
        best = gains.argmax()
        if gains[best] <= 1e-9:
            continue
        totals[home] += change[best]
        totals[targets[best]] -= change[best]
        if best < _PARTNERS:
            fold_of[others[best]] = home
        else:
            sizes[home] -= 1
            sizes[targets[best]] += 1
        fold_of[group] = targets[best]
    return fold_of


def stratified_folds(Y: Array, sizes: Array, count: int, seed: int) -> Array:
    """Make equal folds by iterative stratification (Sechidis, Tsoumakas and Vlahavas 2011).

    The rows of the rarest remaining label go, one by one, to the fold that lacks it most.
    Each stands for `sizes` rows.
    """
    rng = np.random.default_rng(seed)
    Y = np.column_stack([Y, ~Y.any(axis=1)])
    room = np.bincount(np.arange(sizes.sum()) % count)
    wanted = np.outer(room / sizes.sum(), sizes @ Y)
    remaining = Y.sum(axis=0)
    fold_of, tie_break = np.full(len(Y), -1), 1e-3 / sizes.sum()
    while remaining.any():
        label = np.where(remaining > 0, remaining, len(Y) + 1).argmin()
        rows = rng.permutation(np.flatnonzero(Y[:, label] & (fold_of < 0)))
        remaining -= Y[rows].sum(axis=0)
        for row in rows:
            preference = wanted[:, label] + (room + rng.random(count)) * tie_break
            fold = fold_of[row] = np.where(room > 0, preference, -np.inf).argmax()
            wanted[fold, Y[row]] -= sizes[row]
            room[fold] -= sizes[row]
    return fold_of


def sample_of(
    problem: Problem, splits: list[Split], count: int, seed: int
) -> tuple[Problem, list[Split]]:
    """Choose about `count` of the rows that the splits use, with some rows of every label."""
    used = np.unique(
        np.concatenate([rows for split in splits for rows in (split.train, split.test)])
    )
    order = np.random.default_rng(seed).permutation(used)
    rank = np.full(len(problem), len(problem))
    rank[order] = np.arange(len(order))
    chosen = rank < count
    parts = [*(np.flatnonzero(label) for label in problem.Y.T), *(split.test for split in splits)]
    for rows in (*parts, *(split.train for split in splits)):
        chosen[rows[np.argsort(rank[rows])[:_FEWEST_ROWS]]] = True
    position = np.cumsum(chosen) - 1
    kept = [Split(*(position[rows[chosen[rows]]] for rows in (s.train, s.test))) for s in splits]
    return problem[np.flatnonzero(chosen)], kept
