"""Writes a command's table as CSV, TSV, Excel, Parquet or JSON Lines, by the file's suffix."""

from __future__ import annotations

import json
import math
import re
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from datetime import date, time, timedelta
from decimal import Decimal
from functools import lru_cache, partial
from itertools import chain
from typing import Any, TextIO, TypeAlias

from .._data.dataset import Origin
from .._data.readers.source import TABLE_FORMATS
from .._utils.arrays import Array
from .._utils.checks import from_extra
from .._utils.containers import as_list
from .._utils.files import replacing, table_suffix
from .._utils.vector_text import NUMBER

# Some rows, by column. A column is a list, or an array of NumPy's or Arrow's.
Batch: TypeAlias = dict[str, Any]

SUFFIXES = ".csv, .tsv, .xlsx, .parquet or .jsonl"
_WORKBOOK_ROWS, _WORKBOOK_COLUMNS, _CELL_CHARACTERS = 1_048_575, 16_384, 32_767
_TO_ESCAPE = re.compile(r"[\0-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")


def is_table_path(path: str) -> bool:
    suffix = table_suffix(path)
    if suffix in TABLE_FORMATS and suffix not in _WRITERS:
        raise ValueError(f"{path}: we write no {suffix}; end it in {SUFFIXES}")
    if suffix == ".xlsx" and not path.lower().endswith(suffix):
        raise ValueError(f"{path}: a workbook is compressed already; end its name in .xlsx")
    return suffix in _WRITERS


def holds_types(path: str) -> bool:
    return TABLE_FORMATS.get(table_suffix(path)) in ("parquet", "json", "excel")


def holds_lists(path: str) -> bool:
    return TABLE_FORMATS[table_suffix(path)] in ("parquet", "json")


def is_workbook(path: str) -> bool:
    return table_suffix(path) == ".xlsx"


def check_fits_a_workbook(rows: int) -> None:
    if rows > _WORKBOOK_ROWS:
        raise ValueError(
            f"a workbook holds {_WORKBOOK_ROWS:,} rows at most, and this table has more; "
            "write .csv or .parquet"
        )


def copied_cells(origin: Origin, rows: Array) -> Batch:
    """Take these rows of the ids, the ignored columns and those that --keep names."""
    return {name: cells.take(rows) for name, cells in (origin.ignored | origin.kept).items()}


def text_column(cells: list[Any], are_lists: bool, path: str) -> Any:
    """Give Parquet the type of a column of texts, which its first rows may not show."""
    if TABLE_FORMATS[table_suffix(path)] != "parquet":
        return cells
    import pyarrow as pa

    return pa.array(cells, pa.list_(pa.string()) if are_lists else pa.string())


def batch_of(ids: Mapping[str, Any], own: Batch, more: Iterable[tuple[str, Any]] = ()) -> Batch:
    """Join columns. Our `own` keep their names, and the user's give way with an underscore."""
    taken = set(own)

    def renamed(columns: Iterable[tuple[str, Any]]) -> Batch:
        result: Batch = {}
        for name, cells in columns:
            while name in taken:
                name += "_"
            taken.add(name)
            result[name] = cells
        return result

    return renamed(ids.items()) | own | renamed(more)


def write_table(path: str, batches: Iterable[Batch]) -> None:
    """Write one or more batches as they come. The file takes its place only when all went well."""
    with replacing(path) as stream:
        _WRITERS[table_suffix(path)](stream, iter(batches))


def _write_delimited(separator: str, stream: TextIO, batches: Iterator[Batch]) -> None:
    @lru_cache(maxsize=4096)
    def written(text: str) -> str:
        text = inert(text)
        # A spreadsheet may be set to split at any of these.
        needs_quotes = re.search(rf'[{separator}"\r\n]|[,;\t]\s*[-+=@]', text)
        return '"' + text.replace('"', '""') + '"' if needs_quotes else text

    def cell_text(cell: Any) -> str:
        if isinstance(cell, str):
            return written(cell)
        return "" if cell is None else repr(cell).removesuffix(".0")

    # Excel needs a byte order mark before any text but ASCII, which only the last row settles.
    is_ascii = True
    with tempfile.TemporaryFile("w+", encoding="utf-8", newline="") as body:
        for number, batch in enumerate(batches):
            rows = zip(*(map(cell_text, as_list(cells)) for cells in batch.values()), strict=True)
            lines = chain([map(written, batch)] if number == 0 else [], rows)
            text = "".join([separator.join(line) + "\n" for line in lines])
            is_ascii = is_ascii and text.isascii()
            body.write(text)
        if not is_ascii:
            stream.write("\ufeff")
        body.seek(0)
        shutil.copyfileobj(body, stream)


def _write_json_lines(stream: TextIO, batches: Iterator[Batch]) -> None:
    for batch in batches:
        for row in _rows_of(batch):
            stream.write(_as_json(dict(zip(batch, row, strict=True))) + "\n")


