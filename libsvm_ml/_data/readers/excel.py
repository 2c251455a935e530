"""Excel workbooks as sheets."""

from __future__ import annotations

import io
from collections import defaultdict
from contextlib import closing
from typing import Any

from ..._utils.checks import from_extra
from ..cells.frames import table_of
from ..cells.sheet import Sheet
from ..cells.spellings import as_text
from ..request import Request
from .delimited import SAMPLE_ROWS, header_names, header_row
from .source import DataFile


def excel_sheet(file: DataFile, request: Request) -> Sheet:
    cells, merged = _workbook_cells(file.contents)
    numbers = sorted({row for column in cells.values() for row in column})
    columns = [cells[at] for at in sorted(cells)]
    texts = [[as_text(column.get(row)) for column in columns] for row in numbers[:SAMPLE_ROWS]]
    at = header_row(texts, request)
    names = header_names(texts[at:], request, f"row {numbers[at]}")
    rows = range(numbers[at] + request.has_header, numbers[-1] + 1)
    for area in (area for area in merged if area.min_row in rows):
        value = cells.get(area.min_col, {}).get(area.min_row)
        for column in cells.keys() & range(area.min_col, area.max_col + 1):
            cells[column] |= dict.fromkeys(
                range(area.min_row, min(area.max_row + 1, rows.stop)), value
            )
    table = table_of({n: list(map(each.get, rows)) for n, each in zip(names, columns, strict=True)})
    return Sheet(table, "", lambda row: f"row {rows[row]}")


def _workbook_cells(contents: bytes) -> tuple[dict[int, dict[int, Any]], list[Any]]:
    """The first visible sheet's filled cells, by column and row, and its merged areas.

    Only openpyxl's streaming reader passes over empty cells, and only the other knows the areas.
    """
    load = from_extra("openpyxl", "tables").load_workbook
    unescape = from_extra("openpyxl.utils.escape", "tables").unescape
    try:
        book = load(io.BytesIO(contents), data_only=True)
        values = next(each for each in book.worksheets if each.sheet_state == "visible")
    except Exception:  # each of its parsers has errors of its own
        raise ValueError(
            "this is no Excel workbook in the usual format; save it as .xlsx, not Strict, or as CSV"
        ) from None
    cells: dict[int, dict[int, Any]] = defaultdict(dict)
    with closing(load(io.BytesIO(contents), read_only=True)) as formulas:
        (stream := formulas[values.title]).reset_dimensions()
        for written in (
            cell for row in stream.iter_rows() for cell in row if cell.value is not None
        ):
            cell = values.cell(written.row, written.column)
            if cell.value is None and written.data_type == "f" and cell.data_type == "n":
                raise ValueError(
                    f"cell {cell.coordinate} holds a formula without its value; "
                    "open the workbook in a spreadsheet, and save it"
                )
            value = unescape(cell.value) if isinstance(cell.value, str) else cell.value
            if as_text(value):
                cells[cell.column][cell.row] = value
    return dict(cells), list(values.merged_cells.ranges)
