"""Defines the base of columns whose cell gives many features, such as a date or a text."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from ..._utils.arrays import Array, Matrix, Sparse, ascending, csr, entry_rows, starts_of

if TYPE_CHECKING:
    from ..cells.column import Column
    from ..cells.sheet import Sheet


@dataclass(frozen=True, eq=False)
class Compound(ABC):
    """A compound is a kind of column. Each subclass is listed in `COMPOUNDS`, in `table.py`.

    In a `Table` it has its `contents`, and a cell is a position among those. A model keeps it
    `fitted`. `accepts` and `read` import Arrow late, since loading a model does not need it.
    """

    name: str
    contents: Any = field(default=(), repr=False)

    kind: ClassVar[str]
    values: ClassVar[None] = None  # those of a categorical `Attribute`

    @classmethod
    @abstractmethod
    def accepts(cls, column: Column) -> bool:
        """Tell whether a column that the user did not declare is of this kind."""

    @abstractmethod
    def read(self, sheet: Sheet) -> tuple[Compound, Array]:
        """Give this attribute with the sheet's contents, and each row's cell for a `Table`."""

    @property
    def width(self) -> int:
        return len(self.feature_names())

    @abstractmethod
    def feature_names(self) -> list[str]: ...

    @abstractmethod
    def fitted(self, cells: Array, weights: Array) -> Compound: ...

    @abstractmethod
    def encode(self, found: Any, cells: Array) -> Matrix:
        """Compute the features of a table's column `found`."""

    @abstractmethod
    def facts(self, cells: Array, count: int) -> dict[str, Any]:
        """Describe a column's filled cells, with its `count` commonest values."""

    def fitted_facts(self) -> dict[str, Any]:
        return {"features": self.width}

    def plain(self) -> dict[str, Any]:
        return {"kind": self.kind, **{each.name: getattr(self, each.name) for each in fields(self)}}

    def _weight_of_each(self, cells: Array, weights: Array | None = None) -> Array:
        """Sum the weights of the rows that hold each of the column's contents."""
        there = ~np.isnan(cells)
        own = None if weights is None else weights[there]
        return np.bincount(cells[there].astype(int), own, len(self.contents))


@dataclass(frozen=True, eq=False)
class Terms:
    """Counts how often each of a column's contents holds each word, piece or category."""

    names: Sequence[str]
    counts: Sparse

    def rows_with_each(self, weights: Array) -> Array:
        return np.bincount(self.counts.indices, weights[entry_rows(self.counts)], len(self.names))

    def facts(self, weights: Array, count: int) -> dict[str, Any]:
        rows = self.rows_with_each(weights)
        order = np.argsort(-rows, kind="stable")[:count]
        return {
            "gaps": int(weights[np.diff(self.counts.indptr) == 0].sum()),
            "distinct": int(np.count_nonzero(rows)),
            "commonest": {self.names[at]: int(rows[at]) for at in order if rows[at]},
        }

    def among(self, position: Mapping[str, int], cells: Array) -> Sparse:
        """Give the counts of these cells, in the columns of another vocabulary."""
        counts = self.counts[cells.astype(int)]
        columns = np.array([position.get(name, -1) for name in self.names], int)[counts.indices]
        known = columns >= 0
        starts = starts_of(known)[counts.indptr]
        return ascending(csr(counts.data[known] * 1.0, columns[known], starts, len(position)))


def positions_of(names: Iterable[str]) -> dict[str, int]:
    return {name: at for at, name in enumerate(names)}
