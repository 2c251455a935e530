"""Draws a classifier's decision functions with far fewer support vectors.

This is the one place where LibSVM does not compute a coefficient.
"""

from __future__ import annotations

from collections import defaultdict
from contextlib import closing
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import sparse

from .._utils.arrays import Array, Matrix, Sparse, ascending, csr, entry_rows, narrowed, slices
from .._utils.progress import Progress
from .._utils.threads import serial_blas, thread_each
from .classifier import Classifier
from .kernels.functions import Rows
from .model_file.layout import to_stock

_POINTS_FOR_A_VECTOR = 20  # in a refit; more change little
_MOST_UNSEEN = 2000  # vectors, and a tenth at most, on which the result is judged
_RIDGE = 1e-10  # of the mean variance, which keeps the coefficients within a file's digits
_SAMPLE_ROWS = 50  # that stand in for the support vectors of a linear model, in explanations


class Compacted(NamedTuple):
    classifier: Classifier
    before: int  # the support vectors in its file
    after: int
    agreement: float | None = None  # of the answers, unless the values are the same


def compacted(classifier: Classifier, most: int) -> Compacted:
    classifier.kernel.require_features("compacting needs features")
    before = int(to_stock(classifier, for_file=True).coef.shape[0])
    exact = _collapsed(classifier, before) if classifier.kernel.is_linear else None
    needed = before if exact is None else len(exact.functions.vector_of)
    if exact is not None and needed <= most and needed < before:
        return Compacted(exact, before, needed)
    if before <= most:
        return Compacted(classifier, before, before)
    if exact is not None:
        raise ValueError(
            f"this linear model needs {min(needed, before):,} vectors; allow that many"
        )
    with closing(Progress("compacting", None)) as progress, serial_blas():
        return _refitted(classifier, before, most, progress)


def _collapsed(classifier: Classifier, before: int) -> Classifier:
    """Give each linear function its one vector or, where those are fewer, the features' own."""
    strategy, functions = classifier.strategy, classifier.functions
    vectors = sparse.csr_array(functions.vectors)
    used, features = narrowed(vectors)
    slopes = ascending(functions.by_vector(slice(0, len(strategy))) @ used)
    trained = np.flatnonzero(~functions.constant)
    homes = strategy.section_of(trained, np.ones(len(trained)))
    basis = sparse.eye_array(used.shape[1], format="csr")
    parts, lines = [], [used[:0]]
    sections: list[int] = []
    for home in np.unique(homes).tolist():
        own = trained[homes == home]
        has_few_features = 0 < used.shape[1] < len(own)
        lines.append(basis if has_few_features else slopes[own])
        coef = slopes[own] if has_few_features else sparse.eye_array(len(own))
        parts.append((own, len(sections) + np.arange(coef.shape[1]), sparse.coo_array(coef)))
        sections += [home] * coef.shape[1]
    stacked = sparse.vstack(lines, format="csr")
    wide = csr(stacked.data, features[stacked.indices], stacked.indptr, vectors.shape[1])
    sample = vectors[np.sort(np.random.default_rng(0).permutation(vectors.shape[0])[:_SAMPLE_ROWS])]
    rebuilt = _rebuilt(classifier, before, parts, wide, np.array(sections), functions.rho)
    return replace(rebuilt, sample=sample if classifier.sample is None else classifier.sample)


