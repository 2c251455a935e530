"""Makes a `Dataset` of any table: tidies its sheet, and reads its labels and its features."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..._utils.arrays import Array
from ..._utils.checks import warn
from ..._utils.files import naming, source_name
from ..cells.frames import frame_table
from ..cells.numbers import marks_so_far, numerals_in, settled
from ..cells.sheet import CellError, Sheet
from ..cells.spellings import check_named, headers_as_asked, listed, number_readings
from ..columns import Features, joint_kind, read_features, read_like
from ..dataset import Dataset, Origin, assembled
from ..labels import with_unknown
from ..request import Request
from .copied import copied_column
from .delimited import csv_sheets
from .excel import excel_sheets
from .label_columns import holds_classes, label_layout, read_labels
from .parquet import parquet_sheets
from .records import fasttext_sheets, json_sheets
from .source import FASTTEXT_MARK, DataFile

_READERS = {
    "frame": lambda file, request: [Sheet(frame_table(file.source, request.asked))],
    "csv": csv_sheets,
    "parquet": parquet_sheets,
    "excel": excel_sheets,
    "json": json_sheets,
    "fasttext": fasttext_sheets,
}
_TOTAL = re.compile(r"(?i)((grand )?totals?|sum):?")


def read_table(file: DataFile, form: str, request: Request) -> Iterator[Dataset]:
    """Give the whole table, or its batches if the request has a size for them."""
    all_batches = partial(_sheets, file, form, request) if request.batch_bytes else None
    surveys: dict[Any, list[Any]] = {}
    sheets, has_rows = _sheets(file, form, request), False
    for sheet in sheets:
        if not len(sheet):
            continue
        has_rows = True
        batch = replace(sheet, all_batches=all_batches, surveys=surveys)
        try:
            yield _dataset(batch, form, request, file.source)
        except ValueError as error:
            if not request.batch_bytes:
                raise
            # So that the error does not depend on the batches, one of the whole file comes first.
            for later in chain([sheet], sheets):
                _note_marks(replace(later, surveys=surveys), request)
            raise _first_error(batch, form, request, file.source) or error from None
    if not has_rows:
        header = next(_sheets(file, form, request), None)
        if header is None or not (request.like and header.names):
            raise ValueError("it has no rows")
        yield _dataset(header, form, request, file.source)


def _note_marks(sheet: Sheet, request: Request) -> None:
    for each in request.like.attributes if request.like else ():
        if each.kind == "numeric" and each.name in sheet.names:
            marks_so_far(sheet, each.name, numerals_in(sheet, each.name, request.decimal))


def _first_error(sheet: Sheet, form: str, request: Request, source: Any) -> ValueError | None:
    """Find the error of the first row that has one, by halving."""
    first, good_rows, bad_rows = None, -1, len(sheet)
    while bad_rows - good_rows > 1:
        rows = (good_rows + bad_rows) // 2
        try:
            _dataset(replace(sheet, table=sheet.table.slice(0, rows)), form, request, source)
            good_rows = rows
        except ValueError as error:
            first, bad_rows = error, rows
    return first


def count_rows(file: DataFile, form: str, request: Request) -> int:
    return sum(map(len, _sheets(file, form, request)))


def read_tables(files: Sequence[tuple[DataFile, str]], request: Request) -> list[Dataset]:
    """Read each file as it would be read alone, but let all rows decide each column's kind."""
    sheets: list[Sheet] = []
    for file, form in files:
        with naming(file.source):
            (sheet,) = _sheets(file, form, request)
        names = headers_as_asked(sheet.names, sheets[0].names if sheets else ())
        sheets.append(replace(sheet, table=sheet.table.rename_columns(names)))
    filled = [(*file, sheet) for file, sheet in zip(files, sheets, strict=True) if len(sheet)]
    if not filled:
        raise ValueError("the files have no rows")
    sheets = [sheet for *_, sheet in filled]
    kinds: dict[str, str] = {}
    if not request.like and filled[0][1] != "fasttext":
        with naming(filled[0][0].source):
            labels = label_layout(sheets[0].names, request, filled[0][0].source)[1]
        kinds = _joint_kinds(sheets, labels, request)
    request = replace(request, joint_kinds=kinds)
    parts = []
    for file, form, sheet in filled:
        with naming(file.source):
            try:
                parts.append(_dataset(sheet, form, request, file.source))
            except ValueError:
                # A short file may leave a date's order or a decimal mark open. Its kin settle it.
                kin = [
                    s
                    for s in sheets
                    if (s.separator, {*s.names}) == (sheet.separator, {*sheet.names})
                ]
                sheet = replace(sheet, all_batches=kin.copy, surveys={})
                parts.append(_dataset(sheet, form, request, file.source))
    return parts


