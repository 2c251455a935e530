"""The search's mechanism: the cross-validated score of some options, at their best threshold."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from typing import Any

import numpy as np

from .._base import LabelCounts, Options
from .._data import Problem
from .._strategies import Tally
from .._training import HeldOut, Split, Workspace, held_out
from .goal import Goal
from .measures import measured
from .outcome import Conventions, Outcome, Truth
from .thresholds import label_offsets, precise_offset, shared_offset
from .validation import outcome_of, rows_of

_PARTS = 20
_FEWEST_PREDICTIONS = 10  # a precision of fewer labels than this promises nothing


@dataclass(frozen=True, kw_only=True)
class Trial:
    options: Options  # with its best threshold
    rows: int  # that it was scored on, in so many
    folds: int
    score: float
    gain: float  # the score, with the sign that makes more better
    precision: float | None = None  # where a least one is asked for
    shortfall: float = 0.0  # from that
    gains: tuple[float, ...] = ()  # on some parts of the held-out rows, to tell luck by

    def beats(self, other: Trial, margin: float = 0.0) -> bool:
        """Precision comes first."""
        return (-self.shortfall, self.gain) > (-other.shortfall, other.gain + margin)

    def error_against(self, other: Trial) -> float:
        """The standard error of the difference of two scores on the same rows."""
        differences = np.subtract(self.gains, other.gains)
        differences = differences[~np.isnan(differences)]
        return float(
            differences.std(ddof=1) / len(differences) ** 0.5 if len(differences) > 1 else 0
        )

    def row(self, varied: Iterable[str]) -> dict[str, Any]:
        names = ("strategy", "scale", "gamma", "C", "threshold", *varied)
        row = {name: getattr(self.options, name) for name in names}
        row |= {"score": self.score, "rows": self.rows, "folds": self.folds}
        return row if self.precision is None else row | {"precision": self.precision}


def best_of(trials: Iterable[Trial]) -> Trial:
    """Of equals, the first, which is the nearest to the grid's centre."""
    return max(trials, key=lambda trial: (-trial.shortfall, trial.gain))


def score(
    workspace: Workspace,
    splits: list[Split],
    options: Options,
    split_options: list[Options] | None,
    costs: Sequence[float],
    goal: Goal,
) -> list[Trial]:
    """One trial for each C. The encoding is fitted once, so that one kernel serves all folds."""
    trials = []
    runs = [(options, splits)]
    if split_options:
        runs = [(own, [split]) for own, split in zip(split_options, splits, strict=True)]
    results = [held_out(workspace, own, some, costs, encode_once=True) for own, some in runs]
    for C, *parts in zip(costs, *results, strict=True):
        by_split = list(chain.from_iterable(parts))
        has_virtual = by_split[0].job.strategy.has_virtual
        counts = (0, 1) if has_virtual and goal.chooses_min_labels else (options.min_labels,)
        variants = (replace(options, C=C, min_labels=count) for count in counts)
        trials.append(best_of(_trial(each, by_split, workspace.problem, goal) for each in variants))
    if np.isnan(trials[0].score):
        raise ValueError(f"{goal.metric} is undefined on this data")
    return trials


def _trial(options: Options, results: list[HeldOut], problem: Problem, goal: Goal) -> Trial:
    strategy, conventions = results[0].job.strategy, Conventions(zero_division=goal.zero_division)
    pooled = outcome_of(results, problem, conventions)
    if strategy.has_virtual and goal.needs_sets:
        truth, tally = pooled.truth, Tally.stacked([each.tally for each in results])

        def at(threshold: Any) -> Outcome:
            lowered = tally.lowered(np.asarray(threshold))
            counts = LabelCounts(None, options.min_labels)
            margins = partial(strategy.margins, lowered, counts)
            return Outcome(truth, strategy.choice(lowered, counts), margins, conventions)

        threshold: Any = 0.0  # a given one is in the tallies already
        if "threshold" not in goal.fixed:
            threshold = _best_threshold(at, tally, truth, goal)
            options = replace(options, threshold=threshold)
        pooled = at(threshold)
    precision = None if goal.min_precision is None else _precision(pooled)
    part_of = np.unique(rows_of(results), return_inverse=True)[1] % _PARTS
    return Trial(
        options=options,
        rows=len(problem),
        folds=len(results),
        score=measured(pooled, goal.metric),
        gain=goal.gain(pooled),
        precision=precision,
        shortfall=max(0, (goal.min_precision or 0) - (precision or 0)),
        gains=tuple(goal.gain(pooled[part_of == part]) for part in np.unique(part_of)),
    )


def _best_threshold(at: Callable[[Any], Outcome], tally: Tally, truth: Truth, goal: Goal) -> Any:
    def judged(threshold: Any) -> tuple[float, float]:
        outcome = at(threshold)
        # A threshold does next to nothing to a ranking.
        gain = goal.gain(outcome) if goal.measure.of_sets else measured(outcome, "micro_f1")
        return gain, _precision(outcome) if goal.min_precision else 0.0

    if goal.min_precision is None:
        shared = shared_offset(lambda offset: judged(offset)[0])
    else:
        shared = precise_offset(judged, goal.min_precision)
    if goal.metric != "macro_f1":
        return shared
    own = label_offsets(tally, truth, shared)
    gain, precision = judged(own)
    helps = gain > judged(shared)[0] and precision >= (goal.min_precision or 0)
    return own.tolist() if helps else shared


def _precision(outcome: Outcome) -> float:
    enough = min(_FEWEST_PREDICTIONS, max(1, int(outcome.truth.Y.sum()) // 2))
    return (
        measured(outcome, "micro_precision") if np.count_nonzero(outcome.chosen) >= enough else 0.0
    )
