"""Named attributes, and their encoding as numeric columns."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from .._base import Array, Matrix, csr, dense, stored

_YES = {"1", "+1", "1.0", "true", "t", "yes", "y"}
# Nominal values may widen dense cells by this factor, and by a few columns more.
_WIDEST_DENSE, _FEW_COLUMNS = 4, 200
_NO = {"0", "-1", "0.0", "false", "f", "no", "n"}


@dataclass(frozen=True)
class Attribute:
    name: str
    values: tuple[str, ...] | None = None  # None if numeric
    fill: float = 0.0  # stands in for a missing value: a number, or a position in `values`

    @property
    def width(self) -> int:
        """Nominal values are one-hot, except that two of them share a column."""
        return 1 if self.values is None or len(self.values) == 2 else len(self.values)

    @property
    def yes_position(self) -> int | None:
        """Where a yes/no attribute declares its yes (-1: nowhere); None for any other."""
        words = [value.lower() for value in self.values or ()]
        yes = [position for position, word in enumerate(words) if word in _YES]
        no = [word for word in words if word in _NO]
        if not words or len(yes) > 1 or len(no) > 1 or len(yes) + len(no) < len(words):
            return None
        return yes[0] if yes else -1


@dataclass(frozen=True, eq=False)
class Table:
    """One column per attribute: a number, a nominal value's position, or NaN if missing."""

    cells: Matrix
    attributes: tuple[Attribute, ...]

    def __getitem__(self, rows: Array) -> Table:
        return replace(self, cells=self.cells[rows])

    def plain(self) -> dict[str, Any]:
        return {"cells": self.cells, "attributes": tuple(map(asdict, self.attributes))}

    @classmethod
    def from_plain(cls, state: dict[str, Any]) -> Table:
        return cls(state["cells"], tuple(Attribute(**each) for each in state["attributes"]))

    @cached_property
    def missing(self) -> int:
        return int(np.isnan(stored(self.cells)).sum())

    def fitted(self, rows: Array | None = None) -> tuple[Attribute, ...]:
        """The attributes as a model keeps them: with these rows' means and modes, yes last."""
        cells = self.cells if rows is None else self.cells[rows]
        gaps = _with_stored(cells, np.isnan(stored(cells))).sum(axis=0)
        known = _with_stored(cells, np.nan_to_num(stored(cells)))
        means = known.sum(axis=0) / np.maximum(1, cells.shape[0] - gaps)
        fitted = []
        for at, (attribute, mean) in enumerate(zip(self.attributes, means.tolist(), strict=True)):
            values, fill = attribute.values, mean
            if values and len(values) > 2:
                column = dense(cells[:, [at]]).ravel()
                fill = np.bincount(column[~np.isnan(column)].astype(int), minlength=1).argmax()
            elif values:
                fill = mean > 0.5
                if len(values) == 2 and attribute.yes_position == 0:
                    values, fill = values[::-1], not fill
            fitted.append(Attribute(attribute.name, values, float(fill)))
        return tuple(fitted)

    def encode(self, wanted: Sequence[Attribute], ignored: Collection[str] = ()) -> Matrix:
        """The numeric columns of the `wanted` attributes, which are matched by name."""
        positions = self._positions(wanted, ignored)
        cells = self.cells
        if positions != list(range(len(self.attributes))):
            cells = cells[:, positions]
        found = [self.attributes[position] for position in positions]
        recoded = [at for at in range(len(wanted)) if not _same_column(found[at], wanted[at])]
        if self.missing:
            fills = np.array([attribute.fill for attribute in wanted])
            fills[recoded] = np.nan
            fills = fills[cells.indices] if sparse.issparse(cells) else fills
            cells = _with_stored(cells, np.where(np.isnan(stored(cells)), fills, stored(cells)))
        if not recoded:
            return cells
        columns, pieces, start = sparse.csc_array(cells), [], 0
        for at in recoded:
            codes = dense(columns[:, [at]]).ravel()
            pieces += [columns[:, start:at], _recode(codes, found[at], wanted[at])]
            start = at + 1
        encoded = sparse.csr_array(sparse.hstack([*pieces, columns[:, start:]]))
        is_mostly_empty = encoded.shape[1] > _WIDEST_DENSE * len(wanted) + _FEW_COLUMNS
        return encoded if sparse.issparse(cells) or is_mostly_empty else encoded.toarray()

    def _positions(self, wanted: Sequence[Attribute], ignored: Collection[str]) -> list[int]:
        position = {attribute.name: at for at, attribute in enumerate(self.attributes)}
        for attribute in wanted:
            if attribute.name not in position:
                raise ValueError(f"attribute {attribute.name!r} of the training data is missing")
        for name in sorted(position.keys() - {each.name for each in wanted} - set(ignored)):
            raise ValueError(f"attribute {name!r} is not in the training data; drop or ignore it")
        return [position[attribute.name] for attribute in wanted]


def _with_stored(X: Matrix, values: Array) -> Any:
    return csr(values, X.indices, X.indptr, X.shape[1]) if sparse.issparse(X) else values


def _same_column(found: Attribute, wanted: Attribute) -> bool:
    """Whether the cells of `found` are already the column that `wanted` asks for."""
    if {found.values, wanted.values} == {None, ("0", "1")}:
        return True
    if (found.values is None) != (wanted.values is None):
        kind = "numeric" if wanted.values is None else "nominal"
        raise ValueError(f"attribute {wanted.name!r} is {kind} in the training data, but not here")
    return found.values == wanted.values and (wanted.values is None or len(wanted.values) == 2)


def _recode(codes: Array, found: Attribute, wanted: Attribute) -> Any:
    values, known = found.values or (), ~np.isnan(codes)
    position = {value: at for at, value in enumerate(wanted.values or ())}
    positions = np.full(len(codes), int(wanted.fill))
    positions[known] = np.array([position.get(v, -1) for v in values])[codes[known].astype(int)]
    for row in np.flatnonzero(positions < 0):
        raise ValueError(
            f"attribute {wanted.name!r} has the value {values[int(codes[row])]!r}, "
            "which the training data does not declare"
        )
    one_hot = csr(np.ones(len(codes)), positions, np.arange(len(codes) + 1), len(position))
    return one_hot[:, len(position) - wanted.width :].tocsc()
