"""Runs `tune`: it encodes, learns, lets LibSVM score a short list, and chooses thresholds."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Any

import numpy as np

from .._core.fit import HeldOut, held_out
from .._core.job import Split, make_job
from .._core.kernels.functions import kernel_named
from .._core.options import NoSolutionError
from .._core.workspace import Workspace, workspace_for
from .._data.problem import Problem, Recipe
from .._utils.arrays import first_twins
from .._utils.checks import warn
from .._utils.progress import Progress, announce
from .candidates import Candidate, is_servable, learned, scalings
from .folds import sample_of, splits_for
from .goal import Goal
from .grid import centre, climbed
from .learning import least_ridge
from .order import STRETCHES
from .trials import Trial, baseline_for, best_of, trial_of

USUAL_FITS = 6  # about what a search costs, for the progress bar
_TOLERANCE = 0.1  # scores settle long before the solver does
_FEW_ROWS = 500  # below these, the best threshold moves from one draw of the folds to the next
_SCORED_ROWS = (5000, 12_000)  # for many labels and for few; more would cost like the last fit
_AMPLE_CELLS = 200_000  # rows times labels, with which one fold tells candidates apart
_MANY_LABELS = 60  # beyond these, the duels take most of the time
_FAR_LESS = 0.1  # of a score, which is worth a warning


def search(problem: Problem, options: Recipe, goal: Goal) -> tuple[Trial, list[Trial]]:
    """Give the chosen trial, whose options are those of the last fit, and all trials."""
    tol = options.tol if "tol" in goal.fixed else _TOLERANCE
    with closing(Progress("tuning", options.progress)) as progress:
        progress.expect(USUAL_FITS)
        # 1. The size of the data decides on the rows and the folds.
        scorer = _Scorer(*_rows_and_splits(problem, options, goal), goal, progress)
        # 2. Find the best kernel, without duels, for each combination of the listed options.
        variants = goal.variants(replace(options, probability=False, tol=tol))
        best = best_of(_best_kernels(scorer, variants, problem))
        # 3. Try that kernel with balanced classes, with duels, and with a C for each pair.
        best = _with_duels(scorer, _with_balanced_classes(scorer, best), options.strategy)
        if goal.per_pair:
            best = scorer.varied(best, lambda each: replace(each, pair_C=[each.C / 4, 4 * each.C]))
        # 4. Say so if the score is not what it seems.
        _warn_of_luck(scorer, best)
        _warn_if_repeats_carry(scorer, best)
    # On large data a tighter fit would take long, and the score was found without it.
    tol = tol if len(scorer.problem) < len(problem) else options.tol
    last = replace(best.options, probability=options.probability, tol=tol)
    return replace(best, options=last), list(scorer.candidates)


def chosen(preferred: Sequence[Trial], others: Sequence[Trial]) -> Trial:
    """Take the best preferred trial, unless another beats it by more than a standard error."""
    first, best = best_of(preferred or others), best_of([*preferred, *others])
    return best if best is not first and best.beats(first, best.error_against(first)) else first


@dataclass(eq=False)
class _Scorer:
    """Has LibSVM score candidates on one set of splits, and remembers the trials."""

    problem: Problem
    splits: list[Split]
    goal: Goal
    progress: Progress
    candidates: dict[Trial, Candidate] = field(default_factory=dict)

    def scored(self, *alike: Candidate, workspace: Workspace | None = None) -> list[Trial]:
        """Score one candidate or, in a workspace, some that differ in C. None is scored twice."""
        if new := [each for each in alike if each not in self.candidates.values()]:
            for each, tested in zip(new, self._results(new, workspace), strict=True):
                self.candidates[trial_of(each.options, tested, self.problem, self.goal)] = each
        return [trial for trial, each in self.candidates.items() if each in alike]

    def varied(self, trial: Trial, change: Callable[[Any], Recipe]) -> Trial:
        options, by_split = self.candidates[trial]
        return self.scored(Candidate(change(options), tuple(map(change, by_split))))[0]

    def climbed_from(self, start: Trial) -> Trial:
        """Climb on the grid, whose points share their distances."""
        options, many_gammas = self.candidates[start].options, len(self.goal.gamma or ()) != 1
        data = self.problem.training_set(options)
        with workspace_for(data, options, self.progress, many_gammas) as workspace:

            def trials_at(gamma: Any, costs: list[float]) -> list[Trial]:
                alike = (Candidate(replace(options, gamma=gamma, C=C)) for C in costs)
                return self.scored(*alike, workspace=workspace)

            return climbed(start, self.goal, trials_at)

    def tested(self, options: Recipe, splits: list[Split]) -> list[HeldOut]:
        with workspace_for(self.problem.training_set(options), options, self.progress) as workspace:
            return held_out(workspace, options, splits, [options.C])[0]

    def _results(self, alike: list[Candidate], workspace: Workspace | None) -> list[list[HeldOut]]:
        options, by_split = alike[0]
        if workspace:
            return held_out(workspace, options, self.splits, [each.options.C for each in alike])
        if not by_split:
            return [self.tested(options, self.splits)]
        runs = zip(by_split, self.splits, strict=True)
        return [[self.tested(own, [split])[0] for own, split in runs]]


def _rows_and_splits(problem: Problem, options: Recipe, goal: Goal) -> tuple[Problem, list[Split]]:
    is_small, units, seed = len(problem) < _FEW_ROWS, problem.most_folds, options.seed
    if goal.folds is not None:
        splits = splits_for(problem, goal.folds, seed, bool(goal.shuffle))
    elif units < 2:
        raise ValueError("tuning needs at least two rows or groups, but n_samples = 1")
    elif not goal.shuffle:
        splits = splits_for(problem, min(units, STRETCHES if is_small else 3), seed, shuffle=False)
    elif is_small:
        splits = [*chain(*(splits_for(problem, min(units, 5), seed + draw) for draw in range(2)))]
    else:
        splits = splits_for(problem, min(units, 3), seed)
    rows = int(np.clip(_AMPLE_CELLS / len(problem.labels), *_SCORED_ROWS))
    # The columns of a given kernel are its rows, so it cannot be cut.
    if len(problem) > rows and kernel_named(options.kernel).has_features:
        warn(f"of the {len(problem):,} rows, tune searches on about {rows:,}; the model gets all")
        problem, splits = sample_of(problem, splits, rows, seed)
    if goal.folds is None and not (goal.C or goal.gamma) and problem.Y.size > _AMPLE_CELLS:
        splits = splits[-1:]
    return problem, splits


def _best_kernels(scorer: _Scorer, variants: list[Recipe], whole: Problem) -> list[Trial]:
    """Pass over the options for which there is no solution, unless that is all of them."""
    trials, errors = [], []
    for options in variants:
        try:
            if options.nu is not None:
                make_job(whole.training_set(options), options)
            trials.append(_best_kernel(scorer, options, len(whole)))
        except NoSolutionError as error:
            errors.append(error)
    if not trials:
        raise errors[0]
    for cause in dict.fromkeys(map(str, errors)):
        warn(f"{cause}; it was passed over")
    return trials


def _best_kernel(scorer: _Scorer, options: Recipe, rows: int) -> Trial:
    problem, goal = scorer.problem, scorer.goal
    strategy = problem.strategy(options.strategy)
    options = replace(options, strategy=strategy.without_duels or strategy.name)
    if goal.learns(options):
        announce("learning the kernel")
        candidates = learned(problem, scorer.splits, options, goal, rows)
    else:
        each_scaled = scalings(problem, options, goal)
        candidates = [Candidate(centre(problem, each, goal)) for each in each_scaled]
    announce("scoring the candidates")
    trials = [trial for each in candidates for trial in scorer.scored(each)]
    if problem.is_table:
        best = chosen([each for each in trials if each.options.column_weights], trials)
    else:
        best = chosen([each for each in trials if is_servable(each.options)], trials)
    if not goal.learns(options):
        return scorer.climbed_from(best)
    # The kernel was learned on batches, and more rows can bear a narrower one.
    rivals = [scorer.varied(best, lambda one: replace(one, gamma=4 * one.gamma, C=one.C / 4))]
    if rows > len(problem):
        rivals.append(scorer.varied(best, lambda one: replace(one, gamma=2 * one.gamma)))
    if best.options.C * problem.weight_unit > 0.25 / least_ridge(rows):  # learning met its bound
        rivals.append(scorer.varied(best, lambda one: replace(one, C=16 * one.C)))
    return chosen([best], rivals)


def _with_balanced_classes(scorer: _Scorer, best: Trial) -> Trial:
    if (
        scorer.goal.metric not in ("macro_f1", "macro_recall", "balanced_accuracy")
        or not scorer.problem.strategy(best.options.strategy).single_label
        or best.options.nu is not None
        or "class_weight" in scorer.goal.fixed
    ):
        return best
    return best_of([best, scorer.varied(best, lambda each: replace(each, class_weight="balanced"))])


def _with_duels(scorer: _Scorer, best: Trial, named: str | None) -> Trial:
    strategy, goal = scorer.problem.strategy(named), scorer.goal
    is_worthwhile = named or goal.ranks_all_labels or strategy.labels <= _MANY_LABELS
    if strategy.name == best.options.strategy or not is_worthwhile:
        return best
    announce("adding the duels")
    duels = [scorer.varied(best, lambda each: replace(each, strategy=strategy.name))]
    if goal.ranks_all_labels:  # duels have few rows, which suit a larger C
        duels.append(scorer.varied(duels[0], lambda each: replace(each, C=4 * each.C)))
    if named:
        return best_of(duels)
    return chosen(duels, [best])


def _warn_of_luck(scorer: _Scorer, best: Trial) -> None:
    """Ask for two standard errors, since the best of several trials may have been lucky."""
    baseline = baseline_for(best, scorer.problem, scorer.goal)
    if not (scorer.goal.min_precision or best.beats(baseline, 2 * best.error_against(baseline))):
        warn(
            f"tune does no better than the baseline that ignores the features, beyond luck "
            f"({scorer.goal.metric} {best.score:.3f} against {baseline.score:.3f})"
        )


def _warn_if_repeats_carry(scorer: _Scorer, best: Trial) -> None:
    """Say so if the score rests on the guess that new rows will repeat the training rows."""
    problem, options = scorer.problem, scorer.candidates[best].options
    if problem.groups is not None or scorer.goal.has_own_splits:
        return
    twins = first_twins(problem.encoded(options)[1], np.arange(len(problem)))
    kinds = len(np.unique(twins))
    if kinds < 3 or kinds > (1 - _FAR_LESS) * problem.most_folds:
        return
    apart = splits_for(replace(problem, groups=twins), 3, options.seed)
    unseen = trial_of(options, scorer.tested(options, apart), problem, scorer.goal)
    if best.gain - unseen.gain > _FAR_LESS:
        warn(
            f"many rows have the same features, and tune assumes that new rows will repeat "
            f"them too; rows that it never saw would score {unseen.score:.3f}, and not "
            f"{best.score:.3f}. If they are mere copies, give groups (--groups) that keep them "
            "together"
        )
