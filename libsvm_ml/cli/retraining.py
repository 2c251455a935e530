"""Carries a model's request and options over to the model that follows it, for `--like`."""

from __future__ import annotations

from argparse import Namespace
from typing import Any

from .._api.model import Model, asked_of, classifier_of, encoding_of, load_model
from .._data.problem import Problem, Recipe
from .._utils.checks import warn

# What `tune` chooses, and so chooses again after a model that `train` made.
_SEARCHED = ("strategy", "loss", "C", "gamma", "tol", "scale", "threshold", "min_labels")


def former_model(arguments: Namespace) -> Model | None:
    """Load the model of `--like`, and let it fill in the flags that others depend on."""
    if not getattr(arguments, "like", None):
        return None
    model = load_model(arguments.like)
    layout = encoding_of(model).layout
    arguments.weights = arguments.weights or layout.weights
    arguments.groups = arguments.groups or layout.groups
    if not (layout.knows_weights or arguments.weights) and set(layout.ignored) - set(layout.ids):
        warn(f"{arguments.like} does not record --weights and --groups; repeat them if it had any")
    if arguments.command == "tune" and "loss" not in model.params:
        warn(
            f"{arguments.like} does not record what tune was asked for; repeat any --metric, "
            "--min-precision or listed values"
        )
    if arguments.command == "train" and not (model.params or arguments.C or arguments.svm_type):
        raise ValueError(
            f"{arguments.like} does not record its options; give all of them, with -c, "
            "or let tune --like choose them"
        )
    nu = _stored(model, arguments.command).get("nu")
    if arguments.svm_type is None and nu:
        arguments.svm_type = 1
    if arguments.svm_type:
        arguments.nu = arguments.nu or nu
    return model


def _stored(model: Model, command: str) -> dict[str, Any]:
    """Give the keywords of `train`, or those of `tune`, that stand behind a model."""
    if command == "train":
        return model.params
    usual, searched = vars(Recipe()), (*_SEARCHED, "column_weights")
    given = {k: v for k, v in model.params.items() if v != usual[k] and k not in searched}
    return given if (asked := asked_of(model)) is None else asked


def inherited(
    model: Model, command: str, problem: Problem, flags: dict[str, Any]
) -> dict[str, Any]:
    """Put the flags on top of the model's keywords, less those that no longer apply."""
    stored, classifier = _stored(model, command), classifier_of(model)
    stored.pop("nu", None)  # it goes with the flag -s
    if classifier.strategy.single_label and not problem.single_label:
        stored.pop("strategy", None)
    threshold = stored.get("threshold")
    if threshold and classifier.strategy.has_two_classes and not isinstance(threshold, dict):
        # The number is the rarer class's, and that may now be the other one.
        stored["threshold"] = {classifier.labels[classifier.rare]: threshold}
    strategy = problem.strategy((stored | flags).get("strategy"))
    labels = {*problem.labels, *["virtual"] * strategy.has_virtual}
    columns: Any = range(problem.features.shape[1])
    if problem.encoding.is_named:
        columns = {each.name for each in problem.encoding.attributes}
    for name, keys in {
        "threshold": labels,
        "class_weight": labels,
        "column_weights": columns,
    }.items():
        if isinstance(stored.get(name), dict):
            stored[name] = {key: each for key, each in stored[name].items() if key in keys} or None
    applies = {"threshold": strategy.has_threshold, "min_labels": strategy.has_virtual}
    applies |= dict.fromkeys(("loss", "pair_C", "per_pair"), "nu" not in flags)
    kept = {
        k: v for k, v in stored.items() if applies.get(k, True) and (v is not None or k == "scale")
    }
    return kept | flags


def overruling(model: Model, params: dict[str, Any], problem: Problem) -> dict[str, Any]:
    """Add to the options that `tune` chose whatever keeps `train --like` from taking others."""
    usual, params = vars(Recipe()), dict(params)
    nothing = {
        "column_weights": {problem.encoding.column_name(0): 1.0},
        "pair_C": [params.get("C", usual["C"])],
    }
    for name, former in model.params.items():
        chosen = params.get(name, usual[name])
        if former not in (chosen, None) and name not in ("nu", "gamma", "strategy"):
            params[name] = nothing.get(name, "none") if chosen is None else chosen
    return params
