"""What `tune` searches, on which rows and folds, and what it takes from the search."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from .._base import Matrix, Options, column_ranges, is_real, narrowed, stored, warn, weighted_rows
from .._data import Problem, fit_scaler, row_lengths
from .._kernels import kernel_named
from .._strategies import strategy_for
from .._training import InfeasibleNuError, Split, trainer_for
from .goal import Goal
from .samples import sample_of
from .scoring import Aim, Point, Scorer, best_of
from .search import FEW_ROWS, Search
from .splitting import splits_for

# Scores settle long before the solver does, so the search stops it early.
_SEARCH_TOLERANCE = 0.05
_PAIR_COSTS = (0.25, 4)
_NEAR_TIE = 0.001  # of the score; a scaling that svm-scale cannot do must win by more
_MORE_DRAWS = 2  # of the folds, on which the best of each scaling meet
# Beyond the first count of rows, the search sees only the second, and its finalists the third.
_LARGE_ROWS, _SEARCH_ROWS, _CONFIRM_ROWS = 8000, 4000, 16000


class Found(NamedTuple):
    params: dict[str, Any]
    table: list[dict[str, Any]]
    metric: str
    score: float


class _Searched(NamedTuple):
    best: Point
    search: Search
    is_plain: bool  # whether it would be searched without `thorough`


def choose_options(problem: Problem, options: Options, goal: Goal, given: Collection[str]) -> Found:
    """The options named in `given` stay as they are."""
    strategy = strategy_for(problem, options.strategy)
    aim = goal.aim(strategy, problem, given)
    if options.probability:
        strategy.probable_from()
    rough = replace(
        options, probability=False, tol=options.tol if "tol" in given else _SEARCH_TOLERANCE
    )
    chooser = _Chooser(problem, _splits(problem, goal.folds, options.seed), goal, aim)
    best, points = chooser.choose(goal.variants(rough))
    if best.shortfall:
        raise ValueError(
            f"no candidate reaches a precision of {aim.min_precision:g} on held-out rows; "
            f"the best in reach is {math.floor(1000 * (best.precision or 0)) / 1000:.3f}"
        )
    chosen = {"strategy": True, "scale": True, "C": best.options.nu is None}
    chosen |= {"gamma": best.options.gamma is not None, "threshold": strategy.has_virtual}
    varied = [*goal.candidates, *["min_labels"] * aim.choose_min_labels]
    chosen |= {"pair_C": goal.per_pair} | dict.fromkeys(varied, True)
    params = {name: getattr(best.options, name) for name in chosen if chosen[name]}
    return Found(params, [point.row(varied) for point in points], aim.metric, best.score)


@dataclass(frozen=True, eq=False)
class _Chooser:
    problem: Problem
    splits: list[Split]
    goal: Goal
    aim: Aim

    def choose(self, variants: list[Options]) -> tuple[Point, list[Point]]:
        """The best point, and all that were tried."""
        rows = len(self.problem)
        is_large = self._takes_samples(variants[0])
        if is_large:
            warn(
                f"of the {rows:,} rows, tune searches on about {_SEARCH_ROWS:,}, and confirms "
                f"its best candidates on {min(rows, _CONFIRM_ROWS):,}; the model gets all"
            )
        searched = self._feasible(variants)
        points = [point for each in searched for point in each.search.points]
        if self.goal.thorough and self._may_draw_again:
            searched = self._on_more_folds(searched, variants[0])
            points += [each.best for each in searched]
        best = best_of(each.best for each in searched)
        plain = best_of(each.best for each in searched if each.is_plain)
        best = best if best.beats(plain, _NEAR_TIE * abs(plain.gain)) else plain
        search = next(each.search for each in searched if each.best is best)
        if is_large:
            confirmed = self._confirmed(search.finalists(best))
            points, best = points + confirmed, best_of(confirmed)
        if self.goal.per_pair:
            C = best.options.C
            own = replace(
                best.options,
                pair_C=[C * each for each in _PAIR_COSTS],
                threshold=variants[0].threshold,
            )
            (best,) = self._confirmed([own])
        return best, points

    def _takes_samples(self, options: Options) -> bool:
        """The columns of a given kernel are its rows, so it cannot be cut."""
        return len(self.problem) > _LARGE_ROWS and kernel_named(options.kernel).has_features

    def _may_scale(self, options: Options) -> bool:
        return self.goal.choose_scale and kernel_named(options.kernel).has_features

    @property
    def _may_draw_again(self) -> bool:
        folds = self.goal.folds
        return len(self.problem) <= _LARGE_ROWS and (folds is None or is_real(folds))

    def _on_more_folds(self, searched: list[_Searched], given: Options) -> list[_Searched]:
        """Each was the luckiest of its search, so new folds compare them more fairly."""
        seeds = range(given.seed + 2, given.seed + 2 + 2 * _MORE_DRAWS, 2)
        more = [split for seed in seeds for split in _splits(self.problem, self.goal.folds, seed)]
        again = replace(self, splits=more)
        return [
            each._replace(
                best=again._confirmed([replace(each.best.options, threshold=given.threshold)])[0]
            )
            for each in searched
        ]

    def _feasible(self, variants: list[Options]) -> list[_Searched]:
        searched, errors = [], []
        for options in variants:
            try:
                searched += [self._search(options, wider) for wider in self._families(options)]
            except InfeasibleNuError as error:
                errors.append(error)
        if not searched:
            raise errors[0]
        for cause in dict.fromkeys(map(str, errors)):
            warn(f"{cause}; it was passed over")
        return searched

    def _families(self, options: Options) -> list[str | None]:
        """Each of the thorough scalings has a search of its own; None is that of plain `tune`."""
        goes_wider = self.goal.thorough and self._may_scale(options)
        return [None, *(_wider_scalings(self.problem.X) if goes_wider else ())]

    def _search(self, options: Options, wider: str | None) -> _Searched:
        strategy = strategy_for(self.problem, options.strategy)
        with self._scoring(options, _SEARCH_ROWS) as scorer:
            scales = [wider or options.scale]
            if self._may_scale(options) and not wider:
                scales = _distinct_scalings(scorer.trainer.problem)
            search = Search(scorer, options, self.goal.C, self.goal.gamma)
            if not (strategy.stand_in and strategy.duels and self.aim.measure.of_sets):
                return _Searched(search.climb(strategy.name, scales), search, not wider)
            stand_in = search.climb(strategy.stand_in, scales)
            best = search.follow_ridge(stand_in, strategy.name)
            is_free = options.strategy is None
            return _Searched(
                stand_in if is_free and stand_in.dominates(best) else best, search, not wider
            )

    def _confirmed(self, finalists: list[Options]) -> list[Point]:
        """Those of one gamma go together, so that each cost starts from the one before."""
        by_gamma: dict[Any, list[Options]] = {}
        for options in finalists:
            by_gamma.setdefault(options.gamma, []).append(options)
        with self._scoring(finalists[0], _CONFIRM_ROWS) as scorer:
            groups = [
                scorer.points(alike[0], sorted(each.C for each in alike))
                for alike in by_gamma.values()
            ]
        return [point for points in groups for point in points]

    @contextmanager
    def _scoring(self, options: Options, rows: int) -> Iterator[Scorer]:
        problem, splits = self.problem, self.splits
        if self._takes_samples(options):
            problem, splits = sample_of(problem, splits, rows, options.seed)
        with trainer_for(problem, options, "tuning", many_gammas=True) as trainer:
            yield Scorer(trainer, splits, self.aim)


def _splits(problem: Problem, folds: Any, seed: int) -> list[Split]:
    if folds is not None:
        return splits_for(problem, folds, seed)
    units = len(problem) if problem.groups is None else len(np.unique(problem.groups))
    if units < 2:
        raise ValueError("tuning needs at least two rows or groups, but n_samples = 1")
    if len(problem) >= FEW_ROWS:
        return splits_for(problem, min(units, 3), seed)
    # With few rows, the best threshold moves from one draw of the folds to the next.
    return [split for draw in range(2) for split in splits_for(problem, min(units, 5), seed + draw)]


def _distinct_scalings(problem: Problem) -> list[str | None]:
    """A scaling that stretches all features about alike is only another gamma."""
    X, weights = weighted_rows(problem.X, problem.weights)
    scalings: list[str | None] = [None]
    for name in ("minmax", "standard"):
        spread = fit_scaler(X, name, weights).plain()["spread"]
        if len(spread) and spread.max() > 2 * spread.min():
            scalings.append(name)
    return scalings


def _wider_scalings(X: Matrix) -> list[str]:
    """Those that would change more than the units."""
    values, lengths = stored(X), row_lengths(X)
    low, high = column_ranges(narrowed(X)[0])
    # A row of signed measurements in different units has no length to speak of.
    has_mixed_units = values.min(initial=0) < 0 and (high - low).max() > 10 * np.median(high - low)
    changes = {
        "steps": ((values != 0) & (values != 1)).any(),
        "l2": lengths.std() > 0.02 * lengths.mean() and not has_mixed_units,
    }
    return [name for name in changes if changes[name]]
