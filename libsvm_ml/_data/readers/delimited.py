"""Reads CSV and TSV files. The first lines settle the layout, and Arrow reads the cells as text."""

from __future__ import annotations

import csv
import io
import re
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from ..._utils.files import LineError
from ..._utils.limits import MAX_LINE_LENGTH
from ..cells.sheet import Sheet
from ..request import Request
from .headers import SAMPLE_ROWS, header_names, header_row, holds
from .source import DataFile, decoded

_SAMPLE_BYTES, _FEWEST_LINES = 2**18, 12
_CHUNK_BYTES = 2**22  # of what Arrow parses at once, which must hold any row
_NO_SEPARATOR = "\x1f"  # for a file of one column
_QUOTED = rb'"[^"]*(?:""[^"]*)*"'
_JOINED_BY_CHANCE = 2  # line breaks in cells may leave so many lines that look like rows


@dataclass(frozen=True)
class _Rows:
    """Holds whole rows of a file, as bytes."""

    text: bytes
    names: list[str]
    separator: str
    skipped: int  # lines at the start of the text that are no rows
    lines_before: int = 0  # in the file
    is_last: bool = True

    @property
    def has_quotes(self) -> bool:
        return b'"' in self.text

    def pattern(self, pattern: bytes) -> re.Pattern[bytes]:
        """Compile a pattern in which SEP is the separator, and QUOTED a cell in quotes."""
        separator = re.escape(self.separator.encode())
        return re.compile(pattern.replace(b"SEP", separator).replace(b"QUOTED", _QUOTED))

    def error_at(self, position: int, cause: str) -> LineError:
        return LineError(self.lines_before + _count_lines(self.text[:position]) + 1, cause)

    def locate(self, row: int) -> str:
        return f"line {self.lines_before + next(islice(self._row_lines(), row, None))}"

    def _row_lines(self) -> Iterator[int]:
        reader = csv.reader(io.StringIO(decoded(self.text), newline=""), delimiter=self.separator)
        line = 1
        for cells in reader:
            if line > self.skipped and max(1, len(cells)) >= len(self.names):
                yield line
            line = reader.line_num + 1
        while True:  # a quote that TSV takes as it stands hides lines from this count
            line += 1
            yield line


def csv_sheets(file: DataFile, request: Request) -> Iterator[Sheet]:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_LENGTH))
    chunks = file.chunks(request.batch_bytes)
    text = b""
    for chunk in chunks:
        text += chunk
        if request.batch_bytes is None or _count_lines(text) > SAMPLE_ROWS:
            break
    rows = _after_header(text, request, is_tsv=file.suffix in (".tsv", ".tab"))
    for chunk in chunks:
        end = _end_of_whole_rows(rows)
        if end:
            batch = replace(rows, text=rows.text[:end], is_last=False)
            yield Sheet(_read(batch), batch.separator, batch.locate)
            lines_before = rows.lines_before + _count_lines(batch.text)
            rows = replace(rows, text=rows.text[end:], skipped=0, lines_before=lines_before)
        rows = replace(rows, text=rows.text + chunk)
    yield Sheet(_read(rows), rows.separator, rows.locate)


def _count_lines(text: bytes) -> int:
    if b"\r" not in text:
        return text.count(b"\n")
    return text.count(b"\n") + text.count(b"\r") - text.count(b"\r\n")


def _end_of_whole_rows(rows: _Rows) -> int:
    """Find the start of the last line that is not empty and not within quotes, or else give 0."""
    text, end = rows.text, len(rows.text.rstrip(b"\r\n"))
    quoted = rows.pattern(rb'(?<![^SEP\r\n]) *"[^"]*(?:""[^"]*)*(")?')
    while True:
        end = max(text.rfind(b"\n", 0, end), text.rfind(b"\r", 0, end)) + 1
        last = deque(quoted.finditer(text, 0, end), maxlen=1) if rows.has_quotes else None
        if not last or last[0][1]:
            return end if _count_lines(text[:end]) > rows.skipped else 0
        end = last[0].start()


class _Start(NamedTuple):
    """Holds the first lines of a file, as one separator would divide them."""

    separator: str
    sample: list[list[str]]  # the header and some rows after it, stripped
    header: list[str]  # as it is written
    skipped: int  # lines before the first row
    merit: tuple[bool, bool, int, int]


