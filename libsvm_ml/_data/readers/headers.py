"""Finds the header among the first rows of a CSV file or a workbook, and names the columns."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection

import numpy as np

from ..cells.frames import distinct_names
from ..cells.spellings import headers_as_asked, plain_number
from ..request import Request

SAMPLE_ROWS = 200


def holds(row: list[str], asked: Collection[str]) -> bool:
    return bool(asked) and set(asked) <= set(headers_as_asked(row, asked))


def header_row(rows: list[list[str]], asked: Collection[str], has_header: bool) -> int:
    """Find the first row with the columns asked for, or else the first that is usually full."""
    filled = [at for at, row in enumerate(rows) if any(row)]
    if not filled:
        raise ValueError("it has no rows")
    if not has_header:
        return filled[0]
    cells = {at: sum(map(bool, rows[at])) for at in filled}
    usual = sorted(cells.values())[(len(cells) - 1) * 3 // 4]
    wide = [at for at in filled if len(rows[at]) >= usual]
    for at in wide:
        if holds(rows[at], asked):
            return at
    if len(rows[filled[0]]) == 1 and holds(rows[filled[0]], asked):
        return filled[0]
    return next((at for at in wide if 2 * cells[at] > max(usual, len(rows[at]))), filled[0])


def header_names(
    sample: list[list[str]], as_written: list[str], request: Request, place: str
) -> list[str]:
    """Name the columns after the first row of the sample, whose cells are stripped."""
    header, *rows = sample
    if not request.has_header:
        return request.numbered(len(header))
    if not holds(header, request.asked) and _looks_like_data(header, rows):
        raise ValueError(
            f"{place} looks like the other rows; a table needs a header with a name for each "
            "column, or --no-header (header=False)"
        )
    while len(header) > 1 and not header[-1] and any(len(row) < len(header) for row in rows):
        header = header[:-1]
    # Names that differ only in their outer spaces keep those.
    counts = Counter(filter(None, header))
    names = [as_written[at] if counts[name] > 1 else name for at, name in enumerate(header)]
    return distinct_names(name or f"unnamed {number}" for number, name in enumerate(names, 1))


def _looks_like_data(header: list[str], rows: list[list[str]]) -> bool:
    numbers = {
        at: number
        for at, cell in enumerate(header)
        if not cell.isalpha() and (number := plain_number(cell, ".,")) is not None
    }
    others = [row for row in rows if row != header]
    words_recur = [
        any(row[at : at + 1] == [cell] for row in others)
        for at, cell in enumerate(header)
        if cell and at not in numbers
    ]
    if any(words_recur) and 2 * sum(words_recur) >= len(words_recur):
        return True
    # Distinct whole numbers can be names, such as years. So can a scale, such as wavelengths.
    texts = [header[at] for at in numbers]
    are_names = len(set(texts)) == len(texts) and all(map(str.isdigit, texts))
    steps = np.sign(np.diff(list(numbers.values())))
    is_scale = abs(steps.sum()) == len(steps) > 1 and words_recur and not any(words_recur)
    return not (are_names or is_scale)
