"""Each row's known labels, from the best score to the worst."""

from __future__ import annotations

import numpy as np

from ..._base import Array
from ..._strategies import ranking


class Ranked:
    """Matrices here have a column for each rank. Tied labels all take the worst of their ranks."""

    def __init__(self, truth: Array, scores: Array, known: Array | None, may_tie: bool) -> None:
        scores = scores if known is None else np.where(known, scores, np.nan)  # which sorts last
        order, width = ranking(scores), truth.shape[1]
        self.relevant: Array = np.take_along_axis(truth, order, axis=1)
        self.counts: Array = truth.sum(axis=1)
        self.others: Array = (width if known is None else known.sum(axis=1)) - self.counts
        self.ranks: Array = np.arange(1, width + 1, dtype=np.int32)
        self.hits: Array = np.cumsum(self.relevant, axis=1, dtype=np.int32)  # down to each rank
        self.expected: Array = self.relevant  # its relevance, were ties broken at random
        if may_tie:
            self._share_ties(np.take_along_axis(scores, order, axis=1))

    def _share_ties(self, ordered: Array) -> None:
        differs = ordered[:, 1:] != ordered[:, :-1]
        is_first, is_last = (
            np.pad(differs, ((0, 0), p), constant_values=True) for p in ((1, 0), (0, 1))
        )
        before = np.maximum.accumulate(np.where(is_first, self.ranks - 1, 0), axis=1)
        ends = np.where(is_last, self.ranks, len(self.ranks))
        self.ranks = np.minimum.accumulate(ends[:, ::-1], axis=1)[:, ::-1]
        hits = np.pad(self.hits, ((0, 0), (1, 0)))
        self.hits = np.take_along_axis(hits, self.ranks, axis=1)
        self.expected = (self.hits - np.take_along_axis(hits, before, axis=1)) / (
            self.ranks - before
        )
