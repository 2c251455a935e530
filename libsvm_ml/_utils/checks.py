"""Checks the values of options, in whichever container they come."""

from __future__ import annotations

import math
import sys
import warnings
from collections.abc import Collection
from importlib import import_module
from numbers import Integral, Real
from typing import Any

from .containers import plain_values
from .limits import MAX_INDEX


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


def from_extra(module: str, extra: str) -> Any:
    try:
        return import_module(module)
    except ImportError:
        raise ImportError(
            f"this needs {module.partition('.')[0]}, from the `{extra}` extra, "
            f'as in pip install ".[{extra}]"'
        ) from None


def number_list(name: str, values: Any, above: float = -math.inf) -> list[float]:
    """Check one number or several, and give them as a list."""
    values = plain_values(name, values)
    values = list(values.values()) if isinstance(values, dict) else values
    numbers = [
        check_number(name, v, above) for v in (values if isinstance(values, list) else [values])
    ]
    if not numbers:
        raise ValueError(f"{name} must hold at least one number")
    return numbers
