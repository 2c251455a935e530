"""Defines the measures, in the order of the reports. docs/measures.md has the conventions."""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import partial
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from .._core.voting import top
from .._data.labels import is_single_label
from .._utils.arrays import Array
from .._utils.limits import Label, Labels
from .outcomes import Outcome, Truth

LEVEL = 0.05  # the chance below which a difference counts as more than luck

RATES = ("precision", "recall", "f1")
CLASS_MEASURES = ("accuracy", "balanced_accuracy", "majority_accuracy", "mcc")


def ratio(part: Any, whole: Any) -> Array:
    """Divide, and take 0 / 0 as 0."""
    return np.asarray(part / np.where(whole == 0, 1, whole))


class Measure(NamedTuple):
    function: Callable[..., Any]  # of an `Outcome` and any cut-off: a number, or one for each row
    needs: str  # "sets" of predicted labels, "rankings" by scores, or "probabilities"
    is_loss: bool

    @property
    def of_sets(self) -> bool:
        return self.needs == "sets"


MEASURES: dict[str, Measure] = {}


def measure_of(kind: str, *, is_loss: bool = False, name: str = "") -> Callable[[Any], Any]:
    """Register a measure that needs this kind of input. A name ending in `_at` takes a cut-off."""

    def register(function: Any) -> Any:
        MEASURES[name or function.__name__] = Measure(function, kind, is_loss)
        return function

    return register


def measure_named(name: Any) -> Measure | None:
    """Find a measure by its name, with any cut-off filled in."""
    if not isinstance(name, str) or name.endswith("_at"):
        return None
    with_cutoff = re.fullmatch(r"(.*_at)_([1-9][0-9]*)", name)
    if with_cutoff and with_cutoff[1] in MEASURES:
        general = MEASURES[with_cutoff[1]]
        return general._replace(function=partial(general.function, cutoff=int(with_cutoff[2])))
    return MEASURES.get(name)


def checked_measure(name: Any) -> Measure:
    if (measure := measure_named(name)) is not None:
        return measure
    if re.search(r"pr_?auc|au_?pr|average_precision|^m?ap$", str(name).lower()):
        raise ValueError(
            f"unknown metric {name!r}; the area under the precision-recall curve is "
            "macro_pr_auc, or micro_pr_auc for all labels together"
        )
    if "auc" in str(name).lower():
        raise ValueError(f"unknown metric {name!r}; the area under the ROC curve is macro_auc")
    raise ValueError(
        f"unknown metric {name!r}; use a measure of evaluate, "
        "such as micro_f1, macro_f1, hamming_loss, ranking_loss or accuracy"
    )


def check_suits(name: str, has_classes: bool, labels: int) -> None:
    """Refuse a measure that means nothing on this data, or something else than its name says."""
    if name in CLASS_MEASURES and not has_classes:
        raise ValueError(
            f"{name} is for single-label data; try subset_accuracy or example_accuracy"
        )
    if name == "average_precision" and labels <= (2 if has_classes else 1):
        raise ValueError(
            "average_precision is Mulan's measure, which ranks the labels within a row, and not "
            "scikit-learn's average_precision_score, which is macro_pr_auc here"
        )


def score_outcome(outcome: Outcome, name: str) -> float:
    """Compute a measure, or NaN if it is undefined."""
    measure = measure_named(name)
    assert measure is not None
    values = np.asarray(measure.function(outcome), dtype=np.float64)
    if not values.ndim:
        return float(values)
    counted = ~np.isnan(values) & (outcome.truth.row_weights > 0)
    weights = outcome.truth.row_weights[counted]
    return float(np.average(values[counted], weights=weights)) if len(weights) else np.nan


def report_of(outcome: Outcome, accuracy: bool) -> dict[str, Any]:
    """Compute every measure that is defined."""
    inputs = {
        "sets": outcome.predicted,
        "rankings": outcome.make_scores,
        "probabilities": outcome.probabilities,
    }
    has_answers = outcome.predicted is not None or outcome.make_scores is not None
    names = list(CLASS_MEASURES) if accuracy and has_answers else []
    for name, measure in MEASURES.items():
        if name in CLASS_MEASURES or inputs[measure.needs] is None:
            continue
        if name.endswith("_at"):
            names += [f"{name}_{cutoff}" for cutoff in outcome.conventions.k]
        else:
            names.append(name)
    values = {name: score_outcome(outcome, name) for name in names}
    return {name: value for name, value in values.items() if not np.isnan(value)}


@measure_of("sets", is_loss=True)
def hamming_loss(outcome: Outcome) -> Any:
    truth = outcome.truth
    cells = truth.count(truth.only_known(np.ones_like(truth.Y)), None)
    return truth.count(truth.Y != outcome.chosen, None) / cells if cells else np.nan


@measure_of("sets")
def subset_accuracy(outcome: Outcome) -> Any:
    return (outcome.truth.Y == outcome.chosen).all(axis=1)


