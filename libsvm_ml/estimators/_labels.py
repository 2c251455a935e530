"""scikit-learn's classes and class weights, as labels of ours."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from .._base import Array, as_list, has_names, is_real, plain_values, warn
from .._data import Labels, distinct_labels, is_collection


def has_label_sets(y: Any) -> bool:
    if len(getattr(y, "shape", ())) == 2:
        return bool(y.shape[1] > 1)
    return is_collection(y) and any(map(is_collection, as_list(y)))


def columns_named(labels: Labels) -> Array:
    """`classes_` for a label matrix.

    scikit-learn's scorers take an estimator with two `classes_` for a binary one, and then negate
    or drop a column. They count the classes in this cache of distinct values, where there is one.
    """
    names = np.array(labels)
    if len(names) > 2:
        return names
    return names.view(np.dtype(names.dtype, metadata={"unique": np.resize(names, 3)}))


def labels_for(classes: Array) -> Labels:
    """The classes themselves if a model can hold them, and else their positions."""
    try:
        return distinct_labels(classes.tolist())
    except ValueError:
        return tuple(range(len(classes)))


def weights_by_label(given: Any, classes: list[Any], labels: Labels) -> Any:
    """As in SVC, weights of absent classes pass if every class that is here has one."""
    if isinstance(given, list | tuple) and not all(map(is_real, given)):  # candidates
        return [weights_by_label(each, classes, labels) for each in given]
    if not has_names(weights := plain_values("class_weight", given)):
        return given
    label_of = {"virtual": "virtual"} | dict(zip(classes, labels, strict=True))
    unknown = [name for name in weights if name not in label_of]
    if unknown and not weights.keys() >= set(classes):
        raise ValueError(f"class_weight names {unknown[0]!r}, but the classes are {classes}")
    return {label_of[name]: weight for name, weight in weights.items() if name in label_of}


def warn_of_side_weights(given: Any) -> None:
    if isinstance(given, Mapping) and given.keys() in ({0, 1}, {-1, 1}):
        warn(
            "class_weight names labels here, not absent and present; to weight those two "
            "sides, use {'virtual': absent / present} with C * present, or 'balanced'"
        )
