"""The search of `tune`: one loop, and the policy that says what it tries next."""

from __future__ import annotations

import os
from collections.abc import Generator, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Any, TypeAlias

import numpy as np

from .._base import Array, Options, is_real, used_columns, warn
from .._data import Problem
from .._kernels import kernel_named
from .._strategies import strategy_for
from .._training import InfeasibleNuError, Split, encoded, make_job, workspace_for
from .folds import sample_of, splits_for
from .goal import Goal
from .grid import ALONG_RIDGE, COST_STEPS, STEPS, Grid, Step
from .scoring import Trial, best_of, score
from .stand_in import StandIn

# Scores settle long before the solver does, so the search stops it early.
_SEARCH_TOLERANCE = float(os.environ.get("TOL", 0.05))
_FEW_ROWS = 500
_WORTH_A_STEP = 1e-3  # of the score
_MANY_CELLS = 20_000  # rows x labels; from here on, one fold is enough to climb by
_PAIR_COSTS = (0.25, 4)
# The stand-in's rows, and the scalings that it climbs from: plainly, and in a thorough search.
_STAND_IN_ROWS, _CLIMBS = (
    (int(os.environ.get("R0", 1000)), int(os.environ.get("R1", 1500))),
    (1, int(os.environ.get("CL", 2))),
)
_MOST_WEIGHTS = 5000  # features; more would be learned from too few rows
# Beyond the first count of rows, the search sees only the second, and its finalists the third.
_LARGE_ROWS, _SEARCH_ROWS, _CONFIRM_ROWS = 8000, 4000, 16000
_CONFIRMING_STEPS = ((1, 1), (1, 4), (2, 1))  # more rows favour these


@dataclass(frozen=True, eq=False)
class Stage:
    """Scores compare only on the same rows and splits."""

    problem: Problem
    splits: list[Split]


# Yields a stage, the options for all of its splits and then for each, and values of C.
Candidate: TypeAlias = tuple[Stage, Options, list[Options] | None, list[float]]
# It finds their trials in `Policy.trials`.
Candidates: TypeAlias = Generator[Candidate, None, Trial]


