"""Encodes a column with several categories in a cell."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, compress
from typing import TYPE_CHECKING, Any

import numpy as np

from ..._utils.arrays import Array, Sparse, csr, starts_of
from .compound import Compound, Terms, positions_of

if TYPE_CHECKING:
    from ..cells.column import Column
    from ..cells.sheet import Sheet


@dataclass(frozen=True, eq=False)
class Multivalued(Compound):
    """Encodes lists of categories, with a 0/1 feature for each category."""

    kind = "multivalued"
    separator: str = ";"
    categories: Sequence[str] = ()

    @classmethod
    def accepts(cls, column: Column) -> bool:
        from ..cells.lists import holds_lists

        return column.sheet.is_nested(column.name) or holds_lists(column.counts)

    def read(self, sheet: Sheet) -> tuple[Multivalued, Array]:
        from ..cells.lists import separator_in, tag_rows

        name, known = self.name, self.categories
        separator = separator_in(sheet, name, self.separator, known)
        rows = tag_rows(sheet, name, separator, known, as_written=False, are_features=True)
        return Multivalued(name, [row or [] for row in rows], separator), np.arange(len(sheet))

    def feature_names(self) -> list[str]:
        return [f"{self.name}={category}" for category in self.categories]

    def fitted(self, cells: Array, weights: Array) -> Multivalued:
        rows = self.terms.rows_with_each(self._weight_of_each(cells, weights))
        return replace(self, contents=(), categories=list(compress(self.terms.names, rows)))

    def encode(self, found: Multivalued, cells: Array) -> Sparse:
        return found.terms.among(positions_of(self.categories), cells)

    def facts(self, cells: Array, count: int) -> dict[str, Any]:
        facts = self.terms.facts(self._weight_of_each(cells), count)
        return facts | {"separator": self.separator}

    def fitted_facts(self) -> dict[str, Any]:
        return {"distinct": len(self.categories), "separator": self.separator}

    @cached_property
    def terms(self) -> Terms:
        rows = [sorted(set(each)) for each in self.contents]
        position = positions_of(sorted(set(chain.from_iterable(rows))))
        columns = np.array([position[name] for row in rows for name in row], dtype=int)
        starts = starts_of(list(map(len, rows)))
        return Terms(list(position), csr(np.ones(len(columns)), columns, starts, len(position)))
