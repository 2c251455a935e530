"""Finds the columns that the option `labels` names, also through Mulan's XML file."""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from numbers import Integral
from pathlib import Path
from typing import Any
from xml.parsers import expat

from ..cells.spellings import check_named
from ..request import is_label_file

HOW_TO_NAME_LABELS = "give labels= (--labels): Mulan's XML file, the names, or a count"


def named_labels(given: Any, names: Sequence[str]) -> list[str]:
    """Choose those among `names` that the option `labels` means."""
    if isinstance(given, Integral) and not isinstance(given, bool):
        if not 0 < abs(count := int(given)) <= len(names):
            raise ValueError(f"{given} is no label count for {len(names)} attributes")
        return list(names[:count] if count > 0 else names[count:])
    if isinstance(given, str | os.PathLike):
        given = read_label_file(given) if is_label_file(given) and given not in names else [given]
    if not isinstance(given, Iterable) or not (chosen := set(map(str, given))):
        raise ValueError(HOW_TO_NAME_LABELS)
    check_named(chosen, names, "of this file, so it cannot be a label")
    return [name for name in names if name in chosen]


def read_label_file(path: Any) -> list[str]:
    """Read the names of all <label> elements, nested or not."""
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


def label_file_beside(source: Any, columns: Collection[str] | None = None) -> Path | None:
    """Find scene-train.xml, or else scene.xml, for scene-train.arff.

    It must name some of `columns`.
    """
    if not isinstance(source, str | os.PathLike) or source == "-":
        return None
    path = Path(source)
    files = {file.stem.lower(): file for file in sorted(path.parent.glob("*.[xX][mM][lL]"))}
    name = path.name.lower()
    ends = [match.start() for match in re.finditer(r"[-_. ]|train|test|$", name)]
    found = next((files[name[:end]] for end in reversed(ends) if name[:end] in files), None)
    if found is None or columns is None:
        return found
    with suppress(ValueError):
        return found if set(read_label_file(found)).intersection(columns) else None
    return None
