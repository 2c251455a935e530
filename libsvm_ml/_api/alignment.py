"""Brings true labels, predictions and scores from any source into the same columns."""

from __future__ import annotations

from functools import partial
from itertools import chain
from typing import Any

import numpy as np
from scipy import sparse

from .._data.dataset import Dataset, origin_of
from .._data.labels import as_indicator, distinct_labels, known_part, rearranged
from .._data.problem import labels_of
from .._data.row_values import as_weights
from .._tuning.outcomes import Conventions, Outcome, Truth
from .._utils.arrays import Array, dense
from .._utils.containers import are_positions, as_list, column_names
from .._utils.limits import Labels


def aligned_outcome(
    truth: Any,
    given: dict[str, Any],
    columns: Any,
    conventions: Conventions,
    advice: str = "name them with labels=",
) -> tuple[Outcome, Labels]:
    """Match the `predicted`, `scores` and `probabilities` in `given` with the true labels.

    `columns` names the columns of those that have no names of their own. The `advice` tells
    the user how to name them.
    """
    parts = {
        "truth": labels_of(truth, None) if isinstance(truth, Dataset) else labels_of(None, truth)
    }
    rows, width = parts["truth"][0].shape
    predicted = None
    if given.get("predicted") is not None:
        parts["predicted"] = as_indicator(given["predicted"])
        predicted = parts["predicted"][0]
    for name in ("scores", "probabilities"):
        if given.get(name) is not None:
            parts[name] = _numbers(name, given[name], width, predicted)
    if columns is not None:
        _name_columns(parts, distinct_labels(as_list(columns)))
    labels = _common_labels(parts)
    matrices = {
        name: _in_columns(name, *part, labels, rows, advice) for name, part in parts.items()
    }
    actual = Truth(*known_part(matrices["truth"]), as_weights(None, origin_of(truth), rows))
    scores, probabilities = matrices.get("scores"), matrices.get("probabilities")
    outcome = Outcome(
        actual,
        matrices.get("predicted"),
        None if scores is None else partial(np.asarray, scores),
        conventions,
        may_tie=True,
        probabilities=probabilities,
        are_classes=actual.has_classes,
    )
    return outcome, labels


def _name_columns(parts: dict[str, tuple[Array, Labels | None]], labels: Labels) -> None:
    for name, (matrix, own) in parts.items():
        if name != "truth" and own is None:
            if matrix.shape[1] != len(labels):
                raise ValueError(f"{name} has {matrix.shape[1]} columns, for {len(labels)} labels")
            parts[name] = matrix, labels


def _in_columns(
    name: str, matrix: Array, own: Labels | None, labels: Labels, rows: int, advice: str
) -> Array:
    if len(matrix) != rows or not rows:
        raise ValueError(f"{name} has {len(matrix)} rows, and the truth {rows}")
    if name != "truth" and np.ma.is_masked(matrix):
        raise ValueError(f"{name} has gaps; measure only the rows that have a prediction")
    if own is None or (are_positions(own) and not set(own) <= set(labels)):
        own = labels if matrix.shape[1] == len(labels) else ()
    holds_numbers = name in ("scores", "probabilities")
    if (holds_numbers or not own) and matrix.shape[1] and set(own) != set(labels):
        raise ValueError(
            f"{name} has {matrix.shape[1]} columns, which are not the {len(labels)} labels; "
            f"{advice}"
        )
    if holds_numbers:
        return matrix[:, list(map(own.index, labels))]
    return rearranged(matrix, own, labels)[0]


def _common_labels(parts: dict[str, tuple[Array, Labels | None]]) -> Labels:
    named = [own for _, own in parts.values() if own]
    widths = [matrix.shape[1] for matrix, own in parts.values() if own is None]
    if any(isinstance(own[0], str) for own in named):
        named = [own for own in named if not are_positions(own) or isinstance(own[0], str)]
    labels = tuple(dict.fromkeys(chain.from_iterable(named)))
    if len({type(label) for label in labels}) > 1:
        raise ValueError("labels must be all integers or all strings")
    if all(list(own) == sorted(own) for own in named):  # as the columns of a model are
        labels = tuple(sorted(labels))
    if widths and len(labels) < widths[0] and set(labels) <= set(range(widths[0])):
        return tuple(range(widths[0]))
    return labels


def _forest_scores(by_label: list[Any], predicted: Array | None) -> Array:
    """Join the matrices that scikit-learn's forests give, one for each label.

    A label that was constant in training has a single column. It was most likely absent, unless
    the predictions say otherwise.
    """
    columns = []
    for at, matrix in enumerate(map(np.asarray, by_label)):
        if matrix.shape[1] == 2:
            columns.append(matrix[:, 1])
        elif matrix.shape[1] == 1:
            is_aligned = predicted is not None and predicted.shape[1] == len(by_label)
            is_present = predicted is not None and is_aligned and predicted[:, at].all()
            columns.append(np.full(len(matrix), float(is_present)))
        else:
            raise ValueError("each label's matrix in scores needs two columns: absent and present")
    return np.column_stack(columns)


def _numbers(
    name: str, scores: Any, labels: int, predicted: Array | None
) -> tuple[Array, Labels | None]:
    names = column_names(scores)
    if isinstance(scores, list) and scores and np.ndim(scores[0]) == 2:
        scores = _forest_scores(scores, predicted)
    elif hasattr(scores, "to_list"):
        scores = scores.to_list()
    matrix: Array = np.ma.filled(
        np.ma.asarray(dense(scores) if sparse.issparse(scores) else scores, float), np.nan
    )
    if matrix.ndim == 1:  # in favour of the second of two classes, or of the one label
        of_first = 1 - matrix if name == "probabilities" else -matrix
        matrix = matrix[:, None] if labels == 1 else np.column_stack([of_first, matrix])
    if matrix.ndim != 2 or np.isnan(matrix).any():
        raise ValueError(f"{name} must be a matrix of rows x labels, without NaN")
    if name == "probabilities" and not ((matrix >= 0) & (matrix <= 1 + 1e-6)).all():
        raise ValueError("probabilities must lie between 0 and 1")
    return np.asarray(matrix), None if names is None else distinct_labels(names)
