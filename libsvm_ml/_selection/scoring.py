"""How good some options are: their cross-validated score, at their best threshold."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._base import Array, Options
from .._strategies import Tally
from .._training import Split, Trainer
from .measures.outcome import Conventions, measure_named
from .thresholds import label_offsets, shared_offset
from .validation import outcome_of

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
        Y, strategy, measure = (
            self.trainer.problem.Y,
            results[0].strategy,
            measure_named(self.metric),
        )
        assert measure is not None
        truths = [Y[each.split.test][:, each.columns] for each in results]
        sign = -1 if measure.is_loss else 1

        def gain(truth: Array, tally: Tally) -> float:
            return sign * outcome_of(truth, strategy, tally, Conventions())[self.metric]

        def point(options: Options, tallies: Sequence[Tally]) -> Point:
            if any((each.columns != results[0].columns).any() for each in results):
                gains, sizes = list(map(gain, truths, tallies)), list(map(len, truths))
                mean = float(np.average(gains, weights=sizes))
                return Point(options, len(Y), sign * mean, mean)
            truth, tally = np.vstack(truths), Tally.stacked(tallies)
            if not (strategy.has_virtual and measure.of_sets):
                pooled = gain(truth, tally)
                return Point(options, len(Y), sign * pooled, pooled)
            if self.choose_threshold:
                options = replace(options, threshold=self._threshold(truth, tally, gain))
                tally = tally.lowered(np.array(options.threshold))
            groups = range(min(_ERROR_GROUPS, len(truth)))
            gains = [gain(truth[at :: len(groups)], tally[at :: len(groups)]) for at in groups]
            error = float(np.std(gains, ddof=1) / np.sqrt(len(gains)))
            measures = outcome_of(truth, strategy, tally, Conventions())
            score = measures[self.metric]
            return Point(options, len(Y), score, sign * score, error, measures["ranking_loss"])

        by_cost = zip(*(each.tallies for each in results), strict=True)
        points = [point(replace(options, C=C), t) for C, t in zip(costs, by_cost, strict=True)]
        if np.isnan(points[0].score):
            raise ValueError(f"{self.metric} is undefined on this data")
        return points

    def _threshold(self, truth: Array, tally: Tally, gain: Callable[[Array, Tally], float]) -> Any:
        shared = shared_offset(tally, lambda lowered: gain(truth, lowered))
        if self.metric != "macro_f1":
            return shared
        own = label_offsets(tally, truth, shared)
        helps = gain(truth, tally.lowered(own)) > gain(truth, tally.lowered(shared))
        return own.tolist() if helps else shared