def _after_header(text: bytes, request: Request, is_tsv: bool) -> _Rows:
    ends = [0]
    for end in re.finditer(rb"\r\n?|\n|\Z", text):
        ends.append(end.end())
        if len(ends) > (_FEWEST_LINES if end.end() > _SAMPLE_BYTES else SAMPLE_ROWS):
            break
    start = _best_start(decoded(text[: ends[-1]]), request, is_tsv)
    names = header_names(start.sample, start.header, request, f"line {start.skipped}")
    separator = start.separator
    if len(names) == 1:
        separator = "\t" if is_tsv else _NO_SEPARATOR
    if len(ends) <= SAMPLE_ROWS and not re.compile(rb"\S").search(text, ends[start.skipped]):
        return _Rows(b"", names, separator, 0)
    if b'"' in text[: ends[start.skipped]]:
        # A title's quotes must not count. Empty lines in its place keep every line at its number.
        text = b"\n" * start.skipped + text[ends[start.skipped] :]
    return _Rows(text, names, separator, start.skipped)


def _best_start(text: str, request: Request, is_tsv: bool) -> _Start:
    separators = ",;\t|"
    if is_tsv:
        separators = "\t" if "\t" in text else "\t,;|"
    starts = []
    for separator in separators:
        starts.append(_start_with(separator, text, request))
        has_the_columns, is_even, *_ = starts[-1].merit
        if has_the_columns and is_even:
            break
    return max(starts, key=lambda start: start.merit)


def _start_with(separator: str, text: str, request: Request) -> _Start:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
    written, last_lines = [], [0]
    for cells in reader:
        written.append([cell.lstrip("\ufeff") for cell in cells])
        last_lines.append(reader.line_num)
    rows = [[cell.strip() for cell in cells] for cells in written]
    at = header_row(rows, request.asked, request.has_header)
    header, *others = sample = list(filter(any, rows[at:]))
    like_header = sum(len(row) > 1 and abs(len(row) - len(header)) <= 1 for row in others)
    is_even = len(header) > 1 and 2 * like_header >= len(others)
    merit = holds(header, request.asked), is_even, -at, len(header)
    skipped = last_lines[at + 1 if request.has_header else at]
    return _Start(separator, sample, written[at], skipped, merit)


def _read(rows: _Rows) -> pa.Table:
    """Parse the rows, mend the harmless faults that Arrow refuses, and name the others."""
    if not rows.text:
        return pa.table({name: pa.array([], pa.string()) for name in rows.names})
    table = _read_as_plain_tsv(rows)
    if table is not None:
        return table
    rows = _without_spaces_around_quotes(rows)
    table, uneven = _parse(rows, rows.has_quotes)
    if table is None:
        rows = _without_trailing_separators(rows)
        table, uneven = _parse(rows, rows.has_quotes)
    if rows.has_quotes and (table is None or _joins_lines(rows, table)):
        _refuse_stray_quotes(rows)
        _refuse_quotes_that_join_rows(rows, table)
    if table is None:
        raise _uneven_row_error(rows, uneven)
    return table


def _parse(rows: _Rows, with_quotes: bool) -> tuple[pa.Table | None, list[Any]]:
    """Give Arrow's table, or else the rows that have the wrong number of cells."""
    uneven = []

    def note_uneven(row: Any) -> str:
        if not row.text.strip(f"{rows.separator} \t"):
            return "skip"
        uneven.append(row)
        return "error"

    is_single = len(rows.names) == 1  # then an empty line is a row, and none may be lost
    text = rows.text.rstrip(b"\r\n") + b"\n" if is_single and rows.is_last else rows.text
    parsing = pa.csv.ParseOptions(
        delimiter=rows.separator,
        quote_char='"' if with_quotes else False,
        newlines_in_values=with_quotes,
        ignore_empty_lines=not is_single,
        invalid_row_handler=note_uneven,
    )
    as_text = pa.csv.ConvertOptions(
        column_types=dict.fromkeys(rows.names, pa.string()),
        null_values=[""],
        strings_can_be_null=True,
    )
    for size in (max(_CHUNK_BYTES, 640 * len(rows.names)), min(2**30, len(text) + 1)):
        reading = pa.csv.ReadOptions(
            column_names=rows.names, skip_rows=rows.skipped, block_size=size
        )
        with suppress(pa.ArrowInvalid):
            return pa.csv.read_csv(pa.py_buffer(text), reading, parsing, as_text), []
        decoded(rows.text, rows.lines_before)  # names the line that is no text
        if uneven:
            break
    return None, uneven


