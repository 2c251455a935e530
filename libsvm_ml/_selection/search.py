"""The search of `tune`: one loop, and the policy that says what it tries next."""

from __future__ import annotations

from collections.abc import Generator, Iterator
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Any, TypeAlias

import numpy as np

from .._base import Matrix, Options, column_ranges, is_real, narrowed, stored, warn, weighted_rows
from .._data import Problem, fit_scaler, row_lengths
from .._kernels import kernel_named
from .._strategies import strategy_for
from .._training import InfeasibleNuError, Split, encoded, make_job, workspace_for
from .folds import sample_of, splits_for
from .goal import Goal
from .scoring import Trial, best_of, score

# Scores settle long before the solver does, so the search stops it early.
_SEARCH_TOLERANCE = 0.05
# Gamma and C in units of the data's own spread: the grid for few rows, whose scores are cheap
# but noisy, with its centre first; and how far from 1 the search may go.
_GAMMAS, _WIDEST_GAMMA = (1, 2, 0.5, 4), 2**7
_COSTS, _WIDEST_COST = (4, 1, 16), 2**10
_FEW_ROWS = 500
# Factors on (gamma, C). Good points form a ridge from large gamma to large C.
_ALONG_RIDGE = (0.5, 4)
_STEPS = ((1, 0.25), (1, 4), (2, 1), (0.5, 1), _ALONG_RIDGE, (2, 0.25))
_WORTH_A_STEP = 1e-3  # of the score; so much must a scaling that svm-scale cannot do win by, too
_WORTH_A_RIDGE_STEP = 0.05  # of the ranking loss
_PAIR_COSTS = (0.25, 4)
_MORE_DRAWS = 2  # of the folds, on which the best of each scaling meet
# Beyond the first count of rows, the search sees only the second, and its finalists the third.
_LARGE_ROWS, _SEARCH_ROWS, _CONFIRM_ROWS = 8000, 4000, 16000
_FINALISTS = 4


@dataclass(frozen=True, eq=False)
class Stage:
    """Scores compare only on the same rows and splits."""

    problem: Problem
    splits: list[Split]


# Yields a stage, options and values of C, whose trials it then finds in `Policy.trials`.
Candidates: TypeAlias = Generator[tuple[Stage, Options, list[float]], None, Trial]


def search(problem: Problem, options: Options, goal: Goal) -> tuple[Trial, list[Trial]]:
    """The chosen trial, and all of them."""
    policy = Policy(problem, options, goal)
    for stage, candidates in groupby(policy, lambda candidate: candidate[0]):
        with workspace_for(stage.problem, options, "tuning", many_gammas=True) as workspace:
            workspace.progress.expect(2 * len(_STEPS) * sum(split.fits for split in stage.splits))
            for _, tried, costs in candidates:
                policy.trials += score(workspace, stage.splits, tried, costs, goal)
    return policy.chosen, policy.trials


