"""What measures are computed from, and their table."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from ..._base import Array, check_choice, check_integer
from ..._data import Problem
from .ranked import Ranked

CUTOFFS = (1, 3, 5)


class Measure(NamedTuple):
    function: Callable[..., Any]  # of an `Outcome` and any cut-off: a number, or one for each row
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
    if (
        name not in MEASURES
        and (at := re.fullmatch(r"(.*_at)_([1-9][0-9]*)", name))
        and at[1] in MEASURES
    ):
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
class Truth:
    """The true labels of some rows."""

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

    @cached_property
    def row_weights(self) -> Array:
        """0 for a row without a known label."""
        weights = np.ones(len(self)) if self.weights is None else self.weights
        return weights if self.known is None else weights * self.known.any(axis=1)

    def only_known(self, cells: Array) -> Array:
        return cells if self.known is None else cells & self.known

    def count(self, cells: Array, axis: int | None) -> Any:
        """Within each row, or else over the rows by their weights."""
        if self.weights is None or axis == 1:
            return np.count_nonzero(cells, axis=axis)
        counts = self.weights @ cells
        return counts if axis == 0 else counts.sum()


@dataclass(frozen=True, eq=False)
class Outcome:
    """Matrices of rows x labels. A measure is computed when asked for, and NaN if undefined."""

    truth: Truth
    predicted: Any  # None from a model that only ranks
    make_scores: Callable[[], Array] | None
    conventions: Conventions = Conventions()
    may_tie: bool = False  # otherwise equal scores rank in the order of their columns

    def __getitem__(self, name: str) -> float:
        measure = measure_named(name)
        assert measure is not None
        values = np.asarray(measure.function(self), dtype=np.float64)
        if not values.ndim:
            return float(values)
        counted = ~np.isnan(values) & (self.truth.row_weights > 0)
        weights = self.truth.row_weights[counted]
        return float(np.average(values[counted], weights=weights)) if len(weights) else np.nan

    def report(self, accuracy: bool) -> dict[str, Any]:
        """Every measure that is defined."""
        names = ["accuracy"] * accuracy
        for name, measure in MEASURES.items():
            needed = self.predicted if measure.of_sets else self.make_scores
            if name != "accuracy" and needed is not None:
                at = name.endswith("_at")
                names += [f"{name}_{cutoff}" for cutoff in self.conventions.k] if at else [name]
        return {name: value for name in names if not np.isnan(value := self[name])}

    @cached_property
    def scores(self) -> Array:
        assert self.make_scores is not None
        return self.make_scores()

    @cached_property
    def chosen(self) -> Array:
        return self.truth.only_known(self.predicted)

    @cached_property
    def ranked(self) -> Ranked:
        return Ranked(self.truth.Y, self.scores, self.truth.known, self.may_tie)


def ratio(part: Any, whole: Any) -> Array:
    """0 / 0 is 0."""
    return np.asarray(part / np.where(whole == 0, 1, whole))
