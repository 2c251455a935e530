"""Measures of a model on test data, and of options by cross-validation."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from .arrays import Array
from .classifier import Classifier
from .data import Dataset, check_lengths, labels_of, training_data
from .decomposition import Plan
from .fitting import fitter_for
from .folds import assign_folds, fits_in
from .labels import Labels, is_single_label, rearranged
from .metrics import CUTOFFS, Measures
from .model import Model, not_a_model
from .params import Options, check_choice, check_integer, check_label_counts
from .voting import Tally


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
    if not isinstance(model, Model):
        raise not_a_model(model)
    cutoffs = _cutoffs(k, zero_division)
    check_label_counts(top_k, min_labels)
    classifier, plan = model._classifier, model._classifier.plan
    truth, labels = truth_for(classifier, *labels_of(X, y))
    choice = partial(plan.label_choice, top_k=top_k, min_labels=min_labels)
    predicted, scores = classifier.decode(X, choice, plan.distinct_scores)
    check_lengths(scores, truth)

    # Labels that the model never saw are never predicted, and rank last.
    unseen = ((0, 0), (0, len(labels) - plan.labels))
    has_sets = plan.has_virtual or classifier.single_label or top_k is not None
    measures = Measures(
        truth,
        np.pad(predicted, unseen) if has_sets else None,
        lambda: np.pad(scores, unseen, constant_values=-np.inf),
        zero_division,
    )
    report: dict[str, Any] = measures.all(
        cutoffs, classifier.single_label or is_single_label(truth)
    )
    if per_label:
        report["per_label"] = dict(zip(labels, measures.per_label(), strict=True))
    return report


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
    return cross_validated(training_data(X, y), checked, folds, k, zero_division)


def cross_validated(
    data: Dataset, options: Options, folds: Any, k: Any = CUTOFFS, zero_division: int = 0
) -> dict[str, float]:
    cutoffs = _cutoffs(k, zero_division)
    fold_of = assign_folds(data.Y, folds, options.seed)
    reports = [
        measures.all(cutoffs, data._single_label)
        for measures in fold_measures(data, options, fold_of, zero_division)
    ]
    summary = {}
    for name in dict.fromkeys(name for report in reports for name in report):
        values = [report[name] for report in reports if name in report]
        summary[name] = float(np.mean(values))
        summary[f"{name}_std"] = float(np.std(values, ddof=int(len(values) > 1)))
    return summary


def fold_measures(
    data: Dataset, options: Options, fold_of: Array, zero_division: int = 0
) -> list[Measures]:
    with fitter_for(data, options, "cross-validating") as fitter:
        fitter.progress.expect(fits_in([fold_of]))
        results = fitter.held_out(options, [fold_of], [options.C])
    return [
        measures_of(data.Y[job.held_out][:, job.order], job.plan, tally, zero_division, data)
        for job, (tally,) in results
    ]


def measures_of(
    truth: Array, plan: Plan, tally: Tally, zero_division: int, data: Dataset
) -> Measures:
    predicted = plan.label_choice(tally) if plan.has_virtual or data._single_label else None
    scores: Callable[[], Array] = partial(plan.distinct_scores, tally)
    return Measures(truth, predicted, scores, zero_division)


def truth_for(classifier: Classifier, Y: Array, labels: Labels | None) -> tuple[Array, Labels]:
    """Y in the model's columns, followed by columns for labels that it never saw."""
    known = classifier.labels
    if labels is None:
        if Y.shape[1] != len(known):
            raise ValueError(f"y has {Y.shape[1]} columns, but the model has {len(known)} labels")
        if classifier.plan.is_chain or (isinstance(known[0], int) and list(known) != sorted(known)):
            raise ValueError(
                "this model orders its labels in its own way, so the columns of y are ambiguous; "
                "pass a Dataset, or each row's labels"
            )
        return Y, known
    if labels and type(labels[0]) is not type(known[0]):
        raise ValueError(
            f"the data has labels like {labels[0]!r}, but the model's are like {known[0]!r}"
        )
    return rearranged(Y, labels, known)


def _cutoffs(k: Any, zero_division: int) -> list[int]:
    check_choice("zero_division", zero_division, (0, 1))
    return [check_integer("k", cutoff, 1) for cutoff in (k if np.ndim(k) else [k])]
