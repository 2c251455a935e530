"""Measures how much of a score, or of a difference, may be the luck of the test rows.

A unit is a row or a group of rows. Each measure is written as a function of sums over the units,
so that leaving a unit out, or swapping two methods' answers on it, is a subtraction.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
from scipy import sparse, special

from .._utils.arrays import Array, Sparse
from .measures import (
    LEVEL,
    RATES,
    accuracy,
    checked_measure,
    class_cells,
    mcc_from,
    rate_from,
    ratio,
    score_outcome,
    wilson_interval,
)
from .outcomes import Outcome

_SWAPS = 2**13  # so the test is exact where up to 13 units differ
_CELLS_AT_ONCE = 2**21
# More units are dealt out to so many clumps, which costs a test nothing but a little power.
_MOST_CLUMPS, _MOST_SLOW_CLUMPS = 2000, 30
_NO_SHARES = ("error_set_size", "coverage", "brier", "log_loss")


@dataclass(frozen=True, eq=False)
class Sums:
    """Holds what each unit adds to a measure."""

    by_unit: Sparse
    score_of: Callable[[Array], Array]  # gives the measure for each row of a matrix of totals

    @cached_property
    def total(self) -> Array:
        return np.asarray(self.by_unit.sum(axis=0))

    def scores(self, totals: Array) -> Array:
        is_rounding = np.abs(totals) < 1e-11 * np.abs(self.total)
        return self.score_of(np.where(is_rounding, 0, totals))

    def without_each(self, seed: int) -> Array:
        """Give the jackknife's scores, each of which leaves out one unit or one clump."""
        parts = _summed(self.by_unit, _clumps(self.by_unit.shape[0], _MOST_CLUMPS, seed))
        return self.scores(self.total - parts.toarray())


def sums_of(outcome: Outcome, metric: str, units: Array, seed: int) -> Sums:
    """Split a measure by the units, which are numbered from 0."""
    truth, weights = outcome.truth, outcome.truth.row_weights
    average, _, rate = metric.partition("_")
    if metric == "balanced_accuracy":
        cells = [truth.Y * accuracy(outcome)[:, None], truth.Y, truth.Y]
        return _sums_of_rates(cells, weights, units, "recall", weights @ truth.Y > 0)
    if metric == "mcc":
        by_row = sparse.csr_array(weights[:, None] * np.hstack(class_cells(outcome)))
        return Sums(_summed(by_row, units), mcc_from)
    if average in ("micro", "macro") and rate in RATES:
        cells = [truth.Y & outcome.chosen, truth.Y, outcome.chosen]
        if average == "micro":
            cells = [each.sum(axis=1, keepdims=True) for each in cells]
        is_known = truth.only_known(np.ones_like(truth.Y)).any(axis=0)
        counted = np.asarray(is_known if average == "macro" else [True])
        return _sums_of_rates(cells, weights, units, rate, counted)
    if metric == "hamming_loss":
        known = truth.only_known(np.ones_like(truth.Y)).sum(axis=1)
        wrong = (truth.Y != outcome.chosen).sum(axis=1)
        return _sums_of_a_mean(ratio(wrong, known), weights * known, units)
    by_row = np.asarray(checked_measure(metric).function(outcome), dtype=float)
    if by_row.ndim:
        return _sums_of_a_mean(by_row, weights, units)
    return _sums_of_pseudo_values(outcome, metric, units, seed)


def _sums_of_a_mean(values: Array, weights: Array, units: Array) -> Sums:
    weights = np.where(np.isnan(values), 0, weights)
    by_row = sparse.csr_array(np.column_stack([weights * np.nan_to_num(values), weights]))
    return Sums(_summed(by_row, units), lambda totals: ratio(totals[:, 0], totals[:, 1]))


def _sums_of_rates(
    cells: list[Array], weights: Array, units: Array, rate: str, counted: Array
) -> Sums:
    """Take the right, the true and the predicted cells of the `counted` labels."""
    by_row = sparse.hstack([sparse.csr_array(each[:, counted], dtype=float) for each in cells])
    by_unit = _summed(sparse.diags_array(weights) @ by_row, units)
    on_all = rate_from(by_unit.sum(axis=0).reshape(3, -1), rate)
    return Sums(by_unit, partial(_mean_rate, rate, on_all))


