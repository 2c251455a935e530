"""Opens the pickles of every release.

Those of the first release name classes in modules that are gone. An import hook answers for
these modules with stand-ins, which turn what they are given into version 1's plain data.
"""

from __future__ import annotations

import sys
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

_KINDS = {
    "Dataset": ("_data.dataset", "restore_dataset"),
    "Model": ("_api.model", "restore_model"),
    "OutOfFold": ("_api.validation", "OutOfFold"),
    "Tuning": ("_api.tuning", "Tuning"),
    "TrainedModel": ("_dropin.trained_model", "restore_trained_model"),
}


def restore(kind: str, version: int, state: dict[str, Any]) -> Any:
    _current("_base", "check_pickle_version")(version)
    return _current(*_KINDS[kind])(**state)


def install() -> None:
    sys.meta_path.append(_FirstRelease())


def _current(part: str, name: str) -> Any:
    return getattr(import_module(f"libsvm_ml.{part}"), name)


class _Record:
    """Stands in for a private class, and only holds its fields."""


def _plain(value: Any) -> Any:
    if isinstance(value, _Record):
        return {name: _plain(field) for name, field in vars(value).items()}
    if isinstance(value, tuple) and value and isinstance(value[0], _Record):
        return tuple(map(_plain, value))
    return value


def _classifier(record: Any) -> Any:
    state = _plain(record)
    state["strategy"], state["functions"] = state.pop("plan"), state.pop("machines")
    state["scaler"] = state["scaler"] and {"kind": "affine", **state["scaler"]}
    return state


def _revive(target: Any, fields: dict[str, Any]) -> None:
    """`__setstate__` of the public classes, which only the first release's pickles call."""
    kind, state = type(target).__name__, {name: _plain(value) for name, value in fields.items()}
    if kind == "Model":
        state = {"classifier": _classifier(fields["_classifier"])}
    elif kind == "Dataset":
        table = state["_table"] and {key: state["_table"][key] for key in ("cells", "attributes")}
        public = {name: state[name] for name in ("X", "Y", "labels")}
        state = {**public, "schema": state["_schema"], "table": table}
    vars(target).update(vars(restore(kind, 1, state)))


def _trained_model(classifier: Any, blocks: Any, _: None, kernel_rows: Any) -> Any:
    state = {"classifier": classifier and _classifier(classifier), "blocks": _plain(blocks)}
    return restore("TrainedModel", 1, {**state, "kernel_rows": kernel_rows})


# For each module, what its names now mean: a stand-in, or the part that has the name today.
_MODULES: dict[str, dict[str, Any]] = {
    "_svm_objects": {
        "TrainedModel": _trained_model,
        "svm_parameter": "_dropin",
        "svm_problem": "_dropin",
    },
    "blocks": {"Blocks": _Record},
    "classifier": {"Classifier": _Record},
    "data": {"Dataset": "_data"},
    "decomposition": {"plan_for": lambda name, labels: name},
    "evaluation": {"cross_validate": "_api", "evaluate": "_api"},
    "features": {"Schema": _Record},
    "kernels": {"Kernel": _Record},
    "machines": {"Machines": _Record},
    "model": {"Model": "_api", "load_model": "_api"},
    "reading": {"read_dataset": "_api"},
    "resources": {"Resources": _Record},
    "scaling": {"Scaler": _Record},
    "table": {"Attribute": _Record, "Table": _Record},
    "training": {"train": "_api"},
    "tuning": {"Tuning": "_api", "tune": "_api"},
}


class _FirstRelease:
    """The import hook: a finder and a loader."""

    def find_spec(self, name: str, *_: Any) -> ModuleSpec | None:
        package, _dot, module = name.partition(".")
        loader: Any = self
        return ModuleSpec(name, loader) if package == "libsvm_ml" and module in _MODULES else None

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        for name, meaning in _MODULES[module.__name__.partition(".")[2]].items():
            value = _current(meaning, name) if isinstance(meaning, str) else meaning
            if name in ("Dataset", "Model", "Tuning"):
                value.__setstate__ = _revive
            setattr(module, name, value)
