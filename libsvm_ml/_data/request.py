"""What the reader of each format is given: the options of `read_dataset`, and the file."""

from __future__ import annotations

import codecs
import io
import os
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain, islice
from numbers import Integral
from pathlib import Path
from typing import Any
from xml.parsers import expat

from .._core.utils.files import NOT_TEXT, LineError, Lines, opened_bytes, opened_lines, table_suffix
from .._core.utils.options import Labels, check_choice, is_frame
from .embedding import encoder_name
from .encoding import Encoding
from .labels import is_collection
from .spellings import FEATURE_GAPS, GAPS, check_named

HOW_TO_NAME_LABELS = "give labels= (--labels): Mulan's XML file, the names, or a count"
FASTTEXT_MARK = "__label__"
TABLE_FORMATS = {
    suffix: form
    for form, suffixes in {
        "csv": ".csv .tsv .tab",
        "parquet": ".parquet .pq",
        "excel": ".xlsx .xlsm .xls .ods",
        "json": ".jsonl .ndjson .json",
    }.items()
    for suffix in suffixes.split()
}
_NO_TABLE = re.compile(r"(?i)\s*(@relation\s|([-+.,\de\s]*\s)?(qid|\d+):[-+.\de]+(\s|$))")


@dataclass(frozen=True, kw_only=True)
class Request:
    labels: Any = None
    tags: str | None = None
    tag_separator: str | None = None
    ignore: tuple[str, ...] = ()
    declared: Mapping[str, str] = field(default_factory=dict)  # the kinds of some columns
    dates: Mapping[str, str] = field(default_factory=dict)  # the formats of some
    decimal: str | None = None
    header: bool = True
    encoding: str | None = None  # of the file's characters
    embed: str | None = None
    blank_is_no: bool = False
    sets_ids_aside: bool = True
    is_for_describing: bool = False  # refused columns, and a lack of labels, are then no errors
    # Those of the training data, if this is not it.
    like: Encoding | None = None
    known_labels: Labels = ()

    def __post_init__(self) -> None:
        check_choice("decimal", self.decimal, (None, ".", ","))
        check_choice("header", self.header, (False, True))
        object.__setattr__(self, "embed", encoder_name(self.embed))
        if self.tag_separator == "":
            raise ValueError("`tag_separator` must not be empty")

    @property
    def has_header(self) -> bool:
        return bool(self.header) and (self.like is None or self.like.has_header)

    @property
    def is_literal(self) -> bool:
        return self.like is not None and self.like.is_literal

    @property
    def is_before_5(self) -> bool:
        return self.like is not None and self.like.is_before_5

    @property
    def feature_gaps(self) -> frozenset[str]:
        return GAPS if self.is_before_5 else FEATURE_GAPS

    @cached_property
    def asked(self) -> set[str]:
        """The columns that must be there."""
        asked = {*self.ignore, *self.declared, *filter(None, [self.tags])}
        if self.like and self.like.is_named:
            asked |= {each.name for each in self.like.attributes}
        if not (isinstance(self.labels, Integral) or _is_label_file(self.labels)):
            asked |= set(name_list(self.labels))
        return asked

    def numbered(self, count: int) -> list[str]:
        """Names for a file without a header. One to predict may lack the model's label columns."""
        own = (
            [*(each.name for each in self.like.attributes), *self.like.ignored] if self.like else []
        )
        if len(own) == count and all(map(str.isdecimal, own)):
            return sorted(own, key=int)
        return [str(number) for number in range(1, count + 1)]

    def names_one_column(self, name: str) -> bool:
        """Whether `labels` is this bare name or a count, and no list or file of labels."""
        return isinstance(self.labels, Integral) or (
            isinstance(self.labels, str) and self.labels == name
        )

    def ignored(self, names: Collection[str]) -> tuple[str, ...]:
        """Those asked for, which must be among `names`, and those of the training data."""
        check_named(self.ignore, names, "to ignore")
        return tuple(dict.fromkeys([*self.ignore, *(self.like.ignored if self.like else ())]))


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