def rate_of(outcome: Outcome, rate: str, axis: int | None) -> Array:
    return rate_from(label_counts(outcome, axis), rate, outcome.conventions.zero_division)


def label_counts(outcome: Outcome, axis: int | None) -> Array:
    """Count the right, the true and the predicted labels. These add up over parts of the rows."""
    truth, chosen = outcome.truth, outcome.chosen
    return np.array([truth.count(cells, axis) for cells in (truth.Y & chosen, truth.Y, chosen)])


def rate_from(counts: Array, rate: str, zero_division: int = 0) -> Array:
    hits, true, predicted = counts
    whole = {
        "precision": predicted,
        "recall": true,
        "f1": (true + predicted) / 2,
        "accuracy": true + predicted - hits,
    }[rate]
    return np.where(true + predicted == 0, zero_division, ratio(hits, whole))


def _macro(outcome: Outcome, rate: str) -> Any:
    """Average over the labels, without those that are known in no row."""
    truth, rates = outcome.truth, rate_of(outcome, rate, axis=0)
    if outcome.conventions.skips_absent:
        rates = rates[truth.count(truth.Y, 0) > 0]
    elif truth.known is not None:
        rates = rates[truth.known.any(axis=0)]
    return rates.mean() if len(rates) else np.nan


measure_of("sets", name="example_accuracy")(partial(rate_of, rate="accuracy", axis=1))
_AVERAGES: dict[str, Any] = {
    "example": partial(rate_of, axis=1),
    "micro": partial(rate_of, axis=None),
    "macro": _macro,
}
for _average, _rate in product(_AVERAGES, RATES):
    measure_of("sets", name=f"{_average}_{_rate}")(partial(_AVERAGES[_average], rate=_rate))


@measure_of("rankings")
def accuracy(outcome: Outcome) -> Any:
    """Compute the accuracy. Where one label is predicted in each row, that has settled any tie."""
    predicted = outcome.predicted
    if outcome.make_scores is None or (
        outcome.may_tie and predicted is not None and is_single_label(predicted)
    ):
        return (outcome.truth.Y == predicted).all(axis=1)
    return np.where(outcome.ranked.counts == 1, outcome.ranked.expected[:, 0], 0)


@measure_of("rankings")
def balanced_accuracy(outcome: Outcome) -> Any:
    """Compute the mean recall of the classes that occur."""
    Y, weights = outcome.truth.Y, outcome.truth.row_weights
    right, rows = (weights * accuracy(outcome)) @ Y, weights @ Y
    return np.mean(right[rows > 0] / rows[rows > 0]) if rows.any() else np.nan


@measure_of("rankings")
def majority_accuracy(outcome: Outcome) -> Any:
    Y = outcome.truth.Y
    return Y[:, (outcome.truth.row_weights @ Y).argmax()] & (Y.sum(axis=1) == 1)


@measure_of("rankings")
def mcc(outcome: Outcome) -> Any:
    return mcc_from(outcome.truth.row_weights @ np.hstack(class_cells(outcome)))


def class_cells(outcome: Outcome) -> list[Array]:
    """Mark the right, the true and the predicted class of each row."""
    Y, chosen = outcome.truth.Y, outcome.predicted
    if outcome.make_scores is not None and (chosen is None or not is_single_label(chosen)):
        chosen = top(outcome.scores, 1)
    return [Y & chosen, Y, chosen]


def mcc_from(counts: Array) -> Array:
    """Compute Matthews' coefficient from sums of `class_cells`, which stand side by side."""
    right, true, predicted = np.split(counts, 3, axis=-1)
    rows = true.sum(axis=-1)
    spreads = [rows**2 - (each**2).sum(axis=-1) for each in (true, predicted)]
    varies = np.minimum(*spreads) > 1e-12 * rows**2
    agreement = rows * right.sum(axis=-1) - (true * predicted).sum(axis=-1)
    return ratio(agreement * varies, np.sqrt(spreads[0] * spreads[1] * varies))


@measure_of("rankings", is_loss=True)
def ranking_loss(outcome: Outcome) -> Any:
    return ratio(error_set_size(outcome), outcome.ranked.counts * outcome.ranked.others)


@measure_of("rankings", is_loss=True)
def error_set_size(outcome: Outcome) -> Any:
    ranked = outcome.ranked
    return (ranked.ranks - ranked.hits).sum(axis=1, where=ranked.relevant, dtype=np.int64)


@measure_of("rankings", is_loss=True)
def is_error(outcome: Outcome) -> Any:
    return error_set_size(outcome) > 0


@measure_of("rankings", is_loss=True)
def one_error(outcome: Outcome) -> Any:
    return 1.0 - outcome.ranked.expected[:, 0]


@measure_of("rankings", is_loss=True)
def coverage(outcome: Outcome) -> Any:
    return np.where(outcome.ranked.relevant, outcome.ranked.ranks - 1, 0).max(axis=1)


@measure_of("rankings")
def average_precision(outcome: Outcome) -> Any:
    ranked = outcome.ranked
    precisions = (ranked.hits / ranked.ranks).sum(axis=1, where=ranked.relevant)
    return np.where(ranked.counts > 0, ratio(precisions, ranked.counts), np.nan)


