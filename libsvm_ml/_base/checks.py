"""Checks of single arguments."""

from __future__ import annotations

import math
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

import numpy as np

from .containers import plain_values
from .limits import MAX_INDEX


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
    values = plain_values(name, values)
    values = list(values.values()) if isinstance(values, dict) else values
    numbers = [
        check_number(name, v, above) for v in (values if isinstance(values, list) else [values])
    ]
    if not numbers:
        raise ValueError(f"{name} must hold at least one number")
    return numbers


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
