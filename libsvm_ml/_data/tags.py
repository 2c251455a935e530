"""Cells with several names or numbers, as pandas, NumPy, JSON, PostgreSQL and others write them."""

from __future__ import annotations

import ast
import json
import re
from collections.abc import Mapping
from contextlib import suppress
from itertools import islice
from typing import Any

import numpy as np

from .._core.utils.arrays import Array
from .._core.utils.numbers import NUMBER
from .._core.utils.options import MAX_VALUE, as_list, is_missing, is_real
from .columns import GAPS, Others, Sheet, Words, as_text, as_words
from .labels import is_collection

# Round brackets also stand around plain names, as in "(none)".
LIST_SPELLING = re.compile(r"(?s)\[.*\]|\{.*\}|\((.*,.*)?\)|set\(\)")
_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_ITEM = re.compile(rf"""(?s)[\s,]*(?:({_QUOTED})|([^,\[\]{{}}'"\s][^,\[\]{{}}"]*)|$)""")
_NUMPY_SCALAR = re.compile(rf"\bnp\.\w+\(({_QUOTED}|[^()]*)\)")
_NULLS = ("None", "null", "NULL", "nan", "NaN", "<NA>")


def tag_rows(sheet: Sheet, name: str, separator: str) -> list[list[str] | None]:
    """An empty cell has none. A question mark, or a null among lists, gives None."""
    column = sheet.columns[name]
    if isinstance(column, Others):
        cells, codes = column.cells, np.arange(len(column))
    else:
        words = as_words(column)
        cells = [*words.values, None, ""]
        codes = words.codes if words.unknown is None else words.codes - words.unknown
    # As in "[bug];[ui]", where brackets are part of the names.
    are_plain = any(isinstance(cell, str) and f"]{separator}[" in cell for cell in cells)
    lists: list[list[str] | None] = []
    for at, cell in enumerate(cells):
        try:
            lists.append(None if is_missing(cell) else _tags(cell, separator, are_plain))
        except (ValueError, SyntaxError, RecursionError):
            place = sheet.place(name, np.argmax(codes == at))
            raise ValueError(f"{place}: {cell!r:.60} is no list of names") from None
    return [lists[at] for at in codes]


def _tags(cell: Any, separator: str, is_plain: bool) -> list[str]:
    if isinstance(cell, str):
        is_list = not is_plain and LIST_SPELLING.fullmatch(cell := cell.strip())
        cell = _parsed(cell, separator) if is_list else cell.split(separator)
    if isinstance(cell, Mapping) and len(cell) == 1:  # as in {"choices": [...]}
        (cell,) = cell.values()
    items = [cell] if is_real(cell) else as_list(cell) if is_collection(cell) else [{}]
    if any(is_collection(item) or isinstance(item, Mapping) for item in items):
        raise ValueError
    return [text for item in items if not is_missing(item) and (text := as_text(item))]


def _parsed(text: str, separator: str) -> Any:
    with suppress(ValueError):
        return json.loads(text, parse_float=str) if text[0] == "[" else json.loads(text) or []
    inside = "" if text == "set()" else _NUMPY_SCALAR.sub(r"\1", text[1:-1])
    if nested := re.fullmatch(rf"(?s)(?:{_QUOTED}): *(\[.*\])", inside):
        return _parsed(nested[1], separator)
    if text[0] == "{" and re.search(r"^\w+: ", inside):  # a mapping with bare keys
        raise ValueError
    items, start = [], 0
    while start < len(inside):
        if not (item := _ITEM.match(inside, start)) or (item[2] or "").startswith(":"):
            raise ValueError
        words = (item[2] or "").split()
        if item[1]:
            items.append(ast.literal_eval(item[1].replace("\n", r"\n")))
        elif all(word in _NULLS or re.fullmatch(f"{NUMBER}|True|False", word) for word in words):
            items += [word for word in words if word not in _NULLS]
        else:
            items += item[2].split(separator)
        start = item.end()
    return items


def separator_in(sheet: Sheet, name: str, given: str) -> str:
    """For a multivalued column: the given one or, if no cell has it, a usual one that some have."""
    cells = [
        cell for cell in as_words(sheet.columns[name]).values if not LIST_SPELLING.fullmatch(cell)
    ]
    return next((each for each in (given, *";|,") if any(each in cell for cell in cells)), given)


def holds_vectors(column: Others | Words) -> bool:
    """By its first cells. Whole numbers in lists of several lengths are rather categories."""
    cells = column.cells if isinstance(column, Others) else column.values
    filled = (cell for cell in cells if not _is_gap(cell))
    try:
        vectors = list(map(_vector, islice(filled, 50)))
    except (ValueError, TypeError):
        return False
    return len(set(map(len, vectors))) == 1 or any(np.modf(each)[0].any() for each in vectors)


def vector_rows(sheet: Sheet, name: str, length: int) -> tuple[Array, Array]:
    """A matrix of the column's vectors, and each row's position in it, or NaN for a gap."""
    column = sheet.columns[name]
    cells = column.cells if isinstance(column, Others) else as_words(column).cells()
    vectors, positions = list[Array](), np.full(len(cells), np.nan)
    for row, cell in enumerate(cells):
        if _is_gap(cell):
            continue
        with suppress(ValueError, TypeError):
            vector = _vector(cell)
            if len(vector) == (length := length or len(vector)) and abs(vector).max() <= MAX_VALUE:
                positions[row] = len(vectors)
                vectors.append(vector)
                continue
        raise ValueError(
            f"{sheet.place(name, row)}: {cell!r:.60} is no list of {length} finite numbers"
        )
    return np.reshape(vectors, (len(vectors), length)), positions


def _is_gap(cell: Any) -> bool:
    return is_missing(cell) or (isinstance(cell, str) and cell.lower() in GAPS)


def _vector(cell: Any) -> Array:
    if isinstance(cell, str) and LIST_SPELLING.fullmatch(cell):
        cell = _NUMPY_SCALAR.sub(r"\1", cell[1:-1]).replace(",", " ").split()
    elif not is_collection(cell) or isinstance(next(iter(cell), ""), str):
        raise ValueError
    if (vector := np.array(cell, dtype=np.float64)).ndim != 1 or not len(vector):
        raise ValueError
    return vector
