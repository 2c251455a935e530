"""A classifier in LibSVM's own layout and file. Its C reader trusts a file; ours checks it."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np
from scipy import sparse

from .decomposition import Strategy, strategy_class, strategy_named
from .kernel_functions import kernel_named
from .merger import Blocks, DecisionFunctions
from .prediction import Classifier
from .ranking import pair_index
from .utils.arrays import (
    Array,
    Sparse,
    csr,
    entry_rows,
    format_numbers,
    keep_entries,
    slices,
    to_indexed,
)
from .utils.files import LineError, Lines, quoted
from .utils.names import CLASSIFIER_TYPES, KERNELS, SVM_TYPES
from .utils.numbers import VectorReader, format_vectors, parse_numbers
from .utils.options import MAX_INDEX, MAX_LABELS, MAX_LINE_LENGTH, MAX_VALUE

_KERNEL_WORDS = ("linear", "polynomial", *KERNELS[2:])
_PROBABILITY_FIELDS = ("probA", "probB", "prob_density_marks")
_KEYS = {"svm_type", "kernel_type", "nr_class", "total_sv", "rho", "label", "nr_sv"}


_KEYS |= {"degree", "gamma", "coef0", *_PROBABILITY_FIELDS}
_NOT_FINITE = re.compile(r"(?<!\S)([-+]?)(nan|inf|infinity)(?!\S)", re.IGNORECASE)
_CHUNK = 2**18  # coefficients handled at once


def to_blocks(classifier: Classifier, for_file: bool = False) -> Blocks:
    """A file needs no line for each training row, so there equal rows may share one."""
    strategy, functions = classifier.strategy, classifier.functions
    classes, pieces, slots = strategy.classes, [], []
    for block in range(classes):
        others = np.delete(np.arange(classes), block)
        pairs = pair_index(np.minimum(block, others), np.maximum(block, others), classes)
        involved = np.flatnonzero((strategy.first == block) | (strategy.second == block))
        coef = functions.coef[involved]
        coef = keep_entries(coef, strategy.block_of(involved[entry_rows(coef)], coef.data) == block)
        if for_file and strategy.has_one_block:
            coef = _with_twins_joined(coef, functions.vector_of)
        lines = sparse.csr_array((strategy.expansion[pairs][:, involved] @ coef).T)
        slots.append(np.flatnonzero(np.diff(lines.indptr)))
        pieces.append(lines[slots[-1]])
    line_slots = np.concatenate(slots)
    sigmoids = None if functions.sigmoids is None else strategy.expansion @ functions.sigmoids
    return Blocks(
        svm_type=classifier.svm_type,
        kernel=classifier.kernel,
        rho=strategy.expansion @ functions.rho,
        coef=sparse.vstack(pieces, format="csr"),
        vectors=to_indexed(functions.vectors, classifier.base * classifier.kernel.has_features),
        vector_of=functions.vector_of[line_slots],
        labels=np.array(classifier.numbers),
        sizes=np.array([len(each) for each in slots]),
        probA=None if sigmoids is None else sigmoids[:, 0],
        probB=None if sigmoids is None else sigmoids[:, 1],
        training_rows=line_slots if functions.slots_are_rows else None,
    )


def _with_twins_joined(coef: Sparse, vector_of: Array) -> Sparse:
    """The first slot of each vector takes the coefficients of its other slots."""
    _, first, place = np.unique(vector_of, return_index=True, return_inverse=True)
    entries = coef.data, (entry_rows(coef), first[place[coef.indices]])
    return sparse.csr_array(entries, shape=coef.shape)


def from_blocks(
    blocks: Blocks, strategy: Strategy, base: int, rho: Array | None = None, **fields: Any
) -> Classifier:
    """The reverse of `to_blocks`. `rho` is the strategy's `extra_rho`."""
    assert blocks.sizes is not None and blocks.labels is not None
    lines, block_of_line = entry_rows(blocks.coef), np.repeat(range(blocks.classes), blocks.sizes)
    block = block_of_line[lines]
    other = blocks.coef.indices + (blocks.coef.indices >= block)
    pairs = pair_index(np.minimum(block, other), np.maximum(block, other), blocks.classes)
    shape = strategy.pairs, blocks.coef.shape[0]
    pair_coef = sparse.csr_array((blocks.coef.data, (pairs, lines)), shape=shape)

    expansion = strategy.expansion
    coef, found_rho = strategy.from_pairs(pair_coef, blocks.rho, block_of_line)
    rho = found_rho if rho is None else rho
    fits = rho.shape == (len(strategy),) and np.allclose(expansion @ rho, blocks.rho)
    if not fits or (expansion @ coef - pair_coef).nnz:
        raise ValueError(f"its pairs are not those of a {strategy.name} model")
    sigmoids = None
    if blocks.probA is not None and blocks.probB is not None and strategy.extra_rho(rho) is None:
        sigmoids = expansion.T @ np.column_stack([blocks.probA, blocks.probB])

    fields["base"], vectors = base, blocks.vectors.copy()
    base *= blocks.kernel.has_features  # a precomputed kernel's serial number is feature 0
    vectors.eliminate_zeros()
    if vectors.indices.min(initial=base) < base:
        raise ValueError(f"it uses feature 0, but counts features from {base}")
    functions = DecisionFunctions(
        coef=coef,
        rho=rho,
        sigmoids=sigmoids,
        vectors=csr(vectors.data, vectors.indices - base, vectors.indptr, vectors.shape[1] - base),
        vector_of=blocks.vector_of,
        slots_are_rows=False,
    )
    return Classifier(
        strategy=strategy,
        functions=functions,
        svm_type=blocks.svm_type,
        kernel=blocks.kernel,
        numbers=tuple(blocks.labels.tolist()),
        **fields,
    )


