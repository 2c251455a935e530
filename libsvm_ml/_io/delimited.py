"""A CSV or TSV file as a sheet. DuckDB finds the separator and splits the cells.

Every cell comes as text, and is only then made a number, so that no guess about a type can lose a
leading zero or a stray word.
"""

from __future__ import annotations

import re
import tempfile
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, pairwise
from pathlib import Path

import numpy as np

from .._base import Array
from .._data import NUMBER, Column, Sheet, Words, as_words, distinct_names
from .duck import querying
from .files import NOT_TEXT, LineError, Lines

_SAMPLE_ROWS = 200
# A cell that a short row lacks is null, and an empty one is not.
_DIALECT = "header=false, quote='\"', escape='\"', comment='', null_padding=true, nullstr=chr(1)"
_TOTAL = re.compile(r"(?i)((grand )?totals?|sum):?")
_THOUSANDS = re.compile(r"[-+]?[1-9][0-9]{0,2},[0-9]{3}")
_COMMA_DECIMAL = re.compile(r"[-+]?[0-9]+,[0-9]+([eE][-+]?[0-9]+)?")


def csv_sheet(lines: Lines, as_text: Collection[str]) -> Sheet:
    with querying() as query, tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "table.csv")
        has_quoted_newlines = _copy(lines, path)
        sniff = f"FROM sniff_csv(?, {_DIALECT}, all_varchar=true, sample_size={_SAMPLE_ROWS})"
        found = query(sniff, str(path))
        file = _File(
            query, path, found["Delimiter"][0], len(found["Columns"][0]), has_quoted_newlines
        )
        return _sheet(_split_at_semicolons(file), as_text)


@dataclass(frozen=True)
class _File:
    query: Callable[..., dict[str, Array]]
    path: Path
    separator: str
    width: int
    has_quoted_newlines: bool

    def select(self, expressions: Iterable[str], rest: str = "") -> list[Array]:
        """Of the columns c0, c1 and so on. There is one more than the first rows have."""
        columns = ", ".join(f"'c{at}': 'VARCHAR'" for at in range(self.width + 1))
        options = f"{_DIALECT}, auto_detect=false, skip=0, parallel={not self.has_quoted_newlines}"
        selected = ", ".join(f"{each} AS e{at}" for at, each in enumerate(expressions))
        source = f"read_csv(?, delim=?, columns={{{columns}}}, {options})"
        return list(
            self.query(
                f"SELECT {selected} FROM {source} {rest}", str(self.path), self.separator
            ).values()
        )

    @cached_property
    def sample(self) -> list[list[str]]:
        """The first rows, each without its empty cells at the end."""
        cells = ", ".join(f"coalesce(c{at}, '')" for at in range(self.width + 1))
        (texts,) = self.select([f"concat_ws(chr(1), {cells})"], f"LIMIT {_SAMPLE_ROWS}")
        rows = (text.rstrip("\1 \t") for text in texts)
        return [[cell.strip() for cell in row.split("\1")] if row else [] for row in rows]


def _copy(lines: Lines, path: Path) -> bool:
    """As plain UTF-8 under a harmless name. Tells whether a quoted cell may span lines."""
    has_quoted_newlines = False
    with path.open("w", encoding="utf-8", newline="\n") as copy:
        for number, line in lines:
            if "\ufffd" in line:
                raise LineError(number, NOT_TEXT)
            has_quoted_newlines |= '"' in line and line.count('"') % 2 == 1
            copy.write(line)
    return has_quoted_newlines


def _split_at_semicolons(file: _File) -> _File:
    """Decimal commas can outnumber the true separators. Then a comma leaves the header whole."""
    for header, row in pairwise(filter(None, file.sample)):
        for separator in ";\t" if len(header) == 1 and file.separator == "," else "":
            if 0 < header[0].count(separator) <= ",".join(row).count(separator) + 1:
                return replace(file, separator=separator, width=header[0].count(separator) + 1)
        if len(header) > 1:
            break
    return file


