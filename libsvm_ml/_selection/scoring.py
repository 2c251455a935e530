"""How good some options are: their cross-validated score, at their best threshold."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from .._base import Options
from .._strategies import Tally
from .._training import Split, Trainer
from .measures.outcome import Conventions, Measure, Outcome, Truth, measure_named
from .thresholds import label_offsets, shared_offset
from .validation import Tested

_ERROR_GROUPS = 10


@dataclass(frozen=True)
class Point:
    options: Options  # with its best threshold
    rows: int  # that it was scored on
    score: float
    gain: float  # the score, with the sign that makes more better
    error: float = 0.0  # the score's standard error and, to settle near ties:
    ranking_loss: float = 0.0

    def dominates(self, other: Point) -> bool:
        return self.gain > other.gain + other.error and self.ranking_loss <= other.ranking_loss

    def row(self) -> dict[str, Any]:
        names = ("strategy", "scale", "gamma", "C", "threshold")
        return {name: getattr(self.options, name) for name in names} | {
            "score": self.score,
            "rows": self.rows,
        }


@dataclass(frozen=True, eq=False, kw_only=True)
class Scorer:
    """Scores options by cross-validation, each at its best threshold."""

    trainer: Trainer
    splits: list[Split]
    metric: str
    choose_threshold: bool

    def points(self, options: Options, costs: Sequence[float]) -> list[Point]:
        # Scaling is fitted once, so that one kernel matrix serves all folds.
        results = self.trainer.held_out(options, self.splits, costs, prepare_once=True)
        points = [
            self._point(replace(options, C=C), Tested(results, at)) for at, C in enumerate(costs)
        ]
        if np.isnan(points[0].score):
            raise ValueError(f"{self.metric} is undefined on this data")
        return points

    @cached_property
    def _measure(self) -> Measure:
        measure = measure_named(self.metric)
        assert measure is not None
        return measure

    def _point(self, options: Options, tested: Tested) -> Point:
        problem, strategy, sign = (
            self.trainer.problem,
            tested.strategy,
            -1 if self._measure.is_loss else 1,
        )
        if not (strategy.has_virtual and self._measure.of_sets):
            score = tested.outcome(problem, Conventions())[self.metric]
            return Point(options, len(problem), score, sign * score)

        def outcome(truth: Truth, tally: Tally) -> Outcome:
            return Outcome(truth, strategy.choice(tally), partial(strategy.distinct_scores, tally))

        def gain(truth: Truth, tally: Tally) -> float:
            return sign * outcome(truth, tally)[self.metric]

        truth = Truth.of(problem)[tested.rows]
        tally = Tally.stacked([each.tallies[tested.cost] for each in tested.results])
        if self.choose_threshold:
            options = replace(options, threshold=self._threshold(truth, tally, gain))
            tally = tally.lowered(np.array(options.threshold))
        groups = range(min(_ERROR_GROUPS, len(truth)))
        gains = [gain(truth[at :: len(groups)], tally[at :: len(groups)]) for at in groups]
        error = float(np.nanstd(gains, ddof=1) / np.sqrt(len(gains)))
        pooled = outcome(truth, tally)
        score = pooled[self.metric]
        return Point(options, len(problem), score, sign * score, error, pooled["ranking_loss"])

    def _threshold(self, truth: Truth, tally: Tally, gain: Callable[[Truth, Tally], float]) -> Any:
        shared = shared_offset(tally, lambda lowered: gain(truth, lowered))
        if self.metric != "macro_f1":
            return shared
        own = label_offsets(tally, truth, shared)
        helps = gain(truth, tally.lowered(own)) > gain(truth, tally.lowered(shared))
        return own.tolist() if helps else shared
