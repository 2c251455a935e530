"""Climbs on a grid of gamma and C where they cannot be learned, as for the hinge or for nu."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from .._core.kernels.functions import kernel_named
from .._data.problem import Problem, Recipe
from .goal import Goal
from .trials import Trial, best_of

# Factors on gamma and C. Good points form a ridge from a large gamma to a large C.
_MOVES = ((1, 4), (1, 0.25), (2, 1), (0.5, 1), (0.5, 4), (2, 0.25))
_MOST_MOVES = 8  # which reach far beyond any useful point
_WORTH_A_MOVE = 1e-3  # of the score


def centre(problem: Problem, options: Recipe, goal: Goal) -> Recipe:
    """Start at the first listed values, or else at the data's own spread."""
    kernel, (encoding, X) = kernel_named(options.kernel), problem.encoded(options)
    spread = kernel.spread(X, encoding.base, problem.weights)
    unit = float(f"{1 / spread:.2g}") if spread > 1e-200 else 1.0
    gammas, costs = _listed(options, goal)
    # Without a gamma, C carries the units.
    C = 4 * (1.0 if "gamma" in kernel.parameters else unit) / problem.weight_unit
    return replace(options, gamma=gammas[0] if gammas else unit, C=costs[0] if costs else C)


def climbed(best: Trial, goal: Goal, trials_at: Callable[[Any, list[float]], list[Trial]]) -> Trial:
    """Try all listed values, and then move the others to a better neighbour while there is one."""
    gammas, costs = _listed(best.options, goal)
    for gamma in gammas or [best.options.gamma]:
        best = best_of([best, *trials_at(gamma, costs or [best.options.C])])
    moves = [move for move in _MOVES if not ((gammas and move[0] != 1) or (costs and move[1] != 1))]
    for _ in range(_MOST_MOVES):
        before: Any = best.options
        for move in moves:
            gamma = before.gamma if gammas else before.gamma * move[0]
            (trial,) = trials_at(gamma, [before.C * move[1]])
            if trial.beats(best, _WORTH_A_MOVE * abs(best.gain)):
                best, moves = trial, [move, *(other for other in moves if other != move)]
                break
        if best.options is before:
            break
    return best


def _listed(options: Recipe, goal: Goal) -> tuple[list[Any] | None, list[float] | None]:
    """Give the gammas and the costs that are the only ones to try, if any."""
    has_gamma = "gamma" in kernel_named(options.kernel).parameters
    return goal.gamma if has_gamma else [None], goal.C if options.nu is None else [options.C]
