"""Reads Weka's ARFF, and finds its labels by Mulan's and MEKA's conventions."""

from __future__ import annotations

import re
from array import array
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from ..._utils.arrays import Array, csr, dense, entry_rows
from ..._utils.checks import warn
from ..._utils.containers import most_common
from ..._utils.files import NOT_TEXT, LineError, Lines, quoted, source_name
from ..._utils.limits import MAX_VALUE, Labels, check_label_count
from ..._utils.vector_text import is_value, not_a_value
from ..cells.spellings import as_text, check_named
from ..dataset import Dataset, Origin, assembled
from ..encoding.table import Attribute, Table
from ..labels import with_unknown
from ..layout import Layout
from ..request import Request
from .label_names import HOW_TO_NAME_LABELS, label_file_beside, named_labels
from .source import DataFile

_TOKEN = re.compile(
    r"""(?P<word>[^\x00-\x20,{}%'"][^\x00-\x20,{}%]*)"""  # a quote inside a word is literal
    r"""|'(?P<single>[^'\\]*(?:\\.[^'\\]*)*)'"""
    r"""|"(?P<double>[^"\\]*(?:\\.[^"\\]*)*)"|(?P<comment>%)|(?P<gap>,\s*,)|(?P<mark>[{}'"])"""
)
_ESCAPE = re.compile(r"\\([0-3][0-7]{2}|[0-7]{1,2}|.)")
_HEXADECIMAL = re.compile(r"(?i)[-+]?0x(?=\.?[0-9a-f])[0-9a-f]{0,20}\.?[0-9a-f]*p[-+]?[0-9]{1,2}")
_ESCAPED = dict(zip("abfnrtv", "\a\b\f\n\r\t\v", strict=True))
_NUMERIC, _UNUSABLE = ("numeric", "real", "integer"), ("string", "date", "relational")
# Unquoted braces and question marks. No name or value holds a NUL.
_OPEN, _CLOSE, _MISSING = "\0{", "\0}", "\0?"

_MEKA_COUNT = re.compile(r"(?<!\S)-C\s+([-+]?[0-9]{1,9})(?!\S)")


@dataclass(frozen=True)
class Header:
    relation: str
    attributes: tuple[Attribute, ...]
    unusable: dict[str, tuple[int, str]]  # name -> (line, type)


def parse_header(lines: Lines) -> Header:
    """Read up to and including @data."""
    relation, attributes, unusable = None, dict[str, Attribute](), dict[str, tuple[int, str]]()
    bags: list[str] = []  # relational attributes that have yet to @end
    for number, line in lines:
        keyword, *rest = _tokens(line, number) or [""]
        keyword = keyword.lower()
        if not keyword:
            continue
        if keyword == "@relation" and relation is None:
            relation = " ".join(rest)
        elif keyword == "@attribute" and len(rest) >= 2 and not rest[0].startswith("\0"):
            name, kind = rest[0], rest[1].lower()
            if not bags:
                if name in attributes:
                    raise LineError(number, f"attribute {name!r} is declared twice")
                attributes[name] = Attribute(name, _values(name, rest[1:], number))
                if kind in _UNUSABLE:
                    unusable[name] = number, kind
            if kind == "relational":
                bags.append(name)
        elif keyword == "@end" and bags:
            bags.pop()
        elif keyword == "@data" and attributes and not rest and not bags:
            return Header(relation or "", tuple(attributes.values()), unusable)
        else:
            cause = (
                f"expected @relation, '@attribute name type' or @data, got {quoted(line.strip())}"
            )
            raise LineError(number, cause)
    raise ValueError("the file has no @data line")