def stock_classifier(blocks: Blocks, name: str | None = None) -> Classifier:
    """Of a model that says nothing else. Naming pairwise means a multilabel ranker."""
    assert blocks.labels is not None
    count = blocks.classes - strategy_class(name or "pairwise").has_virtual
    if not count:
        raise ValueError(f"a {name} model has at least two classes")
    strategy = strategy_named(name or "pairwise", count, name != "pairwise")
    is_kernel = not blocks.kernel.has_features
    base = int(is_kernel or not blocks.vectors.data[blocks.vectors.indices == 0].any())
    return from_blocks(blocks, strategy, base, labels=tuple(blocks.labels[:count].tolist()))


def format_stock(blocks: Blocks) -> Iterator[str]:
    kernel = blocks.kernel
    numbers = blocks.rho, blocks.coef.data, *(getattr(blocks, name) for name in _PROBABILITY_FIELDS)
    if not all(each is None or np.isfinite(each).all() for each in numbers):
        raise ValueError("the model holds numbers that are not finite, so it could not be loaded")
    if np.abs(blocks.vectors.data).max(initial=0) > MAX_VALUE:
        raise ValueError(f"the model has features beyond {MAX_VALUE:g}, so it could not be loaded")
    yield f"svm_type {blocks.svm_type}"
    yield f"kernel_type {_KERNEL_WORDS[KERNELS.index(kernel.name)]}"
    header: dict[str, Any] = {f: [getattr(kernel, f)] for f in kernel.parameters}
    header |= {"nr_class": [blocks.classes], "total_sv": [len(blocks.vector_of)]}
    header |= {"rho": blocks.rho, "label": blocks.labels}
    header |= {name: getattr(blocks, name) for name in _PROBABILITY_FIELDS}
    header |= {"nr_sv": blocks.sizes}
    for key, values in header.items():
        if values is not None:
            line = " ".join([key, *format_numbers(np.asarray(values).tolist())])
            if len(line) >= MAX_LINE_LENGTH:
                raise ValueError(f"{blocks.classes:,} classes are too many for a file; pickle it")
            yield line
    yield "SV"
    vectors = format_vectors(blocks.vectors)
    for part in slices(len(blocks.vector_of), max(1, _CHUNK // blocks.classes)):
        coef = sparse.coo_array(blocks.coef[part])
        cells = np.empty((coef.shape[0], blocks.classes), dtype=object)
        cells.fill("0")
        cells[coef.row, coef.col] = np.array(format_numbers(coef.data.tolist()), dtype=object)
        cells[:, -1] = np.array([vectors[at] for at in blocks.vector_of[part]], dtype=object)
        yield from map(" ".join, cells.tolist())


def parse_stock(lines: Lines, java_rho: bool) -> Blocks:
    """Read up to the last support vector. `java_rho` admits NaN and Infinity for empty pairs."""
    header = _Header(lines)
    svm_type = header.word("svm_type", SVM_TYPES)
    name = KERNELS[_KERNEL_WORDS.index(header.word("kernel_type", _KERNEL_WORDS))]
    settings: dict[str, Any] = {
        key: header.count(key) if key == "degree" else float(header.numbers(key, 1)[0])
        for key in kernel_named(name).parameters
    }
    if settings.get("gamma", 0) < 0:
        raise ValueError("gamma is negative")
    is_classifier = svm_type in CLASSIFIER_TYPES
    classes = header.count("nr_class", *((1, MAX_LABELS + 1) if is_classifier else (2, 2)))
    pairs, total = classes * (classes - 1) // 2, header.count("total_sv")
    rho = header.rho(pairs, java_rho)
    optional = {
        key: header.numbers(key, 10 if key == "prob_density_marks" else pairs)
        for key in _PROBABILITY_FIELDS
        if key in header.fields
    }
    if is_classifier:
        optional["labels"] = header.integers("label", classes, -MAX_INDEX - 1)
        optional["sizes"] = sizes = header.integers("nr_sv", classes)
        if len(set(optional["labels"])) < classes:
            raise ValueError("a label stands twice in the label line")
        if sizes.sum() != total:
            raise ValueError(f"nr_sv adds up to {sizes.sum()}, but total_sv is {total}")
        if ("probA" in optional) != ("probB" in optional):
            raise ValueError("it has only one of probA and probB")
    coef, vectors, vector_of = _support_vectors(lines, total, classes - 1)
    kernel = kernel_named(name, **settings)
    kernel.check_saved(vectors)
    return Blocks(
        svm_type=svm_type,
        kernel=kernel,
        rho=rho,
        coef=coef,
        vectors=vectors,
        vector_of=vector_of,
        **optional,
    )


class _Header:
    def __init__(self, lines: Lines) -> None:
        self.fields: dict[str, tuple[int, str]] = {}
        for number, line in lines:
            key, text = (*line.split(None, 1), "", "")[:2]
            if key == "SV" and not text and line.endswith("\n"):
                return
            if key and key not in _KEYS and not self.fields:
                raise LineError(number, f"this is no LibSVM model: it starts with {quoted(key)}")
            if key in self.fields or (key and key not in _KEYS):
                raise LineError(number, f"{quoted(key)} does not belong here in a LibSVM model")
            self.fields |= {key: (number, text.strip())} if key else {}
        raise ValueError("it is cut short, or no LibSVM model: there is no SV line")

    def _field(self, key: str) -> tuple[int, str]:
        if key not in self.fields:
            raise ValueError(f"the {key} line is missing")
        return self.fields[key]

    def word(self, key: str, choices: Any) -> str:
        line, text = self._field(key)
        if text not in choices:
            raise LineError(line, f"unknown {key} {quoted(text)}")
        return text

    def numbers(self, key: str, count: int) -> Array:
        line, text = self._field(key)
        values = parse_numbers(text)
        if values is None or len(values) != count:
            raise LineError(line, f"{key} must hold {count} finite number(s)")
        return values

    def integers(self, key: str, count: int, low: int = 0, high: int = MAX_INDEX) -> Array:
        values = self.numbers(key, count)
        if (values % 1).any() or values.min() < low or values.max() > high:
            raise LineError(self.fields[key][0], f"{key} must be whole, from {low:,} to {high:,}")
        return values.astype(np.int64)

    def count(self, key: str, low: int = 0, high: int = MAX_INDEX) -> int:
        return int(self.integers(key, 1, low, high)[0])

    def rho(self, pairs: int, java_rho: bool) -> Array:
        line, text = self._field("rho")
        if "n" in text.lower() and _NOT_FINITE.search(text):
            if not java_rho:
                cause = "rho is not finite; for a model of the Java original, name its strategy"
                raise LineError(line, cause)
            finite = _NOT_FINITE.sub(lambda m: "0" if m[2].lower() == "nan" else m[1] + "1", text)
            self.fields["rho"] = line, finite
        return self.numbers("rho", pairs)


def _support_vectors(lines: Lines, total: int, width: int) -> tuple[Sparse, Sparse, Array]:
    reader, distinct = VectorReader(), dict[str, int]()
    pieces, vector_of = [sparse.csr_array((0, width))], list[int]()
    while len(vector_of) < total:
        chunk = list(islice(lines, min(total - len(vector_of), max(1, _CHUNK // (width + 1)))))
        if not chunk or not chunk[-1][1].endswith("\n"):
            raise ValueError(f"it is cut short: total_sv is {total}, but the file ends before that")
        heads = []
        for number, line in chunk:
            words = line.split(None, width)
            vector = words.pop().rstrip() if len(words) > width else ""
            if len(words) < width:
                raise LineError(number, f"expected a support vector with {width} coefficient(s)")
            heads.append(" ".join(words))
            if vector not in distinct:
                distinct[vector] = len(distinct)
                reader.add(vector, number)
            vector_of.append(distinct[vector])
        values = parse_numbers(" ".join(heads))
        if values is None:
            bad = next(at for at, head in enumerate(heads) if parse_numbers(head) is None)
            raise LineError(chunk[bad][0], f"expected {width} finite coefficient(s) first")
        pieces.append(sparse.csr_array(values.reshape(len(chunk), width)))
    coef = sparse.vstack(pieces, format="csr")
    return coef, reader.matrix(), np.array(vector_of, dtype=np.int32)
