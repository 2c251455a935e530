"""Converts a classifier to LibSVM's own layout of support vectors, and back."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy import sparse

from ..._utils.arrays import Array, Sparse, csr, entry_rows, keep_entries, to_indexed
from ..classifier import Classifier
from ..merger import DecisionFunctions, StockLayout
from ..strategies import Strategy, strategy_class, strategy_named
from ..voting import pair_index


def to_stock(classifier: Classifier, for_file: bool = False) -> StockLayout:
    """Lay a classifier out as LibSVM does. In a file, equal training rows may share one line."""
    strategy, functions = classifier.strategy, classifier.functions
    classes, pieces, slots = strategy.classes, [], []
    for section in range(classes):
        others = np.delete(np.arange(classes), section)
        pairs = pair_index(np.minimum(section, others), np.maximum(section, others), classes)
        involved = np.flatnonzero((strategy.first == section) | (strategy.second == section))
        coef = functions.coef[involved]
        coef = keep_entries(
            coef, functions.sections_of(strategy, involved[entry_rows(coef)], coef) == section
        )
        if for_file and strategy.has_one_section:
            coef = _with_twins_joined(coef, functions.vector_of)
        lines = sparse.csr_array((strategy.expansion[pairs][:, involved] @ coef).T)
        slots.append(np.flatnonzero(np.diff(lines.indptr)))
        pieces.append(lines[slots[-1]])
    line_slots = np.concatenate(slots)
    sigmoids = None if functions.sigmoids is None else strategy.expansion @ functions.sigmoids
    return StockLayout(
        svm_type=classifier.svm_type,
        kernel=classifier.kernel,
        rho=strategy.expansion @ functions.rho,
        coef=sparse.vstack(pieces, format="csr"),
        vectors=to_indexed(
            functions.vectors, classifier.base if classifier.kernel.has_features else 0
        ),
        vector_of=functions.vector_of[line_slots],
        labels=np.array(classifier.numbers),
        sizes=np.array([len(each) for each in slots]),
        probA=None if sigmoids is None else sigmoids[:, 0],
        probB=None if sigmoids is None else sigmoids[:, 1],
        training_rows=line_slots if functions.slots_are_rows else None,
    )


def _with_twins_joined(coef: Sparse, vector_of: Array) -> Sparse:
    """Add the coefficients of each vector's later slots to its first slot."""
    _, first, place = np.unique(vector_of, return_index=True, return_inverse=True)
    entries = coef.data, (entry_rows(coef), first[place[coef.indices]])
    return sparse.csr_array(entries, shape=coef.shape)


def from_stock(
    stock: StockLayout, strategy: Strategy, base: int, rho: Array | None = None, **fields: Any
) -> Classifier:
    """Rebuild a classifier from LibSVM's layout. `rho` is the strategy's `extra_rho`."""
    assert stock.sizes is not None and stock.labels is not None
    lines, section_of_line = entry_rows(stock.coef), np.repeat(range(stock.classes), stock.sizes)
    section = section_of_line[lines]
    other = stock.coef.indices + (stock.coef.indices >= section)
    pairs = pair_index(np.minimum(section, other), np.maximum(section, other), stock.classes)
    shape = strategy.pairs, stock.coef.shape[0]
    pair_coef = sparse.csr_array((stock.coef.data, (pairs, lines)), shape=shape)

    expansion = strategy.expansion
    coef, found_rho = strategy.from_pairs(pair_coef, stock.rho, section_of_line)
    rho = found_rho if rho is None else rho
    fits = rho.shape == (len(strategy),) and np.allclose(expansion @ rho, stock.rho)
    if not fits or (expansion @ coef - pair_coef).nnz:
        raise ValueError(f"its pairs are not those of a {strategy.name} model")
    sigmoids = None
    if stock.probA is not None and stock.probB is not None and strategy.extra_rho(rho) is None:
        sigmoids = expansion.T @ np.column_stack([stock.probA, stock.probB])

    fields["base"], vectors = base, stock.vectors.copy()
    if not stock.kernel.has_features:
        base = 0  # a precomputed kernel's serial number is feature 0
    vectors.eliminate_zeros()
    if vectors.indices.min(initial=base) < base:
        raise ValueError(f"it uses feature 0, but counts features from {base}")
    functions = DecisionFunctions(
        coef=coef,
        rho=rho,
        sigmoids=sigmoids,
        vectors=csr(vectors.data, vectors.indices - base, vectors.indptr, vectors.shape[1] - base),
        vector_of=stock.vector_of,
        slots_are_rows=False,
        sections=section_of_line,
    )
    return Classifier(
        strategy=strategy,
        functions=functions,
        svm_type=stock.svm_type,
        kernel=stock.kernel,
        numbers=tuple(stock.labels.tolist()),
        **fields,
    )


def stock_classifier(stock: StockLayout, name: str | None = None) -> Classifier:
    """Make the classifier of a stock model. If the pairwise strategy is named, it ranks labels."""
    assert stock.labels is not None
    count = stock.classes - 1 if strategy_class(name or "pairwise").has_virtual else stock.classes
    if not count:
        raise ValueError(f"a {name} model has at least two classes")
    strategy = strategy_named(name or "pairwise", count, name != "pairwise")
    is_kernel = not stock.kernel.has_features
    base = int(is_kernel or not stock.vectors.data[stock.vectors.indices == 0].any())
    return from_stock(stock, strategy, base, labels=tuple(stock.labels[:count].tolist()))