def parse_rows(lines: Lines, header: Header, ignored: Collection[str]) -> tuple[Origin, Array]:
    """Read the cells, the ignored attributes as text, the weights, and each row's line."""
    for name, (number, kind) in header.unusable.items():
        if name not in ignored:
            hint = f"leave it out with ignore=[{name!r}] or --ignore"
            raise LineError(number, f"attribute {name!r} is of type {kind}; {hint}")
    reader = _RowReader(header.attributes, ignored)
    values, columns, starts, numbers = array("d"), array("i"), array("q", [0]), array("q")
    every_column = array("i", range(len(header.attributes)))
    all_dense = True
    for number, line in lines:
        row = reader.plain(line.strip()) or reader.general(line, number)
        if row is None:
            continue
        all_dense &= row[0] is None
        columns.extend(every_column if row[0] is None else row[0])
        values.fromlist(row[1])
        starts.append(len(values))
        numbers.append(number)
    if not numbers:
        raise ValueError("the file has no rows")
    cells: Any = np.frombuffer(values)
    if all_dense:
        cells = cells.reshape(len(numbers), -1)
    else:
        cells = csr(cells, np.asarray(columns), np.asarray(starts), len(every_column))
        cells.eliminate_zeros()
        cells.sort_indices()
    texts = {
        attribute.name: np.array(list(words), dtype=object)[
            dense(cells[:, [at]]).ravel().astype(int)
        ]
        for at, attribute in enumerate(header.attributes)
        if (words := reader.words.get(attribute.name))
    }
    weights = np.array([reader.weights.get(n, 1.0) for n in numbers]) if reader.weights else None
    origin = Origin(table=Table(cells, header.attributes), ignored=texts, weights=weights)
    return origin, np.asarray(numbers)


_Row = tuple[list[int] | None, list[float]]  # the columns, if sparse, and their values


class _RowReader:
    def __init__(self, attributes: tuple[Attribute, ...], ignored: Collection[str]) -> None:
        self._attributes, self._ignored = attributes, ignored
        self.weights: dict[int, float] = {}  # by line
        # An ignored cell holds the position of its text here. The first is that of an omitted one.
        self.words = {a.name: {(a.values or ("0",))[0]: 0} for a in attributes if a.name in ignored}
        self._converters = [self._converter(attribute) for attribute in attributes]

    def _converter(self, attribute: Attribute) -> Callable[[str], float]:
        if attribute.name in self._ignored:
            return partial(_position, self.words[attribute.name])
        if attribute.values is None:
            return float
        return {value: float(at) for at, value in enumerate(attribute.values)}.__getitem__

    def plain(self, line: str) -> _Row | None:
        """Read a row without quotes, comments or faults in the fast way.

        Any other row gives None.
        """
        is_sparse = line.startswith("{") and line.endswith("}")
        line = line[1:-1] if is_sparse else line
        if not line or not line.isascii() or any(mark in line for mark in "'\"%?{}_"):
            return None
        converters, columns = self._converters, None
        try:
            if is_sparse:
                words = line.replace(",", " ").split()
                columns = list(map(int, words[::2]))
                if len(words) != 2 * line.count(",") + 2 or min(columns) < 0:
                    return None
                if len(set(columns)) < len(columns):
                    return None
                values = [converters[c](w) for c, w in zip(columns, words[1::2], strict=True)]
            else:
                words = line.replace(", ", ",").split(",")
                values = [convert(w) for convert, w in zip(converters, words, strict=True)]
        except (ValueError, LookupError):
            return None
        return (columns, values) if sum(map(abs, values)) <= MAX_VALUE else None

    def general(self, line: str, number: int) -> _Row | None:
        words, width = _tokens(line, number), len(self._attributes)
        if not words:
            return None
        if len(words) > 3 and words[-3] == _OPEN and words[-1] == _CLOSE:
            weight = _java_number(words[-2])
            if weight is None or not weight >= 0:
                raise LineError(
                    number, f"the instance weight {_shown(words[-2])} is no number from 0 up"
                )
            self.weights[number] = weight
            words = words[:-3]
        columns = None
        if words[0] == _OPEN:
            if words[-1] != _CLOSE or len(words) % 2:
                raise LineError(number, "a sparse row must be {index value, index value, ...}")
            columns, words = [self._column(word, number) for word in words[1:-1:2]], words[2:-1:2]
            if len(set(columns)) < len(columns):
                name = self._attributes[most_common(columns)].name
                raise LineError(number, f"attribute {name!r} is given twice")
        elif len(words) != width:
            raise LineError(number, f"expected {width} comma-separated values, got {len(words)}")
        cells = zip(range(width) if columns is None else columns, words, strict=True)
        return columns, [self._cell(column, word, number) for column, word in cells]

    def _column(self, word: str, number: int) -> int:
        last = len(self._attributes) - 1
        if not (word.isascii() and word.isdigit() and float(word) <= last):
            raise LineError(number, f"{_shown(word)} is no attribute index from 0 to {last}")
        return int(float(word))

    def _cell(self, column: int, word: str, number: int) -> float:
        attribute = self._attributes[column]
        if attribute.name in self._ignored:
            return self._converters[column]("" if word == _MISSING else word)
        if word == _MISSING:
            return np.nan
        if attribute.values is None:
            if (value := _java_number(word.strip())) is not None:
                return value
            raise LineError(
                number, f"attribute {attribute.name!r} {not_a_value(word.lstrip(chr(0)))}"
            )
        try:
            return self._converters[column](word)
        except KeyError:
            cause = f"attribute {attribute.name!r} does not declare the value {_shown(word)}"
            raise LineError(number, cause) from None


