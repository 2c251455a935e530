"""Reads a sheet's columns by their kinds, into a `Table`."""

from __future__ import annotations

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import product

import numpy as np
import pyarrow as pa

from .._utils.arrays import Array, slices
from .._utils.checks import warn
from .._utils.limits import MAX_VALUE
from .cells.dates import dates_in, is_temporal
from .cells.lists import separator_in, tag_rows, vector_rows
from .cells.numbers import Numerals, numerals_in, settled, shown_mark
from .cells.sheet import CellError, Sheet
from .cells.spellings import BLANKS, check_named, commonest_spellings
from .dataset import Origin
from .encoding.compound import Compound
from .encoding.date import Date
from .encoding.encoding import Encoding
from .encoding.multivalued import Multivalued
from .encoding.table import COMPOUNDS, AnyAttribute, Attribute, Table
from .encoding.text import Text
from .encoding.vector import Vector
from .kinds import ID_NAME, are_numbers_only, kind_of
from .request import Request


def decided(sheet: Sheet, names: Sequence[str], request: Request) -> Origin:
    """These columns by the user's word, or else by their cells."""
    kinds, numerals, refused = {}, {}, {}
    for name in names:
        try:
            if request.declared.get(name, "numeric") == "numeric" and _may_hold_numbers(
                sheet, name
            ):
                numerals[name] = numerals_in(sheet, name, request)
            kinds[name] = request.declared.get(name) or kind_of(sheet, name, numerals.get(name))
        except CellError as error:
            refused[name] = error
    ids = [name for name in kinds if kinds[name] == "id"]
    kept = ids if not request.sets_ids_aside else []
    if request.sets_ids_aside and len(ids) == len(names):
        # Something must be learned from, and strings without an id's name are the likeliest.
        strings = [name for name in ids if not are_numbers_only(numerals.get(name))]
        kept = [name for name in strings if not ID_NAME.fullmatch(name)] or ids
    for name in kept:
        kinds[name] = "numeric" if are_numbers_only(numerals.get(name)) else "text"
    ids = [name for name in ids if name not in kept]
    numerals = {name: numerals[name] for name in numerals if kinds.get(name) == "numeric"}
    mark, read = request.decimal or shown_mark(numerals.values()), []
    for name, kind in kinds.items():
        try:
            if kind != "id":
                wanted = _attribute(name, kind, request)
                read.append(_column(sheet, wanted, numerals.pop(name, None), mark, request))
        except CellError as error:
            refused[name] = error
    _check_refusals({} if request.is_for_describing else refused)
    if request.embed and "text" not in kinds.values():
        raise ValueError("embed needs a text column, and none was found; name one with --text")
    read.sort(key=lambda each: each[0].kind == "text")  # so scaling can leave out the last features
    return Origin(
        Encoding(ignored=tuple(ids), ids=tuple(ids), decimal=mark),
        _table(sheet, read),
        refused={name: (str(error), _flags(name, error)) for name, error in refused.items()},
        guessed=tuple(n for n in kinds if kinds[n] == "text" and n not in request.declared),
    )


def read_like(sheet: Sheet, request: Request) -> Table:
    """The columns of the training data, read as they were there."""
    assert request.like
    wanted = request.like.attributes
    if request.embed and not any(isinstance(each, Text) and each.encoder for each in wanted):
        raise ValueError("the training data was read without an encoder, so leave embed out")
    purpose = "here, as in the training data (where it has no value, write null or an empty cell)"
    check_named([each.name for each in wanted], set(sheet.names), purpose)
    numerals = {a.name: numerals_in(sheet, a.name, request) for a in wanted if a.kind == "numeric"}
    mark, read = request.decimal or shown_mark(numerals.values()), []
    for each in wanted:
        try:
            read.append(_column(sheet, each, numerals.pop(each.name, None), mark, request))
        except CellError as error:  # a model's kinds are no longer open to choice
            ways = tuple(way for way in error.flags if way in ("date", "decimal"))
            _check_refusals({each.name: CellError(str(error), *ways)})
    return _table(sheet, read).respelled(wanted, request.is_literal)


def _may_hold_numbers(sheet: Sheet, name: str) -> bool:
    kind = sheet.table[name].type
    return not (sheet.is_nested(name) or is_temporal(kind))


def _attribute(name: str, kind: str, request: Request) -> AnyAttribute:
    """One that has seen no rows."""
    if kind in COMPOUNDS:
        compound: Compound = COMPOUNDS[kind](name)
        return compound
    if kind == "categorical":
        return Attribute(name, ())
    return Attribute(name, is_lenient=name in request.declared)


