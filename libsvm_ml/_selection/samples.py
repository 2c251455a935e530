"""A part of a large problem, with the same splits."""

from __future__ import annotations

import numpy as np

from .._data import Problem
from .._training import Split

_FEWEST_ROWS = 6  # of each label, and on each side of a split


def sample_of(
    problem: Problem, splits: list[Split], count: int, seed: int
) -> tuple[Problem, list[Split]]:
    """About `count` of the rows that the splits use, with some rows of every label."""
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
