"""Our model file: a stock LibSVM model, a blank line, and one line of JSON."""

from __future__ import annotations

import json
import logging
import math
import os
import zlib
from typing import Any

import numpy as np

from ..blocks import Blocks
from ..classifier import Classifier
from ..decomposition import plan_for
from ..features import Schema
from ..limits import MAX_INDEX
from ..merger import from_blocks, to_blocks
from ..params import CLASSIFIER_TYPES, STRATEGIES
from ..scaling import Scaler
from ..table import Attribute
from . import stock
from .files import FilePath, LineError, Lines, quoted, reading, replacing
from .numbers import format_numbers

VERSION = 1
_PREFIX = "#libsvm_ml="


def save(path: FilePath, classifier: Classifier) -> None:
    """A model that scales its input also gets an svm-scale range file."""
    checksum = _Checksum()
    with replacing(path) as stream:
        for line in stock.format_lines(to_blocks(classifier)):
            checksum.add(line)
            stream.write(line + "\n")
        trailer = _trailer(classifier)
        checksum.add(_compact(trailer))
        # No newline follows, so that a file cut anywhere in the trailer is no longer JSON.
        stream.write(f"\n{_PREFIX}{_compact({**trailer, 'checksum': checksum.value})}")
        if classifier.scaler is None:
            return
        stream.flush()  # a full disk must show before the old range file is replaced
        range_path = f"{os.fspath(path)}.range"
        with replacing(range_path) as ranges:
            ranges.write(_range_file(classifier.scaler, classifier.schema.base))
    logging.getLogger("libsvm_ml").warning(
        "wrote %s too: for stock LibSVM, scale the input with `svm-scale -r` and this file",
        range_path,
    )


def save_stock(path: FilePath, blocks: Blocks) -> None:
    with replacing(path) as stream:
        stream.writelines(line + "\n" for line in stock.format_lines(blocks))


def load(path: FilePath, strategy: str | None = None) -> tuple[Blocks, Classifier | None]:
    """The file's blocks and, unless it is a regression or one-class model, their classifier."""
    checksum = _Checksum()
    with reading(path, decompress=False) as lines:
        blocks = stock.parse(checksum.over(lines), java_rho=strategy is not None)
        trailer = _read_trailer(lines, checksum)
        if blocks.svm_type not in CLASSIFIER_TYPES:
            return blocks, None
        if trailer is None:
            return blocks, stock_classifier(blocks, strategy)
        try:
            classifier = _described_classifier(blocks, trailer)
        except (KeyError, TypeError, OverflowError) as error:
            raise ValueError(f"its trailer is malformed ({error!r})") from None
        if strategy not in (None, classifier.plan.name):
            raise ValueError(f"it holds a {classifier.plan.name} model, not a {strategy} one")
        return blocks, classifier


def stock_classifier(blocks: Blocks, strategy: str | None = None) -> Classifier:
    """Without a trailer. Naming pairwise as the strategy means a multilabel ranker."""
    assert blocks.labels is not None
    name = strategy or "pairwise"
    plan = plan_for(name, blocks.classes - plan_for(name, 1).has_virtual)
    if not plan.labels:
        raise ValueError(f"a {name} model has at least two classes")
    is_kernel = blocks.kernel.name == "precomputed"
    base = int(is_kernel or not (blocks.vectors.indices == 0).any())
    numbers = tuple(blocks.labels.tolist())
    return Classifier(
        plan,
        from_blocks(blocks, plan, 0 if is_kernel else base),
        blocks.svm_type,
        blocks.kernel,
        numbers[: plan.labels],
        numbers,
        strategy is None or plan.pair_weights is not None,
        Schema(None, base, is_kernel=is_kernel),
    )


class _Checksum:
    """CRC-32 of the lines, whatever their endings and outer white space."""

    def __init__(self) -> None:
        self.value = 0

    def add(self, line: str) -> None:
        if text := line.strip():
            self.value = zlib.crc32(f"{text}\n".encode(), self.value)

    def over(self, lines: Lines) -> Lines:
        for number, line in lines:
            self.add(line)
            yield number, line


def _compact(value: Any) -> str:
    """ASCII without white space, which every LibSVM reader passes over."""
    return json.dumps(value, separators=(",", ":"), allow_nan=False).replace(" ", "\\u0020")


def _trailer(classifier: Classifier) -> dict[str, Any]:
    schema, scaler, plan = classifier.schema, classifier.scaler, classifier.plan
    trailer: dict[str, Any] = {
        "version": VERSION,
        "strategy": plan.name,
        "single_label": classifier.single_label,
        "labels": classifier.labels,
        "schema": {
            "width": schema.width,
            "base": schema.base,
            "attributes": [[each.name, each.values, each.fill] for each in schema.attributes],
            "class_attribute": schema.class_attribute,
            "ignored": schema.ignored,
        },
        "scaling": scaler and {name: array.tolist() for name, array in vars(scaler).items()},
    }
    if plan.pair_weights is not None:
        trailer["rho"] = classifier.machines.rho.tolist()
    if classifier.scatter is not None:
        trailer["scatter"] = [
            ratio if math.isfinite(ratio) else None for ratio in classifier.scatter
        ]
    return trailer


