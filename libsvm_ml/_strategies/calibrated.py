"""Calibrated label ranking: all duels, and a virtual label that cuts the ranking."""

from __future__ import annotations

import numpy as np

from .._base import Array
from .binary_relevance import BinaryRelevance
from .pairwise import all_duels
from .voting import Tally, duel_votes


class Calibrated(BinaryRelevance):
    name = "calibrated"
    stand_in = "binary-relevance"

    def subproblems(self) -> tuple[Array, Array]:
        first, second = np.hstack([all_duels(self.labels), super().subproblems()])
        return first, second

    def scores(self, tally: Tally) -> Array:
        # The margin moves a score by less than a quarter, so it only orders equal votes.
        return np.asarray(_votes(tally) + np.arctan(tally.margins) / 8)

    def label_set(self, tally: Tally) -> Array:
        return np.asarray(_votes(tally) >= _virtual_votes(tally))

    def level(self, tally: Tally) -> Array:
        return _virtual_votes(tally) - 0.25  # votes come in halves

    def confidences(self, tally: Tally) -> Array:
        return _votes(tally) / self.labels


def _votes(tally: Tally) -> Array:
    return np.asarray(duel_votes(tally) + (1 + np.sign(tally.margins)) / 2)


def _virtual_votes(tally: Tally) -> Array:
    return np.asarray((1 - np.sign(tally.margins)).sum(axis=1, keepdims=True) / 2)