def search(problem: Problem, options: Options, goal: Goal) -> tuple[Trial, list[Trial]]:
    """The chosen trial, and all of them."""
    policy = Policy(problem, options, goal)
    for rows, candidates in groupby(policy, lambda candidate: candidate[0].problem):
        with workspace_for(rows, options, "tuning", many_gammas=True) as workspace:
            for stage, tried, by_split, costs in candidates:
                policy.trials += score(workspace, stage.splits, tried, by_split, costs, goal)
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
        self._grid = Grid(self._stage.problem, goal)
        self._start = 0  # of the stage's trials
        self._rounds: list[Options] = []  # that led to the learned column weights
        self._split_weights: list[Any] = []  # the same rounds on each split's training rows
        self.trials: list[Trial] = []

    def __iter__(self) -> Iterator[Candidate]:
        self.chosen = yield from self._candidates()

    def _candidates(self) -> Candidates:
        goal, rows, all_folds = self._goal, len(self._problem), self._stage
        if self._is_large:
            warn(
                f"of the {rows:,} rows, tune searches on about {_SEARCH_ROWS:,}, and confirms "
                f"its best candidates on {min(rows, _CONFIRM_ROWS):,}; the model gets all"
            )
        is_free = not (goal.C or goal.gamma or goal.candidates or goal.has_own_splits)
        if is_free and not goal.thorough and all_folds.problem.Y.size >= _MANY_CELLS:
            self._enter(Stage(all_folds.problem, all_folds.splits[:1]))
        # 1. The best point for each combination of the listed options.
        stand_in, winners = self._stand_in(np.arange(len(self._stage.problem)), 0), []
        for options in _feasible(self._problem, goal.variants(self._given)):
            winners.append((yield from self._best_point(self._cheapened(options), stand_in)))
        best = best_of(winners)
        # 2. Column weights stay if they win on rows that they have not seen.
        if self._may_learn_weights(best.options):
            stand_in = self._stand_in(np.arange(len(self._stage.problem)), 1)
            self._rounds = stand_in.weightings(self._unchosen(best.options), self._grid)
            if len(self._rounds) > 1:
                weighted = yield from self._climb(self._rounds[-1], COST_STEPS)
                best = (
                    weighted
                    if (
                        weighted.clearly_beats(best)
                        if os.environ.get("WC")
                        else weighted.beats(best)
                    )
                    else best
                )
        # 3. The duels join. They have few rows, which suit a smaller gamma and a larger C.
        strategy = strategy_for(self._problem, self._given.strategy).name
        finalists = [best]
        if best.options.strategy != strategy:
            whole = yield from self._climb(replace(best.options, strategy=strategy), [ALONG_RIDGE])
            finalists = [best] if best.clearly_beats(whole) else [whole, best]
            finalists = finalists if self._given.strategy is None else [whole]
        # 4. What one fold found is scored on all, and what a sample found on more rows.
        self._enter(all_folds)
        for at, each in enumerate(finalists):
            finalists[at] = yield from self._try(each.options)
        best = finalists[-1] if finalists[-1].clearly_beats(finalists[0]) else finalists[0]
        if self._is_large:
            self._enter(self._stage_of(_CONFIRM_ROWS))
            for step in _CONFIRMING_STEPS:
                yield from self._try(self._grid.stepped(best.options, step))
            best = best_of(self.trials[self._start :])
        if goal.per_pair:
            pair_C = [best.options.C * each for each in _PAIR_COSTS]
            best = yield from self._try(replace(best.options, pair_C=pair_C))
        return best

    def _cheapened(self, options: Options) -> Options:
        """Without the duels, where label sets are about the same without them."""
        strategy = strategy_for(self._problem, options.strategy)
        is_alike = strategy.duels and self._goal.measure.of_sets
        return replace(options, strategy=(is_alike and strategy.without_duels) or strategy.name)

    def _best_point(self, options: Options, stand_in: StandIn) -> Candidates:
        grid, goal = self._grid, self._goal
        centres = [grid.centre(replace(options, scale=scale)) for scale in grid.scalings(options)]
        (gammas, costs), seen = grid.listed(options), []
        # The stand-in knows neither other kernels nor splits that the user gave.
        if options.kernel == "rbf" and not (gammas or costs) and not goal.has_own_splits:
            for proposal in stand_in.proposals(centres, grid, _CLIMBS[goal.thorough])[
                : int(os.environ.get("FI", 9))
            ]:
                seen.append((yield from self._try(proposal)))
            # Its order is steadier than these scores, so only a clear win overturns it.
            best = best_of(seen) if best_of(seen).clearly_beats(seen[0]) else seen[0]
            return (yield from self._climb(best.options, COST_STEPS))
        for centre in centres if len(centres) > 1 else ():
            seen.append((yield from self._try(centre)))
        centre = best_of(seen).options if seen else centres[0]
        for gamma in gammas or [centre.gamma]:
            seen.append((yield from self._try(replace(centre, gamma=gamma), costs)))
        return (yield from self._climb(best_of(seen).options, STEPS))

    def _climb(self, start: Options, steps: Sequence[Step]) -> Candidates:
        best = yield from self._try(start)
        for step in steps:
            trial = yield from self._try(self._grid.stepped(best.options, step))
            is_smoother = step[0] <= 1 and step[1] < 1  # then any gain will do
            if trial.beats(best, 0 if is_smoother else _WORTH_A_STEP * abs(best.gain)):
                again = [step, *(other for other in steps if other != step)]
                return (yield from self._climb(trial.options, again))
        return best

    def _may_learn_weights(self, options: Options) -> bool:
        if (
            not self._goal.thorough
            or options.kernel != "rbf"
            or "column_weights" in self._goal.fixed
        ):
            return False
        encoding, X = encoded(self._stage.problem, options)
        return (
            is_real(options.gamma)
            and 1 < len(encoding.attributes or used_columns(X)) <= _MOST_WEIGHTS
        )

    def _by_split(self, options: Options) -> list[Options] | None:
        """Learned column weights are learned again for each split, without its test rows."""
        if options.column_weights == self._given.column_weights:
            return None
        for split in self._stage.splits[len(self._split_weights) :]:
            stand_in, weights = self._stand_in(split.train, 1), None
            for each in self._rounds[:-1]:
                weights = stand_in.reweighted(replace(each, column_weights=weights)).column_weights
            self._split_weights.append(weights)
        return [replace(options, column_weights=weights) for weights in self._split_weights]

    def _try(self, options: Options, costs: list[float] | None = None) -> Candidates:
        """The best trial of these options over the costs. None is scored twice in a stage."""
        options, costs = self._unchosen(options), costs or [options.C]

        def trial_of(C: float) -> Trial | None:
            wanted = replace(options, C=C)
            known = (each for each in self.trials[self._start :] if each.options.C == C)
            return next((each for each in known if self._unchosen(each.options) == wanted), None)

        if new := [C for C in costs if not trial_of(C)]:
            yield self._stage, options, self._by_split(options), new
        return best_of(filter(None, map(trial_of, costs)))

    def _unchosen(self, options: Options) -> Options:
        """Without what scoring chooses."""
        return replace(options, threshold=self._given.threshold, min_labels=self._given.min_labels)

    def _stand_in(self, rows: Array, i) -> StandIn:
        count = _STAND_IN_ROWS[i]
        return StandIn(self._stage.problem, rows, count, self._given.seed)

    def _enter(self, stage: Stage) -> None:
        if stage is not self._stage:
            self._stage, self._start, self._split_weights = stage, len(self.trials), []

    def _stage_of(self, rows: int) -> Stage:
        if self._is_large:
            return Stage(*sample_of(self._problem, self._splits, rows, self._given.seed))
        return Stage(self._problem, self._splits)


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
    if len(problem) >= _FEW_ROWS and not os.environ.get("MF"):
        return splits_for(problem, min(units, 3), seed)
    # With few rows, the best threshold moves from one draw of the folds to the next.
    return [
        split
        for draw in range(1 if len(problem) >= _FEW_ROWS else 2)
        for split in splits_for(problem, min(units, 5), seed + draw)
    ]
