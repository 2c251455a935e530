"""Training options, checked once."""

from __future__ import annotations

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass, fields
from numbers import Integral, Real
from typing import Any

from .limits import MAX_INDEX, warn

# In the order of LibSVM's -t and -s.
KERNELS = ("linear", "poly", "rbf", "sigmoid", "precomputed")
SVM_TYPES = ("c_svc", "nu_svc", "one_class", "epsilon_svr", "nu_svr")
CLASSIFIER_TYPES = SVM_TYPES[:2]
# The first three in the order of svm_train_multilabel's modes.
STRATEGIES = ("pairwise", "calibrated", "binary-relevance", "one-vs-rest", "tree")
SCALINGS = ("minmax", "maxabs", "standard")


@dataclass(frozen=True)
class Options:
    """The keyword arguments of `train`, which documents them."""

    strategy: str | None = None
    kernel: str = "rbf"
    C: float = 1.0
    gamma: float | str | None = None
    degree: int = 3
    coef0: float = 0.0
    nu: float | None = None
    tol: float = 1e-3
    class_weight: Mapping[Any, float] | str | None = None
    probability: bool = False
    scale: str | None = None
    threshold: Any = 0.0
    pair_C: Any = None
    seed: int = 0
    n_jobs: int | None = None
    memory_mb: float | None = None
    progress: bool | None = None
    shrinking: bool | None = None  # LibSVM's -h; None decides by the subproblem's size

    @classmethod
    def from_keywords(cls, keywords: Mapping[str, Any]) -> Options:
        known = [field.name for field in fields(cls) if field.name != "shrinking"]
        for name in keywords:
            check_choice("option", name, known)
        return cls(**keywords)

    def __post_init__(self) -> None:
        check_choice("strategy", self.strategy, (None, *STRATEGIES))
        check_choice("kernel", self.kernel, KERNELS)
        check_choice("scale", self.scale, (None, *SCALINGS))
        check_choice("probability", self.probability, (False, True))
        check_choice("progress", self.progress, (None, False, True))
        check_number("C", self.C, above=0)
        check_number("tol", self.tol, above=0)
        check_number("coef0", self.coef0)
        check_integer("degree", self.degree, 0)
        check_integer("seed", self.seed, 0, 2**64 - 1)
        if isinstance(self.gamma, str):
            check_choice("gamma", self.gamma, ("auto", "scale"))
        elif self.gamma is not None and check_number("gamma", self.gamma) < 0:
            raise ValueError(f"gamma must not be negative, got {self.gamma}")
        if self.nu is not None and check_number("nu", self.nu, above=0) > 1:
            raise ValueError(f"nu must be at most 1, got {self.nu}")
        check_resources(self.n_jobs, self.memory_mb)
        number_list("threshold", self.threshold)
        if self.pair_C is not None:
            number_list("pair_C", self.pair_C, above=0)
        if isinstance(self.class_weight, Mapping):
            for label, weight in self.class_weight.items():
                check_number(f"the weight of label {label!r}", weight, above=0)
                check_number(f"C times the weight of label {label!r}", self.C * weight, above=0)
        else:
            check_choice("class_weight", self.class_weight, (None, "balanced"), "a dict, ")
        if self.kernel == "precomputed" and self.scale:
            raise ValueError("a precomputed kernel cannot be scaled")
        if self.nu is not None and self.pair_C is not None:
            raise ValueError("nu-SVC has no C to choose for each pair")

    def warn_of_unused(self) -> None:
        if self.nu is not None and self.class_weight:
            warn("nu-SVC ignores label weights")


def check_choice(name: str, value: Any, choices: Collection[Any], other: str = "") -> None:
    if (isinstance(value, Collection) and not isinstance(value, str)) or value not in choices:
        listed = ", ".join(map(str, choices))
        raise ValueError(f"unknown {name} {value!r}; choose from {other}{listed}")


def check_number(name: str, value: Any, above: float = -math.inf) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not above < float(value) < 1e300:
        bound = f" above {above:g}" if math.isfinite(above) else ""
        raise ValueError(f"{name} must be a finite number{bound}, got {value!r}")
    return float(value)


def check_integer(name: str, value: Any, low: int, high: int = MAX_INDEX) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or not low <= int(value) <= high:
        bounds = f"of at least {low}" if high >= MAX_INDEX else f"from {low} to {high}"
        raise ValueError(f"{name} must be an integer {bounds}, got {value!r}")
    return int(value)


def number_list(name: str, values: Any, above: float = -math.inf) -> list[float]:
    """One number or several, as a list."""
    several = isinstance(values, Collection) and not isinstance(values, str | Mapping)
    numbers = [check_number(name, value, above) for value in (values if several else [values])]
    if not numbers:
        raise ValueError(f"{name} must hold at least one number")
    return numbers


def check_resources(n_jobs: Any, memory_mb: Any) -> None:
    if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
        raise ValueError(f"n_jobs must be a number of cores, or -1 for all, got {n_jobs!r}")
    if memory_mb is not None:
        check_number("memory_mb", memory_mb, above=0)


def check_label_counts(top_k: Any, min_labels: Any) -> None:
    check_integer("min_labels", min_labels, 0)
    if top_k is not None:
        check_integer("top_k", top_k, 1)
