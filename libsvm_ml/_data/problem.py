"""Training data, checked."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from .._base import Array, Matrix, narrowed
from .attributes import Table
from .dataset import Dataset, training_features
from .features import Schema, as_matrix
from .labels import (
    Labels,
    as_indicator,
    distinct_labels,
    is_single_label,
    known_part,
    warn_of_unknown,
)
from .rows import as_groups, as_weights


@dataclass(frozen=True, eq=False, kw_only=True)
class Problem:
    X: Matrix
    Y: Array  # boolean, rows x labels
    known: Array | None = None  # the cells of Y, if not all; the others are False there
    labels: Labels
    schema: Schema
    table: Table | None = None  # the cells behind X, where its columns have names
    weights: Array | None = None  # of the rows, unless all are 1
    groups: Array | None = None  # rows that no fold may part
    order: Array | None = None  # in which LibSVM gets the rows, if not their own

    def __len__(self) -> int:
        return len(self.Y)

    def __getitem__(self, rows: Array) -> Problem:
        parts = {
            name: getattr(self, name) for name in ("X", "Y", "known", "table", "weights", "groups")
        }
        return replace(self, order=None, **{k: v[rows] for k, v in parts.items() if v is not None})

    @cached_property
    def single_label(self) -> bool:
        return is_single_label(self.Y, self.known)

    @cached_property
    def signs(self) -> Array:
        """Labels x rows: +1 where a label is present, -1 where it is absent, 0 if unknown."""
        signs: Array = np.ascontiguousarray(self.Y.T).view(np.int8) * 2 - 1
        return signs if self.known is None else signs * self.known.T

    @property
    def numbers(self) -> tuple[int, ...]:
        """What LibSVM calls each label, and then the virtual one."""
        own = [label for label in self.labels if isinstance(label, int)]
        return (*own, max(own) + 1) if own else tuple(range(1, len(self.labels) + 2))

    def encodes_alike(self, weights: Array) -> bool:
        return self.table is None or self.table.fits_alike(weights)

    def encoded_from(self, weights: Array) -> tuple[Matrix, Schema]:
        """X with its categories and its missing values taken from the rows by these weights."""
        if self.table is None or self.encodes_alike(weights):
            return self.X, self.schema
        attributes = self.table.fitted(weights)
        X = as_matrix(self.table.encode(attributes))[0]
        return X, replace(self.schema, width=X.shape[1], attributes=attributes)

    def regardless_of_order(self) -> Problem:
        """Where many rows repeat, or count several times, their order shall not matter.

        LibSVM's steps depend on it, so only then are weights and repeats the very same model.
        """
        weights = np.ones(len(self)) if self.weights is None else self.weights
        X, columns = narrowed(self.X)
        keys = (X @ np.cos(columns)).astype(np.float32), self.Y @ np.cos(range(len(self.labels)))
        distinct = len(np.unique(keys[0][weights > 0]))
        repeats = not (weights % 1).any() and distinct < 0.75 * weights.sum()
        return replace(self, order=np.lexsort(keys[::-1])) if repeats else self


def as_problem(X: Any, y: Any = None, *, sample_weight: Any = None, groups: Any = None) -> Problem:
    """Check what was given to train on."""
    Y, labels = labels_of(X, y)
    matrix, origin = training_features(X)
    check_lengths(matrix, Y)
    if Y.shape[1] == 0:
        raise ValueError("no row has a label")
    (Y, known), labels = known_part(Y), labels or tuple(range(Y.shape[1]))
    problem = Problem(
        X=matrix,
        Y=Y,
        known=known,
        labels=labels,
        schema=origin.schema,
        table=origin.table,
        weights=as_weights(sample_weight, origin, len(Y)),
        groups=as_groups(groups, origin, len(Y)),
    )
    if problem.weights is None:
        return problem
    matrix, schema = problem.encoded_from(problem.weights)
    return replace(problem, X=matrix, schema=schema)


def labels_of(X: Any, y: Any) -> tuple[Array, Labels | None]:
    if not isinstance(X, Dataset):
        if y is None:
            raise ValueError("y is missing: pass labels, or a Dataset from read_dataset as X")
        Y, labels = as_indicator(y)
        if Y.size and np.ma.getmaskarray(Y).all():
            raise ValueError("all labels in y are unknown")
        warn_of_unknown(Y)
        return Y, labels
    if y is not None:
        raise ValueError("a Dataset brings its own labels; pass it without y, or pass its .X")
    if X.Y is None or (np.ma.is_masked(X.Y) and X.Y.mask.all()):
        raise ValueError("the data has unknown ('?' or absent) labels, so it can only be predicted")
    Y, labels = as_indicator(X.Y)[0], distinct_labels(X.labels)
    if len(labels) not in (0, Y.shape[1]):
        raise ValueError(f"the Dataset has {len(labels)} labels for {Y.shape[1]} columns of Y")
    return Y, labels


def check_lengths(X: Matrix, Y: Array) -> None:
    if X.shape[0] != len(Y):
        raise ValueError(f"X has {X.shape[0]} rows, but y has {len(Y)}")
    if len(Y) == 0:
        raise ValueError("the data has no rows")
