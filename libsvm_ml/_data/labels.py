"""Turns labels, as users pass them, into a boolean matrix and the label of each column."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Mapping, Sequence, Sized
from itertools import chain, compress
from typing import Any

import numpy as np
from scipy import sparse

from .._utils.arrays import Array
from .._utils.checks import warn
from .._utils.containers import as_list, column_names, is_collection, is_missing, is_real
from .._utils.findings import report
from .._utils.limits import MAX_LABEL_NUMBER, Label, Labels, check_label_count
from .cells.spellings import SEPARATORS_OF_TAGS, split_tags
from .findings import UnknownLabels

_FEW_CLASSES = 30  # so many may be numbers with a row each
_FEW_ROWS = 10  # say nothing about their labels


def as_indicator(y: Any) -> tuple[Array, Labels | None]:
    """Give labels as a matrix of rows by labels, masked where unknown.

    A matrix without column names has no names of labels.
    """
    if sparse.issparse(y):
        check_label_count(y.shape[-1] if y.ndim == 2 else 0)
        y = y.toarray()
    if isinstance(y, str | bytes | Mapping | set) or not isinstance(y, Iterable | Sized):
        raise ValueError("y must hold a label, or a collection of labels, for each row")
    names = column_names(y)
    if names is not None or getattr(y, "ndim", 1) != 1:
        matrix = _with_gaps_masked(y)
        if matrix.ndim != 2 or matrix.shape[1] != 1 or _is_among(matrix, (0, 1)):
            return _matrix(matrix), None if names is None else distinct_labels(names)
        y = np.ma.ravel(matrix)
    rows = as_list(y)
    listed = [row for row in rows if not is_missing(row)]
    if looks_like_matrix(listed):
        gap = [None] * len(listed[0])
        cells = [gap if is_missing(row) else as_list(row) for row in rows]
        return _matrix(_with_gaps_masked(np.array(cells))), None
    if not any(map(is_collection, listed)):
        return from_classes(rows)
    unknown = np.array(list(map(is_missing, rows)))
    lists = list(map(_labels_in, rows))
    repeating = next((row for row in lists if any(row.count(each) > 1 for each in row)), None)
    if repeating and len({len(row) if is_collection(row) else 1 for row in listed}) == 1:
        raise ValueError(
            f"a row of y is {repeating}, but no set repeats a label; if each column is a target "
            "with its own classes, train a model for each, and else pass sets"
        )
    Y, labels = from_collections(lists)
    return with_unknown(Y, unknown[:, None]), labels


def _labels_in(cell: Any) -> list[Any]:
    if is_collection(cell):
        return [each for each in as_list(cell) if not (isinstance(each, str) and not each)]
    return [] if is_missing(cell) else [cell]


def with_unknown(Y: Array, unknown: Array) -> Array:
    if not unknown.any():
        return Y
    return np.ma.array(Y & ~unknown, mask=np.broadcast_to(unknown, Y.shape).copy())


def known_part(Y: Array) -> tuple[Array, Array | None]:
    """Give Y with False where it is unknown, and a mask of the known cells unless all are known."""
    return np.ma.filled(Y, False), ~np.ma.getmaskarray(Y) if np.ma.is_masked(Y) else None


def warn_of_unknown(Y: Array, source: str = "y") -> None:
    unknown = np.ma.getmaskarray(Y)
    rows = int(np.count_nonzero(unknown.all(axis=1))) if np.ma.is_masked(Y) else 0
    other_cells = int(np.count_nonzero(unknown)) - rows * Y.shape[1]
    report(UnknownLabels(source, len(Y), rows, Y.shape[1], other_cells))


def from_collections(rows: Sequence[Any], first: Labels = ()) -> tuple[Array, Labels]:
    """Make columns for the labels in `first`, then for all others in sorted order."""
    flat = list(chain.from_iterable(rows))
    try:
        label_of = {value: as_label(value) for value in set(flat)}
    except TypeError:
        raise ValueError("labels must be integers or strings, not nested collections") from None
    seen = set(label_of.values())
    if len({type(label) for label in seen}) > 1:
        raise ValueError("labels must be all integers or all strings")
    labels = (*first, *sorted(seen.difference(first)))
    check_label_count(len(labels))
    column = {label: at for at, label in enumerate(labels)}
    Y = np.zeros((len(rows), len(labels)), dtype=bool)
    column_of = {value: column[label] for value, label in label_of.items()}
    row_of = np.repeat(np.arange(len(rows)), np.fromiter(map(len, rows), int))
    Y[row_of, np.fromiter(map(column_of.__getitem__, flat), int)] = True
    return Y, labels


def as_label(value: Any) -> Label:
    if isinstance(value, str):
        return str(value)
    if not is_real(value) or value % 1 != 0:
        raise ValueError(f"label {value!r} is fractional or no number; use integers or strings")
    if abs(int(value)) > MAX_LABEL_NUMBER:
        raise ValueError(f"label {value!r} is beyond LibSVM's {MAX_LABEL_NUMBER:,}; renumber it")
    return int(value)


def rearranged(Y: Array, labels: Labels, first: Labels) -> tuple[Array, Labels]:
    """Give y with the columns of `first`, followed by those of any other label that occurs."""
    if labels == first:
        return Y, labels
    known = set(first)
    others = [labels[at] for at in np.flatnonzero(np.ma.filled(Y, False).any(axis=0))]
    wanted = (*first, *(label for label in others if label not in known))
    column = {label: at for at, label in enumerate(labels)}
    columns, unknown = [column.get(label, -1) for label in wanted], np.ma.getmaskarray(Y)
    padded = np.hstack([np.ma.filled(Y, False), np.zeros((len(Y), 1), dtype=bool)])
    # A row that knows none of its labels says nothing of any other.
    unknown = np.column_stack([unknown, unknown.all(axis=1) & bool(labels)])
    return with_unknown(padded[:, columns], unknown[:, columns]), wanted


def label_lists(Y: Array, labels: Labels) -> list[list[Label]]:
    lists: list[list[Label]] = [[] for _ in range(len(Y))]
    rows, columns = Y.nonzero()
    for row, column in zip(rows.tolist(), columns.tolist(), strict=True):
        lists[row].append(labels[column])
    return lists


def is_single_label(Y: Array, known: Array | None = None) -> bool:
    """Tell whether each row has one label, or is wholly unknown."""
    has_one = Y.sum(axis=1) == 1
    if known is None:
        return bool(has_one.all())
    return bool(((has_one & known.all(axis=1)) | ~known.any(axis=1)).all())


def looks_like_matrix(rows: Sequence[Any]) -> bool:
    """Tell whether lists are the rows of a matrix, which hold equally many flags."""
    if not all(is_collection(row) and not isinstance(row, set | frozenset | range) for row in rows):
        return False
    if len({len(row) for row in rows}) != 1 or len(rows[0]) < 2:
        return False
    cells = (value for row in rows for value in as_list(row))
    return all(is_missing(value) or (np.isscalar(value) and value in (-1, 0, 1)) for value in cells)


def from_classes(rows: list[Any]) -> tuple[Array, Labels]:
    unknown = np.array(list(map(is_missing, rows)), dtype=bool)
    Y, labels = from_collections(
        [() if gap else (row,) for row, gap in zip(rows, unknown, strict=True)]
    )
    return with_unknown(Y, unknown[:, None]), labels


def warn_of_senseless(
    Y: Array, labels: Labels, advice: str, separators: Iterable[str] = SEPARATORS_OF_TAGS
) -> None:
    """Warn of labels that were most likely misread. `advice` says how to give tags."""
    (Y, known), names = known_part(Y), [label for label in labels if isinstance(label, str)]
    counts, rows = Y.sum(axis=0), len(Y) if known is None else known.sum(axis=0)
    for separator in separators:
        if example := _joined_example(names, separator):
            return warn(
                f"{example!r} is taken for one label; if {separator!r} separates tags, {advice}"
            )
    if example := next((name for name in names if re.search(r"^[\[{]|['\"][\]}]$", name)), None):
        warn(f"{example!r} is taken for one label, brackets and all; if it is a list, {advice}")
    elif np.count_nonzero(counts) > max(_FEW_ROWS, len(Y) / 2) and np.median(counts) <= 1:
        warn(f"{len(labels):,} labels in {len(Y):,} rows: are they ids, text or a quantity?")
    elif always := list(compress(labels, (counts == rows) & (counts >= _FEW_ROWS))):
        cause = (
            "is it a label at all?"
            if known is None
            else "if a gap means no, write 0 or give blank_is_no"
        )
        warn(f"every row that knows the label {always[0]!r} has it; {cause}")


def refuse_measurement(Y: Array, labels: Labels, advice: str) -> None:
    Y, known = known_part(Y)
    counts = Y.sum(axis=0)
    is_spread = len(labels) > _FEW_CLASSES and np.median(counts) <= 1 and is_single_label(Y, known)
    if is_spread and all(re.fullmatch(r"[-+0-9.,]+", str(label)) for label in labels):
        raise ValueError(
            f"the classes are {len(labels):,} numbers, and most have one row, so they seem to be "
            f"a measurement, which a classifier cannot learn; if they are codes, {advice}"
        )


def _joined_example(names: Collection[str], separator: str) -> str | None:
    """Find a name that seems to be several, with this separator between them."""
    split = {name: set(filter(None, map(str.strip, split_tags(name, separator)))) for name in names}
    joined = [name for name in names if len(split[name]) > 1]
    # The others are also common within one name, so there the parts must recur.
    parts_recur = len(set[str]().union(*split.values())) < len(names)
    return joined[0] if joined and (separator in (";", "|", "\n", "><") or parts_recur) else None


def _with_gaps_masked(y: Any) -> Any:
    if column_names(y) is not None and not hasattr(y, "iloc"):  # whose nulls NumPy cannot take
        y = np.array([as_list(y[name]) for name in column_names(y) or ()], dtype=object).T
    y = np.ma.asarray(np.asarray(y) if isinstance(y, np.matrix) else y)
    if y.dtype.kind not in "fO":
        return y
    gaps = np.isnan(y.data) if y.dtype.kind == "f" else np.vectorize(is_missing, [bool])(y.data)
    return np.ma.array(np.where(gaps, 1, y.data), mask=gaps | np.ma.getmaskarray(y))


def _is_among(y: Array, values: tuple[int, int]) -> bool:
    cells = np.ma.filled(y, 1)
    return bool(((cells == values[0]) | (cells == values[1])).all())


def _matrix(y: Array) -> Array:
    if y.ndim != 2 or not (_is_among(y, (0, 1)) or _is_among(y, (-1, 1))):
        raise ValueError(
            "a label matrix must be 2-D and hold only 0 and 1, or only -1 and 1; "
            "to list each row's labels instead, pass a list of sets"
        )
    check_label_count(y.shape[1])
    return with_unknown(np.array(np.ma.filled(y, 0) == 1, dtype=bool), np.ma.getmaskarray(y))


def distinct_labels(names: Iterable[Any]) -> Labels:
    labels = tuple(map(as_label, names))
    if len(set(labels)) < len(labels) or len({type(label) for label in labels}) > 1:
        raise ValueError("label columns need distinct names, all strings or all integers")
    return labels
