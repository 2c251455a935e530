"""Reads cells with several names or numbers, as pandas, JSON, PostgreSQL and others write them."""

from __future__ import annotations

import ast
import json
import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from itertools import chain, islice
from typing import Any

import numpy as np
import pyarrow as pa

from ..._utils.arrays import Array
from ..._utils.containers import as_list, is_collection, is_missing, is_real
from ..._utils.limits import MAX_VALUE
from ..._utils.vector_text import NUMBER
from .sheet import Sheet
from .spellings import (
    BLANKS,
    FEATURE_GAPS,
    GAPS,
    NULLS,
    SEPARATORS_OF_TAGS,
    as_text,
    commonest_spellings,
    split_tags,
)

_SEPARATORS = ";|\n,"  # that make a column of features one of lists, unasked
_FEW_NAMES, _VERY_FEW_NAMES = 30, 10
_WORDS_IN_A_NAME = 3  # on average; the clauses of sentences have more
# Round brackets also stand around plain names, as in "(none)".
LIST_SPELLING = re.compile(r"(?s)\[.*\]|\{.*\}|\((.*,.*)?\)|set\(\)")
_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_ITEM = re.compile(rf"""(?s)[\s,]*(?:({_QUOTED})|([^,\[\]{{}}'"\s][^,\[\]{{}}"]*)|$)""")
_NUMPY_SCALAR = re.compile(rf"\bnp\.\w+\(({_QUOTED}|[^()]*)\)")


def tag_rows(
    sheet: Sheet,
    name: str,
    separator: str,
    known: Collection[Any],
    as_written: bool,
    are_features: bool = False,
) -> list[list[str] | None]:
    """List each row's tags. An empty cell has none, and any other gap gives None."""
    cells, codes = _cells(sheet, name)
    gap_words = FEATURE_GAPS if are_features else GAPS
    gaps = set(BLANKS if as_written else gap_words).difference(known)
    # As in "[bug];[ui]", where brackets are part of the names.
    are_plain = any(isinstance(cell, str) and f"]{separator}[" in cell for cell in cells)
    lists: list[list[str] | None] = []
    for at, cell in enumerate(cells):
        try:
            is_unknown = cell is None or (isinstance(cell, str) and cell and cell in gaps)
            lists.append(None if is_unknown else _tags(cell, separator, are_plain))
        except (ValueError, SyntaxError, RecursionError):
            raise sheet.fault(name, codes == at, "is no list of names", "ignore") from None
    counts = Counter(chain.from_iterable(lists[at] or () for at in codes))
    # A model spells its features itself, and all that it lacks count alike.
    is_spelled = as_written or (are_features and known)
    spelling = {} if is_spelled else commonest_spellings(counts, is_training=not known)
    spelling = {
        tag: tag if tag in known else spelling.get(tag, tag) for tag in counts.keys() - gaps
    }
    lists = [row and [spelling[tag] for tag in row if tag in spelling] for row in lists]
    return [lists[at] for at in codes]


def _cells(sheet: Sheet, name: str) -> tuple[Sequence[Any], Array]:
    """Give the column's lists or texts, and each row's position among them."""
    if sheet.is_nested(name):
        column = sheet.table[name]
        holds_numbers = pa.types.is_floating(getattr(column.type, "value_type", pa.null()))
        cells = list(column.to_numpy()) if holds_numbers else column.to_pylist()
        return cells, np.arange(len(sheet))
    return sheet.distinct(name)


def _tags(cell: Any, separator: str, is_plain: bool) -> list[str]:
    if isinstance(cell, str):
        is_list = not is_plain and LIST_SPELLING.fullmatch(cell := cell.strip())
        cell = _parsed(cell, separator) if is_list else split_tags(cell, separator)
    if isinstance(cell, Mapping):
        if all(flag is None or (is_real(flag) and flag in (0, 1)) for flag in cell.values()):
            cell = [tag for tag, flag in cell.items() if flag]
        elif len(cell) == 1:  # as in {"choices": [...]}
            (cell,) = cell.values()
    if not (is_real(cell) or is_collection(cell)):
        raise ValueError
    items = [cell] if is_real(cell) else as_list(cell)
    if any(is_collection(item) or isinstance(item, Mapping) for item in items):
        raise ValueError
    return [text for item in items if (text := as_text(item))]


def _parsed(text: str, separator: str) -> Any:
    with suppress(ValueError):
        return json.loads(text, parse_float=str) if text[0] == "[" else json.loads(text) or []
    with suppress(ValueError, SyntaxError, TypeError):
        if text[0] == "{" and isinstance(mapping := ast.literal_eval(text), dict):
            return mapping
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
        elif all(word in NULLS or re.fullmatch(f"{NUMBER}|True|False", word) for word in words):
            items += [word for word in words if word not in NULLS]
        else:
            items += split_tags(item[2], separator)
        start = item.end()
    return items


