"""The options of training and of prediction, checked once."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any

from .._names import KERNELS, SCALINGS, STRATEGIES
from .checks import check_choice, check_integer, check_number, check_resources, warn
from .containers import number_list, plain_values


@dataclass(frozen=True)
class Options:
    """The keyword arguments of `train`, which documents them."""

    strategy: str | None = None
    kernel: str = "rbf"
    C: float = 1.0
    gamma: float | str | None = "scale"
    degree: int = 3
    coef0: float = 0.0
    nu: float | None = None
    tol: float = 1e-3
    class_weight: Any = None
    probability: bool = False
    scale: str | None = "auto"
    column_weights: Any = None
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

    @classmethod
    def from_keywords(cls, keywords: Mapping[str, Any]) -> Options:
        known = [
            field.name for field in fields(cls) if field.name not in ("shrinking", "cache_size")
        ]
        for name in keywords:
            check_choice("option", name, known)
        return cls(**keywords)

    def __post_init__(self) -> None:
        check_choice("strategy", self.strategy, (None, *STRATEGIES))
        check_choice("kernel", self.kernel, KERNELS)
        check_choice("scale", self.scale, (None, "auto", *SCALINGS))
        check_choice("probability", self.probability, (False, True))
        check_choice("progress", self.progress, (None, False, True))
        check_choice("shrinking", self.shrinking, (None, False, True))
        if self.cache_size is not None:
            check_number("cache_size", self.cache_size, above=0)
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
        object.__setattr__(self, "column_weights", self._checked_column_weights())
        if self.nu is not None and self.pair_C is not None:
            raise ValueError("nu-SVC has no C to choose for each pair")

    def _checked_class_weight(self) -> Any:
        weights = plain_values("class_weight", self.class_weight)
        if not isinstance(weights, dict | list):
            check_choice("class_weight", weights, (None, "balanced"), "a dict, ")
            return weights
        for label, weight in weights.items() if isinstance(weights, dict) else enumerate(weights):
            check_number(f"the weight of label {label!r}", weight, above=0)
            check_number(f"C times the weight of label {label!r}", self.C * weight, above=0)
        return weights

    def _checked_column_weights(self) -> dict[Any, float] | None:
        weights = plain_values("column_weights", self.column_weights)
        if weights is None:
            return None
        if not isinstance(weights, dict):
            raise ValueError("column_weights must map a column's name, or position, to a number")
        for name, weight in weights.items():
            if check_number(f"the weight of column {name!r}", weight) < 0:
                raise ValueError(
                    f"the weight of column {name!r} must not be negative, got {weight}"
                )
        return {name: float(weight) for name, weight in weights.items()}

    def warn_of_unused(self) -> None:
        if self.nu is not None and self.class_weight:
            warn("nu-SVC ignores label weights")


def checked_threshold(threshold: Any) -> Any:
    """A number, a list or a dict."""
    threshold = plain_values("threshold", threshold)
    if threshold != {}:
        number_list("threshold", threshold)
    return threshold[0] if isinstance(threshold, list) and len(threshold) == 1 else threshold


@dataclass(frozen=True)
class LabelCounts:
    """How many labels to predict in a row: exactly `top_k`, and at least `min_labels`."""

    top_k: int | None = None
    min_labels: int = 0

    def __post_init__(self) -> None:
        check_integer("min_labels", self.min_labels, 0)
        if self.top_k is not None:
            check_integer("top_k", self.top_k, 1)

    @property
    def of_ranking(self) -> int:
        """Where a bare ranking is cut."""
        return max(self.top_k or 1, self.min_labels)


class _Default(int):
    """Equal to the number, but known not to have been typed."""


AS_STORED = _Default(0)  # the model's own `min_labels`
OWN_COUNT = LabelCounts()  # as many as the strategy finds
