"""Measures of a model on test data, and of options by cross-validation."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from .._base import Array, LabelCounts, Options
from .._data import (
    Labels,
    as_problem,
    check_lengths,
    is_single_label,
    known_part,
    labels_of,
    rearranged,
)
from .._model import Classifier
from .._selection import CUTOFFS, Conventions, Outcome, Truth, cross_validated, per_label_report
from .model import Model, classifier_of


def evaluate(
    model: Model,
    X: Any,
    y: Any = None,
    *,
    k: int | Sequence[int] = CUTOFFS,
    zero_division: int = 0,
    per_label: bool = False,
    top_k: int | None = None,
    min_labels: int = 0,
) -> dict[str, Any]:
    """Mulan's measures by name. A ranking-only model gets ranking measures only.

    k: the cut-offs for `precision_at_k` and `ndcg_at_k`.
    zero_division: a rate's value where truth and prediction are both empty; Mulan's is 1.
    per_label: add "per_label", with each label's support, precision, recall, F1 and AUC.
    top_k, min_labels: as in `Model.predict`.
    """
    classifier, conventions = classifier_of(model), Conventions(k, zero_division)
    strategy = classifier.strategy
    choice = partial(strategy.choice, counts=LabelCounts(top_k, min_labels))
    truth, labels = truth_for(classifier, *labels_of(X, y))
    predicted, scores = classifier.decode(X, choice, strategy.distinct_scores)
    check_lengths(scores, truth.Y)

    # Labels that the model never saw are never predicted, and rank last.
    unseen = ((0, 0), (0, len(labels) - strategy.labels))
    outcome = Outcome(
        truth,
        None if strategy.only_ranks and top_k is None else np.pad(predicted, unseen),
        lambda: np.pad(scores, unseen, constant_values=-np.inf),
        conventions,
    )
    report = outcome.report(strategy.single_label or is_single_label(truth.Y, truth.known))
    return report | ({"per_label": per_label_report(outcome, labels)} if per_label else {})


def cross_validate(
    X: Any,
    y: Any = None,
    *,
    folds: Any = 5,
    seed: int = 0,
    k: int | Sequence[int] = CUTOFFS,
    zero_division: int = 0,
    **options: Any,
) -> dict[str, float]:
    """Each measure's mean over the folds, and its standard deviation as `<measure>_std`.

    `folds` is a number of iteratively stratified folds, or names each row's fold. Scaling and
    missing values are fitted inside each fold. Other options are those of `train`.
    """
    checked = Options.from_keywords({**options, "seed": seed})
    return cross_validated(as_problem(X, y), checked, folds, Conventions(k, zero_division))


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
    return Truth(*known_part(Y)), labels


def chosen_outcome(
    classifier: Classifier, chosen: Array, Y: Array, labels: Labels | None
) -> Outcome:
    """Of labels that were predicted already."""
    truth = truth_for(classifier, Y, labels)[0]
    check_lengths(chosen, truth.Y)
    return Outcome(truth, np.pad(chosen, ((0, 0), (0, truth.Y.shape[1] - chosen.shape[1]))), None)
