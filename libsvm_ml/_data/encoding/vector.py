"""Encodes a column whose cells are lists of numbers."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from ..._utils.arrays import Array
from .compound import Compound

if TYPE_CHECKING:
    from ..cells.column import Column
    from ..cells.sheet import Sheet


@dataclass(frozen=True, eq=False)
class Vector(Compound):
    """Encodes a list of numbers, with a feature for each. Its contents are the rows of a matrix."""

    kind = "vector"
    mean: Sequence[float] = ()  # stands in for a gap

    @classmethod
    def accepts(cls, column: Column) -> bool:
        from ..cells.lists import holds_vectors

        return holds_vectors(column.sheet, column.name)

    def read(self, sheet: Sheet) -> tuple[Vector, Array]:
        from ..cells.lists import vector_rows

        vectors, positions = vector_rows(sheet, self.name, self.width)
        return Vector(self.name, vectors), positions

    def feature_names(self) -> list[str]:
        return [f"{self.name}[{at}]" for at in range(len(self.mean))]

    def fitted(self, cells: Array, weights: Array) -> Vector:
        weights = self._weight_of_each(cells, weights)
        return Vector(self.name, (), (weights @ self.contents / (weights.sum() or 1)).tolist())

    def encode(self, found: Vector, cells: Array) -> Array:
        if (length := found.contents.shape[1]) != len(self.mean):
            raise ValueError(
                f"column {self.name!r} holds vectors of {length} numbers, "
                f"but those of the training data have {len(self.mean)}"
            )
        vectors, there = np.tile(self.mean, (len(cells), 1)), ~np.isnan(cells)
        vectors[there] = found.contents[cells[there].astype(int)]
        return vectors

    def facts(self, cells: Array, count: int) -> dict[str, Any]:
        return {"features": self.contents.shape[1]}
