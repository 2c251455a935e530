"""What `tune` is asked for, and the points that its search can visit."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from itertools import product
from typing import Any, TypeAlias

import numpy as np

from .._core.decomposition import Strategy
from .._core.kernel_functions import kernel_named
from .._core.utils.arrays import column_ranges, narrowed, stored, weighted_rows
from .._core.utils.options import as_list, check_choice, check_number, is_real, number_list
from .._data.labels import is_collection
from .._data.problem import Problem, Recipe
from .._data.scaling import fit_scaler, row_lengths
from .measures import CLASS_MEASURES, Conventions, Measure, Outcome, Truth, measure_named, measured

# The options that may be lists of candidates, besides C and gamma.
_LISTED = ("kernel", "nu", "degree", "class_weight")
_DOMINANT = 0.9  # where one class has this share of the rows, accuracy says little
_OWN = ("metric", "folds", "thorough", "per_pair", "C", "gamma", "min_precision", "zero_division")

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


@dataclass(frozen=True, kw_only=True)
class Goal:
    metric: Any = None
    folds: Any = None
    thorough: bool = False
    per_pair: bool = False
    C: Any = None
    gamma: Any = None
    choose_scale: bool = True
    min_precision: float | None = None
    zero_division: int = 0
    candidates: dict[str, list[Any]] = field(default_factory=dict)
    fixed: dict[str, Any] = field(default_factory=dict)  # the options of `train` that were given

    @classmethod
    def from_keywords(cls, keywords: dict[str, Any]) -> Goal:
        """Part the keywords of `tune` into what to search, and the options that are fixed."""
        fixed, candidates = _part_candidates(keywords)
        own = {name: fixed.pop(name) for name in _OWN if name in fixed}
        choose_scale = (scale := fixed.pop("scale", "auto")) == "auto"
        fixed |= {} if scale == "auto" else {"scale": scale}
        return cls(**own, choose_scale=choose_scale, candidates=candidates, fixed=fixed)

    def __post_init__(self) -> None:
        Conventions(zero_division=self.zero_division)
        check_choice("thorough", self.thorough, (False, True))
        check_choice("per_pair", self.per_pair, (False, True))
        if (
            self.min_precision is not None
            and check_number("min_precision", self.min_precision, above=0) > 1
        ):
            raise ValueError(f"min_precision must be at most 1, got {self.min_precision}")
        object.__setattr__(self, "C", _values("C", self.C))
        object.__setattr__(self, "gamma", _gammas(self.gamma))

    def variants(self, options: Recipe) -> list[Recipe]:
        """Every combination of the candidates, except those that differ in an unused degree."""
        variants: list[Recipe] = []
        for values in product(*self.candidates.values()):
            variant = replace(options, **dict(zip(self.candidates, values, strict=True)))
            if "degree" not in kernel_named(variant.kernel).parameters:
                variant = replace(variant, degree=options.degree)
            if self.per_pair:
                replace(variant, pair_C=1)  # fails now if the options forbid it
            variants += [] if variant in variants else [variant]
        return variants

    def with_metric_for(self, strategy: Strategy, problem: Problem) -> Goal:
        counts = Truth.of(problem).count(problem.Y, 0)
        of_classes = "macro_f1" if counts.max() >= _DOMINANT * counts.sum() else "accuracy"
        usual = of_classes if strategy.single_label else "micro_f1"
        default = "average_precision" if strategy.only_ranks else usual
        goal = replace(self, metric=default if self.metric is None else self.metric)
        if goal.metric in CLASS_MEASURES and not problem.single_label:
            raise ValueError(
                f"{goal.metric} is for single-label data; try subset_accuracy or example_accuracy"
            )
        if goal.needs_sets and strategy.only_ranks:
            lacking = goal.metric if goal.measure.of_sets else "precision"
            raise ValueError(
                f"{strategy.name} only ranks labels, so it has no {lacking}; use calibrated"
            )
        return goal

    @property
    def measure(self) -> Measure:
        if (measure := measure_named(self.metric)) is None:
            raise ValueError(
                f"unknown metric {self.metric!r}; use a measure of evaluate, "
                "such as micro_f1, macro_f1, hamming_loss, ranking_loss or accuracy"
            )
        return measure

    @property
    def needs_sets(self) -> bool:
        return self.measure.of_sets or self.min_precision is not None

    @property
    def moves_classes(self) -> bool:
        """Whether to choose the threshold of two classes. That would undo the user's weights."""
        is_weighted = self.fixed.get("class_weight") and "class_weight" not in self.candidates
        matters = (self.measure.of_sets or self.metric in CLASS_MEASURES) and not is_weighted
        return "threshold" not in self.fixed and bool(matters or self.min_precision)

    @property
    def has_own_splits(self) -> bool:
        return not (self.folds is None or is_real(self.folds))

    @property
    def chooses_min_labels(self) -> bool:
        return self.thorough and "min_labels" not in self.fixed

    def gain(self, outcome: Outcome) -> float:
        """The score, with the sign that makes more better."""
        return measured(outcome, self.metric) * (-1 if self.measure.is_loss else 1)


