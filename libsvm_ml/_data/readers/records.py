"""Reads JSON and fastText files as sheets."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from typing import Any

from ..._utils.files import TOO_LONG, LineError
from ..._utils.limits import MAX_LINE_LENGTH
from ..cells.frames import table_of
from ..cells.sheet import Sheet
from ..cells.spellings import headers_as_asked
from ..request import Request
from .source import FASTTEXT_MARK, DataFile, decoded

_FEW_CELLS, _LEAST_FILLED = 10**6, 0.01  # a larger table of records must be at least so full


def json_sheets(file: DataFile, request: Request) -> Iterator[Sheet]:
    """Read a record from each line, or one array of records."""
    array = _array_of_records(file)
    if array:
        yield _records_sheet(array, request, [])
        return
    all_keys = []
    if request.batch_bytes and request.like:  # a batch must have the columns that others have
        wanted = [*request.asked, *request.layout.label_columns(request.known_labels)]
        all_keys = _keys_among(file, request, [*wanted, *request.layout.ignored])
    for records in _line_records(file, request):
        yield _records_sheet(records, request, all_keys)


def _array_of_records(file: DataFile) -> dict[str, Any] | None:
    start = next(filter(None, map(bytes.lstrip, file.chunks(1024))), b"")
    if not start.startswith(b"["):
        return None
    text = decoded(file.text)
    with suppress(ValueError, RecursionError):
        records = json.loads(text)
        if all(isinstance(record, dict) for record in records):
            return {f"record {number}": record for number, record in enumerate(records, 1)}
    return None


def _line_records(file: DataFile, request: Request) -> Iterator[dict[str, Any]]:
    """Give batches of records, each under the name of its place in the file."""
    for text, lines_before in _whole_lines(file, request.batch_bytes):
        records = {}
        for number, line in enumerate(re.split(r"\r\n?|\n", text), lines_before + 1):
            if not line.strip():
                continue
            try:
                record = json.loads(line)
            except (ValueError, RecursionError):
                record = None
            if not isinstance(record, dict):
                raise LineError(number, "each line must be one JSON object, or the file one array")
            records[f"line {number}"] = record
        yield records


def _keys_among(file: DataFile, request: Request, wanted: list[str]) -> list[str]:
    """Find the keys of the wanted columns. Usually the first batch has them all."""
    keys: dict[str, None] = {}
    for records in _line_records(file, request):
        keys.update(dict.fromkeys(chain.from_iterable(records.values())))
        if request.asked.union(request.layout.ignored) <= set(headers_as_asked(keys, wanted)):
            break
    return list(keys)


def _whole_lines(file: DataFile, batch_bytes: int | None) -> Iterator[tuple[str, int]]:
    """Give batches of lines, each with the number of lines before it."""
    rest, lines_before = b"", 0
    for chunk in file.chunks(batch_bytes):
        end = rest.rstrip().rfind(b"\n") + 1
        if end:
            yield decoded(rest[: end - 1], lines_before), lines_before
            lines_before += rest.count(b"\n", 0, end)
        rest = rest[end:] + chunk
        _refuse_long_lines(rest, lines_before)
    yield decoded(rest, lines_before).rstrip(), lines_before


def _refuse_long_lines(text: bytes, lines_before: int) -> None:
    start = 0
    while len(text) - start > MAX_LINE_LENGTH:
        end = max(text.rfind(mark, start, start + MAX_LINE_LENGTH + 1) for mark in (b"\n", b"\r"))
        if end < 0:
            raise LineError(lines_before + text.count(b"\n", 0, start) + 1, TOO_LONG)
        start = end + 1


def _records_sheet(records: dict[str, Any], request: Request, first_keys: list[str]) -> Sheet:
    rows = records.values()
    keys = list(dict.fromkeys(chain(first_keys, chain.from_iterable(rows))))
    if len(keys) * len(rows) > max(_FEW_CELLS, sum(map(len, rows)) / _LEAST_FILLED):
        raise ValueError(
            f"its {len(rows):,} records have {len(keys):,} keys among them, and share few; "
            "each key is a column, so put such names in a list under one key"
        )
    names = headers_as_asked(keys, request.asked)
    columns = {name: [row.get(key) for row in rows] for name, key in zip(names, keys, strict=True)}
    return Sheet(table_of(columns), locate=lambda row: list(records)[row])


def fasttext_sheets(file: DataFile, request: Request) -> Iterator[Sheet]:
    """Give the columns `text` and `__label__`. A blank line is a row only where it is predicted."""
    tag_end = request.tag_separator or request.layout.tag_separator.strip(";")
    for text, _ in _whole_lines(file, request.batch_bytes):
        if tag_end:
            text = re.sub(rf"(?a)({FASTTEXT_MARK}\S*?){re.escape(tag_end)}", r"\1 ", text)
        texts, tags = [], []
        for line in re.split(f"\n|\r(?={FASTTEXT_MARK})", text):  # old Macs end lines so
            words = re.findall(r"(?a)\S+", line)
            if not (words or request.like):
                continue
            marked = [word for word in words if word.startswith(FASTTEXT_MARK)]
            texts.append(" ".join(word for word in words if not word.startswith(FASTTEXT_MARK)))
            tags.append([word.removeprefix(FASTTEXT_MARK) for word in marked] if words else None)
        columns: dict[str, list[Any]] = {"text": texts}
        if any(tags):
            columns[FASTTEXT_MARK] = tags
        yield Sheet(table_of(columns))
