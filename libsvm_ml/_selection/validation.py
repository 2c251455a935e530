"""Measures of options on held-out rows."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from .._base import Array, Options
from .._data import Problem
from .._strategies import Strategy, Tally
from .._training import HeldOut, Split, trainer_for
from .folds import fold_numbers, splits_of
from .measures.outcome import Conventions, Outcome, Truth


@dataclass(frozen=True, eq=False)
class Tested:
    """What fits say about their test rows, one split after another, in the columns of Y."""

    results: list[HeldOut]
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

    def outcome(self, problem: Problem, conventions: Conventions) -> Outcome:
        predicted = None if self.strategy.only_ranks else self.read(self.strategy.choice)
        scores = partial(self.read, self.strategy.distinct_scores)
        return Outcome(Truth.of(problem)[self.rows], predicted, scores, conventions)

    def by_split(self) -> list[Tested]:
        return [replace(self, results=[each]) for each in self.results]


def tested_on(problem: Problem, options: Options, splits: list[Split]) -> Tested:
    with trainer_for(problem, options, "cross-validating", options.gamma == "scale") as trainer:
        trainer.progress.expect(sum(split.fits for split in splits))
        return Tested(trainer.held_out(options, splits, [options.C]))


def cross_validated(
    problem: Problem, options: Options, folds: Any, conventions: Conventions
) -> dict[str, float]:
    splits = splits_of(fold_numbers(problem.Y, folds, options.seed))
    outcomes = [
        each.outcome(problem, conventions)
        for each in tested_on(problem, options, splits).by_split()
    ]
    reports = [outcome.report(problem.single_label) for outcome in outcomes]
    summary = {}
    for name in dict.fromkeys(name for report in reports for name in report):
        values = [report[name] for report in reports if name in report]
        summary[name] = float(np.mean(values))
        summary[f"{name}_std"] = float(np.std(values, ddof=int(len(values) > 1)))
    return summary
