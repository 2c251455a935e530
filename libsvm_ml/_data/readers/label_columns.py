"""The labels in a sheet's columns. Each function gives Y, masked where unknown, and its labels."""

from __future__ import annotations

import re
import shlex
from collections.abc import Iterable, Sequence
from itertools import chain
from typing import Any

import numpy as np

from ..._utils.arrays import Array
from ..._utils.limits import Label, Labels, check_label_count
from ..cells.sheet import Sheet
from ..cells.spellings import (
    BLANKS,
    GAPS,
    commonest_spellings,
    number_with_any_mark,
    plain_number,
    spelling_among,
)
from ..labels import from_collections, looks_like_matrix, refuse_measurement, with_unknown
from ..request import Request

_TICKS = {"x", "✓", "✔", "☑", "checked"}
_LETTERS = {"t": 1, "y": 1, "f": 0, "n": 0}
_WHOLE = re.compile(r"[-+]?(0|[1-9][0-9]{0,8})(\.0*)?")


def flag_labels(sheet: Sheet, names: Sequence[str], blank_is_no: bool) -> tuple[Array, Labels]:
    """A 0/1 column for each label. One that the sheet lacks is unknown."""
    check_label_count(len(names))
    Y, present = np.full((len(sheet), len(names)), np.nan, dtype=np.float32), set(sheet.names)
    for at, name in enumerate(names):
        if name in present:
            Y[:, at] = flags_in(sheet, name)
    absent = 0 if (Y == 0).any() else -1
    wrong = (Y != 1) & (Y != absent) & ~np.isnan(Y)
    for at in np.flatnonzero(wrong.any(axis=0)).tolist():
        raise sheet.fault(names[at], wrong[:, at], "is no label, which must be 0 or 1")
    for at, name in enumerate(names):
        if blank_is_no and name in present:
            Y[sheet.blanks(name), at] = absent
    return with_unknown(Y == 1, np.isnan(Y)), tuple(names)


def flags_in(sheet: Sheet, name: str) -> Array:
    """NaN for a gap, and infinite for a word that is no flag."""
    cells = sheet.distinct(name)
    spelled = {value.lower() for value in cells.values}
    # An x is a tick, unless it is one letter among others.
    special = _LETTERS | dict.fromkeys(() if spelled & _LETTERS.keys() else _TICKS, 1)
    numbers = (
        np.nan if value in GAPS else special.get(value.lower(), number_with_any_mark(value))
        for value in cells.values
    )
    return cells.by_row(np.inf if number is None else number for number in numbers)


def class_labels(sheet: Sheet, name: str, request: Request) -> tuple[Array, Labels]:
    """Where the user declared it categorical, each cell names a class as it stands."""
    known, is_declared = request.known_labels, request.declared.get(name) == "categorical"
    if sheet.is_nested(name) and not is_declared:
        raise ValueError(f"column {name!r} holds no classes; if it holds lists, name it with tags=")
    cells, gaps = sheet.distinct(name), set(BLANKS if is_declared else GAPS).difference(known)
    counts = {text: count for text, count in cells.counts().items() if text not in gaps}
    numbers, advice = (
        list(map(number_with_any_mark, counts)),
        f"add --categorical {shlex.quote(name)}",
    )
    if not (is_declared or known or None in numbers):
        for text in (text for text, n in zip(counts, numbers, strict=True) if (n or 0) % 1):
            raise sheet.fault(name, text, f"is a fractional class; if these are codes, {advice}")
    spelling = {} if is_declared or request.is_literal else commonest_spellings(counts)
    spelling = {text: text if text in known else spelling.get(text, text) for text in counts}
    label_of = _labels_of(spelling.values(), request)
    Y, labels = from_collections(
        [[label_of[spelling[v]]] if v in counts else () for v in cells.values]
    )
    Y = with_unknown(
        Y[cells.codes], cells.by_row((v not in counts for v in cells.values), bool)[:, None]
    )
    if not (is_declared or known):
        refuse_measurement(Y, labels, advice)
    return Y, labels


def tag_labels(rows: list[list[str] | None], request: Request) -> tuple[Array, Labels]:
    label_of = _labels_of((tag for row in rows for tag in row or ()), request)
    Y, labels = from_collections(
        [[label_of[tag] for tag in row or ()] for row in rows],
        () if label_of else request.known_labels,
    )
    return with_unknown(Y, np.array([row is None for row in rows])[:, None]), labels


def flag_rows(rows: list[list[str] | None]) -> list[Any] | None:
    """The rows as numbers, if they are those of a label matrix."""
    if len({len(row) for row in rows if row is not None}) != 1:
        return None
    numbers = [None if row is None else list(map(plain_number, row)) for row in rows]
    listed = [row for row in numbers if row is not None]
    return numbers if looks_like_matrix(listed) and None not in chain(*listed) else None


def _labels_of(all_texts: Iterable[str], request: Request) -> dict[str, Label]:
    """Integers if all are plainly so. Beside known labels, in the spelling of those."""
    texts, known = sorted(set(all_texts)), request.known_labels
    if known and isinstance(known[0], str):
        spelled = spelling_among(list(map(str, known)), request.is_literal)
        # A leading zero makes it a code, and no number.
        return {text: text if re.match("0[0-9]", text) else spelled(text) for text in texts}
    values: list[Any] = list(map(plain_number, texts))
    are_whole = all(map(_WHOLE.fullmatch, texts)) and len(set(values)) == len(texts)
    if are_whole or (known and all(value is not None and value % 1 == 0 for value in values)):
        return dict(zip(texts, map(int, values), strict=True))
    return dict(zip(texts, texts, strict=True))
