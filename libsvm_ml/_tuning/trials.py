"""Scores held-out votes at the threshold that is best for them."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any

import numpy as np

from .._core.fit import HeldOut
from .._core.options import LabelCounts
from .._core.strategies import Strategy
from .._core.voting import Tally, top
from .._data.problem import Problem, Recipe
from .._utils.arrays import Array
from .cross_validation import outcome_of, rows_of
from .goal import Goal
from .luck import standard_error, sums_of
from .measures import CLASS_MEASURES, score_outcome
from .outcomes import Conventions, Outcome, Truth
from .thresholds import label_offsets, precise_offset, shared_offset

_PARTS = 20  # of rows in order; neighbours that are alike share their luck
_GUESSED_SIZES = 12  # how many sizes of a constant label set the baseline tries
_FEWEST_PREDICTIONS = 10  # the best of many thresholds gets so many right by luck
# By so many standard errors a held-out precision should, and must, exceed the one asked for.
_AIM, _LEAST = 2, 0.75


@dataclass(frozen=True, eq=False, kw_only=True)
class Trial:
    options: Recipe  # with its best threshold
    rows: int  # that it was scored on, in so many
    folds: int
    score: float
    gain: float  # the score, with the sign that makes more better
    precision: float | None = None  # that is assured, where a least one is asked for
    shortfall: float = 0.0  # from the aim, which leaves more room for error
    tested: Array  # the held-out rows
    jackknife: Callable[[], Array]  # gives the scores without each row or group of those

    def beats(self, other: Trial, margin: float = 0.0) -> bool:
        """Tell whether this trial is better. The precision that was asked for comes first."""
        return (-self.shortfall, self.gain) > (-other.shortfall, other.gain + margin)

    def error_against(self, other: Trial) -> float:
        """Compute the standard error of the difference of two scores on the same rows."""
        return standard_error(self.jackknife() - other.jackknife())

    def row(self, varied: Iterable[str]) -> dict[str, Any]:
        names = ("strategy", "scale", "gamma", "C", "threshold", *varied)
        row = {name: getattr(self.options, name) for name in names}
        row |= {"score": self.score, "rows": self.rows, "folds": self.folds}
        return row if self.precision is None else row | {"precision": self.precision}


def best_of(trials: Iterable[Trial]) -> Trial:
    """Choose the best trial, and of equal ones the first."""
    return max(trials, key=lambda trial: (-trial.shortfall, trial.gain))


def trial_of(options: Recipe, results: list[HeldOut], problem: Problem, goal: Goal) -> Trial:
    """Score held-out votes at the best threshold and `min_labels`."""
    chooses = (
        results[0].job.strategy.has_virtual and goal.needs_sets and "min_labels" not in goal.fixed
    )
    counts = (0, 1) if chooses else (options.min_labels,)
    best = best_of(_trial(replace(options, min_labels=n), results, problem, goal) for n in counts)
    if np.isnan(best.score):
        raise ValueError(f"{goal.metric} is undefined on this data")
    return best


def _trial(options: Recipe, results: list[HeldOut], problem: Problem, goal: Goal) -> Trial:
    strategy, rows = results[0].job.strategy, rows_of(results)
    pooled = outcome_of(results, problem, Conventions(zero_division=goal.zero_division))
    # Copies, and two draws of the folds, repeat a row, which makes its evidence no stronger.
    originals = rows if problem.units is None or problem.groups is not None else problem.units[rows]
    labels = [pooled.rare_class] if strategy.has_two_classes else slice(None)
    draws = len(rows) / len(np.unique(originals))
    precision = partial(_assured_precision, labels=labels, draws=draws)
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
        at = partial(_classes_at, pooled, np.concatenate(leads), pooled.rare_class)
        threshold = _best_threshold(at, precision, goal)
        pooled = at(threshold)
    return Trial(
        options=replace(options, threshold=threshold) if is_free else options,
        rows=len(problem),
        folds=len(results),
        score=score_outcome(pooled, goal.metric),
        gain=goal.gain(pooled),
        precision=goal.min_precision and precision(pooled, errors=_LEAST),
        shortfall=max(0, goal.min_precision - precision(pooled)) if goal.min_precision else 0,
        tested=rows,
        jackknife=_jackknife(pooled, rows, problem, goal),
    )


def _jackknife(pooled: Outcome, rows: Array, problem: Problem, goal: Goal) -> Callable[[], Array]:
    units = rows if problem.units is None else problem.units[rows]
    if not goal.shuffle and problem.groups is None:
        units = rows * _PARTS // len(problem)
    units = np.unique(units, return_inverse=True)[1]
    return cache(lambda: sums_of(pooled, goal.metric, units, seed=0).without_each(seed=0))


def baseline_for(trial: Trial, problem: Problem, goal: Goal) -> Trial:
    """Score the best guess that ignores the features, on the rows that scored `trial`."""
    truth = Truth.of(problem)[trial.tested]
    counts = truth.count(truth.Y, 0) * 1.0
    scores = np.broadcast_to(counts, truth.Y.shape)
    sizes = [1]
    if not problem.strategy(trial.options.strategy).single_label:
        sizes = [0, *np.unique(np.geomspace(1, len(counts), _GUESSED_SIZES).round().astype(int))]
    guesses = [(top(scores, size), scores) for size in sizes]
    # Under the macro measures, guessing at random beats any constant answer.
    shuffled = np.random.default_rng(0).permutation(truth.Y)
    guesses.append((shuffled, shuffled * 1.0))
    conventions = Conventions(zero_division=goal.zero_division)
    outcomes = [
        Outcome(truth, chosen, partial(np.asarray, values), conventions, may_tie=True)
        for chosen, values in guesses
    ]
    best = max(outcomes, key=goal.gain)
    score = score_outcome(best, goal.metric)
    jackknife = _jackknife(best, trial.tested, problem, goal)
    return replace(trial, score=score, gain=goal.gain(best), jackknife=jackknife)


def _sets_at(
    pooled: Outcome, tally: Tally, strategy: Strategy, counts: LabelCounts, threshold: Any
) -> Outcome:
    lowered = tally.lowered(np.asarray(threshold))
    margins = partial(strategy.margins, lowered, counts)
    return replace(pooled, predicted=strategy.choice(lowered, counts), make_scores=margins)


def _classes_at(pooled: Outcome, leads: Array, rare: int, threshold: float) -> Outcome:
    """Choose between two classes at a threshold. `leads` are in favour of the `rare` class."""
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
        return score_outcome(outcome, "micro_f1")  # a threshold does next to nothing to a ranking

    if goal.min_precision is None:
        return shared_offset(gain)
    return precise_offset(lambda each: (gain(each), precision(at(each))), goal.min_precision)


def _assured_precision(outcome: Outcome, labels: Any, draws: float, errors: float = _AIM) -> float:
    """Give the lower end of Wilson's interval, so that new rows will seldom fall short of it."""
    chosen, weights = outcome.chosen[:, labels], outcome.truth.row_weights
    predicted, hits = chosen.sum(axis=1), (chosen & outcome.truth.Y[:, labels]).sum(axis=1)
    enough = min(_FEWEST_PREDICTIONS * draws, outcome.truth.Y[:, labels].sum() / 2)
    if not (total := weights @ predicted) or predicted.sum() < enough:
        return 0.0
    share = weights @ hits / total
    # The labels of one row tend to be right or wrong together, so they count as fewer.
    by_row = weights**2 @ (hits - share * predicted) ** 2 / max(share * (1 - share), 1e-12)
    doubt = errors**2 * draws * max(by_row, weights**2 @ predicted) / total**2
    reach = (doubt * max(0, share * (1 - share)) + doubt**2 / 4) ** 0.5
    return float(max(0, share + doubt / 2 - reach) / (1 + doubt))
