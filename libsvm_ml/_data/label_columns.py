"""The labels in a sheet's columns. Each function gives Y, masked where unknown, and its labels."""

from __future__ import annotations

import re
import shlex
from collections.abc import Sequence
from itertools import chain, compress
from typing import Any

import numpy as np

from .._core.utils.arrays import Array
from .._core.utils.options import Label, Labels, check_label_count
from .columns import Others, Sheet, as_words, blanks_in, warn_of_look_alikes
from .labels import (
    from_classes,
    from_collections,
    looks_like_matrix,
    refuse_measurement,
    with_unknown,
)

_TICKS = {"x", "✓", "✔", "☑", "checked"}
_LETTERS = {"t": 1, "y": 1, "f": 0, "n": 0}
_NO_CLASS = ("NA", "NaN", "nan", "N/A", "#N/A")
_WHOLE = re.compile(r"[-+]?(0|[1-9][0-9]{0,8})(\.0*)?")


def flag_labels(sheet: Sheet, names: Sequence[str], blank_is_no: bool) -> tuple[Array, Labels]:
    """A 0/1 column for each label. One that the sheet lacks is unknown."""
    check_label_count(len(names))
    Y = np.full((len(sheet), len(names)), np.nan, dtype=np.float32)
    for at, name in enumerate(names):
        if name in sheet.columns:
            Y[:, at] = flags_in(sheet, name)
    absent = 0 if (Y == 0).any() else -1
    for row, at in np.argwhere((Y != 1) & (Y != absent) & ~np.isnan(Y)):
        cell = as_words(sheet.columns[names[at]]).cells()[row]
        raise ValueError(f"{sheet.place(names[at], row)}: a label must be 0 or 1, not {cell!r}")
    for at, name in enumerate(names):
        if blank_is_no and name in sheet.columns:
            Y[blanks_in(sheet.columns[name]), at] = absent
    return with_unknown(Y == 1, np.isnan(Y)), tuple(names)


def flags_in(sheet: Sheet, name: str) -> Array:
    """NaN for a gap, and infinite for a word that is no flag."""
    column = sheet.columns[name]
    if isinstance(column, np.ndarray):
        return column
    words = as_words(column)
    spelled = {value.lower() for value in words.values}
    # An x is a tick, unless it is one letter among others.
    special = _LETTERS | dict.fromkeys(() if spelled & _LETTERS.keys() else _TICKS, 1)
    numbers = [special.get(value.lower(), sheet.number(value)) for value in words.values]
    return np.asarray(
        np.array([np.inf if n is None else n for n in [*numbers, np.nan]])[words.codes]
    )


def class_labels(sheet: Sheet, name: str, known: Labels, is_declared: bool) -> tuple[Array, Labels]:
    """Where the user declared it categorical, any cell that is not empty names a class."""
    column = sheet.columns[name]
    if isinstance(column, Others) and not is_declared:
        raise ValueError(f"column {name!r} holds no classes; if it holds lists, name it with tags=")
    words = as_words(column)
    warn_of_look_alikes(name, words.values)
    texts = [v for v in words.values if is_declared or v in known or v not in _NO_CLASS]
    numbers = [sheet.number(text) for text in texts]
    if not (is_declared or known or None in numbers):
        for text in compress(texts, np.array(numbers) % 1 > 0):
            raise ValueError(
                f"{sheet.place(name, np.argmax(words.cells() == text))}: the class {text} is "
                f"fractional; if these are codes, add --categorical {shlex.quote(name)}"
            )
    label_of = _labels_of(texts, known)
    Y, labels = from_classes(list(map(label_of.get, words.cells())))
    if not (is_declared or known):
        refuse_measurement(Y, labels, f"add --categorical {shlex.quote(name)}")
    return Y, labels


def tag_labels(rows: list[list[str] | None], name: str, known: Labels) -> tuple[Array, Labels]:
    texts = sorted({tag for row in rows for tag in row or ()})
    warn_of_look_alikes(name, texts)
    label_of = _labels_of(texts, known)
    Y, labels = from_collections(
        [[label_of[tag] for tag in row or ()] for row in rows], () if texts else known
    )
    return with_unknown(Y, np.array([row is None for row in rows])[:, None]), labels


def flag_rows(rows: list[list[str] | None], sheet: Sheet) -> list[Any] | None:
    """The rows as numbers, if they are those of a label matrix."""
    numbers = [None if row is None else list(map(sheet.number, row)) for row in rows]
    listed = [row for row in numbers if row is not None]
    return numbers if looks_like_matrix(listed) and None not in chain(*listed) else None


def _labels_of(texts: list[str], known: Labels) -> dict[str, Label]:
    """Integers if all are plainly so. Beside `known` labels, in the spelling of those."""

    def value(text: str) -> float | str:
        is_plain = re.fullmatch(r"[-+]?(0|[1-9][0-9]{0,8})(\.[0-9]*)?", text)
        return float(text) if is_plain else {"true": 1.0, "false": 0.0}.get(text.lower(), text)

    if known and isinstance(known[0], str):
        spelling = {value(str(label)): label for label in known}
        return {text: text if text in known else spelling.get(value(text), text) for text in texts}
    values = [float(text) if known and text.isdecimal() else value(text) for text in texts]
    are_whole = all(map(_WHOLE.fullmatch, texts)) and len(set(values)) == len(texts)
    if are_whole or (known and all(isinstance(v, float) and v % 1 == 0 for v in values)):
        return dict(zip(texts, map(int, values), strict=True))
    return dict(zip(texts, texts, strict=True))
