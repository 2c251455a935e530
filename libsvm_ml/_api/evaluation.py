"""Measures of a model on test data, of anybody's predictions, and of options on held-out rows."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from typing import Any

import numpy as np
from scipy import sparse

from .._compat import reduced
from .._core.prediction import Classifier
from .._core.utils.arrays import Array, as_matrix, dense
from .._core.utils.options import LabelCounts, Labels, are_positions, as_list, column_names
from .._data.copies import copies_in
from .._data.dataset import Dataset, origin_of
from .._data.labels import as_indicator, distinct_labels, is_single_label, known_part, rearranged
from .._data.problem import (
    Recipe,
    as_groups,
    as_problem,
    as_weights,
    by_index,
    check_lengths,
    labels_of,
)
from .._tuning.folds import fold_numbers, splits_for
from .._tuning.measures import CUTOFFS, Conventions, Outcome, Truth, per_label_report, report_of
from .._tuning.validation import cross_validated, read_from, rows_of, tested_on
from .model import Model, classifier_of, features_of


def evaluate(
    model: Model,
    X: Any,
    y: Any = None,
    *,
    k: int | Sequence[int] = CUTOFFS,
    zero_division: int = 0,
    per_label: bool = False,
    top_k: int | None = None,
    min_labels: int | None = None,
    sample_weight: Any = None,
) -> dict[str, Any]:
    """Mulan's measures by name. A ranking-only model gets ranking measures only.

    k: the cut-offs for `precision_at_k` and `ndcg_at_k`.
    zero_division: a rate's value where truth and prediction are both empty; Mulan's is 1.
    per_label: add "per_label", with each label's support, precision, recall, F1 and AUC.
    top_k, min_labels: as in `Model.predict`.
    sample_weight: for each row, how many times it counts.
    """
    classifier, conventions = classifier_of(model), Conventions(k, zero_division)
    strategy, counts = classifier.strategy, classifier.counts(top_k, min_labels)
    of_counts = (partial(reading, counts=counts) for reading in (strategy.choice, strategy.margins))
    truth, labels = weighted_truth(classifier, X, y, sample_weight)
    predicted, margins = classifier.decode(features_of(model, X), *of_counts)
    check_lengths(margins, truth.Y)

    # Labels that the model never saw are never predicted, and rank last.
    unseen = ((0, 0), (0, len(labels) - strategy.labels))
    outcome = Outcome(
        truth,
        None if strategy.only_ranks and top_k is None else np.pad(predicted, unseen),
        lambda: np.pad(margins, unseen, constant_values=-np.inf),
        conventions,
    )
    report = report_of(outcome, strategy.single_label or is_single_label(truth.Y, truth.known))
    return report | ({"per_label": per_label_report(outcome, labels)} if per_label else {})


def measure(
    truth: Any,
    predicted: Any = None,
    scores: Any = None,
    *,
    labels: Any = None,
    k: int | Sequence[int] = CUTOFFS,
    zero_division: int = 0,
    per_label: bool = False,
) -> dict[str, Any]:
    """The dict of `evaluate`, for anybody's predicted labels, scores, or both.

    truth, predicted: in any form that `train` takes for y; `truth` may be a `Dataset`.
    scores: rows x labels, larger for better. Tied labels all take the worst of their ranks, as in
        scikit-learn; measures at a cut-off average over the orders of a tie, as its nDCG does.
    labels: the label of each column of `predicted` and `scores`, such as a model's `labels`.
    Columns with names are matched by name, and the others by position.
    """
    if predicted is None and scores is None:
        raise ValueError("give predicted labels, scores, or both")
    given = labels_of(truth, None) if isinstance(truth, Dataset) else labels_of(None, truth)
    Y, labels, chosen, values = aligned(given, predicted, scores, labels)
    actual = Truth(*known_part(Y), as_weights(None, origin_of(truth), len(Y)))
    make_scores = None if values is None else partial(np.asarray, values)
    outcome = Outcome(actual, chosen, make_scores, Conventions(k, zero_division), may_tie=True)
    report = report_of(outcome, is_single_label(actual.Y, actual.known))
    return report | ({"per_label": per_label_report(outcome, labels)} if per_label else {})


def weighted_truth(
    classifier: Classifier, X: Any, y: Any, sample_weight: Any
) -> tuple[Truth, Labels]:
    truth, labels = truth_for(classifier, *labels_of(X, y))
    weights = as_weights(by_index(sample_weight, X), origin_of(X), len(truth))
    return replace(truth, weights=weights), labels


def truth_for(classifier: Classifier, Y: Array, labels: Labels | None) -> tuple[Truth, Labels]:
    """Y in the model's columns, followed by columns for labels that it never saw."""
    known = classifier.labels
    if labels is None:
        if Y.shape[1] != len(known):
            raise ValueError(f"y has {Y.shape[1]} columns, but the model has {len(known)} labels")
        if classifier.scatter or (isinstance(known[0], int) and list(known) != sorted(known)):
            raise ValueError(
                "this model orders its labels in its own way, so the columns of y are ambiguous; "
                "pass a Dataset, or each row's labels"
            )
        return Truth(*known_part(Y)), known
    if labels and type(labels[0]) is not type(known[0]):
        raise ValueError(
            f"the data has labels like {labels[0]!r}, but the model's are like {known[0]!r}"
        )
    Y, labels = rearranged(Y, labels, known)
    has_rows = np.asarray(np.ma.filled(Y, False).any(axis=0))
    if has_rows.any() and not has_rows[: len(known)].any():
        raise ValueError(
            f"no label here is one that the model knows: the data has {labels[len(known)]!r}, "
            f"and the model {known[0]!r}"
        )
    return Truth(*known_part(Y)), labels


