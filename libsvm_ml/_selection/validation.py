"""Measures of options on held-out rows."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from .._base import Array, LabelCounts, Options, warn
from .._data import Problem
from .._strategies import Strategy, Tally, strategy_for
from .._training import HeldOut, Split, trainer_for
from .measures.outcome import Conventions, Outcome, Truth
from .splitting import splits_for

_TINY_FOLD, _SMALL_FOLD, _MISLEADING = 10, 100, 0.05  # rows, rows, and a difference in F1


@dataclass(frozen=True, eq=False)
class Tested:
    """What fits say about their test rows, one split after another, in the columns of Y."""

    results: list[HeldOut]
    counts: LabelCounts
    cost: int = 0  # which of the tallies

    @property
    def strategy(self) -> Strategy:
        return self.results[0].strategy

    @property
    def rows(self) -> Array:
        return np.concatenate([each.split.test for each in self.results])

    def read(self, reading: Callable[[Tally], Array]) -> Array:
        """A tree has its own order of the classes in each split."""
        parts = [
            reading(each.tallies[self.cost])[:, np.argsort(each.columns)] for each in self.results
        ]
        return np.vstack(parts)

    def chosen(self) -> Array:
        return self.read(partial(self.strategy.choice, counts=self.counts))

    def outcome(self, problem: Problem, conventions: Conventions) -> Outcome:
        predicted = None if self.strategy.only_ranks else self.chosen()
        scores = partial(self.read, self.strategy.distinct_scores)
        return Outcome(Truth.of(problem)[self.rows], predicted, scores, conventions)

    def probabilities(self) -> Array | None:
        wins = [each.wins for each in self.results if each.wins is not None]
        if not wins:
            return None
        return self.strategy.probabilities(np.hstack(wins)[self.strategy.probable_from() :].T)

    def by_split(self) -> list[Tested]:
        return [replace(self, results=[each]) for each in self.results]


def tested_on(problem: Problem, options: Options, splits: list[Split]) -> Tested:
    with trainer_for(problem, options, "cross-validating", options.gamma == "scale") as trainer:
        trainer.progress.expect(sum(split.fits for split in splits))
        return Tested(
            trainer.held_out(options, splits, [options.C]), LabelCounts(None, options.min_labels)
        )


def cross_validated(
    problem: Problem, options: Options, folds: Any, conventions: Conventions, per_fold: bool = False
) -> dict[str, Any]:
    if options.probability:
        strategy_for(problem, options.strategy).probable_from()
    splits = splits_for(problem, folds, options.seed)
    tested = tested_on(problem, replace(options, probability=False), splits)
    outcomes = [each.outcome(problem, conventions) for each in tested.by_split()]
    # A fold of unknown labels, or of weight zero, says nothing.
    reports = [
        o.report(problem.single_label) if o.truth.row_weights.any() else {} for o in outcomes
    ]
    summary: dict[str, Any] = {}
    for name in dict.fromkeys(name for report in reports for name in report):
        values = [report[name] for report in reports if name in report]
        summary[name] = float(np.mean(values))
        summary[f"{name}_std"] = float(np.std(values, ddof=int(len(values) > 1)))
    pooled = tested.outcome(problem, conventions)
    if len(splits) > 1 and "micro_f1" in summary:
        _warn_of_small_folds(np.median([len(split.test) for split in splits]), summary, pooled)
    if per_fold:
        summary |= {"per_fold": reports, "pooled": pooled.report(problem.single_label)}
    return summary


def _warn_of_small_folds(rows: float, summary: dict[str, Any], pooled: Outcome) -> None:
    """A label that a fold lacks has an F1 of 0 there, whatever was predicted."""
    if rows >= _SMALL_FOLD:
        return
    name = max(("micro_f1", "macro_f1"), key=lambda name: abs(summary[name] - pooled[name]))
    if rows < _TINY_FOLD or abs(summary[name] - pooled[name]) > _MISLEADING:
        warn(
            f"with {rows:g} row(s) in a fold, a mean of F1 scores misleads: {name} is "
            f"{summary[name]:.3f} as a mean, and {pooled[name]:.3f} pooled over all held-out rows; "
            "use the pooled figures, from cross_validate(per_fold=True)"
        )
