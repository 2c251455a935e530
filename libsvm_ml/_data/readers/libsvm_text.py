"""Reads and writes LibSVM's text format, with one label, several or none in a row."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np
from scipy import sparse

from ..._utils.arrays import Sparse, csr
from ..._utils.files import LineError, Lines, quoted
from ..._utils.limits import MAX_INDEX, MAX_VALUE, Labels, check_label_count
from ..._utils.vector_text import NUMBER, VectorReader
from ..dataset import Dataset, Origin
from ..encoding.encoding import Encoding, from_indexed
from ..labels import as_label, from_collections
from ..request import Request
from .source import DataFile

_LABELS = re.compile(rf"(?:{NUMBER}(?:\s*,\s*{NUMBER})*(?:\s*,)?)?")
_QUERY = re.compile(r"(?<!\S)qid:-?[0-9]+(?!\S)")  # of ranking tools; it is no feature
_HEADER = re.compile(r"([0-9]{1,30})\s+([0-9]{1,30})\s+([0-9]{1,30})")


@dataclass(frozen=True, eq=False)
class TextRows:
    """Holds a file's rows as they were written. The targets of a regression count as labels too."""

    targets: list[tuple[float, ...]]
    lines: list[int]
    indexed: Sparse  # column j is feature j
    declared: Encoding | None = None  # by a `rows features labels` header, as are:
    declared_labels: Labels = ()

    @property
    def is_flat(self) -> bool:
        return all(len(labels) == 1 for labels in self.targets)

    def label_sets(self) -> list[tuple[int, ...]]:
        whole = {}
        for labels in dict.fromkeys(self.targets):
            try:
                whole[labels] = tuple(int(as_label(label)) for label in labels)
            except ValueError as error:
                raise LineError(self.lines[self.targets.index(labels)], str(error)) from None
        return list(map(whole.__getitem__, self.targets))

    def features(self, like: Encoding | None) -> tuple[Sparse, Encoding]:
        X, encoding = from_indexed(self.indexed, like or self.declared)
        return X, Encoding(X.shape[1], encoding.base)

    def dataset(self, like: Encoding | None, known: Labels) -> Dataset:
        X, encoding = self.features(like)
        if known and isinstance(known[0], str):
            known = ()  # names cannot be matched with numbers, but the rows can be predicted
        Y, labels = from_collections(self.label_sets(), known or self.declared_labels)
        return Dataset(X, Y, labels, Origin(encoding))


def read_text(file: DataFile, request: Request) -> Iterator[TextRows]:
    """Give all rows, or batches of them if the request has a size for those."""
    about_columns = request.tags or request.ignore or request.keep or request.declared
    if request.labels is not None or about_columns:
        raise ValueError("this is LibSVM text; options about columns apply to ARFF and tables")
    lines, start = file.lines, []
    for number, line in lines:
        start.append((number, line))
        if line.partition("#")[0].strip():
            break
    lines = chain(start, lines)
    # The claims of a header are about the whole file.
    if request.batch_bytes is None or _HEADER.fullmatch(start[-1][1].partition("#")[0].strip()):
        yield parse_text(lines)
        return
    batch: list[tuple[int, str]] = []
    size = 0
    for number, line in lines:
        if size >= request.batch_bytes and line.partition("#")[0].strip():
            yield parse_text(iter(batch))
            batch, size = [], 0
        batch.append((number, line))
        if size or line.partition("#")[0].strip():
            size += len(line)
    yield parse_text(iter(batch))


def joined_rows(parts: Sequence[TextRows]) -> TextRows:
    """Join the rows of several files, whose headers must make the same claims."""
    claims = {
        (each.declared_labels, each.declared and (each.declared.width, each.declared.base))
        for each in parts
    }
    if len(claims) > 1:
        raise ValueError("the headers of these files claim different features or labels")
    width = max(each.indexed.shape[1] for each in parts)
    pieces = [
        csr(each.indexed.data, each.indexed.indices, each.indexed.indptr, width) for each in parts
    ]
    return replace(
        parts[0],
        targets=[target for each in parts for target in each.targets],
        lines=[line for each in parts for line in each.lines],
        indexed=sparse.vstack(pieces, format="csr"),
    )