def _read_as_plain_tsv(rows: _Rows) -> pa.Table | None:
    """Read a TSV file as having no quoting, as most have, if each line is then a row."""
    if rows.separator != "\t" or not rows.has_quotes:
        return None
    table = _parse(rows, with_quotes=False)[0]
    if table is None:
        return None
    if len(rows.names) == 1:
        cause = "these quotes could join lines into one cell, or be text; save the file as CSV"
        for quoted in rows.pattern(rb"(?m)^QUOTED\r?$").finditer(rows.text):
            if b"\n" in quoted[0]:
                raise rows.error_at(quoted.start(), cause)
    return pa.table(list(map(_unquoted, table.columns)), rows.names)


def _unquoted(column: pa.ChunkedArray) -> pa.ChunkedArray:
    is_quoted = pc.match_substring_regex(column, f"^{_QUOTED.decode()}$")
    inside = pc.replace_substring(pc.utf8_slice_codeunits(column, 1, -1), '""', '"')
    return pc.if_else(is_quoted, inside, column)


def _without_spaces_around_quotes(rows: _Rows) -> _Rows:
    if not rows.has_quotes or f'{rows.separator} "'.encode() not in rows.text:
        return rows
    padded = rows.pattern(rb"(?<![^SEP\r\n]) *(QUOTED) *(?=[SEP\r\n]|\Z)")
    return replace(rows, text=padded.sub(rb"\1", rows.text))


def _without_trailing_separators(rows: _Rows) -> _Rows:
    cell = rb'(?:QUOTED|[^SEP\r\n"][^SEP\r\n]*|)'
    all_cells = rb"(?:%bSEP){%d}%b" % (cell, len(rows.names) - 1, cell)
    overlong = rows.pattern(rb"(?<![^\r\n])(%b)(?:SEP *)*(?=[\r\n]|\Z)" % all_cells)
    return replace(rows, text=overlong.sub(rb"\1", rows.text))


def _joins_lines(rows: _Rows, table: pa.Table) -> bool:
    return len(table) + rows.skipped <= rows.text.rstrip().count(b"\n")


def _opening_quotes(rows: _Rows) -> Iterator[re.Match[bytes]]:
    """Find the quotes that start a cell. The group is set if no quote ends that cell."""
    return rows.pattern(rb'(?<![^SEP\r\n])(?:QUOTED *(?=[SEP\r\n]|\Z)|("))').finditer(rows.text)


def _refuse_stray_quotes(rows: _Rows) -> None:
    stray = next((quote for quote in _opening_quotes(rows) if quote[1]), None)
    if stray:
        raise rows.error_at(stray.start(), "a double quote is out of place")


def _refuse_quotes_that_join_rows(rows: _Rows, table: pa.Table | None) -> None:
    if table is None or len(rows.names) == 1:
        return
    by_line = _parse(rows, with_quotes=False)[0]
    if by_line is not None and len(by_line) > len(table) + _JOINED_BY_CHANCE:
        joining = next(quote for quote in _opening_quotes(rows) if b"\n" in quote[0])
        cause = "a double quote joins lines that look like rows; write it twice, within quotes"
        raise rows.error_at(joining.start(), cause)


def _uneven_row_error(rows: _Rows, uneven: list[Any]) -> LineError:
    found = []
    for row in uneven:
        whole_line = rb"(?<![^\r\n])%b(?![^\r\n])" % re.escape(row.text.encode())
        line = re.search(whole_line, rows.text)
        found.append((line.start() if line else 0, row.actual_columns))
    position, cells = min(found, default=(0, 0))
    return rows.error_at(
        position,
        f"it has {'fewer' if cells < len(rows.names) else 'more'} cells than the header's "
        f"{len(rows.names)}; a cell that holds {rows.separator!r} must stand in double quotes",
    )
