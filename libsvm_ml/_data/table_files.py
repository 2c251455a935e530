"""CSV, Parquet, Excel, JSON Lines and fastText files as sheets."""

from __future__ import annotations

import csv
import io
import json
import re
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import suppress
from functools import cache
from itertools import chain, compress, islice, zip_longest
from typing import Any, TypeAlias
from zipfile import BadZipFile

import numpy as np

from .._core.utils.files import NOT_TEXT, LineError
from .._core.utils.numbers import NUMBER
from .._core.utils.options import MAX_LINE_LENGTH
from .columns import Others, Sheet, Words, column_of, distinct_names, frame_sheet, from_extra

FASTTEXT_MARK = "__label__"
_SAMPLE_ROWS, _SAMPLE_BYTES = 200, 2**18  # of a file's start, which settles its layout
_BLOCK_BYTES = 2**22  # at least, of what Arrow parses at once
_THOUSANDS = re.compile(r"[-+]?[1-9][0-9]{0,2},[0-9]{3}")
_COMMA_DECIMAL = re.compile(r"[-+]?[0-9]+,[0-9]+([eE][-+]?[0-9]+)?")

# From the header to the columns that must stay text, so that 01 stays 01.
AsText: TypeAlias = Callable[[Sequence[str]], Collection[str]]


def parquet_sheet(contents: bytes, asked: Collection[str], as_text: AsText) -> Sheet:
    table = from_extra("pyarrow.parquet").ParquetFile(io.BytesIO(contents)).read()
    return frame_sheet(table, as_text(table.column_names), asked)


def excel_sheet(contents: bytes, asked: Collection[str], as_text: AsText) -> Sheet:
    try:
        book = from_extra("openpyxl").load_workbook(io.BytesIO(contents), data_only=True)
    except (BadZipFile, KeyError):
        raise ValueError("this is no Excel workbook; save it as .xlsx or CSV") from None
    rows = list(book.worksheets[0].values)
    texts = [
        ["" if cell is None else str(cell).strip() for cell in row] for row in rows[:_SAMPLE_ROWS]
    ]
    at = _header_row(texts, asked)
    names = _names(texts[at:], asked, f"row {at + 1}")
    own, cells = as_text(names), zip_longest(*rows[at + 1 :])
    columns = {
        name: column_of(list(each), name in own) for name, each in zip(names, cells, strict=False)
    }
    return Sheet(columns=columns, is_typed=False, locate=lambda row: f"row {at + row + 2}")


def json_sheet(contents: bytes, asked: Collection[str], as_text: AsText) -> Sheet:
    records = {}
    for number, line in enumerate(_decoded(contents).split("\n"), 1):
        if line.strip():
            with suppress(ValueError, RecursionError):
                records[number] = json.loads(line)
            if not isinstance(records.get(number), dict):
                raise LineError(number, "each line must be one JSON object")
    names = list(dict.fromkeys(chain.from_iterable(records.values())))
    own, rows = as_text(names), records.values()
    columns = {name: column_of([row.get(name) for row in rows], name in own) for name in names}
    return Sheet(columns=columns, locate=lambda row: f"line {list(records)[row]}")


def fasttext_sheet(contents: bytes) -> Sheet:
    """The columns `text` and `__label__`. In a file without tags, even a blank line is a row."""
    lines = [line.split() for line in io.StringIO(_decoded(contents).rstrip(), newline=None)]
    rows, tags = [], []
    for words in lines:
        rows.append(" ".join(word for word in words if not word.startswith(FASTTEXT_MARK)))
        tags.append([w.removeprefix(FASTTEXT_MARK) for w in words if w.startswith(FASTTEXT_MARK)])
    if not any(tags):
        return Sheet(columns={"text": Words.of(rows)})
    texts, own = Words.of(compress(rows, lines)), Others(list(compress(tags, lines)))
    return Sheet(columns={"text": texts, FASTTEXT_MARK: own})


def csv_sheet(contents: bytes, asked: Collection[str], as_text: AsText) -> Sheet:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_LENGTH))
    separator, sample, header_line = _layout(contents, asked)
    names = _names(sample, asked, f"line {header_line}")
    own = as_text(names)
    cells = (
        cell
        for row in sample[1:]
        for name, cell in zip(names, row, strict=False)
        if name not in own
    )
    mark = _decimal_mark(cells, separator)
    arrow, parser = from_extra("pyarrow"), from_extra("pyarrow.csv")

    def parsed(text: bytes, skipped: int, longest_line: int) -> Any:
        block_size = min(2**30, max(_BLOCK_BYTES, 64 * longest_line))
        return parser.read_csv(
            arrow.BufferReader(text),
            parser.ReadOptions(column_names=names, skip_rows=skipped, block_size=block_size),
            parser.ParseOptions(delimiter=separator, newlines_in_values=b'"' in text),
            parser.ConvertOptions(
                column_types=dict.fromkeys(own, arrow.string()),
                null_values=[""],
                true_values=[],
                false_values=[],
                decimal_point=mark,
            ),
        )

    @cache
    def records() -> dict[int, list[str]]:
        return _checked_records(contents, separator, header_line, len(names))

    table = None
    # Arrow takes only even rows, and lets a quote that is out of place swallow lines.
    if b'"' not in contents or f'{separator} "'.encode() not in contents:
        with suppress(arrow.ArrowInvalid):
            table = parsed(contents, header_line, 10 * len(names))
    if table is None or (
        b'"' in contents and header_line + len(table) <= contents.rstrip().count(b"\n")
    ):
        csv.writer(tidy := io.StringIO(), delimiter=separator).writerows(records().values())
        longest = max((sum(map(len, row)) for row in records().values()), default=0)
        table = parsed(tidy.getvalue().encode() or b"\n", 0, longest)
    if arrow.binary() in table.schema.types:
        _decoded(contents)  # names the line
    columns = frame_sheet(table, own).columns
    if mark == "." and not any(
        isinstance(c, np.ndarray) and (np.modf(c[:_SAMPLE_ROWS])[0] > 0).any()
        for c in columns.values()
    ):
        words = (
            c.values for name, c in columns.items() if isinstance(c, Words) and name not in own
        )
        mark = _decimal_mark(chain(*words), separator)  # the first decimal may come late
    return Sheet(
        columns=columns,
        is_typed=False,
        decimal_mark=mark,
        locate=lambda row: f"line {list(records())[row]}",
    )


