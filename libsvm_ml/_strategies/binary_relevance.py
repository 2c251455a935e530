"""Each label against the virtual label, which has all rows without it."""

from __future__ import annotations

import numpy as np

from .._base import OWN_COUNT, Array, LabelCounts
from .orders import top
from .strategy import Strategy
from .voting import Tally, margin_scores


class BinaryRelevance(Strategy):
    name = "binary-relevance"
    has_virtual = True

    def subproblems(self) -> tuple[Array, Array]:
        return np.arange(self.labels), np.full(self.labels, self.labels)

    def scores(self, tally: Tally) -> Array:
        return margin_scores(tally)

    def label_set(self, tally: Tally) -> Array:
        return tally.margins > 0

    def choice(self, tally: Tally, counts: LabelCounts = OWN_COUNT) -> Array:
        if counts.top_k is not None:
            return super().choice(tally, counts)
        chosen = self.label_set(tally)
        if counts.min_labels and len(few := np.flatnonzero(chosen.sum(axis=1) < counts.min_labels)):
            chosen[few] |= top(self.scores(tally[few]), counts.min_labels)
        return chosen

    def probable_from(self) -> int:
        return self.duels
