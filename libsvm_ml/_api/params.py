"""Keeps the options that trained a model as plain data."""

from __future__ import annotations

from dataclasses import fields
from numbers import Integral
from typing import Any

import numpy as np

from .._core.classifier import Classifier
from .._core.job import numbers_of
from .._core.options import OPTIONS_OF_THE_FACES, checked_threshold
from .._data.problem import Problem, Recipe
from .._utils.containers import by_label, has_names, is_real

_OF_THE_MACHINE = ("n_jobs", "memory_mb", "progress", *OPTIONS_OF_THE_FACES)
_NO_FLOATS = {"degree": int, "min_labels": int, "seed": int, "probability": bool}


def params_of(problem: Problem, options: Recipe, classifier: Classifier) -> dict[str, Any]:
    """Give the keywords of `train` as plain data, with its automatic choices spelled out."""
    params = {each.name: getattr(options, each.name) for each in fields(options)}
    params |= {"strategy": classifier.strategy.name, "scale": problem.scaling(options)}
    params["threshold"] = _summed([options.threshold], classifier)
    if options.column_weights:
        encoding = problem.encoded(options)[0]
        by_position = encoding.positions(options.column_weights).items()
        params["column_weights"] = {encoding.column_name(at): by for at, by in by_position}
    if isinstance(weights := options.class_weight, dict) and not has_names(weights):
        params["class_weight"] = by_label("class_weight", weights, problem.labels, default=1)
    elif isinstance(weights, dict) and "virtual" not in (*problem.labels, *weights):
        virtual = numbers_of(problem.labels)[-1]  # which other labels would change
        params["class_weight"] = {"virtual" if k == virtual else k: v for k, v in weights.items()}
    plain = {name: _plain(value) for name, value in params.items() if name not in _OF_THE_MACHINE}
    return plain | {name: kind(params[name]) for name, kind in _NO_FLOATS.items()}


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        keys = (int(key) if isinstance(key, Integral | float) else str(key) for key in value)
        return dict(zip(keys, map(float, value.values()), strict=True))
    if isinstance(value, list):
        return list(map(float, value))
    if value is None:
        return None
    return float(value) if is_real(value) else str(value)


def shifted_params(params: dict[str, Any], by: Any, classifier: Classifier) -> dict[str, Any]:
    """Give the keywords that train the same model with its thresholds raised by `shift`."""
    if not params:
        return {}
    return params | {"threshold": _summed([params["threshold"], checked_threshold(by)], classifier)}


def _summed(thresholds: list[Any], classifier: Classifier) -> Any:
    """Add two thresholds.

    The sum is a number, or {label: number} for the labels where it is not 0.
    """
    if all(map(is_real, thresholds)):
        return float(sum(thresholds))
    labels, strategy = classifier.labels, classifier.strategy
    parts = [strategy.label_thresholds(each, labels, classifier.rare) for each in thresholds]
    sums = np.sum(parts, axis=0).tolist()
    return {label: each for label, each in zip(labels, sums, strict=True) if each}


def params_as_json(params: dict[str, Any]) -> dict[str, Any]:
    """Prepare the keywords for JSON, whose keys must be text although a label may be a number."""
    return {k: {"pairs": list(v.items())} if isinstance(v, dict) else v for k, v in params.items()}


def params_from_json(params: dict[str, Any]) -> dict[str, Any]:
    return {k: dict(v["pairs"]) if isinstance(v, dict) else v for k, v in params.items()}
