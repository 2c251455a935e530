"""Merges the subproblems' solutions into one set of decision functions."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from .._utils.arrays import Array, Matrix, Sparse, csr, entry_rows, first_twins, starts_of
from .kernels.functions import Kernel, kernel_named
from .strategies import Strategy


class Solved(NamedTuple):
    """Holds the solutions of some subproblems."""

    coef: Sparse  # subproblems x training rows
    rho: Array
    iterations: Array
    capped: int  # how many reached LibSVM's iteration cap
    sigmoids: Array | None = None  # subproblems x (A, B)

    @classmethod
    def stacked(cls, parts: Sequence[Solved]) -> Solved:
        if len(parts) == 1:
            return parts[0]
        coefs, rhos, iterations, capped, sigmoids = zip(*parts, strict=True)
        return cls(
            sparse.vstack(coefs, format="csr"),
            np.concatenate(rhos),
            np.concatenate(iterations),
            sum(capped),
            None if sigmoids[0] is None else np.vstack(sigmoids),
        )


@dataclass(frozen=True, eq=False, kw_only=True)
class DecisionFunctions:
    """Holds the decision function of each subproblem.

    That of subproblem m is sum(coef[m, s] * kernel(x, vectors[vector_of[s]])) - rho[m].
    A slot s is a training row or, in a loaded model, a line of the file.
    """

    coef: Sparse
    rho: Array
    sigmoids: Array | None  # subproblems x (A, B)
    vectors: Matrix  # distinct, as `Kernel.vectors` gives them
    vector_of: Array
    slots_are_rows: bool
    iterations: Array | None = None  # of LibSVM's solver; files do not record them
    sections: Array | None = None  # of the slots, unless the coefficients' signs tell them

    def sections_of(self, strategy: Strategy, subproblems: Array, coef: Sparse) -> Array:
        """Give the class with which each entry of `coef`, of these subproblems, is stored."""
        if self.sections is None or strategy.has_one_section:
            return strategy.section_of(subproblems, coef.data)
        return np.asarray(self.sections[coef.indices])

    @property
    def constant(self) -> Array:
        """Tell which subproblems had rows on one side at most."""
        return np.asarray(np.diff(self.coef.indptr) == 0)

    def by_vector(self, part: slice) -> Sparse:
        """Give the coefficients as subproblems by `vectors`, with an entry for each slot."""
        starts = self.coef.indptr[part.start : part.stop + 1]
        entries = slice(starts[0], starts[-1])
        columns = self.vector_of[self.coef.indices[entries]]
        return csr(self.coef.data[entries], columns, starts - starts[0], self.vectors.shape[0])

    def lowered(self, by: Array) -> DecisionFunctions:
        """Copy the functions with lower values, but with the same probabilities."""
        shift = np.where(self.constant, 0, by)
        sigmoids = self.sigmoids
        if sigmoids is not None:
            sigmoids = np.column_stack([sigmoids[:, 0], sigmoids[:, 1] + sigmoids[:, 0] * shift])
        return replace(self, rho=self.rho + shift, sigmoids=sigmoids)


@dataclass(frozen=True, eq=False, kw_only=True)
class StockLayout:
    """Holds a model in LibSVM's layout: a line for each support vector, a section for each class.

    A line of section b has a coefficient for every other class c, in column c if c < b and in
    column c - 1 otherwise. Pair (i, j) sums the lines of sections i and j.
    """

    svm_type: str
    kernel: Kernel
    rho: Array
    coef: Sparse  # lines x (classes - 1)
    vectors: Sparse  # distinct; column j is feature j
    vector_of: Array  # of each line
    # Regression and one-class models have two "classes", but neither labels nor sections.
    labels: Array | None = None
    sizes: Array | None = None
    probA: Array | None = None
    probB: Array | None = None
    prob_density_marks: Array | None = None
    training_rows: Array | None = None  # of each line; files do not record them

    @property
    def classes(self) -> int:
        return int(self.coef.shape[1]) + 1

    def plain(self) -> dict[str, Any]:
        return vars(self) | {"kernel": self.kernel.plain()}

    @classmethod
    def from_plain(cls, state: dict[str, Any]) -> StockLayout:
        objects: dict[str, Any] = {"kernel": kernel_named(**state["kernel"])}
        return cls(**state | objects)


def merge(
    strategy: Strategy, parts: list[tuple[Array, Solved]], vectors: Matrix, probability: bool
) -> DecisionFunctions:
    """Join (subproblems, their solutions), emptying `parts` as it goes to save memory.

    Vectors and coefficients take the order that they have in the file, so that a model and
    its reloaded copy add up the same numbers in the same order.
    """
    counts, rho = np.zeros(len(strategy), dtype=np.int64), np.zeros(len(strategy))
    sigmoids = np.zeros((len(strategy), 2)) if probability else None
    iterations = np.zeros_like(counts)
    for which, part in parts:
        counts[which], rho[which] = np.diff(part.coef.indptr), part.rho
        iterations[which] = part.iterations
        if sigmoids is not None:
            sigmoids[which] = part.sigmoids
    starts, count = starts_of(counts), vectors.shape[0]
    values, rows = np.empty(starts[-1]), np.empty(starts[-1], dtype=np.int32)
    first_section = np.full(count, strategy.classes)
    while parts:
        which, (coef, *_) = parts.pop()
        owner = entry_rows(coef)
        sections = strategy.section_of(which[owner], coef.data)
        later = sections != strategy.first[which[owner]]
        order = np.argsort((2 * owner + later) * count + coef.indices, kind="stable")
        at = (starts[which] - coef.indptr[:-1])[owner] + np.arange(coef.nnz)
        values[at], rows[at] = coef.data[order], coef.indices[order]
        np.minimum.at(first_section, coef.indices, sections)

    support = np.argsort(first_section, kind="stable")[: (first_section < strategy.classes).sum()]
    vector_of = np.full(count, -1, dtype=np.int32)
    firsts, vector_of[support] = np.unique(first_twins(vectors, support), return_inverse=True)
    return DecisionFunctions(
        coef=csr(values, rows, starts, count),
        rho=rho,
        sigmoids=sigmoids,
        vectors=vectors[support[firsts]],
        vector_of=vector_of,
        slots_are_rows=True,
        iterations=iterations,
    )
