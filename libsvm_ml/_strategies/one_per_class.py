"""Strategies whose subproblems are not pairs, and how a LibSVM model holds them."""

from __future__ import annotations

from functools import cached_property
from typing import ClassVar

import numpy as np
from scipy import sparse

from .._base import Array, Sparse, entry_rows, keep_entries
from .strategy import Strategy
from .voting import pair_index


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
