"""Tells whether one method's lead over another is more than luck."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from .._data.dataset import Dataset, origin_of
from .._data.labels import is_single_label
from .._data.problem import Recipe
from .._data.row_values import as_groups, by_index
from .._tuning.luck import sums_of
from .._tuning.measures import CLASS_MEASURES, check_suits, checked_measure, score_outcome
from .._tuning.outcomes import Conventions, Outcome, Truth
from .._utils.arrays import Array, dense
from .._utils.containers import as_list
from .._utils.limits import Labels
from .alignment import aligned_outcome
from .cross_validation import OutOfFold
from .evaluation import outcome_on, weighted_truth
from .intervals import difference_interval, p_value, score_interval
from .model import Model, classifier_of

_TO_NAME_COLUMNS = "pass the model itself, or a DataFrame whose columns name the labels"


class Answers(NamedTuple):
    """Holds what one method says of the test rows."""

    outcome: Outcome
    labels: Labels  # of its columns
    is_answered: Array  # for each row


def compare(
    truth: Any,
    predicted: Mapping[Any, Any],
    *,
    metric: str | None = None,
    groups: Any = None,
    seed: int = 0,
) -> dict[Any, dict[str, Any]]:
    """Score several methods on the rows that all of them predict, and test their differences.

    Each name gets its `score` and a 95% `interval`. Each after the first also gets its
    `difference` from the first, a `difference_interval`, and the two-sided `p` of a paired
    randomisation test.

    truth: labels in any form that `train` takes, or a `Dataset`.
    predicted: {name: a `Model`, a result of `cross_predict`, or predicted labels}. A model
        predicts the rows of the `Dataset`. For a measure of rankings or of probabilities, a plain
        matrix holds scores or probabilities.
    metric: any measure of `evaluate`; by default accuracy for classes, and else micro_f1.
    groups: each row's group, such as its patient, whose rows share their luck.
    """
    if not isinstance(predicted, Mapping) or not predicted:
        raise ValueError("predicted must map the name of each method to its predictions")
    key, answers = input_for(metric), {}
    true_labels = aligned_outcome(truth, {}, None, Conventions())[1]
    for name, method in predicted.items():
        try:
            if isinstance(method, Model):
                answers[name] = model_answers(method, truth, key)
            else:
                answers[name] = _given_answers(method, truth, true_labels, key)
        except ValueError as error:
            raise ValueError(f"the method {name!r}: {error}") from None
    return comparison(truth, answers, metric, groups, Recipe(seed=seed).seed)[1]


def input_for(metric: str | None) -> str:
    """Say what a method must give for this measure."""
    if metric is None or metric in CLASS_MEASURES:
        return "predicted"
    needs = checked_measure(metric).needs
    return {"sets": "predicted", "rankings": "scores", "probabilities": "probabilities"}[needs]


def model_answers(model: Model, data: Any, key: str) -> Answers:
    if not isinstance(data, Dataset):
        raise ValueError(
            "a model needs rows to predict, so give a Dataset as the truth: "
            "read_dataset(path, like=model), or Dataset(X, Y, labels)"
        )
    classifier = classifier_of(model)
    truth, labels = weighted_truth(classifier, data, None, None)
    outcome = outcome_on(model, data, truth, classifier.counts(), Conventions())
    if key == "predicted" and outcome.predicted is None:
        raise ValueError("it only ranks labels; use a metric of rankings, such as ranking_loss")
    if key == "probabilities" and outcome.probabilities is None:
        raise ValueError("it has no probabilities; train it with probability=True (-b 1)")
    return Answers(outcome, labels, np.ones(len(truth), dtype=bool))


def _given_answers(given: Any, truth: Any, true_labels: Labels, key: str) -> Answers:
    columns = None
    if isinstance(given, OutOfFold):
        columns = given.labels
        scores = given.scores if given.margins is None else given.margins
        given = scores if key == "scores" else getattr(given, key)
    if given is None:
        raise ValueError(f"it has no {key}")
    if key != "predicted" and _are_labels(given):
        raise ValueError(
            f"this metric needs {key}, but these are predicted labels; pass the model itself, "
            "or its margins or probabilities as floats"
        )
    given, is_answered = _without_gaps(given, key)
    outcome, labels = aligned_outcome(truth, {key: given}, columns, Conventions(), _TO_NAME_COLUMNS)
    _check_labels(outcome, labels, true_labels, columns)
    return Answers(outcome, labels, np.broadcast_to(is_answered, len(outcome.truth)))


def _are_labels(given: Any) -> bool:
    """Tell labels from scores. A matrix of other whole numbers than 0 and 1 may count votes."""
    try:
        cells = np.asarray(dense(given) if hasattr(given, "toarray") else as_list(given))
    except ValueError:  # lists of labels, or a forest's matrices
        return np.ndim(as_list(given)[0]) < 2
    if cells.dtype.kind in "iu":
        return cells.ndim == 1 or bool(np.isin(cells, (0, 1)).all())
    return cells.dtype.kind in "bUS"


def _without_gaps(given: Any, key: str) -> tuple[Any, Any]:
    """Fill the rows that `cross_predict` never tested, and mark the others."""
    if not isinstance(given, np.ndarray) or not given.size:
        return given, True
    gaps = np.ma.getmaskarray(given)
    if key != "predicted" and given.dtype.kind == "f":
        gaps = gaps | np.isnan(np.ma.getdata(given))
    is_answered = ~gaps.reshape(len(given), -1).all(axis=1)
    rows = np.where(is_answered, np.arange(len(given)), is_answered.argmax())
    return given[rows], is_answered


def _check_labels(outcome: Outcome, labels: Labels, of_truth: Labels, own: Labels | None) -> None:
    """Refuse predictions of other labels. A test set may just lack some, so one must be shared."""
    if not of_truth or set(labels) == set(of_truth):
        return
    is_shared = (
        outcome.predicted is None
        or (outcome.predicted.any(axis=0) & outcome.truth.Y.any(axis=0)).any()
    )
    if not is_shared or (own is not None and not set(own) >= set(of_truth)):
        stranger = next(label for label in labels if label not in of_truth)
        raise ValueError(f"it predicts other labels than the truth has, such as {stranger!r}")


def comparison(
    truth: Any, answers: Mapping[Any, Answers], metric: str | None, groups: Any, seed: int
) -> tuple[str, dict[Any, dict[str, Any]]]:
    """Give the metric, and the report of `compare`."""
    outcomes = _in_common_columns(truth, list(answers.values()))
    units = as_groups(by_index(groups, truth), origin_of(truth), len(outcomes[0].truth))
    is_shared = np.all([each.is_answered for each in answers.values()], axis=0)
    rows = np.flatnonzero(is_shared & (outcomes[0].truth.row_weights > 0))
    units = np.unique(rows if units is None else units[rows], return_inverse=True)[1]
    if units.max(initial=0) < 1:
        raise ValueError("a comparison needs at least two rows or groups that all methods predict")
    outcomes = [each[rows] for each in outcomes]
    actual = outcomes[0].truth
    has_classes = is_single_label(actual.Y, actual.known)
    metric = metric or ("accuracy" if has_classes else "micro_f1")
    check_suits(metric, has_classes, actual.Y.shape[1])
    scores = [score_outcome(each, metric) for each in outcomes]
    if np.isnan(scores).any():
        raise ValueError(f"{metric} is undefined on this data")

    sums = [sums_of(each, metric, units, seed) for each in outcomes]
    jackknives = [each.without_each(seed) for each in sums]
    report: dict[Any, dict[str, Any]] = {}
    for at, name in enumerate(answers):
        interval = score_interval(outcomes[at], metric, units, scores[at], jackknives[at])
        report[name] = {"score": scores[at], "interval": interval}
        if at > 0:
            difference, p = scores[at] - scores[0], p_value(sums[0], sums[at], seed)
            interval = difference_interval(difference, jackknives[at] - jackknives[0], p)
            report[name] |= {"difference": difference, "difference_interval": interval, "p": p}
    return metric, report


def _in_common_columns(truth: Any, answers: list[Answers]) -> list[Outcome]:
    """Give all methods the same labels. One that a method lacks is never predicted, and is last."""
    of_truth, true_labels = aligned_outcome(truth, {}, None, Conventions())
    labels = tuple(dict.fromkeys(chain(*(each.labels for each in answers), true_labels)))
    first = answers[0]
    Y, known = _widened(first.outcome.truth.Y, first.labels, labels, False), None
    if of_truth.truth.known is not None or _has_label_columns(truth):
        # A label without a column is unknown, and one that no list of tags names is absent.
        own = of_truth.truth.only_known(np.ones_like(of_truth.truth.Y))
        is_listed = own.any(axis=1) & (not _has_label_columns(truth))
        known = _widened(own, true_labels or first.labels, labels, is_listed)
    actual = Truth(Y, None if known is None or known.all() else known, of_truth.truth.weights)

    def widened(outcome: Outcome, own: Labels) -> Outcome:
        return replace(
            outcome,
            truth=actual,
            predicted=_widened(outcome.predicted, own, labels, False),
            make_scores=outcome.make_scores
            and (lambda: _widened(outcome.scores, own, labels, -np.inf)),
            probabilities=_widened(outcome.probabilities, own, labels, 0.0),
        )

    return [widened(each.outcome, each.labels) for each in answers]


def _has_label_columns(truth: Any) -> bool:
    origin = origin_of(truth)
    layout = origin.encoding.layout
    return origin.table is not None and not (layout.tags or layout.class_attribute)


def _widened(matrix: Array | None, own: Labels, labels: Labels, filler: Any) -> Any:
    if matrix is None or own == labels:
        return matrix
    column = {label: at for at, label in enumerate(own)}
    padded = np.column_stack([matrix, np.broadcast_to(filler, len(matrix))])
    return padded[:, [column.get(label, -1) for label in labels]]
