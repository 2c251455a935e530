"""Reads a sheet's columns into a `Table`. Their kinds are decided in training, and kept after."""

from __future__ import annotations

import shlex
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache
from itertools import product
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from .._utils.arrays import Array, slices
from .._utils.findings import report
from .._utils.limits import MAX_VALUE
from .cells.column import FEW_VALUES, Column, has_id_name
from .cells.dates import is_temporal
from .cells.numbers import Numerals, in_other_units, numerals_in, settled, shown_mark
from .cells.sheet import CellError, Sheet
from .cells.spellings import BLANKS, FEATURE_GAPS, check_named, commonest_spellings, is_optional
from .encoding.compound import Compound
from .encoding.date import Date
from .encoding.multivalued import Multivalued
from .encoding.table import COMPOUNDS, AnyAttribute, Attribute, Table, ranges_of
from .encoding.text import Text
from .findings import Strays
from .kinds import kind_of
from .request import Request


class Features(NamedTuple):
    """Holds the columns of training data, and what was found out while reading them."""

    table: Table
    ids: tuple[str, ...]
    decimal: str | None
    refused: dict[str, tuple[str, list[str]]]  # each column's cause, and the flags that settle it
    guessed_texts: tuple[str, ...]


def read_features(sheet: Sheet, names: Sequence[str], request: Request) -> Features:
    """Read these columns as the user declared them, or else as their cells suggest."""
    kinds, columns, refused = {}, {}, {}
    for name in names:
        try:
            columns[name] = Column(sheet, name, _numerals_if_needed(sheet, name, request))
            joint = (request.joint_kinds or {}).get(name)
            kinds[name] = _given_kind(name, request) or joint or kind_of(columns[name])
        except CellError as error:
            refused[name] = error
    ids = [name for name in kinds if kinds[name] == "id"]
    for name in _ids_to_keep([columns[name] for name in ids], len(names), request):
        kinds[name] = "numeric" if columns[name].are_numbers else "text"
        ids.remove(name)
    numerals = {
        name: column.numerals
        for name, column in columns.items()
        if column.numerals is not None and kinds.get(name) == "numeric"
    }
    columns.clear()
    mark = request.decimal or shown_mark(each.marks for each in numerals.values())
    read = []
    for name, kind in kinds.items():
        if kind == "id":
            continue
        try:
            wanted = request.inherited.get(name)
            wanted = wanted or _new_attribute(name, kind, numerals.get(name), request)
            read.append(_column(sheet, wanted, numerals.pop(name, None), lambda: mark, request))
        except CellError as error:
            refused[name] = error
    if refused and not request.is_for_describing:
        raise ValueError(_refusal(refused))
    if request.embed and "text" not in kinds.values():
        raise ValueError("embed needs a text column, and none was found; name one with --text")
    read.sort(key=lambda each: each[0].kind == "text")  # so scaling can leave out the last features
    causes = {name: (str(error), _flags(name, error)) for name, error in refused.items()}
    texts = [name for name in kinds if kinds[name] == "text" and not _given_kind(name, request)]
    table = _table(sheet, read)
    if request.inherited:
        table = table.respelled([request.inherited.get(own.name, own) for own in table.attributes])
    return Features(table, tuple(ids), mark or request.layout.decimal, causes, tuple(texts))


def joint_kind(together: Sheet, each: Sequence[Sheet], name: str, request: Request) -> str | None:
    """Find a column's kind from the rows of several files. Ids may start again in each."""

    def kind_in(sheet: Sheet) -> str | None:
        try:
            return kind_of(Column(sheet, name, _numerals_if_needed(sheet, name, request)))
        except CellError:
            return None

    kind = kind_in(together)
    long = [sheet for sheet in each if len(sheet) > FEW_VALUES]
    return "id" if kind == "numeric" and long and all(kind_in(s) == "id" for s in long) else kind


