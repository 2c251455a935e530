"""Measures a model on test data, or anybody's predictions."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from .._core.classifier import Classifier, Evaluated
from .._core.options import LabelCounts
from .._core.voting import Tally
from .._data.dataset import origin_of
from .._data.labels import is_single_label, known_part, rearranged
from .._data.problem import check_lengths, labels_of
from .._data.row_values import as_weights, by_index
from .._tuning.measures import per_label_report, report_of, score_outcome
from .._tuning.outcomes import CUTOFFS, Conventions, Outcome, Truth
from .._utils.arrays import Array, Matrix
from .._utils.limits import Labels
from .alignment import aligned_outcome
from .model import Model, classifier_of, feature_batches

_CURVE_POINTS = 200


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
    """Measure a model on test data. A model that only ranks gets only the measures of rankings.

    k: the cut-offs for `precision_at_k`, `recall_at_k` and `ndcg_at_k`.
    zero_division: a rate's value where truth and prediction are both empty; Mulan's is 1.
    per_label: add "per_label", with each label's support, precision, recall, F1, AUC and PR-AUC.
    top_k, min_labels: as in `Model.predict`.
    sample_weight: for each row, how many times it counts.
    """
    classifier, conventions = classifier_of(model), Conventions(k, zero_division)
    counts = classifier.counts(top_k, min_labels)
    truth, labels = weighted_truth(classifier, X, y, sample_weight)
    outcome = outcome_on(model, X, truth, counts, conventions)
    return model_report(classifier, outcome, labels if per_label else None)


def model_report(
    classifier: Classifier, outcome: Outcome, each_of: Labels | None
) -> dict[str, Any]:
    truth = outcome.truth
    has_classes = classifier.strategy.single_label or is_single_label(truth.Y, truth.known)
    return _report(outcome, has_classes, each_of)


def outcome_on(
    model: Model, X: Any, truth: Truth, counts: LabelCounts, conventions: Conventions
) -> Outcome:
    """Predict the rows. Labels that the model never saw are never predicted, and rank last."""
    classifier = classifier_of(model)
    strategy = classifier.strategy
    has_probabilities = classifier.functions.sigmoids is not None and not strategy.only_ranks

    def read(rows: Evaluated) -> list[Array]:
        answers = [strategy.choice(rows.tally, counts), strategy.margins(rows.tally, counts)]
        return [*answers, rows.probabilities] if has_probabilities else answers

    size = classifier.probability_size() if has_probabilities else 0
    parts = [classifier.in_one_pass(each, read, size) for each in feature_batches(model, X)]
    predicted, margins, *probabilities = map(np.concatenate, zip(*parts, strict=True))
    check_lengths(margins, truth.Y)
    unseen = ((0, 0), (0, truth.Y.shape[1] - strategy.labels))
    return Outcome(
        truth,
        None if strategy.only_ranks and counts.top_k is None else np.pad(predicted, unseen),
        lambda: np.pad(margins, unseen, constant_values=-np.inf),
        conventions,
        probabilities=np.pad(probabilities[0], unseen) if probabilities else None,
        are_classes=truth.has_classes,
    )


def _report(outcome: Outcome, has_classes: bool, each_of: Labels | None) -> dict[str, Any]:
    report = report_of(outcome, has_classes)
    if each_of is not None:
        report["per_label"] = per_label_report(outcome, each_of)
    return report


def measure(
    truth: Any,
    predicted: Any = None,
    scores: Any = None,
    *,
    probabilities: Any = None,
    labels: Any = None,
    k: int | Sequence[int] = CUTOFFS,
    zero_division: int = 0,
    per_label: bool = False,
) -> dict[str, Any]:
    """Measure anybody's predicted labels, scores or probabilities, as `evaluate` does for a model.

    truth, predicted: in any form that `train` takes for y; `truth` may be a `Dataset`.
    scores: rows x labels, larger for better. Tied labels all take the worst of their ranks, as in
        scikit-learn; measures at a cut-off average over the orders of a tie, as its nDCG does.
    probabilities: rows x labels, for `brier` and `log_loss`.
    labels: the label of each column of those matrices, such as a model's `labels`.
    Columns with names are matched by name, and the others by position.
    """
    if predicted is None and scores is None and probabilities is None:
        raise ValueError("give predicted labels, scores or probabilities")
    given = {"predicted": predicted, "scores": scores, "probabilities": probabilities}
    outcome, labels = aligned_outcome(truth, given, labels, Conventions(k, zero_division))
    has_classes = is_single_label(outcome.truth.Y, outcome.truth.known)
    return _report(outcome, has_classes, labels if per_label else None)


def weighted_truth(
    classifier: Classifier, X: Any, y: Any, sample_weight: Any
) -> tuple[Truth, Labels]:
    truth, labels = truth_for(classifier, *labels_of(X, y))
    weights = as_weights(by_index(sample_weight, X), origin_of(X), len(truth))
    return replace(truth, weights=weights), labels


def truth_for(classifier: Classifier, Y: Array, labels: Labels | None) -> tuple[Truth, Labels]:
    """Put Y into the model's columns, followed by columns for the labels that it never saw."""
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
    """Pair the true labels with labels that were predicted already."""
    truth = truth_for(classifier, Y, labels)[0]
    check_lengths(chosen, truth.Y)
    return Outcome(truth, np.pad(chosen, ((0, 0), (0, truth.Y.shape[1] - chosen.shape[1]))), None)


def precision_recall_curve(
    classifier: Classifier, batches: Iterable[Matrix], truth: Truth, counts: LabelCounts
) -> Array:
    """List points of recall and precision as the threshold, or a cut on the scores, moves."""
    strategy = classifier.strategy
    readings = (lambda t: t.lead), (lambda t: t.values), (lambda t: strategy.margins(t, counts))
    parts = [classifier.decode(features, *readings) for features in batches]
    lead, own_values, margins = map(np.vstack, zip(*parts, strict=True))
    tally = Tally(lead, own_values)
    values = tally.values if strategy.has_virtual else margins
    if strategy.has_two_classes:
        values, truth = values[:, [classifier.rare]], truth.of_label(classifier.rare % 2)
    finite = np.append(values[np.isfinite(values)], 0)
    # Few cells are positive, so the highest values need the finest steps.
    cuts, points = np.quantile(finite, 1 - np.linspace(0, 1, _CURVE_POINTS) ** 3), []
    for cut in cuts:
        chosen = (
            strategy.choice(tally.lowered(cut), counts) if strategy.has_virtual else values > cut
        )
        outcome = Outcome(
            truth, np.pad(chosen, ((0, 0), (0, truth.Y.shape[1] - chosen.shape[1]))), None
        )
        if chosen.any():
            points.append(
                (score_outcome(outcome, "micro_recall"), score_outcome(outcome, "micro_precision"))
            )
    return np.array(points).reshape(-1, 2)
