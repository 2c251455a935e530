"""What the reader of each format is given, and how its columns become a `Dataset`."""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain, islice
from numbers import Integral
from pathlib import Path
from typing import Any
from xml.parsers import expat

import numpy as np

from .._core.utils.arrays import Array
from .._core.utils.files import Lines, opened_bytes, opened_lines, source_name, table_suffix
from .._core.utils.options import Labels
from .dataset import Dataset, Origin
from .encoding import Encoding
from .kinds import check_named
from .labels import rearranged, warn_of_unknown

HOW_TO_NAME_LABELS = "give labels= (--labels): Mulan's XML file, the names, or a count"


@dataclass(frozen=True, kw_only=True)
class Request:
    """The options of `read_dataset`."""

    labels: Any = None
    tags: str | None = None
    tag_separator: str = ";"
    ignore: tuple[str, ...] = ()
    declared: Mapping[str, str] = field(default_factory=dict)  # the kinds of some columns
    blank_is_no: bool = False
    is_for_describing: bool = False  # refused columns, and a lack of labels, are then no errors
    # Those of the training data, if this is not it.
    encoding: Encoding | None = None
    known_labels: Labels = ()

    def names_one_column(self, name: str) -> bool:
        """Whether `labels` is this bare name or a count, and no list or file of labels."""
        return isinstance(self.labels, Integral) or (
            isinstance(self.labels, str) and self.labels == name
        )

    def ignored(self, names: Collection[str]) -> tuple[str, ...]:
        """Those asked for, which must be among `names`, and those of the training data."""
        check_named(self.ignore, names, "to ignore")
        return tuple(
            dict.fromkeys([*self.ignore, *(self.encoding.ignored if self.encoding else ())])
        )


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
        return next(line for _, line in self._opening[0] if line.strip())

    @property
    def start(self) -> str:
        return "".join(line for _, line in self._opening[0])

    @cached_property
    def lines(self) -> Lines:
        """All of them, once."""
        return chain(*self._opening)

    @property
    def contents(self) -> bytes:
        if "_opening" in vars(self) and not (self.suffix and Path(self.source).is_file()):
            # It cannot be opened again, and what was no UTF-8 must stay so.
            return (
                "".join(line for _, line in self.lines).encode().replace("\ufffd".encode(), b"\xff")
            )
        with opened_bytes(self.source) as stream:
            return bytes(stream.read())

    @cached_property
    def _opening(self) -> tuple[list[tuple[int, str]], Lines]:
        """Its first lines, and the others."""
        lines, start = self._open_files.enter_context(opened_lines(self.source)), []
        for number, line in lines:
            start.append((number, line))
            if line.strip():
                return [*start, *islice(lines, 20)], lines
        raise ValueError("the file has no rows")


def named_labels(given: Any, names: Sequence[str]) -> list[str]:
    """Those among `names` that the option `labels` means."""
    if isinstance(given, Integral) and not isinstance(given, bool):
        if not 0 < abs(count := int(given)) <= len(names):
            raise ValueError(f"{given} is no label count for {len(names)} attributes")
        return list(names[:count] if count > 0 else names[count:])
    if isinstance(given, str | os.PathLike):
        is_file = str(given).lower().endswith(".xml") or os.path.isfile(given)  # noqa: PTH113
        given = read_label_file(given) if is_file and given not in names else [given]
    if not isinstance(given, Iterable) or not (chosen := set(map(str, given))):
        raise ValueError(HOW_TO_NAME_LABELS)
    check_named(chosen, names, "of this file, so it cannot be a label")
    return [name for name in names if name in chosen]


def assembled(
    origin: Origin, Y: Array | None, labels: Labels, request: Request, source: Any
) -> Dataset:
    """`origin` has the features' cells, and an encoding that says only where the labels were."""
    table, like, known = origin.table, request.encoding, request.known_labels
    assert table is not None
    if Y is not None and Y.size and np.ma.getmaskarray(Y).all():
        Y = None
    if known and (not labels or type(labels[0]) is type(known[0])):
        Y, labels = (None, known) if Y is None else rearranged(Y, labels, known)
    if like and like.attributes and (not table.attributes or like.shares_names(table.names)):
        table, encoding = (
            table.matching(like.attributes),
            origin.encoding.describing(like.attributes),
        )
    else:
        encoding = origin.encoding.describing(table.fitted())
    if like and like.width not in (None, encoding.width):
        raise ValueError(
            f"it has {encoding.width} features, but the training data has {like.width}"
        )
    table.warn_of_stand_ins(encoding.attributes, source_name(source))
    if Y is not None:
        warn_of_unknown(Y, source_name(source))
    encoding = replace(encoding, base=like.base if like else 1)
    return Dataset(
        None, Y, labels, replace(origin, encoding=encoding, table=table, is_like=bool(like))
    )


def read_label_file(path: Any) -> list[str]:
    """The names of all <label> elements, nested or not."""
    names: list[str] = []

    def start(tag: str, attributes: dict[str, str]) -> None:
        if tag.rpartition(":")[2] == "label":
            if "name" not in attributes:
                raise ValueError(f"the <label> on line {parser.CurrentLineNumber} has no name")
            names.append(attributes["name"])

    def doctype(name: str, system: str | None, public: str | None, internal: bool) -> None:
        # Entities can only be declared there, and nothing external is ever read.
        if internal or system or public:
            raise ValueError("a DOCTYPE with entities or a DTD is not read; remove it")

    parser = expat.ParserCreate()
    parser.StartElementHandler, parser.StartDoctypeDeclHandler = start, doctype
    try:
        parser.Parse(Path(path).read_bytes(), True)
    except (expat.ExpatError, LookupError, ValueError) as error:
        raise ValueError(f"label file {path}: {error}") from None
    if not names:
        raise ValueError(f"label file {path} names no label")
    return names


def label_file_beside(source: Any) -> Path | None:
    """For scene-train.arff: scene-train.xml, or else scene.xml."""
    if not isinstance(source, str | os.PathLike) or source == "-":
        return None
    path = Path(source)
    files = {file.stem.lower(): file for file in sorted(path.parent.glob("*.[xX][mM][lL]"))}
    name = path.name.lower()
    ends = [match.start() for match in re.finditer(r"[-_. ]|train|test|$", name)]
    return next((files[name[:end]] for end in reversed(ends) if name[:end] in files), None)
