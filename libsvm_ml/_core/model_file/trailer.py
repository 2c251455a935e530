"""Reads and writes our model file: a stock LibSVM model, a blank line, and one line of JSON."""

from __future__ import annotations

import json
import math
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from ..._utils.arrays import csr
from ..._utils.checks import check_choice
from ..._utils.files import (
    FilePath,
    LineError,
    Lines,
    naming,
    opened_bytes,
    quoted,
    reading,
    replacing,
)
from ..._utils.names import CLASSIFIER_TYPES, STRATEGIES
from ..classifier import Classifier
from ..merger import StockLayout
from ..strategies import strategy_class, strategy_named
from .layout import from_stock, stock_classifier, to_stock
from .stock_format import format_stock, parse_stock

_PREFIX = "#libsvm_ml="
_PLAIN_FIELDS = ("min_labels", "rare", "is_shifted", "compacted_from")
VERSION = 7


@contextmanager
def saving(path: FilePath, classifier: Classifier, extra: dict[str, Any]) -> Iterator[None]:
    """Write a model file, which takes its place when the `with` statement ends.

    `extra` is plain data for the trailer.
    """
    checksum, trailer = _Checksum(), _trailer_of(classifier) | extra
    with replacing(path) as stream:
        for line in format_stock(to_stock(classifier, for_file=True)):
            checksum.add(line)
            stream.write(line + "\n")
        checksum.add(_compact(trailer))
        # No newline follows, so that a file cut anywhere in the trailer is no longer JSON.
        stream.write(f"\n{_PREFIX}{_compact({**trailer, 'checksum': checksum.value})}")
        stream.flush()  # a full disk must show before the caller replaces any other file
        yield


def load_file(
    path: FilePath, strategy: str | None = None
) -> tuple[StockLayout, Classifier | None, dict[str, Any] | None]:
    """Read a file's layout, classifier and trailer.

    A regression or one-class model has no classifier.
    """
    check_choice("strategy", strategy, (None, *STRATEGIES))
    checksum = _Checksum()
    with reading(path, is_model=True) as lines:
        stock = parse_stock(checksum.over(lines), java_rho=strategy is not None)
        trailer = _read_trailer(lines, checksum)
        if stock.svm_type not in CLASSIFIER_TYPES:
            return stock, None, None
        if trailer is None:
            return stock, stock_classifier(stock, strategy), None
        with trusting_trailer():
            classifier = _described(stock, trailer)
        if strategy not in (None, classifier.strategy.name):
            raise ValueError(f"it holds a {classifier.strategy.name} model, not a {strategy} one")
        return stock, classifier, trailer


@contextmanager
def trusting_trailer() -> Iterator[None]:
    """Report a failure to read the trailer.

    Its checksum was right, so only a forged one can fail.
    """
    try:
        yield
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
        raise ValueError(f"its trailer does not fit the model ({error})") from None


def _trailer_of(classifier: Classifier) -> dict[str, Any]:
    strategy = classifier.strategy
    trailer: dict[str, Any] = {"version": VERSION, "strategy": strategy.name}
    trailer |= {"single_label": strategy.single_label, "labels": classifier.labels}
    trailer |= {name: getattr(classifier, name) for name in _PLAIN_FIELDS}
    if (rho := strategy.extra_rho(classifier.functions.rho)) is not None:
        trailer["rho"] = rho.tolist()
    if (sample := classifier.sample) is not None:
        trailer["sample"] = [each.tolist() for each in (sample.data, sample.indices, sample.indptr)]
    if classifier.scatter is not None:
        trailer["scatter"] = [each if math.isfinite(each) else None for each in classifier.scatter]
    return trailer


def _described(stock: StockLayout, trailer: dict[str, Any]) -> Classifier:
    labels = tuple(trailer["labels"])
    virtual_labels = 1 if strategy_class(trailer["strategy"]).has_virtual else 0
    if len(labels) + virtual_labels != stock.classes:
        raise ValueError("its labels are not the model's classes")
    strategy = strategy_named(trailer["strategy"], len(labels), trailer["single_label"])
    fields = {name: trailer[name] for name in _PLAIN_FIELDS if name in trailer}
    if "scatter" in trailer:
        fields["scatter"] = tuple(math.inf if each is None else each for each in trailer["scatter"])
    if "sample" in trailer:
        values, columns, starts = map(np.array, trailer["sample"])
        fields["sample"] = csr(values * 1.0, columns, starts, int(columns.max(initial=0)) + 1)
    rho = np.array(trailer["rho"], dtype=float) if "rho" in trailer else None
    return from_stock(stock, strategy, trailer["schema"]["base"], rho, labels=labels, **fields)


class _Checksum:
    """Computes the CRC-32 of lines, whatever their endings and their outer white space."""

    def __init__(self) -> None:
        self.value = 0

    def add(self, line: str) -> None:
        self.value = self.with_line(line)

    def with_line(self, line: str) -> int:
        text = line.strip()
        return zlib.crc32(f"{text}\n".encode(), self.value) if text else self.value

    def over(self, lines: Lines) -> Lines:
        for number, line in lines:
            self.add(line)
            yield number, line


def _compact(value: Any) -> str:
    """Write JSON as ASCII without white space, which every LibSVM reader passes over."""
    return json.dumps(value, separators=(",", ":"), allow_nan=False).replace(" ", "\\u0020")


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
            version = int(trailer["version"])
        except (ValueError, ArithmeticError, KeyError, TypeError, RecursionError):
            raise LineError(number, "the trailer is cut short or garbled") from None
        if version > VERSION:
            raise ValueError(
                f"its format version {version} is newer than the {VERSION} that this release "
                "reads; upgrade libsvm-ml"
            )
        claimed = trailer.pop("checksum", None)
        as_written = text[len(_PREFIX) :].rpartition(',"checksum":')[0] + "}"
        # Writing a large vocabulary again is slow, and only a reformatted trailer needs it.
        if claimed != checksum.with_line(as_written) and claimed != checksum.with_line(
            _compact(trailer)
        ):
            raise ValueError(
                "it was damaged or edited after saving (the checksum differs); to load an "
                "edited file, delete its last line and name the strategy"
            )
    return trailer


def is_model_file(path: FilePath) -> bool:
    if not Path(path).is_file():
        return False
    with naming(path), opened_bytes(path, is_model=True) as stream:
        return bool(stream.read(64).removeprefix(b"\xef\xbb\xbf").lstrip().startswith(b"svm_type "))
