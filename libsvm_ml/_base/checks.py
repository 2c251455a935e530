"""Limits, checks of single arguments, and the way we warn."""

from __future__ import annotations

import math
import sys
import warnings
from collections.abc import Collection
from importlib import import_module
from numbers import Integral, Real
from typing import Any

import numpy as np

MAX_LABELS = 10_000
MAX_TRAINED_PAIRS = 10_000_000
MAX_LINE_LENGTH = 2**28
# LibSVM keeps feature indices and labels in C ints; the virtual label needs one more number.
MAX_INDEX = 2**31 - 1
MAX_LABEL_NUMBER = MAX_INDEX - 1
# Sums of squares of such values are still finite.
MAX_VALUE = 1e100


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


def from_extra(module: str) -> Any:
    """A module of the `tables` extra."""
    try:
        return import_module(module)
    except ImportError:
        package = module.partition(".")[0]
        raise ImportError(
            f'this needs {package}, from the `tables` extra, as in pip install ".[tables]"'
        ) from None