class Policy:
    """Yields what to try next, given the `trials` so far. At its end it has `chosen`."""

    def __init__(self, problem: Problem, options: Options, goal: Goal) -> None:
        tol = options.tol if "tol" in goal.fixed else _SEARCH_TOLERANCE
        self._problem, self._goal = problem, goal
        self._given = replace(options, probability=False, tol=tol)
        self._splits = _splits(problem, goal.folds, options.seed)
        # The columns of a given kernel are its rows, so it cannot be cut.
        self._is_large = len(problem) > _LARGE_ROWS and kernel_named(options.kernel).has_features
        self._stage = self._stage_of(_SEARCH_ROWS)
        self._start = 0  # of the stage's trials
        self._spreads: dict[Any, float] = {}
        self.trials: list[Trial] = []

    def __iter__(self) -> Iterator[tuple[Stage, Options, list[float]]]:
        self.chosen = yield from self._candidates()

    def _candidates(self) -> Candidates:
        goal, rows = self._goal, len(self._problem)
        if self._is_large:
            warn(
                f"of the {rows:,} rows, tune searches on about {_SEARCH_ROWS:,}, and confirms "
                f"its best candidates on {min(rows, _CONFIRM_ROWS):,}; the model gets all"
            )
        # 1. A climb for each combination of the listed options, and for each thorough scaling.
        plain, wider = [], []
        for options in _feasible(self._problem, goal.variants(self._given)):
            may_scale = goal.choose_scale and kernel_named(options.kernel).has_features
            scales = _distinct_scalings(self._stage.problem) if may_scale else [options.scale]
            plain.append((yield from self._best_model(options, scales)))
            if may_scale and goal.thorough:
                for scale in _wider_scalings(self._stage.problem.encoded()[1]):
                    wider.append((yield from self._best_model(options, [scale])))
        # 2. Each winner was the luckiest of its climb, so new folds compare them more fairly.
        if goal.thorough and not self._is_large and (goal.folds is None or is_real(goal.folds)):
            seeds = range(self._given.seed + 2, self._given.seed + 2 + 2 * _MORE_DRAWS, 2)
            self._splits = [s for seed in seeds for s in _splits(self._problem, goal.folds, seed)]
            self._enter(self._stage_of(rows))
            for winners in (plain, wider):
                for at, winner in enumerate(winners):
                    winners[at] = yield from self._try(winner.options)
        best, simple = best_of(plain + wider), best_of(plain)
        best = best if best.beats(simple, _WORTH_A_STEP * abs(simple.gain)) else simple
        # 3. What a sample found is confirmed on more rows.
        if self._is_large:
            finalists = self._finalists(best)
            self._enter(self._stage_of(_CONFIRM_ROWS))
            for gamma in dict.fromkeys(gamma for gamma, _ in finalists):
                costs = sorted(C for own, C in finalists if own == gamma)
                yield from self._try(replace(best.options, gamma=gamma), costs)
            best = best_of(self.trials[self._start :])
        if goal.per_pair:
            pair_C = [best.options.C * each for each in _PAIR_COSTS]
            best = yield from self._try(replace(best.options, pair_C=pair_C))
        return best

    def _best_model(self, options: Options, scales: list[str | None]) -> Candidates:
        strategy = strategy_for(self._problem, options.strategy)
        if not (strategy.stand_in and strategy.duels and self._goal.measure.of_sets):
            return (yield from self._climb(replace(options, strategy=strategy.name), scales))
        stand_in = yield from self._climb(replace(options, strategy=strategy.stand_in), scales)
        whole = yield from self._follow_ridge(replace(stand_in.options, strategy=strategy.name))
        return stand_in if options.strategy is None and stand_in.dominates(whole) else whole

    def _climb(self, options: Options, scales: list[str | None]) -> Candidates:
        """Choose a scaling at the grid's centre, fill in its grid, and go uphill from the best."""
        seen, options = [], replace(options, scale=scales[0])
        if len(scales) > 1:
            for scale in scales:
                gammas, costs = self._grid(scaled := replace(options, scale=scale))
                seen.append((yield from self._try(replace(scaled, gamma=gammas[0]), costs[:1])))
            options = best_of(seen).options
        gammas, costs = self._grid(options)
        for gamma in gammas:
            seen.append((yield from self._try(replace(options, gamma=gamma), costs)))
        best, steps = best_of(seen), list(_STEPS)
        while True:
            for step in steps:
                seen.append((yield from self._try(self._stepped(best.options, step))))
                if seen[-1].beats(best, _WORTH_A_STEP * abs(best.gain)):
                    best, steps = seen[-1], [step, *(other for other in _STEPS if other != step)]
                    break
            else:
                return best_of(seen)

    def _follow_ridge(self, start: Options) -> Candidates:
        """From the best point for the virtual label's duels, the best for the whole model.

        Duels of two labels have few rows, and do better with a smaller gamma and a larger C.
        Scores within a standard error count as equal, and then only a clearly better ranking
        is worth a step.
        """
        best = chosen = yield from self._try(start)
        while True:
            trial = yield from self._try(self._stepped(chosen.options, _ALONG_RIDGE))
            ranks_better = trial.ranking_loss < (1 - _WORTH_A_RIDGE_STEP) * chosen.ranking_loss
            if trial is chosen or not trial.beats(
                best, -best.error if ranks_better else best.error
            ):
                return chosen
            best, chosen = best_of([best, trial]), trial

    def _finalists(self, best: Trial) -> list[tuple[Any, float]]:
        """Gamma and C of the best, of the steps that more rows favour, and of a runner-up."""
        others = [each for each in self.trials if each.options.scale == best.options.scale]
        ranked = [each.options for each in sorted(others, key=lambda t: (t.shortfall, -t.gain))]
        steps = [self._stepped(best.options, step) for step in ((1, 4), (2, 1))]
        points = dict.fromkeys((each.gamma, each.C) for each in (best.options, *steps, *ranked))
        return list(points)[:_FINALISTS]

    def _try(self, options: Options, costs: list[float] | None = None) -> Candidates:
        """The best trial of these options over the costs. None is scored twice in a stage."""

        def unchosen(options: Options) -> Options:
            given = self._given
            return replace(options, threshold=given.threshold, min_labels=given.min_labels)

        def trial_of(C: float) -> Trial | None:
            wanted = replace(unchosen(options), C=C)
            known = (each for each in self.trials[self._start :] if each.options.C == C)
            return next((each for each in known if unchosen(each.options) == wanted), None)

        costs = costs or [options.C]
        if new := [C for C in costs if not trial_of(C)]:
            yield self._stage, unchosen(options), new
        return best_of(filter(None, map(trial_of, costs)))

    def _stage_of(self, rows: int) -> Stage:
        if self._is_large:
            return Stage(*sample_of(self._problem, self._splits, rows, self._given.seed))
        return Stage(self._problem, self._splits)

    def _enter(self, stage: Stage) -> None:
        self._stage, self._start = stage, len(self.trials)

    def _listed(self, options: Options) -> tuple[list[Any] | None, list[float] | None]:
        """The gammas and the costs that are the only ones to try, if any."""
        has_gamma = "gamma" in kernel_named(options.kernel).parameters
        costs = self._goal.C if options.nu is None else [options.C]
        return self._goal.gamma if has_gamma else [None], costs

    def _grid(self, options: Options) -> tuple[list[Any], list[float]]:
        (gammas, costs), (gamma_unit, cost_unit) = self._listed(options), self._units(options)
        count = None if len(self._stage.problem) < _FEW_ROWS else 1
        return (
            gammas or [gamma_unit * factor for factor in _GAMMAS[:count]],
            costs or [cost_unit * factor for factor in _COSTS[:count]],
        )

    def _stepped(self, options: Any, step: tuple[float, float]) -> Options:
        """Values that the user listed, and those at the end of their range, stay as they are."""
        (gammas, costs), (gamma_unit, cost_unit) = self._listed(options), self._units(options)
        gamma, C = options.gamma, options.C
        if not gammas and 1 / _WIDEST_GAMMA <= gamma * step[0] / gamma_unit <= _WIDEST_GAMMA:
            gamma *= step[0]
        if not costs and 1 / _WIDEST_COST <= C * step[1] / cost_unit <= _WIDEST_COST:
            C *= step[1]
        stepped: Options = replace(options, gamma=gamma, C=C)
        return stepped

    def _units(self, options: Options) -> tuple[float, float]:
        """Of gamma and of C, from the data's spread. Without a gamma, C carries its units."""
        kernel, problem = kernel_named(options.kernel), self._stage.problem
        key = options.kernel, options.scale
        if key not in self._spreads:
            encoding, X = encoded(problem, options)
            self._spreads[key] = kernel.spread(X, encoding.base, problem.weights)
        unit = float(f"{1 / self._spreads[key]:.2g}") if self._spreads[key] > 1e-200 else 1.0
        return unit, (1.0 if "gamma" in kernel.parameters else unit) / problem.weight_unit


def _feasible(problem: Problem, variants: list[Options]) -> list[Options]:
    feasible, errors = [], []
    for options in variants:
        try:
            if options.nu is not None:
                make_job(problem, options)
            feasible.append(options)
        except InfeasibleNuError as error:
            errors.append(error)
    if not feasible:
        raise errors[0]
    for cause in dict.fromkeys(map(str, errors)):
        warn(f"{cause}; it was passed over")
    return feasible


def _splits(problem: Problem, folds: Any, seed: int) -> list[Split]:
    if folds is not None:
        return splits_for(problem, folds, seed)
    units = len(problem) if problem.groups is None else len(np.unique(problem.groups))
    if units < 2:
        raise ValueError("tuning needs at least two rows or groups, but n_samples = 1")
    if len(problem) >= _FEW_ROWS:
        return splits_for(problem, min(units, 3), seed)
    # With few rows, the best threshold moves from one draw of the folds to the next.
    return [split for draw in range(2) for split in splits_for(problem, min(units, 5), seed + draw)]


def _distinct_scalings(problem: Problem) -> list[str | None]:
    """A scaling that stretches all features about alike is only another gamma."""
    X, weights = weighted_rows(problem.encoded()[1], problem.weights)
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
