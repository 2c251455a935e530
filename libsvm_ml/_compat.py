"""Writes pickles as versioned plain data, and opens those of every release.

Those of the first release name classes in modules that are gone. An import hook answers for
these modules with stand-ins, which turn what they are given into version 1's plain data.
"""

from __future__ import annotations

import sys
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

PICKLE_VERSION = 6


def reduced(kind: str, **state: Any) -> tuple[Any, ...]:
    """Give the result of `__reduce__`.

    `state` holds only Python's, NumPy's and SciPy's types, and our own objects that pickle in this
    way.
    """
    from . import _restore

    return _restore, (kind, PICKLE_VERSION, state)


def check_pickle_version(version: int) -> None:
    if version > PICKLE_VERSION:
        raise ValueError(
            f"this pickle has version {version}, newer than the {PICKLE_VERSION} that this "
            "release reads; upgrade libsvm-ml"
        )


def install() -> None:
    sys.meta_path.append(_FirstRelease())


def _restored(kind: str, state: dict[str, Any]) -> Any:
    from . import _restore

    return _restore(kind, 1, state)


class _Record:
    """Stands in for a private class of an old pickle, and only holds its fields."""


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
    """Restore a public class from a pickle of the first release, as its `__setstate__`."""
    kind, state = type(target).__name__, {name: _plain(value) for name, value in fields.items()}
    if kind == "Model":
        state = {"classifier": _classifier(fields["_classifier"])}
    elif kind == "Dataset":
        table = state["_table"] and {key: state["_table"][key] for key in ("cells", "attributes")}
        public = {name: state[name] for name in ("X", "Y", "labels")}
        state = {**public, "schema": state["_schema"], "table": table}
    vars(target).update(vars(_restored(kind, state)))


def _trained_model(classifier: Any, stock: Any, _: None, kernel_rows: Any) -> Any:
    state = {"classifier": classifier and _classifier(classifier), "stock": _plain(stock)}
    return _restored("TrainedModel", {**state, "kernel_rows": kernel_rows})


# For each module, what its names now mean: a stand-in, or the module that has the name today.
_MODULES: dict[str, dict[str, Any]] = {
    "_svm_objects": {
        "TrainedModel": _trained_model,
        "svm_parameter": "_dropin.objects",
        "svm_problem": "_dropin.objects",
    },
    "blocks": {"Blocks": _Record},
    "classifier": {"Classifier": _Record},
    "data": {"Dataset": "_data.dataset"},
    "decomposition": {"plan_for": lambda name, labels: name},
    "evaluation": {"cross_validate": "_api.cross_validation", "evaluate": "_api.evaluation"},
    "features": {"Schema": _Record},
    "kernels": {"Kernel": _Record},
    "machines": {"Machines": _Record},
    "model": {"Model": "_api.model", "load_model": "_api.model"},
    "reading": {"read_dataset": "_api.reading"},
    "resources": {"Resources": _Record},
    "scaling": {"Scaler": _Record},
    "table": {"Attribute": _Record, "Table": _Record},
    "training": {"train": "_api.training"},
    "tuning": {"Tuning": "_api.training", "tune": "_api.training"},
}


class _FirstRelease:
    """Supplies the private modules that the first release's pickles name, as an import hook."""

    def find_spec(self, name: str, *_: Any) -> ModuleSpec | None:
        package, _dot, module = name.partition(".")
        loader: Any = self
        return ModuleSpec(name, loader) if package == "libsvm_ml" and module in _MODULES else None

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        for name, meaning in _MODULES[module.__name__.partition(".")[2]].items():
            value = meaning
            if isinstance(meaning, str):
                value = getattr(import_module(f"libsvm_ml.{meaning}"), name)
            if name in ("Dataset", "Model", "Tuning"):
                value.__setstate__ = _revive
            setattr(module, name, value)