def _read_trailer(lines: Lines, checksum: _Checksum) -> dict[str, Any] | None:
    trailer = None
    for number, line in lines:
        text = line.strip()
        if not text:
            continue
        if trailer is not None or not (text.startswith(_PREFIX) or _PREFIX.startswith(text)):
            raise LineError(number, f"{quoted(text)} follows the last of the total_sv vectors")
        try:
            trailer = json.loads(text[len(_PREFIX) :])
            version = _typed(trailer["version"], int)
        except (ValueError, KeyError, TypeError, RecursionError):
            raise LineError(number, "the trailer is cut short or garbled") from None
        if version > VERSION:
            raise ValueError(
                f"its format version {version} is newer than the {VERSION} that this release "
                "reads; upgrade libsvm-ml"
            )
        claimed = trailer.pop("checksum", None)
        checksum.add(_compact(trailer))
        if claimed != checksum.value:
            raise ValueError(
                "it was damaged or edited after saving (the checksum differs); to load an "
                "edited file, delete its last line and name the strategy"
            )
    return trailer


def _described_classifier(blocks: Blocks, trailer: dict[str, Any]) -> Classifier:
    assert blocks.labels is not None
    labels = tuple(_typed(label, int, str) for label in _typed(trailer["labels"], list))
    _require(trailer["version"] == VERSION)
    _require(trailer["strategy"] in STRATEGIES and 0 <= blocks.classes - len(labels) <= 1)
    _require(len({type(label) for label in labels}) == 1 and len(set(labels)) == len(labels))
    plan = plan_for(trailer["strategy"], len(labels))
    single_label = _typed(trailer["single_label"], bool)
    _require(plan.classes == blocks.classes and not (single_label and plan.has_virtual))
    schema = _schema(trailer["schema"], blocks.kernel.name == "precomputed")
    rho = _floats(trailer["rho"]) if "rho" in trailer else None
    scatter = None
    if "scatter" in trailer:
        scatter = tuple(math.inf if r is None else _typed(r, float) for r in trailer["scatter"])
        _require(len(scatter) == len(labels))
    return Classifier(
        plan,
        from_blocks(blocks, plan, 0 if schema.is_kernel else schema.base, rho),
        blocks.svm_type,
        blocks.kernel,
        labels,
        tuple(blocks.labels.tolist()),
        single_label,
        schema,
        None if trailer["scaling"] is None else _scaler(trailer["scaling"]),
        scatter,
    )


def _schema(fields: dict[str, Any], is_kernel: bool) -> Schema:
    attributes = []
    for name, values, fill in fields["attributes"]:
        values = None if values is None else tuple(_typed(value, str) for value in values)
        attributes.append(Attribute(_typed(name, str), values, _typed(fill, float)))
        _require(values is None or 0 <= fill < len(values))
    width, base = _typed(fields["width"], int, type(None)), _typed(fields["base"], int)
    _require(base in (0, 1) and 0 <= (width or 0) <= MAX_INDEX + 1)
    _require(not attributes or width == sum(attribute.width for attribute in attributes))
    class_attribute = _typed(fields["class_attribute"], str, type(None))
    ignored = tuple(_typed(name, str) for name in fields["ignored"])
    return Schema(width, base, tuple(attributes), class_attribute, ignored, is_kernel)


def _scaler(fields: dict[str, Any]) -> Scaler:
    columns = np.array([_typed(column, int) for column in fields["columns"]], dtype=np.int64)
    offset, spread = _floats(fields["offset"]), _floats(fields["spread"])
    _require(len(columns) == len(offset) == len(spread) and bool((spread > 0).all()))
    _require(bool((np.diff(columns, prepend=-1, append=MAX_INDEX + 1) > 0).all()))
    return Scaler(columns, offset, spread)


def _floats(values: Any) -> Any:
    return np.array([_typed(value, float) for value in values], dtype=np.float64)


def _typed(value: Any, *types: type) -> Any:
    if type(value) not in types:
        raise TypeError(f"unexpected {type(value).__name__}")
    return value


def _require(holds: bool) -> None:
    if not holds:
        raise ValueError("its trailer disagrees with itself or with the model")


def _range_file(scaler: Scaler, base: int) -> str:
    """svm-scale maps each feature's [min, max] onto [0, 1]."""
    columns = scaler.columns + base, scaler.offset, scaler.offset + scaler.spread
    rows = zip(*(format_numbers(column.tolist()) for column in columns), strict=True)
    return "x\n0 1\n" + "".join(" ".join(row) + "\n" for row in rows)
