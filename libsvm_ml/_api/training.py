"""Training in one call."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NoReturn

import numpy as np

from .._base import Options, warn
from .._data import Problem, as_problem
from .._model import Classifier
from .._training import trainer_for
from .model import Model


def train(
    X: Any,
    y: Any = None,
    *,
    strategy: str | None = None,
    kernel: str = "rbf",
    C: float = 1.0,
    gamma: float | str | None = None,
    degree: int = 3,
    coef0: float = 0.0,
    nu: float | None = None,
    tol: float = 1e-3,
    class_weight: Mapping[Any, float] | str | None = None,
    probability: bool = False,
    scale: str | None = None,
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
    """Train a multilabel or multiclass SVM. The defaults are LibSVM's.

    X: a `Dataset`, an array, a SciPy sparse matrix, a DataFrame, or a list of lists or dicts.
    y: class labels, collections of labels (integers or strings), or a 0/1 matrix.
    strategy: "pairwise", "calibrated", "binary-relevance", "one-vs-rest" or "tree". The default
        is pairwise if every row has exactly one label, and else calibrated.
    kernel: "linear", "poly", "rbf", "sigmoid" or "precomputed" (X is then the kernel matrix).
    gamma: by default 1 / features; "scale" also divides by the variance of X.
    nu: selects nu-SVC in place of C-SVC.
    class_weight: {label: factor on C}, where "virtual" names the virtual label; or "balanced".
    probability: fit the sigmoids that `predict_proba` needs, from folds drawn with `seed`.
    scale: "minmax", "maxabs", "standard", "steps" or "l2"; the model applies it when predicting.
    threshold: what a label's value must exceed to win its duel with the virtual label: a number,
        one for each label, or {label: number}.
    min_labels: the model predicts at least so many labels in a row, unless `predict` is told.
    sample_weight: for each row, how many times it counts.
    pair_C: other values of C, among which each subproblem chooses by cross-validation.
    n_jobs: cores to use; all by default. The model does not depend on it.
    memory_mb: the budget for kernel values, in training and prediction.
    progress: whether to show a bar; by default, in terminals and notebooks.
    """
    keywords = {
        name: value for name, value in locals().items() if name not in ("X", "y", "sample_weight")
    }
    options = Options.from_keywords({**keywords.pop("unknown"), **keywords})
    return Model(train_classifier(as_problem(X, y, sample_weight=sample_weight), options))


def train_classifier(problem: Problem, options: Options) -> Classifier:
    with trainer_for(problem, options, "training") as trainer:
        classifier = trainer.fit(options)
    if classifier.strategy.has_virtual and _predicts_nothing(classifier, problem):
        warn(
            "the model predicts no label for any of its training rows; C and gamma do not suit "
            "this data, and `tune` (libsvm-ml tune) will find values that do"
        )
    return classifier


def _predicts_nothing(classifier: Classifier, problem: Problem) -> bool:
    # A few rows settle it for all but the models in question.
    likely = np.argsort(-problem.Y.sum(axis=1), kind="stable")[:16]
    return not any(
        classifier.choice(X, classifier.counts()).any() for X in (problem.X[likely], problem.X)
    )
