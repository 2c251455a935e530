"""Training in one call."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NoReturn

import numpy as np

from .classifier import Classifier
from .data import Dataset, training_data
from .fitting import fitter_for
from .limits import warn
from .model import Model
from .params import Options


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
    pair_C: Sequence[float] | None = None,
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
    scale: "minmax", "maxabs" or "standard"; the model applies it when predicting.
    threshold: what a label's value against the virtual label must exceed; one or one a label.
    pair_C: other values of C, among which each subproblem chooses by cross-validation.
    n_jobs: cores to use; all by default. The model does not depend on it.
    memory_mb: the budget for kernel values, in training and prediction.
    progress: whether to show a bar; by default, in terminals and notebooks.
    """
    keywords = {name: value for name, value in locals().items() if name not in ("X", "y")}
    options = Options.from_keywords({**keywords.pop("unknown"), **keywords})
    return Model(train_classifier(training_data(X, y), options))


def train_classifier(data: Dataset, options: Options) -> Classifier:
    with fitter_for(data, options, "training") as fitter:
        classifier = fitter.fit(options)
    if _predicts_nothing(classifier, data):
        warn(
            "the model predicts no label for any of its training rows; C and gamma do not suit "
            "this data, and `tune` (libsvm-ml tune) will find values that do"
        )
    return classifier


def _predicts_nothing(classifier: Classifier, data: Dataset) -> bool:
    label_set = classifier.plan.label_set
    if label_set is None:
        return False
    # A few rows settle it for all but the models in question.
    likely = np.argsort(-data.Y.sum(axis=1), kind="stable")[:16]
    return not any(classifier.decode(X, label_set)[0].any() for X in (data.X[likely], data.X))
