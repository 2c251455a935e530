"""How good some options are: their cross-validated score, at their best threshold."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from .._base import LabelCounts, Options
from .._strategies import Tally
from .._training import Split, Trainer
from .measures.outcome import Conventions, Measure, Outcome, Truth
from .thresholds import label_offsets, precise_offset, shared_offset
from .validation import Tested

_ERROR_GROUPS = 10
_FEWEST_PREDICTIONS = 10  # a precision of fewer labels than this promises nothing


@dataclass(frozen=True, kw_only=True)
class Point:
    options: Options  # with its best threshold
    rows: int  # that it was scored on, in so many
    folds: int
    score: float
    gain: float  # the score, with the sign that makes more better
    precision: float | None = None  # where a least one is asked for
    shortfall: float = 0.0  # from that
    error: float = 0.0  # the score's standard error and, to settle near ties:
    ranking_loss: float = 0.0

    def beats(self, other: Point, margin: float = 0.0) -> bool:
        """Precision comes first."""
        return (-self.shortfall, self.gain) > (-other.shortfall, other.gain + margin)

    def dominates(self, other: Point) -> bool:
        ranks_no_worse = self.ranking_loss <= other.ranking_loss or other.shortfall > 0
        return self.beats(other, other.error) and ranks_no_worse

    def row(self, varied: Iterable[str]) -> dict[str, Any]:
        names = ("strategy", "scale", "gamma", "C", "threshold", *varied)
        row = {name: getattr(self.options, name) for name in names}
        row |= {"score": self.score, "rows": self.rows, "folds": self.folds}
        return row if self.precision is None else row | {"precision": self.precision}


def best_of(points: Iterable[Point]) -> Point:
    """Of equals, the first, which is the nearest to the grid's centre."""
    return max(points, key=lambda point: (-point.shortfall, point.gain))


@dataclass(frozen=True, kw_only=True)
class Aim:
    metric: str
    measure: Measure
    conventions: Conventions
    min_precision: float | None
    choose_threshold: bool
    choose_min_labels: bool

    @property
    def needs_sets(self) -> bool:
        return self.measure.of_sets or self.min_precision is not None

    def gain(self, outcome: Outcome) -> float:
        return -outcome[self.metric] if self.measure.is_loss else outcome[self.metric]

    def gain_of_sets(self, outcome: Outcome) -> float:
        """A threshold does next to nothing to a ranking."""
        return self.gain(outcome) if self.measure.of_sets else outcome["micro_f1"]


@dataclass(frozen=True, eq=False)
class Scorer:
    """Scores options by cross-validation, each at its best threshold."""

    trainer: Trainer
    splits: list[Split]
    aim: Aim

    def points(self, options: Options, costs: Sequence[float]) -> list[Point]:
        # Scaling is fitted once, so that one kernel matrix serves all folds.
        results = self.trainer.held_out(options, self.splits, costs, prepare_once=True)
        counts = LabelCounts(None, options.min_labels)
        points = [
            self._point(replace(options, C=C), Tested(results, counts, at))
            for at, C in enumerate(costs)
        ]
        if np.isnan(points[0].score):
            raise ValueError(f"{self.aim.metric} is undefined on this data")
        return points

    def _point(self, options: Options, tested: Tested) -> Point:
        aim = self.aim
        if not (tested.strategy.has_virtual and aim.needs_sets):
            return self._measured(options, tested.outcome(self.trainer.problem, aim.conventions))
        if not aim.choose_min_labels:
            return self._at_best_threshold(options, tested)
        return best_of(
            self._at_best_threshold(replace(options, min_labels=n), tested) for n in (0, 1)
        )

    def _at_best_threshold(self, options: Options, tested: Tested) -> Point:
        aim, strategy, counts = self.aim, tested.strategy, LabelCounts(None, options.min_labels)
        truth = Truth.of(self.trainer.problem)[tested.rows]
        tally = Tally.stacked([each.tallies[tested.cost] for each in tested.results])

        def at(threshold: Any, rows: slice | None = None) -> Outcome:
            lowered = (tally if rows is None else tally[rows]).lowered(np.asarray(threshold))
            scores = partial(strategy.distinct_scores, lowered)
            own = truth if rows is None else truth[rows]
            return Outcome(own, strategy.choice(lowered, counts), scores, aim.conventions)

        threshold: Any = 0.0  # a given one is in the tallies already
        if aim.choose_threshold:
            threshold = self._threshold(at, tally, truth)
            options = replace(options, threshold=threshold)
        groups = min(_ERROR_GROUPS, len(truth))
        gains = [aim.gain(at(threshold, slice(group, None, groups))) for group in range(groups)]
        error = float(np.nanstd(gains, ddof=int(groups > 1)) / np.sqrt(groups))
        pooled = at(threshold)
        return replace(
            self._measured(options, pooled), error=error, ranking_loss=pooled["ranking_loss"]
        )

    def _measured(self, options: Options, outcome: Outcome) -> Point:
        aim, rows = self.aim, len(self.trainer.problem)
        point = Point(
            options=options,
            rows=rows,
            folds=len(self.splits),
            score=outcome[aim.metric],
            gain=aim.gain(outcome),
        )
        if aim.min_precision is None:
            return point
        precision = _precision(outcome)
        return replace(point, precision=precision, shortfall=max(0, aim.min_precision - precision))

    def _threshold(self, at: Callable[[Any], Outcome], tally: Tally, truth: Truth) -> Any:
        aim = self.aim

        def judged(threshold: Any) -> tuple[float, float]:
            outcome = at(threshold)
            return aim.gain_of_sets(outcome), _precision(outcome) if aim.min_precision else 0.0

        if aim.min_precision is None:
            shared = shared_offset(lambda offset: judged(offset)[0])
        else:
            shared = precise_offset(judged, aim.min_precision)
        if aim.metric != "macro_f1":
            return shared
        own = label_offsets(tally, truth, shared)
        gain, precision = judged(own)
        helps = gain > judged(shared)[0] and precision >= (aim.min_precision or 0)
        return own.tolist() if helps else shared


def _precision(outcome: Outcome) -> float:
    enough = min(_FEWEST_PREDICTIONS, max(1, int(outcome.truth.Y.sum()) // 2))
    return outcome["micro_precision"] if np.count_nonzero(outcome.chosen) >= enough else 0.0
