"""Each column's kind: decided once, at training, and read by that kind ever after."""

from __future__ import annotations

import datetime
import difflib
import re
import shlex
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from .._core.utils.arrays import Array, slices
from .._core.utils.options import MAX_VALUE, is_missing, warn
from .columns import GAPS, Others, Sheet, Words, as_words, warn_of_look_alikes
from .compound import COMPOUNDS, Compound, Multivalued, Text, Vector
from .labels import is_collection, joined_example
from .table import AnyAttribute, Attribute, Table
from .tags import LIST_SPELLING, holds_vectors, separator_in, tag_rows, vector_rows

_ID_NAME = re.compile(r"(?i:(.*[-_. ])?(id|uuid|index)|unnamed.*)|.*[a-z]I[dD]")
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE = re.compile(
    rf"(?i)\d{{4}}[-/.]\d\d?[-/.]\d|\d\d?[-/.]\d\d?[-/.]\d\d|\d{{4}}-[01]\d$|\d\d?:\d\d"
    rf"|\d\d?\.?[- ]{_MONTH}[- ,]+\d\d|{_MONTH} \d\d?\w*,? \d{{4}}"
)
_NUMBER_LIKE = re.compile(r"[-+$€£]?\.?[0-9][0-9.,' ]*([eE][-+]?[0-9]+)?\s?[%$€£]?")
_WITH_UNIT = re.compile(r"[-+]?[0-9][0-9.,]*\s?[^\W\d]{1,6}")
_WORDS = re.compile(r"\s|[^\0-\x7f]{3}")  # some scripts have no spaces
_FEW_VALUES = 30  # so many may be categories however few the rows are
_FEW_NUMBERS = 10  # so many may stand among categories
_ROWS_TO_JUDGE = 8  # with fewer, values that all differ say nothing


class Refusal(NamedTuple):
    cause: str
    ways_out: tuple[str, ...]  # options of `read_dataset`, the likeliest first


def declared_kinds(**named: Any) -> dict[str, str]:
    """From each kind's columns, as the options give them, to each column's kind."""
    kinds: dict[str, str] = {}
    for kind, names in named.items():
        for name in name_list(names):
            if kinds.setdefault(name, kind) != kind:
                raise ValueError(f"column {name!r} cannot be both {kinds[name]} and {kind}")
    return kinds


def name_list(names: Any) -> list[str]:
    return [] if names is None else list(map(str, names if is_collection(names) else [names]))


def check_named(wanted: Iterable[str], names: Collection[str], purpose: str) -> None:
    for name in sorted(set(wanted).difference(names)):
        folded = {each.casefold(): each for each in names}
        near = difflib.get_close_matches(name.casefold(), folded, 1)
        hint = f"; did you mean {folded[near[0]]!r}?" if near else ""
        raise ValueError(f"{name!r} is not an attribute or column {purpose}{hint}")


def decided_table(
    sheet: Sheet,
    names: Sequence[str],
    declared: Mapping[str, str],
    *,
    refuses_ids: bool,
    separator: str = ";",
) -> tuple[Table, dict[str, Refusal]]:
    """These columns by the user's word, or else by their cells; and those that are refused."""
    read: list[tuple[AnyAttribute, Array | Words]] = []
    refused = {}
    for name in names:
        kind = declared.get(name) or _kind_of(sheet, name, refuses_ids)
        if isinstance(kind, Refusal):
            refused[name] = kind
        elif kind == "numeric":
            attribute = Attribute(name, is_lenient=name in declared)
            read.append((attribute, _numbers(sheet, attribute)))
        elif kind == "categorical":
            words = as_words(sheet.columns[name])
            warn_of_look_alikes(name, words.values)
            read.append((Attribute(name, words.values or ("",)), words))
        elif kind == "multivalued":
            read.append(
                _compound(sheet, Multivalued(name, (), separator_in(sheet, name, separator)))
            )
        else:
            read.append(_compound(sheet, COMPOUNDS[kind](name)))
    read.sort(key=lambda each: each[0].kind == "text")  # so scaling can leave out the last features
    return _table(sheet, read), refused


