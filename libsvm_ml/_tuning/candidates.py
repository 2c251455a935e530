"""Draws up the short list of `tune`: the scalings, and the kernels that are learned for them."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from .._core.job import Split
from .._core.kernels.functions import kernel_named
from .._data.problem import Problem, Recipe
from .._utils.arrays import Array, column_moments, narrowed, stored, weighted_rows
from .._utils.pools import active_pool
from .._utils.resources import Resources
from .._utils.threads import thread_map
from .goal import Goal
from .learning import Learner
from .order import STRETCHES, stretches_of

_MOST_BLENDED = 500  # features, since each becomes nine
_MOST_WEIGHTS = 5000  # more cannot be learned from batches
_ROWS_FOR_A_WEIGHT = 200  # with so many, weights from all rows hardly flatter a fold
_CLUMPS = 10  # that are left out in turn; more cost time, and fewer cost training rows


class Candidate(NamedTuple):
    options: Recipe
    by_split: tuple[Recipe, ...] = ()  # the same, learned without each split's test rows


def is_servable(options: Recipe) -> bool:
    """Tell whether svm-scale and svm-predict can serve the model alone."""
    return options.scale in (None, "minmax", "maxabs", "standard") and not options.column_weights


def scalings(problem: Problem, options: Recipe, goal: Goal) -> list[Recipe]:
    """List the options under each scaling that suits the features."""
    if not goal.choose_scale:
        return [options]
    if not kernel_named(options.kernel).has_features:
        return [replace(options, scale=None)]
    encoding, X = problem.encoded()
    X = narrowed(weighted_rows(encoding.without_text(X), problem.weights)[0])[0]
    values, is_narrow = stored(X), X.shape[1] <= _MOST_BLENDED
    has_numbers = ((values != 0) & (values != 1)).any()
    blends = is_narrow and goal.learns(options)
    # With another kernel than RBF, LibSVM crawls on large numbers.
    is_slow = options.kernel != "rbf" and column_moments(X)[1].max(initial=0) > 100
    suits = {
        None: not has_numbers or not (is_slow or (problem.is_users_table and blends)),
        "standard": has_numbers and not problem.is_table,
        # Stretches are too few and too unlike each other to tell these two apart.
        "robust": has_numbers and (goal.shuffle or not blends),
        "blend": has_numbers and blends,
        "steps": has_numbers and is_narrow and goal.thorough,
        "l2": values.any() and (goal.thorough or not (has_numbers or problem.is_users_table)),
    }
    return [replace(options, scale=name) for name in suits if suits[name]]


def learned(
    problem: Problem, splits: list[Split], options: Recipe, goal: Goal, all_rows: int
) -> list[Candidate]:
    """Learn a plain kernel for each scaling, and column weights for the best or for all."""
    rows = np.unique(np.concatenate([part for split in splits for part in split]))
    clumps = _clumps(problem, splits, goal)
    learners = [
        Learner(problem, each, clumps, all_rows) for each in scalings(problem, options, goal)
    ]
    plain = _in_parallel([partial(each.plain, rows) for each in learners], options)
    weighs = goal.thorough is not False and "column_weights" not in goal.fixed
    candidates: list[Candidate] = []
    for at in np.argsort([loss for _, loss in plain], kind="stable"):
        learner, kernel = learners[at], plain[at][0]
        own, is_listed = Candidate(learner.options_for(kernel)), goal.thorough or not candidates
        needs_servable = not (problem.is_table or any(is_servable(c.options) for c in candidates))
        if is_listed or (needs_servable and is_servable(own.options)):
            candidates.append(own)
        if is_listed and weighs and 1 < len(learner.names) <= _MOST_WEIGHTS:
            candidates += _weighted(learner, kernel, rows, splits, options)
    return candidates


def _weighted(
    learner: Learner, plain: Array, rows: Array, splits: list[Split], options: Recipe
) -> Iterator[Candidate]:
    """Learn weights without each split's test rows. The last fit gets their geometric mean."""
    would_flatter = len(rows) < _ROWS_FOR_A_WEIGHT * len(learner.names)
    parts = [split.train for split in splits] if would_flatter else [rows]
    weighted = np.array(_in_parallel([partial(learner.weighted, plain, p) for p in parts], options))
    # On wide data weights win or lose by much, and there half the way is often best.
    for kernels in (weighted, (weighted + plain) / 2):
        by_split = tuple(map(learner.options_for, kernels)) if would_flatter else ()
        yield Candidate(learner.options_for(kernels.mean(axis=0)), by_split)


def _in_parallel(tasks: Sequence[Callable[[], Any]], options: Recipe) -> list[Any]:
    threads = Resources(options.n_jobs).threads(active_pool().cores)
    done = dict(thread_map(lambda task: task(), tasks, threads))
    return [done[at] for at in range(len(tasks))]


def _clumps(problem: Problem, splits: list[Split], goal: Goal) -> Array:
    """Number the rows that learning must leave out together, as the folds do."""
    if goal.has_own_splits:
        clumps = np.zeros(len(problem), dtype=int)
        for number, split in enumerate(splits):
            clumps[split.test] = 1 + number % _CLUMPS
        return clumps
    if not goal.shuffle:
        return stretches_of(len(problem), problem.units, min(STRETCHES, problem.most_folds))
    units = np.arange(len(problem)) if problem.units is None else problem.units
    return np.asarray(np.unique(units, return_inverse=True)[1] % _CLUMPS)
