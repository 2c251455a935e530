"""The merger: from the subproblems' solutions to one set of decision functions."""

from __future__ import annotations

import numpy as np

from .._base import Matrix, csr, entry_rows, first_twins, starts_of
from .._strategies import Strategy
from .functions import DecisionFunctions, Solutions


def merge(
    strategy: Strategy, parts: list[Solutions], vectors: Matrix, probability: bool
) -> DecisionFunctions:
    """Join the solutions, emptying `parts` as it goes to save memory.

    Vectors and coefficients take the order that they have in the file, so that a model and
    its reloaded copy add up the same numbers in the same order.
    """
    counts, rho = np.zeros(len(strategy), dtype=np.int64), np.zeros(len(strategy))
    sigmoids = np.zeros((len(strategy), 2)) if probability else None
    for part in parts:
        counts[part.subproblems], rho[part.subproblems] = np.diff(part.coef.indptr), part.rho
        if sigmoids is not None:
            sigmoids[part.subproblems] = part.sigmoids
    starts, count = starts_of(counts), vectors.shape[0]
    values, rows = np.empty(starts[-1]), np.empty(starts[-1], dtype=np.int32)
    first_block = np.full(count, strategy.classes)
    while parts:
        which, coef, *_ = parts.pop()
        owner = entry_rows(coef)
        blocks = strategy.block_of(which[owner], coef.data)
        later = blocks != strategy.first[which[owner]]
        order = np.argsort((2 * owner + later) * count + coef.indices, kind="stable")
        at = (starts[which] - coef.indptr[:-1])[owner] + np.arange(coef.nnz)
        values[at], rows[at] = coef.data[order], coef.indices[order]
        np.minimum.at(first_block, coef.indices, blocks)

    support = np.argsort(first_block, kind="stable")[: (first_block < strategy.classes).sum()]
    vector_of = np.full(count, -1, dtype=np.int32)
    firsts, vector_of[support] = np.unique(first_twins(vectors, support), return_inverse=True)
    return DecisionFunctions(
        coef=csr(values, rows, starts, count),
        rho=rho,
        sigmoids=sigmoids,
        vectors=vectors[support[firsts]],
        vector_of=vector_of,
        slots_are_rows=True,
    )
