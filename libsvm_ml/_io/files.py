"""Numbered lines in, whole files out."""

from __future__ import annotations

import bz2
import gzip
import io
import lzma
import os
import shutil
import sys
import uuid
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any, TextIO, TypeAlias

from .._base import MAX_LINE_LENGTH

FilePath: TypeAlias = str | os.PathLike[str]
Lines: TypeAlias = Iterator[tuple[int, str]]

DECOMPRESSORS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
NOT_TEXT = "this is not UTF-8 text; save the file as plain UTF-8"


class LineError(ValueError):
    """A fault at a line; `reading` adds the file's name."""

    def __init__(self, line: int, cause: str) -> None:
        super().__init__(line, cause)
        self.line, self.cause = line, cause


@contextmanager
def opened_lines(source: Any, decompress: bool = True) -> Iterator[Lines]:
    with _opened(source, decompress) as stream:
        yield _lines(stream)


@contextmanager
def reading(source: Any, decompress: bool = True) -> Iterator[Lines]:
    """The lines of a path, a text stream, or standard input ("-"). Errors name the source."""
    with opened_lines(source, decompress) as lines, naming(source):
        yield lines


@contextmanager
def naming(source: Any) -> Iterator[None]:
    name = getattr(source, "name", "the stream") if hasattr(source, "read") else source
    name = "standard input" if name == "-" else name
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


def quoted(text: str) -> str:
    """A piece of the file, short enough for a message."""
    return repr(text if len(text) <= 60 else text[:57] + "...")


@contextmanager
def replacing(path: FilePath) -> Iterator[TextIO]:
    """A stream that takes the place of `path` only once it is written in full."""
    if Path(path).exists() and not Path(path).is_file():  # such as /dev/stdout
        with Path(path).open("w", encoding="utf-8", newline="\n") as stream:
            yield stream
        return
    target = Path(path).resolve()
    draft = target.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        with draft.open("x", encoding="utf-8", newline="\n") as stream:
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
    except OSError as error:
        if error.errno and error.filename in (None, str(draft)):
            raise OSError(error.errno, error.strerror, os.fspath(path)) from None
        raise
    finally:
        if draft.exists():
            draft.unlink()


def check_writable(path: FilePath) -> None:
    """Fail now as `replacing` would later."""
    target = Path(path).resolve()
    if target.is_dir():
        raise IsADirectoryError(f"{path} is a folder")
    if Path(path).exists() and not Path(path).is_file():
        return
    probe = target.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        probe.touch()
    except OSError as error:
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None
    probe.unlink()


@contextmanager
def _opened(source: Any, decompress: bool) -> Iterator[IO[str]]:
    encoding: dict[str, Any] = {"encoding": "utf-8-sig", "errors": "replace"}
    if hasattr(source, "read"):
        yield source
    elif source == "-":
        stream = io.TextIOWrapper(sys.stdin.buffer, **encoding)
        try:
            yield stream
        finally:
            stream.detach()
    elif not isinstance(source, str | os.PathLike):
        raise ValueError(f"expected a file's path, got {type(source).__name__}")
    else:
        opener = DECOMPRESSORS.get(Path(source).suffix.lower(), open) if decompress else open
        with opener(source, "rt", **encoding) as stream:
            yield stream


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
