"""Data files of any format."""

from __future__ import annotations

from contextlib import ExitStack
from pkgutil import resolve_name
from typing import Any

from .._data import Dataset
from .files import naming
from .request import DataFile, Request
from .text import TextRows

# Modules here whose `read(file, request)` gives None for another format. The first to answer wins.
_FORMATS = (
    "tables",
    "mulan",
    "text",
)


def read_file(source: Any, request: Request) -> Dataset | TextRows:
    """LibSVM text is left as written, since it may hold regression targets."""
    with naming(source), ExitStack() as open_files:
        file = DataFile(source, open_files)
        answers = (resolve_name(f"{__package__}.{name}:read")(file, request) for name in _FORMATS)
        contents: Dataset | TextRows = next(filter(lambda answer: answer is not None, answers))
    return contents


def as_dataset(contents: Dataset | TextRows, source: Any, request: Request) -> Dataset:
    if isinstance(contents, Dataset):
        return contents
    with naming(source):
        return contents.dataset(request.schema, request.known_labels)
