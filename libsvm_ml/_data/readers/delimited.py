"""CSV and TSV: the first lines settle the layout, and Arrow reads the cells as text."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import chain, islice
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from ..._utils.files import LineError
from ..._utils.limits import MAX_LINE_LENGTH
from ..._utils.vector_text import NUMBER
from ..cells.frames import distinct_names
from ..cells.sheet import Sheet
from ..cells.spellings import headers_as_asked
from ..request import Request
from .source import DataFile, decoded

SAMPLE_ROWS = 200
_SAMPLE_BYTES, _FEWEST_LINES = 2**18, 12
_BLOCK_BYTES = 2**22  # of what Arrow parses at once, which must hold any row
_NO_SEPARATOR = "\x1f"  # for a file of one column
_QUOTED = rb'"[^"]*(?:""[^"]*)*"'
_JOINED_BY_CHANCE = 2  # line breaks in cells may leave so many lines that look like rows


def csv_sheet(file: DataFile, request: Request) -> Sheet:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_LENGTH))
    contents, ends = file.text, [0]
    for end in re.finditer(rb"\r\n?|\n|\Z", contents):
        ends.append(end.end())
        if len(ends) > (_FEWEST_LINES if end.end() > _SAMPLE_BYTES else SAMPLE_ROWS):
            break
    is_tsv = file.suffix in (".tsv", ".tab")
    separator, sample, skipped = _layout(decoded(contents[: ends[-1]]), request, is_tsv)
    names = header_names(sample, request, f"line {skipped}")
    separator = separator if len(names) > 1 else "\t" if is_tsv else _NO_SEPARATOR
    if not re.compile(rb"\S").search(contents, ends[skipped]):
        raise ValueError("it has no rows")
    # A title's quotes must not count. Empty lines in its place keep every line at its number.
    body = b"\n" * skipped + contents[ends[skipped] :] if b'"' in contents else contents

    def locate(row: int) -> str:
        return f"line {next(islice(_row_lines(body, skipped, separator, len(names)), row, None))}"

    return Sheet(_read(body, skipped, names, separator), separator, locate)


def _read(body: bytes, skipped: int, names: list[str], separator: str) -> pa.Table:
    has_quotes, uneven = b'"' in body, list[Any]()

    def note(row: Any) -> str:
        if not row.text.strip(f"{separator} \t"):
            return "skip"
        uneven.append(row)
        return "error"

    def parsed(text: bytes, quotes: bool) -> pa.Table | None:
        uneven.clear()
        is_single = len(names) == 1  # then an empty line is a row, and none may be lost
        for block_size in (max(_BLOCK_BYTES, 640 * len(names)), min(2**30, len(text) + 1)):
            with suppress(pa.ArrowInvalid):
                return pa.csv.read_csv(
                    pa.py_buffer(text.rstrip(b"\r\n") + b"\n" if is_single else text),
                    pa.csv.ReadOptions(
                        column_names=names, skip_rows=skipped, block_size=block_size
                    ),
                    pa.csv.ParseOptions(
                        delimiter=separator,
                        quote_char=quotes and '"',
                        newlines_in_values=quotes,
                        ignore_empty_lines=not is_single,
                        invalid_row_handler=note,
                    ),
                    pa.csv.ConvertOptions(
                        column_types=dict.fromkeys(names, pa.string()),
                        null_values=[""],
                        strings_can_be_null=True,
                    ),
                )
            decoded(body)  # names the line that is no text
            if uneven:
                break
        return None

    # Most TSV files have no quoting: a quote there is a character like any other.
    if has_quotes and separator == "\t" and (table := parsed(body, False)) is not None:
        quoted = re.finditer(rb"(?m)^%b\r?$" % _QUOTED, body if len(names) == 1 else b"")
        for joining in (each for each in quoted if b"\n" in each[0]):
            cause = "these quotes could join lines into one cell, or be text; save the file as CSV"
            raise LineError(_line_at(body, joining.start()), cause)
        return pa.table(list(map(_unquoted, table.columns)), names)
    mark = re.escape(separator.encode())
    if has_quotes and f'{separator} "'.encode() in body:
        body = re.sub(
            rb"(?<![^%b\r\n]) *(%b) *(?=[%b\r\n]|\Z)" % (mark, _QUOTED, mark), rb"\1", body
        )
    if (table := parsed(body, has_quotes)) is None:
        # Some rows may end in separators that stand for no cells.
        cell = rb'(?:%b|[^%b\r\n"][^%b\r\n]*|)' % (_QUOTED, mark, mark)
        row = rb"(?<![^\r\n])((?:%b%b){%d}%b)(?:%b *)*(?=[\r\n]|\Z)"
        body = re.sub(row % (cell, mark, len(names) - 1, cell, mark), rb"\1", body)
        table = parsed(body, has_quotes)
    if has_quotes and (table is None or len(table) + skipped <= body.rstrip().count(b"\n")):
        pattern = rb'(?<![^%b\r\n])(?:%b *(?=[%b\r\n]|\Z)|("))' % (mark, _QUOTED, mark)
        for stray in (each for each in re.finditer(pattern, body) if each[1]):
            raise LineError(_line_at(body, stray.start()), "a double quote is out of place")
        by_line = None if table is None or len(names) == 1 else parsed(body, False)
        if by_line is not None and len(by_line) > len(table or ()) + _JOINED_BY_CHANCE:
            joining = next(each for each in re.finditer(pattern, body) if b"\n" in each[0])
            cause = "a double quote joins lines that look like rows; write it twice, within quotes"
            raise LineError(_line_at(body, joining.start()), cause)
    if table is None:
        rows = ((body.find(b"\n" + row.text.encode()), row.actual_columns) for row in uneven)
        start, count = min(rows, default=(0, 0))
        raise LineError(
            _line_at(body, start + 1),
            f"it has {'fewer' if count < len(names) else 'more'} cells than the header's "
            f"{len(names)}; a cell that holds {separator!r} must stand in double quotes",
        )
    return table


def _unquoted(column: pa.ChunkedArray) -> pa.ChunkedArray:
    is_quoted = pc.match_substring_regex(column, f"^{_QUOTED.decode()}$")
    inside = pc.replace_substring(pc.utf8_slice_codeunits(column, 1, -1), '""', '"')
    return pc.if_else(is_quoted, inside, column)


def _line_at(text: bytes, position: int) -> int:
    return len(re.findall(rb"\r\n?|\n", text[:position])) + 1


def _row_lines(body: bytes, skipped: int, separator: str, width: int) -> Iterator[int]:
    """The line on which each row starts, for messages."""
    reader = csv.reader(io.StringIO(decoded(body), newline=""), delimiter=separator)
    line = 1
    for row in reader:
        if line > skipped and len(row) >= width:
            yield line
        line = reader.line_num + 1
    while True:  # a quote that TSV takes as it stands hides lines from this count
        yield (line := line + 1)


def _layout(start: str, request: Request, is_tsv: bool) -> tuple[str, list[list[str]], int]:
    """The separator; the header and some rows after it; and the lines before the first row."""
    best: Any = None
    for separator in ("\t" if "\t" in start else "\t,;|") if is_tsv else ",;\t|":
        lines = io.StringIO(start, newline="")
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
        numbered = [
            (reader.line_num, [cell.lstrip("\ufeff").strip() for cell in row]) for row in reader
        ]
        rows = [row for _, row in numbered]
        at = header_row(rows, request)
        header, *others = sample = list(filter(any, rows[at:]))
        are_even = 2 * sum(abs(len(row) - len(header)) <= 1 < len(row) for row in others) >= len(
            others
        )
        merit = _holds(header, request.asked), len(header) > 1 and are_even, -at, len(header)
        if best is None or merit > best[0]:
            last = at if request.has_header else at - 1
            best = merit, separator, sample, numbered[last][0] if last >= 0 else 0
        if all(merit[:2]):
            break
    return best[1], best[2], best[3]


def _holds(row: list[str], asked: Collection[str]) -> bool:
    return bool(asked) and set(asked) <= set(headers_as_asked(row, asked))


def header_row(rows: list[list[str]], request: Request) -> int:
    """The first that holds the columns asked for, or else the first as full as the others are."""
    filled = [at for at, row in enumerate(rows) if any(row)]
    if not filled:
        raise ValueError("it has no rows")
    lengths = sorted(sum(map(bool, rows[at])) for at in filled)
    usual = lengths[(len(lengths) - 1) * 3 // 4]
    named = (at for at in filled if _holds(rows[at], request.asked) and len(rows[at]) >= usual)
    full = (
        at
        for at in filled
        if len(rows[at]) >= usual and 2 * sum(map(bool, rows[at])) > max(usual, len(rows[at]))
    )
    alone = (at for at in filled[:1] if len(rows[at]) == 1 and _holds(rows[at], request.asked))
    return next(chain(named, alone, full, filled)) if request.has_header else filled[0]


def header_names(sample: list[list[str]], request: Request, place: str) -> list[str]:
    """From the header, which must not look like the rows after it."""
    header, *rows = sample
    if not request.has_header:
        return request.numbered(len(header))
    if not _holds(header, request.asked) and _is_like(header, rows):
        raise ValueError(
            f"{place} looks like the other rows; a table needs a header with a name for each "
            "column, or --no-header (header=False)"
        )
    while len(header) > 1 and not header[-1] and any(len(row) < len(header) for row in rows):
        header = header[:-1]
    return distinct_names(cell or f"unnamed {n}" for n, cell in enumerate(header, 1))


def _is_like(header: list[str], rows: list[list[str]]) -> bool:
    is_number = [bool(re.fullmatch(NUMBER, cell.replace(",", "."))) for cell in header]
    numbers = [cell for at, cell in enumerate(header) if is_number[at]]
    steps = np.sign(np.diff([float(cell.replace(",", ".")) for cell in numbers]))
    rows = [row for row in rows if row != header]
    recur = [
        any(row[at : at + 1] == [cell] for row in rows)
        for at, cell in enumerate(header)
        if cell and not is_number[at]
    ]
    are_values = len(set(numbers)) < len(numbers) or not all(map(str.isdigit, numbers))
    is_scale = abs(steps.sum()) == len(steps) > 1 and recur and not any(recur)  # wavelengths
    return (any(recur) and 2 * sum(recur) >= len(recur)) or (are_values and not is_scale)