def _roc_area(present: Array, absent: Array) -> float | None:
    if not absent[-1]:
        return None
    return float(np.diff(absent) @ (present[1:] + present[:-1]) / 2 / present[-1] / absent[-1])


def _precision_recall_area(present: Array, absent: Array) -> float:
    return float(np.diff(present) @ ratio(present, present + absent)[1:] / present[-1])


def _area(outcome: Outcome, columns: slice, area: Any) -> float | None:
    """Give `area` the weight of the present and of the absent cells above each cut, from 0."""
    truth, scores = outcome.truth, outcome.scores[:, columns]
    weights = np.broadcast_to(truth.row_weights[:, None], scores.shape)
    present = truth.Y[:, columns]
    absent = ~present if truth.known is None else ~present & truth.known[:, columns]
    if not weights[present].any():
        return None
    # Both curves turn only at a present cell, so a cut above and one below each will do.
    cuts, above = np.unique(scores[present]), []
    for cells in (present, absent):
        places = sum(np.searchsorted(cuts, scores[cells], side) for side in ("left", "right"))
        by_place = np.bincount(places, weights[cells], 2 * len(cuts) + 1)
        above.append(np.append(0, by_place[::-1].cumsum()))
    result: float | None = area(*above)
    return result


def _label_areas(outcome: Outcome, area: Any) -> list[float | None]:
    return [_area(outcome, slice(at, at + 1), area) for at in range(outcome.truth.Y.shape[1])]


def _mean_area(outcome: Outcome, area: Any, pools: bool) -> Any:
    """Average over the labels, or pool their cells. Two classes have one score: the rarer one's."""
    truth = outcome.truth
    if outcome.are_classes and truth.Y.shape[1] == 2:
        rare = outcome.rare_class
        areas = [_area(outcome, slice(rare, rare + 1), area)]
    else:
        areas = [_area(outcome, slice(None), area)] if pools else _label_areas(outcome, area)
    defined = [each for each in areas if each is not None]
    return np.mean(defined) if defined else np.nan


_AREAS = {"auc": _roc_area, "pr_auc": _precision_recall_area}
for _name, _average in product(_AREAS, ("micro", "macro")):
    _function = partial(_mean_area, area=_AREAS[_name], pools=_average == "micro")
    measure_of("rankings", name=f"{_average}_{_name}")(_function)


@measure_of("rankings")
def precision_at(outcome: Outcome, cutoff: int) -> Any:
    return outcome.ranked.expected[:, :cutoff].sum(axis=1) / cutoff


@measure_of("rankings")
def recall_at(outcome: Outcome, cutoff: int) -> Any:
    return ratio(cutoff * precision_at(outcome, cutoff), outcome.ranked.counts)


@measure_of("rankings")
def ndcg_at(outcome: Outcome, cutoff: int) -> Any:
    relevance = outcome.ranked.expected[:, :cutoff]
    gains = 1 / np.log2(np.arange(relevance.shape[1]) + 2)
    best = np.append(0, np.cumsum(gains))[np.minimum(outcome.ranked.counts, len(gains))]
    return ratio(relevance @ gains, best)


@measure_of("probabilities", is_loss=True)
def brier(outcome: Outcome) -> Any:
    """Compute Brier's score. As in scikit-learn, it sums over three or more classes."""
    squares = (outcome.truth.Y - np.asarray(outcome.probabilities)) ** 2
    if outcome.are_classes and squares.shape[1] > 2:
        return squares.sum(axis=1)
    return _mean_of_known(outcome.truth, squares)


@measure_of("probabilities", is_loss=True)
def log_loss(outcome: Outcome) -> Any:
    Y, tiny = outcome.truth.Y, np.finfo(float).eps
    probabilities = np.clip(np.asarray(outcome.probabilities), tiny, 1 - tiny)
    if outcome.are_classes:
        return -np.log(probabilities).sum(axis=1, where=Y)
    return _mean_of_known(outcome.truth, -np.log(np.where(Y, probabilities, 1 - probabilities)))


def _mean_of_known(truth: Truth, cells: Array) -> Any:
    known = truth.only_known(np.ones_like(truth.Y))
    total = truth.count(known, None)
    return truth.row_weights @ cells.sum(axis=1, where=known) / total if total else np.nan


def per_label_report(outcome: Outcome, labels: Labels) -> dict[Label, dict[str, Any]]:
    columns: dict[str, Any] = {"support": outcome.truth.count(outcome.truth.Y, 0).tolist()}
    if outcome.predicted is not None:
        columns |= {rate: rate_of(outcome, rate, 0).tolist() for rate in RATES}
    if outcome.make_scores is not None:
        columns |= {name: _label_areas(outcome, area) for name, area in _AREAS.items()}
    rows = zip(labels, *columns.values(), strict=True)
    return {label: dict(zip(columns, row, strict=True)) for label, *row in rows}
