"""What a model file's last line says about its classifier."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Any

import numpy as np

from .._base import MAX_INDEX
from .._data import AnyAttribute, Attribute, Encoding, Scaler, restore_attribute, restore_scaler
from .._model import Blocks, Classifier, from_blocks
from .._names import STRATEGIES
from .._strategies import strategy_class, strategy_named

VERSION = 4  # a model is written in the lowest version that can hold it
_LATER_SCALINGS = ("robust", "ramps")
_SWITCHES = ("blank_is_no", "tags_are_flags")


def trailer_of(classifier: Classifier) -> dict[str, Any]:
    encoding, scaler, strategy = (
        classifier.encoding,
        classifier.encoding.scaler,
        classifier.strategy,
    )
    trailer: dict[str, Any] = {
        "version": 1,
        "strategy": strategy.name,
        "single_label": strategy.single_label,
        "labels": classifier.labels,
        "schema": {
            "width": encoding.width,
            "base": encoding.base,
            "attributes": list(map(_attribute_entry, encoding.attributes)),
            "class_attribute": encoding.class_attribute,
            "ignored": encoding.ignored,
        },
        "scaling": scaler and {name: array.tolist() for name, array in vars(scaler).items()},
    }
    if encoding.tags is not None:
        trailer["version"] = 2
        trailer["schema"] |= {"tags": encoding.tags, "tag_separator": encoding.tag_separator}
    if scaler and scaler.kind != "affine":
        trailer["version"], trailer["scaling"]["kind"] = 2, scaler.kind
    if classifier.min_labels:
        trailer |= {"version": 2, "min_labels": classifier.min_labels}
    later: dict[str, Any] = {name: True for name in _SWITCHES if getattr(encoding, name)}
    simple = [each for each in encoding.attributes if isinstance(each, Attribute)]
    if lenient := [each.name for each in simple if each.is_lenient]:
        later["lenient"] = lenient
    if encoding.factors:
        later["factors"] = sorted(encoding.factors.items())
    if (
        later
        or len(simple) < len(encoding.attributes)
        or (scaler and scaler.kind in _LATER_SCALINGS)
    ):
        trailer["version"] = 3
        trailer["schema"] |= later
    if strategy.has_two_classes:
        trailer |= {"version": 4, "rare": classifier.rare, "is_shifted": classifier.is_shifted}
    if encoding.keys_may_lack != _lacks_by_default(encoding):
        trailer["version"], trailer["schema"]["keys_may_lack"] = 4, encoding.keys_may_lack
    if (rho := strategy.extra_rho(classifier.functions.rho)) is not None:
        trailer["rho"] = rho.tolist()
    if classifier.scatter is not None:
        trailer["scatter"] = [
            ratio if math.isfinite(ratio) else None for ratio in classifier.scatter
        ]
    return trailer


def described_classifier(blocks: Blocks, trailer: dict[str, Any]) -> Classifier:
    assert blocks.labels is not None
    labels = tuple(typed(label, int, str) for label in typed(trailer["labels"], list))
    _require(1 <= trailer["version"] <= VERSION)
    _require(trailer["strategy"] in STRATEGIES and 0 <= blocks.classes - len(labels) <= 1)
    _require(len({type(label) for label in labels}) == 1 and len(set(labels)) == len(labels))
    single_label = typed(trailer["single_label"], bool)
    _require(strategy_class(trailer["strategy"]).has_virtual == blocks.classes - len(labels))
    strategy = strategy_named(trailer["strategy"], len(labels), single_label)
    _require(strategy.single_label == single_label)
    encoding = _encoding(trailer["schema"], not blocks.kernel.has_features)
    rho = _floats(trailer["rho"]) if "rho" in trailer else None
    scatter = None
    if "scatter" in trailer:
        scatter = tuple(math.inf if r is None else typed(r, float) for r in trailer["scatter"])
        _require(len(scatter) == len(labels))
    scaler = None if trailer["scaling"] is None else _scaler(trailer["scaling"])
    min_labels = typed(trailer.get("min_labels", 0), int)
    _require(min_labels == 0 or (min_labels > 0 and strategy.has_virtual))
    own = {"labels": labels, "scatter": scatter, "min_labels": min_labels}
    own |= {name: trailer[name] for name in ("rare", "is_shifted") if name in trailer}
    return from_blocks(blocks, strategy, replace(encoding, scaler=scaler), rho, **own)


def _scaler(fields: dict[str, Any]) -> Scaler:
    kind = typed(fields, dict).get("kind", "affine")
    lists = {name: values for name, values in fields.items() if name != "kind"}
    arrays = {
        name: np.array([typed(v, int, float) for v in each], float) for name, each in lists.items()
    }
    return restore_scaler(kind, **arrays)


def _encoding(fields: dict[str, Any], is_kernel: bool) -> Encoding:
    lenient = set(typed(typed(fields, dict).get("lenient", []), list))
    attributes = [
        _compound(**each) if isinstance(each, dict) else _attribute(lenient, *each)
        for each in fields["attributes"]
    ]
    _require(attributes == sorted(attributes, key=lambda each: each.kind == "text"))
    width, base = typed(fields["width"], int, type(None)), typed(fields["base"], int)
    _require(base in (0, 1) and 0 <= (width or 0) <= MAX_INDEX + 1)
    _require(not attributes or width == sum(attribute.width for attribute in attributes))
    class_attribute = typed(fields["class_attribute"], str, type(None))
    ignored = tuple(typed(name, str) for name in fields["ignored"])
    named: dict[str, Any] = {
        "attributes": tuple(attributes),
        "class_attribute": class_attribute,
        "ignored": ignored,
        "factors": {typed(at, int): typed(by, float) for at, by in fields.get("factors", [])},
    }
    named |= {name: typed(fields.get(name, False), bool) for name in _SWITCHES}
    if "tags" in fields:
        named |= {key: typed(fields[key], str) for key in ("tags", "tag_separator")}
        _require(fields["tag_separator"] != "")
    encoding = Encoding(width, base, is_kernel=is_kernel, **named)
    return replace(encoding, keys_may_lack=fields.get("keys_may_lack", _lacks_by_default(encoding)))


def _lacks_by_default(encoding: Encoding) -> bool:
    return bool(encoding.attributes) and encoding.could_be_of_counts


def _attribute_entry(attribute: AnyAttribute) -> Any:
    if isinstance(attribute, Attribute):
        return [attribute.name, attribute.values, attribute.fill]
    return {name: value for name, value in attribute.plain().items() if name != "contents"}


def _attribute(lenient: set[str], name: Any, values: Any, fill: Any) -> Attribute:
    values = None if values is None else tuple(typed(value, str) for value in values)
    _require(values is None or 0 <= fill < len(values))
    return Attribute(typed(name, str), values, typed(fill, float), name in lenient)


def _compound(kind: str, name: str, **fitted: Any) -> AnyAttribute:
    if kind == "text":
        _require(all((_floats(typed(each, dict).values()) > 0).all() for each in fitted.values()))
    elif kind == "vector":
        _floats(fitted["mean"])
    else:
        _require(all(typed(each, str) for each in (fitted["separator"], *fitted["categories"])))
    return restore_attribute(typed(kind, str), name=typed(name, str), contents=(), **fitted)


def _floats(values: Any) -> Any:
    return np.array([typed(value, float) for value in values], dtype=np.float64)


def typed(value: Any, *types: type) -> Any:
    if type(value) not in types:
        raise TypeError(f"unexpected {type(value).__name__}")
    return value


def _require(holds: bool) -> None:
    if not holds:
        raise ValueError("its trailer disagrees with itself or with the model")
