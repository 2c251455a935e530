"""Turns the user's columns into the features that LibSVM gets."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from ..._utils.arrays import (
    Array,
    Matrix,
    Sparse,
    column_moments,
    csr,
    dense,
    keep_entries,
    narrowed,
    side_by_side,
    starts_of,
    weighted_rows,
)
from ..._utils.containers import are_positions
from ..._utils.findings import report
from ..._utils.matrices import as_matrix, indexed_rows
from ..cells.spellings import check_named, listed
from ..findings import Remark
from ..layout import Layout
from .scaling import Scaler, fit_scaler, restore_scaler
from .table import AnyAttribute, Table, ranges_of, restore_attribute
from .text import Text

_FEATURE_ZERO = Remark(
    "these rows use feature 0, but the training data counts features from 1; "
    "as in LibSVM, it is taken for a feature that the model never saw"
)


@dataclass(frozen=True, eq=False)
class Encoding:
    """Columns become features, which are scaled and then weighted. Text comes last, unscaled.

    Feature j is LibSVM's feature j + base.
    """

    width: int | None = None  # before scaling; a stock model does not record it
    base: int = 1
    attributes: tuple[AnyAttribute, ...] = ()  # empty unless the features have names
    is_kernel: bool = False  # the columns are kernel values, and feature 0 is a serial number
    # Far from all training rows an RBF model is constant, so a number is held within its range.
    holds_ranges: bool = False
    scaler: Scaler | None = None
    factors: Mapping[int, float] = field(default_factory=dict)  # by column, where they are not 1
    spared: Sparse | None = None  # one row: the shift that sparse rows were spared; never stored
    layout: Layout = Layout()  # of the tables that give the columns

    def fit(
        self, features: Table | Matrix, weights: Array | None, scale: str | None, keep_zeros: bool
    ) -> tuple[Encoding, Matrix]:
        """Fit an encoding to the weighted rows, and give it with its result for all rows.

        With `keep_zeros`, mostly empty rows are not shifted, so that they stay sparse.
        """
        fitted = self.describing(features.fitted(weights)) if isinstance(features, Table) else self
        if isinstance(features, Table) and features.inferred is not None:
            with_gaps = tuple(+features.gap_counts)
            fitted = replace(fitted, layout=replace(self.layout, with_gaps=with_gaps))
        fitted = replace(fitted, scaler=None, factors={}, spared=None)
        X = fitted.unscaled(features)
        if scale:
            rows, own = weighted_rows(fitted.without_text(X), weights)
            full = fit_scaler(rows, scale, own)
            used = full.keeping_zeros(rows) if keep_zeros else full
            spared = None if used is full else _shift_between(full, used, rows.shape[1])
            fitted = replace(fitted, scaler=used, spared=spared)
        X = fitted.scaled(X)
        return fitted.weighted(fitted._balance(X, weights), X)

    def weighted(self, factors: Mapping[int, float], X: Matrix) -> tuple[Encoding, Matrix]:
        """Apply further factors to some columns, in the encoding and in its result X."""
        if not factors:
            return self, X
        both = {at: self.factors.get(at, 1.0) * factor for at, factor in factors.items()}
        spared = None if self.spared is None else self.times(factors, self.spared)
        encoding = replace(self, factors={**self.factors, **both}, spared=spared)
        return encoding, self.times(factors, X)

    def apply(self, features: Table | Matrix) -> Matrix:
        return self.scaled(self.unscaled(features))

    def unscaled(self, features: Table | Matrix) -> Matrix:
        if not isinstance(features, Table):
            return features
        return as_matrix(features.encode(self.attributes))

    def scaled(self, X: Matrix) -> Matrix:
        X = self._held(X) if self.holds_ranges else X
        if self.scaler and self.has_text:
            X = side_by_side([self.scaler.apply(self.without_text(X)), X[:, self._text_start :]])
        elif self.scaler:
            X = self.scaler.apply(X)
        return self.times(self.factors, X)

    def _held(self, X: Matrix) -> Matrix:
        features, low, high = self._ranges
        numbers = dense(X[:, features])
        held = numbers.clip(low, high)
        if np.array_equal(held, numbers):
            return X
        if not sparse.issparse(X):
            X = X.copy()
            X[:, features] = held
            return X
        others = keep_entries(X, ~np.isin(X.indices, features))
        own = sparse.csr_array(held)
        return as_matrix(others + csr(own.data, features[own.indices], own.indptr, X.shape[1]))

    @cached_property
    def _ranges(self) -> tuple[Array, Array, Array]:
        """Give the features that have a range, with their lowest and their highest values."""
        ranges = ranges_of(self.attributes)
        ends = np.reshape(list(ranges.values()), (-1, 2))
        return self._starts[list(ranges)], ends[:, 0], ends[:, 1]

    def without_text(self, X: Matrix) -> Matrix:
        return X[:, : self._text_start] if self.has_text else X

    @cached_property
    def has_text(self) -> bool:
        return any(each.kind == "text" for each in self.attributes)

    def sources(self, features: Array) -> Array:
        """Map features after scaling to the features before scaling that they come from."""
        if self.scaler is None or (sources := self.scaler.sources) is None:
            return features
        text = features - len(sources) + self._text_start
        return np.where(
            features < len(sources), np.append(sources, 0).take(features, mode="clip"), text
        )

    def columns_of(self, features: Array) -> Array:
        """Map features after scaling to the positions of the user's columns that they come from."""
        if not self.attributes:
            return self.sources(features)
        return np.searchsorted(self._starts, self.sources(features), side="right") - 1

    def column_name(self, position: int) -> str | int:
        is_named = self.is_named and position < len(self.attributes)
        return self.attributes[position].name if is_named else position

    def text_named(self, column: str) -> tuple[int, Text]:
        """Find the text column of this name, and its position among the columns."""
        for at, attribute in enumerate(self.attributes):
            if isinstance(attribute, Text) and attribute.name == str(column):
                return at, attribute
        texts = [each.name for each in self.attributes if each.kind == "text"]
        raise ValueError(
            f"{column!r} is no text column of this model, which has {listed(texts) or 'none'}"
        )

    def text_features(self, position: int) -> Array:
        """Give the features, after scaling, of the text column at this position."""
        sources = None if self.scaler is None else self.scaler.sources
        added = 0 if sources is None else len(sources) - self._text_start
        return np.arange(self._starts[position], self._starts[position + 1]) + added

    def positions(self, by_column: Mapping[Any, float]) -> dict[int, float]:
        """Turn numbers by column name into numbers by column position."""
        position = {each.name: at for at, each in enumerate(self.attributes)}
        if self.attributes:
            check_named(map(str, by_column), position, "among the features, so it has no weight")
            return {position[str(name)]: number for name, number in by_column.items()}
        for name in by_column:
            if not str(name).isdecimal() or int(name) >= (self.width or 0):
                raise ValueError(
                    f"these {self.width} columns have no names, so their weights go by "
                    f"position, from 0; got {name!r}"
                )
        return {int(name): number for name, number in by_column.items()}

    @cached_property
    def _starts(self) -> Array:
        """Give the position of each column's first feature, before scaling."""
        return starts_of([each.width for each in self.attributes])

    @cached_property
    def _text_start(self) -> int:
        return sum(each.width for each in self.attributes if each.kind != "text")

    def times(self, factors: Mapping[int, float], X: Matrix) -> Matrix:
        if not factors:
            return X
        used, features = narrowed(X) if sparse.issparse(X) else (X, np.arange(X.shape[1]))
        columns, of_feature = np.unique(self.columns_of(features), return_inverse=True)
        by = np.array([factors.get(at, 1.0) for at in columns.tolist()])[of_feature]
        if not sparse.issparse(X):
            return as_matrix(X * by)
        return as_matrix(csr(X.data * by[used.indices], X.indices, X.indptr, X.shape[1]))

    def _balance(self, X: Matrix, weights: Array | None) -> dict[int, float]:
        """Find factors by which no part of features drowns another.

        Each text, embedding and vector is a part, and all other columns together are one. The
        parts that are no text get the mean spread of the texts or, without text, of the vectors.
        """
        kinds = np.array([each.kind for each in self.attributes], dtype=str)
        is_text, is_vector = kinds == "text", kinds == "vector"
        if is_text.all() or not (is_text | is_vector).any() or len(kinds) == 1:
            return {}
        variances = column_moments(*weighted_rows(X, weights))[1]
        spreads = np.bincount(self.columns_of(np.arange(X.shape[1])), variances, len(kinds))
        of_part = np.where(is_text | is_vector, spreads, spreads[~is_text & ~is_vector].sum())
        parts = np.array([2 if isinstance(a, Text) and a.encoder else 1 for a in self.attributes])
        target = (spreads / parts)[is_text if is_text.any() else is_vector].mean()
        moved = np.flatnonzero(~is_text & (of_part > 1e-20 * target) & (target > 0))
        return {at: float(f"{(target / of_part[at]) ** 0.5:.4g}") for at in moved.tolist()}

    def describing(self, attributes: tuple[AnyAttribute, ...]) -> Encoding:
        return replace(self, attributes=attributes, width=sum(each.width for each in attributes))

    @cached_property
    def is_named(self) -> bool:
        return not are_positions(attribute.name for attribute in self.attributes)

    def shares_names(self, names: Collection[str]) -> bool:
        """Tell whether columns are matched by name.

        pandas' 0, 1, 2 are names only beside other numbers.
        """
        if self.is_named and not are_positions(names):
            return True
        return any(map(str.isdigit, names)) and any(a.name.isdigit() for a in self.attributes)

    def feature_names(self) -> list[str]:
        """Name the features before scaling."""
        return [name for attribute in self.attributes for name in attribute.feature_names()]

    def plain(self) -> dict[str, Any]:
        """Give the keys `schema` and `scaler` of a pickle. The schema also holds the layout."""
        schema = {
            "width": self.width,
            "base": self.base,
            "attributes": [attribute.plain() for attribute in self.attributes],
            "is_kernel": self.is_kernel,
            "holds_ranges": self.holds_ranges,
            "factors": self.factors,
            **vars(self.layout),
        }
        return {"schema": schema, "scaler": self.scaler and self.scaler.plain()}

    @classmethod
    def from_plain(cls, schema: dict[str, Any], scaler: dict[str, Any] | None = None) -> Encoding:
        attributes = tuple(restore_attribute(**each) for each in schema["attributes"])
        return cls(
            width=schema["width"],
            base=schema["base"],
            attributes=attributes,
            is_kernel=schema.get("is_kernel", False),
            holds_ranges=schema.get("holds_ranges", False),
            scaler=restore_scaler(**scaler) if scaler else None,
            factors=dict(schema.get("factors", ())),
            layout=_stored_layout(schema, attributes),
        )

    def trailer(self) -> dict[str, Any]:
        """Give the keys `schema` and `scaling` of a model file."""
        schema, scaler = self.plain().values()
        for each in schema["attributes"]:
            each.pop("contents", None)
        scaling = scaler and {name: np.asarray(each).tolist() for name, each in scaler.items()}
        return {"schema": schema | {"factors": sorted(self.factors.items())}, "scaling": scaling}

    @classmethod
    def from_trailer(cls, trailer: dict[str, Any]) -> Encoding:
        """Read a model file's encoding.

        Before version 4, a number or a category was stored as a list.
        """
        schema = dict(trailer["schema"])
        lenient, keys = schema.pop("lenient", ()), ("name", "values", "fill", "is_lenient")
        schema["attributes"] = [
            each
            if isinstance(each, dict)
            else dict(zip(keys, [*each, each[0] in lenient], strict=True))
            for each in schema["attributes"]
        ]
        return cls.from_plain(schema, trailer["scaling"])

    def range_file(self) -> str | None:
        """Write what `svm-scale -r` needs to scale LibSVM text in the same way, if it can."""
        is_plain = not (self.factors or self.is_named)
        is_plain &= all(each.kind == "numeric" for each in self.attributes)
        return self.scaler.range_file(self.base) if self.scaler and is_plain else None


