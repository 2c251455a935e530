"""Defines the measures, in the order of the reports. docs/measures.md has the conventions."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from .._core.voting import ranking
from .._data.labels import is_single_label
from .._data.problem import Problem
from .._utils.arrays import Array
from .._utils.checks import check_choice, check_integer
from .._utils.limits import Label, Labels

CUTOFFS = (1, 3, 5)
LEVEL = 0.05  # the chance below which a difference counts as more than luck

RATES = ("precision", "recall", "f1")
CLASS_MEASURES = ("accuracy", "balanced_accuracy", "majority_accuracy")  # of single-label data


@dataclass(frozen=True)
class Conventions:
    k: Any = CUTOFFS
    zero_division: int = 0
    skips_absent: bool = False  # a macro average leaves out the labels that no row has

    def __post_init__(self) -> None:
        check_choice("zero_division", self.zero_division, (0, 1))
        given = self.k if np.ndim(self.k) else [self.k]
        object.__setattr__(self, "k", [check_integer("k", cutoff, 1) for cutoff in given])


@dataclass(frozen=True, eq=False)
class Truth:
    """Holds the true labels of some rows."""

    Y: Array  # False where unknown
    known: Array | None = None
    weights: Array | None = None

    @classmethod
    def of(cls, problem: Problem) -> Truth:
        return cls(problem.Y, problem.known, problem.weights)

    def __len__(self) -> int:
        return len(self.Y)

    def __getitem__(self, rows: Any) -> Truth:
        return Truth(
            self.Y[rows], *(None if a is None else a[rows] for a in (self.known, self.weights))
        )

    def of_label(self, at: int) -> Truth:
        return Truth(
            self.Y[:, [at]], None if self.known is None else self.known[:, [at]], self.weights
        )

    @cached_property
    def row_weights(self) -> Array:
        """Give each row's weight, which is 0 for a row without a known label."""
        weights = np.ones(len(self)) if self.weights is None else self.weights
        return weights if self.known is None else np.where(self.known.any(axis=1), weights, 0)

    @property
    def has_classes(self) -> bool:
        return self.Y.shape[1] > 1 and is_single_label(self.Y, self.known)

    def only_known(self, cells: Array) -> Array:
        return cells if self.known is None else cells & self.known

    def count(self, cells: Array, axis: int | None) -> Any:
        """Count marks within each row, or else over the rows by their weights."""
        if self.weights is None or axis == 1:
            return np.count_nonzero(cells, axis=axis)
        counts = self.weights @ cells
        return counts if axis == 0 else counts.sum()


@dataclass(frozen=True, eq=False)
class Outcome:
    """Holds the truth, the predicted labels and the scores, as matrices of rows by labels."""

    truth: Truth
    predicted: Any  # None from a model that only ranks
    make_scores: Callable[[], Array] | None
    conventions: Conventions = Conventions()
    may_tie: bool = False  # otherwise equal scores rank in the order of their columns
    probabilities: Array | None = None
    are_classes: bool = False  # each row of all the data has one label, and not only these rows

    @cached_property
    def scores(self) -> Array:
        assert self.make_scores is not None
        return self.make_scores()

    def __getitem__(self, rows: Array) -> Outcome:
        return replace(
            self,
            truth=self.truth[rows],
            predicted=None if self.predicted is None else self.predicted[rows],
            make_scores=self.make_scores and (lambda: self.scores[rows]),
            probabilities=None if self.probabilities is None else self.probabilities[rows],
        )

    @cached_property
    def chosen(self) -> Array:
        return self.truth.only_known(self.predicted)

    @cached_property
    def ranked(self) -> Ranked:
        return Ranked(self.truth.Y, self.scores, self.truth.known, self.may_tie)


def joined_outcomes(outcomes: list[Outcome], conventions: Conventions) -> Outcome:
    """Join the outcomes of different rows."""

    def joined(parts: list[Any]) -> Any:
        return None if any(part is None for part in parts) else np.concatenate(parts)

    truths = [(each.truth.Y, each.truth.known, each.truth.weights) for each in outcomes]
    return replace(
        outcomes[0],
        truth=Truth(*(joined(list(parts)) for parts in zip(*truths, strict=True))),
        predicted=joined([each.predicted for each in outcomes]),
        make_scores=lambda: joined([each.scores for each in outcomes]),
        conventions=conventions,
        probabilities=joined([each.probabilities for each in outcomes]),
    )


def ratio(part: Any, whole: Any) -> Array:
    """Divide, and take 0 / 0 as 0."""
    return np.asarray(part / np.where(whole == 0, 1, whole))


