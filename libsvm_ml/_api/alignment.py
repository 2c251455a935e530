"""Brings true labels, predictions and scores from any source into the same columns."""

from __future__ import annotations

from itertools import chain
from typing import Any

import numpy as np
from scipy import sparse

from .._data.labels import as_indicator, distinct_labels, rearranged
from .._utils.arrays import Array, dense
from .._utils.containers import are_positions, as_list, column_names
from .._utils.limits import Labels


def aligned(
    truth: tuple[Array, Labels | None], predicted: Any, scores: Any, columns: Any
) -> tuple[Array, Labels, Array | None, Array | None]:
    """The true labels, the label of each column, the predicted labels, and the scores."""
    parts = {"truth": truth}
    if predicted is not None:
        parts["predicted"] = as_indicator(predicted)
    if scores is not None:
        parts["scores"] = _scores(scores, truth[0].shape[1], parts.get("predicted", (None,))[0])
    if columns is not None:
        named = distinct_labels(as_list(columns))
        for name in [name for name, (_, own) in parts.items() if name != "truth" and own is None]:
            if parts[name][0].shape[1] != len(named):
                raise ValueError(
                    f"{name} has {parts[name][0].shape[1]} columns, for {len(named)} labels"
                )
            parts[name] = parts[name][0], named
    labels = _common_labels(parts)
    results = {}
    for name, (matrix, own) in parts.items():
        if len(matrix) != len(truth[0]) or not len(matrix):
            raise ValueError(f"{name} has {len(matrix)} rows, and the truth {len(truth[0])}")
        if name != "truth" and np.ma.is_masked(matrix):
            raise ValueError(f"{name} has gaps; measure only the rows that have a prediction")
        if own is None or (are_positions(own) and not set(own) <= set(labels)):
            own = labels[: matrix.shape[1]] if matrix.shape[1] == len(labels) else ()
        if (name == "scores" or not own) and matrix.shape[1] and set(own) != set(labels):
            raise ValueError(
                f"{name} has {matrix.shape[1]} columns, which are not the {len(labels)} labels; "
                "name them with labels="
            )
        is_scores = name == "scores"
        results[name] = (
            matrix[:, list(map(own.index, labels))]
            if is_scores
            else rearranged(matrix, own, labels)[0]
        )
    return results["truth"], labels, results.get("predicted"), results.get("scores")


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


def _scores(scores: Any, labels: int, predicted: Array | None) -> tuple[Array, Labels | None]:
    names = column_names(scores)
    if isinstance(scores, list) and scores and np.ndim(scores[0]) == 2:
        scores = _forest_scores(scores, predicted)
    elif hasattr(scores, "to_list"):
        scores = scores.to_list()
    matrix: Array = np.ma.filled(
        np.ma.asarray(dense(scores) if sparse.issparse(scores) else scores, float), np.nan
    )
    if matrix.ndim == 1:  # in favour of the second of two classes, or of the one label
        matrix = np.column_stack([-matrix, matrix][-min(labels, 2) :])
    if matrix.ndim != 2 or np.isnan(matrix).any():
        raise ValueError("scores must be a matrix of rows x labels, without NaN")
    return np.asarray(matrix), None if names is None else distinct_labels(names)
