"""Gives the columns that a command copies into its output their own types."""

from __future__ import annotations

from contextlib import suppress

import pyarrow as pa
import pyarrow.compute as pc

from ..cells.sheet import Sheet

# Text gets the first type whose pattern all of its cells have. So 007 and 1e5 stay as they are.
_PATTERNS = {
    pa.int64(): r"0|-?[1-9]\d{0,17}",
    pa.float64(): r"-?(0|[1-9]\d{0,14})(\.\d+)?",
    pa.date32(): r"\d{4}-\d\d-\d\d",
    pa.timestamp("us"): r"\d{4}-\d\d-\d\d([ T]\d\d:\d\d(:\d\d(\.\d{1,6})?)?)?",
}


def copied_column(sheet: Sheet, name: str) -> pa.ChunkedArray:
    """Give a column in the one type that holds it in every batch of the file."""
    own = _types_that_hold(sheet, name)
    in_file = sheet.survey(("types", name), lambda part: _types_that_hold(part, name), own)
    filled = [types for types in in_file if types is not None]
    common = [each for each in next(iter(filled), []) if all(each in types for types in filled)]
    column = sheet.table[name]
    if column.null_count == len(column):
        return pa.chunked_array([pa.nulls(len(column), next(iter(common), pa.string()))])
    if common:
        return column.cast(common[0])
    if sheet.is_text(name):
        return column.cast(pa.string())
    return pa.chunked_array([pa.array(sheet.texts(name), pa.string(), mask=sheet.blanks(name))])


def _types_that_hold(sheet: Sheet, name: str) -> list[pa.DataType] | None:
    """List the types that lose nothing of these cells, the best first. Only gaps give None."""
    column = sheet.table[name]
    if not sheet.is_text(name):
        own = column.type.value_type if pa.types.is_dictionary(column.type) else column.type
        return _that_cast(column, [own, pa.float64()] if own == pa.int64() else [own])
    if column.null_count == len(column):
        return None
    if not sheet.separator:  # only in a CSV file does text stand for anything else
        return []
    fitting = [
        kind
        for kind, pattern in _PATTERNS.items()
        if pc.all(pc.match_substring_regex(column, f"^({pattern})$")).as_py()
    ]
    if sheet.separator == ";" and pa.float64() in fitting:  # there a point may mark thousands
        fitting.remove(pa.float64())
    return _that_cast(column, fitting)


def _that_cast(column: pa.ChunkedArray, types: list[pa.DataType]) -> list[pa.DataType]:
    working = []
    for kind in types:
        with suppress(pa.ArrowException):
            column.cast(kind)
            working.append(kind)
    return working
