"""What the reader of each format is given."""

from __future__ import annotations

import os
from collections.abc import Collection
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Any

from .._data import Labels, Schema
from .files import Lines, opened_lines, table_suffix


@dataclass(frozen=True, kw_only=True)
class Request:
    """The options of `read_dataset`."""

    labels: Any = None
    tags: str | None = None
    tag_separator: str = ";"
    ignore: tuple[str, ...] = ()
    # Those of the training data, if this is not it.
    schema: Schema | None = None
    known_labels: Labels = ()

    def ignored(self, names: Collection[str]) -> tuple[str, ...]:
        """Those asked for, which must be among `names`, and those of the training data."""
        for name in sorted(set(self.ignore) - set(names)):
            raise ValueError(f"there is no attribute or column {name!r} to ignore")
        return tuple(dict.fromkeys([*self.ignore, *(self.schema.ignored if self.schema else ())]))


class DataFile:
    """A source that is opened only if a reader asks for its lines."""

    def __init__(self, source: Any, open_files: ExitStack) -> None:
        self.source, self._open_files = source, open_files

    @property
    def suffix(self) -> str:
        return table_suffix(self.source) if isinstance(self.source, str | os.PathLike) else ""

    @property
    def first_line(self) -> str:
        """The first that is not blank."""
        return self._opening[0]

    @property
    def lines(self) -> Lines:
        """All of them, once."""
        return self._opening[1]

    @cached_property
    def _opening(self) -> tuple[str, Lines]:
        lines, blank = self._open_files.enter_context(opened_lines(self.source)), []
        for number, line in lines:
            blank.append((number, line))
            if line.strip():
                return line, chain(blank, lines)
        raise ValueError("the file has no rows")
