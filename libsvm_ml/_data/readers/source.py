"""The file that is read, and which format it has."""

from __future__ import annotations

import codecs
import io
import os
import re
from contextlib import ExitStack
from functools import cached_property
from itertools import chain, islice
from pathlib import Path
from typing import Any

from ..._utils.containers import is_frame
from ..._utils.files import NOT_TEXT, LineError, Lines, opened_bytes, opened_lines, table_suffix
from ..request import Request

FASTTEXT_MARK = "__label__"
TABLE_FORMATS = {
    suffix: form
    for form, suffixes in {
        "csv": ".csv .tsv .tab",
        "parquet": ".parquet .pq",
        "excel": ".xlsx .xlsm .xls .ods",
        "json": ".jsonl .ndjson .json",
    }.items()
    for suffix in suffixes.split()
}
_NO_TABLE = re.compile(r"(?i)\s*(@relation\s|([-+.,\de\s]*\s)?(qid|\d+):[-+.\de]+(\s|$))")


class DataFile:
    """A source that is opened only if a reader asks for its contents."""

    def __init__(self, source: Any, encoding: str | None, open_files: ExitStack) -> None:
        self.source, self._encoding, self._open_files = source, encoding, open_files
        self._is_path = isinstance(source, str | os.PathLike) and source != "-"
        self.suffix = table_suffix(source) if self._is_path else ""

    def table_format(self, request: Request) -> str | None:
        """By its name or, as on standard input, by what is asked of it. None if it is no table."""
        if is_frame(self.source):
            return "frame"
        if self._is_path and (Path(self.source).is_dir() or ".parquet." in Path(self.source).name):
            return TABLE_FORMATS.get(self.suffix, "parquet")
        if TABLE_FORMATS.get(self.suffix, "csv") != "csv":
            return TABLE_FORMATS[self.suffix]
        line, like = self.first_line, request.like
        if _NO_TABLE.match(line):
            return None
        if self.suffix in TABLE_FORMATS:
            return "csv"
        names_labels = request.labels is not None or request.tags
        has_tags = any(re.search(rf"(^|\s){FASTTEXT_MARK}", line) for _, line in self._opening[0])
        if not names_labels and (has_tags or (like and like.tags == FASTTEXT_MARK)):
            return "fasttext"
        if not (names_labels or (like and like.is_named) or not request.has_header):
            return None
        if line.lstrip().startswith('{"'):
            return "json"
        has_names = re.search(r"[^-+.,:\de\s]", line) or not request.has_header
        return "csv" if has_names and not line.lstrip().startswith(("%", "@", "#")) else None

    @cached_property
    def contents(self) -> bytes:
        if hasattr(self.source, "read"):
            return "".join(line for _, line in self.lines).encode()
        with opened_bytes(self.source) as stream:
            return bytes(stream.read())

    @cached_property
    def text(self) -> bytes:
        """The contents in UTF-8, without a byte order mark."""
        try:
            own = self.contents.decode(self._encoding).encode() if self._encoding else self.contents
        except LookupError:
            raise ValueError(f"{self._encoding!r} is no character encoding") from None
        return own.removeprefix(codecs.BOM_UTF8)

    @property
    def first_line(self) -> str:
        """The first that is not blank."""
        return next(line for _, line in self._opening[0] if line.strip())

    @cached_property
    def lines(self) -> Lines:
        """All of them, once."""
        return chain(*self._opening)

    @cached_property
    def _opening(self) -> tuple[list[tuple[int, str]], Lines]:
        """Its first lines, and the others. A pipe opens only once, so it is held in memory."""
        source, start = self.source, []
        is_file = self._is_path and Path(source).is_file()
        if not hasattr(source, "read") and (self._encoding or not is_file):
            source = io.TextIOWrapper(io.BytesIO(self.text), "utf-8", "replace")
        for number, line in (lines := self._open_files.enter_context(opened_lines(source))):
            start.append((number, line))
            if line.strip():
                return [*start, *islice(lines, 20)], lines
        raise ValueError("the file has no rows")


def decoded(text: bytes) -> str:
    try:
        if (position := text.find(b"\0")) < 0:
            return text.decode()
    except UnicodeDecodeError as error:
        position = error.start
    raise LineError(text.count(b"\n", 0, position) + 1, NOT_TEXT)