def _given_kind(name: str, request: Request) -> str | None:
    return request.inherited[name].kind if name in request.inherited else request.declared.get(name)


def read_like(sheet: Sheet, request: Request) -> Table:
    """Read the columns of the training data, just as they were read there."""
    assert request.like
    wanted = request.like.attributes
    if request.embed and not any(isinstance(each, Text) and each.encoder for each in wanted):
        raise ValueError("the training data was read without an encoder, so leave embed out")
    purpose = "here, as in the training data (where it has no value, write null or an empty cell)"
    check_named([each.name for each in wanted], set(sheet.names), purpose)
    numeric = [each.name for each in wanted if each.kind == "numeric"]

    def marks_in(part: Sheet) -> frozenset[str]:
        proven = (numerals_in(part, name, request.decimal).marks for name in numeric)
        return frozenset[str]().union(*proven)

    @cache
    def table_mark() -> str | None:
        return shown_mark(sheet.survey("marks", marks_in, marks_in(sheet)))

    read = []
    for attribute in wanted:
        try:
            read.append(_column(sheet, attribute, None, table_mark, request))
        except CellError as error:  # a model's kinds are no longer open to choice
            ways = [way for way in error.flags if way in ("date", "decimal")]
            raise ValueError(_refusal({attribute.name: CellError(str(error), *ways)})) from None
    return _table(sheet, read).respelled(wanted)


def _numerals_if_needed(sheet: Sheet, name: str, request: Request) -> Numerals | None:
    if _given_kind(name, request) not in (None, "numeric"):
        return None
    if sheet.is_nested(name) or is_temporal(sheet.table[name].type):
        return None
    return numerals_in(sheet, name, request.decimal)


def _ids_to_keep(ids: list[Column], columns: int, request: Request) -> list[str]:
    """Choose what to keep if all columns look like ids, preferring those not named so."""
    if request.sets_ids_aside and len(ids) < columns:
        return []
    strings = [each.name for each in ids if not (each.are_numbers or has_id_name(each.name))]
    if request.sets_ids_aside and strings:
        return strings
    return [each.name for each in ids]


def _new_attribute(
    name: str, kind: str, numerals: Numerals | None, request: Request
) -> AnyAttribute:
    if kind in COMPOUNDS:
        return COMPOUNDS[kind](name)
    if kind == "categorical":
        return Attribute(name, ())
    units = numerals.units if numerals else []
    return Attribute(name, is_lenient=name in request.declared, unit=next(iter(units), ""))


def _as_asked(wanted: Compound, request: Request) -> Compound:
    """Let the user's options overrule what the model knows."""
    if isinstance(wanted, Date) and wanted.name in request.dates:
        return replace(wanted, format=request.dates[wanted.name])
    if isinstance(wanted, Multivalued) and request.tag_separator:
        return replace(wanted, separator=request.tag_separator)
    if isinstance(wanted, Text) and request.embed:
        return replace(wanted, encoder=request.embed)
    return wanted


def _column(
    sheet: Sheet,
    wanted: AnyAttribute,
    numerals: Numerals | None,
    table_mark: Callable[[], str | None],
    request: Request,
) -> tuple[AnyAttribute, Array]:
    """Give an attribute of the wanted kind with its contents, and its cells for a `Table`."""
    if isinstance(wanted, Compound):
        return _as_asked(wanted, request).read(sheet)
    if wanted.values is not None:
        return _categories(sheet, wanted, request)
    name = wanted.name
    numerals = numerals or numerals_in(sheet, name, request.decimal)
    if numerals.strays is not None and _was_empty(wanted, request):
        return wanted, np.full(len(sheet), np.nan)
    if numerals.strays is not None and not wanted.is_lenient:
        raise sheet.fault(name, numerals.strays, "is not among real numbers")
    in_others, unit = in_other_units(sheet, name, numerals, wanted.unit)
    if in_others.any() and (not wanted.is_lenient or is_optional(unit)):
        cause = f"does not have the column's unit, {unit!r}"
        if not unit:
            cause = "has a unit, but the training data had none"
        raise sheet.fault(name, in_others, f"{cause}; convert it")
    strays = in_others if numerals.strays is None else in_others | numerals.strays
    of_model = request.layout.decimal_in(sheet.separator)
    values = settled(sheet, name, numerals, request.decimal, table_mark, of_model)
    if strays.any():
        report(Strays(name, int(strays.sum())))
        values = np.where(strays, np.nan, values)
    return wanted, values