def chosen_outcome(
    classifier: Classifier, chosen: Array, Y: Array, labels: Labels | None
) -> Outcome:
    """Of labels that were predicted already."""
    truth = truth_for(classifier, Y, labels)[0]
    check_lengths(chosen, truth.Y)
    return Outcome(truth, np.pad(chosen, ((0, 0), (0, truth.Y.shape[1] - chosen.shape[1]))), None)


@dataclass(frozen=True, eq=False)
class OutOfFold:
    """What `cross_predict` returns, in the order of the rows.

    A row that no split tests has fold -1, NaN for its scores and probabilities, and is masked in
    `predicted`.
    """

    predicted: Array  # as from `Model.predict`
    scores: Array
    probabilities: Array | None
    fold: Array
    labels: Labels  # of the columns
    margins: Array | None = None  # as from `Model.margins`; earlier releases kept none

    def __reduce__(self) -> tuple[Any, ...]:
        return reduced("OutOfFold", **vars(self))


def assign_folds(y: Any, folds: int = 5, *, groups: Any = None, seed: int = 0) -> Array:
    """Each row's fold, from 0. Each label is spread evenly, and no group is split.

    y: labels in any form that `train` takes, or a `Dataset`, whose copies of a row stay together.
    """
    Y = known_part(labels_of(y, None)[0] if isinstance(y, Dataset) else as_indicator(y)[0])[0]
    groups = as_groups(by_index(groups, y), origin_of(y), len(Y))
    copies = copies_in(as_matrix(y.X), Y.T) if isinstance(y, Dataset) else None
    return fold_numbers(Y, folds, Recipe(seed=seed).seed, groups, copies)


def cross_validate(
    X: Any,
    y: Any = None,
    *,
    folds: Any = 5,
    groups: Any = None,
    sample_weight: Any = None,
    seed: int = 0,
    k: int | Sequence[int] = CUTOFFS,
    zero_division: int = 0,
    per_fold: bool = False,
    **options: Any,
) -> dict[str, Any]:
    """Each measure's mean over the folds, and its standard deviation as `<measure>_std`.

    folds: a number of stratified folds, each row's fold, a scikit-learn splitter, or a list of
        (train, test) indices.
    groups: each row's group, such as its patient. No fold, and no inner fold, parts a group.
        Without groups, the copies of a row stay in one fold.
    per_fold: add "per_fold", each fold's measures, and "pooled", those of all held-out rows.
    Other options are those of `train`. Nothing is fitted on held-out rows.
    """
    checked, conventions = (
        Recipe.from_keywords({**options, "seed": seed}),
        Conventions(k, zero_division),
    )
    problem = as_problem(X, y, sample_weight=sample_weight, groups=groups)
    return cross_validated(problem, checked, folds, conventions, per_fold)


def cross_predict(
    X: Any,
    y: Any = None,
    *,
    folds: Any = 5,
    groups: Any = None,
    sample_weight: Any = None,
    seed: int = 0,
    **options: Any,
) -> OutOfFold:
    """Each row's `predicted` labels, `scores`, `margins` and `probabilities`, out of fold.

    The arguments are those of `cross_validate`; no row may be tested twice.
    """
    checked = Recipe.from_keywords({**options, "seed": seed})
    problem = as_problem(X, y, sample_weight=sample_weight, groups=groups)
    splits = splits_for(problem, folds, checked.seed)
    fold = np.full(len(problem), -1)
    for at, split in enumerate(splits):
        fold[split.test] = at
    if np.count_nonzero(fold >= 0) < sum(len(split.test) for split in splits):
        raise ValueError("these folds test a row more than once; use cross_validate for them")
    tested = tested_on(problem, checked, splits)

    rows, strategy = rows_of(tested), tested[0].job.strategy

    def in_order(values: Array, untested: Any) -> Array:
        result = np.full((len(problem), values.shape[1]), untested)
        result[rows] = values
        return result

    counts = LabelCounts(None, checked.min_labels)
    choice = partial(strategy.choice, counts=counts)
    predicted, untested = in_order(read_from(tested, choice), False), (fold < 0)[:, None]
    if strategy.single_label:
        predicted, untested = np.array(problem.labels)[predicted.argmax(axis=1)], fold < 0
    if untested.any():
        predicted = np.ma.array(predicted, mask=np.broadcast_to(untested, predicted.shape).copy())
    probabilities = None
    if wins := [each.wins for each in tested if each.wins is not None]:
        of_rows = strategy.probabilities(np.hstack(wins)[strategy.probable_from() :].T)
        probabilities = in_order(of_rows, np.nan)
    return OutOfFold(
        predicted=predicted,
        scores=in_order(read_from(tested, strategy.distinct_scores), np.nan),
        probabilities=probabilities,
        fold=fold,
        labels=problem.labels,
        margins=in_order(read_from(tested, partial(strategy.margins, counts=counts)), np.nan),
    )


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
