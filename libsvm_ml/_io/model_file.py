"""Our model file: a stock LibSVM model, a blank line, and one line of JSON."""

from __future__ import annotations

import json
import logging
import os
import zlib
from pathlib import Path
from typing import Any

from .._base import check_choice
from .._model import Blocks, Classifier, stock_classifier, to_blocks
from .._names import CLASSIFIER_TYPES, STRATEGIES
from .files import FilePath, LineError, Lines, naming, opened_bytes, quoted, reading
from .stock import format_stock, parse_stock
from .trailer import VERSION, described_classifier, trailer_of, typed
from .writing import is_stream, replacing

_PREFIX = "#libsvm_ml="


def save_classifier(path: FilePath, classifier: Classifier) -> None:
    """A model that scales its input also gets an svm-scale range file."""
    checksum, ranges = _Checksum(), None if is_stream(path) else _ranges(classifier)
    if ranges:
        check_range_file(path)
    is_stale = not ranges and _has_own_range_file(path)
    with replacing(path) as stream:
        for line in format_stock(to_blocks(classifier)):
            checksum.add(line)
            stream.write(line + "\n")
        trailer = trailer_of(classifier)
        checksum.add(_compact(trailer))
        # No newline follows, so that a file cut anywhere in the trailer is no longer JSON.
        stream.write(f"\n{_PREFIX}{_compact({**trailer, 'checksum': checksum.value})}")
        if ranges:
            stream.flush()  # a full disk must show before the old range file is replaced
            with replacing(range_path(path)) as range_stream:
                range_stream.write(ranges)
    if is_stale:
        range_path(path).unlink()
    if ranges:
        logging.getLogger("libsvm_ml").warning(
            "wrote %s too: for stock LibSVM, scale the input with `svm-scale -r` and this file",
            range_path(path),
        )


def range_path(path: FilePath) -> Path:
    return Path(f"{os.fspath(path)}.range")


def check_range_file(path: FilePath) -> None:
    """Fail if something else has the name of this model's range file."""
    other = range_path(path)
    if other.is_file():
        with other.open("rb") as stream:
            if stream.read(6) == b"x\n0 1\n":
                return
    if other.exists():
        raise FileExistsError(
            f"{other} is no range file of ours, and a scaled model needs its name"
        )


def _ranges(classifier: Classifier | None) -> str | None:
    if classifier is None or (encoding := classifier.encoding).factors or encoding.has_text:
        return None
    return encoding.scaler.range_file(encoding.base) if encoding.scaler else None


def _has_own_range_file(path: FilePath) -> bool:
    if is_stream(path) or not range_path(path).is_file():
        return False
    try:
        return _ranges(load_file(path)[1]) == range_path(path).read_text(encoding="ascii")
    except (ValueError, OSError):
        return False


def save_stock(path: FilePath, blocks: Blocks) -> None:
    is_stale = _has_own_range_file(path)
    with replacing(path) as stream:
        stream.writelines(line + "\n" for line in format_stock(blocks))
    if is_stale:
        range_path(path).unlink()


def load_file(path: FilePath, strategy: str | None = None) -> tuple[Blocks, Classifier | None]:
    """The file's blocks and, unless it is a regression or one-class model, their classifier."""
    check_choice("strategy", strategy, (None, *STRATEGIES))
    checksum = _Checksum()
    with reading(path, is_model=True) as lines:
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


def is_model_file(path: FilePath) -> bool:
    if not Path(path).is_file():
        return False
    with naming(path), opened_bytes(path, is_model=True) as stream:
        return bool(stream.read(64).removeprefix(b"\xef\xbb\xbf").lstrip().startswith(b"svm_type "))
