"""Measures of predicted label sets."""

from __future__ import annotations

from functools import partial
from itertools import product
from typing import Any

import numpy as np

from ..._base import Array
from .outcome import Outcome, measure_of, ratio

RATES = ("precision", "recall", "f1")


@measure_of("sets", is_loss=True)
def hamming_loss(outcome: Outcome) -> Any:
    truth = outcome.truth
    cells = truth.count(truth.only_known(np.ones_like(truth.Y)), None)
    return truth.count(truth.Y != outcome.chosen, None) / cells if cells else np.nan


@measure_of("sets")
def subset_accuracy(outcome: Outcome) -> Any:
    return (outcome.truth.Y == outcome.chosen).all(axis=1)


def rate_of(outcome: Outcome, rate: str, axis: int | None) -> Array:
    truth, chosen = outcome.truth, outcome.chosen
    hits, true, predicted = (
        truth.count(cells, axis) for cells in (truth.Y & chosen, truth.Y, chosen)
    )
    whole = {
        "precision": predicted,
        "recall": true,
        "f1": (true + predicted) / 2,
        "accuracy": true + predicted - hits,
    }[rate]
    return np.where(true + predicted == 0, outcome.conventions.zero_division, ratio(hits, whole))


def _macro(outcome: Outcome, rate: str) -> Any:
    """A label that is known in no row is left out."""
    known, rates = outcome.truth.known, rate_of(outcome, rate, axis=0)
    rates = rates if known is None else rates[known.any(axis=0)]
    return rates.mean() if len(rates) else np.nan


measure_of("sets", name="example_accuracy")(partial(rate_of, rate="accuracy", axis=1))
_AVERAGES: dict[str, Any] = {
    "example": partial(rate_of, axis=1),
    "micro": partial(rate_of, axis=None),
    "macro": _macro,
}
for _average, _rate in product(_AVERAGES, RATES):
    measure_of("sets", name=f"{_average}_{_rate}")(partial(_AVERAGES[_average], rate=_rate))
