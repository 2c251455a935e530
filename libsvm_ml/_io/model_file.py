"""Our model file: a stock LibSVM model, a blank line, and one line of JSON."""

from __future__ import annotations

import json
import logging
import os
import zlib
from typing import Any

from .._base import check_choice
from .._model import Blocks, Classifier, stock_classifier, to_blocks
from .._names import CLASSIFIER_TYPES, STRATEGIES
from .files import FilePath, LineError, Lines, quoted, reading, replacing
from .stock import format_stock, parse_stock
from .trailer import VERSION, described_classifier, trailer_of, typed

_PREFIX = "#libsvm_ml="


def save_classifier(path: FilePath, classifier: Classifier) -> None:
    """A model that scales its input also gets an svm-scale range file."""
    checksum = _Checksum()
    with replacing(path) as stream:
        for line in format_stock(to_blocks(classifier)):
            checksum.add(line)
            stream.write(line + "\n")
        trailer = trailer_of(classifier)
        checksum.add(_compact(trailer))
        # No newline follows, so that a file cut anywhere in the trailer is no longer JSON.
        stream.write(f"\n{_PREFIX}{_compact({**trailer, 'checksum': checksum.value})}")
        ranges = classifier.scaler and classifier.scaler.range_file(classifier.schema.base)
        if not ranges:
            return
        stream.flush()  # a full disk must show before the old range file is replaced
        range_path = f"{os.fspath(path)}.range"
        with replacing(range_path) as range_stream:
            range_stream.write(ranges)
    logging.getLogger("libsvm_ml").warning(
        "wrote %s too: for stock LibSVM, scale the input with `svm-scale -r` and this file",
        range_path,
    )


def save_stock(path: FilePath, blocks: Blocks) -> None:
    with replacing(path) as stream:
        stream.writelines(line + "\n" for line in format_stock(blocks))


def load_file(path: FilePath, strategy: str | None = None) -> tuple[Blocks, Classifier | None]:
    """The file's blocks and, unless it is a regression or one-class model, their classifier."""
    check_choice("strategy", strategy, (None, *STRATEGIES))
    checksum = _Checksum()
    with reading(path, decompress=False) as lines:
        blocks = parse_stock(checksum.over(lines), java_rho=strategy is not None)
        trailer = _read_trailer(lines, checksum)
        if blocks.svm_type not in CLASSIFIER_TYPES:
            return blocks, None
        if trailer is None:
            return blocks, stock_classifier(blocks, strategy)
        try:
            classifier = described_classifier(blocks, trailer)
        except (KeyError, TypeError, OverflowError) as error:
            raise ValueError(f"its trailer is malformed ({error!r})") from None
        if strategy not in (None, classifier.strategy.name):
            raise ValueError(f"it holds a {classifier.strategy.name} model, not a {strategy} one")
        return blocks, classifier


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
            version = typed(trailer["version"], int)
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
