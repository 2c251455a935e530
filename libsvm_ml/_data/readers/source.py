"""Opens the file that is read, and finds its format."""

from __future__ import annotations

import codecs
import io
import os
import re
from collections.abc import Iterator
from contextlib import ExitStack
from functools import cached_property
from itertools import chain, islice
from pathlib import Path
from typing import Any

from ..._utils.containers import is_frame
from ..._utils.files import (
    NOT_TEXT,
    LineError,
    Lines,
    opened_bytes,
    opened_lines,
    table_suffix,
    why_no_text,
)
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
_SIGNATURES = {
    b"PK\x03\x04": ("an Excel workbook or another zip file", ".xlsx, or unpack it"),
    b"\xd0\xcf\x11\xe0": ("an old Excel workbook", ".xlsx, once it is saved in that format"),
    b"PAR1\x15": ("a Parquet file", ".parquet"),
}
_NO_TABLE = re.compile(r"(?i)\s*(@relation\s|([-+.,\de\s]*\s)?(qid|\d+):[-+.\de]+(\s|$))")


class DataFile:
    """Stands for a source, which is opened only if a reader asks for its contents."""

    def __init__(self, source: Any, encoding: str | None, open_files: ExitStack) -> None:
        self.source, self._encoding, self._open_files = source, encoding, open_files
        self._is_path = isinstance(source, str | os.PathLike) and source != "-"
        self._is_file = self._is_path and Path(source).is_file()
        self.suffix = table_suffix(source) if self._is_path else ""
        try:
            "a".encode(encoding or "utf-8")
        except LookupError:
            raise ValueError(f"{encoding!r} is no character encoding") from None

    def table_format(self, request: Request) -> str | None:
        """Name its format as a table, from its name or else from what is asked of it."""
        if is_frame(self.source):
            return "frame"
        if self._is_path and (Path(self.source).is_dir() or ".parquet." in Path(self.source).name):
            return TABLE_FORMATS.get(self.suffix, "parquet")
        form = TABLE_FORMATS.get(self.suffix)
        if form not in (None, "csv"):
            return form
        if _NO_TABLE.match(self.first_line):
            return None
        return form or self._format_of_contents(request)

    def _format_of_contents(self, request: Request) -> str | None:
        names_labels = request.labels is not None or request.tags
        has_tags = any(re.search(rf"(^|\s){FASTTEXT_MARK}", line) for _, line in self._opening[0])
        if not names_labels and (has_tags or request.layout.tags == FASTTEXT_MARK):
            return "fasttext"
        has_columns = request.pattern is not None and request.pattern.is_named
        if not (names_labels or has_columns or not request.has_header):
            return None
        line = self.first_line.lstrip()
        if line.startswith('{"'):
            return "json"
        has_names = re.search(r"[^-+.,:\de\s]", line) or not request.has_header
        return "csv" if has_names and not line.startswith(("%", "@", "#")) else None

    def chunks(self, size: int | None) -> Iterator[bytes]:
        """Read the text in UTF-8, in chunks of about this size. It can be read again and again."""
        if size is None or not self._is_file:
            step = size or max(1, len(self.text))
            yield from (self.text[at : at + step] for at in range(0, len(self.text), step))
            return
        with opened_bytes(self.source) as stream:
            chunks: Iterator[bytes] = iter(lambda: stream.read(max(size, 4)), b"")
            if self._encoding:
                chunks = (text.encode() for text in codecs.iterdecode(chunks, self._encoding))
            yield next(chunks, b"").removeprefix(codecs.BOM_UTF8)
            yield from chunks

    @cached_property
    def contents(self) -> bytes:
        if hasattr(self.source, "read"):
            return "".join(line for _, line in self.lines).encode()
        with opened_bytes(self.source) as stream:
            return bytes(stream.read())

    @cached_property
    def text(self) -> bytes:
        """Give the contents in UTF-8, without a byte order mark."""
        text = self.contents.decode(self._encoding).encode() if self._encoding else self.contents
        return text.removeprefix(codecs.BOM_UTF8)

    @property
    def first_line(self) -> str:
        """Give the first line that is not blank."""
        return next(line for _, line in self._opening[0] if line.strip())

    @cached_property
    def lines(self) -> Lines:
        """Yield all lines. They can be read only once."""
        return chain(*self._opening)

    @cached_property
    def _opening(self) -> tuple[list[tuple[int, str]], Lines]:
        """Give the first lines and the others. A pipe opens only once, so it is held in memory."""
        source, start = self.source, []
        if not hasattr(source, "read"):
            self._refuse_other_formats(next(self.chunks(8), b""))
            if self._encoding and self._is_file:
                binary = self._open_files.enter_context(opened_bytes(source))
                text = io.TextIOWrapper(binary, _without_mark(self._encoding))
                source = self._open_files.enter_context(text)
            elif not self._is_file:
                source = io.TextIOWrapper(io.BytesIO(self.text), "utf-8", "replace")
        for number, line in (lines := self._open_files.enter_context(opened_lines(source))):
            start.append((number, line))
            if line.strip():
                return [*start, *islice(lines, 20)], lines
        raise ValueError("the file has no rows")

    def _refuse_other_formats(self, start: bytes) -> None:
        if start.startswith(b"MATLAB "):
            raise ValueError(
                "this is a MATLAB file; load it with scipy.io.loadmat, and pass its matrices to "
                "train, with a row for each example"
            )
        for signature, (name, suffix) in _SIGNATURES.items():
            if start.startswith(signature):
                raise ValueError(f"this is {name}, and no text; end its name in {suffix}")


def _without_mark(encoding: str) -> str:
    """Name the codec that drops a byte order mark. The others than UTF-8's do so by themselves."""
    return "utf-8-sig" if codecs.lookup(encoding).name == "utf-8" else encoding


def decoded(text: bytes, lines_before: int = 0) -> str:
    """Decode UTF-8, or name the line that is no text."""
    try:
        position = text.find(b"\0")
        if position < 0:
            return text.decode()
        cause = why_no_text(text[max(0, position - 40) : position + 40].decode(errors="replace"))
    except UnicodeDecodeError as error:
        position, cause = error.start, NOT_TEXT
    raise LineError(lines_before + text.count(b"\n", 0, position) + 1, cause)
