"""Which attributes of an ARFF file are labels, by Mulan's and MEKA's conventions."""

from __future__ import annotations

import re
from collections.abc import Collection
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from .._base import Array, check_label_count, dense, entry_rows, warn
from .._data import Attribute, Dataset, Encoding, Labels, Table, with_unknown
from .arff import Header, parse_header, parse_rows
from .files import LineError
from .request import (
    HOW_TO_NAME_LABELS,
    DataFile,
    Request,
    assembled,
    label_file_beside,
    named_labels,
)

_MEKA_COUNT = re.compile(r"(?<!\S)-C\s+([-+]?[0-9]{1,9})(?!\S)")


def read_arff(file: DataFile, request: Request) -> Dataset | None:
    if not file.first_line.lstrip().startswith(("@", "%")):
        return None
    if request.tags is not None or request.declared or request.blank_is_no:
        raise ValueError("this is ARFF, and `tags`, `blank_is_no` and kinds apply to tables only")
    header = parse_header(file.lines)
    position = {attribute.name: at for at, attribute in enumerate(header.attributes)}
    ignored = request.ignored(position)
    names = [
        name for name in _label_names(request, file.source, header, ignored) if name not in ignored
    ]
    check_label_count(len(names))
    label_attributes = [header.attributes[position[name]] for name in names]
    is_bare = len(names) == 1 and request.names_one_column(names[0])
    is_of_numbers = request.known_labels == (0, 1) or (is_bare and not request.known_labels)
    is_class = len(names) == 1 and (label_attributes[0].values is not None or is_of_numbers)
    yes = None if is_class else _yes_codes(label_attributes)

    origin, row_lines = parse_rows(file.lines, header, set(ignored))
    table = origin.table
    assert table is not None
    cells = table.cells[:, [position[name] for name in names]]
    labels: Labels = (label_attributes[0].values or (0, 1)) if is_class else tuple(names)
    check_label_count(len(labels))
    if is_class and label_attributes[0].values is None:
        _present(cells, np.ones(1), tuple(names), row_lines)  # refuses other numbers
    if yes is None:
        Y = with_unknown(dense(cells) == np.arange(len(labels)), np.isnan(dense(cells)))
    else:
        Y = _present(cells, yes, labels, row_lines)

    skipped = {*names, *ignored}
    features = [at for name, at in position.items() if name not in skipped]
    table = Table(table.cells[:, features], tuple(header.attributes[at] for at in features))
    encoding = Encoding(class_attribute=names[0] if is_class else None, ignored=ignored)
    return assembled(
        replace(origin, encoding=encoding, table=table), Y, labels, request, file.source
    )


def _label_names(
    request: Request, source: Any, header: Header, ignored: Collection[str]
) -> list[str]:
    given, like, known = request.labels, request.encoding, request.known_labels
    names = [attribute.name for attribute in header.attributes]
    if (
        given is None
        and like
        and like.is_named
        and known
        and (like.class_attribute or isinstance(known[0], str))
    ):
        given = [like.class_attribute] if like.class_attribute else known
        if not set(names).intersection(given):
            return []  # a file without labels can be predicted
    if given is None:
        given = label_file_beside(source) or _meka_count(header.relation)
    if given is None:
        return [_class_attribute([a for a in header.attributes if a.name not in ignored])]
    return named_labels(given, names)


def _meka_count(relation: str) -> int | None:
    """MEKA's options follow the first colon. Each of Weka's filters appends options of its own."""
    name, _, options = relation.partition("-weka.filters.")[0].partition(":")
    if count := _MEKA_COUNT.search(options):
        return int(count[1])
    if count := _MEKA_COUNT.search(name):
        warn(f"{count[0]!r} in @relation is not MEKA's label count, since no colon comes before it")
    return None


def _class_attribute(attributes: list[Attribute]) -> str:
    """Without other word: the attribute named class, or else the last, unless it may be a label."""
    nominal = [attribute for attribute in attributes if attribute.values]
    for attribute in nominal:
        if attribute.name.lower() == "class":
            return attribute.name
    flags = [attribute.yes_position is not None for attribute in attributes[-2:]]
    if not nominal or nominal[-1] is not attributes[-1] or all(flags):
        raise ValueError(f"it does not say which attributes are labels; {HOW_TO_NAME_LABELS}")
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
    rows, unknown = entry_rows(cells), np.zeros(cells.shape, dtype=bool)
    unknown[rows, cells.indices] = is_gap = np.isnan(cells.data)
    for at in np.flatnonzero((cells.data != 1) & ~is_gap):
        cause = f"label {labels[cells.indices[at]]!r} is {cells.data[at]:g}; a label must be 0 or 1"
        raise LineError(row_lines[rows[at]], cause)
    Y = np.tile(yes == 0, (cells.shape[0], 1))
    Y[rows, cells.indices] = yes[cells.indices] == 1
    return with_unknown(Y, unknown)
