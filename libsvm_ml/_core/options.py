"""Checks the options of training and of prediction."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

from .._utils.checks import check_choice, check_integer, check_number, check_resources, number_list
from .._utils.containers import is_real, plain_values
from .._utils.names import KERNELS, LOSSES, STRATEGIES

# No coefficient gets near this cost, so it acts as an infinite one, and yet JSON can hold it.
HARD_MARGIN_COST = 1e100
OPTIONS_OF_THE_FACES = ("shrinking", "cache_size", "balances_by_weight")


class NoSolutionError(ValueError):
    """Says that these rows have no optimum with these options, though others may give one."""


@dataclass(frozen=True)
class Options:
    """Holds those keyword arguments of `train` that concern the SVM. `train` documents them."""

    strategy: str | None = None
    kernel: str = "rbf"
    loss: str = "hinge"
    C: float = 1.0
    gamma: float | str | None = "scale"
    degree: int = 3
    coef0: float = 0.0
    nu: float | None = None
    tol: float = 1e-3
    class_weight: Any = None
    probability: bool = False
    threshold: Any = 0.0
    min_labels: int = 0
    pair_C: Any = None
    seed: int = 0
    n_jobs: int | None = None
    memory_mb: float | None = None
    progress: bool | None = None
    # Only the faces set these.
    shrinking: bool | None = None  # LibSVM's -h; None decides by the subproblem
    cache_size: float | None = None  # the most megabytes for each of LibSVM's caches
    balances_by_weight: bool = True  # SVC's "balanced" counts the rows, whatever their weights

    def __post_init__(self) -> None:
        check_choice("strategy", self.strategy, (None, *STRATEGIES))
        check_choice("kernel", self.kernel, KERNELS)
        check_choice("loss", self.loss, LOSSES)
        check_choice("probability", self.probability, (False, True))
        check_choice("progress", self.progress, (None, False, True))
        check_choice("shrinking", self.shrinking, (None, False, True))
        if self.cache_size is not None:
            check_number("cache_size", self.cache_size, above=0)
        if is_real(self.C) and self.C == math.inf:
            object.__setattr__(self, "C", HARD_MARGIN_COST)
        check_number("C", self.C, above=0)
        check_number("tol", self.tol, above=0)
        check_number("coef0", self.coef0)
        check_integer("degree", self.degree, 0)
        LabelCounts(min_labels=self.min_labels)
        check_integer("seed", self.seed, 0, 2**64 - 1)
        if isinstance(self.gamma, str):
            check_choice("gamma", self.gamma, ("auto", "scale"))
        elif self.gamma is not None and check_number("gamma", self.gamma) < 0:
            raise ValueError(f"gamma must not be negative, got {self.gamma}")
        if self.nu is not None and check_number("nu", self.nu, above=0) > 1:
            raise ValueError(f"nu must be at most 1, got {self.nu}")
        check_resources(self.n_jobs, self.memory_mb)
        if self.pair_C is not None:
            object.__setattr__(self, "pair_C", number_list("pair_C", self.pair_C, above=0))
        object.__setattr__(self, "threshold", checked_threshold(self.threshold))
        object.__setattr__(self, "class_weight", self._checked_class_weight())
        if self.nu is not None and self.pair_C is not None:
            raise ValueError("nu-SVC has no C to choose for each pair")
        if self.nu is not None and self.loss != "hinge":
            raise ValueError("nu-SVC has no squared hinge; give C in place of nu, or use the hinge")

    def _checked_class_weight(self) -> Any:
        weights = plain_values("class_weight", self.class_weight)
        if not isinstance(weights, dict | list):
            check_choice("class_weight", weights, (None, "balanced"), "a dict, ")
            return weights
        for label, weight in weights.items() if isinstance(weights, dict) else enumerate(weights):
            check_number(f"the weight of label {label!r}", weight, above=0)
            check_number(f"C times the weight of label {label!r}", self.C * weight, above=0)
        return weights


def checked_threshold(threshold: Any) -> Any:
    """Check a threshold, which may be a number, a list or a dict."""
    threshold = plain_values("threshold", threshold)
    if threshold != {}:
        number_list("threshold", threshold)
    return threshold[0] if isinstance(threshold, list) and len(threshold) == 1 else threshold


@dataclass(frozen=True)
class LabelCounts:
    """Says how many labels to predict in a row: exactly `top_k`, and at least `min_labels`."""

    top_k: int | None = None
    min_labels: int = 0

    def __post_init__(self) -> None:
        check_integer("min_labels", self.min_labels, 0)
        if self.top_k is not None:
            check_integer("top_k", self.top_k, 1)

    @property
    def of_ranking(self) -> int:
        """Give the number of labels at which a ranking without a virtual label is cut."""
        return max(self.top_k or 1, self.min_labels)


OWN_COUNT = LabelCounts()  # as many as the strategy finds
