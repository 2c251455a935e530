"""Reads numbered lines, and writes files whole or not at all, without harm to any other file."""

from __future__ import annotations

import bz2
import gzip
import io
import lzma
import os
import shutil
import stat
import sys
import uuid
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from pathlib import Path
from typing import IO, Any, TextIO, TypeAlias

from .limits import MAX_LINE_LENGTH

FilePath: TypeAlias = str | os.PathLike[str]
Lines: TypeAlias = Iterator[tuple[int, str]]

COMPRESSIONS: dict[str, Any] = {".gz": gzip, ".bz2": bz2, ".xz": lzma}
_SIGNATURES = {b"\x1f\x8b": gzip, b"BZ": bz2, b"\xfd7": lzma}
TOO_LONG = f"longer than {MAX_LINE_LENGTH:,} characters; put one row on each line"
NOT_TEXT = "this is not UTF-8 text; save it so, or name its --encoding, such as cp1252 or utf-16"
_HELD_OPEN = (
    "it cannot be replaced, most likely because another program, such as Excel, has it open; "
    "close it there, and see that it is not read-only"
)


class LineError(ValueError):
    """Reports a fault at a line. `naming` adds the file's name."""

    def __init__(self, line: int, cause: str) -> None:
        super().__init__(line, cause)
        self.line, self.cause = line, cause


@contextmanager
def reading(source: Any, is_model: bool = False) -> Iterator[Lines]:
    """Open a source as `opened_lines` does, with errors that name it."""
    with naming(source), opened_lines(source, is_model) as lines:
        yield lines


@contextmanager
def opened_lines(source: Any, is_model: bool = False) -> Iterator[Lines]:
    """Open the lines of a path, of a text stream, or of standard input ("-")."""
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
    """Give a file's suffix in lower case, without the suffix of any compression."""
    name = Path(os.fspath(path).lower())
    return Path(name.stem).suffix if name.suffix in COMPRESSIONS else name.suffix


def source_name(source: Any) -> str:
    if isinstance(source, str | os.PathLike):
        return "standard input" if source == "-" else os.fspath(source)
    return str(getattr(source, "name", "the stream")) if hasattr(source, "read") else "the data"


def quoted(text: str) -> str:
    """Quote a piece of the file, short enough for a message."""
    return repr(text if len(text) <= 60 else text[:57] + "...")


def why_no_text(text: str) -> str:
    """Explain a NUL character. In UTF-16 about every second byte is one."""
    if "\ufffd" in text or 4 * text.count("\0") > len(text):
        return NOT_TEXT
    return "it holds a NUL character, which no text has; remove it"


def _lines(stream: IO[str]) -> Lines:
    number = 0
    while line := stream.readline(MAX_LINE_LENGTH + 1):
        number += 1
        if not isinstance(line, str):
            raise ValueError("open the stream in text mode")
        if "\0" in line:
            raise LineError(number, why_no_text(line))
        if len(line) > MAX_LINE_LENGTH:
            raise LineError(number, TOO_LONG)
        yield number, line


@contextmanager
def replacing(path: FilePath) -> Iterator[TextIO]:
    """Open a stream that takes the place of `path` only once it is written in full.

    It is compressed if the name says so. A pipe, a device or an open descriptor is just written.
    """
    if is_stream(path):
        with _opened_stream(path) as binary, _text(binary, path) as stream:
            yield stream
        return
    target = Path(os.path.realpath(path))
    with _draft_for(path) as draft:
        with draft.open("xb") as binary:
            with _text(binary, path) as stream:
                yield stream
            binary.flush()
            os.fsync(binary.fileno())
        if target.exists():
            shutil.copymode(target, draft)
        with _explaining_refusal(path):
            draft.replace(target)


@contextmanager
def _explaining_refusal(path: FilePath) -> Iterator[None]:
    try:
        yield
    except PermissionError as error:
        if sys.platform != "win32":
            raise
        raise PermissionError(error.errno, _HELD_OPEN, os.fspath(path)) from None


def _opened_stream(path: FilePath) -> IO[bytes]:
    descriptor = _descriptor(path)
    if descriptor is None:
        return Path(path).open("wb")
    if descriptor == 1 and sys.stdout:
        sys.stdout.flush()
    return os.fdopen(os.dup(descriptor), "wb")


def check_writable(path: FilePath) -> None:
    """Fail now as `replacing` would later."""
    if Path(path).is_dir():
        raise IsADirectoryError(f"{path} is a folder")
    if not is_stream(path):
        with _draft_for(path) as draft:
            draft.touch()
        if sys.platform == "win32" and Path(path).exists():
            with _explaining_refusal(path):
                Path(path).open("r+b").close()
                Path(path).replace(path)  # which takes the same rights as replacing it


def is_stream(path: FilePath) -> bool:
    """Tell whether a path is anything but a regular file that may be replaced."""
    try:
        return not stat.S_ISREG(Path(path).stat().st_mode) or _descriptor(path) is not None
    except FileNotFoundError:
        return False


def is_standard_output(path: FilePath) -> bool:
    try:
        return is_stream(path) and os.path.samestat(Path(path).stat(), os.fstat(1))
    except OSError:  # it is closed
        return False


def is_same_file(path: FilePath, other: FilePath) -> bool:
    """Tell whether writing `path` would harm `other`, which may be "-".

    A terminal or a pipe is safe.
    """
    try:
        status = Path(path).stat()
        theirs = os.fstat(0) if other == "-" else Path(other).stat()
    except OSError:
        return other != "-" and os.path.realpath(path) == os.path.realpath(other)
    if not status.st_ino:  # some network and virtual drives number no file
        return stat.S_ISREG(status.st_mode) and os.path.realpath(path) == os.path.realpath(other)
    return stat.S_ISREG(status.st_mode) and os.path.samestat(status, theirs)


def _descriptor(path: FilePath) -> int | None:
    """Find the descriptor that a name such as /dev/stdout stands for.

    Opening it anew would empty its file.
    """
    folders = {os.path.realpath(folder) for folder in ("/dev/fd", "/proc/self/fd")}
    link = Path(path)
    while os.path.realpath(link.parent) not in folders:
        if not link.is_symlink():
            return None
        link = link.parent / link.readlink()
    return int(link.name) if link.name.isdigit() else None


@contextmanager
def _text(binary: Any, path: FilePath) -> Iterator[TextIO]:
    module = COMPRESSIONS.get(Path(path).suffix.lower())
    with ExitStack() as layers:
        if module is gzip:  # without a name or a time, so that equal models give equal files
            binary = layers.enter_context(gzip.GzipFile("", "wb", 6, binary, mtime=0))
        elif module:
            binary = layers.enter_context(module.open(binary, "wb"))
        stream = io.TextIOWrapper(binary, encoding="utf-8", newline="\n")
        try:
            yield stream
        finally:
            stream.detach()


@contextmanager
def _draft_for(path: FilePath) -> Iterator[Path]:
    """Give a name beside `path` that is removed afterwards."""
    draft = Path(os.path.realpath(path)).with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        yield draft
    except OSError as error:
        if error.errno and error.filename in (None, str(draft)):
            raise OSError(error.errno, error.strerror, os.fspath(path)) from None
        raise
    finally:
        with suppress(OSError):
            draft.unlink()
