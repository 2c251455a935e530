"""Limits, and the options of training and prediction, checked in whichever container they come."""

from __future__ import annotations

import math
import sys
import warnings
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence, Sized
from dataclasses import dataclass
from importlib import import_module
from numbers import Integral, Real
from typing import Any, TypeAlias

import numpy as np
from scipy import sparse

from .names import KERNELS, STRATEGIES

Label: TypeAlias = int | str
Labels: TypeAlias = tuple[Label, ...]

MAX_LABELS = 10_000
MAX_TRAINED_PAIRS = 10_000_000
MAX_LINE_LENGTH = 2**28
# LibSVM keeps feature indices and labels in C ints; the virtual label needs one more number.
MAX_INDEX = 2**31 - 1
MAX_LABEL_NUMBER = MAX_INDEX - 1
# Sums of squares of such values are still finite.
MAX_VALUE = 1e100
# No coefficient gets near this cost, so it acts as an infinite one, and yet JSON can hold it.
HARD_MARGIN_COST = 1e100
OPTIONS_OF_THE_FACES = ("shrinking", "cache_size", "balances_by_weight")


def check_label_count(count: int) -> None:
    if count > MAX_LABELS:
        raise ValueError(
            f"{count:,} labels exceed the limit of {MAX_LABELS:,}; drop the rare labels, "
            "or use a linear tool such as LIBLINEAR or LibMultiLabel"
        )


def warn(message: str) -> None:
    """Warn in the name of the first caller outside this package."""
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("libsvm_ml."):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, stacklevel=level)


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


def check_resources(n_jobs: Any, memory_mb: Any) -> None:
    if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
        raise ValueError(f"n_jobs must be a number of cores, or -1 for all, got {n_jobs!r}")
    if memory_mb is not None:
        check_number("memory_mb", memory_mb, above=0)


def is_real(value: Any) -> bool:
    """NumPy counts a time span, and its NaT, among the integers."""
    return isinstance(value, Real | np.bool_) and not isinstance(value, np.timedelta64)


def is_missing(value: Any) -> bool:
    """None, NaN, or pandas' NA. NaT is no such thing: it marks a column of times."""
    if isinstance(value, float | np.floating):
        return bool(value != value)
    return value is None or value is np.ma.masked or type(value).__name__ == "NAType"


def plain_values(name: str, value: Any) -> Any:
    """A dict if the values have names, else a list. Anything but a container stays as it is."""
    if sparse.issparse(value):
        value = value.toarray()
    if isinstance(value, str | bytes | dict) or not isinstance(value, Sized):
        return value
    if isinstance(value, Mapping):
        return dict(value)
    names = column_names(value)
    if names is not None and len(value) == 1:  # one row of a table
        return _named(name, names, np.asarray(value, dtype=object).ravel().tolist())
    if np.ma.is_masked(value):
        raise ValueError(f"{name} has masked values")
    values = as_list(value)
    if len(values) == 1 and isinstance(values[0], list):
        values = values[0]
    elif all(isinstance(each, list) and len(each) == 1 for each in values):
        values = [each for (each,) in values]
    index = getattr(value, "index", None)  # pandas'; that of a list is a method
    return values if index is None or callable(index) else _named(name, list(index), values)


def as_list(values: Any) -> list[Any]:
    """The rows of a sequence, an array, a series or a table, as Python's own types."""
    if hasattr(values, "to_pylist") and column_names(values) is None:
        return list(values.to_pylist())
    if hasattr(values, "to_list"):
        return list(values.to_list())
    if hasattr(values, "__array__"):
        return list(np.atleast_1d(np.asanyarray(values)).tolist())
    return list(values)


def column_names(table: Any) -> list[Any] | None:
    """Those of a pandas, Polars or Arrow table."""
    if hasattr(type(table), "column_names"):
        return list(table.column_names)
    return list(table.columns) if hasattr(type(table), "columns") else None


def is_frame(X: Any) -> bool:
    return hasattr(type(X), "columns")


def from_extra(module: str, extra: str) -> Any:
    try:
        return import_module(module)
    except ImportError:
        raise ImportError(
            f"this needs {module.partition('.')[0]}, from the `{extra}` extra, "
            f'as in pip install ".[{extra}]"'
        ) from None


def are_positions(names: Iterable[Any]) -> bool:
    """Whether these are the numbers that pandas gives to what has no name."""
    return all(str(name) == str(at) for at, name in enumerate(names))


def by_label(name: str, values: Any, labels: Sequence[Any], default: float) -> list[Any]:
    """One of the `plain_values` for each label."""
    if isinstance(values, _Numbered) and values.keys() != set(labels):
        values = list(values.values())
    if not isinstance(values, dict):
        if len(values) != len(labels):
            raise ValueError(f"{name} must be one number, or one for each of {len(labels)} labels")
        return list(values)
    for label in values.keys() - set(labels):
        raise ValueError(f"a {name} is given for {label!r}, but there is no such label")
    return [values.get(label, default) for label in labels]


class _Numbered(dict[Any, Any]):
    """Values whose names are positions, unless the labels are those very numbers."""


def has_names(values: Any) -> bool:
    return isinstance(values, dict) and not isinstance(values, _Numbered)


def _named(name: str, names: list[Any], values: list[Any]) -> dict[Any, Any]:
    if not len(set(names)) == len(names) == len(values):
        raise ValueError(f"{name} must give one value for each distinct name")
    return (_Numbered if are_positions(names) else dict)(zip(names, values, strict=True))


def most_common(values: Iterable[Any]) -> Any:
    return Counter(values).most_common(1)[0][0]


def number_list(name: str, values: Any, above: float = -math.inf) -> list[float]:
    """One number or several, as a list."""
    values = plain_values(name, values)
    values = list(values.values()) if isinstance(values, dict) else values
    numbers = [
        check_number(name, v, above) for v in (values if isinstance(values, list) else [values])
    ]
    if not numbers:
        raise ValueError(f"{name} must hold at least one number")
    return numbers


@dataclass(frozen=True)
class Options:
    """Those keyword arguments of `train` that concern the SVM. It documents them."""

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


OWN_COUNT = LabelCounts()  # as many as the strategy finds
