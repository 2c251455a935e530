"""Cross-validates options, and gives measures or each row's prediction."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from .._compat import reduced
from .._core.job import Split, rarest
from .._core.kernels.functions import kernel_named
from .._core.options import LabelCounts
from .._core.strategies import Strategy
from .._core.voting import Tally
from .._data.dataset import Dataset, origin_of
from .._data.encoding.encoding import Encoding
from .._data.labels import as_indicator, known_part
from .._data.problem import Problem, Recipe, as_problem, labels_of
from .._data.row_values import as_groups, by_index
from .._tuning.cross_validation import (
    cross_validated,
    probabilities_of,
    read_from,
    summary_of,
    tested_on,
)
from .._tuning.folds import fold_numbers, splits_for
from .._tuning.goal import Goal
from .._tuning.order import shuffles
from .._tuning.outcomes import CUTOFFS, Conventions, Outcome, Truth
from .._tuning.search import USUAL_FITS
from .._utils.arrays import Array
from .._utils.checks import check_choice
from .._utils.limits import Labels
from .._utils.progress import one_bar
from .evaluation import outcome_on
from .model import Model, classifier_of, feature_batches
from .training import Tuning, tune_problem


@dataclass(frozen=True, eq=False)
class OutOfFold:
    """Holds what `cross_predict` returns, in the order of the rows.

    A row that no split tests has fold -1, NaN for its scores and probabilities, and is masked in
    `predicted`.
    """

    predicted: Array  # as from `Model.predict`
    scores: Array
    probabilities: Array | None
    fold: Array
    labels: Labels  # of the columns
    margins: Array | None = None  # as from `Model.margins`; earlier releases kept none
    params: list[dict[str, Any]] | None = None  # with `tune=True`, what each split chose

    def __reduce__(self) -> tuple[Any, ...]:
        return reduced("OutOfFold", **vars(self))


def assign_folds(
    y: Any, folds: int = 5, *, groups: Any = None, seed: int = 0, shuffle: bool | None = None
) -> Array:
    """Give each row's fold, from 0. Each label is spread evenly, and no group is split.

    y: labels in any form that `train` takes, or a `Dataset`, whose copies of a row stay together.
    shuffle: as in `cross_validate`.
    """
    check_choice("shuffle", shuffle, (None, False, True))
    Y = known_part(labels_of(y, None)[0] if isinstance(y, Dataset) else as_indicator(y)[0])[0]
    groups = as_groups(by_index(groups, y), origin_of(y), len(Y))
    copies = None
    if isinstance(y, Dataset) and groups is None:
        problem = as_problem(y)
        copies, shuffle = problem.units, shuffles(problem, shuffle)
    return fold_numbers(Y, folds, Recipe(seed=seed).seed, groups, copies, shuffle in (None, True))


def cross_validate(
    X: Any,
    y: Any = None,
    *,
    folds: Any = 5,
    groups: Any = None,
    sample_weight: Any = None,
    seed: int = 0,
    shuffle: bool | None = None,
    k: int | Sequence[int] = CUTOFFS,
    zero_division: int = 0,
    per_fold: bool = False,
    tune: bool = False,
    **options: Any,
) -> dict[str, Any]:
    """Give each measure's mean over the folds, and its standard deviation as `<measure>_std`.

    folds: a number of stratified folds, each row's fold, a scikit-learn splitter, or a list of
        (train, test) indices.
    groups: each row's group, such as its patient. No fold, and no inner fold, parts a group.
        Without groups, the copies of a row stay in one fold.
    shuffle: False makes a number of folds from stretches of neighbouring rows. By default that is
        done for a table whose neighbouring rows are alike, and a warning says so.
    per_fold: add "per_fold", each fold's measures, and "pooled", those of all held-out rows.
    tune: tune each split's training rows on their own, and add "params", what each chose.
    Other options are those of `train`, or then of `tune`. Held-out rows never reach a fit.
    """
    conventions = Conventions(k, zero_division)
    if tune:
        options["zero_division"] = zero_division
    recipe, goal = _recipe_and_goal({**options, "seed": seed}, tune, shuffle)
    problem = as_problem(X, y, sample_weight=sample_weight, groups=groups)
    if goal is None:
        return cross_validated(problem, recipe, folds, conventions, per_fold, shuffle)
    splits, goal = outer_splits(problem, folds, recipe.seed, goal)
    return nested_report(problem, recipe, goal, splits, conventions, per_fold)


def _recipe_and_goal(
    keywords: dict[str, Any], tunes: bool, shuffle: bool | None
) -> tuple[Recipe, Goal | None]:
    check_choice("tune", tunes, (False, True))
    if not tunes:
        return Recipe.from_keywords(keywords), None
    goal = Goal.from_keywords(keywords | {"shuffle": shuffle})
    return Recipe.from_keywords(goal.fixed), goal


def outer_splits(problem: Problem, folds: Any, seed: int, goal: Goal) -> tuple[list[Split], Goal]:
    """Make the outer splits, and decide once whether all inner folds follow the rows' order."""
    goal = replace(goal, shuffle=shuffles(problem, goal.shuffle))
    return splits_for(problem, folds, seed, bool(goal.shuffle)), goal