def _column(
    sheet: Sheet,
    wanted: AnyAttribute,
    numerals: Numerals | None,
    mark: str | None,
    request: Request,
) -> tuple[AnyAttribute, Array]:
    """An attribute of that kind with its contents, and its cells for a `Table`."""
    name = wanted.name
    if isinstance(wanted, Date):
        asked = replace(wanted, format=request.dates.get(name, wanted.format))
        found, seconds = dates_in(sheet, asked, allows_mixed_zones=request.is_before_5)
        wanted.check_zone(found)
        return found, seconds
    if isinstance(wanted, Vector):
        vectors, positions = vector_rows(sheet, name, wanted.width)
        return Vector(name, vectors), positions
    if isinstance(wanted, Multivalued):
        known, separator = wanted.categories, wanted.separator
        if not request.is_literal:
            separator = separator_in(sheet, name, request.tag_separator or separator, known)
        rows = tag_rows(sheet, name, separator, known, request.is_literal, request.feature_gaps)
        return Multivalued(name, [row or [] for row in rows], separator), np.arange(len(sheet))
    if isinstance(wanted, Text):
        cells, gaps = sheet.distinct(name), BLANKS if request.is_literal else request.feature_gaps
        texts = ["" if text in gaps else text for text in cells.values]
        encoder = request.embed or wanted.encoder
        return Text(name, texts, cuts_at_marks=wanted.cuts_at_marks, encoder=encoder), cells.codes
    assert isinstance(wanted, Attribute)
    if wanted.values is not None:
        return _categories(sheet, wanted, request)
    numerals = numerals or numerals_in(sheet, name, request)
    if numerals.strays is not None:
        if not wanted.is_lenient:
            raise sheet.fault(name, numerals.strays, "is not among real numbers")
        warn(f"{numerals.strays.sum():,} cell(s) of column {name!r} are no numbers, and so gaps")
    return wanted, settled(sheet, name, numerals, mark, request)


def _categories(sheet: Sheet, wanted: Attribute, request: Request) -> tuple[Attribute, Array]:
    """A gap is the category "". A model's own spellings are `Table.respelled`'s matter."""
    cells, known = sheet.distinct(wanted.name), set(wanted.values or ())
    is_declared = wanted.name in request.declared
    counts, gaps = cells.counts(), set(BLANKS if is_declared else request.feature_gaps) - known
    spelling = {} if is_declared or known else commonest_spellings(counts)
    texts = ["" if value in gaps else spelling.get(value, value) for value in cells.values]
    used = {text for value, text in zip(cells.values, texts, strict=True) if value in counts}
    # A frame's own categories keep their order, and stay without rows.
    is_listed = pa.types.is_dictionary(sheet.table[wanted.name].type)
    values = [text for text in texts if text or "" in used] if is_listed else sorted(used)
    position = {value: at for at, value in enumerate(dict.fromkeys(values))}
    return Attribute(wanted.name, tuple(position)), cells.by_row(position.get(t, 0) for t in texts)


def _table(sheet: Sheet, read: Sequence[tuple[AnyAttribute, Array]]) -> Table:
    cells = np.empty((len(sheet), len(read)))
    for rows, some in product(slices(len(sheet), 4096), slices(len(read), 64)):  # in cache
        block = np.array([column[rows] for _, column in read[some]], dtype=float)
        cells[rows, some] = block.T
        if (np.abs(block) > MAX_VALUE).any():
            attribute, column = read[some][np.argwhere(np.abs(block) > MAX_VALUE)[0, 0]]
            raise sheet.fault(
                attribute.name, np.abs(column) > MAX_VALUE, "is not finite, or too large"
            )
    inferred = (
        each.name
        for each, _ in read
        if each.values is not None and not pa.types.is_dictionary(sheet.table[each.name].type)
    )
    return Table(cells, tuple(attribute for attribute, _ in read), frozenset(inferred))


def _flags(name: str, error: CellError) -> list[str]:
    def flag(way: str) -> str:
        if way == "decimal":
            return "--decimal . or --decimal ,"
        value = f"{name}=FORMAT" if way == "date" else name
        return f"--{way}{'=' if name[:1] == '-' else ' '}{shlex.quote(value)}"

    return list(map(flag, error.flags))


def _check_refusals(refused: Mapping[str, CellError]) -> None:
    """All in one message."""
    causes = [
        f"{error} (add {', or '.join(_flags(name, error))})" if error.flags else str(error)
        for name, error in refused.items()
    ]
    ways = {way for error in refused.values() for way in error.flags}
    notes = ["A FORMAT is strptime's, such as %d/%m/%Y"] * ("date" in ways)
    notes += ["In Python, these flags are keywords of read_dataset"] * bool(ways)
    if causes:
        raise ValueError(". ".join(["; ".join(causes), *notes]))
