"""Tells whether one method's lead over another is more than luck."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from .._data.dataset import origin_of
from .._data.labels import is_single_label
from .._data.problem import Recipe
from .._data.row_values import as_groups, by_index
from .._tuning.measures import CLASS_MEASURES, Conventions, Outcome, measure_named, score_outcome
from .._utils.arrays import Array
from .._utils.limits import Labels
from .alignment import aligned_outcome
from .cross_validation import OutOfFold

_RESAMPLES = 600


def compare(
    truth: Any,
    predicted: Mapping[Any, Any],
    *,
    metric: str | None = None,
    groups: Any = None,
    seed: int = 0,
) -> dict[Any, dict[str, Any]]:
    """Score several methods on the same rows, with a paired bootstrap.

    Each name gets its `score` and a 95% `interval`. Each after the first also gets its
    `difference` from the first, a `difference_interval`, and the two-sided `p`.

    truth: labels in any form that `train` takes, or a `Dataset`.
    predicted: {name: predicted labels, or a result of `cross_predict`}. For a measure of rankings
        or of probabilities, a plain matrix holds scores or probabilities.
    metric: any measure of `evaluate`; by default accuracy for classes, and else micro_f1.
    groups: each row's group, such as its patient. The bootstrap then draws whole groups.
    """
    from scipy import stats  # slow to import

    if not isinstance(predicted, Mapping) or not predicted:
        raise ValueError("predicted must map the name of each method to its predictions")
    if metric is not None and measure_named(metric) is None:
        raise ValueError(f"unknown metric {metric!r}; use a measure of evaluate, such as micro_f1")
    outcomes = _outcomes(truth, predicted, metric)
    actual = outcomes[0].truth
    has_classes = is_single_label(actual.Y, actual.known)
    metric = metric or ("accuracy" if has_classes else "micro_f1")
    if metric in CLASS_MEASURES and not has_classes:
        raise ValueError(f"{metric} is for single-label data; try subset_accuracy")
    unit_of_row = as_groups(by_index(groups, truth), origin_of(truth), len(actual))
    if unit_of_row is None:
        unit_of_row = np.arange(len(actual))
    units = int(unit_of_row.max()) + 1
    if units < 2:
        raise ValueError("a comparison needs at least two rows or groups")

    scorers = [_scorer(outcome, metric) for outcome in outcomes]
    scores = np.array([scorer(actual.row_weights) for scorer in scorers])
    if np.isnan(scores).any():
        raise ValueError(f"{metric} is undefined on this data")
    rng, draws = np.random.default_rng(Recipe(seed=seed).seed), []
    for _ in range(_RESAMPLES):
        times_drawn = np.bincount(rng.integers(units, size=units), minlength=units)
        weights = actual.row_weights * times_drawn[unit_of_row]
        draws.append([scorer(weights) for scorer in scorers])
    drawn = np.transpose(draws)

    # With few groups the bootstrap is too sure of itself, which Student's t makes up for.
    student, report = stats.t(units - 1), {}
    for at, name in enumerate(predicted):
        interval = tuple(np.nanquantile(drawn[at], [0.025, 0.975]).tolist())
        report[name] = {"score": float(scores[at]), "interval": interval}
        if at > 0:
            difference = float(scores[at] - scores[0])
            error = float(np.nanstd(drawn[at] - drawn[0]) * (units / (units - 1)) ** 0.5)
            reach = float(student.ppf(0.975)) * error
            report[name] |= {
                "difference": difference,
                "difference_interval": (difference - reach, difference + reach),
                "p": float(2 * student.sf(abs(difference) / max(error, 1e-12))),
            }
    return report


def _outcomes(truth: Any, predicted: Mapping[Any, Any], metric: str | None) -> list[Outcome]:
    measure = measure_named(metric)
    needs = "sets" if measure is None or metric in CLASS_MEASURES else measure.needs
    key = {"sets": "predicted", "rankings": "scores", "probabilities": "probabilities"}[needs]
    true_labels = aligned_outcome(truth, {}, None, Conventions())[1]
    outcomes = []
    for name, answers in predicted.items():
        columns = None
        if isinstance(answers, OutOfFold):
            columns = answers.labels
            scores = answers.scores if answers.margins is None else answers.margins
            answers = scores if key == "scores" else getattr(answers, key)
        try:
            if answers is None:
                raise ValueError(f"it has no {key}")
            outcome, labels = aligned_outcome(truth, {key: answers}, columns, Conventions())
            _check_labels(outcome, labels, true_labels, columns)
        except ValueError as error:
            raise ValueError(f"the method {name!r}: {error}") from None
        outcomes.append(outcome)
    return outcomes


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


def _scorer(outcome: Outcome, metric: str) -> Callable[[Array], float]:
    """Make a function that gives the score where the rows have these weights."""
    measure = measure_named(metric)
    assert measure is not None
    by_row = np.asarray(measure.function(outcome), dtype=float)
    if by_row.ndim:  # a mean over the rows needs their values only once
        counted = ~np.isnan(by_row)

        def mean(weights: Array) -> float:
            total = weights[counted].sum()
            return float(weights[counted] @ by_row[counted] / total) if total else np.nan

        return mean
    return lambda weights: score_outcome(
        replace(outcome, truth=replace(outcome.truth, weights=weights)), metric
    )
