"""What measures are computed from, and their table."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from ..._base import Array, check_choice, check_integer
from ..._strategies import ranking

CUTOFFS = (1, 3, 5)


class Measure(NamedTuple):
    function: Callable[..., Any]  # of an `Outcome` and any cut-off: the values to average
    of_sets: bool  # it needs predicted labels; the others need scores
    is_loss: bool


MEASURES: dict[str, Measure] = {}


def measure_of(kind: str, *, is_loss: bool = False, name: str = "") -> Callable[[Any], Any]:
    """Registers a measure of "sets" or of "rankings". A name ending in `_at` takes a cut-off."""

    def register(function: Any) -> Any:
        MEASURES[name or function.__name__] = Measure(function, kind == "sets", is_loss)
        return function

    return register


def measure_named(name: Any) -> Measure | None:
    """With its cut-off, if it has one, filled in."""
    if not isinstance(name, str) or name.endswith("_at"):
        return None
    if (at := re.fullmatch(r"(.*_at)_([1-9][0-9]*)", name)) and at[1] in MEASURES:
        general = MEASURES[at[1]]
        return general._replace(function=partial(general.function, cutoff=int(at[2])))
    return MEASURES.get(name)


@dataclass(frozen=True)
class Conventions:
    k: Any = CUTOFFS
    zero_division: int = 0

    def __post_init__(self) -> None:
        check_choice("zero_division", self.zero_division, (0, 1))
        given = self.k if np.ndim(self.k) else [self.k]
        object.__setattr__(self, "k", [check_integer("k", cutoff, 1) for cutoff in given])


@dataclass(frozen=True, eq=False)
class Outcome:
    """Matrices of rows x labels. A measure is computed when asked for, and NaN if undefined."""

    truth: Array
    predicted: Any  # None from a model that only ranks
    make_scores: Callable[[], Array]
    conventions: Conventions = Conventions()

    def __getitem__(self, name: str) -> float:
        measure = measure_named(name)
        assert measure is not None
        values = measure.function(self)
        return float(np.mean(values)) if np.size(values) else float("nan")

    def report(self, accuracy: bool) -> dict[str, Any]:
        """Every measure that is defined."""
        names = ["accuracy"] * accuracy
        for name, measure in MEASURES.items():
            if name != "accuracy" and (self.predicted is not None or not measure.of_sets):
                at = name.endswith("_at")
                names += [f"{name}_{cutoff}" for cutoff in self.conventions.k] if at else [name]
        return {name: value for name in names if not np.isnan(value := self[name])}

    @cached_property
    def scores(self) -> Array:
        return self.make_scores()

    @cached_property
    def relevant(self) -> Array:
        """Whether the label at each rank is a true one."""
        return np.take_along_axis(self.truth, ranking(self.scores), axis=1)

    @cached_property
    def counts(self) -> Array:
        return np.asarray(self.truth.sum(axis=1))

    @cached_property
    def ranks(self) -> Array:
        return np.arange(1, self.truth.shape[1] + 1)


def ratio(part: Any, whole: Any) -> Array:
    """0 / 0 is 0."""
    return np.asarray(part / np.where(whole == 0, 1, whole))
