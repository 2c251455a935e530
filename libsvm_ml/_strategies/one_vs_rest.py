"""Each class against all others; the largest value wins."""

from __future__ import annotations

import numpy as np

from .._base import Array
from .one_per_class import OnePerClass
from .voting import Tally, margin_scores


class OneVsRest(OnePerClass):
    name = "one-vs-rest"
    pair_weights = 1.0, -1.0
    certainty = 1e30  # in stock LibSVM too, a class without rows must lose to any trained value

    def subproblems(self) -> tuple[Array, Array]:
        return np.arange(self.labels), np.full(self.labels, self.labels)

    def scores(self, tally: Tally) -> Array:
        return margin_scores(tally)