def _header(sample: list[list[str]]) -> tuple[int, list[str]]:
    """Its row, which is the first about as full as the others are; and the columns' names."""
    lengths = sorted(filter(None, map(len, sample)))
    if not lengths:
        raise ValueError("it has no rows")
    usual = lengths[(len(lengths) - 1) * 3 // 4]
    full = (
        at
        for at, row in enumerate(sample)
        if len(row) >= usual and 2 * sum(map(bool, row)) > len(row)
    )
    at = next(full, 0)
    numbers = [cell for cell in sample[at] if re.fullmatch(NUMBER, cell.replace(",", "."))]
    if len(set(numbers)) < len(numbers) or not all(map(str.isdigit, numbers)):
        raise ValueError(
            f"row {at + 1} holds numbers where the columns' names should be; "
            "a table needs a header with a name for each column"
        )
    return at, distinct_names(cell or f"unnamed {n}" for n, cell in enumerate(sample[at], 1))


def _sheet(file: _File, as_text: Collection[str]) -> Sheet:
    header_row, names = _header(file.sample)
    body = file.sample[header_row + 1 :]
    cells = (
        cell for row in body for name, cell in zip(names, row, strict=False) if name not in as_text
    )
    has_commas = _has_decimal_commas(cells, file.separator)
    first = (
        next((row[at] for row in body if row[at:] and row[at]), "0") for at in range(len(names))
    )
    numeric = [
        at
        for at, (name, cell) in enumerate(zip(names, first, strict=True))
        if name not in as_text and re.fullmatch(NUMBER, cell.replace(",", "."))
    ]
    kept, numbers = _numbers(file, header_row, len(names), numeric, has_commas)
    others = [at for at in range(len(names)) if at not in numbers]
    texts = file.select(f"c{at}" for at in others) if others else []
    columns: dict[int, Column] = dict(numbers)
    columns |= {at: Words.of(text[kept].tolist()) for at, text in zip(others, texts, strict=True)}
    named = {
        name: columns[at]
        for at, name in enumerate(names)
        if file.sample[header_row][at] or as_words(columns[at]).values
    }
    if not has_commas and not any((np.nan_to_num(column) % 1).any() for column in numbers.values()):
        # The first decimal may come late.
        words = (c for name, c in named.items() if isinstance(c, Words) and name not in as_text)
        has_commas = _has_decimal_commas(chain(*(c.values for c in words)), file.separator)
    first_column = next(iter(named.values()))
    if isinstance(first_column, Words) and len(kept) > 2:
        *others_above, last = first_column.cells()
        if _TOTAL.fullmatch(last) and last not in others_above:
            raise ValueError(f"row {kept[-1] + 1} starts with {last!r}; remove this row of totals")
    mark = "," if has_commas else "."
    return Sheet(columns=named, is_typed=False, decimal_mark=mark, row_numbers=kept + 1)


def _has_decimal_commas(cells: Iterable[str], separator: str) -> bool:
    """Semicolons are there to allow them. Between tabs, 1,234 may as well be a thousand."""
    decimals = filter(_COMMA_DECIMAL.fullmatch, cells) if separator != "," else ()
    return any(separator == ";" or not _THOUSANDS.fullmatch(cell) for cell in decimals)


def _numbers(
    file: _File, header_row: int, width: int, candidates: list[int], has_commas: bool
) -> tuple[Array, dict[int, Array]]:
    """The rows of data, and those candidates that hold nothing but numbers and empty cells."""
    cell = "translate(c{0}, ',.', '.,')" if has_commas else "c{0}"
    number = f"coalesce(TRY_CAST({cell} AS DOUBLE), IF(c{{0}} = '', 'nan', 'inf')::DOUBLE)"
    beyond = " || ".join(f"coalesce(c{at}, '')" for at in range(width, file.width + 1))
    filled = " OR ".join(f"coalesce(trim(c{at}), '') <> ''" for at in range(width))
    shape = [
        f"CASE WHEN {filled} THEN true ELSE false END",
        f"c{width - 1} IS NULL",
        f"trim({beyond}) <> ''",
    ]
    is_filled, is_short, is_long, *columns = file.select([*shape, *map(number.format, candidates)])
    kept = np.flatnonzero(is_filled | is_long)
    kept = kept[kept > header_row]
    for row in kept[(is_short | is_long)[kept]]:
        raise ValueError(
            f"row {row + 1} has {'fewer' if is_short[row] else 'more'} cells than the header's "
            f"{width}; a cell that holds {file.separator!r} must stand in double quotes"
        )
    rows = slice(kept[0], kept[-1] + 1) if len(kept) and kept[-1] - kept[0] < len(kept) else kept
    numbers = ((at, column[rows]) for at, column in zip(candidates, columns, strict=True))
    return kept, {at: column for at, column in numbers if not np.isinf(column).any()}
