"""Mulan's XML file, which names the labels."""

from __future__ import annotations

import os
import re
from pathlib import Path
from typing import Any
from xml.parsers import expat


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
