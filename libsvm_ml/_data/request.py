"""Holds the options of `read_dataset`, which the reader of each format is given."""

from __future__ import annotations

import os
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from numbers import Integral
from typing import Any

from .._utils.checks import check_choice
from .._utils.containers import is_collection
from .._utils.limits import Labels
from .cells.spellings import check_named
from .encoding.embedding import encoder_name
from .encoding.encoding import Encoding
from .encoding.table import AnyAttribute
from .layout import Layout


@dataclass(frozen=True, kw_only=True)
class Request:
    labels: Any = None
    tags: str | None = None
    tag_separator: str | None = None
    ignore: tuple[str, ...] = ()
    keep: tuple[str, ...] = ()  # columns whose cells are copied into a command's output
    copies_types: bool = False  # those and the ignored ones go there in their own types
    declared: Mapping[str, str] = field(default_factory=dict)  # the kinds of some columns
    dates: Mapping[str, str] = field(default_factory=dict)  # the formats of some
    decimal: str | None = None
    header: bool = True
    encoding: str | None = None  # of the file's characters
    sheet: str | None = None  # of a workbook
    embed: str | None = None
    blank_is_no: bool = False
    batch_bytes: int | None = None  # of the file, that are read at a time; None reads it whole
    sets_ids_aside: bool = True
    is_for_describing: bool = False  # refused columns, and a lack of labels, are then no errors
    # Those of the training data, if this is not it.
    like: Encoding | None = None
    known_labels: Labels = ()
    # In place of `like`, for new training data: it is read alike, but all else is learned anew.
    former: Encoding | None = None
    # If this is one of several files: the kinds of column that the rows of all of them suggest.
    joint_kinds: Mapping[str, str] | None = None

    def __post_init__(self) -> None:
        check_choice("decimal", self.decimal, (None, ".", ","))
        check_choice("header", self.header, (False, True))
        object.__setattr__(self, "embed", encoder_name(self.embed))
        if self.tag_separator == "":
            raise ValueError("`tag_separator` must not be empty")

    @property
    def pattern(self) -> Encoding | None:
        """Give the encoding that says how the columns are read, if any does."""
        return self.like or self.former

    @property
    def layout(self) -> Layout:
        """Give the layout of the training data, or the default one if this is the training data."""
        return self.pattern.layout if self.pattern else Layout()

    @property
    def has_header(self) -> bool:
        return bool(self.header) and self.layout.has_header

    @cached_property
    def asked(self) -> set[str]:
        """List the columns that the file must have."""
        asked = {*self.ignore, *self.keep, *self.declared, *filter(None, [self.tags])}
        if self.like and self.like.is_named:
            asked |= {each.name for each in self.like.attributes}
        return asked | {*self.inherited, *self._label_names}

    @property
    def _label_names(self) -> list[str]:
        is_named = not (isinstance(self.labels, Integral) or is_label_file(self.labels))
        return name_list(self.labels) if is_named else []

    @cached_property
    def inherited(self) -> dict[str, AnyAttribute]:
        """Give the former model's columns, unless the user now says something else of them."""
        if not (self.former and self.former.is_named):
            return {}
        overruled = {*self.ignore, *self.declared}
        return {each.name: each for each in self.former.attributes if each.name not in overruled}

    def numbered(self, count: int) -> list[str]:
        """Name the columns of a file without a header.

        One to predict may lack the model's label columns.
        """
        own = (
            [*(each.name for each in self.like.attributes), *self.layout.ignored]
            if self.like
            else []
        )
        if len(own) == count and all(map(str.isdecimal, own)):
            return sorted(own, key=int)
        return [str(number) for number in range(1, count + 1)]

    def names_one_column(self, name: str) -> bool:
        """Tell whether `labels` is this bare name or a count, and no list or file of labels."""
        return isinstance(self.labels, Integral) or (
            isinstance(self.labels, str) and self.labels == name
        )

    def ignored(self, names: Collection[str], labels: Collection[str] = ()) -> tuple[str, ...]:
        """List the columns that the user or the training data says to ignore."""
        check_named(self.ignore, names, "to ignore")
        # What the user names now counts, whatever was ignored then.
        named = [*name_list(self.tags), *self._label_names]
        if self.former:
            named += [*self.declared, *labels]
        earlier = (name for name in self.layout.ignored if name not in named)
        return tuple(dict.fromkeys([*earlier, *self.ignore]))


def declared_kinds(**named: Any) -> dict[str, str]:
    """Turn the options, which list the columns of each kind, into the kind of each column."""
    kinds: dict[str, str] = {}
    for kind, names in named.items():
        for name in name_list(names):
            if kinds.setdefault(name, kind) != kind:
                raise ValueError(f"column {name!r} cannot be both {kinds[name]} and {kind}")
    return kinds


def name_list(names: Any) -> list[str]:
    return [] if names is None else list(map(str, names if is_collection(names) else [names]))


def is_label_file(given: Any) -> bool:
    is_path = isinstance(given, str | os.PathLike)
    return is_path and (str(given).lower().endswith(".xml") or os.path.isfile(given))  # noqa: PTH113
