"""From solutions to machines, and between machines and LibSVM's blocks."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np
from scipy import sparse

from .arrays import Array, Matrix, Sparse, csr, entry_rows, keep_entries, starts_of
from .blocks import Blocks
from .classifier import Classifier
from .decomposition import Plan
from .features import to_indexed
from .machines import Machines
from .voting import pair_index

# Some machines, their coefficients over the training rows, their rho, and their sigmoids.
Solutions = tuple[Array, Sparse, Array, Array | None]


def merge(plan: Plan, parts: list[Solutions], X: Matrix, probability: bool) -> Machines:
    """Join the solutions, emptying `parts` as it goes to save memory.

    Vectors and coefficients take the order that they have in the file, so that a model and
    its reloaded copy add up the same numbers in the same order.
    """
    counts, rho = np.zeros(len(plan), dtype=np.int64), np.zeros(len(plan))
    sigmoids = np.zeros((len(plan), 2)) if probability else None
    for machines, part, part_rho, part_sigmoids in parts:
        counts[machines], rho[machines] = np.diff(part.indptr), part_rho
        if sigmoids is not None:
            sigmoids[machines] = part_sigmoids
    starts = starts_of(counts)
    values, rows = np.empty(starts[-1]), np.empty(starts[-1], dtype=np.int32)
    first_block = np.full(X.shape[0], plan.classes)
    while parts:
        machines, part, *_ = parts.pop()
        at = np.repeat(starts[machines] - part.indptr[:-1], counts[machines]) + np.arange(part.nnz)
        values[at], rows[at] = part.data, part.indices
        blocks = _block_of(plan, np.repeat(machines, counts[machines]), part.data)
        np.minimum.at(first_block, part.indices, blocks)
    coef = csr(values, rows, starts, X.shape[0])
    if plan.pair_weights is not None:
        coef.sort_indices()

    support = np.argsort(first_block, kind="stable")[: (first_block < plan.classes).sum()]
    vector_of = np.full(X.shape[0], -1, dtype=np.int32)
    seen: dict[bytes, int] = {}
    vector_of[support] = [seen.setdefault(key, len(seen)) for key in _contents(X, support)]
    distinct = support[np.unique(vector_of[support], return_index=True)[1]]
    return Machines(coef, rho, sigmoids, X[distinct], vector_of, slots_are_rows=True)


def to_blocks(classifier: Classifier) -> Blocks:
    plan, machines = classifier.plan, classifier.machines
    pieces, slots = [], []
    for block in range(plan.classes):
        others = np.delete(np.arange(plan.classes), block)
        pairs = pair_index(np.minimum(block, others), np.maximum(block, others), plan.classes)
        has_vectors_here = (plan.first == block) | (plan.second == block)
        involved = np.flatnonzero(has_vectors_here)
        coef = machines.coef[involved]
        coef = keep_entries(coef, _block_of(plan, involved[entry_rows(coef)], coef.data) == block)
        lines = sparse.csr_array((plan.expansion[pairs][:, involved] @ coef).T)
        slots.append(np.flatnonzero(np.diff(lines.indptr)))
        pieces.append(lines[slots[-1]])
    line_slots = np.concatenate(slots)
    sigmoids = None if machines.sigmoids is None else plan.expansion @ machines.sigmoids
    schema = classifier.schema
    return Blocks(
        classifier.svm_type,
        classifier.kernel,
        plan.expansion @ machines.rho,
        sparse.vstack(pieces, format="csr"),
        to_indexed(machines.vectors, 0 if schema.is_kernel else schema.base),
        machines.vector_of[line_slots],
        np.array(classifier.numbers),
        np.array([len(each) for each in slots]),
        probA=None if sigmoids is None else sigmoids[:, 0],
        probB=None if sigmoids is None else sigmoids[:, 1],
        training_rows=line_slots if machines.slots_are_rows else None,
    )


def from_blocks(blocks: Blocks, plan: Plan, base: int, rho: Array | None = None) -> Machines:
    """The reverse of `to_blocks`. One-vs-rest pairs hold only differences of `rho`."""
    assert blocks.sizes is not None
    lines = entry_rows(blocks.coef)
    block = np.repeat(np.arange(plan.classes), blocks.sizes)[lines]
    other = blocks.coef.indices + (blocks.coef.indices >= block)
    pairs = pair_index(np.minimum(block, other), np.maximum(block, other), plan.classes)
    shape = plan.pairs, blocks.coef.shape[0]
    pair_coef = sparse.csr_array((blocks.coef.data, (pairs, lines)), shape=shape)

    if plan.pair_weights is None:
        source = pair_index(plan.first, plan.second, plan.classes)
        coef, found_rho = pair_coef[source], blocks.rho[source]
        fits = coef.nnz == pair_coef.nnz
    else:
        # Machine i stands in the last column of block i, where it faces the last class.
        last = plan.classes - 1
        ours = (blocks.coef.indices == last - 1) & (block < len(plan))
        values = blocks.coef.data[ours] * np.where(block[ours] == last, -1, 1)
        coef = sparse.csr_array((values, (block[ours], lines[ours])), shape=(len(plan), shape[1]))
        found_rho = np.append(blocks.rho[pair_index(np.arange(last), last, plan.classes)], 0)
        found_rho = found_rho[: len(plan)]
        fits = (plan.expansion @ coef != pair_coef).nnz == 0
    rho = found_rho if rho is None else rho
    if not (fits and rho.shape == (len(plan),) and np.allclose(plan.expansion @ rho, blocks.rho)):
        raise ValueError(f"its pairs are not those of a {plan.name} model")

    sigmoids = None
    if blocks.probA is not None and blocks.probB is not None and plan.pair_weights is None:
        sigmoids = np.column_stack([blocks.probA[source], blocks.probB[source]])
    vectors = blocks.vectors.copy()
    vectors.eliminate_zeros()
    if vectors.indices.min(initial=base) < base:
        raise ValueError(f"it uses feature 0, but counts features from {base}")
    vectors = csr(vectors.data, vectors.indices - base, vectors.indptr, vectors.shape[1] - base)
    return Machines(coef, rho, sigmoids, vectors, blocks.vector_of, slots_are_rows=False)


def _block_of(plan: Plan, machines: Array, coefficients: Array) -> Array:
    """The class with which each coefficient is stored."""
    if plan.pair_weights is not None:
        return np.asarray(plan.first[machines])
    return np.where(coefficients > 0, plan.first[machines], plan.second[machines])


def _contents(X: Matrix, rows: Array) -> Iterable[bytes]:
    if not sparse.issparse(X):
        return ((X[row] + 0.0).tobytes() for row in rows.tolist())  # -0.0 + 0.0 is 0.0
    spans = map(slice, X.indptr[rows].tolist(), X.indptr[rows + 1].tolist())
    return (X.indices[span].tobytes() + X.data[span].tobytes() for span in spans)
