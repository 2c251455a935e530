"""Parquet, Excel, JSON and fastText files as sheets."""

from __future__ import annotations

import io
import json
import re
from collections import defaultdict
from contextlib import closing, suppress
from itertools import chain
from pathlib import Path
from typing import Any

import pyarrow as pa

from .._core.utils.files import LineError
from .._core.utils.options import from_extra
from .columns import Sheet, frame_table, table_of
from .csv_files import SAMPLE_ROWS, header_names, header_row
from .request import FASTTEXT_MARK, DataFile, Request, decoded
from .spellings import as_text, headers_as_asked

_FEW_CELLS, _LEAST_FILLED = 10**6, 0.01  # a larger table of records must be at least so full


def parquet_sheet(file: DataFile, request: Request) -> Sheet:
    from pyarrow import parquet

    if Path(file.source).is_dir():
        table = parquet.read_table(file.source)
    else:
        table = parquet.ParquetFile(pa.BufferReader(file.contents)).read()
    return Sheet(frame_table(table, request.asked))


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


def json_sheet(file: DataFile, request: Request) -> Sheet:
    """One record on each line, or one array of them."""
    text, records = decoded(file.text), dict[str, Any]()
    if text.lstrip().startswith("["):
        with suppress(ValueError, RecursionError):
            records = {f"record {number}": each for number, each in enumerate(json.loads(text), 1)}
    if not (records and all(isinstance(each, dict) for each in records.values())):
        records = {}
        for number, line in enumerate(re.split(r"\r\n?|\n", text), 1):
            with suppress(ValueError, RecursionError):
                records[f"line {number}"] = json.loads(line)
            if line.strip() and not isinstance(records.get(f"line {number}"), dict):
                raise LineError(number, "each line must be one JSON object, or the file one array")
    rows = records.values()
    keys = list(dict.fromkeys(chain.from_iterable(rows)))
    if len(keys) * len(rows) > max(_FEW_CELLS, sum(map(len, rows)) / _LEAST_FILLED):
        raise ValueError(
            f"its {len(rows):,} records have {len(keys):,} keys among them, and share few; "
            "each key is a column, so put such names in a list under one key"
        )
    names = headers_as_asked(keys, request.asked)
    table = table_of(
        {n: [row.get(key) for row in rows] for n, key in zip(names, keys, strict=True)}
    )
    return Sheet(table, locate=lambda row: list(records)[row])


def fasttext_sheet(file: DataFile, request: Request) -> Sheet:
    """The columns `text` and `__label__`. A blank line is a row only where it is predicted."""
    text = decoded(file.text).rstrip()
    if request.is_literal:  # such a model took any line end, and any white space
        text = "\n".join(" ".join(line.split()) for line in io.StringIO(text, newline=None))
    elif end := request.tag_separator or (request.like and request.like.tag_separator.strip(";")):
        text = re.sub(rf"(?a)({FASTTEXT_MARK}\S*?){re.escape(end)}", r"\1 ", text)
    lines = [re.findall(r"(?a)\S+", line) for line in text.split("\n")]
    rows, tags = [], []
    for words in lines if request.like else filter(None, lines):
        rows.append(" ".join(word for word in words if not word.startswith(FASTTEXT_MARK)))
        own = [word.removeprefix(FASTTEXT_MARK) for word in words if word.startswith(FASTTEXT_MARK)]
        tags.append(own if words else None)
    return Sheet(table_of({"text": rows} | ({FASTTEXT_MARK: tags} if any(tags) else {})))
