"""Tables, from files or frames: which columns are labels, and which are features."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np

from .._core.utils.arrays import Array
from .._core.utils.files import quoted
from .._core.utils.options import Labels, column_names
from .columns import Sheet, Words, as_words, blanks_in, distinct_names, frame_sheet, is_frame
from .dataset import Dataset, Origin
from .encoding import Encoding
from .kinds import Refusal, check_named, check_refusals, decided_table, name_list, table_like
from .label_columns import class_labels, flag_labels, flag_rows, flags_in, tag_labels
from .labels import as_indicator, is_collection, warn_of_senseless, with_unknown
from .request import DataFile, Request, assembled, label_file_beside, named_labels
from .table_files import (
    FASTTEXT_MARK,
    csv_sheet,
    excel_sheet,
    fasttext_sheet,
    json_sheet,
    parquet_sheet,
)
from .tags import tag_rows

_DELIMITED = (".csv", ".tsv", ".tab")
TABLE_READERS = {".parquet": parquet_sheet, ".pq": parquet_sheet, ".xlsx": excel_sheet}
TABLE_READERS |= {".jsonl": json_sheet, ".ndjson": json_sheet}
_TOTAL = re.compile(r"(?i)((grand )?totals?|sum):?")
_OTHER_FORMAT = re.compile(r"(?i)\s*(@relation\s|([-+.,\de\s]*\s)?(qid|\d+):[-+.\de]+(\s|$))")
_HOW = "name them with labels= (--labels), or name a column of tags with tags= (--tags)"


def read_table(file: DataFile, request: Request) -> Dataset | None:
    sheet: Sheet | None
    if _is_fasttext(file, request):
        sheet = fasttext_sheet(file.contents)
        tags = FASTTEXT_MARK if FASTTEXT_MARK in sheet.columns else None
        request = replace(request, tags=tags, declared={"text": "text", **request.declared})
    elif (sheet := _sheet(file, request)) is None:
        return None
    like, declared, ignored = request.encoding, request.declared, request.ignored(sheet.columns)
    check_named(declared, sheet.columns, "of this table")
    encoding, label_columns = _label_columns(list(sheet.columns), request, file.source)
    encoding, Y, labels = _labels(sheet, encoding, label_columns, request)
    skipped, refused = {*label_columns, *ignored}, dict[str, Refusal]()
    if not (features := [name for name in sheet.columns if name not in skipped]):
        raise ValueError("no column is left for features")
    if like and like.shares_names(features):
        table = table_like(sheet, like.attributes)
    else:
        table, refused = decided_table(
            sheet, features, declared, refuses_ids=not like, separator=request.tag_separator
        )
        check_refusals({} if request.is_for_describing else refused)
    texts = {
        name: as_words(sheet.columns[name]).cells() for name in sheet.columns if name in ignored
    }
    origin = Origin(replace(encoding, ignored=ignored), table, texts, refused=refused)
    return assembled(origin, Y, labels, request, file.source)


def _sheet(file: DataFile, request: Request) -> Sheet | None:
    like = request.encoding or Encoding()
    asked = {*request.ignore, *request.declared, *filter(None, [request.tags])}
    asked |= {each.name for each in like.attributes if like.is_named}
    if is_collection(request.labels) or (
        isinstance(request.labels, str) and not request.labels.lower().endswith(".xml")
    ):
        asked |= set(name_list(request.labels))

    def as_text(names: Sequence[str]) -> set[str]:
        texts = {name for name, kind in request.declared.items() if kind != "numeric"}
        texts |= {each.name for each in like.attributes if each.kind != "numeric"}
        columns = _label_columns(names, request, file.source)[1]
        return {*texts, *request.ignore, *like.ignored, *columns[: len(columns) == 1]}

    if is_frame(file.source):
        frame = file.source.collect() if hasattr(type(file.source), "collect") else file.source
        sheet = frame_sheet(frame, as_text(distinct_names(column_names(frame) or ())), asked)
    elif file.suffix in TABLE_READERS:
        sheet = TABLE_READERS[file.suffix](file.contents, asked, as_text)
    elif _is_delimited(file, request):
        sheet = csv_sheet(file.contents, asked, as_text)
    else:
        return None
    sheet = sheet if sheet.is_typed else _tidied(sheet, keeps_gap_rows=bool(request.encoding))
    if not len(sheet):
        raise ValueError("it has no rows")
    return sheet


def _tidied(sheet: Sheet, keeps_gap_rows: bool) -> Sheet:
    """Without what spreadsheets add. A row to predict stays, so that no prediction shifts."""
    columns = {
        name: column
        for name, column in sheet.columns.items()
        if not (name.startswith("unnamed ") and blanks_in(column).all())
    }
    locate, kept = sheet.locate, np.flatnonzero(keeps_gap_rows | ~_gap_rows(sheet))
    if locate and len(kept) < len(sheet):
        columns = {name: column[kept] for name, column in columns.items()}
        sheet = replace(sheet, locate=lambda row: locate(int(kept[row])))
    sheet = replace(sheet, columns=columns)
    for name, column in islice(columns.items(), len(kept) > 2):
        *above, last = column.cells() if isinstance(column, Words) else [""]
        if _TOTAL.fullmatch(last) and last not in above:
            raise ValueError(
                f"{sheet.place(name, len(above))} is {last!r}; remove this row of totals"
            )
    return sheet


def _gap_rows(sheet: Sheet) -> Array:
    rows = np.full(len(sheet), not sheet.is_typed)
    for column in sheet.columns.values():
        if not rows.any():
            break
        rows &= blanks_in(column)
    return rows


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


def _is_fasttext(file: DataFile, request: Request) -> bool:
    """By a tag near its start, or because the model was trained on such a file."""
    is_table = is_frame(file.source) or file.suffix in (*_DELIMITED, *TABLE_READERS)
    if (
        is_table
        or request.tags
        or request.labels is not None
        or _OTHER_FORMAT.match(file.first_line)
    ):
        return False
    is_expected = request.encoding is not None and request.encoding.tags == FASTTEXT_MARK
    return is_expected or any(word.startswith(FASTTEXT_MARK) for word in file.start.split())


def _label_columns(
    names: Sequence[str], request: Request, source: Any
) -> tuple[Encoding, list[str]]:
    """How the labels are given, and the columns that give them, present or not."""
    given, like, ignored = request.labels, request.encoding, request.ignored(names)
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
            own = {
                name: getattr(like, name) for name in ("class_attribute", "tags", "tag_separator")
            }
            return Encoding(**own), [column] if column else flags
    given = label_file_beside(source) if given is None else given
    if given is not None:
        columns = [name for name in named_labels(given, names) if name not in ignored]
        is_class = like and columns == [like.class_attribute]
        return Encoding(class_attribute=columns[0] if is_class else None), columns
    columns = [name for name in names if name.lower() == "class" and name not in ignored][:1]
    if not (columns or like or request.is_for_describing):
        listed = ", ".join(map(quoted, names[:6])) + ", ..." * (len(names) > 6)
        raise ValueError(f"it does not say which of its columns ({listed}) are labels; {_HOW}")
    return Encoding(class_attribute=columns[0] if columns else None), columns


def _labels(
    sheet: Sheet, encoding: Encoding, columns: list[str], request: Request
) -> tuple[Encoding, Array | None, Labels]:
    """The encoding gains what the cells say about the labels' form, unless the model has that."""
    like, known = request.encoding, request.known_labels
    if not (present := [name for name in columns if name in sheet.columns]):
        return encoding, None, ()
    name, is_declared = present[0], request.declared.get(present[0]) == "categorical"
    advice, separators = f"name column {name!r} with tags= or --tags", ";|,"
    if encoding.tags:
        rows = tag_rows(sheet, name, encoding.tag_separator)
        matrix = None if like and like.tags and not like.tags_are_flags else flag_rows(rows, sheet)
        encoding = replace(encoding, tags_are_flags=bool(matrix))
        Y, labels = (as_indicator(matrix)[0], ()) if matrix else tag_labels(rows, name, known)
        labels = labels or tuple(range(Y.shape[1]))
        advice, separators = (
            f"name it with tag_separator= or --tag-separator for {name!r}",
            ";|,#\n ",
        )
    elif encoding.class_attribute or (len(columns) == 1 and _holds_classes(sheet, name, request)):
        encoding = replace(encoding, class_attribute=name)
        Y, labels = class_labels(sheet, name, known, is_declared)
    else:
        # Tick boxes have no other way to say no.
        flags = np.array([flags_in(sheet, each) for each in present])
        are_ticks = bool((flags == 1).any() and not (flags < 1).any())
        are_ticks &= any(blanks_in(sheet.columns[each]).any() for each in present)
        blank_is_no = request.blank_is_no or (like.blank_is_no if like else are_ticks)
        encoding, separators = replace(encoding, blank_is_no=blank_is_no), ""
        Y, labels = flag_labels(sheet, columns, blank_is_no)
    if not like:
        warn_of_senseless(Y, labels, advice, separators)
    return (
        encoding,
        with_unknown(np.ma.filled(Y, False), np.ma.getmaskarray(Y) | _gap_rows(sheet)[:, None]),
        labels,
    )


def _holds_classes(sheet: Sheet, name: str, request: Request) -> bool:
    """A yes/no column does, unless it is named in a list or its blanks mean no."""
    if request.known_labels == (name,):
        return False
    flags = flags_in(sheet, name)
    if name in request.declared or not np.isin(flags[~np.isnan(flags)], (0, 1)).all():
        return True
    return request.names_one_column(name) and not request.blank_is_no and bool((flags == 0).any())
