"""Carries a model's options over to the model that follows it, for `--like`."""

from __future__ import annotations

from argparse import Namespace
from typing import Any

from .._api.model import Model, classifier_of, encoding_of, load_model
from .._data.problem import Problem, Recipe


def former_model(arguments: Namespace) -> Model | None:
    """Load the model of `--like`, and let it fill in the flags that others depend on."""
    if not getattr(arguments, "like", None):
        return None
    model = load_model(arguments.like)
    layout = encoding_of(model).layout
    arguments.weights = arguments.weights or layout.weights
    arguments.groups = arguments.groups or layout.groups
    if arguments.command == "train":
        if not (model.params or arguments.C or arguments.svm_type):
            raise ValueError(
                f"{arguments.like} does not record its options; give all of them, with -c, "
                "or let tune --like choose them"
            )
        if arguments.svm_type is None and model.params.get("nu"):
            arguments.svm_type = 1
        if arguments.svm_type:
            arguments.nu = arguments.nu or model.params.get("nu")
    return model


def inherited(model: Model, problem: Problem, strategy: str | None) -> dict[str, Any]:
    """Give the model's options, without those for labels or columns that the problem lacks."""
    params, classifier = model.params, classifier_of(model)
    if not params:
        return {}
    del params["nu"]  # it goes with the flag -s
    if classifier.strategy.single_label and not problem.single_label:
        del params["strategy"]
    threshold = params["threshold"]
    if threshold and classifier.strategy.has_two_classes and not isinstance(threshold, dict):
        # The number is the rarer class's, and that may now be the other one.
        params["threshold"] = {classifier.labels[classifier.rare]: threshold}
    labels = {*problem.labels, "virtual"}
    columns = set(map(problem.encoding.column_name, range(problem.features.shape[1])))
    present = {"threshold": labels, "class_weight": labels, "column_weights": columns}
    for name, keys in present.items():
        if isinstance(params[name], dict):
            params[name] = {key: each for key, each in params[name].items() if key in keys} or None
    if not problem.strategy(strategy or params.get("strategy")).has_threshold:
        del params["threshold"]
    return {name: each for name, each in params.items() if each is not None or name == "scale"}


def overruling(model: Model, params: dict[str, Any]) -> dict[str, Any]:
    """Add to the options that `tune` chose whatever keeps `train --like` from taking others."""
    usual, params = vars(Recipe()), dict(params)
    for name, former in model.params.items():
        chosen = params.get(name, usual[name])
        if former == chosen or former is None or name in ("nu", "gamma", "strategy"):
            continue
        if chosen is not None:
            params[name] = chosen
        elif name == "column_weights":
            params[name] = {next(iter(former)): 1.0}
        elif name == "pair_C":
            params[name] = [params.get("C", usual["C"])]
        else:
            params[name] = "none"
    return params