def _stored_layout(schema: dict[str, Any], attributes: tuple[AnyAttribute, ...]) -> Layout:
    """Read the layout's keys, of which an earlier format version has only some."""
    stored = {each.name: schema[each.name] for each in fields(Layout) if each.name in schema}
    stored |= {key: tuple(names) for key, names in stored.items() if isinstance(names, list)}
    stored.setdefault("knows_weights", "weights" in schema)
    # Early versions do not say whether sparse dicts trained them, but these things rule it out.
    are_numbers = all(attribute.kind == "numeric" for attribute in attributes)
    is_from_a_table = any(stored.get(key) for key in ("class_attribute", "tags", "ignored"))
    stored.setdefault("keys_may_lack", are_numbers and not is_from_a_table)
    return Layout(**stored)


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
        report(_FEATURE_ZERO)
        columns[first] = width
        width += 1
    values = np.where(columns < 0, 0.0, indexed.data)
    matrix = csr(values, columns.clip(0), indexed.indptr.copy(), width)
    matrix.eliminate_zeros()
    matrix.sort_indices()
    return matrix, like or Encoding(width, base)


def _shift_between(full: Scaler, used: Scaler, width: int) -> Sparse:
    """Subtract through COO, since SciPy's own difference would allocate the whole width."""
    origin = sparse.csr_array((1, width))
    both = sparse.vstack([full.apply(origin), -used.apply(origin)], format="coo")
    return sparse.coo_array((both.data, (np.zeros_like(both.row), both.col)), origin.shape).tocsr()


def unnamed(X: Any, like: Encoding | None = None) -> tuple[Matrix, Encoding]:
    if are_dicts(X):
        return from_indexed(indexed_rows(X), like)
    matrix = as_matrix(X)
    return matrix, Encoding(matrix.shape[1])


def are_dicts(X: Any) -> bool:
    return isinstance(X, list | tuple) and len(X) > 0 and isinstance(X[0], Mapping)