def _decoded(contents: bytes) -> str:
    text = contents.decode("utf-8-sig", "surrogateescape")
    if fault := re.search("[\0\udc80-\udcff]", text):
        raise LineError(text.count("\n", 0, fault.start()) + 1, NOT_TEXT)
    return text


def _layout(contents: bytes, asked: Collection[str]) -> tuple[str, list[list[str]], int]:
    """The separator; the header and some rows after it; and the line on which the header ends."""
    lines = min(_SAMPLE_ROWS, 12 + contents.count(b"\n", 0, _SAMPLE_BYTES))
    start = _decoded(b"".join(islice(io.BytesIO(contents), lines)))
    best: Any = None
    for separator in ",;\t|":
        reader = csv.reader(
            io.StringIO(start, newline=""), delimiter=separator, skipinitialspace=True
        )
        numbered = [(reader.line_num, [cell.strip() for cell in row]) for row in reader]
        rows = [row for _, row in numbered]
        at = _header_row(rows, asked)
        header, *others = sample = list(filter(any, rows[at:])) or [[]]
        are_even = (
            sum(abs(len(row) - len(header)) <= 1 < len(row) for row in others) >= len(others) / 2
        )
        merit = _holds(header, asked), len(header) > 1 and are_even, -at, len(header)
        if best is None or merit > best[0]:
            best = merit, separator, sample, numbered[at][0]
        if all(merit[:2]):
            break
    return best[1], best[2], best[3]


def _holds(row: list[str], asked: Collection[str]) -> bool:
    return bool(asked) and set(asked) <= set(row)


def _header_row(rows: list[list[str]], asked: Collection[str]) -> int:
    """The first that holds the columns asked for, or else the first as full as the others are."""
    lengths = sorted(sum(map(bool, row)) for row in rows if any(row))
    if not lengths:
        raise ValueError("it has no rows")
    usual = lengths[(len(lengths) - 1) * 3 // 4]
    named = (at for at, row in enumerate(rows) if _holds(row, asked) and len(row) >= usual)
    full = (
        at
        for at, row in enumerate(rows)
        if len(row) >= usual and 2 * sum(map(bool, row)) > max(usual, len(row))
    )
    return next(chain(named, full), next(at for at, row in enumerate(rows) if any(row)))


def _names(sample: list[list[str]], asked: Collection[str], place: str) -> list[str]:
    """From a header, which must not look like the rows after it."""
    header, *rows = sample
    numbers = [cell for cell in header if re.fullmatch(NUMBER, cell.replace(",", "."))]
    steps = np.sign(np.diff([float(cell.replace(",", ".")) for cell in numbers]))
    recur = (
        [
            any(at < len(row) and row[at] == cell for row in rows)
            for at, cell in enumerate(header)
            if cell and not re.fullmatch(NUMBER, cell.replace(",", "."))
        ]
        if not _holds(header, asked)
        else [False]
    )
    are_values = len(set(numbers)) < len(numbers) or not all(map(str.isdigit, numbers))
    is_scale = abs(steps.sum()) == len(steps) and recur and not any(recur)  # wavelengths, say
    if not _holds(header, asked) and (2 * sum(recur) > len(recur) or (are_values and not is_scale)):
        raise ValueError(
            f"{place} looks like the other rows; a table needs a header with a name for each column"
        )
    while len(header) > 1 and not header[-1] and any(len(row) < len(header) for row in rows):
        header = header[:-1]
    return distinct_names(cell or f"unnamed {n}" for n, cell in enumerate(header, 1))


def _checked_records(
    contents: bytes, separator: str, header_line: int, width: int
) -> dict[int, list[str]]:
    """The rows below the header, by the line on which each starts."""
    text = re.sub(rf'" +(?=[{separator}\r\n])', '"', _decoded(contents))
    lines = islice(io.StringIO(text, newline=""), header_line, None)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    records, number = {}, header_line + 1
    try:
        for row in reader:
            is_short = len(row) < width and any(map(str.strip, row))
            if is_short or any(map(str.strip, row[width:])):
                raise csv.Error(
                    f"it has {'fewer' if is_short else 'more'} cells than the header's {width}; "
                    f"a cell that holds {separator!r} must stand in double quotes"
                )
            if len(row) > 1 or any(map(str.strip, row)):
                records[number] = [*row, *[""] * width][:width]
            number = header_line + reader.line_num + 1
    except csv.Error as error:
        is_quoting = "expected" in str(error)
        raise LineError(
            number, "a double quote is out of place" if is_quoting else str(error)
        ) from None
    return records


def _decimal_mark(cells: Iterable[str], separator: str) -> str:
    """Semicolons are there to allow commas. Between tabs, 1,234 may as well be a thousand."""
    decimals = filter(_COMMA_DECIMAL.fullmatch, cells) if separator != "," else ()
    return "," if any(separator == ";" or not _THOUSANDS.fullmatch(c) for c in decimals) else "."