class DataFile:
    """A source that is opened only if a reader asks for its contents."""

    def __init__(self, source: Any, encoding: str | None, open_files: ExitStack) -> None:
        self.source, self._encoding, self._open_files = source, encoding, open_files
        self._is_path = isinstance(source, str | os.PathLike) and source != "-"
        self.suffix = table_suffix(source) if self._is_path else ""

    def table_format(self, request: Request) -> str | None:
        """By its name or, as on standard input, by what is asked of it. None if it is no table."""
        if is_frame(self.source):
            return "frame"
        if self._is_path and (Path(self.source).is_dir() or ".parquet." in Path(self.source).name):
            return TABLE_FORMATS.get(self.suffix, "parquet")
        if TABLE_FORMATS.get(self.suffix, "csv") != "csv":
            return TABLE_FORMATS[self.suffix]
        line, like = self.first_line, request.like
        if _NO_TABLE.match(line):
            return None
        if self.suffix in TABLE_FORMATS:
            return "csv"
        names_labels = request.labels is not None or request.tags
        has_tags = any(re.search(rf"(^|\s){FASTTEXT_MARK}", line) for _, line in self._opening[0])
        if not names_labels and (has_tags or (like and like.tags == FASTTEXT_MARK)):
            return "fasttext"
        if not (names_labels or (like and like.is_named) or not request.has_header):
            return None
        if line.lstrip().startswith('{"'):
            return "json"
        has_names = re.search(r"[^-+.,:\de\s]", line) or not request.has_header
        return "csv" if has_names and not line.lstrip().startswith(("%", "@", "#")) else None

    @cached_property
    def contents(self) -> bytes:
        if hasattr(self.source, "read"):
            return "".join(line for _, line in self.lines).encode()
        with opened_bytes(self.source) as stream:
            return bytes(stream.read())

    @cached_property
    def text(self) -> bytes:
        """The contents in UTF-8, without a byte order mark."""
        try:
            own = self.contents.decode(self._encoding).encode() if self._encoding else self.contents
        except LookupError:
            raise ValueError(f"{self._encoding!r} is no character encoding") from None
        return own.removeprefix(codecs.BOM_UTF8)

    @property
    def first_line(self) -> str:
        """The first that is not blank."""
        return next(line for _, line in self._opening[0] if line.strip())

    @cached_property
    def lines(self) -> Lines:
        """All of them, once."""
        return chain(*self._opening)

    @cached_property
    def _opening(self) -> tuple[list[tuple[int, str]], Lines]:
        """Its first lines, and the others. A pipe opens only once, so it is held in memory."""
        source, start = self.source, []
        is_file = self._is_path and Path(source).is_file()
        if not hasattr(source, "read") and (self._encoding or not is_file):
            source = io.TextIOWrapper(io.BytesIO(self.text), "utf-8", "replace")
        for number, line in (lines := self._open_files.enter_context(opened_lines(source))):
            start.append((number, line))
            if line.strip():
                return [*start, *islice(lines, 20)], lines
        raise ValueError("the file has no rows")


def decoded(text: bytes) -> str:
    try:
        if (position := text.find(b"\0")) < 0:
            return text.decode()
    except UnicodeDecodeError as error:
        position = error.start
    raise LineError(text.count(b"\n", 0, position) + 1, NOT_TEXT)


def _is_label_file(given: Any) -> bool:
    is_path = isinstance(given, str | os.PathLike)
    return is_path and (str(given).lower().endswith(".xml") or os.path.isfile(given))  # noqa: PTH113


def named_labels(given: Any, names: Sequence[str]) -> list[str]:
    """Those among `names` that the option `labels` means."""
    if isinstance(given, Integral) and not isinstance(given, bool):
        if not 0 < abs(count := int(given)) <= len(names):
            raise ValueError(f"{given} is no label count for {len(names)} attributes")
        return list(names[:count] if count > 0 else names[count:])
    if isinstance(given, str | os.PathLike):
        given = read_label_file(given) if _is_label_file(given) and given not in names else [given]
    if not isinstance(given, Iterable) or not (chosen := set(map(str, given))):
        raise ValueError(HOW_TO_NAME_LABELS)
    check_named(chosen, names, "of this file, so it cannot be a label")
    return [name for name in names if name in chosen]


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


def label_file_beside(source: Any, columns: Collection[str] | None = None) -> Path | None:
    """For scene-train.arff: scene-train.xml, or else scene.xml. It must name some of `columns`."""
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
