"""Reads and writes LibSVM's own model file. Its C reader trusts a file, but ours checks it."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np
from scipy import sparse

from ..._utils.arrays import Array, Sparse, format_numbers, slices
from ..._utils.files import LineError, Lines, quoted
from ..._utils.limits import MAX_INDEX, MAX_LABELS, MAX_LINE_LENGTH, MAX_VALUE
from ..._utils.names import CLASSIFIER_TYPES, KERNELS, SVM_TYPES
from ..._utils.vector_text import VectorReader, format_vectors, parse_numbers
from ..kernels.functions import kernel_named
from ..merger import StockLayout

_KERNEL_WORDS = ("linear", "polynomial", *KERNELS[2:])
_PROBABILITY_FIELDS = ("probA", "probB", "prob_density_marks")
_KEYS = {"svm_type", "kernel_type", "nr_class", "total_sv", "rho", "label", "nr_sv"}
_KEYS |= {"degree", "gamma", "coef0", *_PROBABILITY_FIELDS}
_NOT_FINITE = re.compile(r"(?<!\S)([-+]?)(nan|inf|infinity)(?!\S)", re.IGNORECASE)
_CHUNK = 2**18  # coefficients handled at once


def format_stock(stock: StockLayout) -> Iterator[str]:
    kernel = stock.kernel
    numbers = stock.rho, stock.coef.data, *(getattr(stock, name) for name in _PROBABILITY_FIELDS)
    if not all(each is None or np.isfinite(each).all() for each in numbers):
        raise ValueError("the model holds numbers that are not finite, so it could not be loaded")
    if np.abs(stock.vectors.data).max(initial=0) > MAX_VALUE:
        raise ValueError(f"the model has features beyond {MAX_VALUE:g}, so it could not be loaded")
    yield f"svm_type {stock.svm_type}"
    yield f"kernel_type {_KERNEL_WORDS[KERNELS.index(kernel.name)]}"
    header: dict[str, Any] = {f: [getattr(kernel, f)] for f in kernel.parameters}
    header |= {"nr_class": [stock.classes], "total_sv": [len(stock.vector_of)]}
    header |= {"rho": stock.rho, "label": stock.labels}
    header |= {name: getattr(stock, name) for name in _PROBABILITY_FIELDS}
    header |= {"nr_sv": stock.sizes}
    for key, values in header.items():
        if values is not None:
            line = " ".join([key, *format_numbers(np.asarray(values).tolist())])
            if len(line) >= MAX_LINE_LENGTH:
                raise ValueError(f"{stock.classes:,} classes are too many for a file; pickle it")
            yield line
    yield "SV"
    vectors = format_vectors(stock.vectors)
    for part in slices(len(stock.vector_of), max(1, _CHUNK // stock.classes)):
        coef = sparse.coo_array(stock.coef[part])
        cells = np.empty((coef.shape[0], stock.classes), dtype=object)
        cells.fill("0")
        cells[coef.row, coef.col] = np.array(format_numbers(coef.data.tolist()), dtype=object)
        cells[:, -1] = np.array([vectors[at] for at in stock.vector_of[part]], dtype=object)
        yield from map(" ".join, cells.tolist())


def parse_stock(lines: Lines, java_rho: bool) -> StockLayout:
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
    return StockLayout(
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
            if key:
                self.fields[key] = number, text.strip()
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