def wilson_interval(share: float, doubt: float) -> tuple[float, float]:
    """Give Wilson's interval. `doubt` is its squared count of standard errors, over the trials."""
    middle, reach = share + doubt / 2, (doubt * max(0, share * (1 - share)) + doubt**2 / 4) ** 0.5
    return max(0.0, (middle - reach) / (1 + doubt)), min(1.0, (middle + reach) / (1 + doubt))


class Ranked:
    """Holds each row's known labels, from the best score to the worst.

    Matrices here have a column for each rank. Tied labels all take the worst of their ranks.
    """

    def __init__(self, truth: Array, scores: Array, known: Array | None, may_tie: bool) -> None:
        scores = scores if known is None else np.where(known, scores, np.nan)  # which sorts last
        order, width = ranking(scores), truth.shape[1]
        self.relevant: Array = np.take_along_axis(truth, order, axis=1)
        self.counts: Array = truth.sum(axis=1)
        self.others: Array = (width if known is None else known.sum(axis=1)) - self.counts
        self.ranks: Array = np.arange(1, width + 1, dtype=np.int32)
        self.hits: Array = np.cumsum(self.relevant, axis=1, dtype=np.int32)  # down to each rank
        self.expected: Array = self.relevant  # its relevance, were ties broken at random
        if may_tie:
            self._share_ties(np.take_along_axis(scores, order, axis=1))

    def _share_ties(self, ordered: Array) -> None:
        differs = ordered[:, 1:] != ordered[:, :-1]
        is_first, is_last = (
            np.pad(differs, ((0, 0), p), constant_values=True) for p in ((1, 0), (0, 1))
        )
        before = np.maximum.accumulate(np.where(is_first, self.ranks - 1, 0), axis=1)
        ends = np.where(is_last, self.ranks, len(self.ranks))
        self.ranks = np.minimum.accumulate(ends[:, ::-1], axis=1)[:, ::-1]
        hits = np.pad(self.hits, ((0, 0), (1, 0)))
        self.hits = np.take_along_axis(hits, self.ranks, axis=1)
        self.expected = (self.hits - np.take_along_axis(hits, before, axis=1)) / (
            self.ranks - before
        )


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
            "scikit-learn's average_precision_score; to rank the rows of two classes, use macro_auc"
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


@measure_of("rankings")
def micro_auc(outcome: Outcome) -> Any:
    """Pool all cells. Two classes have one score, which must not be ranked against its mirror."""
    if outcome.are_classes and outcome.truth.Y.shape[1] == 2:
        return macro_auc(outcome)
    auc = _auc(outcome, slice(None))
    return np.nan if auc is None else auc


@measure_of("rankings")
def macro_auc(outcome: Outcome) -> Any:
    aucs = [auc for auc in label_aucs(outcome) if auc is not None]
    return np.mean(aucs) if aucs else np.nan


@measure_of("rankings")
def precision_at(outcome: Outcome, cutoff: int) -> Any:
    return outcome.ranked.expected[:, :cutoff].sum(axis=1) / cutoff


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


def label_aucs(outcome: Outcome) -> list[float | None]:
    return [_auc(outcome, slice(at, at + 1)) for at in range(outcome.truth.Y.shape[1])]


def _auc(outcome: Outcome, columns: slice) -> float | None:
    truth, scores = outcome.truth, outcome.scores[:, columns]
    present = truth.Y[:, columns]
    absent = ~present if truth.known is None else ~present & truth.known[:, columns]
    weights = np.broadcast_to(truth.row_weights[:, None], scores.shape)
    order = np.argsort(negative := scores[absent])
    below = np.append(0, np.cumsum(weights[absent][order]))
    if not (below[-1] and weights[present].any()):
        return None
    low, high = (
        np.searchsorted(negative[order], scores[present], side) for side in ("left", "right")
    )
    return float(np.average(below[low] + below[high], weights=weights[present]) / 2 / below[-1])


def per_label_report(outcome: Outcome, labels: Labels) -> dict[Label, dict[str, Any]]:
    columns: dict[str, Any] = {"support": outcome.truth.count(outcome.truth.Y, 0).tolist()}
    if outcome.predicted is not None:
        columns |= {rate: rate_of(outcome, rate, 0).tolist() for rate in RATES}
    if outcome.make_scores is not None:
        columns["auc"] = label_aucs(outcome)
    rows = zip(labels, *columns.values(), strict=True)
    return {label: dict(zip(columns, row, strict=True)) for label, *row in rows}
