"""Keeps the options that trained a model as plain data."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import fields
from numbers import Integral
from typing import Any

import numpy as np

from .._core.classifier import Classifier
from .._core.job import numbers_of
from .._core.options import OPTIONS_OF_THE_FACES, checked_threshold
from .._data.problem import Problem, Recipe
from .._tuning.goal import OWN_OPTIONS, Goal
from .._utils.containers import by_label, has_names, is_real
from .._utils.limits import Labels

_OF_THE_MACHINE = ("n_jobs", "memory_mb", "progress", *OPTIONS_OF_THE_FACES)
_NO_FLOATS: dict[str, Any] = {
    **dict.fromkeys(("degree", "min_labels", "seed", "folds", "zero_division"), int),
    **dict.fromkeys(("probability", "shuffle", "thorough", "per_pair"), bool),
}


def params_of(problem: Problem, options: Recipe, classifier: Classifier) -> dict[str, Any]:
    """Give the keywords of `train` as plain data, with its automatic choices spelled out."""
    params = {each.name: getattr(options, each.name) for each in fields(options)}
    params |= {"strategy": classifier.strategy.name, "scale": problem.scaling(options)}
    params["threshold"] = _summed([options.threshold], classifier)
    if options.column_weights:
        encoding = problem.encoded(options)[0]
        by_position = encoding.positions(options.column_weights).items()
        params["column_weights"] = {encoding.column_name(at): by for at, by in by_position}
    params["class_weight"] = weights_by_name(options.class_weight, problem.labels)
    return _typed({name: value for name, value in params.items() if name not in _OF_THE_MACHINE})


def weights_by_name(weights: Any, labels: Labels) -> Any:
    """Key class weights by the labels themselves, since other labels would change their numbers."""
    if not isinstance(weights, dict):
        return weights
    if not has_names(weights):
        return by_label("class_weight", weights, labels, default=1)
    names = dict(zip(numbers_of(labels), (*labels, "virtual"), strict=True))
    if "virtual" in labels:
        names.popitem()
    named: dict[Any, float] = {}
    for key, weight in weights.items():
        named[names.get(key, key)] = named.get(names.get(key, key), 1) * weight
    return named


def asked_for(goal: Goal, params: dict[str, Any]) -> dict[str, Any]:
    """Give the keywords of `tune` as plain data. `params` are those of the model that it made."""
    asked = {name: params[name] for name in goal.asked if name in params and name in goal.fixed}
    own = {name: getattr(goal, name) for name in goal.asked if name in OWN_OPTIONS}
    if goal.has_own_splits:
        del own["folds"]  # they belong to these rows
    return asked | _typed(own | goal.candidates)


def _typed(keywords: dict[str, Any]) -> dict[str, Any]:
    def typed(name: str, value: Any) -> Any:
        kind = _NO_FLOATS.get(name, _plain)
        return list(map(kind, value)) if isinstance(value, list) else kind(value)

    return {name: typed(name, value) for name, value in keywords.items()}


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        keys = (int(key) if isinstance(key, Integral | float) else str(key) for key in value)
        return dict(zip(keys, map(_plain, value.values()), strict=True))
    if isinstance(value, list):
        return list(map(_plain, value))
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
    return _with_dicts(params, lambda each: {"pairs": list(each.items())})


def params_from_json(params: dict[str, Any]) -> dict[str, Any]:
    return _with_dicts(params, lambda each: dict(each["pairs"]))


def _with_dicts(params: dict[str, Any], convert: Callable[[Any], Any]) -> dict[str, Any]:
    def converted(value: Any) -> Any:
        if isinstance(value, list):
            return list(map(converted, value))
        return convert(value) if isinstance(value, dict) else value

    return {name: converted(value) for name, value in params.items()}
