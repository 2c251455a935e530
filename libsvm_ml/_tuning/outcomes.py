"""Holds what the measures read: the truth, and a method's answers."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from .._core.job import rarest
from .._core.voting import ranking
from .._data.labels import is_single_label
from .._data.problem import Problem
from .._utils.arrays import Array
from .._utils.checks import check_choice, check_integer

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
    """Holds the true labels of some rows."""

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
        """Give each row's weight, which is 0 for a row without a known label."""
        weights = np.ones(len(self)) if self.weights is None else self.weights
        return weights if self.known is None else np.where(self.known.any(axis=1), weights, 0)

    @property
    def has_classes(self) -> bool:
        return self.Y.shape[1] > 1 and is_single_label(self.Y, self.known)

    def only_known(self, cells: Array) -> Array:
        return cells if self.known is None else cells & self.known

    def count(self, cells: Array, axis: int | None) -> Any:
        """Count marks within each row, or else over the rows by their weights."""
        if self.weights is None or axis == 1:
            return np.count_nonzero(cells, axis=axis)
        counts = self.weights @ cells
        return counts if axis == 0 else counts.sum()


@dataclass(frozen=True, eq=False)
class Outcome:
    """Holds the truth, the predicted labels and the scores, as matrices of rows by labels."""

    truth: Truth
    predicted: Any  # None from a model that only ranks
    make_scores: Callable[[], Array] | None
    conventions: Conventions = Conventions()
    may_tie: bool = False  # otherwise equal scores rank in the order of their columns
    probabilities: Array | None = None
    are_classes: bool = False  # each row of all the data has one label, and not only these rows
    rare: int | None = None  # the column of the rarer of two such classes, if not by these rows

    @property
    def rare_class(self) -> int:
        return rarest(self.truth.Y.T, self.truth.row_weights) if self.rare is None else self.rare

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
            probabilities=None if self.probabilities is None else self.probabilities[rows],
        )

    @cached_property
    def chosen(self) -> Array:
        return self.truth.only_known(self.predicted)

    @cached_property
    def ranked(self) -> Ranked:
        return Ranked(self.truth.Y, self.scores, self.truth.known, self.may_tie)


def joined_outcomes(outcomes: list[Outcome], conventions: Conventions) -> Outcome:
    """Join the outcomes of different rows."""

    def joined(parts: list[Any]) -> Any:
        return None if any(part is None for part in parts) else np.concatenate(parts)

    truths = [(each.truth.Y, each.truth.known, each.truth.weights) for each in outcomes]
    return replace(
        outcomes[0],
        truth=Truth(*(joined(list(parts)) for parts in zip(*truths, strict=True))),
        predicted=joined([each.predicted for each in outcomes]),
        make_scores=lambda: joined([each.scores for each in outcomes]),
        conventions=conventions,
        probabilities=joined([each.probabilities for each in outcomes]),
    )


class Ranked:
    """Holds each row's known labels, from the best score to the worst.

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
