"""Strategies whose subproblems are pairs of the model: duels, and the virtual label's pairs."""

from __future__ import annotations

import numpy as np

from .._base import MAX_TRAINED_PAIRS, OWN_COUNT, Array, LabelCounts
from .probabilities import couple
from .strategy import Strategy
from .voting import Tally, duel_votes, finite_values, graded_votes, pair_index, top


class Pairwise(Strategy):
    """A duel for each pair of labels: one-against-one or, on multilabel data, a ranking."""

    name = "pairwise"

    def subproblems(self) -> tuple[Array, Array]:
        return all_duels(self.labels)

    def balanced_weights(self, counts: Array) -> Array | None:
        """For classes, scikit-learn's rule."""
        if not self.single_label:
            return None
        return np.asarray(counts.sum() / (np.count_nonzero(counts) * np.where(counts, counts, 1)))

    def scores(self, tally: Tally) -> Array:
        return duel_votes(tally)

    def strengths(self, tally: Tally) -> Array:
        graded = graded_votes(self.scores(tally), tally.values)
        # A ranker predicts its best label, which has usually won all of its duels.
        return graded if self.single_label else graded - (self.labels - 1.5)

    def confidences(self, tally: Tally) -> Array:
        return duel_votes(tally) / max(1, self.labels - 1)

    def dag(self, values: Array) -> Array:
        """The first and the last candidate duel, and the loser drops out."""
        if not self.single_label:
            return super().dag(values)
        rows = np.arange(values.shape[1])
        low, high = np.zeros_like(rows), np.full_like(rows, self.labels - 1)
        for _ in range(self.labels - 1):
            first_wins = values[pair_index(low, high, self.labels), rows] > 0
            low, high = low + ~first_wins, high - first_wins
        return low

    def probable_from(self) -> int:
        return 0

    def probabilities(self, wins: Array) -> Array:
        return couple(wins, self.labels)

    def probable_choice(self, probabilities: Array, counts: LabelCounts) -> Array:
        return top(probabilities, counts.of_ranking)


class BinaryRelevance(Strategy):
    """Each label against the virtual label, which has all rows without it."""

    name = "binary-relevance"
    has_virtual = True

    def subproblems(self) -> tuple[Array, Array]:
        return np.arange(self.labels), np.full(self.labels, self.labels)

    def scores(self, tally: Tally) -> Array:
        return finite_values(tally)

    def label_set(self, tally: Tally) -> Array:
        return tally.values > 0

    def choice(self, tally: Tally, counts: LabelCounts = OWN_COUNT) -> Array:
        if counts.top_k is not None:
            return super().choice(tally, counts)
        chosen = self.label_set(tally)
        if counts.min_labels and len(few := np.flatnonzero(chosen.sum(axis=1) < counts.min_labels)):
            chosen[few] |= top(self.scores(tally[few]), counts.min_labels)
        return chosen

    def probable_from(self) -> int:
        return self.duels


class Calibrated(BinaryRelevance):
    """Calibrated label ranking: all duels, and a virtual label that cuts the ranking."""

    name = "calibrated"
    without_duels = "binary-relevance"

    def subproblems(self) -> tuple[Array, Array]:
        first, second = np.hstack([all_duels(self.labels), super().subproblems()])
        return first, second

    def scores(self, tally: Tally) -> Array:
        # The value moves a score by less than a quarter, so it only orders equal votes.
        return np.asarray(_votes(tally) + np.arctan(tally.values) / 8)

    def label_set(self, tally: Tally) -> Array:
        return np.asarray(_votes(tally) >= _virtual_votes(tally))

    def confidences(self, tally: Tally) -> Array:
        return _votes(tally) / self.labels


def _votes(tally: Tally) -> Array:
    return np.asarray(duel_votes(tally) + (1 + np.sign(tally.values)) / 2)


def _virtual_votes(tally: Tally) -> Array:
    return np.asarray((1 - np.sign(tally.values)).sum(axis=1, keepdims=True) / 2)


def all_duels(labels: int) -> tuple[Array, Array]:
    if labels * (labels - 1) // 2 > MAX_TRAINED_PAIRS:
        raise ValueError(
            f"{labels:,} labels make more than {MAX_TRAINED_PAIRS:,} pairs; "
            "use the strategy binary-relevance or one-vs-rest"
        )
    first, second = np.triu_indices(labels, 1)
    return first, second
