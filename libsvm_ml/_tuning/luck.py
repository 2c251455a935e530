"""Measures how much of a score, or of a difference, may be the luck of the test rows.

A unit is a row or a group of rows. Each measure is written as a function of sums over the units,
so that leaving a unit out, or swapping two methods' answers on it, is a subtraction.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
from scipy import sparse

from .._utils.arrays import Array, Matrix, Sparse
from .measures import (
    RATES,
    accuracy,
    checked_measure,
    class_cells,
    mcc_from,
    rate_from,
    ratio,
    score_outcome,
)
from .outcomes import Outcome

# More units are dealt out to so many clumps, which costs a test nothing but a little power.
MOST_CLUMPS, _MOST_SLOW_CLUMPS = 2000, 30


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
        parts = summed(self.by_unit, clumps(self.by_unit.shape[0], MOST_CLUMPS, seed))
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
        return Sums(summed(by_row, units), mcc_from)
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
    return Sums(summed(by_row, units), lambda totals: ratio(totals[:, 0], totals[:, 1]))


def _sums_of_rates(
    cells: list[Array], weights: Array, units: Array, rate: str, counted: Array
) -> Sums:
    """Take the right, the true and the predicted cells of the `counted` labels."""
    by_row = sparse.hstack([sparse.csr_array(each[:, counted], dtype=float) for each in cells])
    by_unit = summed(sparse.diags_array(weights) @ by_row, units)
    on_all = rate_from(by_unit.sum(axis=0).reshape(3, -1), rate)
    return Sums(by_unit, partial(_mean_rate, rate, on_all))


def _mean_rate(rate: str, on_all: Array, totals: Array) -> Array:
    """Average over the labels. A rare one keeps its rate if all of its rows were left out."""
    counts = totals.reshape(len(totals), 3, -1).swapaxes(0, 1)
    is_gone = counts[1] + counts[2] == 0
    return np.asarray(np.where(is_gone, on_all, rate_from(counts, rate)).mean(axis=1))


def _sums_of_pseudo_values(outcome: Outcome, metric: str, units: Array, seed: int) -> Sums:
    """Treat a measure such as AUC, which is no function of sums, as a mean of the jackknife's."""
    clump_of_row = clumps(int(units.max()) + 1, _MOST_SLOW_CLUMPS, seed)[units]
    count, score, without = int(clump_of_row.max()) + 1, score_outcome(outcome, metric), []
    rare = outcome.rare_class
    for clump in range(count):
        weights = outcome.truth.row_weights * (clump_of_row != clump)
        others = replace(outcome, truth=replace(outcome.truth, weights=weights), rare=rare)
        without.append(score_outcome(others, metric))
    values = score + (count - 1) * np.nan_to_num(score - np.array(without))
    return _sums_of_a_mean(values, np.ones(count), np.arange(count))


def clumps(units: int, most: int, seed: int) -> Array:
    return np.random.default_rng(seed).permutation(units) % most


def summed(rows: Matrix, owners: Array) -> Sparse:
    members = sparse.csr_array((np.ones(len(owners)), (owners, np.arange(len(owners)))))
    return sparse.csr_array(members @ rows)


def standard_error(jackknife: Array) -> float:
    return float(np.sqrt((len(jackknife) - 1) * jackknife.var()))
