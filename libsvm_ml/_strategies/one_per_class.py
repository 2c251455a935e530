"""Strategies with one decision function for each class: one-vs-rest and the tree."""

from __future__ import annotations

from functools import cached_property
from typing import ClassVar

import numpy as np
from scipy import sparse

from .._base import (
    Array,
    Matrix,
    Sparse,
    dense,
    entry_rows,
    keep_entries,
    narrowed,
    slices,
    squared_norms,
)
from .._data import Problem
from .._kernels import Kernel
from .strategy import ClassOrder, Strategy, row_counts
from .voting import Tally, finite_values, graded_votes, pair_index


class OnePerClass(Strategy):
    """Class i has one decision function f_i, and all of its vectors stand in block i."""

    pair_weights: ClassVar[tuple[float, float]]  # of f_i and f_j in pair (i, j)

    def __init__(self, labels: int, single_label: bool) -> None:
        if not single_label:
            raise ValueError(
                f"{self.name} needs exactly one label in each row; "
                "for multilabel data use calibrated or binary-relevance"
            )
        super().__init__(labels, single_label)

    @cached_property
    def expansion(self) -> Sparse:
        subproblems = np.concatenate(np.triu_indices(self.classes, 1))
        weights = np.repeat(self.pair_weights, self.pairs)
        pairs, used = np.tile(np.arange(self.pairs), 2), weights != 0
        entries = weights[used], (pairs[used], subproblems[used])
        return sparse.csr_array(entries, shape=(self.pairs, len(self)))

    def block_of(self, subproblems: Array, coefficients: Array) -> Array:
        return np.asarray(self.first[subproblems])

    def from_pairs(self, coef: Sparse, rho: Array, block: Array) -> tuple[Sparse, Array]:
        """f_i stands where class i faces the last class, and the last where it faces the first."""
        last = self.classes - 1
        if not last:
            return sparse.csr_array((len(self), coef.shape[1])), np.zeros(len(self))
        facing = pair_index(np.arange(last), last, self.classes)
        coef = sparse.vstack([coef[facing], -coef[facing[:1]]], format="csr")[: len(self)]
        own = keep_entries(coef, block[coef.indices] == entry_rows(coef))
        return own, np.append(rho[facing], 0)[: len(self)]

    def extra_rho(self, rho: Array) -> Array:
        """The pairs may hold only differences."""
        return rho


class OneVsRest(OnePerClass):
    """Each class against all others; the largest value wins."""

    name = "one-vs-rest"
    pair_weights = 1.0, -1.0
    certainty = 1e30  # in stock LibSVM too, a class without rows must lose to any trained value

    def subproblems(self) -> tuple[Array, Array]:
        return np.arange(self.labels), np.full(self.labels, self.labels)

    def scores(self, tally: Tally) -> Array:
        return finite_values(tally)


class Tree(OnePerClass):
    """Guo and Wang's (2009) binary tree, ordered by the classes' scatter.

    Node i separates class i from all later classes, and the first yes decides.
    """

    name = "tree"
    pair_weights = 1.0, 0.0

    def subproblems(self) -> tuple[Array, Array]:
        return np.arange(self.labels - 1), np.full(self.labels - 1, self.labels)

    def sides(self, signs: Array, which: Array) -> Array:
        later = signs.argmax(axis=0) > which[:, None]
        return np.asarray((signs[which] > 0).view(np.int8) - later.view(np.int8))

    def sizes(self, signs: Array, weights: Array | None = None) -> tuple[Array, Array]:
        counts = row_counts(signs > 0, weights)
        return counts[:-1], counts.sum() - np.cumsum(counts)[:-1]

    def side_weights(self, weights: Array, which: Array, sides: Array, signs: Array) -> Array:
        """The rest has the mean weight of its rows, or that of the last class counted nowhere."""
        rest, of_row = np.maximum(0, -sides), weights[signs.argmax(axis=0)]
        return np.column_stack(
            [weights[which], rest @ of_row / np.maximum(1e-300, rest.sum(axis=1))]
        )

    def arrange(
        self, X: Matrix, problem: Problem, weights: Array | None, kernel: Kernel
    ) -> ClassOrder:
        kernel.require_features("the tree orders classes by their features")
        members = problem.Y.T * (1.0 if weights is None else weights)
        ratios, present = _scatter_ratios(X, members), members.sum(axis=1) > 0
        order = sorted(
            range(self.labels), key=lambda c: (present[c], -ratios[c], problem.labels[c])
        )
        return ClassOrder(np.array(order), tuple(ratios[order].tolist()))

    def scores(self, tally: Tally) -> Array:
        """Votes: node i decides every pair (i, j), so the first that says yes has the most."""
        yes = tally.values > 0
        later = np.arange(self.labels)[::-1]
        return np.asarray(yes * later + np.cumsum(~yes, axis=1) - ~yes, dtype=np.float64)

    def first_lead(self, tally: Tally) -> Array:
        return tally.values[:, 0]

    def strengths(self, tally: Tally) -> Array:
        values = np.nan_to_num(tally.values, posinf=1, neginf=-1)
        later, earlier = np.arange(self.labels)[::-1], np.cumsum(values, axis=1) - values
        return graded_votes(self.scores(tally), values * later - earlier)

    def confidences(self, tally: Tally) -> Array:
        return self.scores(tally) / max(1, self.labels - 1)


def _scatter_ratios(X: Matrix, members: Array) -> Array:
    """Each class's between / within scatter (Guo and Wang 2009); infinite without scatter.

    A class without rows is infinite too: its node always says no, and must come early to lose.
    `members` is classes x rows: a row's weight in its own class, and else 0.
    """
    X = narrowed(X)[0]
    present = np.flatnonzero(members.any(axis=1))
    means, within = np.zeros((len(present), X.shape[1])), np.zeros(len(present))
    step = max(1, 2**22 // max(1, X.shape[1]))
    for at, label in enumerate(present):
        own = np.flatnonzero(members[label])
        rows, weights = X[own], members[label, own]
        parts = slices(rows.shape[0], step)
        # Offsets from one of the rows, so that identical rows have exactly no scatter.
        anchor = dense(rows[:1])[0] * 1.0
        offsets = sum(weights[part] @ (dense(rows[part]) - anchor) for part in parts)
        means[at] = anchor + offsets / weights.sum()
        lengths = [np.sqrt(squared_norms(dense(rows[part]) - means[at])) for part in parts]
        within[at] = np.average(np.concatenate(lengths), weights=weights)
    between = np.array([np.sqrt(squared_norms(means - mean)).sum() for mean in means])
    ratios = np.full(len(members), np.inf)
    scattered = within > 0
    ratios[present[scattered]] = between[scattered] / max(1, len(present) - 1) / within[scattered]
    return ratios
