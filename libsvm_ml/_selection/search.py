"""The search over scaling, gamma and C."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from .._base import Options
from .._kernels import kernel_named
from .scoring import Point, Scorer, best_of

# Gamma and C in units of the data's own spread: the grid for few rows, whose scores are cheap
# but noisy, with its centre first; and how far from 1 the search may go.
_GAMMAS, _WIDEST_GAMMA = (1, 2, 0.5, 4), 2**7
_COSTS, _WIDEST_COST = (4, 1, 16), 2**10
FEW_ROWS = 500
# Factors on (gamma, C). Good points form a ridge from large gamma to large C.
_ALONG_RIDGE = (0.5, 4)
_STEPS = ((1, 0.25), (1, 4), (2, 1), (0.5, 1), _ALONG_RIDGE, (2, 0.25))
_FINALISTS = 4
_WORTH_A_STEP = 1e-3  # of the score
_WORTH_A_RIDGE_STEP = 0.05  # of the ranking loss


class Search:
    """`costs` and `gammas` are the user's sorted values, or None for ours."""

    def __init__(
        self,
        scorer: Scorer,
        options: Options,
        costs: list[float] | None,
        gammas: list[Any] | None,
    ) -> None:
        self._scorer, self._options = scorer, options
        self._tried: dict[tuple[Any, ...], Point] = {}
        self._unit_of: dict[str | None, float] = {}
        self._has_gamma = "gamma" in kernel_named(options.kernel).parameters
        self._costs = costs if options.nu is None else [options.C]
        self._gammas: list[Any] | None = gammas if self._has_gamma else [None]

    @property
    def points(self) -> list[Point]:
        return list(self._tried.values())

    def climb(self, strategy: str, scales: list[str | None]) -> Point:
        """Choose a scaling at the grid's centre, fill in its grid, and go uphill from the best."""
        gammas, costs = self._grid(scales[0])
        count = len(gammas) * len(costs) + len(scales) + len(_STEPS)
        self._scorer.trainer.progress.expect(1.5 * count * sum(s.fits for s in self._scorer.splits))

        options = replace(self._options, strategy=strategy, scale=scales[0])
        if len(scales) > 1:
            for scale in scales:
                gammas, costs = self._grid(scale)
                self._try(replace(options, scale=scale, gamma=gammas[0]), costs[:1])
            options = best_of(self.points).options
        gammas, costs = self._grid(options.scale)
        for gamma in gammas:
            self._try(replace(options, gamma=gamma), costs)

        best, steps = best_of(self.points), list(_STEPS)
        while True:
            for step in steps:
                point = self._neighbour(best, step)
                if point.beats(best, _WORTH_A_STEP * abs(best.gain)):
                    best, steps = point, [step, *(other for other in _STEPS if other != step)]
                    break
            else:
                return best_of(self.points)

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
            if point is chosen or not point.beats(
                best, -best.error if ranks_better else best.error
            ):
                return chosen
            best, chosen = best_of([best, point]), point

    def finalists(self, best: Point) -> list[Options]:
        """To try on more rows: the best, a runner-up, and the steps that more rows favour."""
        options = replace(best.options, threshold=self._options.threshold)
        others = [p for p in self.points if p.options.scale == options.scale]
        ranked = [point.options for point in sorted(others, key=lambda p: (p.shortfall, -p.gain))]
        steps = [self._stepped(options, step) for step in ((1, 4), (2, 1))]
        settings = dict.fromkeys((each.gamma, each.C) for each in (options, *steps, *ranked))
        return [replace(options, gamma=gamma, C=C) for gamma, C in list(settings)[:_FINALISTS]]

    def _neighbour(self, point: Point, step: tuple[float, float]) -> Point:
        options = self._stepped(point.options, step)
        return self._try(options, [options.C])[0]

    def _stepped(self, options: Any, step: tuple[float, float]) -> Options:
        """Values that the user listed, and those at the end of their range, stay as they are."""
        gamma, C, (gamma_unit, cost_unit) = options.gamma, options.C, self._units(options.scale)
        if self._gammas is None and _is_within(gamma * step[0] / gamma_unit, _WIDEST_GAMMA):
            gamma *= step[0]
        if self._costs is None and _is_within(C * step[1] / cost_unit, _WIDEST_COST):
            C *= step[1]
        stepped: Options = replace(options, gamma=gamma, C=C)
        return stepped

    def _try(self, options: Options, costs: list[float]) -> list[Point]:
        key = options.strategy, options.scale, options.gamma
        if new := [C for C in costs if (*key, C) not in self._tried]:
            options = replace(options, threshold=self._options.threshold)
            points = self._scorer.points(options, new)
            self._tried |= {(*key, point.options.C): point for point in points}
        return [self._tried[(*key, C)] for C in costs]

    def _grid(self, scale: str | None) -> tuple[list[Any], list[float]]:
        gamma_unit, cost_unit = self._units(scale)
        count = None if len(self._scorer.trainer.problem) < FEW_ROWS else 1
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
        trainer, kernel = self._scorer.trainer, kernel_named(self._options.kernel)
        X, problem = trainer.features(replace(self._options, scale=scale)).X, trainer.problem
        spread = kernel.spread(X, problem.schema.base, problem.weights)
        return float(f"{1 / spread:.2g}") if spread > 1e-200 else 1.0


def _is_within(factor: float, widest: float) -> bool:
    return 1 / widest <= factor <= widest
