"""Checks what `tune` is asked for."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from itertools import product
from typing import Any

from .._core.kernels.functions import kernel_named
from .._core.strategies import Strategy
from .._data.problem import Problem, Recipe
from .._utils.checks import check_choice, check_number, number_list
from .._utils.containers import as_list, is_collection, is_real
from .measures import CLASS_MEASURES, Measure, check_suits, checked_measure, score_outcome
from .order import shuffles
from .outcomes import Conventions, Outcome, Truth

# The options that may be lists of candidates, besides C and gamma.
_LISTED = ("kernel", "nu", "degree", "class_weight")
OWN_OPTIONS = (
    *("metric", "folds", "shuffle", "thorough", "per_pair", "C", "gamma"),
    *("min_precision", "zero_division"),
)
_DOMINANT = 0.9  # where one class has this share of the rows, accuracy says little


@dataclass(frozen=True, kw_only=True)
class Goal:
    metric: Any = None
    folds: Any = None
    shuffle: bool | None = None
    thorough: bool | None = None
    per_pair: bool = False
    C: Any = None
    gamma: Any = None
    choose_scale: bool = True
    min_precision: float | None = None
    zero_division: int = 0
    candidates: dict[str, list[Any]] = field(default_factory=dict)
    fixed: dict[str, Any] = field(default_factory=dict)  # the options of `train` that were given
    asked: tuple[str, ...] = ()  # the keywords that the user gave, and nothing filled in

    @classmethod
    def from_keywords(cls, keywords: dict[str, Any]) -> Goal:
        """Part the keywords of `tune` into what to search, and the options that are fixed."""
        asked = [name for name, value in keywords.items() if value is not None or name == "scale"]
        fixed, candidates = _part_candidates(keywords)
        own = {name: fixed.pop(name) for name in OWN_OPTIONS if name in fixed}
        scale = fixed.pop("scale", "auto")
        choose_scale = scale == "auto"
        if not choose_scale:
            fixed["scale"] = scale
        if fixed.get("loss") is None:
            keeps_hinge = own.get("C") is not None or any(candidates.get("nu", [fixed.get("nu")]))
            # Under the squared hinge, a sigmoid kernel often has no optimum.
            keeps_hinge |= "sigmoid" in candidates.get("kernel", [fixed.get("kernel")])
            fixed["loss"] = "hinge" if keeps_hinge else "squared_hinge"
        return cls(
            **own, choose_scale=choose_scale, candidates=candidates, fixed=fixed, asked=tuple(asked)
        )

    def __post_init__(self) -> None:
        Conventions(zero_division=self.zero_division)
        check_choice("thorough", self.thorough, (None, False, True))
        check_choice("shuffle", self.shuffle, (None, False, True))
        check_choice("per_pair", self.per_pair, (False, True))
        least = self.min_precision
        if least is not None and check_number("min_precision", least, above=0) > 1:
            raise ValueError(f"min_precision must be at most 1, got {least}")
        object.__setattr__(self, "C", _values("C", self.C))
        object.__setattr__(self, "gamma", _gammas(self.gamma))

    def variants(self, options: Recipe) -> list[Recipe]:
        """List all combinations of the candidates, without repeats for an unused degree."""
        variants: list[Recipe] = []
        for values in product(*self.candidates.values()):
            variant = replace(options, **dict(zip(self.candidates, values, strict=True)))
            if "degree" not in kernel_named(variant.kernel).parameters:
                variant = replace(variant, degree=options.degree)
            if self.per_pair:
                replace(variant, pair_C=1)  # fails now if the options forbid it
            if variant not in variants:
                variants.append(variant)
        return variants

    def resolved_for(self, strategy: Strategy, problem: Problem) -> Goal:
        """Let the data decide the metric and the shuffling, if they are open."""
        counts = Truth.of(problem).count(problem.Y, 0)
        of_classes = "macro_f1" if counts.max() >= _DOMINANT * counts.sum() else "accuracy"
        usual = of_classes if strategy.single_label else "micro_f1"
        default = "average_precision" if strategy.only_ranks else usual
        goal = replace(self, metric=default if self.metric is None else self.metric)
        if goal.measure.needs == "probabilities":
            raise ValueError(f"tune cannot aim at {goal.metric}, since its search fits no sigmoids")
        if self.metric is not None:
            check_suits(self.metric, problem.single_label, len(problem.labels))
        if goal.needs_sets and strategy.only_ranks:
            lacking = goal.metric if goal.measure.of_sets else "precision"
            raise ValueError(
                f"{strategy.name} only ranks labels, so it has no {lacking}; use calibrated"
            )
        return replace(goal, shuffle=shuffles(problem, goal.shuffle, goal.folds))

    @property
    def measure(self) -> Measure:
        return checked_measure(self.metric)

    @property
    def needs_sets(self) -> bool:
        return self.measure.of_sets or self.min_precision is not None

    @property
    def moves_classes(self) -> bool:
        """Tell whether to choose the threshold of two classes, which would undo given weights."""
        is_weighted = self.fixed.get("class_weight") and "class_weight" not in self.candidates
        matters = (self.measure.of_sets or self.metric in CLASS_MEASURES) and not is_weighted
        return "threshold" not in self.fixed and bool(matters or self.min_precision)

    @property
    def has_own_splits(self) -> bool:
        return not (self.folds is None or is_real(self.folds))

    @property
    def ranks_all_labels(self) -> bool:
        whole = "ranking_loss", "error_set_size", "is_error", "coverage", "average_precision"
        return self.metric in whole

    def learns(self, options: Recipe) -> bool:
        """Tell whether gamma and C can be learned. If not, they are searched on a grid."""
        is_open = not (self.C or self.gamma)
        return is_open and options.kernel == "rbf" and options.loss == "squared_hinge"

    def gain(self, outcome: Outcome) -> float:
        """Give the score, with the sign that makes more better."""
        return score_outcome(outcome, self.metric) * (-1 if self.measure.is_loss else 1)


def _part_candidates(keywords: dict[str, Any]) -> tuple[dict[str, Any], dict[str, list[Any]]]:
    """Give the keywords with each list replaced by its first value, and the lists."""
    lists: dict[str, list[Any]] = {}
    for name in filter(keywords.__contains__, _LISTED):
        given = keywords[name]
        if is_collection(given) and name == "class_weight":
            # Plain numbers are one weight for each label.
            is_one = not isinstance(given, list | tuple) or all(map(is_real, given))
            if not is_one:
                lists[name] = list(given)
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
    """Check the candidates for gamma, which are numbers or the words that `train` takes."""
    listed = given if isinstance(given, list | tuple) else [given]
    words = [Recipe(gamma=each).gamma for each in listed if isinstance(each, str)]
    if not words:
        return _values("gamma", given)
    numbers = [each for each in listed if not isinstance(each, str)]
    return [*dict.fromkeys(words), *(_values("gamma", numbers or None) or ())]