def separator_in(sheet: Sheet, name: str, first: str, known: Collection[Any]) -> str:
    """Choose the `first` or, if no cell has it, a usual one that is in no known name."""
    names = " ".join(map(str, known))
    candidates = [first, *(each for each in SEPARATORS_OF_TAGS if not _parts(names, each))]

    def occurring(part: Sheet) -> set[str]:
        cells = [] if part.is_nested(name) else part.distinct(name).values
        text = " ".join(cell for cell in cells if not LIST_SPELLING.fullmatch(cell))
        return {each for each in candidates if _parts(text, each)}

    found = occurring(sheet)
    if found and first not in found:
        found = found.union(*sheet.survey(("separators", name), occurring, found))
    return next((each for each in candidates if each in found), first)


def _parts(text: str, separator: str) -> bool:
    return separator in text and len(split_tags(text, separator)) > 1


def holds_lists(counts: Mapping[str, int]) -> bool:
    """Tell from the rows of each distinct cell whether some cells hold several names."""
    bracketed = sum(bool(LIST_SPELLING.fullmatch(value)) and value[0] != "(" for value in counts)
    if 2 * bracketed > len(counts):
        return True
    separator = next(
        (each for each in _SEPARATORS if any(_parts(cell, each) for cell in counts)), None
    )
    return separator is not None and _parts_are_names(counts, separator)


def _parts_are_names(counts: Mapping[str, int], separator: str) -> bool:
    """Tell whether the parts are names, which are few and recur.

    The clauses of sentences do not.
    """
    parts = Counter[str]()
    for cell, count in counts.items():
        for part in split_tags(cell, separator):
            parts[part.strip()] += count
    commonest = sum(count for _, count in parts.most_common(_FEW_NAMES))
    are_few = commonest >= 0.9 * parts.total() and _can_lead(counts, separator, parts)
    words = sum(len(part.split()) * count for part, count in parts.items())
    if not are_few and words > _WORDS_IN_A_NAME * parts.total():
        return False
    if len(parts) < len(counts):
        return True
    # A comma is common within one name too, but these two seldom are.
    is_usual = separator in ";|" and 10 * sum(separator in cell for cell in counts) >= len(counts)
    are_short = words <= _WORDS_IN_A_NAME * parts.total()
    most_names = max(_VERY_FEW_NAMES if are_short else 0, sum(counts.values()) / 2)
    return is_usual and len(parts) <= most_names


def _can_lead(counts: Mapping[str, int], separator: str, parts: Counter[str]) -> bool:
    """Tell whether most later parts also start some cell, as options do and clauses do not."""
    firsts = Counter[str]()
    for cell, count in counts.items():
        firsts[cell.split(separator)[0].strip()] += count
    later = parts - firsts
    return 2 * sum(later[part] for part in firsts) >= later.total()


def holds_vectors(sheet: Sheet, name: str) -> bool:
    """Tell from the first cells whether they are vectors.

    Lists of whole numbers in several lengths are categories.
    """
    filled = [*islice((cell for cell in _cells(sheet, name)[0] if not _is_gap(cell)), 50)]
    whole = [cell.replace("...", "") if isinstance(cell, str) else cell for cell in filled]
    try:
        vectors = list(map(_vector, whole))
    except (ValueError, TypeError):
        return False
    return len(set(map(len, vectors))) == 1 or any(np.modf(each)[0].any() for each in vectors)


def vector_rows(sheet: Sheet, name: str, length: int) -> tuple[Array, Array]:
    """Give a matrix of the column's vectors, and each row's position in it, or NaN for a gap."""
    cells, codes = _cells(sheet, name)
    vectors, positions = list[Array](), np.full(len(cells), np.nan)
    for at, cell in enumerate(cells):
        if _is_gap(cell):
            continue
        vector = _finite_vector(cell)
        if vector is not None and not length:
            length = len(vector)
        if vector is None or len(vector) != length:
            cause = f"is no list of {length} finite numbers"
            if isinstance(cell, str) and "..." in cell:
                cause = "was cut short by NumPy's ... when it was saved; save lists, or use Parquet"
            raise sheet.fault(name, codes == at, cause)
        positions[at] = len(vectors)
        vectors.append(vector)
    return np.reshape(vectors, (len(vectors), length)), positions[codes]


def _finite_vector(cell: Any) -> Array | None:
    try:
        vector = _vector(cell)
    except (ValueError, TypeError):
        return None
    return vector if np.abs(vector).max() <= MAX_VALUE else None


def _is_gap(cell: Any) -> bool:
    return is_missing(cell) or (isinstance(cell, str) and cell in GAPS)


def _vector(cell: Any) -> Array:
    if isinstance(cell, str) and LIST_SPELLING.fullmatch(cell):
        cell = _NUMPY_SCALAR.sub(r"\1", cell[1:-1]).replace(",", " ").split()
    elif not is_collection(cell) or isinstance(next(iter(cell), ""), str):
        raise ValueError
    if (vector := np.array(cell, dtype=np.float64)).ndim != 1 or not len(vector):
        raise ValueError
    return vector
