"""Numbered lines from a file, a stream or standard input."""

from __future__ import annotations

import bz2
import gzip
import io
import lzma
import os
import sys
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import IO, Any, TypeAlias

from .._base import MAX_LINE_LENGTH

FilePath: TypeAlias = str | os.PathLike[str]
Lines: TypeAlias = Iterator[tuple[int, str]]

COMPRESSIONS: dict[str, Any] = {".gz": gzip, ".bz2": bz2, ".xz": lzma}
_SIGNATURES = {b"\x1f\x8b": gzip, b"BZ": bz2, b"\xfd7": lzma}
NOT_TEXT = "this is not UTF-8 text; save the file as plain UTF-8"


class LineError(ValueError):
    """A fault at a line; `naming` adds the file's name."""

    def __init__(self, line: int, cause: str) -> None:
        super().__init__(line, cause)
        self.line, self.cause = line, cause


@contextmanager
def reading(source: Any, is_model: bool = False) -> Iterator[Lines]:
    """`opened_lines`, with errors that name the source."""
    with naming(source), opened_lines(source, is_model) as lines:
        yield lines


@contextmanager
def opened_lines(source: Any, is_model: bool = False) -> Iterator[Lines]:
    """Those of a path, a text stream, or standard input ("-")."""
    if hasattr(source, "read"):
        yield _lines(source)
        return
    with opened_bytes(source, is_model) as binary:
        stream = io.TextIOWrapper(binary, encoding="utf-8-sig", errors="replace")
        try:
            yield _lines(stream)
        finally:
            stream.detach()


@contextmanager
def opened_bytes(source: Any, is_model: bool = False) -> Iterator[Any]:
    if source == "-":
        if sys.stdin is None:
            raise ValueError("it is closed")
        yield sys.stdin.buffer
        return
    if not isinstance(source, str | os.PathLike):
        raise ValueError(f"expected a file's path, got {type(source).__name__}")
    with Path(source).open("rb") as binary:
        # The first release wrote plain models whatever their name, so there the content decides.
        suffix = Path(source).suffix.lower()
        module = _SIGNATURES.get(binary.peek(2)[:2]) if is_model else COMPRESSIONS.get(suffix)
        with module.open(binary) if module else nullcontext(binary) as plain:
            yield plain


@contextmanager
def naming(source: Any) -> Iterator[None]:
    name = source_name(source)
    try:
        yield
    except LineError as error:
        # Bytes that are not UTF-8 were replaced, which is harmless in a comment.
        cause = NOT_TEXT if "\ufffd" in error.cause else error.cause
        raise ValueError(f"{name}, line {error.line}: {cause}") from None
    except ValueError as error:
        raise ValueError(f"{name}: {error}") from None
    except (EOFError, zlib.error, lzma.LZMAError, OSError) as error:
        if getattr(error, "errno", None):
            raise
        raise ValueError(f"{name}: cannot be decompressed: {error}") from None


def table_suffix(path: FilePath) -> str:
    """In lower case, and without that of a compression."""
    name = Path(os.fspath(path).lower())
    return Path(name.stem).suffix if name.suffix in COMPRESSIONS else name.suffix


def source_name(source: Any) -> str:
    if isinstance(source, str | os.PathLike):
        return "standard input" if source == "-" else os.fspath(source)
    return str(getattr(source, "name", "the stream")) if hasattr(source, "read") else "the data"


def quoted(text: str) -> str:
    """A piece of the file, short enough for a message."""
    return repr(text if len(text) <= 60 else text[:57] + "...")


def _lines(stream: IO[str]) -> Lines:
    number = 0
    while line := stream.readline(MAX_LINE_LENGTH + 1):
        number += 1
        if not isinstance(line, str):
            raise ValueError("open the stream in text mode")
        if "\0" in line:
            raise LineError(number, NOT_TEXT)
        if len(line) > MAX_LINE_LENGTH:
            raise LineError(
                number, f"longer than {MAX_LINE_LENGTH:,} characters; put one row on each line"
            )
        yield number, line
