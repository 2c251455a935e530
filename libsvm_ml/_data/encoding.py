"""How the user's columns become the features that LibSVM gets."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from .._base import Array, Matrix, Sparse, are_positions, csr, warn, weighted_rows
from .matrices import as_matrix
from .scaling import Scaler, fit_scaler, restore_scaler
from .table import Attribute, Table


@dataclass(frozen=True, eq=False)
class Encoding:
    """Categories, stand-ins for gaps, and scaling. Column j is LibSVM's feature j + base."""

    width: int | None = None  # before scaling; a stock model does not record it
    base: int = 1
    attributes: tuple[Attribute, ...] = ()  # empty unless the features have names
    is_kernel: bool = False  # the columns are kernel values, and feature 0 is a serial number
    scaler: Scaler | None = None
    spared: Sparse | None = None  # one row: the shift that sparse rows were spared; never stored
    # The columns that are no features, so that a later file needs no flags.
    class_attribute: str | None = None
    ignored: tuple[str, ...] = ()
    tags: str | None = None
    tag_separator: str = ";"
    tags_are_flags: bool = False  # each cell is a row of a label matrix
    blank_is_no: bool = False

    def fit(
        self, features: Table | Matrix, weights: Array | None, scale: str | None, keep_zeros: bool
    ) -> tuple[Encoding, Matrix]:
        """This encoding as the rows by these weights give it, and its result for all rows.

        With `keep_zeros`, mostly empty rows are not shifted, so that they stay sparse.
        """
        fitted = self.describing(features.fitted(weights)) if isinstance(features, Table) else self
        X = fitted.unscaled(features)
        if scale:
            rows, weights = weighted_rows(X, weights)
            full = fit_scaler(rows, scale, weights)
            used = full.keeping_zeros(rows) if keep_zeros else full
            spared = None if used is full else _shift_between(full, used, X.shape[1])
            fitted = replace(fitted, scaler=used, spared=spared)
        return fitted, fitted.scaled(X)

    def apply(self, features: Table | Matrix) -> Matrix:
        return self.scaled(self.unscaled(features))

    def unscaled(self, features: Table | Matrix) -> Matrix:
        if not isinstance(features, Table):
            return features
        return as_matrix(features.encode(self.attributes))

    def scaled(self, X: Matrix) -> Matrix:
        return self.scaler.apply(X) if self.scaler else X

    def describing(self, attributes: tuple[Attribute, ...]) -> Encoding:
        return replace(self, attributes=attributes, width=sum(each.width for each in attributes))

    @cached_property
    def is_named(self) -> bool:
        return not are_positions(attribute.name for attribute in self.attributes)

    def shares_names(self, names: Collection[str]) -> bool:
        """Whether such columns go by name. pandas' 0, 1, 2 are names only beside other numbers."""
        if self.is_named and not are_positions(names):
            return True
        return any(map(str.isdigit, names)) and any(a.name.isdigit() for a in self.attributes)

    def feature_names(self) -> list[str]:
        """Of the columns before scaling."""
        return [name for attribute in self.attributes for name in attribute.feature_names()]

    @property
    def vector_base(self) -> int:
        """LibSVM's feature index for column 0 of a support vector."""
        return 0 if self.is_kernel else self.base

    def plain(self) -> dict[str, Any]:
        """The keys `schema` and `scaler` of a pickle."""
        schema = {each.name: getattr(self, each.name) for each in fields(self)}
        del schema["scaler"], schema["spared"]
        schema["attributes"] = [each.plain() for each in self.attributes]
        return {"schema": schema, "scaler": self.scaler and self.scaler.plain()}

    @classmethod
    def from_plain(cls, schema: dict[str, Any], scaler: dict[str, Any] | None = None) -> Encoding:
        objects: dict[str, Any] = {
            "attributes": tuple(Attribute(**each) for each in schema["attributes"]),
            "scaler": scaler and restore_scaler(**scaler),
        }
        return cls(**schema | objects)


def from_indexed(indexed: Sparse, like: Encoding | None = None) -> tuple[Sparse, Encoding]:
    """Turn LibSVM's feature indices into columns; `like` fixes the index base."""
    first = indexed.indices == 0
    base = like.base if like else int(not first.any())
    width = indexed.shape[1] - base
    is_kernel = like is not None and like.is_kernel
    if like and not is_kernel:
        width = max(width, like.width or 0)
    columns = indexed.indices.astype(np.int64) - base
    if base == 1 and not is_kernel and indexed.data[first].any():
        warn(
            "these rows use feature 0, but the training data counts features from 1; "
            "as in LibSVM, it is taken for a feature that the model never saw"
        )
        columns[first] = width
        width += 1
    values = np.where(columns < 0, 0.0, indexed.data)
    matrix = csr(values, columns.clip(0), indexed.indptr.copy(), width)
    matrix.eliminate_zeros()
    matrix.sort_indices()
    return matrix, like or Encoding(width, base)


def _shift_between(full: Scaler, used: Scaler, width: int) -> Sparse:
    """Through COO, since SciPy's own difference would allocate the whole width."""
    origin = sparse.csr_array((1, width))
    both = sparse.vstack([full.apply(origin), -used.apply(origin)], format="coo")
    return sparse.coo_array((both.data, (0 * both.row, both.col)), origin.shape).tocsr()
