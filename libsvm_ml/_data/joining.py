"""Joins the data of several files by value, after each was read as it would be alone."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np
from scipy import sparse

from .._utils.arrays import Array, Matrix, dense, starts_of
from .._utils.limits import Labels
from .cells.spellings import is_optional, listed, spelling_among
from .dataset import Dataset, dataset_of, origin_of
from .encoding.date import Date
from .encoding.multivalued import Multivalued
from .encoding.table import AnyAttribute, Attribute, Table
from .encoding.vector import Vector
from .labels import rearranged, with_unknown
from .request import Request


def joined(parts: Sequence[Dataset], request: Request) -> Dataset:
    origins = [origin_of(part) for part in parts]
    tables = [origin.table for origin in origins if origin.table]
    layouts = [origin.encoding.layout for origin in origins]
    for origin, table, layout in zip(origins, tables, layouts, strict=True):
        kinds = [{(each.name, each.kind) for each in t.attributes} for t in (tables[0], table)]
        differing: set[str | None] = {name for name, _ in kinds[0] ^ kinds[1]}
        differing |= {layout.class_attribute} ^ {layouts[0].class_attribute}
        if names := sorted(filter(None, differing)):
            raise ValueError(
                f"{origin.source}: it differs from the first file in the columns {listed(names)}; "
                "if both have them, name their kind"
            )
    ignored, numbers = {}, {}
    for name in origins[0].ignored:
        if all(name in origin.ignored for origin in origins):
            ignored[name] = np.concatenate(_respelled(each.ignored[name] for each in origins))
        if all(name in origin.numbers for origin in origins):
            own = [origin.numbers[name] for origin in origins]
            numbers[name] = next((n for n in own if isinstance(n, str)), None) or np.hstack(own)
    weights = None
    if any(origin.weights is not None for origin in origins):
        pairs = zip(parts, origins, strict=True)
        weights = np.hstack([np.ones(len(p)) if o.weights is None else o.weights for p, o in pairs])
    origin = replace(
        origins[0],
        table=_joined_tables(tables),
        ignored=ignored,
        numbers=numbers,
        weights=weights,
        file_rows=None,
    )
    return dataset_of(origin, layouts[0], *_joined_labels(parts), request)


def _respelled(files: Iterable[Collection[str]]) -> list[Array]:
    """Spell each file's names as the earlier ones do, so that 1.0 and 1 are one name.

    What one file tells apart stays apart, and a leading zero makes a code.
    """
    known: dict[str, None] = {}
    results = []
    for names in files:
        own, spelled = set(names), spelling_among([n for n in known if not re.match(r"0\d", n)])
        spelling = {name: name if re.match(r"0\d", name) else spelled(name) for name in own}
        results.append([name if spelling[name] in own else spelling[name] for name in names])
        known |= dict.fromkeys(results[-1])
    return [np.array(each, dtype=object) for each in results]


def _joined_labels(parts: Sequence[Dataset]) -> tuple[Array, Labels]:
    by_file: list[Any] = [part.labels for part in parts]
    if any(isinstance(label, str) for label in chain(*by_file)):
        by_file = _respelled([list(map(str, labels)) for labels in by_file])
    labels = tuple(dict.fromkeys(chain(*by_file)))
    origin = origin_of(parts[0])
    layout, is_declared = origin.encoding.layout, origin.table and origin.table.inferred is None
    has_columns = not (layout.tags or layout.class_attribute)
    if not (has_columns or is_declared or origin.is_like):
        labels = tuple(sorted(labels))
    matrices = []
    for part, own in zip(parts, by_file, strict=True):
        Y: Any = np.ma.array(np.zeros((len(part), len(labels)), bool), mask=True)
        if part.Y is not None and len(own):
            # A label without a column is unknown, and one that no cell names is absent.
            is_lacking = has_columns & ~np.isin(labels, list(own))
            Y = rearranged(part.Y, tuple(own), labels)[0]
            Y = np.ma.array(Y, mask=np.ma.getmaskarray(Y) | is_lacking)
        elif part.Y is not None:
            Y.mask = False
        matrices.append(Y)
    stacked = np.ma.vstack(matrices)
    return with_unknown(np.ma.filled(stacked, False), np.ma.getmaskarray(stacked)), labels


def _joined_tables(tables: Sequence[Table]) -> Table:
    names, inferred = tables[0].names, tables[0].inferred
    orders = [list(map({name: at for at, name in enumerate(t.names)}.get, names)) for t in tables]
    pieces = [table.cells[:, order] for table, order in zip(tables, orders, strict=True)]
    is_sparse = any(map(sparse.issparse, pieces))
    cells: Matrix = np.vstack(pieces) if not is_sparse else None
    if is_sparse:
        cells = sparse.vstack(list(map(sparse.csr_array, pieces)), "lil")
    starts, attributes = starts_of([table.shape[0] for table in tables]), []
    for at, name in enumerate(names):
        found: list[Any] = [t.attributes[o[at] or 0] for t, o in zip(tables, orders, strict=True)]
        attribute, new_codes = _joined_column(found, is_sorted=name in (inferred or ()))
        attributes.append(attribute)
        for start, stop, codes in zip(starts, starts[1:], new_codes, strict=False):
            if (codes != np.arange(len(codes))).any():
                old = np.nan_to_num(dense(cells[start:stop, [at]]), nan=-1).astype(int)
                cells[start:stop, [at]] = np.append(codes, np.nan)[old]
    return Table(sparse.csr_array(cells) if is_sparse else cells, tuple(attributes), inferred)


def _joined_column(found: list[Any], is_sorted: bool) -> tuple[AnyAttribute, list[Array]]:
    """Give the attribute for all files and, where cells are codes, each file's new ones."""
    first = found[0]
    if first.kind == "numeric":
        units = {each.unit for each in found}
        if any(unit and is_optional(unit) for unit in units):
            units.discard("")
        if len(units) > 1:
            raise ValueError(
                f"column {first.name!r} has the units {listed(sorted(map(str, units)))} in these "
                "files; convert them to one"
            )
        return replace(first, unit=units.pop()), []
    if first.kind == "categorical":
        by_file = _respelled(each.values for each in found)
        values = sorted(set(chain(*by_file))) if is_sorted else dict.fromkeys(chain(*by_file))
        position = {value: at for at, value in enumerate(values)}
        codes = [np.array([position[value] for value in own], dtype=int) for own in by_file]
        return Attribute(first.name, tuple(position)), codes
    if isinstance(first, Date):
        timed = next((each for each in found if each.has_zone is not None), first)
        for each in found:
            timed.check_zone(each)
        orders = {each.order for each in found} - {""}
        return replace(timed, order=orders.pop() if len(orders) == 1 else ""), []
    contents: Any = list(chain.from_iterable(each.contents for each in found))
    if isinstance(first, Vector):
        if len(set(map(len, contents))) > 1:
            raise ValueError(f"the vectors in column {first.name!r} differ in length between files")
        contents = np.array(contents) if contents else first.contents
    if isinstance(first, Multivalued):
        names = chain(*_respelled(list(chain(*each.contents)) for each in found))
        contents = [[next(names) for _ in row] for row in contents]
    starts = starts_of([len(each.contents) for each in found])
    return replace(first, contents=contents), list(map(np.arange, starts[:-1], starts[1:]))
