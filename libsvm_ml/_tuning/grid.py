"""Lists the points that the search can visit, and the steps between them."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np

from .._core.kernels.functions import kernel_named
from .._data.encoding.scaling import fit_scaler, row_lengths
from .._data.problem import Problem, Recipe
from .._utils.arrays import column_ranges, narrowed, stored, weighted_rows
from .goal import Goal

Step: TypeAlias = tuple[float, float]  # factors on gamma and C

# Good points form a ridge from large gamma to large C.
ALONG_RIDGE = (0.5, 4)
COST_STEPS = ((1, 4), (1, 0.25))
STEPS = (*COST_STEPS, (2, 1), (0.5, 1), ALONG_RIDGE, (2, 0.25))
_FIRST_COST = 4
_AFFINE = ("minmax", "standard")  # which svm-scale can do
_SLOW_DEVIATION = 10  # beyond it, LibSVM crawls on an unscaled product kernel
_RAMPS_UP_TO = 500  # features; each becomes eight
_WIDEST_GAMMA, _WIDEST_COST = 2**7, 2**10  # how far from their units they may go


class Grid:
    def __init__(self, problem: Problem, goal: Goal) -> None:
        self._problem, self._goal = problem, goal
        self._spreads: dict[Any, float] = {}

    def scalings(self, options: Recipe) -> list[str | None]:
        """List the scalings that could change the result."""
        goal, problem = self._goal, self._problem
        if not goal.choose_scale:
            return [options.scale]
        if not kernel_named(options.kernel).has_features:
            return [None]
        encoding, X = problem.encoded()
        X, weights = weighted_rows(encoding.without_text(X), problem.weights)
        values, deviations = stored(X), fit_scaler(X, "standard", weights).plain()["spread"]
        has_numbers = ((values != 0) & (values != 1)).any()
        is_slow = options.kernel != "rbf" and deviations.max(initial=0) > _SLOW_DEVIATION
        scalings: list[str | None] = [] if is_slow else [None]
        if not (problem.is_table or (goal.thorough and has_numbers)):
            # Other units alone act as another gamma or C, which matters only if those are listed.
            units_matter = has_numbers and (goal.C or goal.gamma)
            for name in _AFFINE:
                spread = fit_scaler(X, name, weights).plain()["spread"]
                if len(spread) and (units_matter or spread.max() > 2 * spread.min()):
                    scalings.append(name)
        if has_numbers:
            scalings.append("robust")
        if goal.thorough and values.any():
            lengths, ranges = row_lengths(X), np.ptp(column_ranges(narrowed(X)[0]), axis=0)
            if has_numbers and len(ranges) <= _RAMPS_UP_TO:
                scalings += ["ramps", "steps"]
            # A row of signed measurements in different units has no length to speak of.
            has_mixed_units = values.min() < 0 and ranges.max() > 10 * np.median(ranges)
            if lengths.std() > 0.02 * lengths.mean() and not has_mixed_units:
                scalings.append("l2")
        return scalings

    def listed(self, options: Recipe) -> tuple[list[Any] | None, list[float] | None]:
        """Give the gammas and the costs that are the only ones to try, if any."""
        has_gamma = "gamma" in kernel_named(options.kernel).parameters
        costs = self._goal.C if options.nu is None else [options.C]
        return self._goal.gamma if has_gamma else [None], costs

    def centre(self, options: Recipe) -> Recipe:
        (gammas, costs), (gamma_unit, cost_unit) = self.listed(options), self._units(options)
        C = costs[0] if costs else cost_unit * _FIRST_COST
        return replace(options, gamma=gammas[0] if gammas else gamma_unit, C=C)

    def stepped(self, options: Any, step: Step) -> Recipe:
        """Move a point by one step.

        Values that the user listed, or at the end of their range, stay.
        """
        (gammas, costs), (gamma_unit, cost_unit) = self.listed(options), self._units(options)
        gamma, C = options.gamma, options.C
        if not gammas and 1 / _WIDEST_GAMMA <= gamma * step[0] / gamma_unit <= _WIDEST_GAMMA:
            gamma *= step[0]
        if not costs and 1 / _WIDEST_COST <= C * step[1] / cost_unit <= _WIDEST_COST:
            C *= step[1]
        stepped: Recipe = replace(options, gamma=gamma, C=C)
        return stepped

    def _units(self, options: Recipe) -> tuple[float, float]:
        """Find the units of gamma and of C from the data's spread.

        Without a gamma, C carries its units.
        """
        kernel, problem = kernel_named(options.kernel), self._problem
        key = options.kernel, options.scale
        if key not in self._spreads:
            encoding, X = problem.encoded(options)
            self._spreads[key] = kernel.spread(X, encoding.base, problem.weights)
        unit = float(f"{1 / self._spreads[key]:.2g}") if self._spreads[key] > 1e-200 else 1.0
        return unit, (1.0 if "gamma" in kernel.parameters else unit) / problem.weight_unit