def parse_text(lines: Lines) -> TextRows:
    vectors, known = VectorReader(), dict[str, tuple[float, ...]]()
    targets: list[tuple[float, ...]] = []
    numbers, blanks, header = [], [], None
    for number, line in lines:
        head, _, rest = line.partition(" ")
        if head in known and rest[:1].isdigit() and "#" not in rest:  # nearly every line
            targets.append(known[head])
            numbers.append(number)
            vectors.add(rest, number)
            continue
        text, queries = _QUERY.subn(" ", line.partition("#")[0], count=1)
        colon = text.find(":")
        if colon >= 0:
            cut = max(text.rfind(" ", 0, colon), text.rfind("\t", 0, colon)) + 1
        elif not text.strip() and not queries:
            if text == line:  # a comment is no blank line
                blanks.append(number)
            continue
        elif not targets and not header and (sizes := _HEADER.fullmatch(text.strip())):
            header = number, *map(int, sizes.groups())
            _check_claims(*header)
            blanks.clear()
            continue
        else:
            cut = len(text)
        head = text[:cut].strip()
        targets.append(known.get(head) or _labels(head, number))
        if head and not head.endswith(","):
            known[head] = targets[-1]
        numbers.append(number)
        vectors.add(text[cut:], number)
    rows = TextRows(targets, numbers, vectors.matrix())
    rows = _with_header(rows, blanks, *header) if header else rows
    if not rows.targets:
        raise ValueError("the file has no rows")
    return rows


def _labels(head: str, line: int) -> tuple[float, ...]:
    if not _LABELS.fullmatch(head):
        cause = (
            f"expected numeric labels, separated by commas, then index:value; got {quoted(head)}"
        )
        raise LineError(line, cause)
    labels = tuple(dict.fromkeys(float(label) for label in head.replace(",", " ").split()))
    if any(abs(label) > MAX_VALUE for label in labels):
        raise LineError(line, f"label {quoted(head)} is too large")
    return labels


def _check_claims(line: int, rows: int, width: int, labels: int) -> None:
    if width > MAX_INDEX:
        raise LineError(
            line, f"{width:,} features are beyond LibSVM's {MAX_INDEX:,}; renumber them"
        )
    try:
        check_label_count(labels)
    except ValueError as error:
        raise LineError(line, str(error)) from None


def _with_header(
    rows: TextRows, blanks: list[int], line: int, count: int, width: int, labels: int
) -> TextRows:
    """Check the header's claims. Its indices count from 0, unless only 1 fits."""
    targets, numbers, indexed = rows.targets, rows.lines, rows.indexed
    if len(targets) < count == len(targets) + len(blanks):
        # Only the count tells that the blank lines are rows without labels or features.
        order = np.argsort(numbers + blanks)
        starts = np.append(indexed.indptr, [indexed.nnz] * len(blanks))
        indexed = csr(indexed.data, indexed.indices, starts, indexed.shape[1])[order]
        padded = targets + [()] * len(blanks)
        targets, numbers = [padded[at] for at in order], sorted(numbers + blanks)
    if len(targets) != count:
        raise LineError(line, f"the header claims {count:,} rows, but {len(targets):,} follow")

    def base(kind: str, used: list[float], claimed: int) -> int:
        for start in (0, 1):
            if all(start <= index < start + claimed for index in used):
                return start
        cause = f"the header claims {claimed:,} {kind}, but they run from "
        raise LineError(line, f"{cause}{min(used):g} to {max(used):g}")

    extremes = [indexed.indices.min(), indexed.indices.max()] if indexed.nnz else []
    encoding = Encoding(width, base("features", extremes, width))
    first = base("labels", [label for each in set(targets) for label in each], labels)
    return TextRows(targets, numbers, indexed, encoding, tuple(range(first, first + labels)))
