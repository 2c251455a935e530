"""Cross-validation, with measures or with each row's prediction."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from .._compat import reduced
from .._core.options import LabelCounts
from .._data.copies import copies_in
from .._data.dataset import Dataset, origin_of
from .._data.labels import as_indicator, known_part
from .._data.problem import Recipe, as_problem, labels_of
from .._data.row_values import as_groups, by_index
from .._tuning.cross_validation import cross_validated, read_from, rows_of, tested_on
from .._tuning.folds import fold_numbers, splits_for
from .._tuning.measures import CUTOFFS, Conventions
from .._utils.arrays import Array
from .._utils.limits import Labels
from .._utils.matrices import as_matrix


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
