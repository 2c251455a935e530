"""Tables, from files or frames: which columns are labels, and which are features."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..._utils.arrays import Array
from ..._utils.limits import Labels
from ..cells.frames import frame_table
from ..cells.lists import separator_in, tag_rows
from ..cells.numbers import numerals_in, settled
from ..cells.sheet import CellError, Sheet
from ..cells.spellings import check_named, headers_as_asked, listed, number_readings
from ..columns import decided, read_like
from ..dataset import Dataset, Origin, assembled
from ..encoding.encoding import Encoding
from ..labels import as_indicator, warn_of_senseless, with_unknown
from ..request import Request
from .delimited import csv_sheet
from .excel import excel_sheet
from .label_columns import class_labels, flag_labels, flag_rows, flags_in, tag_labels
from .label_names import label_file_beside, named_labels
from .parquet import parquet_sheet
from .records import fasttext_sheet, json_sheet
from .source import FASTTEXT_MARK, DataFile

_READERS = {
    "frame": lambda file, request: Sheet(frame_table(file.source, request.asked)),
    "csv": csv_sheet,
    "parquet": parquet_sheet,
    "excel": excel_sheet,
    "json": json_sheet,
    "fasttext": fasttext_sheet,
}
_TOTAL = re.compile(r"(?i)((grand )?totals?|sum):?")
_HOW = "name them with labels= (--labels), or name a column of tags with tags= (--tags)"


def read_table(file: DataFile, form: str, request: Request) -> Dataset:
    sheet: Sheet = _READERS[form](file, request)
    if form == "fasttext":
        tags = FASTTEXT_MARK if FASTTEXT_MARK in sheet.names else None
        request = replace(request, tags=tags, declared={"text": "text", **request.declared})
    like = request.like
    named = [
        *request.asked,
        *(like.label_columns(request.known_labels) + like.ignored if like else ()),
    ]
    sheet = replace(sheet, table=sheet.table.rename_columns(headers_as_asked(sheet.names, named)))
    file_rows = None
    if sheet.separator is not None:
        sheet, file_rows = _tidied(sheet, request)
    if not len(sheet):
        raise ValueError("it has no rows")
    ignored = request.ignored(sheet.names)
    check_named(request.declared, sheet.names, "of this table")
    encoding, label_columns = _label_columns(sheet.names, request, file.source)
    encoding, Y, labels = _labels(sheet, encoding, label_columns, request)
    skipped = {*label_columns, *ignored}
    if not (features := [name for name in sheet.names if name not in skipped]):
        raise ValueError("no column is left for features")
    if like and like.shares_names(features):
        origin = Origin(like, read_like(sheet, request))
    else:
        origin = decided(sheet, features, replace(request, sets_ids_aside=not like))
    own = origin.encoding
    encoding = replace(
        encoding,
        ignored=tuple(dict.fromkeys([*ignored, *own.ids])),
        ids=own.ids,
        decimal=request.decimal or own.decimal,
        has_header=request.has_header,
        is_literal=request.is_literal,
        is_before_5=request.is_before_5,
    )
    texts = {name: sheet.texts(name) for name in sheet.names if name in encoding.ignored}
    numbers = _ignored_numbers(sheet, ignored, encoding.decimal, request)
    origin = replace(origin, encoding=encoding, ignored=texts, numbers=numbers, file_rows=file_rows)
    return assembled(origin, Y, labels, request, file.source)


def _ignored_numbers(
    sheet: Sheet, ignored: Sequence[str], mark: str | None, request: Request
) -> dict[str, Array | str]:
    """Read the ignored columns that may be weights, just as features would be read."""
    numbers: dict[str, Array | str] = {}
    for name in set(ignored).intersection(sheet.names):
        if sheet.is_nested(name) or not number_readings(sheet.distinct(name).values[0]):
            continue
        try:
            numbers[name] = settled(sheet, name, numerals_in(sheet, name, request), mark, request)
        except CellError as error:
            numbers[name] = f"{error} (add --decimal . or --decimal ,)"
    return numbers


def _tidied(sheet: Sheet, request: Request) -> tuple[Sheet, Array | None]:
    """Remove what spreadsheets add. An empty row stays in a file to predict, so that none shifts.

    If empty rows go, this also gives the numbers that the others have in a file to predict.
    """
    unused = [
        name for name in sheet.names if name.startswith("unnamed ") and sheet.blanks(name).all()
    ]
    table, locate = sheet.table.drop_columns(unused), sheet.locate
    empty = _rows_of(sheet, dict.fromkeys(table.column_names, "")) & (request.like is None)
    headers = np.zeros(len(sheet), dtype=bool)
    if request.has_header and table.num_columns > 1:
        names = [name for name in table.column_names if not name.startswith("unnamed ")]
        headers = _rows_of(sheet, {name: name.casefold() for name in names})
    dropped = empty | headers
    file_rows = np.flatnonzero(~empty[~headers]) if empty.any() else None
    if unused or dropped.any():
        kept = np.flatnonzero(~dropped)
        sheet = Sheet(table.take(kept), sheet.separator, lambda row: locate(int(kept[row])))
    if len(sheet) > 2 and not request.like:
        name = sheet.names[0]
        if (
            _TOTAL.fullmatch(last := str(sheet.table[name][-1]))
            and sheet.distinct(name).counts()[last] == 1
        ):
            raise sheet.fault(name, last, "starts a row of totals; remove it")
    return sheet, file_rows


def _rows_of(sheet: Sheet, texts: dict[str, str]) -> Array:
    """A mask of those that have all of these cells, in any letter case."""
    rows = np.arange(len(sheet))
    for name, text in texts.items():
        column = sheet.table[name] if len(rows) == len(sheet) else sheet.table[name].take(rows)
        if not sheet.is_text(name):
            column = pc.if_else(column.is_null(), "", "\0")
        cells = pc.utf8_trim(column.cast(pa.string()).fill_null(""), " \t\ufeff")
        are_equal = pc.equal(pc.utf8_lower(cells), text)
        if not len(rows := rows[are_equal.to_numpy()]):
            break
    return np.bincount(rows, minlength=len(sheet)) > 0


def _label_columns(
    names: Sequence[str], request: Request, source: Any
) -> tuple[Encoding, list[str]]:
    """How the labels are given, and the columns that give them, present or not."""
    given, like, ignored = request.labels, request.like, request.ignored(names)
    if request.tags is not None:
        if given is not None:
            raise ValueError("give either `labels` or `tags`")
        tags = named_labels([request.tags], names)
        return Encoding(tags=tags[0], tag_separator=like.tag_separator if like else ";"), tags
    if given is None and like and (like.label_columns(request.known_labels) or like.is_named):
        own = {name: getattr(like, name) for name in ("class_attribute", "tags", "tag_separator")}
        return Encoding(**own), list(like.label_columns(request.known_labels))
    given = label_file_beside(source, names) if given is None else given
    if given is not None:
        columns = [name for name in named_labels(given, names) if name not in ignored]
        is_class = like and columns == [like.class_attribute]
        return Encoding(class_attribute=columns[0] if is_class else None), columns
    columns = [name for name in names if name.lower() == "class" and name not in ignored][:1]
    if not (columns or like or request.is_for_describing):
        raise ValueError(
            f"it does not say which of its columns ({listed(names)}) are labels; {_HOW}"
        )
    return Encoding(class_attribute=columns[0] if columns else None), columns


def _labels(
    sheet: Sheet, encoding: Encoding, columns: list[str], request: Request
) -> tuple[Encoding, Array | None, Labels]:
    """The encoding gains what the cells say about the labels' form, unless the model has that."""
    like, known = request.like, request.known_labels
    if not (present := list(filter(set(sheet.names).__contains__, columns))):
        return encoding, None, ()
    name, blank_is_no = present[0], request.blank_is_no or bool(like and like.blank_is_no)
    advice, separators = f"name column {name!r} with tags= or --tags", ";|,"
    if encoding.tags:
        separator = request.tag_separator or encoding.tag_separator
        if not (request.tag_separator or request.is_literal):
            separator = separator_in(sheet, name, separator, known)
        as_written = request.is_literal or request.declared.get(name) == "categorical"
        rows = tag_rows(sheet, name, separator, set(known), as_written)
        if blank_is_no:
            is_asked = sheet.texts(name) == "?"
            rows = [row if asked else row or [] for row, asked in zip(rows, is_asked, strict=True)]
        matrix = None if like and like.tags and not like.tags_are_flags else flag_rows(rows)
        encoding = replace(
            encoding, tag_separator=separator, tags_are_flags=bool(matrix), blank_is_no=blank_is_no
        )
        Y, labels = (as_indicator(matrix)[0], ()) if matrix else tag_labels(rows, request)
        labels = labels or tuple(range(Y.shape[1]))
        advice = f"name it with tag_separator= or --tag-separator for {name!r}"
        separators = ";|,#\n "
    elif encoding.class_attribute or (len(columns) == 1 and _holds_classes(sheet, name, request)):
        encoding = replace(encoding, class_attribute=name)
        Y, labels = class_labels(sheet, name, request)
    else:
        # Tick boxes have no other way to say no.
        flags = np.array([flags_in(sheet, each) for each in present])
        are_ticks = (flags == 1).any() and not (flags < 1).any()
        blank_is_no |= bool(are_ticks and not like and any(sheet.blanks(n).any() for n in present))
        encoding, separators = replace(encoding, blank_is_no=blank_is_no), ""
        Y, labels = flag_labels(sheet, columns, blank_is_no)
    if not like:
        warn_of_senseless(Y, labels, advice, separators)
    elif sheet.separator is not None:
        empty = _rows_of(sheet, dict.fromkeys(sheet.names, ""))
        Y = with_unknown(np.ma.filled(Y, False), np.ma.getmaskarray(Y) | empty[:, None])
    return encoding, Y, labels


def _holds_classes(sheet: Sheet, name: str, request: Request) -> bool:
    """A yes/no column does, unless it is named in a list or its blanks mean no."""
    if request.known_labels == (name,):
        return False
    flags = flags_in(sheet, name)
    if name in request.declared or not np.isin(flags[~np.isnan(flags)], (0, 1)).all():
        return True
    return request.names_one_column(name) and not request.blank_is_no and bool((flags == 0).any())
