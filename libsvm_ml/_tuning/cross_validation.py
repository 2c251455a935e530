"""Measures options on held-out rows."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from .._core.fit import HeldOut, held_out
from .._core.job import Split, rarest
from .._core.options import LabelCounts
from .._core.subproblems import warn_of_faults
from .._core.voting import Tally
from .._core.workspace import workspace_for
from .._data.problem import Problem, Recipe
from .._utils.arrays import Array
from .._utils.progress import Progress
from .folds import splits_for
from .measures import report_of
from .order import shuffles
from .outcomes import Conventions, Outcome, Truth, joined_outcomes

_TINY_FOLD = 10  # rows
_OVER_ROWS = ("micro_", "macro_", "balanced_", "majority_", "mcc")  # no means over rows


def rows_of(results: list[HeldOut]) -> Array:
    return np.concatenate([each.rows for each in results])


def read_from(results: list[HeldOut], reading: Callable[[Tally], Array]) -> Array:
    """Join the results of the splits in the columns of Y, since a tree has its own order."""
    return np.vstack(
        [reading(each.tally)[:, np.argsort(each.job.order.columns)] for each in results]
    )


def outcome_of(results: list[HeldOut], problem: Problem, conventions: Conventions) -> Outcome:
    strategy, counts = results[0].job.strategy, LabelCounts(None, results[0].job.options.min_labels)
    choice = partial(strategy.choice, counts=counts)
    return Outcome(
        Truth.of(problem)[rows_of(results)],
        None if strategy.only_ranks else read_from(results, choice),
        partial(read_from, results, partial(strategy.margins, counts=counts)),
        conventions,
        probabilities=None if strategy.only_ranks else probabilities_of(results),
        are_classes=problem.has_classes,
        rare=rarest(problem.signs, problem.weights),
    )


def probabilities_of(results: list[HeldOut]) -> Array | None:
    wins = [each.wins for each in results if each.wins is not None]
    if not wins:
        return None
    strategy = results[0].job.strategy
    return strategy.probabilities(np.hstack(wins)[strategy.probable_from() :].T)


def tested_on(problem: Problem, options: Recipe, splits: list[Split]) -> list[HeldOut]:
    """Train and test on each split. Each has an encoding of its own, unless all would be alike."""
    weights = [split.weights(len(problem), problem.weights) for split in splits]
    runs: list[tuple[list[Split], Array | None]] = [(splits, None)]
    if not all(problem.encodes_as_all(options, each) for each in weights):
        runs = [([split], own) for split, own in zip(splits, weights, strict=True)]
    many_gammas = len(runs) == 1 and options.gamma in ("scale", None)
    tested, faults = list[HeldOut](), Counter[str]()
    with closing(Progress("cross-validating", options.progress)) as progress:
        progress.expect(sum(split.fits for split in splits))
        for some, own in runs:
            data = problem.training_set(options, own)
            with workspace_for(data, options, progress, many_gammas) as workspace:
                tested += held_out(workspace, options, some, [options.C])[0]
            faults += workspace.faults
    warn_of_faults(faults, options)
    return tested


def cross_validated(
    problem: Problem,
    options: Recipe,
    folds: Any,
    conventions: Conventions,
    per_fold: bool = False,
    shuffle: bool | None = True,
) -> dict[str, Any]:
    splits = splits_for(problem, folds, options.seed, shuffles(problem, shuffle, folds))
    tested = tested_on(problem, options, splits)
    outcomes = [outcome_of([each], problem, conventions) for each in tested]
    return summary_of(outcomes, problem.single_label, per_fold)


def summary_of(outcomes: list[Outcome], single_label: bool, per_fold: bool) -> dict[str, Any]:
    """Give each measure's mean over the folds, and its standard deviation."""
    conventions = outcomes[0].conventions
    of_fold = replace(conventions, skips_absent=not conventions.zero_division)
    reports = []
    for outcome in outcomes:
        counts = outcome.truth.row_weights.any()  # unlike a fold of unknown labels, or of weight 0
        reports.append(
            report_of(replace(outcome, conventions=of_fold), single_label) if counts else {}
        )
    summary: dict[str, Any] = {}
    for name in dict.fromkeys(name for report in reports for name in report):
        values = [report[name] for report in reports if name in report]
        summary[name] = float(np.mean(values))
        summary[f"{name}_std"] = float(np.std(values, ddof=1)) if len(values) > 1 else 0.0
    are_tiny = np.median([len(outcome.truth) for outcome in outcomes]) < _TINY_FOLD
    if are_tiny or per_fold:
        pooled = report_of(joined_outcomes(outcomes, conventions), single_label)
        if are_tiny:  # there a mean of ratios says little about the ratio
            summary |= {name: pooled[name] for name in pooled if name.startswith(_OVER_ROWS)}
        if per_fold:
            summary |= {"per_fold": reports, "pooled": pooled}
    return summary