def _position(words: dict[str, int], word: str) -> float:
    return float(words.setdefault(word.strip(), len(words)))


def _java_number(text: str) -> float | None:
    """Read a number as Weka does: NaN is a missing value, and a suffix may give the type."""
    if text in ("NaN", "+NaN", "-NaN"):
        return np.nan
    text = text[:-1] if text[-1:] in "fFdD" else text
    if _HEXADECIMAL.fullmatch(text):
        text = repr(float.fromhex(text))
    return float(text) if is_value(text) else None


def _tokens(line: str, number: int) -> list[str]:
    """Split a line as Weka does: commas and white space both separate, and % starts a comment."""
    tokens = []
    for match in _TOKEN.finditer(line):
        kind = match.lastgroup
        text = match[kind or 0]
        if kind == "comment":
            break
        if "\ufffd" in text:
            raise LineError(number, NOT_TEXT)
        if kind == "gap":
            raise LineError(number, "a value is empty; write ? for a missing one")
        if kind == "mark" and text in "'\"":
            raise LineError(number, f"a {text} quote is never closed")
        if kind == "mark" or (kind == "word" and text == "?"):
            tokens.append("\0" + text)
        else:
            tokens.append(text if kind == "word" else _ESCAPE.sub(_unescape, text))
    return tokens


def _unescape(match: re.Match[str]) -> str:
    code = match[1]
    return chr(int(code, 8) or 0xFFFD) if code[0] in "01234567" else _ESCAPED.get(code, code)


def _shown(word: str) -> str:
    return quoted(word.lstrip("\0"))


def _values(name: str, words: list[str], number: int) -> tuple[str, ...] | None:
    kind = words[0].lower()
    # Weka lets a range such as [0, 1] follow a numeric type.
    if kind in _UNUSABLE or (kind in _NUMERIC and (len(words) == 1 or words[1][:1] in "[(\0")):
        return None
    if kind == "hierarchical":
        raise LineError(
            number,
            f"attribute {name!r} is hierarchical, which is Clus's format; save the rows as CSV, "
            f"and read it with --tags {name} --tag-separator @, which gives each path a label",
        )
    if len(words) > 5 and words[-4:-2] == [_CLOSE, _OPEN] and words[-1] == _CLOSE:
        words = words[:-3]  # an attribute's weight, which Weka's SVMs pass over too
    values = tuple("?" if word == _MISSING else word for word in words[1:-1])
    if (words[0], words[-1]) != (_OPEN, _CLOSE) or not values or {_OPEN, _CLOSE} & set(values):
        cause = "needs the type numeric or {value, ...}; quote names that hold spaces"
        raise LineError(number, f"attribute {name!r} {cause}")
    if len(set(values)) < len(values):
        raise LineError(number, f"attribute {name!r} declares a value twice")
    return values