def _rows_of(batch: Batch) -> Iterator[tuple[Any, ...]]:
    """Give the rows as Python's values. JSON and Excel lack NaN, bytes and nanoseconds."""
    columns = []
    for name, cells in batch.items():
        if getattr(getattr(cells, "type", None), "unit", None) == "ns":
            cells = _in_microseconds(cells)
        try:
            columns.append([_writable(cell) for cell in as_list(cells)])
        except OverflowError:
            raise ValueError(
                f"column {name!r} has a date outside the years 1 to 9999; write .parquet or .csv"
            ) from None
    return zip(*columns, strict=True)


def _in_microseconds(cells: Any) -> Any:
    import pyarrow as pa

    if pa.types.is_timestamp(cells.type):
        return cells.cast(pa.timestamp("us", cells.type.tz), safe=False)
    coarser = pa.duration("us") if pa.types.is_duration(cells.type) else pa.time64("us")
    return cells.cast(coarser, safe=False)


def _writable(cell: Any) -> Any:
    if isinstance(cell, float) and not math.isfinite(cell):
        return None if math.isnan(cell) else str(cell)
    if isinstance(cell, list | tuple):
        return list(map(_writable, cell))
    if isinstance(cell, dict):
        return {key: _writable(each) for key, each in cell.items()}
    return cell.decode(errors="backslashreplace") if isinstance(cell, bytes) else cell


def _as_json(value: Any) -> str:
    def as_text(cell: Any) -> str:
        return cell.isoformat() if isinstance(cell, date | time) else str(cell)

    return json.dumps(value, ensure_ascii=False, default=as_text)


def _write_parquet(stream: TextIO, batches: Iterator[Batch]) -> None:
    import pyarrow as pa
    from pyarrow import parquet

    first = next(batches)
    schema = pa.table(first).schema
    with parquet.ParquetWriter(stream.buffer, schema) as writer:
        for batch in chain([first], batches):
            writer.write_table(pa.table(batch, schema=schema))


def _write_workbook(stream: TextIO, batches: Iterator[Batch]) -> None:
    openpyxl = from_extra("openpyxl", "tables")
    book = openpyxl.Workbook(write_only=True)
    sheet, rows = book.create_sheet(), 0

    def as_cell(value: Any) -> Any:
        if _is_excels_own(value):
            return value
        text = _as_json(value) if isinstance(value, list | dict) else str(value)
        # XML lacks some characters. Excel escapes them, and the start of what looks like an escape.
        text = _TO_ESCAPE.sub(lambda match: f"_x{ord(match[0]):04X}_", text)
        if len(text) > _CELL_CHARACTERS:
            raise ValueError(
                f"a workbook's cell holds {_CELL_CHARACTERS:,} characters at most, and a control "
                "character counts seven; write .csv or .parquet"
            )
        cell = openpyxl.cell.WriteOnlyCell(sheet, text)
        cell.data_type = "s"  # even if it looks like a formula or an error
        return cell

    try:
        for number, batch in enumerate(batches):
            if len(batch) > _WORKBOOK_COLUMNS:
                raise ValueError(f"a workbook holds {_WORKBOOK_COLUMNS:,} columns at most")
            rows += len(next(iter(batch.values())))
            check_fits_a_workbook(rows)
            if number == 0:
                sheet.append(list(map(as_cell, batch)))
            for row in _rows_of(batch):
                sheet.append(list(map(as_cell, row)))
    finally:
        sheet.close()
    book.save(stream.buffer)


def _is_excels_own(value: Any) -> bool:
    """Tell whether Excel holds a value as it is. It has 15 digits, no zones, and starts in 1900."""
    if isinstance(value, int):
        return abs(value) < 10**15
    if isinstance(value, Decimal):
        return (
            len("".join(map(str, value.as_tuple().digits)).rstrip("0")) <= 15
            and abs(value) < 10**15
        )
    if isinstance(value, date | time):
        return getattr(value, "tzinfo", None) is None and getattr(value, "year", 1900) >= 1900
    return value is None or isinstance(value, float | timedelta)


_WRITERS: dict[str, Any] = {
    ".csv": partial(_write_delimited, ","),
    ".tsv": partial(_write_delimited, "\t"),
    ".tab": partial(_write_delimited, "\t"),
    ".jsonl": _write_json_lines,
    ".ndjson": _write_json_lines,
    ".parquet": _write_parquet,
    ".pq": _write_parquet,
    ".xlsx": _write_workbook,
}


def inert(text: str) -> str:
    """Put an apostrophe before what a spreadsheet would run, or what looks as if it had one."""
    is_formula = re.match(r"['\s]*[-+=@]|[\t\r]", text) and not re.fullmatch(f"{NUMBER}|[-+]", text)
    return "'" + text if is_formula else text
