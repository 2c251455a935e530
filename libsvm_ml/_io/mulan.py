"""Which attributes of an ARFF file are labels, by Mulan's and MEKA's conventions."""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Iterable
from numbers import Integral
from pathlib import Path
from typing import Any
from xml.parsers import expat

import numpy as np
from scipy import sparse

from .._base import Array, check_label_count, dense, entry_rows, stored, warn
from .._data import Attribute, Dataset, Labels, Origin, Schema, Table, rearranged, share_names
from .arff import Header, parse_header, parse_rows
from .files import LineError
from .request import DataFile, Request

_MEKA_COUNT = re.compile(r"(?<!\S)-C\s+([-+]?[0-9]{1,9})(?!\S)")
_HOW = "give labels= (--labels): Mulan's XML file, the names, or a count"


def read(file: DataFile, request: Request) -> Dataset | None:
    if not file.first_line.lstrip().startswith(("@", "%")):
        return None
    lines, source, given, ignore = file.lines, file.source, request.labels, request.ignore
    like, known = request.schema, request.known_labels
    header = parse_header(lines)
    position = {attribute.name: at for at, attribute in enumerate(header.attributes)}
    for name in sorted(set(ignore) - position.keys()):
        raise ValueError(f"there is no attribute {name!r} to ignore")
    ignored = (*ignore, *(name for name in (like.ignored if like else ()) if name not in ignore))
    known = known if known and isinstance(known[0], str) else ()
    if given is None and like and like.is_named and known:
        names = [like.class_attribute] if like.class_attribute else list(map(str, known))
        names = names if position.keys() & names else []  # a file without labels can be predicted
    else:
        names = _label_names(given, source, header, ignored)
    for name in names:
        if name not in position:
            raise ValueError(f"label {name!r} is not an attribute of this file")
    label_columns = sorted({position[name] for name in names if name not in ignored})
    check_label_count(len(label_columns))
    skipped = {*names, *ignored}
    feature_columns = [at for name, at in position.items() if name not in skipped]
    label_attributes = [header.attributes[at] for at in label_columns]
    is_class = len(label_columns) == 1 and label_attributes[0].values is not None
    yes = None if is_class else _yes_codes(label_attributes)

    table, row_lines = parse_rows(lines, header, set(ignored))
    cells = table.cells[:, label_columns]
    labels: Labels = tuple(attribute.name for attribute in label_attributes)
    Y = None
    if yes is None:
        labels = label_attributes[0].values or ()
        check_label_count(len(labels))
    if label_columns and not np.isnan(stored(cells)).any():
        if yes is None:
            Y = dense(cells) == np.arange(len(labels))
        else:
            Y = _present(cells, yes, labels, row_lines)
    if known:
        Y, labels = (None, known) if Y is None else rearranged(Y, labels, known)

    attributes = tuple(header.attributes[at] for at in feature_columns)
    table = Table(table.cells[:, feature_columns], attributes)
    attributes = (
        like.attributes
        if like and share_names(like, Schema(None, attributes=attributes))
        else table.fitted()
    )
    X = table.encode(attributes)
    if like and like.width not in (None, X.shape[1]):
        raise ValueError(f"it has {X.shape[1]} features, but the training data has {like.width}")
    if table.missing:
        warn(f"{source}: {table.missing} missing value(s) were given the training mean or mode")
    class_attribute = label_attributes[0].name if is_class else None
    schema = Schema(X.shape[1], like.base if like else 1, attributes, class_attribute, ignored)
    return Dataset(X, Y, labels, Origin(schema, table))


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


def _label_names(given: Any, source: Any, header: Header, ignored: Collection[str]) -> list[str]:
    if given is None:
        given = label_file_beside(source) or _meka_count(header.relation)
    if given is None:
        return [_class_attribute([a for a in header.attributes if a.name not in ignored])]
    if isinstance(given, str | os.PathLike):
        return read_label_file(given)
    names = [attribute.name for attribute in header.attributes]
    if isinstance(given, Integral) and not isinstance(given, bool):
        if not 0 < abs(int(given)) <= len(names):
            raise ValueError(f"{given} is no label count for {len(names)} attributes")
        return names[: int(given)] if int(given) > 0 else names[int(given) :]
    if not isinstance(given, Iterable) or not (names := [str(name) for name in given]):
        raise ValueError(_HOW)
    return names


def _meka_count(relation: str) -> int | None:
    """MEKA's options follow the first colon. Each of Weka's filters appends options of its own."""
    name, _, options = relation.partition("-weka.filters.")[0].partition(":")
    if count := _MEKA_COUNT.search(options):
        return int(count[1])
    if count := _MEKA_COUNT.search(name):
        warn(f"{count[0]!r} in @relation is not MEKA's label count, since no colon comes before it")
    return None


def label_file_beside(source: Any) -> Path | None:
    """For scene-train.arff: scene-train.xml, or else scene.xml."""
    if not isinstance(source, str | os.PathLike) or source == "-":
        return None
    path = Path(source)
    files = {file.stem.lower(): file for file in sorted(path.parent.glob("*.[xX][mM][lL]"))}
    name = path.name.lower()
    ends = [match.start() for match in re.finditer(r"[-_. ]|train|test|$", name)]
    return next((files[name[:end]] for end in reversed(ends) if name[:end] in files), None)


def _class_attribute(attributes: list[Attribute]) -> str:
    """Without other word: the attribute named class, or else the last, unless it may be a label."""
    nominal = [attribute for attribute in attributes if attribute.values]
    for attribute in nominal:
        if attribute.name.lower() == "class":
            return attribute.name
    flags = [attribute.yes_position is not None for attribute in attributes[-2:]]
    if not nominal or nominal[-1] is not attributes[-1] or all(flags):
        raise ValueError(f"it does not say which attributes are labels; {_HOW}")
    return nominal[-1].name


def _yes_codes(attributes: list[Attribute]) -> Array:
    for attribute in attributes:
        if attribute.values is not None and attribute.yes_position is None:
            raise ValueError(
                f"label {attribute.name!r} takes the values {_listed(attribute)}; "
                "a label must be binary, such as {0,1}"
            )
    return np.array([1 if each.values is None else each.yes_position for each in attributes])


def _listed(attribute: Attribute) -> str:
    values = attribute.values or ()
    return "{" + ",".join(values[:8]) + (",...}" if len(values) > 8 else "}")


def _present(cells: Any, yes: Array, labels: Labels, row_lines: Array) -> Array:
    """A cell that a sparse row omits holds 0, which is the first declared value."""
    cells = sparse.csr_array(cells)
    rows = entry_rows(cells)
    for at in np.flatnonzero(cells.data != 1):
        cause = f"label {labels[cells.indices[at]]!r} is {cells.data[at]:g}; a label must be 0 or 1"
        raise LineError(row_lines[rows[at]], cause)
    Y = np.tile(yes == 0, (cells.shape[0], 1))
    Y[rows, cells.indices] = yes[cells.indices] == 1
    return Y
