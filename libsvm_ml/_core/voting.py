"""Turns decision values into votes and into orders of labels."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np
from scipy import sparse

from .._utils.arrays import Array, Sparse

_NUDGE = 1e-9


@dataclass(frozen=True, eq=False)
class Tally:
    """Holds all that a decision needs, as rows by labels.

    Tallies of disjoint subproblems add up.
    """

    lead: Array  # duels won minus duels lost against real labels
    # Each label's against the rest, which is infinite for a label never or always seen. Where
    # there are only duels, the sum of their values.
    values: Array
    # Where classes only duel, each one's value in its closest duel.
    closest: Array | None = None

    @classmethod
    def empty(cls, rows: int, labels: int) -> Tally:
        return cls(np.zeros((rows, labels), dtype=np.float32), np.zeros((rows, labels)))

    @classmethod
    def stacked(cls, tallies: Sequence[Tally]) -> Tally:
        """Join the tallies of different rows, for a strategy with a virtual label."""
        return cls(np.vstack([t.lead for t in tallies]), np.vstack([t.values for t in tallies]))

    def __add__(self, other: Tally) -> Tally:
        closest = other.closest
        if self.closest is not None and closest is not None:
            closest = np.minimum(self.closest, closest)
        return Tally(self.lead + other.lead, self.values + other.values, closest)

    def __getitem__(self, rows: slice | Array) -> Tally:
        closest = None if self.closest is None else self.closest[rows]
        return Tally(self.lead[rows], self.values[rows], closest)

    def lowered(self, threshold: Array | float) -> Tally:
        return replace(self, values=self.values - threshold)


def pair_index(first: Array | int, second: Array | int, classes: int) -> Array:
    """Give the position of a pair in LibSVM's order, where `first` is less than `second`."""
    i, j = np.asarray(first, dtype=np.int64), np.asarray(second, dtype=np.int64)
    return np.asarray(i * (2 * classes - i - 1) // 2 + j - i - 1)


def _ballots(first: Array, second: Array, classes: int) -> Sparse:
    """Make the matrix of classes by duels that turns the duels' signs into each class's lead."""
    signs = np.tile(np.array([1, -1], dtype=np.float32), len(first))
    entries = signs, np.column_stack([first, second]).ravel()
    starts = np.arange(0, 2 * len(first) + 1, 2)
    return sparse.csc_array((*entries, starts), shape=(classes, len(first)))


def _outcomes(values: Array, split_ties: bool) -> Array:
    """Give +1 or -1 for each duel.

    A zero is a draw or, as in LibSVM, a win for the second class.
    """
    won = (values > 0).view(np.int8)
    lost = (values < 0).view(np.int8) if split_ties else 1 - won
    return np.asarray(won - lost, dtype=np.float32)


@lru_cache(maxsize=2)
def _all_ballots(classes: int) -> Sparse:
    return _ballots(*np.triu_indices(classes, 1), classes)


def full_votes(pair_values: Array, classes: int) -> Array:
    """Count each class's votes in each row, from the values of the pairs."""
    lead = _all_ballots(classes) @ _outcomes(pair_values.T, split_ties=True)
    return np.asarray((classes - 1 + lead.T) / 2, dtype=np.float64)


def graded_votes(votes: Array, sums: Array) -> Array:
    """Add less than a third of a vote for the sum of each class's pair values, as SVC does."""
    return np.asarray(votes + sums / (3 * (np.abs(sums) + 1)))


def duel_votes(tally: Tally) -> Array:
    return np.asarray((tally.lead.shape[1] - 1 + tally.lead) / 2, dtype=np.float64)


def finite_values(values: Array) -> Array:
    """Replace infinite values by numbers just outside their row's range."""
    finite = np.isfinite(values)
    if finite.all():
        return values
    trained = np.where(finite, values, 0)
    low = trained.min(axis=1, keepdims=True, initial=0)
    high = trained.max(axis=1, keepdims=True, initial=0)
    return np.asarray(np.clip(values, 2 * low - 1, 2 * high + 1))


class VoteCounter:
    """Counts the values of some subproblems, given in ascending order, into a `Tally`."""

    def __init__(
        self, first: Array, second: Array, labels: int, *, of_classes: bool, only_duels: bool
    ) -> None:
        self._labels, self._of_classes, self._only_duels = labels, of_classes, only_duels
        self._duels = duels = int((second < labels).sum())
        self._ballots = _ballots(first[:duels], second[:duels], labels)
        self._own = first[duels:]

    def count(self, values: Array, constant: Array) -> Tally:
        """Count subproblems x rows. The `constant` ones had rows on one side at most."""
        outcomes = _outcomes(values[: self._duels], split_ties=not self._of_classes)
        lead = self._ballots @ outcomes
        if self._only_duels:
            closest = self._closest(values, constant) if self._of_classes else None
            return Tally(lead.T, (self._ballots @ values).T, closest)
        own = np.zeros((self._labels, values.shape[1]))
        own[self._own] = values[self._duels :]
        certain = self._own[constant[self._duels :]]
        if len(certain):
            own[certain] = np.copysign(np.where(own[certain], np.inf, 0), own[certain])
        return Tally(lead.T, own.T)

    def _closest(self, values: Array, constant: Array) -> Array:
        if constant.any():  # a duel against a class without rows is never close
            values = np.where(constant[:, None], np.copysign(np.inf, values), values)
        ballots = self._ballots_by_class
        present = np.flatnonzero(np.diff(ballots.indptr))
        closest = np.full((values.shape[1], self._labels), np.inf)
        if len(present):
            in_favour = values.T[:, ballots.indices] * ballots.data
            closest[:, present] = np.minimum.reduceat(in_favour, ballots.indptr[present], axis=1)
        return closest

    @cached_property
    def _ballots_by_class(self) -> Sparse:
        return sparse.csr_array(self._ballots)


def ranking(scores: Array) -> Array:
    """Order the columns from best to worst. Of equal scores, the earlier column comes first."""
    return np.argsort(-scores, axis=1, kind="stable")


def break_ties(scores: Array) -> Array:
    """Lower the later of equal scores by the least amount that makes a row's scores distinct."""
    order = ranking(scores)
    bits = (np.take_along_axis(scores, order, axis=1) + 0.0).view(np.int64)
    # Neighbouring floats have neighbouring bit patterns, once negatives count downwards.
    sign_bit, steps = np.int64(-(2**63)), np.arange(scores.shape[1])
    keys = np.minimum.accumulate(np.where(bits < 0, sign_bit - bits, bits) + steps, axis=1) - steps
    distinct = np.empty(scores.shape)
    lowered = np.where(keys < 0, sign_bit - keys, keys).view(np.float64)
    np.put_along_axis(distinct, order, lowered, axis=1)
    return distinct


def top(scores: Array, count: int) -> Array:
    """Mark each row's `count` best columns in a boolean matrix."""
    best = scores.argmax(axis=1)[:, None] if count == 1 else ranking(scores)[:, :count]
    chosen = np.zeros(scores.shape, dtype=bool)
    np.put_along_axis(chosen, best, True, axis=1)
    return chosen


def dealt_out(values: Array, scores: Array, chosen: Array | None) -> Array:
    """Sort each row's values, and deal them out in the order of its scores.

    Those whose sign disagrees with `chosen`, the top of that order, move just across zero.
    """
    order, best_first = ranking(scores), -np.sort(-values, axis=1)
    if chosen is not None:
        is_in = np.take_along_axis(chosen, order, axis=1)
        nudged = np.where(is_in == (best_first > 0), best_first, np.where(is_in, _NUDGE, -_NUDGE))
        best_first = np.minimum.accumulate(nudged, axis=1)
    dealt = np.empty(values.shape)
    np.put_along_axis(dealt, order, break_ties(best_first), axis=1)
    return dealt


def capped_in_order(values: Array, scores: Array) -> Array:
    """Lower each value to that of any label with a better score. The best label keeps its own."""
    order = ranking(scores)
    best_first = np.minimum.accumulate(np.take_along_axis(values, order, axis=1), axis=1)
    capped = np.empty(values.shape)
    np.put_along_axis(capped, order, break_ties(best_first), axis=1)
    return capped