def table_like(sheet: Sheet, attributes: Sequence[AnyAttribute]) -> Table:
    """The columns of the training data, read as they were there."""
    check_named([each.name for each in attributes], sheet.columns, "here, as in the training data")
    read: list[tuple[AnyAttribute, Array | Words]] = []
    for wanted in attributes:
        if isinstance(wanted, Compound):
            read.append(_compound(sheet, wanted))
            continue
        if wanted.values is None:
            read.append((wanted, _numbers(sheet, wanted)))
            continue
        # A number or a flag is the same however it is written.
        words, known = as_words(sheet.columns[wanted.name]), set(wanted.values)
        spelling = {sheet.number(value): value for value in wanted.values} | {None: ""}
        texts = [
            v if v in known else "" if v.lower() in GAPS else spelling.get(sheet.number(v)) or v
            for v in words.values
        ]
        merged = Words.of(texts, [*wanted.values, *texts])
        merged = Words(np.append(merged.codes, -1)[words.codes], merged.values)
        read.append((Attribute(wanted.name, merged.values or ("",)), merged))
    return _table(sheet, read)


def check_refusals(refused: Mapping[str, Refusal]) -> None:
    """All in one message, which ends with flags to paste."""
    if refused:
        causes = "; ".join(
            f"{cause} ({' or '.join(f'--{way}' for way in ways)})"
            for cause, ways in refused.values()
        )
        flags = (
            f"--{ways[0]}{'=' if name[:1] == '-' else ' '}{shlex.quote(name)}"
            for name, (_, ways) in refused.items()
        )
        raise ValueError(
            f"{causes}. In Python these flags are lists of names, as in "
            f"read_dataset(..., ignore=[...]). To go on, add: {' '.join(flags)}"
        )


def _kind_of(sheet: Sheet, name: str, refuses_ids: bool) -> str | Refusal:
    def holds(contents: str, *ways_out: str) -> Refusal:
        return Refusal(f"column {name!r} holds {contents}", ways_out)

    column = sheet.columns[name]
    if isinstance(column, np.ndarray):
        is_ids = refuses_ids and _are_ids(name, column)
        return holds("ids", "ignore", "numeric") if is_ids else "numeric"
    if holds_vectors(column):
        return "vector"
    if isinstance(column, Others):
        example = next(cell for cell in column.cells if not is_missing(cell))
        if isinstance(example, datetime.date | datetime.time):
            return holds("dates or times, not real numbers", "ignore", "categorical")
        ways: tuple[str, ...] = ("multivalued", "ignore") if is_collection(example) else ("ignore",)
        return holds(f"values such as {example!r:.60}, not real numbers or categories", *ways)
    if column.is_declared and column.values:
        return "categorical"
    counts = np.bincount(column.codes + 1, minlength=len(column.values) + 1)[1:].tolist()
    filled = {v: n for v, n in zip(column.values, counts, strict=True) if v.lower() not in GAPS}
    rows = sum(filled.values())

    def share(test: Callable[[str], Any]) -> float:
        return sum(n for value, n in filled.items() if test(value)) / max(1, rows)

    if share(_DATE.match) > 0.5:
        return holds("dates or times", "ignore", "categorical")
    if sheet.is_typed and filled and all(re.fullmatch("[0-9]+", value) for value in filled):
        is_few = len(filled) <= _FEW_VALUES
        return "categorical" if is_few else holds("whole numbers as text", "numeric", "categorical")
    if not (stray := _first_stray(sheet, name)):
        return "numeric"
    numbers = sum(map(bool, map(_NUMBER_LIKE.fullmatch, filled)))
    if share(_NUMBER_LIKE.fullmatch) >= 0.5 or numbers > max(_FEW_NUMBERS, len(filled) / 2):
        if any(_NUMBER_LIKE.fullmatch(v) and sheet.number(v) is None for v in filled):
            return Refusal(stray, ("ignore", "categorical"))  # as gaps, they would be lost
        ways = ("numeric", "categorical")
        return Refusal(
            stray, ways if numbers > max(_FEW_NUMBERS, 0.9 * len(filled)) else ways[::-1]
        )
    joined = next(filter(LIST_SPELLING.fullmatch, filled), None) or joined_example(filled, ";|,")
    several = holds(
        f"several values in a cell, such as {joined!r:.60}", "multivalued", "categorical", "ignore"
    )
    is_prose = len(filled) > _FEW_VALUES and share(lambda value: value.count(" ") >= 5) > 0.5
    all_differ = len(filled) == rows and (rows >= _ROWS_TO_JUDGE or _ID_NAME.fullmatch(name))
    if is_prose or all_differ or len(filled) > max(_FEW_VALUES, rows / 2):
        if share(LIST_SPELLING.fullmatch) > 0.5 or _parts_recur(filled):
            return several
        contents = f"ids or free text ({len(filled):,} values in {rows:,} rows)"
        if share(_WORDS.search) > 0.5:
            return holds(contents, "text", "ignore", "categorical")
        return holds(contents, "ignore", "categorical", "text")
    if len(filled) > _FEW_VALUES and share(_WITH_UNIT.fullmatch) > 0.5:
        return holds(f"numbers with units, such as {max(filled)!r}", "ignore", "categorical")
    return several if joined else "categorical"


