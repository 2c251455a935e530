"""Trains in one call, with given options or with those that a search finds."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NoReturn

import numpy as np

from .._compat import reduced
from .._core.classifier import Classifier
from .._core.fit import fit
from .._core.job import TrainingSet
from .._data.problem import Problem, Recipe, as_problem
from .._tuning.goal import Goal
from .._tuning.search import search
from .._utils.checks import warn
from .model import Model, model_of, with_asked
from .params import asked_for, params_of


def train(
    X: Any,
    y: Any = None,
    *,
    strategy: str | None = None,
    kernel: str = "rbf",
    loss: str = "hinge",
    C: float = 1.0,
    gamma: float | str | None = "scale",
    degree: int = 3,
    coef0: float = 0.0,
    nu: float | None = None,
    tol: float = 1e-3,
    class_weight: Mapping[Any, float] | str | None = None,
    probability: bool = False,
    scale: str | None = "auto",
    column_weights: Mapping[Any, float] | None = None,
    threshold: float | Sequence[float] = 0.0,
    min_labels: int = 0,
    pair_C: Sequence[float] | None = None,
    sample_weight: Any = None,
    seed: int = 0,
    n_jobs: int | None = None,
    memory_mb: float | None = None,
    progress: bool | None = None,
    **unknown: NoReturn,
) -> Model:
    """Train a multilabel or multiclass SVM.

    X: a `Dataset`, an array, a SciPy sparse matrix, a DataFrame, or a list of rows or texts.
    y: class labels, collections of labels (integers or strings), or a 0/1 matrix.
    strategy: "pairwise", "calibrated", "binary-relevance", "one-vs-rest" or "tree". The default
        is pairwise if every row has exactly one label, and else calibrated.
    kernel: "linear", "poly", "rbf", "sigmoid" or "precomputed" (X is then the kernel matrix).
    loss: "hinge", which is LibSVM's own, or "squared_hinge", which ranks rare labels better.
    gamma: a number; "auto", which is 1 / features; or "scale", which also divides by X's variance.
    nu: selects nu-SVC in place of C-SVC.
    class_weight: {label: factor on C}, where "virtual" names the virtual label; or "balanced".
    probability: fit the sigmoids that `predict_proba` needs, from folds drawn with `seed`.
    scale: "minmax", "maxabs", "standard", "robust", "steps", "ramps", "blend", "l2" or None; the
        model applies it when predicting. "auto" is robust for a table, unless gamma is a number.
    column_weights: {column's name, or position: factor on its features after scaling}.
    threshold: what a label's value must exceed to win its duel with the virtual label: a number,
        one for each label, or {label: number}. With two classes, a number is the rarer one's.
    min_labels: the model predicts at least so many labels in a row, unless `predict` is told.
    sample_weight: for each row, how many times it counts.
    pair_C: other values of C, among which each subproblem chooses by cross-validation.
    n_jobs: cores to use; all by default.
    memory_mb: the budget for kernel values, in training and prediction.
    progress: whether to show a bar; by default, in terminals and notebooks.
    """
    keywords = {
        name: value for name, value in locals().items() if name not in ("X", "y", "sample_weight")
    }
    options = Recipe.from_keywords({**keywords.pop("unknown"), **keywords})
    return train_problem(as_problem(X, y, sample_weight=sample_weight), options)


def train_problem(problem: Problem, options: Recipe, metric: str | None = None) -> Model:
    """Train, and warn of a useless model. `metric` is what `tune` aimed at, if it chose."""
    data = problem.training_set(options)
    classifier = fit(data, options)
    if metric is not None:
        _warn_if_constant(classifier, data, metric)
    elif classifier.strategy.has_virtual and _predicts_nothing(classifier, data):
        warn(
            "the model predicts no label for any of its training rows; C and gamma do not suit "
            "this data, and `tune` (libsvm-ml tune) will find values that do"
        )
    return model_of(
        classifier, problem.encoded(options)[0], params_of(problem, options, classifier)
    )


def _predicts_nothing(classifier: Classifier, data: TrainingSet) -> bool:
    # A few rows settle it for all but the models in question.
    likely = np.argsort(-data.signs.sum(axis=0), kind="stable")[:16]
    parts = data.X[likely], data.X
    return not any(classifier.choice(rows, classifier.counts()).any() for rows in parts)


def _warn_if_constant(classifier: Classifier, data: TrainingSet, metric: str) -> None:
    """Judge by some rows of each label. Nearly always the first few of them settle it."""
    if classifier.strategy.only_ranks or (data.signs == data.signs[:, :1]).all():
        return
    for count in (4, 500):
        rows = np.unique(np.argsort(-data.signs, axis=1, kind="stable")[:20, :count])
        rows = np.union1d(rows, np.linspace(0, len(data) - 1, count).astype(int))
        chosen = classifier.choice(data.X[rows], classifier.counts())
        if (chosen != chosen[0]).any():
            return
    others = ["balanced_accuracy", "macro_f1"] if data.single_label else ["macro_f1", "micro_f1"]
    other = others[1] if metric == others[0] else others[0]
    warn(
        f"the model gives all rows the same answer, since nothing else did better at {metric}; "
        f"for a rare class or a weak signal, try metric={other!r} (--metric {other}), or "
        "macro_auc to rank the rows"
    )


@dataclass(frozen=True, eq=False)
class Tuning:
    """Holds what `tune` returns. `train(X, y, **params)` gives `model` again.

    Where `groups` shaped inner folds, it takes `tune(X, y, groups=groups, **params)`.
    """

    model: Model
    params: dict[str, Any]
    table: list[dict[str, Any]]  # strategy, scale, gamma, C, threshold, score and more of each try
    metric: str
    score: float  # cross-validated; optimistic, since the same folds chose the options

    def __reduce__(self) -> tuple[Any, ...]:
        return reduced("Tuning", **vars(self))

    def __repr__(self) -> str:
        return f"<Tuning: {self.metric} {self.score:.4f} with {self.params}>"


def tune(
    X: Any,
    y: Any = None,
    *,
    metric: str | None = None,
    folds: Any = None,
    groups: Any = None,
    sample_weight: Any = None,
    seed: int = 0,
    min_precision: float | None = None,
    zero_division: int = 0,
    shuffle: bool | None = None,
    thorough: bool | None = None,
    per_pair: bool = False,
    C: float | Sequence[float] | None = None,
    gamma: float | str | Sequence[float] | None = None,
    scale: str | None = "auto",
    **options: Any,
) -> Tuning:
    """Learn a kernel, choose it and its thresholds by cross-validation, and train on all rows.

    metric: any measure of `evaluate`. By default micro_f1; for classes accuracy, or macro_f1
        if one has nine rows in ten; for a ranking-only model, average_precision.
    folds, groups, shuffle: as in `cross_validate`; by default 3 folds, and more below 500 rows.
    min_precision: the least micro-precision on new rows; with two classes, the rarer one's.
    zero_division: as in `evaluate`.
    thorough: True tries more scalings, each with `column_weights`. False learns no weights.
    per_pair: let each subproblem choose its own C around the best one.
    C, gamma: the values to try. By default both are learned.
    scale: "auto" chooses among the scalings that suit the features.
    Other options are those of `train`, and `kernel`, `nu`, `degree` and `class_weight` may be
    lists to choose from. The loss is the squared hinge, unless `loss`, `nu`, `C` or a sigmoid
    kernel is given. Giving `threshold` keeps it fixed. Unless `strategy` is given,
    binary-relevance replaces calibrated where it scores clearly better, or labels are many.
    """
    keywords = {
        name: value
        for name, value in locals().items()
        if name not in ("X", "y", "groups", "sample_weight")
    }
    keywords = keywords.pop("options") | keywords
    problem = as_problem(X, y, sample_weight=sample_weight, groups=groups)
    goal = Goal.from_keywords(keywords)
    return tune_problem(problem, Recipe.from_keywords(goal.fixed), goal)


def tune_problem(
    problem: Problem,
    options: Recipe,
    goal: Goal,
    announce_choice: Callable[[dict[str, Any]], None] = lambda params: None,
) -> Tuning:
    params, table, metric, score = search_options(problem, options, goal)
    announce_choice(params)
    model = train_problem(problem, replace(options, **params), metric)
    return Tuning(with_asked(model, asked_for(goal, model.params)), params, table, metric, score)


def search_options(
    problem: Problem, options: Recipe, goal: Goal
) -> tuple[dict[str, Any], list[dict[str, Any]], str, float]:
    """Run the search, and give all fields of a `Tuning` except its model."""
    strategy = problem.strategy(options.strategy)
    goal = goal.resolved_for(strategy, problem)
    if options.probability:
        strategy.probable_from()
    best, trials = search(problem, options, goal)
    if (best.precision or 0) < (goal.min_precision or 0):
        raise ValueError(
            f"no candidate assures a precision of {goal.min_precision:g} on new rows; "
            f"the best in reach is {math.floor(1000 * (best.precision or 0)) / 1000:.3f}"
        )
    # Each trial is shown by what sets it apart from the given options, and so is the choice.
    varied = [
        name
        for name, given in vars(options).items()
        if name not in ("C", "gamma", "tol", "probability")
        and (name in goal.candidates or any(getattr(t.options, name) != given for t in trials))
    ]
    is_shown = {
        "C": best.options.nu is None,
        "gamma": best.options.gamma is not None,
        "threshold": strategy.has_threshold,
        "min_labels": strategy.has_virtual,
        "tol": best.options.tol != options.tol,
    }
    names = ["strategy", "scale", *filter(is_shown.get, is_shown), *varied]
    params = goal.fixed | {name: getattr(best.options, name) for name in names}
    return params, [trial.row(varied) for trial in trials], goal.metric, best.score


def is_chosen(row: dict[str, Any], result: Tuning) -> bool:
    return all(row[name] == result.params[name] for name in result.params.keys() & row.keys())
