"""The arguments of `tune` that `train` lacks, checked."""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from itertools import product
from typing import Any

from .._base import Options, as_list, check_choice, check_number, is_real, number_list
from .._data import Problem, is_collection
from .._kernels import kernel_named
from .._strategies import Strategy
from .measures.outcome import Conventions, measure_named
from .scoring import Aim

# The options that may be lists of candidates, besides C and gamma.
_LISTED = ("kernel", "nu", "degree", "class_weight")


@dataclass(frozen=True, kw_only=True)
class Goal:
    metric: str | None = None
    folds: Any = None
    thorough: bool = False
    per_pair: bool = False
    C: Any = None
    gamma: Any = None
    choose_scale: bool = True
    min_precision: float | None = None
    zero_division: int = 0
    candidates: dict[str, list[Any]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        check_choice("thorough", self.thorough, (False, True))
        check_choice("per_pair", self.per_pair, (False, True))
        if (
            self.min_precision is not None
            and check_number("min_precision", self.min_precision, above=0) > 1
        ):
            raise ValueError(f"min_precision must be at most 1, got {self.min_precision}")
        object.__setattr__(self, "C", _values("C", self.C))
        object.__setattr__(self, "gamma", _gammas(self.gamma))

    def variants(self, options: Options) -> list[Options]:
        """Every combination of the candidates, except those that differ in an unused degree."""
        variants: list[Options] = []
        for values in product(*self.candidates.values()):
            variant = replace(options, **dict(zip(self.candidates, values, strict=True)))
            if "degree" not in kernel_named(variant.kernel).parameters:
                variant = replace(variant, degree=options.degree)
            if self.per_pair:
                replace(variant, pair_C=1)  # fails now if the options forbid it
            variants += [] if variant in variants else [variant]
        return variants

    def aim(self, strategy: Strategy, problem: Problem, given: Collection[str]) -> Aim:
        usual = "accuracy" if strategy.single_label else "micro_f1"
        metric = self.metric
        if metric is None:
            metric = "average_precision" if strategy.only_ranks else usual
        if (measure := measure_named(metric)) is None:
            raise ValueError(
                f"unknown metric {metric!r}; use a measure of evaluate, "
                "such as micro_f1, macro_f1, hamming_loss, ranking_loss or accuracy"
            )
        if metric == "accuracy" and not problem.single_label:
            raise ValueError(
                "accuracy is for single-label data; try subset_accuracy or example_accuracy"
            )
        aim = Aim(
            metric=metric,
            measure=measure,
            conventions=Conventions(zero_division=self.zero_division),
            min_precision=self.min_precision,
            choose_threshold="threshold" not in given,
            choose_min_labels=self.thorough and strategy.has_virtual and "min_labels" not in given,
        )
        if aim.needs_sets and strategy.only_ranks:
            lacking = metric if measure.of_sets else "precision"
            raise ValueError(
                f"{strategy.name} only ranks labels, so it has no {lacking}; use calibrated"
            )
        return aim


def part_candidates(keywords: dict[str, Any]) -> tuple[dict[str, Any], dict[str, list[Any]]]:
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
    return None if given is None else sorted(set(number_list(name, given, above=0)))


def _gammas(given: Any) -> list[Any] | None:
    """Numbers, and the words that `train` takes."""
    listed = given if isinstance(given, list | tuple) else [given]
    words = [Options(gamma=each).gamma for each in listed if isinstance(each, str)]
    if not words:
        return _values("gamma", given)
    numbers = [each for each in listed if not isinstance(each, str)]
    return [*dict.fromkeys(words), *(_values("gamma", numbers or None) or ())]