def _parts_recur(values: Collection[str]) -> bool:
    """As those of lists do, and the clauses of sentences do not."""
    return len({part.strip() for value in values for part in re.split("[;|,]", value)}) < len(
        values
    )


def _are_ids(name: str, column: Array) -> bool:
    """Whole numbers that all differ are, if their name says so, or if they count the rows."""
    if len(column) < 2 or not column[0].is_integer() or np.modf(column[:9])[0].any():
        return False
    counts_rows = len(column) > _FEW_VALUES and np.ptp(column) == len(column) - 1
    return bool((counts_rows or _ID_NAME.fullmatch(name)) and len(np.unique(column)) == len(column))


def _first_stray(sheet: Sheet, name: str) -> str:
    """Names the first cell that is no number, if there is one."""
    words = as_words(sheet.columns[name])
    strays = [at for at, value in enumerate(words.values) if sheet.number(value) is None]
    for row in np.flatnonzero(np.isin(words.codes, strays)):
        text, hint = words.values[words.codes[row]], ""
        if _NUMBER_LIKE.fullmatch(text):
            mark = "comma" if sheet.decimal_mark == "," else "point"
            hint = f"; write all decimals with a {mark}, and no units or separators of thousands"
        return f"{sheet.place(name, row)}: {text[:60]!r} is not among real numbers{hint}"
    return ""


def _numbers(sheet: Sheet, attribute: Attribute) -> Array:
    column = sheet.columns[name := attribute.name]
    if isinstance(column, np.ndarray):
        return column
    words = as_words(column)
    numbers = [*map(sheet.number, words.values), np.nan]
    if strays := np.array([number is None for number in numbers])[words.codes].sum():
        if not attribute.is_lenient:
            raise ValueError(_first_stray(sheet, name))
        warn(f"{strays:,} cell(s) of column {name!r} are no numbers, and count as gaps")
    return np.asarray(np.array(numbers, dtype=np.float64)[words.codes])


def _compound(sheet: Sheet, wanted: Compound) -> tuple[Compound, Array]:
    """A column of that kind with its contents, and each row's position in them."""
    name = wanted.name
    if isinstance(wanted, Vector):
        vectors, positions = vector_rows(sheet, name, wanted.width)
        return Vector(name, vectors), positions
    if isinstance(wanted, Multivalued):
        lists = [row or [] for row in tag_rows(sheet, name, wanted.separator)]
        return Multivalued(name, lists, wanted.separator), np.arange(len(sheet))
    words = as_words(sheet.columns[name])
    return Text(name, (*words.values, "")), words.codes % (len(words.values) + 1)


def _table(sheet: Sheet, read: Sequence[tuple[AnyAttribute, Array | Words]]) -> Table:
    columns = [
        np.where(c.codes < 0, np.nan, c.codes) if isinstance(c, Words) else c for _, c in read
    ]
    cells = np.empty((len(sheet), len(read)))
    for rows, some in product(slices(len(sheet), 4096), slices(len(read), 64)):  # in cache
        cells[rows, some] = block = np.array([column[rows] for column in columns[some]]).T
        for row, at in np.argwhere(np.abs(block) > MAX_VALUE):
            place = sheet.place(read[some][at][0].name, rows.start + row)
            raise ValueError(f"{place}: {block[row, at]} is not finite, or too large")
    inferred = (a.name for a, c in read if isinstance(c, Words) and not c.is_declared)
    return Table(cells, tuple(attribute for attribute, _ in read), frozenset(inferred))
