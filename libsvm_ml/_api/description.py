"""What a model holds: its facts for `describe`, and the options that trained it."""

from __future__ import annotations

from dataclasses import fields
from itertools import islice
from numbers import Integral
from typing import Any

import numpy as np

from .._core.prediction import Classifier
from .._core.utils.options import by_label, checked_threshold, has_names, is_real
from .._data.description import encoding_facts, ignored_facts
from .._data.encoding import Encoding
from .._data.problem import Problem, Recipe

_SHOWN = 10
_OF_THE_MACHINE = ("n_jobs", "memory_mb", "progress", "shrinking", "cache_size")
_WHOLE = ("degree", "min_labels", "seed")


def model_facts(
    encoding: Encoding, classifier: Classifier, params: dict[str, Any], shares: dict[Any, float]
) -> dict[str, Any]:
    kernel, functions = classifier.kernel, classifier.functions
    return {
        "strategy": classifier.strategy.name,
        "svm_type": classifier.svm_type,
        "kernel": kernel.name,
        **{name: getattr(kernel, name) for name in kernel.parameters},
        "scaling": encoding.scaler.kind if encoding.scaler else "none",
        "probability": functions.sigmoids is not None,
        "min_labels": classifier.min_labels,
        **({"params": params} if params else {}),
        "subproblems": len(classifier.strategy),
        "support_vectors": int(functions.vectors.shape[0]),
        "features": encoding.width or int(functions.vectors.shape[1]),
        "columns": encoding_facts(encoding) + ignored_facts(encoding, encoding.ignored),
        "labels": [{"label": label} for label in classifier.labels],
        "importances": [
            {"column": name, "importance": share} for name, share in islice(shares.items(), _SHOWN)
        ],
    }


def params_of(problem: Problem, options: Recipe) -> dict[str, Any]:
    """Keywords of `train`, as plain data. What it chose unasked is spelled out."""
    params = {each.name: getattr(options, each.name) for each in fields(options)}
    params |= {
        "strategy": problem.strategy(options.strategy).name,
        "scale": problem.scaling(options),
    }
    for name in ("class_weight", "threshold"):
        if isinstance(params[name], dict) and not has_names(params[name]):
            params[name] = by_label(name, params[name], problem.labels, name == "class_weight")
    return {
        name: int(value)
        if name in _WHOLE
        else bool(value)
        if name == "probability"
        else _plain(value)
        for name, value in params.items()
        if name not in _OF_THE_MACHINE
    }


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        keys = (int(key) if isinstance(key, Integral | float) else str(key) for key in value)
        return dict(zip(keys, map(float, value.values()), strict=True))
    if isinstance(value, list):
        return list(map(float, value))
    return float(value) if is_real(value) else value and str(value)


def shifted_params(params: dict[str, Any], by: Any, classifier: Classifier) -> dict[str, Any]:
    """Those that train the model with its thresholds so much higher."""
    labels, by = classifier.labels, checked_threshold(by)
    if not params or (is_real(by) and is_real(params["threshold"])):
        return params and params | {"threshold": params["threshold"] + float(by)}

    def of_each(threshold: Any) -> Any:
        if not is_real(threshold):
            return np.array(by_label("threshold", threshold, labels, default=0), dtype=float)
        is_one = classifier.strategy.has_two_classes
        return threshold * (np.eye(2)[classifier.rare] if is_one else np.ones(len(labels)))

    sums = (of_each(params["threshold"]) + of_each(by)).tolist()
    return params | {"threshold": dict(zip(labels, sums, strict=True))}


def params_as_json(params: dict[str, Any]) -> dict[str, Any]:
    """JSON's own keys are text, but a label or a column may be a number."""
    return {k: {"pairs": list(v.items())} if isinstance(v, dict) else v for k, v in params.items()}


def params_from_json(params: dict[str, Any]) -> dict[str, Any]:
    return {k: dict(v["pairs"]) if isinstance(v, dict) else v for k, v in params.items()}
