"""A duel for each pair of labels: one-against-one or, on multilabel data, a ranking."""

from __future__ import annotations

import numpy as np

from .._base import MAX_TRAINED_PAIRS, Array, LabelCounts
from .coupling import couple
from .orders import top
from .strategy import Strategy
from .voting import Tally, duel_votes, graded_votes, pair_index


class Pairwise(Strategy):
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

    def class_scores(self, tally: Tally, values: Array) -> Array:
        return graded_votes(self.scores(tally), values)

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


def all_duels(labels: int) -> tuple[Array, Array]:
    if labels * (labels - 1) // 2 > MAX_TRAINED_PAIRS:
        raise ValueError(
            f"{labels:,} labels make more than {MAX_TRAINED_PAIRS:,} pairs; "
            "use the strategy binary-relevance or one-vs-rest"
        )
    first, second = np.triu_indices(labels, 1)
    return first, second