def _joint_kinds(
    sheets: Sequence[Sheet], label_columns: list[str], request: Request
) -> dict[str, str]:
    kinds, named = {}, {*request.ignore, *request.declared, *request.inherited}
    for name in set.intersection(*(set(sheet.names) for sheet in sheets)):
        chunks, separator = [sheet.table[name] for sheet in sheets], sheets[0].separator
        if len({(chunk.type, s.separator) for chunk, s in zip(chunks, sheets, strict=True)}) > 1:
            chunks = [pa.chunked_array([pa.array(s.texts(name), pa.string())]) for s in sheets]
            separator = ""
        together = Sheet(pa.concat_tables(pa.table({name: each}) for each in chunks), separator)
        if name in label_columns:
            kinds[name] = "class" if holds_classes(together, name, request) else "flags"
        elif name not in named and (kind := joint_kind(together, sheets, name, request)):
            kinds[name] = kind
    return kinds


def _sheets(file: DataFile, form: str, request: Request) -> Iterator[Sheet]:
    layout = request.layout
    wanted = [*request.asked, *layout.label_columns(request.known_labels), *layout.ignored]
    try:
        for sheet in _READERS[form](file, request):
            names = headers_as_asked(sheet.names, wanted)
            sheet = replace(sheet, table=sheet.table.rename_columns(names))
            yield sheet if sheet.separator is None else _tidied(sheet, wanted, request)
    except pa.ArrowException as error:
        raise ValueError(f"it cannot be read as a table: {error}") from None


def _dataset(sheet: Sheet, form: str, request: Request, source: Any) -> Dataset:
    if request.inherited:
        sheet = _as_formerly(sheet, request)
    if form == "fasttext":
        tags = FASTTEXT_MARK if FASTTEXT_MARK in sheet.names else None
        kinds = request.declared if request.inherited else {"text": "text", **request.declared}
        request = replace(request, tags=tags, declared=kinds)
    check_named([*request.declared, *request.keep], sheet.names, "of this table")
    layout, label_columns = label_layout(sheet.names, request, source)
    ignored = request.ignored(sheet.names, label_columns)
    layout, Y, labels = read_labels(sheet, layout, label_columns, request)
    if Y is not None and request.like and sheet.separator is not None:
        Y = with_unknown(
            np.ma.filled(Y, False), np.ma.getmaskarray(Y) | _empty_rows(sheet)[:, None]
        )
    features = _features(sheet, {*label_columns, *ignored}, request)
    layout = replace(
        layout,
        columns=_columns_of(sheet, label_columns, request),
        ignored=tuple(dict.fromkeys([*ignored, *features.ids])),
        ids=features.ids or tuple(n for n in request.layout.ids if request.former and n in ignored),
        verbatim=tuple(name for name, kind in request.declared.items() if kind == "categorical"),
        encoding=request.encoding,
        sheet=request.sheet,
        decimal=request.decimal or features.decimal,
        has_header=request.has_header,
        separator=request.layout.separator if request.like else sheet.separator,
    )
    kept = {name: sheet.texts(name) for name in request.keep}
    if request.copies_types:
        copied = [name for name in sheet.names if name in layout.ignored] + list(kept)
        kept = {name: copied_column(sheet, name) for name in copied}
    origin = Origin(
        table=features.table,
        ignored={name: sheet.texts(name) for name in sheet.names if name in layout.ignored},
        kept=kept,
        numbers={} if request.batch_bytes else _numbers(sheet, ignored, layout.decimal, request),
        file_rows=sheet.file_rows,
        source=source_name(source),
        refused=features.refused,
        guessed=features.guessed_texts,
    )
    return assembled(origin, layout, Y, labels, request)


def _columns_of(sheet: Sheet, label_columns: Sequence[str], request: Request) -> tuple[str, ...]:
    former = request.layout.columns if request.inherited else ()
    names = dict.fromkeys([*former, *sheet.names])
    return tuple(name for name in names if name not in label_columns)


