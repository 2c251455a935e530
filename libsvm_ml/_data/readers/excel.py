"""Reads Excel workbooks as sheets."""

from __future__ import annotations

import io
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing
from typing import Any, TypeAlias

from ..._utils.checks import from_extra, warn
from ..cells.frames import table_of
from ..cells.sheet import Sheet
from ..cells.spellings import as_text, listed
from ..request import Request
from .headers import SAMPLE_ROWS, header_names, header_row, holds
from .source import DataFile

_Cells: TypeAlias = dict[int, dict[int, Any]]  # the filled ones, by column and row
# openpyxl leaves these escaped. It has unescaped all else, so _x1080_ is the user's own text.
_ESCAPED = re.compile(r"_x((?i:00[01][0-9a-f]|005f|fff[ef]))_")
_NO_WORKBOOK = (
    "this is no Excel workbook in the usual format; save it as .xlsx, not Strict, or as CSV"
)
_HOW = "name one with --sheet (sheet=)"


def excel_sheets(file: DataFile, request: Request) -> Iterator[Sheet]:
    """Read one sheet. Only openpyxl's streaming reader skips empty cells, so it loads twice."""
    load = from_extra("openpyxl", "tables").load_workbook
    contents = file.contents
    try:
        book = load(io.BytesIO(contents), data_only=True)
        formulas = load(io.BytesIO(contents), read_only=True)
    except Exception:  # each of its parsers has errors of its own
        raise ValueError(_NO_WORKBOOK) from None
    with closing(formulas):
        title = _chosen_title(book, formulas, request)
        cells = _filled_cells(book[title], formulas[title])
    numbers, texts = _first_rows(cells)
    at = header_row(texts, request.asked, request.has_header)
    columns = [cells[place] for place in sorted(cells)]
    written = [str(column.get(numbers[at])) for column in columns]
    names = header_names(texts[at:], written, request, f"row {numbers[at]}")
    rows = range(numbers[at] + 1 if request.has_header else numbers[at], numbers[-1] + 1)
    _fill_merged_areas(cells, book[title].merged_cells.ranges, rows)
    by_name = {name: list(map(own.get, rows)) for name, own in zip(names, columns, strict=True)}
    yield Sheet(table_of(by_name), "", lambda row: f"row {rows[row]}")


def _chosen_title(book: Any, formulas: Any, request: Request) -> str:
    """Choose the sheet that is named, or else the one whose header has the wanted columns."""
    if request.sheet is not None:
        titles = [sheet.title for sheet in book.worksheets]
        if request.sheet not in titles:
            raise ValueError(f"it has no sheet {request.sheet!r}; its sheets are {listed(titles)}")
        return request.sheet
    visible = [sheet.title for sheet in book.worksheets if sheet.sheet_state == "visible"]
    if not visible:
        raise ValueError(_NO_WORKBOOK)
    if len(visible) == 1:
        return str(visible[0])
    headers = {title: _header_of(book[title], formulas[title]) for title in visible}
    filled = [title for title in visible if headers[title]]
    if not filled:
        raise ValueError("it has no rows")
    fitting = [title for title in filled if holds(headers[title], request.asked or ["class"])]
    if len(filled) > 1 and not fitting:
        raise ValueError(
            f"it is not clear which of the sheets {listed(filled)} has the data; {_HOW}"
        )
    if len(fitting) > 1:
        warn(f"the sheets {listed(fitting)} all have these columns, and the first is read; {_HOW}")
    return str((fitting or filled)[0])


def _header_of(values: Any, formulas: Any) -> list[str]:
    """Give the header by its looks alone, since a sheet that describes columns names them too."""
    cells: _Cells = defaultdict(dict)
    for written in _written_cells(formulas, SAMPLE_ROWS):
        cells[written.column][written.row] = values.cell(written.row, written.column).value
    texts = _first_rows(cells)[1]
    return texts[header_row(texts, (), has_header=True)] if any(map(any, texts)) else []


def _written_cells(formulas: Any, last_row: int | None = None) -> Iterator[Any]:
    formulas.reset_dimensions()
    for row in formulas.iter_rows(max_row=last_row):
        yield from (cell for cell in row if cell.value is not None)


def _filled_cells(values: Any, formulas: Any) -> _Cells:
    cells: _Cells = defaultdict(dict)
    for written in _written_cells(formulas):
        cell = values.cell(written.row, written.column)
        if cell.value is None and written.data_type == "f" and cell.data_type == "n":
            raise ValueError(
                f"cell {cell.coordinate} holds a formula without its value; "
                "open the workbook in a spreadsheet, and save it"
            )
        value = cell.value
        if isinstance(value, str):
            value = _ESCAPED.sub(lambda match: chr(int(match[1], 16)), value)
        if as_text(value):
            cells[cell.column][cell.row] = value
    return dict(cells)


def _first_rows(cells: _Cells) -> tuple[list[int], list[list[str]]]:
    """Give the numbers of all filled rows, and the first of those rows as text."""
    numbers = sorted({row for column in cells.values() for row in column})
    columns = [cells[place] for place in sorted(cells)]
    return numbers, [[as_text(each.get(row)) for each in columns] for row in numbers[:SAMPLE_ROWS]]


def _fill_merged_areas(cells: _Cells, areas: Any, rows: range) -> None:
    for area in areas:
        if area.min_row in rows:
            value = cells.get(area.min_col, {}).get(area.min_row)
            covered = range(area.min_row, min(area.max_row + 1, rows.stop))
            for column in cells.keys() & range(area.min_col, area.max_col + 1):
                cells[column].update(dict.fromkeys(covered, value))