def read_arff(file: DataFile, request: Request) -> Dataset | None:
    if not file.first_line.lstrip().startswith(("@", "%")):
        return None
    if request.tags is not None or request.declared or request.blank_is_no:
        raise ValueError("this is ARFF, and `tags`, `blank_is_no` and kinds apply to tables only")
    header = parse_header(file.lines)
    position = {attribute.name: at for at, attribute in enumerate(header.attributes)}
    named = _label_names(request, file.source, header, request.ignored(position))
    ignored = request.ignored(position, named if request.labels else ())
    names = [name for name in named if name not in ignored]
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

    check_named(request.keep, position, "to keep")
    check_named(request.inherited, position, "here, as it was in the training data of --like")
    kept = {name: _cells_as_text(origin, name) for name in request.keep}
    skipped = {*names, *ignored}
    features = [at for name, at in position.items() if name not in skipped]
    table = Table(table.cells[:, features], tuple(header.attributes[at] for at in features))
    layout = Layout(
        class_attribute=names[0] if is_class else None, ignored=ignored, encoding=request.encoding
    )
    origin = replace(origin, table=table, kept=kept, source=source_name(file.source))
    return assembled(origin, layout, Y, labels, request)


def _cells_as_text(origin: Origin, name: str) -> Array:
    assert origin.table is not None
    if name in origin.ignored:
        return origin.ignored[name]
    at = origin.table.names.index(name)
    cells, values = dense(origin.table.cells[:, [at]]).ravel(), origin.table.attributes[at].values
    texts = [
        as_text(c) if values is None or np.isnan(c) else values[int(c)] for c in cells.tolist()
    ]
    return np.array(texts, dtype=object)


def _label_names(
    request: Request, source: Any, header: Header, ignored: Collection[str]
) -> list[str]:
    given, known = request.labels, request.known_labels
    names = [attribute.name for attribute in header.attributes]
    of_model = replace(request.layout, tags=None).label_columns(known)
    if given is None and request.pattern and request.pattern.is_named and known and of_model:
        given = of_model
        if not set(names).intersection(given):
            return []  # a file without labels can be predicted
    if given is None:
        given = label_file_beside(source) or _meka_count(header.relation)
    if given is None:
        return [_class_attribute([a for a in header.attributes if a.name not in ignored])]
    return named_labels(given, names)


def _meka_count(relation: str) -> int | None:
    """Read MEKA's count of labels, which follows the first colon.

    Weka's filters append options of their own.
    """
    name, _, options = relation.partition("-weka.filters.")[0].partition(":")
    if count := _MEKA_COUNT.search(options):
        return int(count[1])
    if count := _MEKA_COUNT.search(name):
        warn(f"{count[0]!r} in @relation is not MEKA's label count, since no colon comes before it")
    return None


def _class_attribute(attributes: list[Attribute]) -> str:
    """Choose the attribute named class, or else the last unless it may be one of many labels."""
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
    """Tell where a label is present.

    A cell that a sparse row omits has the first declared value.
    """
    cells = sparse.csr_array(cells)
    rows, unknown = entry_rows(cells), np.zeros(cells.shape, dtype=bool)
    unknown[rows, cells.indices] = is_gap = np.isnan(cells.data)
    is_wrong = (cells.data != 1) & ~is_gap
    if is_wrong.any():
        at = is_wrong.argmax()
        cause = f"label {labels[cells.indices[at]]!r} is {cells.data[at]:g}; a label must be 0 or 1"
        raise LineError(row_lines[rows[at]], cause)
    Y = np.tile(yes == 0, (cells.shape[0], 1))
    Y[rows, cells.indices] = yes[cells.indices] == 1
    return with_unknown(Y, unknown)