def _part_candidates(keywords: dict[str, Any]) -> tuple[dict[str, Any], dict[str, list[Any]]]:
    """The keywords with the first of each list in its place, and the lists."""
    lists: dict[str, list[Any]] = {}
    for name in filter(keywords.__contains__, _LISTED):
        given = keywords[name]
        if is_collection(given) and name == "class_weight":
            # Plain numbers are one weight for each label.
            is_one = not isinstance(given, list | tuple) or all(map(is_real, given))
            lists |= {} if is_one else {name: list(given)}
        elif is_collection(given):
            lists[name] = as_list(given)
        if lists.get(name) == []:
            raise ValueError(f"{name} must hold at least one candidate")
    return keywords | {name: values[0] for name, values in lists.items()}, lists


def _values(name: str, given: Any) -> list[float] | None:
    if name == "C" and is_real(given):
        return [Recipe(C=given).C * 1.0]
    return None if given is None else sorted(set(number_list(name, given, above=0)))


def _gammas(given: Any) -> list[Any] | None:
    """Numbers, and the words that `train` takes."""
    listed = given if isinstance(given, list | tuple) else [given]
    words = [Recipe(gamma=each).gamma for each in listed if isinstance(each, str)]
    if not words:
        return _values("gamma", given)
    numbers = [each for each in listed if not isinstance(each, str)]
    return [*dict.fromkeys(words), *(_values("gamma", numbers or None) or ())]


class Grid:
    def __init__(self, problem: Problem, goal: Goal) -> None:
        self._problem, self._goal = problem, goal
        self._spreads: dict[Any, float] = {}

    def scalings(self, options: Recipe) -> list[str | None]:
        """Those that could change the result."""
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
        tried: dict[str | None, Any] = {None: not is_slow}
        for name in () if problem.is_table or (goal.thorough and has_numbers) else _AFFINE:
            spread = fit_scaler(X, name, weights).plain()["spread"]
            # Other units alone act as another gamma or C, which matters only if those are listed.
            tried[name] = len(spread) and (
                spread.max() > 2 * spread.min() or (has_numbers and (goal.C or goal.gamma))
            )
        tried["robust"] = has_numbers
        if goal.thorough and values.any():
            lengths, ranges = row_lengths(X), np.ptp(column_ranges(narrowed(X)[0]), axis=0)
            # A row of signed measurements in different units has no length to speak of.
            has_mixed_units = values.min() < 0 and ranges.max() > 10 * np.median(ranges)
            tried["ramps"] = has_numbers and len(ranges) <= _RAMPS_UP_TO
            tried["steps"] = tried["ramps"]
            tried["l2"] = lengths.std() > 0.02 * lengths.mean() and not has_mixed_units
        return list(filter(tried.get, tried))

    def listed(self, options: Recipe) -> tuple[list[Any] | None, list[float] | None]:
        """The gammas and the costs that are the only ones to try, if any."""
        has_gamma = "gamma" in kernel_named(options.kernel).parameters
        costs = self._goal.C if options.nu is None else [options.C]
        return self._goal.gamma if has_gamma else [None], costs

    def centre(self, options: Recipe) -> Recipe:
        (gammas, costs), (gamma_unit, cost_unit) = self.listed(options), self._units(options)
        C = costs[0] if costs else cost_unit * _FIRST_COST
        return replace(options, gamma=gammas[0] if gammas else gamma_unit, C=C)

    def stepped(self, options: Any, step: Step) -> Recipe:
        """Values that the user listed, and those at the end of their range, stay as they are."""
        (gammas, costs), (gamma_unit, cost_unit) = self.listed(options), self._units(options)
        gamma, C = options.gamma, options.C
        if not gammas and 1 / _WIDEST_GAMMA <= gamma * step[0] / gamma_unit <= _WIDEST_GAMMA:
            gamma *= step[0]
        if not costs and 1 / _WIDEST_COST <= C * step[1] / cost_unit <= _WIDEST_COST:
            C *= step[1]
        stepped: Recipe = replace(options, gamma=gamma, C=C)
        return stepped

    def _units(self, options: Recipe) -> tuple[float, float]:
        """Of gamma and of C, from the data's spread. Without a gamma, C carries its units."""
        kernel, problem = kernel_named(options.kernel), self._problem
        key = options.kernel, options.scale
        if key not in self._spreads:
            encoding, X = problem.encoded(options)
            self._spreads[key] = kernel.spread(X, encoding.base, problem.weights)
        unit = float(f"{1 / self._spreads[key]:.2g}") if self._spreads[key] > 1e-200 else 1.0
        return unit, (1.0 if "gamma" in kernel.parameters else unit) / problem.weight_unit
