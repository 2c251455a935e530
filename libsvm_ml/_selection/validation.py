"""Measures of options on held-out rows."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np

from .._base import Array, Options
from .._data import Problem
from .._strategies import Strategy, Tally
from .._training import Split, trainer_for
from .folds import fold_numbers, splits_of
from .measures.outcome import Conventions, Outcome


def held_out_outcomes(
    problem: Problem, options: Options, splits: list[Split], conventions: Conventions
) -> list[Outcome]:
    with trainer_for(problem, options, "cross-validating", options.gamma == "scale") as trainer:
        trainer.progress.expect(sum(split.fits for split in splits))
        results = trainer.held_out(options, splits, [options.C])
    return [
        outcome_of(problem.Y[split.test][:, columns], strategy, tally, conventions)
        for split, strategy, columns, (tally,) in results
    ]


def outcome_of(truth: Array, strategy: Strategy, tally: Tally, conventions: Conventions) -> Outcome:
    predicted = None if strategy.only_ranks else strategy.choice(tally)
    return Outcome(truth, predicted, partial(strategy.distinct_scores, tally), conventions)


def cross_validated(
    problem: Problem, options: Options, folds: Any, conventions: Conventions
) -> dict[str, float]:
    splits = splits_of(fold_numbers(problem.Y, folds, options.seed))
    outcomes = held_out_outcomes(problem, options, splits, conventions)
    reports = [outcome.report(problem.single_label) for outcome in outcomes]
    summary = {}
    for name in dict.fromkeys(name for report in reports for name in report):
        values = [report[name] for report in reports if name in report]
        summary[name] = float(np.mean(values))
        summary[f"{name}_std"] = float(np.std(values, ddof=int(len(values) > 1)))
    return summary