def _mean_rate(rate: str, on_all: Array, totals: Array) -> Array:
    """Average over the labels. A rare one keeps its rate if all of its rows were left out."""
    counts = totals.reshape(len(totals), 3, -1).swapaxes(0, 1)
    is_gone = counts[1] + counts[2] == 0
    return np.asarray(np.where(is_gone, on_all, rate_from(counts, rate)).mean(axis=1))


def _sums_of_pseudo_values(outcome: Outcome, metric: str, units: Array, seed: int) -> Sums:
    """Treat a measure such as AUC, which is no function of sums, as a mean of the jackknife's."""
    clump_of_row = _clumps(int(units.max()) + 1, _MOST_SLOW_CLUMPS, seed)[units]
    count, score, without = int(clump_of_row.max()) + 1, score_outcome(outcome, metric), []
    rare = outcome.rare_class
    for clump in range(count):
        weights = outcome.truth.row_weights * (clump_of_row != clump)
        others = replace(outcome, truth=replace(outcome.truth, weights=weights), rare=rare)
        without.append(score_outcome(others, metric))
    values = score + (count - 1) * np.nan_to_num(score - np.array(without))
    return _sums_of_a_mean(values, np.ones(count), np.arange(count))


def _clumps(units: int, most: int, seed: int) -> Array:
    return np.random.default_rng(seed).permutation(units) % most


def _summed(rows: Sparse, owners: Array) -> Sparse:
    members = sparse.csr_array((np.ones(len(owners)), (owners, np.arange(len(owners)))))
    return sparse.csr_array(members @ rows)


def standard_error(jackknife: Array) -> float:
    return float(np.sqrt((len(jackknife) - 1) * jackknife.var()))


def _spread(jackknife: Array) -> tuple[float, float]:
    """Give the standard error, and how many of them reach the end of an interval."""
    return standard_error(jackknife), float(special.stdtrit(len(jackknife) - 1, 1 - LEVEL / 2))


def score_interval(score: float, jackknife: Array, metric: str, rows: int) -> tuple[float, float]:
    """Give Wilson's interval for a share, with as many rows as its standard error stands for."""
    error, errors = _spread(jackknife)
    if metric in _NO_SHARES:
        return max(0.0, score - errors * error), score + errors * error
    if metric == "mcc":  # which runs from -1 to 1
        low, high = score_interval((1 + score) / 2, jackknife / 2, "accuracy", rows)
        return 2 * low - 1, 2 * high - 1
    variance = score * (1 - score)
    doubt = errors**2 * (error**2 / variance if min(error, variance) > 1e-9 else 1 / rows)
    low, high = wilson_interval(score, doubt)
    return min(score, low), max(score, high)


def difference_interval(difference: float, jackknife: Array, p: float) -> tuple[float, float]:
    """Give Student's interval. It is too narrow if few units differ, so it holds 0 if `p` does."""
    error, errors = _spread(jackknife)
    low, high = difference - errors * error, difference + errors * error
    return (low, high) if p < LEVEL else (min(low, 0.0), max(high, 0.0))


def p_value(first: Sums, second: Sums, seed: int) -> float:
    """Find how often a difference is as large when each unit's two answers are swapped by lot."""
    from scipy import stats  # which is slow to import

    changes = second.by_unit - first.by_unit
    changes = changes[np.flatnonzero(abs(changes).sum(axis=1))]
    if changes.shape[0] < 2:
        return 1.0
    changes = _summed(changes, _clumps(changes.shape[0], _MOST_CLUMPS, seed))

    def distance(signs: Array, axis: int) -> Array:
        swapped = (np.atleast_2d(signs) < 0) @ changes
        gaps = second.scores(second.total - swapped) - first.scores(first.total + swapped)
        return np.asarray(np.abs(gaps).round(12).reshape(signs.shape[:axis]))

    test = stats.permutation_test(
        [np.ones(changes.shape[0])],
        distance,
        permutation_type="samples",
        alternative="greater",
        n_resamples=_SWAPS,
        batch=max(1, _CELLS_AT_ONCE // max(changes.shape)),
        random_state=np.random.default_rng(seed),
    )
    return float(test.pvalue)
