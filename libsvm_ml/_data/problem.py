"""Checks and holds training data: features, labels, and the weight and the group of each row."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from .._core.job import TrainingSet
from .._core.kernels.functions import kernel_named
from .._core.options import OPTIONS_OF_THE_FACES, Options
from .._core.strategies import Strategy, strategy_named
from .._utils.arrays import Array, Matrix
from .._utils.checks import check_choice, check_number, warn
from .._utils.containers import are_positions, is_real, plain_values
from .._utils.limits import Labels
from .._utils.matrices import as_matrix
from .._utils.names import SCALINGS
from .copies import copies_in
from .dataset import Dataset, Origin
from .encoding.encoding import Encoding
from .encoding.table import Table
from .inputs import training_features
from .labels import (
    as_indicator,
    distinct_labels,
    is_single_label,
    known_part,
    refuse_measurement,
    warn_of_senseless,
    warn_of_unknown,
)
from .request import Request
from .row_values import as_groups, as_weights, by_index, in_units


@dataclass(frozen=True)
class Recipe(Options):
    """Holds all options of `train`: those of the SVM, and those of the encoding."""

    scale: str | None = "auto"
    column_weights: Any = None

    @classmethod
    def from_keywords(cls, keywords: Mapping[str, Any]) -> Recipe:
        known = [each.name for each in fields(cls) if each.name not in OPTIONS_OF_THE_FACES]
        for name in keywords:
            check_choice("option", name, known)
        return cls(**keywords)

    def __post_init__(self) -> None:
        super().__post_init__()
        check_choice("scale", self.scale, (None, "auto", *SCALINGS))
        if (weights := plain_values("column_weights", self.column_weights)) is None:
            return
        if not isinstance(weights, dict):
            raise ValueError("column_weights must map a column's name, or position, to a number")
        for name, weight in weights.items():
            if check_number(f"the weight of column {name!r}", weight) < 0:
                raise ValueError(
                    f"the weight of column {name!r} must not be negative, got {weight}"
                )
        object.__setattr__(self, "column_weights", {k: float(v) for k, v in weights.items()})


UNSCALED = Recipe(scale=None)


@dataclass(frozen=True, eq=False, kw_only=True)
class Problem:
    """Holds the features as the user gave them. A `Recipe` makes them the core's `TrainingSet`."""

    features: Table | Matrix
    Y: Array  # boolean, rows x labels
    known: Array | None = None  # the cells of Y, if not all; the others are False there
    labels: Labels
    encoding: Encoding  # as read; training fits it anew
    weights: Array | None = None  # of the rows, unless all are 1; in multiples of:
    weight_unit: float = 1.0  # which goes into C, so that nothing else depends on it
    groups: Array | None = None  # rows that no fold may part
    inner_folds_part_copies: bool = False  # as LibSVM's and SVC's do
    holds_ranges: bool = True  # under RBF, if it is a user's table; SVC does not
    _encoded: dict[Any, tuple[Encoding, Matrix]] = field(default_factory=dict, init=False)

    def __len__(self) -> int:
        return len(self.Y)

    def __getitem__(self, rows: Array) -> Problem:
        parts = {
            name: getattr(self, name) for name in ("features", "Y", "known", "weights", "groups")
        }
        return replace(self, **{k: v[rows] for k, v in parts.items() if v is not None})

    @cached_property
    def single_label(self) -> bool:
        return is_single_label(self.Y, self.known)

    @property
    def has_classes(self) -> bool:
        return self.single_label and len(self.labels) > 1

    @cached_property
    def signs(self) -> Array:
        """Give labels by rows: +1 where a label is present, -1 if absent, and 0 if unknown."""
        signs: Array = np.ascontiguousarray(self.Y.T).view(np.int8) * 2 - 1
        if self.known is None:
            return signs
        # A label that no row knows is absent, so that it loses all of its duels.
        return np.ascontiguousarray(np.where((self.known | ~self.known.any(axis=0)).T, signs, 0))

    @property
    def is_table(self) -> bool:
        """Tell whether the features are a table.

        A frame of numbers without names counts as a matrix.
        """
        if not isinstance(self.features, Table):
            return False
        has_kinds = any(each.kind != "numeric" for each in self.features.attributes)
        return has_kinds or not are_positions(self.features.names)

    @property
    def is_users_table(self) -> bool:
        """Tell whether the features are a table as people keep it, and no benchmark's ARFF file."""
        return self.is_table and self.features.inferred is not None

    @cached_property
    def units(self) -> Array | None:
        """Number the rows that no fold may part: the user's groups, or else the copies of a row."""
        if self.groups is not None:
            return self.groups
        if not isinstance(self.features, Table):
            return copies_in(self.features, self.signs)
        attributes = self.features.fitted()
        of_text = sum(each.width for each in attributes if each.kind == "text")
        return copies_in(self.features.encode(attributes), self.signs, of_text)

    @property
    def most_folds(self) -> int:
        return len(self) if self.units is None else len(np.unique(self.units))

    def strategy(self, name: str | None) -> Strategy:
        return strategy_named(name, len(self.labels), self.single_label)

    def scaling(self, recipe: Recipe) -> str | None:
        """Choose the scaling.

        A gamma that is given as a number refers to the features as they are.
        """
        if recipe.scale != "auto":
            return recipe.scale
        is_free = kernel_named(recipe.kernel).has_features and not is_real(recipe.gamma)
        return "robust" if is_free and self.is_table else None

    def encodes_as_all(self, recipe: Recipe, weights: Array) -> bool:
        """Tell whether the rows with these weights give the same encoding as all rows."""
        is_alike = not isinstance(self.features, Table) or self.features.fits_alike(weights)
        has_ranges = self._holds_ranges(recipe) and any(
            each.kind == "numeric" for each in self.features.attributes
        )
        return is_alike and not (self.scaling(recipe) or has_ranges)

    def _holds_ranges(self, recipe: Recipe) -> bool:
        return self.holds_ranges and recipe.kernel == "rbf" and self.is_users_table

    def training_set(self, recipe: Recipe, weights: Array | None = None) -> TrainingSet:
        """Make the core's training set, with the encoding that the rows with these weights give."""
        groups = None
        if recipe.probability or recipe.pair_C:
            groups = self.groups if self.inner_folds_part_copies else self.units
        encoding, X = self.encoded(recipe, weights)
        return TrainingSet(
            X=X,
            signs=self.signs,
            labels=self.labels,
            single_label=self.single_label,
            weights=self.weights,
            weight_unit=self.weight_unit,
            groups=groups,
            base=encoding.base,
            shift=encoding.spared,
        )

    def encoded(
        self, recipe: Recipe = UNSCALED, weights: Array | None = None
    ) -> tuple[Encoding, Matrix]:
        """Fit the encoding to the rows with these weights, or with their own.

        The last result is kept.
        """
        kernel, scale = kernel_named(recipe.kernel), self.scaling(recipe)
        keep_zeros, column_weights = kernel.ignores_shifts, recipe.column_weights
        if scale or column_weights:
            kernel.require_features(
                "scaling needs features" if scale else "column weights need features"
            )
        holds = self._holds_ranges(recipe)
        key = scale, keep_zeros or not scale, holds, None if weights is None else weights.tobytes()
        if key not in self._encoded:
            self._encoded.clear()
            weights = self.weights if weights is None else weights
            encoding = replace(self.encoding, holds_ranges=holds)
            self._encoded[key] = encoding.fit(self.features, weights, scale, keep_zeros)
        if not column_weights:
            return self._encoded[key]
        encoding, X = self._encoded[key]
        if (weighted_key := (key, *column_weights.items())) not in self._encoded:
            self._encoded.clear()
            weighted = encoding.weighted(encoding.positions(column_weights), X)
            self._encoded.update({key: (encoding, X), weighted_key: weighted})
        return self._encoded[weighted_key]