def nested_report(
    problem: Problem,
    recipe: Recipe,
    goal: Goal,
    splits: list[Split],
    conventions: Conventions,
    per_fold: bool = False,
) -> dict[str, Any]:
    """Tune each split's training rows, and measure that model on its test rows."""
    outcomes, params = [], []
    rare = rarest(problem.signs, problem.weights)
    for split, (tuning, test_rows) in zip(
        splits, _tuned(problem, recipe, goal, splits), strict=True
    ):
        model, truth = tuning.model, Truth.of(problem)[split.test]
        counts = classifier_of(model).counts()
        outcome = outcome_on(model, test_rows, truth, counts, conventions)
        outcome = replace(outcome, are_classes=problem.has_classes, rare=rare)
        outcomes.append(_in_columns(outcome, _columns_of(model, problem)))
        params.append(tuning.params)
    return summary_of(outcomes, problem.single_label, per_fold) | {"params": params}


def _tuned(
    problem: Problem, recipe: Recipe, goal: Goal, splits: list[Split]
) -> list[tuple[Tuning, Any]]:
    """Tune each split's training rows, and give each result with the features of its test rows."""
    # Without serial numbers, the columns of a given kernel stand for the training rows.
    is_square = not kernel_named(recipe.kernel).has_features and problem.encoding.base == 1
    results = []
    with one_bar("cross-validating", recipe.progress) as progress:
        progress.expect((USUAL_FITS + 1) * len(splits))
        for split in splits:
            whole = problem
            if is_square:
                columns = problem.encoded()[1][:, split.train]
                whole = replace(problem, features=columns, encoding=Encoding(len(split.train)))
            tuning = tune_problem(whole[split.train], recipe, goal)
            results.append((tuning, whole.features[split.test]))
    return results


def _columns_of(model: Model, problem: Problem) -> list[int]:
    """Give each label's place in the model's results. A tree has an order of its own."""
    return [model.labels.index(label) for label in problem.labels]


def _in_columns(outcome: Outcome, columns: list[int]) -> Outcome:
    def reordered(matrix: Array | None) -> Any:
        return None if matrix is None else matrix[:, columns]

    return replace(
        outcome,
        predicted=reordered(outcome.predicted),
        make_scores=partial(reordered, outcome.scores),
        probabilities=reordered(outcome.probabilities),
    )


def cross_predict(
    X: Any,
    y: Any = None,
    *,
    folds: Any = 5,
    groups: Any = None,
    sample_weight: Any = None,
    seed: int = 0,
    shuffle: bool | None = None,
    tune: bool = False,
    **options: Any,
) -> OutOfFold:
    """Predict each row with a model of the other folds, and give its labels, scores and margins.

    The arguments are those of `cross_validate`; no row may be tested twice.
    """
    recipe, goal = _recipe_and_goal({**options, "seed": seed}, tune, shuffle)
    problem = as_problem(X, y, sample_weight=sample_weight, groups=groups)
    if goal is None:
        splits = splits_for(problem, folds, recipe.seed, shuffles(problem, shuffle, folds))
    else:
        splits, goal = outer_splits(problem, folds, recipe.seed, goal)
    fold = np.full(len(problem), -1)
    for at, split in enumerate(splits):
        fold[split.test] = at
    if np.count_nonzero(fold >= 0) < sum(len(split.test) for split in splits):
        raise ValueError("these folds test a row more than once; use cross_validate for them")
    if goal is None:
        answers, params = _fixed_answers(problem, recipe, splits), None
    else:
        tunings = _tuned(problem, recipe, goal, splits)
        answers, params = _tuned_answers(problem, tunings), [each.params for each, _ in tunings]

    def in_order(name: str, untested: Any) -> Any:
        if answers.get(name) is None:
            return None
        result = np.full(problem.Y.shape, untested)
        result[np.concatenate([split.test for split in splits])] = answers[name]
        return result

    predicted, untested = in_order("chosen", False), (fold < 0)[:, None]
    if problem.strategy(recipe.strategy).single_label:
        predicted, untested = np.array(problem.labels)[predicted.argmax(axis=1)], fold < 0
    if untested.any():
        predicted = np.ma.array(predicted, mask=np.broadcast_to(untested, predicted.shape).copy())
    return OutOfFold(
        predicted=predicted,
        scores=in_order("scores", np.nan),
        probabilities=in_order("probabilities", np.nan),
        fold=fold,
        labels=problem.labels,
        margins=in_order("margins", np.nan),
        params=params,
    )


def _readings(strategy: Strategy, counts: LabelCounts) -> dict[str, Callable[[Tally], Array]]:
    return {
        "chosen": partial(strategy.choice, counts=counts),
        "scores": strategy.distinct_scores,
        "margins": partial(strategy.margins, counts=counts),
    }


def _fixed_answers(problem: Problem, recipe: Recipe, splits: list[Split]) -> dict[str, Any]:
    tested = tested_on(problem, recipe, splits)
    readings = _readings(tested[0].job.strategy, LabelCounts(None, recipe.min_labels))
    answers = {name: read_from(tested, reading) for name, reading in readings.items()}
    return {**answers, "probabilities": probabilities_of(tested)}


def _tuned_answers(problem: Problem, tunings: list[tuple[Tuning, Any]]) -> dict[str, Any]:
    parts = defaultdict(list)
    for tuning, test_rows in tunings:
        classifier, columns = classifier_of(tuning.model), _columns_of(tuning.model, problem)
        readings = _readings(classifier.strategy, classifier.counts())
        for features in feature_batches(tuning.model, test_rows):
            answers = dict(
                zip(readings, classifier.decode(features, *readings.values()), strict=True)
            )
            if classifier.functions.sigmoids is not None:
                answers["probabilities"] = classifier.probabilities(features)
            for name, matrix in answers.items():
                parts[name].append(matrix[:, columns])
    return {name: np.vstack(matrices) for name, matrices in parts.items()}
