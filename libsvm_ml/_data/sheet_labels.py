"""The labels in a sheet's columns. Each function gives Y, masked where unknown, and its labels."""

from __future__ import annotations

import ast
import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from .._base import Array, as_list, check_label_count, is_missing
from .columns import Others, Sheet, as_text, as_words, warn_of_look_alikes
from .labels import (
    Labels,
    from_classes,
    from_collections,
    is_collection,
    warn_of_joined,
    with_unknown,
)


def flag_labels(sheet: Sheet, names: Sequence[str]) -> tuple[Array, Labels]:
    """A 0/1 column for each label. One that the sheet lacks is unknown."""
    check_label_count(len(names))
    Y = np.full((len(sheet), len(names)), np.nan, dtype=np.float32)
    for at, name in enumerate(names):
        if name in sheet.columns:
            Y[:, at] = _flags(sheet, name)
    absent = 0 if (Y == 0).any() else -1
    for row, at in np.argwhere((Y != 1) & (Y != absent) & ~np.isnan(Y)):
        cell = as_words(sheet.columns[names[at]]).cells()[row]
        raise ValueError(f"{sheet.place(names[at], row)}: a label must be 0 or 1, not {cell!r}")
    return with_unknown(Y == 1, np.isnan(Y)), tuple(names)


def is_binary(sheet: Sheet, name: str) -> bool:
    flags = _flags(sheet, name)
    return set(flags[~np.isnan(flags)].tolist()) <= {0, 1}


def class_labels(sheet: Sheet, name: str, known: Labels) -> tuple[Array, Labels]:
    column = sheet.columns[name]
    if isinstance(column, Others):
        raise ValueError(f"column {name!r} holds no classes; if it holds lists, name it with tags=")
    if isinstance(column, np.ndarray):
        for row in np.flatnonzero(np.nan_to_num(column) % 1):
            raise ValueError(f"{sheet.place(name, row)}: the class {column[row]} is fractional")
    words = as_words(column)
    warn_of_look_alikes(name, words.values)
    is_gap = [
        value in ("NA", "NaN", "nan", "N/A", "#N/A") and value not in known
        for value in words.values
    ]
    values = _like(known, [v for v, gap in zip(words.values, is_gap, strict=True) if not gap])
    classes = np.full(len(is_gap) + 1, None, dtype=object)
    classes[np.flatnonzero(np.logical_not(is_gap))] = values
    return from_classes(classes[words.codes].tolist(), f"name column {name!r} with tags= or --tags")


def tag_labels(sheet: Sheet, name: str, separator: str, known: Labels) -> tuple[Array, Labels]:
    """An empty cell has no tags. A question mark, or a null in place of a list, is unknown."""
    column, rows = sheet.columns[name], list[Any]()
    if isinstance(column, Others):
        for row, cell in enumerate(column.cells):
            if not (is_missing(cell) or is_collection(cell)):
                raise ValueError(f"{sheet.place(name, row)}: tags must be text or a list")
            rows.append(None if is_missing(cell) else [as_text(tag) for tag in as_list(cell)])
    else:
        words = as_words(column)
        tags = [_split(value, separator) for value in words.values]
        unknown = np.zeros(len(words), bool) if words.unknown is None else words.unknown
        rows = [
            None if gap else tags[at] if at >= 0 else []
            for at, gap in zip(words.codes, unknown, strict=True)
        ]
    texts = sorted({tag for row in rows for tag in row or ()})
    if not any(separator in text for text in getattr(column, "values", [separator])):
        warn_of_joined(texts, f"name it with tag_separator= or --tag-separator for {name!r}")
    warn_of_look_alikes(name, texts)
    label_of = dict(zip(texts, _like(known, texts), strict=True))
    Y, labels = from_collections([[label_of[tag] for tag in row or ()] for row in rows])
    return with_unknown(Y, np.array([row is None for row in rows])[:, None]), labels


def _split(text: str, separator: str) -> list[str]:
    """pandas writes a column of lists as Python prints them."""
    if text.startswith("[") and text.endswith("]"):
        with suppress(ValueError, SyntaxError):
            return [as_text(tag) for tag in ast.literal_eval(re.sub(r"' +'", "', '", text))]
    return [tag.strip() for tag in text.split(separator) if tag.strip()]


def _flags(sheet: Sheet, name: str) -> Array:
    """Infinite for a word that is no flag."""
    column = sheet.columns[name]
    if isinstance(column, np.ndarray):
        return column
    words, short = as_words(column), {"t": 1, "y": 1, "f": 0, "n": 0}
    numbers = [short.get(value.lower(), sheet.number(value)) for value in words.values]
    return np.asarray(
        np.array([np.inf if n is None else n for n in [*numbers, np.nan]])[words.codes]
    )


def _like(known: Labels, texts: list[str]) -> list[Any]:
    """Integers if they all are, unless the training data's labels are names."""
    are_whole = all(re.fullmatch(r"0|-?[1-9][0-9]{0,8}", text) for text in texts)
    return (
        list(map(int, texts)) if are_whole and not (known and isinstance(known[0], str)) else texts
    )
