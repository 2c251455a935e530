"""Gives the intervals and the p of `compare`."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy import special

from .._tuning.luck import MOST_CLUMPS, Sums, clumps, standard_error, summed
from .._tuning.measures import LEVEL, RATES, accuracy, ratio
from .._tuning.outcomes import Outcome
from .._utils.arrays import Array

_SWAPS = 2**13  # so the test is exact where up to 13 units differ
_CELLS_AT_ONCE = 2**21
_NO_SHARES = ("error_set_size", "coverage", "brier", "log_loss")


def _student(jackknife: Array) -> float:
    """Give half the width of Student's interval."""
    return standard_error(jackknife) * float(special.stdtrit(len(jackknife) - 1, 1 - LEVEL / 2))


def score_interval(
    outcome: Outcome, metric: str, units: Array, score: float, jackknife: Array
) -> tuple[float, float]:
    """Give Student's interval or, for a share, Wilson's in a form that knows groups and labels."""
    half = _student(jackknife)
    if metric in _NO_SHARES:
        return max(0.0, score - half), score + half
    span = 2 if metric == "mcc" else 1  # which runs from -1 to 1
    share, weights = 1 - (1 - score) / span, outcome.truth.row_weights[:, None]
    parts, wholes = (
        summed(weights * each, units).toarray() for each in _cells(outcome, metric, share)
    )
    totals = wholes.sum(axis=0)
    shares = ratio(parts.sum(axis=0), totals)
    errors = np.sqrt(ratio(((parts - shares * wholes) ** 2).sum(axis=0), totals**2))
    halves = special.ndtri(1 - LEVEL / 2) * errors

    def reach(whole: float, by_label: Array) -> float:
        # A rare label may look perfect by luck, which the jackknife of the mean cannot see.
        of_labels = np.linalg.norm(_reach(by_label, halves, wholes)) / len(totals)
        return span * float(max(_reach(whole, half / span, wholes.sum(axis=1)), of_labels))

    low, high = score - reach(share, shares), score + reach(1 - share, 1 - shares)
    return max(1.0 - span, low), min(1.0, high)


def _reach(share: Any, half: Any, wholes: Array) -> Any:
    """Find how far a share may fall, if some units that the test lacks have a share of 0.

    `half` is Student's half width. For single rows this gives the end of Wilson's interval.
    """
    units = ratio(wholes.sum(axis=0) ** 2, (wholes**2).sum(axis=0))
    doubt = special.ndtri(1 - LEVEL / 2) ** 2 / np.maximum(units, 1e-9)
    middle = doubt * share**2 - half**2
    root = np.sqrt(middle**2 + 4 * (1 + doubt) * (share * half) ** 2)
    return ratio(middle + root, 2 * (1 + doubt) * share)


def _cells(outcome: Outcome, metric: str, share: float) -> tuple[Array, Array]:
    """Give each row's part and whole, in each of the shares that the measure averages."""
    Y, (average, _, rate) = outcome.truth.Y * 1.0, metric.partition("_")
    if average in ("micro", "macro") and rate in RATES:
        wholes = {"precision": outcome.chosen * 1.0, "recall": Y, "f1": (Y + outcome.chosen) / 2}
        part, whole = Y * outcome.chosen, wholes[rate]
    elif metric == "balanced_accuracy":
        part, whole = Y * accuracy(outcome)[:, None], Y
    elif rate.endswith("auc") or metric == "mcc":  # these rest on the rows that have each label
        whole = Y[:, [outcome.rare_class]] if outcome.are_classes and Y.shape[1] == 2 else Y
        part = share * whole
    else:
        return np.full((len(Y), 1), share), np.ones((len(Y), 1))
    if average == "micro":
        return part.sum(axis=1, keepdims=True), whole.sum(axis=1, keepdims=True)
    is_counted = (average == "macro" and rate in RATES) | whole.any(axis=0)
    return part[:, is_counted], whole[:, is_counted]


def difference_interval(difference: float, jackknife: Array, p: float) -> tuple[float, float]:
    """Give Student's interval. It is too narrow if few units differ, so it holds 0 if `p` does."""
    half = _student(jackknife)
    low, high = difference - half, difference + half
    return (low, high) if p < LEVEL else (min(low, 0.0), max(high, 0.0))


def p_value(first: Sums, second: Sums, seed: int) -> float:
    """Find how often a difference is as large when each unit's two answers are swapped by lot."""
    from scipy import stats  # which is slow to import

    changes = second.by_unit - first.by_unit
    changes = changes[np.flatnonzero(abs(changes).sum(axis=1))]
    if changes.shape[0] < 2:
        return 1.0
    changes = summed(changes, clumps(changes.shape[0], MOST_CLUMPS, seed))

    def distance(signs: Array, axis: int) -> Array:
        swapped = (np.atleast_2d(signs) < 0) @ changes
        gaps = second.scores(second.total - swapped) - first.scores(first.total + swapped)
        return np.asarray(np.abs(gaps).round(12).reshape(signs.shape[:axis]))

    with np.errstate(over="ignore"):  # older SciPy counts the 2^n possible swaps in a float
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
