"""The search's mechanism: the cross-validated score of some options, at their best threshold."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from typing import Any

import numpy as np

from .._base import Array, LabelCounts, Options
from .._data import Problem
from .._strategies import Strategy, Tally
from .._training import HeldOut, Split, Workspace, held_out
from .goal import Goal
from .measures import CLASS_MEASURES, measured
from .outcome import Conventions, Outcome
from .thresholds import label_offsets, precise_offset, shared_offset
from .validation import outcome_of, rows_of

_PARTS = 20
_FEWEST_PREDICTIONS = 10  # the best of many thresholds gets so many right by luck
# By so many standard errors a held-out precision should, and must, exceed the one asked for.
_AIM, _LEAST = 2, 0.75


@dataclass(frozen=True, kw_only=True)
class Trial:
    options: Options  # with its best threshold
    rows: int  # that it was scored on, in so many
    folds: int
    score: float
    gain: float  # the score, with the sign that makes more better
    precision: float | None = None  # that is assured, where a least one is asked for
    shortfall: float = 0.0  # from the aim, which leaves more room for error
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
    strategy, rows = results[0].job.strategy, rows_of(results)
    pooled = outcome_of(results, problem, Conventions(zero_division=goal.zero_division))
    # Copies, and two draws of the folds, repeat a row, which makes its evidence no stronger.
    originals = rows if problem.units is None or problem.groups is not None else problem.units[rows]
    precision = partial(
        _assured_precision,
        labels=[problem.rare] if strategy.has_two_classes else slice(None),
        draws=len(rows) / len(np.unique(originals)),
    )
    threshold: Any = 0.0  # a given one is in the tallies already
    is_free = "threshold" not in goal.fixed
    if strategy.has_virtual and goal.needs_sets:
        tally = Tally.stacked([each.tally for each in results])
        at = partial(_sets_at, pooled, tally, strategy, LabelCounts(None, options.min_labels))
        if is_free:
            threshold = _best_threshold(at, precision, goal)
        if is_free and goal.metric == "macro_f1":
            own = label_offsets(tally, pooled.truth, threshold)
            helps = goal.gain(at(own)) > goal.gain(at(threshold))
            is_precise = precision(at(own)) >= (goal.min_precision or 0)
            threshold = own.tolist() if helps and is_precise else threshold
        pooled = at(threshold)
    elif strategy.has_two_classes and goal.moves_classes:
        leads = [strategy.first_lead(each.tally) * (-1) ** each.job.rare for each in results]
        at = partial(_classes_at, pooled, np.concatenate(leads), problem.rare)
        threshold = _best_threshold(at, precision, goal)
        pooled = at(threshold)
    part_of = np.unique(rows, return_inverse=True)[1] % _PARTS
    return Trial(
        options=replace(options, threshold=threshold) if is_free else options,
        rows=len(problem),
        folds=len(results),
        score=measured(pooled, goal.metric),
        gain=goal.gain(pooled),
        precision=goal.min_precision and precision(pooled, errors=_LEAST),
        shortfall=max(0, goal.min_precision - precision(pooled)) if goal.min_precision else 0,
        gains=tuple(goal.gain(pooled[part_of == part]) for part in np.unique(part_of)),
    )


def _sets_at(
    pooled: Outcome, tally: Tally, strategy: Strategy, counts: LabelCounts, threshold: Any
) -> Outcome:
    lowered = tally.lowered(np.asarray(threshold))
    margins = partial(strategy.margins, lowered, counts)
    return replace(pooled, predicted=strategy.choice(lowered, counts), make_scores=margins)


def _classes_at(pooled: Outcome, leads: Array, rare: int, threshold: float) -> Outcome:
    """`leads` are in favour of the `rare` class."""
    sides = np.where(np.arange(2) == rare, 1, -1)
    scores = np.outer(leads - threshold, sides)
    predicted = np.equal.outer(leads > threshold, sides > 0)
    return replace(pooled, predicted=predicted, make_scores=lambda: scores)


def _best_threshold(
    at: Callable[[Any], Outcome], precision: Callable[[Outcome], float], goal: Goal
) -> float:
    def gain(threshold: float) -> float:
        outcome = replace(at(threshold), make_scores=None)
        if goal.measure.of_sets or goal.metric in CLASS_MEASURES:
            return goal.gain(outcome)
        return measured(outcome, "micro_f1")  # a threshold does next to nothing to a ranking

    if goal.min_precision is None:
        return shared_offset(gain)
    return precise_offset(lambda each: (gain(each), precision(at(each))), goal.min_precision)


def _assured_precision(outcome: Outcome, labels: Any, draws: float, errors: float = _AIM) -> float:
    """The lower end of Wilson's interval, so that new rows will seldom fall short of it."""
    chosen, weights = outcome.chosen[:, labels], outcome.truth.row_weights
    predicted, hits = chosen.sum(axis=1), (chosen & outcome.truth.Y[:, labels]).sum(axis=1)
    enough = min(_FEWEST_PREDICTIONS * draws, outcome.truth.Y[:, labels].sum() / 2)
    if not (total := weights @ predicted) or predicted.sum() < enough:
        return 0.0
    share = weights @ hits / total
    # The labels of one row tend to be right or wrong together, so they count as fewer.
    by_row = weights**2 @ (hits - share * predicted) ** 2 / max(share * (1 - share), 1e-12)
    doubt = errors**2 * draws * max(by_row, weights**2 @ predicted) / total**2
    lowest = share + doubt / 2 - (doubt * share * (1 - share) + doubt**2 / 4) ** 0.5
    return float(max(0, lowest / (1 + doubt)))
