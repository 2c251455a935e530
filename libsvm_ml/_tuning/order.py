"""Tells whether folds must follow the order of the rows.

In a table that is kept by time or by customer, neighbouring rows are alike. Shuffled folds then
reward a model for remembering them, which is of no use on later rows.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from .._data.encoding.encoding import Encoding
from .._data.problem import Problem
from .._utils.arrays import Array, first_twins, squared_norms
from .._utils.checks import check_choice, warn
from .._utils.containers import is_real

IN_ORDER = (
    "neighbouring rows are alike, so the folds are stretches of rows, and the score is that of "
    "later rows; shuffle=True (--shuffle) deals the rows out at random"
)
STRETCHES = 6  # for learning a kernel, and for few rows; 15 did about as well, and 45 less so
_PAIRS, _FEWEST_PAIRS = 5000, 50
# Neighbours must be nearer than random rows by this share, and by so many standard errors.
_NEARER, _SURE = 0.05, 4
_RUNS_OF_A_SORTED_CLASS = 3  # as in a few joined files
_MOST_LOST = 0.1  # of the rows or the labels, that may lie almost wholly in one third


def shuffles(problem: Problem, shuffle: bool | None, folds: Any = None) -> bool:
    """Decide the option `shuffle`, and say so if the data decides against shuffling."""
    check_choice("shuffle", shuffle, (None, False, True))
    if shuffle is not None:
        return bool(shuffle)
    if (folds is None or is_real(folds)) and is_in_order(problem):
        warn(IN_ORDER)
        return False
    return True


def is_in_order(problem: Problem) -> bool:
    if not problem.is_users_table or problem.groups is not None:
        return False
    classes = np.unique(first_twins(problem.Y, np.arange(len(problem))), return_inverse=True)[1]
    is_sorted = _is_sorted_by(classes) or _loses_labels(problem.Y)
    return not is_sorted and _has_alike_neighbours(problem, classes)


def stretches_of(rows: int, units: Array | None, count: int) -> Array:
    """Give each row the number of its stretch. A unit lies where its first row does."""
    if units is None:
        return np.arange(rows) * count // rows
    _, firsts, members, sizes = np.unique(
        units, return_index=True, return_inverse=True, return_counts=True
    )
    if count > len(firsts):
        raise ValueError(f"{count} folds need as many groups, but there are {len(firsts)}")
    order = np.argsort(firsts)
    rows_before = np.cumsum(sizes[order]) - sizes[order]
    stretch, last = np.empty(len(order), dtype=int), -1
    for at, wanted in enumerate((rows_before * count // rows).tolist()):
        # A large unit must leave no stretch empty.
        last = stretch[order[at]] = max(min(wanted, last + 1), count - len(order) + at)
    return np.asarray(stretch[members])


def _is_sorted_by(classes: Array) -> bool:
    """Tell whether a stretch would hold out whole classes. Each set of labels counts as one."""
    sizes = np.bincount(classes)
    runs = 1 + np.count_nonzero(np.diff(classes))
    by_chance = len(classes) - sizes @ sizes / len(classes)
    if runs <= min(_RUNS_OF_A_SORTED_CLASS * len(sizes), by_chance / 2):
        return True
    cells = classes * 3 + stretches_of(len(classes), None, 3)
    is_lost = (np.bincount(cells)[cells] >= 0.9 * sizes[classes]) & (sizes[classes] >= STRETCHES)
    return bool(is_lost.mean() > _MOST_LOST)


def _loses_labels(Y: Array) -> bool:
    """Tell whether stretches could not learn a fair part of the labels, however rare they are."""
    by_third = np.array([part.sum(axis=0) for part in np.array_split(Y, 3)])
    rows = by_third.sum(axis=0)
    return bool(np.mean((by_third.max(axis=0) >= 0.9 * rows) & (rows >= STRETCHES)) > _MOST_LOST)


def _has_alike_neighbours(problem: Problem, classes: Array) -> bool:
    """Compare each row with the next of its class, and with a random one of its class."""
    table, rng = problem.features, np.random.default_rng(0)
    columns = [each for each in table.attributes if each.kind != "text"]  # text is slow to encode
    in_order = np.argsort(classes, kind="stable")
    at_random = np.lexsort((rng.random(len(classes)), classes))
    pairs = rng.permutation(np.flatnonzero(np.diff(classes[in_order]) == 0))[:_PAIRS]
    if not columns or len(pairs) < _FEWEST_PAIRS:
        return False
    rows = np.concatenate(
        [order[pairs + step] for order in (in_order, at_random) for step in (0, 1)]
    )
    X = Encoding().fit(table[rows].matching(columns), None, "robust", keep_zeros=True)[1]
    parts = [X[start : start + len(pairs)] for start in range(0, len(rows), len(pairs))]
    near, far = squared_norms(parts[0] - parts[1]), squared_norms(parts[2] - parts[3])
    error = np.sqrt((near.var() + far.var()) / len(pairs))
    return bool(far.mean() - near.mean() > max(_NEARER * far.mean(), _SURE * error))
