"""Runs the search of `tune`."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from itertools import chain
from typing import TYPE_CHECKING, Any

import numpy as np

from .._core.fit import held_out
from .._core.job import Split, make_job, numbers_of
from .._core.kernels.functions import kernel_named
from .._core.options import NoSolutionError
from .._core.workspace import Workspace, workspace_for
from .._data.problem import Problem, Recipe
from .._utils.arrays import first_twins, used_columns
from .._utils.checks import warn
from .._utils.containers import is_real
from .._utils.progress import Progress, announce
from .folds import sample_of, splits_for
from .goal import Goal
from .grid import ALONG_RIDGE, COST_STEPS, STEPS, Grid, Step
from .order import STRETCHES, stretches_of
from .outcomes import Truth
from .trials import Trial, baseline_for, best_of, trial_of

if TYPE_CHECKING:
    from .stand_in import StandIn

# Scores settle long before the solver does, so the search stops it early.
_SEARCH_TOLERANCE = 0.05
_FEW_ROWS = 500
_MANY_CELLS = 20_000  # rows x labels; from here on, one fold is enough to climb by
_WORTH_A_STEP = 1e-3  # of the score
_LUCK = 2  # standard errors, by which the best of several points may beat the baseline by chance
_FAR_LESS = 0.1  # of a score
USUAL_FITS = 6  # about what a search costs, for the progress bar
_EACH_CLASS_COUNTS = ("macro_f1", "macro_recall", "balanced_accuracy")
_UNEVEN = 1.5  # times the rows of another class
_PAIR_COSTS = (0.25, 4)
# The stand-in's rows in a plain search, in a thorough one, and for column weights.
_PLAIN_ROWS, _THOROUGH_ROWS, _WEIGHING_ROWS = 600, 1000, 1500
_MOST_COLUMNS = 5000  # that can be weighted by so few rows
_FEW_COLUMNS, _REFINING_ROWS = 30, 2500  # on large data, so few weights are refined on more rows
# Beyond the first count of rows, the search sees only the second, and its finalists the third.
_LARGE_ROWS, _SEARCH_ROWS, _CONFIRM_ROWS = 8000, 4000, 12_000
_CONFIRMING_STEPS = ((1, 4), (2, 1))  # more rows favour these, and both cost time
_OTHER_SCALINGS = ("robust", "ramps", "steps", "l2")  # which svm-scale cannot do


@dataclass(frozen=True, eq=False)
class Stage:
    """Holds the rows and the splits on which scores can be compared."""

    problem: Problem
    splits: list[Split]


def search(problem: Problem, options: Recipe, goal: Goal) -> tuple[Trial, list[Trial]]:
    """Search the options, and give the chosen trial and all trials."""
    with closing(Progress("tuning", options.progress)) as progress, ExitStack() as open_workspace:
        progress.expect(USUAL_FITS)
        searcher = _Search(problem, options, goal, progress, open_workspace)
        return searcher.run(), searcher.trials


def last_tolerance(problem: Problem, options: Recipe, goal: Goal) -> float:
    """Give the `tol` of the last fit. On large data it stays that at which the score was found."""
    if _is_large(problem, options) and "tol" not in goal.fixed:
        return _SEARCH_TOLERANCE
    return options.tol


def _is_large(problem: Problem, options: Recipe) -> bool:
    # The columns of a given kernel are its rows, so it cannot be cut.
    return len(problem) > _LARGE_ROWS and kernel_named(options.kernel).has_features


class _Search:
    """Runs one search.

    `run` lists the steps, each gives its best trial, and `_try` scores one point.
    """

    def __init__(
        self, problem: Problem, options: Recipe, goal: Goal, progress: Progress, stack: ExitStack
    ) -> None:
        self._progress, self._stack = progress, stack
        self._workspace: Workspace | None = None
        tol = options.tol if "tol" in goal.fixed else _SEARCH_TOLERANCE
        self._problem, self._goal = problem, goal
        self._given = replace(options, probability=False, tol=tol)
        self._splits = _splits(problem, goal, options.seed)
        self._is_large = _is_large(problem, options)
        self._stage = self._stage_of(_SEARCH_ROWS)
        self._grid = Grid(self._stage.problem, goal)
        self._start = 0  # of the stage's trials
        self._rounds: list[Recipe] = []  # that led to the learned column weights
        self._split_weights: list[Any] = []  # the same rounds on each split's training rows
        self.trials: list[Trial] = []

    def run(self) -> Trial:
        goal, rows, all_folds = self._goal, len(self._problem), self._stage
        if self._is_large:
            warn(
                f"of the {rows:,} rows, tune searches on about {_SEARCH_ROWS:,}, and confirms "
                f"its best candidates on {min(rows, _CONFIRM_ROWS):,}; the model gets all"
            )
        is_plain = not (
            goal.C or goal.gamma or goal.candidates or goal.folds is not None or goal.thorough
        )
        if is_plain and all_folds.problem.Y.size >= _MANY_CELLS:
            self._enter(Stage(all_folds.problem, all_folds.splits[:1]))
        # 1. The best point for each combination of the listed options, still without the duels.
        announce("choosing the scaling, C and gamma")
        variants = _feasible(self._problem, goal.variants(self._given))
        best = best_of(self._best_point(self._cheapened(options)) for options in variants)
        # 2. Weights for the columns, for the virtual label, and for rare classes.
        if goal.thorough:
            announce("weighing the columns")
            best = self._with_cheapest_weights(best)
            best = self._with_lighter_virtual_label(best)
        best = self._with_balanced_classes(best)
        # 3. The duels join. They have few rows, which suit a smaller gamma and a larger C.
        finalists, strategy = [best], self._problem.strategy(self._given.strategy).name
        if best.options.strategy != strategy:
            announce("adding the duels")
            whole = self._climb(replace(best.options, strategy=strategy), [ALONG_RIDGE])
            if self._given.strategy is not None:
                finalists = [whole]
            elif not best.beats(whole, 2 * best.error_against(whole)):
                finalists = [whole, best]
        # 4. What one fold found is scored on all, and what a sample found on more rows.
        self._enter(all_folds)
        if not goal.shuffle and not (goal.C or goal.gamma or goal.candidates):
            # Stretches are few and unlike each other, so what wins there may have been lucky.
            finalists.insert(0, self._try(self._usual_centre(finalists[0].options.strategy)))
        best = self._first_unless_beaten([each.options for each in finalists])
        if self._is_large:
            self._enter(self._stage_of(_CONFIRM_ROWS))
            announce(f"confirming on {len(self._stage.problem):,} rows")
            best = self._cheapest_that_will_do(best.options)
        # 5. Scores that are no better than a blind guess cannot choose among the points.
        best = self._centre_unless_learned(best)
        if goal.per_pair:
            pair_C = [best.options.C * each for each in _PAIR_COSTS]
            best = self._try(replace(best.options, pair_C=pair_C))
        self._warn_if_repeats_carry(best)
        return best

    def _warn_if_repeats_carry(self, best: Trial) -> None:
        """Say so if the score rests on the guess that new rows will repeat the training rows."""
        problem, goal = self._stage.problem, self._goal
        if problem.groups is not None or goal.has_own_splits:
            return
        twins = first_twins(problem.encoded(best.options)[1], np.arange(len(problem)))
        kinds = len(np.unique(twins))
        if kinds < 3 or kinds > (1 - _FAR_LESS) * problem.most_folds:
            return
        options = self._unchosen(best.options)
        apart = splits_for(replace(problem, groups=twins), 3, options.seed)
        (results,) = held_out(self._workspace_for(options), options, apart, [options.C])
        unseen = trial_of(options, results, problem, goal)
        if best.gain - unseen.gain > _FAR_LESS:
            warn(
                f"many rows have the same features, and tune assumes that new rows will repeat "
                f"them too; rows that it never saw would score {unseen.score:.3f}, and not "
                f"{best.score:.3f}. If they are mere copies, give groups (--groups) that keep them "
                "together"
            )

    def _cheapest_that_will_do(self, found: Recipe) -> Trial:
        """Start at a small C, and move to a costlier point only if it wins by more than luck."""
        start = found
        while not self._goal.C and start.nu is None and start.C >= self._grid.centre(found).C:
            start = replace(start, C=start.C / 4)
        if self._goal.C:
            start = replace(start, C=self._goal.C[0])
        best = self._try(start)
        for C in self._goal.C or ():
            if C <= found.C:
                best = self._first_unless_beaten([best.options, replace(start, C=C)])
        for step in _CONFIRMING_STEPS:
            while True:
                trial = self._try(self._grid.stepped(best.options, step))
                if not trial.beats(best, trial.error_against(best)):
                    break
                best = trial
        return best

    def _centre_unless_learned(self, best: Trial) -> Trial:
        goal = self._goal
        baseline = baseline_for(best, self._stage.problem, self._stage.splits, goal)
        if goal.min_precision or best.beats(baseline, _LUCK * best.error_against(baseline)):
            return best
        finding = (
            f"tune does no better than the baseline that ignores the features, beyond luck "
            f"({goal.metric} {best.score:.3f} against {baseline.score:.3f})"
        )
        if goal.C or goal.gamma or goal.candidates:
            warn(finding)
            return best
        warn(f"{finding}, so C and gamma stay at the centre of its search")
        options = replace(self._given, strategy=best.options.strategy, scale=best.options.scale)
        return self._try(self._grid.centre(options))

    def _cheapened(self, options: Recipe) -> Recipe:
        """Drop the duels from the options, where the label sets are about the same without them."""
        strategy = self._problem.strategy(options.strategy)
        is_alike = strategy.duels and self._goal.measure.of_sets
        cheaper = strategy.without_duels if is_alike else None
        return replace(options, strategy=cheaper or strategy.name)

    def _best_point(self, options: Recipe) -> Trial:
        grid, goal = self._grid, self._goal
        centres = [grid.centre(replace(options, scale=scale)) for scale in grid.scalings(options)]
        gammas, costs = grid.listed(options)
        usual = self._usual_among(centres)
        # The stand-in knows neither other kernels nor splits that the user gave.
        if options.kernel == "rbf" and not (gammas or costs or goal.has_own_splits):
            rows, count = (_THOROUGH_ROWS, 2) if goal.thorough else (_PLAIN_ROWS, 1)
            stand_in = self._stand_in(rows)
            best = self._first_unless_beaten(stand_in.proposals(centres, grid, count))
            if best.options.scale not in [each.scale for each in usual]:
                best = self._if_it_beats(best, self._try(stand_in.proposals(usual, grid, 1)[0]))
            return self._climb(best.options, COST_STEPS)
        leader = best_of(map(self._try, centres))
        seen = [self._if_it_beats(leader, best_of(map(self._try, usual)))]
        for gamma in gammas or [seen[0].options.gamma]:
            seen.append(self._try(replace(seen[0].options, gamma=gamma), costs))
        return self._climb(best_of(seen).options, STEPS)

    def _usual_centre(self, strategy: str | None) -> Recipe:
        options = replace(self._given, strategy=strategy)
        scalings = [replace(options, scale=scale) for scale in self._grid.scalings(options)]
        return self._grid.centre(self._usual_among(scalings)[0])

    def _usual_among(self, centres: list[Recipe]) -> list[Recipe]:
        """List the scalings that another must beat: `train`'s on a table, and else svm-scale's."""
        if self._problem.is_table:
            usual = [each for each in centres if each.scale == "robust"]
        else:
            usual = [each for each in centres if each.scale not in _OTHER_SCALINGS]
        return usual or centres[:1]

    def _if_it_beats(self, other: Trial, usual: Trial) -> Trial:
        """Choose another scaling if it scores better.

        It must do so clearly where svm-scale matters, or where its last fit would cost more.
        """
        is_doubted = self._is_large or not (self._problem.is_table or self._goal.thorough)
        margin = other.error_against(usual) if is_doubted else 0.0
        return other if other.beats(usual, margin) else usual

    def _with_balanced_classes(self, best: Trial) -> Trial:
        """Try balanced classes.

        With a rare class an unweighted SVM may be flat, and then no threshold helps.
        """
        options, counts = best.options, Truth.of(self._problem).count(self._problem.Y, 0)
        if (
            self._goal.metric not in _EACH_CLASS_COUNTS
            or not self._problem.strategy(options.strategy).single_label
            or options.nu is not None
            or "class_weight" in self._goal.fixed
            or counts.max() < _UNEVEN * counts[counts > 0].min()
        ):
            return best
        balanced = replace(options, class_weight="balanced")
        return best_of([best, self._climb(balanced, STEPS[1::2])])

    def _first_unless_beaten(self, contenders: list[Recipe]) -> Trial:
        """Keep the first trial, unless another beats it by more than luck explains."""
        trials = list(map(self._try, contenders))
        first, best = trials[0], best_of(trials)
        return best if best.beats(first, best.error_against(first)) else first

    def _climb(self, start: Recipe, steps: Sequence[Step]) -> Trial:
        """Climb to the best neighbour.

        Once no row is at its bound, a larger C changes nothing, so a tie leads off that plateau.
        """
        best = self._try(start)
        for step in steps:
            trial = self._try(self._grid.stepped(best.options, step))
            is_back = step[0] == 1 and self._grid.centre(start).C <= trial.options.C < start.C
            if trial.beats(best, _WORTH_A_STEP * abs(best.gain) * (-1 if is_back else 1)):
                again = [step, *(other for other in steps if other != step)]
                return best_of([self._climb(trial.options, again), best])
        return best

    def _with_cheapest_weights(self, best: Trial) -> Trial:
        """On large data, first see whether weights let the usual scaling catch up."""
        alike = [each for each in self.trials if each.options.kernel == best.options.kernel]
        usual = [each for each in alike if each.options.scale == "robust"]
        if self._is_large and usual and best.options.scale != "robust":
            weighted = self._with_column_weights(best_of(usual))
            if not best.beats(weighted, best.error_against(weighted)):
                return weighted
        return self._with_column_weights(best)

    def _with_column_weights(self, best: Trial) -> Trial:
        """Try column weights, and keep them if they win on rows that they have not seen."""
        options = self._unchosen(best.options)
        encoding, X = self._stage.problem.encoded(options)
        columns = len(encoding.attributes or used_columns(X))
        if (
            options.kernel != "rbf"
            or not is_real(options.gamma)
            or "column_weights" in self._goal.fixed
            or not 1 < columns <= _MOST_COLUMNS
        ):
            return best
        self._rounds, self._split_weights = [], []
        if self._is_large and columns <= _FEW_COLUMNS:
            refined = self._stand_in(_REFINING_ROWS).refined(options, self._grid)
            return best_of([best, self._climb(refined, STEPS)])
        self._rounds = self._stand_in(_WEIGHING_ROWS).weightings(options, self._grid)
        weighted = self._rounds[-1]
        if weighted is options:
            return best
        # Each split may have a kernel of its own here, so all costs are tried in one pass.
        nearby = (self._grid.stepped(options, step).C for step in COST_STEPS)
        costs = list(dict.fromkeys([options.C, weighted.C, *nearby]))
        return best_of([best, self._try(weighted, costs)])

    def _with_lighter_virtual_label(self, best: Trial) -> Trial:
        """Try a lighter virtual label.

        F1 is best if a label is predicted from a chance of F1 / 2 on, but an SVM aims at 1 / 2.
        Where no row's chance is that high, its function is flat, and no threshold can mend that.
        """
        options, chance = best.options, best.score / 2
        is_free = options.nu is None and "class_weight" not in self._goal.fixed
        has_virtual = self._problem.strategy(options.strategy).has_virtual
        if not (is_free and has_virtual and self._goal.metric.endswith("_f1") and chance > 0.01):
            return best
        # A real label may have that name, but none has the virtual label's number.
        virtual = (
            numbers_of(self._problem.labels)[-1] if "virtual" in self._problem.labels else "virtual"
        )
        lighter = replace(options, class_weight={virtual: round(chance / (1 - chance), 2)})
        return best_of([best, self._climb(lighter, COST_STEPS)])

    def _try(self, options: Recipe, costs: list[float] | None = None) -> Trial:
        """Give the best trial of these options over the costs. None is scored twice in a stage."""
        options, costs = self._unchosen(options), costs or [options.C]
        known = {
            trial.options.C: trial
            for trial in self.trials[self._start :]
            if replace(self._unchosen(trial.options), C=options.C) == options
        }
        if new := [C for C in costs if C not in known]:
            runs = [
                held_out(self._workspace_for(own), own, splits, new)
                for own, splits in self._runs(options)
            ]
            for C, *parts in zip(new, *runs, strict=True):
                results = list(chain.from_iterable(parts))
                known[C] = trial_of(replace(options, C=C), results, self._stage.problem, self._goal)
                self.trials.append(known[C])
        return best_of(known[C] for C in costs)

    def _runs(self, options: Recipe) -> list[tuple[Recipe, list[Split]]]:
        """Train on each split.

        Column weights are learned again for each, without its test rows, unless they are too few
        to flatter so many rows.
        """
        splits = self._stage.splits
        if options.column_weights == self._given.column_weights or not self._rounds:
            return [(options, splits)]
        for split in splits[len(self._split_weights) :]:
            stand_in, weights = self._stand_in(_WEIGHING_ROWS, split), None
            for each in self._rounds[:-1]:
                weights = stand_in.reweighted(replace(each, column_weights=weights)).column_weights
            self._split_weights.append(weights)
        pairs = zip(self._split_weights, splits, strict=True)
        return [(replace(options, column_weights=weights), [split]) for weights, split in pairs]

    def _workspace_for(self, options: Recipe) -> Workspace:
        """Make a workspace with one encoding for the stage, so that all folds share a kernel."""
        data, last = self._stage.problem.training_set(options), self._workspace
        if last is None or last.data.X is not data.X or last.data.groups is not data.groups:
            self._stack.close()
            opening = workspace_for(data, options, self._progress, many_gammas=True)
            last = self._workspace = self._stack.enter_context(opening)
        return last

    def _unchosen(self, options: Recipe) -> Recipe:
        """Reset the options that are chosen while a trial is scored."""
        return replace(options, threshold=self._given.threshold, min_labels=self._given.min_labels)

    def _stand_in(self, count: int, split: Split | None = None) -> StandIn:
        from .stand_in import StandIn

        problem = self._stage.problem
        rows = np.arange(len(problem)) if split is None else split.train
        groups = problem.units
        if not self._goal.shuffle:
            groups = stretches_of(len(problem), groups, min(STRETCHES, problem.most_folds))
        return StandIn(problem, rows, count, self._given.seed, groups)

    def _enter(self, stage: Stage) -> None:
        if stage is not self._stage:
            self._stage, self._start = stage, len(self.trials)

    def _stage_of(self, rows: int) -> Stage:
        if self._is_large:
            return Stage(*sample_of(self._problem, self._splits, rows, self._given.seed))
        return Stage(self._problem, self._splits)


def _feasible(problem: Problem, variants: list[Recipe]) -> list[Recipe]:
    feasible, errors = [], []
    for options in variants:
        try:
            if options.nu is not None:
                make_job(problem.training_set(options), options)
            feasible.append(options)
        except NoSolutionError as error:
            errors.append(error)
    if not feasible:
        raise errors[0]
    for cause in dict.fromkeys(map(str, errors)):
        warn(f"{cause}; it was passed over")
    return feasible


def _splits(problem: Problem, goal: Goal, seed: int) -> list[Split]:
    if goal.folds is not None:
        return splits_for(problem, goal.folds, seed, bool(goal.shuffle))
    units = problem.most_folds
    if units < 2:
        raise ValueError("tuning needs at least two rows or groups, but n_samples = 1")
    is_small = len(problem) < _FEW_ROWS
    if not goal.shuffle:
        return splits_for(problem, min(units, STRETCHES if is_small else 3), seed, shuffle=False)
    if not is_small:
        return splits_for(problem, min(units, 3), seed)
    # With few rows, the best threshold moves from one draw of the folds to the next.
    return [split for draw in range(2) for split in splits_for(problem, min(units, 5), seed + draw)]
