"""Lists what a reader may find in rows that is worth a warning."""

from __future__ import annotations

from collections import Counter
from typing import NamedTuple

# A column has changed if this share of the rows shows it, among at least so many rows.
_LARGE_SHARE, _ROWS_TO_JUDGE = 0.2, 20


class Strays(NamedTuple):
    """Counts the cells of a declared numeric column that are no numbers."""

    subject: str  # the column
    cells: int

    def plus(self, other: Strays) -> Strays:
        return Strays(self.subject, self.cells + other.cells)

    def message(self) -> str:
        return f"{self.cells:,} cell(s) of column {self.subject!r} are no numbers, and so gaps"


class Unseen(NamedTuple):
    """Holds the categories that the training data lacks."""

    subject: str  # the source
    values: set[tuple[str, str]]  # each with its column before it
    rows: int
    by_column: Counter[str]  # the rows that have such a value

    def plus(self, other: Unseen) -> Unseen:
        self.values.update(other.values)
        return self._replace(
            rows=self.rows + other.rows, by_column=self.by_column + other.by_column
        )

    def message(self) -> str | None:
        if not self.values:
            return None
        first = ", ".join(f"{value!r} in {name!r}" for name, value in sorted(self.values)[:5])
        count = f"{len(self.values):,} unseen value(s)"
        message = f"{self.subject}: {count} count as none of the known: {first}"
        shares = _large_shares(self.by_column, self.rows)
        return f"{message}; they fill {shares}, so the model may not hold" if shares else message


class Changed(NamedTuple):
    """Counts the rows whose cells are unlike those of the training data."""

    subject: tuple[str, str]  # the source, and what those cells are
    rows: int
    by_column: Counter[str]

    def plus(self, other: Changed) -> Changed:
        return Changed(self.subject, self.rows + other.rows, self.by_column + other.by_column)

    def message(self) -> str | None:
        shares = _large_shares(self.by_column, self.rows)
        if not shares:
            return None
        return (
            f"{self.subject[0]}: {self.subject[1]} fill {shares}, so the model may "
            "not hold; train on such rows too, or ignore the column"
        )


def _large_shares(by_column: Counter[str], rows: int) -> str:
    if rows < _ROWS_TO_JUDGE:
        return ""
    large = sorted(name for name, count in by_column.items() if count >= _LARGE_SHARE * rows)
    return ", ".join(f"{by_column[name] / rows:.0%} of column {name!r}" for name in large[:5])


class UnknownLabels(NamedTuple):
    subject: str  # the source
    rows: int
    unknown_rows: int  # that know none of their labels
    labels: int
    other_cells: int  # that are unknown, in the other rows

    def plus(self, other: UnknownLabels) -> UnknownLabels:
        return self._replace(
            rows=self.rows + other.rows,
            unknown_rows=self.unknown_rows + other.unknown_rows,
            other_cells=self.other_cells + other.other_cells,
        )

    def message(self) -> str | None:
        if self.other_cells:
            cells = self.other_cells + self.unknown_rows * self.labels
            which = f"{cells:,} of {self.rows * self.labels:,} label cells"
        elif 0 < self.unknown_rows < self.rows:
            which = f"the labels of {self.unknown_rows:,} of {self.rows:,} rows"
        else:
            return None
        return f"{self.subject}: {which} are unknown, and are left out"


class Remark(NamedTuple):
    """Holds a warning without a count, which is given once however many batches have its cause."""

    subject: str

    def plus(self, other: Remark) -> Remark:
        return self

    def message(self) -> str:
        return self.subject