def _was_empty(wanted: Attribute, request: Request) -> bool:
    """Tell whether training saw no value of a column, which then has no range."""
    if not request.pattern or wanted.ends:
        return False
    return wanted.name in (request.layout.with_gaps or ()) or bool(
        ranges_of(request.pattern.attributes)
    )


def _categories(sheet: Sheet, wanted: Attribute, request: Request) -> tuple[Attribute, Array]:
    """Read categories, of which "" is the gap. `Table.respelled` applies a model's spellings."""
    cells, known = sheet.distinct(wanted.name), set(wanted.values or ())
    is_declared, counts = wanted.name in request.declared, cells.counts()
    gaps = set(BLANKS if is_declared else FEATURE_GAPS) - known
    spelling = {}
    if not (is_declared or (known and request.like)):
        spelling = commonest_spellings({text: counts[text] for text in counts.keys() - known})
    texts = ["" if value in gaps else spelling.get(value, value) for value in cells.values]
    used = {text for value, text in zip(cells.values, texts, strict=True) if value in counts}
    values = sorted(used)
    if pa.types.is_dictionary(sheet.table[wanted.name].type):
        # A frame's own categories keep their order, and stay even without rows.
        values = [text for text in texts if text or "" in used]
    position = {value: at for at, value in enumerate(dict.fromkeys(values))}
    return Attribute(wanted.name, tuple(position)), cells.by_row(position.get(t, 0) for t in texts)


def _table(sheet: Sheet, read: Sequence[tuple[AnyAttribute, Array]]) -> Table:
    cells = np.empty((len(sheet), len(read)))
    for rows, some in product(slices(len(sheet), 4096), slices(len(read), 64)):  # stays in cache
        tile = np.array([column[rows] for _, column in read[some]], dtype=float)
        cells[rows, some] = tile.T
        too_large = np.abs(tile) > MAX_VALUE
        if too_large.any():
            attribute, column = read[some][np.argwhere(too_large)[0, 0]]
            cause = "is not finite, or too large"
            raise sheet.fault(attribute.name, np.abs(column) > MAX_VALUE, cause)
    attributes = tuple(attribute for attribute, _ in read)
    inferred = [
        each.name
        for each in attributes
        if each.values is not None and not pa.types.is_dictionary(sheet.table[each.name].type)
    ]
    return Table(cells, attributes, frozenset(inferred))


def _flags(name: str, error: CellError) -> list[str]:
    """Spell out the flags that would settle a column's refusal."""
    flags = []
    joint = "=" if name.startswith("-") else " "
    for way in error.flags:
        if way == "decimal":
            flags.append("--decimal . or --decimal ,")
        else:
            value = f"{name}=FORMAT" if way == "date" else name
            flags.append(f"--{way}{joint}{shlex.quote(value)}")
    return flags


def _refusal(refused: Mapping[str, CellError]) -> str:
    """Put all causes into one message."""
    causes = [
        f"{error} (add {', or '.join(_flags(name, error))})" if error.flags else str(error)
        for name, error in refused.items()
    ]
    sentences = ["; ".join(causes)]
    ways = {way for error in refused.values() for way in error.flags}
    if "date" in ways:
        sentences.append("A FORMAT is strptime's, such as %d/%m/%Y")
    if ways:
        sentences.append("In Python, these flags are keywords of read_dataset")
    return ". ".join(sentences)
