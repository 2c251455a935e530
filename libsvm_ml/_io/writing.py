"""Writes a file whole or not at all, and harms no other."""

from __future__ import annotations

import gzip
import io
import os
import shutil
import stat
import sys
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, TextIO

from .files import COMPRESSIONS, FilePath


@contextmanager
def replacing(path: FilePath) -> Iterator[TextIO]:
    """A stream that takes the place of `path` only once it is written in full.

    It is compressed if the name says so. A pipe, a device or an open descriptor is just written.
    """
    if is_stream(path):
        descriptor = _descriptor(path)
        if descriptor == 1 and sys.stdout:
            sys.stdout.flush()
        with (
            (
                Path(path).open("wb") if descriptor is None else os.fdopen(os.dup(descriptor), "wb")
            ) as binary,
            _text(binary, path) as stream,
        ):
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
        draft.replace(target)


def check_writable(path: FilePath) -> None:
    """Fail now as `replacing` would later."""
    if Path(path).is_dir():
        raise IsADirectoryError(f"{path} is a folder")
    if not is_stream(path):
        with _draft_for(path) as draft:
            draft.touch()


def is_stream(path: FilePath) -> bool:
    """Whether it is anything but a regular file that may be replaced."""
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
    """`other` may be "-", standard input. Writing to a terminal or a pipe harms nothing."""
    try:
        status = Path(path).stat()
        theirs = os.fstat(0) if other == "-" else Path(other).stat()
    except OSError:
        return other != "-" and os.path.realpath(path) == os.path.realpath(other)
    return stat.S_ISREG(status.st_mode) and os.path.samestat(status, theirs)


def _descriptor(path: FilePath) -> int | None:
    """The one that a name such as /dev/stdout stands for. Opening it anew would empty its file."""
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
    """A name beside `path` that is removed afterwards."""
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