def _refitted(classifier: Classifier, before: int, most: int, progress: Progress) -> Compacted:
    strategy, functions, rng = classifier.strategy, classifier.functions, np.random.default_rng(0)
    # 1. Keep a random share of each section, and some other vectors apart to judge by.
    count, owners = functions.vectors.shape[0], entry_rows(functions.coef)
    of_entries = functions.sections_of(strategy, owners, functions.coef)
    lines = np.unique(of_entries * count + functions.vector_of[functions.coef.indices])
    sections, vectors = np.divmod(rng.permutation(lines), count)
    in_section = {each: vectors[sections == each] for each in np.unique(sections).tolist()}
    if most < len(in_section):
        raise ValueError(
            f"this model has {len(in_section):,} sections, and needs a vector for each"
        )
    share = min(1, (most - len(in_section)) / max(1, len(lines) - len(in_section)))
    kept = {each: own[: 1 + int(share * (len(own) - 1))] for each, own in in_section.items()}
    all_kept = np.concatenate(list(kept.values()))
    kept_sections = np.repeat(list(kept), list(map(len, kept.values())))
    unseen = rng.permutation(np.setdiff1d(vectors, all_kept))[: min(_MOST_UNSEEN, 1 + count // 10)]

    # 2. Refit each function on the vectors of its own sections. Those with the same go together.
    alike = defaultdict(list)
    for at in np.flatnonzero(~functions.constant).tolist():
        alike[tuple(kept.keys() & {strategy.first[at], strategy.second[at]})].append(at)
    rows = classifier.kernel.space(functions.vectors, classifier.base).reference
    old, rho, parts = functions.by_vector(slice(0, len(strategy))), functions.rho.copy(), []
    progress.expect(len(alike))
    for own_sections, which in alike.items():
        slots = np.flatnonzero(np.isin(kept_sections, own_sections))
        points = np.setdiff1d(np.concatenate([in_section[each] for each in own_sections]), unseen)
        room = classifier.resources.budget() // (24 * (len(slots) + len(which)))
        size = int(np.clip(room, 2 * len(slots), _POINTS_FOR_A_VECTOR * len(slots)))
        points = rng.permutation(points)[:size]
        coef, offsets = _least_squares(
            classifier, rows, points, all_kept[slots], old[which], progress
        )
        rho[which] -= offsets
        parts.append((np.array(which), slots, sparse.coo_array(coef)))
    small = _rebuilt(classifier, before, parts, functions.vectors[all_kept], kept_sections, rho)

    # 3. The agreement is the F1 of the new answers against the old; for classes, the accuracy.
    judged = functions.vectors[unseen if len(unseen) else all_kept]
    first, second = (each.choice(judged, each.counts()) for each in (classifier, small))
    marks = int(first.sum() + second.sum())
    agreement = 2 * int((first & second).sum()) / marks if marks else 1.0
    return Compacted(small, before, len(all_kept), agreement)


def _least_squares(
    classifier: Classifier, rows: Rows, points: Array, kept: Array, old: Sparse, progress: Progress
) -> tuple[Array, Array]:
    """Give the kept vectors' coefficients, and the offsets, that best match the old values."""
    kernel, resources, (old, support) = classifier.kernel, classifier.resources, narrowed(old)
    design, targets = np.empty((len(points), len(kept))), np.empty((len(points), old.shape[0]))
    old_rows, kept_rows, threads = rows[support], rows[kept], resources.threads()

    def fill(part: slice) -> None:
        own = rows[points[part]]
        design[part] = kernel.between(kept_rows, own).T
        targets[part] = (old @ kernel.between(old_rows, own)).T
        progress.advance(len(own) / len(points))

    step = int(np.clip(resources.budget() // (48 * threads * len(support)), 1, 128))
    thread_each(fill, slices(len(points), step), threads)
    means, aims = design.mean(axis=0), targets.mean(axis=0)
    design -= means
    gram = design.T @ design
    gram[np.diag_indices_from(gram)] += _RIDGE * gram.diagonal().mean() + 1e-300
    coef = np.linalg.solve(gram, design.T @ (targets - aims))
    return coef.T, aims - means @ coef


def _rebuilt(
    classifier: Classifier,
    before: int,
    parts: list[tuple[Array, Array, Sparse]],
    vectors: Matrix,
    sections: Array,
    rho: Array,
) -> Classifier:
    """Join parts, of which each has some subproblems, some slots and their coefficients."""
    entries = [(np.zeros(0), np.zeros(0, int), np.zeros(0, int))]
    entries += [(coef.data, which[coef.row], slots[coef.col]) for which, slots, coef in parts]
    values, rows, columns = map(np.concatenate, zip(*entries, strict=True))
    functions = replace(
        classifier.functions,
        coef=sparse.csr_array((values, (rows, columns)), shape=(len(rho), len(sections))),
        rho=rho,
        vectors=vectors,
        vector_of=np.arange(len(sections)),
        sections=sections,
        slots_are_rows=False,
        iterations=None,
    )
    return replace(
        classifier, functions=functions, compacted_from=classifier.compacted_from or before
    )
