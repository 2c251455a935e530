"""Lists what a reader may find in rows that is worth a warning."""

from __future__ import annotations

from typing import NamedTuple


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

    def plus(self, other: Unseen) -> Unseen:
        self.values.update(other.values)
        return self

    def message(self) -> str | None:
        if not self.values:
            return None
        first = ", ".join(f"{value!r} in {name!r}" for name, value in sorted(self.values)[:5])
        count = f"{len(self.values):,} unseen value(s)"
        return f"{self.subject}: {count} count as none of the known: {first}"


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
