"""Reads data of any format."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import Any

from .._data.dataset import Dataset, origin_of, warn_of_guesses
from .._data.joining import joined
from .._data.readers.arff import read_arff
from .._data.readers.libsvm_text import TextRows, joined_rows, read_text
from .._data.readers.source import DataFile
from .._data.request import Request, declared_kinds, name_list
from .._utils.checks import check_choice
from .._utils.containers import is_frame, most_common
from .._utils.files import FilePath, naming
from .model import Model, encoding_of


def read_dataset(
    source: Any,
    *,
    labels: FilePath | Sequence[str] | int | None = None,
    tags: str | None = None,
    tag_separator: str | None = None,
    ignore: Sequence[str] = (),
    categorical: Sequence[str] = (),
    numeric: Sequence[str] = (),
    text: Sequence[str] = (),
    multivalued: Sequence[str] = (),
    dates: Mapping[str, str] | None = None,
    decimal: str | None = None,
    header: bool = True,
    encoding: str | None = None,
    sheet: str | None = None,
    embed: FilePath | None = None,
    blank_is_no: bool = False,
    like: Dataset | Model | None = None,
) -> Dataset:
    """Read a CSV, TSV, Parquet, Excel, JSON Lines, ARFF, fastText or LibSVM file, or a frame.

    A file may be compressed as .gz, .bz2 or .xz, and "-" is standard input. A list of files with
    the same columns gives all of their rows, in that order.

    labels: which columns are labels: their names, a count (n for the first n, -n for the last
        n), or Mulan's XML file. One column that is not binary is the class. By default an XML
        file beside the data, then MEKA's `-C n`, then a column named class.
    tags: in place of `labels`, the column that holds each row's labels, as a list or as text
        with `tag_separator` between them; by default the first of ; | a line break and , that
        occurs.
    ignore: columns to leave out. Ids are set aside unasked.
    categorical, numeric: columns of that kind, whatever they look like. In a numeric one, a cell
        that is no number is a gap.
    text: columns of free text.
    multivalued: columns with several categories in a cell, spelled as tags are.
    dates: {column: strptime's format}, for dates that are ambiguous or unusual.
    decimal: "." or ","; the other mark may then group thousands.
    header: False if the first row is data; the columns are then named "1", "2", ...
    encoding: of the file's characters, if it is not UTF-8.
    sheet: the name of a workbook's sheet; by default the one whose header has the wanted columns.
    embed: the name or folder of a sentence-transformers model, whose embedding joins the words
        of each text column. It needs the `embed` extra.
    blank_is_no: an empty cell in a label column means no, and not unknown.
    like: the training data or its model, whose columns, index base and label order a test file
        must take. Labels that it lacks get columns after its own.
    """
    check_choice("blank_is_no", blank_is_no, (False, True))
    request = request_for(
        like,
        labels=labels,
        tags=tags,
        tag_separator=tag_separator,
        ignore=ignore,
        kinds={
            "categorical": categorical,
            "numeric": numeric,
            "text": text,
            "multivalued": multivalued,
        },
        dates=dates,
        decimal=decimal,
        header=header,
        encoding=encoding,
        sheet=sheet,
        embed=embed,
        blank_is_no=bool(blank_is_no),
    )
    if isinstance(source, list | tuple):
        data = as_dataset(read_several(source, request), source[0], request)
    else:
        data = as_dataset(read_file(source, request), source, request)
    warn_of_guesses(origin_of(data))
    return data


def request_for(
    like: Dataset | Model | None, ignore: Any, kinds: dict[str, Any], dates: Any, **options: Any
) -> Request:
    """Gather the options of `read_dataset`.

    `kinds` lists the columns that are declared as each kind.
    """
    dates = _date_formats(dates or {})
    declared = declared_kinds(**kinds, date=list(dates))
    request = Request(ignore=tuple(name_list(ignore)), declared=declared, dates=dates, **options)
    if like is None:
        return request
    if isinstance(like, Model):
        encoding = encoding_of(like)
    elif isinstance(like, Dataset):
        encoding = origin_of(like).encoding
    else:
        raise ValueError(f"like must be a Dataset or a Model, got {type(like).__name__}")
    return replace(request, like=encoding, known_labels=tuple(like.labels))


def _date_formats(given: Any) -> dict[str, str]:
    if not (isinstance(given, Mapping) and all("%" in str(form) for form in given.values())):
        raise ValueError("dates must map each column to a format of strptime, such as %d/%m/%Y")
    for form in given.values():
        codes = re.findall("%[^%]", form.replace("%%", ""))
        if len(set(codes)) < len(codes):
            raise ValueError(
                f"the date format {form} has {most_common(codes)} twice; "
                "the month is %m, and the minute is %M"
            )
        try:
            datetime.strptime("", form.replace("%Z", "%z"))
        except ValueError:
            continue  # as any format does for no text
        except re.error:
            raise ValueError(
                f"the date format {form} gives a part twice, as %z and %Z do with the zone; "
                "keep one, or leave the format out"
            ) from None
    return {str(name): form for name, form in given.items()}


def read_file(source: Any, request: Request) -> Dataset | TextRows:
    """Read a whole file. LibSVM text is left as written, since it may hold regression targets."""
    (contents,) = read_batches(source, replace(request, batch_bytes=None))
    return contents


def read_batches(source: Any, request: Request) -> Iterator[Dataset | TextRows]:
    """Read a file in batches of the request's size. ARFF and workbooks come as one."""
    with naming(source), ExitStack() as open_files:
        file = DataFile(source, request.encoding, open_files)
        form = _format_of(file, request)
        if form:
            from .._data.readers.tabular import read_table  # only tables need Arrow

            yield from read_table(file, form, request)
        elif (data := read_arff(file, request)) is not None:
            yield data
        else:
            yield from read_text(file, request)


def rows_in(source: Any, request: Request) -> int | None:
    """Count the rows of a table that can be read again, without reading what its cells mean."""
    if not (Path(source).is_file() or Path(source).is_dir()):
        return None
    with naming(source), ExitStack() as open_files:
        file = DataFile(source, request.encoding, open_files)
        form = _format_of(file, request)
        if form in (None, "excel"):
            return None
        from .._data.readers.tabular import count_rows  # only tables need Arrow

        return count_rows(file, str(form), request)


def _format_of(file: DataFile, request: Request) -> str | None:
    """Name the table format, if it is a table, and refuse the options that do not apply."""
    form = file.table_format(request)
    if not request.header and form not in ("csv", "excel"):
        raise ValueError("only a CSV, TSV or Excel file can lack a header")
    if request.sheet not in (None, request.layout.sheet) and form != "excel":
        raise ValueError("only an Excel workbook has sheets")
    if request.embed and not form:
        raise ValueError("embed needs a table or a fastText file, with a text column")
    return form


def read_several(sources: Sequence[Any], request: Request) -> Dataset | TextRows:
    if not sources or not all(isinstance(s, str | os.PathLike) or is_frame(s) for s in sources):
        raise ValueError("a list must hold the paths of one or more files")
    alone, parts, tables = replace(request, joint_kinds={}), list[Any](), []
    with ExitStack() as open_files:
        for source in sources:
            with naming(source):
                file = DataFile(source, request.encoding, open_files)
                if form := _format_of(file, request):
                    tables.append((file, form))
                else:
                    data = read_arff(file, alone)
                    parts.append(next(read_text(file, alone)) if data is None else data)
        if tables and not parts:
            from .._data.readers.tabular import read_tables  # only tables need Arrow

            return joined(read_tables(tables, request), request)
    if tables or len(set(map(type, parts))) > 1:
        raise ValueError("tables, ARFF and LibSVM text cannot be joined with each other")
    return joined_rows(parts) if isinstance(parts[0], TextRows) else joined(parts, request)


def as_dataset(contents: Dataset | TextRows, source: Any, request: Request) -> Dataset:
    if isinstance(contents, Dataset):
        return contents
    with naming(source):
        return contents.dataset(request.like, request.known_labels)
