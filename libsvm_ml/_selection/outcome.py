"""What measures are computed from."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from .._base import Array, check_choice, check_integer
from .._data import Problem
from .._strategies import ranking

CUTOFFS = (1, 3, 5)


@dataclass(frozen=True)
class Conventions:
    k: Any = CUTOFFS
    zero_division: int = 0
    skips_absent: bool = False  # a macro average leaves out the labels that no row has

    def __post_init__(self) -> None:
        check_choice("zero_division", self.zero_division, (0, 1))
        given = self.k if np.ndim(self.k) else [self.k]
        object.__setattr__(self, "k", [check_integer("k", cutoff, 1) for cutoff in given])


@dataclass(frozen=True, eq=False)
class Truth:
    """The true labels of some rows."""

    Y: Array  # False where unknown
    known: Array | None = None
    weights: Array | None = None

    @classmethod
    def of(cls, problem: Problem) -> Truth:
        return cls(problem.Y, problem.known, problem.weights)

    def __len__(self) -> int:
        return len(self.Y)

    def __getitem__(self, rows: Any) -> Truth:
        return Truth(
            self.Y[rows], *(None if a is None else a[rows] for a in (self.known, self.weights))
        )

    def of_label(self, at: int) -> Truth:
        return Truth(
            self.Y[:, [at]], None if self.known is None else self.known[:, [at]], self.weights
        )

    @cached_property
    def row_weights(self) -> Array:
        """0 for a row without a known label."""
        weights = np.ones(len(self)) if self.weights is None else self.weights
        return weights if self.known is None else weights * self.known.any(axis=1)

    def only_known(self, cells: Array) -> Array:
        return cells if self.known is None else cells & self.known

    def count(self, cells: Array, axis: int | None) -> Any:
        """Within each row, or else over the rows by their weights."""
        if self.weights is None or axis == 1:
            return np.count_nonzero(cells, axis=axis)
        counts = self.weights @ cells
        return counts if axis == 0 else counts.sum()


@dataclass(frozen=True, eq=False)
class Outcome:
    """Truth, predicted labels and scores, as matrices of rows x labels."""

    truth: Truth
    predicted: Any  # None from a model that only ranks
    make_scores: Callable[[], Array] | None
    conventions: Conventions = Conventions()
    may_tie: bool = False  # otherwise equal scores rank in the order of their columns

    @cached_property
    def scores(self) -> Array:
        assert self.make_scores is not None
        return self.make_scores()

    def __getitem__(self, rows: Array) -> Outcome:
        return replace(
            self,
            truth=self.truth[rows],
            predicted=None if self.predicted is None else self.predicted[rows],
            make_scores=self.make_scores and (lambda: self.scores[rows]),
        )

    @cached_property
    def chosen(self) -> Array:
        return self.truth.only_known(self.predicted)

    @cached_property
    def ranked(self) -> Ranked:
        return Ranked(self.truth.Y, self.scores, self.truth.known, self.may_tie)


def ratio(part: Any, whole: Any) -> Array:
    """0 / 0 is 0."""
    return np.asarray(part / np.where(whole == 0, 1, whole))


class Ranked:
    """Each row's known labels, from the best score to the worst.

    Matrices here have a column for each rank. Tied labels all take the worst of their ranks.
    """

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
