"""CSV, TSV and Parquet files, and frames."""

from __future__ import annotations

import re
from collections.abc import Collection
from dataclasses import replace
from typing import Any

from .._base import Array
from .._data import (
    Dataset,
    Encoding,
    Labels,
    Origin,
    Sheet,
    as_words,
    class_labels,
    flag_labels,
    frame_sheet,
    is_binary,
    is_frame,
    refuse_row_numbers,
    sheet_table,
    tag_labels,
)
from .delimited import csv_sheet
from .duck import parquet_sheet
from .files import quoted
from .request import DataFile, Request, assembled, label_file_beside, named_labels

_DELIMITED, _PARQUET = (".csv", ".tsv", ".tab"), (".parquet", ".pq")
_OTHER_FORMAT = re.compile(r"(?i)\s*(@relation\s|([-+.,\de\s]*\s)?(qid|\d+):[-+.\de]+(\s|$))")
_HOW = "name them with labels= (--labels), or name a column of tags with tags= (--tags)"


def read_table(file: DataFile, request: Request) -> Dataset | None:
    like = request.encoding
    as_text = {*request.ignore, request.tags or ""}
    if like:
        as_text |= {*like.ignored, like.tags or "", *(a.name for a in like.attributes if a.values)}
    if is_frame(file.source):
        sheet = frame_sheet(file.source, as_text)
    elif file.suffix in _PARQUET:
        sheet = parquet_sheet(file.source, as_text)
    elif _is_delimited(file, request):
        sheet = csv_sheet(file.lines, as_text)
    else:
        return None
    if not len(sheet):
        raise ValueError("it has no rows")

    ignored = request.ignored(sheet.columns)
    encoding, label_columns = _label_columns(sheet, request, file.source, ignored)
    Y, labels = _labels(sheet, encoding, label_columns, request.known_labels)
    skipped = {*label_columns, *ignored}
    features = [name for name in sheet.columns if name not in skipped]
    if not features:
        raise ValueError("no column is left for features")
    if not like:
        refuse_row_numbers(sheet, features)
    table = sheet_table(sheet, features, like)
    texts = {
        name: as_words(cells).cells() for name, cells in sheet.columns.items() if name in ignored
    }
    origin = Origin(replace(encoding, ignored=ignored), table, texts)
    return assembled(origin, Y, labels, request, file.source)


def _is_delimited(file: DataFile, request: Request) -> bool:
    """By its name or, as on standard input, because its columns are asked for by name."""
    if _OTHER_FORMAT.match(line := file.first_line):
        return False
    by_name = (
        request.labels is not None
        or request.tags
        or (request.encoding and request.encoding.is_named)
    )
    has_names = re.search(r"[^-+.,:\de\s]", line) and not line.lstrip().startswith(("%", "@", "#"))
    return file.suffix in _DELIMITED or bool(by_name and has_names)


def _label_columns(
    sheet: Sheet, request: Request, source: Any, ignored: Collection[str]
) -> tuple[Encoding, list[str]]:
    """How the labels are given, as an encoding, and the columns that give them, present or not."""
    given, like, names = request.labels, request.encoding, list(sheet.columns)
    if request.tags is not None:
        if given is not None:
            raise ValueError("give either `labels` or `tags`")
        if not request.tag_separator:
            raise ValueError("`tag_separator` must not be empty")
        tags = named_labels([request.tags], names)
        return Encoding(tags=tags[0], tag_separator=request.tag_separator), tags
    if given is None and like:
        column = like.tags or like.class_attribute
        flags = [label for label in request.known_labels if isinstance(label, str)]
        if column or flags or like.is_named:
            return replace(like, attributes=(), scaler=None, spared=None, is_kernel=False), [
                column
            ] if column else flags
    given = label_file_beside(source) if given is None else given
    if given is None:
        columns = [name for name in names if name.lower() == "class" and name not in ignored][:1]
        if not columns and not like:
            listed = ", ".join(map(quoted, names[:6])) + ", ..." * (len(names) > 6)
            raise ValueError(f"it does not say which of its columns ({listed}) are labels; {_HOW}")
    else:
        columns = [name for name in named_labels(given, names) if name not in ignored]
    is_class = len(columns) == 1 and (given is None or not is_binary(sheet, columns[0]))
    is_class |= bool(like and columns == [like.class_attribute])
    return Encoding(class_attribute=columns[0] if is_class else None), columns


def _labels(
    sheet: Sheet, encoding: Encoding, columns: list[str], known: Labels
) -> tuple[Array | None, Labels]:
    if not sheet.columns.keys() & columns:
        return None, ()
    if encoding.tags:
        return tag_labels(sheet, encoding.tags, encoding.tag_separator, known)
    if encoding.class_attribute:
        return class_labels(sheet, encoding.class_attribute, known)
    return flag_labels(sheet, columns)
