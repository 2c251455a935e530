"""What `tune` searches, on which folds, and what it takes from the search."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from .._base import Options, check_choice, number_list, warn
from .._data import Problem, fit_scaler
from .._kernels import kernel_named
from .._strategies import Strategy, strategy_for
from .._training import Split, trainer_for
from .folds import fold_numbers, splits_of
from .measures.outcome import Measure, measure_named
from .samples import sample_of
from .scoring import Point, Scorer
from .search import FEW_ROWS, Search

# Scores settle long before the solver does, so the search stops it early.
_SEARCH_TOLERANCE = 0.05
_PAIR_COSTS = (0.25, 4)
# Beyond the first count of rows, the search sees only the second, and its finalists the third.
_LARGE_ROWS, _SEARCH_ROWS, _CONFIRM_ROWS = 8000, 4000, 16000


@dataclass(frozen=True, kw_only=True)
class Goal:
    """The arguments of `tune` that `train` lacks."""

    metric: str | None
    folds: Any
    per_pair: bool
    C: Any
    gamma: Any
    choose_scale: bool


class Found(NamedTuple):
    params: dict[str, Any]
    table: list[dict[str, Any]]
    metric: str
    score: float


def choose_options(problem: Problem, options: Options, goal: Goal, given: Collection[str]) -> Found:
    """The options named in `given` stay as they are."""
    check_choice("per_pair", goal.per_pair, (False, True))
    strategy = strategy_for(problem, options.strategy)
    metric, measure = _checked_metric(goal.metric, strategy, problem)
    if options.probability:
        strategy.probable_from()
    if goal.per_pair:
        replace(options, pair_C=1)  # fails now if the options forbid it
    costs, gammas = _values("C", goal.C), _gammas(goal.gamma)
    splits = _splits(problem, goal.folds, options.seed)
    scalable = kernel_named(options.kernel).has_features
    scales = _distinct_scalings(problem) if goal.choose_scale and scalable else [options.scale]

    tol = options.tol if "tol" in given else _SEARCH_TOLERANCE
    is_large = len(problem) > _LARGE_ROWS
    if is_large:
        warn(
            f"of the {len(problem):,} rows, tune searches on about {_SEARCH_ROWS:,}, and confirms "
            f"its best candidates on {min(len(problem), _CONFIRM_ROWS):,}; the model gets all"
        )

    @contextmanager
    def scoring(rows: int) -> Iterator[Scorer]:
        part, own = (
            sample_of(problem, splits, rows, options.seed) if is_large else (problem, splits)
        )
        with trainer_for(part, options, "tuning", many_gammas=True) as trainer:
            yield Scorer(
                trainer=trainer,
                splits=own,
                metric=metric,
                choose_threshold="threshold" not in given,
            )

    with scoring(_SEARCH_ROWS) as scorer:
        search = Search(scorer, replace(options, probability=False, tol=tol), costs, gammas)
        if strategy.stand_in and strategy.duels and measure.of_sets:
            stand_in = search.climb(strategy.stand_in, scales)
            best = search.follow_ridge(stand_in, strategy.name)
            if options.strategy is None and stand_in.dominates(best):
                best = stand_in
        else:
            best = search.climb(strategy.name, scales)
        points, finalists = search.points, search.finalists(best)
    if is_large:
        with scoring(_CONFIRM_ROWS) as scorer:
            confirmed = _confirmed(scorer, finalists)
        points, best = points + confirmed, max(confirmed, key=lambda point: point.gain)
    if goal.per_pair:
        C = best.options.C
        own = {"pair_C": [C * factor for factor in _PAIR_COSTS], "threshold": options.threshold}
        with scoring(_CONFIRM_ROWS) as scorer:
            best = scorer.points(replace(best.options, **own), [C])[0]

    chosen = {"strategy": True, "scale": True, "C": options.nu is None}
    chosen |= {"gamma": best.options.gamma is not None, "threshold": strategy.has_virtual}
    chosen |= {"pair_C": goal.per_pair}
    params = {name: getattr(best.options, name) for name in chosen if chosen[name]}
    return Found(params, [point.row() for point in points], metric, best.score)


def _confirmed(scorer: Scorer, finalists: list[Options]) -> list[Point]:
    """Those of one gamma go together, so that each cost starts from the one before."""
    by_gamma: dict[Any, list[Options]] = {}
    for options in finalists:
        by_gamma.setdefault(options.gamma, []).append(options)
    return [
        point
        for alike in by_gamma.values()
        for point in scorer.points(alike[0], sorted(each.C for each in alike))
    ]


def _values(name: str, given: Any) -> list[float] | None:
    return None if given is None else sorted(set(number_list(name, given, above=0)))


def _gammas(given: Any) -> list[Any] | None:
    """Numbers, and the words that `train` takes."""
    listed = given if isinstance(given, list | tuple) else [given]
    words = [Options(gamma=each).gamma for each in listed if isinstance(each, str)]
    if not words:
        return _values("gamma", given)
    numbers = [each for each in listed if not isinstance(each, str)]
    return [*dict.fromkeys(words), *(_values("gamma", numbers or None) or ())]


def _splits(problem: Problem, folds: Any, seed: int) -> list[Split]:
    if len(problem) < 2:
        raise ValueError("tuning needs at least two rows")
    if folds is not None or len(problem) >= FEW_ROWS:
        return splits_of(fold_numbers(problem.Y, 3 if folds is None else folds, seed))
    # With few rows, the best threshold moves from one draw of the folds to the next.
    draws = (fold_numbers(problem.Y, min(len(problem), 5), seed + draw) for draw in range(2))
    return [split for fold_of in draws for split in splits_of(fold_of)]


def _distinct_scalings(problem: Problem) -> list[str | None]:
    """A scaling that stretches all features about alike is only another gamma."""
    scalings: list[str | None] = [None]
    for name in ("minmax", "standard"):
        spread = fit_scaler(problem.X, name).plain()["spread"]
        if len(spread) and spread.max() > 2 * spread.min():
            scalings.append(name)
    return scalings


def _checked_metric(
    metric: str | None, strategy: Strategy, problem: Problem
) -> tuple[str, Measure]:
    if metric is None:
        of_sets = "accuracy" if strategy.single_label else "micro_f1"
        metric = "average_precision" if strategy.only_ranks else of_sets
    if (measure := measure_named(metric)) is None:
        raise ValueError(
            f"unknown metric {metric!r}; use a measure of evaluate, "
            "such as micro_f1, macro_f1, hamming_loss, ranking_loss or accuracy"
        )
    if metric == "accuracy" and not problem.single_label:
        raise ValueError(
            "accuracy is for single-label data; try subset_accuracy or example_accuracy"
        )
    if measure.of_sets and strategy.only_ranks:
        raise ValueError(
            f"{strategy.name} only ranks labels, so it has no {metric}; use calibrated"
        )
    return metric, measure