def as_problem(
    X: Any,
    y: Any = None,
    *,
    sample_weight: Any = None,
    groups: Any = None,
    as_svc: Request | None = None,
) -> Problem:
    """Check what was given to train on.

    `as_svc` says how an estimator reads its columns; it takes whatever classes SVC takes.
    """
    Y, labels = labels_of(X, y)
    if (isinstance(X, np.ndarray) or sparse.issparse(X)) and X.ndim == 2 and not as_svc:
        features = as_matrix(X)
        origin = Origin(Encoding(features.shape[1]))
    else:
        features, origin = training_features(X, as_svc or Request())
    check_lengths(features, Y)
    if Y.shape[1] == 0:
        raise ValueError("no row has a label")
    labels = labels or tuple(range(Y.shape[1]))
    if not isinstance(X, Dataset):
        if isinstance(labels[0], int) and not as_svc:
            refuse_measurement(Y, labels, "pass them as strings")
        warn_of_senseless(Y, labels, "pass each row's tags as a list")
    Y, known = known_part(Y)
    if known is not None and (unknown := [labels[at] for at in np.flatnonzero(~known.any(axis=0))]):
        warn(f"no training row knows the label(s) {unknown[:5]}, so they are never predicted")
    weights, unit = in_units(as_weights(by_index(sample_weight, X), origin, len(Y)))
    layout = replace(
        origin.encoding.layout,
        weights=sample_weight if isinstance(sample_weight, str) else None,
        groups=groups if isinstance(groups, str) else None,
    )
    return Problem(
        features=features,
        Y=Y,
        known=known,
        labels=labels,
        encoding=replace(origin.encoding, layout=layout),
        weights=weights,
        weight_unit=unit,
        groups=as_groups(by_index(groups, X), origin, len(Y)),
        holds_ranges=as_svc is None,
    )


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
