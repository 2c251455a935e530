"""The search over scaling, gamma and C."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .arrays import Array, column_moments, narrowed
from .evaluation import measures_of
from .fitting import Fitter
from .folds import fits_in
from .kernels import serial_numbers
from .metrics import LOSSES, SET_MEASURES
from .params import Options
from .thresholds import label_offsets, shared_offset
from .voting import Tally

# Gamma and C in units of the data's own spread: the grid for few rows, whose scores are cheap
# but noisy, with its centre first; and how far from 1 the search may go.
_GAMMAS, _WIDEST_GAMMA = (1, 2, 0.5, 4), 2**7
_COSTS, _WIDEST_COST = (4, 1, 16), 2**10
FEW_ROWS = 500
# Factors on (gamma, C). Good points form a ridge from large gamma to large C.
_ALONG_RIDGE = (0.5, 4)
_STEPS = ((1, 0.25), (1, 4), (2, 1), (0.5, 1), _ALONG_RIDGE, (2, 0.25))
_WORTH_A_STEP = 1e-3  # of the score
_WORTH_A_RIDGE_STEP = 0.05  # of the ranking loss
_ERROR_GROUPS = 10


@dataclass(frozen=True)
class Point:
    options: Options  # with its best threshold
    score: float
    gain: float  # the score, with the sign that makes more better
    error: float = 0.0  # the score's standard error and, to settle near ties:
    ranking_loss: float = 0.0

    def dominates(self, other: Point) -> bool:
        return self.gain > other.gain + other.error and self.ranking_loss <= other.ranking_loss

    def row(self) -> dict[str, Any]:
        names = ("strategy", "scale", "gamma", "C", "threshold")
        return {name: getattr(self.options, name) for name in names} | {"score": self.score}


@dataclass(frozen=True, eq=False)
class Judge:
    """Scores options by cross-validation, each at its best threshold."""

    fitter: Fitter
    draws: list[Array]  # each row's fold, once or several times over
    metric: str
    choose_threshold: bool

    def points(self, options: Options, costs: Sequence[float]) -> list[Point]:
        # Scaling is fitted once, so that one kernel matrix serves all folds.
        results = self.fitter.held_out(options, self.draws, costs, prepare_once=True)
        data, plan = self.fitter.data, results[0][0].plan
        truths = [data.Y[job.held_out][:, job.order] for job, _ in results]
        sign = -1 if self.metric in LOSSES else 1

        def gain(truth: Array, tally: Tally) -> float:
            return sign * measures_of(truth, plan, tally, 0, data)[self.metric]

        def point(options: Options, tallies: Sequence[Tally]) -> Point:
            if plan.is_chain:  # each fold orders the classes in its own way
                gains, sizes = list(map(gain, truths, tallies)), list(map(len, truths))
                mean = float(np.average(gains, weights=sizes))
                return Point(options, sign * mean, mean)
            truth, tally = np.vstack(truths), Tally.stacked(tallies)
            if not (plan.has_virtual and self.metric in SET_MEASURES):
                pooled = gain(truth, tally)
                return Point(options, sign * pooled, pooled)
            if self.choose_threshold:
                options = replace(options, threshold=self._threshold(truth, tally, gain))
                tally = tally.lowered(np.array(options.threshold))
            groups = range(min(_ERROR_GROUPS, len(truth)))
            gains = [gain(truth[at :: len(groups)], tally[at :: len(groups)]) for at in groups]
            error = float(np.std(gains, ddof=1) / np.sqrt(len(gains)))
            measures = measures_of(truth, plan, tally, 0, data)
            score = measures[self.metric]
            return Point(options, score, sign * score, error, measures["ranking_loss"])

        by_cost = zip(*(tallies for _, tallies in results), strict=True)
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


class Search:
    """`costs` and `gammas` are the user's sorted values, or None for ours."""

    def __init__(
        self, judge: Judge, options: Options, costs: list[float] | None, gammas: list[float] | None
    ) -> None:
        self._judge, self._options = judge, options
        self._tried: dict[tuple[Any, ...], Point] = {}
        self._unit_of: dict[str | None, float] = {}
        self._has_gamma = options.kernel not in ("linear", "precomputed")
        self._costs = costs if options.nu is None else [options.C]
        self._gammas: list[Any] | None = gammas if self._has_gamma else [None]

    @property
    def points(self) -> list[Point]:
        return list(self._tried.values())

    def climb(self, strategy: str, scales: list[str | None]) -> Point:
        """Choose a scaling at the grid's centre, fill in its grid, and go uphill from the best."""
        gammas, costs = self._grid(scales[0])
        count = len(gammas) * len(costs) + len(scales) + len(_STEPS)
        self._judge.fitter.progress.expect(1.5 * count * fits_in(self._judge.draws))

        options = replace(self._options, strategy=strategy, scale=scales[0])
        if len(scales) > 1:
            for scale in scales:
                gammas, costs = self._grid(scale)
                self._try(replace(options, scale=scale, gamma=gammas[0]), costs[:1])
            options = _best(self.points).options
        gammas, costs = self._grid(options.scale)
        for gamma in gammas:
            self._try(replace(options, gamma=gamma), costs)

        best, steps = _best(self.points), list(_STEPS)
        while True:
            for step in steps:
                point = self._neighbour(best, step)
                if point.gain - best.gain > _WORTH_A_STEP * abs(best.gain):
                    best, steps = point, [step, *(other for other in _STEPS if other != step)]
                    break
            else:
                return _best(self.points)

    def follow_ridge(self, start: Point, strategy: str) -> Point:
        """From the best point for the virtual label's duels, the best for the whole model.

        Duels of two labels have few rows, and do better with a smaller gamma and a larger C.
        Scores within a standard error count as equal, and then only a clearly better ranking
        is worth a step.
        """
        best = chosen = self._try(replace(start.options, strategy=strategy), [start.options.C])[0]
        while True:
            point = self._neighbour(chosen, _ALONG_RIDGE)
            ranks_better = point.ranking_loss < (1 - _WORTH_A_RIDGE_STEP) * chosen.ranking_loss
            if point.gain <= best.gain + (-best.error if ranks_better else best.error):
                return chosen
            best, chosen = _best([best, point]), point

    def _neighbour(self, point: Point, step: tuple[float, float]) -> Point:
        """Values that the user listed, and those at the end of their range, stay as they are."""
        options: Any = point.options
        gamma, C, (gamma_unit, cost_unit) = options.gamma, options.C, self._units(options.scale)
        if self._gammas is None and _is_within(gamma * step[0] / gamma_unit, _WIDEST_GAMMA):
            gamma *= step[0]
        if self._costs is None and _is_within(C * step[1] / cost_unit, _WIDEST_COST):
            C *= step[1]
        return self._try(replace(options, gamma=gamma), [C])[0]

    def _try(self, options: Options, costs: list[float]) -> list[Point]:
        key = options.strategy, options.scale, options.gamma
        if new := [C for C in costs if (*key, C) not in self._tried]:
            options = replace(options, threshold=self._options.threshold)
            points = self._judge.points(options, new)
            self._tried |= {(*key, point.options.C): point for point in points}
        return [self._tried[(*key, C)] for C in costs]

    def _grid(self, scale: str | None) -> tuple[list[Any], list[float]]:
        gamma_unit, cost_unit = self._units(scale)
        count = None if len(self._judge.draws[0]) < FEW_ROWS else 1
        return (
            self._gammas or [gamma_unit * factor for factor in _GAMMAS[:count]],
            self._costs or [cost_unit * factor for factor in _COSTS[:count]],
        )

    def _units(self, scale: str | None) -> tuple[float, float]:
        """Of gamma and of C. Without a gamma, C carries the data's units."""
        if scale not in self._unit_of:
            self._unit_of[scale] = self._unit(scale)
        return self._unit_of[scale], 1.0 if self._has_gamma else self._unit_of[scale]

    def _unit(self, scale: str | None) -> float:
        """1 / the mean squared distance between rows (for poly and sigmoid: squared length)."""
        X, kernel = self._judge.fitter.features(scale), self._options.kernel
        if kernel == "precomputed":
            base = self._judge.fitter.data._schema.base
            columns = serial_numbers(X, base).astype(int) - base
            spread = 2 * (X[np.arange(len(columns)), columns].mean() - X[:, columns].mean())
        else:
            mean, variance = column_moments(narrowed(X)[0])
            spread = (2 * variance if kernel in ("rbf", "linear") else variance + mean**2).sum()
        return float(f"{1 / spread:.2g}") if spread > 1e-200 else 1.0


def _best(points: list[Point]) -> Point:
    """Of equals, the first, which is the nearest to the grid's centre."""
    return max(points, key=lambda point: point.gain)


def _is_within(factor: float, widest: float) -> bool:
    return 1 / widest <= factor <= widest
