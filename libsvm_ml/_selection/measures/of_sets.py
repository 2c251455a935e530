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
    return outcome.truth != outcome.predicted


@measure_of("sets")
def subset_accuracy(outcome: Outcome) -> Any:
    return (outcome.truth == outcome.predicted).all(axis=1)


def rate_of(outcome: Outcome, rate: str, axis: int | None) -> Array:
    hits = np.count_nonzero(outcome.truth & outcome.predicted, axis=axis)
    true = np.count_nonzero(outcome.truth, axis=axis)
    predicted = np.count_nonzero(outcome.predicted, axis=axis)
    whole = {
        "precision": predicted,
        "recall": true,
        "f1": (true + predicted) / 2,
        "accuracy": true + predicted - hits,
    }[rate]
    return np.where(true + predicted == 0, outcome.conventions.zero_division, ratio(hits, whole))


measure_of("sets", name="example_accuracy")(partial(rate_of, rate="accuracy", axis=1))
for (_average, _axis), _rate in product({"example": 1, "micro": None, "macro": 0}.items(), RATES):
    measure_of("sets", name=f"{_average}_{_rate}")(partial(rate_of, rate=_rate, axis=_axis))