def _as_formerly(sheet: Sheet, request: Request) -> Sheet:
    """Keep the columns that the former model read, in its order, and those that the user names."""
    labels = label_layout(sheet.names, request, None)[1]
    needed = [*request.inherited, *labels]
    check_named(needed, sheet.names, "here, as it was in the training data of --like")
    named = [name for name in sheet.names if name in request.asked]
    wanted = {*needed, *named}
    known = {*wanted, *request.layout.ignored}
    new = [name for name in sheet.names if name not in known]
    if new:
        warn(
            f"the model of --like does not know the columns {listed(new)}, so they are left out; "
            "to use one, name its kind, or name it among --labels"
        )
    earlier = (name for name in request.layout.columns if name not in labels)
    in_order = [name for name in (*earlier, *needed, *named) if name in wanted]
    return replace(sheet, table=sheet.table.select(list(dict.fromkeys(in_order))))


def _features(sheet: Sheet, skipped: set[str], request: Request) -> Features:
    names = [name for name in sheet.names if name not in skipped]
    if not names:
        raise ValueError("no column is left for features")
    if request.like and request.like.shares_names(names):
        return Features(
            read_like(sheet, request), request.layout.ids, request.layout.decimal, {}, ()
        )
    return read_features(sheet, names, replace(request, sets_ids_aside=not request.like))


def _numbers(
    sheet: Sheet, ignored: Sequence[str], mark: str | None, request: Request
) -> dict[str, Array | str]:
    """Read the ignored columns that may be weights, just as features would be read."""
    numbers: dict[str, Array | str] = {}
    for name in set(ignored).intersection(sheet.names):
        if sheet.is_nested(name) or not number_readings(sheet.distinct(name).values[0]):
            continue
        try:
            numerals = numerals_in(sheet, name, request.decimal)
            numbers[name] = settled(sheet, name, numerals, request.decimal, lambda: mark, None)
        except CellError as error:
            numbers[name] = f"{error} (add --decimal . or --decimal ,)"
    return numbers


def _tidied(sheet: Sheet, wanted: Sequence[str], request: Request) -> Sheet:
    """Remove what spreadsheets add. A file to predict keeps its empty rows, so none shifts."""
    unnamed = [name for name in sheet.names if name.startswith("unnamed ")]
    unused = [name for name in unnamed if name not in wanted and sheet.blanks(name).all()]
    sheet = replace(sheet, table=sheet.table.drop_columns(unused))
    is_header = is_empty = np.zeros(len(sheet), dtype=bool)
    if request.like is None:
        is_empty = _empty_rows(sheet)
    if request.has_header and len(sheet.names) > 1:
        is_header = _rows_with(sheet, {name: name for name in sheet.names if name not in unnamed})
    if is_empty.any() or is_header.any():
        kept, locate = np.flatnonzero(~(is_empty | is_header)), sheet.locate
        sheet = replace(
            sheet,
            table=sheet.table.take(kept),
            locate=lambda row: locate(int(kept[row])),
            file_rows=np.flatnonzero(~is_empty[~is_header]),
        )
    if request.like is None and len(sheet) > 2:
        _refuse_totals(sheet)
    return sheet


def _refuse_totals(sheet: Sheet) -> None:
    name = sheet.names[0]
    last = str(sheet.table[name][-1])
    if _TOTAL.fullmatch(last) and sheet.distinct(name).counts()[last] == 1:
        raise sheet.fault(name, last, "starts a row of totals; remove it")


def _empty_rows(sheet: Sheet) -> Array:
    return _rows_with(sheet, dict.fromkeys(sheet.names, ""))


def _rows_with(sheet: Sheet, texts: dict[str, str]) -> Array:
    """Mark the rows that have all of these cells, in any letter case."""
    rows = np.arange(len(sheet))
    for name, text in texts.items():
        column = sheet.table[name] if len(rows) == len(sheet) else sheet.table[name].take(rows)
        if not sheet.is_text(name):
            column = pc.if_else(column.is_null(), "", "\0")
        cells = pc.utf8_trim(column.cast(pa.string()).fill_null(""), " \t\ufeff")
        rows = rows[pc.equal(pc.utf8_lower(cells), pc.utf8_lower(text.strip())).to_numpy()]
        if not len(rows):
            break
    return np.bincount(rows, minlength=len(sheet)) > 0
