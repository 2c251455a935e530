"""The tables that commands write: CSV, TSV, Parquet or JSON Lines, by the file's suffix."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, TypeAlias

from .._data.readers.source import TABLE_FORMATS
from .._utils.arrays import format_numbers
from .._utils.files import replacing, table_suffix
from .._utils.vector_text import NUMBER

Column: TypeAlias = tuple[str, Iterable[Any]]  # its cells are text, numbers or None

_SEPARATORS = {".csv": ",", ".tsv": "\t", ".tab": "\t"}


def is_table_path(path: str) -> bool:
    form = TABLE_FORMATS.get(suffix := table_suffix(path))
    if form == "excel" or suffix == ".json":
        raise ValueError(f"{path}: we write no {suffix}; end it in .csv, .tsv, .parquet or .jsonl")
    return form is not None


def write_table(
    path: str, ids: Iterable[Column], own: Sequence[Column], more: Iterable[Column] = ()
) -> None:
    """Our `own` columns keep their names, and the user's give way with an underscore."""
    taken, before, after = {name for name, _ in own}, dict[str, Any](), dict[str, Any]()
    for renamed, columns in ((before, ids), (after, more)):
        for name, cells in columns:
            while name in taken:
                name += "_"
            taken.add(name)
            renamed[name] = list(cells)
    table, suffix = before | {name: list(cells) for name, cells in own} | after, table_suffix(path)
    with replacing(path) as stream:
        if suffix in _SEPARATORS:
            stream.writelines(_delimited(table, _SEPARATORS[suffix]))
        elif TABLE_FORMATS[suffix] == "json":
            rows = (dict(zip(table, row, strict=True)) for row in zip(*table.values(), strict=True))
            stream.writelines(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)
        else:
            import pyarrow.parquet

            pyarrow.parquet.write_table(pyarrow.table(table), stream.buffer)


def _delimited(table: dict[str, Sequence[Any]], separator: str) -> Iterator[str]:
    def written(cell: Any) -> str:
        if not isinstance(cell, str):
            return "" if cell is None else format_numbers([cell])[0]
        # A spreadsheet may be set to split at any of these.
        needs_quotes = re.search(rf'[{separator}"\r\n]|[,;\t]\s*[-+=@]', text := inert(cell))
        return '"' + text.replace('"', '""') + '"' if needs_quotes else text

    rows = [list(table), *zip(*table.values(), strict=True)]
    lines = [separator.join(map(written, row)) + "\n" for row in rows]
    if not all(map(str.isascii, lines)):
        yield "\ufeff"  # without it, Excel assumes the machine's own encoding
    yield from lines


def inert(text: str) -> str:
    """With an apostrophe before what a spreadsheet would run, or what looks as if it had one."""
    is_formula = re.match(r"['\s]*[-+=@]|[\t\r]", text) and not re.fullmatch(NUMBER, text)
    return "'" + text if is_formula else text
